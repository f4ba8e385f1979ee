//! Where Ansible's output and events enter playgate, and so where they are redacted.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::{Log, versions};
use crate::error::Error;
use crate::lock::Desk;
use crate::model::event::{self, Diff, Effect, Event, Survey, View};
use crate::model::told::Told;
use crate::process::Watcher;
use crate::redact;
use crate::redact::lines::{Line, Lines, Splitter};
use crate::results::tally::Tally;
use crate::system::colour::{self, Style};
use crate::{secrets, text};

/// A survey of 100,000 hosts is a few tens of megabytes; the plugin keeps other events far smaller.
const MAX_EVENT: usize = 64 << 20;
const MAX_MESSAGE: usize = 4096;
const MAX_NAME: usize = 500;
const MAX_UNSHOWN: usize = 500;
const MAX_LABEL: usize = 200;
const TOO_MANY: &str = "The message is withheld, because there are more secrets than playgate can mask.";
const QUOTED_LINES: usize = 20;

type Coloured = Vec<(String, Style)>;

/// Follows one process at a time, and the events of all.
pub struct Stream<'a> {
    log: &'a mut Log,
    tally: Option<&'a mut Tally>,
    shown: bool,
    lines: Lines,
    events: Splitter,
    sealed: HashSet<String>,
    /// By host, the secrets that its current task has read, and that cannot be masked.
    unmaskable: HashMap<String, Vec<String>>,
    /// Diffs whose place in the output has not come yet.
    diffs: VecDeque<Coloured>,
    /// By host, the diffs of its current task that the stdout callback has not asked for yet.
    unplaced: HashMap<String, VecDeque<Coloured>>,
    last_output: Instant,
    tail: VecDeque<String>,
    error: Vec<String>,
    in_error: bool,
    /// What was not shown, up to a limit, for a run that goes on after its survey.
    pub unshown: Vec<Line>,
    /// The surveys that have arrived, by their numbers.
    pub surveys: HashMap<usize, Survey>,
    awaited: Option<usize>,
    /// An event was lost, so what the tally says cannot be trusted.
    pub broken: Option<String>,
    /// Why Ansible stopped before any task, if it was for a guard that did not take effect.
    pub unguarded: Option<Error>,
    /// The patches that Ansible went on without.
    pub dropped: Vec<String>,
    pub forecast: super::orders::Forecast,
    pub told: Vec<Told>,
    pub desk: Option<Arc<Desk>>,
}

impl<'a> Stream<'a> {
    pub fn new(log: &'a mut Log, tally: Option<&'a mut Tally>, shown: bool) -> Self {
        Self {
            shown: shown && !log.quiet,
            log,
            tally,
            lines: Lines::default(),
            events: Splitter::new(MAX_EVENT),
            sealed: HashSet::new(),
            unmaskable: HashMap::new(),
            diffs: VecDeque::new(),
            unplaced: HashMap::new(),
            last_output: Instant::now(),
            tail: VecDeque::new(),
            error: Vec::new(),
            in_error: false,
            unshown: Vec::new(),
            surveys: HashMap::new(),
            awaited: None,
            broken: None,
            unguarded: None,
            dropped: Vec::new(),
            forecast: BTreeMap::new(),
            told: Vec::new(),
            desk: None,
        }
    }

    /// Turns to another process. `awaited` is the survey after which that one waits.
    pub fn follow(&mut self, awaited: Option<usize>) {
        (self.tail, self.error, self.unshown) = Default::default();
        (self.lines, self.in_error, self.awaited) = (Lines::default(), false, awaited);
    }

    /// Returns Ansible's last error, or failing that its last words, to be quoted.
    pub fn finish(&mut self) -> String {
        self.lines.finish(&self.log.redactor).into_iter().for_each(|line| self.line(line));
        let lines = if self.error.is_empty() { self.tail.make_contiguous() } else { &mut self.error[..] };
        self.log.redactor.text(lines.join("\n").trim(), MAX_MESSAGE)
    }

    /// Like `finish`, for an error whose cause is in the warnings before it.
    pub fn finish_with_warnings(&mut self) -> String {
        self.finish();
        self.error.clear();
        self.finish()
    }

    pub fn line(&mut self, line: Line) {
        if line.text == self.log.diff_mark {
            for (text, colour) in self.diffs.pop_front().unwrap_or_default() {
                self.log.write(&text, Some(colour));
            }
            return;
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.text.starts_with(prefix));
        if starts(&["ERROR!", "[ERROR]"]) {
            self.error.clear();
            self.in_error = true;
        }
        self.in_error &= !starts(&["PLAY ", "TASK ", "fatal: ", "ok: "]) && self.error.len() < QUOTED_LINES;
        if self.in_error {
            self.error.push(line.text.clone());
        }
        if self.tail.len() == QUOTED_LINES {
            self.tail.pop_front();
        }
        if self.shown {
            self.log.write(&line.text, line.colour);
            self.last_output = Instant::now();
        }
        self.tail.push_back(line.text.clone());
        if !self.shown && self.unshown.len() < MAX_UNSHOWN {
            self.unshown.push(line);
        }
    }

