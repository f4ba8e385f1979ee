//! Gives a run its locks, and takes them back at its end.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::ansible::Session;
use crate::lock::Locks;
use crate::model::intent::RunKind;
use crate::model::report::{Holder, Mode, Run};
use crate::results::outcome::Outcomes;
use crate::select::Schedule;

const WAIT: Duration = Duration::from_secs(600);

/// The run's locks. A sample takes none: it is for speed, and says too little for an overlap to matter.
pub fn of(schedule: &Schedule, run: &Run) -> Option<Locks> {
    let settings = &schedule.project.settings;
    let what = match &schedule.kind {
        RunKind::Converge | RunKind::Drift => "an apply".into(),
        RunKind::Runbook(id) => format!("the runbook `{id}`"),
        RunKind::Event(name) => format!("the event `{name}`"),
        RunKind::Rollback => "a rollback".into(),
        RunKind::Try(request) => format!("a try of request {request}"),
        RunKind::Free(request) => format!("the end of the try of request {request}"),
    };
    let (actor, machine, job_url) = (run.actor.clone(), run.machine.clone(), run.job_url.clone());
    let own = Holder { run: run.id.clone(), what, actor, machine, job_url, since: String::new() };
    let patience = (schedule.mode == Mode::Apply).then(|| settings.lock_wait.map_or(WAIT, |time| time.0));
    (settings.lock != Some(false) && !schedule.selection.sample).then(|| Locks::new(own, patience))
}

pub async fn release(session: &mut Session, outcomes: &mut Outcomes) {
    let Some(locks) = session.locks.take() else { return };
    outcomes.stop = outcomes.stop.take().or(locks.lost().map(|error| session.log.redacted(error)));
    let worked_on = outcomes.worked_on().filter(|host| !host.is_control_node());
    let (mut account, mut warnings) =
        locks.release(&BTreeSet::from_iter(worked_on.map(|host| &host.name))).await;
    // What a host says of a holder, or of itself, may be anything.
    let clean = |text: &mut String| *text = session.log.redactor.text(text, 2000).replace('\n', " ");
    account.unlocked.iter_mut().for_each(|one| clean(&mut one.reason));
    for Holder { run, what, actor, machine, since, job_url } in
        account.met.iter_mut().map(|met| &mut met.holder)
    {
        [run, what, since].into_iter().chain(actor).chain(machine).chain(job_url).for_each(clean);
    }
    warnings.iter_mut().for_each(clean);
    session.log.warnings.extend(warnings);
    outcomes.session.locks =
        Some(account).filter(|all| all.hosts.len() + all.unlocked.len() + all.met.len() > 0);
}
