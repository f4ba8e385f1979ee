//! How the formats speak of what is unknown until apply, and of rehearsals.

use std::collections::BTreeSet;

use crate::model::report::{Change, Playbook, Report, UnknownTask};
use crate::text::{count, ranges};

/// What the headline says of all that is unknown until apply.
pub fn unknown(report: &Report) -> Option<String> {
    let all = || report.playbooks.iter().map(|playbook| &playbook.unknown_until_apply);
    let tasks = all().map(|one| BTreeSet::from_iter(one.tasks().iter().map(|task| &task.source)).len());
    let counts = [(tasks.sum(), "task"), (all().filter(|one| one.is_whole()).count(), "step")];
    let parts = Vec::from_iter(counts.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)));
    (!parts.is_empty()).then(|| format!("{} unknown until apply", parts.join(" and ")))
}

pub fn cause(task: &UnknownTask) -> String {
    if let Some(why) = &task.why {
        return format!("cannot be told, since {why}");
    }
    match (task.because == task.source.task, task.likely) {
        (true, _) => "needs its own result, which check mode does not give".into(),
        (_, true) => format!("probably needs `{}`", task.because),
        (_, false) => format!("needs `{}`", task.because),
    }
}

/// A sentence on what was rehearsed, and one for each reason why a host was not.
pub fn rehearsal(playbook: &Playbook) -> Vec<String> {
    let Some(rehearsal) = &playbook.rehearsal else { return Vec::new() };
    let done = (!rehearsal.hosts.is_empty()).then(|| {
        let noise = match usize::try_from(rehearsal.left_out).unwrap_or(usize::MAX) {
            0 => String::new(),
            n => format!(" Left out as caches, logs or packages' own: {}.", count(n, "file")),
        };
        format!(
            "`{}` was rehearsed on `{}`: {} ran for real, in a view that was thrown away.{noise}",
            playbook.id,
            ranges::summary(&rehearsal.hosts),
            count(rehearsal.rehearsed.len(), "task"),
        )
    });
    let fallbacks = rehearsal.fallbacks.iter().map(|one| {
        let midway = one.hosts.iter().all(|host| rehearsal.hosts.contains(host));
        let what = if midway { "went on in check mode" } else { "was not rehearsed, only checked" };
        format!("`{}` {what} on `{}`: {}.", playbook.id, ranges::summary(&one.hosts), one.reason)
    });
    done.into_iter().chain(fallbacks).collect()
}

/// The changes, less those that only say that a task changes something where a rehearsal shows what.
pub fn telling_changes(playbook: &Playbook) -> impl Iterator<Item = &Change> {
    let observed = playbook.changes.iter().filter(|change| change.observed);
    let shown =
        BTreeSet::from_iter(observed.flat_map(|one| one.hosts.iter().map(|host| (&one.source, host))));
    playbook.changes.iter().filter(move |one| {
        let is_bare = [&one.path, &one.item, &one.diff, &one.note].iter().all(|field| field.is_none());
        !is_bare || !one.hosts.iter().all(|host| shown.contains(&(&one.source, host)))
    })
}
