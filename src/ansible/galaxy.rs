//! Installs `requirements.yml` into a folder named after its content, once.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::requirements::{self, Source};
use super::stream::Stream;
use super::{Session, Trust};
use crate::bundle;
use crate::config::{Project, data};
use crate::container::FileSync;
use crate::error::{Doing, Error, Result};
use crate::model::report::Requirements;
use crate::process::{Exit, Spec};
use crate::select::Workspace;
use crate::ssh_wrapper;
use crate::system::walk;
use crate::text::{fingerprint, shell_word};

const USUAL: [&str; 3] = ["requirements", "roles/requirements", "collections/requirements"];

pub fn requirement_files(project: &Project, workspace: &Workspace) -> Vec<String> {
    match &project.settings.requirements {
        Some(named) if workspace.bundle.is_none() || named.is_empty() => return named.to_vec(),
        _ if workspace.bundle.is_some() && bundle::has_its_requirements(&workspace.root) => {
            return Vec::new();
        }
        _ => {}
    }
    usual_requirement_files(&workspace.root)
}

pub fn usual_requirement_files(root: &Path) -> Vec<String> {
    let names = USUAL.iter().flat_map(|stem| [format!("{stem}.yml"), format!("{stem}.yaml")]);
    names.filter(|name| root.join(name).is_file()).collect()
}

/// The texts in a requirements file whose key is wanted.
fn values(requirements: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let parsed: Value = serde_saphyr::from_str(requirements).unwrap_or_default();
    let leaves = data::leaves(&parsed).into_iter();
    leaves.filter(|(keys, _)| wanted(keys.last().unwrap_or(&""))).map(|(_, text)| text).collect()
}

impl Session {
    /// Returns the folder of the installed requirements, if there are any, and its digest if they could change.
    pub async fn install_requirements(
        &mut self,
        project: &Project,
        workspace: &Workspace,
    ) -> Result<Option<(PathBuf, Option<Requirements>)>> {
        let mut files = Vec::new();
        for name in requirement_files(project, workspace) {
            let content =
                std::fs::read_to_string(workspace.root.join(&name)).doing(format_args!("read `{name}`"))?;
            // Galaxy rejects a file that lists nothing, and is left to explain one that does not parse.
            if !serde_saphyr::from_str::<Option<Vec<Value>>>(&content)
                .is_ok_and(|all| all.unwrap_or_default().is_empty())
            {
                files.push((name, content));
            }
        }
        if files.is_empty() {
            return Ok(None);
        }
        let kept_in = if self.trust != Trust::Nothing { &self.cache } else { self.supervisor.dir() };
        let parent = kept_in.join("requirements");
        let contents = files.iter().map(|(_, content)| content.clone());
        let included = files.iter().flat_map(|(_, content)| values(content, |key| key == "include"));
        let included = included.filter_map(|file| std::fs::read_to_string(workspace.root.join(file)).ok());
        // Galaxy leaves out what the runtime already has.
        let image = workspace.image.iter().map(|image| image.id.clone());
        let mut ingredients: Vec<String> = contents.chain(included).collect();
        let sources =
            Vec::from_iter(ingredients.iter().flat_map(|text| requirements::sources(text, &workspace.root)));
        let local =
            ingredients.iter().flat_map(|text| self.local_sources(text, &workspace.root)).collect::<Vec<_>>();
        ingredients.extend(local);
        let asked = fingerprint(&ingredients);
        let commits = self.commits_of(project, workspace, &sources).await?;
        let key =
            fingerprint([asked.clone()].into_iter().chain(image).chain(commits.clone().unwrap_or_default()));
        // What Galaxy chose itself is kept for this run or, on a laptop, for this day.
        let moment = match self.trust {
            Trust::Cache => jiff::Timestamp::now().strftime("%F").to_string(),
            _ => fingerprint([self.supervisor.dir().as_os_str().as_encoded_bytes()]),
        };
        let (lasting, passing) = (parent.join(&key), parent.join(format!("{key}-{moment}")));
        if !lasting.is_dir() && !passing.is_dir() {
            let unwritable =
                format!("write to {}; set PLAYGATE_CACHE_DIR to a folder that can be", parent.display());
            std::fs::create_dir_all(&parent).doing(&unwritable)?;
            // Renamed when whole, so that a cancelled install is never taken for a current one.
            let staging =
                tempfile::Builder::new().prefix("partial-").tempdir_in(&parent).doing(&unwritable)?;
            self.log.open_section("requirements", "Install requirements");
            let mut installed = Ok(());
            for (name, _) in &files {
                if installed.is_ok() {
                    installed = self.install(project, workspace, name, staging.path()).await;
                }
            }
            self.log.close_section("requirements");
            installed?;
            let has_dependencies = requirements::count(staging.path()) > sources.len();
            let folder = if commits.is_none() || has_dependencies { &passing } else { &lasting };
            let kept = std::fs::read_dir(&parent).into_iter().flatten().flatten();
            let outdated = kept
                .filter(|old| old.file_name().to_string_lossy().starts_with(&key) && old.path() != *folder);
            outdated.for_each(|old| drop(std::fs::remove_dir_all(old.path())));
            // Another job may have finished the same install first.
            std::fs::rename(staging.path(), folder)
                .or_else(|cause| folder.is_dir().then_some(()).ok_or(cause))
                .doing(&unwritable)?;
        }
        let can_move = passing.is_dir() || sources.iter().any(|source| *source != Source::Fixed);
        let folder = if passing.is_dir() { passing } else { lasting };
        let content = can_move.then(|| Requirements { asked, got: requirements::content(&folder) });
        Ok(Some((folder, content)))
    }

