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
    let line = |label: &str, text: &str| line(invocation, label, text);
    let Some(ci) = &invocation.ci else {
        line("Context", "not GitLab CI or GitHub Actions, so `ci` would exit 2");
        let projects = invocation.projects(&config)?;
        let deployed = config.deployed(config.default_branch.as_deref().unwrap_or_default());
        for project in &projects {
            heading(invocation, project);
            let is_deployed = deployed.iter().any(|one| one.environment == project.environment);
            let branch = project.branch(None).map_or("the default branch".into(), |name| format!("`{name}`"));
            let in_ci = match (is_deployed, &project.environment) {
                (true, _) => {
                    &format!("a merge request plans, a push to {branch} applies, a schedule checks for drift")
                }
                (false, Some(_)) => "no branch applies it, so it runs only with `--env`",
                (false, None) => "no branch applies it",
            };
            line("In CI", in_ci);
            for mode in [Mode::Plan, Mode::Apply] {
                describe(invocation, project, &Asked::For(RunKind::Converge.in_mode(mode)))?;
            }
            line("Tuning", &tuned(invocation, &config, project).await?);
        }
        return Ok(0);
    };
    line("Context", &context(ci));
    let variables = forge::token_variables(ci.forge);
    match variables.into_iter().find(|name| invocation.env.has(name)) {
        Some(name) => line("Comments", &format!("with the token in {name}")),
        None => line("Comments", &format!("none: {} is not set", variables.join(" or "))),
    }
    let projects = decision::projects(&config, invocation.flags.env.as_deref(), &Asked::Ci, Some(ci))?;
    if projects.is_empty() {
        line("Decision", &format!("skip: {}", decision::no_environment(&config)));
    }
    for project in &projects {
        heading(invocation, project);
        if describe(invocation, project, &Asked::Ci)? {
            line("  Tuning", &tuned(invocation, &config, project).await?);
        }
    }
    Ok(0)
}

fn line(invocation: &Invocation, label: &str, text: &str) {
    invocation.console.say(&format!("{label:13}{text}"), None);
}

fn heading(invocation: &Invocation, project: &Project) {
    let text = project.environment.as_ref().map_or(String::new(), |name| format!("\nEnvironment  {name}"));
    invocation.console.say(&text, Some(BOLD));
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
fn describe(invocation: &Invocation, project: &Project, asked: &Asked) -> Result<bool> {
    let line = |label: &str, text: &str| line(invocation, label, text);
    let decision = invocation.decide(asked, &[], project);
    let text = match &decision {
        Err(error) => format!("exit {}: {error}", error.code),
        Ok(Decision::Skip { why, .. }) => format!("skip: {why}"),
        Ok(Decision::Keyless { intent, why, fails }) => {
            let verb = if *fails { "fail (gate.fail_on_skip)" } else { "skip" };
            let is_a_request = invocation.ci.as_ref().is_some_and(|ci| ci.request().is_some());
            let first = if is_a_request && project.keeps_a_record() {
                "plan from the record of the hosts or, if there is none, "
            } else {
                ""
            };
            format!("{first}{verb} the {}: {why}", intent.name())
        }
        Ok(Decision::Run { intent, why, .. }) if *asked == Asked::Ci => {
            format!("{}, because {why}", intent.name())
        }
        Ok(Decision::Run { intent, .. }) => intent.name().into(),
    };
    line("Decision", &text);
    let Ok(Decision::Run { intent, key, .. }) = decision else { return Ok(false) };
    let is_set = |name: &String| invocation.env.has(name);
    match key.map(|key| Vec::from_iter(key.variables().into_iter().filter(is_set))) {
        None if invocation.flags.local_ssh => line("  Key", "your own"),
        None => line("  Key", "none needed"),
        Some(variables) if variables.is_empty() => line("  Key", "from its file"),
        Some(variables) => line("  Key", &format!("from {}", variables.join(" and "))),
    }
    if let RunKind::Event(event) = &intent.kind {
        line("  Event", event);
        let answering = project.playbooks.iter().filter(|(_, one)| one.answers(event));
        line("  Playbooks", &names(answering.map(|(id, _)| id)));
        return Ok(false);
    }
    if let Some((_, end)) = project.freeze(jiff::Timestamp::now()).filter(|_| intent.mode == Mode::Apply) {
        line("  Freeze", &format!("exit 3 until {end}"));
    }
    let schedule = Schedule::converge(intent.mode, project, invocation.filter()?)?;
    let running = schedule.units.iter().filter(|unit| !schedule.leaves_out(unit) && !unit.is_check_or_undo());
    line("  Playbooks", &names(running.map(|unit| &unit.id)));
    Ok(true)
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
        Ok(all) => Ok(Vec::from_iter(all.into_iter().map(line)).join(&format!("\n{:13}", ""))),
        Err(error) if error.is_cancel() => Err(error),
        Err(error) => Ok(format!("not known: {error}")),
    }
}
