//! JUnit: a suite per playbook and a case per host, with names that stay the same between runs.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{foresight, summary};
use crate::error::exit;
use crate::model::report::{Failure, HostStatus, Playbook, Report, Status};
use crate::redact::printable;
use crate::text::ranges;

/// So many hosts of one failure get its whole message, and the others so many characters of it.
const IN_FULL: usize = 20;
const BRIEF: usize = 200;

pub fn render(report: &Report) -> String {
    let prefix = report.environment.as_ref().map_or(String::new(), |name| format!("{name}/"));
    let mut junit = quick_junit::Report::new("playgate");
    junit.set_time(time(report.run.seconds));
    junit.add_test_suites(
        report
            .playbooks
            .iter()
            .map(|playbook| suite(&format!("{prefix}{}", playbook.title()), playbook, report.is_plan())),
    );

    let name = format!("{prefix}playgate");
    let mut own = TestSuite::new(&name);
    for (at, broken) in report.violations.iter().enumerate() {
        // GitLab keeps one of two cases with the same name.
        let earlier = report.violations[..at].iter().filter(|other| other.rule == broken.rule).count();
        let rule =
            if earlier == 0 { broken.rule.clone() } else { format!("{} ({})", broken.rule, earlier + 1) };
        own.add_test_case(case(&name, &rule, Some(NonSuccessKind::Failure), &broken.message));
    }
    // Whatever made the job red or idle must show, even where no host is to blame.
    let blamed = junit.failures + junit.errors + own.failures > 0;
    let kind = match report.status {
        Status::Skipped if report.playbooks.is_empty() => Some(None),
        Status::Error | Status::Cancelled => Some(Some(NonSuccessKind::Error)),
        Status::Failed if !blamed => Some(Some(NonSuccessKind::Failure)),
        _ => (report.exit_code == exit::PENDING).then_some(Some(NonSuccessKind::Failure)),
    };
    own.add_test_cases(
        kind.map(|kind| case(&name, report.mode.map_or("run", |mode| mode.name()), kind, &report.reason)),
    );
    junit.add_test_suites(Some(own).filter(|own| own.tests > 0));
    junit.to_string().unwrap_or_default()
}

fn suite(name: &str, playbook: &Playbook, planning: bool) -> TestSuite {
    let mut suite = TestSuite::new(name);
    suite.set_time(time(playbook.seconds));
    let failures: HashMap<&String, (&Failure, bool)> = playbook
        .failures
        .iter()
        .flat_map(|failure| {
            failure.hosts.iter().enumerate().map(move |(at, host)| (host, (failure, at < IN_FULL)))
        })
        .collect();
    for host in &playbook.hosts {
        let result = summary::result(host.status, planning);
        let text = failures.get(&host.name).map_or(result.into(), |(failure, is_whole)| {
            let message = failure
                .message
                .replace("{host}", &host.name)
                .replace("{address}", host.address.as_deref().unwrap_or_default());
            let text = format!(
                "{}: {message}\n{}",
                failure.source.task,
                failure.hint.as_deref().unwrap_or_default()
            );
            match text.char_indices().nth(BRIEF).filter(|_| !is_whole) {
                Some((end, _)) => {
                    format!("{}…\nThe case of `{}` has the rest.", &text[..end], failure.hosts[0])
                }
                None => text,
            }
        });
        let mut case = match host.status {
            HostStatus::Failed => case(name, &host.name, Some(NonSuccessKind::Failure), &text),
            HostStatus::Unreachable | HostStatus::Interrupted => {
                case(name, &host.name, Some(NonSuccessKind::Error), &text)
            }
            HostStatus::NotReached => case(name, &host.name, None, &text),
            HostStatus::Changed | HostStatus::Ok => named(name, &host.name, TestCaseStatus::success()),
        };
        let n = host.counters;
        case.set_system_out(format!(
            "{result}: ok={} changed={} unreachable={} failed={} skipped={} rescued={} ignored={}",
            n.ok, n.changed, n.unreachable, n.failed, n.skipped, n.rescued, n.ignored
        ));
        suite.add_test_case(case);
    }
    let mut unknown: IndexMap<&String, String> = IndexMap::new();
    for task in playbook.unknown_until_apply.tasks() {
        let line = format!(
            "Unknown until apply on {}: it {}.\n",
            ranges::summary(&task.hosts),
            foresight::cause(task)
        );
        unknown.entry(&task.source.task).or_default().push_str(&line);
    }
    suite.add_test_cases(
        unknown.iter().map(|(task, text)| case(name, &format!("{task} (unknown until apply)"), None, text)),
    );
    if let Some(reason) = &playbook.reason {
        let text = format!("{reason}\n{}", playbook.error.as_deref().unwrap_or_default());
        suite.add_test_case(case(
            name,
            "(playbook)",
            (playbook.status != Status::Skipped).then_some(NonSuccessKind::Error),
            &text,
        ));
    }
    suite
}

/// With no `kind`, a skipped case. GitLab drops `message` when there is text, so the text has all.
fn case(suite: &str, name: &str, kind: Option<NonSuccessKind>, text: &str) -> TestCase {
    let lines: Vec<String> = text.trim().lines().map(printable).collect();
    let mut status = kind.map_or_else(TestCaseStatus::skipped, TestCaseStatus::non_success);
    status.set_message(lines.first().map_or("", |line| line)).set_description(lines.join("\n"));
    named(suite, name, status)
}

fn named(suite: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(printable(name), status);
    case.set_classname(suite);
    case
}

fn time(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
