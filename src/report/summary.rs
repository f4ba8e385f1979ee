//! What the formats say in the same words. Backticks mark text that is not ours.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{comment_marker, foresight, noise, record, sorting};
use crate::error::exit;
use crate::model::intent::RunKind;
use crate::model::report::{
    Change, Comparison, Counters, Finding, Forge, HostStatus, Mode, Origin, Playbook, Report, Said, Sample,
    Status, Target, Wave, Whose,
};
use crate::text::{self, count, names, ranges};

/// Up to this many hosts each get a row of their own.
const SMALL_FLEET: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    /// Nothing would change as far as the plan can see, which is not all the way.
    Blind,
    Changes,
    Doubtful,
    Bad,
    Skipped,
    UnderWay,
}

pub fn tone(report: &Report) -> Tone {
    let surprising = report.review.as_ref().is_some_and(|review| !review.unplanned.is_empty())
        || report.not_idempotent.as_ref().is_some_and(|tasks| !tasks.is_empty());
    let has_failures = |one: &Playbook| one.status == Status::Failed || !one.ignored_unreachable.is_empty();
    match report.status {
        Status::Failed | Status::Error | Status::Cancelled => Tone::Bad,
        _ if report.under_way => Tone::UnderWay,
        Status::Skipped if syntax_errors(report).next().is_some() => Tone::Doubtful,
        Status::Skipped => Tone::Skipped,
        _ if surprising || report.playbooks.iter().any(has_failures) => Tone::Doubtful,
        _ if foresight::unknown(report).is_some() || !report.no_longer_managed.is_empty() => Tone::Changes,
        _ if report.record.as_ref().is_some_and(|record| !record.unread.is_empty()) => Tone::Changes,
        _ if report.exit_code == exit::PENDING || (report.is_plan() && report.totals.changed > 0) => {
            Tone::Changes
        }
        _ if report.totals.newly_changed > Some(0) && report.is_plan() => Tone::Changes,
        _ if report.is_plan() && report.playbooks.iter().any(has_blind_spots) => Tone::Blind,
        _ => Tone::Good,
    }
}

fn has_blind_spots(playbook: &Playbook) -> bool {
    playbook.unseen().next().is_some() || is_left_unplanned(playbook)
}

fn is_left_unplanned(playbook: &Playbook) -> bool {
    playbook.plan_skipped && playbook.part_of.is_none()
}

/// For a plan in which no host has a change of the request's.
fn nothing_new(report: &Report) -> String {
    let Some(comparison) = report.compared_with().filter(|_| report.is_plan()) else {
        return format!("no changes on {}", count(report.totals.total, "host"));
    };
    let is_sure = foresight::unknown(report).is_none()
        && report.record.as_ref().is_none_or(|record| record.unread.is_empty())
        && !report.playbooks.iter().any(is_left_unplanned)
        && (comparison == Comparison::Record || !report.playbooks.iter().any(has_blind_spots));
    if is_sure { "this request changes nothing" } else { "no certain change from this request" }.into()
}

fn syntax_errors(report: &Report) -> impl Iterator<Item = &Target> {
    report.preview.iter().flat_map(|preview| &preview.playbooks).filter(|one| one.syntax_error.is_some())
}

pub fn loosened(report: &Report) -> Option<String> {
    (!report.loosened.is_empty()).then(|| {
        let rules = report.loosened.iter().take(20).map(|rule| rule.chars().take(300).collect::<String>());
        format!(
            "This change loosens the rules: {}. It is still held to them, and later changes will not be.",
            Vec::from_iter(rules).join("; ")
        )
    })
}

pub fn headline(report: &Report) -> String {
    let place = report.environment.as_ref().map_or(String::new(), |name| format!(" for `{name}`"));
    let never_ran = report.playbooks.iter().all(|playbook| playbook.status == Status::Skipped);
    let run = &report.run;
    let subject = match (&run.runbook, &run.event, &run.release) {
        (Some(id), ..) => Some(format!("runbook `{id}`")),
        (_, Some(event), _) => Some(format!("event `{event}`")),
        // Until it has found where to go, the release is today's.
        (.., Some(release)) if run.rollback && !report.playbooks.is_empty() => {
            Some(format!("rollback to `{}`", release.version))
        }
        _ => match run.kind() {
            RunKind::Try(_) => Some(if never_ran { "not tried" } else { "try" }.into()),
            RunKind::Free(_) => Some("end of the try".into()),
            _ => run.rollback.then(|| "rollback".into()),
        },
    };
    let title = match (subject, report.mode) {
        (None, Some(Mode::Plan)) if reaches_nothing(report) => "Plan".into(),
        (None, Some(Mode::Plan)) if never_ran && !report.run.drift => "Not planned".into(),
        (None, Some(Mode::Plan)) if report.run.sample.is_some() => "Sample plan".into(),
        (None, Some(Mode::Apply)) if never_ran => "Not applied".into(),
        (None, Some(Mode::Plan)) => if report.run.drift { "Drift check" } else { "Plan" }.into(),
        (None, Some(Mode::Apply)) => "Apply".into(),
        (Some(subject), Some(Mode::Plan)) => format!("Plan of the {subject}"),
        (Some(subject), _) => subject[..1].to_uppercase() + &subject[1..],
        (None, None) => if report.status == Status::Skipped { "Nothing to do" } else { "Error" }.into(),
    };
    let place =
        run.shard.iter().fold(place, |place, one| format!("{place}, shard {}/{}", one.index, one.total));
    let parts = findings(report, never_ran);
    if parts.is_empty() { format!("{title}{place}") } else { format!("{title}{place}: {}", parts.join(", ")) }
}

