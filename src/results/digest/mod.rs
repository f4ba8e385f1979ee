//! What a plan promised, small enough to hide in its comment.
//!
//! It holds host names, and hashes of what the report shows. Those are taken after redaction,
//! and a hidden diff adds nothing to them, so no secret can be guessed by trying values.

mod compare;
mod review;

pub use review::Likeness;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Read, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::fold::{anonymise, identity};
use crate::model::report::{Change, Finding, Host, Origin, Playbook, Requirements};
use crate::redact::MASK;
use crate::text::fingerprint;

/// The longest encoded digest. It leaves most of a GitHub comment to its readers.
const MAX_ENCODED: usize = 30_000;
const MAX_DECODED: u64 = 16 << 20;
/// The limit on changes times hosts when decoding, since a few bytes can claim any number.
const MAX_INSTANCES: usize = 5_000_000;
/// In place of a change's hash: the plan could not preview the task.
const NOT_PREVIEWED: &str = "";
/// In place of a task's name and a host's: the plan could not look at the playbook at all.
const ALL: &str = "*";
/// In place of a task's name: the playbook was rehearsed.
const REHEARSED: &str = "*rehearsed";

/// The same: the plan came from the record, whose diffs are not the host's.
const FROM_RECORD: &str = "*record";
/// The same: the digest names the playbook's paths. Those of the first release name only its tasks.
const HAS_PATHS: &str = "*paths";
/// The same, for the hosts that the plan changes.
const CHANGED: &str = "*changed";

/// Hosts by task and change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Digest(BTreeMap<(String, String), BTreeSet<String>>);

/// Version 1 of the stored form: this struct as JSON, deflated, in base64.
#[derive(Serialize, Deserialize)]
struct Stored {
    hosts: Vec<String>,
    /// A task, a change, and runs of indices into `hosts`, each a first index and a length.
    entries: Vec<(String, String, Runs)>,
}

type Runs = Vec<(usize, usize)>;

/// One change on one host.
pub struct Instance<'a> {
    pub playbook: &'a Playbook,
    pub change: &'a Change,
    pub host: &'a Host,
    pub task: String,
    pub identity: String,
}

fn task_hash(playbook: &str, task: &str) -> String {
    fingerprint([playbook, task])
}

/// The key of the entry that has the hash of a playbook's installed requirements in place of hosts.
fn requirements_key(playbook: &str, asked: &str) -> (String, String) {
    (task_hash(playbook, &format!("*requirements {asked}")), NOT_PREVIEWED.into())
}

/// The key of an entry that only says that the plan has named something.
fn name_key<'a>(parts: impl IntoIterator<Item = &'a str>) -> (String, String) {
    (fingerprint(parts), NOT_PREVIEWED.into())
}

pub fn instances(playbooks: &[Playbook]) -> impl Iterator<Item = Instance<'_>> {
    playbooks.iter().filter(|playbook| playbook.hook.is_none()).flat_map(|playbook| {
        let hosts: HashMap<&String, &Host> = playbook.hosts.iter().map(|host| (&host.name, host)).collect();
        playbook.changes.iter().flat_map(move |change| {
            let (task, essence) = (task_hash(&playbook.id, &change.source.task), change.essence());
            let of_host = |host| Instance {
                playbook,
                change,
                host,
                task: task.clone(),
                identity: identity(change.path.as_deref(), &essence, host),
            };
            Vec::from_iter(change.hosts.iter().filter_map(|name| hosts.get(name).copied()).map(of_host))
        })
    })
}

/// The changes that Ansible itself reports, and that an apply therefore has too, less the noise.
fn reported(playbooks: &[Playbook]) -> impl Iterator<Item = Instance<'_>> {
    instances(playbooks).filter(|one| !one.change.observed && !one.change.noise)
}

/// A playbook, a task, a path and an item; and a host that has them.
type Found<'a> = ((&'a str, &'a str, Option<&'a str>, Option<&'a str>), &'a str);

/// Groups equal changes into findings, each with its hosts.
pub fn findings<'a>(found: impl Iterator<Item = Found<'a>>) -> Vec<Finding> {
    let mut grouped: IndexMap<_, BTreeSet<&str>> = IndexMap::new();
    found.for_each(|(what, host)| _ = grouped.entry(what).or_default().insert(host));
    let findings = grouped.into_iter().map(|((playbook, task, path, item), hosts)| Finding {
        playbook: playbook.into(),
        task: task.into(),
        path: path.map(Into::into),
        item: item.map(Into::into),
        hosts: hosts.into_iter().map(Into::into).collect(),
    });
    findings.collect()
}

impl<'a> Instance<'a> {
    pub fn found(&self) -> Found<'a> {
        let Change { source, path, item, .. } = self.change;
        ((&self.playbook.id, &source.task, path.as_deref(), item.as_deref()), &self.host.name)
    }

    /// The keys of its path and of its item, where it has them unmasked; and last, that of all that its task does.
    fn subjects(&self) -> impl Iterator<Item = (String, String)> {
        let shown = |text: &Option<String>| {
            text.as_ref().filter(|text| !text.contains(MASK)).map(|text| anonymise(text, self.host))
        };
        let path = shown(&self.change.path).filter(|path| path.starts_with('/'));
        let path = path.map(|path| name_key(Path::new(&path).iter().filter_map(|part| part.to_str())));
        let item = shown(&self.change.item).map(|item| name_key([&*self.task, &item]));
        path.into_iter().chain(item).chain([name_key([&*self.task, ALL])])
    }

    fn is_drift(&self) -> bool {
        self.change.origin == Some(Origin::Existing)
    }

    fn is_bare_item(&self) -> bool {
        self.change.item.is_some() && self.change.diff.is_none() && self.change.note.is_none()
    }
}

