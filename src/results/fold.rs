//! One change or failure, shown once for all the hosts that have it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use indexmap::IndexMap;

use crate::model::report::{Change, Host, Origin, Source};
use crate::redact::MASK;
use crate::text::fingerprint;

/// Bounds memory when thousands of hosts each have a large diff of their own.
const MAX_KEPT_BYTES: usize = 32 << 20;

/// The thing that a change is made to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Subject {
    pub path: Option<String>,
    pub item: Option<String>,
    pub wanted: Option<String>,
}

impl Subject {
    pub fn of(change: &Change) -> Self {
        Self { path: change.path.clone(), item: change.item.clone(), wanted: change.wanted.clone() }
    }

    pub fn map(&self, edit: impl Fn(&str) -> String) -> Self {
        let edited = |text: &Option<String>| text.as_deref().map(&edit);
        Self { path: edited(&self.path), item: edited(&self.item), wanted: edited(&self.wanted) }
    }
}

/// What is said of a change, besides what it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub note: Option<String>,
    pub observed: bool,
    pub origin: Option<Origin>,
    pub noise: bool,
    pub for_real: bool,
}

impl Label {
    pub fn of(change: &Change) -> Self {
        let Change { observed, origin, noise, for_real, .. } = *change;
        Self { note: change.note.clone(), observed, origin, noise, for_real }
    }

    pub fn change(self, source: Source, subject: Subject, text: String, hosts: Vec<String>) -> Change {
        let (Self { note, observed, origin, noise, for_real }, Subject { path, item, wanted }) =
            (self, subject);
        let diff = Some(text).filter(|text| !text.is_empty());
        Change { source, path, item, wanted, diff, note, observed, hosts, origin, noise, for_real }
    }
}

/// `K` is what must be equal besides the subject and the text, such as the task.
#[derive(Debug, Clone)]
pub struct Item<K> {
    pub key: K,
    pub subject: Subject,
    pub text: String,
    pub hosts: BTreeSet<usize>,
    /// Its text was dropped to save memory.
    pub dropped: bool,
}

#[derive(Default)]
pub struct Folder<K> {
    items: IndexMap<(K, Subject, String), Item<K>>,
    /// The texts are diffs, of which only the changed lines must be equal.
    of_diffs: bool,
    kept_bytes: usize,
}

/// The names of the hosts at these indices, sorted.
pub fn host_names(hosts: &[Host], indices: &BTreeSet<usize>) -> Vec<String> {
    let mut names: Vec<String> = indices.iter().map(|&at| hosts[at].name.clone()).collect();
    names.sort();
    names
}

/// What a diff changes, without the context and line numbers that differ from host to host.
fn changed_lines(diff: &str) -> String {
    let changed: Vec<&str> = diff.lines().filter(|line| line.starts_with(['+', '-', '\\'])).collect();
    // Some modules describe a change in prose.
    if changed.is_empty() || !diff.starts_with(['@', '+', '-', ' ']) {
        diff.into()
    } else {
        changed.join("\n")
    }
}

