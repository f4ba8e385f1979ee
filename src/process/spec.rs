//! What to start, and how.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::env::Env;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: Env,
    pub cwd: Option<PathBuf>,
    /// At most a pipe's worth.
    pub stdin: Vec<u8>,
    pub timeout: Option<Duration>,
    pub drop_stderr: bool,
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

    pub(super) fn spawn(&self, command: &mut Command) -> Result<std::process::Child> {
        let program = self.program.to_string_lossy();
        command.spawn().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                let package = match &program[..] {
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

/// Replaces this process, for the programs that playgate stands in for.
pub fn replace_with(program: &Path, name: &str, args: &[OsString], path: OsString) -> std::io::Error {
    Command::new(program).arg0(name).args(args).env("PATH", path).exec()
}
