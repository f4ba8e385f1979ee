//! The commands that run playbooks: whatever happens, a report comes of it and is published.

use std::time::Instant;

use super::invocation::Invocation;
use super::{perform, rerun};
use crate::ci::Trigger;
use crate::cli::Request;
use crate::config::{Config, Project};
use crate::error::{Error, Result, exit};
use crate::model::report::{Mode, Report, Run, SCHEMA, Shard, Status, Totals};
use crate::policy::decision::{self, Action, Asked};
use crate::publish::{self, Publisher};
use crate::report::outputs;
use crate::text::{command_line, fingerprint};

pub async fn run(invocation: &Invocation, request: &Request) -> Result<u8> {
    invocation.signals()?;
    let whole = Publisher::new(invocation.out(), invocation.console);
    whole.clear()?;
    let chosen = invocation.config().and_then(|config| {
        let projects = decision::projects(
            &config,
            invocation.flags.env.as_deref(),
            request.asked,
            invocation.ci.as_ref(),
        )?;
        if projects.len() > 1 && invocation.shard().is_some() {
            return Err(Error::usage(
                "shards divide one environment, and this branch has several. Name one with `--env`.",
            ));
        }
        Ok((config, projects))
    });
    let report = match chosen {
        Ok((config, projects)) if !projects.is_empty() => {
            each(invocation, request, &config, &projects, &whole).await?
        }
        other => {
            let mut report = blank(invocation, request);
            match other {
                Err(error) => report.stop_with(error),
                Ok((config, _)) => {
                    // On the default branch people expect an apply, so its absence is a warning.
                    let expected = invocation.ci.as_ref().is_some_and(|ci| {
                        ci.trigger == Trigger::Push && ci.branch.is_some() && ci.branch == ci.default_branch
                    });
                    report.mode = expected.then_some(Mode::Apply);
                    report.conclude(Status::Skipped, 0, decision::no_environment(&config));
                }
            }
            whole.write_files(&report);
            whole.tell_the_job(&report, &invocation.env, 1);
            invocation.post(&whole, &report, None).await?;
            report
        }
    };
    whole.set_step_outputs(&report, &invocation.env);
    Ok(report.exit_code)
}

/// With several environments, each has a folder and a comment of its own, and the top has their sum.
async fn each(
    invocation: &Invocation,
    request: &Request,
    config: &Config,
    projects: &[Project],
    whole: &Publisher,
) -> Result<Report> {
    let mut reports: Vec<Report> = Vec::new();
    for project in projects {
        let folder = project.environment.as_deref().filter(|_| projects.len() > 1);
        let mut publisher = Publisher::new(
            folder.map_or_else(|| invocation.out(), |name| invocation.out().join(name)),
            invocation.console,
        );
        let (began, log) = (Instant::now(), publisher.clear()?);
        let mut report = Report { environment: project.environment.clone(), ..blank(invocation, request) };
        let (templates, problems) = publish::templates(project);
        publisher.templates = templates;

        let mut slot = perform::Slot { log: Some(log), session: None };
        let halted =
            reports.iter().find(|earlier| earlier.mode == Some(Mode::Apply) && earlier.exit_code != 0);
        let outcome = match (invocation.signals()?.first(), halted, problems.into_iter().next()) {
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
                perform::Run { invocation, request, config, project, publisher: &publisher }
                    .perform(&mut slot, &mut report)
                    .await
            }
        };
        outcome.unwrap_or_else(|error| report.stop_with(error));
        if let Some(session) = &slot.session {
            let out =
                folder.map_or_else(|| invocation.flags.out.clone(), |name| invocation.flags.out.join(name));
            report.rerun = rerun::command(invocation, &report, &out, request.payload.as_deref());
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
        publisher.tell_the_job(&report, &invocation.env, projects.len());
        if let Some(session) = slot.session {
            session.supervisor.finish().await;
        }
        invocation.post(&publisher, &report, Some(project)).await?;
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
pub fn blank(invocation: &Invocation, request: &Request) -> Report {
    let (ci, flags) = (invocation.ci.as_ref(), &invocation.flags);
    let mode = match request.asked {
        Asked::Ci => ci.and_then(|ci| ci.request()).map(|_| Mode::Plan),
        Asked::Converge(action) => Some(action.mode()),
        Asked::Runbook(mode) | Asked::Event(mode) | Asked::Rollback(mode) => Some(mode),
    };
    let runbook = request.ids.first().filter(|_| matches!(request.asked, Asked::Runbook(_))).cloned();
    let event = request.ids.first().filter(|_| matches!(request.asked, Asked::Event(_))).cloned();
    let rollback = matches!(request.asked, Asked::Rollback(_));
    let limit = flags.limit.iter().flat_map(|limit| ["--limit".into(), limit.clone()]);
    let tags = invocation.filter().map(|filter| filter.tag_arguments()).unwrap_or_default();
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
    let place = super::invocation::repository(&invocation.cwd);
    let key = [
        ci.map(|ci| ci.job.clone()),
        invocation.cwd.strip_prefix(place).ok().map(|inside| inside.to_string_lossy().into()),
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
        id: invocation.id.clone(),
        playgate: env!("CARGO_PKG_VERSION").into(),
        started: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        comment_key: fingerprint(key.map(Option::unwrap_or_default)),
        order: ci.map_or(0, |ci| ci.order),
        forge: ci.map(|ci| ci.forge),
        commit: ci.and_then(|ci| ci.commit.clone()),
        branch: ci.and_then(|ci| ci.branch.clone()),
        actor: ci.map_or_else(
            || invocation.env.owned("USER").or(invocation.env.owned("LOGNAME")),
            |ci| ci.actor.clone(),
        ),
        command: Some(invocation.command.clone()),
        trigger: ci.map(|ci| ci.event.clone()),
        machine: Some(rustix::system::uname().nodename().to_string_lossy().into()),
        job_url: ci.and_then(|ci| ci.job_url.clone()),
        report_url: ci.and_then(|ci| ci.report_url.clone()),
        source_url: ci.and_then(|ci| ci.source_url.clone()),
        shard: invocation.shard().map(|(index, total)| Shard { index, total, whole: String::new() }),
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
