//! Makes a record of what the hosts answered in one check run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::format::{Entry, Record};
use super::scrub::{Scrubber, Source};
use super::vocabulary::Vocabulary;
use crate::error::{Doing, Error, Result};
use crate::model::report::{Playbook, Status};
use crate::model::told::{Answer, Told};
use crate::redact::Redactor;

/// One check run.
pub struct Heard<'a> {
    /// Each with its unit.
    pub told: Vec<(String, Told)>,
    pub playbooks: &'a [Playbook],
    pub commit: &'a str,
    pub began: jiff::Timestamp,
}

/// By where the task is written, and then by its turn and item. A retry's answers replace the first.
type Answers = BTreeMap<String, BTreeMap<(u32, u32), Answer>>;

impl Heard<'_> {
    pub fn has_listened(&self) -> bool {
        let has_run = self.playbooks.iter().any(|one| one.status == Status::Passed);
        !has_run || self.told.iter().any(|(_, told)| matches!(told, Told::Listens {}))
    }

    /// The folders of the roles that ran.
    pub fn roles(&self) -> BTreeSet<&PathBuf> {
        let roles = self
            .told
            .iter()
            .map(|(_, told)| if let Told::Answer { role, .. } = told { role.as_ref() } else { None });
        roles.flatten().collect()
    }

    /// A host has an entry for each playbook that it came through.
    pub fn into_record(
        self,
        mut record: Record,
        redactor: &Redactor,
        vocabulary: &Vocabulary,
    ) -> Result<Record> {
        if redactor.is_full() {
            return Err(Error::cannot_run("there are more secrets than playgate can keep out of it."));
        }
        let scrubber = Scrubber::new(redactor, vocabulary);
        let mut answers: BTreeMap<(String, String), Answers> = BTreeMap::new();
        for (unit, told) in self.told {
            match told {
                Told::Answer { host, at, asked, answer, .. } => {
                    let own = answers.entry((host, unit)).or_default().entry(at).or_default();
                    own.insert((answer.turn, answer.index), scrubbed(answer, &asked, &scrubber)?);
                }
                other => add(&mut record, other, &scrubber)?,
            }
        }
        for playbook in
            self.playbooks.iter().filter(|one| one.status != Status::Cancelled && one.error.is_none())
        {
            for host in playbook.hosts.iter().filter(|host| host.status.converged()) {
                if playbook.ignored_unreachable.contains(&host.name) {
                    continue;
                }
                let own = answers.remove(&(host.name.clone(), playbook.id.clone())).unwrap_or_default();
                let listed = BTreeMap::from_iter(
                    own.into_iter().map(|(at, all)| (at, Vec::from_iter(all.into_values()))),
                );
                let entry = Entry {
                    taken: self.began,
                    commit: self.commit.into(),
                    requirements: playbook.requirements.as_ref().map(|own| own.got.clone()),
                    answers: raw(&listed)?,
                };
                record
                    .hosts
                    .entry(host.name.clone())
                    .or_default()
                    .playbooks
                    .insert(playbook.id.clone(), entry);
            }
        }
        // What a host said before it failed does not go with its older entry.
        let targeted =
            BTreeSet::from_iter(self.playbooks.iter().flat_map(|one| &one.hosts).map(|host| &host.name));
        record.hosts.retain(|name, host| !host.playbooks.is_empty() || !targeted.contains(name));
        Ok(record)
    }
}

fn raw(value: &impl serde::Serialize) -> Result<Box<RawValue>> {
    to_raw_value(value).doing("write the record")
}

/// What is nested deeper than JSON is read counts as empty.
fn fields(value: &RawValue) -> Map<String, Value> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

fn scrubbed(mut answer: Answer, asked: &str, scrubber: &Scrubber) -> Result<Answer> {
    answer.label = answer.label.filter(|label| scrubber.is_known(label));
    answer.attributes.retain(|name, value| scrubber.under(name, json!(value), Source::Field) == **value);
    answer.result = answer.result.map(|result| raw(&scrubber.result(fields(&result), asked))).transpose()?;
    Ok(answer)
}

fn add(record: &mut Record, told: Told, scrubber: &Scrubber) -> Result<()> {
    match told {
        Told::Facts { host, facts } => {
            let own = &mut record.hosts.entry(host).or_default().facts;
            let mut all = own.as_deref().map(fields).unwrap_or_default();
            all.extend(scrubber.facts(fields(&facts)));
            *own = Some(raw(&all)?);
        }
        Told::Packages { host, names } => {
            let names = scrubber.value(serde_json::from_str(names.get()).unwrap_or_default(), Source::Fact);
            record.hosts.entry(host).or_default().packages = Some(raw(&names)?);
        }
        Told::Lookup { host, asked, value } if scrubber.is_known(&asked) => {
            let (name, terms) = asked.split_once(' ').unwrap_or_default();
            let source = if ["pipe", "lines"].contains(&name) { Source::Output } else { Source::Data };
            let value = scrubber.under(terms, value, source);
            record.hosts.entry(host).or_default().lookups.insert(asked, value);
        }
        Told::VaultShape { file, digest, shape: Value::Object(shape) } => {
            record.vaults.insert(file, json!({"digest": digest, "shape": scrubber.vault(shape)}));
        }
        Told::Inventory { source, mut hosts, mut groups } => {
            let variables =
                hosts.values_mut().chain(groups.values_mut().filter_map(|group| group.get_mut("vars")));
            variables.for_each(|all| *all = scrubber.value(all.take(), Source::Field));
            record.inventories.insert(source, raw(&json!({"hosts": hosts, "groups": groups}))?);
        }
        _ => {}
    }
    Ok(())
}
