//! A plan: narrowed to what the request reaches, run, and labelled by its merge base.

use crate::ansible::Log;
use crate::engine::base::History;
use crate::engine::{self, Runner};
use crate::error::Result;
use crate::policy::pipeline::Pipeline;
use crate::results::outcome::{Outcome, Outcomes};
use crate::results::{noise, origin};
use crate::select::{Affected, Base, Changed, Purpose, Schedule};

pub async fn run(
    runner: &mut (impl Runner + History),
    pipeline: &Pipeline,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let (mut schedule, foreseen) = (pipeline.schedule.clone(), outcomes.runs.foreseen.take());
    if let Some(base) = &pipeline.affected_since {
        let changed = runner.changed_since(base).await;
        // Shards must agree on the hosts, and each has asked the record only about its own.
        let reached =
            foreseen.as_ref().filter(|_| schedule.selection.shard.is_none()).map(|one| one.reach.clone());
        schedule.selection.affected = or_warn(changed, "everything was planned, because ", runner.log())?
            .map(|changed| Affected::By(Changed { reached, ..changed }));
    }
    let plan = outcomes.runs.main.insert(engine::run(runner, &schedule, &()).await);
    // Only the base can show that a change which looks like noise is not the request's.
    let has_noise =
        foreseen.is_none() && plan.playbooks.iter().flat_map(|one| &one.changes).any(|one| one.noise);
    let base = pipeline.compared_with.as_ref().or(pipeline.base.as_ref().filter(|_| has_noise));
    if let Some(base) = base.filter(|_| plan.stop.is_none()) {
        let labelled = label_by_base(runner, &schedule, base, plan).await;
        or_warn(labelled, "changes are not labelled as new or old: ", runner.log())?;
    } else if let Some(foreseen) = &foreseen {
        origin::label_by_record(&mut plan.playbooks, &foreseen.playbooks);
    }
    noise::label(&mut plan.playbooks, &schedule.project, base.or(pipeline.base.as_ref()).is_some());
    Ok(())
}

/// Turns the error of an optional stage into a warning, since the plan is still true without it.
fn or_warn<T>(stage: Result<T>, effect: &str, log: &mut Log) -> Result<Option<T>> {
    match stage {
        Err(error) if !error.is_cancel() => log.warn(format!("{effect}{error}")),
        other => return other.map(Some),
    }
    Ok(None)
}

/// Plans the merge base for the hosts that changed or failed, and never for one that this plan was kept from.
async fn label_by_base(
    runner: &mut (impl Runner + History),
    schedule: &Schedule,
    base: &Base,
    plan: &mut Outcome,
) -> Result<()> {
    if plan.playbooks.iter().all(|playbook| origin::hosts_to_compare(playbook).is_empty()) {
        origin::label(&mut plan.playbooks, &[]);
        return Ok(());
    }
    let mut old = runner.at_base(schedule, base).await?;
    let whole = old.clone();
    old.units.retain_mut(|unit| {
        let same = plan.playbooks.iter().find(|playbook| playbook.id == unit.id);
        // A step may have had another name there.
        let nearest = same.or_else(|| plan.playbooks.iter().find(|playbook| *playbook.owner() == unit.owner));
        let Some(allowed) = nearest.and_then(|playbook| plan.allowed.get(&playbook.id)) else { return false };
        let hosts = same.map(origin::hosts_to_compare).unwrap_or_default();
        unit.playbook.rehearse = nearest.map(|playbook| playbook.rehearsal.is_some());
        let chained = whole.is_chained(unit) && !unit.is_check_or_undo();
        unit.hosts = if chained { allowed.clone() } else { allowed.keep(&hosts) };
        chained || !hosts.is_empty()
    });
    let mut before = if old.units.is_empty() {
        Vec::new()
    } else {
        engine::plan(runner, &old, Purpose::Base).await?.playbooks
    };
    let [from, to] = [&old, schedule].map(|one| one.project.root.to_string_lossy());
    origin::relocate(&mut before, &from, &to);
    runner.log().warnings.extend(before.iter().find(|playbook| playbook.error.is_some()).map(|broken| {
        format!("`{}` could not be planned at the merge base, so some changes have no label.", broken.id)
    }));
    origin::label(&mut plan.playbooks, &before);
    Ok(())
}
