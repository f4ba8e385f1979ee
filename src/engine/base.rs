//! The project as it was at another commit: the merge base, or an earlier release.

use std::path::{Component, Path, PathBuf};

use async_trait::async_trait;

use super::files;
use crate::ansible::Session;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::model::report::Mode;
use crate::select::{Base, Changed, CliFilter, Purpose, Schedule, Unit};

/// What a plan needs of git. Tests put a stand-in here.
#[async_trait(?Send)]
pub trait History {
    async fn changed_since(&mut self, base: &Base) -> Result<Changed>;
    /// The same playbooks at the base, under the base's own config. Those that it lacks are left out.
    async fn at_base(&mut self, current: &Schedule, base: &Base) -> Result<Schedule>;
}

#[async_trait(?Send)]
impl History for Session {
    /// A renamed file counts under both names, and on a laptop so does one not yet added.
    async fn changed_since(&mut self, base: &Base) -> Result<Changed> {
        let mut git = self.git()?;
        let commit = git.resolve(base).await?;
        let mut files = git.list(&["diff", "-z", "--name-only", "--no-renames", &commit, "--"]).await?;
        let untracked = git
            .list(&[
                "ls-files",
                "-z",
                "--others",
                "--exclude-standard",
                "-x",
                "playgate-out",
                "-x",
                ".playgate",
            ])
            .await?;
        files.extend(untracked.iter().filter(|_| matches!(base, Base::Reference(_))).cloned());
        let tracked = [git.list(&["ls-files", "-z"]).await?, untracked].concat();
        let absolute = |paths: Vec<String>| paths.iter().map(|path| git.dir.join(path)).collect();
        Ok(Changed { files: absolute(files), tracked: absolute(tracked), reached: None })
    }

    async fn at_base(&mut self, current: &Schedule, base: &Base) -> Result<Schedule> {
        let commit = self.git()?.resolve(base).await?;
        at_commit(self, current, &commit, "base", matches!(base, Base::Reference(_))).await
    }
}

/// Like `at_base`, in the private folder `name`. `local` is as for `check_out`.
pub async fn at_commit(
    session: &mut Session,
    current: &Schedule,
    commit: &str,
    name: &str,
    local: bool,
) -> Result<Schedule> {
    let _ = std::fs::remove_dir_all(session.supervisor.dir().join(name));
    let tree = place(session, name);
    link_the_neighbours(&tree, &session.log.repository).doing("check out the base")?;
    let Checkout { project, .. } =
        check_out(session, &current.project, commit, &tree.to_string_lossy(), local).await?;
    let mut units = Vec::new();
    for family in current.units.chunk_by(|a, b| a.owner == b.owner) {
        let Unit { owner, inputs, vars_files, .. } = &family[0];
        let Some(playbook) = project.playbooks.get(owner.as_str()) else { continue };
        let old = Unit::all_of(owner, playbook, inputs.clone()).into_iter();
        units.extend(old.map(|unit| Unit { vars_files: vars_files.clone(), ..unit }));
    }
    // The limit is a pattern, which could mean other hosts there. The caller narrows the units in its place.
    let filter = CliFilter { limit: None, ..current.filter.clone() };
    let mut old = Schedule::new(Mode::Plan, &project, units, filter);
    old.units.retain(|unit| files::missing(&project, unit).is_empty());
    Ok(Schedule { purpose: Purpose::Base, release: current.release.clone(), ..old })
}

/// Where `at_commit` checks out. It ends in the work tree's own path, so that any path from there can be turned
/// back, even one with `..`.
pub fn place(session: &Session, name: &str) -> PathBuf {
    session.supervisor.dir().join(format!("{name}{}", session.log.repository.display()))
}

/// A project may read what lies beside its repository.
fn link_the_neighbours(tree: &Path, work_tree: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(tree.parent().unwrap_or(tree))?;
    let beside = work_tree.parent().and_then(|parent| std::fs::read_dir(parent).ok()).into_iter().flatten();
    for other in beside.flatten().filter(|other| other.path() != work_tree) {
        std::os::unix::fs::symlink(other.path(), tree.with_file_name(other.file_name()))?;
    }
    Ok(())
}

pub struct Checkout {
    pub project: Project,
    /// Why the current config stands in for that commit's own, if it does.
    pub stand_in: Option<StandIn>,
    /// What git does not track, and so is as it is today.
    pub untracked: Vec<PathBuf>,
}

pub enum StandIn {
    NoConfig,
    Unusable(Error),
}

/// Checks the commit out into the private folder `name`. `local`: files that are merely not
/// committed yet belong to the work tree alone.
pub async fn check_out(
    session: &mut Session,
    current: &Project,
    commit: &str,
    name: &str,
    local: bool,
) -> Result<Checkout> {
    let (root, untracked) = tree(session, current, commit, name, local).await?;
    let (project, stand_in) = match project_at(current, &root) {
        Ok(project) => (project, None),
        Err(why) => (Project { root, ..current.clone() }, Some(why)),
    };
    Ok(Checkout { project: anchored(project, current, &session.log.repository), stand_in, untracked })
}

/// The current config, over that commit's files.
pub async fn with_files_of(session: &mut Session, current: &Project, commit: &str) -> Result<Project> {
    let (root, _) = tree(session, current, commit, "request", false).await?;
    Ok(anchored(Project { root, ..current.clone() }, current, &session.log.repository))
}

/// The project's folder in that checkout, and what git does not track.
async fn tree(
    session: &mut Session,
    current: &Project,
    commit: &str,
    name: &str,
    local: bool,
) -> Result<(PathBuf, Vec<PathBuf>)> {
    let tree = session.supervisor.dir().join(name);
    let untracked = session.git()?.check_out(commit, &tree, local).await?;
    let inside =
        current.root.strip_prefix(&session.log.repository).doing("find the project in its repository")?;
    Ok((tree.join(inside).components().collect(), untracked))
}

/// Makes inventory paths that leave the repository absolute, so that they mean the same from both trees.
fn anchored(mut project: Project, current: &Project, repository: &Path) -> Project {
    let depth = current.root.strip_prefix(repository).map_or(0, |inside| inside.components().count());
    let own = project.playbooks.values_mut().map(|playbook| &mut playbook.inventory);
    for source in own.chain([&mut project.settings.inventory]).flatten().flat_map(|list| &mut *list.value.0) {
        if Path::new(source).components().take_while(|part| *part == Component::ParentDir).count() > depth {
            *source = current.resolve(source).to_string_lossy().into();
        }
    }
    project
}

/// Reads a checkout's own config. Its commit may be from before the config was added or repaired.
fn project_at(current: &Project, root: &Path) -> std::result::Result<Project, StandIn> {
    let file = Path::new(&current.config_name).file_name().unwrap_or_default();
    let bytes = std::fs::read(root.join(file)).map_err(|_| StandIn::NoConfig)?;
    Config::parse(&current.config_name, root.into(), &bytes)
        .and_then(|config| config.select(current.environment.as_deref()))
        .map(|project| Project { typed_inventory: current.typed_inventory.clone(), ..project })
        .map_err(StandIn::Unusable)
}
