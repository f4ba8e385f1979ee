//! Drives the real binary, in a cleared environment, against real Ansible and a real sshd.
//! `scripts/test` installs what these tests need.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "that is how a test fails")]

mod affected;
mod bundles;
mod chains;
mod comments;
mod config;
mod decisions;
mod deny;
mod differential;
mod environments;
mod events;
mod forges;
mod formats;
mod images;
mod init;
mod keys;
mod library;
mod loops;
mod permits;
mod processes;
mod review;
mod rollouts;
mod secrets;
mod speed;
mod ssh;
mod steps;
mod story;
mod support;
mod verdicts;
