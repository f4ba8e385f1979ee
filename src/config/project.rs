//! What the config comes to for one environment.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::file::{Gate, Playbooks, Reporting, Settings, Ssh};
use super::freeze;
use super::playbook::{Hook, Playbook};
use super::shared::Shared;
use super::targets::{Target, TargetsFrom};
use super::values::{At, List, Secret};

/// The settings of one environment, or of the top level.
#[derive(Debug, Clone)]
pub struct Project {
    pub environment: Option<String>,
    pub config_name: String,
    pub root: PathBuf,
    pub settings: Settings,
    pub playbooks: Playbooks,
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

    pub fn keeps_a_record(&self) -> bool {
        self.settings.record != Some(false)
    }

    pub fn has_release_markers(&self) -> bool {
        self.playbooks.values().any(Playbook::has_release_marker)
    }

    /// "playgate.yml:12", to begin a message with.
    pub fn place(&self, line: u64) -> String {
        if line == 0 { self.config_name.clone() } else { format!("{}:{line}", self.config_name) }
    }

    /// The playbook's own source of hosts, or else the project's.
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

    /// The project's secret variables, then the playbook's own.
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

    /// The secrets that are not part of a login.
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

    /// The window that `now` is in, and the end of the freeze as messages show it.
    pub fn freeze(&self, now: jiff::Timestamp) -> Option<(&freeze::Window, String)> {
        freeze::active(self.settings.freeze.as_ref()?, now)
    }

    /// The events that `trigger` knows.
    pub fn events(&self) -> IndexSet<String> {
        self.playbooks.values().flat_map(Playbook::events).filter(|event| !Hook::is_one(event)).collect()
    }
}
