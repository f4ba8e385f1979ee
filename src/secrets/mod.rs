//! Reads secrets from where the config says they are. Errors never repeat a value.

pub mod age;
pub mod agent;
pub mod key;

use std::path::Path;

use secrecy::SecretString;

use crate::config::data::{self, Variables};
use crate::config::values::{AGE_KEY, Secret, SecretFrom};
use crate::error::{Error, Result};
use crate::redact::{Redactor, is_secret_name, names_a_secret};
use crate::system::env::Env;

/// An age identity, for which the record of the hosts is encrypted.
pub const RECORD_KEY: &str = "PLAYGATE_RECORD_KEY";
/// playgate's own secret variables, which are withheld from Ansible like those that the config names.
pub const OWN_VARIABLES: &[&str] = &[
    AGE_KEY,
    RECORD_KEY,
    "PLAYGATE_TOKEN",
    "GITLAB_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "CI_JOB_TOKEN",
    // These repeat the job token.
    "CI_REGISTRY_PASSWORD",
    "CI_DEPENDENCY_PROXY_PASSWORD",
    "CI_REPOSITORY_URL",
];

/// A redactor that knows every secret in the environment. `named` are the config's own variables.
pub fn redactor(env: &Env, named: &[String]) -> Redactor {
    let mut redactor = Redactor::default();
    for (name, value) in env.texts() {
        if is_secret_name(name) || named.iter().any(|own| own == name) {
            redactor.learn(value);
        }
    }
    redactor
}

/// Learns the strings and numbers in a value that `secret` picks, by the keys that lead to them.
fn learn_leaves(redactor: &mut Redactor, value: &serde_json::Value, secret: impl Fn(&[&str]) -> bool) {
    data::leaves(value).iter().filter(|(keys, _)| secret(keys)).for_each(|(_, text)| redactor.learn(text));
}

pub fn learn_whole(redactor: &mut Redactor, value: &serde_json::Value) {
    learn_leaves(redactor, value, |_| true);
}

/// Learns only values whose own key is a secret's: not the `region` among `credentials`, which others share.
pub fn learn_by_own_name(redactor: &mut Redactor, name: &str, value: &serde_json::Value) {
    learn_leaves(redactor, value, |keys| names_a_secret(keys.last().unwrap_or(&name), &[]));
}

/// Learns the values, at any depth, whose names say that they are secret.
pub fn learn_by_name(redactor: &mut Redactor, variables: &Variables) {
    for (name, value) in variables {
        learn_leaves(redactor, value, |keys| names_a_secret(name, keys));
    }
}

/// `what` names the secret in messages, such as "the vault password".
pub fn read(secret: &Secret, what: &str, root: &Path, env: &Env) -> Result<SecretString> {
    let variable = |name: &str| {
        env.get(name).ok_or_else(|| {
            Error::cannot_run(format!("{what} needs the variable `{name}`, which is not set in this job. Set it, or check whether it is protected."))
        })
    };
    let file = |path: &str, shown: &str| {
        std::fs::read(root.join(path)).map_err(|cause| {
            Error::cannot_run(format!("could not read {what} from {shown}: {cause}. Check the path."))
        })
    };
    let bytes = match &secret.from {
        SecretFrom::Env(name) => return Ok(variable(name)?.into()),
        SecretFrom::File(path) => file(path, &format!("`{path}`"))?,
        SecretFrom::FileIn(name) => file(variable(name)?.trim(), &format!("the file that `{name}` names"))?,
        SecretFrom::Age { file: path, identity } => {
            let identities = age::Identities::parse(identity, variable(identity)?)?;
            identities.decrypt(path, &file(path, &format!("`{path}`"))?)?
        }
    };
    let text = String::from_utf8(bytes).map_err(|_| {
        Error::cannot_run(format!("{what} is not UTF-8 text. Save it as UTF-8, or store it in base64."))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    // Editors and `echo` end a one-line value with a newline that is no part of it.
    let line = text.trim_end_matches(['\r', '\n']);
    Ok(if line.contains('\n') { text } else { line }.into())
}

/// Asks the person at the terminal for a password, if `wanted`. `key` is the config's way to give it.
pub fn ask(wanted: bool, prompt: &str, key: &str) -> Result<Option<SecretString>> {
    let typed = wanted.then(|| rpassword::prompt_password(format!("{prompt}: "))).transpose();
    typed.map(|text| text.map(Into::into)).map_err(|cause| {
        Error::usage(format!(
            "could not ask for the {} on a terminal: {cause}. In a job, set `{key}: {{env: NAME}}` in the config.",
            prompt.to_lowercase()
        ))
    })
}

/// A value as people paste it, less the blanks and quotes around it. GitLab's File variables
/// hold the path of the value, which is read in its place.
fn pasted(variable: &str, value: &str) -> Result<String> {
    let bare =
        |text: &str| text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'".contains(c)).to_owned();
    let value = bare(value);
    if !value.starts_with('/') || value.contains('\n') {
        return Ok(value);
    }
    let content = std::fs::read_to_string(&value);
    content.map(|text| bare(&text)).map_err(|cause| {
        Error::cannot_run(format!(
            "`{variable}` holds a path that cannot be read: {cause}. Put the value itself in it."
        ))
    })
}
