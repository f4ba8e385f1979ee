//! The rules of `gate`, held against playbooks that have run.

use std::collections::BTreeSet;

use crate::config::file::{Gate, Patterns};
use crate::config::values::Allowance;
use crate::model::report::{Allowances, Certainty, Denial, Mode, Playbook, Status, Totals, Violation};
use crate::text::{self, count, names, ranges};

pub const REQUIRE_TRY: &str = "gate.require_try";

/// "2 hosts failed, 1 host is unreachable", or nothing if all of them converged.
pub fn trouble(totals: &Totals) -> Option<String> {
    let verb = |n, one, many| if n == 1 { one } else { many };
    let parts = text::counts(&[
        (totals.failed, "host", "failed"),
        (totals.unreachable, "host", verb(totals.unreachable, "is unreachable", "are unreachable")),
        (totals.interrupted, "host", verb(totals.interrupted, "was interrupted", "were interrupted")),
        (totals.not_reached, "host", verb(totals.not_reached, "was not reached", "were not reached")),
    ]);
    (!parts.is_empty()).then(|| parts.join(", "))
}

pub fn counts(playbook: &&Playbook) -> bool {
    playbook.excused_by.is_none()
}

/// Whether the control node or a step failed. No allowance covers that, since all hosts depend on them.
fn failed_for_all(playbook: &Playbook) -> bool {
    let mut failed = playbook.hosts.iter().filter(|host| !host.status.converged());
    playbook.status == Status::Failed
        && ((playbook.is_step() && failed.clone().count() == playbook.hosts.len())
            || failed.any(|host| host.is_control_node()))
}

/// Why these playbooks fail the gate, given how many hosts the whole run targets.
pub fn objection(playbooks: &[Playbook], gate: &Gate, targeted: usize) -> Option<String> {
    if let Some((id, reason)) = playbooks.iter().filter(counts).find_map(|one| Some((&one.id, one.fault()?)))
    {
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

/// Labels a hook's playbook. Its hosts are not in the totals, so its reason must say that they failed.
pub fn as_hook(playbook: Playbook, hook: &str) -> Playbook {
    let trouble = trouble(&Totals::of([&playbook])).filter(|_| playbook.status == Status::Failed);
    Playbook {
        hook: Some(hook.into()),
        reason: playbook.reason.or(trouble.map(|text| text + ".")),
        ..playbook
    }
}

/// Whether `gate` has rules about changes, which an apply must check before it makes them.
pub fn restricts_changes(gate: &Gate) -> bool {
    gate.max_changed.is_some() || gate.deny.is_some()
}

pub fn host_violations(playbooks: &[Playbook], gate: &Gate, targeted: usize) -> Vec<Violation> {
    let counted = Totals::of(playbooks.iter().filter(counts));
    let failed = exceeded("max_failed", gate.max_failed, counted.failed, targeted, "failed");
    let unreachable =
        exceeded("max_unreachable", gate.max_unreachable, counted.unreachable, targeted, "unreachable");
    failed.into_iter().chain(unreachable).collect()
}

pub fn change_violations(playbooks: &[Playbook], gate: &Gate, mode: Mode, targeted: usize) -> Vec<Violation> {
    let changed = Totals::of(playbooks).changed;
    let mut found =
        Vec::from_iter(exceeded("max_changed", gate.max_changed, changed, targeted, changing(mode)));
    let Some(deny) = &gate.deny else { return found };
    for denial in denials(playbooks, deny) {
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

/// Checks `gate.fail_on_unknown`, for a plan that is to be reviewed.
pub fn unknown_violation(playbooks: &[Playbook], gate: &Gate) -> Option<Violation> {
    let unknown = playbooks.iter().filter(counts).flat_map(|playbook| {
        let tasks = playbook.unknown_until_apply.tasks().iter().map(|task| &task.source.task);
        tasks.chain(playbook.unknown_until_apply.is_whole().then_some(&playbook.id))
    });
    let unknown = BTreeSet::from_iter(unknown);
    (gate.fail_on_unknown == Some(true) && !unknown.is_empty()).then(|| Violation {
        rule: "gate.fail_on_unknown".into(),
        message: format!("the plan cannot tell what {} will do", names(unknown)),
    })
}

pub fn changing(mode: Mode) -> &'static str {
    if mode == Mode::Plan { "would change" } else { "changed" }
}

/// A warning, if `gate.deny.paths` had nothing to go by for some task.
pub fn unchecked(playbooks: &[Playbook], gate: &Gate) -> Option<String> {
    let all = denials(playbooks, gate.deny.as_ref()?).into_iter();
    let tasks: BTreeSet<String> = all
        .filter(|denial| denial.certainty == Certainty::Unchecked)
        .map(|denial| denial.source.task)
        .collect();
    (!tasks.is_empty()).then(|| {
        format!(
            "`gate.deny.paths` could not be checked for {}, whose files are not known beforehand.",
            names(&tasks)
        )
    })
}

fn denials(playbooks: &[Playbook], deny: &Patterns) -> Vec<Denial> {
    let own = playbooks.iter().filter(|playbook| playbook.hook.is_none());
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

impl Gate {
    pub fn allowances(&self) -> Allowances {
        let [max_failed, max_unreachable, max_changed] =
            [self.max_failed, self.max_unreachable, self.max_changed]
                .map(|most| most.map(|most| most.to_string()));
        Allowances {
            max_failed,
            max_unreachable,
            max_changed,
            fail_on_unknown: self.fail_on_unknown == Some(true),
        }
    }

    /// The gate that a shard ran under. What `deny` found is in its playbooks already.
    pub fn of_shard(stored: &Allowances) -> Self {
        let [max_failed, max_unreachable, max_changed] =
            [&stored.max_failed, &stored.max_unreachable, &stored.max_changed].map(|most| {
                let parts = most.iter().flat_map(|most| most.split(" and "));
                parts
                    .map(|part| Allowance::try_from(part.to_owned()).unwrap_or(Allowance::Hosts(0)))
                    .reduce(Allowance::and)
            });
        let fail_on_unknown = Some(stored.fail_on_unknown);
        Self {
            max_failed,
            max_unreachable,
            max_changed,
            fail_on_unknown,
            deny: Some(Patterns::default()),
            ..Self::default()
        }
    }
}
