//! Who ran what, where, and on which part of the fleet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// Set by `playgate try`.
    #[serde(rename = "try", skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// What was planned or applied.
    pub release: Option<Release>,
    /// Its inputs or its event's payload, with secrets masked.
    pub inputs: BTreeMap<String, String>,
    /// The arguments that narrowed the run, such as `--limit web`.
    pub scope: Option<String>,
    /// Those of them that choose by tags, each as a word.
    pub tag_arguments: Vec<String>,
    /// The arguments that made the run differ from the config: `-e`, without its values, `-i` and `--start-at-task`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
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
pub struct Trial {
    pub request: u64,
    /// The run ends that request's hold on the environment.
    pub frees: bool,
    /// Until when the environment is held for it.
    pub held_until: Option<String>,
    /// `gate.require_try` names this environment.
    pub required: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub commit: Option<String>,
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
    /// How many hosts were divided. An allowance such as `20%` is a share of these.
    pub hosts: usize,
    /// The allowances that it ran under, for a `merge` in a job that has no config.
    pub gate: Option<Allowances>,
    /// Those of its warnings that hold for the whole run too. The gate's own are given anew by `merge`.
    pub warnings: Option<Vec<String>>,
}

/// As `gate` in the config has them.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allowances {
    pub max_failed: Option<String>,
    pub max_unreachable: Option<String>,
    pub max_changed: Option<String>,
    pub fail_on_unknown: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    #[default]
    Gitlab,
    Github,
}

impl Forge {
    pub fn name(self) -> &'static str {
        if self == Self::Gitlab { "GitLab" } else { "GitHub" }
    }
}
