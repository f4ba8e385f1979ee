//! A run's changes by their kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One thing that changes, and how.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gist {
    #[serde(flatten)]
    pub sort: Sort,
    /// The package, service, user, group or path; otherwise the task's name.
    pub name: String,
    pub hosts: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sort {
    pub kind: Thing,
    pub action: Action,
    /// Null for a task outside any role.
    pub role: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    /// The plan could not preview the task, so this is only what it may do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unseen: bool,
}

impl Sort {
    /// Whether a comment must name it before its first fold.
    pub fn is_risky(&self) -> bool {
        self.action != Action::Change
            || matches!(self.kind, Thing::Reboots | Thing::Access | Thing::Users | Thing::Groups)
    }
}

/// In the order in which a comment lists them.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Thing {
    Reboots,
    /// Keys, sudo rules and wider modes.
    Access,
    Users,
    Groups,
    Packages,
    Services,
    Files,
    Commands,
    #[default]
    #[serde(other)]
    Other,
}

/// In the order in which a comment lists them.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Remove,
    Stop,
    Restart,
    Reload,
    #[default]
    #[serde(other)]
    Change,
}
