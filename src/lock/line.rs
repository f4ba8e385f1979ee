//! The conversation with `python/host/lock` on one host.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::model::report::Holder;
use crate::process::Spec;
use crate::python::{self, MARK};

const ANSWER_WITHIN: Duration = Duration::from_secs(60);
/// A login that takes longer is waiting for a dead host, and crowds no gateway.
const LOGIN_TURN: Duration = Duration::from_secs(3);
const MAX_LINE: u64 = 1 << 20;
const MAX_LINES: usize = 10_000;
static PROGRAM: LazyLock<String> = LazyLock::new(|| json!([python::program("lock"), {}]).to_string());

/// The digests of the handlers that a host is owed, by a digest of the playbook and the host's name.
pub type Owed = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Take,
    Look,
    Drop,
    /// For good, once no command of the run is left there.
    Leave,
}

#[derive(Serialize)]
pub struct Order {
    #[serde(rename = "do")]
    pub verb: Verb,
    pub holder: Holder,
    /// For the host to store, if the run has its lock.
    pub owes: Owed,
    /// An account of which the reply is to say whether it is still logged in.
    pub awaits: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Held,
    Free,
    Other,
    /// Another run has had it since this one took it.
    Lost,
}

#[derive(Deserialize)]
pub struct Reply {
    pub state: State,
    holder: String,
    pub owed: Owed,
    pub lingers: bool,
}

impl Reply {
    pub fn holder(&self) -> Holder {
        serde_json::from_str(&self.holder).unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// The host cannot hold a lock, for this reason.
    Refused(String),
    Silent,
    /// Its sshd turned the login away.
    Denied,
}

/// Which machine a line leads to, since its last boot, and as which account.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub machine: String,
    pub uid: u32,
}

#[derive(Deserialize)]
struct Greeting {
    error: Option<String>,
    #[serde(flatten)]
    place: Place,
}

pub struct Line {
    stream: BufReader<UnixStream>,
    pub place: Place,
}

impl Line {
    /// `turns` keeps the logins of all hosts from crowding a gateway.
    pub async fn open(ssh: &Spec, turns: &Semaphore) -> Result<Self, Failure> {
        let turn = turns.acquire().await;
        let stream =
            ssh.converse().map_err(|_| Failure::Refused("the job could not start ssh for it".into()))?;
        let mut stream = BufReader::new(stream);
        let _ = timeout(LOGIN_TURN, stream.fill_buf()).await;
        drop(turn);
        let mut greeting: Greeting = hear(&mut stream).await?;
        if greeting.error.is_none() {
            let started = exchange(&mut stream, &PROGRAM).await;
            greeting = started.map_err(|_| Failure::Refused("its Python could not hold one".into()))?;
        }
        greeting.error.map_or(Ok(Self { stream, place: greeting.place }), |why| Err(Failure::Refused(why)))
    }

    pub async fn ask(&mut self, order: &Order) -> Result<Reply, Failure> {
        exchange(&mut self.stream, &format!("{MARK}{}", json!(order))).await
    }
}

async fn exchange<T: DeserializeOwned>(stream: &mut BufReader<UnixStream>, line: &str) -> Result<T, Failure> {
    stream.write_all(format!("{line}\n").as_bytes()).await.map_err(|_| Failure::Silent)?;
    hear(stream).await
}

async fn hear<T: DeserializeOwned>(stream: &mut BufReader<UnixStream>) -> Result<T, Failure> {
    let mut failure = Failure::Silent;
    let next = async {
        for _ in 0..MAX_LINES {
            let mut line = Vec::new();
            stream.take(MAX_LINE).read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
            let line = String::from_utf8_lossy(&line);
            match line.strip_prefix(MARK) {
                Some(message) => return serde_json::from_str(message).ok(),
                // ssh has one exit code for every failure.
                None if line.contains("Permission denied (") => failure = Failure::Denied,
                None => {}
            }
        }
        None
    };
    timeout(ANSWER_WITHIN, next).await.ok().flatten().ok_or(failure)
}
