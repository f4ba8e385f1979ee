//! Six hosts that answer as Ansible would report them: enough of it to try combinations by the hundred.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::ansible::{Attempt, InspectMode, Log, PlaybookRun};
use crate::engine::Runner;
use crate::engine::base::History;
use crate::engine::vars_from::Earlier;
use crate::error::{Error, Result};
use crate::model::event::{self, Outline, Survey};
use crate::policy::exposure::Exposure;
use crate::process::Exit;
use crate::results::tally::Tally;
use crate::select::{Base, Changed, CliFilter, Limit, Purpose, Schedule, Surveyed, Unit};
use crate::system::console::Console;

pub const HOSTS: [&str; 6] = ["a1", "a2", "a3", "b1", "b2", "c1"];
pub const LOCALHOST: &str = "localhost";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Same,
    Changes,
    Fails,
    Down,
    DropsOnce,
}

pub struct Fleet {
    log: Log,
    fates: BTreeMap<&'static str, Fate>,
    prepares: bool,
    /// The hosts that any run has contacted, the base's included.
    pub contacted: BTreeSet<&'static str>,
    /// Each playbook and host that the run itself took to the end.
    pub finished: BTreeSet<(String, String)>,
}

/// Hosts of one kind have the same groups and variables.
pub fn kind(host: &str) -> String {
    host[..1].into()
}

impl Fleet {
    pub fn new(fates: &[Fate], prepares: bool) -> Self {
        let (console, exposure) =
            (Console::new(&Default::default(), None), Exposure::new(&Default::default(), false));
        let mut log = Log::new(console, Default::default(), exposure, "");
        log.quiet = true;
        let fates = HOSTS.into_iter().zip(fates.iter().copied()).chain([(LOCALHOST, Fate::Same)]).collect();
        Self { log, fates, prepares, contacted: BTreeSet::new(), finished: BTreeSet::new() }
    }

    fn plays(&self, unit: &Unit) -> Vec<Vec<&'static str>> {
        let prepare = (self.prepares && unit.id == "first").then(|| vec![LOCALHOST]);
        prepare.into_iter().chain([HOSTS.to_vec()]).collect()
    }

    /// The result of its one task, and its line in the recap.
    fn visit(&mut self, host: &'static str) -> (&'static str, Value) {
        match (self.fates[host], self.contacted.insert(host)) {
            (Fate::Down, _) | (Fate::DropsOnce, true) => ("unreachable", json!({"unreachable": 1})),
            (Fate::Fails, _) => ("failed", json!({"failures": 1})),
            (Fate::Changes, _) => ("changed", json!({"ok": 1, "changed": 1})),
            _ => ("ok", json!({"ok": 1})),
        }
    }
}

#[async_trait(?Send)]
impl Runner for Fleet {
    fn log(&mut self) -> &mut Log {
        &mut self.log
    }

    async fn ready(&mut self, schedule: &Schedule) -> Result<Schedule> {
        Ok(schedule.clone())
    }

    fn check_secrets(&mut self, _: &Schedule) -> Result<()> {
        Ok(())
    }

    fn catch_up(&mut self, _: &Schedule, _: &mut Unit, _: Earlier) -> Result<Option<String>> {
        Ok(None)
    }

    async fn survey(&mut self, schedule: &Schedule, _: InspectMode) -> Result<Vec<Surveyed>> {
        let resolved = |limit: &String| event::Limit {
            hosts: limit.split(',').map(Into::into).collect(),
            unmatched: Vec::new(),
        };
        let limit = schedule.filter.limit.as_ref().map(resolved);
        let inventory = Rc::new(Survey { hosts: HOSTS.map(Into::into).into(), limit, ..Survey::default() });
        let play = |hosts: Vec<&str>| {
            let outline = json!({
                "pattern": hosts.join(","), "hosts": hosts, "tags": [], "dynamic": false, "includes_outside_roles": false,
                "adds_hosts": false, "counts_hosts": false, "roles": [], "files": [], "unanswered": [],
            });
            serde_json::from_value(outline).unwrap()
        };
        let surveyed = |unit| {
            let (plays, likeness) =
                (self.plays(unit).into_iter().map(play), HOSTS.map(|host| (host.into(), kind(host))));
            let outline = Outline { plays: plays.collect(), likeness: likeness.into(), ..Outline::default() };
            Surveyed { inventory: inventory.clone(), outline }
        };
        Ok(schedule.units.iter().map(surveyed).collect())
    }

    async fn play(
        &mut self,
        run: PlaybookRun<'_>,
        limit: &Limit,
        _: bool,
        tally: &mut Tally,
    ) -> Result<Attempt> {
        let mut send = |event: Value| tally.record(serde_json::from_value(event).unwrap(), 0.0);
        let (mut recap, mut dropped) = (BTreeMap::new(), Vec::new());
        for (index, mut hosts) in self.plays(run.unit).into_iter().enumerate() {
            hosts.retain(|host| match limit {
                Limit::None => true,
                Limit::Pattern(pattern) => pattern.split(',').any(|term| term == *host),
                Limit::Hosts(names) => names.iter().any(|name| name == host),
            });
            send(
                json!({"play": {"index": index, "pattern": "all", "hosts": hosts, "tagged": false, "addresses": {}}}),
            );
            send(
                json!({"task": {"id": "t", "name": "Work", "action": "copy", "handler": false, "tags": []}}),
            );
            for &host in &hosts {
                let (status, counters) = self.visit(host);
                send(json!({"start": {"host": host, "task": "t"}}));
                send(
                    json!({"result": {"host": host, "task": "t", "status": status, "ignored": false, "hidden": false, "marks": []}}),
                );
                if counters["ok"].is_null() {
                    dropped.push(host);
                } else if run.schedule.purpose == Purpose::Main {
                    self.finished.insert((run.unit.id.clone(), host.into()));
                }
                recap.insert(host, counters);
            }
            send(
                json!({"batch_end": {"ending": "finished", "hosts": hosts, "dropped": dropped, "recap": recap}}),
            );
        }
        send(json!({"stats": {"recap": recap}}));
        let exit = Exit::Code(if dropped.is_empty() { 0 } else { 2 });
        Ok(Attempt { exit, last_words: String::new(), broken: None, dropped: Vec::new() })
    }

    async fn dismiss(&mut self) {}

    async fn pause(&mut self, _: Duration) -> Result<()> {
        Ok(())
    }

    fn note_applied(&mut self, _: &Unit) {}
}

#[async_trait(?Send)]
impl History for Fleet {
    async fn changed_since(&mut self, _: &Base) -> Result<Changed> {
        Err(Error::cannot_run("this fleet has no files."))
    }

    async fn at_base(&mut self, current: &Schedule, _: &Base) -> Result<Schedule> {
        Schedule::converge(
            current.mode,
            &current.project,
            CliFilter { limit: None, ..current.filter.clone() },
        )
    }
}
