//! How Ansible is started for a run that the record answers.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Session;
use crate::error::Result;
use crate::process::Spec;
use crate::select::{Replay, Unit};
use crate::text::fingerprint;

/// A project's settings that would have Ansible reach out by itself, each with a value that does not.
const QUIET: &[(&str, &str)] = &[
    ("ANSIBLE_CACHE_PLUGIN", "memory"),
    ("ANSIBLE_CALLBACKS_ENABLED", "playgate"),
    ("ANSIBLE_INVENTORY_CACHE", "false"),
    ("ANSIBLE_SSH_AGENT", "none"),
    ("ANSIBLE_STRATEGY", "linear"),
    // So that a set comes in the same order in each stage.
    ("PYTHONHASHSEED", "0"),
];
/// Each may name a file that this job lacks, or a script that asks a store.
const PASSWORD_FILES: &[&str] = &[
    "ANSIBLE_VAULT_PASSWORD_FILE",
    "ANSIBLE_VAULT_IDENTITY_LIST",
    "ANSIBLE_BECOME_PASSWORD_FILE",
    "ANSIBLE_CONNECTION_PASSWORD_FILE",
];

/// For a secret variable that this job lacks.
pub fn stand_in(name: &str) -> String {
    format!("standin{}", fingerprint([name]))
}

impl Session {
    /// Returns the job's part for the plugin, and the file that goes with it.
    pub(super) fn isolate(&self, spec: &mut Spec, replay: &Replay, unit: &Unit) -> Result<(Value, PathBuf)> {
        let password = self.supervisor.write_private("no-password", "opens nothing")?;
        QUIET.iter().for_each(|(name, value)| spec.env.set(name, value));
        PASSWORD_FILES.iter().for_each(|name| spec.env.set(name, &password));
        let mut job = json!(replay);
        job["playbook"] = unit.id.as_str().into();
        job["requirements"] = json!(unit.workspace.requirements.as_ref().map(|own| &own.got));
        Ok((job, password))
    }
}
