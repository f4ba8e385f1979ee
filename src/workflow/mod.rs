//! The commands that run playbooks, each as its steps:
//! request → checked pipeline → outcomes → verdict → report → files, forge, exit code.

mod apply;
mod baseline;
mod due;
mod environment;
mod event;
mod form;
pub mod heading;
mod hooks;
mod inputs;
pub mod invocation;
mod keyless;
mod locks;
mod newest;
mod overrides;
mod plan;
mod playbooks;
mod preconditions;
mod recorded_plan;
mod recording;
pub mod records;
mod release;
mod reviewed;
mod rollback;
mod run;
#[cfg(test)]
mod tests;
mod trial;
mod try_gate;

pub use run::run;
