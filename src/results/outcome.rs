//! What the stages of a run come to. The verdict and the report are both made from these alone.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::outputs::Published;
use crate::config::Hook;
use crate::error::{Error, Result};
use crate::model::intent::Intent;
use crate::model::report::{
    Finding, FromRecord, Host, Locks, Playbook, Preview, Release, Review, Sample, Shard, Totals, Unmanaged,
    Violation,
};
use crate::select::{HostSet, Reached};

/// What one schedule came to.
#[derive(Clone, Default)]
pub struct Outcome {
    pub playbooks: Vec<Playbook>,
    pub outputs: Published,
    pub coverage: Coverage,
    /// Where each unit was allowed to run.
    pub allowed: IndexMap<String, HostSet>,
    /// Why it did not get to its end. The playbooks before that are kept.
    pub stop: Option<Error>,
}

/// What was left out by choice.
#[derive(Clone, Default)]
pub struct Coverage {
    pub affected: Option<String>,
    /// Reading the files could not tell what a change reaches, and no record was asked.
    pub is_widened: bool,
    pub sample: Option<Sample>,
    pub shard: Option<Shard>,
}

#[derive(Clone)]
pub struct Skip {
    pub why: String,
    /// `gate.fail_on_skip` makes the skip a failure.
    pub fails: bool,
}

/// All the stages of one environment's run, as far as it got.
#[derive(Clone, Default)]
pub struct Outcomes {
    /// `None` for a skip that was neither a plan nor an apply.
    pub intent: Option<Intent>,
    /// A runbook's inputs or an event's payload, with secrets masked.
    pub inputs: BTreeMap<String, String>,
    pub skip: Option<Skip>,
    pub preview: Option<Preview>,
    /// For a plan from the record of the hosts.
    pub record: Option<FromRecord>,
    pub unmanaged: Vec<Unmanaged>,
    pub restless: Vec<Finding>,
    pub checks: Checks,
    pub source: Source,
    pub runs: Runs,
    pub session: SessionFacts,
    /// The warnings of the run's log, and any from before that was opened.
    pub warnings: IndexSet<String>,
    /// The error that ended the workflow between its runs.
    pub stop: Option<Error>,
}

/// What the rules said before anything ran.
#[derive(Clone, Default)]
pub struct Checks {
    /// The rules that the change loosens, and that applied to it all the same.
    pub loosened: Vec<String>,
    /// `gate.require_try` blocks this request.
    pub untried: Option<Violation>,
    pub freeze_override: Option<String>,
    pub approved_by: Vec<String>,
    /// The rules that were broken, so that nothing was changed.
    pub refusals: Vec<Violation>,
}

/// What was planned or applied.
#[derive(Clone, Default)]
pub struct Source {
    /// The checkout's commit, also where a rollback applies another release.
    pub commit: Option<String>,
    pub release: Option<Release>,
    /// For a try: until when the environment is held for it.
    pub held_until: Option<String>,
}

/// The schedules that a plan or an apply ran.
#[derive(Clone, Default)]
pub struct Runs {
    /// The one that the user asked for.
    pub main: Option<Outcome>,
    /// For a request's live plan: what the record of the hosts makes of the same request.
    pub foreseen: Option<Foreseen>,
    /// `main` is a rollout between two of its waves.
    pub under_way: bool,
    pub review: Option<Review>,
    /// The second plan of `--verify`.
    pub verified: Option<Outcome>,
    /// In the order in which they were fired.
    pub hooks: Vec<(Hook, Outcome)>,
    /// A hook has hosts of its own, which a narrower rerun would keep it from.
    pub hooks_need_hosts: bool,
}

#[derive(Clone)]
pub struct Foreseen {
    pub playbooks: Vec<Playbook>,
    pub reach: Reached,
}

/// What the session with Ansible and the hosts knew at its end.
#[derive(Clone, Default)]
pub struct SessionFacts {
    pub ansible: Option<String>,
    pub accepted_host_keys: Vec<String>,
    pub locks: Option<Locks>,
}

impl Outcomes {
    /// The hosts on which a task has run, once for each playbook.
    pub fn worked_on(&self) -> impl Iterator<Item = &Host> {
        let runs = self.runs.main.iter().chain(self.runs.hooks.iter().map(|(_, outcome)| outcome));
        let hosts = runs.flat_map(|outcome| &outcome.playbooks).flat_map(|playbook| &playbook.hosts);
        hosts.filter(|host| host.counters.ok + host.counters.failed > 0)
    }
}

impl Outcome {
    pub fn stopped(error: Error) -> Self {
        Self { stop: Some(error), ..Self::default() }
    }

    /// Fails unless the run got to its end.
    pub fn whole(mut self) -> Result<Self> {
        self.stop.take().map_or(Ok(self), Err)
    }

    pub fn totals(&self) -> Totals {
        Totals::of(&self.playbooks)
    }
}
