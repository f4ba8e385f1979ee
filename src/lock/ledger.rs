//! All that a run knows of its locks. Its heartbeats, and the answers to its tasks, share it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::line::Owed;
use super::session::Session;
use crate::model::report::Holder;

/// As many logins at a time as stock Ansible makes.
const LOGINS: usize = 5;

#[derive(Clone)]
pub struct Excuse {
    pub reason: String,
    /// The inventory says so, and a warning on every run would tell nobody anything.
    pub is_by_design: bool,
}

/// One inventory name.
#[derive(Default)]
pub struct Host {
    /// By the identity of the login.
    pub sessions: BTreeMap<String, Arc<Session>>,
    /// Locked while a plan logs in and looks at its lock, which it does beside Ansible's start.
    pub greeting: Arc<tokio::sync::Mutex<()>>,
    /// The run has taken it, and not let go.
    pub is_held: bool,
    /// It has held it while it was free to work.
    pub was_secured: bool,
    /// Why it may have no lock.
    pub excuse: Option<Excuse>,
    /// Each login that could not hold one, by its identity, and whether a task then expected it to have Python.
    pub refused: BTreeMap<String, bool>,
    /// Each other run that was seen to hold it.
    pub met: BTreeSet<Holder>,
    /// One that got in while this run had no session.
    pub lost_to: Option<Holder>,
    pub waits_since: Option<Instant>,
    /// What the host last said, if it has answered, and what it is to store.
    pub owed: Option<Owed>,
    pub owes: Owed,
}

#[derive(Default)]
pub struct Entries {
    pub own: Holder,
    pub hosts: BTreeMap<String, Host>,
    /// The names that lead to each machine.
    pub machines: BTreeMap<String, BTreeSet<String>>,
    pub in_play: BTreeSet<String>,
    pub tasks: JoinSet<()>,
}

impl Entries {
    pub fn host(&mut self, name: &str) -> &mut Host {
        self.hosts.entry(name.into()).or_default()
    }

    pub fn sessions(&self, names: &BTreeSet<String>) -> Vec<Arc<Session>> {
        let hosts = self.hosts.iter().filter(|(name, _)| names.contains(*name));
        hosts.flat_map(|(_, host)| host.sessions.values().cloned()).collect()
    }
}

pub struct Ledger {
    /// `None` for a plan, which only looks.
    pub patience: Option<Duration>,
    pub turns: Semaphore,
    entries: Mutex<Entries>,
}

impl Ledger {
    pub fn new(own: Holder, patience: Option<Duration>) -> Self {
        Self {
            patience,
            turns: Semaphore::new(LOGINS),
            entries: Mutex::new(Entries { own, ..Entries::default() }),
        }
    }

    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn greeted(&self, name: &str) {
        let greeting = self.entries().host(name).greeting.clone();
        drop(greeting.lock().await);
    }

    /// It goes on until it ends, or the locks are released.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let tasks = &mut self.entries().tasks;
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }
}
