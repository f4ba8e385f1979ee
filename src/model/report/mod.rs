//! `report.json`. Users store it and script against it: add fields, never rename or remove one.

mod foresight;
mod gist;
mod host;
mod locks;
mod playbook;
mod record;
mod residents;
mod review;
mod run;

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::exit;
pub use foresight::*;
pub use gist::*;
pub use host::*;
pub use locks::*;
pub use playbook::*;
pub use record::*;
pub use residents::*;
pub use review::*;
pub use run::*;

pub const SCHEMA: u32 = 1;

/// What one run of playgate did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// Null for a skip that was neither.
    pub mode: Option<Mode>,
    pub status: Status,
    pub reason: String,
    pub totals: Totals,
    pub playbooks: Vec<Playbook>,
    /// Run-wide `set_stats` data.
    #[serde(default)]
    pub outputs: BTreeMap<String, serde_json::Value>,
    /// The outputs that are left out, because they hold a secret.
    #[serde(default)]
    pub withheld_outputs: Vec<String>,
    /// Host keys that a step trusted on first use, as lines for a known_hosts file.
    #[serde(default)]
    pub accepted_host_keys: Vec<String>,
    /// A rollout is going on. Only a comment is ever made of such a report.
    #[serde(skip)]
    pub under_way: bool,
    #[serde(default)]
    pub exit_code: u8,
    #[serde(default)]
    pub environment: Option<String>,
    #[serde(default)]
    pub run: Run,
    /// The `gate` rules that were broken.
    #[serde(default)]
    pub violations: Vec<Violation>,
    /// The rules that this change loosens. It was still held to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loosened: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The command that reruns the unfinished hosts.
    #[serde(default)]
    pub rerun: Option<String>,
    /// What a merge request without the key can still show.
    #[serde(default)]
    pub preview: Option<Preview>,
    /// Set for a plan that comes from the record of the hosts, and has contacted none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<FromRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub no_longer_managed: Vec<Unmanaged>,
    /// How an apply compares with the reviewed plan.
    #[serde(default)]
    pub review: Option<Review>,
    /// How a plan differs from the one that its comment showed before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_plan: Option<PreviousPlan>,
    /// Absent with `lock: false`, and where no host was worked on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locks: Option<Locks>,
    /// From `apply --verify`: tasks that would change again.
    #[serde(default)]
    pub not_idempotent: Option<Vec<Finding>>,
    /// In a drift check: the changes that were there straight after the last apply, and so may be noise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restless: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Plan,
    Apply,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    #[default]
    Skipped,
    Error,
    Cancelled,
}

/// Unique hosts over all playbooks.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Totals {
    pub total: usize,
    /// Finished every playbook with no failure.
    pub converged: usize,
    /// Other than by noise.
    pub changed: usize,
    /// Those that finished, and change other than by old drift, noise or the plan itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newly_changed: Option<usize>,
    pub failed: usize,
    pub unreachable: usize,
    pub not_reached: usize,
    pub interrupted: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub rule: String,
    pub message: String,
}

/// Seconds, as precise as a report keeps them.
pub fn milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
        }
    }
}

impl Status {
    pub fn least_exit_code(self) -> u8 {
        if matches!(self, Self::Passed | Self::Skipped) { 0 } else { exit::FAILED }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Totals {
    /// For runs on different fleets, whose hosts are apart whatever their names.
    pub fn plus(self, more: &Self) -> Self {
        Self {
            total: self.total + more.total,
            converged: self.converged + more.converged,
            changed: self.changed + more.changed,
            newly_changed: self.newly_changed.into_iter().chain(more.newly_changed).reduce(|a, b| a + b),
            failed: self.failed + more.failed,
            unreachable: self.unreachable + more.unreachable,
            not_reached: self.not_reached + more.not_reached,
            interrupted: self.interrupted + more.interrupted,
        }
    }

    pub fn of<'a>(playbooks: impl IntoIterator<Item = &'a Playbook>) -> Self {
        let mut hosts: HashMap<&str, (HostStatus, bool, bool)> = HashMap::new();
        for playbook in playbooks.into_iter().filter(|playbook| playbook.hook.is_none()) {
            let with = |wanted: fn(&Change) -> bool| -> HashSet<&String> {
                playbook.changes.iter().filter(|one| wanted(one)).flat_map(|one| &one.hosts).collect()
            };
            let (listed, counted, own) =
                (with(|_| true), with(|one| !one.noise), with(|one| one.whose() == Whose::Own));
            for host @ Host { name, .. } in &playbook.hosts {
                let (worst, changed, newly) = hosts.entry(name).or_insert((host.status, false, false));
                let has_changed = host.counters.changed > 0 || host.status == HostStatus::Changed;
                let is_unlisted = has_changed && !listed.contains(name);
                *worst = host.status.min(*worst);
                *changed |= is_unlisted || (has_changed && counted.contains(name));
                *newly |= is_unlisted || own.contains(name);
            }
        }
        let with = |status| hosts.values().filter(|host| host.0 == status).count();
        Self {
            total: hosts.len(),
            converged: with(HostStatus::Ok) + with(HostStatus::Changed),
            changed: hosts.values().filter(|host| host.1).count(),
            newly_changed: Some(hosts.values().filter(|host| host.0.converged() && host.2).count()),
            failed: with(HostStatus::Failed),
            unreachable: with(HostStatus::Unreachable),
            not_reached: with(HostStatus::NotReached),
            interrupted: with(HostStatus::Interrupted),
        }
    }
}

impl Report {
    pub fn is_plan(&self) -> bool {
        self.mode == Some(Mode::Plan)
    }

    /// The weakest way in which a playbook's changes were told from old drift, if all were.
    pub fn compared_with(&self) -> Option<Comparison> {
        let planned = self.playbooks.iter().filter(|one| !one.hosts.is_empty());
        let all: Vec<Comparison> = planned.map(|one| one.compared_with).collect::<Option<_>>()?;
        all.into_iter().max_by_key(|how| *how == Comparison::Base)
    }
}
