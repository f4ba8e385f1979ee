//! What `python/controller` sends, one JSON object a line.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::report::{Action, CONTROL_NODE, Certainty, Counters, Origin, Sort, Thing, Trace};
use super::told::Told;

pub const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Hello {
        format: u32,
        ansible: String,
    },
    /// A guard of the plugin's did not take effect, so Ansible stopped before any task.
    BrokenGuard(Patch),
    /// Any other patch did not, and Ansible goes on without it.
    DroppedPatch(Patch),
    /// A piece of what this attempt hands to a retry. Only the plugin can read it.
    Held {
        part: String,
    },
    /// Handlers that the host had notified, and not run, when the playbook ended.
    Unhandled {
        host: String,
        handlers: Vec<String>,
        /// The host has them for the next run.
        #[serde(default)]
        kept: bool,
    },
    /// The digests of all that the host has notified and not run, for it to keep.
    Owes {
        host: String,
        digests: Vec<String>,
    },
    /// A handler that an earlier run left has been notified again.
    Overdue {
        host: String,
        handler: String,
        /// That was in vain, because its own condition is false now.
        #[serde(default)]
        is_skipped: bool,
    },
    /// The host's retry skipped a task that an unbroken run may have run.
    Missed {
        host: String,
    },
    /// A task is waiting for the answer.
    WantsLock(Box<LockRequest>),
    /// Ansible has ended the connections of these logins.
    LoggedOut {
        identities: Vec<String>,
    },
    /// Handlers that the host had notified when it dropped out, and that have not run since.
    Owed {
        host: String,
        handlers: Vec<String>,
    },
    /// What a plan would make on one machine, for its later playbooks. Only the plugin can read it.
    Forecast {
        machine: String,
        things: serde_json::Value,
    },
    View(View),
    /// A resident Python has run a module on the host or, with a refusal, one went the stock way.
    Resident {
        host: String,
        refusal: Option<String>,
    },
    /// Something that Ansible decrypted, or that is secret by its source or its name.
    Secret {
        value: String,
    },
    /// A hash, which is a secret if its source holds one.
    Derived {
        source: String,
        value: String,
    },
    /// The short values that the host's current task has read.
    Read {
        host: String,
        values: Vec<String>,
    },
    /// The host's current task fails by a fault of its own, which check mode cannot have caused.
    Mistake {
        host: String,
    },
    /// The task read an encrypted file, so all of its diff is secret, the old side too.
    Sealed {
        task: String,
    },
    /// In a replay: whether the base has the failure of the host's current task too.
    Blame {
        host: String,
        origin: Origin,
    },
    Record(Box<Told>),
    Survey(Box<Survey>),
    Play(Play),
    Task(Task),
    Start {
        host: String,
        task: String,
    },
    Effect(Box<Effect>),
    /// The next mark in Ansible's output is the place of this host's next diff.
    DiffPlace {
        host: String,
    },
    Result(TaskResult),
    BatchEnd(BatchEnd),
    /// One value of run-wide `set_stats` data.
    Output(Output),
    /// One task's part of an output, sent at once in case it is a secret.
    Stat(Output),
    /// What a host's release marker holds; none if it has no marker.
    Marker {
        host: String,
        text: Option<String>,
    },
    /// The final event of a run that Ansible saw through.
    Stats {
        recap: BTreeMap<String, Counters>,
    },
}

