//! `playgate.yml`, parsed and checked, and the projects that it describes.

pub mod bundle;
pub mod data;
pub mod discover;
mod discovery;
pub mod feed;
pub mod file;
pub mod freeze;
pub mod inputs;
mod playbook;
mod project;
pub mod rollout;
mod rules;
pub mod shared;
pub mod step;
pub mod targets;
mod tries;
pub mod values;
pub mod yaml;

use std::path::PathBuf;

use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::text::suggestion;
use file::Settings;
pub use playbook::{Expectation, Hook, Playbook};
pub use project::{Hosts, Project};
use values::{At, Id, Secret};

pub const VERSION: u32 = 1;
/// A limit, because each environment is compared with each of the others.
const MAX_ENVIRONMENTS: usize = 1000;

pub struct Config {
    /// The file's name, for messages.
    pub name: String,
    /// The folder that its paths are relative to, and in which Ansible runs.
    pub root: PathBuf,
    top: Settings,
    /// The environments, each with what it inherits.
    resolved: Vec<(Id, Settings)>,
    /// The repository's default branch, where that is known.
    pub default_branch: Option<String>,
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
            let projects = config.projects();
            problems.extend(config.own_problems());
            problems.extend(IndexSet::<_>::from_iter(projects.iter().flat_map(rules::problems)));
            problems.extend(tries::problems(name, &config.top, &projects));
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
        let Some(name) = environment else {
            return self.top_level().or_else(|| all.pop().filter(|_| all.is_empty())).ok_or_else(|| {
                Error::usage(format!("say which environment with `--env`. {}", suggestion("", known())))
            });
        };
        all.into_iter().find(|own| own.environment.as_deref() == Some(name)).ok_or_else(|| {
            Error::usage(format!("{} has no environment `{name}`. {}", self.name, suggestion(name, known())))
        })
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

    /// Lists which branch applies which environment, for a message.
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
