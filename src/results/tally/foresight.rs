//! Adds up what a plan carried on past, and what it rehearsed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::model::event::{Cause, Effect, Staging, View};
use crate::model::report::{Fallback, Note, Rehearsal, Unknown, UnknownTask};

type Hosts = BTreeSet<usize>;

#[derive(Default)]
pub struct Foresight {
    /// By task.
    unknown: IndexMap<(usize, Cause), Hosts>,
    staged: BTreeMap<(Staging, usize), Hosts>,
    viewed: BTreeSet<String>,
    refusals: BTreeMap<String, String>,
    left_out: u64,
}

impl Foresight {
    pub fn view(&mut self, View { host, refusal, lost }: View) {
        match refusal {
            // One task with a connection of its own says nothing of its host.
            Some(_) if !lost && self.viewed.contains(&host) => {}
            Some(why) => _ = self.refusals.insert(host, why),
            None => {
                self.refusals.remove(&host);
                self.viewed.insert(host);
            }
        }
    }

    pub fn note(&mut self, (task, host): (usize, usize), effects: &[Effect]) {
        // The first item of a loop speaks for the rest.
        if let Some(cause) = effects.iter().find_map(|effect| effect.unknown.clone()) {
            self.unknown.entry((task, cause)).or_default().insert(host);
        }
        for effect in effects {
            effect
                .staged
                .iter()
                .for_each(|how| _ = self.staged.entry((*how, task)).or_default().insert(host));
            self.left_out += effect.left_out;
        }
    }

    pub fn unknown(&self, note: impl Fn(usize, &Hosts) -> Note, includes: impl Fn(usize) -> bool) -> Unknown {
        let task = |((task, cause), hosts): (&(usize, Cause), _)| {
            let Note { source, hosts } = note(*task, hosts);
            let Cause { task: because, likely, why } = cause.clone();
            UnknownTask { source, hosts, because, likely, why, includes: includes(*task) }
        };
        self.unknown.iter().map(task).collect()
    }

    pub fn rehearsal(&self, note: impl Fn(usize, &Hosts) -> Note) -> Option<Rehearsal> {
        let staged = |how| {
            let tasks = self.staged.iter().filter(|((own, _), _)| *own == how);
            tasks.map(|((_, task), hosts)| note(*task, hosts)).collect()
        };
        (!self.viewed.is_empty() || !self.refusals.is_empty()).then(|| Rehearsal {
            hosts: self.viewed.iter().cloned().collect(),
            fallbacks: Fallback::gather(self.refusals.iter()),
            rehearsed: staged(Staging::Rehearsed),
            checked: staged(Staging::Checked),
            left_out: self.left_out,
        })
    }
}
