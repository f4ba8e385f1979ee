//! playgate's own reasoning, against recordings of what Ansible sent. No Ansible is started.

mod affected;
mod bundles;
mod chains;
mod comments;
mod config;
mod decisions;
mod deny;
mod doctor;
mod environments;
mod events;
mod forges;
mod formats;
mod init;
mod layers;
mod library;
mod manual;
mod preconditions;
mod review;
mod rollouts;
mod secrets;
mod selection;
mod shards;
mod snapshots;
mod steps;
mod tries;
mod unknowns;
