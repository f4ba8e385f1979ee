//! Whether a try may run. What cannot be verified is refused.

use std::collections::BTreeSet;
use std::fs::File;

use super::command::{TryCommand, VARIABLE, Verb};
use crate::ci::Context;
use crate::config::values::Secret;
use crate::config::{Config, Project};
use crate::error::{Error, Result};
use crate::forge::{Answer, Api, Place, Post, State, sticky};
use crate::model::report::{Forge, Mode};
use crate::policy::decision::refused;
use crate::policy::keys::{Key, keys};
use crate::report::comment_marker::{self, CommentMarker};
use crate::system::env::Env;
use crate::text::{is_digest, names, short_commit};

/// The job must be the default branch's own, since the binary and the config are that job's.
pub fn check_job(ci: &Context) -> Result<()> {
    match ci.branch.is_some() && ci.branch == ci.default_branch {
        true => Ok(()),
        false => Err(refused(
            "`try` runs only in a job of the default branch, whose rules a request cannot edit. Start it there.",
        )),
    }
}

/// Why the job's commit is too old, if it is. Its rules may have been withdrawn, and its playbooks replaced.
pub async fn outdated(api: &dyn Api, ci: &Context) -> Answer<Option<String>> {
    let (branch, commit) = ci.branch_and_commit().unwrap_or_default();
    Ok((api.branch_head(branch).await?.id != commit).then(|| {
        format!("this job is of `{}`, which is no longer the head of `{branch}`", short_commit(commit))
    }))
}

pub fn check_command(command: &TryCommand, ci: &Context, config: &Config, project: &Project) -> Result<()> {
    let open = Vec::from_iter(config.open_to_tries().into_iter().filter_map(|one| one.environment));
    let named = command.environment.as_ref().or(project.environment.as_ref());
    if command.verb == Verb::Unreadable {
        return Err(Error::usage(match ci.forge {
            Forge::Github => "this is no command. Comment `/playgate try [ENVIRONMENT] [COMMIT]` or `/playgate free [ENVIRONMENT]`.".into(),
            Forge::Gitlab => format!("say what to try. Set `{VARIABLE}` to `NUMBER [ENVIRONMENT] [COMMIT]` or to `free [ENVIRONMENT]`."),
        }));
    }
    if !named.is_some_and(|name| open.contains(name)) {
        let name = named.map_or("the top level of the config".into(), |name| format!("`{name}`"));
        return Err(refused(format!(
            "{name} has no `allow_try: true` on the default branch. The environments that have it: {}.",
            names(open)
        )));
    }
    Ok(())
}

/// Refuses a job that can read another environment's key, since the request's playbooks could too.
pub fn check_keys(config: &Config, project: &Project, env: &Env) -> Result<()> {
    let closed = config
        .projects()
        .into_iter()
        .filter(|other| !other.allows_tries() && other.environment != project.environment);
    let mut visible = BTreeSet::new();
    for other in closed {
        let Some(ssh) = other.ssh() else { continue };
        visible.extend(keys(ssh, Mode::Apply).iter().flat_map(Key::variables).filter(|name| env.has(name)));
        let file = ssh.key.as_ref().and_then(Secret::plain_file);
        visible.extend(file.filter(|file| File::open(other.resolve(file)).is_ok()).map(String::from));
    }
    if visible.is_empty() {
        return Ok(());
    }
    Err(refused(format!(
        "this job can read {}, which applies to another environment, and so could the request's playbooks. Limit it to its own environment.",
        names(visible)
    )))
}

pub async fn check_person(api: &dyn Api, ci: &Context) -> Answer<Result<()>> {
    let Some(user) = ci.actor_id.as_ref().filter(|_| ci.manual || ci.comment.is_some()) else {
        return Ok(Err(refused(format!(
            "a person must ask for this, and the job came from `{}`.",
            ci.event
        ))));
    };
    let name = ci.actor.as_deref().unwrap_or(user);
    Ok(api
        .may_write(user)
        .await?
        .then_some(())
        .ok_or_else(|| refused(format!("`{name}` may not write to this repository. Ask someone who may."))))
}

/// The commit to try: the request's last, if its plan was there to be seen when the person asked.
pub async fn commit(api: &dyn Api, ci: &Context, number: u64, named: Option<&str>) -> Answer<Result<String>> {
    let request = api.request(number).await?;
    let (head, short) = (&request.head, short_commit(&request.head));
    let posts = sticky::ours(api, Place::Request(number), &api.me().await?).await?;
    let is_its_plan = |(post, marker): &&(Post, CommentMarker)| {
        marker.kind == comment_marker::PLAN
            && marker.commit == *head
            && comment_marker::digest(&post.body).is_some()
    };
    let plans = Vec::from_iter(posts.iter().filter(is_its_plan));
    let was_there = |(post, _): &&(Post, CommentMarker)| {
        post.updated.zip(ci.asked_at).is_some_and(|(updated, asked)| updated <= asked)
    };
    let why = if request.is_from_fork {
        "the request comes from a fork, whose playbooks must not run with your keys.".into()
    } else if request.state != State::Open {
        format!("request {number} is not open.")
    } else if !is_digest(head)
        || named.is_some_and(|named| !is_digest(named) || !head.starts_with(&named.to_lowercase()))
    {
        format!(
            "the request's last commit is `{short}`, and not the one that was named. Read its plan, and ask again."
        )
    } else if plans.is_empty() {
        format!("the request's last commit, `{short}`, has no plan. Wait for it, read it, and ask again.")
    } else if named.is_none() && !plans.iter().any(was_there) {
        format!(
            "the plan of `{short}` is not known to have been there when this was asked for. Read it and ask again, or name the commit."
        )
    } else {
        return Ok(Ok(request.head));
    };
    Ok(Err(refused(why)))
}
