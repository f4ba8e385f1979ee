//! Which playbooks run, and on which hosts. Nothing here starts a process or reads a file.

pub mod affected;
pub mod partition;
pub mod preflight;
pub mod releases;
mod schedule;
mod unit;
pub mod waves;

pub use schedule::{Changed, CliFilter, HostSelection, Purpose, Schedule, find, unattended};
pub use unit::{Builtin, Part, Unit, Workspace};
