//! One environment's run, from the decision to its outcomes.

use std::fs::File;
use std::time::Instant;

use async_trait::async_trait;

use super::baseline::{self, Baseline};
use super::invocation::Invocation;
use super::newest;
use super::preconditions::{self, Job, Standing};
use super::trial::Trial;
use super::{apply, event, inputs, keyless, locks, overrides, plan, release, rollback, trial};
use crate::ansible::{Log, Session};
use crate::cli::Request;
use crate::config::{Config, Project};
use crate::engine::Progress;
use crate::error::Error;
use crate::error::Result;
use crate::model::intent::{Intent, RunKind};
use crate::model::report::{Mode, Release, Report, Status};
use crate::policy::decision::{self, Asked, Decision};
use crate::policy::keys::Key;
use crate::policy::pipeline::{Options, Pipeline};
use crate::policy::verdict::{Rules, verdict};
use crate::publish::Publisher;
use crate::report::build::{self, Heading};
use crate::results::outcome::{Outcome, Outcomes, Skip};
use crate::secrets;
use crate::select::{Base, CliFilter, Schedule, Unit, playbooks};
use std::cell::Cell;

pub struct Environment<'a> {
    pub invocation: &'a Invocation,
    pub request: &'a Request,
    pub config: &'a Config,
    pub project: &'a Project,
    pub baseline: &'a Baseline,
    pub publisher: &'a Publisher,
    pub heading: Heading,
    pub began: Instant,
}

/// A session that is opened only if a stage needs one.
struct Slot {
    log: Option<File>,
    session: Option<Session>,
}

impl Environment<'_> {
    /// The caller ends the session, once the report is written.
    pub async fn run(&self, mut outcomes: Outcomes, log: File) -> (Outcomes, Option<Session>) {
        let mut slot = Slot { log: Some(log), session: None };
        if let Err(error) = self.decide(&mut slot, &mut outcomes).await {
            outcomes.stop = Some(error);
        }
        if let Some(session) = &mut slot.session {
            locks::release(session, &mut outcomes).await;
            outcomes.session.accepted_host_keys = session.access.accepted_host_keys();
            session.log.warnings.extend(session.access.warnings(self.project));
        }
        (outcomes, slot.session)
    }

    pub fn report(&self, mut outcomes: Outcomes, log: Option<&Log>) -> Report {
        let mut heading = self.heading.clone();
        heading.run.seconds = self.began.elapsed().as_millis() as f64 / 1000.0;
        outcomes.session.ansible = log.and_then(|log| log.ansible.clone());
        outcomes.warnings.extend(log.iter().flat_map(|log| log.warnings.clone()));
        build::report(heading, &self.rules(), outcomes, log.map(|log| &log.redactor))
    }

    fn rules(&self) -> Rules {
        Rules { gate: self.project.gate.clone(), detailed_exitcode: self.request.detailed_exitcode }
    }

    async fn decide(&self, slot: &mut Slot, outcomes: &mut Outcomes) -> Result<()> {
        let Self { invocation, request, project, .. } = self;
        let (ci, local_ssh) = (invocation.ci.as_ref(), invocation.flags.local_ssh);
        invocation.filter()?;
        let trial = match &request.trial {
            Some(options) => match invocation
                .signals()?
                .unless_stopped(trial::admit(invocation, self.config, project, options, outcomes))
                .await?
            {
                None => return Ok(()),
                Some(trial) if options.due => {
                    outcomes.intent = Some(trial.kind.in_mode(Mode::Apply));
                    outcomes.skip =
                        Some(Skip { why: "this is due, and `--due` only looks.".into(), fails: false });
                    return Ok(());
                }
                admitted => admitted,
            },
            None => None,
        };
        let asked = trial
            .as_ref()
            .map_or(request.asked.clone(), |trial| Asked::For(trial.kind.clone().in_mode(Mode::Apply)));
        let vouched = trial.as_ref().map(Trial::vouched);
        let decision = decision::decide(
            &asked,
            &request.ids,
            project,
            vouched.as_ref().or(ci),
            &invocation.env,
            local_ssh,
        )?;
        outcomes.intent = decision.intent().cloned();
        if outcomes.intent == Some(RunKind::Converge.in_mode(Mode::Plan))
            && ci.is_some_and(|ci| ci.request().is_some())
        {
            outcomes.checks.untried = trial::gate::untried(invocation, project).await;
        }
        match decision {
            Decision::Skip { why, .. } => outcomes.skip = Some(Skip { why, fails: false }),
            Decision::Keyless { intent, why, fails } => {
                let schedule = self.schedule(intent, outcomes)?;
                outcomes.skip = Some(Skip { why, fails });
                if ci.is_some_and(|ci| ci.request().is_some()) {
                    outcomes.preview =
                        keyless::preview(invocation, self.open(slot), &schedule, self.base()).await?;
                }
            }
            Decision::Run { intent, key, .. } => {
                let pipeline = Pipeline::build(self.schedule(intent, outcomes)?, &self.options())?;
                self.carry_out(slot, pipeline, key, trial.as_ref(), outcomes).await?;
                if let Some(trial) =
                    trial.filter(|_| verdict(&self.rules(), outcomes).status == Status::Passed)
                {
                    trial.end().await?;
                }
            }
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        slot: &mut Slot,
        mut pipeline: Pipeline,
        key: Option<Key>,
        trial: Option<&Trial<'_>>,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let (invocation, schedule) = (self.invocation, &mut pipeline.schedule);
        let session = self.open(slot)?;

        let job = Job { invocation, request: self.request, config: self.config, baseline: self.baseline };
        let checked = preconditions::check(&job, schedule, session, outcomes);
        let Standing::Allowed(reviewed) = invocation.signals()?.unless_stopped(checked).await? else {
            return Ok(());
        };

        schedule.units.iter().for_each(|unit| secrets::learn_by_name(&mut session.log.redactor, &unit.data));
        invocation.connect(session, schedule, key.as_ref()).await?;
        session.recall_vaults(self.baseline.commit.as_deref()).await?;
        session.locks = locks::of(schedule, &self.heading.run);
        schedule.release = release::identify(session, &self.heading.run).await?;
        (outcomes.source.commit, outcomes.source.release) =
            (schedule.release.commit.clone(), Some(Release::from(&schedule.release)));
        if schedule.kind == RunKind::Rollback {
            let branch =
                self.project.branch(invocation.ci.as_ref().and_then(|ci| ci.default_branch.as_deref()));
            *schedule = rollback::schedule(session, schedule, self.request.to.as_deref(), branch).await?;
            outcomes.source.release = Some(Release::from(&schedule.release));
        }
        if let Some(trial) = trial {
            trial.begin(session, schedule, outcomes).await?;
        }
        match schedule.mode {
            _ if outcomes.skip.is_some() => Ok(()),
            Mode::Plan => plan::run(session, &pipeline, outcomes).await,
            Mode::Apply => {
                let progress = Interim {
                    environment: self,
                    schedule: &pipeline.schedule,
                    before: outcomes.clone(),
                    checked_after: Cell::new(None),
                    has_objected: Cell::new(false),
                };
                apply::run(session, &pipeline, reviewed, &progress, outcomes).await?;
                // While some of a try may be left on the hosts, its hold stays, so that its end puts the branch back.
                let replaces_a_try = matches!(pipeline.schedule.kind, RunKind::Converge | RunKind::Rollback)
                    && pipeline.schedule.leaves_nothing_out();
                let totals = outcomes.runs.main.as_ref().map(Outcome::totals);
                if replaces_a_try
                    && totals.is_some_and(|hosts| hosts.total > 0 && hosts.converged == hosts.total)
                {
                    session.log.warnings.extend(trial::gate::end_hold(invocation, self.project).await);
                }
                Ok(())
            }
        }
    }

    fn schedule(&self, Intent { kind, mode }: Intent, outcomes: &mut Outcomes) -> Result<Schedule> {
        let Self { invocation, request, project, .. } = *self;
        let chosen = playbooks::choose(project, &kind, &request.ids)?;
        let filter =
            CliFilter { start_at: request.overrides.course.start_at_task.clone(), ..invocation.filter()? };
        let given = match &kind {
            RunKind::Rollback => return Ok(Schedule::of_markers(mode, project, &chosen, filter)),
            RunKind::Runbook(_) => inputs::of_runbook(invocation, chosen[0], &request.inputs)?,
            RunKind::Event(name) => {
                event::units(invocation, project, name, &chosen, request.payload.as_deref())?
            }
            RunKind::Converge | RunKind::Drift | RunKind::Try(_) | RunKind::Free(_) => {
                inputs::Given { units: Unit::unattended(&chosen)?, ..Default::default() }
            }
        };
        outcomes.inputs = given.shown;
        outcomes.warnings.extend(given.warning);
        Ok(Schedule { kind, ..Schedule::new(mode, project, given.units, filter) })
    }

    fn options(&self) -> Options {
        let Request { plan, apply, .. } = self.request;
        Options {
            shard: self.invocation.shard(),
            base: self.base(),
            against_base: plan.against_base,
            affected: plan.affected,
            sample: plan.sample,
            rehearse: plan.rehearse,
            verify: apply.verify,
        }
    }

    fn base(&self) -> Option<Base> {
        baseline::of_request(self.invocation, self.request)
    }

    fn open<'s>(&self, slot: &'s mut Slot) -> Result<&'s mut Session> {
        let extra_vars = overrides::extra_vars(&self.request.overrides, &self.invocation.cwd)?;
        let session = slot.session.insert(self.invocation.session(self.config, self.project)?);
        session.add_extra_vars(extra_vars)?;
        session.log.file = slot.log.take();
        Ok(session)
    }
}

