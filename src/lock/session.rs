//! One session of a run's on one host. A host has one for each login that the run uses there.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;

use super::line::{Line, Place};
use super::route::Route;

pub struct Session {
    pub name: String,
    pub route: Route,
    pub line: tokio::sync::Mutex<Option<Line>>,
    status: Mutex<Status>,
}

#[derive(Default)]
pub struct Status {
    pub place: Place,
    /// When it last said that the run holds the lock.
    pub held_at: Option<Instant>,
    /// When a task last had its login.
    pub used_at: Option<Instant>,
    /// Ansible has ended that login since.
    pub is_logged_out: bool,
    /// It is not to log in again by itself.
    pub is_over: bool,
}

impl Session {
    pub fn new(name: &str, route: Route) -> Arc<Self> {
        Arc::new(Self { name: name.into(), route, line: None.into(), status: Mutex::default() })
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn close(&self) {
        self.status().is_over = true;
        *self.line.lock().await = None;
    }
}
