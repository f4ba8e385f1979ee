//! Fetches an archive. Its token goes to the configured host alone, wherever that redirects to.

use std::io::{Seek, Write};
use std::time::Duration;

use reqwest::{Client, Url};

use super::Bounded;
use crate::error::{Doing, Error, Result};
use crate::system::env::Env;
use crate::system::web;

const TRIES: u32 = 3;
const MAX_REDIRECTS: usize = 10;
const SILENCE: Duration = Duration::from_secs(60);

/// The URL for messages, without its query, in which a signed URL has its secret.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub async fn get(
    url: Url,
    header: Option<&str>,
    token: Option<&str>,
    env: &Env,
    into: &mut Bounded<'_>,
) -> Result<()> {
    let local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if token.is_some() && url.scheme() != "https" && !local {
        return Err(Error::usage(format!(
            "the token for `{}` would travel in clear. Use `https://`.",
            shown(&url)
        )));
    }
    let credential = token.map(str::trim).map(|token| match header {
        Some(name) => (name, token.to_owned()),
        None => ("Authorization", format!("Bearer {token}")),
    });
    let client =
        web::client(env).connect_timeout(SILENCE).read_timeout(SILENCE).build().doing("set up TLS")?;
    let (room, mut tries) = (into.1, 1);
    loop {
        match once(&client, &url, credential.as_ref(), into).await {
            Ok(()) => return Ok(()),
            Err((true, _)) if tries < TRIES => tokio::time::sleep(Duration::from_millis(500) * tries).await,
            Err((_, why)) => {
                let source = shown(&url);
                return Err(Error::cannot_run(format!(
                    "could not download the bundle `{source}`: {why}. Check its `url` and `token`."
                )));
            }
        }
        into.0.set_len(0).and_then(|()| into.0.rewind()).doing("write the bundle")?;
        (into.1, tries) = (room, tries + 1);
    }
}

/// One attempt to download. A failure says whether another may succeed.
async fn once(
    client: &Client,
    first: &Url,
    credential: Option<&(&str, String)>,
    into: &mut Bounded<'_>,
) -> std::result::Result<(), (bool, String)> {
    let lost = |cause: reqwest::Error| (true, web::no_answer(&cause.without_url()));
    let unwritten = |cause: std::io::Error| (false, cause.to_string());
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let own = credential.filter(|_| url.origin() == first.origin());
        let request = own
            .into_iter()
            .fold(client.get(url.clone()), |request, (name, value)| request.header(*name, value));
        let mut response = request.send().await.map_err(lost)?;
        let (status, location) = (response.status(), response.headers().get("location"));
        if let Some(next) =
            location.filter(|_| status.is_redirection()).and_then(|to| url.join(to.to_str().ok()?).ok())
        {
            url = next;
            continue;
        }
        if !status.is_success() {
            return Err((status.is_server_error() || status == 429, format!("HTTP {}", status.as_u16())));
        }
        into.expect(response.content_length().unwrap_or(0)).map_err(unwritten)?;
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            into.write_all(&chunk).map_err(unwritten)?;
        }
        return Ok(());
    }
    Err((false, "it redirects without end".into()))
}