impl Digest {
    pub fn of(plan: &[Playbook]) -> Self {
        let mut digest = Self::default();
        for one in reported(plan) {
            // Old drift is named, and not promised.
            let own = match one.is_drift() {
                true => [name_key([&*one.task]), name_key([&*one.task, &one.identity])],
                false => [
                    (one.task.clone(), one.identity.clone()),
                    (task_hash(&one.playbook.id, CHANGED), NOT_PREVIEWED.into()),
                ],
            };
            for key in own.into_iter().chain(one.subjects().take(1)) {
                digest.0.entry(key).or_default().insert(one.host.name.clone());
            }
        }
        let all = vec![ALL.to_owned()];
        for playbook in plan {
            for Requirements { asked, got } in playbook.requirements.iter() {
                digest.0.entry(requirements_key(&playbook.id, asked)).or_default().insert(got.clone());
            }
            let rehearsed = playbook.rehearsal.is_some();
            let flags = [
                (ALL, playbook.unknown_until_apply.is_whole()),
                (REHEARSED, rehearsed),
                (FROM_RECORD, playbook.from_record),
                (HAS_PATHS, !playbook.changes.is_empty()),
            ];
            let flags = flags.into_iter().filter(|(_, holds)| *holds).map(|(flag, _)| (flag, &all));
            let includes = playbook.unknown_until_apply.tasks().iter().filter(|task| task.includes);
            let flags = flags.chain(includes.map(|task| (ALL, &task.hosts)));
            // A rehearsal hides diffs that an apply shows.
            let hidden =
                playbook.changes.iter().filter(|one| rehearsed && !one.observed && one.note.is_some());
            let unseen = playbook.unseen().chain(hidden.map(|one| (&one.source, &one.hosts)));
            for (task, hosts) in unseen.map(|(source, hosts)| (&*source.task, hosts)).chain(flags) {
                let key = (task_hash(&playbook.id, task), NOT_PREVIEWED.into());
                digest.0.entry(key).or_default().extend(hosts.iter().cloned());
            }
        }
        digest
    }

    pub fn was_rehearsed(&self, playbook: &str) -> bool {
        self.has(&task_hash(playbook, REHEARSED), NOT_PREVIEWED, ALL)
    }

    pub fn changes_host(&self, playbook: &str, host: &str) -> bool {
        self.has(&task_hash(playbook, CHANGED), NOT_PREVIEWED, host)
    }

    /// Whether the plan got other code from the same Galaxy files.
    pub fn had_other(&self, playbook: &str, now: &Requirements) -> bool {
        self.0.get(&requirements_key(playbook, &now.asked)).is_some_and(|got| !got.contains(&now.got))
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, hosts)| self.0.entry(key).or_default().extend(hosts));
    }

    /// The digest as text, or `None` if that would take too much of a comment.
    pub fn encode(&self) -> Option<String> {
        let hosts: IndexSet<&String> =
            self.0.values().flatten().collect::<BTreeSet<_>>().into_iter().collect();
        let runs = |names: &BTreeSet<String>| {
            let indices: Vec<usize> = names.iter().filter_map(|name| hosts.get_index_of(name)).collect();
            indices.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect()
        };
        let entries = self
            .0
            .iter()
            .map(|((task, change), names)| (task.clone(), change.clone(), runs(names)))
            .collect();
        let stored = Stored { hosts: hosts.iter().map(|name| name.to_string()).collect(), entries };
        let mut deflater = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
        deflater.write_all(&serde_json::to_vec(&stored).ok()?).ok()?;
        Some(STANDARD.encode(deflater.finish().ok()?)).filter(|text| text.len() <= MAX_ENCODED)
    }

    pub fn decode(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let stored: Stored =
            serde_json::from_reader(flate2::read::DeflateDecoder::new(&bytes[..]).take(MAX_DECODED)).ok()?;
        let runs = stored.entries.iter().flat_map(|(.., runs)| runs);
        runs.map(|(_, length)| *length).try_fold(MAX_INSTANCES, usize::checked_sub)?;
        let mut digest = Self::default();
        for (task, change, runs) in stored.entries {
            let hosts = digest.0.entry((task, change)).or_default();
            for (first, length) in runs {
                hosts.extend(stored.hosts.get(first..first.checked_add(length)?)?.iter().cloned());
            }
        }
        Some(digest)
    }

    fn has(&self, task: &str, change: &str, host: &str) -> bool {
        self.0.get(&(task.into(), change.into())).is_some_and(|hosts| hosts.contains(host))
    }

    /// Each task, change and host.
    fn changes(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let changes = self.0.iter().filter(|((_, change), _)| change != NOT_PREVIEWED);
        changes.flat_map(|((task, change), hosts)| hosts.iter().map(|host| (&**task, &**change, &**host)))
    }

    /// Each task and host with a change.
    fn changed(&self) -> BTreeSet<(&str, &str)> {
        self.changes().map(|(task, _, host)| (task, host)).collect()
    }
}
