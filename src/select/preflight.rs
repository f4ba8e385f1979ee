//! Holds a schedule against the survey, before any host is contacted.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::waves;
use super::{Purpose, Schedule, Unit};
use crate::config::Project;
use crate::error::{Error, Result};
use crate::model::event::{Outline, PlayOutline, Survey};
use crate::text::{names, suggestion};

/// Tags that mean something to Ansible itself.
const SPECIAL_TAGS: [&str; 5] = ["all", "always", "never", "tagged", "untagged"];

/// What the survey found for one playbook.
#[derive(Clone, Default)]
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
        let late = |play: &PlayOutline| play.hosts.is_none() || self.names_nothing(play);
        self.outline.error.is_some() || self.outline.plays.iter().any(|play| play.adds_hosts || late(play))
    }

    /// The play matches no host, and its pattern is not even an empty group.
    pub fn names_nothing(&self, play: &PlayOutline) -> bool {
        play.hosts.as_ref().is_some_and(Vec::is_empty) && !self.inventory.groups.contains_key(&play.pattern)
    }

    /// A play runs on the control node, which is not in the inventory.
    pub fn uses_localhost(&self) -> bool {
        let outside = |host: &String| {
            ["localhost", "127.0.0.1"].contains(&host.as_str()) && !self.inventory.hosts.contains(host)
        };
        self.outline.plays.iter().flat_map(|play| play.hosts.iter().flatten()).any(outside)
    }

    pub fn is_control_node(&self, host: &String) -> bool {
        host == "localhost" || (host == "127.0.0.1" && !self.inventory.hosts.contains(host))
    }

    /// Its tags cannot all be known without running it.
    fn has_hidden_tags(&self) -> bool {
        self.outline.error.is_some() || self.outline.plays.iter().any(|play| play.dynamic)
    }
}

pub fn targets(schedule: &Schedule, unit: &Unit, surveyed: &Surveyed) -> Targets {
    let inventory = &surveyed.inventory;
    let groups: Vec<String> = unit
        .playbook
        .group_names()
        .into_iter()
        .filter(|group| inventory.groups.contains_key(group))
        .collect();
    let in_groups: Option<HashSet<&String>> = unit
        .playbook
        .groups
        .as_ref()
        .map(|_| groups.iter().flat_map(|group| &inventory.groups[group]).collect());
    let narrowed: Vec<HashSet<&String>> =
        inventory.limit.iter().map(|limit| &limit.hosts).chain(&unit.only).map(HashSet::from_iter).collect();
    let kept = |host: &String| unit.keeps_localhost && surveyed.is_control_node(host);
    let allowed =
        |host: &&String| kept(host) || in_groups.iter().chain(&narrowed).all(|set| set.contains(host));

    let plays = surveyed.outline.plays.iter();
    let plays: Vec<Vec<String>> =
        plays.map(|play| play.hosts.iter().flatten().filter(allowed).cloned().collect()).collect();
    // A pattern also admits hosts that a play adds, but two patterns cannot be intersected.
    let limit = match (&in_groups, &schedule.filter.limit, &unit.only) {
        (None, None, None) => Limit::None,
        (Some(_), None, None) if !unit.keeps_localhost => Limit::Pattern(groups.join(",")),
        (None, Some(pattern), None) if !unit.keeps_localhost => Limit::Pattern(pattern.clone()),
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

/// Those of every unit, in order.
pub fn all_targets(schedule: &Schedule, surveyed: &[Surveyed]) -> Vec<Targets> {
    schedule.units.iter().zip(surveyed).map(|(unit, one)| targets(schedule, unit, one)).collect()
}

/// The hosts that the schedule as a whole is about.
pub fn all_hosts(schedule: &Schedule, surveyed: &[Surveyed]) -> BTreeSet<String> {
    let own = schedule.units.iter().zip(surveyed).filter(|(unit, _)| !unit.is_check_or_undo());
    own.flat_map(|(unit, one)| targets(schedule, unit, one).plays).flatten().collect()
}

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
pub fn mistyped_tag(wanted: &[String], surveyed: &[&Surveyed], seen: &BTreeSet<String>) -> Option<String> {
    let known: BTreeSet<&String> = surveyed.iter().flat_map(|one| one.tags()).chain(seen).collect();
    let tag = wanted.iter().find(|tag| !known.contains(tag) && !SPECIAL_TAGS.contains(&tag.as_str()))?;
    Some(format!("no task has the tag `{tag}`. {}", suggestion(tag, known)))
}

pub fn check(schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
    let mut problems = Vec::new();
    let knows_all_hosts =
        schedule.purpose != Purpose::Hook && schedule.units.iter().all(|unit| unit.awaits.is_none());
    let limits: Vec<_> =
        surveyed.iter().filter(|_| knows_all_hosts).filter_map(|one| one.inventory.limit.as_ref()).collect();
    let nowhere = |term: &&String| limits.iter().all(|limit| limit.unmatched.contains(term));
    for term in limits.first().into_iter().flat_map(|limit| &limit.unmatched).filter(nowhere) {
        let known = surveyed.iter().flat_map(|one| one.inventory.groups.keys().chain(&one.inventory.hosts));
        problems.push(format!(
            "no host matched `{term}` in `--limit`. {}",
            suggestion(term, BTreeSet::from_iter(known))
        ));
    }

    let (typed, all) = (&schedule.filter, Vec::from_iter(surveyed));
    problems.extend(
        [&typed.tags, &typed.skip_tags].into_iter().filter_map(|tags| certainly_mistyped(tags, &all)),
    );
    // A late one is checked at its turn.
    let active =
        schedule.units.iter().zip(surveyed).filter(|(unit, _)| !schedule.leaves_out(unit) && !unit.late);
    check_units(schedule, &Vec::from_iter(active), problems)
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
        problems.extend(mistyped_own_tag(unit, one).filter(|_| schedule.filter.tags.is_empty()));
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::failed(problems.join("\n"))) }
}

fn certainly_mistyped(tags: &[String], surveyed: &[&Surveyed]) -> Option<String> {
    mistyped_tag(tags, surveyed, &BTreeSet::new())
        .filter(|_| !surveyed.iter().any(|one| one.has_hidden_tags()))
}

pub fn mistyped_own_tag(unit: &Unit, surveyed: &Surveyed) -> Option<String> {
    let tags =
        unit.playbook.tags.as_ref().filter(|_| !unit.playbook.allow_empty && unit.builtin.is_none())?.words();
    certainly_mistyped(&tags, &[surveyed]).map(|text| format!("in `{}`, {text}", unit.id))
}
