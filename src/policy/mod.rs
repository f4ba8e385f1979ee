//! Whether to run, and what a run's outcomes mean. Nothing here starts a process or reads a file.

pub mod decision;
pub mod exposure;
pub mod gate;
pub mod guard;
pub mod keys;
pub mod pipeline;
pub mod stricter;
pub mod verdict;
