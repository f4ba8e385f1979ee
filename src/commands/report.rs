//! `playgate report`: renders and publishes a stored report.

use std::path::Path;

use crate::error::Result;
use crate::model::report::Report;
use crate::publish::{self, Publisher};
use crate::report::artifacts;
use crate::workflow::invocation::Invocation;

/// Exits as the stored run did, so that publishing a failure in a later job is no green job.
pub async fn run(invocation: &Invocation, path: &Path) -> Result<u8> {
    publish(invocation, &artifacts::report(path)?).await
}

pub async fn publish(invocation: &Invocation, report: &Report) -> Result<u8> {
    let project = invocation.config().and_then(|config| config.select(report.environment.as_deref())).ok();
    let mut publisher = Publisher::new(invocation.out(), invocation.console);
    if let Some((templates, problems)) = project.as_ref().map(publish::templates) {
        publisher.templates = problems.into_iter().next().map_or(Ok(templates), Err)?;
    }
    publisher.write_files(report);
    publisher.tell_the_job(report, &invocation.env, 1);
    publisher.set_step_outputs(report, &invocation.env);
    invocation.post(&publisher, report, project.as_ref()).await?;
    Ok(report.exit_code.max(report.status.least_exit_code()))
}
