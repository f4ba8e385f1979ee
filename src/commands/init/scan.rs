//! Guesses, from the names and the shapes of its files, what an Ansible repository holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::ansible::usual_requirement_files;
use crate::select::affected::lexical;

const MAIN_PLAYBOOKS: [&str; 4] = ["site", "main", "playbook", "all"];
const PLAYBOOK_FOLDERS: [&str; 3] = ["playbooks", "runbooks", "plays"];
/// Folders that have no playbook of the project's own.
const OTHER_FOLDERS: &str = "roles collections ansible_collections galaxy_roles vendor molecule group_vars host_vars \
    files templates node_modules venv target playgate-out";
/// GitLab takes 150 includes, and each runbook is one for each environment.
const MAX_RUNBOOKS: usize = 120;
const INVENTORIES: [&str; 6] = ["inventory", "inventories", "hosts", "production", "prod", "staging"];
const PRODUCTION: [&str; 4] = ["production", "prod", "prd", "live"];

pub struct Found {
    /// Path, and whether it is the converge set.
    pub playbooks: Vec<(String, bool)>,
    /// Name and path. With several, the one that looks like production comes first.
    pub inventories: Vec<(String, String)>,
    /// The playbooks that are not offered, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// The Galaxy files, if one of them is in no usual place.
    pub requirements: Vec<String>,
    pub config_names_inventory: bool,
    pub uses_vault: bool,
}

pub fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(path)
}

pub fn is_production(name: &str) -> bool {
    PRODUCTION.contains(&name)
}

/// The visible entries of a folder, as sorted paths from the root.
fn entries(root: &Path, folder: &str) -> Vec<String> {
    let names = std::fs::read_dir(root.join(folder))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut paths: Vec<String> = names
        .filter(|name| !name.starts_with('.'))
        .map(|name| Path::new(folder).join(name).to_string_lossy().into())
        .collect();
    paths.sort();
    paths
}

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&crate::workflow::invocation::read_bounded(path).unwrap_or_default()).into()
}

/// A file that does not parse may still count as a playbook, for `validate` to explain.
fn is_playbook(text: &str) -> bool {
    let starts_play = |key: &str| key == "hosts" || key.ends_with("import_playbook");
    match serde_saphyr::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
        Ok(data) => data
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .flat_map(|play| play.keys())
            .any(|key| starts_play(key)),
        Err(_) => text
            .lines()
            .filter_map(|line| line.strip_prefix(['-', ' '])?.strip_prefix(' ')?.split_once(':'))
            .any(|(key, _)| starts_play(key)),
    }
}

/// A collection's own `galaxy.yml` is no requirements file.
fn is_requirements(text: &str) -> bool {
    let data: Value = serde_saphyr::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let is_entry = |entry: &Value| {
        entry.is_string()
            || entry.as_object().is_some_and(|fields| {
                fields.keys().all(|key| {
                    ["name", "src", "version", "scm", "source", "type", "signatures"].contains(&key.as_str())
                })
            })
    };
    let lists = [&data, &data["roles"], &data["collections"]].into_iter().filter_map(Value::as_array);
    lists.filter(|list| !list.is_empty()).any(|list| list.iter().all(is_entry))
}

fn yaml_files(root: &Path, folder: &str, depth: u8) -> Vec<String> {
    let inside = |path: String| match root.join(&path) {
        dir if dir.is_dir() => {
            let is_own = !dir.is_symlink()
                && !OTHER_FOLDERS.split(' ').any(|name| dir.ends_with(name))
                && !dir.join("pyvenv.cfg").exists();
            if is_own && depth > 0 { yaml_files(root, &path, depth - 1) } else { Vec::new() }
        }
        _ => Vec::from_iter((path.ends_with(".yml") || path.ends_with(".yaml")).then_some(path)),
    };
    entries(root, folder).into_iter().flat_map(inside).collect()
}

/// The playbooks that this one imports, as paths from the root.
fn imports<'a>(path: &'a str, text: &'a str) -> impl Iterator<Item = PathBuf> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let named = lines.filter_map(|line| line.split_once("import_playbook:")?.1.split(" #").next());
    named.map(move |name| {
        lexical(&Path::new(path).with_file_name(name.trim_matches([' ', '"', '\'', '}', '\r'])))
    })
}

