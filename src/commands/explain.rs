//! `playgate explain`: what `ci` would do here, and why. It contacts no host.

use super::job::Job;
use crate::analysis::{preflight, tuning};
use crate::ci::Context;
use crate::colour::BOLD;
use crate::config::file::Tuning;
use crate::config::{Config, Project};
use crate::decision::{self, Action, Asked, Decision};
use crate::error::Result;
use crate::forge;
use crate::model::report::{Forge, Mode, Tuned};
use crate::process::machine;
use crate::schedule::Schedule;
use crate::words::names;

pub async fn run(job: &Job) -> Result<u8> {
    let config = job.config()?;
    let line = |label: &str, text: &str| job.console.say(&format!("{label:13}{text}"), None);
    let Some(ci) = &job.ci else {
        line("Context", "not GitLab CI or GitHub Actions, so `ci` would exit 2");
        let projects = job.projects(&config)?;
        for project in &projects {
            heading(job, project);
            line(
                "In CI",
                &format!(
                    "a merge request plans, a push to {} applies, a schedule checks for drift",
                    project.branch(None).map_or("the default branch".into(), |name| format!("`{name}`"))
                ),
            );
            for action in [Action::Plan, Action::Apply] {
                describe(job, project, Asked::Converge(action), &line)?;
            }
            line("Tuning", &tuned(job, &config, project).await?);
        }
        return Ok(0);
    };
    line("Context", &context(ci));
    let token = forge::token_variables(ci.forge).into_iter().find(|name| job.env.has(name));
    line(
        "Comments",
        &token.map_or_else(
            || format!("none: {} is not set", forge::token_variables(ci.forge).join(" or ")),
            |name| format!("with the token in {name}"),
        ),
    );
    let projects = decision::projects(&config, job.flags.env.as_deref(), Asked::Ci, Some(ci))?;
    if projects.is_empty() {
        line("Decision", &format!("skip: {}", decision::no_environment(&config)));
    }
    for project in &projects {
        heading(job, project);
        if describe(job, project, Asked::Ci, &line)? {
            line("  Tuning", &tuned(job, &config, project).await?);
        }
    }
    Ok(0)
}

fn heading(job: &Job, project: &Project) {
    job.console.say(
        &project.environment.as_ref().map_or(String::new(), |name| format!("\nEnvironment  {name}")),
        Some(BOLD),
    );
}

fn context(ci: &Context) -> String {
    let forge = if ci.forge == Forge::Gitlab { "GitLab CI" } else { "GitHub Actions" };
    let target =
        ci.request().and_then(|request| request.target.as_ref()).map(|target| format!(" into `{target}`"));
    format!(
        "{forge}, `{}`{}",
        ci.event,
        target.or(ci.branch.as_ref().map(|branch| format!(" on `{branch}`"))).unwrap_or_default()
    )
}

/// Returns whether anything would run.
fn describe(job: &Job, project: &Project, asked: Asked, line: &impl Fn(&str, &str)) -> Result<bool> {
    match decision::decide(asked, &[], project, job.ci.as_ref(), &job.env, job.flags.local_ssh) {
        Err(error) => line("Decision", &format!("exit {}: {error}", error.code)),
        Ok(Decision::Skip { why, .. }) => line("Decision", &format!("skip: {why}")),
        Ok(Decision::Keyless { action, why, fails }) => {
            line(
                "Decision",
                &format!(
                    "{} the {}: {why}",
                    if fails { "fail (gate.fail_on_skip)" } else { "skip" },
                    action.name()
                ),
            );
        }
        Ok(Decision::Run { action, key, why }) => {
            line(
                "Decision",
                &if asked == Asked::Ci {
                    format!("{}, because {why}", action.name())
                } else {
                    action.name().into()
                },
            );
            let variables = key
                .as_ref()
                .map(|key| key.variables().into_iter().filter(|name| job.env.has(name)).collect::<Vec<_>>());
            line(
                "  Key",
                &match variables {
                    None if job.flags.local_ssh => "your own".into(),
                    None => "none needed".into(),
                    Some(variables) if variables.is_empty() => "from its file".into(),
                    Some(variables) => format!("from {}", variables.join(" and ")),
                },
            );
            if let Some(event) = job.ci.as_ref().and_then(Context::dispatched) {
                line("  Event", event);
                line(
                    "  Playbooks",
                    &names(project.playbooks.iter().filter(|(_, one)| one.answers(event)).map(|(id, _)| id)),
                );
                return Ok(false);
            }
            if let Some((_, end)) = project.freeze(jiff::Timestamp::now()).filter(|_| action == Action::Apply)
            {
                line("  Freeze", &format!("exit 3 until {end}"));
            }
            let schedule = Schedule::converge(action.mode(), project, &[], job.narrowing()?)?;
            line(
                "  Playbooks",
                &names(
                    schedule
                        .units
                        .iter()
                        .filter(|unit| !schedule.leaves_out(unit) && !unit.is_companion())
                        .map(|unit| &unit.id),
                ),
            );
            return Ok(true);
        }
    }
    Ok(false)
}

/// For the first playbook of the converge set. Only Ansible knows what the project has set itself.
async fn tuned(job: &Job, config: &Config, project: &Project) -> Result<String> {
    if project.settings.tuning == Some(Tuning::Off) {
        return Ok("off".into());
    }
    let mut session = job.session(config, project)?;
    let chosen = async {
        let schedule = Schedule::converge(Mode::Plan, project, &[], job.narrowing()?)?;
        let (unit, surveyed) = (&schedule.units[0], &job.look(&mut session, &schedule, false).await?.1[0]);
        let hosts = preflight::targets(&schedule, unit, surveyed).hosts().len();
        tuning::choose(project, &unit.playbook, &surveyed.inventory.settings, hosts, machine::size())
    };
    let chosen = chosen.await;
    session.supervisor.finish().await;
    let line =
        |one: Tuned| format!("{} = {}", one.setting, one.value.as_deref().unwrap_or("the project's own"));
    match chosen {
        Ok(all) => Ok(all.into_iter().map(line).collect::<Vec<_>>().join(&format!(
            "
{:13}",
            ""
        ))),
        Err(error) if error.is_cancel() => Err(error),
        Err(error) => Ok(format!("not known: {error}")),
    }
}
