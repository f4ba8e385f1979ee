//! `playgate.yml`, parsed and checked, and the projects that it describes.

pub mod bundle;
pub mod data;
pub mod discover;
mod discovery;
pub mod feed;
pub mod file;
pub mod freeze;
pub mod inputs;
pub mod rollout;
mod rules;
pub mod shared;
pub mod step;
pub mod targets;
mod tries;
pub mod values;
pub mod yaml;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::config::shared::Shared;
use crate::error::{Error, Result};
use crate::text::suggestion;
use file::{Gate, Playbook, Reporting, Settings, Ssh};
use targets::{Target, TargetsFrom};
use values::{At, Id, List, Secret};

pub const VERSION: u32 = 1;
/// Each is held against each of the others.
const MAX_ENVIRONMENTS: usize = 1000;

pub struct Config {
    /// The file's name, for messages.
    pub name: String,
    /// The folder that its paths are relative to, and in which Ansible runs.
    pub root: PathBuf,
    top: Settings,
    /// The environments, each with what it inherits.
    resolved: Vec<(Id, Settings)>,
    /// The repository's, where that is known.
    pub default_branch: Option<String>,
}

/// The settings of one environment, or of the top level.
#[derive(Debug, Clone)]
pub struct Project {
    pub environment: Option<String>,
    pub config_name: String,
    pub root: PathBuf,
    pub settings: Settings,
    pub playbooks: file::Playbooks,
    pub gate: Gate,
    pub report: Reporting,
    /// From `-i`. It takes the place of every source of hosts that the config names.
    pub typed_inventory: Option<At<List>>,
}

