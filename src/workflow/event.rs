//! An event's playbooks, with its payload as their variables.

use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::invocation::Invocation;
use crate::config::data::{self, Variables};
use crate::config::{Project, inputs};
use crate::error::{Doing, Error, Result};
use crate::model::report::Forge;
use crate::redact::{MASK, names_a_secret};
use crate::report::artifacts;
use crate::results::outcome::Outcomes;
use crate::secrets;
use crate::select::Unit;
use crate::select::playbooks::Chosen;
use crate::text::names;

const VARIABLE: &str = "PLAYGATE_PAYLOAD";
/// What GitLab adds to the body of a trigger request.
const GITLABS_OWN: [&str; 5] = ["id", "inputs", "ref", "token", "variables"];

/// `file` is that of `--payload`. `outcomes` gets the payload, with secrets masked.
pub fn units(
    invocation: &Invocation,
    project: &Project,
    event: &str,
    chosen: &Chosen,
    file: Option<&Path>,
    outcomes: &mut Outcomes,
) -> Result<Vec<Unit>> {
    let Value::Object(payload) = read(invocation, file)? else {
        return Err(Error::usage(
            "the payload is no JSON object, so its values have no names. Write it as `{\"name\": …}`.",
        ));
    };
    let (payload, others) =
        data::variables(payload).map_err(|why| Error::usage(format!("in the payload, {why}")))?;
    let mut redactor = secrets::redactor(&invocation.env, &[]);
    secrets::learn_by_name(&mut redactor, &payload);
    let warning = (!others.is_empty()).then(|| {
        redactor.text(
            &format!("the payload's {} cannot be a variable's name, and is left out.", names(others)),
            1000,
        )
    });
    let mut units = Vec::new();
    for (id, playbook) in chosen {
        let declared = payload.iter().filter(|(name, value)| {
            !value.is_null() && playbook.inputs.keys().any(|input| input.0 == **name)
        });
        let supplied: IndexMap<String, String> =
            declared.map(|(name, value)| (name.clone(), data::text(value))).collect();
        let given = inputs::resolve(id, &playbook.inputs, &supplied, inputs::Source::Payload)?;
        given.iter().filter(|input| input.secret).for_each(|input| redactor.learn(&input.text));
        units.extend(Unit::all_of(id, playbook, given));
    }
    for unit in &mut units {
        if let Some((name, _)) =
            project.secret_vars(&unit.playbook).find(|(name, _)| payload.contains_key(*name))
        {
            return Err(Error::usage(format!(
                "in the payload, the key `{name}` is refused: it is a secret variable of `{}`. Rename it.",
                unit.id
            )));
        }
        unit.data.extend(payload.clone().into_iter().chain([("playgate_event".into(), event.into())]));
    }
    let secret: Vec<&String> = units
        .iter()
        .flat_map(|unit| &unit.inputs)
        .filter(|input| input.secret)
        .map(|input| &input.name)
        .collect();
    let shown = |(name, value): (&String, &Value)| match secret.contains(&name) || names_a_secret(name, &[]) {
        true => (name.clone(), MASK.into()),
        false => (name.clone(), redactor.text(&data::text(value), 1000)),
    };
    outcomes.inputs = payload.iter().map(shown).collect();
    outcomes.warnings.extend(warning);
    Ok(units)
}

fn read(invocation: &Invocation, file: Option<&Path>) -> Result<Value> {
    let from_forge = invocation.ci.as_ref().filter(|ci| ci.dispatched().is_some()).map(|ci| ci.forge);
    let in_file = |variable: &str| {
        invocation.env.get(variable).map(|path| artifacts::json(path.as_ref(), variable)).transpose()
    };
    let found = match (file, invocation.env.get(VARIABLE), from_forge) {
        (Some(file), ..) if file == "-" => {
            let mut bytes = Vec::new();
            std::io::stdin()
                .take(artifacts::MAX_JSON + 1)
                .read_to_end(&mut bytes)
                .doing("read the payload")?;
            Some(artifacts::parse(&bytes, "standard input")?)
        }
        (Some(file), ..) => Some(artifacts::json(file, &file.to_string_lossy())?),
        (_, Some(text), _) => Some(artifacts::parse(text.as_bytes(), VARIABLE)?),
        (.., Some(Forge::Github)) => {
            in_file("GITHUB_EVENT_PATH")?.map(|event| event["client_payload"].clone())
        }
        (.., Some(Forge::Gitlab)) => in_file("TRIGGER_PAYLOAD")?.map(|mut body| {
            body.as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|name, _| !GITLABS_OWN.contains(&&**name)));
            body
        }),
        _ => None,
    };
    Ok(found.filter(|payload| !payload.is_null()).unwrap_or_else(|| Variables::new().into()))
}
