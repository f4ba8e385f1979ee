//! How the formats speak of the record of the hosts, and of what is no longer managed.

use jiff::Timestamp;

use crate::model::report::{FromRecord, Managed, Report, Unmanaged, Unread};
use crate::text::{count, names, ranges, short_commit};

/// Where the plan comes from.
pub fn sentences(report: &Report) -> Vec<String> {
    let Some(record) = &report.record else { return Vec::new() };
    let unrecorded = (!record.unrecorded.is_empty()).then(|| {
        format!(
            "The record lacks `{}`, so only what the request asks for there is known, and not what is there already.",
            ranges::summary(&record.unrecorded)
        )
    });
    [origin(record, &report.run.started)].into_iter().chain(unrecorded).collect()
}

fn origin(record: &FromRecord, now: &str) -> String {
    let [oldest, newest] = [&record.oldest, &record.newest].map(|time| age(time.as_deref()?, now));
    let when = match (oldest, newest) {
        (Some(oldest), Some(newest)) if oldest != newest => {
            format!(", taken between {newest} and {oldest} ago")
        }
        (Some(age), _) => format!(", taken {age} ago"),
        _ => String::new(),
    };
    let at = match &record.commits[..] {
        [] => String::new(),
        [only] if *only == record.base => " at the base".into(),
        commits => format!(" at {}", names(commits.iter().map(|commit| short_commit(commit)))),
    };
    format!("This plan comes from a record of the hosts{when}{at}. No host was contacted.")
}

pub fn age(time: &str, now: &str) -> Option<String> {
    let minutes = now.parse::<Timestamp>().ok()?.duration_since(time.parse().ok()?).as_mins().max(0) as usize;
    Some(match minutes {
        0 => "less than a minute".into(),
        1..120 => count(minutes, "minute"),
        120..2880 => count(minutes / 60, "hour"),
        _ => count(minutes / 1440, "day"),
    })
}

pub fn unread(edit: &Unread) -> String {
    let tasks = if edit.tasks.is_empty() { String::new() } else { format!(", by {}", names(&edit.tasks)) };
    format!("`{}`, which is used on `{}`{tasks}", edit.file, ranges::summary(&edit.hosts))
}

pub fn noun(kind: Managed) -> &'static str {
    match kind {
        Managed::Hosts => "host",
        Managed::Users => "user",
        Managed::Keys => "key",
        Managed::Groups => "group",
        Managed::CronJobs => "cron job",
        Managed::Services => "service",
        Managed::Packages => "package",
        Managed::Files => "file",
    }
}

pub fn unmanaged(one: &Unmanaged) -> String {
    match one.kind {
        Managed::Hosts => format!("all of `{}`", ranges::summary(&one.hosts)),
        kind => format!("the {} `{}` on `{}`", noun(kind), one.name, ranges::summary(&one.hosts)),
    }
}
