//! The hosts that a unit comes to, once the survey is in.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{HostSet, Schedule, Unit};
use crate::model::event::{self, Outline, PlayOutline, Survey};
use crate::text::fingerprint;

/// What the survey found for one playbook.
#[derive(Clone, Default)]
pub struct Surveyed {
    pub inventory: Rc<Survey>,
    pub outline: Outline,
}

/// A limit on hosts, as Ansible is given it.
#[derive(Debug, Clone, serde::Serialize)]
#[serde(untagged)]
pub enum Limit {
    None,
    Pattern(String),
    Hosts(Vec<String>),
}

pub struct Targets {
    pub limit: Limit,
    /// What the command line and playgate leave, whatever the playbook's `groups`.
    pub allowed: HostSet,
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

impl Limit {
    /// Those of `names` that the set has.
    pub fn of<'a>(set: &HostSet, names: impl IntoIterator<Item = &'a String>, inventory: &Survey) -> Self {
        let within = names.into_iter().filter(|name| set.contains(name, inventory));
        Self::Hosts(BTreeSet::from_iter(within).into_iter().cloned().collect())
    }
}

impl Targets {
    pub fn hosts(&self) -> BTreeSet<&String> {
        self.plays.iter().flatten().collect()
    }
}

impl Surveyed {
    /// The hosts of each play in turn, whatever the limit.
    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        self.outline.plays.iter().flat_map(|play| play.hosts.iter().flatten())
    }

    /// Stands for what a run of the unit rests on besides the repository's files.
    pub fn surroundings(&self, unit: &Unit) -> String {
        let groups = BTreeMap::from_iter(
            self.inventory.groups.iter().map(|(name, hosts)| (name, BTreeSet::from_iter(hosts))),
        );
        let members = groups.into_iter().flat_map(|(name, hosts)| [name].into_iter().chain(hosts));
        fingerprint(members.chain(unit.workspace.requirements.iter().map(|own| &own.got)))
    }

    pub fn tags(&self) -> BTreeSet<&String> {
        self.outline.plays.iter().flat_map(|play| &play.tags).collect()
    }

    /// Whether some of the playbook's hosts only come to be during the run, so that any limit would drop them.
    pub fn finds_hosts_late(&self) -> bool {
        let late = |play: &PlayOutline| play.hosts.is_none() || self.names_nothing(play);
        self.outline.error.is_some() || self.outline.plays.iter().any(|play| play.adds_hosts || late(play))
    }

    /// Whether the play matches no host, and its pattern is not even an empty group.
    pub fn names_nothing(&self, play: &PlayOutline) -> bool {
        play.hosts.as_ref().is_some_and(Vec::is_empty) && !self.inventory.groups.contains_key(&play.pattern)
    }

    /// Whether a play runs on the control node, which is not in the inventory.
    pub fn uses_control_node(&self) -> bool {
        self.hosts().any(|host| self.is_control_node(host) && !self.inventory.hosts.contains(host))
    }

    pub fn is_control_node(&self, host: &str) -> bool {
        self.inventory.is_control_node(host)
    }

    /// Whether no play has a host but the control node, whatever the limit.
    pub fn has_no_fleet(&self) -> bool {
        self.hosts().all(|host| self.is_control_node(host))
    }

    /// Whether the limit names the control node and nothing else.
    pub fn is_limited_to_the_control_node(&self, schedule: &Schedule) -> bool {
        let is_just_it = |term: &str| {
            let members = self.inventory.groups.get(term).filter(|_| term != "all");
            self.is_control_node(term)
                || members.is_some_and(|hosts| matches!(&hosts[..], [only] if self.is_control_node(only)))
        };
        let listed = |limit: &event::Limit| limit.hosts.iter().all(|host| self.is_control_node(host));
        schedule.filter.limit.as_ref().is_some_and(|limit| match limit.starts_with('@') {
            true => self.inventory.limit.as_ref().is_some_and(listed),
            false => limit.split(',').map(str::trim).filter(|term| !term.is_empty()).all(is_just_it),
        })
    }

    /// Those of `hosts` that have another address or port in that survey. Both must have endpoints.
    pub fn moved<'a>(&self, hosts: &'a [String], other: &Self) -> Vec<&'a String> {
        let [own, other] = [self, other].map(|one| {
            BTreeMap::from_iter(
                one.inventory.endpoints.iter().map(|endpoint| (&endpoint.host, endpoint.place())),
            )
        });
        hosts
            .iter()
            .filter(|host| own.get(host).zip(other.get(host)).is_some_and(|(own, other)| own != other))
            .collect()
    }

    /// Whether some of the playbook's tags can only be known by running it.
    pub fn has_hidden_tags(&self) -> bool {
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
    let in_groups: Option<Vec<&String>> = unit
        .playbook
        .groups
        .as_ref()
        .map(|_| groups.iter().flat_map(|group| &inventory.groups[group]).collect());
    let narrow = |set: &HostSet, names: Option<Vec<&String>>| match names {
        None => set.clone(),
        Some(names) if unit.keeps_control_node => set.keep(names),
        Some(names) => set.only(names, inventory),
    };
    let allowed = narrow(&unit.hosts, inventory.limit.as_ref().map(|limit| Vec::from_iter(&limit.hosts)));
    let own = narrow(&allowed, in_groups.clone());

    let within = |play: &PlayOutline| {
        play.hosts.iter().flatten().filter(|host| own.contains(host, inventory)).cloned().collect()
    };
    let plays: Vec<Vec<String>> = surveyed.outline.plays.iter().map(within).collect();
    // A pattern also admits hosts that a play adds, but two patterns cannot be intersected.
    let by_pattern = unit.hosts.is_all() && !unit.keeps_control_node;
    let limit = match (&in_groups, &schedule.filter.limit) {
        (None, None) if unit.hosts.is_all() => Limit::None,
        (Some(_), None) if by_pattern => Limit::Pattern(groups.join(",")),
        (None, Some(pattern)) if by_pattern => Limit::Pattern(pattern.clone()),
        _ => Limit::of(&own, inventory.hosts.iter().chain(plays.iter().flatten()), inventory),
    };
    let certain =
        surveyed.outline.error.is_none() && surveyed.outline.plays.iter().all(|play| play.hosts.is_some());
    let had_hosts = surveyed.hosts().next().is_some();
    let none_left = matches!(&limit, Limit::Hosts(hosts) if hosts.is_empty())
        || (certain && had_hosts && plays.iter().all(Vec::is_empty));
    let emptied = match in_groups {
        Some(hosts) if hosts.is_empty() => Some(Emptied::ByGroups),
        _ => (none_left && !allowed.is_all()).then_some(Emptied::ByLimit),
    };
    Targets {
        limit,
        allowed,
        plays,
        emptied,
        counts_hosts: surveyed.outline.plays.iter().any(|play| play.counts_hosts),
    }
}

/// The hosts that the schedule as a whole is about.
pub fn all_hosts(schedule: &Schedule, surveyed: &[Surveyed]) -> BTreeSet<String> {
    let own = schedule.units.iter().zip(surveyed).filter(|(unit, _)| !unit.is_check_or_undo());
    own.flat_map(|(unit, one)| targets(schedule, unit, one).plays).flatten().collect()
}
