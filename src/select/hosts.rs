//! The hosts that a playbook may run on. Limits, groups, samples, shards, waves, retries and the
//! base all start from the same set, and none of them can add a host to it.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::model::event::Survey;

#[derive(Debug, Clone)]
pub struct HostSet {
    /// `None` for whatever the plays target, hosts that they add included.
    hosts: Option<Rc<BTreeSet<String>>>,
    /// Whether the set has the control node. Its plays often prepare what others use, so some narrowings spare it.
    control_node: bool,
}

impl Default for HostSet {
    fn default() -> Self {
        Self { hosts: None, control_node: true }
    }
}

impl HostSet {
    /// The set's hosts that are named, and the control node if the set has it.
    pub fn keep<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Self {
        let had = |name: &&String| self.hosts.as_ref().is_none_or(|hosts| hosts.contains(*name));
        Self { hosts: Some(Rc::new(names.into_iter().filter(had).cloned().collect())), ..*self }
    }

    /// Like `keep`, but as with Ansible's `--limit`, the control node stays only if it is named too.
    pub fn only<'a>(&self, names: impl IntoIterator<Item = &'a String>, inventory: &Survey) -> Self {
        let names = Vec::from_iter(names);
        let control_node = self.control_node && names.iter().any(|name| inventory.is_control_node(name));
        Self { control_node, ..self.keep(names) }
    }

    pub fn none(&self) -> Self {
        Self { control_node: false, ..self.keep([]) }
    }

    pub fn contains(&self, host: &str, inventory: &Survey) -> bool {
        match inventory.is_control_node(host) {
            true => self.control_node,
            false => self.hosts.as_ref().is_none_or(|hosts| hosts.contains(host)),
        }
    }

    /// Whether nothing has narrowed the set.
    pub fn is_all(&self) -> bool {
        self.hosts.is_none()
    }

    pub fn is_empty(&self) -> bool {
        !self.control_node && self.hosts.as_ref().is_some_and(|hosts| hosts.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        text.split(' ').map(Into::into).collect()
    }

    fn members(set: &HostSet, inventory: &Survey) -> String {
        let all = names("a b c localhost 127.0.0.1");
        Vec::from_iter(all.into_iter().filter(|host| set.contains(host, inventory))).join(" ")
    }

    #[test]
    fn no_narrowing_brings_a_host_or_the_control_node_back() {
        let (all, inventory) = (HostSet::default(), Survey::default());
        let limited = all.only(&names("a b"), &inventory);
        assert_eq!(members(&limited.keep(&names("b c")), &inventory), "b");
        assert_eq!(members(&limited.only(&names("b c localhost"), &inventory), &inventory), "b");
        assert_eq!(members(&all.keep(&names("c")), &inventory), "c localhost 127.0.0.1");
        assert!(all.none().keep(&names("a")).is_empty());
    }

    #[test]
    fn a_loopback_address_that_is_reached_over_ssh_is_a_host_like_any_other() {
        let inventory = Survey { ordinary_loopbacks: names("127.0.0.1"), ..Survey::default() };
        assert_eq!(members(&HostSet::default().keep(&names("c")), &inventory), "c localhost");
    }
}
