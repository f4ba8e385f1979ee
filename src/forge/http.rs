//! What both forges' requests share: trust, time limits and when to try again.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::Instant;

use super::Answer;
use crate::record::MAX_BYTES;
use crate::system::env::Env;
use crate::system::web;

const TRIES: u32 = 4;
/// Ends a list that a broken server pages without end: five times GitLab's most comments.
pub const MAX_PAGES: usize = 250;

#[derive(Debug)]
pub struct Fault {
    pub status: Option<StatusCode>,
    /// The request may have been carried out all the same.
    pub uncertain: bool,
    text: String,
}

impl Fault {
    pub fn local(text: impl fmt::Display) -> Self {
        Self { status: None, uncertain: false, text: text.to_string() }
    }

    pub fn unauthorised(text: &str) -> Self {
        Self { status: Some(StatusCode::UNAUTHORIZED), ..Self::local(text) }
    }

    pub fn transport(error: &dyn std::error::Error) -> Self {
        Self { uncertain: true, ..Self::local(web::no_answer(error)) }
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    /// The token may not do this, or the thing is gone; forges do not tell the two apart.
    pub fn is_refusal(&self) -> bool {
        self.status.is_some_and(|status| [401, 403, 404, 410].contains(&status.as_u16()))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn json(&self) -> Answer<Value> {
        serde_json::from_str(&self.body)
            .map_err(|_| Fault::local("the answer was not JSON; check the API address and any proxy"))
    }

    pub fn list(&self) -> Answer<Vec<Value>> {
        serde_json::from_value(self.json()?).map_err(|_| Fault::local("the answer was not a list"))
    }

    /// How long a rate limit asks us to wait. GitHub sends its limits as 403 too.
    fn wait(&self, otherwise: Duration) -> Option<Duration> {
        let seconds = |name| self.header(name)?.parse::<u64>().ok();
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        let reset = seconds("x-ratelimit-reset").filter(|_| seconds("x-ratelimit-remaining") == Some(0));
        let asked = seconds("retry-after")
            .or(reset.map(|at| at.saturating_sub(now) + 1))
            .map(|seconds| Duration::from_secs(seconds.min(86_400)));
        match self.status.as_u16() {
            429 => asked.or(Some(otherwise)),
            403 => asked.or(self.body.contains("rate limit").then_some(Duration::from_secs(60))),
            _ => None,
        }
    }

    fn fault(&self) -> Fault {
        let json = self.json().unwrap_or_default();
        let message = json["message"]
            .as_str()
            .or(json["error_description"].as_str())
            .or(json["error"].as_str())
            .unwrap_or(&self.body);
        let message: String =
            message.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(200).collect();
        Fault {
            status: Some(self.status),
            uncertain: self.status.is_server_error(),
            text: format!("HTTP {} ({message})", self.status.as_u16()),
        }
    }
}

pub struct Transport {
    pub client: reqwest::Client,
    timeout: Duration,
    deadline: Instant,
}

impl Transport {
    pub fn new(env: &Env, timeout: Duration) -> Answer<Self> {
        let client = web::client(env).timeout(timeout / 4).build();
        Ok(Self {
            client: client.map_err(|cause| Fault::transport(&cause))?,
            timeout,
            deadline: Instant::now() + timeout,
        })
    }

    /// The pause before another attempt: a second, or less if the time-out is short.
    pub fn moment(&self) -> Duration {
        (self.timeout / 60).min(Duration::from_secs(1))
    }

    pub async fn download(&self, url: &str, token: (&str, &str)) -> Answer<Option<Vec<u8>>> {
        for tries in 1..TRIES {
            match self.download_once(url, token).await {
                Err(fault) if fault.uncertain && Instant::now() < self.deadline => {
                    tokio::time::sleep(self.timeout / 120 * tries).await
                }
                other => return other,
            }
        }
        self.download_once(url, token).await
    }

    /// Follows one redirect, which leads to a store of files and gets no token.
    async fn download_once(&self, url: &str, token: (&str, &str)) -> Answer<Option<Vec<u8>>> {
        let get = async |request: reqwest::RequestBuilder| {
            request.timeout(self.timeout).send().await.map_err(|cause| Fault::transport(&cause))
        };
        let mut response = get(self.client.get(url).header(token.0, token.1)).await?;
        let location = response.headers().get("location").and_then(|text| text.to_str().ok());
        if let Some(next) = location.and_then(|next| response.url().join(next).ok()) {
            response = get(self.client.get(next)).await?;
        }
        let (status, mut bytes) = (response.status(), Vec::new());
        while let Some(piece) = response.chunk().await.map_err(|cause| Fault::transport(&cause))? {
            bytes.extend(piece);
            if bytes.len() as u64 > MAX_BYTES {
                return Err(Fault::local(format!("an artifact is larger than {} MiB", MAX_BYTES >> 20)));
            }
        }
        match status {
            StatusCode::OK => Ok(Some(bytes)),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            _ => {
                Err(Reply { status, headers: HeaderMap::new(), body: String::from_utf8_lossy(&bytes).into() }
                    .fault())
            }
        }
    }

    /// Repeats a request while that is safe and there is time. A POST is only repeated after a
    /// rate limit, since after any other failure it may have been carried out.
    pub async fn persist(&self, method: &Method, send: impl AsyncFn() -> Answer<Reply>) -> Answer<Reply> {
        let mut tries = 0;
        loop {
            tries += 1;
            let back_off = self.timeout / 120 * 2u32.pow(tries - 1);
            let (fault, asked) = match send().await {
                Ok(reply) if reply.status.is_success() => return Ok(reply),
                Ok(reply) => (reply.fault(), reply.wait(back_off)),
                Err(fault) => (fault, None),
            };
            let wait = asked.or((fault.uncertain && method != Method::POST).then_some(back_off));
            match wait.filter(|wait| tries < TRIES && Instant::now() + *wait < self.deadline) {
                Some(wait) => tokio::time::sleep(wait).await,
                None if asked.is_some() => {
                    return Err(Fault::local(format!(
                        "rate limited for longer than playgate waits: {fault}"
                    )));
                }
                None => return Err(fault),
            }
        }
    }
}

pub fn segment(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, ESCAPED).to_string()
}

pub fn array(value: &Value) -> Answer<&Vec<Value>> {
    value.as_array().ok_or_else(|| Fault::local("the answer lacked a field"))
}

pub fn text(value: &Value) -> Answer<String> {
    value.as_str().map(Into::into).ok_or_else(|| Fault::local("the answer lacked a field"))
}

pub fn time(value: &Value) -> Option<jiff::Timestamp> {
    value.as_str()?.parse().ok()
}

/// The content of a file, from either forge's answer.
pub fn content(answer: Answer<Value>) -> Answer<Option<Vec<u8>>> {
    match answer {
        Err(fault) if fault.is_not_found() => Ok(None),
        file => STANDARD.decode(text(&file?["content"])?.replace('\n', "")).map(Some).map_err(Fault::local),
    }
}
