//! Narrows a schedule to what is affected, to a sample or to a shard, and says so in the report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::analysis::affected::{Texts, Tree};
use crate::analysis::partition;
use crate::analysis::preflight::{self, Surveyed, Targets};
use crate::model::report::{Report, Sample, Shard};
use crate::schedule::{Changed, Focus, Schedule};
use crate::words::{count, fingerprint};

/// Larger files are data, which Ansible copies but does not evaluate.
const MAX_SCANNED: u64 = 4 << 20;

pub fn why_empty(focus: &Focus) -> &'static str {
    match focus {
        Focus { affected: Some(_), shard: None, .. } => "not planned, because no changed file reaches it.",
        Focus { shard: Some(_), .. } => "none of its hosts is in this shard, or within the scope.",
        _ => "none of its hosts is within the limit.",
    }
}

pub fn narrowed(whole: &Schedule, surveyed: &[Surveyed], report: &mut Report) -> Schedule {
    let mut schedule = whole.clone();
    let targets = |schedule: &Schedule| -> Vec<Targets> {
        schedule
            .units
            .iter()
            .zip(surveyed)
            .map(|(unit, one)| preflight::targets(schedule, unit, one))
            .collect()
    };
    let hosts = |schedule: &Schedule| -> BTreeSet<String> {
        targets(schedule).iter().flat_map(Targets::hosts).cloned().collect()
    };
    if whole.focus.is_whole() {
        return schedule;
    }
    if let Some(changed) = &whole.focus.affected {
        let reasons = keep_affected(&mut schedule, surveyed, changed);
        let widened = if reasons.is_empty() {
            String::new()
        } else {
            format!(" Widened, because {}.", reasons.join("; "))
        };
        let (files, all) = (count(changed.files.len(), "changed file"), count(hosts(whole).len(), "host"));
        report.run.affected =
            Some(format!("Only what {files} can reach: {} of {all}.{widened}", hosts(&schedule).len()));
    }
    if whole.focus.sample {
        let (of, before) = (hosts(&schedule).len(), targets(&schedule));
        for ((unit, one), targets) in schedule.units.iter_mut().zip(surveyed).zip(&before) {
            unit.only =
                partition::sample(one, targets).filter(|hosts| !hosts.is_empty()).or(unit.only.take());
        }
        report.run.sample = Some(Sample { planned: hosts(&schedule).len(), of });
    }
    if let Some((index, total)) = whole.focus.shard {
        let (all, before) = (hosts(&schedule), targets(&schedule));
        let own = partition::shard(&all.iter().collect(), index, total);
        for ((unit, one), targets) in schedule.units.iter_mut().zip(surveyed).zip(&before) {
            // One with no host at all is left to the first shard, to fail or pass as it would whole.
            if partition::is_indivisible(one) || targets.hosts().is_empty() {
                unit.only = if index == 1 { unit.only.take() } else { Some(Vec::new()) };
            } else {
                let targeted = targets.hosts();
                unit.only = Some(own.iter().filter(|host| targeted.contains(host)).cloned().collect());
            }
            if partition::is_indivisible(one) {
                report.warn(format!(
                    "`{}` adds hosts or has a play on localhost, so the first shard runs all of it.",
                    unit.id
                ));
            } else if targets.counts_hosts {
                report.warn(format!(
                    "`{}` has `run_once` or `serial`, which now hold for each shard and not for the fleet.",
                    unit.id
                ));
            }
        }
        let whole = fingerprint(schedule.units.iter().map(|unit| &unit.id).chain(&all));
        report.run.shard = Some(Shard { index, total, whole });
    }
    schedule
}

fn keep_affected(schedule: &mut Schedule, surveyed: &[Surveyed], changed: &Changed) -> Vec<String> {
    let project = &schedule.project;
    let real = |path: &str| project.resolve(path).canonicalize().unwrap_or_default();
    let planned = |id: &str| schedule.units.iter().any(|unit| unit.id == id);
    let roles: BTreeSet<&PathBuf> =
        surveyed.iter().flat_map(|one| &one.outline.plays).flat_map(|play| &play.roles).collect();
    let sources = surveyed.iter().flat_map(|one| &one.inventory.sources);
    let own = changed
        .tracked
        .iter()
        .filter(|path| path.starts_with(&project.root) && !is_hidden(path, &project.root));

    let mut texts = Texts::new();
    own.chain(roles).chain(sources).for_each(|path| read(path, &mut texts));
    let tree = Tree {
        root: &project.root,
        texts: &texts,
        playbooks: schedule
            .units
            .iter()
            .zip(surveyed)
            .map(|(unit, one)| (unit.id.as_str(), real(&unit.playbook.path), one))
            .collect(),
        others: project
            .playbooks
            .iter()
            .filter(|(id, _)| !planned(&id.0))
            .map(|(_, playbook)| real(&playbook.path))
            .collect(),
    };
    let reach = tree.reach(&changed.files);
    for (unit, hosts) in schedule.units.iter_mut().zip(reach.hosts) {
        unit.only = hosts.map(Vec::from_iter);
    }
    reach.reasons
}

/// CI files and the like, which Ansible does not read. A change to one still widens the plan.
fn is_hidden(path: &Path, root: &Path) -> bool {
    path.strip_prefix(root).is_ok_and(|inside| inside.to_string_lossy().starts_with('.'))
}

fn read(path: &Path, texts: &mut Texts) {
    let Ok(file) = path.symlink_metadata() else { return };
    if file.is_dir() {
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        // A role's own tests are full of plays that are no part of it.
        let foreign = |entry: &std::fs::DirEntry| {
            [".git", "molecule", "tests"].iter().any(|name| entry.file_name() == *name)
        };
        entries.filter(|entry| !foreign(entry)).for_each(|entry| read(&entry.path(), texts));
    } else if file.is_symlink() {
        texts.insert(path.into(), None);
    } else if let Some(text) = (file.len() <= MAX_SCANNED)
        .then(|| std::fs::read(path).ok())
        .flatten()
        .filter(|bytes| !bytes.contains(&0))
    {
        let sealed_template =
            text.starts_with(b"$ANSIBLE_VAULT;") && path.iter().any(|part| part == "templates");
        texts.insert(path.into(), (!sealed_template).then(|| String::from_utf8_lossy(&text).into()));
    }
}
