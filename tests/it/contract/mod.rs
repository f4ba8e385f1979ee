//! What playgate relies on Ansible for. These run on every supported version.

mod changes;
mod data;
mod differential;
mod flags;
mod handlers;
mod host_keys;
mod locks;
mod logins;
mod patches;
mod provenance;
mod records;
mod rehearsals;
mod resident;
mod retries;
mod secrets;
mod settings;
mod speed;
mod tuning;
mod unknowns;
mod verdicts;
