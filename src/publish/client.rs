//! The way to this job's forge.

use std::cell::OnceCell;
use std::time::Duration;

use crate::ci::Context;
use crate::forge::{self, Answer, Api, Fault, Merged};
use crate::model::commit::{self, Commit};
use crate::secrets;
use crate::system::env::Env;
use crate::text::short_commit;

pub struct ForgeClient<'a> {
    pub ci: &'a Context,
    pub env: &'a Env,
    pub author: Option<String>,
    /// The time for one call, with all of its requests.
    pub timeout: Duration,
    pub push: &'a Push,
}

/// What a job has found out about the push that started it. On GitHub that takes seconds for a direct push.
#[derive(Default)]
pub struct Push {
    /// Oldest first, where git could list them.
    pub commits: OnceCell<Vec<Commit>>,
    pushed_requests: OnceCell<PushedRequests>,
}

/// Where the commits of one push came from. A merge queue brings several requests at once.
#[derive(Clone)]
pub struct PushedRequests {
    /// Newest first.
    pub requests: Vec<Merged>,
    /// Why those may not be all that came, as the end of a sentence.
    pub gap: Option<String>,
}

impl ForgeClient<'_> {
    pub async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Api) -> Answer<T>) -> Answer<T> {
        let api = forge::connect(self.ci, self.env, self.author.as_deref(), self.timeout)?;
        let late = |_| {
            Fault::local(format!(
                "{} did not answer within {} s",
                self.ci.forge.name(),
                self.timeout.as_secs()
            ))
        };
        tokio::time::timeout(self.timeout, call(&*api)).await.map_err(late)?
    }

    pub async fn pushed_requests(&self, api: &dyn Api) -> Answer<PushedRequests> {
        if let Some(known) = self.push.pushed_requests.get() {
            return Ok(known.clone());
        }
        let (mut requests, mut gap) = (Vec::<Merged>::new(), None);
        let Some((branch, tip)) = self.ci.branch_and_commit() else {
            return Ok(PushedRequests { requests, gap: Some("this job is not on a branch".into()) });
        };
        let commits = match (self.push.commits.get(), &self.ci.before) {
            (None, Some(before)) => api.commits_between(before, tip).await.unwrap_or_else(|fault| {
                gap =
                    Some(format!("the commits of this push could not be listed ({})", self.explain(&fault)));
                Vec::new()
            }),
            (listed, _) => listed.cloned().unwrap_or_default(),
        };
        let earlier =
            commit::first_parents(&commits, tip).into_iter().map(|one| &*one.id).filter(|id| *id != tip);
        for id in [tip].into_iter().chain(earlier) {
            match api.merged_request(id, branch, id == tip).await? {
                Some(merged) if requests.iter().any(|known| known.number == merged.number) => {}
                Some(merged) => requests.push(merged),
                None if id == tip => gap = Some("this commit came from no merged request".into()),
                None => _ = gap.get_or_insert(format!("`{}` came from no merged request", short_commit(id))),
            }
        }
        Ok(self.push.pushed_requests.get_or_init(|| PushedRequests { requests, gap }).clone())
    }

    /// The fault as text, masked, since a forge or a proxy may repeat the token in its answer.
    pub fn explain(&self, fault: &Fault) -> String {
        secrets::redactor(self.env, &[]).text(&fault.to_string(), 1000)
    }
}
