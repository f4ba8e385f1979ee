//! What the record knows of each host's last apply.

use std::collections::{HashMap, HashSet};

use super::format::{Applied, Record};
use crate::model::report::{Finding, Playbook, Status};
use crate::results::digest::{Instance, findings, instances};
use crate::results::fold::particular;

fn subject(one: &Instance) -> (String, Option<String>) {
    (one.change.source.task.clone(), one.change.path.as_ref().map(|path| particular(path, one.host)))
}

impl Record {
    /// `commit` is none if the hosts got files that no commit has. `again` is the check run after the apply.
    pub fn note_apply(
        &mut self,
        applied: &[Playbook],
        again: &[Playbook],
        commit: Option<&str>,
        at: jiff::Timestamp,
    ) {
        let made = HashSet::<_>::from_iter(instances(applied).map(|one| (&one.host.name, one.task)));
        let mut restless: HashMap<_, Vec<_>> = HashMap::new();
        for one in instances(again).filter(|one| made.contains(&(&one.host.name, one.task.clone()))) {
            restless.entry((&one.playbook.id, &one.host.name)).or_default().push(subject(&one));
        }
        for playbook in applied.iter().filter(|one| one.hook.is_none()) {
            let is_sound = playbook.reason.is_none() && playbook.status != Status::Cancelled;
            for host in &playbook.hosts {
                let is_through =
                    is_sound && host.status.converged() && !playbook.ignored_unreachable.contains(&host.name);
                let last = Applied {
                    at,
                    commit: commit.filter(|_| is_through).map(Into::into),
                    surroundings: playbook.surroundings.clone(),
                    restless: restless.remove(&(&playbook.id, &host.name)).unwrap_or_default(),
                };
                self.hosts.entry(host.name.clone()).or_default().applied.insert(playbook.id.clone(), last);
            }
        }
    }

    /// Nothing up to `commit` has reached these playbooks and hosts, so they have that too.
    pub fn note_spared(&mut self, spared: &[(String, String)], commit: &str, at: jiff::Timestamp) {
        for (id, host) in spared {
            let last = self.hosts.get_mut(host).and_then(|host| host.applied.get_mut(id));
            if let Some(last) = last.filter(|last| last.commit.is_some()) {
                (last.at, last.commit) = (at, Some(commit.into()));
            }
        }
    }

    /// The changes of a drift check that were there straight after the last apply.
    pub fn restless(&self, checked: &[Playbook]) -> Vec<Finding> {
        let was_there = |one: &Instance| {
            let last = self.hosts.get(&one.host.name).and_then(|host| host.applied.get(&one.playbook.id));
            !one.change.noise && last.is_some_and(|last| last.restless.contains(&subject(one)))
        };
        findings(instances(checked).filter(was_there).map(|one| one.found()))
    }
}
