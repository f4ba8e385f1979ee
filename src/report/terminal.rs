//! The summary at the end of the log.

use super::foresight;
use super::summary::{self, Tone};
use crate::model::report::{HostStatus, Playbook, Report, Status, Whose};
use crate::system::colour::{BOLD, GREEN, RED, Style, YELLOW};
use crate::text::ranges;

/// The most items shown of each list; the files have the rest.
const SHOWN: usize = 40;

/// Texts, each with its colour.
pub type Lines = Vec<(String, Option<Style>)>;

pub fn render(report: &Report) -> Lines {
    let mut out = Lines::new();
    for playbook in &report.playbooks {
        out.push((format!("\n{} ({})", playbook.title(), playbook.path), Some(BOLD)));
        table(playbook, report.is_plan(), &mut out);
        details(playbook, report.is_plan(), &mut out);
    }
    for (title, findings) in summary::comparisons(report) {
        list(title, findings.iter().map(summary::finding).collect(), Some(YELLOW), &mut out);
    }
    for (title, items) in summary::particulars(report) {
        out.push((format!("\n{title}"), Some(BOLD)));
        out.extend(items.iter().map(|item| (indent(item), None)));
    }
    for target in report.preview.iter().flat_map(|preview| &preview.playbooks) {
        out.push(match &target.syntax_error {
            Some(error) => (format!("`{}` has a syntax error:\n{}", target.id, indent(error)), Some(RED)),
            None if target.checked => {
                (format!("`{}` is valid and targets {}", target.id, ranges::summary(&target.hosts)), None)
            }
            None => (format!("`{}` was not checked: it needs a secret", target.id), None),
        });
    }
    out.push((String::new(), None));
    out.extend(summary::coverage(report).into_iter().map(|text| (text, None)));
    out.extend(summary::loosened(report).map(|text| (text, Some(YELLOW))));
    out.extend(report.warnings.iter().map(|warning| (format!("warning: {warning}"), Some(YELLOW))));
    out.extend(report.violations.iter().map(|one| (format!("{}: {}", one.rule, one.message), Some(RED))));
    let colour = match summary::tone(report) {
        Tone::Good => GREEN.bold(),
        Tone::Blind | Tone::Changes | Tone::Doubtful | Tone::Skipped | Tone::UnderWay => YELLOW.bold(),
        Tone::Bad => RED,
    };
    let status = report.status.name().to_uppercase();
    out.push((format!("{status}  {}", summary::headline(report)), Some(colour)));
    out.extend(summary::explanation(report).map(|reason| (reason.into(), None)));
    out.extend(
        report.rerun.iter().map(|line| (format!("To run the unfinished hosts again:\n  {line}"), None)),
    );
    out
}

fn table(playbook: &Playbook, planning: bool, out: &mut Lines) {
    let rows = summary::rows(playbook);
    let name = |hosts: &[&str]| {
        ranges::summary(hosts) + &if hosts.len() > 1 { format!(" ({})", hosts.len()) } else { String::new() }
    };
    let width = rows.iter().take(SHOWN).map(|row| name(&row.hosts).chars().count()).max().unwrap_or(0).max(5);
    let columns = "result          ok  changed  failed  unreachable  skipped  rescued  ignored";
    out.extend((!rows.is_empty()).then(|| (format!("  {:width$}  {columns}", "hosts"), None)));
    for row in rows.iter().take(SHOWN) {
        let (n, result) = (row.counters, summary::result(row.status, planning));
        let attempts = if row.attempts > 1 { format!("  (attempt {})", row.attempts) } else { String::new() };
        let figures = format!(
            "{:>6}{:>9}{:>8}{:>13}{:>9}{:>9}{:>9}",
            n.ok, n.changed, n.failed, n.unreachable, n.skipped, n.rescued, n.ignored
        );
        let colour = match row.status {
            HostStatus::Ok => GREEN,
            HostStatus::Changed => YELLOW,
            _ => RED,
        };
        out.push((format!("  {:width$}  {result:12}{figures}{attempts}", name(&row.hosts)), Some(colour)));
    }
    if rows.len() > SHOWN {
        out.push((format!("  … and {} more rows in report.html", rows.len() - SHOWN), None));
    }
}

fn details(playbook: &Playbook, planning: bool, out: &mut Lines) {
    let colour = if playbook.status == Status::Skipped { YELLOW } else { RED };
    out.extend(playbook.reason.iter().map(|reason| (indent(reason), Some(colour))));
    out.extend(playbook.error.iter().map(|error| (indent(&indent(error)), None)));
    let origin =
        |origin: Option<_>| origin.map_or(String::new(), |origin| format!(" [{}]", summary::origin(origin)));
    let failures = playbook.failures.iter().map(|failure| {
        let hint = failure.hint.as_ref().map_or(String::new(), |hint| format!("\n→ {hint}"));
        let (hosts, text) = (ranges::summary(&failure.hosts), indent(&format!("{}{hint}", failure.message)));
        format!("{hosts}, at `{}`{}:\n{text}", failure.source.task, origin(failure.origin))
    });
    list("Failures", failures.collect(), Some(RED), out);
    let changes = foresight::telling_changes(playbook).map(|change| {
        let named = change.path.as_ref().or(change.item.as_ref());
        let wanted = change.wanted.as_ref().map_or(String::new(), |wanted| format!("; {wanted}"));
        let path = named.map_or(String::new(), |name| format!(" ({name}{wanted})"));
        let (task, hosts) = (&change.source.task, ranges::summary(&change.hosts));
        let label = match change.whose() {
            Whose::ThePlans => " [really changed by this plan]".into(),
            Whose::Noise => " [noise]".into(),
            _ => origin(change.origin),
        };
        format!("`{task}`{path} on {hosts}{label}")
    });
    // A file's content and its attributes are two changes that read the same here.
    let changes = Vec::from_iter(changes.collect::<indexmap::IndexSet<_>>());
    list(if planning { "Would change" } else { "Changed" }, changes, None, out);
    let unknown = playbook.unknown_until_apply.tasks().iter().map(|task| {
        format!("`{}` on {} {}", task.source.task, ranges::summary(&task.hosts), foresight::cause(task))
    });
    list("Unknown until apply", unknown.collect(), Some(YELLOW), out);
    list("Rehearsal", foresight::rehearsal(playbook), None, out);
    let notes = [
        ("Handlers that would run", &playbook.handlers),
        ("Not previewed", &playbook.not_previewed),
        ("Ran for real", &playbook.ran_for_real),
    ];
    for (title, notes) in notes.into_iter().filter(|_| planning) {
        let lines =
            notes.iter().map(|one| format!("`{}` on {}", one.source.task, ranges::summary(&one.hosts)));
        list(title, lines.collect(), Some(YELLOW), out);
    }
}

fn list(title: &str, items: Vec<String>, colour: Option<Style>, out: &mut Lines) {
    out.extend((!items.is_empty()).then(|| (format!("  {title}:"), colour)));
    out.extend(items.iter().take(SHOWN).map(|item| (indent(&indent(item)), None)));
    out.extend(
        (items.len() > SHOWN)
            .then(|| (format!("    … and {} more in report.html", items.len() - SHOWN), None)),
    );
}

fn indent(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}
