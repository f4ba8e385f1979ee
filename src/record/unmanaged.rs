//! What the base manages, the request does not, and the hosts keep.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexSet;

use super::replay;
use crate::model::report::{Host, Managed, Playbook, Unmanaged};
use crate::model::told::{State, Thing, Told};
use crate::redact::Redactor;
use crate::results::fold::{Folder, Subject, host_names};

/// In place of a host, for a task with `run_once`.
const ANY_HOST: &str = "*";

/// What one stage of a replay says of one host.
#[derive(Default)]
struct Claims<'a> {
    /// Each with its task, and whether that has `no_log`.
    things: Vec<(&'a Thing, &'a str, bool)>,
    undecided: HashSet<Option<&'a str>>,
}

fn claims(told: &[(String, Told)]) -> BTreeMap<&str, Claims<'_>> {
    let mut all: BTreeMap<&str, Claims> = BTreeMap::new();
    for (_, told) in told {
        match told {
            Told::Manages { host, task, hidden, things } => {
                all.entry(host)
                    .or_default()
                    .things
                    .extend(things.iter().map(|thing| (thing, &**task, *hidden)));
            }
            Told::Undecided { host, task } => {
                _ = all.entry(host).or_default().undecided.insert(task.as_deref())
            }
            _ => {}
        }
    }
    all
}

/// The path itself, and each above it.
fn ancestors(id: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(id), |id| id.rsplit_once('/').map(|(above, _)| above))
}

/// `base` and `request` are what their stages told, and `plan` is the request's.
pub fn find(
    base: &[(String, Told)],
    request: &[(String, Told)],
    plan: &[Playbook],
    redactor: &Redactor,
) -> Vec<Unmanaged> {
    // What a plan did not get to, it may still manage.
    if plan.iter().any(|playbook| playbook.error.is_some() || playbook.unknown_until_apply.is_whole()) {
        return Vec::new();
    }
    let all = || plan.iter().flat_map(|playbook| &playbook.hosts);
    let planned = BTreeSet::from_iter(all().map(|host| &*host.name));
    let unfinished =
        BTreeSet::from_iter(all().filter(|host| !host.status.converged()).map(|host| &*host.name));
    let (before, now, nothing) = (claims(base), claims(request), Claims::default());
    let shown = |text: &str| replay::shown(redactor, text);
    let (mut hosts, mut found) = (Vec::new(), Folder::default());
    for (host, old) in &before {
        let (new, is_any) = (now.get(host).unwrap_or(&nothing), *host == ANY_HOST);
        if unfinished.contains(host) || (is_any && !unfinished.is_empty()) || new.undecided.contains(&None) {
            continue;
        }
        let mut add = |kind, task: &str, name: String| {
            found.add(
                (kind, shown(task)),
                Subject { path: Some(name), ..Subject::default() },
                String::new(),
                hosts.len(),
            )
        };
        if is_any || planned.contains(host) {
            for (thing, task, hidden) in dropped(old, new) {
                add(thing.kind, task, if hidden { "(hidden by no_log)".into() } else { shown(&thing.name) });
            }
        } else {
            add(Managed::Hosts, "", host.to_string());
        }
        hosts.push(Host { name: if is_any { "(run once)" } else { host }.into(), ..Host::default() });
    }
    let mut all = Vec::from_iter(found.finish(&hosts).into_iter().map(|item| Unmanaged {
        kind: item.key.0,
        name: item.subject.path.unwrap_or_default(),
        task: item.key.1,
        hosts: host_names(&hosts, &item.hosts),
    }));
    all.sort_by_key(|one| one.kind);
    all
}

fn dropped<'a>(old: &Claims<'a>, new: &Claims) -> Vec<(&'a Thing, &'a str, bool)> {
    let ids = |claims: &Claims<'_>, state: State| -> HashSet<String> {
        claims
            .things
            .iter()
            .filter(|(thing, ..)| thing.state == state)
            .map(|(thing, ..)| thing.id.clone())
            .collect()
    };
    let named: HashSet<&str> = new.things.iter().map(|(thing, ..)| &*thing.id).collect();
    // A folder that still holds something managed is in use.
    let in_use: HashSet<&str> =
        named.iter().filter(|id| id.starts_with(['/', '~'])).flat_map(|id| ancestors(id)).collect();
    let (gone, mut seen) = (&ids(old, State::Gone) | &ids(new, State::Gone), IndexSet::new());
    // The base empties a user's keys and then writes its own.
    let is_gone = |thing: &Thing| {
        ancestors(&thing.id)
            .any(|id| gone.contains(id) && (named.contains(id) || thing.kind != Managed::Keys))
    };
    let stays = |(thing, task, _): &&(&Thing, &str, bool)| {
        thing.state == State::Kept
            && !(named.contains(&*thing.id) || in_use.contains(&*thing.id) || is_gone(thing))
            && !new.undecided.contains(&Some(task))
    };
    old.things.iter().filter(stays).filter(|(thing, ..)| seen.insert(&thing.id)).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an ID, with `-` before one that is removed.
    fn left(base: &str, request: &str) -> Vec<String> {
        let thing = |word: &str| Thing {
            kind: if word.contains("/keys") { Managed::Keys } else { Managed::Files },
            id: word.trim_start_matches('-').into(),
            name: String::new(),
            state: if word.starts_with('-') { State::Gone } else { State::Kept },
        };
        let [old, new] = [base, request].map(|words| Vec::from_iter(words.split_whitespace().map(thing)));
        let [old, new] = [&old, &new].map(|things| Claims {
            things: things.iter().map(|thing| (thing, "task", false)).collect(),
            ..Claims::default()
        });
        dropped(&old, &new).into_iter().map(|(thing, ..)| thing.id.clone()).collect()
    }

    #[test]
    fn only_what_stays_and_nothing_manages_is_listed() {
        assert_eq!(left("/a /b /b", "/a"), ["/b"]);
        assert_eq!(left("/etc/app /etc/app/x /etc/app/y", "/etc/app/y"), ["/etc/app/x"]);
        assert_eq!(left("/etc/app /etc/app/x /tmp/t -/tmp/t", "-/etc/app"), [""; 0]);
        assert_eq!(left("user/a user/a/keys/k user/b/keys/k", "-user/a"), ["user/b/keys/k"]);
        assert_eq!(left("-user/a/keys user/a/keys/k", ""), ["user/a/keys/k"]);
        assert_eq!(left("user/a/keys/k", "-user/a/keys user/a/keys/other"), [""; 0]);
    }
}
