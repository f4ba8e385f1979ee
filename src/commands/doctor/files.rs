//! The CI files, as they stand in the checkout.

use std::path::Path;

use super::checklist::Checklist;
use crate::commands::init::needs::{self, Need};
use crate::commands::init::owned;
use crate::config::{Config, Project};
use crate::model::report::Forge;
use crate::system::walk;
use crate::text::names;

const TOPIC: &str = "CI files";

pub fn check(repository: &Path, config: &Config, forge: Forge, projects: &[Project], checks: &mut Checklist) {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let files = match forge {
        Forge::Gitlab => vec![repository.join(".gitlab-ci.yml")],
        Forge::Github => walk::files(&repository.join(".github/workflows"), &|_| true).unwrap_or_default(),
    };
    let pipeline: String =
        files.iter().map(|file| read(file)).filter(|text| text.contains("playgate")).collect();
    if pipeline.is_empty() {
        return checks.fail(TOPIC, "No pipeline runs playgate. Run `playgate init`, and do what it says.");
    }
    let before = checks.faults.len() + checks.doubts;
    // A file that is missing may be one that the project does without.
    let outdated = owned::outdated(config, forge).into_iter().map(|(path, _)| path);
    if let outdated @ [_, ..] = &Vec::from_iter(outdated.filter(|path| repository.join(path).exists()))[..] {
        checks.fail(
            TOPIC,
            &format!(
                "These are out of date, and lack fixes: {}. Run `playgate init --update`.",
                names(outdated)
            ),
        );
    }
    let branches = projects.iter().filter_map(|project| project.settings.branch.as_deref());
    let unserved = branches
        .filter(|branch| Some(*branch) != config.default_branch.as_deref() && !pipeline.contains(branch));
    if let (Forge::Gitlab, unserved @ [_, ..]) = (forge, &Vec::from_iter(unserved)[..]) {
        let text = format!(
            ".gitlab-ci.yml has no job for the branch {}. `playgate init --update` shows the lines to add.",
            names(unserved)
        );
        checks.fail(TOPIC, &text);
    }
    let needs = needs::of(projects, forge);
    let is_passed = |need: &Need| need.names.iter().any(|name| pipeline.contains(name));
    let unpassed = needs.iter().filter(|need| forge == Forge::Github && !is_passed(need));
    if let unpassed @ [_, ..] = &Vec::from_iter(unpassed.map(|need| &need.names[0]))[..] {
        checks.fail(TOPIC, &format!("No workflow passes {} to playgate. Add it to the step's `env`, as `NAME: ${{{{ secrets.NAME }}}}`.", names(unpassed)));
    }
    if pipeline.contains("requirements: ") {
        requirements(&read(&config.root.join("requirements.txt")), &pipeline, checks);
    }
    if checks.faults.len() + checks.doubts == before {
        checks.ok(TOPIC, "The pipeline runs playgate.");
    }
}

fn requirements(text: &str, pipeline: &str, checks: &mut Checklist) {
    let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let names_a_source =
        pipeline.contains("PIP_") || lines().any(|line| line.starts_with('-') && !line.starts_with("--hash"));
    match lines().find(|line| line.contains("playgate")) {
        None if pipeline.contains("requirements.txt") && !lines().any(|line| line.starts_with("-r")) => {
            checks.fail(TOPIC, "The jobs install requirements.txt, which does not name playgate. Add the line that `playgate init` shows.")
        }
        Some(line) if !line.contains(".whl") && !names_a_source => checks.warn(
            TOPIC,
            "playgate is on no public index, and requirements.txt names no other. Set `PIP_EXTRA_INDEX_URL` in the jobs, or put the wheel's address in place of the line.",
        ),
        _ => {}
    }
}
