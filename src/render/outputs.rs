//! The few facts that a later job or step branches on.

use std::collections::BTreeSet;

use crate::model::report::Report;

pub fn pairs(report: &Report) -> Vec<(&'static str, String)> {
    let totals = &report.totals;
    let counts = [
        ("total", totals.total),
        ("converged", totals.converged),
        ("changed", totals.changed),
        ("failed", totals.failed),
        ("unreachable", totals.unreachable),
        ("not_reached", totals.not_reached),
    ];
    let words = [("status", report.status.name()), ("mode", report.mode.map_or("none", |mode| mode.name()))];
    words
        .map(|(name, word)| (name, word.into()))
        .into_iter()
        .chain(counts.map(|(name, n)| (name, n.to_string())))
        .collect()
}

/// GitLab's dotenv format, which allows no quoting, comments or blank lines.
pub fn dotenv(report: &Report) -> String {
    pairs(report).iter().map(|(name, value)| format!("PLAYGATE_{}={value}\n", name.to_uppercase())).collect()
}

/// A file for `--limit @…`.
pub fn unfinished(report: &Report) -> String {
    let playbooks =
        report.playbooks.iter().filter(|playbook| playbook.hosts.iter().any(|host| !host.status.converged()));
    // A play on the control node often prepares what the others use, so it is run again too.
    let hosts = playbooks
        .flat_map(|playbook| &playbook.hosts)
        .filter(|host| !host.status.converged() || host.name == "localhost");
    hosts.map(|host| format!("{}\n", host.name)).collect::<BTreeSet<_>>().into_iter().collect()
}
