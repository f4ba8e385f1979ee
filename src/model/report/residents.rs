//! Where playgate's own programs ran on the hosts, and why not elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Residents {
    /// Those on which a resident Python ran modules.
    pub hosts: Vec<String>,
    /// Those on which some or all modules went the stock way.
    pub fallbacks: Vec<Fallback>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fallback {
    pub hosts: Vec<String>,
    pub reason: String,
}

impl Fallback {
    /// Gathers the hosts of each reason.
    pub fn gather<'a>(all: impl Iterator<Item = (&'a String, &'a String)>) -> Vec<Self> {
        let mut reasons: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        all.for_each(|(host, reason)| _ = reasons.entry(reason.clone()).or_default().insert(host.clone()));
        reasons.into_iter().map(|(reason, hosts)| Self { reason, hosts: Vec::from_iter(hosts) }).collect()
    }

    pub fn each(&self) -> impl Iterator<Item = (&String, &String)> {
        self.hosts.iter().map(|host| (host, &self.reason))
    }
}

impl Residents {
    /// From hosts, each with its reason if it had none.
    pub fn of<'a>(all: impl Iterator<Item = (&'a String, Option<&'a String>)>) -> Option<Self> {
        let all = BTreeSet::from_iter(all);
        (!all.is_empty()).then(|| Self {
            hosts: all.iter().filter(|(_, why)| why.is_none()).map(|(host, _)| (*host).clone()).collect(),
            fallbacks: Fallback::gather(all.iter().filter_map(|(host, why)| Some((*host, (*why)?)))),
        })
    }

    pub fn each(&self) -> impl Iterator<Item = (&String, Option<&String>)> {
        let refused = self.fallbacks.iter().flat_map(Fallback::each).map(|(host, why)| (host, Some(why)));
        self.hosts.iter().map(|host| (host, None)).chain(refused)
    }
}
