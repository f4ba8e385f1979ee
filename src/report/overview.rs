//! The lines that open a comment: one for each kind of change, and what is new since the last push.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};

use super::{record, summary};
use crate::model::report::{Action, Finding, Gist, Managed, Note, Playbook, Report, Sort, Thing, Unmanaged};
use crate::text::{self, count, ranges, short_commit};

const ROLES_SHOWN: usize = 4;
const NAMES_SHOWN: usize = 3;
const UNMANAGED_SHOWN: usize = 20;
const FINDINGS_SHOWN: usize = 4;

pub struct Line {
    pub icon: &'static str,
    /// Such as "Packages to remove".
    pub title: String,
    pub hosts: usize,
    /// The things, by role. Backticks mark text that is not ours.
    pub text: String,
}

/// The lines of the overview. Reboots, removals and restarts come first.
pub fn lines(report: &Report) -> Vec<Line> {
    let own = || report.playbooks.iter().filter(|playbook| playbook.hook.is_none());
    let mut kinds: BTreeMap<(bool, Action, Thing), Vec<&Gist>> = BTreeMap::new();
    let (drift, gists): (Vec<&Gist>, Vec<&Gist>) =
        own().flat_map(|playbook| &playbook.overview).partition(|gist| gist.sort.drift);
    for gist in gists {
        let Sort { kind, action, .. } = gist.sort;
        kinds.entry((kind != Thing::Reboots, action, kind)).or_default().push(gist);
    }
    let line = |((_, action, kind), gists): ((bool, Action, Thing), Vec<&Gist>)| {
        let hosts = hosts(&gists);
        Line {
            icon: icon(kind, action),
            title: title(kind, action, report.is_plan()),
            hosts,
            text: by_role(&gists, hosts),
        }
    };
    let urgent =
        kinds.keys().filter(|(_, action, kind)| *kind == Thing::Reboots || *action != Action::Change).count();
    let mut lines = Vec::from_iter(kinds.into_iter().map(line));
    // Check mode skips a handler that restarts by a command, and it must not go unmentioned.
    let unseen = Vec::from_iter(own().flat_map(|playbook| {
        playbook
            .handlers
            .iter()
            .filter(|handler| playbook.unseen().any(|(source, _)| *source == handler.source))
    }));
    if !unseen.is_empty() {
        lines.insert(urgent, handlers(&unseen));
    }
    lines.extend(report.no_longer_managed.chunk_by(|a, b| a.kind == b.kind).map(unmanaged));
    if !drift.is_empty() {
        let (hosts, text) = (hosts(&drift), few(drift.iter().map(|gist| &gist.name).collect()));
        lines.push(Line { icon: "🕰️", title: "Drift, not from this request,".into(), hosts, text });
    }
    lines
}

fn handlers(notes: &[&Note]) -> Line {
    let hosts = BTreeSet::from_iter(notes.iter().flat_map(|note| &note.hosts)).len();
    let text = few(notes.iter().map(|note| &note.source.task).collect());
    Line { icon: "🔔", title: "Handlers that may run".into(), hosts, text }
}

/// For things of one kind.
fn unmanaged(all: &[Unmanaged]) -> Line {
    let (noun, hosts) =
        (record::noun(all[0].kind), BTreeSet::from_iter(all.iter().flat_map(|one| &one.hosts)));
    let text = match all[0].kind {
        Managed::Hosts => format!("`{}`", ranges::summary(&Vec::from_iter(&hosts))),
        _ => some(all.iter().map(|one| &one.name).collect(), UNMANAGED_SHOWN),
    };
    let title = format!("{}{}s no longer managed, and left in place", noun[..1].to_uppercase(), &noun[1..]);
    Line { icon: "👻", title, hosts: hosts.len(), text }
}

fn icon(kind: Thing, action: Action) -> &'static str {
    match (kind, action) {
        (_, Action::Remove) => "🗑️",
        (Thing::Reboots, _) | (_, Action::Restart | Action::Reload) => "🔄",
        (_, Action::Stop) => "⏹️",
        (Thing::Packages, _) => "📦",
        (Thing::Services, _) => "▶️",
        (Thing::Users | Thing::Groups, _) => "👤",
        (Thing::Files, _) => "📄",
        (Thing::Commands | Thing::Other, _) => "🔧",
    }
}

