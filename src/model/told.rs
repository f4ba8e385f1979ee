//! What `python/controller/record` sends. Nothing in it is masked yet.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::report::Managed;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    /// The patch that sends the next six has taken effect.
    Listens {},
    Answer {
        host: String,
        /// Where the task is written, after its play and the includes around it.
        at: String,
        /// Its arguments and environment, if the answer has a result.
        asked: String,
        /// The folder of its role.
        role: Option<PathBuf>,
        answer: Answer,
    },
    Facts {
        host: String,
        facts: Box<RawValue>,
    },
    Packages {
        host: String,
        names: Box<RawValue>,
    },
    Lookup {
        host: String,
        asked: String,
        value: Value,
    },
    VaultShape {
        file: String,
        digest: String,
        shape: Value,
    },
    /// What a script or a plugin has added to the inventory.
    Inventory {
        source: String,
        hosts: BTreeMap<String, Value>,
        groups: BTreeMap<String, Value>,
    },
    /// A replay cannot start, for the record has no such dynamic inventory.
    Lacks {
        inventory: String,
    },
    /// A replay cannot read the request's edit of this file, which these hosts or this task use.
    Unread {
        file: String,
        hosts: Vec<String>,
        task: Option<String>,
    },
    Manages {
        host: String,
        task: String,
        /// By `no_log`.
        hidden: bool,
        things: Vec<Thing>,
    },
    /// The request asks this host something that the base does not, or may.
    Differs {
        host: String,
    },
    /// A task of this host's reads another host, or acts for one.
    Crosses {},
    /// A replay cannot tell what this task manages or, with none, which tasks the host has.
    Undecided {
        host: String,
        task: Option<String>,
    },
}

/// What a host answered to one execution of a task. Records store it: only add fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub module: String,
    /// Which of the task's turns on the host this is, and which item of its loop.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub index: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// Empty if the task did not get to its action.
    #[serde(skip_serializing_if = "is_default")]
    pub flags: Vec<String>,
    /// How each of its conditions went, by its keyword and position.
    #[serde(skip_serializing_if = "is_default")]
    pub ways: BTreeMap<String, bool>,
    /// A file's owner, group and mode.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
    /// Only for a task that registers its result, or gives facts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<RawValue>>,
    /// After `failed_when`, and before `ignore_errors` or a rescue.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: bool,
    /// The check run carried on past it.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: bool,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Deserialize)]
pub struct Thing {
    pub kind: Managed,
    /// A path, so that what is gone takes all below it along.
    pub id: String,
    pub name: String,
    pub state: State,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Kept,
    Gone,
    /// The task manages a part of it.
    Edited,
}
