//! Runs a schedule into its outcome. Every command that touches a host comes through here.

mod affected;
pub mod base;
pub mod files;
pub mod idle;
mod playbook;
pub mod release_markers;
mod rollout;
mod runner;
mod selection;
mod texts;
pub mod vars_from;
pub mod workspace;

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::ansible::{InspectMode, Log, PlaybookRun, tuning};
use crate::error::{Error, Result};
use crate::model::report::{Mode, Playbook, Status, Tuned};
use crate::policy::gate;
use crate::process::machine;
use crate::results::noise;
use crate::results::outcome::{Coverage, Outcome};
use crate::select::{self, Builtin, Emptied, HostSet, Purpose, Schedule, Surveyed, Unit, preflight, waves};
use playbook::Ran;
pub use runner::{Progress, Runner};
use vars_from::{Earlier, Outputs};

pub async fn run(runner: &mut dyn Runner, schedule: &Schedule, progress: &dyn Progress) -> Outcome {
    let outcome = match Run::begin(runner, schedule, progress).await {
        Ok(run) => run.all().await,
        Err(error) => Outcome::stopped(error),
    };
    runner.dismiss().await;
    outcome
}

/// A plan that is made for the sake of another run.
pub async fn plan(runner: &mut dyn Runner, schedule: &Schedule, purpose: Purpose) -> Result<Outcome> {
    run(runner, &schedule.as_plan(purpose), &()).await.whole()
}

/// What the schedule would target, and the schedule with its workspaces. No host is contacted.
pub async fn look(
    runner: &mut dyn Runner,
    schedule: &Schedule,
    inspect: InspectMode,
) -> Result<(Schedule, Vec<Surveyed>)> {
    let ready = runner.ready(schedule).await?;
    let surveyed = runner.survey(&ready, inspect).await?;
    Ok((ready, surveyed))
}

/// Like `look`, with the address of each host.
pub async fn look_at_endpoints(
    runner: &mut dyn Runner,
    schedule: &Schedule,
) -> Result<(Schedule, Vec<Surveyed>)> {
    look(runner, &Schedule { purpose: Purpose::Look, ..schedule.clone() }, InspectMode::LookAtEndpoints).await
}

/// What a schedule's selection comes to.
pub struct Scope {
    /// With the hosts that each unit is left.
    pub narrowed: Schedule,
    pub coverage: Coverage,
    /// By unit: the same, within the limit.
    pub allowed: IndexMap<String, HostSet>,
    /// Each unit and host that the selection has left out.
    pub spared: Vec<(String, String)>,
}

pub async fn scope(runner: &mut dyn Runner, schedule: &Schedule) -> Result<Scope> {
    let (ready, surveyed) = look(runner, schedule, InspectMode::Look).await?;
    let (narrowed, coverage) = selection::narrow(&ready, &surveyed, runner.log());
    let (mut allowed, mut spared) = (IndexMap::new(), Vec::new());
    for ((whole, unit), one) in ready.units.iter().zip(&narrowed.units).zip(&surveyed) {
        allowed.insert(unit.id.clone(), select::targets(&narrowed, unit, one).allowed);
        let all = select::targets(&ready, whole, one);
        let left_out = all.hosts().into_iter().filter(|host| !unit.hosts.contains(host, &one.inventory));
        spared.extend(left_out.map(|host| (unit.id.clone(), host.clone())));
    }
    Ok(Scope { narrowed, coverage, allowed, spared })
}

/// Fails where `run` would fail before its first playbook.
pub async fn check(runner: &mut dyn Runner, schedule: &Schedule, progress: &dyn Progress) -> Result<()> {
    let outcome = Run::begin(runner, schedule, progress).await.map(drop);
    runner.dismiss().await;
    outcome
}

struct Run<'a> {
    runner: &'a mut dyn Runner,
    progress: &'a dyn Progress,
    schedule: Schedule,
    /// The survey of each unit.
    surveyed: Vec<Surveyed>,
    machine: machine::Size,
    outputs: Outputs,
    so_far: Outcome,
}

