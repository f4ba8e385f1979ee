//! Starts Ansible, with the project's own settings intact and playgate's plugin inside.

mod access;
mod earlier_vaults;
mod early;
mod environment;
mod galaxy;
mod lint;
mod locking;
mod log;
mod orders;
mod passwords;
mod playbook;
mod replay;
mod requirements;
mod runtime;
mod stream;
mod survey;
pub mod tuning;
mod variables;
mod versions;

use std::path::PathBuf;

use crate::config::Project;
use crate::container::Images;
use crate::error::Result;
use crate::git::Git;
use crate::lock::Locks;
use crate::model::told::Told;
use crate::policy::keys::Key;
use crate::process::Supervisor;
use crate::secrets::agent;
use crate::ssh_wrapper;
use crate::system::env::Env;
pub use galaxy::{requirement_files, usual_requirement_files};
pub use log::Log;
pub use passwords::Passwords;
pub use playbook::{Attempt, PlaybookRun};
pub use survey::InspectMode;
pub use variables::ExtraVars;

/// Everything that the runs of one job share: the key, the SSH connections and the redactor.
pub struct Session {
    pub supervisor: Supervisor,
    pub log: Log,
    /// The job's own environment, secrets included.
    job: Env,
    /// The part of `job` that Ansible gets.
    inherited: Env,
    /// The part of `job` that Ansible gets in an image.
    confined: Env,
    /// The variables that playgate adds to either.
    own: Env,
    withheld: Vec<String>,
    pub access: access::Access,
    pub passwords: Passwords,
    /// The encrypted files of earlier commits, whose secrets may still be on the hosts.
    earlier_vaults: Vec<earlier_vaults::Earlier>,
    /// The files of `-e`, which win over all other variables.
    extra_vars: Vec<PathBuf>,
    /// The number of `-v`.
    pub verbosity: u8,
    /// Only a command that runs playbooks has locks.
    pub locks: Option<Locks>,
    /// Where requirements and bundles are kept, whichever tree they are for.
    pub cache: PathBuf,
    pub trust: Trust,
    pub out: PathBuf,
    images: Images,
    waiting: Option<survey::Waiting>,
    early: Vec<early::Early>,
    /// By machine, what the playbooks of the current plan would make. Only the plugin can read it.
    pub forecast: orders::Forecast,
    /// What the plugin has sent for or from the record, each with its unit. A survey has none.
    pub told: Vec<(String, Told)>,
}

/// What a run takes from the cache on trust. In CI, a merge request may have written all of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// Everything, on a laptop.
    Cache,
    /// All that is pinned, in a request's own job, whose plan must be of what an apply would install.
    Pinned,
    /// Only what it can verify, and requirements are installed afresh.
    Nothing,
}

impl Session {
    /// `withheld` names the config's own secret variables, and `out` is where the report goes.
    pub fn new(supervisor: Supervisor, log: Log, job: &Env, withheld: Vec<String>, out: PathBuf) -> Self {
        Self {
            access: access::Access::new(supervisor.dir().into()),
            supervisor,
            log,
            job: job.clone(),
            inherited: Env::default(),
            confined: Env::default(),
            own: Env::default(),
            withheld,
            passwords: Passwords::default(),
            earlier_vaults: Vec::new(),
            extra_vars: Vec::new(),
            verbosity: 0,
            locks: None,
            cache: PathBuf::new(),
            trust: Trust::Cache,
            out,
            images: Images::default(),
            waiting: None,
            early: Vec::new(),
            forecast: Default::default(),
            told: Vec::new(),
        }
    }

    pub fn job(&self) -> &Env {
        &self.job
    }

    pub fn git(&mut self) -> Result<Git<'_>> {
        Git::at(self.log.repository.clone(), &mut self.supervisor, &self.job)
    }

    /// Writes the plugin and works out Ansible's environment.
    pub async fn prepare(&mut self, project: &Project) -> Result<()> {
        for (path, text) in crate::python::files() {
            self.supervisor.write_private(path, text)?;
        }
        let private = self.supervisor.dir().to_owned();
        ssh_wrapper::install(&private)?;
        self.inherited = environment::inherited(&self.job, project, &self.withheld);
        self.confined = environment::confined(&self.job, project, &self.withheld);
        // Decrypted files pass through it, and only the private folder is not part of the container's layer.
        self.confined.set("ANSIBLE_LOCAL_TEMP", private.join("tmp"));
        if project.settings.isolate == Some(true) {
            self.own.set("ANSIBLE_CONFIG", self.supervisor.write_private("home/empty.cfg", "")?);
            self.own.set("HOME", private.join("home"));
        }
        environment::settle_locale(&mut self.supervisor, &mut self.inherited).await?;
        // Ansible 2.21 and Mitogen make sockets there, whose paths may only be 107 bytes.
        if self.inherited.get("TMPDIR").is_some_and(|dir| dir.len() > 60) {
            self.inherited.set("TMPDIR", "/tmp");
        }
        self.own.set("PYTHONUNBUFFERED", "1");
        if self.log.console.colour && !self.inherited.has("ANSIBLE_NOCOLOR") {
            self.own.set("ANSIBLE_FORCE_COLOR", "1");
        }
        self.own.set("ANSIBLE_SSH_CONTROL_PATH_DIR", private.join("unused"));
        // An `ansible.cfg` may ask for them, for the sake of laptops. Here nobody can answer.
        for prompt in ["ANSIBLE_ASK_VAULT_PASS", "ANSIBLE_ASK_PASS", "ANSIBLE_BECOME_ASK_PASS"] {
            self.own.set(prompt, "false");
        }
        if self.cache.as_os_str().is_empty() {
            self.cache = project.root.join(self.job.get("PLAYGATE_CACHE_DIR").unwrap_or(".playgate"));
        }
        Ok(())
    }

    /// Loads the SSH key and the passwords, for commands that contact hosts.
    pub fn load_credentials(&mut self, project: &Project, key: Option<&Key>) -> Result<()> {
        let Self { job, supervisor, log, .. } = self;
        self.access.load(project, key, job, &mut self.own, supervisor, log)?;
        if let (None, Some(agent)) = (key, job.get("SSH_AUTH_SOCK")) {
            self.inherited.set("SSH_AUTH_SOCK", agent);
        }
        self.load_become(project, key)?;
        self.unlock_vault(project)
    }

    /// Starts the SSH agent, once. Only what runs in the job itself needs it: each container has its own.
    pub async fn start_agent(&mut self) -> Result<()> {
        match self.access.key.as_ref().filter(|_| !agent::socket(self.supervisor.dir()).exists()) {
            Some(key) => agent::start(&mut self.supervisor, key, &self.job).await,
            None => Ok(()),
        }
    }
}
