//! One playbook, over its attempts, and what its ending means.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::{Runner, idle};
use crate::ansible::{Attempt, PlaybookRun};
use crate::config::Expectation;
use crate::config::values::PlanPolicy;
use crate::error::{Error, Result};
use crate::model::event::Output;
use crate::model::intent::RunKind;
use crate::model::report::{Comparison, HostStatus, Mode, Playbook, Status};
use crate::process::Exit;
use crate::results::tally::{Close, Tally};
use crate::select::{Limit, Purpose, Schedule, Surveyed, Targets, Unit, preflight};
use crate::system::colour::YELLOW;
use crate::text::{self, names, ranges};

#[derive(Default)]
pub struct Ran {
    pub playbook: Playbook,
    /// A rollout's check and `rollback_playbook`, if they ran.
    pub check_and_undo: Vec<Playbook>,
    /// The tags of the tasks that ran.
    pub tags: BTreeSet<String>,
    pub outputs: Vec<Output>,
    pub stop: Option<Error>,
}

impl From<Playbook> for Ran {
    fn from(playbook: Playbook) -> Self {
        Self { playbook, ..Self::default() }
    }
}

pub async fn run(runner: &mut dyn Runner, run: PlaybookRun<'_>, targets: &Targets) -> Result<Ran> {
    let PlaybookRun { schedule, unit, surveyed, tuning } = run;
    let mut tally = Tally::new(schedule.mode, &targets.plays, schedule.project.gate.deny.clone());
    tally.rehearsed = schedule.rehearses(unit);
    tally.keeps_answers = matches!(schedule.kind, RunKind::Runbook(_));
    let attempt = attempts(runner, run, targets, &mut tally).await?;
    let close = match attempt.exit {
        Exit::Code(0) if tally.finished => Close::Succeeded,
        Exit::TimedOut(_) => Close::TimedOut,
        Exit::Cancelled(_) => Close::Cancelled,
        _ => Close::Failed,
    };
    let slip = preflight::misspelt(unit, &tally.misspelt).filter(|_| schedule.purpose != Purpose::Base);
    let escapes_waves = tally.added_hosts && unit.playbook.rolls_out() && !unit.is_check_or_undo();
    let seconds = tally.clock.elapsed().as_secs_f64();
    let unretried = tally.lost_in_retries(close, seconds);
    let (mut playbook, mut warnings) = tally.close(close, seconds);
    if schedule.rehearses(unit) {
        playbook.rehearsal.get_or_insert_default();
    }
    playbook.exit_code = if let Exit::Code(code) = attempt.exit { Some(code) } else { None };
    playbook.tuning = tuning.iter().filter(|one| !attempt.dropped.contains(&one.setting)).cloned().collect();
    let listed: HashSet<&String> = surveyed.inventory.hosts.iter().collect();
    let is_added = |name: &String| !listed.contains(name) && !surveyed.is_control_node(name);
    playbook.makes_hosts = playbook.hosts.iter().any(|host| !host.status.converged() && is_added(&host.name));

    (playbook.status, playbook.reason) =
        match fault(&attempt, tally.finished, &playbook, schedule.project.timeout(&unit.playbook)) {
            _ if close == Close::Cancelled => (Status::Cancelled, None),
            Some(reason) => {
                playbook.error =
                    Some(attempt.last_words).filter(|words| close != Close::TimedOut && !words.is_empty());
                (Status::Failed, Some(reason))
            }
            None if escapes_waves => {
                (Status::Failed, Some("it uses `add_host`, whose hosts are in no wave. Find them in an earlier playbook, for `targets_from`.".into()))
            }
            None if unretried.is_some() => (Status::Failed, unretried),
            None if slip.is_some() => (Status::Failed, slip),
            None if playbook.hosts.iter().any(|host| !host.status.converged()) => (Status::Failed, None),
            None => idle::judge(&tally, run, &playbook).map_or((Status::Passed, None), |idle| (idle.status, idle.reason)),
        };
    if playbook.attempts > 1 && targets.counts_hosts {
        warnings
            .push(format!("a retry started `{}` afresh, so any `run_once` task in it ran again.", unit.id));
    }
    warnings.extend(check_expectation(schedule, unit, &mut playbook));
    // Where playgate chose the hosts, it took care that no play is dropped which has work to do.
    if unit.hosts.is_all()
        && !playbook.hosts.is_empty()
        && !tally.unmatched.is_empty()
        && !unit.playbook.allow_empty
    {
        let within = if matches!(targets.limit, Limit::None) { "" } else { " within the limit" };
        warnings.push(format!(
            "in `{}`, the play for {} matched no host{within}.",
            unit.id,
            names(&tally.unmatched)
        ));
    }
    runner.log().warnings.extend(warnings.into_iter().filter(|_| schedule.is_reported()));
    let stop = if let Exit::Cancelled(signal) = attempt.exit { Some(Error::cancelled(signal)) } else { None };
    Ok(Ran { playbook, check_and_undo: Vec::new(), tags: tally.tags, outputs: tally.outputs, stop })
}

/// Runs the playbook, and again for unreachable hosts as `retries` allows. Returns the last attempt.
async fn attempts(
    runner: &mut dyn Runner,
    run: PlaybookRun<'_>,
    targets: &Targets,
    tally: &mut Tally,
) -> Result<Attempt> {
    let mut attempt = logged(runner, run, &targets.limit, tally).await?;
    for retry in 0..run.unit.playbook.retries {
        let hosts = tally.retryable();
        if hosts.is_empty() || !matches!(attempt.exit, Exit::Code(_)) {
            break;
        }
        let wait = Duration::from_secs(2 << retry.min(5));
        runner.log().write(
            &format!("Trying {} again in {} s.", ranges::summary(&hosts), wait.as_secs()),
            Some(YELLOW),
        );
        if let Err(cancel) = runner.pause(wait).await {
            attempt.exit = Exit::Cancelled(i32::from(cancel.code - 128));
            break;
        }
        tally.begin_again();
        attempt =
            logged(runner, run, &Limit::of(&run.unit.hosts, &hosts, &run.surveyed.inventory), tally).await?;
    }
    Ok(attempt)
}

