//! Adds up the events of one playbook, over all of its attempts.

mod close;
mod foresight;
mod handlers;
mod result;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::config::file::Patterns;
use crate::model::event::{BatchEnd, Effect, Ending, Event, Hit, Mark, Output, Play, Slip};
use crate::model::report::{Counters, HostStatus, Mode, Origin, Source, Trace};
use crate::results::fold::{Folder, Label};
use crate::results::overview::Overview;
use crate::text::ranges;
use foresight::Foresight;

/// On a cancel, the CI runner may signal ssh this many seconds before it signals playgate.
const SIGNAL_LAG: f64 = 10.0;

#[derive(Default)]
pub struct Tally {
    /// For the caller; times are passed in as its seconds.
    pub clock: Clock,
    planning: bool,
    hosts: IndexMap<String, HostState>,
    tasks: IndexMap<(usize, Source), TaskState>,
    task_ids: HashMap<String, usize>,
    /// By task.
    changes: Folder<(usize, Label)>,
    answers: Folder<usize>,
    /// What `debug` says is for the report.
    pub keeps_answers: bool,
    traces: Vec<Trace>,
    overview: Overview,
    foresight: Foresight,
    /// Each host that had a resident Python, and each reason for which one had none.
    residents: BTreeSet<(String, Option<String>)>,
    deny: Option<Patterns>,
    /// The hosts of each task's clash with `gate.deny`.
    denied: IndexMap<(usize, Hit), BTreeSet<usize>>,
    play: usize,
    attempt: u32,
    /// The final event of the last attempt arrived.
    pub finished: bool,
    pub tags: BTreeSet<String>,
    /// The patterns of plays that matched no host.
    pub unmatched: Vec<String>,
    pub misspelt: Vec<Slip>,
    /// The plan is a rehearsal, in which earlier tasks have really run.
    pub rehearsed: bool,
    pub work: Work,
    /// Tags chose among the tasks, be they from playgate or from Ansible's own settings.
    pub tagged: bool,
    /// Hosts of later batches, which `end_play` excused.
    passed_over: Vec<String>,
    pub added_hosts: bool,
    pub outputs: Vec<Output>,
    /// Each host's release marker, in a run that reads them.
    pub release_markers: BTreeMap<String, Option<String>>,
    /// What the last attempt handed over, for the next.
    pub retry_state: String,
}

/// Runs from when it is made.
pub struct Clock(Instant);

impl Default for Clock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock {
    pub fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }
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
    /// The effects of the task that is running.
    effects: Vec<Effect>,
    changed: bool,
    /// Its retry skipped a task that an unbroken run may have run.
    missed: bool,
    /// Handlers that it has notified and not run.
    owed: BTreeSet<String>,
    /// Like `owed`, at an end that no retry follows.
    unhandled: BTreeSet<String>,
    /// The host keeps its `unhandled` handlers for the next run.
    keeps_handlers: bool,
    /// The handlers that an earlier run had left.
    overdue: BTreeSet<String>,
    /// The overdue handlers that their own condition has skipped.
    forgone: BTreeSet<String>,
    simulated: bool,
    /// The task that is running fails by a fault of its own.
    is_mistaken: bool,
    /// The origin of its last failure.
    blamed: Option<Origin>,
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
    includes: bool,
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
    pub fn new(mode: Mode, expected: &[Vec<String>], deny: Option<Patterns>) -> Self {
        let mut hosts: IndexMap<String, HostState> = IndexMap::new();
        for (play, targets) in expected.iter().enumerate() {
            targets
                .iter()
                .for_each(|name| _ = hosts.entry(name.clone()).or_default().unfinished.insert(play));
        }
        let (planning, changes) = (mode == Mode::Plan, Folder::of_diffs());
        Self { planning, hosts, changes, deny, attempt: 1, ..Self::default() }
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
                let fresh = TaskState {
                    handler: task.handler,
                    includes: matches!(&*task.action, "include_tasks" | "include_role"),
                    work,
                    start: now,
                    end: now,
                    ..TaskState::default()
                };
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
            Event::Marker { host, text } => _ = self.release_markers.insert(host, text),
            Event::Held { part } => self.retry_state += &part,
            Event::Unhandled { host, handlers, kept } => {
                let host = self.hosts.entry(host).or_default();
                (host.unhandled, host.keeps_handlers) = (BTreeSet::from_iter(handlers), kept);
            }
            Event::Overdue { host, handler, is_skipped: true } => {
                self.hosts.entry(host).or_default().forgone.insert(handler);
            }
            Event::Overdue { host, handler, .. } => {
                let is_from_another_run = self.attempt == 1;
                self.hosts.entry(host).or_default().overdue.extend(is_from_another_run.then_some(handler));
            }
            Event::Missed { host } => self.hosts.entry(host).or_default().missed = !self.planning,
            Event::Owed { host, handlers } => self.hosts.entry(host).or_default().owed.extend(handlers),
            Event::Mistake { host } => self.hosts.entry(host).or_default().is_mistaken = true,
            Event::Blame { host, origin } => self.hosts.entry(host).or_default().blamed = Some(origin),
            Event::View(view) => self.foresight.view(view),
            Event::Resident { host, refusal } => _ = self.residents.insert((host, refusal)),
            Event::Hello { .. }
            | Event::Forecast { .. }
            | Event::WantsLock(_)
            | Event::Owes { .. }
            | Event::LoggedOut { .. }
            | Event::BrokenGuard(_)
            | Event::DroppedPatch(_)
            | Event::Secret { .. }
            | Event::Derived { .. }
            | Event::Read { .. }
            | Event::Sealed { .. }
            | Event::Stat(_)
            | Event::DiffPlace { .. }
            | Event::Record(_)
            | Event::Survey(_) => {}
        }
    }

    fn play(&mut self, mut play: Play) {
        (self.play, self.tagged) = (play.index, play.tagged);
        if self.attempt == 1 {
            // What Ansible says now replaces what the survey expected.
            self.hosts.values_mut().for_each(|host| _ = host.unfinished.remove(&play.index));
            self.misspelt.append(&mut play.misspelt);
            self.unmatched.extend(play.hosts.is_empty().then_some(play.pattern));
        }
        for name in play.hosts {
            let address = play.addresses.remove(&name).filter(|address| !address.contains("{{"));
            let host = self.hosts.entry(name).or_default();
            if host.attempt != self.attempt {
                (host.counters, host.dropped, host.fault) = (Counters::default(), false, None);
                host.owed.clear();
                host.unhandled.clear();
                (host.attempt, host.attempts) = (self.attempt, host.attempts + 1);
            }
            host.address = address;
            host.unfinished.insert(play.index);
        }
    }

    fn batch_end(&mut self, end: BatchEnd) {
        let (batch, dropped) = (BTreeSet::from_iter(end.hosts), BTreeSet::from_iter(end.dropped));
        for (name, host) in &mut self.hosts {
            let is_through = match end.ending {
                Ending::Finished => batch.contains(name),
                Ending::EndedPlay => host.attempt == self.attempt,
                Ending::Aborted => false,
            };
            if end.ending == Ending::EndedPlay
                && host.unfinished.contains(&self.play)
                && !batch.contains(name)
            {
                self.passed_over.push(name.clone());
            }
            if is_through {
                host.unfinished.remove(&self.play);
            }
            host.dropped |= dropped.contains(name);
        }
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
            && host.fault.as_ref().is_some_and(|fault| now - fault.at < SIGNAL_LAG);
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
