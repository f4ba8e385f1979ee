//! Runs a schedule into a report. Every command that touches a host comes through here.

pub mod base;
pub mod files;
pub mod hooks;
pub mod markers;
mod playbook;
pub mod release;
pub mod rollback;
mod rollout;
mod selection;
pub mod stages;
mod texts;
mod vars_from;
pub mod workspace;

use std::collections::BTreeSet;

use async_trait::async_trait;

use crate::ansible::tuning;
use crate::ansible::{InspectMode, PlaybookRun, Session};
use crate::error::{Error, Result};
use crate::model::report::{Mode, Playbook, Report, Status, Totals, Tuned};
use crate::policy::gate;
use crate::process::machine;
use crate::results::outputs;
use crate::select::preflight::{self, Emptied, Surveyed};
use crate::select::waves;
use crate::select::{Builtin, Purpose, Schedule, Unit};
use playbook::{Ran, idle, not_started};
use vars_from::Outputs;

/// Hears of each wave that a rollout has finished.
#[async_trait(?Send)]
pub trait Progress {
    async fn tell(&self, _session: &Session, _so_far: Report) {}
}

impl Progress for () {}

pub async fn run(session: &mut Session, schedule: &Schedule, report: &mut Report) -> Result<()> {
    run_telling(session, schedule, report, &()).await
}

/// Adds each playbook to the report as it ends, so that a stop loses none, and then judges them.
pub async fn run_telling(
    session: &mut Session,
    schedule: &Schedule,
    report: &mut Report,
    progress: &dyn Progress,
) -> Result<()> {
    let outcome = async { Run::begin(session, schedule, report, progress).await?.all().await }.await;
    session.dismiss().await;
    report.totals = Totals::of(&report.playbooks);
    outcome?;
    gate::judge(report, &schedule.project.gate);
    Ok(())
}

/// What the schedule would target, and the schedule with its workspaces. No host is contacted.
pub async fn look(
    session: &mut Session,
    schedule: &Schedule,
    inspect: InspectMode,
) -> Result<(Schedule, Vec<Surveyed>)> {
    let ready = workspace::ready(session, schedule).await?;
    let surveyed = session.survey(&ready, inspect).await?;
    Ok((ready, surveyed))
}

/// Fails where `run` would fail before its first playbook.
pub async fn rehearse(session: &mut Session, schedule: &Schedule) -> Result<()> {
    let outcome = Run::begin(session, schedule, &mut Report::default(), &()).await.map(drop);
    session.dismiss().await;
    outcome
}

struct Run<'a> {
    session: &'a mut Session,
    report: &'a mut Report,
    progress: &'a dyn Progress,
    schedule: Schedule,
    /// For each unit.
    surveyed: Vec<Surveyed>,
    machine: machine::Size,
    made: Outputs,
}

impl<'a> Run<'a> {
    async fn begin(
        session: &'a mut Session,
        schedule: &Schedule,
        report: &'a mut Report,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        schedule.check()?;
        let (schedule, surveyed) = look(session, schedule, InspectMode::BeforeRunning).await?;
        if schedule.purpose != Purpose::Base {
            preflight::check(&schedule, &surveyed)?;
        }
        let schedule = selection::narrowed(&schedule, &surveyed, report);
        let run = Self {
            session,
            report,
            progress,
            schedule,
            surveyed,
            machine: machine::size(),
            made: Outputs::default(),
        };
        // A missing Mitogen stops the run before its first playbook.
        run.turns()
            .filter(|at| run.schedule.units[*at].workspace.is_ready())
            .try_for_each(|at| run.tuning(at, 0).map(drop))?;
        Ok(run)
    }

    fn turns(&self) -> impl Iterator<Item = usize> {
        (0..self.schedule.units.len()).filter(|at| !self.schedule.units[*at].is_check_or_undo())
    }

    fn tuning(&self, at: usize, hosts: usize) -> Result<Vec<Tuned>> {
        let (unit, ansible) = (&self.schedule.units[at], &self.surveyed[at].inventory.settings);
        tuning::choose(&self.schedule.project, &unit.playbook, ansible, hosts, self.machine)
    }

    async fn all(mut self) -> Result<()> {
        let (mut halt, mut stop, mut tags) = (None::<String>, None, BTreeSet::new());
        for at in Vec::from_iter(self.turns()) {
            let ran = match self.turn(at, halt.as_deref()).await {
                Ok(ran) => ran,
                Err(error) => Ran { stop: Some(error), ..self.held_back(at, "playgate could not start it") },
            };
            let (unit, applying) = (&self.schedule.units[at], self.schedule.mode == Mode::Apply);
            outputs::add(self.report, &ran.outputs, &self.session.log.redactor);
            self.made.add(unit, ran.outputs);
            self.report.playbooks.push(playbook::labelled(&self.schedule, unit, ran.playbook));
            self.report.playbooks.extend(ran.companions);
            tags.extend(ran.tags);
            stop = stop.or(ran.stop);
            // A plan goes on after a failure, to show all that it can.
            let blocked = || {
                applying
                    && gate::objection(&self.report.playbooks, &self.schedule.project.gate, self.targeted())
                        .is_some()
            };
            if halt.is_none() && (stop.is_some() || blocked()) {
                halt = Some(format!("the run stopped at `{}`", unit.id));
            }
        }
        stop.map_or_else(|| self.check_narrowing(&tags), Err)
    }

    fn targeted(&self) -> usize {
        preflight::all_hosts(&self.schedule, &self.surveyed).len()
    }

