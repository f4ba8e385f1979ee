//! The locks on a run's hosts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Fallback;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Locks {
    /// Those whose lock the run held. A plan holds none.
    pub hosts: Vec<String>,
    /// Those that it worked on without one.
    pub unlocked: Vec<Fallback>,
    /// The runs that it waited for or, as a plan, ran beside.
    pub met: Vec<Meeting>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Meeting {
    #[serde(flatten)]
    pub holder: Holder,
    pub hosts: Vec<String>,
}

/// What a lock says of the run that holds it. Other releases of playgate read it: only add fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Holder {
    pub run: String,
    /// Such as "an apply" or "the runbook `restart`".
    pub what: String,
    pub actor: Option<String>,
    pub machine: Option<String>,
    pub since: String,
    pub job_url: Option<String>,
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.run.is_empty() {
            return f.write_str("a run that does not say who it is");
        }
        let (actor, machine) =
            (self.actor.as_deref().unwrap_or("someone"), self.machine.as_deref().unwrap_or("a laptop"));
        write!(
            f,
            "{} by `{actor}`, since {} (`{}`)",
            self.what,
            self.since,
            self.job_url.as_deref().unwrap_or(machine)
        )
    }
}
