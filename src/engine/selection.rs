//! Narrows a schedule to what is affected, to a sample or to a shard.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::texts;
use crate::ansible::Log;
use crate::model::report::{Sample, Shard};
use crate::results::outcome::Coverage;
use crate::select::affected::{Content, Tree};
use crate::select::{self, Changed, HostSelection, Schedule, Surveyed, Targets, Unit, partition};
use crate::text::{count, fingerprint};

pub fn why_empty(selection: &HostSelection) -> &'static str {
    match selection {
        HostSelection { affected: Some(_), shard: None, .. } => {
            "not planned, because no changed file reaches it."
        }
        HostSelection { shard: Some(_), .. } => "none of its hosts is in this shard, or within the scope.",
        _ => "none of its hosts is within the limit.",
    }
}

pub fn narrow(whole: &Schedule, surveyed: &[Surveyed], log: &mut Log) -> (Schedule, Coverage) {
    let (mut schedule, mut coverage) = (whole.clone(), Coverage::default());
    let hosts = |schedule: &Schedule| select::all_hosts(schedule, surveyed);
    if let Some(changed) = &whole.selection.affected {
        let reasons = keep_affected(&mut schedule, surveyed, changed);
        let widened = if reasons.is_empty() {
            String::new()
        } else {
            format!(" Widened, because {}.", reasons.join("; "))
        };
        let (files, all) = (count(changed.files.len(), "changed file"), count(hosts(whole).len(), "host"));
        coverage.affected =
            Some(format!("Only what {files} can reach: {} of {all}.{widened}", hosts(&schedule).len()));
    }
    if whole.selection.sample {
        let of = hosts(&schedule).len();
        for (unit, one) in schedule.units.iter_mut().zip(surveyed) {
            let targets = &select::targets(whole, unit, one);
            let sample =
                partition::sample(one, targets).filter(|hosts| !hosts.is_empty() && !whole.is_chained(unit));
            sample.iter().for_each(|sample| unit.hosts = unit.hosts.only(sample, &one.inventory));
        }
        coverage.sample = Some(Sample { planned: hosts(&schedule).len(), of });
    }
    if let Some((index, total)) = whole.selection.shard {
        let all = hosts(&schedule);
        let own = partition::shard(&all, index, total);
        for (unit, one) in schedule.units.iter_mut().zip(surveyed) {
            let targets = &select::targets(whole, unit, one);
            // One with no host at all is left to the first shard, to fail or pass as it would whole.
            if !(partition::is_indivisible(one) || whole.is_chained(unit) || targets.hosts().is_empty()) {
                unit.hosts = unit.hosts.only(&own, &one.inventory);
            } else if index > 1 {
                unit.hosts = unit.hosts.none();
            }
            log.warnings.extend(in_shards(whole, unit, one, targets));
        }
        let whole = fingerprint(schedule.units.iter().map(|unit| &unit.id).chain(&all));
        coverage.shard = Some(Shard { index, total, whole, hosts: all.len(), ..Shard::default() });
    }
    (schedule, coverage)
}

/// A warning for each way in which the unit behaves differently in shards.
fn in_shards(whole: &Schedule, unit: &Unit, surveyed: &Surveyed, targets: &Targets) -> Vec<String> {
    let (id, indivisible) = (&unit.id, partition::is_indivisible(surveyed));
    let facts = (!indivisible && reads_other_hosts(surveyed)).then(|| {
        format!(
            "`{id}` reads `hostvars` or the play's hosts, and a shard has the facts of its own hosts only. If it needs the others', run it in one job."
        )
    });
    let division = if whole.is_chained(unit) {
        Some(format!("`{}` is part of a chain, so the first shard runs all of it.", unit.owner))
    } else if indivisible {
        Some(format!("`{id}` adds hosts or has a play on localhost, so the first shard runs all of it."))
    } else {
        let counted = || {
            format!("`{id}` has `run_once` or `serial`, which now hold for each shard and not for the fleet.")
        };
        targets.counts_hosts.then(counted)
    };
    facts.into_iter().chain(division).collect()
}

fn reads_other_hosts(surveyed: &Surveyed) -> bool {
    let own = surveyed.outline.plays.iter().flat_map(|play| {
        let templates = play.files.iter().map(|file| file.with_file_name("templates"));
        play.roles.iter().chain(&play.files).cloned().chain(templates)
    });
    let words = ["hostvars", "play_hosts", "play_batch"];
    let reads = |content: &Content| matches!(content, Content::Text(text) if words.iter().any(|word| text.contains(word)));
    texts::read(own, &[]).values().any(reads)
}

fn keep_affected(schedule: &mut Schedule, surveyed: &[Surveyed], changed: &Changed) -> Vec<String> {
    // The survey cannot say what a bundle is made from, or what one playbook hands to the next.
    let opaque = |unit: &&Unit| {
        schedule.is_chained(unit)
            || unit.playbook.bundle.is_some()
            || unit.takes_from_elsewhere(&schedule.project)
    };
    if let Some(unit) = schedule.units.iter().filter(|_| !changed.files.is_empty()).find(opaque) {
        return vec![format!("`{}` comes from a bundle, or is part of a chain", unit.owner)];
    }
    let project = &schedule.project;
    let real = |path: &str| project.resolve(path).canonicalize().unwrap_or_default();
    let planned = |id: &str| schedule.units.iter().any(|unit| unit.owner == id);
    let roles: BTreeSet<&PathBuf> =
        surveyed.iter().flat_map(|one| &one.outline.plays).flat_map(|play| &play.roles).collect();
    let sources = surveyed.iter().flat_map(|one| &one.inventory.sources);
    let playbooks = schedule.units.iter().map(|unit| real(&unit.playbook.path));
    // Variables that the job has fetched or generated are read like any others.
    let beside = |path: PathBuf| ["group_vars", "host_vars"].map(|folder| path.with_file_name(folder));
    let variables = sources.clone().cloned().chain(playbooks).flat_map(beside);
    let own = changed.tracked.iter().filter(|path| path.starts_with(&project.root));
    let loaded = surveyed.iter().flat_map(|one| &one.outline.plays).flat_map(|play| &play.files);
    let named =
        schedule.units.iter().flat_map(|unit| unit.playbook.vars_files.iter().flat_map(|files| files.iter()));
    let extra_variables: Vec<PathBuf> = named.map(|file| real(file)).chain([project.config_file()]).collect();
    let plain_vaults: Vec<PathBuf> =
        surveyed.iter().flat_map(|one| one.inventory.plain_vaults.clone()).collect();
    let texts = texts::read(
        own.chain(roles).chain(sources).chain(loaded).chain(&extra_variables).cloned().chain(variables),
        &plain_vaults,
    );
    let tree = Tree {
        root: &project.root,
        texts: &texts,
        extra_variables,
        playbooks: schedule
            .units
            .iter()
            .zip(surveyed)
            .map(|(unit, one)| (unit.id.as_str(), real(&unit.playbook.path), one))
            .collect(),
        others: project
            .playbooks
            .iter()
            .filter(|(id, playbook)| !planned(&id.0) && playbook.steps.is_none())
            .map(|(_, playbook)| real(&playbook.path))
            .collect(),
    };
    let reach = tree.reach(&changed.files);
    for (unit, hosts) in schedule.units.iter_mut().zip(reach.hosts) {
        match hosts {
            Some(hosts) if hosts.is_empty() => unit.hosts = unit.hosts.none(),
            Some(hosts) => unit.hosts = unit.hosts.keep(&hosts),
            None => {}
        }
    }
    reach.reasons
}
