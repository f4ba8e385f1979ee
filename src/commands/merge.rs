//! `playgate merge`: one verdict and one comment for all the shards of a run.

use std::path::{Path, PathBuf};

use super::report;
use crate::cli::Request;
use crate::error::Result;
use crate::model::report::Report;
use crate::policy::decision::Asked;
use crate::publish::Publisher;
use crate::report::artifacts;
use crate::report::merge;
use crate::workflow::invocation::Invocation;
use crate::workflow::{rerun, run};

pub async fn run(invocation: &Invocation, paths: &[PathBuf]) -> Result<u8> {
    let mut own = run::blank(invocation, &Request::new(Asked::Ci, Vec::new()));
    own.run.shard = None;
    let shards: Result<Vec<(String, Report)>> = paths
        .iter()
        .flat_map(|path| reports_in(path))
        .map(|path| Ok((path.display().to_string(), artifacts::report(&path)?)))
        .collect();
    Publisher::new(invocation.out(), invocation.console).clear()?;
    let merged = shards.and_then(|shards| {
        let environment = shards.first().and_then(|(_, shard)| shard.environment.clone());
        let config = invocation.config()?;
        // Shards that were skipped, or stopped at the config, have no environment and nothing to judge.
        let rules = match shards.iter().any(|(_, shard)| !shard.playbooks.is_empty()) {
            true => config.select(environment.as_deref())?.gate,
            false => Default::default(),
        };
        merge::merge(shards, &rules)
    });
    let report = match merged {
        Ok(mut whole) => {
            // The comment belongs to this job, whose name has no shard in it.
            (whole.run.comment_key, whole.run.job_url, whole.run.report_url) =
                (own.run.comment_key, own.run.job_url, own.run.report_url);
            whole.rerun = rerun::command(invocation, &whole, &invocation.flags.out, None);
            whole
        }
        // It replaces the last comment too, which may be green.
        Err(error) => {
            own.stop_with(error);
            own
        }
    };
    report::publish(invocation, &report).await
}

/// A file itself; of a folder, its report or those one level down, where artifacts land.
fn reports_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return vec![path.into()] };
    let folders = entries.flatten().map(|entry| entry.path()).chain([path.into()]);
    let mut found: Vec<PathBuf> =
        folders.map(|folder| folder.join(artifacts::REPORT)).filter(|file| file.is_file()).collect();
    found.sort();
    found
}
