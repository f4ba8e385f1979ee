//! How far a plan could see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fallback, Note, Source};

/// What needs an earlier change to be really made, so that a plan cannot tell it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Unknown {
    /// True for all of the playbook, which needs what an earlier step makes; false for none of it.
    Whole(bool),
    /// The tasks that the plan carried on past. The list is never empty.
    Tasks(Vec<UnknownTask>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UnknownTask {
    #[serde(flatten)]
    pub source: Source,
    pub hosts: Vec<String>,
    /// The earlier task whose change or result it needs.
    pub because: String,
    /// The two tasks do not name the same thing, as with a package and its service.
    pub likely: bool,
    /// In place of `because`: what a plan from the record lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// It includes further tasks, which the plan did not come to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub includes: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rehearsal {
    /// Those that had a view.
    pub hosts: Vec<String>,
    /// Those that had none, or lost it, and were planned in check mode.
    pub fallbacks: Vec<Fallback>,
    /// The tasks that ran for real in a view.
    pub rehearsed: Vec<Note>,
    /// The tasks that stayed in check mode on a host with a view.
    pub checked: Vec<Note>,
    /// How many changed files are not shown, because they are noise or a package's own.
    pub left_out: u64,
}

impl Default for Unknown {
    fn default() -> Self {
        Self::Whole(false)
    }
}

impl FromIterator<UnknownTask> for Unknown {
    fn from_iter<T: IntoIterator<Item = UnknownTask>>(tasks: T) -> Self {
        Some(Vec::from_iter(tasks)).filter(|tasks| !tasks.is_empty()).map_or_else(Self::default, Self::Tasks)
    }
}

impl Unknown {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(true))
    }

    pub fn tasks(&self) -> &[UnknownTask] {
        if let Self::Tasks(tasks) = self { tasks } else { &[] }
    }
}
