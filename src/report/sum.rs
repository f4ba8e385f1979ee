//! The report at the top of a job that ran several environments.

use indexmap::IndexSet;

use crate::error::exit;
use crate::model::report::{Playbook, Report, Status, Totals};

/// The worst verdict, over the playbooks of all.
pub fn of(reports: &[Report]) -> Report {
    let badness = |report: &&Report| {
        let Report { exit_code, status, .. } = **report;
        (exit_code != 0, exit_code != exit::PENDING, status == Status::Cancelled, status == Status::Skipped)
    };
    let worst = reports.iter().rev().max_by_key(badness).cloned().unwrap_or_default();
    let named = || reports.iter().map(|report| (report.environment.as_deref().unwrap_or_default(), report));
    let playbooks = named().flat_map(|(name, report)| {
        report.playbooks.iter().map(move |one| Playbook { id: format!("{name}/{}", one.id), ..one.clone() })
    });
    let outputs = named().flat_map(|(name, report)| {
        report.outputs.iter().map(move |(output, value)| (format!("{name}_{output}"), value.clone()))
    });
    let warnings = [&worst].into_iter().chain(reports).flat_map(|report| report.warnings.clone());
    Report {
        reason: format!("`{}`: {}", worst.environment.as_deref().unwrap_or_default(), worst.reason),
        environment: None,
        playbooks: playbooks.collect(),
        outputs: outputs.collect(),
        totals: reports.iter().fold(Totals::default(), |sum, report| sum.plus(&report.totals)),
        warnings: IndexSet::<_>::from_iter(warnings).into_iter().collect(),
        ..worst
    }
}
