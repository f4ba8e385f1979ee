//! `--limit`, `--tags`, `--skip-tags` and `--start-at-task`.

use crate::config::values::List;
use crate::error::{Error, Result};

/// What the command line leaves out.
#[derive(Debug, Clone, Default)]
pub struct CliFilter {
    pub limit: Option<String>,
    /// The limit as it was typed, also for a run whose hosts playgate has chosen in its place.
    pub stated_limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub start_at: Option<String>,
}

impl CliFilter {
    pub fn new(limit: Option<&str>, tags: &[String], skip_tags: &[String]) -> Result<Self> {
        let words = |flag: &str, typed: &[String]| match List(typed.to_vec().into()).words() {
            words if words.is_empty() && !typed.is_empty() => Err(Error::usage(format!(
                "`{flag}` is empty, which Ansible would read as no restriction at all. Give it a value or leave it out."
            ))),
            words => Ok(words),
        };
        words("--limit", &Vec::from_iter(limit.map(|limit| limit.replace(':', ","))))?;
        Ok(Self {
            limit: limit.map(Into::into),
            stated_limit: limit.map(Into::into),
            tags: words("--tags", tags)?,
            skip_tags: words("--skip-tags", skip_tags)?,
            start_at: None,
        })
    }

    pub fn leaves_out_tasks(&self) -> bool {
        !self.tag_arguments().is_empty() || self.start_at.is_some()
    }

    pub fn tag_arguments(&self) -> Vec<String> {
        let flags = [("--tags", &self.tags), ("--skip-tags", &self.skip_tags)];
        flags
            .into_iter()
            .filter(|(_, tags)| !tags.is_empty())
            .flat_map(|(flag, tags)| [flag.into(), tags.join(",")])
            .collect()
    }
}
