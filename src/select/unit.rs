//! One start of Ansible's worth of a schedule: a playbook, a step, or what goes with a rollout.

use std::path::PathBuf;

use super::playbooks::Chosen;
use super::{CliFilter, HostSet};
use crate::config::data::Variables;
use crate::config::inputs::{self, Given};
use crate::config::values::{At, List};
use crate::config::{Hosts, Playbook, Project};
use crate::error::Result;
use crate::model::report::{Bundle, Image, Requirements};

const WAIT_SECONDS: u64 = 300;

#[derive(Debug, Clone, Default)]
pub struct Unit {
    pub id: String,
    /// The config's name for the playbook that it is, or is a part of.
    pub owner: String,
    pub part: Part,
    pub builtin: Option<Builtin>,
    pub playbook: Playbook,
    pub inputs: Vec<Given>,
    /// Vaulted files from `-e @file`.
    pub vars_files: Vec<String>,
    /// Further variables, never evaluated: from `vars_from`, a payload or playgate itself.
    pub data: Variables,
    /// The only hosts that the unit may run on. Its `groups` and the limit narrow these further.
    pub hosts: HostSet,
    /// No limit leaves out its plays on the control node.
    pub keeps_control_node: bool,
    pub accepts_new_host_keys: bool,
    /// What runs before it may make its hosts or variables, so it is surveyed again at its turn.
    pub late: bool,
    /// It has the task that `--start-at-task` names, and no unit before it has.
    pub starts_late: bool,
    /// The engine fills it in.
    pub workspace: Workspace,
    /// Why its hosts cannot be known yet.
    pub awaits: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// One of the playbook's steps, counted from 0.
    Step(usize),
    /// A rollout's `check`.
    Check,
    /// Its `rollback_playbook`.
    Undo,
}

/// A playbook of playgate's own, in place of the unit's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    Wait,
    ReleaseMarker,
    Doctor,
}

/// Where, and with what, Ansible runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Workspace {
    /// The project's folder, or an unpacked bundle.
    pub root: PathBuf,
    pub bundle: Option<Bundle>,
    pub image: Option<Image>,
    /// Folders with further `roles` and `collections`.
    pub libraries: Vec<PathBuf>,
    /// A digest of the installed requirements, where they could be other code another day.
    pub requirements: Option<Requirements>,
    /// The inventory's sources, as Ansible is given them.
    pub inventory: Vec<String>,
}

impl Workspace {
    pub fn is_ready(&self) -> bool {
        !self.root.as_os_str().is_empty()
    }
}

impl Unit {
    /// The units of one playbook of the config.
    pub fn all_of(id: &str, playbook: &Playbook, inputs: Vec<Given>) -> Vec<Self> {
        let whole =
            Self { id: id.into(), owner: id.into(), playbook: playbook.clone(), inputs, ..Self::default() };
        let Some(steps) = &playbook.steps else {
            let check = playbook.rollout.as_ref().and_then(|rollout| rollout.check.as_ref());
            let check = check.map(|path| whole.beside(Part::Check, "check", path));
            let undo =
                playbook.rollback_playbook.as_ref().map(|path| whole.beside(Part::Undo, "rollback", path));
            return [Some(whole), check, undo].into_iter().flatten().collect();
        };
        let units = steps.iter().enumerate().map(|(at, step)| {
            let mut unit = Self {
                id: format!("{id}/{}", step.label(at)),
                part: Part::Step(at),
                playbook: playbook.of_step(step),
                accepts_new_host_keys: step.accepts_new_host_keys(),
                late: at > 0,
                ..whole.clone()
            };
            if let Some(wait) = &step.wait_for_ssh {
                let seconds = wait.timeout.map_or(WAIT_SECONDS, |time| time.0.as_secs());
                unit.data.insert("playgate_wait_seconds".into(), seconds.into());
                (unit.builtin, unit.playbook.path) =
                    (Some(Builtin::Wait), At { value: "wait_for_ssh".into(), line: step.line });
            }
            unit
        });
        units.collect()
    }

    /// The units of these playbooks, with the defaults of their inputs.
    pub fn unattended(chosen: &Chosen) -> Result<Vec<Self>> {
        let mut units = Vec::new();
        for (id, playbook) in chosen {
            let defaults =
                inputs::resolve(id, &playbook.inputs, &Default::default(), inputs::Source::Person)?;
            units.extend(Self::all_of(id, playbook, defaults));
        }
        Ok(units)
    }

    /// A unit for the playbook's check or undo. It has the same hosts, variables and runtime, and ignores tags.
    fn beside(&self, part: Part, name: &str, path: &At<String>) -> Self {
        let playbook = Playbook {
            path: path.clone(),
            groups: None,
            tags: None,
            skip_tags: None,
            allow_empty: false,
            expect: None,
            ..self.playbook.clone()
        };
        Self { id: format!("{}/{name}", self.id), part, playbook, keeps_control_node: true, ..self.clone() }
    }

    /// Whether only its playbook's rollout runs this unit.
    pub fn is_check_or_undo(&self) -> bool {
        matches!(self.part, Part::Check | Part::Undo)
    }

    pub fn takes_from_elsewhere(&self, project: &Project) -> bool {
        self.playbook.vars_from.is_some()
            || matches!(project.hosts(&self.playbook), Some(Hosts::TargetsFrom(_)))
    }

    pub fn is_step(&self) -> bool {
        matches!(self.part, Part::Step(_))
    }

    pub fn playbook_folder(&self) -> Option<PathBuf> {
        self.workspace.root.join(&self.playbook.path.value).parent().map(Into::into)
    }

    /// What its plays see as `ansible_limit`.
    pub fn stated_limit(&self, filter: &CliFilter) -> Option<String> {
        let groups = || self.playbook.groups.as_ref().map(|_| self.playbook.group_names().join(","));
        filter.stated_limit.clone().or_else(groups)
    }

    /// `--tags` replaces the playbook's own; `--skip-tags` adds to them.
    pub fn tags(&self, filter: &CliFilter) -> CliFilter {
        if self.builtin.is_some() || self.is_check_or_undo() {
            return CliFilter::default();
        }
        let own = |tags: &Option<List>| tags.as_ref().map_or(Vec::new(), List::words);
        CliFilter {
            tags: if filter.tags.is_empty() { own(&self.playbook.tags) } else { filter.tags.clone() },
            skip_tags: [own(&self.playbook.skip_tags), filter.skip_tags.clone()].concat(),
            ..CliFilter::default()
        }
    }
}
