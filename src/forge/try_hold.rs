//! Which request an environment is held for. An open issue of ours says so, where people see it too.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Answer, Api, Place, State};
use crate::model::report::Forge;
use crate::report::markdown::code;

const START: &str = "<!-- playgate:hold:v1 ";
const END: &str = " -->";

/// Stored in the forge's issues: add fields, never rename or remove one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TryHold {
    pub environment: String,
    pub request: u64,
    pub commit: String,
    /// Who asked for the try.
    pub by: String,
    pub until: Timestamp,
    #[serde(skip)]
    issue: u64,
}

/// Why a hold has run out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lapse {
    Merged,
    Closed,
    Expired,
}

impl std::fmt::Display for TryHold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { environment, request, by, .. } = self;
        write!(f, "`{environment}` is held for request {request} by `{by}`, until {}", self.end())
    }
}

impl TryHold {
    pub fn new(environment: &str, request: u64, commit: &str, by: &str, until: Timestamp) -> Self {
        let (environment, commit, by) = (environment.into(), commit.into(), by.into());
        Self { environment, request, commit, by, until, issue: 0 }
    }

    pub fn end(&self) -> String {
        self.until.strftime("%Y-%m-%d %H:%M UTC").to_string()
    }

    pub async fn lapse(&self, api: &dyn Api) -> Answer<Option<Lapse>> {
        let state = match api.request(self.request).await {
            // GitLab lets a request be deleted.
            Err(fault) if fault.is_not_found() => State::Closed,
            request => request?.state,
        };
        Ok(match state {
            State::Merged => Some(Lapse::Merged),
            State::Closed => Some(Lapse::Closed),
            State::Open => (self.until <= Timestamp::now()).then_some(Lapse::Expired),
        })
    }

    fn body(&self, forge: Forge) -> String {
        // Nothing in it may end the HTML comment.
        let stored = serde_json::json!(self).to_string().replace('>', "\\u003e");
        let (sign, environment, by) =
            (if forge == Forge::Gitlab { '!' } else { '#' }, code(&self.environment), code(&self.by));
        format!(
            "{START}{stored}{END}\n{environment} runs {sign}{}, which {by} tried there. Until {}, no other request can be tried in it, and the drift check leaves it alone.\n\nplaygate closes this issue. Closing it by hand frees the environment too, but does not put the default branch back.\n",
            self.request,
            self.end()
        )
    }
}

/// All holds, oldest first. With an empty `me` anyone's issues count, which will do to show them but not to act.
pub async fn all(api: &dyn Api, me: &str) -> Answer<Vec<TryHold>> {
    let mut posts = api.posts(Place::Issues { title: "" }, me).await?;
    posts.retain(|post| me.is_empty() || post.author.eq_ignore_ascii_case(me));
    posts.sort_by_key(|post| post.id);
    let holds = posts.iter().filter_map(|post| {
        let stored = post.body.lines().next()?.trim_end().strip_prefix(START)?.strip_suffix(END)?;
        Some(TryHold { issue: post.id, ..serde_json::from_str(stored).ok()? })
    });
    Ok(holds.collect())
}

async fn of_environment(api: &dyn Api, environment: &str) -> Answer<Vec<TryHold>> {
    Ok(all(api, &api.me().await?).await?.into_iter().filter(|hold| hold.environment == environment).collect())
}

pub async fn find(api: &dyn Api, environment: &str) -> Answer<Option<TryHold>> {
    Ok(of_environment(api, environment).await?.into_iter().next())
}

/// Returns another request's hold, if one is in the way. Of two that are made at once, the older issue wins.
pub async fn take(api: &dyn Api, forge: Forge, wanted: &TryHold) -> Answer<Option<TryHold>> {
    let title = format!("{} is held for request {}", wanted.environment, wanted.request);
    let (place, body) = (Place::Issues { title: &title }, wanted.body(forge));
    for known in of_environment(api, &wanted.environment).await? {
        if known.request == wanted.request {
            return api.edit(place, known.issue, &body).await.map(|()| None);
        }
        match known.lapse(api).await? {
            None => return Ok(Some(known)),
            Some(_) => api.close_issue(known.issue).await?,
        }
    }
    api.create(place, &body).await?;
    let first = find(api, &wanted.environment).await?.filter(|first| first.request != wanted.request);
    if first.is_some() {
        free(api, &wanted.environment, wanted.request).await?;
    }
    Ok(first)
}

pub async fn free(api: &dyn Api, environment: &str, request: u64) -> Answer<()> {
    for hold in of_environment(api, environment).await?.iter().filter(|hold| hold.request == request) {
        api.close_issue(hold.issue).await?;
    }
    Ok(())
}
