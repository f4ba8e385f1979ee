//! Which of the job's variables Ansible gets.

use crate::config::Project;
use crate::env::Env;
use crate::error::Result;
use crate::process::{Spec, Supervisor};
use crate::secrets::OWN_VARIABLES;

/// What `isolate: true` keeps, besides `LC_*`. docs/configuration.md lists the same.
const BASE: &[&str] = &[
    "PATH",
    "USER",
    "LOGNAME",
    "LANG",
    "TERM",
    "TZ",
    "TMPDIR",
    "NO_COLOR",
    "CI",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

pub fn inherited(job: &Env, project: &Project, withheld: &[String]) -> Env {
    let passed = project.settings.pass_env.clone().unwrap_or_default();
    let mut env = job.clone();
    env.retain(|name| {
        if OWN_VARIABLES.contains(&name)
            || withheld.iter().any(|own| own == name)
            || name.starts_with("PLAYGATE_INPUT")
        {
            // By its exact name only: `*` must not hand over the keys.
            return passed.iter().any(|pattern| pattern.text() == name);
        }
        project.settings.isolate != Some(true)
            || BASE.contains(&name)
            || name.starts_with("LC_")
            || passed.iter().any(|pattern| pattern.matches(name))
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
