//! Joins the reports of a run's shards into the one that a single job would have made.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};

use super::build::{self, Heading};
use crate::config::file::Gate;
use crate::error::{Error, Result, exit};
use crate::model::report::{Locks, Playbook, Report, Review, Run, Status};
use crate::policy::verdict::Rules;
use crate::policy::{gate, stricter};
use crate::results::join;
use crate::results::outcome::{Checks, Coverage, Outcome, Outcomes, Runs, SessionFacts, Skip, Source};
use crate::results::outputs::Published;
use crate::text::{fingerprint, names};

/// `shards` are the reports, each with its file's name. `own` is the merging job's, and so is `gate`
/// if that job has a config. The gates that the shards ran under hold too.
pub fn merge(mut shards: Vec<(String, Report)>, own: Heading, gate: Option<Gate>) -> Result<Report> {
    check(&shards)?;
    shards.sort_by_key(|(_, report)| report.run.shard.as_ref().map(|shard| shard.index));
    let shards: Vec<Report> = shards.into_iter().map(|(_, report)| report).collect();
    let first = &shards[0];
    let stored =
        shards.iter().filter_map(|shard| Some(Gate::of_shard(shard.run.shard.as_ref()?.gate.as_ref()?)));
    let gate = gate.into_iter().chain(stored).reduce(|all, more| stricter::of_both(all, &more));
    let outcomes = outcomes(&shards, gate.is_some())?;
    let detailed_exitcode = shards.iter().any(|shard| shard.exit_code == exit::PENDING);
    let run = Run {
        // Running any one shard again makes it another attempt.
        id: fingerprint(shards.iter().map(|shard| &shard.run.id)),
        seconds: shards.iter().map(|shard| shard.run.seconds).fold(0.0, f64::max),
        shard: None,
        // The comment belongs to the merging job, whose name has no shard in it.
        comment_key: own.run.comment_key,
        job_url: own.run.job_url,
        report_url: own.run.report_url,
        ..first.run.clone()
    };
    let heading = Heading { run, environment: first.environment.clone(), typed: own.typed };
    Ok(build::report(heading, &Rules { gate: gate.unwrap_or_default(), detailed_exitcode }, outcomes, None))
}

fn outcomes(shards: &[Report], knows_the_gate: bool) -> Result<Outcomes> {
    let mut parts: IndexMap<&String, Vec<&Playbook>> = IndexMap::new();
    let all = shards.iter().flat_map(|shard| &shard.playbooks);
    all.for_each(|playbook| parts.entry(&playbook.id).or_default().push(playbook));
    let playbooks: Vec<Playbook> = parts.values().map(|parts| join::playbook(parts)).collect();
    let Report { mode, run, preview, .. } = shards[0].clone();

    // The gate sees hosts and changes. Any other way of not passing is taken over as it is.
    let own_fault = |shard: &&Report| match shard.status {
        Status::Failed if shard.violations.is_empty() => !has_failure(shard),
        Status::Failed => shard.playbooks.is_empty() || !knows_the_gate,
        status => matches!(status, Status::Error | Status::Cancelled),
    };
    let (stopped, idle) =
        (shards.iter().find(own_fault), shards.iter().find(|shard| shard.playbooks.is_empty()));
    let matched_nothing = playbooks.iter().all(|one| one.status == Status::Skipped)
        && run.scope.is_some()
        && run.affected.is_none();
    let stop = match (stopped, idle) {
        (Some(shard), _) => {
            let index = shard.run.shard.as_ref().map_or(0, |shard| shard.index);
            Some(Error {
                code: shard.exit_code.max(exit::FAILED),
                message: format!("shard {index}: {}", shard.reason),
            })
        }
        (None, Some(shard)) if !playbooks.is_empty() => {
            return Err(Error::usage(format!(
                "some shards ran and others were skipped: {} Give all the same variables.",
                shard.reason
            )));
        }
        (None, Some(_)) => None,
        (None, None) => matched_nothing
            .then(|| Error::failed("no host or task matched the limit and tags given, in any shard.")),
    };
    let lasting = |shard: &Report| {
        shard.run.shard.as_ref().and_then(|own| own.warnings.clone()).unwrap_or(shard.warnings.clone())
    };
    let skip = idle.filter(|_| stop.is_none()).map(|shard| Skip { why: shard.reason.clone(), fails: false });
    let coverage =
        Coverage { affected: run.affected.clone(), sample: run.sample.clone(), ..Coverage::default() };
    let mut warnings = shards.iter().flat_map(lasting).collect();
    let outputs = published(shards, &mut warnings);
    let main = Outcome { playbooks, outputs, coverage, stop: stop.clone(), ..Outcome::default() };
    let mut violations = shards.iter().flat_map(|shard| &shard.violations);
    let checks = Checks {
        loosened: shards[0].loosened.clone(),
        untried: violations.find(|one| one.rule == gate::REQUIRE_TRY && stopped.is_none()).cloned(),
        freeze_override: run.freeze_override,
        approved_by: run.approved_by,
        refusals: stopped.map(|shard| shard.violations.clone()).unwrap_or_default(),
    };
    let locks = shards.iter().filter_map(|shard| shard.locks.clone()).reduce(|all, more| Locks {
        hosts: [all.hosts, more.hosts].concat(),
        unlocked: [all.unlocked, more.unlocked].concat(),
        met: [all.met, more.met].concat(),
    });
    let accepted_host_keys = shards.iter().flat_map(|shard| shard.accepted_host_keys.clone()).collect();
    Ok(Outcomes {
        intent: mode.map(|mode| shards[0].run.kind().in_mode(mode)),
        inputs: run.inputs,
        checks,
        source: Source { release: run.release, ..Source::default() },
        runs: Runs { main: skip.is_none().then_some(main), review: review(shards), ..Runs::default() },
        session: SessionFacts { ansible: run.ansible, accepted_host_keys, locks },
        skip,
        preview,
        record: shards.iter().filter_map(|shard| shard.record.clone()).reduce(join::records),
        unmanaged: join::unmanaged(shards.iter().flat_map(|shard| &shard.no_longer_managed)),
        restless: shards.iter().flat_map(|shard| shard.restless.clone()).collect(),
        warnings,
        stop,
    })
}

fn review(shards: &[Report]) -> Option<Review> {
    shards.iter().filter_map(|shard| shard.review.clone()).reduce(|mut all, review| {
        all.unplanned.extend(review.unplanned);
        all.not_applied.extend(review.not_applied);
        all.applied_earlier.extend(review.applied_earlier);
        all.unpredictable.extend(review.unpredictable);
        all.uncompared.extend(review.uncompared);
        all
    })
}

fn published(shards: &[Report], warnings: &mut IndexSet<String>) -> Published {
    let withheld = BTreeSet::from_iter(shards.iter().flat_map(|shard| shard.withheld_outputs.clone()));
    let mut all = Published { withheld: withheld.into_iter().collect(), ..Published::default() };
    for (name, value) in shards.iter().flat_map(|shard| &shard.outputs) {
        if !all.withheld.contains(name)
            && all.values.entry(name.clone()).or_insert_with(|| value.clone()) != value
        {
            warnings
                .insert(format!("the shards differ in the output `{name}`, and the first one's is kept."));
        }
    }
    all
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
            (report.mode != first.mode || run.kind() != theirs.kind(), "mode"),
            (report.environment != first.environment, "environment"),
            (run.scope != theirs.scope, "limit or tags"),
            (run.overrides != theirs.overrides, "`-e`, `-i` or `--start-at-task`"),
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
