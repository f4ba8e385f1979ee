//! Who is in which wave of a rollout.

use std::collections::BTreeSet;

use super::{Part, Schedule, Surveyed, Targets, Unit};
use crate::config::rollout::{Rollout, Share};
use crate::model::report::Wave;
use crate::text::suggestion;

/// The hosts of all waves, sorted by name. The control node is in every batch, and so in no wave.
pub fn members(surveyed: &Surveyed, targets: &Targets) -> Vec<String> {
    let (control, fleet): (Vec<_>, Vec<_>) =
        targets.hosts().into_iter().cloned().partition(|host| surveyed.is_control_node(host));
    if fleet.is_empty() { control } else { fleet }
}

pub fn divide(rollout: &Rollout, hosts: &[String], group: impl Fn(&str) -> BTreeSet<String>) -> Vec<Wave> {
    let (mut left, mut waves) = (hosts.to_vec(), Vec::new());
    let shares = rollout.waves.iter().map(|share| (share.to_string(), share));
    let everyone = Share::Percent(100.0);
    for (name, share) in
        shares.chain([(if rollout.waves.is_empty() { "all" } else { "the rest" }.into(), &everyone)])
    {
        let own: Vec<String> = match share {
            Share::Group(name) => {
                let members = group(name);
                left.extract_if(.., |host| members.contains(host)).collect()
            }
            share => {
                let more = amount(share, hosts.len(), f64::ceil).saturating_sub(hosts.len() - left.len());
                left.drain(..more.min(left.len())).collect()
            }
        };
        let batches = own.len().div_ceil(batch_size(rollout, hosts.len()));
        waves.extend((!own.is_empty()).then_some(Wave { name, hosts: own, batches, status: None }));
    }
    waves
}

/// The most hosts in one batch. A percentage is rounded down, since it is a limit.
pub fn batch_size(rollout: &Rollout, hosts: usize) -> usize {
    rollout.max_unavailable.as_ref().map_or(hosts, |share| amount(share, hosts, f64::floor)).max(1)
}

fn amount(share: &Share, hosts: usize, round: fn(f64) -> f64) -> usize {
    match share {
        Share::Hosts(n) => *n,
        Share::Percent(n) => round(n * hosts as f64 / 100.0) as usize,
        Share::Group(_) => hosts,
    }
}

/// The playbook's waves; none if it does not roll out.
pub fn of(unit: &Unit, surveyed: &Surveyed, targets: &Targets) -> Vec<Wave> {
    let rollout = unit.playbook.rollout.as_deref().cloned().unwrap_or_default();
    let group = |name: &str| surveyed.inventory.groups.get(name).into_iter().flatten().cloned().collect();
    if unit.playbook.rolls_out() { divide(&rollout, &members(surveyed, targets), group) } else { Vec::new() }
}

/// What would stop a rollout halfway, or let it through unchecked.
pub fn problems(schedule: &Schedule, units: &[(&Unit, &Surveyed)]) -> Vec<String> {
    let mut found = Vec::new();
    for (unit, one) in units.iter().filter(|(unit, _)| unit.playbook.rolls_out()) {
        let (id, path) = (&unit.owner, &unit.playbook.path);
        let line = unit
            .playbook
            .rollout
            .as_ref()
            .filter(|_| !unit.is_check_or_undo())
            .map_or(path.line, |own| own.line);
        let mut refuse = |text: String| found.push(format!("{}: {text}", schedule.project.place(line)));
        if unit.is_check_or_undo() {
            let whole = units.iter().find(|(other, _)| other.id == *id);
            let fleet =
                whole.map_or(Vec::new(), |(whole, its)| members(its, &super::targets(schedule, whole, its)));
            let targets = super::targets(schedule, unit, one);
            let covers =
                targets.hosts().into_iter().any(|host| fleet.contains(host) || one.is_control_node(host));
            match &one.outline.error {
                Some(error) => refuse(format!("`{}` does not load: {error}", path.value)),
                None if unit.part == Part::Check
                    && !covers
                    && !fleet.is_empty()
                    && schedule.filter.limit.is_none() =>
                {
                    refuse(format!(
                        "`{}` checks none of the hosts of `{id}`. Correct its `hosts`.",
                        path.value
                    ));
                }
                None => {}
            }
            for play in one.outline.plays.iter().filter(|play| one.names_nothing(play)) {
                refuse(format!(
                    "in `{}`, no host matches `{}`. {}",
                    path.value,
                    play.pattern,
                    suggestion(&play.pattern, one.inventory.groups.keys())
                ));
            }
            continue;
        }
        if one.outline.error.is_none()
            && one.outline.plays.iter().any(|play| play.adds_hosts || play.hosts.is_none())
        {
            refuse(format!(
                "`{id}` has hosts that only a run can find, so it cannot be divided into waves. Find them in an earlier playbook, for `targets_from`."
            ));
        }
        let known = &one.inventory.groups;
        for share in unit.playbook.rollout.iter().flat_map(|rollout| &rollout.waves) {
            if let Share::Group(name) = share
                && !known.contains_key(name)
            {
                refuse(format!(
                    "the inventory has no group `{name}` for a wave. {}",
                    suggestion(name, known.keys())
                ));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sizes(waves: &[&str], hosts: usize) -> Vec<usize> {
        let waves = waves.iter().map(|share| Share::try_from(share.to_string()).unwrap()).collect();
        let hosts: Vec<String> = (0..hosts).map(|n| format!("{n:03}")).collect();
        let odd = |_: &str| hosts.iter().skip(1).step_by(2).cloned().collect();
        let waves = divide(&Rollout { waves, ..Rollout::default() }, &hosts, odd);
        let mut all: Vec<String> = waves.iter().flat_map(|wave| wave.hosts.clone()).collect();
        all.sort();
        assert_eq!(all, hosts);
        waves.iter().map(|wave| wave.hosts.len()).collect()
    }

    #[test]
    fn shares_count_from_the_start_and_round_up() {
        assert_eq!(sizes(&["1", "25%", "100%"], 10), [1, 2, 7]);
        assert_eq!(sizes(&["1", "25%", "100%"], 3), [1, 2]);
        assert_eq!(sizes(&["odd", "60%"], 10), [5, 1, 4]);
        assert_eq!(sizes(&["7%"], 100), [7, 93]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_host_is_in_exactly_one_wave(waves in prop::collection::vec("[1-9][0-9]?%?|odd", 0..6), hosts in 0..60usize) {
            prop_assert!(sizes(&Vec::from_iter(waves.iter().map(String::as_str)), hosts).iter().all(|size| *size > 0));
        }
    }
}
