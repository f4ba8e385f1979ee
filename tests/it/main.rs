//! Drives the real binary, in a cleared environment. docs/development.md describes the rings.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "that is how a test fails")]

mod booted;
mod contract;
mod logic;
mod stories;
mod support;