/// Looks for a newer commit once the hosts are locked, and keeps the comment up to date between the waves of a rollout.
struct Interim<'a> {
    environment: &'a Environment<'a>,
    schedule: &'a Schedule,
    before: Outcomes,
    /// How often the run had waited for locks when it last looked.
    checked_after: Cell<Option<usize>>,
    has_objected: Cell<bool>,
}

#[async_trait(?Send)]
impl Progress for Interim<'_> {
    async fn locked(&self, session: &mut Session) -> Result<()> {
        // No other run has had the hosts since the last look, unless this one has let go of them.
        let waits = session.locks.as_ref().map_or(0, |locks| locks.waits);
        let earlier = self.checked_after.replace(Some(waits));
        if earlier == Some(waits) {
            return Ok(());
        }
        let Environment { invocation, config, .. } = self.environment;
        let is_newest = newest::check(invocation, config, self.schedule, session.git().ok());
        invocation.signals()?.unless_stopped(is_newest).await.map_err(|error| {
            self.has_objected.set(true);
            match earlier.is_some() && error.is_needless() {
                true => Error::cannot_run(format!("stopped half-way: {error}")),
                false => error,
            }
        })
    }

    fn has_objected(&self) -> bool {
        self.has_objected.get()
    }

    async fn tell(&self, log: &Log, so_far: Outcome) {
        let Environment { invocation, publisher, project, .. } = self.environment;
        let mut outcomes = self.before.clone();
        (outcomes.runs.main, outcomes.runs.under_way) = (Some(so_far), true);
        let _ =
            invocation.post(publisher, &self.environment.report(outcomes, Some(log)), Some(project)).await;
    }
}
