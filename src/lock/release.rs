//! The end of a run's locks, and what it has to say of them.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::timeout;

use super::host::{Host, Verb};
use super::line::Answer;
use super::{Excuse, Locks, Others, describe};
use crate::model::report::{self, Fallback, Meeting};
use crate::text::ranges;

const FAREWELL: Duration = Duration::from_secs(2);

impl Locks {
    /// Lets go of all. `worked_on` are the hosts that a task ran on. Also returns warnings.
    pub async fn release(mut self, worked_on: &BTreeSet<&String>) -> (report::Locks, Vec<String>) {
        self.heartbeats.shutdown().await;
        let (held, open) = (std::mem::take(&mut self.secured), self.such_that(Host::is_open).await);
        // Closing the sessions frees them too, but a moment later than the next run may ask.
        let _ = timeout(FAREWELL, self.each(Verb::Drop, &open)).await;
        let (mut met, mut lost, mut excused) = (Others::new(), Others::new(), self.excused.clone());
        for (name, host) in &self.hosts {
            let host = host.lock().await;
            host.met.iter().for_each(|holder| met.entry(holder.clone()).or_default().push(name.clone()));
            host.lost_to.iter().for_each(|holder| lost.entry(holder.clone()).or_default().push(name.clone()));
            let reason = if let Answer::Refused(why) = &host.answer {
                why
            } else {
                "it did not answer when the locks were taken"
            };
            excused.insert(name.clone(), Excuse { reason: reason.into(), is_by_design: false });
        }
        let unforeseen = Excuse { reason: "only the run itself found it".into(), is_by_design: false };
        let unlocked = worked_on.iter().filter(|name| self.is_taking() && !held.contains(**name));
        let unlocked =
            Vec::from_iter(unlocked.map(|name| (*name, excused.get(*name).unwrap_or(&unforeseen))));
        let gather = |all: bool| {
            Fallback::gather(
                unlocked
                    .iter()
                    .filter(|(_, why)| all || !why.is_by_design)
                    .map(|(name, why)| (*name, &why.reason)),
            )
        };

        let mut warnings = Vec::from_iter(gather(false).iter().map(|one| {
            format!(
                "`{}` had no lock, so another run could have changed it at the same time: {}.",
                ranges::summary(&one.hosts),
                one.reason
            )
        }));
        warnings.extend(
            (!lost.is_empty())
                .then(|| format!("a connection broke, and another run got in: {}.", describe(&lost))),
        );
        warnings.extend((!met.is_empty() && !self.is_taking()).then(|| {
            format!(
                "this plan ran during a change, and may show a state that has passed: {}. Plan again.",
                describe(&met)
            )
        }));
        let met = met.into_iter().map(|(holder, hosts)| Meeting { holder, hosts }).collect();
        (report::Locks { hosts: Vec::from_iter(held), unlocked: gather(true), met }, warnings)
    }
}
