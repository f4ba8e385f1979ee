//! `playgate explain`: what `ci` would do here, and why. It contacts no host.

use crate::ansible::tuning;
use crate::ci::Context;
use crate::config::file::Tuning;
use crate::config::{Config, Project};
use crate::error::Result;
use crate::forge;
use crate::model::intent::RunKind;
use crate::model::report::{Forge, Mode, Tuned};
use crate::policy::decision::{self, Asked, Decision};
use crate::process::machine;
use crate::select::{self, Schedule};
use crate::system::colour::BOLD;
use crate::text::names;
use crate::workflow::invocation::Invocation;

pub async fn run(invocation: &Invocation) -> Result<u8> {
    let config = invocation.config()?;
    let line = |label: &str, text: &str| invocation.console.say(&format!("{label:13}{text}"), None);
    let Some(ci) = &invocation.ci else {
        line("Context", "not GitLab CI or GitHub Actions, so `ci` would exit 2");
        let projects = invocation.projects(&config)?;
        let deployed = config.deployed(config.default_branch.as_deref().unwrap_or_default());
        for project in &projects {
            heading(invocation, project);
            let is_deployed = deployed.iter().any(|one| one.environment == project.environment);
            let branch = project.branch(None).map_or("the default branch".into(), |name| format!("`{name}`"));
            line(
                "In CI",
                &match is_deployed {
                    true => format!(
                        "a merge request plans, a push to {branch} applies, a schedule checks for drift"
                    ),
                    false if project.environment.is_some() => {
                        "no branch applies it, so it runs only with `--env`".into()
                    }
                    false => "no branch applies it".into(),
                },
            );
            for mode in [Mode::Plan, Mode::Apply] {
                describe(invocation, project, &Asked::For(RunKind::Converge.in_mode(mode)), &line)?;
            }
            line("Tuning", &tuned(invocation, &config, project).await?);
        }
        return Ok(0);
    };
    line("Context", &context(ci));
    let token = forge::token_variables(ci.forge).into_iter().find(|name| invocation.env.has(name));
    line(
        "Comments",
        &token.map_or_else(
            || format!("none: {} is not set", forge::token_variables(ci.forge).join(" or ")),
            |name| format!("with the token in {name}"),
        ),
    );
    let projects = decision::projects(&config, invocation.flags.env.as_deref(), &Asked::Ci, Some(ci))?;
    if projects.is_empty() {
        line("Decision", &format!("skip: {}", decision::no_environment(&config)));
    }
    for project in &projects {
        heading(invocation, project);
        if describe(invocation, project, &Asked::Ci, &line)? {
            line("  Tuning", &tuned(invocation, &config, project).await?);
        }
    }
    Ok(0)
}

fn heading(invocation: &Invocation, project: &Project) {
    invocation.console.say(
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
fn describe(
    invocation: &Invocation,
    project: &Project,
    asked: &Asked,
    line: &impl Fn(&str, &str),
) -> Result<bool> {
    match decision::decide(
        asked,
        &[],
        project,
        invocation.ci.as_ref(),
        &invocation.env,
        invocation.flags.local_ssh,
    ) {
        Err(error) => line("Decision", &format!("exit {}: {error}", error.code)),
        Ok(Decision::Skip { why, .. }) => line("Decision", &format!("skip: {why}")),
        Ok(Decision::Keyless { intent, why, fails }) => {
            line(
                "Decision",
                &format!(
                    "{} the {}: {why}",
                    if fails { "fail (gate.fail_on_skip)" } else { "skip" },
                    intent.name()
                ),
            );
        }
        Ok(Decision::Run { intent, key, why }) => {
            line(
                "Decision",
                &if *asked == Asked::Ci {
                    format!("{}, because {why}", intent.name())
                } else {
                    intent.name().into()
                },
            );
            let variables = key.as_ref().map(|key| {
                key.variables().into_iter().filter(|name| invocation.env.has(name)).collect::<Vec<_>>()
            });
            line(
                "  Key",
                &match variables {
                    None if invocation.flags.local_ssh => "your own".into(),
                    None => "none needed".into(),
                    Some(variables) if variables.is_empty() => "from its file".into(),
                    Some(variables) => format!("from {}", variables.join(" and ")),
                },
            );
            if let RunKind::Event(event) = &intent.kind {
                line("  Event", event);
                line(
                    "  Playbooks",
                    &names(project.playbooks.iter().filter(|(_, one)| one.answers(event)).map(|(id, _)| id)),
                );
                return Ok(false);
            }
            if let Some((_, end)) =
                project.freeze(jiff::Timestamp::now()).filter(|_| intent.mode == Mode::Apply)
            {
                line("  Freeze", &format!("exit 3 until {end}"));
            }
            let schedule = Schedule::converge(intent.mode, project, invocation.filter()?)?;
            line(
                "  Playbooks",
                &names(
                    schedule
                        .units
                        .iter()
                        .filter(|unit| !schedule.leaves_out(unit) && !unit.is_check_or_undo())
                        .map(|unit| &unit.id),
                ),
            );
            return Ok(true);
        }
    }
    Ok(false)
}

/// The tuning of the first playbook of the converge set. Only Ansible knows what the project has set itself.
async fn tuned(invocation: &Invocation, config: &Config, project: &Project) -> Result<String> {
    if project.settings.tuning == Some(Tuning::Off) {
        return Ok("off".into());
    }
    let mut session = invocation.session(config, project)?;
    let chosen = async {
        let schedule = Schedule::converge(Mode::Plan, project, invocation.filter()?)?;
        let (unit, surveyed) =
            (&schedule.units[0], &invocation.look(&mut session, &schedule, false).await?.1[0]);
        let hosts = select::targets(&schedule, unit, surveyed).hosts().len();
        tuning::choose(&schedule, unit, &surveyed.inventory.settings, hosts, machine::size())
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
