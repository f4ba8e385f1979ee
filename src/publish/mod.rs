//! Sends a report out: to files, to the log, and last to the forge, whose faults never change the verdict.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::ci::Context;
use crate::config::Project;
use crate::error::{Doing, Error, Result};
use crate::forge::sticky::{self, Posted};
use crate::forge::{self, Answer, Api, Place};
use crate::model::report::{Forge, Mode, Report, Status};
use crate::report::artifacts::{EARLIER_REPORT, REPORT, UNFINISHED};
use crate::report::comment::{self, Templates};
use crate::report::marker::Marker;
use crate::report::{github, html, junit, outputs, terminal};
use crate::secrets;
use crate::system::console::Console;
use crate::system::env::Env;

pub const LOG: &str = "ansible.log";
/// GitHub drops a step's summary whole above this.
const MAX_SUMMARY: usize = 1 << 20;

type Render = fn(&Publisher, &Report) -> String;

const FILES: &[(&str, Render)] = &[
    (REPORT, |_, report| serde_json::to_string_pretty(report).unwrap_or_default() + "\n"),
    ("junit.xml", |_, report| junit::render(report)),
    ("outputs.env", |_, report| outputs::dotenv(report)),
    ("comment.md", Publisher::comment),
    ("report.html", |_, report| html::render(report)),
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
    let parts = project.report.parts.iter().flatten().map(|(name, file)| (name.as_str(), file));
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
        let path = crate::redact::printable(&self.out.join(REPORT).to_string_lossy());
        self.append(env, "GITHUB_OUTPUT", || outputs::for_step(report, &path));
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

    pub async fn tell_the_forge(&self, report: &Report, forge: &Reach<'_>) {
        let (ci, body) = (forge.ci, self.templates.render(report, comment::limit(Some(forge.ci.forge))));
        let title = format!(
            "Configuration drift{}",
            report.environment.as_ref().map_or(String::new(), |name| format!(" in {name}"))
        );
        let issue = Place::Issues { title: &title };
        let (what, place, done) = match (report.mode, ci.request(), ci.branch_and_commit()) {
            // A narrowed check says too little about the fleet to open or close its issue.
            _ if report.run.drift
                && (report.totals.total == 0 || report.run.scope.is_some() || ci.request().is_some()) =>
            {
                return;
            }
            _ if report.run.drift => (
                "drift issue",
                issue,
                forge.ask(async |api| track_drift(api, report, &title, &body).await).await,
            ),
            (Some(Mode::Plan), Some(request), _) if !request.fork => {
                let Some(place) = request.number.map(Place::Request) else { return };
                ("comment", place, forge.ask(async |api| post(api, place, report, &body).await).await)
            }
            (Some(Mode::Apply), None, Some((branch, commit))) if report.run.kind().deploys() => {
                let on_merged = async |api: &dyn Api| match api.merged_request(commit, branch).await? {
                    Some(merged) => post(api, Place::Request(merged.number), report, &body).await,
                    None => Ok("none, because this commit came from no merged request"),
                };
                ("comment", Place::Request(0), forge.ask(on_merged).await)
            }
            _ => return,
        };
        match done {
            Ok(outcome) => self.console.say(&format!("{what}: {outcome}"), None),
            Err(fault) => {
                let advice = if fault.is_refusal() {
                    forge::token_advice(ci.forge, forge.env, place)
                } else {
                    format!("Its text is in {}.", self.out.join("comment.md").display())
                };
                self.console.warn(&format!("could not post the {what}: {}. {advice}", forge.explain(&fault)));
            }
        }
    }
}

/// The way to this job's forge.
pub struct Reach<'a> {
    pub ci: &'a Context,
    pub env: &'a Env,
    pub author: Option<String>,
    /// For one call, with all of its requests.
    pub patience: Duration,
}

impl Reach<'_> {
    pub async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Api) -> Answer<T>) -> Answer<T> {
        let api = forge::connect(self.ci, self.env, self.author.as_deref(), self.patience)?;
        let name = if self.ci.forge == Forge::Gitlab { "GitLab" } else { "GitHub" };
        let late =
            |_| forge::Fault::local(format!("{name} did not answer within {} s", self.patience.as_secs()));
        tokio::time::timeout(self.patience, call(&*api)).await.map_err(late)?
    }

    /// A forge or a proxy may repeat the token in its answer.
    pub fn explain(&self, fault: &forge::Fault) -> String {
        secrets::redactor(self.env, &[]).text(&fault.to_string(), 1000)
    }
}

async fn post(api: &dyn Api, place: Place<'_>, report: &Report, body: &str) -> Answer<&'static str> {
    Ok(match sticky::upsert(api, place, &Marker::of(report), body).await? {
        Posted::Created => "created",
        Posted::Updated => "updated",
        Posted::Unchanged => "already up to date",
        Posted::Superseded => "left alone, because it is about a newer commit",
    })
}

async fn track_drift(api: &dyn Api, report: &Report, title: &str, body: &str) -> Answer<&'static str> {
    if report.totals.changed > 0 {
        return post(api, Place::Issues { title }, report, body).await;
    }
    // A host that could not be checked is unknown, not clean.
    let all_checked = report.totals.converged == report.totals.total
        && report
            .playbooks
            .iter()
            .all(|playbook| playbook.status != Status::Failed && !playbook.unknown_until_apply.is_whole());
    let clean = report.status == Status::Passed && all_checked;
    Ok(match sticky::update_issue(api, title, &Marker::of(report), body, clean).await? {
        true if clean => "closed",
        true => "kept open, because not every host could be checked",
        false => "none is open",
    })
}
