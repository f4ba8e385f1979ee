//! One environment's part of a job, and the steps that the workflows share.

use std::cell::Cell;
use std::fs::File;
use std::time::Instant;

use async_trait::async_trait;

use super::baseline::Baseline;
use super::invocation::Invocation;
use super::preconditions::{self, Clearance, Job};
use super::reviewed::ReviewedPlan;
use super::{apply, locks, newest, overrides, plan, release, try_gate};
use crate::ansible::{Log, Session};
use crate::cli::Request;
use crate::config::{Config, Project};
use crate::engine::Progress;
use crate::error::{Error, Result};
use crate::model::report::{Mode, Release, Report};
use crate::policy::keys::Key;
use crate::policy::pipeline::Pipeline;
use crate::policy::verdict::Rules;
use crate::publish::Publisher;
use crate::report::build::{self, Heading};
use crate::results::outcome::{Outcome, Outcomes};
use crate::secrets;
use crate::select::Schedule;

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

/// A session that is opened only if a workflow needs one.
pub struct LazySession {
    pub log: Option<File>,
    pub opened: Option<Session>,
}

impl Environment<'_> {
    pub fn open<'s>(&self, lazy: &'s mut LazySession) -> Result<&'s mut Session> {
        let extra_vars = overrides::extra_vars(&self.request.overrides, &self.invocation.cwd)?;
        let session = lazy.opened.insert(self.invocation.session(self.config, self.project)?);
        session.add_extra_vars(extra_vars)?;
        session.log.file = lazy.log.take();
        Ok(session)
    }

    /// Checks the preconditions. If they allow the run, readies the session for it and names its release.
    pub async fn prepare(
        &self,
        session: &mut Session,
        schedule: &mut Schedule,
        key: Option<Key>,
        outcomes: &mut Outcomes,
    ) -> Result<Clearance> {
        let Self { invocation, request, config, baseline, .. } = *self;
        let job = Job { invocation, request, config, baseline };
        let clearance = invocation
            .signals()?
            .unless_stopped(preconditions::check(&job, schedule, session, outcomes))
            .await?;
        if let Clearance::Allowed(_) = clearance {
            schedule
                .units
                .iter()
                .for_each(|unit| secrets::learn_by_name(&mut session.log.redactor, &unit.data));
            invocation.connect(session, schedule, key.as_ref()).await?;
            session.recall_vaults(baseline.commit.as_deref()).await?;
            session.locks = locks::of(schedule, &self.heading.run);
            schedule.release = release::identify(session, &self.heading.run).await?;
            outcomes.source.commit = schedule.release.commit.clone();
            outcomes.source.release = Some(Release::from(&schedule.release));
        }
        Ok(clearance)
    }

    /// Plans or applies.
    pub async fn execute(
        &self,
        session: &mut Session,
        pipeline: &Pipeline,
        reviewed: Option<ReviewedPlan>,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let schedule = &pipeline.schedule;
        outcomes.source.release = Some(Release::from(&schedule.release));
        if schedule.mode == Mode::Plan {
            return plan::run(session, pipeline, outcomes).await;
        }
        let progress = ApplyProgress {
            environment: self,
            schedule,
            before: outcomes.clone(),
            checked_after: Cell::new(None),
            has_objected: Cell::new(false),
        };
        apply::run(session, pipeline, reviewed, &progress, outcomes).await?;
        session
            .log
            .warnings
            .extend(try_gate::end_try_hold(self.invocation, self.project, schedule, outcomes).await);
        Ok(())
    }

    /// Releases the locks, and notes what only the session knows. Its processes are ended after the report is written.
    pub async fn close(&self, session: &mut Session, outcomes: &mut Outcomes) {
        locks::release(session, outcomes).await;
        outcomes.session.accepted_host_keys = session.access.accepted_host_keys();
        session.log.warnings.extend(session.access.warnings(self.project));
    }

    pub fn report(&self, mut outcomes: Outcomes, log: Option<&Log>) -> Report {
        let mut heading = self.heading.clone();
        heading.run.seconds = self.began.elapsed().as_millis() as f64 / 1000.0;
        outcomes.session.ansible = log.and_then(|log| log.ansible.clone());
        outcomes.warnings.extend(log.iter().flat_map(|log| log.warnings.clone()));
        build::report(heading, &self.rules(), outcomes, log.map(|log| &log.redactor))
    }

    pub fn rules(&self) -> Rules {
        Rules { gate: self.project.gate.clone(), detailed_exitcode: self.request.detailed_exitcode }
    }
}

/// Looks for a newer commit once the hosts are locked, and keeps the comment up to date between the waves of a rollout.
struct ApplyProgress<'a> {
    environment: &'a Environment<'a>,
    schedule: &'a Schedule,
    before: Outcomes,
    /// How often the run had waited for locks when it last looked.
    checked_after: Cell<Option<usize>>,
    has_objected: Cell<bool>,
}

#[async_trait(?Send)]
impl Progress for ApplyProgress<'_> {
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
