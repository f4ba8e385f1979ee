//! Which hosts of which playbooks a set of changed files can reach. In any doubt, it widens.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::preflight::Surveyed;
use crate::model::event::PlayOutline;

/// Words by which one host's plan can depend on another host, or on which hosts are in the run.
const CROSS_HOST: &[&str] = &[
    "hostvars",
    "play_hosts",
    "play_batch",
    "run_once",
    "delegate_to",
    "ansible_limit",
    "group_vars/",
    "host_vars/",
    "add_host",
];
/// Ansible loads these from any role for all that follow.
const PLUGIN_FOLDERS: &[&str] = &["library", "module_utils"];

/// The project's files, and those of the roles that it uses. `None` is one that cannot be read as
/// text although Ansible may evaluate it: an encrypted template, or a link.
pub type Texts = BTreeMap<PathBuf, Option<String>>;

pub struct Tree<'a> {
    pub root: &'a Path,
    pub texts: &'a Texts,
    /// Each playbook's name, file and survey.
    pub playbooks: Vec<(&'a str, PathBuf, &'a Surveyed)>,
    /// The files of the playbooks that are not being planned.
    pub others: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Reach {
    /// For each playbook, the hosts to plan; `None` for all of them.
    pub hosts: Vec<Option<BTreeSet<String>>>,
    /// Why it is wider than the files alone suggest.
    pub reasons: Vec<String>,
}

