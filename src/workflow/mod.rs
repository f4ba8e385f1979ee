//! The commands that run playbooks, each as its steps.

mod event;
mod inputs;
pub mod invocation;
pub mod perform;
mod preconditions;
pub mod rerun;
pub mod run;
