//! The way to this job's forge.

use std::cell::OnceCell;
use std::time::Duration;

use crate::ci::Context;
use crate::forge::{self, Answer, Api, Fault, Merged};
use crate::secrets;
use crate::system::env::Env;

pub struct Reach<'a> {
    pub ci: &'a Context,
    pub env: &'a Env,
    pub author: Option<String>,
    /// For one call, with all of its requests.
    pub patience: Duration,
    /// The job's answer to `merged_request`, which on GitHub takes seconds for a direct push.
    pub merged: &'a OnceCell<Option<Merged>>,
}

impl Reach<'_> {
    pub async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Api) -> Answer<T>) -> Answer<T> {
        let api = forge::connect(self.ci, self.env, self.author.as_deref(), self.patience)?;
        let late = |_| {
            Fault::local(format!(
                "{} did not answer within {} s",
                self.ci.forge.name(),
                self.patience.as_secs()
            ))
        };
        tokio::time::timeout(self.patience, call(&*api)).await.map_err(late)?
    }

    /// The request whose merge made this job's commit.
    pub async fn merged_request(&self, api: &dyn Api) -> Answer<Option<Merged>> {
        let (None, Some((branch, commit))) = (self.merged.get(), self.ci.branch_and_commit()) else {
            return Ok(self.merged.get().cloned().flatten());
        };
        let found = api.merged_request(commit, branch).await?;
        Ok(self.merged.get_or_init(|| found).clone())
    }

    /// A forge or a proxy may repeat the token in its answer.
    pub fn explain(&self, fault: &Fault) -> String {
        secrets::redactor(self.env, &[]).text(&fault.to_string(), 1000)
    }
}