/// Fails a plan that breaks `expect: no_changes`. For an apply other than `playgate run`, returns a warning.
fn check_expectation(schedule: &Schedule, unit: &Unit, playbook: &mut Playbook) -> Option<String> {
    if unit.playbook.expect != Some(Expectation::NoChanges) || playbook.changes.is_empty() {
        return None;
    }
    let next = format!("Run `playgate run {}`, and commit the result.", unit.owner);
    if schedule.mode == Mode::Plan && playbook.status == Status::Passed {
        (playbook.status, playbook.reason) =
            (Status::Failed, Some(format!("it has `expect: no_changes`, and would make some. {next}")));
    }
    let unasked = schedule.mode == Mode::Apply && !matches!(schedule.kind, RunKind::Runbook(_));
    unasked.then(|| format!("`{}` has `expect: no_changes`, and made some. {next}", unit.id))
}

async fn logged(
    runner: &mut dyn Runner,
    run: PlaybookRun<'_>,
    limit: &Limit,
    tally: &mut Tally,
) -> Result<Attempt> {
    let PlaybookRun { schedule, unit, .. } = run;
    let verb = match (schedule.purpose, schedule.mode) {
        (Purpose::Guard, _) => "Plan before applying",
        (Purpose::Base, _) if schedule.replay().is_some() => {
            return runner.play(run, limit, false, tally).await;
        }
        (Purpose::Record, _) => "Record",
        (Purpose::Base, _) => "Plan the merge base of",
        (Purpose::Verify, _) => "Verify",
        (Purpose::Hook, _) => "Run the hook",
        (_, Mode::Plan) => "Plan",
        (_, Mode::Apply) => "Apply",
    };
    let section = format!("{verb} {}", unit.id).to_lowercase();
    runner.log().open_section(&section, &format!("{verb} {} ({})", unit.id, unit.playbook.path.value));
    let attempt = runner.play(run, limit, true, tally).await;
    runner.log().close_section(&section);
    attempt
}

/// What went wrong that no host accounts for. The exit code alone proves nothing either way.
fn fault(
    attempt: &Attempt,
    finished: bool,
    playbook: &Playbook,
    timeout: Option<Duration>,
) -> Option<String> {
    let hosts_explain = playbook.hosts.iter().any(|host| host.status <= HostStatus::Unreachable);
    Some(match (attempt.exit, &attempt.broken) {
        (Exit::TimedOut(_), _) => {
            format!(
                "timed out after {}. Raise `timeout` if it needs longer.",
                text::seconds(timeout.unwrap_or_default().as_secs_f64())
            )
        }
        (Exit::Killed(signal), _) => {
            format!("Ansible was killed by signal {signal}. If the runner ran out of memory, lower `forks`.")
        }
        (_, Some(why)) => format!("Ansible's account of the run is incomplete: {why}."),
        (Exit::Code(code), _) if !finished => {
            format!("Ansible stopped before its recap, with exit code {code}.")
        }
        (Exit::Code(code @ 1..), _) if !hosts_explain => format!("Ansible ended with exit code {code}."),
        _ => return None,
    })
}

/// Adds to a playbook's result what only the schedule knows, such as its name, image and bundle.
pub fn labelled(schedule: &Schedule, unit: &Unit, surveyed: &Surveyed, mut playbook: Playbook) -> Playbook {
    playbook.hosts.iter_mut().for_each(|host| host.control_node = surveyed.is_control_node(&host.name));
    Playbook {
        id: unit.id.clone(),
        path: unit.playbook.path.value.clone(),
        part_of: (unit.id != unit.owner).then(|| unit.owner.clone()),
        from_record: schedule.replay().is_some(),
        compared_with: schedule.replay().map(|_| Comparison::Record),
        surroundings: surveyed.surroundings(unit),
        plan_skipped: unit.playbook.plan == Some(PlanPolicy::Skip) || unit.is_check_or_undo(),
        excused_by: excuse(schedule.mode, unit, &playbook),
        vars_from: unit.playbook.providers(),
        makes_hosts: playbook.makes_hosts || unit.is_step() || unit.awaits.is_some(),
        image: unit.workspace.image.clone(),
        bundle: unit.workspace.bundle.clone(),
        requirements: unit.workspace.requirements.clone(),
        ..playbook
    }
}

/// The setting under which this failure only warns.
fn excuse(mode: Mode, unit: &Unit, playbook: &Playbook) -> Option<String> {
    // Check mode can explain a failed task, but not a dead host or a broken playbook.
    let only_tasks =
        playbook.reason.is_none() && playbook.hosts.iter().all(|host| host.status != HostStatus::Unreachable);
    match playbook.status {
        Status::Failed if unit.playbook.required == Some(false) => Some("required: false".into()),
        // Held back by an earlier step, whose failure is excused.
        Status::Skipped
            if unit.is_step() && unit.playbook.required == Some(false) && !playbook.hosts.is_empty() =>
        {
            Some("required: false".into())
        }
        Status::Failed
            if mode == Mode::Plan && unit.playbook.plan == Some(PlanPolicy::Warn) && only_tasks =>
        {
            Some("plan: warn".into())
        }
        _ => None,
    }
}
