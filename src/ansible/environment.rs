//! Which of the job's variables Ansible gets.

use std::path::Path;

use crate::config::Project;
use crate::error::Result;
use crate::process::{Spec, Supervisor};
use crate::secrets::OWN_VARIABLES;
use crate::system::env::Env;

/// What an image gets. docs/execution-images.md lists the same.
const BASE: &[&str] = &[
    "TERM",
    "TZ",
    "NO_COLOR",
    "CI",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
/// What `isolate: true` keeps besides that and `LC_*`. They describe this machine.
const LOCAL: &[&str] = &["PATH", "USER", "LOGNAME", "LANG", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];

pub fn inherited(job: &Env, project: &Project, withheld: &[String]) -> Env {
    let open = project.settings.isolate != Some(true);
    passed(job, project, withheld, |name| open || LOCAL.contains(&name) || name.starts_with("LC_"))
}

pub fn confined(job: &Env, project: &Project, withheld: &[String]) -> Env {
    let mut env = passed(job, project, withheld, |_| false);
    env.set("LC_ALL", "C.UTF-8");
    env
}

fn passed(job: &Env, project: &Project, withheld: &[String], also: impl Fn(&str) -> bool) -> Env {
    let (patterns, needed) =
        (project.settings.pass_env.clone().unwrap_or_default(), project.needs(std::iter::empty()));
    let mut env = job.clone();
    env.retain(|name| {
        let named =
            needed.iter().any(|own| own == name) || patterns.iter().any(|pattern| pattern.text() == name);
        let ours = OWN_VARIABLES.contains(&name)
            || withheld.iter().any(|own| own == name)
            || name.starts_with("PLAYGATE_INPUT");
        // Ours by their exact name only: `*` must not hand over the keys.
        named
            || (!ours
                && (BASE.contains(&name)
                    || also(name)
                    || patterns.iter().any(|pattern| pattern.matches(name))))
    });
    env
}

/// Ansible refuses to start in a locale that is not UTF-8, or is named but not installed.
pub async fn settle_locale(supervisor: &mut Supervisor, env: &mut Env) -> Result<()> {
    match supervisor.capture(Spec::new("locale", ["charmap"], env)).await {
        Ok((true, answer)) if answer == "UTF-8" => {}
        Err(error) if error.is_cancel() => return Err(error),
        _ => {
            env.retain(|name| !name.starts_with("LC_"));
            env.set("LANG", "C.UTF-8");
        }
    }
    Ok(())
}

/// Takes the entries that prompt out of `vault_identity_list`, where playgate has passwords of its own.
/// Ansible asks before the plugin has started, so it must be done here.
pub fn drop_vault_prompts(env: &mut Env, root: &Path, own: impl Iterator<Item = String>) {
    const VARIABLE: &str = "ANSIBLE_VAULT_IDENTITY_LIST";
    let config = env.get("ANSIBLE_CONFIG").and_then(|file| std::fs::read_to_string(root.join(file)).ok());
    let in_config = config
        .iter()
        .flat_map(|text| text.lines())
        .find_map(|line| line.strip_prefix("vault_identity_list")?.trim_start().strip_prefix(['=', ':']));
    let listed =
        env.get(VARIABLE).or(in_config).unwrap_or_default().split(',').map(|entry| entry.trim().to_owned());
    let (prompts, mut kept): (Vec<_>, Vec<_>) =
        listed.partition(|entry| entry.rsplit('@').next() == Some("prompt"));
    kept.extend(own);
    if !prompts.is_empty() && !kept.is_empty() {
        env.set(VARIABLE, kept.join(","));
    }
}