fn reaches_nothing(report: &Report) -> bool {
    let is_idle = |one: &Playbook| !one.unknown_until_apply.is_whole() && !is_left_unplanned(one);
    report.run.affected.is_some() && report.status == Status::Skipped && report.playbooks.iter().all(is_idle)
}

fn findings(report: &Report, never_ran: bool) -> Vec<String> {
    let totals = &report.totals;
    let mut parts = Vec::from_iter(report.violations.first().map(|broken| {
        format!("{} `{}`", if report.is_plan() || never_ran { "blocked by" } else { "broke" }, broken.rule)
    }));
    parts.extend((report.status == Status::Cancelled).then(|| "cancelled".into()));
    let broken = report.playbooks.iter().find(|playbook| playbook.fault().is_some());
    parts.extend(broken.map(|playbook| format!("`{}` failed", playbook.id)));
    if let Some(waves) =
        report.playbooks.iter().rev().map(|playbook| &playbook.waves).find(|waves| !waves.is_empty())
    {
        let done = waves.iter().filter(|wave| wave.status == Some(Status::Passed)).count();
        if report.under_way {
            return vec![format!("under way, {done} of {} done", count(waves.len(), "wave"))];
        }
        parts.extend(
            (!report.is_plan() && done < waves.len())
                .then(|| format!("halted at wave {} of {}", done + 1, waves.len())),
        );
    }
    let unknown = foresight::unknown(report);
    if never_ran {
        let nothing = if report.is_plan() { "this request reaches no host" } else { "no host is due" };
        parts.extend(reaches_nothing(report).then(|| nothing.into()));
        parts.extend(unknown);
        parts.extend(syntax_errors(report).map(|target| format!("syntax error in `{}`", target.id)));
        return parts;
    }
    let with = |wanted: fn(&Change) -> bool| {
        let all = sorting::playbooks(report).flat_map(|one| &one.changes);
        BTreeSet::from_iter(all.filter(|one| wanted(one)).flat_map(|one| &one.hosts))
    };
    let (changed, made) =
        (totals.newly_changed.unwrap_or(totals.changed), with(|one| one.whose() == Whose::Own));
    let mut failed =
        report.playbooks.iter().flat_map(|one| &one.hosts).filter(|host| host.status == HostStatus::Failed);
    let is_half_done = !report.is_plan() && failed.any(|host| made.contains(&host.name));
    let counts = [
        (totals.failed, if is_half_done { "failed after changes" } else { "failed" }),
        (totals.unreachable, "unreachable"),
        (totals.interrupted, "interrupted"),
        (totals.not_reached, "not reached"),
        (changed, if report.is_plan() { "would change" } else { "changed" }),
        (with(|one| one.for_real && !one.noise).len(), "really changed by this plan"),
    ];
    for (at, (n, what)) in counts.into_iter().filter(|(n, _)| *n > 0).enumerate() {
        let all_converged = totals.converged == totals.total && n < totals.total;
        let hosts =
            if all_converged { format!("{n} of {}", count(totals.total, "host")) } else { count(n, "host") };
        parts.push(if at == 0 { format!("{hosts} {what}") } else { format!("{n} {what}") });
    }
    if parts.is_empty() {
        parts.push(if report.status == Status::Passed { nothing_new(report) } else { "failed".into() });
    }
    if report.status == Status::Passed
        && report.playbooks.iter().any(|playbook| playbook.status == Status::Failed)
    {
        parts.push("allowed by the config".into());
    }
    let ignored: BTreeSet<&String> =
        report.playbooks.iter().flat_map(|playbook| &playbook.ignored_unreachable).collect();
    parts.extend((!ignored.is_empty()).then(|| format!("{} unreachable and ignored", ignored.len())));
    if report.is_plan() && changed == 0 {
        // The record shows that the request leaves such tasks as they were.
        let unseen = |playbook: &Playbook| match playbook.compared_with {
            Some(Comparison::Record) => 0,
            _ => playbook.not_previewed.len(),
        };
        let sum = |length: fn(&Playbook) -> usize| report.playbooks.iter().map(length).sum();
        parts.extend(text::counts(&[
            (sum(unseen), "task", "not previewed"),
            (sum(|playbook| playbook.plan_skipped.into()), "playbook", "not planned"),
        ]));
    }
    parts.extend(unknown);
    let unread = report.record.as_ref().map_or(0, |record| record.unread.len());
    parts.extend(text::counts(&[
        (report.no_longer_managed.len(), "thing", "no longer managed"),
        (unread, "edited file", "not read"),
    ]));
    let answers: usize = report.playbooks.iter().map(|playbook| playbook.answers.len()).sum();
    parts.extend((answers > 0).then(|| count(answers, "answer")));
    let settled = report.not_idempotent.as_ref().filter(|_| report.run.trial.is_some()).map(Vec::is_empty);
    parts.extend(settled.map(|settled| if settled { "settled" } else { "not settled" }.into()));
    let undone = report
        .playbooks
        .iter()
        .filter(|one| one.hook.as_deref() == Some("rollback_playbook") && one.status == Status::Passed);
    parts.extend(undone.map(|one| format!("undone by `{}`", one.path)));
    if let Some(review) = report.review.as_ref().filter(|_| report.status == Status::Passed) {
        let is_same = review.unplanned.is_empty() && review.not_applied.is_empty();
        parts.push(if is_same { "as planned" } else { "not as planned" }.into());
    }
    parts
}

