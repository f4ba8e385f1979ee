//! Installs `requirements.yml` into a folder named after its content, once.

use std::path::{Path, PathBuf};

use super::Session;
use super::stream::Stream;
use crate::config::Project;
use crate::container::Cargo;
use crate::error::{Doing, Error, Result};
use crate::process::Exit;
use crate::schedule::Site;
use crate::words::{fingerprint, shell_word};
use crate::{bundle, ssh_wrapper, walk};

const USUAL: [&str; 3] = ["requirements", "roles/requirements", "collections/requirements"];

fn requirement_files(project: &Project, site: &Site) -> Vec<String> {
    match &project.settings.requirements {
        Some(named) if site.bundle.is_none() || named.is_empty() => return named.to_vec(),
        _ if site.bundle.is_some() && bundle::has_its_requirements(&site.root) => return Vec::new(),
        _ => {}
    }
    let names = USUAL.iter().flat_map(|stem| [format!("{stem}.yml"), format!("{stem}.yaml")]);
    names.filter(|name| site.root.join(name).is_file()).collect()
}

impl Session {
    /// Returns the folder that holds them, if there are any.
    pub async fn install_requirements(&mut self, project: &Project, site: &Site) -> Result<Option<PathBuf>> {
        let mut files = Vec::new();
        for name in requirement_files(project, site) {
            let content =
                std::fs::read_to_string(site.root.join(&name)).doing(format_args!("read `{name}`"))?;
            // Galaxy rejects a file that lists nothing.
            if content
                .lines()
                .map(str::trim)
                .any(|line| !line.starts_with('#') && !["", "---", "[]"].contains(&line))
            {
                files.push((name, content));
            }
        }
        if files.is_empty() {
            return Ok(None);
        }
        let parent = self.cache.join("requirements");
        let contents = files.iter().map(|(_, content)| content.clone());
        let included = files
            .iter()
            .flat_map(|(_, content)| content.lines())
            .filter_map(|line| line.split_once("include:"));
        let included = included.filter_map(|(_, file)| {
            std::fs::read_to_string(site.root.join(file.trim_matches([' ', '"', '\'', '}']))).ok()
        });
        // Galaxy leaves out what the runtime already has.
        let image = site.image.iter().map(|image| image.id.clone());
        let mut ingredients: Vec<String> = contents.chain(included).collect();
        let local =
            ingredients.iter().flat_map(|text| self.local_sources(text, &site.root)).collect::<Vec<_>>();
        ingredients.extend(local.into_iter().chain(image));
        let folder = parent.join(fingerprint(ingredients));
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
                    installed = self.install(project, site, name, staging.path()).await;
                }
            }
            self.log.close_section("requirements");
            installed?;
            // Another job may have finished the same install first.
            std::fs::rename(staging.path(), &folder)
                .or_else(|cause| folder.is_dir().then_some(()).ok_or(cause))
                .doing(&unwritable)?;
        }
        Ok(Some(folder))
    }

    /// A digest of each file in the folders and archives that a requirements file names by path.
    fn local_sources(&self, requirements: &str, root: &Path) -> Vec<String> {
        let lines = requirements.lines().map(|line| line.split('#').next().unwrap_or_default());
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || ",{}[]\"'".contains(c)));
        let paths = words
            .filter(|word| !word.is_empty())
            .filter_map(|word| root.join(word.trim_start_matches("file://")).canonicalize().ok());
        let lasting = |path: &Path| {
            path != self.cache
                && path != self.out
                && !path.ends_with(".git")
                && !path.ends_with("__pycache__")
        };
        let files = paths.flat_map(|path| {
            if path.is_dir() { walk::files(&path, &lasting).unwrap_or_default() } else { vec![path] }
        });
        let digest = |file: PathBuf| {
            let name = file.strip_prefix(root).unwrap_or(&file).as_os_str().as_encoded_bytes();
            fingerprint([name, &std::fs::read(&file).unwrap_or_default()])
        };
        files.map(digest).collect()
    }

    async fn install(&mut self, project: &Project, site: &Site, file: &str, into: &Path) -> Result<()> {
        let mut spec = self.spec_at(project, site, "ansible-galaxy", ["install", "-r", file]);
        spec.env.set("ANSIBLE_ROLES_PATH", into.join("roles"));
        spec.env.set("ANSIBLE_COLLECTIONS_PATH", into.join("collections"));
        if !spec.env.has("GIT_SSH_COMMAND") {
            let ssh = ssh_wrapper::folder(self.supervisor.dir()).join("ssh");
            spec.env.set("GIT_SSH_COMMAND", shell_word(&ssh.to_string_lossy()));
        }
        spec.timeout = project.settings.timeout.map(|limit| limit.0);
        let cargo =
            Cargo { sent: vec![site.root.join(file)], returned: vec![into.into()], ..Cargo::default() };
        let spec = self.place(spec, site, cargo)?;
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
