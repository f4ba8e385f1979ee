//! What playgate asks of a forge, and the two forges that answer.

mod github;
mod gitlab;
mod http;
pub mod records;
pub mod setup;
pub mod sticky;
pub mod try_hold;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::ci::Context;
use crate::config::freeze::Window;
use crate::model::commit::Commit;
use crate::model::report::Forge;
use crate::system::env::Env;
pub use http::Fault;

pub type Answer<T> = Result<T, Fault>;

/// A comment or an issue.
pub struct Post {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub updated: Option<jiff::Timestamp>,
}

pub struct Request {
    /// Its last commit.
    pub head: String,
    pub state: State,
    pub is_from_fork: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

#[derive(Clone)]
pub struct Merged {
    pub number: u64,
    /// The last commit of the request itself, whatever the merge made of it.
    pub head: Option<String>,
}

impl Merged {
    pub async fn last_commit(&self, api: &dyn Api) -> Answer<String> {
        match &self.head {
            Some(head) => Ok(head.clone()),
            None => Ok(api.request(self.number).await?.head),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pipeline {
    /// The job has passed, is running, or will start by itself.
    Applies,
    /// No job of it ran.
    Skipped,
    /// It failed, was cancelled, waits for a person or lacks the job. It may have changed hosts all the same.
    Stalled,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// The comments of a merge request.
    Request(u64),
    /// The repository's open issues; a new or edited one gets this title.
    Issues { title: &'a str },
}

#[async_trait(?Send)]
pub trait Api {
    /// What `Post::author` is for the token's own posts.
    async fn me(&self) -> Answer<String>;
    /// The comments or issues of all pages. With an empty `me`, everyone's issues.
    async fn posts(&self, place: Place<'_>, me: &str) -> Answer<Vec<Post>>;
    async fn create(&self, place: Place<'_>, body: &str) -> Answer<()>;
    async fn edit(&self, place: Place<'_>, id: u64, body: &str) -> Answer<()>;
    async fn close_issue(&self, id: u64) -> Answer<()>;
    async fn request(&self, number: u64) -> Answer<Request>;
    /// `user` is as `Context::actor_id` has it.
    async fn may_write(&self, user: &str) -> Answer<bool>;
    async fn branch_head(&self, branch: &str) -> Answer<Commit>;
    /// The commits that `to` has and `from` lacks, oldest first.
    async fn commits_between(&self, from: &str, to: &str) -> Answer<Vec<Commit>>;
    /// That commit and the last few before it, oldest first.
    async fn last_commits(&self, tip: &str) -> Answer<Vec<Commit>>;
    /// How the job that `Context::counterpart` names stands in each of a commit's pipelines on that branch.
    async fn pipelines(&self, branch: &str, commit: &str, job: &str) -> Answer<Vec<Pipeline>>;
    /// `None` if that commit has no such file.
    async fn file(&self, commit: &str, path: &str) -> Answer<Option<Vec<u8>>>;
    /// The request whose merge brought `commit` into `branch`; none for a direct push.
    /// `patient`: the forge may not know of that merge yet, and is given a few seconds.
    async fn merged_request(&self, commit: &str, branch: &str, patient: bool) -> Answer<Option<Merged>>;
    /// The people, other than its author, whose approval of a request's last commit stands and counts.
    async fn approvers(&self, merged: &Merged) -> Answer<Vec<String>>;
    /// One of the repository's settings, by its path from the repository's own; or with `/` first, from the API's.
    async fn read(&self, path: &str) -> Answer<Value>;
    /// Like `read`, for a list with all its pages. `key` names the list where the answer is an object.
    async fn read_all(&self, path: &str, key: Option<&str>) -> Answer<Vec<Value>>;
    /// The file at a path of the repository's, or `None` if there is none.
    async fn download(&self, path: &str) -> Answer<Option<Vec<u8>>>;
    /// The project's deploy freezes, less those in a notation that we cannot read.
    async fn freezes(&self) -> Answer<Vec<Window>> {
        Ok(Vec::new())
    }
}

/// The variables that may hold the token, in the order in which they are tried.
pub fn token_variables(forge: Forge) -> [&'static str; 2] {
    ["PLAYGATE_TOKEN", if forge == Forge::Gitlab { "GITLAB_TOKEN" } else { "GITHUB_TOKEN" }]
}

/// What to tell someone whose token is missing or too weak to write to `place`.
pub fn token_advice(forge: Forge, env: &Env, place: Place<'_>) -> String {
    let [first, second] = token_variables(forge);
    let named = [first, second]
        .into_iter()
        .find(|name| env.has(name))
        .map_or(format!("`{first}` or `{second}`"), |name| format!("`{name}`"));
    let wanted = match (forge, place) {
        (Forge::Gitlab, _) => {
            "an access token with the `api` scope, with \"Protect variable\" unticked; the job token cannot write"
        }
        (Forge::Github, Place::Request(_)) => "a token with the permission `pull-requests: write`",
        (Forge::Github, Place::Issues { .. }) => "a token with the permission `issues: write`",
    };
    format!("{named} must be {wanted}.")
}

/// `timeout` is all the time that the caller will give the forge; `author` is `report.author`.
pub fn connect(ci: &Context, env: &Env, author: Option<&str>, timeout: Duration) -> Answer<Box<dyn Api>> {
    let variables = if ci.forge == Forge::Gitlab {
        "`CI_API_V4_URL` or `CI_PROJECT_ID`"
    } else {
        "`GITHUB_API_URL` or `GITHUB_REPOSITORY`"
    };
    let base = ci
        .api_url
        .as_deref()
        .and_then(|url| reqwest::Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok());
    let (base, project) = base
        .zip(ci.project.clone())
        .ok_or_else(|| Fault::local(format!("{variables} is missing or invalid")))?;
    let token = token_variables(ci.forge).into_iter().find_map(|name| env.owned(name));
    if token.as_ref().is_some_and(|token| !token.chars().all(|c| c.is_ascii_graphic())) {
        return Err(Fault::unauthorised("the token holds a blank or another character that no token has"));
    }
    let transport = http::Transport::new(env, timeout)?;
    Ok(match ci.forge {
        Forge::Gitlab => {
            Box::new(gitlab::Gitlab::new(transport, base, project, token, env.owned("CI_JOB_TOKEN"))?)
        }
        Forge::Github => Box::new(github::Github::new(transport, base, project, token, env, author)?),
    })
}