    fn event(&mut self, mut event: Event) {
        // It is masked once the run is over, and all secrets are known.
        if let Event::Record(told) = event {
            return self.told.push(*told);
        }
        self.tally.iter().for_each(|tally| tally.screen(&mut event));
        self.desk.iter().for_each(|desk| desk.hear(&event));
        let redactor = &self.log.redactor;
        let clean = |text: &mut String, limit| *text = redactor.text(text, limit);
        let name = |text: &mut String| *text = redactor.text(text.trim(), MAX_NAME).replace('\n', " ");
        match &mut event {
            Event::Hello { format, ansible } => {
                if *format != event::FORMAT {
                    self.broken = Some(format!("its plugin speaks format {format}"));
                }
                versions::doubt(ansible).into_iter().for_each(|doubt| self.log.warn(doubt));
                self.log.ansible = Some(std::mem::take(ansible));
            }
            Event::BrokenGuard(patch) => {
                name(&mut patch.cause);
                self.unguarded = Some(versions::broken_guard(self.log.version(), patch));
            }
            Event::DroppedPatch(patch) => {
                name(&mut patch.cause);
                self.log.warn(versions::dropped_patch(self.log.version(), patch));
                self.dropped.push(std::mem::take(&mut patch.name));
            }
            Event::Forecast { machine, things } => {
                self.forecast.insert(std::mem::take(machine), std::mem::take(things));
            }
            Event::View(View { refusal, .. }) | Event::Resident { refusal, .. } => {
                refusal.iter_mut().for_each(name)
            }
            Event::Owed { handlers, .. } | Event::Unhandled { handlers, .. } => {
                handlers.iter_mut().for_each(name)
            }
            Event::Overdue { handler, .. } => name(handler),
            Event::Secret { value } => {
                self.log.redactor.learn(value);
                if self.log.redactor.is_full() {
                    self.log.withhold_diffs("there are more secrets than playgate can mask");
                }
            }
            Event::Derived { source, value } if redactor.is_in(source) => self.log.redactor.learn(value),
            Event::Read { host, values } => {
                let read = redactor.unmaskable(std::mem::take(values));
                self.unmaskable.entry(host.clone()).or_default().extend(read);
            }
            Event::Sealed { task } => _ = self.sealed.insert(std::mem::take(task)),
            Event::Survey(survey) => {
                survey
                    .playbooks
                    .iter_mut()
                    .filter_map(|outline| outline.error.as_mut())
                    .for_each(|error| clean(error, MAX_MESSAGE));
                self.log.redactor.allow(survey.hosts.iter().chain(survey.groups.keys()));
                if !survey.closed_earlier.is_empty() {
                    let files = text::names(&survey.closed_earlier);
                    self.log.doubt_old_lines(&format!("this job cannot open an earlier version of {files}"));
                }
                self.surveys.insert(survey.number, std::mem::take(survey));
            }
            Event::Play(play) => {
                name(&mut play.pattern);
                play.addresses.values_mut().for_each(name);
            }
            Event::Task(task) => {
                task.denied_by.iter_mut().chain([&mut task.name]).for_each(name);
                let inside = task
                    .file
                    .as_ref()
                    .and_then(|file| Path::new(file).strip_prefix(&self.log.repository).ok());
                task.file = inside
                    .filter(|file| !file.starts_with(".playgate"))
                    .map(|file| file.to_string_lossy().into());
            }
            Event::Effect(effect) => self.effect(effect),
            Event::DiffPlace { host } => {
                self.diffs
                    .push_back(self.unplaced.get_mut(host).and_then(VecDeque::pop_front).unwrap_or_default());
            }
            Event::Result(result) => {
                let unmaskable = self.unmaskable.remove(&result.host).unwrap_or_default();
                for message in result.message.iter_mut() {
                    clean(message, MAX_MESSAGE);
                    *message = if redactor.is_full() {
                        TOO_MANY.into()
                    } else {
                        redact::withhold(message, &unmaskable)
                    };
                }
                result.delegate.iter_mut().for_each(name);
                self.unplaced.remove(&result.host);
            }
            // Later tasks and playbooks may be given it, and must not show it either.
            Event::Stat(output) | Event::Output(output) => match output.hidden {
                true => secrets::learn_whole(&mut self.log.redactor, &output.value),
                false => secrets::learn_by_own_name(&mut self.log.redactor, &output.name, &output.value),
            },
            Event::Held { .. }
            | Event::WantsLock(_)
            | Event::Owes { .. }
            | Event::LoggedOut { .. }
            | Event::Missed { .. }
            | Event::Derived { .. }
            | Event::Mistake { .. }
            | Event::Blame { .. }
            | Event::Record(_)
            | Event::Marker { .. }
            | Event::Start { .. }
            | Event::BatchEnd(_)
            | Event::Stats { .. } => {}
        }
        if let Some(tally) = &mut self.tally {
            let now = tally.clock.elapsed().as_secs_f64();
            tally.record(event, now);
        }
    }

