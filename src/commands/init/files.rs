//! The texts that `init` writes. The CI files are the ones in `ci-templates`, filled in.

use super::scan::{Found, is_production, stem};
use crate::cli::InitOptions;
use crate::config::Project;

pub const VENDORED: &str = "ci/playgate";
const LOCAL_ACTION: &str = ".github/actions/playgate";

macro_rules! shipped {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path))
    };
}

/// What the CI files need to know.
pub struct Wiring<'a> {
    pub options: &'a InitOptions,
    pub projects: &'a [Project],
    /// The project's folder within the repository; empty at its top.
    pub directory: &'a str,
    pub default_branch: &'a str,
    /// The variables that hold keys and secrets.
    pub secrets: &'a [String],
}

/// JSON's strings are YAML's too.
fn quote(text: &str) -> String {
    let plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c));
    let reads_as_text =
        !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&&*text.to_lowercase());
    if plain && reads_as_text { text.into() } else { serde_json::Value::from(text).to_string() }
}

/// A name for each path, as a config accepts it and no two alike.
fn ids<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for name in names {
        let id = name
            .replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-")
            .trim_start_matches(['-', '_', '.'])
            .to_owned();
        ids.push(if id.is_empty() || ids.contains(&id) { format!("{id}{}", ids.len() + 1) } else { id });
    }
    ids.iter().map(|id| quote(id)).collect()
}

pub fn config(found: &Found, default_branch: &str) -> String {
    let mut text = String::from(
        "# `playgate validate` checks this file, and `playgate schema` describes every key.\nversion: 1\n\n",
    );
    text += &match &found.inventories[..] {
        [] | [_] if found.config_names_inventory => {
            "# The inventory is the one that ansible.cfg names.\n".into()
        }
        [] => "# No inventory was found. Name yours:\n# inventory: inventory.yml\n".into(),
        [(_, path)] => format!("inventory: {}\n", quote(path)),
        several => {
            let mut lines = String::from(
                "# A request plans the environments that its target branch applies.\n# One without a branch runs only with --env.\nenvironments:\n",
            );
            for (id, (name, path)) in ids(several.iter().map(|(name, _)| name.as_str())).iter().zip(several) {
                let branch = if is_production(name) {
                    format!("branch: {}", quote(default_branch))
                } else {
                    format!("# branch: {id}")
                };
                lines += &format!("  {id}:\n    inventory: {}\n    {branch}\n", quote(path));
            }
            lines
        }
    };
    text += "
# Remove this block if no task uses SSH.
ssh:
  credentials: DEPLOY # the private key is in the variable DEPLOY_SSH_KEY or DEPLOY_SSH_KEY_B64
  plan_credentials: DEPLOY_PLAN # a second key for merge requests, which cannot see a protected one
  known_hosts: known_hosts # host keys are always checked
  # user: deploy

";
    if found.uses_vault {
        text += "vault_password: {env: VAULT_PASSWORD}\n\n";
    }
    text += "# Those with `converge: true` are planned and applied, in this order.\n# The others are runbooks, which only run when a person starts them.\nplaybooks:\n";
    for (id, (path, converge)) in
        ids(found.playbooks.iter().map(|(path, _)| stem(path))).iter().zip(&found.playbooks)
    {
        text += &format!(
            "  {id}:\n    path: {}\n{}",
            quote(path),
            if *converge { "    converge: true\n" } else { "" }
        );
    }
    text + "\ngate:\n  fail_on_skip: [apply] # a missing key must not pass for a deployment\n"
}

