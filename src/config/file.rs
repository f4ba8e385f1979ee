//! `playgate.yml` as it is written. The doc comments here become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::inputs::Input;
use super::values::{Allowance, At, Duration, Id, List, Pattern, Prefix, Secret, Variable};

/// The configuration of playgate. Paths are relative to this file.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "settings such as `inventory:` and `playbooks:`")]
#[schemars(title = "playgate.yml")]
pub struct Settings {
    /// The version of this format. Default: 1.
    pub version: Option<At<u32>>,
    /// Ignored: a place to define YAML anchors.
    #[serde(rename = "anchors")]
    pub _anchors: Option<Value>,
    /// Inventory files, folders or plugin configs. Default: Ansible's own settings.
    pub inventory: Option<At<List>>,
    /// Galaxy requirements files; `[]` for none. Default: the usual places.
    pub requirements: Option<At<List>>,
    /// The branch that is applied. Default: the repository's default branch.
    pub branch: Option<String>,
    /// How long one playbook may take. Default: no limit.
    pub timeout: Option<Duration>,
    /// How much playgate speeds Ansible up. A setting that the project makes always wins. Default: safe.
    pub tuning: Option<Tuning>,
    /// What a merge request plans. Default: all.
    pub scope: Option<Scope>,
    /// Omit where no key is needed.
    pub ssh: Option<At<Ssh>>,
    /// One Ansible Vault password, or a list of them, each with an `id`.
    pub vault_password: Option<List<Secret>>,
    /// Give Ansible a private HOME, no ansible.cfg, and only a base environment.
    pub isolate: Option<bool>,
    /// Variables that Ansible gets although it is isolated or playgate would withhold them.
    pub pass_env: Option<List<Pattern>>,
    /// Extra variables for every playbook.
    #[serde(default)]
    pub vars: IndexMap<Variable, Value>,
    /// Secret extra variables for every playbook.
    #[serde(default)]
    pub secret_vars: IndexMap<Variable, Secret>,
    /// In the order in which they run. Default: `site.yml` as the converge set.
    pub playbooks: Option<IndexMap<Id, Playbook>>,
    /// Plan the merge base too, and label each change as caused by the request or already there.
    pub compare_base: Option<bool>,
    pub gate: Option<Gate>,
    pub report: Option<Reporting>,
    /// Each overrides the other keys.
    #[serde(default)]
    pub environments: IndexMap<Id, At<Settings>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tuning {
    Off,
    #[default]
    Safe,
    /// The same, with the Mitogen strategy.
    Mitogen,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    All,
    /// Only the playbooks and hosts that its changed files can reach.
    Affected,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "SSH settings such as `credentials:`")]