/// What the run did not cover, or did otherwise than the config says, by choice.
pub fn coverage(report: &Report) -> Vec<String> {
    let sample = report.run.sample.as_ref().map(|Sample { planned, of }| {
        format!("This is a sample: {planned} of {}, one for each set with the same groups and variables. It does not count as a reviewed plan.", count(*of, "host"))
    });
    let overrides = (!report.run.overrides.is_empty()).then(|| {
        let review = if report.is_plan() { " It does not count as a reviewed plan." } else { "" };
        format!("This run differs from the config, by {}.{review}", names(&report.run.overrides))
    });
    record::sentences(report)
        .into_iter()
        .chain(report.run.affected.clone())
        .chain(sample)
        .chain(overrides)
        .chain(trial(report))
        .collect()
}

/// What becomes of the environment of a try.
fn trial(report: &Report) -> Option<String> {
    let (trial, environment) = (report.run.trial.as_ref()?, report.environment.as_ref()?);
    if trial.frees {
        return (!report.playbooks.is_empty() && !report.under_way).then(|| match report.status {
            Status::Passed => format!("`{environment}` has the default branch again, and is free."),
            _ => format!("`{environment}` stays held until the default branch has been put back."),
        });
    }
    let command = if report.run.forge == Some(Forge::Github) {
        "the comment `/playgate free`"
    } else {
        "a try of `free`"
    };
    let next = if trial.required && comment_marker::is_a_passed_try(report) {
        " Run the request's plan job again, and it will pass `gate.require_try`."
    } else {
        ""
    };
    Some(format!(
        "`{environment}` is held for this request until {}. Merging or closing the request frees it, and so does {command}.{next}",
        trial.held_until.as_ref()?
    ))
}

/// How a wave stands.
pub fn wave_result(wave: &Wave, report: &Report) -> &'static str {
    match wave.status {
        None if report.is_plan() => "",
        None => "waiting",
        Some(Status::Passed) => "done",
        Some(Status::Skipped) => "not reached",
        Some(_) => "halted",
    }
}

