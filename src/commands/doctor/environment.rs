//! The environment that the doctor is checking.

use std::path::Path;

use crate::ansible::{Session, Trust};
use crate::config::{Config, Project};
use crate::error::Result;
use crate::workflow::invocation::Invocation;

pub struct Environment<'a> {
    pub invocation: &'a Invocation,
    pub config: &'a Config,
    pub project: &'a Project,
    pub cache: &'a Path,
}

impl Environment<'_> {
    /// Starts a quiet session, which the caller must end with `supervisor.finish()`.
    pub fn session(&self) -> Result<Session> {
        let mut session = self.invocation.session(self.config, self.project)?;
        (session.cache, session.trust, session.log.quiet) = (self.cache.into(), Trust::Cache, true);
        Ok(session)
    }
}
