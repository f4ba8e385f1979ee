//! Variables from outside a playbook: `vars_from`, and the outputs of a step's earlier steps.

use std::collections::HashMap;

use serde_json::Value;

use crate::ansible::Session;
use crate::bundle;
use crate::config::data::{self, Variables};
use crate::config::feed::Feed;
use crate::error::{Error, Result};
use crate::model::report::{Mode, Playbook, Report, Status};
use crate::report::artifacts;
use crate::secrets;
use crate::select::{Schedule, Unit};
use crate::text::names;

/// The outputs so far, secret ones too, by the config's name for the playbook that gave them.
pub type Outputs = HashMap<String, Variables>;

/// What the run has done so far.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub playbooks: &'a [Playbook],
    pub outputs: &'a Outputs,
}

/// Adds the variables of `vars_from` to the unit's data, which wins over them. Returns what is not there yet.
pub fn feed(
    session: &mut Session,
    schedule: &Schedule,
    unit: &mut Unit,
    earlier: Earlier,
) -> Result<Option<String>> {
    let (mode, project, made) = (schedule.mode, &schedule.project, earlier.outputs);
    if let Some(step) =
        earlier.playbooks.iter().find(|one| *one.owner() == unit.owner && one.unknown_until_apply.is_whole())
    {
        return Ok(Some(format!("it comes after `{}`", step.id)));
    }
    let mut sources: Vec<(String, Variables)> = Vec::new();
    for feed in unit.playbook.vars_from.iter().flat_map(|feeds| feeds.iter()) {
        let (Feed::Playbook(name) | Feed::Report(name) | Feed::File(name)) = feed;
        let path = artifacts::as_before_the_run(&bundle::find(project, &unit.workspace, name), &session.out);
        let values = match feed {
            Feed::Playbook(_) => match made.get(name).filter(|outputs| !outputs.is_empty()) {
                Some(outputs) => outputs.clone(),
                None => return without_outputs(name, mode, earlier.playbooks).map(Some),
            },
            _ if !path.exists() => return Ok(Some(format!("`{name}` does not exist yet"))),
            Feed::Report(_) => {
                let stored = artifacts::report(&path)?;
                if path.ends_with(artifacts::EARLIER_REPORT)
                    && stored.playbooks.iter().any(|one| *one.owner() == unit.owner)
                {
                    return Err(Error::failed(format!(
                        "the report `{name}` is that of `{}` itself, which has replaced the one it reads. Make that again, with an `--out` of its own.",
                        unit.owner
                    )));
                }
                of_report(name, stored, mode)?
            }
            Feed::File(_) => of_file(name, artifacts::json(&path, name)?, session)?,
        };
        sources.push((name.clone(), values));
    }
    sources.extend(made.get(&unit.owner).map(|outputs| (unit.owner.clone(), outputs.clone())));
    let mut all = Variables::new();
    for (name, values) in sources {
        let (usable, others) =
            data::variables(values).map_err(|why| Error::usage(format!("from `{name}`, {why}")))?;
        if !others.is_empty() {
            session.log.warn(format!(
                "from `{name}`, {} cannot be a variable's name, and is left out.",
                names(others)
            ));
        }
        secrets::learn_by_name(&mut session.log.redactor, &usable);
        all.extend(usable);
    }
    all.append(&mut unit.data);
    unit.data = all;
    Ok(None)
}

/// Why a provider gave no outputs. Only check mode excuses that, and not a limit or tags that left it out.
fn without_outputs(provider: &String, mode: Mode, earlier: &[Playbook]) -> Result<String> {
    let mut parts = earlier.iter().filter(|one| one.owner() == provider);
    let left_out = parts
        .all(|one| one.status == Status::Skipped && !one.plan_skipped && !one.unknown_until_apply.is_whole());
    match (left_out, mode) {
        (true, _) => Err(Error::failed(format!(
            "it takes variables from `{provider}`, which did not run. Widen the limit or the tags."
        ))),
        (false, Mode::Plan) => Ok(format!("the plan of `{provider}` gave no outputs")),
        (false, Mode::Apply) => Err(Error::failed(format!(
            "`{provider}` gave no outputs. Set them with `set_stats`, without `per_host`."
        ))),
    }
}

fn of_report(name: &str, stored: Report, mode: Mode) -> Result<Variables> {
    let flaw = match stored.status {
        Status::Passed if mode == Mode::Apply && stored.is_plan() => {
            "is that of a plan, whose outputs may be made up"
        }
        Status::Passed => return Ok(stored.outputs.into_iter().collect()),
        _ => "is that of a run that did not pass",
    };
    Err(Error::failed(format!("the report `{name}` {flaw}. Give `vars_from` that of an apply that passed.")))
}

fn of_file(name: &str, document: Value, session: &mut Session) -> Result<Variables> {
    let Value::Object(mut values) = document else {
        return Err(Error::usage(format!(
            "`{name}` holds no JSON object, so its values have no names. Write it as `{{\"name\": …}}`."
        )));
    };
    for entry in values.values_mut() {
        if let Some((value, sensitive)) = data::tofu_output(entry) {
            if sensitive {
                secrets::learn_whole(&mut session.log.redactor, value);
            }
            *entry = value.clone();
        }
    }
    Ok(values)
}
