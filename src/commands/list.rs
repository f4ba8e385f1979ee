//! `playgate list`: playbooks, runbooks, groups, hosts and tags.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::job::Job;
use crate::analysis::preflight::{self, Surveyed};
use crate::analysis::ranges;
use crate::colour::BOLD;
use crate::config::Project;
use crate::config::inputs::Input;
use crate::console;
use crate::error::Result;
use crate::redact::MASK;
use crate::schedule::{self, Schedule, Unit};

/// `--json`. Scripts read it: add fields, never rename or remove one.
#[derive(Serialize)]
struct Listing {
    schema: u32,
    environment: Option<String>,
    environments: Vec<String>,
    playbooks: Vec<Entry>,
    /// Null, like each `hosts` and `tags`, where Ansible could not be asked.
    groups: Option<BTreeMap<String, BTreeSet<String>>>,
}

#[derive(Serialize)]
struct Entry {
    id: String,
    path: String,
    description: Option<String>,
    converge: bool,
    required: bool,
    groups: Vec<String>,
    inputs: IndexMap<String, Input>,
    hosts: Option<Vec<String>>,
    tags: Option<Vec<String>>,
}

pub async fn run(job: &Job, id: Option<&str>, json: bool) -> Result<u8> {
    let config = job.config()?;
    let environments: Vec<String> =
        config.environments().into_iter().filter_map(|project| project.environment).collect();
    // Any environment will do to show the library, and the listing says which it is.
    let named = job
        .flags
        .env
        .as_deref()
        .or(environments.first().filter(|_| config.top_level().is_none()).map(String::as_str));
    let project: Project = config.select(named)?;
    let mut schedule = Schedule { narrowing: job.narrowing()?, ..Schedule::everything(&project) };
    if let Some(id) = id {
        schedule::find(&project, id)?;
        schedule.units.retain(|unit| unit.id == id);
    }
    let mut session = job.session(&config, &project)?;
    let surveyed = job.look(&mut session, &schedule, false).await;
    session.supervisor.finish().await;
    let surveyed = match surveyed {
        Err(error) if error.is_cancel() => return Err(error),
        Err(error) => {
            console::eprint(&format!(
                "warning: hosts and tags are not shown: {}\n",
                console::inert(&error.message)
            ));
            None
        }
        Ok(surveyed) => Some(surveyed),
    };
    let groups = surveyed.as_ref().map(|all| {
        let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (name, hosts) in all
            .iter()
            .flat_map(|one| &one.inventory.groups)
            .filter(|(name, hosts)| *name != "ungrouped" || !hosts.is_empty())
        {
            groups.entry(name.clone()).or_default().extend(hosts.iter().cloned());
        }
        groups
    });
    let playbooks = schedule
        .units
        .iter()
        .enumerate()
        .map(|(at, unit)| entry(&schedule, unit, surveyed.as_ref().map(|all| &all[at])))
        .collect();
    let listing =
        Listing { schema: 1, environment: project.environment.clone(), environments, playbooks, groups };
    if json {
        return super::print_json(&listing);
    }
    show(job, &listing, id.is_none());
    Ok(0)
}

fn entry(schedule: &Schedule, unit: &Unit, surveyed: Option<&Surveyed>) -> Entry {
    let (playbook, readable) = (&unit.playbook, surveyed.filter(|one| one.outline.error.is_none()));
    let shown = |input: Input| Input {
        default: input.default.map(|text| if input.secret { MASK.into() } else { text }),
        ..input
    };
    Entry {
        id: unit.id.clone(),
        path: playbook.path.value.clone(),
        description: playbook.description.clone(),
        converge: playbook.converge,
        required: playbook.required != Some(false),
        groups: unit.groups(),
        inputs: playbook
            .inputs
            .iter()
            .map(|(name, input)| (name.0.clone(), shown(input.value.clone().unwrap_or_default())))
            .collect(),
        hosts: readable
            .map(|one| preflight::targets(schedule, unit, one).hosts().into_iter().cloned().collect()),
        tags: readable.map(|one| one.tags().into_iter().filter(|tag| *tag != "always").cloned().collect()),
    }
}

fn show(job: &Job, listing: &Listing, with_groups: bool) {
    let say = |text: String| job.console.say(&text, None);
    let hosts = |hosts: &[&String]| {
        format!("{} ({})", ranges::compress(hosts).join(", "), hosts.len()).trim().to_owned()
    };
    if !listing.environments.is_empty() {
        say(format!(
            "Environments: {} (showing {})\n",
            listing.environments.join(", "),
            listing.environment.as_deref().unwrap_or("the top level")
        ));
    }
    for (title, converge) in [("Converge set, in order", true), ("Runbooks", false)] {
        for (at, entry) in listing.playbooks.iter().filter(|entry| entry.converge == converge).enumerate() {
            if at == 0 {
                job.console.say(title, Some(BOLD));
            }
            let optional = if entry.required { "" } else { ", not required" };
            say(format!(
                "  {} ({}{optional})  {}",
                entry.id,
                entry.path,
                entry.description.as_deref().unwrap_or_default()
            )
            .trim_end()
            .into());
            entry.hosts.iter().for_each(|all| say(format!("      hosts  {}", hosts(&Vec::from_iter(all)))));
            entry
                .tags
                .iter()
                .filter(|tags| !tags.is_empty())
                .for_each(|tags| say(format!("      tags   {}", tags.join(", "))));
            entry
                .inputs
                .iter()
                .for_each(|(name, input)| say(format!("      input  {name}: {}", describe(input))));
        }
    }
    if let Some(groups) = listing.groups.as_ref().filter(|_| with_groups) {
        job.console.say("Groups", Some(BOLD));
        let width = groups.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        groups
            .iter()
            .for_each(|(name, members)| say(format!("  {name:width$}  {}", hosts(&Vec::from_iter(members)))));
    }
}

fn describe(input: &Input) -> String {
    let traits = [
        Some(format!("{:?}", input.kind).to_lowercase()),
        (input.required && input.default.is_none()).then(|| "required".into()),
        input.secret.then(|| "secret".into()),
        (!input.choices.is_empty()).then(|| format!("one of {}", input.choices.join(" | "))),
        input.default.as_ref().map(|default| format!("default {default}")),
    ];
    let traits: Vec<String> = traits.into_iter().flatten().collect();
    traits.join(", ") + &input.description.as_ref().map_or(String::new(), |text| format!(". {text}"))
}
