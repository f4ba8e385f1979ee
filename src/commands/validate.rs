//! `playgate validate`: every problem that can be found without a host, at once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::known_hosts;
use crate::ansible::Session;
use crate::config::values::SecretFrom;
use crate::config::{Config, Project};
use crate::engine::files;
use crate::error::{Result, exit};
use crate::model::report::Mode;
use crate::publish;
use crate::select::{self, CliFilter, Schedule, Surveyed, Unit, Workspace, preflight, waves};
use crate::system::colour::{GREEN, RED, YELLOW};
use crate::text::{count, names, ranges};
use crate::workflow::invocation::Invocation;

#[derive(Default)]
pub struct Findings {
    pub problems: IndexSet<String>,
    /// A problem for each address that `known_hosts` lacks.
    pub unknown_hosts: IndexSet<String>,
    /// What could not be checked here.
    pub notes: IndexSet<String>,
    /// Each vaulted file that there was a password for, and whether that opened it.
    pub vaults: BTreeMap<PathBuf, bool>,
    /// Why some hosts' keys were not looked up.
    pub unaddressed: Option<String>,
    /// The folder of each collection and role that runs outside an image or a bundle.
    pub used: BTreeMap<String, PathBuf>,
}

pub async fn run(invocation: &Invocation, lint: bool) -> Result<u8> {
    let (name, root, bytes) = invocation.config_file()?;
    let (config, problems) = Config::salvage(&name, root, &bytes);
    let mut found = Findings { problems: problems.into_iter().collect(), ..Findings::default() };
    let mut blocked = None;
    if let Some(config) = &config.map(|config| invocation.in_its_repository(config)) {
        let projects = invocation.projects(config)?;
        for project in &projects {
            let mut session = invocation.session(config, project)?;
            let checked = check(invocation, &mut session, project, lint, &mut found).await;
            session.supervisor.finish().await;
            match checked {
                Err(error) if error.is_cancel() => return Err(error),
                Err(error) if error.code == exit::CANNOT_RUN => blocked = Some(error),
                Err(error) => _ = found.problems.insert(error.message),
                Ok(()) => {}
            }
        }
    }
    found.problems.append(&mut found.unknown_hosts);
    found.notes.iter().for_each(|note| invocation.console.say(&format!("note: {note}"), Some(YELLOW)));
    found.problems.iter().for_each(|problem| invocation.console.say(&format!("error: {problem}"), Some(RED)));
    if found.problems.is_empty() {
        blocked.map_or(Ok(()), Err)?;
        invocation.console.say(&format!("{name} is valid."), Some(GREEN));
        return Ok(0);
    }
    blocked.iter().for_each(|error| {
        invocation.console.say(&format!("note: not everything was checked: {error}"), Some(YELLOW))
    });
    invocation.console.say(&count(found.problems.len(), "problem"), Some(RED));
    Ok(exit::USAGE)
}

pub async fn check(
    invocation: &Invocation,
    session: &mut Session,
    project: &Project,
    lint: bool,
    found: &mut Findings,
) -> Result<()> {
    found.notes.extend(project.settings.discovered.passed_over.iter().cloned());
    found.problems.extend(publish::templates(project).1.into_iter().map(|error| error.message));
    if project.playbooks.values().all(|playbook| !playbook.converge) {
        found.notes.extend(
            Schedule::converge(Mode::Plan, project, CliFilter::default()).err().map(|error| error.message),
        );
    }
    for secret in project.secrets() {
        match &secret.from {
            SecretFrom::Age { file, .. } if !project.resolve(file).is_file() => {
                found.problems.insert(format!(
                    "{}: the age file `{file}` does not exist. Create it with `playgate secret encrypt`.",
                    project.config_name
                ));
            }
            SecretFrom::File(file) if !project.resolve(file).is_file() => {
                _ = found
                    .notes
                    .insert(format!("the secret file `{file}` is not here; the job must provide it."))
            }
            _ => {}
        }
    }
    let trusted = session.access.known_hosts(project, &session.supervisor).unwrap_or_else(|error| {
        found.problems.insert(error.message);
        None
    });
    let mut schedule = Schedule::everything(project);
    schedule.units.retain(|unit| {
        let missing = files::missing(project, unit);
        found.problems.extend(missing.iter().map(|error| error.message.clone()));
        missing.is_empty()
    });
    let (schedule, mut surveyed) = invocation.look(session, &schedule, trusted.is_some()).await?;
    check_playbooks(&schedule, &surveyed, found);
    found.vaults.extend(surveyed.iter().flat_map(|one| one.inventory.vaults.clone()));
    for (unit, one) in schedule.units.iter().zip(&surveyed) {
        if unit.workspace.image.is_none() && unit.workspace.bundle.is_none() {
            let roles = one.outline.plays.iter().flat_map(|play| &play.roles);
            let roles =
                roles.filter(|role| !one.inventory.collections.values().any(|own| role.starts_with(own)));
            let named = roles.filter_map(|role| Some((role.file_name()?.to_str()?.into(), role.clone())));
            found.used.extend(named.chain(one.inventory.collections.clone()));
        }
    }
    if lint {
        check_style(session, &schedule, found).await?;
    }
    // The keys of hosts that a run creates cannot be known beforehand.
    let creates = |unit: &Unit| {
        schedule
            .units
            .iter()
            .any(|step| step.accepts_new_host_keys && step.workspace.inventory == unit.workspace.inventory)
    };
    let mut units = schedule.units.iter();
    surveyed.retain(|_| units.next().is_some_and(|unit| !creates(unit)));

    let Some(trusted) = trusted else { return Ok(()) };
    found.unaddressed = known_hosts::left_out(&surveyed);
    for (address, hosts) in known_hosts::addresses(session, &surveyed, &project.root).await? {
        let arguments = ["-F", &address.entry, "-f", &trusted.to_string_lossy()];
        let spec = session.spec("ssh-keygen", arguments, &project.root);
        if !session.supervisor.capture(spec).await?.0 {
            let file = project.ssh().and_then(|ssh| ssh.known_hosts.as_deref()).map_or("", String::as_str);
            let (hosts, scan) = (ranges::summary(&hosts), address.scan_arguments().join(" "));
            found.unknown_hosts.insert(format!(
                "{file} has no key for `{hosts}` ({}). Get it with `ssh-keyscan {scan}`, and verify it.",
                address.entry
            ));
        }
    }
    Ok(())
}