impl Tree<'_> {
    pub fn reach(&self, changed: &[PathBuf]) -> Reach {
        let mut reach =
            Reach { hosts: vec![Some(BTreeSet::new()); self.playbooks.len()], ..Reach::default() };
        let changed: Vec<&PathBuf> = changed.iter().filter(|file| !self.is_inert(file)).collect();
        for file in &changed {
            match self.hosts_of(file) {
                Ok(found) => {
                    reach.hosts.iter_mut().flatten().zip(found).for_each(|(hosts, more)| hosts.extend(more))
                }
                Err(why) => {
                    let reasons = vec![format!("`{}` {why}", self.shown(file))];
                    return Reach { hosts: vec![None; self.playbooks.len()], reasons };
                }
            }
        }
        for ((id, path, surveyed), hosts) in self.playbooks.iter().zip(&mut reach.hosts) {
            let touched = hosts.as_ref().is_some_and(|hosts| !hosts.is_empty());
            let any_variables = changed.iter().any(|file| self.variables_of(file).is_some());
            let doubt = match self.opacity(path, surveyed) {
                Some(why) => Some(why).filter(|_| !changed.is_empty()),
                None => self.crosses_hosts(path, surveyed).filter(|_| touched || any_variables),
            };
            match (doubt, hosts.as_mut()) {
                (Some(why), _) => {
                    reach.reasons.push(format!("`{id}` {why}"));
                    *hosts = None;
                }
                (None, Some(hosts)) if touched => hosts.extend(["localhost".into(), "127.0.0.1".into()]),
                _ => {}
            }
        }
        reach
    }

    fn shown(&self, file: &Path) -> String {
        file.strip_prefix(self.root).unwrap_or(file).to_string_lossy().into()
    }

    fn plays(&self) -> impl Iterator<Item = &PlayOutline> {
        self.playbooks.iter().flat_map(|(.., surveyed)| &surveyed.outline.plays)
    }

    fn role_of(&self, file: &Path) -> Option<&PathBuf> {
        self.plays()
            .flat_map(|play| &play.roles)
            .filter(|role| file.starts_with(role))
            .max_by_key(|role| role.as_os_str().len())
    }

    /// A document or a runbook that nothing names.
    fn is_inert(&self, file: &Path) -> bool {
        let (name, in_plays) = (
            file.file_name().unwrap_or_default().to_string_lossy(),
            self.plays().any(|play| play.files.iter().any(|own| own == file)),
        );
        let may_be_copied =
            file.components().any(|part| part.as_os_str() == "files" || part.as_os_str() == "templates");
        let by_name = |(path, text): (&PathBuf, &Option<String>)| {
            path.extension().is_none_or(|end| end != "md")
                && path.file_stem().is_some_and(|stem| stem != "playgate")
                && text.as_ref().is_some_and(|text| text.contains(&*name))
        };
        let beside_readme = file.parent().is_some_and(|folder| {
            folder == self.root || self.role_of(file).is_some_and(|role| role == folder)
        });
        let document =
            (name.ends_with(".md") || name.starts_with("LICENSE")) && beside_readme && !may_be_copied;
        (document || self.others.iter().any(|other| other == file))
            && !in_plays
            && !self.texts.iter().any(by_name)
    }

    /// For a file in `group_vars` or `host_vars`: whether it is a group's, and the names it may be for.
    fn variables_of(&self, file: &Path) -> Option<(bool, [String; 2])> {
        let parts: Vec<_> =
            file.strip_prefix(self.root).unwrap_or(file).iter().map(|part| part.to_string_lossy()).collect();
        let at = parts
            .iter()
            .position(|part| part == "group_vars" || part == "host_vars")
            .filter(|_| self.role_of(file).is_none())?;
        let name = parts.get(at + 1)?;
        let bare = [".yml", ".yaml", ".json"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
        Some((parts[at] == "group_vars", [name.to_string(), bare.trim_end_matches(".sops").into()]))
    }

    /// For each playbook, the hosts that the file reaches directly; or why that cannot be said.
    fn hosts_of(&self, file: &Path) -> Result<Vec<Vec<String>>, &'static str> {
        let surveys = || self.playbooks.iter().map(|(.., surveyed)| surveyed);
        if let Some((of_group, names)) = self.variables_of(file) {
            let members = |surveyed: &&Surveyed| -> Vec<String> {
                let targeted: BTreeSet<&String> =
                    surveyed.outline.plays.iter().flat_map(|play| play.hosts.iter().flatten()).collect();
                match of_group {
                    // The control node is in no group, but has the variables of `all`.
                    true if names[1] == "all" => targeted.into_iter().cloned().collect(),
                    true => names
                        .iter()
                        .filter_map(|name| surveyed.inventory.groups.get(name))
                        .flatten()
                        .filter(|host| targeted.contains(host))
                        .cloned()
                        .collect(),
                    false => names.iter().filter(|name| targeted.contains(name)).cloned().collect(),
                }
            };
            let known = surveys().any(|one| {
                names
                    .iter()
                    .any(|name| one.inventory.groups.contains_key(name) || one.inventory.hosts.contains(name))
            });
            return if known {
                Ok(surveys().map(members).collect())
            } else {
                Err("is for no group or host of the inventory")
            };
        }
        if surveys().flat_map(|one| &one.inventory.sources).any(|source| file.starts_with(source)) {
            return Err("is part of the inventory, which any play can read");
        }
        let of_plays = |uses: &dyn Fn(&Path, &PlayOutline) -> bool| {
            let hosts = |(_, path, surveyed): &(&str, PathBuf, &Surveyed)| {
                surveyed
                    .outline
                    .plays
                    .iter()
                    .filter(|play| uses(path, play))
                    .flat_map(|play| play.hosts.iter().flatten().cloned())
                    .collect()
            };
            self.playbooks.iter().map(hosts).collect()
        };
        let Some(role) = self.role_of(file) else {
            let loads =
                |path: &Path, play: &PlayOutline| path == file || play.files.iter().any(|own| own == file);
            let loaded = self
                .playbooks
                .iter()
                .any(|(_, path, one)| one.outline.plays.iter().any(|play| loads(path, play)));
            // An imported playbook passes variables on to those that it imports in turn.
            let whole = |path: &Path, _: &PlayOutline| {
                self.playbooks.iter().any(|(_, own, one)| {
                    own == path && one.outline.plays.iter().any(|play| loads(path, play))
                })
            };
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let names_it = |path: &Path, play: &PlayOutline| {
                self.texts_of(path, play)
                    .any(|(_, text)| text.as_ref().is_some_and(|text| text.contains(&*name)))
            };
            return if loaded {
                Ok(of_plays(&|path, play| whole(path, play) || names_it(path, play)))
            } else {
                Err("is not known to belong to one role, play or host")
            };
        };
        let folder = file
            .strip_prefix(role)
            .ok()
            .and_then(|inside| inside.iter().next())
            .unwrap_or_default()
            .to_string_lossy();
        if PLUGIN_FOLDERS.contains(&&*folder) || folder.ends_with("_plugins") {
            return Err("is a plugin, which any play can use");
        }
        let as_path = format!("{}/{folder}", role.file_name().unwrap_or_default().to_string_lossy());
        // A path whose role is computed may be any role's.
        let paths = [&*as_path, "roles/{", "roles/*", "roles/'", "roles/\""];
        let named_outside = self.texts.iter().any(|(path, text)| {
            !path.starts_with(role)
                && path.extension().is_none_or(|end| end != "md")
                && text.as_ref().is_some_and(|text| paths.iter().any(|path| text.contains(path)))
        });
        if named_outside {
            return Err("is in a role whose files are used by path from elsewhere");
        }
        Ok(of_plays(&|_, play| play.roles.contains(role)))
    }

    /// What a play may evaluate: its own files and roles, and what belongs to no playbook or role.
    fn texts_of<'a>(
        &'a self,
        playbook: &'a Path,
        play: &'a PlayOutline,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Option<String>)> {
        self.texts.iter().filter(move |(path, _)| match self.role_of(path) {
            Some(role) => play.roles.contains(role) && path.extension().is_none_or(|end| end != "md"),
            None if *path == playbook || play.files.contains(path) => true,
            None => {
                let elsewhere = self.others.contains(path)
                    || self.playbooks.iter().any(|(_, own, _)| own == *path)
                    || self.plays().any(|play| play.files.contains(path));
                let unused_role =
                    path.strip_prefix(self.root).is_ok_and(|inside| inside.starts_with("roles"));
                !elsewhere && !unused_role && path.extension().is_none_or(|end| end != "md")
            }
        })
    }

    fn find(&self, path: &Path, play: &PlayOutline, only_roles: bool, words: &[&str]) -> Option<String> {
        self.texts_of(path, play).filter(|(file, _)| !only_roles || self.role_of(file).is_some()).find_map(
            |(file, text)| match text {
                Some(text) => words
                    .iter()
                    .find(|word| text.contains(**word))
                    .map(|word| format!("has `{word}` in `{}`", self.shown(file))),
                None => Some(format!("uses `{}`, which is encrypted or a link", self.shown(file))),
            },
        )
    }

    /// Why any file at all might be part of this playbook.
    fn opacity(&self, path: &Path, surveyed: &Surveyed) -> Option<String> {
        if surveyed.finds_hosts_late() {
            return Some("has hosts that only a run can find".into());
        }
        if let Some(found) =
            surveyed.outline.plays.iter().find_map(|play| self.find(path, play, false, &["group_by"]))
        {
            return Some(found);
        }
        surveyed.outline.plays.iter().find_map(|play| match play.includes_outside_roles {
            true => Some("includes tasks or roles at run time".into()),
            // A role's `include_tasks` stays in the role, unless what it includes brings in another.
            false => self.find(
                path,
                play,
                true,
                if play.dynamic { &["include_role", "import_role", "../"] } else { &["include_role"] },
            ),
        })
    }

    fn crosses_hosts(&self, path: &Path, surveyed: &Surveyed) -> Option<String> {
        surveyed
            .outline
            .plays
            .iter()
            .find_map(|play| self.find(path, play, false, CROSS_HOST))
            .map(|found| format!("{found}, so one host may depend on another"))
    }
}
