//! Looks for the folders that `discover` describes, and adds their runbooks to the config.

use std::path::Path;

use super::discover::{Discover, Discovered};
use super::file::Settings;
use super::values::Pattern;
use crate::text::names;

/// Returns what is wrong. A playbook that the config declares itself wins over a discovered one.
pub fn expand(root: &Path, settings: &mut Settings) -> Vec<(u64, String)> {
    let Some(rules) = settings.discover.clone() else { return Vec::new() };
    let (mut problems, mut discovered) = (Vec::new(), Discovered::default());
    let default =
        || if root.join("site.yml").exists() { Settings::default_playbooks() } else { Default::default() };
    let playbooks = settings.playbooks.get_or_insert_with(default);
    let declared = playbooks.len();
    for rule in rules.iter() {
        let mut refuse = |text| problems.push((rules.line, text));
        for dir in folders(root, &rule.glob).map_err(|why| refuse(format!("{why}."))).unwrap_or_default() {
            let runbooks = match lacking(root, &dir, rule) {
                missing if missing.is_empty() => rule.runbooks_of(&dir),
                missing if missing.len() == rule.markers.len() => continue,
                missing => Err(format!("it has no {}", names(missing))),
            };
            let passed_over = |why| discovered.passed_over.push(format!("`{dir}` has no runbooks: {why}."));
            for (id, playbook) in runbooks.map_err(passed_over).unwrap_or_default() {
                match playbooks.get_index_of(&id) {
                    Some(at) if at < declared => continue,
                    Some(_) => refuse(format!(
                        "`{dir}` and another folder both make a runbook `{}`. Put `{{name}}` in its name, or rename a folder.",
                        id.0
                    )),
                    None => {}
                }
                discovered
                    .marker_files
                    .extend(rule.markers.first().map(|file| (id.0.clone(), format!("{dir}/{file}"))));
                playbooks.insert(id, playbook);
            }
        }
    }
    settings.discovered = discovered.into();
    problems
}

fn lacking<'a>(root: &Path, dir: &str, rule: &'a Discover) -> Vec<&'a String> {
    rule.markers.iter().filter(|file| !root.join(dir).join(file).is_file()).collect()
}

/// The folders that match, by name. As in a shell, `*` stays within one folder and leaves out hidden ones.
fn folders(root: &Path, glob: &str) -> Result<Vec<String>, String> {
    let mut found = vec![String::new()];
    for part in glob.trim_end_matches('/').split('/') {
        if part == "**" {
            return Err("`glob` cannot hold `**`. Write a `*` for each level".into());
        }
        let pattern = Pattern::try_from(part.to_owned())?;
        let inside = |parent: &String| -> Vec<String> {
            let entries = std::fs::read_dir(root.join(parent)).into_iter().flatten().flatten();
            let matching = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
            let matching = matching.filter(|name| !name.starts_with('.') && pattern.matches(name));
            let names =
                if part.contains(['*', '?', '[', '{']) { matching.collect() } else { vec![part.into()] };
            names
                .iter()
                .map(|name| format!("{parent}{name}/"))
                .filter(|dir| root.join(dir).is_dir())
                .collect()
        };
        found = found.iter().flat_map(inside).collect();
    }
    found.iter_mut().for_each(|dir| _ = dir.pop());
    found.sort();
    Ok(found)
}
