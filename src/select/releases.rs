//! What the hosts' release markers say, and which release a rollback goes to.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use crate::model::release::{Entry, FORMAT, ReleaseMarker};
use crate::redact::Redactor;
use crate::text::{is_digest, names, ranges, short_commit};

/// One playbook's markers, by host; or why a host's could not be had.
pub struct MarkerReadings {
    pub playbook: String,
    /// The identity of the release that this checkout would apply.
    pub here: Option<String>,
    pub hosts: IndexMap<String, Result<ReleaseMarker, String>>,
}

/// Parses a host's release marker. What is shown is redacted and cut, and what is acted on must be a digest.
pub fn parse(text: Option<&str>, redactor: &Redactor) -> Result<ReleaseMarker, String> {
    let Some(text) = text else { return Ok(ReleaseMarker { format: FORMAT, ..ReleaseMarker::default() }) };
    let damaged = || "its marker is damaged. The next apply replaces it.".to_owned();
    let mut marker: ReleaseMarker = serde_json::from_str(text).map_err(|_| damaged())?;
    if marker.format != FORMAT {
        return Err(format!("its marker has format {}. Upgrade playgate.", marker.format));
    }
    for entry in marker.current.iter_mut().chain(&mut marker.unfinished).chain(&mut marker.history) {
        if !entry.commit.iter().chain(&entry.bundle).all(|text| is_digest(text)) {
            return Err(damaged());
        }
        let texts = [&mut entry.version, &mut entry.time, &mut entry.run]
            .into_iter()
            .chain(&mut entry.actor)
            .chain(&mut entry.job_url);
        texts.for_each(|text| *text = redactor.text(text, 300).replace(['\n', '`'], " "));
    }
    Ok(marker)
}

/// A release's name for messages, such as "v1.2 (3f9c2ab)".
pub fn name(entry: &Entry) -> String {
    let digest = entry.bundle.as_ref().map(|digest| format!("bundle {}", short_commit(digest)));
    let commit = entry.commit.as_deref().map(short_commit).filter(|commit| !entry.version.contains(commit));
    digest
        .or(commit.map(Into::into))
        .map_or_else(|| entry.version.clone(), |id| format!("{} ({id})", entry.version))
}

impl MarkerReadings {
    fn markers(&self) -> impl Iterator<Item = (&String, &ReleaseMarker)> {
        self.hosts.iter().filter_map(|(host, marker)| Some((host, marker.as_ref().ok()?)))
    }

    /// Whether every host finished the same release, and has begun none since.
    pub fn agree(&self) -> bool {
        let settled = |marker: &Result<ReleaseMarker, String>| {
            let marker = marker.as_ref().ok().filter(|marker| marker.unfinished.is_none())?;
            Some(marker.current.as_ref()?.identity().to_owned())
        };
        let releases: Option<BTreeSet<String>> = self.hosts.values().map(settled).collect();
        releases.is_some_and(|releases| releases.len() <= 1)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.markers()
            .flat_map(|(_, marker)| marker.unfinished.iter().chain(&marker.current).chain(&marker.history))
    }

    fn latest(&self) -> Option<&Entry> {
        let tops = self.markers().flat_map(|(_, marker)| marker.unfinished.iter().chain(&marker.current));
        tops.max_by_key(|entry| &entry.time)
    }

    /// The bundles that the hosts have had from this commit.
    pub fn bundles_of(&self, commit: &String) -> BTreeSet<&String> {
        let own = self.entries().filter(|entry| entry.commit.as_ref() == Some(commit));
        own.filter_map(|entry| entry.bundle.as_ref()).collect()
    }

    /// The commits of the releases that passed, newest first; none once a rollback has dropped some.
    pub fn unbroken_history(&self) -> IndexSet<&String> {
        let passed = self.markers().flat_map(|(_, marker)| marker.current.iter().chain(&marker.history));
        let mut entries = Vec::from_iter(passed);
        entries.sort_by_key(|entry| std::cmp::Reverse(&entry.time));
        let unbroken = !entries.iter().any(|entry| entry.rollback);
        entries.into_iter().filter(|_| unbroken).filter_map(|entry| entry.commit.as_ref()).collect()
    }

    /// A host that does not answer may be the one that the rollback missed.
    fn is_going_back(&self, latest: &Entry) -> bool {
        let pushed_requests = |marker: &ReleaseMarker| {
            marker.unfinished.is_none()
                && marker.current.iter().all(|entry| entry.identity() == latest.identity())
        };
        latest.rollback && !self.hosts.values().all(|marker| marker.as_ref().is_ok_and(pushed_requests))
    }