impl<'a> Run<'a> {
    async fn begin(
        runner: &'a mut dyn Runner,
        schedule: &Schedule,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let (schedule, surveyed) = look(runner, schedule, InspectMode::BeforeRunning).await?;
        if schedule.purpose != Purpose::Base {
            preflight::check(&schedule, &surveyed)?;
        }
        let (mut schedule, coverage) = selection::narrow(&schedule, &surveyed, runner.log());
        let start = preflight::start(&schedule, &surveyed)?;
        start.iter().for_each(|at| schedule.units[*at].starts_late = true);
        let so_far = Outcome { coverage, ..Outcome::default() };
        let (machine, outputs) = (machine::size(), Outputs::default());
        let run = Self { runner, progress, schedule, surveyed, machine, outputs, so_far };
        // A missing Mitogen stops the run before its first playbook.
        run.turns()
            .filter(|at| run.schedule.units[*at].workspace.is_ready())
            .try_for_each(|at| run.tuning(at, 0).map(drop))?;
        run.runner.lock(&run.schedule, &run.surveyed, progress).await?;
        Ok(run)
    }

    fn turns(&self) -> impl Iterator<Item = usize> {
        (0..self.schedule.units.len()).filter(|at| !self.schedule.units[*at].is_check_or_undo())
    }

    fn tuning(&self, at: usize, hosts: usize) -> Result<Vec<Tuned>> {
        let (unit, ansible) = (&self.schedule.units[at], &self.surveyed[at].inventory.settings);
        tuning::choose(&self.schedule, unit, ansible, hosts, self.machine)
    }

    async fn all(mut self) -> Outcome {
        let (mut halt, mut stop, mut tags) = (None::<String>, None, BTreeSet::new());
        for at in Vec::from_iter(self.turns()) {
            let ran = match self.turn(at, halt.as_deref()).await {
                Ok(ran) => ran,
                Err(error) => {
                    Ran { stop: Some(error), ..self.not_started(at, "playgate could not start it") }
                }
            };
            let (schedule, unit, surveyed) = (&self.schedule, &self.schedule.units[at], &self.surveyed[at]);
            if schedule.is_reported() {
                let Log { redactor, warnings, .. } = self.runner.log();
                self.so_far.outputs.add(&ran.outputs, redactor, warnings);
            }
            let given = ran.outputs.into_iter().map(|one| (one.name, one.value));
            self.outputs.entry(unit.owner.clone()).or_default().extend(given);
            let mut own = [playbook::labelled(schedule, unit, surveyed, ran.playbook)];
            noise::label(&mut own, &schedule.project, false);
            self.so_far.playbooks.extend(own);
            self.so_far.playbooks.extend(ran.check_and_undo);
            self.so_far.allowed.insert(unit.id.clone(), select::targets(schedule, unit, surveyed).allowed);
            tags.extend(ran.tags);
            stop = stop.or(ran.stop);
            // A plan goes on after a failure, to show all that it can.
            let blocked = || {
                schedule.mode == Mode::Apply
                    && gate::objection(&self.so_far.playbooks, &schedule.project.gate, self.targeted())
                        .is_some()
            };
            if halt.is_none() && (stop.is_some() || blocked()) {
                halt = Some(format!("the run stopped at `{}`", unit.id));
            }
        }
        Outcome { stop: stop.or_else(|| self.check_filter(&tags).err()), ..self.so_far }
    }

    /// How many hosts the whole run targets, in all of its shards.
    fn targeted(&self) -> usize {
        let own = || select::all_hosts(&self.schedule, &self.surveyed).len();
        self.so_far.coverage.shard.as_ref().map_or_else(own, |shard| shard.hosts)
    }

    fn not_started(&self, at: usize, why: &str) -> Ran {
        let targets = select::targets(&self.schedule, &self.schedule.units[at], &self.surveyed[at]);
        match targets.emptied {
            Some(Emptied::ByLimit) => idle::because(Status::Skipped, selection::why_empty(&self.schedule)),
            _ => Playbook {
                makes_hosts: self.surveyed[at].finds_hosts_late(),
                ..idle::not_started(targets.hosts(), why)
            },
        }
        .into()
    }

