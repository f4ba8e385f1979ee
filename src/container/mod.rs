//! Runs a command in an execution image, so that it looks like any other child to the supervisor.
//!
//! The child is playgate itself, as the `relay`. It starts the container and sends it this very
//! binary, which runs the command from the `inside`. Everything travels on the container's stdin
//! and stdout, and lands in memory at the same paths as here: no mount of ours, layer, argument
//! or variable of the container holds any of it.

mod inside;
mod relay;
mod sync;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error, Result};
use crate::model::report::Image;
use crate::process::{Spec, Supervisor};
use crate::secrets::key::PrivateKey;
use crate::ssh_wrapper;
use crate::system::console;
use crate::system::env::Env;
pub use sync::FileSync;

const ENGINE: &str = "PLAYGATE_CONTAINER_ENGINE";
const INSIDE: &str = "playgate-inside";
/// What comes before it on stdout is the image's own entrypoint talking.
const GREETING: &[u8] = b"playgate is inside\n";
/// The first byte of each frame from the inside.
const OUTPUT: u8 = b'o';
const EVENTS: u8 = b'e';
const EXIT: u8 = b'x';

/// What the inside is to do.
#[derive(Serialize, Deserialize)]
struct ExecRequest {
    command: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    private: PathBuf,
    sync: FileSync,
    key: Option<PrivateKey>,
}

/// What the relay is to do.
#[derive(Serialize, Deserialize)]
struct ContainerSpec {
    engine: String,
    image: String,
    keeps_entrypoint: bool,
    request: ExecRequest,
}

/// The engine, and the images that this job has resolved. Each is resolved once, so that a tag
/// that moves during the run changes nothing.
#[derive(Default)]
pub struct Images {
    engine: Option<String>,
    /// By reference: the ID, and whether to start through its entrypoint.
    known: HashMap<String, (String, bool)>,
}

impl Images {
    pub async fn resolve(
        &mut self,
        reference: &str,
        supervisor: &mut Supervisor,
        job: &Env,
    ) -> Result<Image> {
        if !self.known.contains_key(reference) {
            let engine = self.engine(supervisor, job).await?;
            let inspect = || {
                let args = ["image", "inspect", "--format", "{{.Id}} {{json .Config.Entrypoint}}", reference];
                Spec { drop_stderr: true, ..Spec::new(&engine, args, job) }
            };
            let mut found = supervisor.capture(inspect()).await?;
            if !found.0 {
                let (_, said) =
                    supervisor.capture(Spec::new(&engine, ["pull", "--quiet", reference], job)).await?;
                found = Some(supervisor.capture(inspect()).await?).filter(|found| found.0).ok_or_else(|| {
                    Error::cannot_run(format!(
                        "could not pull the image `{reference}`. Check its name, and that the job has run `{engine} login`. {engine} said:\n{said}"
                    ))
                })?;
            }
            let (id, entrypoint) = found.1.split_once(' ').unwrap_or((&found.1, ""));
            // An execution environment's entrypoint sets up its user; one that is Ansible would take our script for a playbook.
            let entrypoint: Vec<PathBuf> = serde_json::from_str(entrypoint).unwrap_or_default();
            let is_ansible = |word: &PathBuf| {
                word.file_name().is_some_and(|name| name.to_string_lossy().starts_with("ansible"))
            };
            let id = format!("sha256:{}", id.trim_start_matches("sha256:"));
            self.known.insert(reference.into(), (id, !entrypoint.iter().any(is_ansible)));
        }
        Ok(Image { reference: reference.into(), id: self.known[reference].0.clone() })
    }

    async fn engine(&mut self, supervisor: &mut Supervisor, job: &Env) -> Result<String> {
        let mut answers = String::new();
        let named = self.engine.clone().or(job.owned(ENGINE));
        // A job image often has the docker client and no daemon.
        for engine in ["docker", "podman"].into_iter().filter(|_| named.is_none()) {
            let ask = Spec { timeout: Some(Duration::from_secs(60)), ..Spec::new(engine, ["version"], job) };
            match supervisor.capture(ask).await {
                Ok((true, _)) => return Ok(self.engine.insert(engine.into()).clone()),
                Ok((false, said)) => {
                    answers += &format!("\n{engine}: {}", said.lines().last().unwrap_or_default())
                }
                Err(error) if error.is_cancel() => return Err(error),
                Err(_) => answers += &format!("\n{engine}: not on the PATH"),
            }
        }
        self.engine = named;
        self.engine.clone().ok_or_else(|| {
            Error::cannot_run(format!(
                "`image` needs docker or podman, and neither answers. Give the job one of them.{answers}"
            ))
        })
    }

    /// `spec`, to be run in the image.
    pub fn wrap(
        &self,
        spec: Spec,
        image: &Image,
        sync: FileSync,
        key: Option<PrivateKey>,
        private: &Path,
        job: &Env,
    ) -> Result<Spec> {
        let request = ExecRequest {
            command: [spec.program].into_iter().chain(spec.args).collect(),
            env: spec.env.all().map(|(name, value)| (name.clone(), value.clone())).collect(),
            cwd: spec.cwd,
            private: private.into(),
            sync,
            key,
        };
        let container = ContainerSpec {
            engine: self.engine.clone().unwrap_or_default(),
            image: image.id.clone(),
            keeps_entrypoint: self.known.get(&image.reference).is_some_and(|(_, keeps)| *keeps),
            request,
        };
        let stdin = serde_json::to_vec(&container).doing("describe the container")?;
        let program = ssh_wrapper::folder(private).join(ssh_wrapper::RELAY).into();
        Ok(Spec {
            program,
            env: job.clone(),
            stdin,
            timeout: spec.timeout,
            is_relay: true,
            ..Spec::default()
        })
    }
}

/// The exit code, if this process was started as the relay or the inside.
pub async fn dispatch(argv: &[OsString], env: &Env) -> Option<u8> {
    let outcome = match Path::new(argv.first()?).file_name()?.to_str()? {
        ssh_wrapper::RELAY => relay::run(env.clone()).await,
        INSIDE => inside::run(env).await,
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|error| {
        console::eprint(&format!("ERROR! {error}\n"));
        error.code
    }))
}