impl Wiring<'_> {
    fn runbooks(&self) -> indexmap::IndexSet<&str> {
        let playbooks = self.projects.iter().flat_map(|project| &project.playbooks);
        playbooks
            .filter(|(_, playbook)| !playbook.converge && playbook.on.is_none())
            .map(|(id, _)| id.as_ref())
            .collect()
    }

    /// The further templates that the config calls for: a name, GitLab's and GitHub's.
    fn extras(&self) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
        let has_events = self.projects.iter().any(|project| !project.events().is_empty());
        let has_markers =
            self.projects.iter().flat_map(|project| project.playbooks.values()).any(|one| one.is_marked());
        let events = (
            "playgate-events",
            shipped!("ci-templates/gitlab/playgate-events.yml"),
            shipped!("ci-templates/github/playgate-events.yml"),
        );
        let rollback = (
            "playgate-rollback",
            shipped!("ci-templates/gitlab/playgate-rollback.yml"),
            shipped!("ci-templates/github/playgate-rollback.yml"),
        );
        has_events.then_some(events).into_iter().chain(has_markers.then_some(rollback))
    }

    fn branches(&self) -> indexmap::IndexSet<&str> {
        self.projects.iter().filter_map(|project| project.branch(Some(self.default_branch))).collect()
    }

    /// The templates, and the `include:` that uses them.
    pub fn gitlab(&self) -> (Vec<(String, String)>, String) {
        let mut inputs = vec![
            self.options
                .image
                .as_ref()
                .map_or(format!("binary: {VENDORED}"), |image| format!("image: {}", quote(image))),
        ];
        inputs.extend((!self.directory.is_empty()).then(|| format!("directory: {}", quote(self.directory))));
        let branches = self.branches();
        let apply_if: Vec<String> =
            branches.iter().map(|branch| format!("$CI_COMMIT_BRANCH == \"{branch}\"")).collect();
        inputs.extend(
            branches
                .iter()
                .any(|branch| *branch != self.default_branch)
                .then(|| format!("apply_if: {}", quote(&apply_if.join(" || ")))),
        );
        let entry = |file: &str, inputs: &[String]| {
            format!("  - local: .gitlab/{file}.yml\n    inputs:\n      {}\n", inputs.join("\n      "))
        };
        let runbooks: String = self
            .runbooks()
            .iter()
            .map(|id| entry("playgate-runbook", &[format!("runbook: {}", quote(id))]))
            .collect();
        let files = [
            ("playgate", shipped!("ci-templates/gitlab/playgate.yml")),
            ("playgate-runbook", shipped!("ci-templates/gitlab/playgate-runbook.yml")),
        ];
        let files = files.into_iter().chain(self.extras().map(|(name, text, _)| (name, text)));
        let extras: String =
            self.extras().map(|(name, ..)| format!("  - local: .gitlab/{name}.yml\n")).collect();
        (
            files.map(|(name, text)| (format!(".gitlab/{name}.yml"), text.into())).collect(),
            format!("include:\n{}{runbooks}{extras}", entry("playgate", &inputs)),
        )
    }

    pub fn github(&self) -> Vec<(String, String)> {
        let runbooks = self.runbooks();
        let list = |names: &indexmap::IndexSet<&str>| {
            names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
        };
        let fill = |template: &str| -> String {
            let line = |line: &str| {
                let indent = &line[..line.len() - line.trim_start().len()];
                let lines =
                    match line.trim_start() {
                        text if text.starts_with("uses: ./.github/actions")
                            || text.starts_with("- uses: ./.github/actions") =>
                        {
                            vec![self.options.action.as_ref().map_or(text.into(), |action| {
                                text.replace(&format!("./{LOCAL_ACTION}"), action)
                            })]
                        }
                        text if text.starts_with("binary: ") => {
                            let directory = (!self.directory.is_empty())
                                .then(|| format!("working-directory: {}", quote(self.directory)));
                            self.options
                                .action
                                .is_none()
                                .then(|| text.to_owned())
                                .into_iter()
                                .chain(directory)
                                .collect()
                        }
                        text if text.starts_with("DEPLOY_PLAN_SSH_KEY: ") => self.secret_lines(true),
                        text if text.starts_with("DEPLOY_SSH_KEY: ") => self.secret_lines(false),
                        "branches: [main]" => vec![format!("branches: [{}]", list(&self.branches()))],
                        "options: [restart-web]" => vec![format!("options: [{}]", list(&runbooks))],
                        "path: playgate-out" if !self.directory.is_empty() => {
                            vec![format!("path: {}", quote(&format!("{}/playgate-out", self.directory)))]
                        }
                        text => vec![text.into()],
                    };
                lines.iter().map(|text| format!("{indent}{text}\n")).collect::<String>()
            };
            template.lines().map(line).collect()
        };
        let mut files = vec![(
            ".github/workflows/playgate.yml".into(),
            fill(shipped!("ci-templates/github/playgate.yml")),
        )];
        files.extend((!runbooks.is_empty()).then(|| {
            (
                ".github/workflows/playgate-runbook.yml".into(),
                fill(shipped!("ci-templates/github/playgate-runbook.yml")),
            )
        }));
        files.extend(
            self.extras().map(|(name, _, text)| (format!(".github/workflows/{name}.yml"), fill(text))),
        );
        if self.options.action.is_none() {
            let action = [
                ("action.yml", shipped!("action.yml")),
                ("action/setup", shipped!("action/setup")),
                ("action/run", shipped!("action/run")),
            ];
            files.extend(action.map(|(name, text)| (format!("{LOCAL_ACTION}/{name}"), text.into())));
        }
        files
    }

    /// A job that only plans is not given the key that applies, where there is one for plans.
    fn secret_lines(&self, for_plans: bool) -> Vec<String> {
        let ssh = self.projects.iter().filter_map(Project::ssh).filter(|ssh| ssh.plan_credentials.is_some());
        let other: Vec<String> = ssh
            .filter_map(
                |ssh| if for_plans { ssh.credentials.as_ref() } else { ssh.plan_credentials.as_ref() },
            )
            .map(|prefix| format!("{}_SSH_KEY", prefix.0))
            .collect();
        let names = self
            .secrets
            .iter()
            .filter(|name| !name.ends_with("_B64") && !other.iter().any(|key| name.starts_with(key)));
        let lines: indexmap::IndexSet<String> =
            names.map(|name| format!("{name}: ${{{{ secrets.{name} }}}}")).collect();
        if lines.is_empty() { vec!["CI: true".into()] } else { lines.into_iter().collect() }
    }
}
