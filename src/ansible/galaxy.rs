//! Installs `requirements.yml` into a folder named after its content, once.

use std::path::Path;

use super::Session;
use super::stream::Stream;
use crate::config::Project;
use crate::error::{Doing, Error, Result};
use crate::process::Exit;
use crate::shim;
use crate::words::{fingerprint, shell_word};

const USUAL: [&str; 3] = ["requirements", "roles/requirements", "collections/requirements"];

fn requirement_files(project: &Project) -> Vec<String> {
    if let Some(named) = &project.settings.requirements {
        return named.to_vec();
    }
    let names = USUAL.iter().flat_map(|stem| [format!("{stem}.yml"), format!("{stem}.yaml")]);
    names.filter(|name| project.resolve(name).is_file()).collect()
}

impl Session {
    pub async fn install_requirements(&mut self, project: &Project) -> Result<()> {
        let mut files = Vec::new();
        for name in requirement_files(project) {
            let content =
                std::fs::read_to_string(project.resolve(&name)).doing(format_args!("read `{name}`"))?;
            // Galaxy rejects a file that lists nothing.
            if content
                .lines()
                .map(str::trim)
                .any(|line| !line.starts_with('#') && !["", "---", "[]"].contains(&line))
            {
                files.push((name, content));
            }
        }
        self.requirements = None;
        if files.is_empty() {
            return Ok(());
        }
        let parent = self.cache.join("requirements");
        let contents = files.iter().map(|(_, content)| content.clone());
        let included = files
            .iter()
            .flat_map(|(_, content)| content.lines())
            .filter_map(|line| line.split_once("include:"));
        let included = included.filter_map(|(_, file)| {
            std::fs::read_to_string(project.resolve(file.trim_matches([' ', '"', '\'', '}']))).ok()
        });
        let folder = parent.join(fingerprint(contents.chain(included)));
        if !folder.is_dir() {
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
                    installed = self.install(project, name, staging.path()).await;
                }
            }
            self.log.close_section("requirements");
            installed?;
            // Another job may have finished the same install first.
            std::fs::rename(staging.path(), &folder)
                .or_else(|cause| folder.is_dir().then_some(()).ok_or(cause))
                .doing(&unwritable)?;
        }
        self.requirements = Some(folder);
        Ok(())
    }

    async fn install(&mut self, project: &Project, file: &str, into: &Path) -> Result<()> {
        let mut spec = self.spec("ansible-galaxy", ["install", "-r", file], &project.root);
        spec.env.set("ANSIBLE_ROLES_PATH", into.join("roles"));
        spec.env.set("ANSIBLE_COLLECTIONS_PATH", into.join("collections"));
        if !spec.env.has("GIT_SSH_COMMAND") {
            let ssh = shim::folder(self.supervisor.dir()).join("ssh");
            spec.env.set("GIT_SSH_COMMAND", shell_word(&ssh.to_string_lossy()));
        }
        spec.timeout = project.settings.timeout.map(|limit| limit.0);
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
