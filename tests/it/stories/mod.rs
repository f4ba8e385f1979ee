//! One story for each feature, with real Ansible, a real sshd and real podman.

mod base;
mod bundles;
mod connections;
mod doctor;
mod environment;
mod images;
mod init;
mod keys;
mod locks;
mod output;
mod processes;
mod rehearsals;
mod requests;
mod resident;
mod rollouts;
mod services;
mod ssh;
mod starts;
mod tries;
mod walkthrough;