    fn held_back(&self, at: usize, why: &str) -> Ran {
        let targets = preflight::targets(&self.schedule, &self.schedule.units[at], &self.surveyed[at]);
        match targets.emptied {
            Some(Emptied::ByLimit) => idle(Status::Skipped, selection::why_empty(&self.schedule.selection)),
            _ => Playbook {
                makes_hosts: self.surveyed[at].finds_hosts_late(),
                ..not_started(targets.hosts(), why)
            },
        }
        .into()
    }

    /// In an apply, a step that may fail without failing the run still ends its playbook.
    fn failed_step(&self, unit: &Unit) -> Option<String> {
        let earlier = self.report.playbooks.iter().filter(|_| self.schedule.mode == Mode::Apply);
        let mut failed = earlier.filter(|one| *one.owner() == unit.owner && one.status == Status::Failed);
        failed.find(|one| one.excused_by.is_some()).map(|step| format!("`{}` failed", step.id))
    }

    async fn turn(&mut self, at: usize, halt: Option<&str>) -> Result<Ran> {
        let (unit, planning) = (&self.schedule.units[at], self.schedule.mode == Mode::Plan);
        if self.schedule.leaves_out(unit) {
            return Ok(
                idle(Status::Skipped, "not planned, because it has `plan: skip`. It runs on apply.").into()
            );
        }
        if let Some(why) = halt.map(Into::into).or_else(|| self.failed_step(unit)) {
            return Ok(self.held_back(at, &why));
        }
        // Waves are made from the hosts as the earlier playbooks have left them.
        let stale = unit.late || (!planning && at > 0 && unit.playbook.rolls_out());
        if stale && unit.only.as_ref().is_none_or(|hosts| !hosts.is_empty()) {
            match self.catch_up(at).await {
                Ok(None) => {}
                Ok(Some(lack)) if planning => return Ok(playbook::unknown(&lack).into()),
                Ok(Some(lack)) => {
                    return Ok(playbook::refused(&format!("{lack}. Check what was to make it.")).into());
                }
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) => return Ok(playbook::refused(&error.message).into()),
            }
        }
        let (schedule, unit, surveyed) = (&self.schedule, &self.schedule.units[at], &self.surveyed[at]);
        let targets = preflight::targets(schedule, unit, surveyed);
        match targets.emptied {
            Some(Emptied::ByLimit) => return Ok(self.held_back(at, "")),
            Some(Emptied::ByGroups) => return Ok(playbook::empty(unit, "no host is in its `groups`").into()),
            None if planning && unit.builtin == Some(Builtin::Wait) => {
                let keys = if unit.accepts_new_host_keys { ", so it accepts no host key either" } else { "" };
                return Ok(idle(Status::Skipped, &format!("a plan waits for no host{keys}.")).into());
            }
            None => {}
        }
        let tuning = self.tuning(at, targets.hosts().len())?;
        let turn = PlaybookRun { schedule, unit, tuning: &tuning };
        if planning {
            let mut ran = playbook::run(self.session, turn, &targets, self.report).await?;
            // The apply takes every host, whatever this plan left out.
            let whole =
                Unit { only: unit.only.clone().filter(|_| schedule.selection.is_whole()), ..unit.clone() };
            ran.playbook.waves = waves::of(unit, surveyed, &preflight::targets(schedule, &whole, surveyed));
            return Ok(ran);
        }
        let companions = schedule
            .units
            .iter()
            .zip(&self.surveyed)
            .filter(|(other, _)| other.is_check_or_undo() && other.owner == unit.owner);
        let stage = rollout::Stage {
            turn,
            surveyed,
            companions: companions.collect(),
            targeted: self.targeted(),
            progress: self.progress,
        };
        stage.apply(self.session, &targets, self.report).await
    }

    /// Gives a late unit, and its companions, what the run has made so far. Returns what is still lacking.
    async fn catch_up(&mut self, at: usize) -> Result<Option<String>> {
        let end = self.turns().find(|next| *next > at).unwrap_or(self.schedule.units.len());
        let mut own = self.schedule.with(self.schedule.units[at..end].to_vec());
        for unit in &mut own.units {
            workspace::find_hosts(self.session, &own.project, unit)?;
            let lack =
                vars_from::feed(self.session, (own.mode, &own.project), unit, &self.made, self.report)?;
            if let Some(lack) = unit.awaits.take().or(lack) {
                if let Some(error) =
                    self.surveyed[at].outline.error.as_ref().filter(|_| own.mode == Mode::Plan)
                {
                    self.report.warn(format!("`{}` does not load as things stand: {error}", unit.id));
                }
                return Ok(Some(lack));
            }
        }
        let surveyed = self.session.survey(&own, InspectMode::BeforeRunning).await?;
        if own.purpose != Purpose::Base {
            preflight::check_units(&own, &Vec::from_iter(own.units.iter().zip(&surveyed)), Vec::new())?;
        }
        self.schedule.units.splice(at..end, own.units);
        self.surveyed.splice(at..end, surveyed);
        Ok(None)
    }

    /// A command line that selects nothing, or names a tag that no task turned out to have, is no success.
    fn check_narrowing(&self, seen: &BTreeSet<String>) -> Result<()> {
        let (schedule, playbooks) = (&self.schedule, &self.report.playbooks);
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
            || playbooks.iter().any(|playbook| playbook.unknown_until_apply);
        if schedule.purpose != Purpose::Main
            || with(Status::Failed)
            || (may_be_empty && !with(Status::Passed))
        {
            return Ok(());
        }
        if let Some(problem) =
            preflight::mistyped_tag(&schedule.filter.tags, &Vec::from_iter(&self.surveyed), seen)
        {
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
