//! How a plan differs from that of the push before it.

use std::collections::{HashMap, HashSet};

use super::{ALL, Digest, Found, NOT_PREVIEWED, findings, name_key, reported, task_hash};
use crate::model::report::{Playbook, PreviousPlan};

/// By its hash, each task's playbook and name.
pub(super) fn task_names(playbooks: &[Playbook]) -> HashMap<String, (&str, &str)> {
    let tasks = playbooks
        .iter()
        .flat_map(|playbook| playbook.tasks.iter().map(|task| (&*playbook.id, &*task.source.task)));
    tasks.map(|(playbook, task)| (task_hash(playbook, task), (playbook, task))).collect()
}

impl Digest {
    /// How `plan` differs from this earlier one. A host that it did not get through says nothing of what was dropped.
    pub fn compare(&self, commit: &str, plan: &[Playbook]) -> PreviousPlan {
        let (before, now) = (self.changed(), Vec::from_iter(reported(plan).filter(|one| !one.is_drift())));
        let fresh = now.iter().filter(|one| !self.has(&one.task, &one.identity, &one.host.name));
        let (altered, added): (Vec<_>, Vec<_>) =
            fresh.partition(|one| before.contains(&(&*one.task, &*one.host.name)));
        let mut still: HashSet<(&str, &str)> = now.iter().map(|one| (&*one.task, &*one.host.name)).collect();
        // A loop that lost an item has nothing new to show for it.
        let kept: HashSet<(&str, &str, &str)> =
            now.iter().map(|one| (&*one.task, &*one.identity, &*one.host.name)).collect();
        let replaced: HashSet<(&str, &str)> =
            altered.iter().map(|one| (&*one.task, &*one.host.name)).collect();
        let shortened = self
            .changes()
            .filter(|change @ (task, _, host)| !kept.contains(change) && !replaced.contains(&(task, host)));
        let shortened = Vec::from_iter(shortened.filter(|(task, _, host)| still.contains(&(task, host))));
        let hosts = plan.iter().flat_map(|playbook| &playbook.hosts);
        let unfinished: HashSet<&str> =
            hosts.filter(|host| !host.status.converged()).map(|host| &*host.name).collect();
        still.extend(before.iter().filter(|(_, host)| unfinished.contains(host)));
        let named = task_names(plan);
        let found = |task: &str, host| {
            let (playbook, name) = named.get(task).copied().unwrap_or_default();
            ((playbook, name, None, None), host)
        };
        PreviousPlan {
            commit: commit.into(),
            added: findings(added.iter().map(|one| one.found()).chain(self.newly_unseen(plan))),
            altered: findings(
                altered
                    .iter()
                    .map(|one| one.found())
                    .chain(shortened.iter().map(|(task, _, host)| found(task, *host))),
            ),
            dropped: findings(
                before.iter().filter(|change| !still.contains(change)).map(|(task, host)| found(task, *host)),
            ),
        }
    }

    /// The tasks that `plan` cannot preview, less those that this earlier plan could not preview either.
    pub(super) fn newly_unseen<'a>(&'a self, plan: &'a [Playbook]) -> impl Iterator<Item = Found<'a>> {
        let unseen = plan.iter().flat_map(|playbook| playbook.unseen().map(move |one| (playbook, one)));
        unseen.flat_map(move |(playbook, (source, hosts))| {
            let task = task_hash(&playbook.id, &source.task);
            // A plan from the record shows a new command as a change, where a live one skips it.
            let tasks = [name_key([&*task, ALL]).0, task];
            let new = hosts
                .iter()
                .filter(move |host| !tasks.iter().any(|task| self.has(task, NOT_PREVIEWED, host)));
            new.map(|host| ((&*playbook.id, &*source.task, None, None), &**host))
        })
    }
}
