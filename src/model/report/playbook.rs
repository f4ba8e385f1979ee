//! What one playbook did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Gist, Host, HostStatus, Rehearsal, Residents, Status, Unknown};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Playbook {
    pub id: String,
    pub path: String,
    pub status: Status,
    /// Ansible's own; null if it was never started or was killed.
    pub exit_code: Option<i32>,
    /// Why it was skipped, or failed for a cause other than its hosts.
    pub reason: Option<String>,
    /// Ansible's words for that cause.
    pub error: Option<String>,
    /// The setting under which its failure only warns.
    pub excused_by: Option<String>,
    /// It has `plan: skip`, so no plan shows what it does.
    pub plan_skipped: bool,
    pub unknown_until_apply: Unknown,
    /// The record of the hosts answered it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_record: bool,
    /// How its changes got their `origin`. Absent if the base is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared_with: Option<Comparison>,
    /// Absent unless it was rehearsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
    /// For a step or a rollout's check: the playbook of the config that it belongs to.
    pub part_of: Option<String>,
    /// `before_apply`, `after_apply`, `on_failure` or `rollback_playbook`. Its hosts are not in the totals.
    pub hook: Option<String>,
    /// The playbooks whose outputs it takes.
    pub vars_from: Vec<String>,
    /// Some of its hosts may be made by the run itself, so a rerun cannot be limited to them.
    pub makes_hosts: bool,
    pub image: Option<Image>,
    pub bundle: Option<Bundle>,
    /// Only where a branch, a range of versions or a dependency could lead to other code another day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirements: Option<Requirements>,
    pub waves: Vec<Wave>,
    pub attempts: u32,
    pub seconds: f64,
    pub tuning: Vec<Tuned>,
    /// Absent where `tuning` has no resident Python, or no module went over SSH.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident_python: Option<Residents>,
    pub hosts: Vec<Host>,
    /// Hosts that count as ok only because of `ignore_unreachable`.
    pub ignored_unreachable: Vec<String>,
    pub failures: Vec<Failure>,
    pub changes: Vec<Change>,
    /// The same changes, by their kind.
    pub overview: Vec<Gist>,
    /// What `gate.deny` found, before anything was masked. Absent if the run had no such rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied: Option<Vec<Denial>>,
    pub not_previewed: Vec<Note>,
    pub ran_for_real: Vec<Note>,
    /// Handlers that ran or, in a plan, would.
    pub handlers: Vec<Note>,
    pub tasks: Vec<Task>,
    /// What a runbook has said with `debug`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Said>,
    /// Only in a plan, and never stored.
    #[serde(skip)]
    pub traces: Vec<Trace>,
    /// Stands for what it was run with besides the repository's files: its groups and requirements.
    #[serde(skip)]
    pub surroundings: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// A run of the base against the record of the hosts, which sees what check mode skips.
    Record,
    /// A live plan of the base.
    Base,
}

/// One answer, with the hosts that gave it. `{host}` and `{address}` stand for each host's own.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Said {
    #[serde(flatten)]
    pub source: Source,
    pub text: String,
    pub hosts: Vec<String>,
}

/// Of one change on one host. `python/controller/reporting/traces.py` makes the last three.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Trace {
    pub task: String,
    pub host: String,
    /// A digest of the arguments.
    pub asked: String,
    pub notifies: Vec<String>,
    pub answers_to: Vec<String>,
}

impl Playbook {
    /// One playbook can be several hooks of the same run.
    pub fn title(&self) -> String {
        self.hook
            .as_ref()
            .filter(|_| self.part_of.is_none())
            .map_or_else(|| self.id.clone(), |hook| format!("{} on {hook}", self.id))
    }

    /// Why it failed, if that was for a cause other than its hosts.
    pub fn fault(&self) -> Option<&String> {
        self.reason.as_ref().filter(|_| self.status == Status::Failed)
    }

