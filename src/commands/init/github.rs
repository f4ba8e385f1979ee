//! GitHub's workflows. A job that deploys is repeated for each environment.

use indexmap::IndexSet;

use super::needs::{self, UsedBy};
use super::wiring::{ANSIBLE_VERSION, Files, VENDORED, Wiring, job_name, list, quote, runbooks, shipped};
use crate::config::Project;
use crate::model::report::Forge;
use crate::policy::keys::{has_plan_key, plans_from_the_record};
use crate::secrets::RECORD_KEY;

const LOCAL_ACTION: &str = ".github/actions/playgate";
const DEPLOYS: &str = "    environment: production\n";
const HAS_THE_KEY: &str = "    environment:\n      name: production\n      deployment: false\n";
/// Enterprise Server has its own copy of each action, from its release, and lacks the service behind later artifacts.
const ON_OWN_SERVER: [&str; 3] = ["actions/checkout@v4", "actions/cache@v4", "actions/upload-artifact@v3"];

pub fn workflows(wiring: &Wiring) -> Files {
    type Wanted = fn(&Project) -> bool;
    let templates: [(_, _, Wanted); 4] = [
        ("playgate", shipped!("ci-templates/github/playgate.yml"), |_| true),
        ("playgate-runbook", shipped!("ci-templates/github/playgate-runbook.yml"), |one| {
            runbooks(one).next().is_some()
        }),
        ("playgate-events", shipped!("ci-templates/github/playgate-events.yml"), |one| {
            !one.events().is_empty()
        }),
        (
            "playgate-rollback",
            shipped!("ci-templates/github/playgate-rollback.yml"),
            Project::has_release_markers,
        ),
    ];
    let workflows = templates.into_iter().filter_map(|(name, template, wanted)| {
        let projects = Vec::from_iter(wiring.projects.iter().filter(|project| wanted(project)));
        (!projects.is_empty())
            .then(|| (format!(".github/workflows/{name}.yml"), workflow(wiring, template, &projects)))
    });
    let action = [
        ("action.yml", shipped!("action.yml")),
        ("action/setup", shipped!("action/setup")),
        ("action/run", shipped!("action/run")),
    ];
    let action = action.map(|(name, text)| (format!("{LOCAL_ACTION}/{name}"), text.into()));
    let tries =
        (!wiring.tried.is_empty()).then(|| (".github/workflows/playgate-try.yml".into(), tries(wiring)));
    workflows.chain(tries).chain(action.into_iter().filter(|_| wiring.options.action.is_none())).collect()
}

fn workflow(wiring: &Wiring, template: &str, projects: &[&Project]) -> String {
    let (head, jobs) = template.split_once("\njobs:\n").unwrap_or((template, ""));
    let runbooks = IndexSet::<_>::from_iter(projects.iter().flat_map(|project| runbooks(project)));
    let mut head = head
        .replace("branches: [main]", &format!("branches: {}", list(wiring.branches())))
        .replace("options: [restart-web]", &format!("options: {}", list(runbooks)));
    // A person chooses the environment of a runbook or a rollback, and the branch that of anything else.
    let is_chosen = head.contains("    inputs:\n") && !head.contains("  push:\n");
    if is_chosen && wiring.projects.len() > 1 {
        let names = list(projects.iter().map(|project| wiring.deployment(project)));
        let choice =
            format!("    inputs:\n      environment:\n        type: choice\n        options: {names}\n");
        head = head.replacen("    inputs:\n", &choice, 1);
    }
    let jobs = jobs.trim_end().split("\n\n").flat_map(|job| {
        let is_drift = job.starts_with("  drift:");
        if is_drift && projects.iter().all(|project| has_plan_key(project) || project.ssh().is_none()) {
            return vec![fill(wiring, &job.replace(HAS_THE_KEY, ""), None)];
        }
        // GitHub runs a schedule on the default branch alone.
        let own = projects.iter().filter(|one| !is_drift || wiring.branch(one) == wiring.default_branch);
        match job.contains(DEPLOYS) || job.contains(HAS_THE_KEY) {
            true => Vec::from_iter(own.map(|project| {
                let earlier = wiring.before(project).filter(|one| {
                    !is_chosen && !is_drift && projects.iter().any(|own| own.environment == one.environment)
                });
                fill(wiring, &for_project(wiring, job, project, is_chosen, earlier), Some(project))
            })),
            false => vec![fill(wiring, job, None)],
        }
    });
    format!("{head}\njobs:\n{}", Vec::from_iter(jobs).join("\n"))
}

pub fn shards(wiring: &Wiring) -> String {
    workflow(wiring, shipped!("ci-templates/github/playgate-shards.yml"), &[])
}

fn tries(wiring: &Wiring) -> String {
    let (head, job) =
        shipped!("ci-templates/github/playgate-try.yml").split_once("\njobs:\n").unwrap_or_default();
    let jobs = wiring.tried.iter().map(|project| {
        let name = wiring.deployment(project);
        let own = job_name(&name);
        let renamed = [
            ("  try:", format!("  try-{own}:")),
            ("playgate-try", format!("playgate-try-{own}")),
            ("  due:", format!("  due-{own}:")),
            ("needs: due", format!("needs: due-{own}")),
            ("needs.due.", format!("needs.due-{own}.")),
        ];
        let job = job.replace("environment: staging", &format!("environment: {}", quote(&name)));
        fill(wiring, &renamed.iter().fold(job, |job, (old, new)| job.replace(old, new)), Some(project))
    });
    format!("{head}\njobs:\n{}", Vec::from_iter(jobs).join("\n"))
}

