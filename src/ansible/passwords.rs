//! The vault's passwords and that of `become`. Ansible gets each as a private file.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::Session;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::policy::keys::Key;
use crate::secrets;

impl Session {
    /// A typed password stands in for those of the config that cannot be had here.
    pub fn unlock_vault(&mut self, project: &Project) -> Result<()> {
        let mut passwords = Vec::from_iter(self.typed.vault_password.clone().map(|typed| ("default", typed)));
        for secret in project.settings.vault_password.iter().flat_map(|list| list.iter()) {
            match secrets::read(secret, "the vault password", &project.root, &self.job) {
                Err(_) if self.typed.vault_password.is_some() => {}
                read => passwords.push((secret.id.as_ref().map_or("default", |id| &id.0), read?)),
            }
        }
        for (n, (id, password)) in passwords.into_iter().enumerate() {
            let file = self.keep(&format!("vault-{n}"), &password)?;
            self.vaults.push((id.into(), file));
        }
        Ok(())
    }

    pub fn allow_become(&mut self, project: &Project, key: Option<&Key>) -> Result<()> {
        let for_plans =
            project.settings.plan_become_password.as_ref().filter(|_| key.is_some_and(|key| key.for_plans));
        let password =
            match (&self.typed.become_password, for_plans.or(project.settings.become_password.as_ref())) {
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
        self.become_password = (!line.is_empty()).then(|| self.keep("become", &password)).transpose()?;
        Ok(())
    }

    fn keep(&mut self, name: &str, password: &SecretString) -> Result<PathBuf> {
        self.log.redactor.learn(password.expose_secret());
        self.supervisor.write_private(name, password.expose_secret())
    }
}
