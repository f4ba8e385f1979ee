//! Why a command stopped early. The message names the thing, the cause and the next step.

use std::fmt;

/// The process's exit codes, apart from 0 and 128+n.
pub mod exit {
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const CANNOT_RUN: u8 = 3;
    pub const PENDING: u8 = 4;

    pub fn signalled(signal: i32) -> u8 {
        128u8.saturating_add(signal as u8)
    }
}

#[derive(Debug, Clone)]
pub struct Error {
    pub code: u8,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn failed(message: impl Into<String>) -> Self {
        Self { code: exit::FAILED, message: message.into() }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { code: exit::USAGE, message: message.into() }
    }

    pub fn cannot_run(message: impl Into<String>) -> Self {
        Self { code: exit::CANNOT_RUN, message: message.into() }
    }

    /// Another job does this one's work, which makes this one a skip.
    pub fn needless(message: impl Into<String>) -> Self {
        Self { code: 0, message: message.into() }
    }

    pub fn is_needless(&self) -> bool {
        self.code == 0
    }

    pub fn cancelled(signal: i32) -> Self {
        Self { code: exit::signalled(signal), message: format!("cancelled by signal {signal}") }
    }

    pub fn is_cancel(&self) -> bool {
        self.code > 128
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// For failures of the machine itself, such as a folder that cannot be written.
pub trait Doing<T> {
    fn doing(self, what: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Doing<T> for std::result::Result<T, E> {
    fn doing(self, what: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::cannot_run(format!("could not {what}: {cause}")))
    }
}
