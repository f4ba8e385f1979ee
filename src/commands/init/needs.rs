//! The variables that a config needs on the forge, and how each is to be kept there.

use indexmap::{IndexMap, IndexSet};

use crate::config::Project;
use crate::model::report::{Forge, Mode};
use crate::policy::keys::{KeyFrom, keys, plans_from_the_record};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsedBy {
    Applies,
    Plans,
    Both,
    /// Applies and drift checks, where a request's plan has a stand-in for it.
    TrustedJobs,
    /// The forge's token, for comments.
    Token,
}

pub struct Need {
    /// The names that the variable may have. Any one is enough.
    pub names: Vec<String>,
    pub used_by: UsedBy,
    is_key: bool,
    /// The forge's environments whose jobs use it.
    pub deployments: IndexSet<String>,
}

/// The forge's name for a project's environment.
pub fn deployment(project: &Project, all: &[Project]) -> String {
    let is_taken = all.iter().any(|other| other.environment.as_deref() == Some("production"));
    project.environment.clone().unwrap_or_else(|| if is_taken { "default" } else { "production" }.into())
}

/// `projects` are those that have jobs. Only GitLab needs a token, since a workflow has its own.
pub fn of(projects: &[Project], forge: Forge) -> Vec<Need> {
    let mut all: IndexMap<String, Need> = IndexMap::new();
    for project in projects {
        for (names, used_by, is_key) in of_project(project) {
            let need = all.entry(names[0].clone()).or_insert(Need {
                names,
                used_by,
                is_key,
                deployments: IndexSet::new(),
            });
            need.used_by = if need.used_by == used_by { used_by } else { UsedBy::Both };
            need.deployments.insert(deployment(project, projects));
        }
    }
    let names = crate::forge::token_variables(forge).map(Into::into).into();
    let token = Need { names, used_by: UsedBy::Token, is_key: false, deployments: IndexSet::new() };
    all.into_values().chain((forge == Forge::Gitlab).then_some(token)).collect()
}

fn of_project(project: &Project) -> Vec<(Vec<String>, UsedBy, bool)> {
    let keys = project.ssh().map(|ssh| keys(ssh, Mode::Plan)).unwrap_or_default();
    let used_by = |for_plans| if for_plans { UsedBy::Plans } else { UsedBy::Applies };
    let mut own = Vec::from_iter(
        keys.iter()
            .rev()
            .map(|key| (key.variables(), used_by(key.for_plans), matches!(key.from, KeyFrom::Variables(_)))),
    );
    let settings = &project.settings;
    let shared = if plans_from_the_record(project) { UsedBy::TrustedJobs } else { UsedBy::Both };
    let has_plan_password = settings.plan_become_password.is_some();
    let passwords = [
        (&settings.become_password, if has_plan_password { UsedBy::Applies } else { shared }),
        (&settings.plan_become_password, UsedBy::Plans),
    ];
    own.extend(
        passwords.into_iter().filter_map(|(secret, used_by)| {
            Some((vec![secret.as_ref()?.variable()?.into()], used_by, false))
        }),
    );
    let others = project
        .other_secrets()
        .filter_map(|secret| secret.variable())
        .map(String::from)
        .chain(project.credentials());
    own.extend(others.map(|name| (vec![name], shared, false)));
    own.retain(|(names, ..)| !names.is_empty());
    own
}

impl Need {
    /// The variable to recommend. GitLab masks a key only in base64.
    pub fn name(&self, forge: Forge) -> &str {
        &self.names[usize::from(self.is_key && forge == Forge::Gitlab)]
    }

    /// The variables that a GitHub workflow passes on to playgate.
    pub fn passed(&self) -> Vec<String> {
        let passphrase = self.is_key.then(|| format!("{}_PASSPHRASE", self.names[0]));
        self.names[..1].iter().cloned().chain(passphrase).collect()
    }

    pub fn value(&self, forge: Forge) -> String {
        let form = if forge == Forge::Gitlab { ", as `base64 -w0` prints it" } else { "" };
        match self.used_by {
            UsedBy::Applies if self.is_key => format!("A new private key that applies{form}. Authorise its public half on the hosts.\n"),
            UsedBy::Plans if self.is_key => format!("Another, which plans{form}. Whoever can push a branch can use it, so give it little.\n"),
            UsedBy::Token => "For comments: a token with the `api` scope, of an account that has the Reporter role in this project and no other.\n".into(),
            _ => "The secret that playgate.yml reads from it.\n".into(),
        }
    }

    pub fn advice(&self, forge: Forge) -> String {
        let environments = crate::text::names(&self.deployments);
        match (forge, self.used_by) {
            (Forge::Gitlab, UsedBy::Applies | UsedBy::TrustedJobs) if self.deployments.len() > 1 => "Make it masked and protected.".into(),
            (Forge::Gitlab, UsedBy::Applies | UsedBy::TrustedJobs) => format!("Make it masked and protected, with the environment scope {environments}."),
            (Forge::Gitlab, UsedBy::Both) => "Make it masked. If plans need it, untick \"Protect variable\", which GitLab ticks by default.".into(),
            (Forge::Gitlab, _) => "Make it masked, and untick \"Protect variable\", which GitLab ticks by default.".into(),
            (Forge::Github, UsedBy::Applies | UsedBy::TrustedJobs) => format!("Make it a secret of the environment {environments}, and limit that to the branch that applies, by its exact name under \"Selected branches and tags\"."),
            (Forge::Github, _) => "Make it a repository secret.".into(),
        }
    }
}
