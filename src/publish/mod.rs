//! Sends a report out: to files, to the log, and last to the forge, whose faults never change the verdict.

mod client;
mod posts;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::config::Project;
use crate::error::{Doing, Error, Result};
use crate::model::report::Report;
use crate::report::artifacts::{EARLIER_REPORT, REPORT, UNFINISHED};
use crate::report::comment::{self, Templates};
use crate::report::{github, html, junit, outputs, terminal};
use crate::system::console::Console;
use crate::system::env::Env;
pub use client::{ForgeClient, Push, PushedRequests};

pub const LOG: &str = "ansible.log";
pub const RECORDS: &str = "records";
pub const PAGE: &str = "report.html";
/// GitHub drops a step's summary that is larger than this.
const MAX_SUMMARY: usize = 1 << 20;

type Render = fn(&Publisher, &Report) -> String;

const FILES: &[(&str, Render)] = &[
    (REPORT, |_, report| serde_json::to_string_pretty(report).unwrap_or_default() + "\n"),
    ("junit.xml", |_, report| junit::render(report)),
    ("outputs.env", |_, report| outputs::dotenv(report)),
    ("comment.md", Publisher::comment),
    (PAGE, |_, report| html::render(report)),
    ("accepted-host-keys.txt", |_, report| {
        report.accepted_host_keys.iter().map(|line| format!("{line}\n")).collect()
    }),
    (UNFINISHED, |_, report| outputs::unfinished(report)),
];

pub struct Publisher {
    pub out: PathBuf,
    pub templates: Templates,
    pub console: Console,
}

/// The project's own templates, and what is wrong with them.
pub fn templates(project: &Project) -> (Templates, Vec<Error>) {
    let (mut templates, mut problems) = (Templates::default(), Vec::new());
    let parts =
        project.report.parts.iter().flat_map(|parts| parts.iter()).map(|(name, file)| (name.as_str(), file));
    for (part, file) in parts.chain(project.report.template.iter().map(|file| ("comment", file))) {
        let source = std::fs::read_to_string(project.resolve(file))
            .map_err(|cause| format!("{cause}. Check the path."));
        // Tried on a copy, so that one broken part does not make the next look broken.
        let mut tried = templates.clone();
        match source.and_then(|source| tried.replace(part, &source)) {
            Ok(()) => templates = tried,
            Err(cause) => problems.push(Error::usage(format!(
                "{}: the template `{}`: {cause}",
                project.place(file.line),
                file.value
            ))),
        }
    }
    (templates, problems)
}

impl Publisher {
    pub fn new(out: PathBuf, console: Console) -> Self {
        Self { out, templates: Templates::default(), console }
    }

    /// Removes an earlier run's files, which must never pass for this one's, and opens the log.
    pub fn clear(&self) -> Result<std::fs::File> {
        // The report may be this run's `--reviewed` or `vars_from`, and the list of hosts its `--limit`.
        let _ = std::fs::rename(self.out.join(REPORT), self.out.join(EARLIER_REPORT));
        let stale = FILES.iter().filter(|(name, _)| *name != UNFINISHED);
        stale.for_each(|(name, _)| drop(std::fs::remove_file(self.out.join(name))));
        let log = std::fs::create_dir_all(&self.out).and_then(|()| std::fs::File::create(self.out.join(LOG)));
        log.doing(format_args!("write to {} (choose another folder with `--out`)", self.out.display()))
    }

    fn comment(&self, report: &Report) -> String {
        self.templates.render(report, comment::limit(report.run.forge))
    }

    /// Each file appears whole or not at all.
    pub fn write_files(&self, report: &Report) {
        for (name, render) in FILES {
            let write = || {
                std::fs::create_dir_all(&self.out)?;
                let mut file = tempfile::Builder::new()
                    .permissions(PermissionsExt::from_mode(0o644))
                    .tempfile_in(&self.out)?;
                file.write_all(render(self, report).as_bytes())?;
                file.persist(self.out.join(name)).map(drop).map_err(|failure| failure.error)
            };
            if let Err(cause) = write() {
                self.console.warn(&format!("could not write {}: {cause}", self.out.join(name).display()));
            }
        }
    }

    /// `sharing` is how many reports share the step's summary.
    pub fn tell_the_job(&self, report: &Report, env: &Env, sharing: usize) {
        for note in github::annotations(report) {
            self.console.annotate(note.level, &note.properties, &note.message);
        }
        self.append(env, "GITHUB_STEP_SUMMARY", || {
            self.templates.render(report, MAX_SUMMARY / sharing - 1) + "\n"
        });
        terminal::render(report).iter().for_each(|(text, colour)| self.console.say(text, *colour));
    }

    pub fn set_step_outputs(&self, report: &Report, env: &Env) {
        let path = |name| crate::redact::printable(&self.out.join(name).to_string_lossy());
        let records = self.out.join(RECORDS).is_dir().then(|| ("records", path(RECORDS)));
        let paths = Vec::from_iter([("report", path(REPORT))].into_iter().chain(records));
        self.append(env, "GITHUB_OUTPUT", || outputs::for_step(report, &paths));
    }

    fn append(&self, env: &Env, variable: &str, text: impl FnOnce() -> String) {
        let Some(path) = env.get(variable).map(Path::new) else { return };
        if let Err(cause) = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut file| file.write_all(text().as_bytes()))
        {
            self.console.warn(&format!("could not write to `{variable}`: {cause}"));
        }
    }
}
