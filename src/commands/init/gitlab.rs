//! GitLab's templates, and the pipeline that includes them.

use super::wiring::{Files, REQUIREMENTS, VENDORED, Wiring, list, quote, runbooks, shipped};
use crate::config::Project;
use crate::config::file::Scope;

pub struct Pipeline {
    pub files: Files,
    /// For the top of `.gitlab-ci.yml`: what the form of "New pipeline" asks for. It may be empty.
    pub form: String,
    pub body: String,
}

/// A field of the form: its name, the variable that the templates read it from, and its description.
type Field = (&'static str, &'static str, &'static str);

const RUNBOOK_INPUTS: Field = (
    "runbook_inputs",
    "PLAYGATE_JOB_INPUTS",
    "For a runbook, as {name: value}. Then start its job. Not for secrets.",
);
const RUNBOOK_HOSTS: Field =
    ("runbook_hosts", "PLAYGATE_HOSTS", "For a runbook: only these hosts or groups.");
const RUNBOOK_TAGS: Field =
    ("runbook_tags", "PLAYGATE_TAGS", "For a runbook: only the tasks with these tags.");
const ALL: Field =
    ("all", "PLAYGATE_JOB_ALL", "Type true to converge every host, also those that no commit has reached.");
const ROLLBACK_TO: Field =
    ("rollback_to", "PLAYGATE_JOB_TO", "The release to go back to. Then start the rollback's job.");

const TRY: Field = (
    "try",
    "PLAYGATE_TRY",
    "The number of a merge request to try, or free. With several environments, add the name of one.",
);

const EVENT: Field = ("event", "PLAYGATE_EVENT", "For a trigger pipeline: the event's name.");
const PAYLOAD: Field =
    ("payload", "PLAYGATE_PAYLOAD", "For a trigger pipeline: the event's variables, as JSON.");

pub fn pipeline(wiring: &Wiring) -> Pipeline {
    let any = |has: fn(&Project) -> bool| wiring.projects.iter().any(has);
    let has_events = any(|one| !one.events().is_empty());
    let has_markers = any(Project::has_release_markers);
    let templates = [
        ("playgate", shipped!("ci-templates/gitlab/playgate.yml"), true),
        ("playgate-runbook", shipped!("ci-templates/gitlab/playgate-runbook.yml"), true),
        ("playgate-events", shipped!("ci-templates/gitlab/playgate-events.yml"), has_events),
        ("playgate-rollback", shipped!("ci-templates/gitlab/playgate-rollback.yml"), has_markers),
        ("playgate-try", shipped!("ci-templates/gitlab/playgate-try.yml"), !wiring.tried.is_empty()),
    ];
    let files = templates
        .iter()
        .filter(|(.., wanted)| *wanted)
        .map(|(name, text, _)| (format!(".gitlab/{name}.yml"), text.to_string()));
    let has_inputs = any(|project| runbooks(project).any(|id| !project.playbooks[id].inputs.is_empty()));
    let has_runbooks = any(|project| runbooks(project).next().is_some());
    let fields = [
        (RUNBOOK_INPUTS, has_inputs),
        (RUNBOOK_HOSTS, has_runbooks),
        (RUNBOOK_TAGS, has_runbooks),
        (ALL, any(|project| project.settings.scope == Some(Scope::Affected))),
        (ROLLBACK_TO, has_markers),
        (TRY, !wiring.tried.is_empty()),
        (EVENT, has_events),
        (PAYLOAD, has_events),
    ];
    let fields = Vec::from_iter(fields.into_iter().filter_map(|(field, wanted)| wanted.then_some(field)));
    // A try takes its image and its set-up from any one of the others.
    let tries = wiring.tried.iter().map(|project| {
        entry(
            "playgate-try",
            wiring.suffix(&wiring.projects[0]),
            vec![format!("environment: {}", quote(&wiring.deployment(project)))],
        )
    });
    let includes: String =
        wiring.projects.iter().map(|project| includes(wiring, project)).chain(tries).collect();
    let order = wiring.projects.iter().filter_map(|project| {
        let (own, before) = (wiring.suffix(project), wiring.suffix(wiring.before(project)?));
        Some(format!(
            "\nplaygate{own}-apply:\n  needs: [{{job: playgate{before}-apply, artifacts: false}}]\n"
        ))
    });
    let runners = &wiring.options.runners;
    let tags = wiring.projects.iter().filter(|_| !runners.is_empty());
    let tags =
        tags.map(|project| format!("\n.playgate{}:\n  tags: {}\n", wiring.suffix(project), list(runners)));
    Pipeline {
        files: files.collect(),
        form: form(&fields),
        body: format!("include:\n{includes}{}", String::from_iter(tags.chain(order))),
    }
}

/// New projects may bar pipeline variables, and inputs are allowed everywhere.
fn form(fields: &[Field]) -> String {
    let input = |(name, _, description): &Field| {
        format!("    {name}:\n      description: {}\n      default: \"\"\n", quote(description))
    };
    let variable = |(name, variable, _): &Field| {
        format!("  {variable}:\n    value: $[[ inputs.{name} ]]\n    expand: false\n")
    };
    let (inputs, variables): (String, String) =
        (fields.iter().map(input).collect(), fields.iter().map(variable).collect());
    if fields.is_empty() {
        String::new()
    } else {
        format!("spec:\n  inputs:\n{inputs}---\nvariables:\n{variables}\n")
    }
}

fn entry(file: &str, suffix: String, inputs: Vec<String>) -> String {
    let name = (!suffix.is_empty()).then(|| format!("name: playgate{suffix}"));
    let inputs: String = name.iter().chain(&inputs).map(|input| format!("      {input}\n")).collect();
    format!("  - local: .gitlab/{file}.yml\n{}{inputs}", if inputs.is_empty() { "" } else { "    inputs:\n" })
}

fn includes(wiring: &Wiring, project: &Project) -> String {
    let entry = |file, inputs| entry(file, wiring.suffix(project), inputs);
    let runbooks =
        runbooks(project).map(|id| entry("playgate-runbook", vec![format!("runbook: {}", quote(id))]));
    let events = (!project.events().is_empty()).then(|| entry("playgate-events", Vec::new()));
    let rollback = project.has_release_markers().then(|| entry("playgate-rollback", Vec::new()));
    [entry("playgate", inputs(wiring, project))]
        .into_iter()
        .chain(runbooks)
        .chain(events)
        .chain(rollback)
        .collect()
}

fn inputs(wiring: &Wiring, project: &Project) -> Vec<String> {
    let (options, branch, several) = (wiring.options, wiring.branch(project), wiring.projects.len() > 1);
    let is = |variable: &str| quote(&format!("${variable} == \"{branch}\""));
    let all = [
        ("image", options.image.as_deref().map(quote)),
        ("binary", options.vendor.then(|| VENDORED.into())),
        ("requirements", (options.image.is_none() && !options.vendor).then(|| REQUIREMENTS.into())),
        ("directory", (!wiring.directory.is_empty()).then(|| quote(&wiring.directory))),
        ("environment", project.environment.as_deref().filter(|_| several).map(quote)),
        (
            "deployment",
            Some(wiring.deployment(project)).filter(|name| name != "production").map(|name| quote(&name)),
        ),
        ("apply_if", (branch != wiring.default_branch).then(|| is("CI_COMMIT_BRANCH"))),
        ("plan_if", several.then(|| is("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))),
        ("drift_if", several.then(|| is("CI_COMMIT_BRANCH"))),
    ];
    all.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect()
}
