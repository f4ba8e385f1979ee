//! Where a command of Ansible's runs: in the job itself, or in an image.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Session, environment};
use crate::config::Project;
use crate::container::Cargo;
use crate::env::Env;
use crate::error::Result;
use crate::model::report::Image;
use crate::process::Spec;
use crate::schedule::Site;
use crate::ssh_wrapper;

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

    /// The first half of starting a command at a site; `place` is the second.
    pub(super) fn spec_at<T: Into<OsString>>(
        &self,
        project: &Project,
        site: &Site,
        program: &str,
        args: impl IntoIterator<Item = T>,
    ) -> Spec {
        let mut spec = self.spec(program, args, &site.root);
        if site.image.is_some() {
            spec.env = self.over(&self.confined);
        }
        // Named outright, because Ansible ignores it in a world-writable folder, as CI checkouts are.
        let config = [&site.root, &project.root]
            .map(|root| root.join("ansible.cfg"))
            .into_iter()
            .find(|file| file.is_file());
        if let Some(config) = config.filter(|_| !spec.env.has("ANSIBLE_CONFIG")) {
            spec.env.set("ANSIBLE_CONFIG", config);
        }
        let own_vaults = self.vaults.iter().map(|(id, file)| format!("{id}@{}", file.display()));
        environment::drop_vault_prompts(&mut spec.env, &site.root, own_vaults);
        spec
    }

    /// `cargo` is what the command needs besides the site itself.
    pub(super) fn place(&self, spec: Spec, site: &Site, mut cargo: Cargo) -> Result<Spec> {
        let Some(image) = &site.image else { return Ok(spec) };
        let private = self.supervisor.dir();
        cargo.sent.extend(site.libraries.iter().cloned());
        cargo.sent.extend(spec.env.get("ANSIBLE_CONFIG").map(|file| site.root.join(file)));
        cargo
            .returned
            .extend(inventory_files(site).chain([site.root.clone(), ssh_wrapper::records(private)]));
        cargo.left_out.extend([self.cache.clone(), self.out.clone()]);
        cargo.never = site.root.join(".git");
        cargo.follow_links(&self.log.repository);
        self.images.wrap(spec, image, cargo, self.access.key.clone(), private, &self.job)
    }
}

/// Its sources, and the variables beside them.
pub(super) fn inventory_files(site: &Site) -> impl Iterator<Item = PathBuf> {
    let sources = site.inventory.iter().map(|source| site.root.join(source));
    sources
        .flat_map(|source| [source.with_file_name("group_vars"), source.with_file_name("host_vars"), source])
}
