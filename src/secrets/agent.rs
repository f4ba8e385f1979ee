//! Holds the key in a private `ssh-agent`, so that it is never in a file or an argument.

use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::ExposeSecret;

use super::key::PrivateKey;
use crate::error::{Error, Result};
use crate::process::{Spec, Supervisor};
use crate::ssh_wrapper;
use crate::system::env::Env;

pub fn socket(private: &Path) -> PathBuf {
    private.join("agent")
}

/// Starts an agent and adds the key, which also proves that ssh can use it.
pub async fn start(supervisor: &mut Supervisor, key: &PrivateKey, job: &Env) -> Result<()> {
    let socket = socket(supervisor.dir());
    let mut env = job.clone();
    env.retain(|name| name == "PATH");
    supervisor.serve(&Spec::new("ssh-agent", ["-D".as_ref(), "-a".as_ref(), socket.as_os_str()], &env))?;
    for _ in 0..2000 {
        if std::os::unix::net::UnixStream::connect(&socket).is_ok() {
            break;
        }
        supervisor.pause(Duration::from_millis(2)).await?;
    }

    env.set("SSH_AUTH_SOCK", &socket);
    ssh_wrapper::answer_with(
        &mut env,
        supervisor.dir(),
        key.passphrase.as_ref().map(ExposeSecret::expose_secret),
    );
    let mut add = Spec::new("ssh-add", ["-"], &env);
    add.stdin = key.pem.expose_secret().into();
    add.timeout = Some(Duration::from_secs(60));
    let (added, output) = supervisor.capture(add).await?;
    if added {
        return Ok(());
    }
    let source = &key.source;
    Err(Error::cannot_run(
        match (output.contains(ssh_wrapper::PASSPHRASE_ASKED), &key.passphrase, &key.passphrase_variable) {
            (true, Some(_), Some(variable)) => {
                format!("`{variable}` is the wrong passphrase for the key in `{source}`. Correct it.")
            }
            (true, _, Some(variable)) => {
                format!("the key in `{source}` has a passphrase. Put it in `{variable}`.")
            }
            (true, _, None) => format!(
                "the key in `{source}` has a passphrase. Remove it, or name `ssh.credentials` and set its `_SSH_KEY_PASSPHRASE`."
            ),
            (false, ..) => format!(
                "ssh-add could not load the key in `{source}` ({output}). Paste the whole private key again."
            ),
        },
    ))
}
