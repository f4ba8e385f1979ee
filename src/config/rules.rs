//! What is wrong between the fields of a project. Each field has checked itself.

use std::collections::HashSet;

use super::bundle::Bundle;
use super::rollout::Share;
use super::shared::Shared;
use super::step::Step;
use super::targets::{self, Target, TargetsFrom};
use super::values::{At, Id, List};
use super::{Hook, Playbook, Project};
use crate::text::suggestion;

/// Line numbers, each with what is wrong there.
type Problems = Vec<(u64, String)>;

pub fn problems(project: &Project) -> Vec<String> {
    let (mut found, settings) = (Problems::new(), &project.settings);
    if let Some(ssh) = settings.ssh.as_ref().filter(|ssh| ssh.credentials.is_none() && ssh.key.is_none()) {
        found.push((
            ssh.line,
            "`ssh` names no key. Add `credentials: NAME`, for the variable NAME_SSH_KEY.".into(),
        ));
    }
    hosts(&settings.inventory, &settings.targets, &settings.targets_from, &mut found);
    for (at, (Id(id), playbook)) in project.playbooks.iter().enumerate() {
        shape(id, playbook, &mut found);
        hosts(&playbook.inventory, &playbook.targets, &playbook.targets_from, &mut found);
        inputs(id, playbook, &mut found);
        playbook.steps.iter().for_each(|all| steps(id, all, &mut found));
        playbook.bundle.iter().for_each(|own| found.extend(bundle(own).map(|text| (own.line, text.into()))));
        feeds(project, (at, id), playbook, &mut found);
    }
    found.into_iter().map(|(line, text)| format!("{}: {text}", project.place(line))).collect()
}

/// `at` is the playbook's place among the project's.
fn feeds(project: &Project, (at, id): (usize, &str), playbook: &Playbook, found: &mut Problems) {
    let Some(line) = playbook.vars_from.as_ref().map(|feeds| feeds.line) else { return };
    let earlier = || project.playbooks.iter().take(at);
    for name in playbook.providers() {
        let Some((_, provider)) = earlier().find(|(Id(known), _)| *known == name) else {
            let next = suggestion(&name, earlier().map(|(known, _)| known));
            let text =
                format!("no playbook before `{id}` is called `{name}`. {next} A file is `{{file: PATH}}`.");
            found.push((line, text));
            continue;
        };
        let mut hooks = Hook::ALL.iter().map(|hook| hook.name());
        if let Some(hook) = hooks.find(|hook| playbook.answers(hook) && !provider.answers(hook)) {
            let text = format!(
                "`{id}` runs on `{hook}`, and `{name}` does not. Use the variable `playgate_outputs` for the apply's outputs."
            );
            found.push((line, text));
        }
    }
}

fn shape(id: &str, playbook: &Playbook, found: &mut Problems) {
    let mut refuse = |line: u64, text: &str| found.push((line, format!("`{id}` {text}")));
    match (&playbook.steps, playbook.path.is_empty()) {
        (None, true) => refuse(playbook.line, "has no `path`. Add it, or `steps`."),
        (Some(steps), false) => refuse(steps.line, "has both `path` and `steps`. Make the path a step."),
        (Some(steps), _) if steps.is_empty() => refuse(steps.line, "has no steps. Add one."),
        (Some(steps), _) if playbook.rolls_out() || playbook.has_release_marker() => refuse(
            steps.line,
            "has `steps`, and `rollout`, `rollback_playbook` and `release_marker` are for one playbook. Declare that step by itself.",
        ),
        _ => {}
    }
    if let Some(groups) = playbook.groups.as_ref().filter(|groups| groups.words().is_empty()) {
        found.push((
            groups.line,
            format!("`groups` of `{id}` is empty. Name a group, or remove it to mean all hosts."),
        ));
    }
    if let Some(rollout) =
        playbook.rollout.as_ref().filter(|own| matches!(own.max_unavailable, Some(Share::Group(_))))
    {
        found.push((rollout.line, "`max_unavailable` is not a count. Write it as `2` or `\"10%\"`.".into()));
    }
    if let Some(on) = playbook.on.as_ref().filter(|_| playbook.converge)
        && playbook.is_hook()
    {
        found.push((
            on.line,
            format!("`{id}` would run twice in an apply. Remove `converge`, or the built-in event."),
        ));
    }
}

fn hosts(
    inventory: &Option<At<List>>,
    listed: &Option<At<Shared<Vec<Target>>>>,
    from: &Option<At<TargetsFrom>>,
    found: &mut Problems,
) {
    let lines = [
        inventory.as_ref().map(|at| at.line),
        listed.as_ref().map(|at| at.line),
        from.as_ref().map(|at| at.line),
    ];
    if let Some(second) = lines.into_iter().flatten().nth(1) {
        found.push((
            second,
            "`inventory`, `targets` and `targets_from` each say who the hosts are. Keep one.".into(),
        ));
    }
    found.extend(listed.iter().filter_map(|all| Some((all.line, targets::inventory(all).err()?))));
}

fn inputs(id: &str, playbook: &Playbook, found: &mut Problems) {
    let unattended = playbook.converge || playbook.is_hook();
    for (name, declared) in &playbook.inputs {
        let (name, Some(input)) = (&name.0, &declared.value) else { continue };
        for text in input.choices.iter().chain(&input.default) {
            if let Err(wanted) = input.parse(text) {
                found.push((
                    declared.line,
                    format!("`{text}` does not fit the input `{name}`. Make it {wanted}."),
                ));
            }
        }
        if unattended && input.required && input.default.is_none() {
            let place = if playbook.converge { "is in the converge set" } else { "runs with an apply" };
            found.push((
                declared.line,
                format!("nobody can give `{name}` to `{id}`, which {place}. Add a `default`."),
            ));
        }
    }
}

fn steps(id: &str, steps: &[At<Step>], found: &mut Problems) {
    let mut labels = HashSet::new();
    for (at, step) in steps.iter().enumerate() {
        if step.path.is_some() == step.wait_for_ssh.is_some() {
            found.push((
                step.line,
                format!("step {} of `{id}` needs exactly one of `path` and `wait_for_ssh: {{}}`.", at + 1),
            ));
        }
        if !labels.insert(step.label(at)) {
            found.push((
                step.line,
                format!("two steps of `{id}` are called `{}`. Rename one.", step.label(at)),
            ));
        }
        hosts(&step.inventory, &step.targets, &step.targets_from, found);
    }
}

fn bundle(bundle: &Bundle) -> Option<&'static str> {
    Some(match (&bundle.url, &bundle.path) {
        (Some(_), Some(_)) | (None, None) => "a bundle needs exactly one of `url` and `path`.",
        (Some(_), _) if bundle.sha256.is_none() => {
            "a bundle from a URL needs its `sha256`. Take it from `sha256sum` or `playgate bundle`."
        }
        (Some(url), _) if !url.starts_with("https://") && !url.starts_with("http://") => {
            "a bundle's `url` must begin with `https://`. For a file, use `path`."
        }
        (None, _) if bundle.token.is_some() => "a bundle's `token` goes with `url`. Remove it.",
        _ => return None,
    })
}
