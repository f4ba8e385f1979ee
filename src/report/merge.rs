//! Joins the reports of a run's shards into the one that a single job would have made.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::config::file::Gate;
use crate::error::{Error, Result, exit};
use crate::model::report::{Playbook, Report, Review, Status, Totals};
use crate::policy::gate;
use crate::results::join;
use crate::text::{fingerprint, names};

/// `shards` are the reports, each with its file's name.
pub fn merge(mut shards: Vec<(String, Report)>, rules: &Gate) -> Result<Report> {
    check(&shards)?;
    shards.sort_by_key(|(_, report)| report.run.shard.as_ref().map(|shard| shard.index));
    let shards: Vec<Report> = shards.into_iter().map(|(_, report)| report).collect();
    let mut whole = Report {
        playbooks: Vec::new(),
        violations: Vec::new(),
        warnings: Vec::new(),
        rerun: None,
        review: None,
        ..shards[0].clone()
    };
    whole.run.shard = None;
    // Running any one shard again makes it another attempt.
    whole.run.id = fingerprint(shards.iter().map(|shard| &shard.run.id));
    for review in shards.iter().filter_map(|shard| shard.review.clone()) {
        let all = whole.review.get_or_insert_with(|| Review { commit: review.commit, ..Review::default() });
        all.unplanned.extend(review.unplanned);
        all.not_applied.extend(review.not_applied);
        all.applied_earlier.extend(review.applied_earlier);
        all.unpredictable.extend(review.unpredictable);
        all.uncompared.extend(review.uncompared);
    }
    whole.run.seconds = shards.iter().map(|shard| shard.run.seconds).fold(0.0, f64::max);
    // What the gate said of one shard is said again, of all, below.
    shards
        .iter()
        .flat_map(|shard| &shard.warnings)
        .filter(|text| !gate::is_verdict(text))
        .for_each(|text| whole.warn(text));

    let mut parts: IndexMap<&String, Vec<&Playbook>> = IndexMap::new();
    shards
        .iter()
        .flat_map(|shard| &shard.playbooks)
        .for_each(|playbook| parts.entry(&playbook.id).or_default().push(playbook));
    whole.playbooks = parts.values().map(|parts| join::playbook(parts)).collect();
    whole.totals = Totals::of(&whole.playbooks);
    for (name, value) in shards.iter().flat_map(|shard| &shard.outputs) {
        if whole.outputs.entry(name.clone()).or_insert_with(|| value.clone()) != value {
            whole.warn(format!("the shards differ in the output `{name}`, and the first one's is kept."));
        }
    }
    whole.withheld_outputs =
        Vec::from_iter(BTreeSet::from_iter(shards.iter().flat_map(|shard| shard.withheld_outputs.clone())));
    whole.outputs.retain(|name, _| !whole.withheld_outputs.contains(name));

    // The gate below sees hosts and changes. Any other way of not passing is taken over as it is.
    let own_fault = |shard: &&Report| match shard.status {
        Status::Failed => shard.playbooks.is_empty() || (shard.violations.is_empty() && !has_failure(shard)),
        status => matches!(status, Status::Error | Status::Cancelled),
    };
    let stopped = shards.iter().find(own_fault);
    let idle = shards.iter().find(|shard| shard.playbooks.is_empty());
    match (stopped, idle) {
        (Some(shard), _) => {
            let index = shard.run.shard.as_ref().map_or(0, |shard| shard.index);
            whole.violations = shard.violations.clone();
            whole.conclude(shard.status, shard.exit_code, format!("shard {index}: {}", shard.reason));
        }
        (None, Some(shard)) if !whole.playbooks.is_empty() => {
            return Err(Error::usage(format!(
                "some shards ran and others were skipped: {} Give all the same variables.",
                shard.reason
            )));
        }
        (None, Some(_)) => {}
        (None, None) => gate::judge(&mut whole, rules),
    }
    if whole.status == Status::Skipped
        && !whole.playbooks.is_empty()
        && whole.run.scope.is_some()
        && whole.run.affected.is_none()
    {
        whole.stop_with(Error::failed("no host or task matched the limit and tags given, in any shard."));
    }
    if whole.status == Status::Passed && shards.iter().any(|shard| shard.exit_code == exit::PENDING) {
        whole.exit_code = exit::PENDING;
    }
    Ok(whole)
}

fn has_failure(shard: &Report) -> bool {
    shard.playbooks.iter().any(|playbook| playbook.status == Status::Failed)
}

fn check(shards: &[(String, Report)]) -> Result<()> {
    let mut seen = BTreeMap::new();
    let (first_name, first) = shards.first().ok_or_else(|| {
        Error::usage("there is no report to merge. Check that the shards' artifacts were fetched.")
    })?;
    let total = first.run.shard.as_ref().map_or(0, |shard| shard.total);
    let wholes: BTreeSet<&String> = shards
        .iter()
        .filter_map(|(_, report)| Some(&report.run.shard.as_ref()?.whole))
        .filter(|whole| !whole.is_empty())
        .collect();
    for (name, report) in shards {
        let shard = report.run.shard.as_ref().ok_or_else(|| {
            Error::usage(format!("{name} is not a shard's report. Run each job with `--shard I/N`."))
        })?;
        let (run, theirs) = (&report.run, &first.run);
        let differences = [
            (shard.total != total, "number of shards"),
            (run.commit != theirs.commit, "commit"),
            (run.order != theirs.order, "pipeline"),
            (
                report.mode != first.mode
                    || run.drift != theirs.drift
                    || (&run.runbook, &run.event) != (&theirs.runbook, &theirs.event),
                "mode",
            ),
            (report.environment != first.environment, "environment"),
            (run.scope != theirs.scope, "limit or tags"),
            (
                wholes.len() > 1 && theirs.shard.as_ref().is_some_and(|theirs| theirs.whole != shard.whole),
                "playbooks or inventory",
            ),
        ];
        if let Some((_, what)) = differences.iter().find(|(differs, _)| *differs) {
            return Err(Error::usage(format!(
                "{first_name} and {name} differ in their {what}. Run all the shards again."
            )));
        }
        if let Some(other) = seen.insert(shard.index, name) {
            return Err(Error::usage(format!(
                "{other} and {name} are both shard {}/{total}. Remove one.",
                shard.index
            )));
        }
    }
    let missing: Vec<String> = (1..=total.min(10_000))
        .filter(|index| !seen.contains_key(index))
        .map(|index| format!("{index}/{total}"))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(Error::usage(format!("the report of shard {} is missing. Run that job again.", names(&missing))))
    }
}
