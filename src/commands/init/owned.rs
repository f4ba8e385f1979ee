//! The CI files that playgate owns, as they should be for this config and this release.

use std::path::Path;

use super::outline::Node;
use super::wiring::{Files, VENDORED, Wiring, shipped};
use super::{github, gitlab, update};
use crate::cli::InitOptions;
use crate::config::Config;
use crate::model::report::Forge;
use crate::workflow::invocation;

const MAIN_WORKFLOW: &str = ".github/workflows/playgate.yml";

pub fn is_wired_to(repository: &Path, forge: Forge) -> bool {
    let main = if forge == Forge::Gitlab { ".gitlab/playgate.yml" } else { MAIN_WORKFLOW };
    repository.join(main).exists()
}

/// The options with which `init` was run, as far as its files show them.
pub fn earlier_options(repository: &Path) -> InitOptions {
    let workflow = Node::parse(&std::fs::read_to_string(repository.join(MAIN_WORKFLOW)).unwrap_or_default());
    let (jobs, none) = (workflow.under("jobs"), Node::default());
    let job = jobs.iter().find(|job| job.key().starts_with("apply")).or(jobs.first()).unwrap_or(&none);
    let action = update::own_step(job).map(|step| step.at(&["uses"])).filter(|name| !name.starts_with("./"));
    let listed = job.under("runs-on").iter().flat_map(|item| &item.children);
    let labels =
        job.at(&["runs-on"]).trim_matches(['[', ']']).split(',').chain(listed.map(|label| &*label.line));
    let labels = labels
        .map(|label| label.trim_matches([' ', '"', '\'']))
        .filter(|label| !["", "ubuntu-latest"].contains(label));
    InitOptions {
        action: action.map(Into::into),
        vendor: repository.join(VENDORED).is_file(),
        runners: labels.map(Into::into).collect(),
        ..InitOptions::default()
    }
}

/// The CI files that are missing or out of date, each with the text that it should have.
pub fn outdated(config: &Config, forge: Forge) -> Files {
    let repository = invocation::repository(&config.root);
    let read = |path: &str| std::fs::read_to_string(repository.join(path)).ok();
    let options = earlier_options(repository);
    let wiring = Wiring::of(config, &options);
    // People copy the template for shards by hand.
    let (mut files, shards) = match forge {
        Forge::Gitlab => (
            gitlab::pipeline(&wiring).files,
            (".gitlab/playgate-shards.yml", shipped!("ci-templates/gitlab/playgate-shards.yml").into()),
        ),
        Forge::Github => {
            (github::workflows(&wiring), (".github/workflows/playgate-shards.yml", github::shards(&wiring)))
        }
    };
    files.extend(read(shards.0).map(|_| (shards.0.into(), shards.1)));
    let outdated = |(path, fresh): (String, String)| {
        let Some(own) = read(&path) else { return Some((path, fresh)) };
        let wanted = match &path {
            path if path.starts_with(".gitlab/") => update::template(&own, &fresh),
            path if path.starts_with(".github/workflows/") => update::workflow(&own, &fresh),
            _ => fresh,
        };
        let is_same =
            wanted.trim_start_matches('\u{feff}').lines().eq(own.trim_start_matches('\u{feff}').lines());
        (!is_same).then_some((path, wanted))
    };
    files.into_iter().filter_map(outdated).collect()
}
