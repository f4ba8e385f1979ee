//! `playgate doctor`: why a pipeline will not work, before it is pushed. It changes nothing.

mod checklist;
mod environment;
mod files;
mod forge;
mod hosts;
mod project;
mod record;
mod requirements;

use crate::ci::remote;
use crate::config::{Config, Project};
use crate::error::{Doing, Result, exit};
use crate::model::report::Forge;
use crate::system::colour::{BOLD, GREEN, RED, YELLOW};
use crate::text::count;
use crate::workflow::invocation::{self, Invocation};
use checklist::Checklist;

pub async fn run(invocation: &Invocation, forge: Option<Forge>) -> Result<u8> {
    let mut checks = Checklist { console: invocation.console, faults: Vec::new(), doubts: 0 };
    let (name, root, bytes) = invocation.config_file()?;
    let (config, problems) = Config::salvage(&name, root, &bytes);
    problems.iter().for_each(|problem| checks.fail("Config", problem));
    if let Some(config) = config.filter(|_| problems.is_empty()) {
        match invocation.has_config() {
            true => checks.ok("Config", &format!("{name} loads.")),
            false => checks.warn(
                "Config",
                &format!("There is no {name}, so no key is looked for. Run `playgate init`."),
            ),
        }
        examine(invocation, &invocation.in_its_repository(config), forge, &mut checks).await?;
    }
    let (text, colour) = match (checks.faults.len(), checks.doubts) {
        (0, 0) => ("Nothing is wrong.".into(), GREEN),
        (0, doubts) => {
            (format!("Nothing is known to be wrong. {} to look at.", count(doubts, "line")), YELLOW)
        }
        (faults, _) => (format!("{} to fix.", count(faults, "problem")), RED),
    };
    invocation.console.say(&format!("\n{text}"), Some(colour));
    Ok(if checks.faults.is_empty() { 0 } else { exit::FAILED })
}

async fn examine(
    invocation: &Invocation,
    config: &Config,
    forge: Option<Forge>,
    checks: &mut Checklist,
) -> Result<()> {
    let projects: Vec<Project> = invocation.projects(config)?;
    // In place of the project's own, which is to stay as it is.
    let cache = tempfile::tempdir().doing("create a temporary folder")?;
    for project in &projects {
        project
            .environment
            .iter()
            .for_each(|name| checks.console.say(&format!("\nEnvironment {name}"), Some(BOLD)));
        let environment = environment::Environment { invocation, config, project, cache: cache.path() };
        if project::check(&environment, checks).await? {
            hosts::check(&environment, checks).await?;
        }
    }
    let repository = invocation::repository(&invocation.cwd);
    let Some(forge) =
        invocation.ci.as_ref().map(|ci| ci.forge).or(forge).or_else(|| remote::forge(repository))
    else {
        checks.unknown(
            "Forge",
            "Nothing here says which forge this is. Pass `--forge gitlab` or `--forge github`.",
        );
        return Ok(());
    };
    checks.console.say(&format!("\n{}", forge.name()), Some(BOLD));
    let projects = config.deployed(config.default_branch.as_deref().unwrap_or_default());
    if projects.is_empty() {
        checks.fail("Branch", "No branch applies anything. Give an environment its `branch`.");
    }
    let projects = [projects, config.open_to_tries()].concat();
    files::check(repository, config, forge, &projects, checks);
    let checked = async {
        forge::check(invocation, forge, &projects, checks).await;
        Ok(())
    };
    invocation.signals()?.unless_stopped(checked).await
}
