//! What a run says of the consequences of a change that it has not seen through.

use std::collections::{BTreeMap, BTreeSet};

use super::{Close, Tally};
use crate::model::report::Host;
use crate::text::{names, ranges};

impl Tally {
    pub(super) fn owed_handlers(&self, hosts: &[Host]) -> Vec<String> {
        let mut alike: BTreeMap<(&str, &BTreeSet<String>, &str), Vec<&String>> = BTreeMap::new();
        for (state, host) in self.hosts.values().zip(hosts) {
            let overdue = match self.planning {
                true => "from an apply that stopped before it. The next apply runs it.",
                false => "from an apply that stopped before it, so this one notified it.",
            };
            let left = match state.keeps_handlers {
                true => "notified and not run. The next apply runs it.",
                false => {
                    "notified and not run, and it has no lock to keep that for the next apply. Run it by hand."
                }
            };
            let has_stopped = !self.planning && !host.status.converged();
            let said = [
                Some(("was owed", &state.overdue, overdue)),
                Some((
                    "skips the owed",
                    &state.forgone,
                    "because its own `when` is false now. If it is still needed, run it by hand.",
                )),
                has_stopped.then_some(("stopped with", &state.unhandled, left)),
            ];
            for key in said.into_iter().flatten().filter(|(_, handlers, _)| !handlers.is_empty()) {
                alike.entry(key).or_default().push(&host.name);
            }
        }
        let warning = |((verb, handlers, rest), hosts): (_, Vec<&String>)| {
            format!("`{}` {verb} {} {rest}", ranges::summary(&hosts), names(handlers))
        };
        alike.into_iter().map(warning).collect()
    }

    /// Why a retry that came through is not as good as an unbroken run.
    pub fn lost_in_retries(&self, close: Close, now: f64) -> Option<String> {
        let through = || {
            self.hosts.iter().filter(|(_, host)| self.status(host, close, now).converged() && !self.planning)
        };
        let missed = Vec::from_iter(through().filter(|(_, host)| host.missed).map(|(name, _)| name));
        let owed = through().find(|(_, host)| !host.owed.is_empty()).map(|(name, host)| {
            format!(
                "`{name}` had notified {} before it dropped out, and the retry did not get to run that. Run it by hand.",
names(&host.owed)
            )
        });
        owed.or((!missed.is_empty()).then(|| {
            format!(
                "`{}` dropped out after a change, and the retry skipped a task that may hinge on that change. Find it among the skipped tasks, and run it by hand.",
                ranges::summary(&missed)
            )
        }))
    }
}
