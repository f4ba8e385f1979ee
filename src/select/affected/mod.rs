//! Which hosts of which playbooks a set of changed files can reach. In any doubt, it widens.

mod scan;
mod usage;

pub use usage::lexical;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::model::event::PlayOutline;
use crate::select::Surveyed;
use usage::{Usage, Usages};

/// Ansible loads these folders from any role, for all roles that follow.
const PLUGIN_FOLDERS: &[&str] = &["library", "module_utils"];

/// The parts of a role that Ansible reads. Its own tests are full of plays that are no part of it.
const EVALUATED: &[&str] = &["tasks", "handlers", "defaults", "vars", "meta", "templates"];

const UNATTACHED: &str = "is not known to belong to one role, play or host";
/// The most links followed on one path, since they may lead in a circle.
const MAX_LINKS: usize = 3;

/// The project's files, and those of its inventory and of the roles that it uses.
pub type Texts = BTreeMap<PathBuf, Content>;

pub enum Content {
    Text(String),
    /// With the file or folder that it leads to in the end.
    Link(PathBuf),
    /// Ansible may copy it, but does not evaluate it.
    Data,
    /// Ansible may evaluate it, and this is why playgate cannot follow.
    Unreadable(&'static str),
}

pub struct Tree<'a> {
    pub root: &'a Path,
    pub texts: &'a Texts,
    /// Each playbook's name, file and survey.
    pub playbooks: Vec<(&'a str, PathBuf, &'a Surveyed)>,
    /// The files of the playbooks that are not being planned.
    pub others: Vec<PathBuf>,
    /// The config, and the `vars_files` that it names. They reach every host.
    pub extra_variables: Vec<PathBuf>,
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
        let direct = self.with_links_to(changed);
        let borrowers = self.borrowers(&direct);
        let changed = &Vec::from_iter(direct.iter().chain(borrowers.keys().copied()).cloned());
        let everything = |why| Reach { hosts: vec![None; self.playbooks.len()], reasons: vec![why] };
        let mut reach =
            Reach { hosts: vec![Some(BTreeSet::new()); self.playbooks.len()], ..Reach::default() };
        for file in changed.iter().filter(|file| !self.is_inert(file)) {
            match self.hosts_of(file) {
                Ok(found) => {
                    reach.hosts.iter_mut().flatten().zip(found).for_each(|(hosts, more)| hosts.extend(more))
                }
                // Such a file reaches the plays that read it, which are found below.
                Err(UNATTACHED) if borrowers.contains_key(file) => {}
                Err(why) => {
                    return everything(match borrowers.get(file) {
                        Some(place) => format!("`{place}` names a changed role by its path, and {why}"),
                        None => format!("`{}` {why}", self.shown(file)),
                    });
                }
            }
        }
        let mut usages = Usages::new(self);
        for ((id, path, surveyed), hosts) in
            self.playbooks.iter().zip(&mut reach.hosts).filter(|_| !changed.is_empty())
        {
            let plays: Vec<_> =
                surveyed.outline.plays.iter().map(|play| (play, usages.of(path, play))).collect();
            match self.widen(path, surveyed, &plays, changed, hosts.take().unwrap_or_default()) {
                Ok(wider) => *hosts = Some(wider),
                Err(why) => reach.reasons.push(format!("`{id}` {why}")),
            }
        }
        reach
    }

    /// Whether these hosts of one playbook may run without its others; or why not.
    pub fn with_dependants(&self, at: usize, hosts: BTreeSet<String>) -> Result<BTreeSet<String>, String> {
        let ((id, path, surveyed), mut usages) = (&self.playbooks[at], Usages::new(self));
        if hosts.is_empty() {
            return Ok(hosts);
        }
        let plays = Vec::from_iter(surveyed.outline.plays.iter().map(|play| (play, usages.of(path, play))));
        self.widen(path, surveyed, &plays, &[], hosts).map_err(|why| format!("`{id}` {why}"))
    }

    /// The files that may use a changed role's files by their path, and so count as changed; each with that line.
    fn borrowers(&self, changed: &[PathBuf]) -> BTreeMap<&PathBuf, String> {
        let (mut found, mut waiting, mut seen) = (BTreeMap::new(), Vec::from_iter(changed), BTreeSet::new());
        while let Some(file) = waiting.pop() {
            let Some(role) = self.role_of(file).filter(|_| !self.is_inert(file)) else { continue };
            let name = role.file_name().unwrap_or_default().to_string_lossy();
            let as_path = format!("{name}/{}", self.part_of_role(file).unwrap_or_default());
            // A command may read it too, and a path whose role is computed may be any role's.
            let paths = [&*as_path, "roles/{", "roles/*", "roles/'", "roles/\""];
            let is_new = |path: &&PathBuf| !path.starts_with(role) && !changed.contains(path);
            for path in self.mentioning(&paths).filter(|_| !seen.contains(&as_path)).filter(is_new) {
                if found.insert(path, self.place(path, &paths)).is_none() {
                    waiting.push(path);
                }
            }
            seen.insert(as_path);
        }
        found
    }

    /// `file:line`, for the first line that has one of the words.
    fn place(&self, file: &Path, words: &[&str]) -> String {
        let line = match self.texts.get(file) {
            Some(Content::Text(text)) => {
                let at = words.iter().filter_map(|word| text.find(word)).min();
                at.map(|at| text[..at].matches('\n').count() + 1)
            }
            _ => None,
        };
        format!("{}{}", self.shown(file), line.map_or(String::new(), |line| format!(":{line}")))
    }

    /// The first of a playbook's own files and roles that has one of the words, and the line.
    fn place_in(&self, playbook: &Path, surveyed: &Surveyed, words: &[&str]) -> String {
        let plays = || surveyed.outline.plays.iter();
        let is_own = |file: &&PathBuf| plays().any(|play| loads(play, file)) || *file == playbook;
        let in_a_role =
            |file: &&PathBuf| plays().flat_map(|play| &play.roles).any(|role| file.starts_with(role));
        let file = self.mentioning(words).find(is_own).or_else(|| self.mentioning(words).find(in_a_role));
        self.place(file.map_or(playbook, |file| file), words)
    }

    /// A file has also changed under each name that a link gives it, or a folder above it.
    fn with_links_to(&self, changed: &[PathBuf]) -> Vec<PathBuf> {
        let links = Vec::from_iter(self.texts.iter().filter_map(|(path, content)| match content {
            Content::Link(target) => Some((path, target)),
            _ => None,
        }));
        // A linked role is known by its real folder.
        let is_a_role = |target: &PathBuf| self.plays().any(|play| play.roles.contains(target));
        let (mut all, mut last) = (BTreeSet::from_iter(changed.iter().cloned()), changed.to_vec());
        for _ in 0..MAX_LINKS {
            let names = |file: &PathBuf| {
                let leading = links.iter().filter(|(_, target)| !is_a_role(target));
                let through =
                    leading.filter_map(|(link, target)| Some(link.join(file.strip_prefix(target).ok()?)));
                Vec::from_iter(through.map(|path| PathBuf::from_iter(path.components())))
            };
            last = last.iter().flat_map(names).filter(|name| all.insert(name.clone())).collect();
        }
        all.into_iter().collect()
    }

    /// Adds to the hosts of a playbook those that read a changed file by its path; or says why all must be planned.
    fn widen(
        &self,
        playbook: &Path,
        surveyed: &Surveyed,
        plays: &[(&PlayOutline, Usage)],
        changed: &[PathBuf],
        mut hosts: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, String> {
        if surveyed.finds_hosts_late() {
            let late = plays
                .iter()
                .map(|(play, _)| play)
                .filter(|play| play.hosts.as_ref().is_none_or(Vec::is_empty));
            let words = Vec::from_iter(late.map(|play| &*play.pattern).chain(["add_host"]));
            let place = self.place_in(playbook, surveyed, &words);
            return Err(format!("has hosts that only a run can find, in `{place}`"));
        }
        for (play, usage) in plays.iter().filter(|_| !changed.is_empty()) {
            if play.includes_outside_roles {
                let place = self.place_in(playbook, surveyed, &["include_tasks", "include_role"]);
                return Err(format!("includes tasks or roles at run time, in `{place}`"));
            }
            usage.unresolved.clone().map_or(Ok(()), Err)?;
            if usage.names_the_release || changed.iter().any(|file| usage.reads(file)) {
                hosts.extend(play.hosts.iter().flatten().cloned());
            }
        }
        let any_variables = changed.iter().any(|file| self.variables_of(file).is_some());
        let crossing = plays.iter().find_map(|(_, usage)| usage.crosses_hosts.as_ref());
        if let Some(found) = crossing.filter(|_| any_variables || !hosts.is_empty()) {
            return Err(format!("{found}, so one host may depend on another"));
        }
        if hosts.iter().any(|host| surveyed.is_control_node(host)) {
            let place = self.place_in(playbook, surveyed, &["localhost", "127.0.0.1"]);
            return Err(format!(
                "has a changed play on the control node in `{place}`, which may prepare what the others use"
            ));
        }
        Ok(hosts)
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

    /// A README or a licence, at the top of the project or of a role.
    fn is_document(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let at_the_top =
            |folder| folder == self.root || self.role_of(file).is_some_and(|role| role == folder);
        (name.ends_with(".md") || name.starts_with("LICENSE")) && file.parent().is_some_and(at_the_top)
    }

    /// A document or a runbook. It reaches only the plays that name it.
    fn is_inert(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_no_config = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem != "playgate");
        (self.is_document(file) || self.others.iter().any(|other| other == file))
            && !self.plays().any(|play| loads(play, file))
            && !self.mentioning(&[&name]).any(is_no_config)
    }

    /// The files that have one of the words in them, be it in a command that only a run can understand.
    fn mentioning(&self, words: &[&str]) -> impl Iterator<Item = &PathBuf> {
        self.texts.iter().filter_map(move |(path, content)| {
            let Content::Text(text) = content else { return None };
            let counts = !self.is_document(path) && !self.is_hidden(path);
            (counts && words.iter().any(|word| text.contains(word))).then_some(path)
        })
    }

    /// Whether the path is a hidden one, as those of CI files are.
    fn is_hidden(&self, path: &Path) -> bool {
        path.strip_prefix(self.root).is_ok_and(|inside| inside.to_string_lossy().starts_with('.'))
    }

    fn below<'t>(&'t self, place: &Path) -> Vec<(&'t PathBuf, &'t Content)> {
        self.texts.range(place.to_owned()..).take_while(|(path, _)| path.starts_with(place)).collect()
    }

    /// The folder of its role that a file is in, such as `tasks`.
    fn part_of_role(&self, file: &Path) -> Option<String> {
        Some(file.strip_prefix(self.role_of(file)?).ok()?.iter().next()?.to_string_lossy().into())
    }

    fn has_tasks(&self, file: &Path) -> bool {
        self.part_of_role(file).is_some_and(|part| part == "tasks" || part == "handlers")
            || self.plays().any(|play| loads(play, file))
    }

    /// Whether a play may evaluate the file without naming it.
    fn is_evaluated(&self, file: &PathBuf, playbook: &Path, play: &PlayOutline) -> bool {
        let mut sources = self.playbooks.iter().flat_map(|(.., one)| &one.inventory.sources);
        let inside = file.strip_prefix(self.root).unwrap_or(file);
        let is_plugin = inside.iter().any(|part| part.to_string_lossy().ends_with("plugins"))
            && file.extension().is_some_and(|end| end == "py");
        let in_own_role = self.role_of(file).is_some_and(|role| play.roles.contains(role))
            && self.part_of_role(file).is_some_and(|part| EVALUATED.contains(&&*part));
        file == playbook
            || play.files.contains(file)
            || self.extra_variables.contains(file)
            || self.variables_of(file).is_some()
            || sources.any(|source| file.starts_with(source))
            || is_plugin
            || in_own_role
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
        if self.extra_variables.iter().any(|own| own == file) {
            return Err("holds extra variables, which every host gets");
        }
        let surveys = || self.playbooks.iter().map(|(.., surveyed)| surveyed);
        if let Some((of_group, names)) = self.variables_of(file) {
            if surveys().any(|one| one.inventory.is_computed) {
                return Err("may change the groups of an inventory that a plugin or script makes");
            }
            let members = |surveyed: &&Surveyed| -> Vec<String> {
                let targeted = BTreeSet::from_iter(surveyed.hosts());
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
        let Some(role) = self.role_of(file) else {
            let reads = |(_, path, one): &(&str, PathBuf, &Surveyed)| {
                one.outline.plays.iter().any(|play| path == file || loads(play, file))
            };
            if !self.playbooks.iter().any(reads) {
                return Err(UNATTACHED);
            }
            // An imported playbook passes variables on to those that it imports in turn.
            let whole = |(_, path, one): &(&str, PathBuf, &Surveyed)| {
                let is_reached = self.playbooks.iter().any(|other| other.1 == *path && reads(other));
                one.hosts().filter(|_| is_reached).cloned().collect()
            };
            return Ok(self.playbooks.iter().map(whole).collect());
        };
        let folder = self.part_of_role(file).unwrap_or_default();
        if PLUGIN_FOLDERS.contains(&&*folder) || folder.ends_with("_plugins") {
            return Err("is a plugin, which any play can use");
        }
        let users = |one: &&Surveyed| {
            let plays = one.outline.plays.iter().filter(|play| play.roles.contains(role));
            plays.flat_map(|play| play.hosts.iter().flatten().cloned()).collect()
        };
        Ok(surveys().map(users).collect())
    }
}

fn loads(play: &PlayOutline, file: &Path) -> bool {
    play.files.iter().any(|own| own == file)
}
