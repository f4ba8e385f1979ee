//! Whatever happens to a command that runs playbooks, a report comes of it and is published.

use std::fs::File;
use std::time::Instant;

use super::baseline::Baseline;
use super::environment::{Environment, LazySession};
use super::invocation::Invocation;
use super::{heading, overrides, playbooks, rollback, trial};
use crate::ansible::Session;
use crate::ci::Trigger;
use crate::cli::{Request, TryOptions, Workflow};
use crate::config::{Config, Project};
use crate::error::{Error, Result};
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Report};
use crate::policy::decision;
use crate::policy::verdict::Rules;
use crate::publish::{self, Publisher};
use crate::report::{build, sum};
use crate::results::outcome::{Outcomes, Skip};

pub async fn run(invocation: &Invocation, request: &Request) -> Result<u8> {
    invocation.signals()?;
    invocation.stop_before_the_deadline();
    let whole = Publisher::new(invocation.out(), invocation.console);
    whole.clear()?;
    let chosen = invocation.config().and_then(|config| {
        let (named, ci) = (invocation.flags.env.as_deref(), invocation.ci.as_ref());
        let mut projects = match &request.workflow {
            Workflow::Try(options) => trial::projects(invocation, &config, options)?,
            _ => decision::projects(&config, named, &request.asked, ci)?,
        };
        let inventory = overrides::inventory(&request.overrides, &invocation.cwd)?;
        projects.iter_mut().for_each(|project| project.typed_inventory = inventory.clone());
        if projects.len() > 1 {
            invocation.refuse_shards(
                "shards divide one environment, and this branch has several. Name one with `--env`.",
            )?;
        }
        Ok((config, projects))
    });
    let report = match chosen {
        Ok((config, projects)) if !projects.is_empty() => {
            each(invocation, request, &config, &projects, &whole).await?
        }
        other => {
            let outcomes = without_environment(invocation, request, other.map(|(config, _)| config));
            let report = build::report(heading::of(invocation, request), &Rules::default(), outcomes, None);
            whole.write_files(&report);
            whole.tell_the_job(&report, &invocation.env, 1);
            invocation.post(&whole, &report, None).await?;
            report
        }
    };
    whole.set_step_outputs(&report, &invocation.env);
    Ok(report.exit_code)
}

fn without_environment(invocation: &Invocation, request: &Request, config: Result<Config>) -> Outcomes {
    match config {
        Err(error) => Outcomes {
            intent: heading::presumed_intent(invocation, &request.asked),
            stop: Some(error),
            ..Outcomes::default()
        },
        Ok(config) => {
            // On the default branch people expect an apply, so its absence is a warning.
            let expected = invocation.ci.as_ref().is_some_and(|ci| {
                ci.trigger == Trigger::Push && ci.branch.is_some() && ci.branch == ci.default_branch
            });
            Outcomes {
                intent: expected.then(|| RunKind::Converge.in_mode(Mode::Apply)),
                skip: Some(Skip { why: decision::no_environment(&config), fails: false }),
                ..Outcomes::default()
            }
        }
    }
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
    // The apply that failed, which stops those after it.
    let mut halted: Option<Outcomes> = None;
    let looked = async {
        invocation.ask_who_can_read().await;
        Baseline::read(invocation, request, config).await
    };
    // A cancel is noticed again for each environment, whose report says so.
    let baseline = match invocation.signals()?.unless_stopped(looked).await {
        Err(error) if error.is_cancel() => Baseline::default(),
        baseline => baseline?,
    };
    for project in projects {
        let intent = heading::presumed_intent(invocation, &request.asked);
        let (mut project, mut presumed) = (project.clone(), Outcomes { intent, ..Outcomes::default() });
        presumed.checks.loosened = baseline.tighten(invocation, config, &mut project);
        let (project, baseline) = (&project, &baseline);
        let folder = project.environment.as_deref().filter(|_| projects.len() > 1);
        let mut heading = heading::of(invocation, request);
        heading.environment = project.environment.clone();
        heading.typed.out.extend(folder);
        let out = invocation.cwd.join(&heading.typed.out);
        heading.run.report_url =
            invocation.ci.as_ref().and_then(|ci| ci.address_of(&out.join(publish::PAGE)));
        let (templates, problems) = publish::templates(project);
        let publisher = &Publisher { templates, ..Publisher::new(out, invocation.console) };
        let (began, log) = (Instant::now(), publisher.clear()?);
        let environment =
            Environment { invocation, request, config, project, baseline, publisher, heading, began };

        let stop = invocation.signals()?.first().map(Error::cancelled);

        let (outcomes, session) = match (stop, halted.clone(), problems.into_iter().next()) {
            (None, Some(halted), _) => (halted, None),
            (Some(error), ..) | (_, _, Some(error)) => (Outcomes { stop: Some(error), ..presumed }, None),
            _ => run_workflow(&environment, presumed, log).await,
        };
        let intent = outcomes.intent.clone().filter(|intent| intent.mode == Mode::Apply);
        let report = environment.report(outcomes, session.as_ref().map(|session| &session.log));
        if halted.is_none() && intent.is_some() && report.exit_code != 0 {
            let why = format!("not started, because `{}` failed.", folder.unwrap_or_default());
            halted = Some(Outcomes { intent, stop: Some(Error::failed(why)), ..Outcomes::default() });
        }

        // The files come before anything that can take time.
        publisher.write_files(&report);
        reports.push(report.clone());
        if folder.is_some() {
            whole.write_files(&sum::of(&reports));
        }
        publisher.tell_the_job(&report, &invocation.env, projects.len());
        if let Some(session) = session {
            session.supervisor.finish().await;
        }
        // `--due` only looks ahead for another job, which posts the news.
        if !matches!(request.workflow, Workflow::Try(TryOptions { due: true, .. })) {
            invocation.post(publisher, &report, Some(project)).await?;
        }
    }
    Ok(if reports.len() == 1 { reports.remove(0) } else { sum::of(&reports) })
}

/// The caller ends the session, once the report is written.
async fn run_workflow(
    environment: &Environment<'_>,
    mut outcomes: Outcomes,
    log: File,
) -> (Outcomes, Option<Session>) {
    let mut lazy = LazySession { log: Some(log), opened: None };
    let ran = match (environment.invocation.filter(), &environment.request.workflow) {
        (Err(error), _) => Err(error),
        (_, Workflow::Playbooks) => playbooks::run(environment, &mut lazy, &mut outcomes).await,
        (_, Workflow::Rollback(mode, to)) => {
            rollback::run(environment, *mode, to.as_deref(), &mut lazy, &mut outcomes).await
        }
        (_, Workflow::Try(options)) => trial::run(environment, options, &mut lazy, &mut outcomes).await,
    };
    outcomes.stop = ran.err().or(outcomes.stop);
    if let Some(session) = &mut lazy.opened {
        environment.close(session, &mut outcomes).await;
    }
    (outcomes, lazy.opened)
}
