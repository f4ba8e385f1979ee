//! What the engine is to run, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::playbooks::{self, Chosen};
use super::{CliFilter, Unit};
use crate::config::values::{Id, PlanPolicy};
use crate::config::{Hook, Playbook, Project, inputs};
use crate::error::Result;
use crate::model::intent::RunKind;
use crate::model::release::Entry;
use crate::model::report::Mode;

#[derive(Debug, Clone)]
pub struct Schedule {
    pub kind: RunKind,
    pub mode: Mode,
    pub project: Project,
    pub units: Vec<Unit>,
    pub filter: CliFilter,
    pub selection: HostSelection,
    pub purpose: Purpose,
    /// What is being planned or applied, and by which run.
    pub release: Entry,
    pub record: RecordUse,
}

/// What a plan has to do with the record of the hosts.
#[derive(Debug, Clone, Default)]
pub enum RecordUse {
    #[default]
    None,
    /// It notes what the hosts answer.
    Listens,
    /// The record answers it, and no host is contacted.
    Replays(Replay),
}

/// `python/controller/given.py` describes the fields.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Replay {
    pub folder: PathBuf,
    pub stage: Stage,
    pub commit: Option<String>,
    pub tree: PathBuf,
    pub base_tree: PathBuf,
    pub work_tree: PathBuf,
    pub changed: Vec<PathBuf>,
    pub precedes_a_plan: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Recorded,
    Base,
    Request,
}

/// Ways to take fewer hosts, which the engine works out once it has the survey.
#[derive(Debug, Clone, Default)]
pub struct HostSelection {
    /// Only what a change can reach.
    pub affected: Option<Affected>,
    pub sample: bool,
    /// The index, from 1, and the number of shards.
    pub shard: Option<(usize, usize)>,
}

/// What a request will be merged into.
#[derive(Debug, Clone)]
pub enum Base {
    /// The forge named it; a shallow clone may lack it.
    Commit(String),
    /// The same, unless HEAD merges `head` into a later one: GitHub's word for the base can be stale.
    BeforeMerge { named: String, head: String },
    /// The merge base of HEAD and this.
    Reference(String),
}

/// The files that differ from the base, and all that git knows of, as absolute paths.
#[derive(Debug, Clone, Default)]
pub struct Changed {
    pub files: Vec<PathBuf>,
    pub tracked: Vec<PathBuf>,
    /// What the record of the hosts says that they reach, if it was asked.
    pub reached: Option<Reached>,
}

/// By unit, the hosts. `None` is for all of them, since one depends on another.
pub type Reached = BTreeMap<String, Option<BTreeSet<String>>>;

#[derive(Debug, Clone)]
pub enum Affected {
    /// A request's files.
    By(Changed),
    /// What has changed since each host's last good apply. A host that is in none of these is due.
    Since(Vec<LastApply>),
    /// The units have their hosts already, and this says how many those are.
    Settled(String),
}

#[derive(Debug, Clone)]
pub struct LastApply {
    pub commit: String,
    pub changed: Changed,
    /// By unit and host, the surroundings of that apply.
    pub hosts: BTreeMap<(String, String), String>,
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
    /// A check run after an apply, for the record of the hosts.
    Record,
    /// The playbooks of a built-in event.
    Hook,
    /// Nothing is to run, so what cannot be had here is only noted.
    Look,
}

impl Schedule {
    pub fn new(mode: Mode, project: &Project, mut units: Vec<Unit>, filter: CliFilter) -> Self {
        let first = units.first().map(|unit| unit.owner.clone());
        for unit in units.iter_mut().filter(|unit| Some(&unit.owner) != first.as_ref()) {
            unit.late |= unit.takes_from_elsewhere(project);
        }
        Self {
            kind: RunKind::Converge,
            mode,
            project: project.clone(),
            units,
            filter,
            selection: HostSelection::default(),
            purpose: Purpose::Main,
            release: Entry::default(),
            record: RecordUse::None,
        }
    }

