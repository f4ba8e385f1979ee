//! `playgate.yml` as it is written. The doc comments here become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::discover::{Discover, Discovered};
use super::freeze::Window;
use super::playbook::Playbook;
use super::shared::Shared;
use super::targets::{Target, TargetsFrom};
use super::values::{Allowance, At, Duration, EnvName, Id, Image, List, Pattern, Prefix, Secret, Variable};
use super::yaml::{quotable, quotable_at};

pub type Playbooks = Shared<IndexMap<Id, Playbook>>;

/// The configuration of playgate. Paths are relative to this file.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "settings such as `inventory:` and `playbooks:`")]
#[schemars(!default, title = "playgate.yml")]
pub struct Settings {
    /// The version of this format. Default: 1.
    #[serde(deserialize_with = "quotable_at")]
    pub version: Option<At<u32>>,
    /// Ignored: a place to define YAML anchors.
    #[serde(rename = "anchors")]
    pub _anchors: Option<Shared<Value>>,
    /// Inventory files, folders or plugin configs. Default: Ansible's own settings.
    pub inventory: Option<At<List>>,
    /// The hosts, in place of an inventory.
    pub targets: Option<At<Shared<Vec<Target>>>>,
    /// The same, from a JSON file.
    pub targets_from: Option<At<TargetsFrom>>,
    /// Run Ansible in a container of this image, through docker or podman.
    pub image: Option<Image>,
    /// Galaxy requirements files; `[]` for none. Default: the usual places.
    pub requirements: Option<At<List>>,
    /// The branch that is applied. Default: the repository's default branch.
    pub branch: Option<String>,
    /// How long one playbook may take. Default: no limit.
    pub timeout: Option<Duration>,
    /// How much playgate speeds Ansible up. A setting that the project makes always wins. Default: safe.
    pub tuning: Option<Tuning>,
    /// With `tuning: safe`, keep one Python running on each host, which forks for each module. Default: true.
    #[serde(deserialize_with = "quotable")]
    pub resident_python: Option<bool>,
    /// What a merge request plans, and a merge applies. Default: all.
    pub scope: Option<Scope>,
    /// Omit where no key is needed.
    pub ssh: Option<At<Ssh>>,
    /// One Ansible Vault password, or a list of them, each with an `id`.
    pub vault_password: Option<List<Secret>>,
    /// The password that `become` asks for, where the inventory gives none.
    pub become_password: Option<Secret>,
    /// The same for the login of the plan key. Default: `become_password`.
    pub plan_become_password: Option<Secret>,
    /// Give Ansible a private HOME, no ansible.cfg, and only a base environment.
    #[serde(deserialize_with = "quotable")]
    pub isolate: Option<bool>,
    /// Variables that Ansible gets although it is isolated or playgate would withhold them.
    pub pass_env: Option<List<Pattern>>,
    /// Credentials without which a run skips, as it does without the SSH key.
    pub needs_env: Option<List<EnvName>>,
    /// Extra variables for every playbook.
    #[serde(default)]
    pub vars: Shared<IndexMap<Variable, Value>>,
    /// The top level's. `vars()` and `secret_vars()` give an environment's own over these.
    #[serde(skip)]
    pub inherited_vars: Shared<IndexMap<Variable, Value>>,
    /// Secret extra variables for every playbook.
    #[serde(default)]
    pub secret_vars: Shared<IndexMap<Variable, Secret>>,
    #[serde(skip)]
    pub inherited_secret_vars: Shared<IndexMap<Variable, Secret>>,
    /// In the order in which they run. Default: `site.yml` as the converge set.
    #[serde(default, deserialize_with = "placed")]
    pub playbooks: Option<Playbooks>,
    /// Turns folders into runbooks.
    pub discover: Option<At<List<Discover>>>,
    #[serde(skip)]
    pub discovered: Shared<Discovered>,
    /// Hold a lock on each host while changing it, so that no two runs overlap. Default: true.
    #[serde(deserialize_with = "quotable")]
    pub lock: Option<bool>,
    /// How long a run waits for another's locks. Default: 10m.
    pub lock_wait: Option<Duration>,
    /// In an environment: `playgate try` may apply an open request to it. It needs a key of its own.
    #[serde(deserialize_with = "quotable_at")]
    pub allow_try: Option<At<bool>>,
    /// How long a try holds its environment. Default: 24h.
    pub try_expiry: Option<Duration>,
    /// The times at which nothing is applied.
    pub freeze: Option<List<Window>>,
    /// In CI, keep a record of the hosts, and plan a request from it if its job has no key. Default: true.
    #[serde(deserialize_with = "quotable")]
    pub record: Option<bool>,
    /// Plan the merge base too, and label each change as caused by the request or already there.
    #[serde(deserialize_with = "quotable")]
    pub compare_base: Option<bool>,
    /// Make plans by running the tasks for real, in a view of each host that is thrown away. It needs root there.
    #[serde(deserialize_with = "quotable")]
    pub rehearse: Option<bool>,
    pub rehearsal: Option<Rehearsal>,
    /// Changes that are made on every run, and are accepted: they are no drift, and count for no limit.
    pub noise: Option<Patterns>,
    pub gate: Option<Gate>,
    pub report: Option<Reporting>,
    /// Each overrides the other keys.
    #[serde(default)]
    pub environments: Shared<IndexMap<Id, At<Settings>>>,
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
#[serde(default, deny_unknown_fields, expecting = "`max_mib:` and `ignore:`")]
#[schemars(!default)]
pub struct Rehearsal {
    /// The most of a host's memory that its view may fill with files, in MiB. Default: 2048.
    #[serde(deserialize_with = "quotable")]
    pub max_mib: Option<std::num::NonZeroU32>,
    /// Paths whose changes are noise, besides the built-in ones.
    pub ignore: Option<List<Pattern>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "SSH settings such as `credentials:`")]
