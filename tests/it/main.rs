//! Drives the real binary, in a cleared environment. docs/development.md describes the three rings.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "that is how a test fails")]

mod contract;
mod logic;
mod stories;
mod support;
