//! One playbook, over its attempts, and what its ending means.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::ansible::{Attempt, PlaybookRun, Session};
use crate::config::file::{Expectation, PlanPolicy};
use crate::error::{Error, Result};
use crate::model::event::Output;
use crate::model::report::{Host, HostStatus, Mode, Playbook, Report, Status};
use crate::process::Exit;
use crate::results::tally::{Close, Tally, Work};
use crate::select::preflight::{Limit, Targets};
use crate::select::{Purpose, Schedule, Unit};
use crate::system::colour::YELLOW;
use crate::text::ranges;
use crate::text::{self, names};

#[derive(Default)]
pub struct Ran {
    pub playbook: Playbook,
    /// A rollout's check and `rollback_playbook`, if they ran.
    pub companions: Vec<Playbook>,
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

pub async fn run(
    session: &mut Session,
    turn: PlaybookRun<'_>,
    targets: &Targets,
    report: &mut Report,
) -> Result<Ran> {
    let PlaybookRun { schedule, unit, tuning } = turn;
    let mut tally =
        Tally::new(schedule.mode, &targets.plays, schedule.project.gate.deny.clone(), Instant::now());
    let mut attempt = logged(session, turn, &targets.limit, &mut tally).await?;
    for retry in 0..unit.playbook.retries {
        let hosts = tally.retryable();
        if hosts.is_empty() || !matches!(attempt.exit, Exit::Code(_)) {
            break;
        }
        let wait = Duration::from_secs(2 << retry.min(5));
        session.log.write(
            &format!("Trying {} again in {} s.", ranges::summary(&hosts), wait.as_secs()),
            Some(YELLOW),
        );
        if let Err(cancel) = session.supervisor.pause(wait).await {
            attempt.exit = Exit::Cancelled(i32::from(cancel.code - 128));
            break;
        }
        if targets.counts_hosts {
            report.warn(format!(
                "a retry started `{}` afresh, so any `run_once` task in it ran again.",
                unit.id
            ));
        }
        tally.begin_again();
        attempt = logged(session, turn, &Limit::Hosts(hosts), &mut tally).await?;
    }

    let close = match attempt.exit {
        Exit::Code(0) if tally.finished => Close::Succeeded,
        Exit::TimedOut(_) => Close::TimedOut,
        Exit::Cancelled(_) => Close::Cancelled,
        _ => Close::Failed,
    };
    let (tags, unmatched) = (std::mem::take(&mut tally.tags), std::mem::take(&mut tally.unmatched));
    let outputs = std::mem::take(&mut tally.outputs);
    let escapes_waves = tally.added_hosts && unit.playbook.rolls_out() && !unit.is_check_or_undo();
    let (finished, work, seconds) =
        (tally.finished, (tally.work, tally.tagged), tally.began.elapsed().as_secs_f64());
    let (mut playbook, warnings) = tally.close(close, seconds);
    warnings.into_iter().for_each(|warning| report.warn(warning));
    playbook.exit_code = if let Exit::Code(code) = attempt.exit { Some(code) } else { None };

    let (status, reason) =
        match fault(&attempt, finished, &playbook, schedule.project.timeout(&unit.playbook)) {
            _ if close == Close::Cancelled => (Status::Cancelled, None),
            Some(reason) => {
                playbook.error =
                    Some(attempt.last_words).filter(|words| close != Close::TimedOut && !words.is_empty());
                (Status::Failed, Some(reason))
            }
            None if escapes_waves => {
                (Status::Failed, Some("it uses `add_host`, whose hosts are in no wave. Find them in an earlier playbook, for `targets_from`.".into()))
            }
            None if playbook.hosts.iter().any(|host| !host.status.converged()) => (Status::Failed, None),
            None => idleness(schedule, unit, &playbook, work, &unmatched)
                .map_or((Status::Passed, None), |idle| (idle.status, idle.reason)),
        };
    (playbook.status, playbook.reason, playbook.tuning) = (status, reason, tuning.to_vec());
    playbook.tuning.retain(|one| !attempt.dropped.contains(&one.setting));
    playbook.makes_hosts =
        playbook.hosts.iter().any(|host| !host.status.converged() && !session.in_inventory(&host.name));
    hold_to_expectation(unit, &mut playbook, report);
    // Where playgate chose the hosts, it took care that no play is dropped which has work to do.
    if unit.only.is_none()
        && !playbook.hosts.is_empty()
        && !unmatched.is_empty()
        && !unit.playbook.allow_empty
    {
        let within = if matches!(targets.limit, Limit::None) { "" } else { " within the limit" };
        report.warn(format!("in `{}`, the play for {} matched no host{within}.", unit.id, names(&unmatched)));
    }
    let stop = if let Exit::Cancelled(signal) = attempt.exit { Some(Error::cancelled(signal)) } else { None };
    Ok(Ran { playbook, companions: Vec::new(), tags, outputs, stop })
}

/// `run` is how a person makes the changes, in order to commit them.
fn hold_to_expectation(unit: &Unit, playbook: &mut Playbook, report: &mut Report) {
    if unit.playbook.expect != Some(Expectation::NoChanges) || playbook.changes.is_empty() {
        return;
    }
    let next = format!("Run `playgate run {}`, and commit the result.", unit.owner);
    if report.is_plan() && playbook.status == Status::Passed {
        (playbook.status, playbook.reason) =
            (Status::Failed, Some(format!("it has `expect: no_changes`, and would make some. {next}")));
    } else if !report.is_plan() && report.run.runbook.is_none() {
        report.warn(format!("`{}` has `expect: no_changes`, and made some. {next}", unit.id));
    }
}

async fn logged(
    session: &mut Session,
    turn: PlaybookRun<'_>,
    limit: &Limit,
    tally: &mut Tally,
) -> Result<Attempt> {
    let PlaybookRun { schedule, unit, .. } = turn;
    let verb = match (schedule.purpose, schedule.mode) {
        (Purpose::Guard, _) => "Plan before applying",
        (Purpose::Base, _) => "Plan the merge base of",
        (Purpose::Verify, _) => "Verify",
        (Purpose::Hook, _) => "Run the hook",
        (_, Mode::Plan) => "Plan",
        (_, Mode::Apply) => "Apply",
    };
    let section = format!("{verb} {}", unit.id).to_lowercase();
    session.log.open_section(&section, &format!("{verb} {} ({})", unit.id, unit.playbook.path.value));
    let attempt = session.play(turn, limit, true, tally).await;
    session.log.close_section(&section);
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

/// The verdict on a playbook that ended well, if it did nothing.
fn idleness(
    schedule: &Schedule,
    unit: &Unit,
    playbook: &Playbook,
    (work, tagged): (Work, bool),
    unmatched: &[String],
) -> Option<Playbook> {
    let (typed, chosen) = (&schedule.filter, unit.tags(&schedule.filter));
    let needed = match (tagged, chosen.skip_tags.is_empty()) {
        (true, _) => Work::Chosen,
        (false, false) => Work::Always,
        (false, true) => Work::Facts,
    };
    // A play on the control node always finds its host, and must not stand in for the fleet.
    let unlimited = typed.limit.is_none() && unit.only.is_none() && !unit.playbook.allow_empty;
    let only_localhost =
        unlimited && !unmatched.is_empty() && playbook.hosts.iter().all(|host| host.name == "localhost");
    if playbook.hosts.is_empty() || only_localhost {
        Some(empty(unit, &format!("no host matched {}", names(unmatched))))
    } else if work >= needed {
        None
    } else if typed.tags.is_empty() && typed.skip_tags.is_empty() {
        Some(empty(unit, "no task ran"))
    } else {
        Some(idle(Status::Skipped, "the tags given select none of its tasks."))
    }
}

pub fn empty(unit: &Unit, what: &str) -> Playbook {
    match unit.playbook.allow_empty {
        true => idle(Status::Skipped, &format!("{what}, which `allow_empty` allows.")),
        false => idle(
            Status::Failed,
            &format!("{what}. Check the inventory and the playbook, or set `allow_empty: true`."),
        ),
    }
}

pub fn idle(status: Status, reason: &str) -> Playbook {
    Playbook { status, reason: Some(reason.into()), ..Playbook::default() }
}

pub fn not_started(hosts: BTreeSet<&String>, why: &str) -> Playbook {
    let hosts = hosts.into_iter().map(|name| Host { name: name.clone(), ..Host::default() }).collect();
    Playbook { hosts, ..idle(Status::Skipped, &format!("not run, because {why}.")) }
}

pub fn unknown(lack: &str) -> Playbook {
    Playbook {
        unknown_until_apply: true,
        ..idle(Status::Skipped, &format!("unknown until apply, because {lack}."))
    }
}

/// It could not be started, in a run that has begun.
pub fn refused(why: &str) -> Playbook {
    let (reason, error) =
        why.split_once('\n').map_or((why, None), |(first, rest)| (first, Some(rest.into())));
    Playbook { error, ..idle(Status::Failed, reason) }
}

/// With what the schedule knows of it.
pub fn labelled(schedule: &Schedule, unit: &Unit, playbook: Playbook) -> Playbook {
    Playbook {
        id: unit.id.clone(),
        path: unit.playbook.path.value.clone(),
        part_of: (unit.id != unit.owner).then(|| unit.owner.clone()),
        plan_skipped: unit.playbook.plan == Some(PlanPolicy::Skip) || unit.is_check_or_undo(),
        excused_by: excuse(schedule.mode, unit, &playbook),
        vars_from: unit.playbook.providers(),
        makes_hosts: playbook.makes_hosts || unit.is_step() || unit.awaits.is_some(),
        image: unit.workspace.image.clone(),
        bundle: unit.workspace.bundle.clone(),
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
