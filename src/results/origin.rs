//! Your change or old drift: labels a plan by what a plan of its merge base found.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::digest::instances;
use super::fold::{anonymise, identity};
use crate::model::report::{Change, Host, HostStatus, Origin, Playbook};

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
    }
}

/// The thing that a change is made to: its path or, where it has none, its task and item.
fn subject(change: &Change, host: &Host) -> String {
    let by_task = || format!("{} {}", change.source.task, change.item.as_deref().unwrap_or_default());
    anonymise(&change.path.clone().unwrap_or_else(by_task), host)
}

fn content(change: &Change, host: &Host) -> String {
    identity(change.wanted.as_deref(), &change.essence(), host)
}

fn split(
    hosts: &[String],
    origin: impl Fn(&String) -> Option<Origin>,
) -> BTreeMap<Option<Origin>, Vec<String>> {
    let mut parts: BTreeMap<_, Vec<String>> = BTreeMap::new();
    hosts.iter().for_each(|host| parts.entry(origin(host)).or_default().push(host.clone()));
    parts
}
