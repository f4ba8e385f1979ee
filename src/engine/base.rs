//! The project as it was at the merge base, in a private folder. The work tree and its index are
//! never touched.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use crate::ansible::Session;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::process::Spec;
use crate::schedule::{Changed, Focus, Narrowing, Purpose, Schedule, Unit};

const DEPTH_ADVICE: &str = "Set `GIT_DEPTH: 0` on GitLab or `fetch-depth: 0` on GitHub, or pass `--base`.";

pub enum Base {
    /// The forge named it; a shallow clone may lack it.
    Commit(String),
    /// The merge base of HEAD and this.
    Reference(String),
}

struct Git<'a> {
    session: &'a mut Session,
    dir: PathBuf,
}

impl<'a> Git<'a> {
    fn of(session: &'a mut Session) -> Result<Self> {
        let dir = session.log.repository.clone();
        if !dir.join(".git").exists() {
            return Err(Error::cannot_run(
                "this is not a git checkout, so there is no base to compare with.",
            ));
        }
        Ok(Self { session, dir })
    }

    fn spec(&self, args: &[&str]) -> Spec {
        // In a container the checkout often belongs to another user.
        let mut spec = Spec::new("git", ["-c", "safe.directory=*"].iter().chain(args), self.session.job());
        spec.env.set("GIT_TERMINAL_PROMPT", "0");
        (spec.cwd, spec.timeout, spec.drop_stderr) =
            (Some(self.dir.clone()), Some(Duration::from_secs(300)), true);
        spec
    }

    async fn ask(&mut self, args: &[&str]) -> Result<Option<String>> {
        let (ok, output) = self.session.supervisor.capture(self.spec(args)).await?;
        Ok(ok.then_some(output))
    }

    async fn list(&mut self, args: &[&str]) -> Result<Vec<String>> {
        let listed = self
            .ask(args)
            .await?
            .ok_or_else(|| Error::cannot_run(format!("`git {}` failed.", args.join(" "))))?;
        Ok(listed.split_terminator('\0').map(Into::into).collect())
    }

    async fn resolve(&mut self, base: &Base) -> Result<String> {
        let (Base::Commit(name) | Base::Reference(name)) = base;
        let commit = format!("{name}^{{commit}}");
        let find = ["rev-parse", "--verify", "--quiet", "--end-of-options", &commit];
        if matches!(base, Base::Commit(_)) && self.ask(&find).await?.is_none() {
            let shallow = self
                .ask(&["rev-parse", "--is-shallow-repository"])
                .await?
                .is_some_and(|answer| answer == "true");
            let depth = if shallow { "--depth=1" } else { "--quiet" };
            self.ask(&["fetch", "--no-tags", depth, "--end-of-options", "origin", name]).await?;
        }
        let missing = || Error::cannot_run(format!("the base `{name}` is not in this clone. {DEPTH_ADVICE}"));
        let found = self.ask(&find).await?.ok_or_else(missing)?;
        match (self.ask(&["merge-base", "HEAD", &found]).await?, base) {
            (Some(fork), _) => Ok(fork),
            (None, Base::Commit(_)) => Ok(found),
            (None, Base::Reference(_)) => Err(Error::cannot_run(format!(
                "this clone has no commit that HEAD and `{name}` share. {DEPTH_ADVICE}"
            ))),
        }
    }

    /// Each submodule's pinned commit and path.
    async fn submodules(&mut self, commit: &str) -> Result<Vec<String>> {
        let entries = self.list(&["ls-tree", "-r", "-z", commit]).await?;
        Ok(entries.iter().filter_map(|entry| entry.strip_prefix("160000 commit ")).map(Into::into).collect())
    }