    /// The release before `latest` or, if that is not everywhere, the one that the other hosts still run.
    fn before<'a>(&'a self, latest: &'a Entry) -> Result<&'a Entry, String> {
        let is_latest = |entry: &Entry| entry.identity() == latest.identity();
        let running =
            || self.markers().filter_map(|(host, marker)| Some((host, marker, marker.current.as_ref()?)));
        let behind = || running().filter(|(.., current)| !is_latest(current));
        if self.is_going_back(latest) {
            return Ok(latest);
        }
        let untouched = behind().filter(|(_, marker, _)| !marker.unfinished.iter().any(is_latest));
        let witnesses: [Vec<(&String, &Entry)>; 3] = [
            untouched.map(|(host, _, current)| (host, current)).collect(),
            behind().map(|(host, _, current)| (host, current)).collect(),
            running().filter_map(|(host, marker, _)| Some((host, marker.history.first()?))).collect(),
        ];
        let mut releases: IndexMap<&str, (&Entry, Vec<&String>)> = IndexMap::new();
        for (host, entry) in witnesses.into_iter().find(|found| !found.is_empty()).unwrap_or_default() {
            releases.entry(entry.identity()).or_insert((entry, Vec::new())).1.push(host);
        }
        let (id, next) = (&self.playbook, "Name one with `--to`.");
        match Vec::from_iter(releases.into_values()).as_slice() {
            [] => Err(format!("no host knows a release of `{id}` before `{}`. {next}", name(latest))),
            [(entry, _)] => Ok(entry),
            several => {
                let each = several
                    .iter()
                    .map(|(entry, hosts)| format!("`{}` on `{}`", name(entry), ranges::summary(hosts)));
                Err(format!(
                    "the hosts differ in the release of `{id}` before this one: {}. {next}",
                    each.collect::<Vec<_>>().join(", ")
                ))
            }
        }
    }
}

fn latest(all: &[MarkerReadings]) -> impl Iterator<Item = (&MarkerReadings, &Entry)> {
    all.iter().filter_map(|one| Some((one, one.latest()?)))
}

fn newest(all: &[MarkerReadings]) -> Option<&Entry> {
    latest(all).map(|(_, entry)| entry).max_by_key(|entry| &entry.time)
}

/// The playbooks that a rollback has yet to finish, or to begin.
fn left_behind(all: &[MarkerReadings]) -> Vec<(&MarkerReadings, &Entry)> {
    let Some(newest) = newest(all).filter(|entry| entry.rollback) else { return Vec::new() };
    let undone = newest.undoes.as_ref().filter(|origin| *origin != newest.origin());
    latest(all).filter(|(one, entry)| one.is_going_back(entry) || Some(entry.origin()) == undone).collect()
}

/// Whether a rollback has been begun and not finished.
pub fn is_under_way(all: &[MarkerReadings]) -> bool {
    !left_behind(all).is_empty()
}

/// The origin of the release that a rollback would leave.
pub fn leaving(all: &[MarkerReadings]) -> Option<String> {
    let newest = newest(all)?;
    if is_under_way(all) { newest.undoes.clone() } else { Some(newest.origin().clone()) }
}

/// Where each playbook goes back to. One that the latest release did not change is left out.
pub fn previous(all: &[MarkerReadings]) -> Result<Vec<(&String, &Entry)>, String> {
    let newest = newest(all).ok_or("no host has a release marker. Name a commit with `--to`.")?;
    let mut due = left_behind(all);
    if due.is_empty() {
        due = latest(all).filter(|(_, entry)| entry.origin() == newest.origin()).collect();
    }
    let found: Vec<_> = due
        .into_iter()
        .map(|(one, entry)| Ok((&one.playbook, one.before(entry)?)))
        .collect::<Result<_, String>>()?;
    // The bad release may have been undone already, or have failed before any host.
    let landed = |one: &MarkerReadings| {
        one.here.as_ref().is_none_or(|here| one.entries().any(|entry| entry.identity() == here))
    };
    match found.first().filter(|_| !newest.rollback && !all.iter().any(landed)) {
        Some((_, before)) => Err(format!(
            "no host has the release of this checkout. They run `{}`, and before that ran `{}`. Name the one you mean with `--to`.",
            name(newest),
            name(before)
        )),
        None => Ok(found),
    }
}

