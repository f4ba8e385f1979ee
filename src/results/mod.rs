//! From Ansible's events to outcomes. Nothing here starts a process or reads a file.

mod deny;
pub mod digest;
pub mod fold;
mod hints;
pub mod join;
pub mod noise;
pub mod origin;
pub mod outcome;
pub mod outputs;
mod overview;
pub mod preview;
pub mod tally;
