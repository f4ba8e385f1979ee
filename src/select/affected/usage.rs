//! All that one play may read: its own files and roles, and whatever those name in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::scan::Scan;
use super::{Content, Tree};
use crate::config::values::Pattern;
use crate::model::event::PlayOutline;

/// Where Ansible looks for a relative path, below a role's or a playbook's folder.
const SEARCHED: [&str; 6] = ["", "files", "templates", "vars", "tasks", "handlers"];

#[derive(Default)]
pub struct Usage {
    /// The files and folders that it names by their path. They need not exist.
    pub named: BTreeSet<PathBuf>,
    /// Why it might read any file at all.
    pub unresolved: Option<String>,
    pub crosses_hosts: Option<String>,
    pub names_the_release: bool,
}

impl Usage {
    pub fn reads(&self, file: &Path) -> bool {
        file.ancestors().any(|path| self.named.contains(path))
    }
}

/// Scans each file once, however many plays read it.
pub struct Usages<'a> {
    tree: &'a Tree<'a>,
    scans: BTreeMap<&'a PathBuf, Scan>,
}

impl<'a> Usages<'a> {
    pub fn new(tree: &'a Tree<'a>) -> Self {
        Self { tree, scans: BTreeMap::new() }
    }

    pub fn of(&mut self, playbook: &Path, play: &PlayOutline) -> Usage {
        let tree = self.tree;
        let folders = play.files.iter().map(PathBuf::as_path).chain([playbook]).filter_map(Path::parent);
        let bases: BTreeSet<&Path> =
            folders.chain(play.roles.iter().map(PathBuf::as_path)).chain([tree.root]).collect();
        let mut waiting: Vec<_> =
            tree.texts.iter().filter(|(path, _)| tree.is_evaluated(path, playbook, play)).collect();
        let (mut usage, mut seen) = (Usage::default(), BTreeSet::new());
        let is_the_controller =
            |host: &String| tree.playbooks.iter().any(|(.., one)| one.is_control_node(host));
        let (mut is_local, mut reader) = (play.hosts.iter().flatten().any(is_the_controller), None);
        waiting.reverse();
        while let Some((path, content)) = waiting.pop() {
            let shown = tree.shown(path);
            let text = match content {
                _ if !seen.insert(path) => continue,
                Content::Text(text) => text,
                Content::Data => continue,
                Content::Link(_) => {
                    usage.unresolved.get_or_insert(format!("uses `{shown}`, which is a link"));
                    continue;
                }
                Content::Unreadable(why) => {
                    usage.unresolved.get_or_insert(format!("uses `{shown}`, which is {why}"));
                    continue;
                }
            };
            let scan = self.scans.entry(path).or_insert_with(|| Scan::of(path, text, tree.has_tasks(path)));
            // The survey has followed the imports of a play that includes nothing at run time.
            let late_role =
                (scan.imports_role && play.dynamic).then(|| ("`import_role`".into(), "import_role".into()));
            let has = |what: &str, words: &str| format!("has {what} in `{}`", tree.place(path, &[words]));
            let doubt = scan.unresolved.clone().or(late_role);
            usage.unresolved = usage.unresolved.or_else(|| doubt.map(|(what, words)| has(&what, &words)));
            usage.crosses_hosts = usage
                .crosses_hosts
                .or_else(|| scan.crosses_hosts.map(|word| has(&format!("`{word}`"), word)));
            usage.names_the_release |= scan.names_the_release;
            is_local |= scan.moves_to_the_controller;
            reader = reader.or_else(|| Some(tree.place(path, &[scan.reads_where_it_runs.as_ref()?])));
            // Whichever of them the name stands for, it may name further files.
            for name in scan.reads.iter().filter(|written| written.contains('*') && !written.contains('/')) {
                let (folders, pattern) =
                    (places("", bases.iter().copied()), Pattern::try_from(name.clone()).ok());
                let fits = |file: &Path| {
                    file.parent().is_some_and(|folder| folders.contains(folder))
                        && pattern.as_ref().is_none_or(|pattern| {
                            pattern.matches(&file.file_name().unwrap_or_default().to_string_lossy())
                        })
                };
                waiting.extend(
                    tree.texts
                        .iter()
                        .filter(|(file, _)| fits(file) && !tree.is_document(file) && !tree.is_hidden(file)),
                );
            }
            let takes_documents = |written: &String| written == "*" || written.ends_with("*.md");
            if scan.reads.iter().any(takes_documents) {
                usage.named.extend(tree.texts.keys().filter(|file| tree.is_document(file)).cloned());
            }
            // A plain name stays in the folders that are searched, which are the play's own.
            for written in scan.reads.iter().filter(|written| written.contains('/') || !written.contains('*'))
            {
                let mut places = places(written, bases.iter().copied().chain(path.parent()));
                places.retain(|place| place.parent().is_some());
                let found: Vec<_> = places.iter().flat_map(|place| tree.below(place)).collect();
                if found.is_empty() && written.contains("..") {
                    usage.unresolved.get_or_insert(format!(
                        "reads `{written}` in `{}`, which is outside the project",
                        tree.place(path, &[written])
                    ));
                }
                waiting.extend(found);
                // What lies behind a linked folder is not listed under this name.
                let above = places.iter().flat_map(|place| place.ancestors().skip(1));
                waiting.extend(above.filter_map(|folder| tree.texts.get_key_value(folder)));
                usage.named.extend(places);
            }
        }
        if let Some(shown) = reader.filter(|_| is_local) {
            usage
                .unresolved
                .get_or_insert(format!("has a task on the controller that may read any file in `{shown}`"));
        }
        usage
    }
}

/// Every place that the path may mean. From a wildcard on, it is the whole folder.
fn places<'p>(written: &str, bases: impl Iterator<Item = &'p Path>) -> BTreeSet<PathBuf> {
    let known: PathBuf = Path::new(written)
        .iter()
        .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']))
        .collect();
    bases.flat_map(|base| SEARCHED.map(|folder| lexical(&base.join(folder).join(&known)))).collect()
}

pub fn lexical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            part => path.push(part),
        }
        path
    })
}
