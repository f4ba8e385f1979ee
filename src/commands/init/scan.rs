//! Guesses, from file names and first lines, what an Ansible repository holds.

use std::path::Path;

const MAIN_PLAYBOOKS: [&str; 4] = ["site", "main", "playbook", "all"];
const PLAYBOOK_FOLDERS: [&str; 4] = ["", "playbooks", "runbooks", "plays"];
const INVENTORIES: [&str; 6] = ["inventory", "inventories", "hosts", "production", "prod", "staging"];
const PRODUCTION: [&str; 4] = ["production", "prod", "prd", "live"];

pub struct Found {
    /// Path, and whether it is the converge set.
    pub playbooks: Vec<(String, bool)>,
    /// Name and path. With several, the one that looks like production comes first.
    pub inventories: Vec<(String, String)>,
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

fn is_playbook(text: &str) -> bool {
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', '%']) && !["", "---"].contains(line))
        .peekable();
    let starts_play = |line: &str| {
        ["hosts:", "import_playbook:", "ansible.builtin.import_playbook:"]
            .iter()
            .any(|key| line.trim_start_matches(['-', ' ', '{']).starts_with(key))
    };
    lines.peek().is_some_and(|line| line.starts_with('-')) && lines.any(starts_play)
}

pub fn project(root: &Path) -> Found {
    let yaml = PLAYBOOK_FOLDERS
        .iter()
        .flat_map(|folder| entries(root, folder))
        .filter(|path| path.ends_with(".yml") || path.ends_with(".yaml"));
    let all: Vec<(String, String)> =
        yaml.map(|path| (text(&root.join(&path)), path)).filter(|(text, _)| is_playbook(text)).collect();
    let imports: Vec<&str> = all
        .iter()
        .flat_map(|(text, _)| text.lines())
        .filter_map(|line| Some(stem(line.split_once("import_playbook:")?.1.trim())))
        .collect();
    let main = MAIN_PLAYBOOKS
        .iter()
        .find_map(|name| all.iter().map(|(_, path)| path).find(|path| stem(path) == *name));
    // Without a usual name, nothing is guessed into the set that runs on every merge.
    let main = main
        .or(all.first().map(|(_, path)| path).filter(|path| all.len() == 1 && !path.starts_with("runbooks")));
    let listed =
        all.iter().map(|(_, path)| path).filter(|path| Some(*path) == main || !imports.contains(&stem(path)));
    let mut playbooks: Vec<(String, bool)> = listed.map(|path| (path.clone(), Some(path) == main)).collect();
    playbooks.sort_by_key(|(_, converge)| !converge);

    let config = text(&root.join("ansible.cfg"));
    let mut inventories: Vec<(String, String)> = inventories(root)
        .into_iter()
        .filter(|(_, path)| all.iter().all(|(_, playbook)| playbook != path))
        .collect();
    inventories.sort_by_key(|(name, _)| !is_production(name));
    Found {
        playbooks,
        inventories,
        config_names_inventory: config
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
    holds_vault(root, "", 6)
}

fn holds_vault(root: &Path, folder: &str, depth: u8) -> bool {
    let foreign =
        |path: &String| ["ansible_collections", "node_modules", "venv", "target"].contains(&stem(path));
    entries(root, folder).iter().filter(|path| !foreign(path)).any(|path| match root.join(path) {
        file if file.is_file() => {
            let text = text(&file);
            text.starts_with("$ANSIBLE_VAULT;")
                || (text.contains("!vault")
                    && text.lines().any(|line| line.trim_start().starts_with("$ANSIBLE_VAULT;")))
        }
        dir => depth > 0 && !dir.is_symlink() && holds_vault(root, path, depth - 1),
    })
}
