//! What the CI system says about this job, in terms that are the same for both forges.

mod github;
mod gitlab;

use crate::model::report::Forge;
use crate::system::env::Env;

#[derive(Debug, Clone)]
pub struct Context {
    pub forge: Forge,
    pub trigger: Trigger,
    /// The forge's own word for the trigger.
    pub event: String,
    /// A person started this job or its pipeline.
    pub manual: bool,
    /// The branch that is checked out; none for a request or a tag.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
    /// For a request, its head, not the test merge.
    pub commit: Option<String>,
    pub public: bool,
    /// GitLab's deploy freeze.
    pub frozen: bool,
    pub actor: Option<String>,
    /// Names the job among those of a pipeline.
    pub job: String,
    /// Grows with each pipeline, and stays the same when one is retried.
    pub order: u64,
    /// This job's index, from 1, among how many parallel copies of it.
    pub shard: Option<(usize, usize)>,
    pub api_url: Option<String>,
    /// What the API calls the repository that holds the request.
    pub project: Option<String>,
    pub job_url: Option<String>,
    pub report_url: Option<String>,
    pub source_url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trigger {
    Request(Request),
    /// It runs with the repository's secrets, on behalf of someone who may have no rights to them.
    Untrusted,
    /// A push, or a pipeline started by hand.
    Push,
    Schedule,
    /// A call from another system, and the event that it names.
    Dispatch(Option<String>),
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub number: Option<u64>,
    pub target: Option<String>,
    /// The commit that the checkout differs from by this request alone.
    pub base: Option<String>,
    pub fork: bool,
    /// A merge queue or train, whose commit is not the request's own.
    pub queued: bool,
}

impl Context {
    /// `payload` is the content of GitHub's event file, or of GitLab's trigger request.
    pub fn detect(env: &Env, payload: &serde_json::Value) -> Option<Self> {
        if env.has("GITLAB_CI") {
            Some(gitlab::context(env, payload))
        } else if env.has("GITHUB_ACTIONS") {
            Some(github::context(env, payload))
        } else {
            None
        }
    }

    pub fn branch_and_commit(&self) -> Option<(&str, &str)> {
        self.branch.as_deref().zip(self.commit.as_deref())
    }

    pub fn dispatched(&self) -> Option<&str> {
        match &self.trigger {
            Trigger::Dispatch(event) => event.as_deref(),
            _ => None,
        }
    }

    pub fn request(&self) -> Option<&Request> {
        match &self.trigger {
            Trigger::Request(request) => Some(request),
            _ => None,
        }
    }
}

fn number(env: &Env, name: &str) -> Option<u64> {
    env.get(name)?.trim().parse().ok()
}
