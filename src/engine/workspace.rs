//! Gives each unit its place to run: its tree, image, requirements and inventory.

use std::collections::HashMap;

use secrecy::ExposeSecret;

use super::{files, vars_from};
use crate::ansible::{Session, Trust};
use crate::bundle;
use crate::config::{Hosts, Project, data, targets};
use crate::error::{Error, Result, exit};
use crate::report::artifacts;
use crate::secrets;
use crate::select::{Purpose, Schedule, Unit, Workspace};
use crate::text::fingerprint;

pub fn bundles(session: &Session) -> bundle::Cache {
    bundle::Cache(session.cache.join("bundles"))
}

/// Whether this bundle was applied before. Where a request may have written the cache, only a sealed note counts.
pub fn was_applied(session: &Session, playbook: &str, sha256: &str) -> bool {
    match (session.trust, session.access.seal()) {
        (Trust::Cache | Trust::Pinned, _) => bundles(session).was_applied(playbook, sha256, None),
        (Trust::Nothing, seal) => seal.is_some() && bundles(session).was_applied(playbook, sha256, seal),
    }
}

/// Gives each unit its workspace. Any problem stops the run before its first playbook.
pub async fn ready(session: &mut Session, schedule: &Schedule) -> Result<Schedule> {
    let (project, mut units) = (&schedule.project, schedule.units.clone());
    for family in units.chunk_by_mut(|a, b| a.owner == b.owner) {
        // What a plan leaves out may need secrets and files that only an apply has.
        let wanted = |unit: &Unit| {
            let own = &unit.playbook;
            !schedule.leaves_out(unit)
                || schedule.purpose == Purpose::Look
                || (own.bundle.is_none() && own.image.is_none() && !unit.takes_from_elsewhere(project))
        };
        let Some(first) = family.iter().filter(|unit| wanted(unit)).min_by_key(|unit| unit.builtin.is_some())
        else {
            continue;
        };
        match tree(session, project, first).await {
            Ok(workspace) => family
                .iter_mut()
                .filter(|unit| wanted(unit))
                .for_each(|unit| unit.workspace = workspace.clone()),
            Err(error) if error.code == exit::CANNOT_RUN && schedule.purpose == Purpose::Look => {
                family
                    .iter_mut()
                    .for_each(|unit| unit.awaits = Some(error.message.trim_end_matches('.').into()));
            }
            Err(error) => return Err(error),
        }
    }
    files::check(project, units.iter().filter(|unit| unit.workspace.is_ready()))?;

    let mut installed = HashMap::new();
    for unit in units.iter_mut().filter(|unit| unit.workspace.is_ready()) {
        match project.image(&unit.playbook) {
            Some(reference) => unit.workspace.image = Some(session.image(reference).await?),
            None => session.start_agent().await?,
        }
        if !installed.contains_key(&unit.workspace) {
            let requirements = session.install_requirements(project, &unit.workspace).await?;
            installed.insert(unit.workspace.clone(), requirements);
        }
        let (requirements, content) = installed[&unit.workspace].clone().unzip();
        unit.workspace.requirements = content.flatten();
        let own = unit.workspace.bundle.as_ref().map(|_| unit.workspace.root.clone());
        unit.workspace.libraries = own.into_iter().chain(requirements).collect();
        match find_hosts(session, project, unit) {
            // What an earlier run left there, this one may be about to replace.
            Err(error) if unit.late && schedule.purpose != Purpose::Look => {
                await_hosts(session, unit, error.message)?
            }
            found => found?,
        }
        if !unit.late {
            let nothing = vars_from::Earlier { playbooks: &[], outputs: &Default::default() };
            let fed = vars_from::feed(session, schedule, unit, nothing)?;
            fed.map_or(Ok(()), |lack| {
                Err(Error::usage(format!("`{}` cannot run: {lack}. Check `vars_from`.", unit.id)))
            })?;
        }
    }
    Ok(schedule.with(units))
}

async fn tree(session: &mut Session, project: &Project, unit: &Unit) -> Result<Workspace> {
    let Some(source) = &unit.playbook.bundle else {
        return Ok(Workspace { root: project.root.clone(), ..Workspace::default() });
    };
    let read = |token| secrets::read(token, "the bundle's token", &project.root, session.job());
    let token = source.token.as_ref().map(read).transpose()?;
    let token = token.as_ref().map(ExposeSecret::expose_secret);
    token.iter().for_each(|token| session.log.redactor.learn(token));
    let (archive, bundle) = session
        .supervisor
        .signals()
        .unless_stopped(bundles(session).fetch(source, project, session.job(), token))
        .await?;
    let into = session.supervisor.dir().join("bundles").join(&bundle.sha256[..16]);
    let root = bundle::open(archive, &bundle, &into, &unit.playbook.path)?;
    Ok(Workspace { root, bundle: Some(bundle), ..Workspace::default() })
}

/// Sets the unit's inventory, as the files stand now.
pub fn find_hosts(session: &mut Session, project: &Project, unit: &mut Unit) -> Result<()> {
    let (hosts, workspace) = (project.hosts(&unit.playbook), &unit.workspace);
    let files: Vec<&String> = match hosts {
        Some(Hosts::Inventory(sources)) => sources.iter().filter(|source| !source.contains(',')).collect(),
        Some(Hosts::TargetsFrom(from)) => vec![&from.file],
        _ => Vec::new(),
    };
    if let Some(absent) = files.iter().find(|file| !bundle::find(project, workspace, file).exists()) {
        let lack = format!("`{absent}` does not exist yet");
        return await_hosts(session, unit, lack);
    }
    let inventory = match hosts {
        None => Vec::new(),
        Some(Hosts::Inventory(sources)) => {
            let seen_from_site = |source: &String| match workspace.bundle.is_some() && !source.contains(',') {
                true => bundle::find(project, workspace, source).to_string_lossy().into(),
                false => source.clone(),
            };
            sources.iter().map(seen_from_site).collect()
        }
        Some(Hosts::Targets(listed)) => write(session, &targets::inventory(listed).map_err(Error::usage)?)?,
        Some(Hosts::TargetsFrom(from)) => {
            let document = artifacts::json(&bundle::find(project, workspace, &from.file), &from.file)?;
            let output = from.key.as_ref().and_then(|key| document.get(key.split('.').next()?));
            if output.and_then(data::tofu_output).is_some_and(|(_, sensitive)| sensitive) {
                session.log.warn(format!(
                    "the targets in `{}` are marked sensitive, but their names and labels are not masked.",
                    from.file
                ));
            }
            let inventory = targets::from_json(&document, from.key.as_deref())
                .and_then(|found| targets::inventory(&found));
            let placed =
                |why| Error::usage(format!("{}: in `{}`, {why}", project.place(from.line), from.file));
            write(session, &inventory.map_err(placed)?)?
        }
    };
    (unit.workspace.inventory, unit.awaits) = (inventory, None);
    Ok(())
}

/// Gives the unit an empty inventory until its own exists, so that its playbook can still be read.
fn await_hosts(session: &Session, unit: &mut Unit, lack: String) -> Result<()> {
    (unit.workspace.inventory, unit.awaits) =
        (write(session, &serde_json::json!({"all": {"hosts": {}}}))?, Some(lack));
    Ok(())
}

fn write(session: &Session, inventory: &serde_json::Value) -> Result<Vec<String>> {
    let text = inventory.to_string();
    let file = session.supervisor.write_private(format!("targets/{}.json", fingerprint([&text])), text)?;
    Ok(vec![file.to_string_lossy().into()])
}
