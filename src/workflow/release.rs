//! Which release a run is.

use crate::ansible::Session;
use crate::error::Result;
use crate::model::release::Entry;
use crate::model::report::Run;
use crate::text::short_commit;

const VERSION: &str = "PLAYGATE_RELEASE";

/// Names the release of this checkout. Without git, or outside a checkout, it has no commit.
pub async fn identify(session: &mut Session, run: &Run) -> Result<Entry> {
    let (named, mut commit, mut described) = (session.job().owned(VERSION), run.commit.clone(), None);
    if let Ok(mut git) = session.git() {
        let found = match run.commit.clone() {
            Some(commit) => git.name(&commit).await.map(|name| (Some(commit), name)),
            None => git.head().await,
        };
        match found {
            Ok(found) => (commit, described) = found,
            Err(error) if error.is_cancel() => return Err(error),
            Err(_) => {}
        }
    }
    let version =
        named.or(described).unwrap_or_else(|| commit.as_deref().map_or("unversioned", short_commit).into());
    Ok(Entry {
        version,
        commit,
        time: format!("{:.3}", jiff::Timestamp::now()),
        actor: run.actor.clone(),
        job_url: run.job_url.clone(),
        run: run.id.clone(),
        ..Entry::default()
    })
}
