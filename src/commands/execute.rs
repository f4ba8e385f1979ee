//! The commands that run playbooks: whatever happens, a report comes of it and is published.

use std::time::Instant;

use super::job::Job;
use super::{Request, perform, rerun};
use crate::ci::Trigger;
use crate::config::{Config, Project};
use crate::decision::{self, Action, Asked};
use crate::error::{Error, Result, exit};
use crate::model::report::{Mode, Report, Run, SCHEMA, Shard, Status, Totals};
use crate::publish::{self, Publisher};
use crate::render::outputs;
use crate::words::{command_line, fingerprint};

pub async fn run(job: &Job, request: &Request) -> Result<u8> {
    job.signals()?;
    let whole = Publisher::new(job.out(), job.console);
    whole.clear()?;
    let chosen = job.config().and_then(|config| {
        let projects = decision::projects(&config, job.flags.env.as_deref(), request.asked, job.ci.as_ref())?;
        if projects.len() > 1 && job.shard().is_some() {
            return Err(Error::usage(
                "shards divide one environment, and this branch has several. Name one with `--env`.",
            ));
        }
        Ok((config, projects))
    });
    let report = match chosen {
        Ok((config, projects)) if !projects.is_empty() => {
            each(job, request, &config, &projects, &whole).await?
        }
        other => {
            let mut report = blank(job, request);
            match other {
                Err(error) => report.stop_with(error),
                Ok((config, _)) => {
                    // On the default branch people expect an apply, so its absence is a warning.
                    let expected = job.ci.as_ref().is_some_and(|ci| {
                        ci.trigger == Trigger::Push && ci.branch.is_some() && ci.branch == ci.default_branch
                    });
                    report.mode = expected.then_some(Mode::Apply);
                    report.conclude(Status::Skipped, 0, decision::no_environment(&config));
                }
            }
            whole.write_files(&report);
            whole.tell_the_job(&report, &job.env, 1);
            job.post(&whole, &report, None).await?;
            report
        }
    };
    whole.set_step_outputs(&report, &job.env);
    Ok(report.exit_code)
}

/// With several environments, each has a folder and a comment of its own, and the top has their sum.
async fn each(
    job: &Job,
    request: &Request,
    config: &Config,
    projects: &[Project],
    whole: &Publisher,
) -> Result<Report> {
    let mut reports: Vec<Report> = Vec::new();
    for project in projects {
        let folder = project.environment.as_deref().filter(|_| projects.len() > 1);
        let mut publisher =
            Publisher::new(folder.map_or_else(|| job.out(), |name| job.out().join(name)), job.console);
        let (began, log) = (Instant::now(), publisher.clear()?);
        let mut report = Report { environment: project.environment.clone(), ..blank(job, request) };
        let (templates, problems) = publish::templates(project);
        publisher.templates = templates;

        let mut slot = perform::Slot { log: Some(log), session: None };
        let halted =
            reports.iter().find(|earlier| earlier.mode == Some(Mode::Apply) && earlier.exit_code != 0);
        let outcome = match (job.signals()?.first(), halted, problems.into_iter().next()) {
            (Some(signal), ..) => Err(Error::cancelled(signal)),
            (_, Some(earlier), _) => {
                report.mode = earlier.mode;
                Err(Error::failed(format!(
                    "not started, because `{}` failed.",
                    earlier.environment.as_deref().unwrap_or_default()
                )))
            }
            (.., Some(problem)) => Err(problem),
            _ => {
                perform::Run { job, request, config, project, publisher: &publisher }
                    .perform(&mut slot, &mut report)
                    .await
            }
        };
        outcome.unwrap_or_else(|error| report.stop_with(error));
        if let Some(session) = &slot.session {
            let out = folder.map_or_else(|| job.flags.out.clone(), |name| job.flags.out.join(name));
            report.rerun = rerun::command(job, &report, &out, request.payload.as_deref());
            session.sign_off(project, &mut report);
            outputs::warn_of_limits(&mut report);
        }
        report.run.seconds = began.elapsed().as_millis() as f64 / 1000.0;

        // The files come before anything that can take time.
        publisher.write_files(&report);
        reports.push(report.clone());
        if folder.is_some() {
            whole.write_files(&sum(&reports));
        }
        publisher.tell_the_job(&report, &job.env, projects.len());
        if let Some(session) = slot.session {
            session.supervisor.finish().await;
        }
        job.post(&publisher, &report, Some(project)).await?;
    }
    Ok(if reports.len() == 1 { reports.remove(0) } else { sum(&reports) })
}

