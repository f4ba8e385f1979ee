//! Takes in the result of one task on one host.

use std::collections::BTreeSet;

use super::{Fault, Tally};
use crate::model::event::{Effect, Gist, Hit, Mark, Outcome, Staging, TaskResult};
use crate::model::report::{Action, Certainty, HostStatus, Sort, Thing, Trace};
use crate::results::fold::{Label, Subject};
use crate::results::hints;

/// A grid cell keeps the first of these that a task's runs on a host produced.
const CELLS: &[u8] = b"uficnos-";

impl Tally {
    pub(super) fn result(&mut self, mut result: TaskResult, now: f64) {
        let Some(&at) = self.task_ids.get(&result.task) else { return };
        let entry = self.hosts.entry(result.host);
        let (index, task) = (entry.index(), &mut self.tasks[at]);
        let host = entry.or_default();
        host.running_since = None;
        task.end = now;
        self.work = self.work.max(task.work);

        let mut effects = std::mem::take(&mut host.effects);
        self.foresight.note((at, index), &effects);
        let not_previewed = settle_marks(&mut result.marks, &effects);
        result.marks.iter().for_each(|mark| _ = task.marks.entry(*mark).or_default().insert(index));
        // Counted only for a run that is cut short; Ansible's recap replaces these figures.
        let counters = &mut host.counters;
        let (counter, cell) = match result.status {
            _ if result.ignored => (&mut counters.ignored, b'i'),
            Outcome::Ok => (&mut counters.ok, b'o'),
            Outcome::Changed => (&mut counters.changed, b'c'),
            Outcome::Skipped => (&mut counters.skipped, if not_previewed { b'n' } else { b's' }),
            Outcome::Failed => (&mut counters.failed, b'f'),
            Outcome::Unreachable => (&mut counters.unreachable, b'u'),
        };
        *counter += 1;
        counters.ok += u32::from(matches!(cell, b'i' | b'c'));
        task.cells.resize(task.cells.len().max(index + 1), b'-');
        task.cells[index] =
            CELLS.iter().copied().find(|letter| [cell, task.cells[index]].contains(letter)).unwrap_or(cell);

        let may_be_simulation = !std::mem::take(&mut host.is_mistaken) && host.simulated && !self.rehearsed;
        let said = result.message.unwrap_or_default();
        if self.keeps_answers && matches!(cell, b'o' | b'c') && !said.is_empty() {
            self.answers.add(at, Subject::default(), said.clone(), index);
        }
        let message = hints::without_preamble(&said);
        let fault = |status, hint| Some(Fault { task: at, status, message: message.clone(), hint, at: now });
        match cell {
            b'f' => {
                host.fault =
                    fault(HostStatus::Failed, hints::failed(&message, self.planning, may_be_simulation))
            }
            b'u' => {
                host.fault =
                    fault(HostStatus::Unreachable, hints::unreachable(&message, result.delegate.as_deref()))
            }
            b'i' if result.status == Outcome::Unreachable => _ = task.ignored_unreachable.insert(index),
            _ => {}
        }
        // A loop can change some items and then fail, so they count whatever the result.
        effects.retain(|effect| effect.staged.is_none() && (!effect.skipped || not_previewed));
        let observed = Vec::from_iter(effects.iter_mut().flat_map(|effect| effect.observed.drain(..)));
        let changed = cell == b'c' || effects.iter().any(|effect| effect.changed);
        host.changed |= changed || !observed.is_empty();
        host.simulated |=
            self.planning && (not_previewed || (changed && !result.marks.contains(&Mark::RanForReal)));
        if changed || not_previewed || !effects.is_empty() {
            self.note_denials((at, index), &effects, changed);
        }
        let role = effects.first().and_then(|effect| effect.gist.sort.role.clone());
        for effect in effects.iter_mut().filter(|effect| effect.skipped && !effect.changed) {
            self.note_gist((at, index), std::mem::take(&mut effect.gist), true);
        }
        effects.retain(|effect| effect.changed);
        if changed && effects.is_empty() {
            effects.push(Effect { hidden: result.hidden, ..Effect::default() });
        }
        let for_real = result.marks.contains(&Mark::RanForReal);
        effects.into_iter().for_each(|effect| self.note_changes((at, index), effect, for_real));
        for diff in observed {
            let action = if diff.removed { Action::Remove } else { Action::Change };
            let task = self.source(at).task;
            let sort = Sort { kind: Thing::Files, action, role: role.clone(), task, unseen: false };
            diff.path.iter().for_each(|path| self.overview.add(sort.clone(), path.clone(), index));
            let subject = Subject { path: diff.path, ..Subject::default() };
            let label = Label { note: diff.note, observed: true, ..Label::default() };
            self.changes.add((at, label), subject, diff.text, index);
        }
    }

