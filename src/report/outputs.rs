//! The few facts that a later job or step branches on.

use std::collections::BTreeSet;

use crate::config::data;
use crate::model::report::{Forge, Playbook, Report, Status};
use crate::text::{fingerprint, names};

/// GitLab's default limits. Past either, it refuses the whole file and fails the job.
const DOTENV_VARIABLES: usize = 20;
const DOTENV_BYTES: usize = 5000;

fn pairs(report: &Report) -> Vec<(&'static str, String)> {
    let totals = &report.totals;
    vec![
        ("status", report.status.name().into()),
        ("mode", report.mode.map_or("none", |mode| mode.name()).into()),
        ("total", totals.total.to_string()),
        ("converged", totals.converged.to_string()),
        ("changed", totals.changed.to_string()),
        ("failed", totals.failed.to_string()),
        ("unreachable", totals.unreachable.to_string()),
        ("not_reached", totals.not_reached.to_string()),
    ]
}

/// GitLab's dotenv format, which allows no quoting, comments or blank lines.
pub fn dotenv(report: &Report) -> String {
    fitted(report).0
}

/// The text of `outputs.env`, and the outputs that it has no room or no form for.
fn fitted(report: &Report) -> (String, Vec<&String>) {
    let line = |(name, value): &(&str, String)| format!("PLAYGATE_{}={value}\n", name.to_uppercase());
    let (mut file, mut left_out): (String, Vec<&String>) =
        (pairs(report).iter().map(line).collect(), Vec::new());
    for (name, value) in &report.outputs {
        // With a prefix, since a host must not be able to set `PATH` in a later job.
        let (start, value) =
            (format!("PLAYGATE_OUTPUT_{}=", identifier(name).to_uppercase()), data::text(value));
        // GitLab expands `$NAME` in later jobs, which would hand a host's text their secrets.
        let value = if report.run.forge == Some(Forge::Gitlab) { value.replace('$', "$$") } else { value };
        let plain = !value.contains(char::is_control)
            && value.trim() == value
            && !file.contains(&format!("\n{start}"));
        match plain
            && file.lines().count() < DOTENV_VARIABLES
            && file.len() + start.len() + value.len() < DOTENV_BYTES
        {
            true => file += &format!("{start}{value}\n"),
            false => left_out.push(name),
        }
    }
    (file, left_out)
}

fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// A warning, if `outputs.env` lacks any output.
pub fn left_out(report: &Report) -> Option<String> {
    let outputs = Some(fitted(report).1).filter(|all| !all.is_empty()).map(names)?;
    Some(format!(
        "`outputs.env` holds 20 one-line values in 5 KB, and so lacks {outputs}. Read that from `report.json`."
    ))
}

/// For `GITHUB_OUTPUT`. `outputs` has them all, since a composite action can only pass on names that it knows.
pub fn for_step(report: &Report, paths: &[(&str, String)]) -> String {
    let mut all: Vec<(String, String)> =
        pairs(report).into_iter().map(|(name, value)| (name.into(), value)).collect();
    all.extend(paths.iter().map(|(name, path)| (name.to_string(), path.clone())));
    all.push(("outputs".into(), serde_json::json!(report.outputs).to_string()));
    for (name, value) in report.outputs.iter().map(|(name, value)| (identifier(name), value)) {
        if !name.is_empty() && !all.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
            all.push((name, data::text(value)));
        }
    }
    let entry = |(name, value): &(String, String)| match value.contains(['\n', '\r']) || value.contains("<<")
    {
        // No text holds its own hash.
        true => format!("{name}<<{end}\n{value}\n{end}\n", end = fingerprint([value])),
        false => format!("{name}={value}\n"),
    };
    all.iter().map(entry).collect()
}

/// The playbooks that are unfinished, and those whose outputs they need.
pub fn to_run_again(report: &Report) -> Vec<&Playbook> {
    let mut again: Vec<&Playbook> = Vec::new();
    for playbook in report.playbooks.iter().rev() {
        let not_started = playbook.makes_hosts && playbook.status != Status::Passed && !report.is_plan();
        let due = match playbook.hook.as_deref() {
            Some(hook) => hook == "rollback_playbook",
            None => {
                not_started
                    || playbook.hosts.iter().any(|host| !host.status.converged())
                    || feeds(playbook, &again)
            }
        };
        again.extend(due.then_some(playbook));
    }
    again.reverse();
    again
}

fn feeds(playbook: &Playbook, others: &[&Playbook]) -> bool {
    others.iter().any(|other| other.vars_from.contains(playbook.owner()))
}

/// The unfinished hosts, as a file for `--limit @…`.
pub fn unfinished(report: &Report) -> String {
    let (playbooks, mut hosts) = (to_run_again(report), BTreeSet::new());
    for playbook in &playbooks {
        // What was undone is to do again, and outputs come only from a playbook that runs whole.
        let whole = playbook.hook.is_some() || feeds(playbook, &playbooks);
        // A play on the control node often prepares what the others use, so it is run again too.
        let own =
            playbook.hosts.iter().filter(|host| whole || !host.status.converged() || host.is_control_node());
        hosts.extend(own.map(|host| format!("{}\n", host.name)));
    }
    hosts.into_iter().collect()
}
