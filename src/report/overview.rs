//! The lines that open a comment: one for each kind of change, and what is new since the last push.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::sorting::{self, Sorted};
use super::{record, summary};
use crate::model::report::{
    Action, Change, Finding, Gist, Managed, Note, Playbook, Report, Sort, Thing, Unmanaged, Unread, Whose,
};
use crate::text::{self, count, ranges, short_commit};

const NAMES_SHOWN: usize = 3;
const RISKY_SHOWN: usize = 50;
const FINDINGS_SHOWN: usize = 4;

pub struct Line {
    pub icon: &'static str,
    /// Such as "Packages to remove".
    pub title: String,
    pub hosts: usize,
    /// The things, by role. Backticks mark text that is not ours.
    pub text: String,
}

/// How sure a line is of what it says.
#[derive(Clone, Copy, PartialEq)]
enum Tense {
    Planned,
    Done,
    Perhaps,
}

/// The lines of the overview: what is risky, and then the rest of the request's change. None is about old drift.
pub fn lines(report: &Report) -> Vec<Line> {
    let Sorted { mut certain, unseen, unknown } = sorting::sorted(report);
    let [real, own, old] =
        [Whose::ThePlans, Whose::Own, Whose::Drift].map(|whose| certain.remove(&whose).unwrap_or_default());
    let (risky, mut others): (Vec<&Gist>, Vec<&Gist>) = own.iter().partition(|gist| gist.sort.is_risky());
    let (may_be_risky, hidden): (Vec<&Gist>, Vec<&Gist>) =
        unseen.iter().partition(|gist| gist.sort.is_risky());
    // Each thing stands once: in its diff, or in its riskiest line.
    let open = sorting::open_diffs(report);
    let is_open = |gist: &&Gist| {
        let is_it = |one: &&&Change| {
            one.source.task == gist.sort.task && one.path.as_ref().is_none_or(|path| *path == gist.name)
        };
        gist.hosts.iter().all(|host| open.iter().filter(is_it).any(|one| one.hosts.contains(host)))
    };
    for kind in [Thing::Files, Thing::Commands, Thing::Other] {
        if others.iter().filter(|gist| gist.sort.kind == kind).all(is_open) {
            others.retain(|gist| gist.sort.kind != kind);
        }
    }
    let named = HashSet::<_>::from_iter(risky.iter().chain(&may_be_risky).map(|gist| &gist.sort.task));
    others.retain(|gist| gist.sort.kind != Thing::Commands || !named.contains(&gist.sort.task));

    let tense = if report.is_plan() { Tense::Planned } else { Tense::Done };
    // Check mode skips a handler that restarts by a command, and it must not go unmentioned.
    let handlers = Vec::from_iter(sorting::playbooks(report).flat_map(|playbook| {
        let is_unseen = |handler: &&Note| playbook.unseen().any(|(source, _)| *source == handler.source);
        playbook.handlers.iter().filter(is_unseen)
    }));
    let is_a_handler = |gist: &&Gist| handlers.iter().any(|one| one.source.task == gist.sort.task);
    let (hidden, unknown) = (
        Vec::from_iter(hidden.into_iter().filter(|gist| !is_a_handler(gist))),
        Vec::from_iter(unknown.iter().filter(|gist| !is_a_handler(gist) && !named.contains(&gist.sort.task))),
    );
    let certain = HashSet::<_>::from_iter(own.iter().chain(&old).map(|gist| &gist.sort.task));
    let handlers = handlers
        .iter()
        .filter(|one| !named.contains(&one.source.task) && !certain.contains(&one.source.task));

    let mut lines =
        Vec::from_iter(line("⚡", "Really changed by this plan", &Vec::from_iter(&real), RISKY_SHOWN));
    lines.extend(by_kind(&risky, tense).chain(by_kind(&may_be_risky, Tense::Perhaps)));
    lines.extend(of_handlers(&Vec::from_iter(handlers.copied())));
    lines.extend(report.no_longer_managed.chunk_by(|a, b| a.kind == b.kind).map(unmanaged));
    lines.extend(by_kind(&others, tense));
    lines.extend(report.record.iter().flat_map(|record| &record.unread).map(unread));
    lines.extend(line("❔", "Unknown until apply", &unknown, NAMES_SHOWN));
    lines.extend(line("⚠️", "Skipped by check mode, and may change", &hidden, NAMES_SHOWN));
    lines
}

/// Old drift in one line, with what is risky in it first.
pub fn drift(report: &Report) -> Option<Line> {
    let all = sorting::sorted(report).certain.remove(&Whose::Drift)?;
    let (risky, mut others): (Vec<&Gist>, Vec<&Gist>) = all.iter().partition(|gist| gist.sort.is_risky());
    others.retain(|gist| {
        gist.sort.kind != Thing::Commands || risky.iter().all(|one| one.sort.task != gist.sort.task)
    });
    let risks = kinds(&risky).into_iter().map(|((_, action, kind), gists)| {
        let names = some(gists.iter().map(|gist| &gist.name).collect(), RISKY_SHOWN);
        format!("{}: {names}", title(kind, action, Tense::Planned).to_lowercase())
    });
    let lead = if risky.is_empty() { "" } else { "other changes: " };
    let others = (!others.is_empty())
        .then(|| format!("{lead}{}", some(others.iter().map(|gist| &gist.name).collect(), NAMES_SHOWN)));
    let text = Vec::from_iter(risks.chain(others)).join("; ");
    Some(Line { icon: "🕰️", title: "Old drift".into(), hosts: hosts(&Vec::from_iter(&all)), text })
}