    fn note_denials(&mut self, (task, host): (usize, usize), effects: &[Effect], changed: bool) {
        let Some(deny) = &self.deny else { return };
        let pathless = |certainty, pattern: &str| Hit { certainty, pattern: pattern.into(), path: None };
        let by_name = self.tasks[task].denied_by.iter().map(|pattern| pathless(Certainty::Certain, pattern));
        let unreported = deny.paths.first().filter(|_| changed && effects.is_empty());
        let unreported = unreported.map(|pattern| pathless(Certainty::Possible, pattern.text()));
        for mut hit in by_name.chain(effects.iter().filter_map(|effect| effect.hit.clone())).chain(unreported)
        {
            // The plan before it has had its say, and a doubt after the fact prevents nothing.
            if !self.planning && hit.certainty == Certainty::Possible {
                hit.certainty = Certainty::Unchecked;
            }
            self.denied.entry((task, hit)).or_default().insert(host);
        }
    }

    fn note_gist(
        &mut self,
        (task, host): (usize, usize),
        Gist { sort, mut names, also }: Gist,
        unseen: bool,
    ) {
        let sort = Sort { task: self.source(task).task, unseen, ..sort };
        names.extend(names.is_empty().then(String::new));
        for (kind, action, name) in
            also.into_iter().chain(names.into_iter().map(|name| (sort.kind, sort.action, name)))
        {
            let name = if name.is_empty() { sort.task.clone() } else { name };
            self.overview.add(Sort { kind, action, ..sort.clone() }, name, host);
        }
    }

    fn note_changes(&mut self, (task, host): (usize, usize), effect: Effect, for_real: bool) {
        self.note_gist((task, host), effect.gist, false);
        if let Some((trace, (name, _))) = effect.trace.zip(self.hosts.get_index(host)) {
            self.traces.push(Trace { task: self.source(task).task, host: name.clone(), ..trace });
        }
        let label = |note| (task, Label { note, origin: effect.origin, for_real, ..Label::default() });
        if effect.changes.is_empty() {
            let note = effect.hidden.then(|| "hidden by `no_log`".into());
            self.changes.add(label(note), Subject::default(), String::new(), host);
        }
        let item = effect.item.unwrap_or_default();
        for diff in effect.changes {
            let wanted =
                Some(item.wanted.clone()).filter(|wanted| !wanted.is_empty() && !diff.is_something());
            let subject = Subject { path: diff.path, item: item.label.clone(), wanted };
            self.changes.add(label(diff.note), subject, diff.text, host);
        }
    }
}

/// The worker knows more than the callback. Returns whether the plan is blind to what the task does.
fn settle_marks(marks: &mut Vec<Mark>, effects: &[Effect]) -> bool {
    let unknown = effects.iter().any(|effect| effect.unknown.is_some());
    let stagings = BTreeSet::from_iter(effects.iter().filter_map(|effect| effect.staged));
    let as_in_an_apply = !stagings.is_empty() && !stagings.contains(&Staging::Checked);
    let not_previewed = !unknown
        && (effects.iter().any(|effect| effect.unsure)
            || (marks.contains(&Mark::NotPreviewed) && !as_in_an_apply));
    marks.retain(|mark| *mark != Mark::NotPreviewed && !(as_in_an_apply && *mark == Mark::RanForReal));
    marks.extend(not_previewed.then_some(Mark::NotPreviewed));
    not_previewed || unknown
}