    /// Where each branch and tag stands now. `None` if only an install can tell what the sources lead to.
    async fn commits_of(
        &mut self,
        project: &Project,
        workspace: &Workspace,
        sources: &[Source],
    ) -> Result<Option<Vec<String>>> {
        let mut commits = Vec::new();
        for source in sources.iter().filter(|source| **source != Source::Fixed) {
            // A job that keeps nothing has no use for the answer.
            let (Source::Git { address, reference }, false) = (source, self.trust == Trust::Nothing) else {
                return Ok(None);
            };
            let mut spec = self.fetching(project, workspace, "git", ["ls-remote", "--", address, reference]);
            spec.drop_stderr = true;
            match self.supervisor.capture(self.place(spec, workspace, FileSync::default())?).await {
                Ok((true, listed)) => commits.push(listed),
                Err(error) if error.is_cancel() => return Err(error),
                _ => return Ok(None),
            }
        }
        Ok(Some(commits))
    }

    /// A program that may need the SSH key, for a private repository.
    fn fetching<const N: usize>(
        &self,
        project: &Project,
        workspace: &Workspace,
        program: &str,
        args: [&str; N],
    ) -> Spec {
        let mut spec = self.spec_at(project, workspace, program, args);
        if !spec.env.has("GIT_SSH_COMMAND") {
            let ssh = ssh_wrapper::folder(self.supervisor.dir()).join("ssh");
            spec.env.set("GIT_SSH_COMMAND", shell_word(&ssh.to_string_lossy()));
        }
        spec.timeout = project.settings.timeout.map(|limit| limit.0);
        spec
    }

    /// A digest of each file in the folders and archives that a requirements file names by path.
    fn local_sources(&self, requirements: &str, root: &Path) -> Vec<String> {
        // A role may be written as `source,version,name`.
        let source = |value: String| {
            root.join(value.split(',').next()?.trim_start_matches("file://")).canonicalize().ok()
        };
        let paths =
            values(requirements, |_| true).into_iter().filter(|value| !value.is_empty()).filter_map(source);
        let lasting = |path: &Path| {
            path != self.cache
                && path != self.out
                && !path.ends_with(".git")
                && !path.ends_with("__pycache__")
        };
        let files = paths.flat_map(|path| {
            if path.is_dir() { walk::files(&path, &lasting).unwrap_or_default() } else { vec![path] }
        });
        files.map(|file| requirements::digest(root, &file)).collect()
    }

    async fn install(
        &mut self,
        project: &Project,
        workspace: &Workspace,
        file: &str,
        into: &Path,
    ) -> Result<()> {
        let mut spec = self.fetching(project, workspace, "ansible-galaxy", ["install", "-r", file]);
        spec.env.set("ANSIBLE_ROLES_PATH", into.join("roles"));
        spec.env.set("ANSIBLE_COLLECTIONS_PATH", into.join("collections"));
        let sync = FileSync {
            sent: vec![workspace.root.join(file)],
            returned: vec![into.into()],
            ..FileSync::default()
        };
        let spec = self.place(spec, workspace, sync)?;
        let mut stream = Stream::new(&mut self.log, None, true);
        let exit = self.supervisor.run(spec, &mut stream).await?;
        match (exit, stream.finish_with_warnings()) {
            (Exit::Code(0), _) => Ok(()),
            (Exit::Cancelled(signal), _) => Err(Error::cancelled(signal)),
            (_, words) => Err(Error::cannot_run(format!(
                "could not install `{file}`. Correct it, or set `requirements: []` if the job already has them. ansible-galaxy said:\n{words}"
            ))),
        }
    }
}
