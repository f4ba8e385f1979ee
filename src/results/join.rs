//! Joins the runs of one playbook on several sets of hosts, be they shards or batches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use super::fold::{Folder, Item, Label, Subject, host_names, particular};
use super::overview::Overview;
use crate::model::report::{
    Denial, Failure, Fallback, FromRecord, Host, Note, Playbook, Rehearsal, Residents, Said, Source, Status,
    Task, Unknown, UnknownTask, Unmanaged, Unread, milliseconds,
};

/// Joins runs of one playbook that came one after the other.
pub fn in_turn(parts: &[Playbook]) -> Playbook {
    let mut seconds = 0.0;
    let later = |part: &Playbook| {
        let mut part = part.clone();
        part.tasks.iter_mut().for_each(|task| task.start += seconds);
        seconds += part.seconds;
        part
    };
    let parts: Vec<Playbook> = parts.iter().map(later).collect();
    Playbook { seconds: milliseconds(seconds), ..playbook(&Vec::from_iter(&parts)) }
}

/// Joins the hosts of the parts. The control node is in every batch, and is listed once.
fn hosts(parts: &[&Playbook]) -> Vec<Host> {
    let mut all: BTreeMap<&String, Host> = BTreeMap::new();
    for host in parts.iter().flat_map(|part| &part.hosts) {
        let again = |known: &mut Host| {
            (known.status, known.counters) =
                (known.status.min(host.status), known.counters.plus(host.counters))
        };
        all.entry(&host.name).and_modify(again).or_insert_with(|| host.clone());
    }
    all.into_values().collect()
}

