//! The playbooks that an apply runs before itself, after itself, and when it fails.

use std::collections::BTreeSet;

use serde_json::json;

use crate::ansible::InspectMode;
use crate::config::Hook;
use crate::engine::{self, Runner, idle};
use crate::error::Result;
use crate::model::report::{Playbook, Status};
use crate::policy::pipeline::Pipeline;
use crate::results::outcome::Outcome;
use crate::select::Schedule;

/// A rollback fires the hooks that the project has now, for the release that it goes back to.
fn schedule(pipeline: &Pipeline, hook: Hook) -> Option<Schedule> {
    let mut own = Schedule { release: pipeline.schedule.release.clone(), ..pipeline.hook(hook)?.clone() };
    own.project.gate = Default::default();
    Some(own)
}

/// Fails if a hook lacks a file or a secret, which is better known before the apply than after it.
pub async fn check(runner: &mut dyn Runner, pipeline: &Pipeline) -> Result<()> {
    for hook in Hook::ALL.into_iter().filter_map(|hook| schedule(pipeline, hook)) {
        let ready = runner.ready(&hook).await?;
        runner.check_secrets(&ready)?;
    }
    Ok(())
}

/// Runs a hook's playbooks, if it has any. `reason` is that of the verdict so far.
pub async fn fire(
    runner: &mut dyn Runner,
    pipeline: &Pipeline,
    hook: Hook,
    apply: Option<&Outcome>,
    reason: &str,
) -> Option<Outcome> {
    let (mut own, apply) = (schedule(pipeline, hook)?, apply.cloned().unwrap_or_default());
    let mut data =
        vec![("playgate_event", json!(hook.name())), ("playgate_outputs", json!(apply.outputs.values))];
    if hook == Hook::OnFailure {
        let failures = apply.playbooks.iter().filter(|one| one.hook.is_none()).flat_map(|one| &one.failures);
        let hosts = BTreeSet::from_iter(failures.flat_map(|failure| &failure.hosts));
        data.extend([("playgate_failed_hosts", json!(hosts)), ("playgate_reason", json!(reason))]);
    }
    for unit in &mut own.units {
        unit.data.extend(data.iter().map(|(name, value)| (name.to_string(), value.clone())));
    }

    let mut outcome = engine::run(runner, &own, &()).await;
    if let Some(error) = outcome.stop.as_ref().filter(|error| !error.is_cancel()) {
        outcome.playbooks.push(Playbook { id: hook.name().into(), ..idle::refused(&error.message) });
    }
    let limited =
        |one: &&Playbook| own.filter.limit.is_some() && one.status == Status::Skipped && one.hosts.is_empty();
    runner.log().warnings.extend(outcome.playbooks.iter().filter(limited).map(|idle| {
        let why = idle.reason.as_deref().unwrap_or_default();
        format!("`{}` did not run on `{}`: {why}", idle.id, hook.name())
    }));
    Some(outcome)
}

/// Whether a hook that a rerun would fire has hosts other than the control node.
pub async fn need_hosts(runner: &mut dyn Runner, pipeline: &Pipeline) -> bool {
    for hook in [Hook::BeforeApply, Hook::AfterApply].into_iter().filter_map(|hook| schedule(pipeline, hook))
    {
        let Ok((_, surveyed)) = engine::look(runner, &hook, InspectMode::Look).await else { return true };
        if surveyed.iter().any(|one| one.finds_hosts_late() || !one.has_no_fleet()) {
            return true;
        }
    }
    false
}
