//! What can be said about a merge request without a host.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::report::{Membership, Target};
use crate::select::{Schedule, Surveyed, targets};

pub fn playbooks(schedule: &Schedule, surveyed: &[Surveyed]) -> Vec<Target> {
    let target = |(unit, one): (&crate::select::Unit, &Surveyed)| {
        let checked = unit.workspace.is_ready() && !one.outline.needs_secret;
        Target {
            id: unit.id.clone(),
            checked,
            syntax_error: one.outline.error.clone().filter(|_| checked),
            hosts: targets(schedule, unit, one).hosts().into_iter().cloned().collect(),
        }
    };
    schedule.units.iter().zip(surveyed).filter(|(unit, _)| unit.builtin.is_none()).map(target).collect()
}

pub fn memberships(before: &[Surveyed], after: &[Surveyed]) -> Vec<Membership> {
    fn groups(surveyed: &[Surveyed]) -> BTreeMap<&String, BTreeSet<&String>> {
        let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (group, hosts) in
            surveyed.iter().flat_map(|one| &one.inventory.groups).filter(|(group, _)| *group != "ungrouped")
        {
            all.entry(group).or_default().extend(hosts);
        }
        all
    }
    let (before, after, none) = (groups(before), groups(after), BTreeSet::new());
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).copied().collect();
    let change = |group: &String| {
        let (old, new) = (before.get(group).unwrap_or(&none), after.get(group).unwrap_or(&none));
        let only_in = |one: &BTreeSet<&String>, other: &BTreeSet<&String>| {
            one.difference(other).map(|host| host.to_string()).collect()
        };
        (old != new).then(|| Membership {
            group: group.clone(),
            added: only_in(new, old),
            removed: only_in(old, new),
        })
    };
    let mut changes: Vec<Membership> = names.into_iter().filter_map(change).collect();
    changes.sort_by_key(|change| change.group != "all");
    changes
}
