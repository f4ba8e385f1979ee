//! What a run says of a request: without the key, and against the reviewed plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
pub struct PreviousPlan {
    pub commit: String,
    /// Changes by a task that had none on these hosts.
    pub added: Vec<Finding>,
    /// The task changed these hosts then too, but not in this way.
    pub altered: Vec<Finding>,
    /// The task no longer changes these hosts. Its name is empty if it no longer runs at all.
    pub dropped: Vec<Finding>,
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
