//! Holds a schedule against the survey, before any host is contacted.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use crate::config::Project;
use crate::error::{Error, Result};
use crate::model::event::{Outline, PlayOutline, Survey};
use crate::schedule::{Schedule, Unit};
use crate::words::{names, suggestion};

/// Tags that mean something to Ansible itself.
const SPECIAL_TAGS: [&str; 5] = ["all", "always", "never", "tagged", "untagged"];

/// What the survey found for one playbook.
#[derive(Clone)]
pub struct Surveyed {
    pub inventory: Rc<Survey>,
    pub outline: Outline,
}

#[derive(Debug, Clone)]
pub enum Limit {
    None,
    Pattern(String),
    Hosts(Vec<String>),
}

pub struct Targets {
    pub limit: Limit,
    /// The hosts of each play, within the limit.
    pub plays: Vec<Vec<String>>,
    pub emptied: Option<Emptied>,
    /// A play has `run_once` or `serial`.
    pub counts_hosts: bool,
}

/// Why a playbook is certain to have no host.
pub enum Emptied {
    ByGroups,
    /// By the command line, which is no fault while another playbook has hosts.
    ByLimit,
}

impl Targets {
    pub fn hosts(&self) -> BTreeSet<&String> {
        self.plays.iter().flatten().collect()
    }
}

impl Surveyed {
    pub fn tags(&self) -> BTreeSet<&String> {
        self.outline.plays.iter().flat_map(|play| &play.tags).collect()
    }

    /// Some of its hosts only come to be during the run, so that any limit would drop them.
    pub fn finds_hosts_late(&self) -> bool {
        let late = |play: &PlayOutline| {
            play.hosts
                .as_ref()
                .is_none_or(|hosts| hosts.is_empty() && !self.inventory.groups.contains_key(&play.pattern))
        };
        self.outline.error.is_some() || self.outline.plays.iter().any(|play| play.adds_hosts || late(play))
    }

    /// A play runs on the control node, which is not in the inventory.
    pub fn uses_localhost(&self) -> bool {
        let outside = |host: &String| {
            ["localhost", "127.0.0.1"].contains(&host.as_str()) && !self.inventory.hosts.contains(host)
        };
        self.outline.plays.iter().flat_map(|play| play.hosts.iter().flatten()).any(outside)
    }

    /// Its tags cannot all be known without running it.
    fn has_hidden_tags(&self) -> bool {
        self.outline.error.is_some() || self.outline.plays.iter().any(|play| play.dynamic)
    }
}

pub fn targets(schedule: &Schedule, unit: &Unit, surveyed: &Surveyed) -> Targets {
    let inventory = &surveyed.inventory;
    let groups: Vec<String> =
        unit.groups().into_iter().filter(|group| inventory.groups.contains_key(group)).collect();
    let in_groups: Option<HashSet<&String>> = unit
        .playbook
        .groups
        .as_ref()
        .map(|_| groups.iter().flat_map(|group| &inventory.groups[group]).collect());
    let narrowed: Vec<HashSet<&String>> =
        inventory.limit.iter().map(|limit| &limit.hosts).chain(&unit.only).map(HashSet::from_iter).collect();
    let allowed = |host: &&String| in_groups.iter().chain(&narrowed).all(|set| set.contains(host));

    let plays = surveyed.outline.plays.iter();
    let plays: Vec<Vec<String>> =
        plays.map(|play| play.hosts.iter().flatten().filter(allowed).cloned().collect()).collect();
    // A pattern also admits hosts that a play adds, but two patterns cannot be intersected.
    let limit = match (&in_groups, &schedule.narrowing.limit, &unit.only) {
        (None, None, None) => Limit::None,
        (Some(_), None, None) => Limit::Pattern(groups.join(",")),
        (None, Some(pattern), None) => Limit::Pattern(pattern.clone()),
        _ => {
            let known = inventory.hosts.iter().chain(plays.iter().flatten()).filter(allowed);
            Limit::Hosts(known.collect::<BTreeSet<_>>().into_iter().cloned().collect())
        }
    };
    let certain =
        surveyed.outline.error.is_none() && surveyed.outline.plays.iter().all(|play| play.hosts.is_some());
    let had_hosts =
        surveyed.outline.plays.iter().any(|play| play.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty()));
    let none_left = matches!(&limit, Limit::Hosts(hosts) if hosts.is_empty())
        || (certain && had_hosts && plays.iter().all(Vec::is_empty));
    let emptied = match in_groups {
        Some(hosts) if hosts.is_empty() => Some(Emptied::ByGroups),
        _ => (none_left && !narrowed.is_empty()).then_some(Emptied::ByLimit),
    };
    Targets {
        limit,
        plays,
        emptied,
        counts_hosts: surveyed.outline.plays.iter().any(|play| play.counts_hosts),
    }
}

