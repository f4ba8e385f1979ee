//! Keeps two runs from changing one host at once. Each lock lives on its host, in an SSH session of the run's.
//!
//! A run takes all of its hosts or none, and waits with none. So no two runs can wait for each other.

mod host;
mod line;
mod release;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::error::{Error, Result};
use crate::model::report::Holder;
use crate::process::Spec;
use crate::text::{ranges, seconds};
use host::{Host, Verb};
use line::{Answer, Line};
pub use line::{PROCESSES, remote_command};

/// As many logins at a time as stock Ansible makes.
const LOGINS: usize = 5;
const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Locks {
    own: Holder,
    /// `None` for a plan, which only looks.
    patience: Option<Duration>,
    hosts: BTreeMap<String, Arc<Mutex<Host>>>,
    /// The hosts that have no way to one, each with the reason.
    pub excused: BTreeMap<String, Excuse>,
    /// Those that the run has held while it was free to work.
    secured: BTreeSet<String>,
    turns: Arc<Semaphore>,
    heartbeats: JoinSet<()>,
    /// The run gave up waiting.
    pub locked_out: bool,
    /// How often it has let go of its hosts, in order to wait.
    pub waits: usize,
}

#[derive(Clone)]
pub struct Excuse {
    pub reason: String,
    /// The inventory says so, and a warning on every run would tell nobody anything.
    pub is_by_design: bool,
}

/// The other runs, each with the hosts that it holds.
pub type Others = BTreeMap<Holder, Vec<String>>;

impl Locks {
    pub fn new(own: Holder, patience: Option<Duration>) -> Self {
        // One descriptor for each host.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        let current = limit.current.max(limit.maximum.map(|most| most.min(65_536)));
        let _ = rustix::process::setrlimit(
            rustix::process::Resource::Nofile,
            rustix::process::Rlimit { current, ..limit },
        );
        Self {
            own,
            patience,
            hosts: BTreeMap::new(),
            excused: BTreeMap::new(),
            secured: BTreeSet::new(),
            turns: Arc::new(Semaphore::new(LOGINS)),
            heartbeats: JoinSet::new(),
            locked_out: false,
            waits: 0,
        }
    }

    pub fn is_taking(&self) -> bool {
        self.patience.is_some()
    }

    /// A host that has not answered so far is tried anew, with this command.
    pub async fn add(&mut self, name: &str, ssh: Spec, program: Arc<String>) {
        let Some(known) = self.hosts.get(name) else {
            self.hosts.insert(name.into(), Arc::new(Mutex::new(Host::new(Line::new(ssh, program)))));
            return;
        };
        let mut host = known.lock().await;
        if !host.is_open() && !host.was_held() {
            *host = Host::new(Line::new(ssh, program));
        }
    }

    /// Takes the locks or, in a plan, looks at them. `tell` hears whom the run is waiting for.
    pub async fn secure(
        &mut self,
        names: &BTreeSet<String>,
        mut tell: impl FnMut(&Others, Duration),
    ) -> Result<()> {
        let Some(patience) = self.patience else {
            self.each(Verb::Look, names).await;
            self.beat();
            return Ok(());
        };
        let (deadline, mut wanted, mut told) = (Instant::now() + patience, names.clone(), BTreeSet::new());
        wanted.extend(self.such_that(Host::was_held).await);
        loop {
            self.own.since = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
            let mut others = self.each(Verb::Take, &wanted).await;
            if others.is_empty() {
                self.secured.extend(self.such_that(Host::was_held).await);
                self.beat();
                return Ok(());
            }
            self.waits += 1;
            self.each(Verb::Drop, &self.such_that(Host::was_held).await).await;
            // A host that does not answer is Ansible's to report, and must not slow each round.
            wanted = &wanted & &self.such_that(Host::is_open).await;
            self.beat();
            while !others.is_empty() {
                let runs = BTreeSet::from_iter(others.keys().map(|holder| holder.run.clone()));
                if !runs.is_subset(&told) {
                    told.extend(runs);
                    tell(&others, patience);
                }
                if Instant::now() >= deadline {
                    self.locked_out = true;
                    return Err(Error::cannot_run(format!(
                        "gave up after {}: {}. Run this again when that has ended, or raise `lock_wait`.",
                        seconds(patience.as_secs_f64()),
                        describe(&others)
                    )));
                }
                sleep(jitter()).await;
                others = self.each(Verb::Look, &others.into_values().flatten().collect()).await;
            }
        }
    }

    async fn such_that(&self, holds: impl Fn(&Host) -> bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (name, host) in &self.hosts {
            names.extend(holds(&*host.lock().await).then(|| name.clone()));
        }
        names
    }

    /// Asks these hosts side by side.
    async fn each(&self, verb: Verb, names: &BTreeSet<String>) -> Others {
        let mut asking = JoinSet::new();
        for (name, host) in self.hosts.iter().filter(|(name, _)| names.contains(*name)) {
            let (name, host, own, turns) = (name.clone(), host.clone(), self.own.clone(), self.turns.clone());
            asking.spawn(async move {
                let mut host = host.lock().await;
                host.ask(verb, &own, &turns).await;
                (name, host.answer.clone())
            });
        }
        let mut others = Others::new();
        for (name, answer) in BTreeMap::from_iter(asking.join_all().await) {
            if let Answer::Other(holder) = answer {
                others.entry(holder).or_default().push(name);
            }
        }
        others
    }

    /// Keeps each session alive, and takes a lock again that a reboot has cost.
    fn beat(&mut self) {
        // A host that has a heartbeat already is shared with it.
        for host in self.hosts.values().filter(|host| Arc::strong_count(host) == 1) {
            let (host, own, turns) = (host.clone(), self.own.clone(), self.turns.clone());
            self.heartbeats.spawn(async move {
                loop {
                    sleep(HEARTBEAT).await;
                    let mut host = host.lock().await;
                    if host.is_open() || host.was_held() {
                        host.ask(Verb::Keep, &own, &turns).await;
                    }
                }
            });
        }
    }
}

pub fn describe(others: &Others) -> String {
    let each = others
        .iter()
        .take(5)
        .map(|(holder, hosts)| format!("`{}` is held by {holder}", ranges::summary(hosts)));
    Vec::from_iter(each).join("; ")
}

/// Two runs that have collided must not try again in step.
fn jitter() -> Duration {
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), Instant::now());
    Duration::from_millis(300 + random % 900)
}
