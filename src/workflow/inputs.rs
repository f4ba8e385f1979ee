//! Gathers a runbook's inputs from variables, files and `-e`; the later wins.

use indexmap::IndexMap;

use super::invocation::{Invocation, read_bounded};
use crate::config::{Playbook, inputs, yaml};
use crate::error::{Error, Result};
use crate::redact::MASK;
use crate::results::outcome::Outcomes;
use crate::select::Unit;

const ALL: &str = "PLAYGATE_INPUTS";

/// `arguments` are those of `-e`. `outcomes` gets the inputs, with secrets masked.
pub fn of_runbook(
    invocation: &Invocation,
    (id, playbook): (&String, &Playbook),
    arguments: &[String],
    outcomes: &mut Outcomes,
) -> Result<Vec<Unit>> {
    let mut supplied = mapping(ALL, invocation.env.get(ALL).unwrap_or_default().as_bytes())?;
    for name in playbook.inputs.keys() {
        supplied.extend(
            invocation.env.get(&inputs::variable_for(&name.0)).map(|value| (name.0.clone(), value.into())),
        );
    }
    let mut vaulted = Vec::new();
    for typed in arguments {
        if let Some(file) = typed.strip_prefix('@') {
            let bytes = read_bounded(file.as_ref()).map_err(|cause| {
                Error::usage(format!("could not read `{file}`: {cause}. Check the path."))
            })?;
            // Only Ansible can open it, so it is passed on as variables and not checked as inputs.
            match bytes.starts_with(b"$ANSIBLE_VAULT;") {
                true => vaulted.push(invocation.cwd.join(file).to_string_lossy().into()),
                false => supplied.extend(mapping(file, &bytes)?),
            }
        } else {
            // The text is not repeated: it may be a secret whose name was forgotten.
            let (name, value) = typed.split_once('=').ok_or_else(|| {
                Error::usage("`-e` takes `name=value` or `@file`. Give one `-e` for each input.")
            })?;
            supplied.insert(name.trim().into(), value.into());
        }
    }
    let given = inputs::resolve(id, &playbook.inputs, &supplied, inputs::Source::Person)?;
    outcomes.inputs = given
        .iter()
        .map(|input| (input.name.clone(), if input.secret { MASK } else { &input.text }.into()))
        .collect();
    let units = Unit::all_of(id, playbook, given)
        .into_iter()
        .map(|unit| Unit { vars_files: vaulted.clone(), ..unit });
    Ok(units.collect())
}

/// Values are taken as they are spelled, so `1.10` stays that; each input's type decides the rest.
fn mapping(name: &str, bytes: &[u8]) -> Result<IndexMap<String, String>> {
    match yaml::salvage::<IndexMap<String, Option<String>>>(name, bytes) {
        (Some(values), problems) if problems.is_empty() => {
            Ok(values.into_iter().map(|(name, value)| (name, value.unwrap_or_default())).collect())
        }
        (_, problems) => Err(Error::usage(format!(
            "{}\nInputs are written as `name: value`, with one plain value each.",
            problems.join("\n")
        ))),
    }
}
