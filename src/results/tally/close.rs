//! Turns a finished tally into its part of the report.

use std::collections::BTreeSet;

use super::{Close, HostState, Tally};
use crate::model::event::{Hit, Mark};
use crate::model::report::{
    Denial, Failure, Host, HostStatus, Note, Playbook, Residents, Said, Task, milliseconds,
};
use crate::results::fold::{Folder, Item, Subject, host_names};
use crate::text::ranges;

impl Tally {
    /// The playbook's hosts, tasks and changes, and the warnings that they call for.
    pub fn close(&mut self, close: Close, now: f64) -> (Playbook, Vec<String>) {
        let host = |(name, state): (&String, &HostState)| Host {
            name: name.clone(),
            status: self.status(state, close, now),
            counters: state.counters,
            address: state.address.clone(),
            attempts: state.attempts,
            ..Host::default()
        };
        let hosts: Vec<Host> = self.hosts.iter().map(host).collect();
        let names = |indices: &BTreeSet<usize>| host_names(&hosts, indices);
        let mut shown: Vec<usize> = (0..hosts.len())
            .filter(|&at| self.hosts[at].attempt > 0 || !self.hosts[at].unfinished.is_empty())
            .collect();
        shown.sort_by_key(|&at| &hosts[at].name);

        let mut playbook =
            Playbook { attempts: self.attempt, seconds: milliseconds(now), ..Playbook::default() };
        playbook.failures = self.failures(&hosts);
        playbook.overview = self.overview.finish(&hosts);
        let mut changes = self.changes.finish(&hosts);
        // Within a task, the common change first and the odd host after it.
        changes.sort_by_key(|item| (item.key.0, std::cmp::Reverse(item.hosts.len())));
        playbook.changes = (changes.into_iter())
            .map(|Item { key: (task, mut label), subject, text, hosts, dropped }| {
                if dropped {
                    label.note = Some("left out, because the playbook's diffs passed 32 MiB".into());
                }
                label.change(self.source(task), subject, text, names(&hosts))
            })
            .collect();
        let mut answers = self.answers.finish(&hosts);
        answers.sort_by_key(|item| (item.key, std::cmp::Reverse(item.hosts.len())));
        playbook.answers = (answers.into_iter())
            .map(|item| Said { source: self.source(item.key), text: item.text, hosts: names(&item.hosts) })
            .collect();
        playbook.traces = std::mem::take(&mut self.traces);
        let note =
            |task, indices: &BTreeSet<usize>| Note { source: self.source(task), hosts: names(indices) };
        playbook.unknown_until_apply = self.foresight.unknown(note, |task| self.tasks[task].includes);
        playbook.rehearsal = self.foresight.rehearsal(note);
        playbook.resident_python =
            Residents::of(self.residents.iter().map(|(host, why)| (host, why.as_ref())));
        let denial = |((task, hit), indices): (&(usize, Hit), _)| Denial {
            source: self.source(*task),
            pattern: hit.pattern.clone(),
            path: hit.path.clone(),
            certainty: hit.certainty,
            hosts: names(indices),
        };
        playbook.denied = self.deny.as_ref().map(|_| self.denied.iter().map(denial).collect());
        playbook.ignored_unreachable =
            names(&self.tasks.values().flat_map(|task| &task.ignored_unreachable).copied().collect());
        let mut warnings = self.owed_handlers(&hosts);
        if !self.passed_over.is_empty() {
            warnings.push(format!(
                "`meta: end_play` ended a play before it had got to `{}`.",
                ranges::summary(&self.passed_over)
            ));
        }
        for ((_, source), task) in &self.tasks {
            let note = |indices: &BTreeSet<usize>| Note { source: source.clone(), hosts: names(indices) };
            let cell = |at: usize| match task.cells.get(at).copied().unwrap_or(b'-') {
                b'f' if hosts[at].status != HostStatus::Failed => 'i',
                cell => char::from(cell),
            };
            playbook.not_previewed.extend(task.marks.get(&Mark::NotPreviewed).map(note));
            playbook.ran_for_real.extend(task.marks.get(&Mark::RanForReal).map(note));
            let fired: BTreeSet<usize> =
                (0..task.cells.len()).filter(|&at| task.handler && !matches!(cell(at), '-' | 's')).collect();
            playbook.handlers.extend((!fired.is_empty()).then(|| note(&fired)));
            let oddities = [
                (Some(&task.ignored_unreachable), "was unreachable, and the playbook ignores that,"),
                (task.marks.get(&Mark::Simulated), "was not really changed, because of `check_mode: true`"),
            ];
            for (indices, what) in oddities {
                let affected = indices
                    .filter(|indices| !indices.is_empty())
                    .map(|indices| ranges::summary(&names(indices)));
                warnings.extend(affected.map(|hosts| format!("`{hosts}` {what} at `{}`.", source.task)));
            }
            let results: String = shown.iter().map(|&at| cell(at)).collect();
            if results.contains(|cell| cell != '-') {
                playbook.tasks.push(Task {
                    source: source.clone(),
                    start: milliseconds(task.start),
                    seconds: milliseconds(task.end - task.start),
                    results,
                });
            }
        }
        playbook.hosts = shown.iter().map(|&at| hosts[at].clone()).collect();
        (playbook, warnings)
    }

    fn failures(&self, hosts: &[Host]) -> Vec<Failure> {
        let mut folder = Folder::default();
        for (at, (state, host)) in self.hosts.values().zip(hosts).enumerate() {
            let (key, message) = match (host.status, &state.fault) {
                (HostStatus::Interrupted, _) => {
                    ((host.status, state.task, None, None), "Stopped before it had finished.")
                }
                (HostStatus::Failed | HostStatus::Unreachable, Some(fault)) => {
                    ((fault.status, Some(fault.task), fault.hint.clone(), state.blamed), &*fault.message)
                }
                _ => continue,
            };
            folder.add(key, Subject::default(), message.into(), at);
        }
        let mut items = folder.finish(hosts);
        items.sort_by_key(|item| (item.key.0, item.key.1));
        Vec::from_iter(items.into_iter().map(|item| {
            let (status, task, hint, origin) = item.key;
            let source = task.map(|task| self.source(task)).unwrap_or_default();
            Failure {
                source,
                status,
                message: item.text,
                hint,
                hosts: host_names(hosts, &item.hosts),
                origin,
            }
        }))
    }
}
