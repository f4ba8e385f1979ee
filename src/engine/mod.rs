//! Runs a schedule into a report. Every command that touches a host comes through `run`.

pub mod base;
mod focus;
mod playbook;
pub mod stages;

use std::collections::BTreeSet;
use std::time::Instant;

use crate::analysis::preflight::{self, Emptied, Surveyed, Targets};
use crate::analysis::tally::{Close, Tally};
use crate::analysis::{gate, tuning};
use crate::ansible::{Enquiry, Session};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::model::report::{Mode, Playbook, Report, Status, Totals};
use crate::process::machine;
use crate::schedule::{Purpose, Schedule, Unit};

/// Adds each playbook to the report as it ends, so that a stop loses none, and then judges them.
pub async fn run(session: &mut Session, schedule: &Schedule, report: &mut Report) -> Result<()> {
    let outcome = run_all(session, schedule, report).await;
    session.dismiss().await;
    report.totals = Totals::of(&report.playbooks);
    outcome?;
    gate::judge(report, &schedule.project.gate);
    Ok(())
}

async fn run_all(session: &mut Session, schedule: &Schedule, report: &mut Report) -> Result<()> {
    check_files(schedule)?;
    session.install_requirements(&schedule.project).await?;
    let surveyed = session.survey(schedule, Enquiry::BeforeRunning).await?;
    if schedule.purpose != Purpose::Base {
        preflight::check(schedule, &surveyed)?;
    }
    let schedule = &focus::narrowed(schedule, &surveyed, report);
    let targets: Vec<Targets> = schedule
        .units
        .iter()
        .zip(&surveyed)
        .map(|(unit, one)| preflight::targets(schedule, unit, one))
        .collect();
    let targeted = targets.iter().flat_map(Targets::hosts).collect::<BTreeSet<_>>().len();

    let tune = |((unit, one), targets): ((&Unit, &Surveyed), &Targets)| {
        tuning::choose(
            &schedule.project,
            &unit.playbook,
            &one.inventory.settings,
            targets.hosts().len(),
            machine::size(),
        )
    };
    let tunings = schedule.units.iter().zip(&surveyed).zip(&targets).map(tune).collect::<Result<Vec<_>>>()?;

    let (mut halt, mut stop, mut tags) = (None::<String>, None, BTreeSet::new());
    for ((unit, targets), tuning) in schedule.units.iter().zip(&targets).zip(tunings) {
        let mut playbook = match (&halt, &targets.emptied) {
            _ if schedule.leaves_out(unit) => {
                idle(Status::Skipped, "not planned, because it has `plan: skip`. It runs on apply.")
            }
            (_, Some(Emptied::ByLimit)) => idle(Status::Skipped, focus::why_empty(&schedule.focus)),
            (Some(why), _) => not_started(schedule.mode, targets, why),
            (_, Some(Emptied::ByGroups)) => playbook::empty(unit, "no host is in its `groups`"),
            (None, None) => match playbook::run(session, schedule, unit, targets, tuning, report).await {
                Ok(ran) => {
                    tags.extend(ran.tags);
                    stop = ran.stop;
                    ran.playbook
                }
                Err(error) => {
                    stop = Some(error);
                    not_started(schedule.mode, targets, "playgate could not start it")
                }
            },
        };
        (playbook.id, playbook.path) = (unit.id.clone(), unit.playbook.path.value.clone());
        playbook.plan_skipped = unit.playbook.plan == Some(crate::config::file::PlanPolicy::Skip);
        playbook.excused_by = playbook::excuse(schedule.mode, unit, &playbook);
        report.playbooks.push(playbook);
        // A plan goes on after a failure, to show all that it can.
        let blocked = || {
            schedule.mode == Mode::Apply
                && gate::objection(&report.playbooks, &schedule.project.gate, targeted).is_some()
        };
        if halt.is_none() && (stop.is_some() || blocked()) {
            halt = Some(format!("the run stopped at `{}`", unit.id));
        }
    }
    match stop {
        Some(error) => Err(error),
        None => check_narrowing(schedule, &surveyed, &tags, report),
    }
}

