//! Which SSH key a run may use, and where it is looked for.

use crate::config::Project;
use crate::config::file::Ssh;
use crate::config::values::Secret;
use crate::model::report::Mode;
use crate::system::env::Env;

#[derive(Debug, Clone)]
pub struct Key {
    pub from: KeyFrom,
    pub for_plans: bool,
    /// The start of the names `…_SSH_KEY`, `…_SSH_KEY_B64` and `…_SSH_KEY_PASSPHRASE`.
    pub prefix: Option<String>,
}

#[derive(Debug, Clone)]
pub enum KeyFrom {
    Variables(String),
    Secret(Secret),
}

/// The keys that a mode may use, best first.
pub fn keys(ssh: &Ssh, mode: Mode) -> Vec<Key> {
    let both = [(true, &ssh.plan_credentials, &ssh.plan_key), (false, &ssh.credentials, &ssh.key)];
    let mut keys = Vec::new();
    for (for_plans, prefix, secret) in
        both.into_iter().filter(|(for_plans, ..)| mode == Mode::Plan || !for_plans)
    {
        let prefix = prefix.as_ref().map(|prefix| prefix.0.clone());
        let sources =
            prefix.clone().map(KeyFrom::Variables).into_iter().chain(secret.clone().map(KeyFrom::Secret));
        keys.extend(sources.map(|from| Key { from, for_plans, prefix: prefix.clone() }));
    }
    keys
}

pub fn has_plan_key(project: &Project) -> bool {
    project.ssh().is_some_and(|ssh| keys(ssh, Mode::Plan).iter().any(|key| key.for_plans))
}

/// The only key is in a variable, which is to be protected. So a request's job needs no secret at all.
pub fn plans_from_the_record(project: &Project) -> bool {
    let all = project.ssh().map(|ssh| keys(ssh, Mode::Plan)).unwrap_or_default();
    project.keeps_a_record()
        && !all.is_empty()
        && all.iter().all(|key| !key.for_plans && !key.variables().is_empty())
}

impl Key {
    /// The variables that may hold the key. Any one of them is enough.
    pub fn variables(&self) -> Vec<String> {
        match &self.from {
            KeyFrom::Variables(prefix) => vec![format!("{prefix}_SSH_KEY"), format!("{prefix}_SSH_KEY_B64")],
            KeyFrom::Secret(secret) => secret.variable().map(Into::into).into_iter().collect(),
        }
    }

    pub fn is_present(&self, env: &Env) -> bool {
        let variables = self.variables();
        variables.is_empty() || variables.iter().any(|name| env.has(name))
    }
}