    /// In an apply, a step that may fail without failing the run still ends its playbook.
    fn failed_step(&self, unit: &Unit) -> Option<String> {
        let earlier = self.so_far.playbooks.iter().filter(|_| self.schedule.mode == Mode::Apply);
        let mut failed = earlier.filter(|one| *one.owner() == unit.owner && one.status == Status::Failed);
        failed.find(|one| one.excused_by.is_some()).map(|step| format!("`{}` failed", step.id))
    }

    async fn turn(&mut self, at: usize, halt: Option<&str>) -> Result<Ran> {
        let (unit, planning) = (&self.schedule.units[at], self.schedule.mode == Mode::Plan);
        let skipped = |why: &str| Ok(idle::because(Status::Skipped, why).into());
        if self.schedule.units[at + 1..].iter().any(|later| later.starts_late) {
            return skipped("it comes before the task of `--start-at-task`.");
        }
        if self.schedule.leaves_out(unit) {
            return skipped("not planned, because it has `plan: skip`. It runs on apply.");
        }
        if let Some(why) = halt.map(Into::into).or_else(|| self.failed_step(unit)) {
            return Ok(self.not_started(at, &why));
        }
        // Waves are made from the hosts as the earlier playbooks have left them.
        let stale = unit.late || (!planning && at > 0 && unit.playbook.rolls_out());
        if stale && !unit.hosts.is_empty() {
            match self.catch_up(at).await {
                Ok(None) => {}
                Ok(Some(lack)) if planning => return Ok(idle::unknown(&lack).into()),
                Ok(Some(lack)) => {
                    return Ok(idle::refused(&format!("{lack}. Check what was to make it.")).into());
                }
                Err(error)
                    if error.is_cancel() || self.runner.is_locked_out() || self.progress.has_objected() =>
                {
                    return Err(error);
                }
                Err(error) => return Ok(idle::refused(&error.message).into()),
            }
        }
        let (schedule, unit, surveyed) = (&self.schedule, &self.schedule.units[at], &self.surveyed[at]);
        let targets = select::targets(schedule, unit, surveyed);
        match targets.emptied {
            Some(Emptied::ByLimit) => return Ok(self.not_started(at, "")),
            Some(Emptied::ByGroups) => return Ok(idle::empty(unit, "no host is in its `groups`").into()),
            None if planning && unit.builtin == Some(Builtin::Wait) => {
                let keys = if unit.accepts_new_host_keys { ", so it accepts no host key either" } else { "" };
                return skipped(&format!("a plan waits for no host{keys}."));
            }
            None => {}
        }
        let tuning = self.tuning(at, targets.hosts().len())?;
        let run = PlaybookRun { schedule, unit, surveyed, tuning: &tuning };
        if planning {
            let mut ran = playbook::run(self.runner, run, &targets).await?;
            // The apply takes every host that a sample or a shard leaves out.
            let is_whole = !schedule.selection.sample && schedule.selection.shard.is_none();
            let hosts = if is_whole { unit.hosts.clone() } else { Default::default() };
            let whole = select::targets(schedule, &Unit { hosts, ..unit.clone() }, surveyed);
            ran.playbook.waves = waves::of(unit, surveyed, &whole);
            return Ok(ran);
        }
        let family = schedule.units.iter().zip(&self.surveyed).filter(|(other, _)| other.owner == unit.owner);
        let targeted = self.targeted();
        let rollout = rollout::Rollout {
            runner: self.runner,
            run,
            family: family.collect(),
            earlier: &self.so_far,
            targeted,
            progress: self.progress,
            state: Default::default(),
        };
        rollout.apply(&targets).await
    }

