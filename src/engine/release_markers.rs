//! Writes and reads the release markers on the hosts, in runs of their own that no recap counts.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;

use super::Runner;
use crate::ansible::{InspectMode, PlaybookRun, tuning};
use crate::config::values::Variable;
use crate::error::{Error, Result};
use crate::model::release::Entry;
use crate::model::report::Tuned;
use crate::process::{Exit, machine};
use crate::results::tally::{Close, Tally};
use crate::select::releases::{self, MarkerReadings};
use crate::select::{self, Builtin, Limit, Schedule, Surveyed, waves};
use crate::text::ranges;

const DIR: &str = "/var/lib/playgate";

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Read,
    /// Before the playbook, so that a host that it leaves half done says so, even after a cancel.
    Begin,
    Finish,
    /// `rollback_playbook` has undone this run.
    Revert,
}

/// By host: the marker's text where it was read and there is one, or what went wrong.
type Answers = BTreeMap<String, std::result::Result<Option<String>, String>>;

/// A marker that cannot be written is a warning: the release itself is on the host all the same.
pub async fn write(
    runner: &mut dyn Runner,
    run: PlaybookRun<'_>,
    verb: Verb,
    hosts: &[String],
) -> Result<()> {
    let (id, typed) = (&run.unit.id, &run.schedule.filter);
    if !run.unit.playbook.has_release_marker() || hosts.is_empty() {
        return Ok(());
    }
    if typed.leaves_out_tasks() {
        runner.log().warn(format!(
            "`{id}` ran only in part, because of the tags or the start given, so its release markers are as they were."
        ));
        return Ok(());
    }
    let mut by_cause: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (host, answer) in ask(runner, run, verb, hosts).await? {
        // The playbook may be what makes the host ready for a marker.
        if let Some(cause) = answer.err().filter(|_| verb != Verb::Begin) {
            by_cause.entry(cause).or_default().push(host);
        }
    }
    for (cause, hosts) in by_cause {
        runner.log().warn(format!(
            "the release marker of `{id}` was not written on `{}`, so `status` and `rollback` will be wrong there. Check `release_marker_dir` and `become`. The cause: {cause}",
            ranges::summary(&hosts)
        ));
    }
    Ok(())
}

/// Reads the markers of each playbook of the schedule that keeps them. Also returns the survey.
pub async fn read(
    runner: &mut dyn Runner,
    schedule: &Schedule,
    inspect: InspectMode,
) -> Result<(Vec<MarkerReadings>, Vec<Surveyed>)> {
    let (schedule, surveyed) = super::look(runner, schedule, inspect).await?;
    // A rollback must not choose its release while an apply is still writing the markers.
    runner.lock(&schedule, &surveyed, &()).await?;
    let mut all = Vec::new();
    for (unit, one) in
        schedule.units.iter().zip(&surveyed).filter(|(unit, _)| unit.playbook.has_release_marker())
    {
        let targets = select::targets(&schedule, unit, one);
        // A playbook that no longer loads is a reason to roll back, and must not prevent it.
        let hosts = match (&one.outline.error, &targets.limit) {
            (None, _) => waves::members(one, &targets),
            (Some(_), Limit::Hosts(hosts)) => hosts.clone(),
            (Some(_), _) => {
                one.inventory.limit.as_ref().map_or(&one.inventory.hosts, |limit| &limit.hosts).clone()
            }
        };
        if let Some(lack) = &unit.awaits {
            return Err(Error::cannot_run(format!("the hosts of `{}` are not known: {lack}.", unit.id)));
        }
        if hosts.is_empty() {
            continue;
        }
        let tuning = tuning::choose(&schedule, unit, &one.inventory.settings, hosts.len(), machine::size())?;
        let run = PlaybookRun { schedule: &schedule, unit, surveyed: one, tuning: &tuning };
        let answers = ask(runner, run, Verb::Read, &hosts).await?;
        let redactor = &runner.log().redactor;
        let parse = |text: Option<String>| releases::parse(text.as_deref(), redactor);
        let hosts = answers.into_iter().map(|(host, answer)| (host, answer.and_then(parse))).collect();
        let bundle = unit.workspace.bundle.as_ref().map(|bundle| &bundle.sha256);
        let here = bundle.or(schedule.release.commit.as_ref()).cloned();
        all.push(MarkerReadings { playbook: unit.id.clone(), here, hosts });
    }
    if all.is_empty() {
        return Err(Error::failed(
            "no host matched. Check the limit and the inventory with `playgate list`.",
        ));
    }
    Ok((all, surveyed))
}

async fn ask(runner: &mut dyn Runner, run: PlaybookRun<'_>, verb: Verb, hosts: &[String]) -> Result<Answers> {
    let mut unit = run.unit.clone();
    let release = Entry {
        bundle: unit.workspace.bundle.as_ref().map(|bundle| bundle.sha256.clone()),
        ..run.schedule.release.clone()
    };
    let data = [("verb", json!(verb)), ("name", json!(unit.owner)), ("release", json!(release))];
    unit.data.extend(data.map(|(name, value)| (format!("playgate_marker_{name}"), value)));
    let dir = unit.playbook.release_marker_dir.clone().unwrap_or(DIR.into());
    // Anyone may read a marker, but `~` must mean the same folder as when it was written.
    if (verb != Verb::Read || !dir.starts_with('/'))
        && run.surveyed.outline.plays.iter().any(|play| play.becomes)
    {
        unit.playbook.escalate = Some(true);
    }
    unit.playbook.vars.insert(Variable("playgate_marker_dir".into()), dir.into());
    unit.builtin = Some(Builtin::ReleaseMarker);

    // For one task, a Python that stays costs more than it saves.
    let stays = |one: &&Tuned| ["strategy", "resident_python"].contains(&&*one.setting);
    let tuning: Vec<Tuned> = run.tuning.iter().filter(|one| !stays(one)).cloned().collect();
    let mut tally = Tally::new(run.schedule.mode, &[hosts.to_vec()], None);
    let run = PlaybookRun { unit: &unit, tuning: &tuning, ..run };
    let attempt =
        runner.play(run, &Limit::of(&unit.hosts, hosts, &run.surveyed.inventory), false, &mut tally).await?;
    if let Exit::Cancelled(signal) = attempt.exit {
        return Err(Error::cancelled(signal));
    }
    let (outcome, _) = tally.close(Close::Failed, 0.0);
    let through: HashSet<&String> =
        outcome.hosts.iter().filter(|host| host.status.converged()).map(|host| &host.name).collect();
    let answer = |host: &String| {
        let failure = outcome.failures.iter().find(|failure| failure.hosts.contains(host));
        match (through.contains(host), tally.release_markers.remove(host)) {
            (true, Some(text)) => Ok(text),
            (true, None) if verb != Verb::Read => Ok(None),
            _ => Err(failure.map_or(&attempt.last_words, |failure| &failure.message).replace('\n', " ")),
        }
    };
    Ok(hosts.iter().cloned().zip(hosts.iter().map(answer)).collect())
}
