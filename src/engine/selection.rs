//! Narrows a schedule to what is affected, to a sample or to a shard.

use super::{affected, texts};
use crate::ansible::Log;
use crate::model::report::{Sample, Shard};
use crate::results::outcome::Coverage;
use crate::select::affected::Content;
use crate::select::{self, Affected, HostSelection, Schedule, Surveyed, Targets, Unit, partition};
use crate::text::fingerprint;

pub fn why_empty(schedule: &Schedule) -> &'static str {
    match &schedule.selection {
        HostSelection { affected: Some(Affected::Settled(_)), shard: None, .. } => {
            "nothing has reached it since its last apply. `--all` converges everything."
        }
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
    if let Some(affected) = &whole.selection.affected {
        let (text, is_widened) = affected::narrow(&mut schedule, surveyed, affected);
        (coverage.affected, coverage.is_widened) = (Some(text), is_widened);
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
