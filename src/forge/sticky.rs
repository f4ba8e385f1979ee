//! One comment or issue, kept up to date. It is ours if both the marker and the author say so:
//! anyone can paste a marker.

use std::time::Duration;

use super::{Answer, Api, Place, Post};
use crate::report::comment_marker::{self, CommentMarker};
use crate::results::digest::Digest;

pub enum Posted {
    Created,
    Updated,
    Unchanged,
    /// The comment is about a newer commit, and was left alone.
    Superseded,
}

pub async fn ours(api: &dyn Api, place: Place<'_>, me: &str) -> Answer<Vec<(Post, CommentMarker)>> {
    let posts = api.posts(place, me).await?.into_iter().filter(|post| post.author.eq_ignore_ascii_case(me));
    Ok(posts.filter_map(|post| CommentMarker::parse(&post.body).map(|marker| (post, marker))).collect())
}

/// The newest, since an older one may be one that we could not edit. A record that must stay hides
/// those before it, so that the last word stays last.
async fn find(
    api: &dyn Api,
    place: Place<'_>,
    me: &str,
    mine: &CommentMarker,
) -> Answer<Option<(Post, CommentMarker)>> {
    let posts = ours(api, place, me).await?;
    let records = posts.iter().filter(|(_, theirs)| theirs.attempt.is_some() && theirs.key == mine.key);
    let last_record = records.map(|(post, _)| post.id).max();
    let claimed = posts.into_iter().filter(|(post, theirs)| {
        mine.claim(theirs).is_some() && (theirs.attempt.is_some() || Some(post.id) > last_record)
    });
    Ok(claimed.min_by_key(|(post, marker)| (mine.claim(marker), std::cmp::Reverse(post.id))))
}

/// `render` is given the post that is about to be replaced, if there is one.
pub async fn upsert(
    api: &dyn Api,
    place: Place<'_>,
    mine: &CommentMarker,
    mut render: impl FnMut(Option<(&CommentMarker, &str)>) -> String,
) -> Answer<Posted> {
    let me = api.me().await?;
    let mut creates = 0;
    loop {
        let found = find(api, place, &me, mine).await?;
        let body = &render(found.as_ref().map(|(post, theirs)| (theirs, &*post.body)));
        if let Some((post, theirs)) = found {
            if post.body.trim() == body.trim() {
                return Ok(if creates > 0 { Posted::Created } else { Posted::Unchanged });
            }
            if !is_newer(api, place, &theirs, mine).await {
                match api.edit(place, post.id, body).await {
                    // Deleted since we listed it, or locked against us.
                    Err(fault) if fault.is_refusal() => {}
                    edited => return edited.map(|()| Posted::Updated),
                }
            } else if mine.attempt.is_none() {
                return Ok(Posted::Superseded);
            }
        }
        creates += 1;
        match api.create(place, body).await {
            // The reply may be all that was lost, so look before trying again.
            Err(fault) if fault.uncertain && creates < 3 => {
                tokio::time::sleep(Duration::from_millis(500) * creates).await
            }
            created => return created.map(|()| Posted::Created),
        }
    }
}

async fn is_newer(api: &dyn Api, place: Place<'_>, theirs: &CommentMarker, mine: &CommentMarker) -> bool {
    if theirs.commit == mine.commit {
        return false;
    }
    // The request's head settles it, even after a force push back to an older commit.
    let head = match place {
        Place::Request(number) if [comment_marker::PLAN, comment_marker::TRY].contains(&&*mine.kind) => {
            api.request(number).await.ok().map(|request| request.head)
        }
        _ => None,
    };
    head.as_ref() != Some(&mine.commit)
        && (head.as_ref() == Some(&theirs.commit) || theirs.order > mine.order)
}

/// Edits the post that this very run has made. Returns whether there is one.
pub async fn amend(api: &dyn Api, place: Place<'_>, mine: &CommentMarker, body: &str) -> Answer<bool> {
    match find(api, place, &api.me().await?, mine).await? {
        Some((post, theirs)) if theirs == *mine => api.edit(place, post.id, body).await.map(|()| true),
        _ => Ok(false),
    }
}

/// Edits the open issue, and closes it if asked. Returns whether there was one.
pub async fn update_issue(
    api: &dyn Api,
    title: &str,
    mine: &CommentMarker,
    body: &str,
    close: bool,
) -> Answer<bool> {
    let place = Place::Issues { title };
    let found = find(api, place, &api.me().await?, mine).await?;
    let Some((issue, _)) = found.filter(|(_, theirs)| theirs.order <= mine.order) else { return Ok(false) };
    api.edit(place, issue.id, body).await?;
    if close {
        api.close_issue(issue.id).await?;
    }
    Ok(true)
}

/// What our own comments on a request hold for one environment.
pub struct Digests {
    /// What the plans of its last commit promised.
    pub planned: Option<Digest>,
    /// What attempts to apply it have changed.
    pub applied: Digest,
    /// One of them has got through on every host.
    pub is_applied: bool,
}

/// `head` is the request's last commit, and `merged` the one that is being applied.
pub async fn digests(
    api: &dyn Api,
    number: u64,
    (head, merged): (&str, &str),
    environment: &str,
) -> Answer<Digests> {
    let posts = ours(api, Place::Request(number), &api.me().await?).await?;
    let sum = |kind: &str, commit: &str| {
        let wanted = posts.iter().filter(|(_, marker)| {
            marker.kind == kind && marker.commit == commit && marker.environment == environment
        });
        wanted.filter_map(|(post, _)| comment_marker::digest(&post.body)).reduce(|mut all, digest| {
            all.merge(digest);
            all
        })
    };
    Ok(Digests {
        planned: sum(comment_marker::PLAN, head),
        applied: sum(comment_marker::APPLY, merged).unwrap_or_default(),
        is_applied: posts.iter().any(|(_, marker)| {
            marker.kind == comment_marker::APPLY && marker.environment == environment && marker.passed
        }),
    })
}
