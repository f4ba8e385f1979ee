//! Your change or old drift: labels a plan by what a plan of its merge base found.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::digest::instances;
use super::fold::{anonymise, identity, particular, split};
use crate::model::report::{Change, Comparison, Gist, Host, HostStatus, Origin, Playbook, Trace, Whose};
use crate::text::regex;

/// The base's plan is made a little later. `python/controller/reporting/traces.py` has the same.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?|[0-9]{8}T[0-9]{6,}|(?-u:\b)1[0-9]{9}(?-u:\b)")
});

/// The hosts that the base needs planning for.
pub fn hosts_to_compare(playbook: &Playbook) -> Vec<String> {
    let changed = playbook.changes.iter().flat_map(|change| &change.hosts);
    let broken = playbook.failures.iter().flat_map(|failure| &failure.hosts);
    changed.chain(broken).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Where `playbook_dir` shows in a path or a diff, the base's tree must not look different from the request's.
pub fn relocate(base: &mut [Playbook], from: &str, to: &str) {
    let changes = base.iter_mut().flat_map(|playbook| &mut playbook.changes);
    let texts = changes.flat_map(|one| [&mut one.path, &mut one.item, &mut one.wanted, &mut one.diff]);
    texts.flatten().for_each(|text| *text = text.replace(from, to));
}

pub fn label(plan: &mut [Playbook], base: &[Playbook]) {
    // By content and not by task, so that renaming a task does not make old drift the request's.
    let (mut same, mut touched) = (HashSet::new(), HashSet::new());
    let diffs: HashSet<_> =
        instances(base).map(|one| (&one.host.name, &one.change.path, &one.change.diff)).collect();
    for one in instances(base) {
        let subject = subject(one.change, one.host);
        same.insert((&one.host.name, subject.clone(), content(one.change, one.host)));
        touched.insert((&one.host.name, subject));
    }
    for playbook in plan {
        let before = base.iter().find(|other| other.id == playbook.id);
        let hosts: HashMap<&String, &Host> = playbook.hosts.iter().map(|host| (&host.name, host)).collect();
        // Where the base's plan did not finish, what it did not show proves nothing.
        let unfinished: HashSet<&String> = before
            .iter()
            .flat_map(|before| &before.hosts)
            .filter(|host| !host.status.converged())
            .map(|host| &host.name)
            .collect();
        let broken_base = before.is_some_and(|before| before.error.is_some());
        playbook.compared_with = (!broken_base).then_some(Comparison::Base);
        // Without a diff, only the arguments can show that the request has changed a task.
        let asked = HashSet::<_>::from_iter(
            base.iter().flat_map(|one| &one.traces).map(|one| (&one.host, &one.asked)),
        );
        let is_new = |one: &&Trace| !asked.contains(&(&one.host, &one.asked));
        let reworded =
            HashSet::<_>::from_iter(playbook.traces.iter().filter(is_new).map(|one| (&one.task, &one.host)));

        for change in std::mem::take(&mut playbook.changes) {
            let origin = |name: &String| {
                let host = hosts.get(name)?;
                let subject = subject(&change, host);
                if same.contains(&(name, subject.clone(), content(&change, host))) {
                    // With the diff hidden, the request may well have changed it further.
                    // Both plans have met the same file, so it is enough to see what they make of it.
                    let is_known = !change.is_opaque()
                        || (change.shows_its_new_side()
                            && diffs.contains(&(name, &change.path, &change.diff)));
                    let is_bare = change.diff.is_none() && change.item.is_none();
                    let is_known = is_known && !(is_bare && reworded.contains(&(&change.source.task, name)));
                    Some(if is_known { Origin::Existing } else { Origin::Both })
                } else if touched.contains(&(name, subject)) {
                    Some(Origin::Both)
                } else {
                    (!broken_base && !unfinished.contains(name)).then_some(Origin::Request)
                }
            };
            for (origin, hosts) in split(&change.hosts, origin) {
                playbook.changes.push(Change { origin, hosts, ..change.clone() });
            }
        }
        for failure in std::mem::take(&mut playbook.failures) {
            let alike = before.iter().flat_map(|before| &before.failures).filter(|old| {
                old.status == failure.status
                    && (old.status == HostStatus::Unreachable || old.source.task == failure.source.task)
            });
            let already: HashSet<&String> = alike.flat_map(|old| &old.hosts).collect();
            let origin = |name: &String| match already.contains(name) {
                true => Some(Origin::Existing),
                false => (!broken_base && !unfinished.contains(name)).then_some(Origin::Request),
            };
            for (origin, hosts) in split(&failure.hosts, origin) {
                playbook.failures.push(crate::model::report::Failure { origin, hosts, ..failure.clone() });
            }
        }
        claim_handlers(playbook);
    }
}

/// A handler that the request notifies is the request's, even if old drift notifies it too.
fn claim_handlers(playbook: &mut Playbook) {
    for at in 0.. {
        let Some(change) = playbook.changes.get(at).cloned() else { return };
        let traces = || playbook.traces.iter();
        let names =
            traces().find(|one| one.task == change.source.task).map_or(&[][..], |one| &one.answers_to);
        if change.origin != Some(Origin::Existing) || names.is_empty() {
            continue;
        }
        let own = playbook.changes.iter().filter(|one| one.origin != Some(Origin::Existing));
        let own = HashSet::<_>::from_iter(
            own.flat_map(|one| one.hosts.iter().map(|host| (&one.source.task, host))),
        );
        let notifying = traces().filter(|one| one.notifies.iter().any(|name| names.contains(name)));
        let claimed = HashSet::<_>::from_iter(
            notifying.filter(|one| own.contains(&(&one.task, &one.host))).map(|one| &one.host),
        );
        let origin =
            |host: &String| Some(if claimed.contains(host) { Origin::Request } else { Origin::Existing });
        let parts = split(&change.hosts, origin).into_iter();
        playbook
            .changes
            .splice(at..=at, parts.map(|(origin, hosts)| Change { origin, hosts, ..change.clone() }));
    }
}

/// Labels a live plan by what the record of the hosts makes of the same request, and adds what only that has seen.
pub fn label_by_record(plan: &mut [Playbook], foreseen: &[Playbook]) {
    for playbook in plan {
        let Some(told) = foreseen.iter().find(|one| one.id == playbook.id && one.error.is_none()) else {
            continue;
        };
        let finished = told.hosts.iter().filter(|host| host.status.converged());
        let finished: HashMap<&String, &Host> = finished.map(|host| (&host.name, host)).collect();
        let unknown = told.unknown_until_apply.tasks().iter();
        let unknown = HashSet::<_>::from_iter(
            unknown.flat_map(|one| one.hosts.iter().map(|host| (&one.source.task, host))),
        );
        let mut own: HashMap<(&String, &String), Vec<&Change>> = HashMap::new();
        for change in told.changes.iter().filter(|one| one.whose() == Whose::Own) {
            change
                .hosts
                .iter()
                .for_each(|host| own.entry((&change.source.task, host)).or_default().push(change));
        }
        for change in std::mem::take(&mut playbook.changes) {
            let origin = |name: &String| {
                let (host, key) = (finished.get(name)?, (&change.source.task, name));
                let differs = |ours: &Option<String>, theirs: &Option<String>| {
                    let [ours, theirs] =
                        [ours, theirs].map(|text| text.as_ref().map(|text| particular(text, host)));
                    ours.zip(theirs).is_some_and(|(ours, theirs)| {
                        ours.trim_end_matches('/') != theirs.trim_end_matches('/')
                    })
                };
                let is_it = |one: &&&Change| {
                    change.observed
                        || !(differs(&change.item, &one.item)
                            || (one.item.is_none() && differs(&change.path, &one.path)))
                };
                match own.get(&key).into_iter().flatten().find(is_it) {
                    Some(one) => one.origin,
                    None => (!unknown.contains(&key)).then_some(Origin::Existing),
                }
            };
            let parts = split(&change.hosts, origin).into_iter();
            playbook.changes.extend(parts.map(|(origin, hosts)| Change { origin, hosts, ..change.clone() }));
        }
        add_what_check_mode_skips(playbook, told);
        playbook.compared_with = Some(Comparison::Record);
    }
}

fn add_what_check_mode_skips(playbook: &mut Playbook, told: &Playbook) {
    let unseen = playbook
        .unseen()
        .flat_map(|(source, hosts)| hosts.iter().map(|host| (source.task.clone(), host.clone())));
    let unseen: HashSet<(String, String)> = unseen.collect();
    let mut added = HashSet::new();
    for change in told.changes.iter().filter(|one| one.whose() == Whose::Own) {
        let task = &change.source.task;
        if let Some(hosts) =
            split(&change.hosts, |host| unseen.contains(&(task.clone(), host.clone()))).remove(&true)
        {
            added.extend(hosts.iter().map(|host| (task, host.clone())));
            let note = change.note.clone().or(Some("as the record of the hosts has it".into()));
            playbook.changes.push(Change { hosts, note, ..change.clone() });
        }
    }
    for gist in told.overview.iter().filter(|gist| !gist.sort.unseen) {
        let hosts = split(&gist.hosts, |host| added.contains(&(&gist.sort.task, host.clone()))).remove(&true);
        playbook.overview.extend(hosts.map(|hosts| Gist { hosts, ..gist.clone() }));
    }
}

/// The thing that a change is made to: its path or, where it has none, its task and item.
fn subject(change: &Change, host: &Host) -> String {
    let by_task = || format!("{} {}", change.source.task, change.item.as_deref().unwrap_or_default());
    anonymise(&change.path.clone().unwrap_or_else(by_task), host)
}

fn content(change: &Change, host: &Host) -> String {
    identity(change.wanted.as_deref(), &TIME.replace_all(&change.essence(), ""), host)
}
