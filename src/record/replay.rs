//! Lays a record out for the plugin, and reads what a replay of it has found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use indexmap::IndexSet;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Record;
use crate::error::{Doing, Result};
use crate::model::report::{FromRecord, Playbook, Unmanaged, Unread, Whose};
use crate::model::told::Told;
use crate::redact::Redactor;
use crate::select::Reached;

const MAX_NAME: usize = 500;

/// A name that a replay has told, masked and on one line.
pub(super) fn shown(redactor: &Redactor, name: &str) -> String {
    redactor.text(name, MAX_NAME).replace('\n', " ")
}

/// A worker reads only its own host's file. `python/controller/record/store.py` is the reader.
pub fn lay_out(record: &Record, folder: &Path) -> Result<()> {
    let write = || {
        let _ = std::fs::remove_dir_all(folder);
        for inside in ["hosts", "known", "base", "contents"] {
            std::fs::create_dir_all(folder.join(inside))?;
        }
        for (name, host) in &record.hosts {
            let file = folder.join("hosts").join(format!("{:x}", Sha256::digest(name)));
            std::fs::write(file, serde_json::to_vec(host)?)?;
        }
        let hosts = Vec::from_iter(
            record.hosts.iter().filter(|(_, host)| host.facts.is_some()).map(|(name, _)| name),
        );
        let shared = json!({"hosts": hosts, "vaults": record.vaults, "inventories": record.inventories});
        std::fs::write(folder.join("shared"), shared.to_string())
    };
    write().doing("lay out the record")
}

/// The commits at which entries were taken, newest first.
pub fn commits(record: &Record) -> Vec<&String> {
    let mut all = Vec::from_iter(record.entries().map(|(.., entry)| (entry.taken, &entry.commit)));
    all.sort_unstable_by(|a, b| b.cmp(a));
    IndexSet::<_>::from_iter(all.into_iter().map(|(_, commit)| commit)).into_iter().collect()
}

/// Those of the request's hosts that it asks something new of, or of which the record cannot tell.
pub fn reach(plan: &[Playbook], told: &[(String, Told)], unmanaged: &[Unmanaged]) -> Reached {
    let of = |playbook: &Playbook| {
        let own = || told.iter().filter(|(unit, _)| *unit == playbook.id).map(|(_, told)| told);
        let differing = own().flat_map(|told| match told {
            Told::Differs { host } | Told::Undecided { host, .. } => std::slice::from_ref(host),
            Told::Unread { hosts, .. } => hosts,
            _ => &[],
        });
        let changes =
            playbook.changes.iter().filter(|one| one.whose() == Whose::Own).flat_map(|one| &one.hosts);
        let unknown = playbook.unknown_until_apply.tasks().iter().flat_map(|task| &task.hosts);
        let unfinished = playbook.hosts.iter().filter(|host| !host.status.converged()).map(|host| &host.name);
        let names = BTreeSet::from_iter(playbook.hosts.iter().map(|host| &host.name));
        let left = unmanaged.iter().flat_map(|one| &one.hosts).filter(|host| names.contains(host));
        let hosts = BTreeSet::from_iter(
            differing.chain(changes).chain(unknown).chain(unfinished).chain(left).cloned(),
        );
        let is_tied = own().any(|told| matches!(told, Told::Crosses {}))
            || playbook.hosts.iter().any(|host| host.is_control_node());
        let is_told = playbook.reason.is_none() && !playbook.hosts.is_empty();
        (is_told && (hosts.is_empty() || !is_tied)).then_some(hosts)
    };
    plan.iter().map(|playbook| (playbook.id.clone(), of(playbook))).collect()
}

/// What the report says of a plan's record. `told` is from the request's stage.
pub fn account(
    record: &Record,
    plan: &[Playbook],
    base: &str,
    told: &[(String, Told)],
    redactor: &Redactor,
) -> FromRecord {
    let hosts =
        plan.iter().flat_map(|playbook| playbook.hosts.iter().map(move |host| (&host.name, &playbook.id)));
    let entries = Vec::from_iter(hosts.map(|(host, id)| (host, record.entry(host, id))));
    let times = BTreeSet::from_iter(entries.iter().filter_map(|(_, entry)| Some((*entry)?.taken)));
    let used = BTreeSet::from_iter(entries.iter().filter_map(|(_, entry)| Some(&(*entry)?.commit)));
    let unrecorded = entries.iter().filter(|(_, entry)| entry.is_none()).map(|(host, _)| (*host).clone());
    let mut unread: BTreeMap<&String, (BTreeSet<&String>, IndexSet<&String>)> = BTreeMap::new();
    for (_, told) in told {
        if let Told::Unread { file, hosts, task } = told {
            let own = unread.entry(file).or_default();
            own.0.extend(hosts);
            own.1.extend(task);
        }
    }
    let shown = |text: &String| shown(redactor, text);
    FromRecord {
        oldest: times.first().map(ToString::to_string),
        newest: times.last().map(ToString::to_string),
        commits: commits(record).into_iter().filter(|commit| used.contains(commit)).cloned().collect(),
        base: base.into(),
        unrecorded: Vec::from_iter(BTreeSet::from_iter(unrecorded)),
        unread: Vec::from_iter(unread.into_iter().map(|(file, (hosts, tasks))| Unread {
            file: shown(file),
            hosts: hosts.into_iter().cloned().collect(),
            tasks: tasks.into_iter().map(shown).collect(),
        })),
    }
}