/// The worst verdict, over the playbooks of all.
fn sum(reports: &[Report]) -> Report {
    let badness = |report: &&Report| {
        (
            report.exit_code != 0,
            report.exit_code != exit::PENDING,
            report.status == Status::Cancelled,
            report.status == Status::Skipped,
        )
    };
    let mut all = reports.iter().rev().max_by_key(badness).cloned().unwrap_or_default();
    all.reason = format!("`{}`: {}", all.environment.take().unwrap_or_default(), all.reason);
    (all.playbooks, all.outputs) = Default::default();
    for report in reports {
        let name = report.environment.as_deref().unwrap_or_default();
        all.playbooks.extend(report.playbooks.iter().cloned().map(|playbook| {
            crate::model::report::Playbook { id: format!("{name}/{}", playbook.id), ..playbook }
        }));
        report.warnings.iter().for_each(|warning| all.warn(warning));
        all.outputs
            .extend(report.outputs.iter().map(|(output, value)| (format!("{name}_{output}"), value.clone())));
    }
    all.totals = Totals::of(&all.playbooks);
    all
}

/// What is known before the config is read, so that even its errors reach the right comment.
pub fn blank(job: &Job, request: &Request) -> Report {
    let (ci, flags) = (job.ci.as_ref(), &job.flags);
    let mode = match request.asked {
        Asked::Ci => ci.and_then(|ci| ci.request()).map(|_| Mode::Plan),
        Asked::Converge(action) => Some(action.mode()),
        Asked::Runbook(mode) | Asked::Event(mode) | Asked::Rollback(mode) => Some(mode),
    };
    let runbook = request.ids.first().filter(|_| matches!(request.asked, Asked::Runbook(_))).cloned();
    let event = request.ids.first().filter(|_| matches!(request.asked, Asked::Event(_))).cloned();
    let rollback = matches!(request.asked, Asked::Rollback(_));
    let limit = flags.limit.iter().flat_map(|limit| ["--limit".into(), limit.clone()]);
    let tags = job.narrowing().map(|narrowing| narrowing.tag_arguments()).unwrap_or_default();
    let scope: Vec<String> = request
        .ids
        .iter()
        .filter(|_| runbook.is_none() && event.is_none())
        .cloned()
        .chain(limit)
        .chain(tags.clone())
        .collect();
    let scope = (!scope.is_empty()).then(|| command_line(&scope));
    let queued = ci.and_then(|ci| ci.request()).is_some_and(|request| request.queued);
    let drift = request.asked == Asked::Converge(Action::Drift);
    let path =
        |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
    let place = super::job::repository(&job.cwd);
    let key = [
        ci.map(|ci| ci.job.clone()),
        job.cwd.strip_prefix(place).ok().map(|inside| inside.to_string_lossy().into()),
        path(&flags.config),
        runbook
            .clone()
            .or(event.as_ref().map(|name| format!("on {name}")))
            .or(rollback.then(|| "a rollback".into())),
        scope.clone(),
        flags.comment_key.clone(),
        queued.then(|| "queued".into()),
    ];
    let run = Run {
        id: job.id.clone(),
        playgate: env!("CARGO_PKG_VERSION").into(),
        started: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        comment_key: fingerprint(key.map(Option::unwrap_or_default)),
        order: ci.map_or(0, |ci| ci.order),
        forge: ci.map(|ci| ci.forge),
        commit: ci.and_then(|ci| ci.commit.clone()),
        branch: ci.and_then(|ci| ci.branch.clone()),
        actor: ci.map_or_else(|| job.env.owned("USER").or(job.env.owned("LOGNAME")), |ci| ci.actor.clone()),
        command: Some(job.command.clone()),
        trigger: ci.map(|ci| ci.event.clone()),
        machine: Some(rustix::system::uname().nodename().to_string_lossy().into()),
        job_url: ci.and_then(|ci| ci.job_url.clone()),
        report_url: ci.and_then(|ci| ci.report_url.clone()),
        source_url: ci.and_then(|ci| ci.source_url.clone()),
        shard: job.shard().map(|(index, total)| Shard { index, total, whole: String::new() }),
        drift,
        runbook,
        event,
        rollback,
        scope,
        tag_arguments: tags,
        queued,
        ..Run::default()
    };
    Report { schema: SCHEMA, mode, run, ..Report::default() }
}
