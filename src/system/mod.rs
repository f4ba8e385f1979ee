//! The machine that playgate runs on: its variables, terminal, folders and certificates.

pub mod colour;
pub mod console;
pub mod env;
pub mod outlet;
pub mod venv;
pub mod walk;
pub mod web;