    /// Gives a late unit, and its check and undo, what the run has made so far. Returns what is still lacking.
    async fn catch_up(&mut self, at: usize) -> Result<Option<String>> {
        let end = self.turns().find(|next| *next > at).unwrap_or(self.schedule.units.len());
        let mut own = self.schedule.with(self.schedule.units[at..end].to_vec());
        for unit in &mut own.units {
            let earlier = Earlier { playbooks: &self.so_far.playbooks, outputs: &self.outputs };
            if let Some(lack) = self.runner.catch_up(&self.schedule, unit, earlier)? {
                if let Some(error) = &self.surveyed[at].outline.error
                    && self.schedule.mode == Mode::Plan
                    && self.schedule.is_reported()
                {
                    self.runner.log().warn(format!("`{}` does not load as things stand: {error}", unit.id));
                }
                return Ok(Some(lack));
            }
        }
        let surveyed = self.runner.survey(&own, InspectMode::BeforeRunning).await?;
        if own.purpose != Purpose::Base {
            preflight::check_units(&own, &Vec::from_iter(own.units.iter().zip(&surveyed)), Vec::new())?;
        }
        self.runner.lock(&own, &surveyed, self.progress).await?;
        self.schedule.units.splice(at..end, own.units);
        self.surveyed.splice(at..end, surveyed);
        // This may be the inventory that the limit was waiting for.
        match &preflight::unmatched_in_limit(&self.schedule, &self.surveyed)[..] {
            [] => Ok(None),
            problems => Err(Error::failed(problems.join(" "))),
        }
    }

    /// The problem with a limit that names other hosts, but left only the control node anything to run.
    fn only_the_control_node(&self) -> Option<String> {
        let (schedule, playbooks) = (&self.schedule, &self.so_far.playbooks);
        let mut hosts = playbooks.iter().flat_map(|playbook| &playbook.hosts).peekable();
        let was_alone = hosts.peek().is_some() && hosts.all(|host| host.is_control_node());
        let is_certain = schedule.selection.affected.is_none()
            && schedule.selection.shard.is_none()
            && playbooks.iter().all(|one| !one.unknown_until_apply.is_whole() && !one.plan_skipped);
        let is_for_others = |(unit, one): (&Unit, &Surveyed)| {
            let mut plays = one.outline.plays.iter().map(|play| play.hosts.as_deref().unwrap_or_default());
            !unit.playbook.allow_empty
                && plays.any(|hosts| !matches!(hosts, [only] if one.is_control_node(only)))
        };
        let limit = schedule
            .filter
            .limit
            .as_ref()
            .filter(|_| !self.surveyed.iter().all(|one| one.is_limited_to_the_control_node(schedule)))?;
        (was_alone && is_certain && schedule.units.iter().zip(&self.surveyed).any(is_for_others))
            .then(|| format!("within `--limit {limit}`, only the control node had anything to run. Check the limit with `playgate list`."))
    }

    /// A command line that selects nothing, or names a tag that no task turned out to have, is no success.
    fn check_filter(&self, seen: &BTreeSet<String>) -> Result<()> {
        let (schedule, playbooks) = (&self.schedule, &self.so_far.playbooks);
        // Having waited for hosts is no work.
        let waits = |playbook: &Playbook| {
            schedule.units.iter().any(|unit| unit.id == playbook.id && unit.builtin.is_some())
        };
        let with = |status| {
            playbooks.iter().any(|one| one.status == status && (status == Status::Failed || !waits(one)))
        };
        // A change that reaches nothing is fine, and so is an empty shard; `merge` judges their sum.
        let may_be_empty = schedule.selection.affected.is_some()
            || schedule.selection.shard.is_some()
            || playbooks.iter().any(|playbook| playbook.unknown_until_apply.is_whole());
        if schedule.purpose != Purpose::Main
            || with(Status::Failed)
            || (may_be_empty && !with(Status::Passed))
        {
            return Ok(());
        }
        let mistyped = preflight::mistyped_tag(&schedule.filter.tags, &self.surveyed, seen);
        if let Some(problem) = mistyped.or_else(|| self.only_the_control_node()) {
            return Err(Error::failed(problem));
        }
        let expects_work = self
            .turns()
            .map(|at| &schedule.units[at])
            .any(|unit| unit.builtin.is_none() && !unit.playbook.allow_empty && !schedule.leaves_out(unit));
        match expects_work && !with(Status::Passed) {
            true => Err(Error::failed(
                "no host or task matched the limit and tags given. Check them with `playgate list`.",
            )),
            false => Ok(()),
        }
    }
}