/// The text with the host's own name and address replaced by placeholders.
pub fn anonymise(text: &str, host: &Host) -> String {
    let mut words = vec![(host.name.as_str(), "{host}")];
    words.extend(
        host.address.as_deref().filter(|address| *address != host.name).map(|address| (address, "{address}")),
    );
    // The longer first, since the name is often the start of the address.
    words.sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
    words.into_iter().filter(|(word, _)| !word.is_empty()).fold(text.into(), |text, (word, placeholder)| {
        let (mut out, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices(word) {
            let joined = |c: char| c.is_alphanumeric() || c == '{' || c == '}';
            if !text[..at].ends_with(joined) && !text[at + word.len()..].starts_with(joined) {
                out += &text[done..at];
                out += placeholder;
                done = at + word.len();
            }
        }
        out + &text[done..]
    })
}

/// What a folded text is on one of its hosts.
pub fn particular(text: &str, host: &Host) -> String {
    text.replace("{host}", &host.name).replace("{address}", host.address.as_deref().unwrap_or("{address}"))
}

/// Divides the hosts by what is true of each.
pub fn split<T: Ord>(hosts: &[String], test: impl Fn(&String) -> T) -> BTreeMap<T, Vec<String>> {
    let mut parts: BTreeMap<_, Vec<String>> = BTreeMap::new();
    hosts.iter().for_each(|host| parts.entry(test(host)).or_default().push(host.clone()));
    parts
}

/// Stands for what a change is on one host, however it was folded. Stored in plan digests.
pub fn identity(path: Option<&str>, essence: &str, host: &Host) -> String {
    fingerprint([anonymise(path.unwrap_or_default(), host), anonymise(essence, host)])
}

impl Change {
    /// What tells this change from another to the same path: its diff or, lacking one, its item.
    pub fn essence(&self) -> String {
        match (&self.diff, &self.item) {
            (Some(diff), _) => changed_lines(diff),
            (None, item) => item.clone().filter(|_| self.note.is_none()).unwrap_or_default(),
        }
    }

    /// Whether part of the change is hidden, so that it may differ from one that reads the same.
    pub fn is_opaque(&self) -> bool {
        self.note.is_some()
            || self.essence().contains(MASK)
            || self.path.iter().any(|path| path.contains(MASK))
    }

    /// Whether only lines that the host already has are masked.
    pub fn shows_its_new_side(&self) -> bool {
        let is_whole = !self.note.as_ref().is_some_and(|note| note.starts_with("cut"));
        let is_masked = |line: &str| line.starts_with('+') && line.contains(MASK);
        is_whole && self.diff.as_ref().is_some_and(|diff| !diff.lines().any(is_masked))
    }
}

impl<K: Clone + Default + Eq + Hash> Folder<K> {
    pub fn of_diffs() -> Self {
        Self { of_diffs: true, ..Self::default() }
    }

    /// The part of a text that must be equal.
    fn essence(&self, text: &str) -> String {
        if self.of_diffs { changed_lines(text) } else { text.into() }
    }

    pub fn add(&mut self, key: K, subject: Subject, text: String, host: usize) {
        let equal = (key.clone(), subject.clone(), fingerprint([self.essence(&text)]));
        let item = self.items.entry(equal).or_insert_with(|| {
            self.kept_bytes += text.len();
            let dropped = self.kept_bytes > MAX_KEPT_BYTES && !text.is_empty();
            Item {
                key,
                subject,
                text: if dropped { String::new() } else { text },
                hosts: BTreeSet::new(),
                dropped,
            }
        });
        item.hosts.insert(host);
    }

    /// Equal items are folded first, and only what then stands alone is compared without the
    /// host's name: a file that lists `db1` is the same change on `db1` as on `db2`.
    pub fn finish(&mut self, hosts: &[Host]) -> Vec<Item<K>> {
        let mut items: Vec<Item<K>> = std::mem::take(&mut self.items).into_values().collect();
        for (in_subject, in_text) in [(true, false), (false, true), (true, true)] {
            let mut groups: IndexMap<_, Item<K>> = IndexMap::new();
            for (at, item) in items.into_iter().enumerate() {
                let alone = item
                    .hosts
                    .first()
                    .filter(|_| item.hosts.len() == 1 && !item.dropped)
                    .map(|&host| &hosts[host]);
                let Some(host) = alone else {
                    groups.insert(Err(at), item);
                    continue;
                };
                let general =
                    |text: &str, wanted: bool| if wanted { anonymise(text, host) } else { text.into() };
                let subject = item.subject.map(|text| general(text, in_subject));
                let essence = fingerprint([general(&self.essence(&item.text), in_text)]);
                match groups.entry(Ok((item.key.clone(), subject.clone(), essence))) {
                    indexmap::map::Entry::Vacant(slot) => _ = slot.insert(item),
                    indexmap::map::Entry::Occupied(mut slot) => {
                        let group = slot.get_mut();
                        (group.subject, group.text) = (subject, general(&item.text, in_text));
                        group.hosts.extend(item.hosts);
                    }
                }
            }
            items = groups.into_values().collect();
        }
        items
    }
}
