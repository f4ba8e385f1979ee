//! Keeps two runs from changing one host at once. Each lock lives on its host, in an SSH session of the run's.
//!
//! A run takes all of the hosts that it knows of or none, and waits with none. So no two runs can wait for each other
//! at their start. `desk` takes those that only a task comes upon.

mod desk;
mod heartbeat;
mod ledger;
mod line;
mod release;
mod route;
mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::error::{Error, Result};
use crate::model::report::Holder;
use crate::text::{ranges, seconds};
pub use desk::Desk;
pub use ledger::Excuse;
use ledger::Ledger;
use line::{Failure, State, Verb};
pub use route::{PROCESSES, Route};
use session::Session;

pub struct Locks {
    ledger: Arc<Ledger>,
    /// The run gave up waiting.
    pub locked_out: bool,
    /// How often it has let go of its hosts, in order to wait.
    pub waits: usize,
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
        Self { ledger: Arc::new(Ledger::new(own, patience)), locked_out: false, waits: 0 }
    }

    pub fn is_taking(&self) -> bool {
        self.ledger.patience.is_some()
    }

    pub fn excuse(&self, name: &str, excuse: Excuse) {
        self.ledger.entries().host(name).excuse.get_or_insert(excuse);
    }

    /// Takes the locks or, in a plan, begins to look at them. Each route comes with its login's identity.
    /// `tell` hears whom the run is waiting for.
    pub async fn secure(
        &mut self,
        routes: BTreeMap<String, (String, Route)>,
        mut tell: impl FnMut(&Others, Duration),
    ) -> Result<()> {
        let Some(patience) = self.ledger.patience else {
            self.look(routes).await;
            return Ok(());
        };
        let mut wanted = BTreeSet::from_iter(routes.keys().cloned());
        let opening = routes.into_iter().map(|(name, login)| open(self.ledger.clone(), name, login));
        JoinSet::from_iter(opening).join_all().await;
        let (deadline, mut told) = (Instant::now() + patience, BTreeSet::new());
        wanted.extend(
            self.ledger.entries().hosts.iter().filter(|(_, host)| host.is_held).map(|(name, _)| name.clone()),
        );
        loop {
            self.ledger.entries().own.since =
                jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
            let mut others = self.each(Verb::Take, &wanted).await;
            self.lost().map_or(Ok(()), Err)?;
            if others.is_empty() {
                self.ledger.entries().hosts.values_mut().for_each(|host| host.was_secured |= host.is_held);
                return Ok(());
            }
            self.waits += 1;
            self.let_go(Verb::Drop).await;
            while !others.is_empty() {
                let runs = BTreeSet::from_iter(others.keys().map(|holder| holder.run.clone()));
                if !runs.is_subset(&told) {
                    told.extend(runs);
                    tell(&others, patience);
                }
                if Instant::now() >= deadline {
                    self.locked_out = true;
                    return Err(Error::cannot_run(gave_up(patience, &others)));
                }
                sleep(jitter()).await;
                others = self.each(Verb::Look, &others.into_values().flatten().collect()).await;
            }
        }
    }

    /// Ansible goes on loading meanwhile, and a task waits only for its own host.
    async fn look(&self, routes: BTreeMap<String, (String, Route)>) {
        for (name, login) in routes {
            let (ledger, greeting) =
                (self.ledger.clone(), self.ledger.entries().host(&name).greeting.clone());
            let greeting = greeting.lock_owned().await;
            self.ledger.spawn(async move {
                open(ledger.clone(), name.clone(), login).await;
                let sessions = Vec::from_iter(ledger.entries().host(&name).sessions.values().cloned());
                for session in sessions {
                    let _ = session.ask(Some(Verb::Look), None, &ledger).await;
                }
                drop(greeting);
            });
        }
    }

    /// Asks these hosts side by side.
    async fn each(&self, verb: Verb, names: &BTreeSet<String>) -> Others {
        let (mut asking, sessions) = (JoinSet::new(), self.ledger.entries().sessions(names));
        for (session, ledger) in sessions.into_iter().map(|session| (session, self.ledger.clone())) {
            asking.spawn(async move {
                let other = match session.ask(Some(verb), None, &ledger).await {
                    Ok(reply) => matches!(reply.state, State::Other | State::Lost).then(|| reply.holder()),
                    // The run that has it may be rebooting it.
                    Err(_) if verb == Verb::Look => ledger.entries().host(&session.name).met.last().cloned(),
                    Err(_) => None,
                };
                other.map(|holder| (session.name.clone(), holder))
            });
        }
        gather(BTreeMap::from_iter(asking.join_all().await.into_iter().flatten()))
    }

    async fn let_go(&self, verb: Verb) {
        let mut held = BTreeSet::new();
        for (name, host) in &mut self.ledger.entries().hosts {
            held.extend(std::mem::take(&mut host.is_held).then(|| name.clone()));
        }
        self.each(verb, &held).await;
        for host in self.ledger.entries().hosts.values_mut() {
            // Another run may now settle them.
            (host.owes, host.is_held) = Default::default();
        }
    }

    /// Why the run is red, if another has got in.
    pub fn lost(&self) -> Option<Error> {
        let entries = self.ledger.entries();
        let lost =
            entries.hosts.iter().filter_map(|(name, host)| Some((name.clone(), host.lost_to.clone()?)));
        Some(gather(lost)).filter(|lost| !lost.is_empty()).map(|lost| Error::failed(got_in(&lost)))
    }
}

/// A host that does not answer is Ansible's to report, and is locked when a task gets to it.
async fn open(ledger: Arc<Ledger>, name: String, (identity, route): (String, Route)) {
    if !ledger.entries().host(&name).sessions.is_empty() {
        return;
    }
    let session = Session::new(&name, route);
    match session.open(&ledger).await {
        Ok(()) => drop(ledger.entries().host(&name).sessions.insert(identity, session)),
        Err(Failure::Refused(_)) => _ = ledger.entries().host(&name).refused.insert(identity, false),
        Err(_) => {}
    }
}

fn gather(held: impl IntoIterator<Item = (String, Holder)>) -> Others {
    let mut others = Others::new();
    held.into_iter().for_each(|(name, holder)| others.entry(holder).or_default().push(name));
    others
}

fn list(others: &Others, verb: &str) -> String {
    let each =
        others.iter().take(5).map(|(holder, hosts)| format!("`{}` {verb} {holder}", ranges::summary(hosts)));
    Vec::from_iter(each).join("; ")
}

pub fn waiting(patience: Duration, others: &Others) -> String {
    format!("Waiting up to {}: {}.", seconds(patience.as_secs_f64()), list(others, "is held by"))
}

fn gave_up(patience: Duration, others: &Others) -> String {
    format!(
        "gave up after {}: {}. Run this again when that has ended, or raise `lock_wait`.",
        seconds(patience.as_secs_f64()),
        list(others, "is held by")
    )
}

fn got_in(others: &Others) -> String {
    format!(
        "the connection broke, and another run got in: {}. This run changed nothing there since. Run it again.",
        list(others, "was taken by")
    )
}

/// Two runs that have collided must not try again in step.
fn jitter() -> Duration {
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), Instant::now());
    Duration::from_millis(300 + random % 900)
}
