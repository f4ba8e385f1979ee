//! Holds a schedule against the survey, before any host is contacted.

use std::collections::BTreeSet;

use super::{Purpose, Schedule, Surveyed, Unit, waves};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::model::event::Slip;
use crate::text::{names, suggestion};

/// Tags that mean something to Ansible itself.
const SPECIAL_TAGS: [&str; 5] = ["all", "always", "never", "tagged", "untagged"];

pub fn unknown_groups(project: &Project, unit: &Unit, surveyed: &Surveyed) -> Vec<String> {
    let known = &surveyed.inventory.groups;
    let place = project.place(unit.playbook.groups.as_ref().map_or(0, |groups| groups.line));
    // A dynamic inventory has no group for what it has no hosts in.
    let unknown = unit
        .playbook
        .group_names()
        .into_iter()
        .filter(|group| !known.contains_key(group) && !unit.playbook.allow_empty);
    unknown
        .map(|group| {
            format!("{place}: the inventory has no group `{group}`. {}", suggestion(&group, known.keys()))
        })
        .collect()
}

pub fn unanswered_prompts(unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let asked: BTreeSet<&String> = surveyed.outline.plays.iter().flat_map(|play| &play.unanswered).collect();
    let (id, asked) = (&unit.id, Some(asked).filter(|asked| !asked.is_empty()).map(names)?);
    Some(format!(
        "`{id}` prompts for {asked}, which has no value, and nobody is there to answer. Set it under `vars`, `secret_vars` or `inputs`."
    ))
}

/// The first of `wanted` that no task has. `seen` adds the tags of tasks included at run time.
pub fn mistyped_tag(wanted: &[String], surveyed: &[Surveyed], seen: &BTreeSet<String>) -> Option<String> {
    let known: BTreeSet<&String> = surveyed.iter().flat_map(|one| one.tags()).chain(seen).collect();
    let tag = wanted.iter().find(|tag| !known.contains(tag) && !SPECIAL_TAGS.contains(&tag.as_str()))?;
    Some(format!("no task has the tag `{tag}`. {}", suggestion(tag, known)))
}

pub fn misspelt<'a>(unit: &Unit, slips: impl IntoIterator<Item = &'a Slip>) -> Option<String> {
    let (typed, known) = slips.into_iter().next().filter(|_| !unit.playbook.allow_empty)?;
    Some(format!(
        "no host matched `{typed}` in a play of `{}`. Did you mean `{known}`? If not, declare it there as an empty group.",
        unit.id
    ))
}

/// A misspelt name in `hosts:` that no earlier task can make. The others are found when their play starts.
pub fn certainly_misspelt(unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let plays = &surveyed.outline.plays;
    let settled = plays.iter().position(|play| play.adds_hosts || play.makes_groups || play.dynamic);
    misspelt(
        unit,
        plays.iter().take(settled.map_or(plays.len(), |at| at + 1)).flat_map(|play| &play.misspelt),
    )
}

/// A `pause` that is certain to wait for an answer. Any other that asks is refused when it is reached.
fn unanswered_pause(schedule: &Schedule, unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let chosen = unit.tags(&schedule.filter);
    let runs_whole =
        chosen.tags.is_empty() && chosen.skip_tags.is_empty() && schedule.filter.start_at.is_none();
    let plays = surveyed.outline.plays.iter().zip(super::targets(schedule, unit, surveyed).plays);
    let task = plays
        .filter(|(_, hosts)| runs_whole && !hosts.is_empty())
        .find_map(|(play, _)| play.pauses.first())?;
    Some(format!(
        "`{}` waits for an answer at `{task}`, and nobody is there to give one. Give that task a `when` on an input that says the same, or `seconds` if it is only a delay.",
        unit.id
    ))
}

/// Problems with the terms of `--limit` that match no host. None while a unit's hosts have yet to be made.
pub fn unmatched_in_limit(schedule: &Schedule, surveyed: &[Surveyed]) -> Vec<String> {
    let knows_all_hosts =
        schedule.purpose != Purpose::Hook && schedule.units.iter().all(|unit| unit.awaits.is_none());
    let limits: Vec<_> =
        surveyed.iter().filter(|_| knows_all_hosts).filter_map(|one| one.inventory.limit.as_ref()).collect();
    let nowhere = |term: &&String| limits.iter().all(|limit| limit.unmatched.contains(term));
    let problem = |term: &String| {
        let known = surveyed.iter().flat_map(|one| one.inventory.groups.keys().chain(&one.inventory.hosts));
        format!("no host matched `{term}` in `--limit`. {}", suggestion(term, BTreeSet::from_iter(known)))
    };
    limits.first().into_iter().flat_map(|limit| &limit.unmatched).filter(nowhere).map(problem).collect()
}

pub fn check(schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
    let mut problems = unmatched_in_limit(schedule, surveyed);
    let typed = [&schedule.filter.tags, &schedule.filter.skip_tags];
    problems.extend(typed.into_iter().filter_map(|tags| certainly_mistyped(tags, surveyed)));
    // A late one is checked at its turn.
    let active =
        schedule.units.iter().zip(surveyed).filter(|(unit, _)| !schedule.leaves_out(unit) && !unit.late);
    check_units(schedule, &Vec::from_iter(active), problems)
}

/// The unit that `--start-at-task` starts in. A playbook that does not load is left to say why.
pub fn start(schedule: &Schedule, surveyed: &[Surveyed]) -> Result<Option<usize>> {
    let Some(task) = &schedule.filter.start_at else { return Ok(None) };
    let holds = |(unit, one): (&Unit, &Surveyed)| {
        (one.outline.has_start || one.outline.error.is_some())
            && unit.builtin.is_none()
            && !unit.is_check_or_undo()
    };
    schedule.units.iter().zip(surveyed).position(holds).map(Some).ok_or_else(|| {
        Error::failed(format!(
            "no task is called `{task}`. Check the name; Ansible cannot start at a task that is included at run time."
        ))
    })
}

/// `problems` are those found with the command line.
pub fn check_units(
    schedule: &Schedule,
    units: &[(&Unit, &Surveyed)],
    mut problems: Vec<String>,
) -> Result<()> {
    let unknown = units.iter().flat_map(|(unit, one)| unknown_groups(&schedule.project, unit, one));
    let unknown: Vec<String> = unknown.chain(waves::problems(schedule, units)).collect();
    if !unknown.is_empty() {
        return Err(Error::usage(unknown.join("\n")));
    }
    for (unit, one) in units {
        problems.extend(unanswered_prompts(unit, one));
        problems.extend(unanswered_pause(schedule, unit, one).filter(|_| !unit.is_check_or_undo()));
        problems.extend(certainly_misspelt(unit, one));
        problems.extend(mistyped_own_tag(unit, one).filter(|_| schedule.filter.tags.is_empty()));
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::failed(problems.join("\n"))) }
}

fn certainly_mistyped(tags: &[String], surveyed: &[Surveyed]) -> Option<String> {
    mistyped_tag(tags, surveyed, &BTreeSet::new())
        .filter(|_| !surveyed.iter().any(|one| one.has_hidden_tags()))
}

pub fn mistyped_own_tag(unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let tags =
        unit.playbook.tags.as_ref().filter(|_| !unit.playbook.allow_empty && unit.builtin.is_none())?.words();
    certainly_mistyped(&tags, std::slice::from_ref(surveyed)).map(|text| format!("in `{}`, {text}", unit.id))
}
