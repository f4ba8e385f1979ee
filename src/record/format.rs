//! A record as it is stored: JSON, in gzip.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Doing, Error, Result};

const VERSION: u32 = 1;
/// Packed or unpacked.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The version of this format.
    record: u32,
    pub environment: Option<String>,
    /// By file: the digest of its ciphertext, and its shape.
    pub vaults: BTreeMap<String, Value>,
    /// By source: the hosts and groups that it gave.
    pub inventories: BTreeMap<String, Box<RawValue>>,
    pub hosts: BTreeMap<String, Host>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub playbooks: BTreeMap<String, Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<RawValue>>,
    /// The names of all that are installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages: Option<Box<RawValue>>,
    pub lookups: BTreeMap<String, Value>,
    /// By playbook.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub applied: BTreeMap<String, Applied>,
}

/// One playbook's last apply on one host.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Applied {
    pub at: jiff::Timestamp,
    /// What the host has from it. None if the apply did not get through.
    pub commit: Option<String>,
    /// Stands for the groups and the requirements.
    pub surroundings: String,
    /// Each task and path that would have changed again straight after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restless: Vec<(String, Option<String>)>,
}

/// One playbook's check run on one host.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub taken: jiff::Timestamp,
    pub commit: String,
    /// The digest of the installed roles and collections, where they could be other code another day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirements: Option<String>,
    /// The answers to each task, by where it is written.
    pub answers: Box<RawValue>,
}

impl Host {
    fn taken(&self) -> Option<jiff::Timestamp> {
        self.playbooks.values().map(|entry| entry.taken).max()
    }
}

impl Record {
    pub fn new(environment: Option<String>) -> Self {
        let (vaults, inventories, hosts) = Default::default();
        Self { record: VERSION, environment, vaults, inventories, hosts }
    }

    /// `name` is what messages call it.
    pub fn decode(bytes: &[u8], name: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            record: u32,
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::usage(format!(
                "{name} is not a record of the hosts: {cause}. Give the file that `playgate record` wrote, unchanged."
            ))
        };
        let mut text = Vec::new();
        let unpacked = flate2::read::GzDecoder::new(bytes).take(MAX_BYTES + 1).read_to_end(&mut text);
        if bytes.len() as u64 > MAX_BYTES || unpacked.map_err(|cause| damaged(&cause))? as u64 > MAX_BYTES {
            return Err(Error::usage(format!(
                "{name} is larger than {} MiB unpacked, which is the most that playgate reads. Divide the fleet into environments.",
                MAX_BYTES >> 20
            )));
        }
        let version = serde_json::from_slice::<Versioned>(&text).map_err(|cause| damaged(&cause))?.record;
        if version != VERSION {
            return Err(Error::usage(format!(
                "{name} has version {version}, and this playgate reads {VERSION}. Upgrade playgate."
            )));
        }
        let record: Self = serde_json::from_slice(&text).map_err(|cause| damaged(&cause))?;
        let is_an_id = |id: &str| [40, 64].contains(&id.len()) && id.bytes().all(|c| c.is_ascii_hexdigit());
        let applied = record.applies().filter_map(|(.., last)| last.commit.as_ref());
        let is_sound =
            record.entries().map(|(.., entry)| &entry.commit).chain(applied).all(|id| is_an_id(id));
        is_sound.then_some(record).ok_or_else(|| damaged(&"an entry names no commit"))
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let text = serde_json::to_vec(self).doing("write the record")?;
        if text.len() as u64 > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Error::cannot_run(format!(
                "it is larger than {limit} MiB. Divide the fleet into environments."
            )));
        }
        let mut packed = Vec::new();
        let mut packer = flate2::read::GzEncoder::new(&text[..], flate2::Compression::default());
        packer.read_to_end(&mut packed).doing("pack the record")?;
        Ok(packed)
    }

    /// Each with its host and playbook.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &String, &Entry)> {
        let hosts = self.hosts.iter();
        hosts.flat_map(|(name, host)| host.playbooks.iter().map(move |(id, entry)| (name, id, entry)))
    }

    /// Each with its host and playbook.
    pub fn applies(&self) -> impl Iterator<Item = (&String, &String, &Applied)> {
        let hosts = self.hosts.iter();
        hosts.flat_map(|(name, host)| host.applied.iter().map(move |(id, last)| (name, id, last)))
    }

    pub fn entry(&self, host: &str, playbook: &str) -> Option<&Entry> {
        self.hosts.get(host)?.playbooks.get(playbook)
    }

    pub fn taken(&self) -> Option<jiff::Timestamp> {
        self.hosts.values().filter_map(Host::taken).max()
    }

    /// Keeps the newer of each entry, and all that only one of the two has.
    pub fn merge(self, other: Self) -> Self {
        let (mut old, new) = if self.taken() > other.taken() { (other, self) } else { (self, other) };
        old.vaults.extend(new.vaults);
        old.inventories.extend(new.inventories);
        for (name, host) in new.hosts {
            let known = old.hosts.remove(&name).unwrap_or_default();
            old.hosts.insert(
                name,
                if known.taken() > host.taken() { over(known, host) } else { over(host, known) },
            );
        }
        old
    }

    /// After a run of the whole converge set, drops the hosts and playbooks that it no longer has.
    pub fn retain(&mut self, targeted: &BTreeSet<(&str, &str)>, is_unsure: impl Fn(&str) -> bool) {
        self.hosts.retain(|name, host| {
            let is_kept = |id: &str| is_unsure(id) || targeted.contains(&(name, id));
            host.playbooks.retain(|id, _| is_kept(id));
            host.applied.retain(|id, _| is_kept(id));
            !(host.playbooks.is_empty() && host.applied.is_empty())
        });
    }
}

fn over(mut new: Host, old: Host) -> Host {
    let mut has_older_entries = false;
    for (id, entry) in old.playbooks {
        if new.playbooks.get(&id).is_none_or(|own| own.taken < entry.taken) {
            new.playbooks.insert(id, entry);
            has_older_entries = true;
        }
    }
    for (id, last) in old.applied {
        if new.applied.get(&id).is_none_or(|own| own.at < last.at) {
            new.applied.insert(id, last);
        }
    }
    // Another playbook may gather other facts, and look up other things.
    if has_older_entries {
        let facts = [&old.facts, &new.facts].into_iter().flatten();
        let facts: BTreeMap<String, &RawValue> = facts
            .flat_map(|all| serde_json::from_str::<BTreeMap<_, _>>(all.get()).unwrap_or_default())
            .collect();
        new.facts = serde_json::value::to_raw_value(&facts).ok();
        new.lookups = old.lookups.into_iter().chain(new.lookups).collect();
    }
    Host { packages: new.packages.or(old.packages), ..new }
}
