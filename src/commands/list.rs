//! `playgate list`: playbooks, runbooks, groups, hosts and tags.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

use crate::config::inputs::Input;
use crate::config::{Hosts, Project};
use crate::error::Result;
use crate::redact::{MASK, Redactor};
use crate::select::{self, Schedule, Surveyed, Unit, playbooks};
use crate::system::colour::BOLD;
use crate::system::console;
use crate::text::{count, ranges};
use crate::workflow::invocation::{Invocation, read_bounded};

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
    on: Vec<String>,
    /// Where there are any, `path` is empty.
    steps: Vec<Step>,
    /// For a discovered runbook.
    marker: Option<MarkerFile>,
}

#[derive(Serialize)]
struct Step {
    id: String,
    path: String,
    inventory: Vec<String>,
    /// Null until its inventory exists.
    hosts: Option<Vec<String>>,
    accept_new_host_keys: bool,
}

#[derive(Serialize)]
struct MarkerFile {
    path: String,
    content: String,
}

const MAX_MARKER: usize = 64 << 10;

pub async fn run(invocation: &Invocation, id: Option<&str>, json: bool) -> Result<u8> {
    let config = invocation.config()?;
    let environments: Vec<String> =
        config.environments().into_iter().filter_map(|project| project.environment).collect();
    // Any environment will do to show the library, and the listing says which it is.
    let first = environments.first().filter(|_| config.top_level().is_none());
    let project: Project = config.select(invocation.flags.env.as_ref().or(first).map(String::as_str))?;
    let mut schedule = Schedule { filter: invocation.filter()?, ..Schedule::everything(&project) };
    if let Some(id) = id {
        playbooks::find(&project, id)?;
        schedule.units.retain(|unit| unit.owner == id);
    }
    let mut session = invocation.session(&config, &project)?;
    let surveyed = invocation.look(&mut session, &schedule, false).await;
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
        Ok((ready, surveyed)) => {
            schedule = ready;
            Some(surveyed)
        }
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
    let seen = |at: usize| {
        Some(&surveyed.as_ref()?[at])
            .filter(|one| one.outline.error.is_none() && schedule.units[at].workspace.is_ready())
    };
    let units: Vec<_> = schedule
        .units
        .iter()
        .enumerate()
        .map(|(at, unit)| (unit, seen(at)))
        .filter(|(unit, _)| !unit.is_check_or_undo())
        .collect();
    let playbooks = units
        .chunk_by(|a, b| a.0.owner == b.0.owner)
        .map(|family| entry(&schedule, family, &session.log.redactor))
        .collect();
    for why in &project.settings.discovered.passed_over {
        console::eprint(&format!("note: {}\n", console::inert(why)));
    }
    let listing =
        Listing { schema: 1, environment: project.environment.clone(), environments, playbooks, groups };
    if json {
        return super::print_json(&listing);
    }
    show(invocation, &listing, id.is_none());
    Ok(0)
}

