//! The ssh commands by which a lock reaches its host.

use std::path::PathBuf;

use crate::process::Spec;
use crate::python::{MARK, START};
use crate::system::env::Env;
use crate::text::shell_word;

const PROGRAM: &str = "playgate-lock";
/// In the command lines of the sessions, and of the SSH masters that carry them.
pub const PROCESSES: [&str; 2] = [" playgate-lock;", " [mux]"];

pub struct Route {
    /// Ansible's own, up to the host's name.
    pub command: Vec<String>,
    pub python: Option<String>,
    pub env: Env,
    pub root: PathBuf,
    /// It may have changed since, and a wrong one counts against the account.
    pub has_password: bool,
}

impl Route {
    fn spec(&self, more: &[&str]) -> Spec {
        let (ssh, own) = self.command.split_first().map_or(("ssh", &[][..]), |(ssh, own)| (ssh, own));
        let words = own.iter().map(String::as_str).chain(more.iter().copied());
        Spec { cwd: Some(self.root.clone()), ..Spec::new(ssh, words, &self.env) }
    }

    /// Over the connection that Ansible uses. That may keep ssh's errors open for long.
    pub fn shared(&self) -> Spec {
        Spec { drop_stderr: true, ..self.spec(&[&self.remote_command()]) }
    }

    /// For a login at a moment of our own, which Ansible must not come to share.
    pub fn alone(&self) -> Option<Spec> {
        (!self.has_password).then(|| self.spec(&["-Snone", &self.remote_command()]))
    }

    /// Has the shared connection end with its last session.
    pub fn stop(&self) -> Spec {
        self.spec(&["-Ostop"])
    }

    fn remote_command(&self) -> String {
        let start = shell_word(START);
        // An interpreter may be written with arguments, and the shell is to expand a `~` in it.
        let pythons =
            self.python.as_deref().into_iter().chain(["python3", "python", "/usr/libexec/platform-python"]);
        let tries: String = pythons
            .map(|python| {
                format!(
                    "command -v {} >/dev/null && exec {python} -ESc {start} {PROGRAM}; ",
                    python.split(' ').next().unwrap_or(python)
                )
            })
            .collect();
        let refusal = shell_word(&format!(r#"{MARK}{{"error": "it has no Python"}}"#));
        format!("/bin/sh -c {}", shell_word(&format!("cd /; {tries}echo; echo {refusal}")))
    }
}
