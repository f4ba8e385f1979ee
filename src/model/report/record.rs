//! What a plan has from the record of the hosts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FromRecord {
    /// When the oldest and the newest of the entries that the plan used were taken.
    pub oldest: Option<String>,
    pub newest: Option<String>,
    /// The commits at which they were taken, newest first.
    pub commits: Vec<String>,
    /// The commit that the request was compared with.
    pub base: String,
    /// The hosts that have no entry for one of their playbooks.
    pub unrecorded: Vec<String>,
    pub unread: Vec<Unread>,
}

/// A vault or a dynamic inventory that the request edits, and that a plan from the record cannot read.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Unread {
    pub file: String,
    pub hosts: Vec<String>,
    pub tasks: Vec<String>,
}

/// Something that the base manages and the request does not, and that stays on its hosts.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Unmanaged {
    pub kind: Managed,
    /// `{host}` stands for each host's own name.
    pub name: String,
    /// The base's task.
    pub task: String,
    pub hosts: Vec<String>,
}

/// In the order in which a comment lists them.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Managed {
    /// No play has the host any more.
    Hosts,
    Users,
    Keys,
    Groups,
    CronJobs,
    Services,
    Packages,
    #[default]
    #[serde(other)]
    Files,
}
