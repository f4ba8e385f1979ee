//! The usual workflow: plans or applies the checkout's converge set, a runbook, or an event's playbooks.

use super::environment::{Environment, LazySession};
use super::preconditions::Clearance;
use super::recording::Recording;
use super::{baseline, due, event, form, inputs, keyless, records, try_gate};
use crate::ansible::Session;
use crate::cli::PlanOptions;
use crate::config::file::Scope;
use crate::error::Result;
use crate::model::intent::{Intent, RunKind};
use crate::model::report::Mode;
use crate::policy::decision::Decision;
use crate::policy::keys::Key;
use crate::policy::pipeline::{Options, Pipeline};
use crate::results::outcome::{Outcomes, Skip};
use crate::select::{Base, CliFilter, Schedule, Unit, playbooks};

pub async fn run(
    environment: &Environment<'_>,
    lazy: &mut LazySession,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let Environment { invocation, request, project, .. } = *environment;
    let base = baseline::of_request(invocation, request);
    let is_request = invocation.ci.as_ref().is_some_and(|ci| ci.request().is_some());
    let decision = invocation.decide(&request.asked, &request.ids, project)?;
    outcomes.intent = decision.intent().cloned();
    if is_request && outcomes.intent == Some(RunKind::Converge.in_mode(Mode::Plan)) {
        outcomes.checks.untried = try_gate::untried(invocation, project).await;
    }
    let PlanOptions { against_base, affected, sample, rehearse, record, .. } = &request.plan;
    let options = Options {
        shard: invocation.shard(),
        base: base.clone(),
        against_base: *against_base,
        affected: *affected,
        sample: *sample,
        rehearse: *rehearse,
        verify: request.apply.verify,
    };
    let is_a_plan = outcomes.intent == Some(RunKind::Converge.in_mode(Mode::Plan));
    match (decision, record.as_ref().filter(|_| is_a_plan)) {
        (Decision::Skip { why, .. }, _) if request.record_to.is_none() => {
            outcomes.skip = Some(Skip { why, fails: false })
        }
        (Decision::Run { intent, .. } | Decision::Keyless { intent, .. }, Some(file)) => {
            let record = records::read_for(invocation, project, file)?;
            let pipeline = Pipeline::build(schedule(environment, intent, outcomes)?, &options)?;
            let base = base.unwrap_or_else(|| Base::Reference("origin/HEAD".into()));
            keyless::from_a_record(environment, environment.open(lazy)?, pipeline, &record, &base, outcomes)
                .await?;
        }
        (Decision::Keyless { intent, why, fails }, _) if request.record_to.is_none() => {
            let schedule = schedule(environment, intent, outcomes)?;
            outcomes.skip = Some(Skip { why, fails });
            if is_request {
                keyless::request(environment, environment.open(lazy), schedule, &options, outcomes).await?;
            }
        }
        (decision, _) => {
            let (intent, key) = (decision.intent().cloned(), decision.key()?);
            let Some(intent) = intent else { return Ok(()) };
            let mut pipeline = Pipeline::build(schedule(environment, intent, outcomes)?, &options)?;
            let base = base.filter(|_| is_request && is_a_plan);
            with_a_key(environment, environment.open(lazy)?, &mut pipeline, key, base, outcomes).await?;
        }
    }
    Ok(())
}

/// `base` is that of a request which is planned live.
async fn with_a_key(
    environment: &Environment<'_>,
    session: &mut Session,
    pipeline: &mut Pipeline,
    key: Option<Key>,
    base: Option<Base>,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let (Environment { request, project, .. }, schedule) = (environment, &mut pipeline.schedule);
    let Clearance::Allowed(reviewed) = environment.prepare(session, schedule, key, outcomes).await? else {
        return Ok(());
    };
    let mut recording = match request.record_to.as_ref().or(request.plan.record.as_ref()) {
        Some(file) => Some(Recording::in_a_file(environment, session, schedule, file).await?),
        None => Recording::of_the_job(environment, session, schedule).await,
    };
    // A try leaves another request's files on the hosts, of which no trusted job can tell.
    let narrows =
        project.settings.scope == Some(Scope::Affected) && !request.apply.all && !project.allows_tries();
    if let Some(recording) = recording.as_mut().filter(|_| narrows && schedule.mode == Mode::Apply)
        && let Some(record) = recording.earlier(environment).await
    {
        let promised = reviewed.as_ref().map(|plan| &plan.digest);
        recording.spared = due::narrow(environment, session, schedule, record, promised).await?;
    }
    if let Some(base) = base {
        keyless::before_a_live_plan(environment, session, pipeline, &base, outcomes).await?;
    }
    environment.execute(session, pipeline, reviewed, outcomes).await?;
    if let Some((recording, ran)) = recording.zip(outcomes.runs.main.as_ref()) {
        outcomes.restless = recording.finish(environment, session, &pipeline.schedule, ran).await?;
    }
    Ok(())
}

fn schedule(
    environment: &Environment,
    Intent { kind, mode }: Intent,
    outcomes: &mut Outcomes,
) -> Result<Schedule> {
    let Environment { invocation, request, project, .. } = *environment;
    let chosen = playbooks::choose(project, &kind, &request.ids)?;
    let mut filter =
        CliFilter { start_at: request.overrides.selection.start_at_task.clone(), ..invocation.filter()? };
    if let RunKind::Runbook(_) = kind {
        filter = form::within_the_runbook(&invocation.env, chosen[0], filter)?;
    }
    let units = match &kind {
        RunKind::Runbook(_) => inputs::of_runbook(invocation, chosen[0], &request.inputs, outcomes)?,
        RunKind::Event(name) => {
            event::units(invocation, project, name, &chosen, request.payload.as_deref(), outcomes)?
        }
        _ => Unit::unattended(&chosen)?,
    };
    Ok(Schedule { kind, ..Schedule::new(mode, project, units, filter) })
}