fn for_project(
    wiring: &Wiring,
    job: &str,
    project: &Project,
    is_chosen: bool,
    earlier: Option<&Project>,
) -> String {
    let (deployment, suffix) = (wiring.deployment(project), wiring.suffix(project));
    let named = |lines: &str| lines.replace("production", &quote(&deployment));
    // Enterprise Server may not know `deployment`.
    let keyed = named(if wiring.on_own_server { DEPLOYS } else { HAS_THE_KEY });
    let job = job.replace(DEPLOYS, &named(DEPLOYS)).replace(HAS_THE_KEY, &keyed);
    if suffix.is_empty() {
        return job;
    }
    let condition = match is_chosen {
        true => format!("inputs.environment == '{deployment}'"),
        false => format!("github.ref == 'refs/heads/{}'", wiring.branch(project).replace('\'', "''")),
    };
    let own = job.lines().find_map(|line| line.strip_prefix("    if: "));
    let condition = own.map_or(condition.clone(), |own| format!("({own}) && {condition}"));
    let line = |line: &str| match line.strip_prefix("  ").and_then(|rest| rest.strip_suffix(':')) {
        Some(id) if id.starts_with(char::is_alphabetic) => {
            let needs = earlier.map(|one| format!("    needs: {id}{}\n", wiring.suffix(one)));
            format!("  {id}{suffix}:\n{}    if: {}\n", needs.unwrap_or_default(), quote(&condition))
        }
        _ if line.starts_with("    if: ") => String::new(),
        _ if ["          name: playgate-", "      group: playgate-"]
            .iter()
            .any(|start| line.starts_with(start)) =>
        {
            format!("{line}{suffix}\n")
        }
        _ => match project
            .environment
            .as_ref()
            .filter(|_| line.starts_with("          command: ") && !line.ends_with("link"))
        {
            Some(name) => format!("{line}\n          environment: {}\n", quote(name)),
            None => format!("{line}\n"),
        },
    };
    job.lines().map(line).collect()
}

/// `project` is the one that the job deploys to, if it does.
fn fill(wiring: &Wiring, job: &str, project: Option<&Project>) -> String {
    let options = wiring.options;
    let line = |line: &str| {
        let (indent, text) = line.split_at(line.len() - line.trim_start().len());
        let lines = match text {
            "runs-on: ubuntu-latest" if !options.runners.is_empty() => {
                vec![format!("runs-on: {}", list(&options.runners))]
            }
            "runs-on: ubuntu-latest" if wiring.on_own_server => vec!["runs-on: [self-hosted, linux]".into()],
            "- uses: ./.github/actions/playgate" => {
                vec![options.action.as_ref().map_or(text.into(), |action| format!("- uses: {action}"))]
            }
            "requirements: requirements.txt" => installation(wiring, text),
            _ if text.starts_with("- uses: actions/") && wiring.on_own_server => {
                let is_it = |own: &&str| own.split('@').next().is_some_and(|name| text.contains(name));
                vec![
                    ON_OWN_SERVER.into_iter().find(is_it).map_or(text.into(), |own| format!("- uses: {own}")),
                ]
            }
            _ if text.trim_start_matches("# ").starts_with("DEPLOY_") => match secrets(wiring, project) {
                // GitHub refuses an empty `env`.
                none if none.is_empty() && !job.contains(RECORD_KEY) => vec!["CI: true".into()],
                lines => lines,
            },
            ".playgate/requirements" => vec![wiring.path(text)],
            _ => match text.strip_prefix("path: ").filter(|path| path.starts_with("playgate-out")) {
                Some(path) => vec![format!("path: {}", quote(&wiring.path(path)))],
                None => vec![text.into()],
            },
        };
        lines.iter().map(|text| format!("{indent}{text}\n")).collect::<String>()
    };
    // An artifact has no address of its own there.
    let is_for_the_link = |step: &&str| step.contains("archive: false") || step.contains("command: link");
    let steps = job.split("\n      - ").filter(|step| !(wiring.on_own_server && is_for_the_link(step)));
    Vec::from_iter(steps).join("\n      - ").lines().map(line).collect()
}

/// The action's inputs that say where playgate and Ansible come from.
fn installation(wiring: &Wiring, usual: &str) -> Vec<String> {
    let options = wiring.options;
    let binary = options.vendor.then(|| format!("binary: {VENDORED}"));
    let source = if options.vendor || options.action.is_some() {
        format!("ansible-version: {ANSIBLE_VERSION}")
    } else {
        usual.into()
    };
    let directory =
        (!wiring.directory.is_empty()).then(|| format!("working-directory: {}", quote(&wiring.directory)));
    binary.into_iter().chain([source]).chain(directory).collect()
}

/// A job that only plans is not given the key that applies, where it has the record or a key of its own.
fn secrets(wiring: &Wiring, deployed: Option<&Project>) -> Vec<String> {
    let of_project = |project: &Project| {
        let needs = needs::of(std::slice::from_ref(project), Forge::Github);
        let plans_apart = deployed.is_none() && needs.iter().any(|need| need.used_by == UsedBy::Plans);
        let withheld = if plans_apart { UsedBy::Applies } else { UsedBy::Plans };
        needs.into_iter().filter(move |need| need.used_by != withheld).flat_map(|need| need.passed())
    };
    let projects = deployed.map_or(&wiring.projects[..], std::slice::from_ref).iter();
    let with_secrets = projects.filter(|one| deployed.is_some() || !plans_from_the_record(one));
    let names: IndexSet<String> = with_secrets.flat_map(of_project).collect();
    Vec::from_iter(names.iter().map(|name| format!("{name}: ${{{{ secrets.{name} }}}}")))
}
