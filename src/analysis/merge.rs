//! Joins the reports of a run's shards into the one that a single job would have made.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use super::fold::{Folder, Item, changed_lines};
use super::gate;
use crate::config::file::Gate;
use crate::error::{Error, Result, exit};
use crate::model::report::{
    Change, Failure, Host, Note, Playbook, Report, Review, Source, Status, Task, Totals,
};
use crate::words::names;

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
    for review in shards.iter().filter_map(|shard| shard.review.clone()) {
        let all = whole.review.get_or_insert_with(|| Review { commit: review.commit, ..Review::default() });
        all.unplanned.extend(review.unplanned);
        all.not_applied.extend(review.not_applied);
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
    whole.playbooks = parts.values().map(|parts| playbook(parts)).collect();
    whole.totals = Totals::of(&whole.playbooks);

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
            (report.mode != first.mode || run.drift != theirs.drift || run.runbook != theirs.runbook, "mode"),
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

fn playbook(parts: &[&Playbook]) -> Playbook {
    // A failure that nothing excuses comes first, and a shard that ran before one that was empty.
    let badness = |part: &&&Playbook| {
        let rank = [Status::Skipped, Status::Passed, Status::Failed, Status::Error, Status::Cancelled]
            .iter()
            .position(|status| *status == part.status);
        (rank, part.excused_by.is_none(), part.reason.is_some(), !part.hosts.is_empty())
    };
    let worst = parts.iter().rev().max_by_key(badness).unwrap_or(&parts[0]);
    let mut hosts: Vec<Host> = parts.iter().flat_map(|part| part.hosts.clone()).collect();
    hosts.sort_by(|a, b| a.name.cmp(&b.name));
    let index: HashMap<&String, usize> =
        hosts.iter().enumerate().map(|(at, host)| (&host.name, at)).collect();
    let named = |indices: &BTreeSet<usize>| indices.iter().map(|&at| hosts[at].name.clone()).collect();

    // Folded anew, from each host's own text: a host that stood alone in its shard may not now.
    let own = |text: &str, among: &[String], at: usize| match among.len() {
        1 => text.to_owned(),
        _ => text
            .replace("{host}", &hosts[at].name)
            .replace("{address}", hosts[at].address.as_deref().unwrap_or("{address}")),
    };
    let (mut changes, mut failures) = (Folder::new(changed_lines), Folder::new(str::to_owned));
    for change in parts.iter().flat_map(|part| &part.changes) {
        for &at in change.hosts.iter().filter_map(|name| index.get(name)) {
            let (path, diff) = (
                change.path.as_ref().map(|path| own(path, &change.hosts, at)),
                change.diff.as_deref().unwrap_or_default(),
            );
            changes.add(
                (change.source.clone(), change.note.clone(), change.origin),
                path,
                own(diff, &change.hosts, at),
                at,
            );
        }
    }
    for failure in parts.iter().flat_map(|part| &part.failures) {
        for &at in failure.hosts.iter().filter_map(|name| index.get(name)) {
            let key = (failure.source.clone(), failure.status, failure.hint.clone(), failure.origin);
            failures.add(key, None, own(&failure.message, &failure.hosts, at), at);
        }
    }
    let change = |Item { key: (source, note, origin), path, text, hosts, .. }| Change {
        source,
        path,
        diff: Some(text).filter(|text: &String| !text.is_empty()),
        note,
        hosts: named(&hosts),
        origin,
    };
    let failure = |Item { key: (source, status, hint, origin), text, hosts, .. }| Failure {
        source,
        status,
        message: text,
        hint,
        hosts: named(&hosts),
        origin,
    };
    Playbook {
        changes: changes.finish(&hosts).into_iter().map(change).collect(),
        failures: failures.finish(&hosts).into_iter().map(failure).collect(),
        not_previewed: notes(parts.iter().flat_map(|part| &part.not_previewed)),
        ran_for_real: notes(parts.iter().flat_map(|part| &part.ran_for_real)),
        handlers: notes(parts.iter().flat_map(|part| &part.handlers)),
        tasks: tasks(parts, &index),
        seconds: parts.iter().map(|part| part.seconds).fold(0.0, f64::max),
        attempts: parts.iter().map(|part| part.attempts).max().unwrap_or(0),
        ignored_unreachable: parts.iter().flat_map(|part| part.ignored_unreachable.clone()).collect(),
        hosts: hosts.clone(),
        ..(*worst).clone()
    }
}

fn notes<'a>(all: impl Iterator<Item = &'a Note>) -> Vec<Note> {
    let mut joined: IndexMap<&Source, BTreeSet<&String>> = IndexMap::new();
    all.for_each(|note| joined.entry(&note.source).or_default().extend(&note.hosts));
    joined
        .into_iter()
        .map(|(source, hosts)| Note { source: source.clone(), hosts: hosts.into_iter().cloned().collect() })
        .collect()
}

fn tasks(parts: &[&Playbook], index: &HashMap<&String, usize>) -> Vec<Task> {
    let mut joined: IndexMap<&Source, (Task, Vec<char>)> = IndexMap::new();
    let width = index.values().max().map_or(0, |last| last + 1);
    for (part, task) in parts.iter().flat_map(|part| part.tasks.iter().map(move |task| (part, task))) {
        let (first, cells) = joined.entry(&task.source).or_insert_with(|| (task.clone(), vec!['-'; width]));
        first.seconds = first.seconds.max(task.seconds);
        part.hosts
            .iter()
            .zip(task.results.chars())
            .filter(|(_, cell)| *cell != '-')
            .for_each(|(host, cell)| cells[index[&host.name]] = cell);
    }
    joined.into_values().map(|(task, cells)| Task { results: cells.into_iter().collect(), ..task }).collect()
}
