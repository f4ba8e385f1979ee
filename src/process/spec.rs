//! What to start, and how.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, wait};

use crate::error::{Doing, Error, Result};
use crate::system::env::Env;

#[derive(Clone, Default, PartialEq)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: Env,
    pub cwd: Option<PathBuf>,
    /// At most a pipe's worth, unless the program reads it all first.
    pub stdin: Vec<u8>,
    pub timeout: Option<Duration>,
    pub drop_stderr: bool,
    /// It stands for a container, which it stops itself when told to.
    pub is_relay: bool,
}

impl Spec {
    pub fn new<T: Into<OsString>>(program: &str, args: impl IntoIterator<Item = T>, env: &Env) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { program: program.into(), args, env: env.clone(), ..Self::default() }
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env.all());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        // A session of its own: one signal reaches its group, and it has no terminal to prompt on.
        #[expect(unsafe_code, reason = "setsid is async-signal-safe, and nothing else runs in the fork")]
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
        command
    }

    /// For a relay's one child, which it must `outlast`. What that child leaves behind stays below
    /// the relay, as podman's monitor with the whole container does.
    pub fn piped(&self) -> Result<(Child, ChildStdin, ChildStdout)> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("adopt orphans")?;
        let mut command = Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env.all());
        let mut child = self.spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let (stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or("no pipe").doing("start a program")?;
        Ok((child, stdin, stdout))
    }

    /// Starts it with a socket as its input and output. It must end by itself when that closes.
    pub fn converse(&self) -> Result<tokio::net::UnixStream> {
        let (ours, theirs) = UnixStream::pair().doing("create a socket")?;
        let output = theirs.try_clone().doing("share a socket")?;
        let mut command = self.command();
        if !self.drop_stderr {
            command.stderr(OwnedFd::from(theirs.try_clone().doing("share a socket")?));
        }
        self.spawn(command.stdin(OwnedFd::from(theirs)).stdout(OwnedFd::from(output)))?;
        ours.set_nonblocking(true)
            .and_then(|()| tokio::net::UnixStream::from_std(ours))
            .doing("watch a socket")
    }

    pub(super) fn spawn(&self, command: &mut Command) -> Result<Child> {
        let program = self.program.to_string_lossy();
        command.spawn().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                let package = match &program[..] {
                    "ansible-lint" => "ansible-lint (`pip install ansible-lint`)",
                    name if name.starts_with("ansible") => "ansible-core (`pip install ansible-core`)",
                    name if name.starts_with("ssh") => "the OpenSSH client",
                    name => name,
                };
                Error::cannot_run(format!("`{program}` is not on the PATH. Install {package} in this job."))
            }
            _ => Error::cannot_run(format!("could not start `{program}`: {cause}")),
        })
    }
}

/// Waits for a `piped` child, and returns whether it succeeded. Orphans are collected too, since it
/// may be waiting for one to be gone.
pub fn outlast(child: &Child) -> bool {
    let mut ended = std::iter::from_fn(|| retry_on_intr(|| wait(WaitOptions::empty())).ok().flatten());
    ended.find(|(pid, _)| *pid == Pid::from_child(child)).is_some_and(|(_, end)| end.exit_status() == Some(0))
}

/// Replaces this process, for the programs that playgate stands in for.
pub fn replace_with(program: &Path, name: &str, args: &[OsString], env: &Env) -> std::io::Error {
    Command::new(program).arg0(name).args(args).env_clear().envs(env.all()).exec()
}

/// What a quick program prints, if it succeeds. Only for those stand-ins, which have no supervisor.
pub fn output_of(program: &Path, args: &[OsString]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}
