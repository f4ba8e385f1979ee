//! `playgate merge`: one verdict and one comment for all the shards of a run.

use std::path::PathBuf;

use super::report;
use crate::cli::Request;
use crate::config::file::Gate;
use crate::error::Result;
use crate::model::report::Report;
use crate::policy::verdict::Rules;
use crate::publish::Publisher;
use crate::report::{artifacts, build, merge};
use crate::results::outcome::Outcomes;
use crate::workflow::invocation::Invocation;
use crate::workflow::{heading, records};

pub async fn run(invocation: &Invocation, paths: &[PathBuf]) -> Result<u8> {
    let request = Request::default();
    let mut own = heading::of(invocation, &request);
    own.run.shard = None;
    let files = Vec::from_iter(paths.iter().flat_map(|path| artifacts::reports_in(path)));
    let shards: Result<Vec<(String, Report)>> =
        files.iter().map(|path| Ok((path.display().to_string(), artifacts::report(path)?))).collect();
    if let Err(error) = records::join(invocation, files.iter()) {
        invocation.console.warn(&format!("the shards' records of the hosts were not joined: {error}"));
    }
    Publisher::new(invocation.out(), invocation.console).clear()?;
    let merged = shards.and_then(|shards| {
        let gate = own_gate(invocation, &shards)?;
        merge::merge(shards, own.clone(), gate)
    });
    // An error replaces the last comment too, which may be green.
    let report = merged.unwrap_or_else(|error| {
        let intent = heading::presumed_intent(invocation, &request.asked);
        let outcomes = Outcomes { intent, stop: Some(error), ..Outcomes::default() };
        build::report(own, &Rules::default(), outcomes, None)
    });
    report::publish(invocation, &report).await
}

/// The merging job's own gate. `None` if it has no config, as in a job without a checkout.
fn own_gate(invocation: &Invocation, shards: &[(String, Report)]) -> Result<Option<Gate>> {
    let config = invocation.config()?;
    // Shards that were skipped, or stopped at the config, have no environment and nothing to judge.
    match shards.iter().find(|(_, shard)| !shard.playbooks.is_empty()).filter(|_| invocation.has_config()) {
        Some((_, shard)) => Ok(Some(config.select(shard.environment.as_deref())?.gate)),
        None => Ok(None),
    }
}
