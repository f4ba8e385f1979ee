//! Opens a lock's session, keeps it alive, and writes what the host says into the ledger.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ledger::{Excuse, Ledger};
use super::line::{Failure, Line, Order, Reply, State, Verb};
use super::session::Session;
use crate::process::Spec;

const HEARTBEAT: Duration = Duration::from_secs(4);

impl Session {
    /// Logs in, and from then on keeps the session alive.
    pub async fn open(self: &Arc<Self>, ledger: &Arc<Ledger>) -> Result<(), Failure> {
        let opened = self.log_in(&self.route.shared(), ledger).await;
        match &opened {
            Ok(()) => ledger.spawn(self.clone().beat(ledger.clone())),
            Err(failure) => {
                let reason = if let Failure::Refused(why) = failure { why } else { "it did not answer" };
                ledger.entries().host(&self.name).excuse =
                    Some(Excuse { reason: reason.into(), is_by_design: false });
            }
        }
        opened
    }

    async fn log_in(&self, ssh: &Spec, ledger: &Ledger) -> Result<(), Failure> {
        let line = Line::open(ssh, &ledger.turns).await?;
        ledger.entries().machines.entry(line.place.machine.clone()).or_default().insert(self.name.clone());
        self.status().place = line.place.clone();
        *self.line.lock().await = Some(line).filter(|_| !self.status().is_over);
        Ok(())
    }

    /// It also comes back after a reboot. Each refused login would bring a ban nearer, so it tries no second.
    async fn beat(self: Arc<Self>, ledger: Arc<Ledger>) {
        while !self.status().is_over {
            sleep(HEARTBEAT).await;
            if self.ask(None, None, &ledger).await.is_ok() || self.status().is_over {
                continue;
            }
            let Some(ssh) = self.route.alone().filter(|_| ledger.patience.is_some()) else { return };
            match self.log_in(&ssh, &ledger).await {
                Ok(()) => drop(self.ask(None, None, &ledger).await),
                Err(Failure::Silent) => {}
                Err(_) => return,
            }
        }
    }

    /// With no verb, it keeps things as they are. The ledger learns what the host says.
    pub async fn ask(
        &self,
        verb: Option<Verb>,
        awaits: Option<u32>,
        ledger: &Ledger,
    ) -> Result<Reply, Failure> {
        let mut slot = self.line.lock().await;
        let order = {
            let mut entries = ledger.entries();
            let (holder, host) = (entries.own.clone(), entries.host(&self.name));
            let verb = verb.unwrap_or(if host.is_held { Verb::Take } else { Verb::Look });
            Order { verb, holder, owes: host.owes.clone(), awaits }
        };
        // Taken out, so that an answer which comes too late is never read as that to another order.
        let mut line = slot.take().ok_or(Failure::Silent)?;
        self.status().held_at = None;
        let reply = line.ask(&order).await?;
        *slot = Some(line);
        self.status().held_at = (reply.state == State::Held).then(Instant::now);

        let mut entries = ledger.entries();
        let (host, other) = (entries.host(&self.name), reply.holder());
        host.owed = Some(reply.owed.clone());
        host.is_held |= reply.state == State::Held;
        if !other.run.is_empty() && other.run != order.holder.run {
            let is_loss = reply.state == State::Lost || (host.is_held && order.verb == Verb::Take);
            host.lost_to =
                host.lost_to.take().or(Some(other.clone()).filter(|_| is_loss && host.was_secured));
            host.is_held &= !is_loss;
            host.met.insert(other);
        }
        Ok(reply)
    }
}