async fn check_style(session: &mut Session, schedule: &Schedule, found: &mut Findings) -> Result<()> {
    let mut by_workspace: IndexMap<Workspace, IndexSet<&str>> = IndexMap::new();
    for unit in schedule.units.iter().filter(|unit| {
        unit.builtin.is_none() && unit.workspace.root.join(&unit.playbook.path.value).is_file()
    }) {
        by_workspace
            .entry(Workspace { inventory: Vec::new(), ..unit.workspace.clone() })
            .or_default()
            .insert(&unit.playbook.path);
    }
    for (workspace, paths) in by_workspace {
        if !session.lint(&schedule.project, &workspace, &Vec::from_iter(paths.iter().copied())).await? {
            found
                .problems
                .insert(format!("ansible-lint has findings for {}. They are listed above.", names(paths)));
        }
    }
    Ok(())
}

fn check_playbooks(schedule: &Schedule, surveyed: &[Surveyed], found: &mut Findings) {
    let project = &schedule.project;
    let known: Vec<_> = schedule
        .units
        .iter()
        .zip(surveyed)
        .filter(|(unit, one)| unit.awaits.is_none() && one.outline.error.is_none())
        .collect();
    found.problems.extend(waves::problems(schedule, &known));
    for (unit, one) in schedule.units.iter().zip(surveyed) {
        let (id, place) = (&unit.id, project.place(unit.playbook.path.line));
        found.notes.extend(
            unit.awaits.iter().map(|lack| format!("not all of `{}` was checked: {lack}.", unit.owner)),
        );
        let unknown =
            if unit.awaits.is_some() { Vec::new() } else { preflight::unknown_groups(project, unit, one) };
        let certain = unknown.is_empty()
            && unit.awaits.is_none()
            && one.outline.plays.iter().all(|play| play.hosts.is_some())
            && !unit.playbook.allow_empty;
        found.problems.extend(
            unknown
                .into_iter()
                .chain(preflight::unanswered_prompts(unit, one).filter(|_| unit.playbook.vars_from.is_none()))
                .chain(preflight::certainly_misspelt(unit, one).filter(|_| unit.awaits.is_none()))
                .chain(preflight::mistyped_own_tag(unit, one)),
        );
        match &one.outline.error {
            Some(_) if one.outline.needs_secret => {
                _ = found.notes.insert(format!("`{id}` was not checked: it needs the vault password."))
            }
            Some(error) => {
                let is_absent = ["couldn't resolve", "was not found"].iter().any(|sign| error.contains(sign));
                let remedy = if is_absent {
                    "\nIf that is in a collection or on Galaxy, list it in requirements.yml."
                } else {
                    ""
                };
                found.problems.insert(format!("{place}: `{id}` does not load: {error}{remedy}"));
            }
            None if certain && select::targets(schedule, unit, one).hosts().is_empty() => {
                let patterns =
                    names(one.outline.plays.iter().map(|play| &play.pattern).collect::<BTreeSet<_>>());
                found.problems.insert(format!("{place}: no host matches {patterns} in `{id}`. Check `inventory`, or set `allow_empty: true`."));
            }
            None => {}
        }
    }
}
