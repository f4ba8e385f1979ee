//! One of a playbook's `steps`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::shared::Shared;
use super::targets::{Target, TargetsFrom};
use super::values::{At, Duration, Id, Image, List, PlanPolicy, Secret, Variable};
use super::yaml::quotable;

/// Exactly one of `path` and `wait_for_ssh`. What it leaves out is the playbook's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a step, such as `{path: create.yml}`")]
pub struct Step {
    /// For the report. Default: its number and its file's name.
    pub name: Option<Id>,
    pub path: Option<At<String>>,
    pub wait_for_ssh: Option<Wait>,
    /// It may be a file that an earlier step writes.
    pub inventory: Option<At<List>>,
    pub targets: Option<At<Shared<Vec<Target>>>>,
    pub targets_from: Option<At<TargetsFrom>>,
    /// Trust the key of a host that is not known yet, in this step and the rest of the run.
    #[serde(deserialize_with = "quotable")]
    pub accept_new_host_keys: bool,
    pub image: Option<Image>,
    pub plan: Option<PlanPolicy>,
    pub groups: Option<At<List>>,
    pub timeout: Option<Duration>,
    pub tags: Option<List>,
    pub skip_tags: Option<List>,
    #[serde(deserialize_with = "quotable")]
    pub forks: Option<std::num::NonZeroU32>,
    #[serde(rename = "become", deserialize_with = "quotable")]
    pub escalate: Option<bool>,
    #[serde(deserialize_with = "quotable")]
    pub allow_empty: Option<bool>,
    #[serde(deserialize_with = "quotable")]
    pub retries: Option<u8>,
    pub vars: IndexMap<Variable, Value>,
    pub vars_files: Option<At<List>>,
    pub secret_vars: IndexMap<Variable, Secret>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "`inventory:` and `timeout:`")]
pub struct Wait {
    pub inventory: Option<At<List>>,
    /// Default: 5m.
    pub timeout: Option<Duration>,
    /// The same as on the step.
    #[serde(deserialize_with = "quotable")]
    pub accept_new_host_keys: bool,
}

impl Step {
    pub fn accepts_new_host_keys(&self) -> bool {
        self.accept_new_host_keys || self.wait_for_ssh.as_ref().is_some_and(|wait| wait.accept_new_host_keys)
    }

    /// `at` counts from 0.
    pub fn label(&self, at: usize) -> String {
        let stem = self.path.as_ref().and_then(|path| std::path::Path::new(&path.value).file_stem());
        let stem = stem.map_or("wait_for_ssh".into(), |stem| stem.to_string_lossy());
        self.name.as_ref().map_or_else(|| format!("{}-{stem}", at + 1), |name| name.0.clone())
    }
}