#[derive(Debug, Clone, Deserialize)]
pub struct LockRequest {
    /// Names the answer's file.
    pub ticket: String,
    pub host: String,
    /// Of the task's login.
    pub identity: String,
    /// The task needs one on the host.
    pub has_python: bool,
    /// The digests of the handlers that the task may notify.
    pub owes: Option<Vec<String>>,
    pub login: Option<LockLogin>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct LockLogin {
    pub command: Vec<String>,
    pub python: Option<String>,
    pub password: Option<String>,
    /// Ansible has just logged in with it.
    pub is_proven: bool,
}

#[derive(Debug, Deserialize)]
pub struct Patch {
    pub name: String,
    pub cause: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Output {
    pub name: String,
    pub value: serde_json::Value,
    /// It was set under `no_log`.
    pub hidden: bool,
    /// Ansible added up one value for each host.
    pub glued: bool,
}

#[derive(Debug, Deserialize)]
pub struct Play {
    pub index: usize,
    pub pattern: String,
    /// Every host that the play targets, over all of its batches.
    pub hosts: Vec<String>,
    #[serde(default)]
    pub misspelt: Vec<Slip>,
    /// It runs only the tasks with certain tags.
    pub tagged: bool,
    pub addresses: BTreeMap<String, String>,
}

/// A name in a play's `hosts` that matches nothing, and the group or host that it nearly is.
pub type Slip = (String, String);

#[derive(Debug, Deserialize)]
pub struct Task {
    pub id: String,
    pub name: String,
    pub action: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub handler: bool,
    pub tags: Vec<String>,
    /// The pattern of `gate.deny.tasks` that its true name matches.
    #[serde(skip)]
    pub denied_by: Option<String>,
}

/// What a task, or one item of its loop, did or would do. It comes before the task's result.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Effect {
    pub host: String,
    pub task: String,
    /// As Ansible counts it, which `changed_when` can overrule.
    pub changed: bool,
    pub skipped: bool,
    /// By `no_log`.
    pub hidden: bool,
    pub changes: Vec<Diff>,
    /// Ansible will offer its stdout callback a diff.
    pub has_diff: bool,
    pub item: Option<Item>,
    pub gist: Gist,
    pub trace: Option<Trace>,
    pub touched: Touched,
    /// It failed, and the plan carried on for this cause.
    pub unknown: Option<Cause>,
    /// It was skipped on values that an apply will not have.
    pub unsure: bool,
    pub staged: Option<Staging>,
    /// What a rehearsal found on disk, besides `changes`.
    pub observed: Vec<Diff>,
    /// How many more files were noise.
    pub left_out: u64,
    /// Only a replay knows it.
    pub origin: Option<Origin>,
    /// What `gate.deny.paths` makes of `touched`.
    #[serde(skip)]
    pub hit: Option<Hit>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Cause {
    pub task: String,
    pub likely: bool,
    #[serde(default)]
    pub why: Option<String>,
}

/// What a rehearsal did with a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staging {
    Rehearsed,
    Checked,
    /// It was skipped, or failed before its action, as it will be in an apply.
    AsInAnApply,
}

/// A host has got its view or, with a refusal, has none.
#[derive(Debug, Deserialize)]
pub struct View {
    pub host: String,
    pub refusal: Option<String>,
    /// It had one until now.
    pub lost: bool,
}

#[derive(Debug, Default, Deserialize)]
pub struct Item {
    pub label: Option<String>,
    /// The label holds no content, and so may be shown beside a hidden diff.
    pub is_name: bool,
    /// The state that the task asks for.
    pub wanted: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Gist {
    #[serde(flatten)]
    pub sort: Sort,
    /// Without any, the task's name stands for it.
    pub names: Vec<String>,
    /// What it does besides, as when a package takes another with it. A name may be empty.
    pub also: Vec<(Thing, Action, String)>,
}

/// Paths with no masking, which never leave playgate.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Touched {
    pub files: Vec<String>,
    /// Anything below these may change.
    pub folders: Vec<String>,
    pub perhaps_folders: Vec<String>,
    /// Arguments that only an apply can work out.
    pub unknown: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Hit {
    pub certainty: Certainty,
    pub pattern: String,
    pub path: Option<String>,
}

/// The change of one file or thing. Its text is empty where there is no diff.
#[derive(Debug, Default, Deserialize)]
pub struct Diff {
    pub path: Option<String>,
    /// Every name that the file goes by, its source included.
    pub names: Vec<String>,
    pub text: String,
    pub note: Option<String>,
    /// A rehearsal found the file gone.
    #[serde(default)]
    pub removed: bool,
}

impl Diff {
    pub fn is_something(&self) -> bool {
        !self.text.is_empty() || self.note.is_some()
    }
}

#[derive(Debug, Deserialize)]
pub struct TaskResult {
    pub host: String,
    pub task: String,
    pub status: Outcome,
    pub ignored: bool,
    /// By `no_log`.
    pub hidden: bool,
    pub marks: Vec<Mark>,
    /// Of a failure, or of a `debug`.
    pub message: Option<String>,
    pub delegate: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    NotPreviewed,
    RanForReal,
    /// `check_mode: true` in an apply.
    Simulated,
}

#[derive(Debug, Deserialize)]
pub struct BatchEnd {
    pub ending: Ending,
    pub hosts: Vec<String>,
    /// Hosts that Ansible will run nothing more on, through their own failure or another's.
    pub dropped: Vec<String>,
    pub recap: BTreeMap<String, Counters>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    /// `meta: end_play`, which also excuses the batches to come.
    EndedPlay,
    Aborted,
}

/// The inventory and the playbooks as Ansible reads them, without running anything.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Survey {
    /// Which of the surveys that run side by side this is.
    pub number: usize,
    pub hosts: Vec<String>,
    /// Those of them that are called like the control node, but are hosts like any other.
    pub ordinary_loopbacks: Vec<String>,
    pub groups: IndexMap<String, Vec<String>>,
    /// The inventory's files and folders.
    pub sources: Vec<PathBuf>,
    pub settings: Settings,
    /// A plugin or script made some of it, and may have read any variable to do so.
    pub is_computed: bool,
    /// The files whose encrypted parts are mere values, with no Jinja and no tasks in them.
    pub plain_vaults: Vec<PathBuf>,
    /// Each vaulted variables file, and whether it opened. Empty if there is no password.
    pub vaults: BTreeMap<PathBuf, bool>,
    /// The files whose earlier version this job should be able to open, and cannot.
    pub closed_earlier: Vec<String>,
    pub playbooks: Vec<Outline>,
    pub endpoints: Vec<Endpoint>,
    /// The hosts whose endpoint was asked for, and cannot be known yet.
    pub unaddressed: Vec<String>,
    /// The folder of each collection that was opened.
    pub collections: BTreeMap<String, PathBuf>,
    pub limit: Option<Limit>,
    /// Where asked for, by host. One that no play works on has none.
    pub logins: BTreeMap<String, Login>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    /// The command lacks only what the host is to run.
    Ssh { command: Vec<String>, python: Option<String> },
    /// Another kind of connection.
    Other(String),
    /// Why there is none.
    None(String),
}

impl Survey {
    /// The one rule for whether a host is the machine that Ansible runs on.
    pub fn is_control_node(&self, host: &str) -> bool {
        let is_ordinary = || self.ordinary_loopbacks.iter().any(|name| name == host);
        host == CONTROL_NODE || (["127.0.0.1", "::1"].contains(&host) && !is_ordinary())
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Settings {
    /// Those of the settings that playgate would tune which the project has made itself.
    pub own: Vec<String>,
    pub python: String,
    pub has_mitogen: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Outline {
    pub plays: Vec<PlayOutline>,
    /// By host, where asked for: equal for the same groups and variables.
    pub likeness: BTreeMap<String, String>,
    /// It has the task that `--start-at-task` names.
    pub has_start: bool,
    pub error: Option<String>,
    /// The error only says that a vault or a sops file would not open.
    pub needs_secret: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PlayOutline {
    pub pattern: String,
    /// Unknown when the pattern depends on an earlier play.
    pub hosts: Option<Vec<String>>,
    pub tags: Vec<String>,
    /// It includes tasks at run time, which may have further tags.
    pub dynamic: bool,
    /// It does so outside any role, and so could include anything.
    pub includes_outside_roles: bool,
    pub adds_hosts: bool,
    pub makes_groups: bool,
    pub misspelt: Vec<Slip>,
    /// The tasks that are certain to wait for an answer.
    pub pauses: Vec<String>,
    pub becomes: bool,
    /// The play, or any task in it, has `become`.
    pub escalates: bool,
    /// Its own `remote_user`.
    pub user: Option<String>,
    /// It has `serial` or `run_once`, which mean something else on a part of the hosts.
    pub counts_hosts: bool,
    pub roles: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    /// `vars_prompt` variables with no default and no value.
    pub unanswered: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Endpoint {
    pub host: String,
    pub arguments: Vec<String>,
}

impl Endpoint {
    /// Its address and port.
    pub fn place(&self) -> (Option<&String>, &str) {
        let port = self.arguments.iter().find_map(|word| word.strip_prefix("Port="));
        (self.arguments.last(), port.unwrap_or("22"))
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Limit {
    pub hosts: Vec<String>,
    pub unmatched: Vec<String>,
}
