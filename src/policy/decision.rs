//! Plan, apply, skip or refuse: a pure function of the config, the CI context and which variables are set.

use super::keys::{Key, keys};
use crate::ci::{Context, Trigger};
use crate::config::file::Gated;
use crate::config::values::PlanPolicy;
use crate::config::{Config, Project};
use crate::error::{Error, Result};
use crate::model::intent::{Intent, RunKind};
use crate::model::report::{Forge, Mode};
use crate::select::playbooks;
use crate::system::env::Env;
use crate::text::names;

/// What the user typed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Asked {
    /// Whatever the job calls for.
    #[default]
    Ci,
    For(Intent),
}

#[derive(Debug, Clone)]
pub enum Decision {
    Run {
        intent: Intent,
        key: Option<Key>,
        why: String,
    },
    /// The trigger calls for nothing.
    Skip {
        intent: Option<Intent>,
        why: String,
    },
    /// It calls for this, but the key is absent. `fails` is `gate.fail_on_skip`.
    Keyless {
        intent: Intent,
        why: String,
        fails: bool,
    },
}

impl Asked {
    /// Whether someone is waiting for this very run, so that it must fail where another would skip.
    fn is_insistent(&self) -> bool {
        matches!(self, Self::For(Intent { kind, .. }) if !matches!(kind, RunKind::Converge | RunKind::Drift))
    }
}

impl Decision {
    /// The key to run with, for a command that fails where another would skip.
    pub fn key(self) -> Result<Option<Key>> {
        match self {
            Self::Run { key, .. } => Ok(key),
            Self::Skip { why, .. } | Self::Keyless { why, .. } => Err(Error::cannot_run(why)),
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Run { intent, .. } | Self::Keyless { intent, .. } => Some(intent),
            Self::Skip { intent, .. } => intent.as_ref(),
        }
    }
}

/// The environments that a job is about; none if no environment applies from its branch.
pub fn projects(
    config: &Config,
    named: Option<&str>,
    asked: &Asked,
    ci: Option<&Context>,
) -> Result<Vec<Project>> {
    let branch =
        ci.and_then(|ci| ci.request().map_or(ci.branch.as_deref(), |request| request.target.as_deref()));
    match (ci, named) {
        (Some(ci), None) if config.has_environments() && config.names_a_branch() => {
            let found =
                branch.map_or(Vec::new(), |branch| config.applied_from(branch, ci.default_branch.as_deref()));
            let fits = *asked == Asked::Ci || found.len() == 1 || (found.len() > 1 && !asked.is_insistent());
            if fits { Ok(found) } else { config.select(None).map(|project| vec![project]) }
        }
        _ => config.select(named).map(|project| vec![project]),
    }
}

pub fn refused(why: impl std::fmt::Display) -> Error {
    Error::cannot_run(format!("refused: {why}"))
}

pub fn no_environment(config: &Config) -> String {
    format!(
        "no environment is applied from this branch, or from the one that this request targets: {}.",
        config.branches()
    )
}

/// `named` are the playbooks on the command line.
pub fn decide(
    asked: &Asked,
    named: &[String],
    project: &Project,
    ci: Option<&Context>,
    env: &Env,
    local_ssh: bool,
) -> Result<Decision> {
    let (intent, why) = match (asked, ci) {
        (Asked::Ci, None) => {
            return Err(Error::usage(
                "this is neither GitLab CI nor GitHub Actions, so `ci` has nothing to go by. Use `plan` or `apply`.",
            ));
        }
        (Asked::Ci, Some(ci)) => match by_trigger(project, ci)? {
            Decision::Run { intent, why, .. } => (intent, why),
            skip => return Ok(skip),
        },
        (Asked::For(intent), _) => (intent.clone(), "asked for".into()),
    };
    // A wrong name is said where the run is scheduled, but no job can answer an unknown event.
    let chosen = match (playbooks::choose(project, &intent.kind, named), &intent.kind) {
        (Err(error), RunKind::Event(_)) => return Err(error),
        (chosen, _) => chosen.unwrap_or_default(),
    };
    let insistent = asked.is_insistent();
    if let Some(ci) = ci {
        match (untrusted(ci), intent.mode) {
            (Some(why), Mode::Plan) if !insistent => {
                return Ok(Decision::Skip { intent: Some(intent), why });
            }
            (Some(why), _) => return Err(refused(why)),
            (None, Mode::Apply) if ci.request().is_some() => {
                return Err(refused(
                    "a merge-request pipeline may only plan. Use `plan` or `run --plan` here, and apply after the merge.",
                ));
            }
            (None, Mode::Apply) if matches!(intent.kind, RunKind::Runbook(_)) && !ci.manual => {
                return Err(refused(format!(
                    "a person must start a runbook, and this job came from `{}`. Use `when: manual` on GitLab or `workflow_dispatch` on GitHub.",
                    ci.event
                )));
            }
            _ => {}
        }
    }
    let candidates = project.ssh().filter(|_| !local_ssh).map(|ssh| keys(ssh, intent.mode));
    let key = candidates.iter().flatten().find(|key| key.is_present(env)).cloned();
    let [absent, for_hooks] = needs(&intent, &chosen, project)
        .map(|names| Vec::from_iter(names.into_iter().filter(|name| !local_ssh && !env.has(name))));
    let why = match candidates {
        Some(candidates) if key.is_none() => no_key(&candidates, ci),
        _ if absent.is_empty() && for_hooks.is_empty() => return Ok(Decision::Run { intent, key, why }),
        // The apply itself has all that it needs, so a skip would pass for a deployment.
        _ if absent.is_empty() => {
            return Err(Error::cannot_run(unset(for_hooks, "a hook's `needs_env`", ci)));
        }
        _ => unset(absent, "`needs_env`", ci),
    };
    if insistent {
        return Err(Error::cannot_run(why));
    }
    let gated = match intent {
        Intent { kind: RunKind::Drift, .. } => Gated::Drift,
        Intent { mode: Mode::Plan, .. } => Gated::Plan,
        Intent { mode: Mode::Apply, .. } => Gated::Apply,
    };
    let fails = project.gate.fail_on_skip.as_ref().is_some_and(|modes| modes.contains(&gated));
    Ok(Decision::Keyless { intent, why, fails })
}

