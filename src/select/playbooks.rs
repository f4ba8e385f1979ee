//! Which of a project's playbooks a run is about.

use crate::config::{Hook, Playbook, Project};
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::text::{names, suggestion};

/// Playbooks with their names, in declared order.
pub type Chosen<'a> = Vec<(&'a String, &'a Playbook)>;

/// The playbooks to run; at least one. `ids`, from the command line, narrow the converge set or a rollback.
pub fn choose<'a>(project: &'a Project, kind: &RunKind, ids: &[String]) -> Result<Chosen<'a>> {
    match kind {
        RunKind::Converge | RunKind::Drift | RunKind::Try(_) | RunKind::Free(_) => converging(project, ids),
        RunKind::Runbook(id) => find(project, id).map(|_| such_that(project, |name, _| name == id)),
        RunKind::Event(event) => answering(project, event),
        RunKind::Rollback => {
            let any_converges =
                project.playbooks.values().any(|one| one.converge && one.has_release_marker());
            with_release_markers(project, ids, !any_converges)
        }
    }
}

pub fn find<'a>(project: &'a Project, id: &str) -> Result<&'a Playbook> {
    project.playbooks.get(id).ok_or_else(|| {
        let hint = suggestion(id, project.playbooks.keys());
        Error::usage(format!("{} has no playbook `{id}`. {hint}", project.config_name))
    })
}

pub fn such_that(project: &Project, wanted: impl Fn(&String, &Playbook) -> bool) -> Chosen<'_> {
    let all = project.playbooks.iter().map(|(id, playbook)| (&id.0, playbook));
    all.filter(|(id, playbook)| wanted(id, playbook)).collect()
}

fn converging<'a>(project: &'a Project, ids: &[String]) -> Result<Chosen<'a>> {
    for id in ids {
        if !find(project, id)?.converge {
            return Err(Error::usage(format!("`{id}` is a runbook. Start it with `playgate run {id}`.")));
        }
    }
    let chosen = such_that(project, |id, playbook| playbook.converge && (ids.is_empty() || ids.contains(id)));
    if chosen.is_empty() {
        let file = &project.config_name;
        return Err(Error::usage(format!(
            "no playbook in {file} has `converge: true`, so nothing would run. Set it on one."
        )));
    }
    Ok(chosen)
}

fn answering<'a>(project: &'a Project, event: &str) -> Result<Chosen<'a>> {
    let (file, known) = (&project.config_name, project.events());
    match known.contains(event) {
        true => Ok(such_that(project, |_, playbook| playbook.answers(event))),
        false if Hook::is_one(event) => Err(Error::usage(format!(
            "only an apply fires `{event}`. Start one of its playbooks with `playgate run`."
        ))),
        false => Err(Error::usage(format!(
            "no playbook in {file} has `on: [{event}]`. The known events are: {}.",
            names(known)
        ))),
    }
}

/// The named playbooks, or those that keep release markers.
pub fn with_release_markers<'a>(
    project: &'a Project,
    ids: &[String],
    with_runbooks: bool,
) -> Result<Chosen<'a>> {
    ids.iter().try_for_each(|id| find(project, id).map(drop))?;
    let chosen = such_that(project, |id, playbook| match ids {
        [] => playbook.has_release_marker() && (playbook.converge || with_runbooks),
        ids => ids.contains(id),
    });
    if !chosen.iter().any(|(_, playbook)| playbook.has_release_marker()) {
        let marked = such_that(project, |_, playbook| playbook.has_release_marker());
        return Err(Error::usage(format!(
            "only a playbook with `release_marker: true` records its releases, and in {} it is set on {}. Set it, and apply once.",
            project.config_name,
            names(marked.iter().map(|(id, _)| id))
        )));
    }
    Ok(chosen)
}
