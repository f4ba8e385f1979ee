//! Holds an apply, or the plan before it, against the reviewed plan.

use std::collections::{BTreeSet, HashSet};

use super::compare::task_names;
use super::{
    ALL, Digest, FROM_RECORD, HAS_PATHS, Instance, NOT_PREVIEWED, findings, instances, name_key, reported,
    task_hash,
};
use crate::model::report::{Origin, Playbook, Review};
use crate::results::fold::identity;
use crate::results::outcome::Outcome;

/// What a change must have in common with one that was reviewed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Diffs,
    TasksAndPaths,
    /// For several requests, of which one may have added a host or renamed a task of another's.
    PathsAnywhere,
}

struct Judge<'a> {
    digest: &'a Digest,
    /// Each task and host with a promised change.
    promised: BTreeSet<(&'a str, &'a str)>,
    likeness: Likeness,
    /// The hosts on which a change counts as reviewed if it was for any host.
    loose: HashSet<&'a str>,
}

impl Judge<'_> {
    fn has(&self, key: &(String, String), host: &str) -> bool {
        let hosts = self.digest.0.get(key);
        hosts.is_some_and(|hosts| hosts.contains(host) || self.loose.contains(host))
    }

    fn has_flag(&self, one: &Instance, flag: &str) -> bool {
        self.digest.has(&task_hash(&one.playbook.id, flag), NOT_PREVIEWED, ALL)
    }

    fn was_reviewed(&self, one: &Instance) -> bool {
        let (task, host) = (&*one.task, &*one.host.name);
        if self.likeness == Likeness::Diffs && !self.has_flag(one, FROM_RECORD) {
            // The first release made one change of a loop without diffs.
            let whole_loop = [None, one.change.path.as_deref()].map(|path| identity(path, "", one.host));
            return self.digest.has(task, &one.identity, host)
                || self.has(&name_key([task, &one.identity]), host)
                || (one.is_bare_item() && whole_loop.iter().any(|whole| self.digest.has(task, whole, host)));
        }
        let has_task = self.promised.contains(&(task, host)) || self.has(&name_key([task]), host);
        let subjects = Vec::from_iter(one.subjects());
        let has_subject = subjects.iter().any(|key| self.has(key, host));
        // With neither a path nor an item, or none on the reviewed side, the task is all that there is.
        let is_vague = subjects.len() == 1 || !self.has_flag(one, HAS_PATHS);
        (has_task && (has_subject || is_vague)) || (has_subject && self.likeness == Likeness::PathsAnywhere)
    }

    fn was_unseen(&self, one: &Instance) -> bool {
        let whole = (task_hash(&one.playbook.id, ALL), NOT_PREVIEWED.into());
        self.has(&(one.task.clone(), NOT_PREVIEWED.into()), &one.host.name)
            || self.has(&whole, &one.host.name)
            || self.has_flag(one, ALL)
            || one.playbook.plan_skipped
    }
}

impl Digest {
    /// A change that this plan has shown as the request's is no noise, whatever its task and path.
    pub fn reclaim(&self, playbooks: &mut [Playbook]) {
        let promised = self.changed();
        for playbook in playbooks {
            let is_promised =
                |one: &Instance| one.change.noise && promised.contains(&(&*one.task, &*one.host.name));
            let own = instances(std::slice::from_ref(playbook)).filter(is_promised);
            let own: HashSet<_> =
                own.map(|one| (one.change.source.clone(), one.change.path.clone())).collect();
            for change in playbook
                .changes
                .iter_mut()
                .filter(|one| own.contains(&(one.source.clone(), one.path.clone())))
            {
                (change.noise, change.origin) = (false, Some(Origin::Request));
            }
        }
    }