    /// The converge set, with the defaults of its inputs.
    pub fn converge(mode: Mode, project: &Project, filter: CliFilter) -> Result<Self> {
        let units = Unit::unattended(&playbooks::choose(project, &RunKind::Converge, &[])?)?;
        Ok(Self::new(mode, project, units, filter))
    }

    /// Whether it has every task of the converge set, for every host.
    pub fn leaves_nothing_out(&self) -> bool {
        let mut converge = self.project.playbooks.iter().filter(|(_, playbook)| playbook.converge);
        self.filter.stated_limit.is_none()
            && !self.filter.leaves_out_tasks()
            && converge.all(|(Id(id), _)| self.units.iter().any(|unit| unit.owner == *id))
    }

    /// A schedule for reading the release markers of these playbooks.
    pub fn of_release_markers(mode: Mode, project: &Project, chosen: &Chosen, filter: CliFilter) -> Self {
        let mut schedule = Self { kind: RunKind::Rollback, mode, filter, ..Self::everything(project) };
        schedule
            .units
            .retain(|unit| !unit.is_check_or_undo() && chosen.iter().any(|(id, _)| **id == unit.owner));
        schedule
    }

    /// Every playbook, for commands that only look. What other runs make need not be there.
    pub fn everything(project: &Project) -> Self {
        let units = |(Id(id), playbook): (&Id, &Playbook)| {
            let mut optional = playbook.inputs.clone();
            let declared = optional.values_mut().filter_map(|input| input.value.as_mut());
            declared.for_each(|input| input.required = false);
            let defaults = inputs::resolve(id, &optional, &Default::default(), inputs::Source::Person);
            let mut units = Unit::all_of(id, playbook, defaults.unwrap_or_default());
            let discovered = project.settings.discovered.marker_files.contains_key(id);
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
        let filter =
            CliFilter { tags: Vec::new(), skip_tags: Vec::new(), start_at: None, ..self.filter.clone() };
        let mut units =
            Unit::unattended(&playbooks::such_that(&self.project, |_, one| one.answers(hook.name())))?;
        units.iter_mut().for_each(|unit| unit.keeps_control_node = true);
        let own = Self::new(self.mode, &self.project, units, filter);
        Ok(Self { purpose: Purpose::Hook, release: self.release.clone(), ..own })
    }

    /// The same playbooks as a plan, made for the sake of another run.
    pub fn as_plan(&self, purpose: Purpose) -> Self {
        Self { mode: Mode::Plan, purpose, ..self.clone() }
    }

    pub fn with(&self, units: Vec<Unit>) -> Self {
        Self { units, ..self.clone() }
    }

    /// Whether this is an apply of a release, and not a plan, a runbook or an event.
    pub fn deploys(&self) -> bool {
        self.mode == Mode::Apply && self.kind.deploys()
    }

    /// Whether the report shows this run. The warnings of any other, such as a plan of the base, would mislead.
    pub fn is_reported(&self) -> bool {
        matches!(self.purpose, Purpose::Main | Purpose::Hook)
    }

    pub fn replay(&self) -> Option<&Replay> {
        if let RecordUse::Replays(replay) = &self.record { Some(replay) } else { None }
    }

    pub fn leaves_out(&self, unit: &Unit) -> bool {
        self.mode == Mode::Plan && unit.playbook.plan == Some(PlanPolicy::Skip)
    }

    /// Whether the unit's plan is a rehearsal. A drift check and `--verify` never are, since every command changes there.
    pub fn rehearses(&self, unit: &Unit) -> bool {
        let foresees =
            self.mode == Mode::Plan && self.kind != RunKind::Drift && self.purpose != Purpose::Verify;
        foresees
            && matches!(self.record, RecordUse::None)
            && unit.builtin.is_none()
            && unit.playbook.rehearse.or(self.project.settings.rehearse) == Some(true)
    }

    /// Whether the unit takes from what ran before it, or gives to what runs after, and so must run whole.
    pub fn is_chained(&self, unit: &Unit) -> bool {
        let feeds = |other: &Unit| other.playbook.providers().contains(&unit.owner);
        unit.late || unit.is_step() || self.units.iter().any(feeds)
    }
}
