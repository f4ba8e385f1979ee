//! Where a command of Ansible's runs: in the job itself, or in an image.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Session, environment};
use crate::config::Project;
use crate::container::FileSync;
use crate::error::Result;
use crate::model::report::Image;
use crate::process::Spec;
use crate::select::Workspace;
use crate::ssh_wrapper;
use crate::system::env::Env;

impl Session {
    pub async fn image(&mut self, reference: &str) -> Result<Image> {
        self.images.resolve(reference, &mut self.supervisor, &self.job).await
    }

    /// Any program of the job's own, in this folder and with Ansible's environment.
    pub fn spec<T: Into<OsString>>(
        &self,
        program: &str,
        args: impl IntoIterator<Item = T>,
        root: &Path,
    ) -> Spec {
        Spec { cwd: Some(root.into()), ..Spec::new(program, args, &self.over(&self.inherited)) }
    }

    fn over(&self, base: &Env) -> Env {
        base.all().chain(self.own.all()).collect()
    }

    /// The first half of starting a command at a workspace; `place` is the second.
    pub(super) fn spec_at<T: Into<OsString>>(
        &self,
        project: &Project,
        workspace: &Workspace,
        program: &str,
        args: impl IntoIterator<Item = T>,
    ) -> Spec {
        let mut spec = self.spec(program, args, &workspace.root);
        if workspace.image.is_some() {
            spec.env = self.over(&self.confined);
        }
        // Named outright, because Ansible ignores it in a world-writable folder, as CI checkouts are.
        let config = [&workspace.root, &project.root]
            .map(|root| root.join("ansible.cfg"))
            .into_iter()
            .find(|file| file.is_file());
        if let Some(config) = config.filter(|_| !spec.env.has("ANSIBLE_CONFIG")) {
            spec.env.set("ANSIBLE_CONFIG", config);
        }
        environment::drop_vault_prompts(&mut spec.env, &workspace.root, self.passwords.vault_ids());
        spec
    }

    /// `sync` is what the command needs besides the workspace itself.
    pub(super) fn place(&self, spec: Spec, workspace: &Workspace, mut sync: FileSync) -> Result<Spec> {
        let Some(image) = &workspace.image else { return Ok(spec) };
        let private = self.supervisor.dir();
        sync.sent.extend(workspace.libraries.iter().cloned());
        sync.sent.extend(spec.env.get("ANSIBLE_CONFIG").map(|file| workspace.root.join(file)));
        sync.returned.extend(
            inventory_files(workspace).chain([workspace.root.clone(), ssh_wrapper::records(private)]),
        );
        sync.left_out.extend([self.cache.clone(), self.out.clone()]);
        sync.never = workspace.root.join(".git");
        sync.follow_links(&self.log.repository);
        self.images.wrap(spec, image, sync, self.access.key.clone(), private, &self.job)
    }
}

/// Its sources, and the variables beside them.
pub(super) fn inventory_files(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    let sources = workspace.inventory.iter().map(|source| workspace.root.join(source));
    sources
        .flat_map(|source| [source.with_file_name("group_vars"), source.with_file_name("host_vars"), source])
}
