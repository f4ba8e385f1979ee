//! Adds up the events of one playbook, over all of its attempts.

mod close;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use indexmap::IndexMap;

use crate::config::file::Deny;
use crate::model::event::{BatchEnd, Effect, Ending, Event, Hit, Mark, Outcome, Output, Play, TaskResult};
use crate::model::report::{Certainty, Counters, HostStatus, Mode, Source};
use crate::results::fold::{Folder, Subject, changed_lines};
use crate::results::hints;
use crate::text::ranges;

/// A grid cell keeps the first of these that a task's runs on a host produced.
const CELLS: &[u8] = b"uficnos-";
/// A runner may signal ssh this long before it signals us.
const CANCEL_SHADOW: f64 = 10.0;

pub struct Tally {
    /// For the caller's clock; times are passed in as seconds since then.
    pub began: Instant,
    planning: bool,
    hosts: IndexMap<String, HostState>,
    tasks: IndexMap<(usize, Source), TaskState>,
    task_ids: HashMap<String, usize>,
    changes: Folder<(usize, Option<String>)>,
    deny: Option<Deny>,
    /// The hosts of each task's clash with `gate.deny`.
    denied: IndexMap<(usize, Hit), BTreeSet<usize>>,
    play: usize,
    attempt: u32,
    /// The final event of the last attempt arrived.
    pub finished: bool,
    pub tags: BTreeSet<String>,
    /// The patterns of plays that matched no host.
    pub unmatched: Vec<String>,
    pub work: Work,
    /// Tags chose among the tasks, be they from playgate or from Ansible's own settings.
    pub tagged: bool,
    /// Hosts of later batches, which `end_play` excused.
    passed_over: Vec<String>,
    pub added_hosts: bool,
    pub outputs: Vec<Output>,
    /// By host, for a reading of release markers.
    pub markers: BTreeMap<String, Option<String>>,
    /// What the last attempt handed over, for the next.
    pub held: String,
}

/// The most that any task amounted to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    #[default]
    Nothing,
    /// Gathering facts, or an include whose own tasks are counted apart.
    Facts,
    /// Tagged `always`, so that no choice of tags leaves it out.
    Always,
    Chosen,
}

#[derive(Default)]
struct HostState {
    address: Option<String>,
    counters: Counters,
    /// The plays that target it and that it has not come through.
    unfinished: BTreeSet<usize>,
    /// Ansible gave up on it, for its own failure or another's.
    dropped: bool,
    attempts: u32,
    /// The attempt that its state belongs to; 0 until a play targets it.
    attempt: u32,
    started_play: Option<usize>,
    task: Option<usize>,
    running_since: Option<f64>,
    /// Those of the task that is running.
    effects: Vec<Effect>,
    changed: bool,
    /// An attempt that it dropped out of had changed it.
    resumed: bool,
    /// Handlers that it has notified and not run.
    owed: BTreeSet<String>,
    simulated: bool,
    fault: Option<Fault>,
}

struct Fault {
    task: usize,
    status: HostStatus,
    message: String,
    hint: Option<String>,
    at: f64,
}

#[derive(Default)]
struct TaskState {
    handler: bool,
    denied_by: Option<String>,
    work: Work,
    start: f64,
    end: f64,
    cells: Vec<u8>,
    marks: BTreeMap<Mark, BTreeSet<usize>>,
    ignored_unreachable: BTreeSet<usize>,
}

/// How the last attempt ended, as far as hosts are concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Close {
    Succeeded,
    Failed,
    TimedOut,
    Cancelled,
}

impl Tally {
    /// `expected` holds the hosts of each play, so that those of plays that never start are known.
    pub fn new(mode: Mode, expected: &[Vec<String>], deny: Option<Deny>, began: Instant) -> Self {
        let mut hosts: IndexMap<String, HostState> = IndexMap::new();
        for (play, targets) in expected.iter().enumerate() {
            targets
                .iter()
                .for_each(|name| _ = hosts.entry(name.clone()).or_default().unfinished.insert(play));
        }
        Self {
            began,
            planning: mode == Mode::Plan,
            hosts,
            tasks: IndexMap::new(),
            task_ids: HashMap::new(),
            changes: Folder::new(changed_lines),
            deny,
            denied: IndexMap::new(),
            play: 0,
            attempt: 1,
            finished: false,
            tags: BTreeSet::new(),
            unmatched: Vec::new(),
            work: Work::Nothing,
            tagged: false,
            passed_over: Vec::new(),
            added_hosts: false,
            outputs: Vec::new(),
            markers: BTreeMap::new(),
            held: String::new(),
        }
    }

    pub fn begin_again(&mut self) {
        self.attempt += 1;
        self.finished = false;
    }

