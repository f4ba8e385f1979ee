//! How a host ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ansible's usual name for the machine that it runs on.
pub const CONTROL_NODE: &str = "localhost";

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
    /// It is the machine that Ansible runs on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub control_node: bool,
}

impl Host {
    /// The first release's reports only have the name to go by.
    pub fn is_control_node(&self) -> bool {
        self.control_node || self.name == CONTROL_NODE
    }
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

impl HostStatus {
    pub fn converged(self) -> bool {
        self >= Self::Changed
    }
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