    async fn check_out(&mut self, base: &Base, into: &Path) -> Result<()> {
        let commit = self.resolve(base).await?;
        let prefix = format!("--prefix={}/", into.display());
        for args in [&["read-tree", &commit][..], &["checkout-index", "--all", "--force", &prefix]] {
            let mut spec = self.spec(args);
            spec.env.set("GIT_INDEX_FILE", into.with_extension("index"));
            if !self.session.supervisor.capture(spec).await?.0 {
                return Err(Error::cannot_run(format!(
                    "git could not check out the base `{commit}`. {DEPTH_ADVICE}"
                )));
            }
        }
        let submodules = self.submodules(&commit).await?;
        let current = self.submodules("HEAD").await?;
        if !submodules.iter().all(|pinned| current.contains(pinned)) {
            return Err(Error::cannot_run(
                "the request changes a submodule, whose old content is not checked out.",
            ));
        }
        // What the job fetched or generated belongs to both trees. On a laptop, a file that is
        // merely not committed yet is part of the change.
        let ignored_only: &[&str] =
            if matches!(base, Base::Reference(_)) { &["--ignored", "--exclude-standard"] } else { &[] };
        let untracked =
            self.list(&[&["ls-files", "-z", "--others", "--directory"], ignored_only].concat()).await?;
        let shared = submodules
            .iter()
            .filter_map(|entry| Some(entry.split_once('\t')?.1))
            .chain(untracked.iter().map(|path| path.trim_end_matches('/')));
        for path in shared {
            let _ = std::fs::remove_dir(into.join(path));
            let _ = std::os::unix::fs::symlink(self.dir.join(path), into.join(path));
        }
        Ok(())
    }
}

/// A renamed file counts under both names, and on a laptop so does one not yet added.
pub async fn changed(session: &mut Session, base: &Base) -> Result<Changed> {
    let mut git = Git::of(session)?;
    let commit = git.resolve(base).await?;
    let mut files = git.list(&["diff", "-z", "--name-only", "--no-renames", &commit, "--"]).await?;
    let untracked = git
        .list(&["ls-files", "-z", "--others", "--exclude-standard", "-x", "playgate-out", "-x", ".playgate"])
        .await?;
    files.extend(untracked.iter().filter(|_| matches!(base, Base::Reference(_))).cloned());
    let tracked = [git.list(&["ls-files", "-z"]).await?, untracked].concat();
    let absolute = |paths: Vec<String>| paths.iter().map(|path| git.dir.join(path)).collect();
    Ok(Changed { files: absolute(files), tracked: absolute(tracked) })
}

/// The same playbooks at the base, under the base's own config. Those that it lacks are left out.
pub async fn schedule(session: &mut Session, current: &Schedule, base: &Base) -> Result<Schedule> {
    let (repository, tree) = (session.log.repository.clone(), session.supervisor.dir().join("base"));
    Git::of(session)?.check_out(base, &tree).await?;
    let inside =
        current.project.root.strip_prefix(&repository).doing("find the project in its repository")?;
    let mut project = project_at(&current.project, tree.join(inside).components().collect());

    // A path that leaves the repository means the same place from both trees.
    let own = project.playbooks.values_mut().map(|playbook| &mut playbook.inventory);
    for source in own.chain([&mut project.settings.inventory]).flatten().flat_map(|list| &mut list.value.0) {
        if Path::new(source).components().take_while(|part| *part == Component::ParentDir).count()
            > inside.components().count()
        {
            *source = current.project.resolve(source).to_string_lossy().into();
        }
    }
    let old = |unit: &Unit| {
        Some(Unit { playbook: project.playbooks.get(unit.id.as_str())?.clone(), ..unit.clone() })
    };
    let units = current
        .units
        .iter()
        .filter_map(old)
        .filter(|unit| super::missing_files(&project, unit).is_empty())
        .collect();
    let narrowing = Narrowing { limit: None, ..current.narrowing.clone() };
    Ok(Schedule { project, units, narrowing, focus: Focus::default(), ..current.as_plan(Purpose::Base) })
}

/// The request may be the one that adds or repairs the config; then its own stands in.
fn project_at(current: &Project, root: PathBuf) -> Project {
    let file = Path::new(&current.config_name).file_name().unwrap_or_default();
    let config = std::fs::read(root.join(file))
        .ok()
        .and_then(|bytes| Config::parse(&current.config_name, root.clone(), &bytes).ok());
    config
        .and_then(|config| config.select(current.environment.as_deref()).ok())
        .unwrap_or_else(|| Project { root, ..current.clone() })
}