/// Where a playbook's hosts come from.
#[derive(Clone, Copy)]
pub enum Hosts<'a> {
    Inventory(&'a At<List>),
    Targets(&'a At<Shared<Vec<Target>>>),
    TargetsFrom(&'a At<TargetsFrom>),
}

impl Config {
    pub fn parse(name: &str, root: PathBuf, bytes: &[u8]) -> Result<Self> {
        match Self::salvage(name, root, bytes) {
            (Some(config), problems) if problems.is_empty() => Ok(config),
            (_, problems) => Err(Error::usage(problems.join("\n"))),
        }
    }

    /// Every problem, and what is left of the config without the entries at fault.
    pub fn salvage(name: &str, root: PathBuf, bytes: &[u8]) -> (Option<Self>, Vec<String>) {
        let (top, mut problems) = yaml::salvage::<Settings>(name, bytes);
        if top.as_ref().is_some_and(|top| top.environments.len() > MAX_ENVIRONMENTS) {
            return (
                None,
                vec![format!(
                    "{name} has more than {MAX_ENVIRONMENTS} environments. Divide them over several configs."
                )],
            );
        }
        let mut found = IndexSet::new();
        let config = top.map(|mut top| {
            let inherit = |(id, own): (&Id, &At<Settings>)| (id.clone(), own.value.clone().over(&top));
            let mut resolved: Vec<_> = top.environments.iter().map(inherit).collect();
            found.extend(discovery::expand(&root, &mut top));
            for ((_, settings), own) in resolved.iter_mut().zip(top.environments.values()) {
                match own.playbooks.is_none() && own.discover.is_none() {
                    true => {
                        (settings.playbooks, settings.discovered) =
                            (top.playbooks.clone(), top.discovered.clone())
                    }
                    false => found.extend(discovery::expand(&root, settings)),
                }
            }
            Self { name: name.into(), root, top, resolved, default_branch: None }
        });
        problems.extend(found.iter().map(|(line, text)| format!("{name}:{line}: {text}")));
        if let Some(config) = config.as_ref().filter(|_| problems.is_empty()) {
            let between_fields: IndexSet<String> =
                config.projects().iter().flat_map(rules::problems).collect();
            problems.extend(
                config.own_problems().into_iter().chain(between_fields).chain(tries::problems(config)),
            );
        }
        (config, problems)
    }

    pub fn projects(&self) -> Vec<Project> {
        self.top_level().into_iter().chain(self.environments()).collect()
    }

    fn own_problems(&self) -> Vec<String> {
        let name = &self.name;
        let newer = self.top.version.iter().filter(|version| version.value != VERSION).map(|version| {
            format!(
                "{name}:{}: this playgate reads version {VERSION}, not {}. Upgrade it.",
                version.line, version.value
            )
        });
        let nested = self.top.environments.values().filter(|own| !own.environments.is_empty());
        newer
            .chain(nested.map(|own| format!("{name}:{}: environments do not nest. Move them up.", own.line)))
            .collect()
    }

    fn project(&self, environment: Option<&Id>, settings: Settings) -> Project {
        Project {
            environment: environment.map(|id| id.0.clone()),
            config_name: self.name.clone(),
            root: self.root.clone(),
            playbooks: settings.playbooks.clone().unwrap_or_else(Settings::default_playbooks),
            gate: settings.gate.clone().unwrap_or_default(),
            report: settings.report.clone().unwrap_or_default(),
            typed_inventory: None,
            settings,
        }
    }

    pub fn environments(&self) -> Vec<Project> {
        self.resolved.iter().map(|(id, settings)| self.project(Some(id), settings.clone())).collect()
    }

    /// The top level, unless it only holds defaults: an environment has the same inventory or, where the top
    /// level names no hosts, its branch. Ansible's own inventory may then be that of all environments at once.
    pub fn top_level(&self) -> Option<Project> {
        let Settings { inventory, targets, targets_from, branch, .. } = &self.top;
        let names_hosts = inventory.is_some() || targets.is_some() || targets_from.is_some();
        let branch = branch.as_ref().or(self.default_branch.as_ref()).filter(|_| !names_hosts);
        let is_taken =
            branch.is_some() && self.top.environments.values().any(|own| own.branch.as_ref() == branch);
        let only_defaults = is_taken || self.resolved.iter().any(|(_, own)| self.has_top_inventory(own));
        (!only_defaults).then(|| self.project(None, self.top.clone()))
    }

    /// The project that `--env` names or, without it, the only one that can be meant.
    pub fn select(&self, environment: Option<&str>) -> Result<Project> {
        let known = || self.top.environments.keys();
        let mut all = self.environments();
        match environment {
            Some(name) => {
                all.into_iter().find(|own| own.environment.as_deref() == Some(name)).ok_or_else(|| {
                    Error::usage(format!(
                        "{} has no environment `{name}`. {}",
                        self.name,
                        suggestion(name, known())
                    ))
                })
            }
            None => self.top_level().or_else(|| all.pop().filter(|_| all.is_empty())).ok_or_else(|| {
                Error::usage(format!("say which environment with `--env`. {}", suggestion("", known())))
            }),
        }
    }

    /// The projects that are applied from `branch`, in declared order.
    pub fn applied_from(&self, branch: &str, default_branch: Option<&str>) -> Vec<Project> {
        let named = self.resolved.iter().zip(self.top.environments.values());
        let project = |((id, settings), _): (&(Id, Settings), _)| self.project(Some(id), settings.clone());
        let (by_name, others): (Vec<_>, Vec<_>) =
            named.partition(|(_, own)| own.branch.as_deref() == Some(branch));
        if !by_name.is_empty() {
            return by_name.into_iter().map(project).collect();
        }
        // One with neither a branch nor an inventory of its own is the top level under a name.
        // With its own inventory and no branch, it is only ever chosen by `--env`.
        let stand_ins = others
            .into_iter()
            .filter(|((_, settings), own)| own.branch.is_none() && self.has_top_inventory(settings));
        let tops = self.top_level().into_iter().chain(stand_ins.map(project));
        tops.filter(|top| top.branch(default_branch) == Some(branch)).collect()
    }

    /// The projects that some branch applies, in the order of their branches and then as declared.
    pub fn deployed(&self, default_branch: &str) -> Vec<Project> {
        let (all, default) = (self.projects(), Some(default_branch));
        let branches = IndexSet::<_>::from_iter(all.iter().filter_map(|project| project.branch(default)));
        branches.into_iter().flat_map(|branch| self.applied_from(branch, default)).collect()
    }

    pub fn open_to_tries(&self) -> Vec<Project> {
        self.environments().into_iter().filter(Project::allows_tries).collect()
    }

    fn has_top_inventory(&self, own: &Settings) -> bool {
        let inventory = |settings: &Settings| {
            let Settings { inventory, targets, targets_from, .. } = settings;
            (
                inventory.clone().map(|at| at.value.0),
                targets.clone().map(|at| at.value),
                targets_from.clone().map(|at| at.value),
            )
        };
        inventory(own) == inventory(&self.top)
    }

    /// Which branch applies what, for someone who expected this one to.
    pub fn branches(&self) -> String {
        let branch = |(id, own): (&Id, &At<Settings>)| {
            format!(
                "`{}` from {}",
                id.0,
                own.branch.as_ref().map_or("no branch".into(), |name| format!("`{name}`"))
            )
        };
        self.top.environments.iter().map(branch).collect::<Vec<_>>().join(", ")
    }

    pub fn has_environments(&self) -> bool {
        !self.top.environments.is_empty()
    }

    pub fn names_a_branch(&self) -> bool {
        self.top.environments.values().any(|own| own.branch.is_some())
    }

    /// Every variable that holds a key or secret of any environment.
    pub fn secret_variables(&self) -> Vec<String> {
        let top = self.project(None, self.top.clone());
        let mut names = IndexSet::new();
        for project in self.environments().iter().chain([&top]) {
            names.extend(project.secrets().filter_map(Secret::variable).map(String::from));
            for prefix in
                project.ssh().into_iter().flat_map(|ssh| [&ssh.credentials, &ssh.plan_credentials]).flatten()
            {
                names.extend(["", "_B64", "_PASSPHRASE"].map(|end| format!("{}_SSH_KEY{end}", prefix.0)));
            }
        }
        names.into_iter().collect()
    }
}

impl Project {
    pub fn ssh(&self) -> Option<&Ssh> {
        self.settings.ssh.as_deref()
    }

    pub fn branch<'a>(&'a self, default_branch: Option<&'a str>) -> Option<&'a str> {
        self.settings.branch.as_deref().or(default_branch)
    }

    pub fn allows_tries(&self) -> bool {
        self.environment.is_some() && self.settings.allow_try.as_ref().is_some_and(|allowed| allowed.value)
    }

    /// "playgate.yml:12", to begin a message with.
    pub fn place(&self, line: u64) -> String {
        if line == 0 { self.config_name.clone() } else { format!("{}:{line}", self.config_name) }
    }

    /// The playbook's own, or else the project's.
    pub fn hosts<'a>(&'a self, playbook: &'a Playbook) -> Option<Hosts<'a>> {
        let (own, shared) = (playbook, &self.settings);
        let levels = [
            (&self.typed_inventory, &None, &None),
            (&own.inventory, &own.targets, &own.targets_from),
            (&shared.inventory, &shared.targets, &shared.targets_from),
        ];
        levels.into_iter().find_map(|(inventory, targets, from)| {
            let listed = targets.as_ref().map(Hosts::Targets).or(from.as_ref().map(Hosts::TargetsFrom));
            inventory.as_ref().map(Hosts::Inventory).or(listed)
        })
    }

    pub fn image<'a>(&'a self, playbook: &'a Playbook) -> Option<&'a str> {
        playbook.image.as_ref().or(self.settings.image.as_ref()).map(|image| image.0.as_str())
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join(Path::new(&self.config_name).file_name().unwrap_or_default())
    }

    pub fn timeout(&self, playbook: &Playbook) -> Option<std::time::Duration> {
        playbook.timeout.or(self.settings.timeout).map(|limit| limit.0)
    }

    /// The project's, then the playbook's own.
    pub fn secret_vars<'a>(&'a self, playbook: &'a Playbook) -> impl Iterator<Item = (&'a str, &'a Secret)> {
        let shared =
            self.settings.secret_vars().filter(|(name, _)| !playbook.secret_vars.contains_key(*name));
        shared.chain(&playbook.secret_vars).map(|(name, secret)| (name.as_ref(), secret))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let keys = self.ssh().into_iter().flat_map(|ssh| [&ssh.key, &ssh.plan_key]).flatten();
        let escalation = self.settings.become_password.iter().chain(&self.settings.plan_become_password);
        keys.chain(escalation).chain(self.other_secrets())
    }

    /// Those that are not part of a login.
    pub fn other_secrets(&self) -> impl Iterator<Item = &Secret> {
        let vault = self.settings.vault_password.iter().flat_map(|list| list.iter());
        let own = self.playbooks.values().flat_map(|playbook| {
            let steps = playbook.steps.iter().flat_map(|steps| steps.iter());
            let token = playbook.bundle.iter().flat_map(|bundle| &bundle.token);
            playbook.secret_vars.values().chain(steps.flat_map(|step| step.secret_vars.values())).chain(token)
        });
        vault.chain(self.settings.secret_vars().map(|(_, secret)| secret)).chain(own)
    }

    /// Every variable that a `needs_env` names.
    pub fn credentials(&self) -> Vec<String> {
        self.needs(self.playbooks.values())
    }

    /// The variables without which these playbooks cannot run.
    pub fn needs<'a>(&'a self, playbooks: impl Iterator<Item = &'a Playbook>) -> Vec<String> {
        let lists = self.settings.needs_env.iter().chain(playbooks.flat_map(|playbook| &playbook.needs_env));
        let names: IndexSet<&String> = lists.flat_map(|list| list.iter()).map(|name| &name.0).collect();
        names.into_iter().cloned().collect()
    }

    /// The window that holds `now`, and the end of the freeze as messages show it.
    pub fn freeze(&self, now: jiff::Timestamp) -> Option<(&freeze::Window, String)> {
        freeze::active(self.settings.freeze.as_ref()?, now)
    }

    /// The events that `trigger` knows.
    pub fn events(&self) -> IndexSet<String> {
        self.playbooks.values().flat_map(Playbook::events).filter(|event| !Hook::is_one(event)).collect()
    }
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
