//! All that the engine needs of the world. Tests put a stand-in for Ansible here.

use std::time::Duration;

use async_trait::async_trait;

use super::vars_from::{self, Earlier};
use super::workspace;
use crate::ansible::{Attempt, InspectMode, Log, PlaybookRun, Session};
use crate::error::Result;
use crate::results::outcome::Outcome;
use crate::results::tally::Tally;
use crate::select::{Limit, Schedule, Surveyed, Unit};

/// Callbacks for whoever started a run.
#[async_trait(?Send)]
pub trait Progress {
    /// Called once the hosts are locked, when what is found about other runs stays true. An error stops the run.
    async fn locked(&self, _session: &mut Session) -> Result<()> {
        Ok(())
    }
    /// Whether `locked` has stopped the run.
    fn has_objected(&self) -> bool {
        false
    }
    /// Called when a rollout has finished a wave.
    async fn tell(&self, _log: &Log, _so_far: Outcome) {}
}

impl Progress for () {}

#[async_trait(?Send)]
pub trait Runner {
    fn log(&mut self) -> &mut Log;
    /// Gives each unit its workspace.
    async fn ready(&mut self, schedule: &Schedule) -> Result<Schedule>;
    /// Fails if a secret variable of a ready schedule cannot be had.
    fn check_secrets(&mut self, schedule: &Schedule) -> Result<()>;
    /// Gives a late unit its hosts and variables, as things stand. Returns what is still lacking.
    fn catch_up(&mut self, schedule: &Schedule, unit: &mut Unit, earlier: Earlier) -> Result<Option<String>>;
    /// Asks Ansible what each unit would target. No host is contacted.
    async fn survey(&mut self, schedule: &Schedule, inspect: InspectMode) -> Result<Vec<Surveyed>>;
    /// Locks the hosts until the job's run ends, or in a plan looks at their locks. Then tells `progress`.
    async fn lock(&mut self, _: &Schedule, _: &[Surveyed], _: &dyn Progress) -> Result<()> {
        Ok(())
    }
    /// Whether the run gave up waiting for another's locks.
    fn is_locked_out(&self) -> bool {
        false
    }
    /// One attempt, whose events go to the tally. `shown`: its output goes to the log.
    async fn play(
        &mut self,
        run: PlaybookRun<'_>,
        limit: &Limit,
        shown: bool,
        tally: &mut Tally,
    ) -> Result<Attempt>;
    /// Lets go of an Ansible that a survey left waiting.
    async fn dismiss(&mut self);
    /// Waits, unless a signal comes.
    async fn pause(&mut self, time: Duration) -> Result<()>;
    /// Notes that the unit's bundle was applied, so that a rollback may go back to it.
    fn note_applied(&mut self, unit: &Unit);
}

#[async_trait(?Send)]
impl Runner for Session {
    fn log(&mut self) -> &mut Log {
        &mut self.log
    }

    async fn ready(&mut self, schedule: &Schedule) -> Result<Schedule> {
        self.forecast.clear();
        workspace::ready(self, schedule).await
    }

    fn check_secrets(&mut self, schedule: &Schedule) -> Result<()> {
        schedule.units.iter().try_for_each(|unit| self.variable_files(schedule, unit, true).map(drop))
    }

    fn catch_up(&mut self, schedule: &Schedule, unit: &mut Unit, earlier: Earlier) -> Result<Option<String>> {
        workspace::find_hosts(self, &schedule.project, unit)?;
        let lack = vars_from::feed(self, schedule, unit, earlier)?;
        Ok(unit.awaits.take().or(lack))
    }

    async fn survey(&mut self, schedule: &Schedule, inspect: InspectMode) -> Result<Vec<Surveyed>> {
        Session::survey(self, schedule, inspect).await
    }

    async fn play(
        &mut self,
        run: PlaybookRun<'_>,
        limit: &Limit,
        shown: bool,
        tally: &mut Tally,
    ) -> Result<Attempt> {
        Session::play(self, run, limit, shown, tally).await
    }

    async fn lock(
        &mut self,
        schedule: &Schedule,
        surveyed: &[Surveyed],
        progress: &dyn Progress,
    ) -> Result<()> {
        Session::lock(self, schedule, surveyed).await?;
        progress.locked(self).await
    }

    fn is_locked_out(&self) -> bool {
        self.locks.as_ref().is_some_and(|locks| locks.locked_out)
    }

    async fn dismiss(&mut self) {
        Session::dismiss(self).await
    }

    async fn pause(&mut self, time: Duration) -> Result<()> {
        self.supervisor.pause(time).await
    }

    fn note_applied(&mut self, unit: &Unit) {
        let bundle = unit.workspace.bundle.iter();
        bundle.for_each(|bundle| {
            workspace::bundles(self).note_applied(&unit.owner, &bundle.sha256, self.access.seal())
        });
    }
}