#[schemars(!default)]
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
    /// The user to log in as with the plan key, whatever the inventory names. Default: as for an apply.
    pub plan_user: Option<String>,
    /// The only host keys to trust. Default: the job's own known_hosts files.
    pub known_hosts: Option<At<String>>,
    /// Accept any host key.
    #[serde(deserialize_with = "quotable")]
    pub insecure_ignore_host_key: Option<bool>,
}

fn placed<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Playbooks>, D::Error> {
    let all = Option::<IndexMap<Id, At<Playbook>>>::deserialize(from)?;
    Ok(all.map(|all| {
        all.into_iter()
            .map(|(id, At { value, line })| (id, Playbook { line, ..value }))
            .collect::<IndexMap<_, _>>()
            .into()
    }))
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "gate rules such as `fail_on_skip:`")]
#[schemars(!default)]
pub struct Gate {
    /// The modes in which a missing key fails the job.
    pub fail_on_skip: Option<List<Gated>>,
    /// A syntax error fails a merge request that has no key.
    #[serde(deserialize_with = "quotable")]
    pub keyless_syntax: Option<bool>,
    /// A task that is unknown until apply fails the plan.
    #[serde(deserialize_with = "quotable")]
    pub fail_on_unknown: Option<bool>,
    /// Failed hosts to tolerate. Default: 0.
    pub max_failed: Option<Allowance>,
    /// Unreachable hosts to tolerate. Default: 0.
    pub max_unreachable: Option<Allowance>,
    /// The most hosts that may change.
    pub max_changed: Option<Allowance>,
    /// Changes that may not be made.
    pub deny: Option<Patterns>,
    /// An apply stops before a change that nobody reviewed. Default: an automatic one does, by tasks and paths.
    /// With true, every apply does, by diffs too, and needs a reviewed plan.
    #[serde(deserialize_with = "quotable")]
    pub match_plan: Option<bool>,
    /// Refuse an automatic apply unless its merged request had this many approvals.
    #[serde(deserialize_with = "quotable")]
    pub approvals: Option<usize>,
    /// A request passes only once its last commit was tried in this environment without a failure.
    pub require_try: Option<At<Id>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gated {
    Plan,
    Apply,
    Drift,
}

/// Patterns for the names of tasks, and for the paths that they change.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "`tasks:` and `paths:`")]
pub struct Patterns {
    pub tasks: List<Pattern>,
    pub paths: List<Pattern>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "report settings such as `diffs:`")]
