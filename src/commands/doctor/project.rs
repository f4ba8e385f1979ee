//! Ansible, the playbooks with their collections, the host keys and the vault.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::checklist::Checklist;
use super::environment::Environment;
use crate::commands::init::scan;
use crate::commands::validate::{self, Findings};
use crate::error::Result;
use crate::secrets;
use crate::text::{count, names};

/// Returns whether Ansible got far enough for the hosts to be tried.
pub async fn check(environment: &Environment<'_>, checks: &mut Checklist) -> Result<bool> {
    let (mut session, mut found) = (environment.session()?, Findings::default());
    let checked =
        validate::check(environment.invocation, &mut session, environment.project, false, &mut found).await;
    let (version, warnings) = (session.log.ansible.clone(), session.log.warnings.clone());
    session.supervisor.finish().await;
    version.iter().for_each(|version| checks.ok("Ansible", &format!("ansible-core {version} runs.")));
    warnings.iter().for_each(|warning| checks.warn("Ansible", warning));
    found.problems.iter().for_each(|problem| checks.fail("Project", problem));
    found.notes.iter().for_each(|note| checks.unknown("Project", note));
    match checked {
        Err(error) if error.is_cancel() => return Err(error),
        Err(error) => {
            checks.fail("Ansible", &error.message);
            return Ok(false);
        }
        Ok(()) if found.problems.is_empty() && found.notes.is_empty() => {
            checks.ok("Project", "The playbooks load, with their roles and collections, and have hosts.")
        }
        Ok(()) => {}
    }
    super::requirements::check(environment, &found.used, checks);
    found
        .unaddressed
        .iter()
        .for_each(|why| checks.unknown("Host keys", &format!("Not all were looked up: {why}")));
    found.unknown_hosts.iter().for_each(|problem| checks.fail("Host keys", problem));
    match environment.project.ssh().map(|ssh| (&ssh.known_hosts, ssh.insecure_ignore_host_key)) {
        Some((_, Some(true))) => checks.warn("Host keys", "They are not checked. Remove `ssh.insecure_ignore_host_key`, and name a `known_hosts` file."),
        Some((None, _)) => checks.warn("Host keys", "They come from the job's own files, which a fresh runner lacks. Name a file in `ssh.known_hosts`."),
        Some((Some(file), _)) if found.unknown_hosts.is_empty() && found.unaddressed.is_none() && environment.project.resolve(file).is_file() => {
            checks.ok("Host keys", &format!("{} has one for each host.", file.value))
        }
        _ => {}
    }
    vault(environment, &found.vaults, checks);
    Ok(true)
}

/// `files` are the vaulted ones that Ansible had a password to try on, and whether it opened them.
fn vault(
    Environment { invocation, project, .. }: &Environment,
    files: &BTreeMap<PathBuf, bool>,
    checks: &mut Checklist,
) {
    let shown = |path: &PathBuf| path.strip_prefix(&project.root).unwrap_or(path).display().to_string();
    let closed = Vec::from_iter(files.iter().filter(|(_, opens)| !**opens).map(|(path, _)| shown(path)));
    let read = |secret| secrets::read(secret, "The vault password", &project.root, &invocation.env);
    let mut passwords = project.settings.vault_password.iter().flat_map(|list| list.iter());
    let lack = passwords.find_map(|secret| read(secret).err());
    match (files.len(), lack) {
        (0, Some(lack)) if invocation.ci.is_some() => checks.fail("Vault", &lack.message),
        (0, Some(_)) => checks.unknown("Vault", "Its password is not set here. Set the variable that `vault_password` names, or pass `-J`."),
        (0, None) if project.settings.vault_password.is_none() && scan::has_vault(&project.root) => {
            checks.fail("Vault", "The project has vaulted files, and no password. Add `vault_password: {env: VAULT_PASSWORD}` to the config.")
        }
        (0, None) => {}
        (all, _) if closed.is_empty() => checks.ok("Vault", &format!("The password opens {}.", count(all, "file"))),
        (all, _) if closed.len() == all => checks.fail("Vault", &format!("The password does not open {}. Correct it.", names(closed))),
        _ => checks.warn("Vault", &format!("The password does not open {}. If this environment needs that, add its password to `vault_password`.", names(closed))),
    }
}