/// `units` are those of one playbook, each with its survey if that could be made.
fn entry(schedule: &Schedule, units: &[(&Unit, Option<&Surveyed>)], redactor: &Redactor) -> Entry {
    let (project, id) = (&schedule.project, &units[0].0.owner);
    let playbook = &project.playbooks[id.as_str()];
    let hosts = |(unit, one): &(&Unit, Option<&Surveyed>)| {
        let one = one.filter(|_| unit.awaits.is_none())?;
        Some(select::targets(schedule, unit, one).hosts().into_iter().cloned().collect::<Vec<_>>())
    };
    let tags = |(_, one): &(&Unit, Option<&Surveyed>)| {
        Some(one.as_ref()?.tags().into_iter().filter(|tag| *tag != "always").cloned().collect())
    };
    let union = |each: Vec<Vec<String>>| {
        (!each.is_empty()).then(|| Vec::from_iter(BTreeSet::from_iter(each.concat())))
    };
    let step = |step @ (unit, _): &(&Unit, Option<&Surveyed>)| Step {
        id: unit.id.clone(),
        path: unit.playbook.path.value.clone(),
        inventory: match project.hosts(&unit.playbook) {
            Some(Hosts::Inventory(sources)) => sources.to_vec(),
            Some(Hosts::TargetsFrom(from)) => vec![from.file.clone()],
            _ => Vec::new(),
        },
        hosts: hosts(step),
        accept_new_host_keys: unit.accepts_new_host_keys,
    };
    let marker = |path: &String| {
        let content = read_bounded(&project.resolve(path))
            .map_or_else(|cause| cause.to_string(), |bytes| String::from_utf8_lossy(&bytes).into());
        MarkerFile { path: path.clone(), content: redactor.text(&content, MAX_MARKER) }
    };
    let shown = |input: Input| Input {
        default: input.default.map(|text| if input.secret { MASK.into() } else { text }),
        ..input
    };
    Entry {
        id: id.clone(),
        path: playbook.path.value.clone(),
        description: playbook.description.clone(),
        converge: playbook.converge,
        required: playbook.required != Some(false),
        groups: playbook.group_names(),
        inputs: playbook
            .inputs
            .iter()
            .map(|(name, input)| (name.0.clone(), shown(input.value.clone().unwrap_or_default())))
            .collect(),
        hosts: union(units.iter().filter_map(hosts).collect()),
        tags: union(units.iter().filter_map(tags).collect()),
        on: playbook.events(),
        steps: units.iter().filter(|(unit, _)| unit.is_step()).map(step).collect(),
        marker: project.settings.discovered.marker_files.get(id).map(marker),
    }
}

fn show(invocation: &Invocation, listing: &Listing, all: bool) {
    let say = |text: String| invocation.console.say(&text, None);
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
                invocation.console.say(title, Some(BOLD));
            }
            let optional = if entry.required { "" } else { ", not required" };
            let path = if entry.steps.is_empty() { &entry.path } else { &count(entry.steps.len(), "step") };
            let description = entry.description.as_deref().unwrap_or_default();
            say(format!("  {} ({path}{optional})  {description}", entry.id).trim_end().into());
            entry.hosts.iter().for_each(|own| say(format!("      hosts  {}", hosts(&Vec::from_iter(own)))));
            if let Some(tags) = entry.tags.as_ref().filter(|tags| !tags.is_empty()) {
                say(format!("      tags   {}", tags.join(", ")));
            }
            for (name, input) in &entry.inputs {
                say(format!("      input  {name}: {}", describe(input)));
            }
            if !entry.on.is_empty() {
                say(format!("      on     {}", entry.on.join(", ")));
            }
            if !all {
                details(entry).into_iter().for_each(say);
            }
        }
    }
    if let Some(groups) = listing.groups.as_ref().filter(|_| all) {
        invocation.console.say("Groups", Some(BOLD));
        let width = groups.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        groups
            .iter()
            .for_each(|(name, members)| say(format!("  {name:width$}  {}", hosts(&Vec::from_iter(members)))));
    }
}

fn details(entry: &Entry) -> Vec<String> {
    let step = |(at, step): (usize, &Step)| {
        let hosts = step.hosts.as_ref().map_or("hosts not known yet".into(), |hosts| ranges::summary(hosts));
        let inventory = if step.inventory.is_empty() {
            String::new()
        } else {
            format!(" from {}", step.inventory.join(", "))
        };
        let trust = if step.accept_new_host_keys { ", accepting new host keys" } else { "" };
        format!("      step   {}. {} on {hosts}{inventory}{trust}", at + 1, step.path)
    };
    let marker = entry.marker.iter().map(|MarkerFile { path, content }| {
        format!("      {path}:\n        {}", content.replace('\n', "\n        "))
    });
    entry.steps.iter().enumerate().map(step).chain(marker).collect()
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
