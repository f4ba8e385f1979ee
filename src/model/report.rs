//! `report.json`. Users store it and script against it: add fields, never rename or remove one.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, exit};

pub const SCHEMA: u32 = 1;
/// Ansible's usual name for the machine that it runs on.
pub const CONTROL_NODE: &str = "localhost";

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
    /// A hook of the apply has hosts of its own, which a narrower rerun would keep it from.
    #[serde(skip)]
    pub hooks_need_hosts: bool,
    #[serde(default)]
    pub exit_code: u8,
    #[serde(default)]
    pub environment: Option<String>,
    #[serde(default)]
    pub run: Run,
    /// The `gate` rules that were broken.
    #[serde(default)]
    pub violations: Vec<Violation>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The command that reruns the unfinished hosts.
    #[serde(default)]
    pub rerun: Option<String>,
    /// What a merge request without the key can still show.
    #[serde(default)]
    pub preview: Option<Preview>,
    /// How an apply compares with the reviewed plan.
    #[serde(default)]
    pub review: Option<Review>,
    /// From `apply --verify`: tasks that would change again.
    #[serde(default)]
    pub not_idempotent: Option<Vec<Finding>>,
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
    pub changed: usize,
    pub failed: usize,
    pub unreachable: usize,
    pub not_reached: usize,
    pub interrupted: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub playgate: String,
    pub ansible: Option<String>,
    pub started: String,
    pub seconds: f64,
    /// A plan whose pending changes count as drift.
    pub drift: bool,
    /// The playbook that `run` was given.
    pub runbook: Option<String>,
    /// The event that `trigger` ran the playbooks of.
    pub event: Option<String>,
    /// The run went back to an earlier release; `release` says which.
    pub rollback: bool,
    /// What was planned or applied.
    pub release: Option<Release>,
    /// Its inputs or its event's payload, with secrets masked.
    pub inputs: BTreeMap<String, String>,
    /// The arguments that narrowed the run, such as `--limit web`.
    pub scope: Option<String>,
    /// Those of them that choose by tags, each as a word.
    pub tag_arguments: Vec<String>,
    /// What `--affected` left out, or why it left out nothing.
    pub affected: Option<String>,
    /// Set for `--sample`, which plans one host of each class and is never a reviewed plan.
    pub sample: Option<Sample>,
    pub shard: Option<Shard>,
    /// Tells this run's comment from those of other jobs on the same request.
    pub comment_key: String,
    /// The pipeline's number, by which an older job knows not to overwrite a newer one's comment.
    pub order: u64,
    /// It ran in a merge queue or train, after the review.
    pub queued: bool,
    pub forge: Option<Forge>,
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// Who started the job; outside CI, the user's login.
    pub actor: Option<String>,
    /// playgate's command, such as `ci` or `rollback`.
    pub command: Option<String>,
    /// The forge's word for what started the job.
    pub trigger: Option<String>,
    /// The name of the machine that playgate ran on.
    pub machine: Option<String>,
    /// The reason given for applying during a freeze.
    pub freeze_override: Option<String>,
    /// Who approved the merged request, where `gate.approvals` asked.
    pub approved_by: Vec<String>,
    pub job_url: Option<String>,
    pub report_url: Option<String>,
    /// With a task's `file` appended, its address at this commit.
    pub source_url: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub commit: Option<String>,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sample {
    pub planned: usize,
    pub of: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub total: usize,
    /// Stands for the playbooks and hosts that were divided; shards that differ in it do not add up.
    pub whole: String,
}

/// A setting that `tuning` looked at.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuned {
    pub setting: String,
    /// Null where the project's own was left alone.
    pub value: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    Gitlab,
    Github,
}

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
    /// A plan could not look at it, because it needs what an earlier step makes.
    pub unknown_until_apply: bool,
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
    pub waves: Vec<Wave>,
    pub attempts: u32,
    pub seconds: f64,
    pub tuning: Vec<Tuned>,
    pub hosts: Vec<Host>,
    /// Hosts that count as ok only because of `ignore_unreachable`.
    pub ignored_unreachable: Vec<String>,
    pub failures: Vec<Failure>,
    pub changes: Vec<Change>,
    /// What `gate.deny` found, before anything was masked. Absent if the run had no such rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied: Option<Vec<Denial>>,
    pub not_previewed: Vec<Note>,
    pub ran_for_real: Vec<Note>,
    /// Handlers that ran or, in a plan, would.
    pub handlers: Vec<Note>,
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub name: String,
    pub status: HostStatus,
    #[serde(flatten)]
    pub counters: Counters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub attempts: u32,
}

