//! An apply: guarded by a fresh plan, run between its hooks, and held against the reviewed plan.

use super::hooks;
use super::reviewed::ReviewedPlan;
use crate::config::Hook;
use crate::engine::{self, Progress, Runner};
use crate::error::Result;
use crate::model::report::{Review, Status, Violation};
use crate::policy::gate;
use crate::policy::guard::{self, Guarded};
use crate::policy::pipeline::Pipeline;
use crate::policy::verdict::{Rules, Verdict, verdict};
use crate::results::digest::Likeness;
use crate::results::outcome::Outcomes;
use crate::select::{Purpose, Schedule, Unit};

pub async fn run(
    runner: &mut dyn Runner,
    pipeline: &Pipeline,
    reviewed: Option<ReviewedPlan>,
    progress: &dyn Progress,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let schedule = &pipeline.schedule;
    if schedule.units.iter().all(|unit| unit.hosts.is_empty() || unit.is_check_or_undo()) {
        // No host is due, so there is nothing to guard, and nothing for a hook to prepare.
        outcomes.runs.main = Some(engine::run(runner, schedule, progress).await);
        return Ok(());
    }
    if let Some(moved) = moved_requirements(runner, schedule, reviewed.as_ref()).await? {
        if reviewed.as_ref().is_some_and(|plan| plan.binds) {
            let message = format!("{moved} Pin their versions in a new request, or start the apply by hand.");
            outcomes.checks.refusals.push(Violation { rule: "requirements".into(), message });
            return Ok(());
        }
        runner.log().warn(moved);
    }
    let Guarded { refusals, review } = guard(runner, schedule, reviewed.as_ref()).await?;
    (outcomes.checks.refusals, outcomes.runs.review) = (refusals, review);
    if !outcomes.checks.refusals.is_empty() {
        return Ok(());
    }
    hooks::check(runner, pipeline).await?;

    // From here on, whatever goes wrong fires `on_failure`.
    outcomes.stop = change(runner, pipeline, reviewed, progress, outcomes).await.err();
    if so_far(pipeline, outcomes).status == Status::Passed {
        fire(runner, pipeline, Hook::AfterApply, outcomes).await;
    }
    let status = so_far(pipeline, outcomes).status;
    let only_waited =
        (runner.is_locked_out() || progress.has_objected()) && outcomes.worked_on().next().is_none();
    if matches!(status, Status::Failed | Status::Error) && !only_waited {
        fire(runner, pipeline, Hook::OnFailure, outcomes).await;
    }
    let unfinished =
        outcomes.runs.main.as_ref().map(|main| main.totals()).is_some_and(|all| all.converged < all.total);
    outcomes.runs.hooks_need_hosts =
        status == Status::Failed && unfinished && hooks::need_hosts(runner, pipeline).await;
    Ok(())
}

/// Says so if a branch or a range of versions leads to other code now than when the plan was made.
async fn moved_requirements(
    runner: &mut dyn Runner,
    schedule: &Schedule,
    reviewed: Option<&ReviewedPlan>,
) -> Result<Option<String>> {
    let Some(reviewed) = reviewed else { return Ok(None) };
    // The apply itself says what is wrong with its files.
    let Ok(ready) = runner.ready(schedule).await else { return Ok(None) };
    let has_moved = |unit: &&Unit| {
        unit.workspace.requirements.as_ref().is_some_and(|own| reviewed.digest.had_other(&unit.id, own))
    };
    Ok(ready.units.iter().find(has_moved).map(|unit| {
        format!(
            "the roles or collections that `{}` installs have changed since its plan was reviewed.",
            unit.owner
        )
    }))
}

async fn guard(
    runner: &mut dyn Runner,
    schedule: &Schedule,
    reviewed: Option<&ReviewedPlan>,
) -> Result<Guarded> {
    let rules = &schedule.project.gate;
    let held = reviewed.and_then(|plan| match rules.match_plan {
        Some(true) => Some((&plan.digest, Likeness::Diffs)),
        None => plan.binds.then(|| (&plan.digest, plan.likeness())),
        Some(false) => None,
    });
    if !schedule.kind.deploys() || !(gate::restricts_changes(rules) || held.is_some()) {
        return Ok(Guarded::default());
    }
    let mut schedule = schedule.clone();
    for unit in &mut schedule.units {
        unit.playbook.rehearse = match held {
            // Only two plans that were made alike can be equal.
            Some((digest, Likeness::Diffs)) => Some(digest.was_rehearsed(&unit.id)),
            _ if gate::restricts_changes(rules) => unit.playbook.rehearse,
            _ => Some(false),
        };
    }
    let mut fresh = engine::plan(runner, &schedule, Purpose::Guard).await?;
    reviewed.iter().for_each(|plan| plan.digest.reclaim(&mut fresh.playbooks));
    runner.log().warnings.extend(guard::unseen(&fresh, rules));
    Ok(guard::check(&fresh, rules, held))
}

async fn change(
    runner: &mut dyn Runner,
    pipeline: &Pipeline,
    reviewed: Option<ReviewedPlan>,
    progress: &dyn Progress,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let schedule = &pipeline.schedule;
    if pipeline.hook(Hook::BeforeApply).is_some() {
        // Hosts must not be drained for an apply that cannot begin.
        engine::check(runner, schedule, progress).await?;
        fire(runner, pipeline, Hook::BeforeApply, outcomes).await;
        if so_far(pipeline, outcomes).exit_code != 0 {
            return Ok(());
        }
    }
    let applied = outcomes.runs.main.insert(engine::run(runner, schedule, progress).await);
    outcomes.runs.review = reviewed.filter(|_| applied.stop.is_none()).map(|plan| {
        plan.digest.reclaim(&mut applied.playbooks);
        let review = |likeness| plan.digest.review(applied, &plan.applied, likeness);
        let is_strict = schedule.project.gate.match_plan == Some(true);
        let uncompared = if is_strict { review(Likeness::Diffs).uncompared } else { Vec::new() };
        Review { commit: plan.commit.clone(), uncompared, ..review(plan.likeness()) }
    });
    if pipeline.verify && so_far(pipeline, outcomes).status == Status::Passed {
        outcomes.runs.verified = Some(engine::plan(runner, schedule, Purpose::Verify).await?);
    }
    Ok(())
}

async fn fire(runner: &mut dyn Runner, pipeline: &Pipeline, hook: Hook, outcomes: &mut Outcomes) {
    let reason = so_far(pipeline, outcomes).reason;
    let fired = hooks::fire(runner, pipeline, hook, outcomes.runs.main.as_ref(), &reason).await;
    outcomes.runs.hooks.extend(fired.map(|outcome| (hook, outcome)));
}

fn so_far(pipeline: &Pipeline, outcomes: &Outcomes) -> Verdict {
    verdict(&Rules { gate: pipeline.schedule.project.gate.clone(), ..Rules::default() }, outcomes)
}