pub fn unknown_groups(project: &Project, unit: &Unit, surveyed: &Surveyed) -> Vec<String> {
    let known = &surveyed.inventory.groups;
    let place = project.place(unit.playbook.groups.as_ref().map_or(0, |groups| groups.line));
    // A dynamic inventory has no group for what it has no hosts in.
    let unknown =
        unit.groups().into_iter().filter(|group| !known.contains_key(group) && !unit.playbook.allow_empty);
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
pub fn mistyped_tag(wanted: &[String], surveyed: &[&Surveyed], seen: &BTreeSet<String>) -> Option<String> {
    let known: BTreeSet<&String> = surveyed.iter().flat_map(|one| one.tags()).chain(seen).collect();
    let tag = wanted.iter().find(|tag| !known.contains(tag) && !SPECIAL_TAGS.contains(&tag.as_str()))?;
    Some(format!("no task has the tag `{tag}`. {}", suggestion(tag, known)))
}

pub fn check(schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
    let active: Vec<(&Unit, &Surveyed)> =
        schedule.units.iter().zip(surveyed).filter(|(unit, _)| !schedule.leaves_out(unit)).collect();
    let unknown: Vec<String> =
        active.iter().flat_map(|(unit, one)| unknown_groups(&schedule.project, unit, one)).collect();
    if !unknown.is_empty() {
        return Err(Error::usage(unknown.join("\n")));
    }
    let mut problems: Vec<String> =
        active.iter().filter_map(|(unit, one)| unanswered_prompts(unit, one)).collect();

    let limits: Vec<_> = surveyed.iter().filter_map(|one| one.inventory.limit.as_ref()).collect();
    let nowhere = |term: &&String| limits.iter().all(|limit| limit.unmatched.contains(term));
    for term in limits.first().into_iter().flat_map(|limit| &limit.unmatched).filter(nowhere) {
        let known = surveyed.iter().flat_map(|one| one.inventory.groups.keys().chain(&one.inventory.hosts));
        problems.push(format!(
            "no host matched `{term}` in `--limit`. {}",
            suggestion(term, BTreeSet::from_iter(known))
        ));
    }

    let (typed, all) = (&schedule.narrowing, Vec::from_iter(surveyed));
    problems.extend(
        [&typed.tags, &typed.skip_tags].into_iter().filter_map(|tags| certainly_mistyped(tags, &all)),
    );
    problems.extend(
        active.iter().filter(|_| typed.tags.is_empty()).filter_map(|(unit, one)| mistyped_own_tag(unit, one)),
    );
    if problems.is_empty() { Ok(()) } else { Err(Error::failed(problems.join("\n"))) }
}

fn certainly_mistyped(tags: &[String], surveyed: &[&Surveyed]) -> Option<String> {
    mistyped_tag(tags, surveyed, &BTreeSet::new())
        .filter(|_| !surveyed.iter().any(|one| one.has_hidden_tags()))
}

pub fn mistyped_own_tag(unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let tags = unit.playbook.tags.as_ref().filter(|_| !unit.playbook.allow_empty)?.words();
    certainly_mistyped(&tags, &[surveyed]).map(|text| format!("in `{}`, {text}", unit.id))
}