/// Ordered from worst to best.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum HostStatus {
    Failed,
    Unreachable,
    Interrupted,
    #[default]
    NotReached,
    Changed,
    Ok,
}

/// A line of Ansible's recap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counters {
    pub ok: u32,
    pub changed: u32,
    pub unreachable: u32,
    #[serde(alias = "failures")]
    pub failed: u32,
    pub skipped: u32,
    pub rescued: u32,
    pub ignored: u32,
}

/// A task, and where it is written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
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
    pub hosts: Vec<String>,
    pub origin: Option<Origin>,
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

/// What a plan of the merge base says about a change or failure.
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
    /// A letter for each of the playbook's `hosts`: `o`k, `c`hanged, `s`kipped, `n`ot previewed,
    /// `i`gnored or rescued, `f`ailed, `u`nreachable, or `-` for no result.
    pub results: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub rule: String,
    pub message: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preview {
    pub playbooks: Vec<Target>,
    /// Against the base commit; absent if that could not be read.
    pub inventory: Option<Vec<Membership>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    pub id: String,
    /// False if it could not be read without the vault password.
    pub checked: bool,
    pub syntax_error: Option<String>,
    pub hosts: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Membership {
    /// `all` for hosts that enter or leave the inventory.
    pub group: String,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Review {
    /// The commit that was planned.
    pub commit: Option<String>,
    pub unplanned: Vec<Finding>,
    pub not_applied: Vec<Finding>,
    /// Planned changes that an earlier attempt of this apply has made.
    pub applied_earlier: Vec<Finding>,
    /// Changes by tasks that the plan could not preview.
    pub unpredictable: Vec<Finding>,
    /// Planned changes whose diff is hidden, masked or cut, so that not all of it could be compared.
    pub uncompared: Vec<Finding>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Finding {
    pub playbook: String,
    pub task: String,
    pub path: Option<String>,
    /// In a loop, the label of the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    pub hosts: Vec<String>,
}

impl HostStatus {
    pub fn converged(self) -> bool {
        self >= Self::Changed
    }
}

/// Seconds, as precise as a report keeps them.
pub fn milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

impl Counters {
    pub fn plus(self, more: Self) -> Self {
        Self {
            ok: self.ok + more.ok,
            changed: self.changed + more.changed,
            unreachable: self.unreachable + more.unreachable,
            failed: self.failed + more.failed,
            skipped: self.skipped + more.skipped,
            rescued: self.rescued + more.rescued,
            ignored: self.ignored + more.ignored,
        }
    }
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

impl Run {
    /// The converge set or a part of it, and not a runbook or an event's playbooks.
    pub fn converges(&self) -> bool {
        self.runbook.is_none() && self.event.is_none()
    }
}

impl Playbook {
    /// One playbook can be several hooks of the same run.
    pub fn title(&self) -> String {
        self.hook
            .as_ref()
            .filter(|_| self.part_of.is_none())
            .map_or_else(|| self.id.clone(), |hook| format!("{} on {hook}", self.id))
    }

    /// Its name in the config.
    pub fn owner(&self) -> &String {
        self.part_of.as_ref().unwrap_or(&self.id)
    }
}

impl Totals {
    pub fn of<'a>(playbooks: impl IntoIterator<Item = &'a Playbook>) -> Self {
        let mut hosts: HashMap<&str, (HostStatus, bool)> = HashMap::new();
        let own = playbooks.into_iter().filter(|playbook| playbook.hook.is_none());
        for host in own.flat_map(|playbook| &playbook.hosts) {
            let (worst, changed) = hosts.entry(&host.name).or_insert((host.status, false));
            *worst = host.status.min(*worst);
            *changed |= host.counters.changed > 0 || host.status == HostStatus::Changed;
        }
        let with = |status| hosts.values().filter(|host| host.0 == status).count();
        Self {
            total: hosts.len(),
            converged: with(HostStatus::Ok) + with(HostStatus::Changed),
            changed: hosts.values().filter(|host| host.1).count(),
            failed: with(HostStatus::Failed),
            unreachable: with(HostStatus::Unreachable),
            not_reached: with(HostStatus::NotReached),
            interrupted: with(HostStatus::Interrupted),
        }
    }
}

impl Report {
    pub fn conclude(&mut self, status: Status, exit_code: u8, reason: impl Into<String>) {
        (self.status, self.exit_code, self.reason) = (status, exit_code, reason.into());
    }

    pub fn stop_with(&mut self, error: Error) {
        let status = match error.code {
            _ if error.is_cancel() => Status::Cancelled,
            exit::FAILED => Status::Failed,
            _ => Status::Error,
        };
        self.conclude(status, error.code, error.message);
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn is_plan(&self) -> bool {
        self.mode == Some(Mode::Plan)
    }
}
