//! The one place that says whether a run passed.

use super::gate;
use crate::config::Hook;
use crate::config::file::Gate;
use crate::error::{Error, exit};
use crate::model::intent::{Intent, RunKind};
use crate::model::report::{Finding, Mode, Status, Totals, Violation};
use crate::results::digest;
use crate::results::outcome::{Outcome, Outcomes, Skip};
use crate::text::count;

#[derive(Clone, Default)]
pub struct Rules {
    pub gate: Gate,
    /// Changes that are pending exit 4, as they always do in a drift check.
    pub detailed_exitcode: bool,
}

#[derive(Clone, Default)]
pub struct Verdict {
    pub status: Status,
    pub exit_code: u8,
    pub reason: String,
    pub violations: Vec<Violation>,
    pub warnings: Vec<String>,
    /// For `--verify`, unless its plan failed without finding a change.
    pub not_idempotent: Option<Vec<Finding>>,
}

/// Each stage that ran has its say in turn, and none can turn a failure into a pass.
pub fn verdict(rules: &Rules, outcomes: &Outcomes) -> Verdict {
    let mut verdict = Verdict::default();
    if let Some(skip) = &outcomes.skip {
        verdict.skipped(skip, outcomes, &rules.gate);
    }
    if !outcomes.checks.refusals.is_empty() {
        verdict.refused(&outcomes.checks.refusals);
    }
    match (&outcomes.runs.main, &outcomes.intent) {
        _ if outcomes.runs.under_way => verdict.status = Status::Passed,
        (Some(main), Some(intent)) => verdict.ran(main, intent, rules),
        _ => {}
    }
    if let Some(again) = &outcomes.runs.verified {
        let is_a_try = outcomes.intent.as_ref().is_some_and(|intent| matches!(intent.kind, RunKind::Try(_)));
        verdict.verified(again, &rules.gate, is_a_try);
    }
    if let Some(Violation { rule, message }) = &outcomes.checks.untried {
        if verdict.status.least_exit_code() == 0 {
            verdict.fail(format!("`{rule}`: {message}"));
        }
        verdict.violations.extend(outcomes.checks.untried.clone());
    }
    if let Some(error) = &outcomes.stop {
        verdict.stop(error);
    }
    outcomes.runs.hooks.iter().for_each(|(hook, outcome)| verdict.fired(*hook, outcome));
    verdict
}

impl Verdict {
    fn conclude(&mut self, status: Status, exit_code: u8, reason: String) {
        (self.status, self.exit_code, self.reason) = (status, exit_code, reason);
    }

    fn fail(&mut self, reason: String) {
        self.conclude(Status::Failed, exit::FAILED, reason);
    }

    fn stop(&mut self, error: &Error) {
        let status = match error.code {
            _ if error.is_cancel() => Status::Cancelled,
            _ if error.is_needless() => Status::Skipped,
            exit::FAILED => Status::Failed,
            _ => Status::Error,
        };
        self.conclude(status, error.code, error.message.clone());
    }

    fn skipped(&mut self, Skip { why, fails }: &Skip, outcomes: &Outcomes, gate: &Gate) {
        match fails {
            true => self.fail(format!("{why} `gate.fail_on_skip` makes this a failure.")),
            false => self.conclude(Status::Skipped, 0, why.clone()),
        }
        let targets = outcomes.preview.iter().flat_map(|preview| &preview.playbooks);
        let errors = targets.filter(|target| target.syntax_error.is_some()).count();
        if errors > 0 && gate.keyless_syntax == Some(true) {
            let message = format!("the syntax check failed for {}", count(errors, "playbook"));
            self.fail(format!("`gate.keyless_syntax`: {message}; {}", self.reason));
            self.violations.push(Violation { rule: "gate.keyless_syntax".into(), message });
        }
    }

    fn refused(&mut self, refusals: &[Violation]) {
        let rules =
            Vec::from_iter(refusals.iter().map(|broken| format!("`{}`: {}", broken.rule, broken.message)));
        self.fail(format!("nothing was changed. {}", rules.join("\n")));
        self.violations.extend_from_slice(refusals);
    }

