//! `playgate doctor`: why a pipeline will not work, before it is pushed. It changes nothing.

mod borrowed;
mod files;
mod forge;
mod hosts;
mod project;

use crate::ci::remote;
use crate::config::{Config, Project};
use crate::error::{Doing, Result, exit};
use crate::model::report::Forge;
use crate::system::colour::{BOLD, GREEN, RED, YELLOW};
use crate::system::console::Console;
use crate::text::count;
use crate::workflow::invocation::{self, Invocation};

/// Prints each finding as it is made, since some take a while.
struct Chart {
    console: Console,
    /// The text of each `FAIL`.
    faults: Vec<String>,
    doubts: usize,
}

impl Chart {
    fn ok(&mut self, topic: &str, text: &str) {
        self.line("ok", topic, text, GREEN);
    }

    /// As with the two below, `text` ends with what to do.
    fn fail(&mut self, topic: &str, text: &str) {
        self.faults.push(text.into());
        self.line("FAIL", topic, text, RED);
    }

    fn warn(&mut self, topic: &str, text: &str) {
        self.doubts += 1;
        self.line("warn", topic, text, YELLOW);
    }

    fn unknown(&mut self, topic: &str, text: &str) {
        self.doubts += 1;
        self.line("?", topic, text, YELLOW);
    }

    fn line(&self, word: &str, topic: &str, text: &str, colour: anstyle::Style) {
        let text = text.trim().replace('\n', &format!("\n{:22}", ""));
        self.console.say(&format!("{word:6}{topic:16}{text}"), Some(colour));
    }
}

pub async fn run(invocation: &Invocation, forge: Option<Forge>) -> Result<u8> {
    let mut chart = Chart { console: invocation.console, faults: Vec::new(), doubts: 0 };
    let (name, root, bytes) = invocation.config_file()?;
    let (config, problems) = Config::salvage(&name, root, &bytes);
    problems.iter().for_each(|problem| chart.fail("Config", problem));
    if let Some(config) = config.filter(|_| problems.is_empty()) {
        match invocation.has_config() {
            true => chart.ok("Config", &format!("{name} loads.")),
            false => chart.warn(
                "Config",
                &format!("There is no {name}, so no key is looked for. Run `playgate init`."),
            ),
        }
        examine(invocation, &invocation.in_its_repository(config), forge, &mut chart).await?;
    }
    let (text, colour) = match (chart.faults.len(), chart.doubts) {
        (0, 0) => ("Nothing is wrong.".into(), GREEN),
        (0, doubts) => {
            (format!("Nothing is known to be wrong. {} to look at.", count(doubts, "line")), YELLOW)
        }
        (faults, _) => (format!("{} to fix.", count(faults, "problem")), RED),
    };
    invocation.console.say(&format!("\n{text}"), Some(colour));
    Ok(if chart.faults.is_empty() { 0 } else { exit::FAILED })
}

async fn examine(
    invocation: &Invocation,
    config: &Config,
    forge: Option<Forge>,
    chart: &mut Chart,
) -> Result<()> {
    let projects: Vec<Project> = invocation.projects(config)?;
    // In place of the project's own, which is to stay as it is.
    let cache = tempfile::tempdir().doing("create a temporary folder")?;
    for project in &projects {
        project
            .environment
            .iter()
            .for_each(|name| chart.console.say(&format!("\nEnvironment {name}"), Some(BOLD)));
        let patient = project::Patient { invocation, config, project, cache: cache.path() };
        if project::check(&patient, chart).await? {
            hosts::check(&patient, chart).await?;
        }
    }
    let repository = invocation::repository(&invocation.cwd);
    let Some(forge) =
        invocation.ci.as_ref().map(|ci| ci.forge).or(forge).or_else(|| remote::forge(repository))
    else {
        chart.unknown(
            "Forge",
            "Nothing here says which forge this is. Pass `--forge gitlab` or `--forge github`.",
        );
        return Ok(());
    };
    chart.console.say(&format!("\n{}", forge.name()), Some(BOLD));
    let projects = config.deployed(config.default_branch.as_deref().unwrap_or_default());
    if projects.is_empty() {
        chart.fail("Branch", "No branch applies anything. Give an environment its `branch`.");
    }
    let projects = [projects, config.open_to_tries()].concat();
    files::check(repository, config, forge, &projects, chart);
    let checked = async {
        forge::check(invocation, forge, &projects, chart).await;
        Ok(())
    };
    invocation.signals()?.unless_stopped(checked).await
}