/// Reboots come first, and then removals and restarts.
fn kinds<'a>(gists: &[&'a Gist]) -> BTreeMap<(bool, Action, Thing), Vec<&'a Gist>> {
    let mut kinds: BTreeMap<_, Vec<&Gist>> = BTreeMap::new();
    for gist in gists {
        let Sort { kind, action, .. } = gist.sort;
        kinds.entry((kind != Thing::Reboots, action, kind)).or_default().push(gist);
    }
    kinds
}

fn by_kind(gists: &[&Gist], tense: Tense) -> impl Iterator<Item = Line> {
    kinds(gists).into_iter().flat_map(move |((_, action, kind), gists)| {
        let most = if gists[0].sort.is_risky() { RISKY_SHOWN } else { NAMES_SHOWN };
        line(icon(kind, action), &title(kind, action, tense), &gists, most)
    })
}

/// `most` is how many names each role has.
fn line(icon: &'static str, title: &str, gists: &[&Gist], most: usize) -> Option<Line> {
    let hosts = hosts(gists);
    (!gists.is_empty()).then(|| Line { icon, title: title.into(), hosts, text: by_role(gists, hosts, most) })
}

fn of_handlers(notes: &[&Note]) -> Option<Line> {
    let hosts = BTreeSet::from_iter(notes.iter().flat_map(|note| &note.hosts)).len();
    let text = some(notes.iter().map(|note| &note.source.task).collect(), RISKY_SHOWN);
    (!notes.is_empty()).then(|| Line { icon: "🔔", title: "Handlers that may run".into(), hosts, text })
}

fn unread(edit: &Unread) -> Line {
    let tasks = some(edit.tasks.iter().collect(), NAMES_SHOWN);
    let text = format!("`{}`{}{tasks}", edit.file, if tasks.is_empty() { "" } else { ", in " });
    Line {
        icon: "🔒",
        title: "An edit that this plan cannot read is used".into(),
        hosts: edit.hosts.len(),
        text,
    }
}

/// For things of one kind.
fn unmanaged(all: &[Unmanaged]) -> Line {
    let (noun, hosts) =
        (record::noun(all[0].kind), BTreeSet::from_iter(all.iter().flat_map(|one| &one.hosts)));
    let text = match all[0].kind {
        Managed::Hosts => format!("`{}`", ranges::summary(&Vec::from_iter(&hosts))),
        _ => some(all.iter().map(|one| &one.name).collect(), RISKY_SHOWN),
    };
    let title = format!("{}{}s no longer managed, and left in place", noun[..1].to_uppercase(), &noun[1..]);
    Line { icon: "👻", title, hosts: hosts.len(), text }
}

fn icon(kind: Thing, action: Action) -> &'static str {
    match (kind, action) {
        (_, Action::Remove) => "🗑️",
        (Thing::Reboots, _) | (_, Action::Restart | Action::Reload) => "🔄",
        (_, Action::Stop) => "⏹️",
        (Thing::Access, _) => "🔑",
        (Thing::Packages, _) => "📦",
        (Thing::Services, _) => "▶️",
        (Thing::Users | Thing::Groups, _) => "👤",
        (Thing::Files, _) => "📄",
        (Thing::Commands | Thing::Other, _) => "🔧",
    }
}

fn title(kind: Thing, action: Action, tense: Tense) -> String {
    let noun = match kind {
        Thing::Reboots => "Hosts",
        Thing::Access => "Access",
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
        (Thing::Access, Action::Remove) => ("revoke", "revoked"),
        (Thing::Access, _) => ("grant or change", "granted or changed"),
        (_, Action::Remove) => ("remove", "removed"),
        (_, Action::Stop) => ("stop", "stopped"),
        (_, Action::Restart) => ("restart", "restarted"),
        (_, Action::Reload) => ("reload", "reloaded"),
        (Thing::Packages, _) => ("install or update", "installed or updated"),
        (Thing::Services, _) => ("start or configure", "started or configured"),
        (Thing::Users | Thing::Groups, _) => ("add or change", "added or changed"),
        (Thing::Files | Thing::Other, _) => ("change", "changed"),
    };
    match tense {
        Tense::Planned => format!("{noun} to {planned}"),
        Tense::Done => format!("{noun} {done}"),
        Tense::Perhaps => format!("{noun} that may be {done}"),
    }
}

fn hosts(gists: &[&Gist]) -> usize {
    BTreeSet::from_iter(gists.iter().flat_map(|gist| &gist.hosts)).len()
}

/// A role's own count of hosts is given where it is not the line's.
fn by_role(gists: &[&Gist], all: usize, most: usize) -> String {
    let mut roles: IndexMap<Option<&String>, Vec<&Gist>> = IndexMap::new();
    gists.iter().for_each(|gist| roles.entry(gist.sort.role.as_ref()).or_default().push(gist));
    let part = |(role, own): (&Option<&String>, &Vec<&Gist>)| {
        let prefix = role.map_or(String::new(), |role| format!("{role} : "));
        let names = some(
            own.iter().map(|gist| gist.name.strip_prefix(&prefix).unwrap_or(&gist.name)).collect(),
            most,
        );
        let notes = role.map(|role| format!("role `{role}`")).into_iter();
        let notes = Vec::from_iter(notes.chain((hosts(own) < all).then(|| count(hosts(own), "host"))));
        if notes.is_empty() { names } else { format!("{names} ({})", notes.join(", ")) }
    };
    let shown = most + 1;
    let more = (roles.len() > shown).then(|| format!("and {}", count(roles.len() - shown, "more role")));
    Vec::from_iter(roles.iter().take(shown).map(part).chain(more)).join("; ")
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
    ];
    text::counts(&counts).join(", ")
}
