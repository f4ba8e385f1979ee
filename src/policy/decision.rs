//! Plan, apply, skip or refuse: a pure function of the config, the CI context and which variables are set.

use crate::ci::{Context, Trigger};
use crate::config::file::{Gated, PlanPolicy, Playbook, Ssh};
use crate::config::values::{Id, Secret};
use crate::config::{Config, Project};
use crate::error::{Error, Result};
use crate::model::report::Mode;
use crate::system::env::Env;
use crate::text::names;

/// What the user typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asked {
    Ci,
    Converge(Gated),
    Runbook(Mode),
    Event(Mode),
    Rollback(Mode),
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

/// `named` are the playbooks, or the event, on the command line.
pub fn decide(
    asked: Asked,
    named: &[String],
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
        (Asked::Runbook(mode) | Asked::Event(mode) | Asked::Rollback(mode), _) => {
            (if mode == Mode::Plan { Action::Plan } else { Action::Apply }, "asked for".into())
        }
    };
    // Someone is waiting for this very thing, so a skip would be a lie.
    let insistent = !matches!(asked, Asked::Ci | Asked::Converge(_));
    if let Some(ci) = ci {
        match (untrusted(ci), action) {
            (Some(why), Action::Plan | Action::Drift) if !insistent => {
                return Ok(Decision::Skip { action: Some(action), why });
            }
            (Some(why), _) => return Err(Error::cannot_run(format!("refused: {why}"))),
            (None, Action::Apply) if ci.request().is_some() => {
                return Err(Error::cannot_run(
                    "refused: a merge-request pipeline may only plan. Use `plan` or `run --plan` here, and apply after the merge.",
                ));
            }
            (None, Action::Apply) if matches!(asked, Asked::Runbook(_)) && !ci.manual => {
                return Err(Error::cannot_run(format!(
                    "refused: a person must start a runbook, and this job came from `{}`. Use `when: manual` on GitLab or `workflow_dispatch` on GitHub.",
                    ci.event
                )));
            }
            _ => {}
        }
    }
    let candidates = project.ssh().filter(|_| !local_ssh).map(|ssh| keys(ssh, action.mode()));
    let key = candidates.iter().flatten().find(|key| key.is_present(env)).cloned();
    let [absent, for_hooks] = needs(asked, action, named, project, ci)
        .map(|names| Vec::from_iter(names.into_iter().filter(|name| !local_ssh && !env.has(name))));
    let why = match candidates {
        Some(candidates) if key.is_none() => no_key(&candidates, ci),
        _ if absent.is_empty() && for_hooks.is_empty() => return Ok(Decision::Run { action, key, why }),
        // The apply itself has all that it needs, so a skip would pass for a deployment.
        _ if absent.is_empty() => {
            return Err(Error::cannot_run(unset(for_hooks, "a hook's `needs_env`", ci)));
        }
        _ => unset(absent, "`needs_env`", ci),
    };
    if insistent {
        return Err(Error::cannot_run(why));
    }
    let fails = project.gate.fail_on_skip.as_ref().is_some_and(|modes| modes.contains(&action));
    Ok(Decision::Keyless { action, why, fails })
}

/// What `needs_env` names for the playbooks that would run, and for their hooks.
fn needs(
    asked: Asked,
    action: Action,
    named: &[String],
    project: &Project,
    ci: Option<&Context>,
) -> [Vec<String>; 2] {
    let event = match asked {
        Asked::Event(_) => named.first().map(String::as_str),
        Asked::Ci => ci.and_then(Context::dispatched),
        _ => None,
    };
    let fires_hooks = action == Action::Apply && event.is_none() && !matches!(asked, Asked::Runbook(_));
    let runs = |(id, playbook): &(&Id, &Playbook)| {
        let chosen = match (event, asked) {
            (Some(event), _) => playbook.answers(event),
            _ if !named.is_empty() => named.contains(&id.0),
            (_, Asked::Rollback(_)) => playbook.is_marked(),
            _ => playbook.converge,
        };
        let left_out = action != Action::Apply && playbook.plan == Some(PlanPolicy::Skip);
        chosen && !left_out
    };
    let hooks = project.playbooks.values().filter(|playbook| fires_hooks && playbook.is_hook());
    [project.needs(project.playbooks.iter().filter(runs).map(|(_, playbook)| playbook)), project.needs(hooks)]
}

fn unset(variables: Vec<String>, setting: &str, ci: Option<&Context>) -> String {
    let next = if ci.is_some() { where_to_look(ci) } else { "Set it." };
    format!("nothing in {}, which {setting} names. {next}", names(variables))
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
    let (applied, events) = (project.branch(ci.default_branch.as_deref()), project.events());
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
        (Trigger::Dispatch(event), _)
            if !events.is_empty() && event.as_ref().is_none_or(|event| !events.contains(event)) =>
        {
            let named = event
                .as_ref()
                .map_or("no event, in `PLAYGATE_EVENT` or its payload's `event`".into(), |event| {
                    format!("`{}`", event.chars().take(100).collect::<String>())
                });
            skip(format!("this trigger names {named}. The known events are: {}.", names(events)))
        }
        (Trigger::Other, _) => skip(format!("the trigger `{}` neither plans nor applies.", ci.event)),
        (Trigger::Dispatch(_), _) if events.is_empty() => {
            skip(format!("the trigger `{}` neither plans nor applies, and no playbook has `on`.", ci.event))
        }
        (Trigger::Push | Trigger::Dispatch(_), None) => {
            skip("this is a tag, and only a branch is applied.".into())
        }
        (Trigger::Push | Trigger::Dispatch(_), Some(branch)) => match applied {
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
    let next = match ci.and_then(Context::request) {
        Some(_) if !candidates.iter().any(|key| key.for_plans) => {
            "Forges withhold protected variables from requests; `ssh.plan_credentials` names a second key for plans."
        }
        _ => where_to_look(ci),
    };
    format!("no SSH key in {}. {next}", variables.join(" or "))
}

fn where_to_look(ci: Option<&Context>) -> &'static str {
    match ci.map(|ci| ci.request().is_some()) {
        None => "To use your own keys, pass `--local-ssh`.",
        Some(true) => "A request only sees variables that are not protected.",
        Some(false) => "If it is a protected variable, the branch must be protected too.",
    }
}