    /// Notes in an event what `gate.deny` makes of it. That must be done before it is masked.
    pub fn screen(&self, event: &mut Event) {
        match (event, &self.deny) {
            (Event::Task(task), Some(deny)) => {
                task.denied_by = deny.task(task.name.trim()).map(|pattern| pattern.text().into())
            }
            (Event::Effect(effect), Some(deny)) => effect.hit = deny.hit(effect),
            _ => {}
        }
    }

    pub fn record(&mut self, event: Event, now: f64) {
        match event {
            Event::Play(play) => self.play(play),
            Event::Task(task) => {
                let work = match task.action.as_str() {
                    "gather_facts" | "include_tasks" | "include_role" => Work::Facts,
                    _ if task.tags.iter().any(|tag| tag == "always") => Work::Always,
                    _ => Work::Chosen,
                };
                if task.action == "meta" {
                    // It gives no result.
                    self.work = self.work.max(work);
                }
                self.added_hosts |= task.action == "add_host";
                self.tags.extend(task.tags);
                let entry = self.tasks.entry((
                    self.play,
                    Source {
                        task: task.name,
                        line: task.line.filter(|_| task.file.is_some()),
                        file: task.file,
                    },
                ));
                self.task_ids.insert(task.id, entry.index());
                let fresh =
                    TaskState { handler: task.handler, work, start: now, end: now, ..TaskState::default() };
                let state = entry.or_insert(fresh);
                state.denied_by = task.denied_by.or(state.denied_by.take());
            }
            Event::Start { host, task } => {
                let (task, play) = (self.task_ids.get(&task).copied(), self.play);
                let host = self.hosts.entry(host).or_default();
                (host.task, host.running_since, host.started_play) = (task, Some(now), Some(play));
            }
            Event::Effect(effect) => self.hosts.entry(effect.host.clone()).or_default().effects.push(*effect),
            Event::Result(result) => self.result(result, now),
            Event::BatchEnd(end) => self.batch_end(end),
            Event::Stats { recap } => {
                self.take_recap(recap);
                self.finished = true;
            }
            Event::Output(output) => self.outputs.push(output),
            Event::Marker { host, text } => _ = self.markers.insert(host, text),
            Event::Held { part } => self.held += &part,
            Event::Owed { host, handlers } => self.hosts.entry(host).or_default().owed.extend(handlers),
            Event::Hello { .. }
            | Event::BrokenGuard(_)
            | Event::DroppedPatch(_)
            | Event::Secret { .. }
            | Event::Sealed { .. }
            | Event::Stat(_)
            | Event::DiffPlace { .. }
            | Event::Survey(_) => {}
        }
    }

    fn play(&mut self, mut play: Play) {
        (self.play, self.tagged) = (play.index, play.tagged);
        if self.attempt == 1 {
            // What Ansible says now replaces what the survey expected.
            self.hosts.values_mut().for_each(|host| _ = host.unfinished.remove(&play.index));
            self.unmatched.extend(play.hosts.is_empty().then_some(play.pattern));
        }
        for name in play.hosts {
            let address = play.addresses.remove(&name).filter(|address| !address.contains("{{"));
            let host = self.hosts.entry(name).or_default();
            if host.attempt != self.attempt {
                (host.counters, host.dropped, host.fault) = (Counters::default(), false, None);
                (host.resumed, host.owed) = (host.changed && !self.planning, BTreeSet::new());
                (host.attempt, host.attempts) = (self.attempt, host.attempts + 1);
            }
            host.address = address;
            host.unfinished.insert(play.index);
        }
    }

