//! Your change or old drift: labels a plan by what a plan of its merge base found.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::digest::instances;
use super::fold::{anonymise, changed_lines, identity};
use crate::model::report::{Host, HostStatus, Origin, Playbook, Report};

/// The hosts that the base needs planning for.
pub fn hosts_to_compare(playbook: &Playbook) -> Vec<String> {
    let changed = playbook.changes.iter().flat_map(|change| &change.hosts);
    let broken = playbook.failures.iter().flat_map(|failure| &failure.hosts);
    changed.chain(broken).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

pub fn label(plan: &mut Report, base: &Report) {
    // By content and not by task, so that renaming a task does not make old drift the request's.
    let (mut same, mut touched) = (HashSet::new(), HashSet::new());
    for one in instances(base) {
        let subject = subject(one.change.path.as_deref(), &one.change.source.task, one.host);
        same.insert((&one.host.name, subject.clone(), one.identity));
        touched.insert((&one.host.name, subject));
    }
    for playbook in &mut plan.playbooks {
        let before = base.playbooks.iter().find(|other| other.id == playbook.id);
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
            let essence = changed_lines(change.diff.as_deref().unwrap_or_default());
            let origin = |name: &String| {
                let host = hosts.get(name)?;
                let subject = subject(change.path.as_deref(), &change.source.task, host);
                if same.contains(&(name, subject.clone(), identity(change.path.as_deref(), &essence, host))) {
                    // With the diff hidden, the request may well have changed it further.
                    Some(if change.note.is_some() { Origin::Both } else { Origin::Existing })
                } else if touched.contains(&(name, subject)) {
                    Some(Origin::Both)
                } else {
                    (!broken_base && !unfinished.contains(name)).then_some(Origin::Request)
                }
            };
            for (origin, hosts) in split(&change.hosts, origin) {
                playbook.changes.push(crate::model::report::Change { origin, hosts, ..change.clone() });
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

/// What a change is to: its path or, where it has none, its task.
fn subject(path: Option<&str>, task: &str, host: &Host) -> String {
    anonymise(path.unwrap_or(task), host)
}

fn split(
    hosts: &[String],
    origin: impl Fn(&String) -> Option<Origin>,
) -> BTreeMap<Option<Origin>, Vec<String>> {
    let mut parts: BTreeMap<_, Vec<String>> = BTreeMap::new();
    hosts.iter().for_each(|host| parts.entry(origin(host)).or_default().push(host.clone()));
    parts
}
