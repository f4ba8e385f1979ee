//! Which playbooks run, and on which hosts. Nothing here starts a process or reads a file.

pub mod affected;
mod filter;
mod hosts;
pub mod partition;
pub mod playbooks;
pub mod preflight;
pub mod releases;
mod schedule;
mod targets;
mod unit;
pub mod waves;

pub use filter::CliFilter;
pub use hosts::HostSet;
pub use schedule::{
    Affected, Base, Changed, HostSelection, LastApply, Purpose, Reached, RecordUse, Replay, Schedule, Stage,
};
pub use targets::{Emptied, Limit, Surveyed, Targets, all_hosts, targets};
pub use unit::{Builtin, Part, Unit, Workspace};
