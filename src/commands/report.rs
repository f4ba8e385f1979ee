//! `playgate report` and `playgate link`: publish a stored report.

use std::path::Path;

use crate::config::Project;
use crate::error::{Error, Result};
use crate::model::report::Report;
use crate::publish::{self, Publisher};
use crate::report::{artifacts, markdown};
use crate::workflow::invocation::Invocation;

/// Exits as the stored run did, so that publishing a failure in a later job is no green job.
pub async fn run(invocation: &Invocation, path: &Path) -> Result<u8> {
    publish(invocation, &artifacts::report(path)?).await
}

/// GitHub gives an artifact its address when it is uploaded, which is after the comment was posted.
pub async fn link(invocation: &Invocation, url: &str) -> Result<u8> {
    if markdown::url(url).is_none() {
        return Err(Error::usage("the link is no web address. Give one that begins with `https://`."));
    }
    // With several environments, each has a folder and a comment, and their sum has none.
    let mut paths = artifacts::reports_in(&invocation.out());
    let several = paths.len() > 1;
    paths.retain(|path| !several || path.parent() != Some(&invocation.out()));
    for path in paths {
        let mut report = artifacts::report(&path)?;
        report.run.report_url = Some(url.into());
        let (publisher, project) = publisher(invocation, &report)?;
        if let Some(forge) = invocation.forge(project.as_ref()).filter(|_| report.run.shard.is_none()) {
            publisher.amend(&report, &forge).await;
        }
    }
    Ok(0)
}

fn publisher(invocation: &Invocation, report: &Report) -> Result<(Publisher, Option<Project>)> {
    let project = invocation.config().and_then(|config| config.select(report.environment.as_deref())).ok();
    let mut publisher = Publisher::new(invocation.out(), invocation.console);
    if let Some((templates, problems)) = project.as_ref().map(publish::templates) {
        publisher.templates = problems.into_iter().next().map_or(Ok(templates), Err)?;
    }
    Ok((publisher, project))
}

pub async fn publish(invocation: &Invocation, report: &Report) -> Result<u8> {
    let (publisher, project) = publisher(invocation, report)?;
    publisher.write_files(report);
    publisher.tell_the_job(report, &invocation.env, 1);
    publisher.set_step_outputs(report, &invocation.env);
    invocation.post(&publisher, report, project.as_ref()).await?;
    Ok(report.exit_code.max(report.status.least_exit_code()))
}
