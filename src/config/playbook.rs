//! One entry of `playbooks`. The doc comments on its fields become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::bundle::Bundle;
use super::feed::Feed;
use super::inputs::Inputs;
use super::rollout::Rollout;
use super::shared::Shared;
use super::step::Step;
use super::targets::{Target, TargetsFrom};
use super::values::{At, Duration, EnvName, Image, List, PlanPolicy, Secret, Variable};
use super::yaml::quotable;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a playbook's settings, such as `{path: site.yml, converge: true}`"
)]
#[schemars(!default)]
pub struct Playbook {
    /// Where it is declared.
    #[serde(skip)]
    pub line: u64,
    /// Empty for one with `steps`.
    #[serde(default)]
    #[schemars(with = "Option<String>", description = "The playbook's file.")]
    pub path: At<String>,
    /// In place of `path`: playbooks and waits, in order.
    pub steps: Option<At<Vec<At<Step>>>>,
    /// Take the project from an archive.
    pub bundle: Option<At<Bundle>>,
    pub image: Option<Image>,
    /// The events that run it: `before_apply`, `after_apply`, `on_failure`, or any name for `trigger`.
    pub on: Option<At<List>>,
    pub description: Option<String>,
    /// Part of the set that `plan` and `apply` run. Default: false, which makes it a runbook.
    #[serde(default, deserialize_with = "quotable")]
    pub converge: bool,
    /// False: a failure only warns. Default: true.
    #[serde(deserialize_with = "quotable")]
    pub required: Option<bool>,
    /// What a plan does with a playbook that check mode cannot pass. Default: block.
    pub plan: Option<PlanPolicy>,
    /// Whether its plans are rehearsed. It wins over the top level and over `--rehearse`.
    #[serde(deserialize_with = "quotable")]
    pub rehearse: Option<bool>,
    /// Limit it to these inventory groups.
    pub groups: Option<At<List>>,
    pub inventory: Option<At<List>>,
    pub targets: Option<At<Shared<Vec<Target>>>>,
    pub targets_from: Option<At<TargetsFrom>>,
    pub timeout: Option<Duration>,
    pub tags: Option<List>,
    pub skip_tags: Option<List>,
    #[serde(deserialize_with = "quotable")]
    pub forks: Option<std::num::NonZeroU32>,
    #[serde(rename = "become", deserialize_with = "quotable")]
    pub escalate: Option<bool>,
    /// It is fine for no host or task to match.
    #[serde(default, deserialize_with = "quotable")]
    pub allow_empty: bool,
    /// How often to try hosts again that were only unreachable.
    #[serde(default, deserialize_with = "quotable")]
    pub retries: u8,
    #[serde(default)]
    pub vars: IndexMap<Variable, Value>,
    /// Files of extra variables, vaulted or not.
    pub vars_files: Option<At<List>>,
    #[serde(default)]
    pub secret_vars: IndexMap<Variable, Secret>,
    /// What `run` accepts with `-e`.
    #[serde(default)]
    pub inputs: Inputs,
    /// Extra variables from an earlier playbook's outputs, a stored report or a JSON file.
    pub vars_from: Option<At<List<Feed>>>,
    /// Further credentials without which a run skips.
    pub needs_env: Option<List<EnvName>>,
    pub expect: Option<Expectation>,
    /// Apply it in waves.
    pub rollout: Option<At<Rollout>>,
    /// Runs when the rollout fails, on the hosts that it touched.
    pub rollback_playbook: Option<At<String>>,
    /// Record the release on each host, for `status` and `rollback`.
    #[serde(deserialize_with = "quotable")]
    pub release_marker: Option<bool>,
    /// It may use host variables. Default: `/var/lib/playgate`.
    pub release_marker_dir: Option<String>,
}

impl Playbook {
    pub fn group_names(&self) -> Vec<String> {
        self.groups.as_ref().map_or(Vec::new(), |groups| groups.words())
    }

    pub fn answers(&self, event: &str) -> bool {
        self.events().iter().any(|own| own == event)
    }

    pub fn events(&self) -> Vec<String> {
        self.on.as_ref().map_or(Vec::new(), |events| events.words())
    }

    /// An apply runs it by itself.
    pub fn is_hook(&self) -> bool {
        self.events().iter().any(|event| Hook::is_one(event))
    }

    pub fn rolls_out(&self) -> bool {
        self.rollout.is_some() || self.rollback_playbook.is_some()
    }

    pub fn has_release_marker(&self) -> bool {
        self.release_marker == Some(true)
    }

    /// One of its steps, as a playbook of its own.
    pub fn of_step(&self, step: &Step) -> Self {
        let (step, mut own) = (step.clone(), self.clone());
        let inventory = step.wait_for_ssh.and_then(|wait| wait.inventory).or(step.inventory);
        if inventory.is_some() || step.targets.is_some() || step.targets_from.is_some() {
            (own.inventory, own.targets, own.targets_from) = (inventory, step.targets, step.targets_from);
        }
        own.vars.extend(step.vars);
        own.secret_vars.extend(step.secret_vars);
        Self {
            path: step.path.unwrap_or_default(),
            steps: None,
            image: step.image.or(own.image),
            plan: step.plan.or(own.plan),
            groups: step.groups.or(own.groups),
            timeout: step.timeout.or(own.timeout),
            tags: step.tags.or(own.tags),
            skip_tags: step.skip_tags.or(own.skip_tags),
            forks: step.forks.or(own.forks),
            escalate: step.escalate.or(own.escalate),
            allow_empty: step.allow_empty.unwrap_or(own.allow_empty),
            retries: step.retries.unwrap_or(own.retries),
            vars_files: step.vars_files.or(own.vars_files),
            ..own
        }
    }

    /// The playbooks whose outputs it takes.
    pub fn providers(&self) -> Vec<String> {
        let feeds = self.vars_from.iter().flat_map(|feeds| feeds.iter());
        feeds.filter_map(|feed| if let Feed::Playbook(id) = feed { Some(id.clone()) } else { None }).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    /// A plan in which it would change anything fails.
    NoChanges,
}

/// The events that an apply fires by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    BeforeApply,
    AfterApply,
    OnFailure,
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::BeforeApply, Self::AfterApply, Self::OnFailure];

    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeApply => "before_apply",
            Self::AfterApply => "after_apply",
            Self::OnFailure => "on_failure",
        }
    }

    pub fn is_one(event: &str) -> bool {
        Self::ALL.iter().any(|hook| hook.name() == event)
    }
}
