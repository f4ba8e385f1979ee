//! `playgate report`: renders and publishes a stored report.

use std::path::Path;

use super::job::Job;
use crate::error::{Error, Result};
use crate::model::report::{Report, SCHEMA};
use crate::publish::{self, Publisher};

pub fn read(path: &Path) -> Result<Report> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let name = path.display();
    let text = std::fs::read_to_string(path).map_err(|cause| {
        Error::usage(format!("could not read {name}: {cause}. Give the path of a report.json."))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let invalid = |cause: serde_json::Error| {
        Error::usage(format!(
            "{name} is not a playgate report: {cause}. Give the report.json of a run, unchanged."
        ))
    };
    match serde_json::from_str::<Versioned>(text).map_err(invalid)?.schema {
        SCHEMA => serde_json::from_str(text).map_err(invalid),
        other => Err(Error::usage(format!(
            "{name} has schema {other}, and this playgate reads {SCHEMA}. Upgrade playgate."
        ))),
    }
}

/// Exits as the stored run did, so that publishing a failure in a later job is no green job.
pub async fn run(job: &Job, path: &Path) -> Result<u8> {
    publish(job, &read(path)?).await
}

pub async fn publish(job: &Job, report: &Report) -> Result<u8> {
    let project = job.config().and_then(|config| config.select(report.environment.as_deref())).ok();
    let mut publisher = Publisher::new(job.out(), job.console);
    if let Some((templates, problems)) = project.as_ref().map(publish::templates) {
        publisher.templates = problems.into_iter().next().map_or(Ok(templates), Err)?;
    }
    publisher.write_files(report);
    publisher.tell_the_job(report, &job.env, 1);
    publisher.set_step_outputs(report, &job.env);
    job.post(&publisher, report, project.as_ref()).await?;
    Ok(report.exit_code.max(report.status.least_exit_code()))
}
