//! The further runs around a plan or an apply. Each is one more schedule for the same engine.

use super::base;
use crate::ansible::{InspectMode, Session};
use crate::error::{Error, Result, exit};
use crate::git::Base;
use crate::model::report::{Mode, Preview, Report, Status, Violation};
use crate::policy::gate;
use crate::results::digest::{self, Digest};
use crate::results::origin;
use crate::results::preview;
use crate::select::{Purpose, Schedule};
use crate::text::count;

async fn plan(session: &mut Session, schedule: &Schedule) -> Result<Report> {
    let mut plan = Report { mode: Some(Mode::Plan), ..Report::default() };
    super::run(session, schedule, &mut plan).await?;
    Ok(plan)
}

/// Plans before an apply, because a rule about changes is no use once they are made.
/// Returns whether the apply may go on; if not, the report says why.
pub async fn guard(
    session: &mut Session,
    schedule: &Schedule,
    reviewed: Option<&Digest>,
    report: &mut Report,
) -> Result<bool> {
    let rules = &schedule.project.gate;
    let reviewed = reviewed.filter(|_| rules.match_plan == Some(true));
    if reviewed.is_none() && !gate::restricts_changes(rules) {
        return Ok(true);
    }
    let fresh = plan(session, &schedule.as_plan(Purpose::Guard)).await?;
    report.violations = gate::change_violations(&fresh, rules);
    let mut broken = |rule: &str, message: String| {
        report.violations.push(Violation { rule: format!("gate.{rule}"), message })
    };
    // What could not be planned may hold anything.
    if let Some(why) = gate::objection(&fresh.playbooks, rules, fresh.totals.total) {
        let rule = [("match_plan", reviewed.is_some()), ("deny", rules.deny.is_some())]
            .into_iter()
            .find(|(_, set)| *set);
        broken(
            rule.map_or("max_changed", |(rule, _)| rule),
            format!("it cannot be checked, because the plan before the apply failed: {why}"),
        );
    }
    if let Some(mut review) = reviewed
        .map(|reviewed| reviewed.review(&fresh, &Digest::default()))
        .filter(|review| !review.unplanned.is_empty())
    {
        let changes = count(review.unplanned.len(), "change");
        broken(
            "match_plan",
            format!(
                "the apply would make {changes} that nobody reviewed. Have a new plan reviewed, in a new request."
            ),
        );
        review.not_applied.clear();
        report.review = Some(review);
    }
    for playbook in fresh.playbooks.iter().filter(|playbook| {
        playbook.plan_skipped || playbook.unknown_until_apply || playbook.excused_by.is_some()
    }) {
        report.warn(format!(
            "`{}` cannot be planned to its end, so the gate did not see all of its changes beforehand.",
            playbook.id
        ));
    }
    if report.violations.is_empty() {
        return Ok(true);
    }
    refuse(report);
    Ok(false)
}

/// Ends an apply that has broken a rule before it began.
pub fn refuse(report: &mut Report) {
    let rules: Vec<String> =
        report.violations.iter().map(|broken| format!("`{}`: {}", broken.rule, broken.message)).collect();
    report.conclude(Status::Failed, exit::FAILED, format!("nothing was changed. {}", rules.join("\n")));
}

/// Plans again after an apply, and names the tasks that would still change something.
pub async fn verify(session: &mut Session, schedule: &Schedule, report: &mut Report) -> Result<()> {
    let again = plan(session, &schedule.as_plan(Purpose::Verify)).await?;
    let tasks = digest::findings(digest::instances(&again).iter().map(digest::Instance::found));
    let message = match gate::objection(&again.playbooks, &schedule.project.gate, again.totals.total) {
        _ if !tasks.is_empty() => Some(format!("{} would be made again", count(tasks.len(), "change"))),
        objection => objection.map(|why| format!("the second plan failed: {why}")),
    };
    report.not_idempotent = (message.is_none() || !tasks.is_empty()).then_some(tasks);
    if let Some(message) = message {
        report.conclude(Status::Failed, exit::FAILED, format!("`--verify`: {message}"));
        report.violations.push(Violation { rule: "--verify".into(), message });
    }
    Ok(())
}

/// Plans the merge base for the hosts that changed or failed, and labels the report by it.
pub async fn compare_with_base(
    session: &mut Session,
    schedule: &Schedule,
    base: &Base,
    report: &mut Report,
) -> Result<()> {
    if report.playbooks.iter().all(|playbook| origin::hosts_to_compare(playbook).is_empty()) {
        return Ok(());
    }
    let mut old = base::schedule(session, schedule, base).await?;
    let whole = old.clone();
    old.units.retain_mut(|unit| {
        if whole.is_chained(unit) && !unit.is_check_or_undo() {
            return true;
        }
        let Some(playbook) = report.playbooks.iter().find(|playbook| playbook.id == unit.id) else {
            return false;
        };
        let hosts = origin::hosts_to_compare(playbook);
        // A play on the control node often prepares what the others use.
        unit.only = Some([hosts.clone(), vec!["localhost".into()]].concat());
        !hosts.is_empty()
    });
    let before = if old.units.is_empty() { Report::default() } else { plan(session, &old).await? };
    // Where `playbook_dir` shows in a path or a diff, the two trees must not look different.
    let json = serde_json::to_string(&before).map_err(|cause| Error::failed(cause.to_string()))?;
    let json = json.replace(&*old.project.root.to_string_lossy(), &schedule.project.root.to_string_lossy());
    let before: Report = serde_json::from_str(&json).unwrap_or(before);
    if let Some(broken) = before.playbooks.iter().find(|playbook| playbook.error.is_some()) {
        report.warn(format!(
            "`{}` could not be planned at the merge base, so some changes have no label.",
            broken.id
        ));
    }
    origin::label(report, &before);
    Ok(())
}

/// What a merge request can show without the key.
pub async fn preview(session: &mut Session, schedule: &Schedule, base: Option<&Base>) -> Result<Preview> {
    let (ready, surveyed) = super::look(session, &schedule.as_plan(Purpose::Look), InspectMode::Look).await?;
    let mut inventory = None;
    if let Some(base) = base {
        let before = async {
            let old = base::schedule(session, schedule, base).await?;
            Ok::<_, Error>(super::look(session, &old.as_plan(Purpose::Look), InspectMode::Look).await?.1)
        };
        inventory = match before.await {
            Ok(before) if !before.is_empty() => Some(preview::memberships(&before, &surveyed)),
            Err(error) if error.is_cancel() => return Err(error),
            _ => None,
        };
    }
    Ok(Preview { playbooks: preview::playbooks(&ready, &surveyed), inventory })
}
