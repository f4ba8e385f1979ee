//! GitHub's annotations.

use super::summary;
use crate::model::report::{Mode, Report, Source, Status};
use crate::text::ranges;

/// GitHub shows no more annotations of each level for one step.
const PER_LEVEL: usize = 10;

pub struct Annotation {
    pub level: &'static str,
    pub properties: Vec<(&'static str, String)>,
    pub message: String,
}

pub fn annotations(report: &Report) -> Vec<Annotation> {
    let plain = |level, title: &str, message: &str| Annotation {
        level,
        properties: vec![("title", title.into())],
        message: message.into(),
    };
    let verdict = match report.status {
        Status::Passed => None,
        // A green job on the apply branch that deployed nothing must not pass unnoticed.
        Status::Skipped => Some(if report.mode == Some(Mode::Apply) { "warning" } else { "notice" }),
        _ => Some("error"),
    };
    let mut all = Vec::from_iter(
        verdict.map(|level| plain(level, &summary::headline(report).replace('`', ""), &report.reason)),
    );
    for playbook in &report.playbooks {
        let level = if report.status == Status::Passed || playbook.excused_by.is_some() {
            "warning"
        } else {
            "error"
        };
        for failure in &playbook.failures {
            let Source { task, file, line } = &failure.source;
            let title = format!("{task} on {}", ranges::summary(&failure.hosts));
            let properties =
                [("file", file.clone()), ("line", line.map(|line| line.to_string())), ("title", Some(title))];
            let message = format!("{}\n{}", failure.message, failure.hint.as_deref().unwrap_or_default());
            all.push(Annotation {
                level,
                properties: properties.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
                message: message.trim().into(),
            });
        }
    }
    all.extend(report.warnings.iter().map(|warning| plain("warning", "playgate", warning)));
    let mut shown = std::collections::HashMap::new();
    all.retain(|annotation| *shown.entry(annotation.level).and_modify(|n| *n += 1).or_insert(1) <= PER_LEVEL);
    all
}