    fn ran(&mut self, outcome: &Outcome, Intent { kind, mode }: &Intent, rules: &Rules) {
        if let Some(error) = &outcome.stop {
            return self.stop(error);
        }
        let (playbooks, shard, totals) = (&outcome.playbooks, &outcome.coverage.shard, outcome.totals());
        // An allowance is a share of the fleet, however that is divided.
        let targeted = totals.total.max(shard.as_ref().map_or(0, |shard| shard.hosts));
        self.violations.extend(gate::host_violations(playbooks, &rules.gate, targeted));
        if kind.deploys() {
            self.violations.extend(gate::change_violations(playbooks, &rules.gate, *mode, targeted));
            self.warnings.extend(gate::unchecked(playbooks, &rules.gate));
        }
        if *mode == Mode::Plan && *kind != RunKind::Drift {
            self.violations.extend(gate::unknown_violation(playbooks, &rules.gate));
        }
        self.warnings.extend(playbooks.iter().filter_map(|playbook| {
            let cause = playbook.reason.clone().or_else(|| gate::trouble(&Totals::of([playbook])))?;
            Some(format!(
                "`{}` failed, which `{}` allows: {cause}",
                playbook.id,
                playbook.excused_by.as_ref()?
            ))
        }));

        let counted = || playbooks.iter().filter(gate::counts);
        let control = counted().flat_map(|playbook| &playbook.hosts).any(|host| host.is_control_node());
        let trouble = gate::trouble(&Totals::of(counted()));
        // A shard's few hosts may all be among those that the gate allows for; `merge` judges the sum.
        let in_vain = *mode == Mode::Apply
            && shard.is_none()
            && Totals::of(counted()).converged <= usize::from(control);
        let objection =
            gate::objection(playbooks, &rules.gate, targeted).or(trouble.clone().filter(|_| in_vain));
        if let Some(Violation { rule, message }) = self.violations.first() {
            self.fail(format!("`{rule}`: {message}"));
        } else if let Some(objection) = objection {
            self.fail(objection);
        } else if playbooks.iter().all(|one| one.status == Status::Skipped || one.hook.is_some()) {
            let reasons = playbooks
                .iter()
                .map(|one| format!("`{}`: {}", one.id, one.reason.as_deref().unwrap_or_default()));
            self.conclude(Status::Skipped, 0, Vec::from_iter(reasons).join("\n"));
        } else {
            self.warnings.extend(trouble.map(|trouble| format!("{trouble}, which the gate allows.")));
            let pending = totals.changed > 0 && (rules.detailed_exitcode || *kind == RunKind::Drift);
            let reason =
                format!("{} of {} {}", totals.changed, count(totals.total, "host"), gate::changing(*mode));
            self.conclude(Status::Passed, if pending { exit::PENDING } else { 0 }, reason);
        }
    }

    /// Judges the second plan of `--verify`. That of a try only informs.
    fn verified(&mut self, again: &Outcome, gate: &Gate, is_a_try: bool) {
        let tasks = digest::findings(
            digest::instances(&again.playbooks).filter(|one| !one.change.noise).map(|one| one.found()),
        );
        let message = match gate::objection(&again.playbooks, gate, again.totals().total) {
            _ if !tasks.is_empty() => Some(format!("{} would be made again", count(tasks.len(), "change"))),
            objection => objection.map(|why| format!("the second plan failed: {why}")),
        };
        self.not_idempotent = (message.is_none() || !tasks.is_empty()).then_some(tasks);
        if is_a_try {
            self.warnings.extend(message.filter(|_| self.not_idempotent.is_none()));
        } else if let Some(message) = message {
            self.fail(format!("`--verify`: {message}"));
            self.violations.push(Violation { rule: "--verify".into(), message });
        }
    }

    /// A hook has no allowances. Its failure becomes the run's, unless that has failed already.
    fn fired(&mut self, hook: Hook, outcome: &Outcome) {
        let mut own = Self::default();
        own.ran(outcome, &RunKind::Converge.in_mode(Mode::Apply), &Rules::default());
        self.warnings.append(&mut own.warnings);
        if own.status == Status::Cancelled {
            self.conclude(own.status, own.exit_code, own.reason);
        } else if own.exit_code != 0 && self.exit_code == 0 {
            let effect = if hook == Hook::BeforeApply {
                "so nothing was applied"
            } else {
                "after an apply that passed"
            };
            self.fail(format!("`{}` failed, {effect}: {}", hook.name(), own.reason));
            self.warnings.push(format!("`{}` failed, {effect}.", hook.name()));
        }
    }
}
