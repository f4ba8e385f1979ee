//! What the engine is to run, in order.

use std::path::PathBuf;

use crate::config::Project;
use crate::config::file::{PlanPolicy, Playbook};
use crate::config::inputs::{self, Given};
use crate::config::values::{Id, List};
use crate::error::{Error, Result};
use crate::model::report::Mode;
use crate::words::suggestion;

#[derive(Debug, Clone)]
pub struct Schedule {
    pub mode: Mode,
    pub project: Project,
    pub units: Vec<Unit>,
    pub narrowing: Narrowing,
    pub focus: Focus,
    pub purpose: Purpose,
}

/// Ways to take fewer hosts, which the engine works out once it has the survey.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    /// Only what a change can reach.
    pub affected: Option<Changed>,
    pub sample: bool,
    /// The index, from 1, and the number of shards.
    pub shard: Option<(usize, usize)>,
}

/// The files that differ from the base, and all that git knows of, as absolute paths.
#[derive(Debug, Clone)]
pub struct Changed {
    pub files: Vec<PathBuf>,
    pub tracked: Vec<PathBuf>,
}

impl Focus {
    pub fn is_whole(&self) -> bool {
        self.affected.is_none() && !self.sample && self.shard.is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What the user asked for.
    Main,
    /// A plan that an apply is checked by, before it begins.
    Guard,
    /// A plan of the merge base.
    Base,
    /// A plan after an apply, which should find nothing.
    Verify,
}

/// One playbook.
#[derive(Debug, Clone)]
pub struct Unit {
    pub id: String,
    pub playbook: Playbook,
    pub inputs: Vec<Given>,
    /// Vaulted files from `-e @file`.
    pub vars_files: Vec<String>,
    /// Run it on no other hosts.
    pub only: Option<Vec<String>>,
}

/// What the command line leaves out.
#[derive(Debug, Clone, Default)]
pub struct Narrowing {
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
}

impl Narrowing {
    pub fn new(limit: Option<&str>, tags: &[String], skip_tags: &[String]) -> Result<Self> {
        let words = |flag: &str, typed: &[String]| match List(typed.to_vec()).words() {
            words if words.is_empty() && !typed.is_empty() => Err(Error::usage(format!(
                "`{flag}` is empty, which Ansible would read as no restriction at all. Give it a value or leave it out."
            ))),
            words => Ok(words),
        };
        words("--limit", &Vec::from_iter(limit.map(|limit| limit.replace(':', ","))))?;
        Ok(Self {
            limit: limit.map(Into::into),
            tags: words("--tags", tags)?,
            skip_tags: words("--skip-tags", skip_tags)?,
        })
    }

    pub fn tag_arguments(&self) -> Vec<String> {
        let flags = [("--tags", &self.tags), ("--skip-tags", &self.skip_tags)];
        flags
            .into_iter()
            .filter(|(_, tags)| !tags.is_empty())
            .flat_map(|(flag, tags)| [flag.into(), tags.join(",")])
            .collect()
    }
}

impl Unit {
    pub fn new(id: &str, playbook: &Playbook, inputs: Vec<Given>) -> Self {
        Self { id: id.into(), playbook: playbook.clone(), inputs, vars_files: Vec::new(), only: None }
    }

    pub fn groups(&self) -> Vec<String> {
        self.playbook.groups.as_ref().map_or(Vec::new(), |groups| groups.words())
    }

    /// `--tags` replaces the playbook's own; `--skip-tags` adds to them.
    pub fn tags(&self, narrowing: &Narrowing) -> Narrowing {
        let own = |tags: &Option<List>| tags.as_ref().map_or(Vec::new(), List::words);
        Narrowing {
            limit: None,
            tags: if narrowing.tags.is_empty() { own(&self.playbook.tags) } else { narrowing.tags.clone() },
            skip_tags: [own(&self.playbook.skip_tags), narrowing.skip_tags.clone()].concat(),
        }
    }
}

pub fn find<'a>(project: &'a Project, id: &str) -> Result<&'a Playbook> {
    project.playbooks.get(id).ok_or_else(|| {
        let hint = suggestion(id, project.playbooks.keys());
        Error::usage(format!("{} has no playbook `{id}`. {hint}", project.config_name))
    })
}

impl Schedule {
    pub fn new(mode: Mode, project: &Project, units: Vec<Unit>, narrowing: Narrowing) -> Self {
        Self {
            mode,
            project: project.clone(),
            units,
            narrowing,
            focus: Focus::default(),
            purpose: Purpose::Main,
        }
    }

    /// The converge set, or the named part of it, in declared order.
    pub fn converge(mode: Mode, project: &Project, ids: &[String], narrowing: Narrowing) -> Result<Self> {
        for id in ids {
            if !find(project, id)?.converge {
                return Err(Error::usage(format!("`{id}` is a runbook. Start it with `playgate run {id}`.")));
            }
        }
        let units = (project.playbooks.iter())
            .filter(|(Id(id), playbook)| playbook.converge && (ids.is_empty() || ids.contains(id)))
            .map(|(Id(id), playbook)| {
                Ok(Unit::new(id, playbook, inputs::resolve(id, playbook, &Default::default())?))
            })
            .collect::<Result<Vec<_>>>()?;
        if units.is_empty() {
            let file = &project.config_name;
            return Err(Error::usage(format!(
                "no playbook in {file} has `converge: true`, so nothing would run. Set it on one."
            )));
        }
        Ok(Self::new(mode, project, units, narrowing))
    }

    /// Every playbook, for commands that only look.
    pub fn everything(project: &Project) -> Self {
        let unit = |(Id(id), playbook): (&Id, &Playbook)| {
            let mut optional = playbook.clone();
            optional
                .inputs
                .values_mut()
                .filter_map(|input| input.value.as_mut())
                .for_each(|input| input.required = false);
            Unit::new(id, playbook, inputs::resolve(id, &optional, &Default::default()).unwrap_or_default())
        };
        Self::new(Mode::Plan, project, project.playbooks.iter().map(unit).collect(), Narrowing::default())
    }

    /// The same playbooks as a plan, made for the sake of another run.
    pub fn as_plan(&self, purpose: Purpose) -> Self {
        Self { mode: Mode::Plan, purpose, ..self.clone() }
    }

    pub fn leaves_out(&self, unit: &Unit) -> bool {
        self.mode == Mode::Plan && unit.playbook.plan == Some(PlanPolicy::Skip)
    }
}