    /// `earlier` is what the apply's earlier attempts have changed.
    pub fn review(&self, run: &Outcome, earlier: &Self, likeness: Likeness) -> Review {
        let promised = self.changed();
        // One request may have added a host, or moved it, to where another changes something.
        let loose =
            promised.iter().filter(|_| likeness == Likeness::PathsAnywhere).map(|(_, host)| *host).collect();
        let judge = Judge { digest: self, promised, likeness, loose };
        let (actual, is_strict) = (Vec::from_iter(reported(&run.playbooks)), likeness == Likeness::Diffs);
        // A task that the plan could not preview notified nothing there.
        let surprised: HashSet<(&str, &str)> = (actual.iter())
            .filter(|one| !is_strict && judge.was_unseen(one))
            .map(|one| (&*one.playbook.id, &*one.host.name))
            .collect();
        let may_follow = |one: &Instance| {
            surprised.contains(&(&*one.playbook.id, &*one.host.name))
                && one.playbook.handlers.iter().any(|handler| handler.source == one.change.source)
        };
        let (reviewed, others): (Vec<&Instance>, Vec<&Instance>) =
            actual.iter().partition(|one| judge.was_reviewed(one));
        let (unpredictable, unplanned): (Vec<&Instance>, Vec<&Instance>) =
            others.into_iter().partition(|one| judge.was_unseen(one) || may_follow(one));

        let made: HashSet<(&str, &str)> = actual.iter().map(|one| (&*one.task, &*one.host.name)).collect();
        let (named, made_earlier) = (task_names(&run.playbooks), earlier.changed());
        // Other shards answer for their own hosts.
        let own: HashSet<&str> =
            run.playbooks.iter().flat_map(|playbook| &playbook.hosts).map(|host| &*host.name).collect();
        let (done, missing): (Vec<_>, Vec<_>) = (judge.promised.iter())
            .filter(|promise| {
                (run.coverage.shard.is_none() || own.contains(promise.1)) && !made.contains(promise)
            })
            .partition(|promise| made_earlier.contains(promise));
        let of_promises = |promises: Vec<&(&str, &str)>| {
            findings(promises.into_iter().map(|(task, host)| {
                let (playbook, name) = named.get(*task).copied().unwrap_or(("", "a task that did not run"));
                ((playbook, name, None, None), *host)
            }))
        };
        // To the strict rule, a task that cannot be previewed is news too, unless the review had it.
        let unseen = self.newly_unseen(&run.playbooks).filter(|_| is_strict);
        Review {
            commit: None,
            uncompared: findings(
                reviewed.iter().filter(|one| is_strict && one.change.is_opaque()).map(|one| one.found()),
            ),
            unplanned: findings(unplanned.iter().map(|one| one.found()).chain(unseen)),
            unpredictable: findings(unpredictable.iter().map(|one| one.found())),
            not_applied: of_promises(missing),
            applied_earlier: of_promises(done),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changing(changes: &[(&str, &str)]) -> Vec<Playbook> {
        let hosts = ["web", "new", "db"].map(|name| json!({"name": name, "status": "changed"}));
        let changes =
            changes.iter().map(|(path, host)| json!({"task": "write", "path": path, "hosts": [host]}));
        let playbook = json!({"id": "site", "hosts": hosts, "changes": Vec::from_iter(changes)});
        vec![serde_json::from_value(playbook).unwrap()]
    }

    #[test]
    fn combined_plans_excuse_no_host_that_none_of_them_changes() {
        let mut digest = Digest::of(&changing(&[("/etc/app", "web")]));
        digest.merge(Digest::of(&changing(&[("/etc/motd", "new")])));
        let playbooks = changing(&[("/etc/app", "web"), ("/etc/app", "new"), ("/etc/app", "db")]);
        let run = Outcome { playbooks, ..Outcome::default() };
        let review = digest.review(&run, &Digest::default(), Likeness::PathsAnywhere);
        assert_eq!(Vec::from_iter(review.unplanned.iter().flat_map(|one| &one.hosts)), ["db"]);
    }
}
