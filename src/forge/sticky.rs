//! One comment or issue, kept up to date. It is ours if both the marker and the author say so:
//! anyone can paste a marker.

use std::time::Duration;

use super::{Answer, Api, Place, Post};
use crate::analysis::digest::Digest;
use crate::render::marker::{self, Marker};

pub enum Posted {
    Created,
    Updated,
    Unchanged,
    /// The comment is about a newer commit, and was left alone.
    Superseded,
}

async fn ours(api: &dyn Api, place: Place<'_>, me: &str) -> Answer<Vec<(Post, Marker)>> {
    let posts = api.posts(place, me).await?.into_iter().filter(|post| post.author.eq_ignore_ascii_case(me));
    Ok(posts.filter_map(|post| Marker::parse(&post.body).map(|marker| (post, marker))).collect())
}

/// The newest, since an older one may be one that we could not edit.
async fn find(api: &dyn Api, place: Place<'_>, me: &str, mine: &Marker) -> Answer<Option<(Post, Marker)>> {
    let claimed = ours(api, place, me).await?.into_iter().filter(|(_, marker)| mine.claim(marker).is_some());
    Ok(claimed.min_by_key(|(post, marker)| (mine.claim(marker), std::cmp::Reverse(post.id))))
}

pub async fn upsert(api: &dyn Api, place: Place<'_>, mine: &Marker, body: &str) -> Answer<Posted> {
    let me = api.me().await?;
    let mut creates = 0;
    loop {
        if let Some((post, theirs)) = find(api, place, &me, mine).await? {
            if post.body.trim() == body.trim() {
                return Ok(if creates > 0 { Posted::Created } else { Posted::Unchanged });
            }
            if is_newer(api, place, &theirs, mine).await {
                return Ok(Posted::Superseded);
            }
            match api.edit(place, post.id, body).await {
                // Deleted since we listed it, or locked against us.
                Err(fault) if fault.is_refusal() => {}
                edited => return edited.map(|()| Posted::Updated),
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

async fn is_newer(api: &dyn Api, place: Place<'_>, theirs: &Marker, mine: &Marker) -> bool {
    if theirs.commit == mine.commit {
        return false;
    }
    // The request's head settles it, even after a force push back to an older commit.
    let head = match place {
        Place::Request(number) if mine.kind == "plan" => api.request_head(number).await.ok(),
        _ => None,
    };
    head.as_ref() != Some(&mine.commit)
        && (head.as_ref() == Some(&theirs.commit) || theirs.order > mine.order)
}

/// Edits the open issue, and closes it if asked. Returns whether there was one.
pub async fn update_issue(
    api: &dyn Api,
    title: &str,
    mine: &Marker,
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

/// What our own plan comments promised for this environment, at exactly this commit.
pub async fn reviewed(api: &dyn Api, number: u64, head: &str, environment: &str) -> Answer<Option<Digest>> {
    let plans = ours(api, Place::Request(number), &api.me().await?).await?;
    let current = plans.iter().filter(|(_, marker)| {
        marker.kind == "plan" && marker.commit == head && marker.environment == environment
    });
    Ok(current.filter_map(|(post, _)| marker::digest(&post.body)).reduce(|mut all, digest| {
        all.merge(digest);
        all
    }))
}
