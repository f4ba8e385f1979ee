//! What the engine is to run, in order.

use std::path::PathBuf;

use super::Unit;
use crate::config::file::{PlanPolicy, Playbook};
use crate::config::inputs;
use crate::config::values::{Id, List};
use crate::config::{Hook, Project};
use crate::error::{Error, Result};
use crate::model::release::Entry;
use crate::model::report::Mode;
use crate::text::suggestion;

#[derive(Debug, Clone)]
pub struct Schedule {
    pub mode: Mode,
    pub project: Project,
    pub units: Vec<Unit>,
    pub filter: CliFilter,
    pub selection: HostSelection,
    pub purpose: Purpose,
    /// What is being planned or applied, and by which run.
    pub release: Entry,
}

/// Ways to take fewer hosts, which the engine works out once it has the survey.
#[derive(Debug, Clone, Default)]
pub struct HostSelection {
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

impl HostSelection {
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
    /// The playbooks of a built-in event.
    Hook,
    /// Nothing is to run, so what cannot be had here is only noted.
    Look,
}

/// What the command line leaves out.
#[derive(Debug, Clone, Default)]
pub struct CliFilter {
    pub limit: Option<String>,
    /// The limit as it was typed, also for a run whose hosts playgate has chosen in its place.
    pub stated_limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
}

impl CliFilter {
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
            stated_limit: limit.map(Into::into),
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

pub fn find<'a>(project: &'a Project, id: &str) -> Result<&'a Playbook> {
    project.playbooks.get(id).ok_or_else(|| {
        let hint = suggestion(id, project.playbooks.keys());
        Error::usage(format!("{} has no playbook `{id}`. {hint}", project.config_name))
    })
}

/// With the defaults of its inputs.
pub fn unattended(id: &str, playbook: &Playbook) -> Result<Vec<Unit>> {
    Ok(Unit::all_of(
        id,
        playbook,
        inputs::resolve(id, playbook, &Default::default(), inputs::Source::Person)?,
    ))
}

impl Schedule {
    pub fn new(mode: Mode, project: &Project, mut units: Vec<Unit>, filter: CliFilter) -> Self {
        let first = units.first().map(|unit| unit.owner.clone());
        for unit in units.iter_mut().filter(|unit| Some(&unit.owner) != first.as_ref()) {
            unit.late |= unit.takes_from_elsewhere(project);
        }
        Self {
            mode,
            project: project.clone(),
            units,
            filter,
            selection: HostSelection::default(),
            purpose: Purpose::Main,
            release: Entry::default(),
        }
    }

    /// The playbooks that `wanted` accepts, in declared order.
    pub fn of(
        mode: Mode,
        project: &Project,
        filter: CliFilter,
        wanted: impl Fn(&String, &Playbook) -> bool,
    ) -> Result<Self> {
        let playbooks = project.playbooks.iter().filter(|(Id(id), playbook)| wanted(id, playbook));
        let units =
            playbooks.map(|(Id(id), playbook)| unattended(id, playbook)).collect::<Result<Vec<_>>>()?;
        Ok(Self::new(mode, project, units.concat(), filter))
    }

    /// The converge set, or the named part of it.
    pub fn converge(mode: Mode, project: &Project, ids: &[String], filter: CliFilter) -> Result<Self> {
        for id in ids {
            if !find(project, id)?.converge {
                return Err(Error::usage(format!("`{id}` is a runbook. Start it with `playgate run {id}`.")));
            }
        }
        let wanted =
            |id: &String, playbook: &Playbook| playbook.converge && (ids.is_empty() || ids.contains(id));
        let schedule = Self::of(mode, project, filter, wanted)?;
        if schedule.units.is_empty() {
            let file = &project.config_name;
            return Err(Error::usage(format!(
                "no playbook in {file} has `converge: true`, so nothing would run. Set it on one."
            )));
        }
        Ok(schedule)
    }

    /// Every playbook, for commands that only look. What other runs make need not be there.
    pub fn everything(project: &Project) -> Self {
        let units = |(Id(id), playbook): (&Id, &Playbook)| {
            let mut optional = playbook.clone();
            optional
                .inputs
                .values_mut()
                .filter_map(|input| input.value.as_mut())
                .for_each(|input| input.required = false);
            let mut units = Unit::all_of(
                id,
                playbook,
                inputs::resolve(id, &optional, &Default::default(), inputs::Source::Person)
                    .unwrap_or_default(),
            );
            let discovered = project.settings.discovered.markers.contains_key(id);
            for unit in &mut units {
                unit.late = discovered || unit.is_step() || unit.takes_from_elsewhere(project);
            }
            units
        };
        let units = project.playbooks.iter().flat_map(units).collect();
        Self { purpose: Purpose::Look, ..Self::new(Mode::Plan, project, units, CliFilter::default()) }
    }

    /// The playbooks of a built-in event of this apply. Its limit holds for them, and its tags do not.
    pub fn hook(&self, hook: Hook) -> Result<Self> {
        let filter = CliFilter { tags: Vec::new(), skip_tags: Vec::new(), ..self.filter.clone() };
        let mut own =
            Self::of(self.mode, &self.project, filter, |_, playbook| playbook.answers(hook.name()))?;
        own.units.iter_mut().for_each(|unit| unit.keeps_localhost = true);
        Ok(Self { purpose: Purpose::Hook, release: self.release.clone(), ..own })
    }

    /// The same playbooks as a plan, made for the sake of another run.
    pub fn as_plan(&self, purpose: Purpose) -> Self {
        Self { mode: Mode::Plan, purpose, ..self.clone() }
    }

    pub fn with(&self, units: Vec<Unit>) -> Self {
        Self { units, ..self.clone() }
    }

    pub fn leaves_out(&self, unit: &Unit) -> bool {
        self.mode == Mode::Plan && unit.playbook.plan == Some(PlanPolicy::Skip)
    }

    /// It takes from what ran before it, or gives to what runs after, so it must run whole.
    pub fn is_chained(&self, unit: &Unit) -> bool {
        let feeds = |other: &Unit| other.playbook.providers().contains(&unit.owner);
        unit.late || unit.is_step() || self.units.iter().any(feeds)
    }

    /// What rules the schedule out, before anything is looked at.
    pub fn check(&self) -> Result<()> {
        for unit in &self.units {
            let (id, absent) =
                (&unit.owner, |name: &String| self.units.iter().all(|other| other.owner != *name));
            if let Some(provider) = unit.playbook.providers().into_iter().find(absent) {
                return Err(Error::usage(format!(
                    "`{id}` takes variables from `{provider}`, which is not part of this run. Run both, or read a stored report with `vars_from: {{report: PATH}}`."
                )));
            }
            if unit.playbook.rolls_out() && self.selection.shard.is_some() {
                return Err(Error::usage(format!(
                    "`{id}` rolls out in waves, which shards would start all at once. Run it in one job."
                )));
            }
        }
        Ok(())
    }
}