pub fn playbook(parts: &[&Playbook]) -> Playbook {
    // A failure that nothing excuses comes first, and a shard that ran before one that was empty.
    let badness = |part: &&&Playbook| {
        let rank = [Status::Skipped, Status::Passed, Status::Failed, Status::Error, Status::Cancelled]
            .iter()
            .position(|status| *status == part.status);
        (rank, part.excused_by.is_none(), part.reason.is_some(), !part.hosts.is_empty())
    };
    let worst = parts.iter().rev().max_by_key(badness).unwrap_or(&parts[0]);
    let hosts = hosts(parts);
    let index: HashMap<&String, usize> =
        hosts.iter().enumerate().map(|(at, host)| (&host.name, at)).collect();
    let named = |indices: &BTreeSet<usize>| host_names(&hosts, indices);

    // Folded anew, from each host's own text: a host that stood alone in its shard may not now.
    let own = |text: &str, among: &[String], at: usize| match among.len() {
        1 => text.to_owned(),
        _ => particular(text, &hosts[at]),
    };
    let (mut changes, mut failures) = (Folder::of_diffs(), Folder::default());
    for change in parts.iter().flat_map(|part| &part.changes) {
        for &at in change.hosts.iter().filter_map(|name| index.get(name)) {
            let diff = change.diff.as_deref().unwrap_or_default();
            changes.add(
                (change.source.clone(), Label::of(change)),
                Subject::of(change).map(|text| own(text, &change.hosts, at)),
                own(diff, &change.hosts, at),
                at,
            );
        }
    }
    let mut overview = Overview::default();
    for gist in parts.iter().flat_map(|part| &part.overview) {
        for &at in gist.hosts.iter().filter_map(|name| index.get(name)) {
            overview.add(gist.sort.clone(), own(&gist.name, &gist.hosts, at), at);
        }
    }
    for failure in parts.iter().flat_map(|part| &part.failures) {
        for &at in failure.hosts.iter().filter_map(|name| index.get(name)) {
            let key = (failure.source.clone(), failure.status, failure.hint.clone(), failure.origin);
            failures.add(key, Subject::default(), own(&failure.message, &failure.hosts, at), at);
        }
    }
    let mut answers = Folder::default();
    for said in parts.iter().flat_map(|part| &part.answers) {
        for &at in said.hosts.iter().filter_map(|name| index.get(name)) {
            answers.add(said.source.clone(), Subject::default(), own(&said.text, &said.hosts, at), at);
        }
    }
    let change = |Item { key: (source, label), subject, text, hosts, .. }: Item<(Source, Label)>| {
        label.change(source, subject, text, named(&hosts))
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
        overview: overview.finish(&hosts),
        answers: (answers.finish(&hosts).into_iter())
            .map(|item| Said { source: item.key, text: item.text, hosts: named(&item.hosts) })
            .collect(),
        compared_with: parts
            .iter()
            .filter(|part| !part.hosts.is_empty())
            .map(|part| part.compared_with)
            .reduce(Option::and)
            .flatten(),
        denied: denials(parts),
        not_previewed: notes(parts.iter().flat_map(|part| &part.not_previewed)),
        unknown_until_apply: unknown(parts),
        rehearsal: rehearsal(parts),
        resident_python: Residents::of(
            parts.iter().flat_map(|part| &part.resident_python).flat_map(Residents::each),
        ),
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

/// The denials of all parts, or `None` if a part did something that no rule was checked against.
fn denials(parts: &[&Playbook]) -> Option<Vec<Denial>> {
    let idle = |part: &&&Playbook| {
        part.denied.is_none() && part.changes.is_empty() && part.unseen().next().is_none()
    };
    let mut joined: Option<Vec<Denial>> = None;
    for part in parts.iter().filter(|part| !idle(part)) {
        let all = joined.get_or_insert_default();
        for denial in part.denied.as_ref()? {
            match all
                .iter_mut()
                .find(|known| Denial { hosts: known.hosts.clone(), ..denial.clone() } == **known)
            {
                Some(known) => known.hosts.extend(denial.hosts.iter().cloned()),
                None => all.push(denial.clone()),
            }
        }
    }
    joined
}

fn unknown(parts: &[&Playbook]) -> Unknown {
    if parts.iter().any(|part| part.unknown_until_apply.is_whole()) {
        return Unknown::Whole(true);
    }
    let all = parts.iter().flat_map(|part| part.unknown_until_apply.tasks());
    unite(all.map(|task| ((&task.source, &task.because, task.likely, &task.why, task.includes), &task.hosts)))
        .map(|((source, because, likely, why, includes), hosts)| UnknownTask {
            source: source.clone(),
            hosts,
            because: because.clone(),
            likely,
            why: why.clone(),
            includes,
        })
        .collect()
}

fn rehearsal(parts: &[&Playbook]) -> Option<Rehearsal> {
    let all = || parts.iter().filter_map(|part| part.rehearsal.as_ref());
    let refused = all().flat_map(|one| &one.fallbacks);
    all().next().map(|_| Rehearsal {
        hosts: Vec::from_iter(all().flat_map(|one| one.hosts.clone()).collect::<BTreeSet<_>>()),
        fallbacks: Fallback::gather(refused.flat_map(Fallback::each)),
        rehearsed: notes(all().flat_map(|one| &one.rehearsed)),
        checked: notes(all().flat_map(|one| &one.checked)),
        left_out: all().map(|one| one.left_out).sum(),
    })
}

pub fn records(one: FromRecord, other: FromRecord) -> FromRecord {
    let all = || one.unread.iter().chain(&other.unread);
    let tasks = unite(all().map(|edit| (&edit.file, &edit.tasks)));
    let unread = unite(all().map(|edit| (&edit.file, &edit.hosts))).zip(tasks);
    FromRecord {
        unread: unread
            .map(|((file, hosts), (_, tasks))| Unread { file: file.clone(), hosts, tasks })
            .collect(),
        oldest: one.oldest.into_iter().chain(other.oldest).min(),
        newest: one.newest.max(other.newest),
        commits: IndexSet::<_>::from_iter([one.commits, other.commits].concat()).into_iter().collect(),
        unrecorded: [one.unrecorded, other.unrecorded].concat(),
        base: one.base,
    }
}

pub fn unmanaged<'a>(all: impl Iterator<Item = &'a Unmanaged>) -> Vec<Unmanaged> {
    let united = unite(all.map(|one| ((one.kind, &one.name, &one.task), &one.hosts)));
    united
        .map(|((kind, name, task), hosts)| Unmanaged { kind, name: name.clone(), task: task.clone(), hosts })
        .collect()
}

fn notes<'a>(all: impl Iterator<Item = &'a Note>) -> Vec<Note> {
    let united = unite(all.map(|note| (&note.source, &note.hosts)));
    united.map(|(source, hosts)| Note { source: source.clone(), hosts }).collect()
}

/// Each key once, in the order of its first appearance, with all of its hosts.
fn unite<'a, K: Eq + Hash>(
    all: impl Iterator<Item = (K, &'a Vec<String>)>,
) -> impl Iterator<Item = (K, Vec<String>)> {
    let mut joined: IndexMap<K, BTreeSet<String>> = IndexMap::new();
    all.for_each(|(key, hosts)| joined.entry(key).or_default().extend(hosts.iter().cloned()));
    joined.into_iter().map(|(key, hosts)| (key, Vec::from_iter(hosts)))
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
