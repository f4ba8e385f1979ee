//! Plan, apply, skip or refuse: a pure function of the config, the CI context and which variables are set.

use crate::ci::{Context, Trigger};
use crate::config::file::{Gated, Ssh};
use crate::config::values::Secret;
use crate::config::{Config, Project};
use crate::env::Env;
use crate::error::{Error, Result};
use crate::model::report::Mode;

/// What the user typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asked {
    Ci,
    Converge(Gated),
    Runbook(Mode),
}

#[derive(Debug, Clone)]
pub enum Decision {
    Run {
        action: Action,
        key: Option<Key>,
        why: String,
    },
    /// The trigger calls for nothing.
    Skip {
        action: Option<Action>,
        why: String,
    },
    /// It calls for `action`, but the key is absent. `fails` is `gate.fail_on_skip`.
    Keyless {
        action: Action,
        why: String,
        fails: bool,
    },
}

pub type Action = Gated;

impl Action {
    pub fn mode(self) -> Mode {
        if self == Self::Apply { Mode::Apply } else { Mode::Plan }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Drift { "drift" } else { self.mode().name() }
    }
}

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

impl Decision {
    pub fn action(&self) -> Option<Action> {
        match self {
            Self::Run { action, .. } | Self::Keyless { action, .. } => Some(*action),
            Self::Skip { action, .. } => *action,
        }
    }
}

/// The environments that a job is about; none if no environment applies from its branch.
pub fn projects(
    config: &Config,
    named: Option<&str>,
    asked: Asked,
    ci: Option<&Context>,
) -> Result<Vec<Project>> {
    let branch =
        ci.and_then(|ci| ci.request().map_or(ci.branch.as_deref(), |request| request.target.as_deref()));
    match (ci, named) {
        (Some(ci), None) if config.has_environments() && config.names_a_branch() => {
            let found =
                branch.map_or(Vec::new(), |branch| config.applied_from(branch, ci.default_branch.as_deref()));
            let fits = asked == Asked::Ci
                || found.len() == 1
                || (found.len() > 1 && matches!(asked, Asked::Converge(_)));
            if fits { Ok(found) } else { config.select(None).map(|project| vec![project]) }
        }
        _ => config.select(named).map(|project| vec![project]),
    }
}

pub fn no_environment(config: &Config) -> String {
    format!(
        "no environment is applied from this branch, or from the one that this request targets: {}.",
        config.branches()
    )
}

pub fn decide(
    asked: Asked,
    project: &Project,
    ci: Option<&Context>,
    env: &Env,
    local_ssh: bool,
) -> Result<Decision> {
    let (action, why) = match (asked, ci) {
        (Asked::Ci, None) => {
            return Err(Error::usage(
                "this is neither GitLab CI nor GitHub Actions, so `ci` has nothing to go by. Use `plan` or `apply`.",
            ));
        }
        (Asked::Ci, Some(ci)) => match by_trigger(project, ci)? {
            Decision::Run { action, why, .. } => (action, why),
            skip => return Ok(skip),
        },
        (Asked::Converge(action), _) => (action, "asked for".into()),
        (Asked::Runbook(Mode::Plan), _) => (Action::Plan, "asked for".into()),
        (Asked::Runbook(Mode::Apply), _) => (Action::Apply, "asked for".into()),
    };
    let runbook = matches!(asked, Asked::Runbook(_));
    if let Some(ci) = ci {
        match (untrusted(ci), action) {
            (Some(why), Action::Plan | Action::Drift) if !runbook => {
                return Ok(Decision::Skip { action: Some(action), why });
            }
            (Some(why), _) => return Err(Error::cannot_run(format!("refused: {why}"))),
            (None, Action::Apply) if ci.request().is_some() => {
                return Err(Error::cannot_run(
                    "refused: a merge-request pipeline may only plan. Use `plan` or `run --plan` here, and apply after the merge.",
                ));
            }
            (None, Action::Apply) if runbook && !ci.manual => {
                return Err(Error::cannot_run(format!(
                    "refused: a person must start a runbook, and this job came from `{}`. Use `when: manual` on GitLab or `workflow_dispatch` on GitHub.",
                    ci.event
                )));
            }
            _ => {}
        }
    }
    let Some(ssh) = project.ssh().filter(|_| !local_ssh) else {
        return Ok(Decision::Run { action, key: None, why });
    };
    let candidates = keys(ssh, action.mode());
    if let Some(key) = candidates.iter().find(|key| key.is_present(env)) {
        return Ok(Decision::Run { action, key: Some(key.clone()), why });
    }
    let why = no_key(&candidates, ci);
    if runbook {
        return Err(Error::cannot_run(why));
    }
    let fails = project.gate.fail_on_skip.as_ref().is_some_and(|modes| modes.contains(&action));
    Ok(Decision::Keyless { action, why, fails })
}

