//! A release marker, as `python/host/release_marker.py` keeps it on a host.
//! Hosts store it: add fields, never rename or remove one. Whatever is read from one is untrusted.

use serde::{Deserialize, Serialize};

use super::report::Release;

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReleaseMarker {
    pub format: u32,
    /// The last release that succeeded here.
    pub current: Option<Entry>,
    /// A release that was begun since, and did not succeed.
    pub unfinished: Option<Entry>,
    /// The releases before `current`, newest first.
    #[serde(default)]
    pub history: Vec<Entry>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub version: String,
    pub commit: Option<String>,
    /// The bundle's SHA-256.
    pub bundle: Option<String>,
    /// When its run began, in UTC and to the millisecond.
    pub time: String,
    pub actor: Option<String>,
    pub job_url: Option<String>,
    pub run: String,
    /// A rollback put it here.
    pub rollback: bool,
    /// The `origin` of the release that the rollback left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
}

impl Entry {
    /// What the playbooks of one release have in common.
    pub fn origin(&self) -> &String {
        self.commit.as_ref().unwrap_or(&self.run)
    }

    /// What makes it the release that it is.
    pub fn identity(&self) -> &str {
        self.bundle.as_ref().or(self.commit.as_ref()).unwrap_or(&self.version)
    }
}

impl From<&Entry> for Release {
    fn from(entry: &Entry) -> Self {
        Self { version: entry.version.clone(), commit: entry.commit.clone() }
    }
}
