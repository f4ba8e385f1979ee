//! What the CI system says about this job, in terms that are the same for both forges.

mod github;
mod gitlab;
mod gitlab_yaml;
pub mod remote;

use std::path::{Path, PathBuf};

use crate::model::report::Forge;
use crate::system::env::Env;

#[derive(Debug, Clone, Default)]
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
    /// The branch's head before this push.
    pub before: Option<String>,
    /// `None` where the job is not told.
    pub public: Option<bool>,
    /// The job is known to have been run before.
    pub repeated: bool,
    /// When the runner will kill the job.
    pub deadline: Option<jiff::Timestamp>,
    /// What the API knows this job by in another commit's pipeline: its name, or the path of its workflow.
    pub counterpart: String,
    /// GitLab's deploy freeze.
    pub frozen: bool,
    pub actor: Option<String>,
    /// What the API knows that person by.
    pub actor_id: Option<String>,
    /// When they asked for this job, where the forge says.
    pub asked_at: Option<jiff::Timestamp>,
    /// The new comment on a request that started it.
    pub comment: Option<Comment>,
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
    /// The job's artifacts.
    pub artifacts_url: Option<String>,
    /// The folder that the paths of artifacts start from, where a single file has an address.
    pub artifacts_root: Option<PathBuf>,
    pub source_url: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Trigger {
    Request(Request),
    /// It runs with the repository's secrets, on behalf of someone who may have no rights to them.
    Untrusted,
    /// A push, or a pipeline started by hand.
    Push,
    Schedule,
    /// A call from another system, and the event that it names.
    Dispatch(Option<String>),
    #[default]
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub number: Option<u64>,
    pub target: Option<String>,
    /// The commit that the checkout differs from by this request alone.
    pub base: Option<String>,
    /// Its last commit, where the checkout may be a test merge whose first parent is a fresher base.
    pub merged_head: Option<String>,
    pub fork: bool,
    /// A merge queue or train, whose commit is not the request's own.
    pub queued: bool,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub request: u64,
    pub text: String,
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

    /// The closest link that the forge has to this file, once it is an artifact.
    pub fn address_of(&self, file: &Path) -> Option<String> {
        let inside = self.artifacts_root.as_ref().and_then(|root| file.strip_prefix(root).ok());
        let plain = inside
            .and_then(Path::to_str)
            .filter(|path| path.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)));
        match self.job_url.as_ref().zip(plain) {
            Some((job, path)) => Some(format!("{job}/artifacts/file/{path}")),
            None => self.artifacts_url.clone(),
        }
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

/// The forges give zeros for a branch that is new, and for a pipeline that no push started.
fn real_commit(id: &str) -> bool {
    id.chars().any(|digit| digit != '0')
}

fn number(env: &Env, name: &str) -> Option<u64> {
    env.get(name)?.trim().parse().ok()
}