/// A command line that selects nothing, or names a tag that no task turned out to have, is no success.
fn check_narrowing(
    schedule: &Schedule,
    surveyed: &[Surveyed],
    seen: &BTreeSet<String>,
    report: &Report,
) -> Result<()> {
    let with = |status| report.playbooks.iter().any(|playbook| playbook.status == status);
    // A change that reaches nothing is fine, and so is an empty shard; `merge` judges their sum.
    let may_be_empty = schedule.focus.affected.is_some() || schedule.focus.shard.is_some();
    if schedule.purpose != Purpose::Main || with(Status::Failed) || (may_be_empty && !with(Status::Passed)) {
        return Ok(());
    }
    if let Some(problem) = preflight::mistyped_tag(&schedule.narrowing.tags, &Vec::from_iter(surveyed), seen)
    {
        return Err(Error::failed(problem));
    }
    let expects_work =
        schedule.units.iter().any(|unit| !unit.playbook.allow_empty && !schedule.leaves_out(unit));
    match expects_work && !with(Status::Passed) {
        true => Err(Error::failed(
            "no host or task matched the limit and tags given. Check them with `playgate list`.",
        )),
        false => Ok(()),
    }
}

fn idle(status: Status, reason: &str) -> Playbook {
    Playbook { status, reason: Some(reason.into()), ..Playbook::default() }
}

fn not_started(mode: Mode, targets: &Targets, why: &str) -> Playbook {
    let (playbook, _) = Tally::new(mode, &targets.plays, Instant::now()).close(Close::Failed, 0.0);
    Playbook { hosts: playbook.hosts, ..idle(Status::Skipped, &format!("not run, because {why}.")) }
}

fn check_files(schedule: &Schedule) -> Result<()> {
    let missing: Vec<Error> =
        schedule.units.iter().flat_map(|unit| missing_files(&schedule.project, unit)).collect();
    let messages: indexmap::IndexSet<&str> = missing.iter().map(|error| error.message.as_str()).collect();
    let message = Vec::from_iter(messages).join("\n");
    missing.iter().map(|error| error.code).max().map_or(Ok(()), |code| Err(Error { code, message }))
}

pub fn missing_files(project: &Project, unit: &Unit) -> Vec<Error> {
    let playbook = &unit.playbook;
    let absent = |line: u64, what: &str, path: &str| {
        let text = match line {
            0 => format!(
                "there is no `{path}`, and no {} names other playbooks. Run `playgate init`.",
                project.config_name
            ),
            _ => format!(
                "{}: the {what} `{path}` does not exist. Paths are relative to this file.",
                project.place(line)
            ),
        };
        (!project.resolve(path).exists()).then_some(text)
    };
    let path = &playbook.path;
    let in_collection = !path.contains('/')
        && path.matches('.').count() >= 2
        && !path.ends_with(".yml")
        && !path.ends_with(".yaml");
    let mut errors =
        Vec::from_iter(absent(path.line, "playbook", path).filter(|_| !in_collection).map(Error::usage));
    for (what, files) in
        [("variables file", &playbook.vars_files), ("requirements file", &project.settings.requirements)]
    {
        errors.extend(
            files
                .iter()
                .flat_map(|files| files.iter().filter_map(|file| absent(files.line, what, file)))
                .map(Error::usage),
        );
    }
    if let Some(sources) = playbook.inventory.as_ref().or(project.settings.inventory.as_ref()) {
        // With a comma, it is a list of hosts.
        let paths = sources.iter().filter(|source| !source.contains(','));
        errors
            .extend(paths.filter_map(|source| absent(sources.line, "inventory", source)).map(Error::failed));
    }
    errors
}