#[schemars(!default)]
pub struct Reporting {
    /// Show diffs. Default: true, unless the forge says that the repository is public.
    #[serde(deserialize_with = "quotable")]
    pub diffs: Option<bool>,
    /// Paths whose diffs are never shown, besides the built-in ones.
    pub hide: Option<List<Pattern>>,
    /// A Handlebars file that replaces the comment's template.
    pub template: Option<At<String>>,
    /// Handlebars files that each replace one named part of it.
    pub parts: Option<Shared<IndexMap<String, At<String>>>>,
    /// GitHub: the login that the token comments as, where the API will not say.
    pub author: Option<String>,
}

/// Fills the listed fields of `$own` from `$base` where they are unset. Every other field must be named under
/// `except`, so that a new key does not compile until it is decided whether environments inherit it.
macro_rules! inherit {
    ($own:expr, $base:expr, $kind:ident { $($field:ident),+ } except { $($other:ident),* }) => {
        let $kind { $($field,)+ $($other: _,)* } = $base;
        $($own.$field = $own.$field.take().or_else(|| $field.clone());)+
    };
}

impl Settings {
    pub fn default_playbooks() -> Playbooks {
        let path = At { value: "site.yml".into(), line: 0 };
        IndexMap::from([(Id("site".into()), Playbook { path, converge: true, ..Playbook::default() })]).into()
    }

    /// An environment's settings, with what it leaves out taken from the top level.
    pub fn over(mut self, base: &Self) -> Self {
        if let (Some(At { value: own, .. }), Some(At { value: base, .. })) = (&mut self.ssh, &base.ssh) {
            // Keys are inherited together: one environment's plan key is no use in another.
            if own.credentials.is_none() && own.key.is_none() {
                inherit!(own, base, Ssh { credentials, key, plan_credentials, plan_key }
                    except { user, plan_user, known_hosts, insecure_ignore_host_key });
            }
            inherit!(own, base, Ssh { user, plan_user, known_hosts, insecure_ignore_host_key }
                except { credentials, key, plan_credentials, plan_key });
        }
        if let (Some(own), Some(base)) = (&mut self.gate, &base.gate) {
            inherit!(own, base, Gate { fail_on_skip, fail_on_unknown, keyless_syntax, max_failed, max_unreachable,
                max_changed, deny, match_plan, approvals, require_try } except {});
        }
        if let (Some(own), Some(base)) = (&mut self.report, &base.report) {
            inherit!(own, base, Reporting { diffs, hide, template, parts, author } except {});
        }
        if let (Some(own), Some(base)) = (&mut self.rehearsal, &base.rehearsal) {
            inherit!(own, base, Rehearsal { max_mib, ignore } except {});
        }
        if self.inventory.is_none() && self.targets.is_none() && self.targets_from.is_none() {
            (self.inventory, self.targets) = (base.inventory.clone(), base.targets.clone());
            self.targets_from = base.targets_from.clone();
        }
        inherit!(self, base, Settings { image, requirements, branch, timeout, tuning, resident_python, scope, ssh,
            vault_password, become_password, plan_become_password, isolate, pass_env, needs_env, playbooks, discover,
            lock, lock_wait, try_expiry, freeze, record, compare_base, rehearse, rehearsal, noise, gate, report }
            except { inventory, targets, targets_from, vars, inherited_vars, secret_vars, inherited_secret_vars,
            version, _anchors, discovered, allow_try, environments });
        (self.inherited_vars, self.inherited_secret_vars) = (base.vars.clone(), base.secret_vars.clone());
        self
    }

    pub fn vars(&self) -> impl Iterator<Item = (&Variable, &Value)> {
        overlaid(&self.inherited_vars, &self.vars)
    }

    pub fn secret_vars(&self) -> impl Iterator<Item = (&Variable, &Secret)> {
        overlaid(&self.inherited_secret_vars, &self.secret_vars)
    }

    pub fn retain_secret_vars(&mut self, keep: impl Fn(&Secret) -> bool) {
        let kept = self
            .secret_vars()
            .filter(|(_, secret)| keep(secret))
            .map(|(name, secret)| (name.clone(), secret.clone()));
        (self.secret_vars, self.inherited_secret_vars) =
            (IndexMap::from_iter(kept).into(), Shared::default());
    }
}

fn overlaid<'a, T>(
    base: &'a IndexMap<Variable, T>,
    own: &'a IndexMap<Variable, T>,
) -> impl Iterator<Item = (&'a Variable, &'a T)> {
    base.iter().filter(|(name, _)| !own.contains_key(*name)).chain(own)
}
