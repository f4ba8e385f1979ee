//! Makes the report from a run's outcomes and their verdict. Nothing changes it afterwards.

use super::outputs;
use super::rerun::{self, Typed};
use crate::config::Hook;
use crate::model::intent::RunKind;
use crate::model::report::{Playbook, Report, Run, SCHEMA, Shard, Totals};
use crate::policy::gate;
use crate::policy::verdict::{Rules, verdict};
use crate::redact::Redactor;
use crate::results::outcome::{Coverage, Outcome, Outcomes};

/// What a report says whatever comes of the run.
#[derive(Clone, Default)]
pub struct Heading {
    pub run: Run,
    pub environment: Option<String>,
    pub typed: Typed,
}

/// `redactor` is that of the run's Ansible, if one was started.
pub fn report(heading: Heading, rules: &Rules, outcomes: Outcomes, redactor: Option<&Redactor>) -> Report {
    let verdict = verdict(rules, &outcomes);
    let Outcome { playbooks, outputs: mut published, coverage, .. } = outcomes.runs.main.unwrap_or_default();
    let mut warnings = outcomes.warnings;
    redactor.iter().for_each(|redactor| published.withhold_secrets(redactor, &mut warnings));
    let (before, after): (Vec<_>, Vec<_>) =
        outcomes.runs.hooks.into_iter().partition(|(hook, _)| *hook == Hook::BeforeApply);
    let labelled = |hooks: Vec<(Hook, Outcome)>| {
        hooks
            .into_iter()
            .flat_map(|(hook, own)| own.playbooks.into_iter().map(move |one| gate::as_hook(one, hook.name())))
    };
    let playbooks: Vec<Playbook> = labelled(before).chain(playbooks).chain(labelled(after)).collect();

    let Coverage { affected, sample, shard, .. } = coverage;
    let shard = shard.or(heading.run.shard.clone()).map(|shard| Shard {
        gate: Some(rules.gate.allowances()),
        warnings: Some(warnings.iter().cloned().collect()),
        ..shard
    });
    let mut run = Run {
        ansible: outcomes.session.ansible,
        commit: outcomes.source.commit.or(heading.run.commit.clone()),
        release: outcomes.source.release,
        inputs: outcomes.inputs,
        freeze_override: outcomes.checks.freeze_override,
        approved_by: outcomes.checks.approved_by,
        affected,
        sample,
        shard,
        ..heading.run.of_kind(outcomes.intent.as_ref().map_or(&RunKind::Converge, |intent| &intent.kind))
    };
    if let Some(trial) = &mut run.trial {
        trial.held_until = outcomes.source.held_until;
        trial.required =
            rules.gate.require_try.as_ref().is_some_and(|name| Some(&name.0) == heading.environment.as_ref());
    }
    let mut report = Report {
        schema: SCHEMA,
        mode: outcomes.intent.map(|intent| intent.mode),
        status: verdict.status,
        reason: verdict.reason,
        totals: Totals::of(&playbooks),
        playbooks,
        outputs: published.values,
        withheld_outputs: published.withheld.into_iter().collect(),
        accepted_host_keys: outcomes.session.accepted_host_keys,
        under_way: outcomes.runs.under_way,
        exit_code: verdict.exit_code,
        environment: heading.environment,
        run,
        violations: verdict.violations,
        loosened: outcomes.checks.loosened,
        warnings: Vec::new(),
        rerun: None,
        preview: outcomes.preview,
        record: outcomes.record,
        no_longer_managed: outcomes.unmanaged,
        review: outcomes.runs.review,
        previous_plan: None,
        locks: outcomes.session.locks,
        not_idempotent: verdict.not_idempotent,
        restless: outcomes.restless,
    };
    warnings.extend(verdict.warnings.into_iter().chain(outputs::left_out(&report)));
    report.warnings = warnings.into_iter().collect();
    report.rerun =
        rerun::command(&report, &heading.typed, outcomes.runs.hooks_need_hosts).filter(|_| !report.under_way);
    redactor.into_iter().for_each(|redactor| redact_again(&mut report, redactor));
    report
}

/// A secret that Ansible decrypted late in the run may have been shown by a host before that.
fn redact_again(report: &mut Report, redactor: &Redactor) {
    let again = |text: &mut String| *text = redactor.known(text);
    [&mut report.reason]
        .into_iter()
        .chain(&mut report.warnings)
        .chain(report.violations.iter_mut().map(|broken| &mut broken.message))
        .chain(report.run.shard.iter_mut().flat_map(|shard| shard.warnings.iter_mut().flatten()))
        .chain(&mut report.rerun)
        .chain(&mut report.run.freeze_override)
        .chain(report.run.inputs.values_mut())
        .chain(report.restless.iter_mut().flat_map(|one| one.path.iter_mut().chain(&mut one.item)))
        .for_each(again);
    for playbook in &mut report.playbooks {
        playbook
            .error
            .iter_mut()
            .chain(&mut playbook.reason)
            .chain(playbook.failures.iter_mut().map(|failure| &mut failure.message))
            .for_each(again);
        for denial in playbook.denied.iter_mut().flatten() {
            denial.path.iter_mut().chain([&mut denial.pattern]).for_each(again);
        }
        playbook.answers.iter_mut().map(|said| &mut said.text).for_each(again);
        playbook.overview.iter_mut().map(|gist| &mut gist.name).for_each(again);
        for change in &mut playbook.changes {
            [&mut change.path, &mut change.item, &mut change.wanted].into_iter().flatten().for_each(again);
            change.diff = change.diff.as_deref().map(|diff| redactor.diff(diff));
        }
    }
}