/// The release's version, if that is a plain word on which the hosts agree. It becomes a variable on all of them.
pub fn version<'a>(all: &[MarkerReadings], entry: &'a Entry) -> Option<&'a String> {
    let same =
        all.iter().flat_map(MarkerReadings::entries).filter(|other| other.identity() == entry.identity());
    let plain = entry.version.starts_with(char::is_alphanumeric)
        && entry.version.chars().all(|c| c.is_alphanumeric() || "._+-/".contains(c));
    (plain && same.into_iter().all(|other| other.version == entry.version)).then_some(&entry.version)
}

/// The playbooks that have had a release of this version or bundle digest, each with that release.
pub fn called<'a>(all: &'a [MarkerReadings], wanted: &str) -> Result<Vec<(&'a String, &'a Entry)>, String> {
    let digits = wanted.trim_start_matches("sha256:");
    let fits = |entry: &&Entry| {
        entry.version == wanted
            || entry.bundle.as_ref().is_some_and(|digest| digits.len() >= 7 && digest.starts_with(digits))
    };
    let mut found = Vec::new();
    for one in all {
        let releases: IndexMap<&str, &Entry> =
            one.entries().filter(fits).map(|entry| (entry.identity(), entry)).collect();
        if releases.len() > 1 {
            let each = names(releases.values().map(|entry| short_commit(entry.identity())));
            return Err(format!(
                "the hosts know several releases called `{wanted}`: {each}. Give `--to` one of those."
            ));
        }
        found.extend(releases.into_values().map(|entry| (&one.playbook, entry)));
    }
    Ok(found)
}

pub fn known(all: &[MarkerReadings]) -> String {
    names(all.iter().flat_map(MarkerReadings::entries).map(|entry| &entry.version).collect::<IndexSet<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each host as its releases, newest first: `3?` was begun, `3!` came by rollback, and `-` is none.
    /// A host that is `down` gives no answer.
    fn readings(hosts: &[&str]) -> MarkerReadings {
        let entry = |word: &str| {
            let (version, rollback) = (word[..1].to_owned(), word.contains('!'));
            let time = if rollback { "9".into() } else { version.clone() };
            let undoes = rollback.then(|| "3".into());
            Entry { run: time.clone(), time, version, rollback, undoes, ..Entry::default() }
        };
        let marker = |text: &&str| {
            if *text == "down" {
                return Err("unreachable".into());
            }
            let (begun, mut done): (Vec<&str>, Vec<&str>) =
                text.split(' ').filter(|word| *word != "-").partition(|word| word.contains('?'));
            let current = (!done.is_empty()).then(|| entry(done.remove(0)));
            Ok(ReleaseMarker {
                format: 1,
                current,
                unfinished: begun.first().map(|word| entry(word)),
                history: done.into_iter().map(entry).collect(),
            })
        };
        MarkerReadings {
            playbook: "site".into(),
            here: None,
            hosts: hosts.iter().enumerate().map(|(at, text)| (format!("h{at}"), marker(text))).collect(),
        }
    }

    fn back(playbooks: &[&[&str]]) -> String {
        let all: Vec<MarkerReadings> = playbooks.iter().map(|hosts| readings(hosts)).collect();
        previous(&all)
            .map_or_else(|why| why, |found| found.iter().map(|(_, entry)| &*entry.version).collect())
    }

    #[test]
    fn previous_is_what_the_untouched_hosts_run_or_else_what_came_before() {
        assert_eq!(back(&[&["3 2 1", "3 2", "3"]]), "2");
        assert_eq!(back(&[&["3? 2 1", "2 1", "-"]]), "2");
        assert_eq!(back(&[&["3 1", "3? 1", "2 1"]]), "2");
        assert_eq!(back(&[&["3? 2 1", "3? 2 1"]]), "2");
        assert!(back(&[&["3 2", "2 1", "1"]]).contains("`2` on `h1`, `1` on `h2`"));
        assert!(back(&[&["1", "1"]]).contains("no host knows a release"));
    }

    #[test]
    fn a_half_finished_rollback_goes_on_and_a_finished_one_goes_further() {
        assert_eq!(back(&[&["2! 1", "2?! 3 2 1", "3 2 1"]]), "2");
        assert_eq!(back(&[&["2! 1", "2! 1"]]), "1");
        assert_eq!(back(&[&["2! 1", "down"]]), "2");
        assert_eq!(back(&[&["2! 1"], &["2?! 3 2 1"], &["3 2 1"]]), "22");
        assert_eq!(back(&[&["2! 1"], &["3 2 1"]]), "2");
    }

    #[test]
    fn a_playbook_that_the_release_never_reached_stays() {
        assert_eq!(back(&[&["3 2 1"], &["3? 2 1", "2 1"], &["2 1"]]), "22");
    }
}