/// What `needs_env` names for the playbooks that would run, and for their hooks.
fn needs(intent: &Intent, chosen: &playbooks::Chosen, project: &Project) -> [Vec<String>; 2] {
    let applies = intent.mode == Mode::Apply;
    let own = chosen
        .iter()
        .map(|(_, playbook)| *playbook)
        .filter(|one| applies || one.plan != Some(PlanPolicy::Skip));
    let hooks = project.playbooks.values().filter(|one| applies && intent.kind.deploys() && one.is_hook());
    [project.needs(own), project.needs(hooks)]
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
    let run = |kind: RunKind, mode, why: String| Decision::Run { intent: kind.in_mode(mode), key: None, why };
    let skip = |why: String| Decision::Skip { intent: None, why };
    let (applied, events) = (project.branch(ci.default_branch.as_deref()), project.events());
    Ok(match (&ci.trigger, ci.branch.as_deref()) {
        (Trigger::Request(request), _) => {
            match (&project.environment, request.target.as_deref().zip(applied)) {
                (Some(name), Some((target, applied))) if target != applied => {
                    skip(format!("the request targets `{target}`, and `{name}` is applied from `{applied}`."))
                }
                _ => run(RunKind::Converge, Mode::Plan, "this is a merge request".into()),
            }
        }
        (Trigger::Untrusted, _) => skip(untrusted(ci).unwrap_or_default()),
        (Trigger::Schedule, _) => run(RunKind::Drift, Mode::Plan, "this is a schedule".into()),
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
        (Trigger::Other, branch)
            if branch.is_some() && branch == applied && ["api", "parent_pipeline"].contains(&&*ci.event) =>
        {
            let why = format!(
                "a pipeline of the source `{}` does not say whether a push, a schedule or a script is behind it, so `ci` does not apply there. If it should, give it a job that runs `playgate apply`.",
                ci.event
            );
            Decision::Skip { intent: Some(RunKind::Converge.in_mode(Mode::Apply)), why }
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
                let kind = ci.dispatched().map_or(RunKind::Converge, |event| RunKind::Event(event.into()));
                run(kind, Mode::Apply, format!("this is `{}` on `{branch}`", ci.event))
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

fn no_key(candidates: &[Key], ci: Option<&Context>) -> String {
    let mut variables: Vec<String> =
        candidates.iter().flat_map(Key::variables).map(|name| format!("`{name}`")).collect();
    variables.dedup();
    let next = match ci.and_then(Context::request) {
        Some(_) if !candidates.iter().any(|key| key.for_plans) => {
            "Forges withhold protected variables from requests."
        }
        _ => where_to_look(ci),
    };
    format!("no SSH key in {}. {next}", variables.join(" or "))
}

fn where_to_look(ci: Option<&Context>) -> &'static str {
    match ci.map(|ci| (ci.forge, ci.request().is_some())) {
        None => "To use your own keys, pass `--local-ssh`.",
        Some((Forge::Gitlab, true)) => {
            "A request only sees variables that are not protected, and GitLab ticks \"Protect variable\" by default."
        }
        Some((Forge::Gitlab, false)) => "If it is a protected variable, the branch must be protected too.",
        Some((Forge::Github, true)) => {
            "A request only sees the repository's secrets that the step's `env` names."
        }
        Some((Forge::Github, false)) => {
            "The step's `env` must name it, and the job its `environment`. A private repository on the Free plan has no environment secrets."
        }
    }
}