fn untrusted(ci: &Context) -> Option<String> {
    match &ci.trigger {
        Trigger::Request(request) if request.fork => {
            Some("the request comes from a fork, whose playbooks must not run with your keys.".into())
        }
        Trigger::Untrusted => Some(format!("`{}` can run a stranger's playbooks with your keys.", ci.event)),
        _ => None,
    }
}

/// The trigger is tested before the branch: a schedule or a comment also runs on the default branch.
fn by_trigger(project: &Project, ci: &Context) -> Result<Decision> {
    let run = |action, why: String| Decision::Run { action, key: None, why };
    let skip = |why: String| Decision::Skip { action: None, why };
    let applied = project.branch(ci.default_branch.as_deref());
    Ok(match (&ci.trigger, ci.branch.as_deref()) {
        (Trigger::Request(request), _) => {
            match (&project.environment, request.target.as_deref().zip(applied)) {
                (Some(name), Some((target, applied))) if target != applied => {
                    skip(format!("the request targets `{target}`, and `{name}` is applied from `{applied}`."))
                }
                _ => run(Action::Plan, "this is a merge request".into()),
            }
        }
        (Trigger::Untrusted, _) => skip(untrusted(ci).unwrap_or_default()),
        (Trigger::Schedule, _) => run(Action::Drift, "this is a schedule".into()),
        (Trigger::Other, _) => skip(format!("the trigger `{}` neither plans nor applies.", ci.event)),
        (Trigger::Push, None) => skip("this is a tag, and only a branch is applied.".into()),
        (Trigger::Push, Some(branch)) => match applied {
            Some(applied) if applied == branch => {
                run(Action::Apply, format!("this is `{}` on `{branch}`", ci.event))
            }
            Some(applied) => skip(format!("this is the branch `{branch}`, and only `{applied}` is applied.")),
            None => {
                let file = &project.config_name;
                return Err(Error::usage(format!(
                    "the forge did not name its default branch. Set `branch:` in {file}."
                )));
            }
        },
    })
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

impl Key {
    /// Any one of these is enough.
    pub fn variables(&self) -> Vec<String> {
        match &self.from {
            KeyFrom::Variables(prefix) => vec![format!("{prefix}_SSH_KEY"), format!("{prefix}_SSH_KEY_B64")],
            KeyFrom::Secret(secret) => secret.variable().map(Into::into).into_iter().collect(),
        }
    }

    fn is_present(&self, env: &Env) -> bool {
        let variables = self.variables();
        variables.is_empty() || variables.iter().any(|name| env.has(name))
    }
}

fn no_key(candidates: &[Key], ci: Option<&Context>) -> String {
    let mut variables: Vec<String> =
        candidates.iter().flat_map(Key::variables).map(|name| format!("`{name}`")).collect();
    variables.dedup();
    let next = match ci.map(|ci| ci.request().is_some()) {
        None => "To use your own keys, pass `--local-ssh`.",
        Some(true) if !candidates.iter().any(|key| key.for_plans) => {
            "Forges withhold protected variables from requests; `ssh.plan_credentials` names a second key for plans."
        }
        Some(true) => "A request only sees variables that are not protected.",
        Some(false) => "If it is a protected variable, the branch must be protected too.",
    };
    format!("no SSH key in {}. {next}", variables.join(" or "))
}
