//! Holds a run against the digest of an earlier plan.

use std::collections::{HashMap, HashSet};

use super::{ALL, Digest, Found, Instance, NOT_PREVIEWED, findings, path_key, reported, task_hash};
use crate::model::report::{Mode, Playbook, PreviousPlan, Review};
use crate::results::fold::identity;
use crate::results::outcome::Outcome;

/// By its hash, each task's playbook and name.
fn task_names(playbooks: &[Playbook]) -> HashMap<String, (&str, &str)> {
    let tasks = playbooks
        .iter()
        .flat_map(|playbook| playbook.tasks.iter().map(|task| (&*playbook.id, &*task.source.task)));
    tasks.map(|(playbook, task)| (task_hash(playbook, task), (playbook, task))).collect()
}

impl Digest {
    /// How `plan` differs from this earlier one. A host that it did not get through says nothing of what was dropped.
    pub fn compare(&self, commit: &str, plan: &[Playbook]) -> PreviousPlan {
        let (before, now) = (self.changed(), Vec::from_iter(reported(plan)));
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
    fn newly_unseen<'a>(&'a self, plan: &'a [Playbook]) -> impl Iterator<Item = Found<'a>> {
        let unseen = plan.iter().flat_map(|playbook| playbook.unseen().map(move |one| (playbook, one)));
        unseen.flat_map(move |(playbook, (source, hosts))| {
            let task = task_hash(&playbook.id, &source.task);
            // A plan from the record shows a new command as a change, where a live one skips it.
            let tasks = [path_key(&task, None).0, task];
            let new = hosts
                .iter()
                .filter(move |host| !tasks.iter().any(|task| self.has(task, NOT_PREVIEWED, host)));
            new.map(|host| ((&*playbook.id, &*source.task, None, None), &**host))
        })
    }

    /// Holds an apply, or a fresh plan, against this reviewed plan. `earlier` is what the apply's
    /// earlier attempts have changed.
    pub fn review(&self, mode: Mode, run: &Outcome, earlier: &Self) -> Review {
        let (promised, made_earlier, actual) =
            (self.changed(), earlier.changed(), Vec::from_iter(reported(&run.playbooks)));
        let planned = |one: &&Instance| {
            let has = |identity: &str| self.has(&one.task, identity, &one.host.name);
            // Only a real run can say which attributes a new file lacked, or what became of a package.
            let detail = mode == Mode::Apply
                && !one.is_bare_item()
                && !one.change.diff.as_ref().is_some_and(|diff| diff.starts_with("@@"));
            // The first release made one change of a loop without diffs.
            let whole_loop = [None, one.change.path.as_deref()].map(|path| identity(path, "", one.host));
            let path = one.change.path.as_deref().map(|path| (path, one.host));
            let by_path = [path, None].map(|path| path_key(&one.task, path));
            has(&one.identity)
                || by_path.iter().any(|(task, change)| self.has(task, change, &one.host.name))
                || (detail && promised.contains(&(&*one.task, &*one.host.name)))
                || (one.is_bare_item() && whole_loop.iter().any(|identity| has(identity)))
        };
        let left_out_of_plans = |one: &Instance| {
            one.playbook.plan_skipped || self.has(&task_hash(&one.playbook.id, ALL), NOT_PREVIEWED, ALL)
        };
        let was_unseen = |one: &Instance| self.has(&one.task, NOT_PREVIEWED, &one.host.name);
        // A task that the plan could not preview notified nothing there.
        let surprised: HashSet<(&str, &str)> = (actual.iter())
            .filter(|one| mode == Mode::Apply && was_unseen(one))
            .map(|one| (&*one.playbook.id, &*one.host.name))
            .collect();
        let may_follow = |one: &Instance| {
            surprised.contains(&(&*one.playbook.id, &*one.host.name))
                && one.playbook.handlers.iter().any(|handler| handler.source == one.change.source)
        };
        let (unpredictable, unplanned): (Vec<&Instance>, Vec<&Instance>) =
            (actual.iter().filter(|one| !planned(one)))
                .partition(|one| was_unseen(one) || may_follow(one) || left_out_of_plans(one));

        let made: HashSet<(&str, &str)> = actual.iter().map(|one| (&*one.task, &*one.host.name)).collect();
        let named = task_names(&run.playbooks);
        // Other shards answer for their own hosts.
        let own: HashSet<&str> =
            run.playbooks.iter().flat_map(|playbook| &playbook.hosts).map(|host| &*host.name).collect();
        let promised = promised.iter().filter(|(_, host)| run.coverage.shard.is_none() || own.contains(host));
        let (done, missing): (Vec<_>, Vec<_>) = promised
            .filter(|promise| !made.contains(promise))
            .partition(|promise| made_earlier.contains(promise));
        let of_promises = |promises: Vec<&(&str, &str)>| {
            findings(promises.into_iter().map(|(task, host)| {
                let (playbook, name) = named.get(*task).copied().unwrap_or(("", "a task that did not run"));
                ((playbook, name, None, None), *host)
            }))
        };
        // In a fresh plan, a task that cannot be previewed is news too, unless the review had it.
        let unseen = self.newly_unseen(&run.playbooks);
        Review {
            commit: None,
            uncompared: findings(
                actual.iter().filter(|one| planned(one) && one.change.is_opaque()).map(Instance::found),
            ),
            unplanned: findings(unplanned.iter().map(|one| one.found()).chain(unseen)),
            unpredictable: findings(unpredictable.iter().map(|one| one.found())),
            not_applied: of_promises(missing),
            applied_earlier: of_promises(done),
        }
    }
}
