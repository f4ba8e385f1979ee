//! The CI files that playgate owns, as they should be for this config and this release.

use std::path::Path;

use super::outline::Node;
use super::wiring::{Files, VENDORED, Wiring, shipped};
use super::{github, gitlab, update};
use crate::ci::remote::Remote;
use crate::cli::InitOptions;
use crate::config::{Config, Project};
use crate::model::report::Forge;
use crate::workflow::invocation;

const MAIN_WORKFLOW: &str = ".github/workflows/playgate.yml";

/// All that the CI files are made from, but for the options.
pub struct Site<'a> {
    pub repository: &'a Path,
    pub projects: Vec<Project>,
    pub tried: Vec<Project>,
    directory: String,
    default_branch: &'a str,
}

impl<'a> Site<'a> {
    pub fn of(config: &'a Config) -> Self {
        let (repository, default_branch) =
            (invocation::repository(&config.root), config.default_branch.as_deref().unwrap_or_default());
        let deployed = Some(config.deployed(default_branch)).filter(|all| !all.is_empty());
        Self {
            repository,
            projects: deployed.unwrap_or_else(|| config.projects().into_iter().take(1).collect()),
            tried: config.open_to_tries(),
            directory: config.root.strip_prefix(repository).unwrap_or(Path::new("")).to_string_lossy().into(),
            default_branch,
        }
    }

    pub fn wiring(&'a self, options: &'a InitOptions) -> Wiring<'a> {
        Wiring {
            options,
            projects: &self.projects,
            tried: &self.tried,
            directory: &self.directory,
            default_branch: self.default_branch,
            on_own_server: Remote::of(self.repository).is_some_and(|remote| remote.is_github_server()),
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.repository.join(path)).ok()
    }

    pub fn is_wired_to(&self, forge: Forge) -> bool {
        let main = if forge == Forge::Gitlab { ".gitlab/playgate.yml" } else { MAIN_WORKFLOW };
        self.repository.join(main).exists()
    }

    /// The options with which `init` was run, as far as its files show them.
    pub fn earlier_options(&self) -> InitOptions {
        let workflow = Node::parse(&self.read(MAIN_WORKFLOW).unwrap_or_default());
        let jobs = workflow.child("jobs").map_or(&[][..], |jobs| &jobs.children);
        let job = jobs
            .iter()
            .find(|job| job.key().starts_with("apply"))
            .or(jobs.first())
            .cloned()
            .unwrap_or_default();
        let action =
            update::own_step(&job).map(|step| step.at(&["uses"])).filter(|name| !name.starts_with("./"));
        let listed = job
            .child("runs-on")
            .into_iter()
            .flat_map(|labels| &labels.children)
            .flat_map(|item| &item.children);
        let labels =
            job.at(&["runs-on"]).trim_matches(['[', ']']).split(',').chain(listed.map(|label| &*label.line));
        let labels = labels
            .map(|label| label.trim_matches([' ', '"', '\'']))
            .filter(|label| !["", "ubuntu-latest"].contains(label));
        InitOptions {
            action: action.map(Into::into),
            vendor: self.repository.join(VENDORED).is_file(),
            runners: labels.map(Into::into).collect(),
            ..InitOptions::default()
        }
    }

    /// The CI files that are missing or out of date, each with the text that it should have.
    pub fn outdated(&self, forge: Forge) -> Files {
        let options = self.earlier_options();
        let wiring = self.wiring(&options);
        // People copy the template for shards by hand.
        let (mut files, shards) = match forge {
            Forge::Gitlab => (
                gitlab::pipeline(&wiring).files,
                (".gitlab/playgate-shards.yml", shipped!("ci-templates/gitlab/playgate-shards.yml").into()),
            ),
            Forge::Github => (
                github::workflows(&wiring),
                (".github/workflows/playgate-shards.yml", github::shards(&wiring)),
            ),
        };
        files.extend(self.read(shards.0).map(|_| (shards.0.into(), shards.1)));
        let outdated = |(path, fresh): (String, String)| {
            let Some(own) = self.read(&path) else { return Some((path, fresh)) };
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
}