    fn result(&mut self, result: TaskResult, now: f64) {
        let Some(&at) = self.task_ids.get(&result.task) else { return };
        let entry = self.hosts.entry(result.host);
        let (index, task) = (entry.index(), &mut self.tasks[at]);
        let host = entry.or_default();
        host.running_since = None;
        task.end = now;
        self.work = self.work.max(task.work);

        let not_previewed = result.marks.contains(&Mark::NotPreviewed);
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

        let message = result.message.unwrap_or_default();
        let fault = |status, hint| Some(Fault { task: at, status, message: message.clone(), hint, at: now });
        match cell {
            b'f' => {
                host.fault = fault(HostStatus::Failed, hints::failed(&message, self.planning, host.simulated))
            }
            b'u' => {
                host.fault =
                    fault(HostStatus::Unreachable, hints::unreachable(&message, result.delegate.as_deref()))
            }
            b'i' if result.status == Outcome::Unreachable => _ = task.ignored_unreachable.insert(index),
            _ => {}
        }
        // A loop can change some items and then fail, so they count whatever the result.
        let mut effects = std::mem::take(&mut host.effects);
        effects.retain(|effect| !effect.skipped || not_previewed);
        let changed = cell == b'c' || effects.iter().any(|effect| effect.changed);
        host.changed |= changed;
        host.simulated |=
            self.planning && (not_previewed || (changed && !result.marks.contains(&Mark::RanForReal)));
        if changed || not_previewed || !effects.is_empty() {
            self.note_denials((at, index), &effects, changed);
        }
        effects.retain(|effect| effect.changed);
        if changed && effects.is_empty() {
            effects.push(Effect { hidden: result.hidden, ..Effect::default() });
        }
        effects.into_iter().for_each(|effect| self.note_changes((at, index), effect));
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

    fn note_changes(&mut self, (task, host): (usize, usize), effect: Effect) {
        if effect.changes.is_empty() {
            let note = effect.hidden.then(|| "hidden by `no_log`".into());
            self.changes.add((task, note), Subject::default(), String::new(), host);
        }
        let item = effect.item.unwrap_or_default();
        for diff in effect.changes {
            let wanted =
                Some(item.wanted.clone()).filter(|wanted| !wanted.is_empty() && !diff.is_something());
            let subject = Subject { path: diff.path, item: item.label.clone(), wanted };
            self.changes.add((task, diff.note), subject, diff.text, host);
        }
    }

    fn batch_end(&mut self, end: BatchEnd) {
        let (batch, dropped) = (BTreeSet::from_iter(end.hosts), BTreeSet::from_iter(end.dropped));
        if end.ending == Ending::EndedPlay {
            let waiting = |(name, host): &(&String, &HostState)| {
                host.unfinished.contains(&self.play) && !batch.contains(*name)
            };
            self.passed_over.extend(self.hosts.iter().filter(waiting).map(|(name, _)| name.clone()));
        }
        let through = match end.ending {
            Ending::Finished => batch,
            Ending::EndedPlay => self
                .hosts
                .iter()
                .filter(|(_, host)| host.attempt == self.attempt)
                .map(|(name, _)| name.clone())
                .collect(),
            Ending::Aborted => BTreeSet::new(),
        };
        through
            .iter()
            .for_each(|name| _ = self.hosts.get_mut(name).map(|host| host.unfinished.remove(&self.play)));
        dropped.iter().for_each(|name| _ = self.hosts.get_mut(name).map(|host| host.dropped = true));
        self.take_recap(end.recap);
    }

    fn take_recap(&mut self, recap: BTreeMap<String, Counters>) {
        recap
            .into_iter()
            .for_each(|(name, counters)| self.hosts.entry(name).or_default().counters = counters);
    }

    /// Each task that is running: its name, for how long, and on which hosts.
    pub fn awaited(&self, now: f64) -> Vec<(String, f64, String)> {
        let mut running: BTreeMap<usize, (f64, Vec<&String>)> = BTreeMap::new();
        for (name, host) in &self.hosts {
            if let Some((task, since)) = host.task.zip(host.running_since) {
                let (longest, hosts) = running.entry(task).or_default();
                *longest = longest.max(now - since);
                hosts.push(name);
            }
        }
        running
            .into_iter()
            .map(|(task, (seconds, hosts))| (self.source(task).task, seconds, ranges::summary(&hosts)))
            .collect()
    }

    /// The hosts worth another attempt: the unreachable ones and, unless a task failed somewhere,
    /// those that Ansible never got to because of them.
    pub fn retryable(&self) -> Vec<String> {
        let with = |wanted| {
            self.hosts
                .iter()
                .filter(move |(_, host)| self.status(host, Close::Failed, 0.0) == wanted)
                .map(|(name, _)| name.clone())
        };
        let mut hosts: Vec<String> = with(HostStatus::Unreachable).filter(|_| self.finished).collect();
        if !hosts.is_empty() && with(HostStatus::Failed).next().is_none() {
            hosts.extend(with(HostStatus::NotReached));
        }
        hosts
    }

    fn source(&self, task: usize) -> Source {
        self.tasks.get_index(task).map(|((_, source), _)| source.clone()).unwrap_or_default()
    }

    fn status(&self, host: &HostState, close: Close, now: f64) -> HostStatus {
        let mid_play = host.started_play == Some(self.play) && host.unfinished.contains(&self.play);
        let ssh_was_signalled = close == Close::Cancelled
            && host.counters.ok > 0
            && host.fault.as_ref().is_some_and(|fault| now - fault.at < CANCEL_SHADOW);
        match host.counters {
            Counters { failed: 1.., .. } => HostStatus::Failed,
            Counters { unreachable: 1.., .. } if ssh_was_signalled => HostStatus::Interrupted,
            Counters { unreachable: 1.., .. } => HostStatus::Unreachable,
            _ if mid_play && matches!(close, Close::TimedOut | Close::Cancelled) => HostStatus::Interrupted,
            // Ansible keeps its mark on hosts that `any_errors_fatal` sent through a rescue.
            _ if !host.unfinished.is_empty() || (host.dropped && close != Close::Succeeded) => {
                HostStatus::NotReached
            }
            Counters { changed: 1.., .. } => HostStatus::Changed,
            _ if host.changed => HostStatus::Changed,
            _ => HostStatus::Ok,
        }
    }
}
