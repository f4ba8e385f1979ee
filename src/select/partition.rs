//! Samples and shards: which of a playbook's hosts to take.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Surveyed, Targets};

/// The first host of each class: the same groups and variables, and in the same plays.
/// `None` where a limit would drop hosts that only the run finds.
pub fn sample(surveyed: &Surveyed, targets: &Targets) -> Option<Vec<String>> {
    let plays: Vec<HashSet<&String>> = targets.plays.iter().map(HashSet::from_iter).collect();
    let mut classes = BTreeMap::new();
    for host in targets.hosts() {
        let in_plays: Vec<bool> = plays.iter().map(|play| play.contains(host)).collect();
        classes.entry((surveyed.outline.likeness.get(host).unwrap_or(host), in_plays)).or_insert(host);
    }
    (!surveyed.finds_hosts_late()).then(|| classes.into_values().cloned().collect())
}

/// One shard's hosts. They are dealt out in turn, so that a host has one shard and groups are spread evenly.
pub fn shard(all: &BTreeSet<String>, index: usize, total: usize) -> Vec<String> {
    all.iter().skip(index - 1).step_by(total).cloned().collect()
}

/// Whether its plays depend on what another did on the control node, which must not happen once for each shard.
pub fn is_indivisible(surveyed: &Surveyed) -> bool {
    surveyed.finds_hosts_late() || surveyed.uses_control_node()
}