    fn effect(&mut self, effect: &mut Effect) {
        let Log { redactor, exposure, .. } = &*self.log;
        let name = |text: &mut String, limit| *text = redactor.text(text.trim(), limit).replace('\n', " ");
        let sealed =
            self.sealed.contains(&effect.task).then_some("hidden, because it comes from an encrypted file");
        let (mut any_hidden, unmaskable) =
            (false, self.unmaskable.get(&effect.host).map_or(&[][..], Vec::as_slice));
        // Once more at the end, which hides the old line that a withheld one replaces.
        let shown = |hunks: &str| match unmaskable {
            [] => redactor.diff(hunks),
            _ => redactor.diff(&redact::withhold(&redactor.diff(hunks), unmaskable)),
        };
        for diff in effect.changes.iter_mut().chain(&mut effect.observed) {
            let hidden = exposure.hides(diff.names.iter().chain(&diff.path)).or(sealed);
            any_hidden |= hidden.is_some();
            match hidden.filter(|_| diff.is_something()) {
                Some(why) => (diff.text, diff.note) = (String::new(), Some(why.into())),
                None if exposure.doubts_old_lines && diff.text.starts_with("@@") => {
                    diff.text = shown(&redact::without_old_lines(&diff.text))
                }
                None => diff.text = shown(&diff.text),
            }
            diff.path.iter_mut().for_each(|path| name(path, MAX_NAME));
        }
        if let Some(item) = &mut effect.item {
            if any_hidden {
                (item.label, item.wanted) = (item.label.take().filter(|_| item.is_name), String::new());
            }
            item.label.iter_mut().chain([&mut item.wanted]).for_each(|text| {
                name(text, MAX_LABEL);
                *text = redact::withhold(text, unmaskable);
            });
        }
        effect
            .gist
            .names
            .iter_mut()
            .chain(effect.gist.also.iter_mut().map(|(.., name)| name))
            .chain(&mut effect.gist.sort.role)
            .for_each(|text| {
                name(text, MAX_NAME);
                *text = redact::withhold(text, unmaskable);
            });
        effect.touched = Default::default();
        for cause in effect.unknown.iter_mut() {
            cause.why.iter_mut().chain([&mut cause.task]).for_each(|text| name(text, MAX_NAME));
        }
        for hit in effect.hit.iter_mut() {
            hit.path.iter_mut().chain([&mut hit.pattern]).for_each(|text| name(text, MAX_NAME));
        }
        if effect.has_diff && effect.changed {
            let lines = effect.changes.iter().filter(|diff| diff.is_something()).flat_map(coloured).collect();
            self.unplaced.entry(effect.host.clone()).or_default().push_back(lines);
        }
    }
}

fn coloured(diff: &Diff) -> Coloured {
    let colour = |line: &str| match line.bytes().next() {
        Some(b'+') => colour::GREEN,
        Some(b'-') => colour::REMOVED,
        Some(b'@') => colour::CYAN,
        _ => Style::new(),
    };
    let head = format!("--- {}", diff.path.as_deref().unwrap_or("diff"));
    let lines = diff.text.lines().map(|line| (line.to_owned(), colour(line)));
    let note = diff.note.iter().map(|note| (format!("({note})"), colour::CYAN));
    [(head, colour::BOLD)].into_iter().chain(lines).chain(note).collect()
}

impl Watcher for Stream<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, &self.log.redactor).into_iter().for_each(|line| self.line(line));
    }

    fn events(&mut self, bytes: &[u8]) {
        for line in self.events.push(bytes).into_iter().filter(|line| !line.is_empty()) {
            match serde_json::from_slice(&line) {
                Ok(event) => self.event(event),
                // The error's own text could quote the event.
                Err(cause) => {
                    self.broken = Some(format!(
                        "an event of {} bytes was unreadable ({:?})",
                        line.len(),
                        cause.classify()
                    ))
                }
            }
        }
    }

    fn wants_pause(&self) -> bool {
        self.awaited.is_some_and(|number| self.surveys.contains_key(&number))
    }

    fn tick(&mut self) {
        if !self.shown || self.last_output.elapsed() < self.log.heartbeat {
            return;
        }
        self.last_output = Instant::now();
        let awaited = self
            .tally
            .as_ref()
            .map_or(Vec::new(), |tally| tally.awaited(tally.clock.elapsed().as_secs_f64()));
        if awaited.is_empty() {
            self.log.console.say("… still running", Some(colour::CYAN));
        }
        for (task, seconds, hosts) in awaited {
            let text = format!("… `{task}` has run for {}, waiting for {hosts}", text::seconds(seconds));
            self.log.console.say(&self.log.redactor.text(&text, MAX_MESSAGE), Some(colour::CYAN));
        }
    }
}