    /// Each task of which a plan cannot say what it does, with its hosts.
    pub fn unseen(&self) -> impl Iterator<Item = (&Source, &Vec<String>)> {
        let unknown = self.unknown_until_apply.tasks().iter().map(|task| (&task.source, &task.hosts));
        self.not_previewed.iter().map(|note| (&note.source, &note.hosts)).chain(unknown)
    }

    pub fn is_step(&self) -> bool {
        self.part_of.is_some() && self.makes_hosts
    }

    /// Its name in the config.
    pub fn owner(&self) -> &String {
        self.part_of.as_ref().unwrap_or(&self.id)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Image {
    pub reference: String,
    pub id: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bundle {
    /// Its path, or its URL without credentials or query.
    pub source: String,
    pub sha256: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Wave {
    /// As the config has it, such as `25%`.
    pub name: String,
    pub hosts: Vec<String>,
    /// How many batches `max_unavailable` makes of it.
    pub batches: usize,
    /// Null in a plan, and while it waits for its turn; `skipped` if the rollout halted before it.
    pub status: Option<Status>,
}

/// A setting that `tuning` looked at.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuned {
    pub setting: String,
    /// Null where the project's own was left alone.
    pub value: Option<String>,
}

/// A task, and where it is written.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Source {
    pub task: String,
    /// Relative to the repository; absent for a task from outside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failure {
    #[serde(flatten)]
    pub source: Source,
    /// `failed`, `unreachable` or `interrupted`.
    pub status: HostStatus,
    pub message: String,
    pub hint: Option<String>,
    pub hosts: Vec<String>,
    pub origin: Option<Origin>,
}

/// One change on one or more hosts. `{host}` and `{address}` stand for each host's own.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Change {
    #[serde(flatten)]
    pub source: Source,
    pub path: Option<String>,
    /// In a loop, the label of the item that makes the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// For an item with no diff, the state that the task asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted: Option<String>,
    pub diff: Option<String>,
    /// Why the diff is missing or incomplete.
    pub note: Option<String>,
    /// A rehearsal found it on disk. Ansible does not report it, so an apply will not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
    pub hosts: Vec<String>,
    pub origin: Option<Origin>,
    /// `noise` in the config accepts it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noise: bool,
    /// The plan itself has made it, because of `check_mode: false`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub for_real: bool,
}

/// Ordered from what matters most to a reviewer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Whose {
    ThePlans,
    /// The request's or, where the base is not known, the run's.
    Own,
    Drift,
    Noise,
}

impl Change {
    pub fn whose(&self) -> Whose {
        match self {
            Self { for_real: true, .. } => Whose::ThePlans,
            Self { noise: true, .. } => Whose::Noise,
            Self { origin: Some(Origin::Existing), .. } => Whose::Drift,
            _ => Whose::Own,
        }
    }
}

/// A task that a pattern of `gate.deny` matches, or may match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Denial {
    #[serde(flatten)]
    pub source: Source,
    pub pattern: String,
    /// Null for a pattern of `tasks`, and under `no_log`.
    pub path: Option<String>,
    pub certainty: Certainty,
    pub hosts: Vec<String>,
}

/// Ordered from worst to best.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    #[default]
    Certain,
    /// The task changes files that it does not name, and the pattern could match one. It is refused too.
    Possible,
    /// Nothing says what the task will change. It gets a warning.
    Unchecked,
}

/// What the base says about a change or failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Request,
    /// The base has a different change by the same task to the same path.
    Both,
    Existing,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Note {
    #[serde(flatten)]
    pub source: Source,
    pub hosts: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Task {
    #[serde(flatten)]
    pub source: Source,
    /// Seconds since its playbook began.
    pub start: f64,
    pub seconds: f64,
    /// A letter for each of the playbook's `hosts`: `o`k, `c`hanged, `s`kipped, `n`ot previewed or unknown,
    /// `i`gnored or rescued, `f`ailed, `u`nreachable, or `-` for no result.
    pub results: String,
}

/// The roles and collections that were installed from Galaxy files, as two hashes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Requirements {
    /// Of those files.
    pub asked: String,
    /// Of the code that they brought.
    pub got: String,
}
