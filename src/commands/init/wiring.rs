//! What the CI files of both forges are made from. They are the ones in `ci-templates`, filled in.

use std::path::Path;

use indexmap::IndexSet;

use super::needs;
use crate::ci::remote::Remote;
use crate::cli::InitOptions;
use crate::config::{Config, Project};
use crate::workflow::invocation;

pub const VENDORED: &str = "ci/playgate";
pub const REQUIREMENTS: &str = "requirements.txt";
pub const ANSIBLE_VERSION: &str = "2.21.6";

macro_rules! shipped {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))
    };
}
pub(super) use shipped;

/// Files, each as its path from the top of the repository and its content.
pub type Files = Vec<(String, String)>;

pub struct Wiring<'a> {
    pub options: &'a InitOptions,
    /// The projects that a branch applies.
    pub projects: Vec<Project>,
    /// The projects that have `allow_try`.
    pub tried: Vec<Project>,
    /// The project's folder within the repository; empty at its top.
    pub directory: String,
    pub default_branch: &'a str,
    /// It is GitHub Enterprise Server, which has neither GitHub's runners nor its newer artifacts.
    pub on_own_server: bool,
}

/// Quotes a text for YAML where it must be, as JSON does.
pub fn quote(text: &str) -> String {
    let plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c));
    let reads_as_text =
        !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&&*text.to_lowercase());
    if plain && reads_as_text { text.into() } else { serde_json::Value::from(text).to_string() }
}

pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(|item| quote(item.as_ref()))).join(", "))
}

pub fn job_name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub fn runbooks(project: &Project) -> impl Iterator<Item = &str> {
    let by_hand =
        project.playbooks.iter().filter(|(_, playbook)| !playbook.converge && playbook.on.is_none());
    by_hand.map(|(id, _)| id.as_ref())
}

impl<'a> Wiring<'a> {
    pub fn of(config: &'a Config, options: &'a InitOptions) -> Self {
        let repository = invocation::repository(&config.root);
        let default_branch = config.default_branch.as_deref().unwrap_or_default();
        let deployed = Some(config.deployed(default_branch)).filter(|all| !all.is_empty());
        Self {
            options,
            projects: deployed.unwrap_or_else(|| config.projects().into_iter().take(1).collect()),
            tried: config.open_to_tries(),
            directory: config.root.strip_prefix(repository).unwrap_or(Path::new("")).to_string_lossy().into(),
            default_branch,
            on_own_server: Remote::of(repository).is_some_and(|remote| remote.is_github_server()),
        }
    }

    pub fn branch(&self, project: &'a Project) -> &'a str {
        project.branch(None).unwrap_or(self.default_branch)
    }

    pub fn branches(&self) -> IndexSet<&str> {
        self.projects.iter().map(|project| self.branch(project)).collect()
    }

    pub fn deployment(&self, project: &Project) -> String {
        needs::deployment(project, &self.projects)
    }

    /// What tells this project's jobs from the others'.
    pub fn suffix(&self, project: &Project) -> String {
        if self.projects.len() > 1 {
            format!("-{}", job_name(&self.deployment(project)))
        } else {
            String::new()
        }
    }

    /// The project that is applied just before this one, from the same branch.
    pub fn before(&self, project: &Project) -> Option<&Project> {
        let earlier = self.projects.iter().take_while(|other| other.environment != project.environment);
        earlier.filter(|other| self.branch(other) == self.branch(project)).last()
    }

    /// The path of one of the project's files, from the top of the repository.
    pub fn path(&self, name: &str) -> String {
        Path::new(&self.directory).join(name).to_string_lossy().into()
    }
}