/// Titled lists of what a run was made of and what it gave, for the formats that have room for them.
pub fn particulars(report: &Report) -> Vec<(String, Vec<String>)> {
    let mut lists = Vec::new();
    for playbook in &report.playbooks {
        let wave = |(at, wave): (usize, &Wave)| {
            let batches =
                if wave.batches > 1 { format!(", in {} batches", wave.batches) } else { String::new() };
            let result = Some(wave_result(wave, report))
                .filter(|word| !word.is_empty())
                .map_or(String::new(), |word| format!(": {word}"));
            format!("{}. {}{batches}{result}", at + 1, ranges::summary(&wave.hosts))
        };
        lists.push((
            format!("Waves of {}", playbook.id),
            playbook.waves.iter().enumerate().map(wave).collect(),
        ));
    }
    let all = || report.playbooks.iter();
    let images = all().flat_map(|one| &one.image).map(|image| format!("{} ({})", image.reference, image.id));
    let bundles =
        all().flat_map(|one| &one.bundle).map(|one| format!("{} (sha256:{})", one.source, one.sha256));
    lists.push(("Ran from".into(), Vec::from_iter(images.chain(bundles).collect::<BTreeSet<_>>())));
    let output = |(name, value)| {
        format!(
            "{name} = {}",
            crate::config::data::text(value).replace('\n', " ").chars().take(200).collect::<String>()
        )
    };
    let unlocked = report.locks.iter().flat_map(|locks| &locks.unlocked);
    lists.push((
        "Not locked".into(),
        unlocked.map(|one| format!("{}: {}", ranges::summary(&one.hosts), one.reason)).collect(),
    ));
    lists.push((
        "No longer managed, and left in place".into(),
        report.no_longer_managed.iter().map(record::unmanaged).collect(),
    ));
    let unread = report.record.iter().flat_map(|record| &record.unread);
    lists.push(("Edits that this plan cannot read".into(), unread.map(record::unread).collect()));
    let said =
        |one: &Said| format!("`{}` on {}:\n{}", one.source.task, ranges::summary(&one.hosts), one.text);
    lists.push(("Answers".into(), all().flat_map(|one| &one.answers).map(said).collect()));
    lists.push((
        "To accept what changes again after each apply".into(),
        Vec::from_iter(noise::to_paste(report)),
    ));
    lists.push(("Outputs".into(), report.outputs.iter().map(output).collect()));
    lists.retain(|(_, items): &(String, Vec<String>)| !items.is_empty());
    lists
}

/// The reason, where the headline and the lists below it do not already say it.
pub fn explanation(report: &Report) -> Option<&str> {
    let is_unexcused = |one: &Playbook| one.status == Status::Failed && one.excused_by.is_none();
    let by_gate = !report.violations.is_empty() || report.playbooks.iter().any(is_unexcused);
    match report.status {
        Status::Passed | Status::Cancelled => None,
        Status::Failed if by_gate => None,
        Status::Skipped if !report.playbooks.is_empty() => None,
        _ => Some(&report.reason),
    }
}

pub fn result(status: HostStatus, planning: bool) -> &'static str {
    match status {
        HostStatus::Failed => "failed",
        HostStatus::Unreachable => "unreachable",
        HostStatus::Interrupted => "interrupted",
        HostStatus::NotReached => "not reached",
        HostStatus::Changed if planning => "would change",
        HostStatus::Changed => "changed",
        HostStatus::Ok => "no change",
    }
}

pub fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Request => "caused by this request",
        Origin::Both => "old drift, and perhaps this request too",
        Origin::Existing => "already there, not from this request",
    }
}

pub fn finding(finding: &Finding) -> String {
    let path =
        finding.path.as_ref().or(finding.item.as_ref()).map_or(String::new(), |path| format!(" (`{path}`)"));
    format!("`{}`{path} on `{}`", finding.task, ranges::summary(&finding.hosts))
}

/// The lists that compare an apply with a plan, each under its title.
pub fn comparisons(report: &Report) -> Vec<(&'static str, &[Finding])> {
    let review = report.review.iter().flat_map(|review| {
        [
            ("Not in the reviewed plan", &review.unplanned[..]),
            ("Planned, but not applied", &review.not_applied[..]),
            ("Applied by an earlier attempt", &review.applied_earlier[..]),
            ("Not predictable by the plan", &review.unpredictable[..]),
            ("Planned, but with no diff to compare", &review.uncompared[..]),
        ]
    });
    let verify = report.not_idempotent.iter().map(|tasks| ("Not idempotent: would change again", &tasks[..]));
    review.chain(verify).filter(|(_, findings)| !findings.is_empty()).collect()
}

pub struct Row<'a> {
    pub hosts: Vec<&'a str>,
    pub status: HostStatus,
    pub counters: Counters,
    pub attempts: u32,
}

/// The rows of the playbook's table of hosts, worst first.
pub fn rows(playbook: &Playbook) -> Vec<Row<'_>> {
    let mut rows: IndexMap<_, Row> = IndexMap::new();
    for host in &playbook.hosts {
        let own = (playbook.hosts.len() <= SMALL_FLEET).then_some(&host.name);
        let (status, counters, attempts) = (host.status, host.counters, host.attempts);
        let empty = Row { hosts: Vec::new(), status, counters, attempts };
        rows.entry((status, counters, attempts, own)).or_insert(empty).hosts.push(&host.name);
    }
    let mut rows: Vec<Row> = rows.into_values().collect();
    rows.sort_by_key(|row| row.status);
    rows
}
