//! The end of a run's locks, and what it has to say of them.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::timeout;

use super::line::Verb;
use super::{Excuse, Locks, gather, list};
use crate::model::report::{self, Fallback, Meeting};
use crate::text::ranges;

const FAREWELL: Duration = Duration::from_secs(3);

impl Locks {
    /// Lets go of all. `worked_on` are the hosts that a task ran on. Also returns warnings.
    pub async fn release(self, worked_on: &BTreeSet<&String>) -> (report::Locks, Vec<String>) {
        let looks = async {
            for name in worked_on {
                self.ledger.greeted(name).await;
            }
        };
        let _ = timeout(FAREWELL, looks).await;
        // Closing the sessions frees them too, but only once their claims have lapsed.
        let _ = timeout(FAREWELL, self.let_go(Verb::Leave)).await;
        let (mut tasks, hosts) = {
            let mut entries = self.ledger.entries();
            (std::mem::take(&mut entries.tasks), std::mem::take(&mut entries.hosts))
        };
        tasks.shutdown().await;
        let held = BTreeSet::from_iter(
            hosts.iter().filter(|(_, host)| host.was_secured).map(|(name, _)| name.clone()),
        );
        let met = gather(
            hosts.iter().flat_map(|(name, host)| host.met.iter().map(|other| (name.clone(), other.clone()))),
        );
        let excuse = |name: &String| hosts.get(name)?.excuse.as_ref();
        let unforeseen = Excuse { reason: "no task went to it over SSH".into(), is_by_design: true };
        let unlocked = worked_on.iter().filter(|name| self.is_taking() && !held.contains(**name));
        let unlocked = Vec::from_iter(unlocked.map(|name| (*name, excuse(name).unwrap_or(&unforeseen))));
        let grouped = |all: bool| {
            Fallback::gather(
                unlocked
                    .iter()
                    .filter(|(_, why)| all || !why.is_by_design)
                    .map(|(name, why)| (*name, &why.reason)),
            )
        };

        let mut warnings = Vec::from_iter(grouped(false).iter().map(|one| {
            format!(
                "`{}` had no lock, so another run could have changed it at the same time: {}.",
                ranges::summary(&one.hosts),
                one.reason
            )
        }));
        warnings.extend((!met.is_empty() && !self.is_taking()).then(|| {
            format!(
                "this plan ran during a change, and may show a state that has passed: {}. Plan again.",
                list(&met, "is held by")
            )
        }));
        let met = met.into_iter().map(|(holder, hosts)| Meeting { holder, hosts }).collect();
        (report::Locks { hosts: Vec::from_iter(held), unlocked: grouped(true), met }, warnings)
    }
}