fn title(kind: Thing, action: Action, planning: bool) -> String {
    let noun = match kind {
        Thing::Reboots => "Hosts",
        Thing::Packages => "Packages",
        Thing::Services => "Services",
        Thing::Users => "Users",
        Thing::Groups => "Groups",
        Thing::Files => "Files",
        Thing::Commands => "Commands",
        Thing::Other => "Other things",
    };
    let (planned, done) = match (kind, action) {
        (Thing::Reboots, _) => ("reboot", "rebooted"),
        (Thing::Commands, _) => ("run", "run"),
        (_, Action::Remove) => ("remove", "removed"),
        (_, Action::Stop) => ("stop", "stopped"),
        (_, Action::Restart) => ("restart", "restarted"),
        (_, Action::Reload) => ("reload", "reloaded"),
        (Thing::Packages, _) => ("install or update", "installed or updated"),
        (Thing::Services, _) => ("start or configure", "started or configured"),
        (Thing::Users | Thing::Groups, _) => ("add or change", "added or changed"),
        (Thing::Files | Thing::Other, _) => ("change", "changed"),
    };
    if planning { format!("{noun} to {planned}") } else { format!("{noun} {done}") }
}

fn hosts(gists: &[&Gist]) -> usize {
    BTreeSet::from_iter(gists.iter().flat_map(|gist| &gist.hosts)).len()
}

/// A role's own count of hosts is given where it is not the line's.
fn by_role(gists: &[&Gist], all: usize) -> String {
    let mut roles: IndexMap<Option<&String>, Vec<&Gist>> = IndexMap::new();
    gists.iter().for_each(|gist| roles.entry(gist.sort.role.as_ref()).or_default().push(gist));
    let part = |(role, own): (&Option<&String>, &Vec<&Gist>)| {
        let prefix = role.map_or(String::new(), |role| format!("{role} : "));
        let names =
            few(own.iter().map(|gist| gist.name.strip_prefix(&prefix).unwrap_or(&gist.name)).collect());
        let notes = role.map(|role| format!("role `{role}`")).into_iter();
        let notes = Vec::from_iter(notes.chain((hosts(own) < all).then(|| count(hosts(own), "host"))));
        if notes.is_empty() { names } else { format!("{names} ({})", notes.join(", ")) }
    };
    let more =
        (roles.len() > ROLES_SHOWN).then(|| format!("and {}", count(roles.len() - ROLES_SHOWN, "more role")));
    Vec::from_iter(roles.iter().take(ROLES_SHOWN).map(part).chain(more)).join("; ")
}

fn few<T: AsRef<str>>(names: IndexSet<T>) -> String {
    some(names, NAMES_SHOWN)
}

fn some<T: AsRef<str>>(names: IndexSet<T>, most: usize) -> String {
    let shown = Vec::from_iter(names.iter().take(most).map(|name| format!("`{}`", name.as_ref()))).join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// How the plan differs from the previous one: a sentence, and the lines that follow it.
pub fn since_the_previous_plan(report: &Report) -> Option<(String, Vec<String>)> {
    let previous = report.previous_plan.as_ref()?;
    let named = |finding: &Finding| match finding.task.as_str() {
        "" => format!("a task that no longer runs, on `{}`", ranges::summary(&finding.hosts)),
        _ => summary::finding(finding),
    };
    let lists = [
        ("No longer planned", &previous.dropped),
        ("New", &previous.added),
        ("Different", &previous.altered),
    ];
    let lines = lists.into_iter().filter(|(_, all)| !all.is_empty()).map(|(title, all)| {
        let more = (all.len() > FINDINGS_SHOWN).then(|| format!("and {} more", all.len() - FINDINGS_SHOWN));
        format!(
            "{title}: {}",
            Vec::from_iter(all.iter().take(FINDINGS_SHOWN).map(named).chain(more)).join("; ")
        )
    });
    let (lines, commit) = (Vec::from_iter(lines), short_commit(&previous.commit));
    let sentence = match lines.is_empty() {
        true => format!("These are the same changes as in the plan of `{commit}`."),
        false => format!("Since the plan of `{commit}`:"),
    };
    Some((sentence, lines))
}

/// What the folded list of a plan's blind spots holds, in words that are all ours.
pub fn blind_spots(report: &Report) -> String {
    let sum = |length: fn(&Playbook) -> usize| report.playbooks.iter().map(length).sum();
    let counts = [
        (sum(|one| one.unknown_until_apply.tasks().len()), "task", "unknown until apply"),
        (sum(|one| one.not_previewed.len()), "task", "not previewed"),
        (sum(|one| one.ran_for_real.len()), "task", "ran for real"),
        (sum(|one| one.rehearsal.as_ref().map_or(0, |own| own.checked.len())), "task", "only checked"),
        (
            sum(|one| one.rehearsal.iter().flat_map(|own| &own.fallbacks).map(|some| some.hosts.len()).sum()),
            "host",
            "not rehearsed",
        ),
        (sum(|one| one.rehearsal.as_ref().map_or(0, |own| own.rehearsed.len())), "task", "rehearsed"),
        (if report.is_plan() { sum(|one| one.handlers.len()) } else { 0 }, "handler", "would run"),
    ];
    text::counts(&counts).join(", ")
}
