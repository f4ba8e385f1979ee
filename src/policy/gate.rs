//! The verdict on a report's playbooks.

use std::collections::BTreeSet;

use crate::config::file::{Deny, Gate};
use crate::config::values::Allowance;
use crate::error::exit;
use crate::model::report::{Certainty, Denial, Playbook, Report, Status, Totals, Violation};
use crate::text::ranges;
use crate::text::{count, names};

const TOLERATED: &str = ", which the gate allows.";

/// "2 hosts failed, 1 host is unreachable", or nothing if all of them converged.
pub fn trouble(totals: &Totals) -> Option<String> {
    let verb = |n, one, many| if n == 1 { one } else { many };
    let parts = [
        (totals.failed, "failed"),
        (totals.unreachable, verb(totals.unreachable, "is unreachable", "are unreachable")),
        (totals.interrupted, verb(totals.interrupted, "was interrupted", "were interrupted")),
        (totals.not_reached, verb(totals.not_reached, "was not reached", "were not reached")),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, what)| format!("{} {what}", count(*n, "host")))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn counts(playbook: &&Playbook) -> bool {
    playbook.excused_by.is_none()
}

/// An allowance is for a few hosts of many. The control node works for them all, and later steps need each step.
fn failed_for_all(playbook: &Playbook) -> bool {
    let mut failed = playbook.hosts.iter().filter(|host| !host.status.converged());
    let is_step = playbook.part_of.is_some() && playbook.makes_hosts;
    playbook.status == Status::Failed
        && ((is_step && failed.clone().count() == playbook.hosts.len())
            || failed.any(|host| host.name == "localhost"))
}

/// Why these playbooks fail the gate, given how many hosts the whole run targets.
pub fn objection(playbooks: &[Playbook], gate: &Gate, targeted: usize) -> Option<String> {
    let mut broken = playbooks.iter().filter(counts).filter(|playbook| playbook.status == Status::Failed);
    if let Some((id, reason)) = broken.find_map(|playbook| Some((&playbook.id, playbook.reason.as_ref()?))) {
        return Some(format!("`{id}`: {reason}"));
    }
    let totals = Totals::of(playbooks.iter().filter(counts));
    let within = |allowance: Option<Allowance>, hosts| {
        allowance.unwrap_or(Allowance::Hosts(0)).allows(hosts, targeted)
    };
    let tolerated = within(gate.max_failed, totals.failed)
        && within(gate.max_unreachable, totals.unreachable)
        && totals.not_reached + totals.interrupted == 0
        && !playbooks.iter().filter(counts).any(failed_for_all);
    trouble(&totals).filter(|_| !tolerated)
}

/// Whether `gate` has rules about changes, which an apply must check before it makes them.
pub fn restricts_changes(gate: &Gate) -> bool {
    gate.max_changed.is_some() || gate.deny.is_some()
}

pub fn change_violations(report: &Report, gate: &Gate) -> Vec<Violation> {
    let mut found = Vec::from_iter(exceeded(
        "max_changed",
        gate.max_changed,
        report.totals.changed,
        report.totals.total,
        if report.is_plan() { "would change" } else { "changed" },
    ));
    let Some(deny) = &gate.deny else { return found };
    for denial in denials(report, deny) {
        let (task, pattern, hosts) = (&denial.source.task, &denial.pattern, ranges::summary(&denial.hosts));
        let message = match (denial.certainty, &denial.path) {
            (Certainty::Unchecked, _) => continue,
            (Certainty::Certain, None) => format!("`{task}` runs on `{hosts}`, and `{pattern}` is denied"),
            (Certainty::Certain, Some(path)) => {
                format!("`{task}` changes `{path}` on `{hosts}`, and `{pattern}` is denied")
            }
            (Certainty::Possible, path) => format!(
                "`{task}` changes files{} on `{hosts}` that cannot be told, and `{pattern}` may deny one. Start the pattern at a folder that the task leaves alone, or make the change with `playgate run`",
                path.as_ref().map_or(String::new(), |path| format!(" in `{path}`"))
            ),
        };
        if !found.iter().any(|known| known.message == message) {
            found.push(Violation { rule: "gate.deny".into(), message });
        }
    }
    found
}

