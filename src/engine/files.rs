//! Whether the files that a schedule names are there.

use std::path::PathBuf;

use crate::bundle;
use crate::config::{Hosts, Project};
use crate::error::{Error, Result};
use crate::select::Unit;

pub fn check<'a>(project: &Project, units: impl Iterator<Item = &'a Unit>) -> Result<()> {
    let missing: Vec<Error> = units.flat_map(|unit| missing(project, unit)).collect();
    let messages: indexmap::IndexSet<&str> = missing.iter().map(|error| error.message.as_str()).collect();
    let message = Vec::from_iter(messages).join("\n");
    missing.iter().map(|error| error.code).max().map_or(Ok(()), |code| Err(Error { code, message }))
}

/// An error for each file that the unit names and lacks. A bundle that is not unpacked is not checked.
pub fn missing(project: &Project, unit: &Unit) -> Vec<Error> {
    let (playbook, workspace) = (&unit.playbook, &unit.workspace);
    if playbook.bundle.is_some() && workspace.bundle.is_none() {
        return Vec::new();
    }
    let absent = |line: u64, what: &str, path: &str, place: PathBuf| {
        let text = match line {
            0 if is_empty(project) => format!(
                "{} is empty, and there is no `{path}`. Name your playbooks in it, or delete it and run `playgate init`.",
                project.config_name
            ),
            0 => format!(
                "there is no `{path}`, and no {} names other playbooks. Run `playgate init`.",
                project.config_name
            ),
            _ => format!(
                "{}: the {what} `{path}` does not exist. Paths are relative to this file.",
                project.place(line)
            ),
        };
        (!place.exists()).then_some(text)
    };
    let named = |line, what, path: &String| absent(line, what, path, bundle::find(project, workspace, path));
    let path = &playbook.path;
    let in_collection = !path.contains('/')
        && path.matches('.').count() >= 2
        && !path.ends_with(".yml")
        && !path.ends_with(".yaml");
    let own = match &workspace.bundle {
        _ if in_collection || unit.builtin.is_some() => None,
        None => absent(path.line, "playbook", path, project.resolve(path)),
        Some(bundle) => (!workspace.root.join(&path.value).is_file()).then(|| {
            format!(
                "the bundle `{}` has no `{}`. It holds {}.",
                bundle.source,
                path.value,
                bundle::contents(&workspace.root)
            )
        }),
    };
    let mut errors = Vec::from_iter(own.map(Error::usage));
    for (what, files) in
        [("variables file", &playbook.vars_files), ("requirements file", &project.settings.requirements)]
    {
        let absent = files.iter().flat_map(|all| all.iter().filter_map(|file| named(all.line, what, file)));
        errors.extend(absent.map(Error::usage));
    }
    match project.hosts(playbook).filter(|_| !unit.late) {
        Some(Hosts::Inventory(sources)) => {
            // With a comma, it is a list of hosts.
            let paths = sources.iter().filter(|source| !source.contains(','));
            errors.extend(
                paths.filter_map(|source| named(sources.line, "inventory", source)).map(Error::failed),
            );
        }
        Some(Hosts::TargetsFrom(from)) => {
            errors.extend(named(from.line, "file of targets", &from.file).map(Error::failed))
        }
        _ => {}
    }
    errors
}

/// Whether the config file exists and has nothing but comments.
fn is_empty(project: &Project) -> bool {
    let is_blank = |line: &str| line.split('#').next().is_none_or(|code| ["", "---"].contains(&code.trim()));
    std::fs::read_to_string(project.config_file()).is_ok_and(|text| text.lines().all(is_blank))
}
