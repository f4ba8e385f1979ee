//! The conversation with `playgate_lock/hold.py` on one host.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::model::report::Holder;
use crate::process::Spec;
use crate::text::shell_word;

/// What a login's banner or profile prints does not begin with this.
const OURS: &str = "playgate-lock ";
/// In the command lines of the sessions, and of the SSH masters that carry them.
pub const PROCESSES: [&str; 2] = [OURS, " [mux]"];
const ANSWER_WITHIN: Duration = Duration::from_secs(60);
/// A login that takes longer is waiting for a dead host, and crowds no gateway.
const LOGIN_TURN: Duration = Duration::from_secs(3);
const MAX_LINE: u64 = 8192;
const MAX_LINES: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Held,
    Free,
    Other(Holder),
    /// The host cannot hold a lock, for this reason.
    Refused(String),
    Silent,
}

pub struct Line {
    ssh: Spec,
    program: Arc<String>,
    stream: Option<BufReader<UnixStream>>,
}

/// For the end of an ssh command. The program comes on its input, since some login shells take no line break.
pub fn remote_command(python: Option<&str>) -> String {
    let start = shell_word(
        "import os, sys; os.write(1, b\"\\nplaygate-lock waits\\n\"); exec(eval(sys.stdin.readline()))",
    );
    // An interpreter may be written with arguments, and the shell is to expand a `~` in it.
    let pythons = python.into_iter().chain(["python3", "python", "/usr/libexec/platform-python"]);
    let tries: String = pythons
        .map(|python| {
            format!(
                "command -v {} >/dev/null && exec {python} -ESc {start}; ",
                python.split(' ').next().unwrap_or(python)
            )
        })
        .collect();
    // Python would take a module from the folder that it starts in.
    format!("/bin/sh -c {}", shell_word(&format!("cd /; {tries}echo; echo {OURS}refused it has no Python")))
}

impl Line {
    pub fn new(ssh: Spec, program: Arc<String>) -> Self {
        Self { ssh, program, stream: None }
    }

    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    /// Logs in first, if it must. `turns` keeps the logins of all hosts from crowding a gateway.
    pub async fn ask(&mut self, order: &str, turns: &Semaphore) -> Answer {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => match self.open(turns).await {
                Ok(stream) => stream,
                Err(answer) => return answer,
            },
        };
        let said = exchange(&mut stream, order).await.unwrap_or_default();
        let answer = match said.split_once(' ').unwrap_or((&said, "")) {
            ("held", _) => Answer::Held,
            ("free", _) => Answer::Free,
            ("other", holder) => Answer::Other(serde_json::from_str(holder).unwrap_or_default()),
            _ => return Answer::Silent,
        };
        self.stream = Some(stream);
        answer
    }

    async fn open(&self, turns: &Semaphore) -> Result<BufReader<UnixStream>, Answer> {
        let turn = turns.acquire().await;
        let stream =
            self.ssh.converse().map_err(|_| Answer::Refused("the job could not start ssh for it".into()))?;
        let mut stream = BufReader::new(stream);
        let _ = timeout(LOGIN_TURN, stream.fill_buf()).await;
        drop(turn);
        let mut said = hear(&mut stream).await.ok_or(Answer::Silent)?;
        if said == "waits" {
            // A JSON string of ASCII is a Python string too.
            let program = serde_json::Value::from(self.program.as_str()).to_string();
            said = exchange(&mut stream, &program)
                .await
                .unwrap_or_else(|| "refused its Python could not hold one".into());
        }
        match said.strip_prefix("refused ") {
            None => Ok(stream),
            Some(why) => Err(Answer::Refused(why.into())),
        }
    }
}

async fn exchange(stream: &mut BufReader<UnixStream>, line: &str) -> Option<String> {
    stream.write_all(format!("{line}\n").as_bytes()).await.ok()?;
    hear(stream).await
}

async fn hear(stream: &mut BufReader<UnixStream>) -> Option<String> {
    let next = async {
        for _ in 0..MAX_LINES {
            let mut line = Vec::new();
            stream.take(MAX_LINE).read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
            if let Some(ours) = String::from_utf8_lossy(&line).strip_prefix(OURS) {
                return Some(ours.trim().to_owned());
            }
        }
        None
    };
    timeout(ANSWER_WITHIN, next).await.ok()?
}