pub fn project(root: &Path) -> Found {
    let mut files =
        Vec::from_iter(yaml_files(root, "", 6).into_iter().map(|path| (text(&root.join(&path)), path)));
    files.sort_by_key(|(_, path)| path.matches('/').count());
    let (all, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|(text, _)| is_playbook(text));
    let mut inventories = inventories(root);
    inventories.retain(|(_, path)| all.iter().all(|(_, playbook)| playbook != path));
    inventories.sort_by_key(|(name, _)| !is_production(name));

    let imported = BTreeSet::from_iter(all.iter().flat_map(|(text, path)| imports(path, text)));
    let is_in_place =
        |path: &&String| path.split_once('/').is_none_or(|(folder, _)| PLAYBOOK_FOLDERS.contains(&folder));
    let near = Vec::from_iter(
        all.iter().map(|(_, path)| path).filter(is_in_place).filter(|path| path.matches('/').count() <= 1),
    );
    // Without a usual name, nothing is guessed into the set that runs on every merge.
    let main = MAIN_PLAYBOOKS.iter().find_map(|name| near.iter().copied().find(|path| stem(path) == *name));
    let main = main.or(near.first().copied().filter(|path| all.len() == 1 && !path.starts_with("runbooks")));
    let (mut playbooks, mut left_out) = (Vec::from_iter(main.map(|path| (path.clone(), true))), Vec::new());
    for path in all.iter().map(|(_, path)| path).filter(|path| Some(*path) != main) {
        match path {
            _ if imported.contains(Path::new(path)) => {
                left_out.push((path.clone(), "another playbook imports it"))
            }
            _ if !is_in_place(&path) => left_out.push((path.clone(), "it is in no folder of playbooks")),
            _ if playbooks.len() * inventories.len().max(1) >= MAX_RUNBOOKS => {
                left_out.push((path.clone(), "a pipeline can offer only so many"))
            }
            _ => playbooks.push((path.clone(), false)),
        }
    }

    let is_named_so = |path: &str| ["galaxy", "requirements"].iter().any(|word| stem(path).contains(word));
    let unusual = others
        .iter()
        .filter(|(text, path)| path.matches('/').count() <= 1 && is_named_so(path) && is_requirements(text));
    let usual = usual_requirement_files(root);
    let unusual = Vec::from_iter(unusual.map(|(_, path)| path.clone()).filter(|path| !usual.contains(path)));
    Found {
        playbooks,
        left_out,
        requirements: if unusual.is_empty() { unusual } else { [usual, unusual].concat() },
        inventories,
        config_names_inventory: text(&root.join("ansible.cfg"))
            .lines()
            .any(|line| line.split(['=', ':']).next().is_some_and(|key| key.trim() == "inventory")),
        uses_vault: has_vault(root),
    }
}

fn inventories(root: &Path) -> Vec<(String, String)> {
    let is_source = |path: &String| !["group_vars", "host_vars", "README"].contains(&stem(path));
    let is_stage = |path: &String| {
        is_production(stem(path))
            || ["staging", "stage", "dev", "development", "test", "qa"].contains(&stem(path))
    };
    let mut found = Vec::new();
    for path in entries(root, "").into_iter().filter(|path| INVENTORIES.contains(&stem(path))) {
        let inside: Vec<String> = entries(root, &path).into_iter().filter(is_source).collect();
        // A folder is one inventory, unless it holds one for each stage: those must never be merged.
        if inside.iter().any(is_stage) || (path == "inventories" && !inside.is_empty()) {
            found.extend(inside);
        } else {
            found.push(path);
        }
    }
    found.into_iter().map(|path| (stem(&path).into(), path)).collect()
}

pub fn has_vault(root: &Path) -> bool {
    contains_vault(root, "", 6)
}

fn contains_vault(root: &Path, folder: &str, depth: u8) -> bool {
    let foreign =
        |path: &String| ["ansible_collections", "node_modules", "venv", "target"].contains(&stem(path));
    entries(root, folder).iter().any(|path| match root.join(path) {
        file if file.is_file() => {
            let text = text(&file);
            text.starts_with("$ANSIBLE_VAULT;")
                || (text.contains("!vault")
                    && text.lines().any(|line| line.trim_start().starts_with("$ANSIBLE_VAULT;")))
        }
        dir => depth > 0 && !dir.is_symlink() && !foreign(path) && contains_vault(root, path, depth - 1),
    })
}