fn denials(report: &Report, deny: &Deny) -> Vec<Denial> {
    let own = report.playbooks.iter().filter(|playbook| playbook.hook.is_none());
    own.flat_map(|playbook| playbook.denied.clone().unwrap_or_else(|| deny.in_stored(playbook))).collect()
}

fn exceeded(
    rule: &str,
    allowance: Option<Allowance>,
    hosts: usize,
    total: usize,
    what: &str,
) -> Option<Violation> {
    let most = allowance.filter(|most| !most.allows(hosts, total))?;
    Some(Violation {
        rule: format!("gate.{rule}"),
        message: format!("{hosts} of {} {what}, and the limit is {most}", count(total, "host")),
    })
}

/// Whether a warning is one that `judge` gives.
pub fn is_verdict(warning: &str) -> bool {
    warning.ends_with(TOLERATED) || warning.contains("` failed, which `")
}

/// Sets the report's totals, status, reason and exit code.
pub fn judge(report: &mut Report, gate: &Gate) {
    report.totals = Totals::of(&report.playbooks);
    let (total, counted) = (report.totals.total, Totals::of(report.playbooks.iter().filter(counts)));
    report.violations.extend(exceeded("max_failed", gate.max_failed, counted.failed, total, "failed"));
    report.violations.extend(exceeded(
        "max_unreachable",
        gate.max_unreachable,
        counted.unreachable,
        total,
        "unreachable",
    ));
    // A runbook is how a person makes a forbidden change on purpose, and drift is nobody's request.
    if report.run.converges() && !report.run.drift {
        report.violations.extend(change_violations(report, gate));
        let unchecked = gate.deny.iter().flat_map(|deny| denials(report, deny));
        let unchecked = unchecked.filter(|denial| denial.certainty == Certainty::Unchecked);
        let tasks: BTreeSet<String> = unchecked.map(|denial| denial.source.task).collect();
        if !tasks.is_empty() {
            report.warn(format!(
                "`gate.deny.paths` could not be checked for {}, whose files are not known beforehand.",
                names(&tasks)
            ));
        }
    }
    let excuses: Vec<String> = (report.playbooks.iter())
        .filter_map(|playbook| {
            let cause = playbook.reason.clone().or_else(|| trouble(&Totals::of([playbook])))?;
            Some(format!(
                "`{}` failed, which `{}` allows: {cause}",
                playbook.id,
                playbook.excused_by.as_ref()?
            ))
        })
        .collect();
    excuses.into_iter().for_each(|excuse| report.warn(excuse));

    // A shard's few hosts may all be among those that the gate allows for; `merge` judges the sum.
    let mut hosts = report.playbooks.iter().filter(counts).flat_map(|playbook| &playbook.hosts);
    let control = usize::from(hosts.any(|host| host.name == "localhost"));
    let in_vain = !report.is_plan() && report.run.shard.is_none() && counted.converged <= control;
    let objection =
        objection(&report.playbooks, gate, total).or_else(|| trouble(&counted).filter(|_| in_vain));
    if let Some(Violation { rule, message }) = report.violations.first().cloned() {
        report.conclude(Status::Failed, exit::FAILED, format!("`{rule}`: {message}"));
    } else if let Some(objection) = objection {
        report.conclude(Status::Failed, exit::FAILED, objection);
    } else if report
        .playbooks
        .iter()
        .all(|playbook| playbook.status == Status::Skipped || playbook.hook.is_some())
    {
        let reasons = report
            .playbooks
            .iter()
            .map(|playbook| format!("`{}`: {}", playbook.id, playbook.reason.as_deref().unwrap_or_default()));
        report.conclude(Status::Skipped, 0, reasons.collect::<Vec<_>>().join("\n"));
    } else {
        if let Some(trouble) = trouble(&counted) {
            report.warn(format!("{trouble}{TOLERATED}"));
        }
        let verb = if report.is_plan() { "would change" } else { "changed" };
        let reason = format!("{} of {} {verb}", report.totals.changed, count(total, "host"));
        report.conclude(Status::Passed, 0, reason);
    }
}
