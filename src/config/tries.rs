//! What is wrong between the environments, as far as `playgate try` goes.

use indexmap::IndexSet;

use super::Project;
use super::file::Settings;
use crate::text::names;

pub fn problems(file: &str, top: &Settings, all: &[Project]) -> IndexSet<String> {
    let (open, mut found) = (Vec::from_iter(all.iter().filter(|one| one.allows_tries())), IndexSet::new());
    let name = |project: &Project| {
        project.environment.as_ref().map_or("the top level".into(), |name| format!("`{name}`"))
    };
    if let Some(allowed) = top.allow_try.as_ref().filter(|allowed| allowed.value) {
        found.insert(format!(
            "{file}:{}: `allow_try` is for one environment. Move it under `environments`.",
            allowed.line
        ));
    }
    for project in &open {
        let place = project.place(project.settings.allow_try.as_ref().map_or(0, |allowed| allowed.line));
        let shares = |other: &&Project| {
            !other.allows_tries() && key_names(other).any(|one| key_names(project).any(|own| own == one))
        };
        found.extend(all.iter().find(shares).map(|other| {
            format!(
                "{place}: {} has the key of {}, and a try gives its key to a request's playbooks. Give it its own, with `ssh: {{credentials: NAME}}`.",
                name(project),
                name(other)
            )
        }));
    }
    for (project, required) in
        all.iter().filter_map(|project| Some((project, project.gate.require_try.as_ref()?)))
    {
        if !open.iter().any(|one| one.environment.as_ref() == Some(&required.0)) {
            let known = names(open.iter().filter_map(|one| one.environment.as_ref()));
            found.insert(format!(
                "{}: no environment `{}` has `allow_try: true`. Those that have it: {known}.",
                project.place(required.line),
                required.0
            ));
        }
    }
    found
}

/// Whatever names the key that applies: a prefix, a variable, a file or an age identity.
fn key_names(project: &Project) -> impl Iterator<Item = &str> {
    let each = project.ssh().into_iter();
    each.flat_map(|ssh| {
        ssh.credentials
            .iter()
            .map(|prefix| prefix.0.as_str())
            .chain(ssh.key.iter().filter_map(|key| key.variable().or(key.plain_file())))
    })
}
