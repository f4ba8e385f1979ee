//! The playbooks that an apply runs before itself, after itself, and when it fails.

use serde_json::json;

use super::{playbook, workspace};
use crate::ansible::{InspectMode, Session};
use crate::config::{Hook, Project};
use crate::error::{Error, Result, exit};
use crate::model::report::{Playbook, Report, Status, Totals};
use crate::policy::gate;
use crate::select::Schedule;

/// `main` is the apply itself. The hooks join the report after it, so that nothing judges them as its changes.
pub async fn around(
    session: &mut Session,
    schedule: &Schedule,
    today: &Project,
    report: &mut Report,
    main: impl AsyncFnOnce(&mut Session, &mut Report) -> Result<()>,
) -> Result<()> {
    // A rollback fires the hooks that the project has now.
    let apply = &Schedule { project: today.clone(), ..schedule.clone() };
    let hooks = Hook::ALL.iter().map(|hook| apply.hook(*hook)).collect::<Result<Vec<_>>>()?;
    if hooks.iter().all(|hook| hook.units.is_empty()) {
        return main(session, report).await;
    }
    if apply.selection.shard.is_some() {
        return Err(Error::usage(
            "every shard would run the playbooks of `before_apply`, `after_apply` and `on_failure`. Apply in one job.",
        ));
    }
    for hook in &hooks {
        hook.check()?;
        let ready = workspace::ready(session, hook).await?;
        ready.units.iter().try_for_each(|unit| session.variable_files(&ready, unit, true).map(drop))?;
    }
    // Hosts must not be drained for an apply that cannot begin.
    if !hooks[0].units.is_empty() {
        super::rehearse(session, schedule).await.unwrap_or_else(|error| report.stop_with(error));
    }
    let before = if report.exit_code == 0 {
        fire(session, apply, Hook::BeforeApply, report).await
    } else {
        Vec::new()
    };
    if report.exit_code == 0 {
        main(session, report).await.unwrap_or_else(|error| report.stop_with(error));
    }
    report.playbooks.splice(0..0, before);
    for hook in [Hook::AfterApply, Hook::OnFailure] {
        let due = match report.status {
            Status::Passed => hook == Hook::AfterApply,
            Status::Failed | Status::Error => hook == Hook::OnFailure,
            Status::Skipped | Status::Cancelled => false,
        };
        if due {
            let playbooks = fire(session, apply, hook, report).await;
            report.playbooks.extend(playbooks);
        }
    }
    if report.status == Status::Failed && report.totals.converged < report.totals.total {
        // Not `on_failure`, which has had its turn.
        for hook in hooks.iter().take(2).filter(|hook| !hook.units.is_empty()) {
            report.hooks_need_hosts |= leaves_the_control_node(session, hook).await;
        }
    }
    Ok(())
}

async fn leaves_the_control_node(session: &mut Session, hook: &Schedule) -> bool {
    let Ok((_, surveyed)) = super::look(session, hook, InspectMode::Look).await else { return true };
    surveyed.iter().any(|one| {
        let mut hosts = one.outline.plays.iter().flat_map(|play| play.hosts.iter().flatten());
        one.finds_hosts_late() || hosts.any(|host| !one.is_control_node(host))
    })
}

/// A failure becomes the report's verdict, unless that is a failure already.
async fn fire(session: &mut Session, apply: &Schedule, hook: Hook, report: &mut Report) -> Vec<Playbook> {
    let mut own = Report { mode: report.mode, ..Report::default() };
    let ran = async {
        let mut schedule = apply.hook(hook)?;
        let mut data =
            vec![("playgate_event", json!(hook.name())), ("playgate_outputs", json!(report.outputs))];
        if hook == Hook::OnFailure {
            let hosts = report
                .playbooks
                .iter()
                .filter(|one| one.hook.is_none())
                .flat_map(|one| &one.failures)
                .flat_map(|failure| &failure.hosts);
            data.push(("playgate_failed_hosts", json!(hosts.collect::<std::collections::BTreeSet<_>>())));
            data.push(("playgate_reason", json!(report.reason)));
        }
        let data: Vec<_> = data.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        schedule.units.iter_mut().for_each(|unit| unit.data.extend(data.clone()));
        schedule.project.gate = Default::default();
        if schedule.units.is_empty() { Ok(()) } else { super::run(session, &schedule, &mut own).await }
    };
    match ran.await {
        Err(error) if error.is_cancel() => report.stop_with(error),
        Err(error) => {
            own.playbooks.push(Playbook { id: hook.name().into(), ..playbook::refused(&error.message) });
            own.stop_with(error);
        }
        Ok(()) => {}
    }
    own.warnings.iter().for_each(|warning| report.warn(warning));
    let limited = |one: &&Playbook| {
        apply.filter.limit.is_some() && one.status == Status::Skipped && one.hosts.is_empty()
    };
    for idle in own.playbooks.iter().filter(limited) {
        report.warn(format!(
            "`{}` did not run on `{}`: {}",
            idle.id,
            hook.name(),
            idle.reason.as_deref().unwrap_or_default()
        ));
    }
    if own.exit_code != 0 && report.exit_code == 0 {
        let effect =
            if hook == Hook::BeforeApply { "so nothing was applied" } else { "after an apply that passed" };
        report.conclude(
            Status::Failed,
            exit::FAILED,
            format!("`{}` failed, {effect}: {}", hook.name(), own.reason),
        );
        report.warn(format!("`{}` failed, {effect}.", hook.name()));
    }
    own.playbooks.into_iter().map(|playbook| as_hook(playbook, hook.name())).collect()
}

/// Its hosts are not in the totals, so it has to say itself that they failed.
pub fn as_hook(playbook: Playbook, hook: &str) -> Playbook {
    let trouble = gate::trouble(&Totals::of([&playbook])).filter(|_| playbook.status == Status::Failed);
    Playbook {
        hook: Some(hook.into()),
        reason: playbook.reason.or(trouble.map(|text| text + ".")),
        ..playbook
    }
}
