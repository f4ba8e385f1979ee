//! Which release a run is.

use crate::ansible::Session;
use crate::error::Result;
use crate::model::release::Entry;
use crate::model::report::{Release, Report};
use crate::text::short_commit;

const VERSION: &str = "PLAYGATE_RELEASE";

/// Notes it in the report. Without git, or outside a checkout, there is no commit.
pub async fn identify(session: &mut Session, report: &mut Report) -> Result<Entry> {
    let (named, run) = (session.job().owned(VERSION), &mut report.run);
    let mut described = None;
    if let Ok(mut git) = session.git() {
        let found = match run.commit.clone() {
            Some(commit) => git.name(&commit).await.map(|name| (Some(commit), name)),
            None => git.head().await,
        };
        match found {
            Ok(found) => (run.commit, described) = found,
            Err(error) if error.is_cancel() => return Err(error),
            Err(_) => {}
        }
    }
    let version = named
        .or(described)
        .unwrap_or_else(|| run.commit.as_deref().map_or("unversioned", short_commit).into());
    run.release = Some(Release { version: version.clone(), commit: run.commit.clone() });
    Ok(Entry {
        version,
        commit: run.commit.clone(),
        time: format!("{:.3}", jiff::Timestamp::now()),
        actor: run.actor.clone(),
        job_url: run.job_url.clone(),
        run: run.id.clone(),
        ..Entry::default()
    })
}
