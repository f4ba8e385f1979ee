//! The vault's passwords and that of `become`. Ansible gets each as a private file.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::Session;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::policy::keys::Key;
use crate::secrets;

#[derive(Clone, Default)]
pub struct Passwords {
    /// From `-K` and `-J`.
    pub typed_become: Option<SecretString>,
    pub typed_vault: Option<SecretString>,
    /// Each vault ID, and the file of its password.
    pub vaults: Vec<(String, PathBuf)>,
    pub become_file: Option<PathBuf>,
}

impl Passwords {
    /// Each as Ansible's `ID@FILE`.
    pub fn vault_ids(&self) -> impl Iterator<Item = String> {
        self.vaults.iter().map(|(id, file)| format!("{id}@{}", file.display()))
    }
}

impl Session {
    /// A typed password stands in for those of the config that cannot be had here.
    pub fn unlock_vault(&mut self, project: &Project) -> Result<()> {
        let mut passwords =
            Vec::from_iter(self.passwords.typed_vault.clone().map(|typed| ("default", typed)));
        for secret in project.settings.vault_password.iter().flat_map(|list| list.iter()) {
            match secrets::read(secret, "the vault password", &project.root, &self.job) {
                Err(_) if self.passwords.typed_vault.is_some() => {}
                read => passwords.push((secret.id.as_ref().map_or("default", |id| &id.0), read?)),
            }
        }
        for (n, (id, password)) in passwords.into_iter().enumerate() {
            self.log.redactor.learn(password.expose_secret());
            let file = self.supervisor.write_private(format!("vault-{n}"), password.expose_secret())?;
            self.passwords.vaults.push((id.into(), file));
        }
        Ok(())
    }

    pub(super) fn load_become(&mut self, project: &Project, key: Option<&Key>) -> Result<()> {
        let for_plans =
            project.settings.plan_become_password.as_ref().filter(|_| key.is_some_and(|key| key.for_plans));
        let password =
            match (&self.passwords.typed_become, for_plans.or(project.settings.become_password.as_ref())) {
                (Some(typed), _) => typed.clone(),
                (None, Some(secret)) => {
                    secrets::read(secret, "the become password", &project.root, &self.job)?
                }
                (None, None) => return Ok(()),
            };
        // Ansible strips what it reads from the file, and the wrong password would count against the account.
        let line = password.expose_secret().trim_end_matches(['\r', '\n']);
        if line.trim_ascii() != line {
            return Err(Error::cannot_run(
                "the become password begins or ends with a blank. Remove that or, if it belongs there, give the password as `ansible_become_password` under `secret_vars`.",
            ));
        }
        if !line.is_empty() {
            self.log.redactor.learn(password.expose_secret());
            self.passwords.become_file =
                Some(self.supervisor.write_private("become", password.expose_secret())?);
        }
        Ok(())
    }
}
