//! The job's log, and what every start of Ansible shares to keep secrets out of it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexSet;

use crate::error::Error;
use crate::policy::exposure::Exposure;
use crate::redact::Redactor;
use crate::system::colour::Style;
use crate::system::console::{self, Console};

/// The live log, its copy in `ansible.log`, and the run's warnings.
pub struct Log {
    pub console: Console,
    pub redactor: Redactor,
    pub exposure: Exposure,
    pub heartbeat: Duration,
    pub file: Option<File>,
    /// Nothing is written, for commands whose own output is data.
    pub quiet: bool,
    /// Task files are named relative to this.
    pub repository: PathBuf,
    /// Every stage of a run puts its warnings here, and the report takes them from here.
    pub warnings: IndexSet<String>,
    pub ansible: Option<String>,
    pub(super) diff_mark: String,
}

impl Log {
    pub fn new(console: Console, redactor: Redactor, exposure: Exposure, run_id: &str) -> Self {
        Self {
            console,
            redactor,
            exposure,
            heartbeat: Duration::from_secs(30),
            file: None,
            quiet: false,
            repository: PathBuf::new(),
            warnings: IndexSet::new(),
            ansible: None,
            diff_mark: format!("playgate-diff-{run_id}"),
        }
    }

    pub(super) fn version(&self) -> &str {
        self.ansible.as_deref().unwrap_or_default()
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.insert(warning.into());
    }

    /// Masks the secrets in an error that repeats what a host said.
    pub fn redacted(&self, error: Error) -> Error {
        Error { message: self.redactor.text(&error.message, 2000), ..error }
    }

    pub fn open_section(&self, name: &str, title: &str) {
        if !self.quiet {
            self.console.open_section(name, title);
        }
    }

    pub fn close_section(&self, name: &str) {
        if !self.quiet {
            self.console.close_section(name);
        }
    }

    pub fn write(&mut self, text: &str, colour: Option<Style>) {
        if self.quiet {
            return;
        }
        self.console.say(text, colour);
        if let Some(Err(cause)) =
            self.file.as_mut().map(|file| file.write_all(format!("{}\n", console::inert(text)).as_bytes()))
        {
            self.file = None;
            self.warn(format!("`ansible.log` is incomplete: {cause}."));
        }
    }

    pub(super) fn doubt_old_lines(&mut self, why: &str) {
        self.exposure.doubts_old_lines = true;
        self.warn(format!("the lines that diffs remove are hidden, since they may hold old secrets: {why}."));
    }

    pub(super) fn withhold_diffs(&mut self, why: &str) {
        self.exposure.withhold(why);
        self.warn(format!(
            "diffs are withheld, because {why}. So are the messages of failed tasks, which only the log has."
        ));
    }
}
