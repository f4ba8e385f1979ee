//! The usual workflow: plans or applies the checkout's converge set, a runbook, or an event's playbooks.

use super::environment::{Environment, LazySession};
use super::preconditions::Clearance;
use super::{baseline, event, inputs, keyless, try_gate};
use crate::cli::PlanOptions;
use crate::error::Result;
use crate::model::intent::{Intent, RunKind};
use crate::model::report::Mode;
use crate::policy::decision::Decision;
use crate::policy::pipeline::{Options, Pipeline};
use crate::results::outcome::{Outcomes, Skip};
use crate::select::{CliFilter, Schedule, Unit, playbooks};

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
    match decision {
        Decision::Skip { why, .. } => outcomes.skip = Some(Skip { why, fails: false }),
        Decision::Keyless { intent, why, fails } => {
            let schedule = schedule(environment, intent, outcomes)?;
            outcomes.skip = Some(Skip { why, fails });
            if is_request {
                outcomes.preview =
                    keyless::preview(invocation, environment.open(lazy), &schedule, base).await?;
            }
        }
        Decision::Run { intent, key, .. } => {
            let PlanOptions { against_base, affected, sample, rehearse, .. } = request.plan;
            let (shard, verify) = (invocation.shard(), request.apply.verify);
            let options = Options { shard, base, against_base, affected, sample, rehearse, verify };
            let mut pipeline = Pipeline::build(schedule(environment, intent, outcomes)?, &options)?;
            let session = environment.open(lazy)?;
            if let Clearance::Allowed(reviewed) =
                environment.prepare(session, &mut pipeline.schedule, key, outcomes).await?
            {
                environment.execute(session, &pipeline, reviewed, outcomes).await?;
            }
        }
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
    let filter =
        CliFilter { start_at: request.overrides.selection.start_at_task.clone(), ..invocation.filter()? };
    let units = match &kind {
        RunKind::Runbook(_) => inputs::of_runbook(invocation, chosen[0], &request.inputs, outcomes)?,
        RunKind::Event(name) => {
            event::units(invocation, project, name, &chosen, request.payload.as_deref(), outcomes)?
        }
        _ => Unit::unattended(&chosen)?,
    };
    Ok(Schedule { kind, ..Schedule::new(mode, project, units, filter) })
}