pub struct Ssh {
    /// `FLEET` reads FLEET_SSH_KEY or FLEET_SSH_KEY_B64, and FLEET_SSH_KEY_PASSPHRASE.
    pub credentials: Option<Prefix>,
    /// A less privileged key that plans prefer.
    pub plan_credentials: Option<Prefix>,
    /// The key as a secret, such as an age file in the repository.
    pub key: Option<Secret>,
    /// The same for plans.
    pub plan_key: Option<Secret>,
    /// The user to log in as, where the inventory names none.
    pub user: Option<String>,
    /// The user to log in as with the plan key. Default: `user`.
    pub plan_user: Option<String>,
    /// The only host keys to trust. Default: the job's own known_hosts files.
    pub known_hosts: Option<At<String>>,
    /// Accept any host key.
    pub insecure_ignore_host_key: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a playbook's settings, such as `{path: site.yml, converge: true}`")]
pub struct Playbook {
    pub path: At<String>,
    pub description: Option<String>,
    /// Part of the set that `plan` and `apply` run. Default: false, which makes it a runbook.
    #[serde(default)]
    pub converge: bool,
    /// False: a failure only warns. Default: true.
    pub required: Option<bool>,
    /// What a plan does with a playbook that check mode cannot pass. Default: block.
    pub plan: Option<PlanPolicy>,
    /// Limit it to these inventory groups.
    pub groups: Option<At<List>>,
    pub inventory: Option<At<List>>,
    pub timeout: Option<Duration>,
    pub tags: Option<List>,
    pub skip_tags: Option<List>,
    pub forks: Option<std::num::NonZeroU32>,
    #[serde(rename = "become")]
    pub escalate: Option<bool>,
    /// It is fine for no host or task to match.
    #[serde(default)]
    pub allow_empty: bool,
    /// How often to try hosts again that were only unreachable.
    #[serde(default)]
    pub retries: u8,
    #[serde(default)]
    pub vars: IndexMap<Variable, Value>,
    /// Files of extra variables, vaulted or not.
    pub vars_files: Option<At<List>>,
    #[serde(default)]
    pub secret_vars: IndexMap<Variable, Secret>,
    /// What `run` accepts with `-e`.
    #[serde(default)]
    pub inputs: IndexMap<Variable, At<Option<Input>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanPolicy {
    /// A failed task fails the plan.
    Block,
    /// A failed task only warns. An unreachable host or a syntax error still fails the plan.
    Warn,
    /// Leave it out of plans.
    Skip,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "gate rules such as `fail_on_skip:`")]
pub struct Gate {
    /// The modes in which a missing key fails the job.
    pub fail_on_skip: Option<List<Gated>>,
    /// A syntax error fails a merge request that has no key.
    pub keyless_syntax: Option<bool>,
    /// Failed hosts to tolerate. Default: 0.
    pub max_failed: Option<Allowance>,
    /// Unreachable hosts to tolerate. Default: 0.
    pub max_unreachable: Option<Allowance>,
    /// The most hosts that may change.
    pub max_changed: Option<Allowance>,
    /// Changes that may not be made.
    pub deny: Option<Deny>,
    /// Refuse an apply that would make a change that nobody reviewed.
    pub match_plan: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gated {
    Plan,
    Apply,
    Drift,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "`tasks:` and `paths:`")]
pub struct Deny {
    pub tasks: List<Pattern>,
    pub paths: List<Pattern>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "report settings such as `diffs:`")]
pub struct Reporting {
    /// Show diffs. Default: true, unless the forge says that the repository is public.
    pub diffs: Option<bool>,
    /// Paths whose diffs are never shown, besides the built-in ones.
    pub hide: Option<List<Pattern>>,
    /// A Handlebars file that replaces the comment's template.
    pub template: Option<At<String>>,
    /// Handlebars files that each replace one named part of it.
    pub parts: Option<IndexMap<String, At<String>>>,
    /// GitHub: the login that the token comments as, where the API will not say.
    pub author: Option<String>,
}

macro_rules! inherit {
    ($own:expr, $base:expr; $($field:ident),+) => {
        $($own.$field = $own.$field.take().or_else(|| $base.$field.clone());)+
    };
}

impl Settings {
    /// An environment's settings, with what it leaves out taken from the top level.
    pub fn over(mut self, base: &Self) -> Self {
        if let (Some(At { value: own, .. }), Some(base)) = (&mut self.ssh, &base.ssh) {
            // Keys are inherited together: one environment's plan key is no use in another.
            if own.credentials.is_none() && own.key.is_none() {
                inherit!(own, base; credentials, key, plan_credentials, plan_key);
            }
            inherit!(own, base; user, plan_user, known_hosts, insecure_ignore_host_key);
        }
        if let (Some(own), Some(base)) = (&mut self.gate, &base.gate) {
            inherit!(own, base; fail_on_skip, keyless_syntax, max_failed, max_unreachable, max_changed, deny, match_plan);
        }
        if let (Some(own), Some(base)) = (&mut self.report, &base.report) {
            inherit!(own, base; diffs, hide, template, parts, author);
        }
        inherit!(self, base; inventory, requirements, branch, timeout, ssh, vault_password, isolate, pass_env);
        inherit!(self, base; playbooks, tuning, scope, compare_base, gate, report);
        self.vars = base.vars.clone().into_iter().chain(self.vars).collect();
        self.secret_vars = base.secret_vars.clone().into_iter().chain(self.secret_vars).collect();
        self
    }
}
