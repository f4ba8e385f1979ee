//! What the calendar and the forge must say before an apply may begin.

use super::baseline::Baseline;
use super::invocation::Invocation;
use super::reviewed::{self, ReviewedPlan};
use super::{newest, try_gate};
use crate::ansible::Session;
use crate::cli::Request;
use crate::config::{Config, Project, freeze};
use crate::error::{Error, Result};
use crate::forge::Api;
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Violation};
use crate::policy::decision::refused;
use crate::publish::PushedRequests;
use crate::results::outcome::{Checks, Outcomes, Skip};
use crate::select::Schedule;
use crate::text::count;
use indexmap::IndexSet;

const OVERRIDE: &str = "PLAYGATE_OVERRIDE_FREEZE";

/// What the conditions are held against.
pub struct Job<'a> {
    pub invocation: &'a Invocation,
    pub request: &'a Request,
    pub config: &'a Config,
    pub baseline: &'a Baseline,
}

pub enum Clearance {
    Allowed(Option<ReviewedPlan>),
    /// `outcomes` has the refusals, or the reason for a skip.
    Stopped,
}

pub async fn check(
    job: &Job<'_>,
    schedule: &Schedule,
    session: &mut Session,
    outcomes: &mut Outcomes,
) -> Result<Clearance> {
    let Job { invocation, request, config, baseline } = *job;
    let project = &schedule.project;
    if matches!(schedule.kind, RunKind::Converge | RunKind::Drift)
        && schedule.mode == Mode::Plan
        && let Some(hold) = try_gate::held(invocation, project).await
    {
        if schedule.kind == RunKind::Drift {
            outcomes.skip = Some(Skip { why: format!("{hold}."), fails: false });
            return Ok(Clearance::Stopped);
        }
        session
            .log
            .warn(format!("{hold}. An apply undoes what that request has changed there, and ends the hold."));
    }
    if schedule.mode == Mode::Plan {
        session.log.warnings.extend(baseline.check(invocation, Mode::Plan)?);
        return Ok(Clearance::Allowed(None));
    }
    let overridden = check_freeze(invocation, schedule).await?;
    newest::check(invocation, config, schedule, session.git().ok()).await?;
    session.log.warnings.extend(baseline.check(invocation, Mode::Apply)?);
    if let Some((reason, freeze)) = overridden {
        session.log.warn(format!("a freeze was overridden, for the reason `{reason}`: {freeze}."));
        outcomes.checks.freeze_override = Some(reason);
    }
    if schedule.kind != RunKind::Converge {
        return Ok(Clearance::Allowed(None));
    }
    let mut refusals = Vec::from_iter(approvals(invocation, project, &mut outcomes.checks).await);
    refusals.extend(try_gate::untried(invocation, project).await);
    let reviewed = reviewed::find(invocation, project, request.apply.reviewed.as_deref()).await?;
    if let (Err(why), Some(true)) = (&reviewed, project.gate.match_plan) {
        let message = format!(
            "there is no reviewed plan: {why}. Merge a request that was planned, or pass `--reviewed REPORT`."
        );
        refusals.push(Violation { rule: "gate.match_plan".into(), message });
    }
    if let (Err(why), None, Some(_)) = (&reviewed, project.gate.match_plan, &invocation.ci) {
        session.log.write(&format!("This apply has no reviewed plan to be held to: {why}."), None);
    }
    outcomes.checks.refusals = refusals;
    Ok(if outcomes.checks.refusals.is_empty() {
        Clearance::Allowed(reviewed.ok())
    } else {
        Clearance::Stopped
    })
}

/// Refuses an apply during a freeze. If that is overridden, returns the reason given and the freeze.
async fn check_freeze(invocation: &Invocation, schedule: &Schedule) -> Result<Option<(String, String)>> {
    let reason = invocation.flags.override_freeze.clone().or(invocation.env.owned(OVERRIDE));
    if reason.as_ref().is_some_and(|reason| reason.trim().is_empty()) {
        return Err(Error::usage("`--override-freeze` is empty. Give the reason, for the record."));
    }
    let Some(freeze) = frozen(invocation, schedule).await else { return Ok(None) };
    let Some(reason) = reason else {
        return Err(refused(format!(
            "{freeze}. Run it again then, or now with `--override-freeze \"reason\"` or `{OVERRIDE}`."
        )));
    };
    let reason = crate::secrets::redactor(&invocation.env, &[]).text(reason.trim(), 500).replace('\n', " ");
    Ok(Some((reason, freeze)))
}

async fn frozen(invocation: &Invocation, schedule: &Schedule) -> Option<String> {
    let (project, now) = (&schedule.project, jiff::Timestamp::now());
    if let Some((window, end)) = project.freeze(now) {
        let reason = window.reason.as_ref().map_or(String::new(), |reason| format!(" ({reason})"));
        return Some(format!("{} has a freeze{reason} until {end}", project.config_name));
    }
    // GitLab's freeze is about deployments, which a plain runbook is not.
    let deploys = !matches!(schedule.kind, RunKind::Runbook(_))
        || schedule.units.iter().any(|unit| {
            unit.playbook.converge || unit.playbook.rolls_out() || unit.playbook.has_release_marker()
        });
    let forge = invocation.forge(Some(project)).filter(|forge| forge.ci.frozen && deploys)?;
    let windows = forge.ask(async |api| api.freezes().await).await.unwrap_or_default();
    let end = freeze::active(&windows, now)
        .map_or("the time set under Settings > CI/CD > Deploy freezes".into(), |(_, end)| end);
    Some(format!("GitLab has a deploy freeze (`CI_DEPLOY_FREEZE`) until {end}"))
}

/// Checks `gate.approvals`, for an apply that no person started. What cannot be verified is refused.
async fn approvals(invocation: &Invocation, project: &Project, checks: &mut Checks) -> Option<Violation> {
    let needed = project.gate.approvals.filter(|needed| *needed > 0)?;
    let forge = invocation.forge(Some(project)).filter(|forge| !forge.ci.manual)?;
    let mut by = IndexSet::new();
    let lack = async |api: &dyn Api| {
        let PushedRequests { requests, gap } = forge.pushed_requests(api).await?;
        for merged in &requests {
            let people = api.approvers(merged).await?;
            let had = people.len();
            by.extend(people);
            if had < needed {
                let (number, had) = (merged.number, count(had, "approval"));
                return Ok(Some(format!(
                    "the last commit of request {number} had {had}, and needs {needed}"
                )));
            }
        }
        Ok(gap)
    };
    let problem = forge.ask(lack).await.unwrap_or_else(|fault| {
        Some(format!("the forge could not be asked for the approvals: {}", forge.explain(&fault)))
    });
    checks.approved_by = by.into_iter().collect();
    let message = format!("{}. Merge an approved request, or start the apply by hand.", problem?);
    Some(Violation { rule: "gate.approvals".into(), message })
}
