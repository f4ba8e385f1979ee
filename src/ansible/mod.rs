//! Starts Ansible, with the project's own settings intact and playgate's plugin inside.

mod environment;
mod galaxy;
mod playbook;
mod stream;
mod survey;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use secrecy::ExposeSecret;

use crate::config::Project;
use crate::decision::Key;
use crate::env::Env;
use crate::error::{Error, Result};
use crate::model::report::Report;
use crate::process::{Spec, Supervisor};
use crate::{secrets, shim};
pub use playbook::Attempt;
pub use stream::Log;
pub use survey::Enquiry;

macro_rules! embed {
    ($($file:literal),+ $(,)?) => { &[$(($file, include_str!(concat!("plugin/", $file)))),+] };
}

const PLUGIN: &[(&str, &str)] = embed![
    "callback/playgate.py",
    "inventory/playgate_hook.py",
    "playgate_plugin/__init__.py",
    "playgate_plugin/batches.py",
    "playgate_plugin/channel.py",
    "playgate_plugin/controller.py",
    "playgate_plugin/diffs.py",
    "playgate_plugin/orders.py",
    "playgate_plugin/reach.py",
    "playgate_plugin/results.py",
    "playgate_plugin/secrets.py",
    "playgate_plugin/ssh.py",
    "playgate_plugin/stdout.py",
    "playgate_plugin/survey.py",
    "playgate_plugin/tuning.py",
];

/// Everything that the runs of one job share: the key, the SSH connections and the redactor.
pub struct Session {
    pub supervisor: Supervisor,
    pub log: Log,
    /// The job's own environment, secrets included.
    job: Env,
    /// What Ansible gets.
    env: Env,
    withheld: Vec<String>,
    user: Option<String>,
    has_agent: bool,
    vault_arguments: Vec<String>,
    /// Where requirements are installed, whichever tree they are read from.
    cache: PathBuf,
    requirements: Option<PathBuf>,
    waiting: Option<survey::Waiting>,
}

impl Session {
    /// `withheld` names the config's own secret variables.
    pub fn new(supervisor: Supervisor, log: Log, job: &Env, withheld: Vec<String>) -> Self {
        Self {
            supervisor,
            log,
            job: job.clone(),
            env: Env::default(),
            withheld,
            user: None,
            has_agent: false,
            vault_arguments: Vec::new(),
            cache: PathBuf::new(),
            requirements: None,
            waiting: None,
        }
    }

    pub fn job(&self) -> &Env {
        &self.job
    }

    /// Writes the plugin and works out Ansible's environment.
    pub async fn prepare(&mut self, project: &Project) -> Result<()> {
        for (name, source) in PLUGIN {
            self.supervisor.write_private(&format!("plugin/{name}"), source)?;
        }
        let private = self.supervisor.dir().to_owned();
        shim::install(&private)?;
        self.env = environment::inherited(&self.job, project, &self.withheld);
        if project.settings.isolate == Some(true) {
            self.env.set("ANSIBLE_CONFIG", self.supervisor.write_private("home/empty.cfg", "")?);
            self.env.set("HOME", private.join("home"));
        }
        environment::settle_locale(&mut self.supervisor, &mut self.env).await?;
        // Ansible 2.21 and Mitogen make sockets there, whose paths may only be 107 bytes.
        if self.env.get("TMPDIR").is_some_and(|dir| dir.len() > 60) {
            self.env.set("TMPDIR", "/tmp");
        }
        self.env.set("PYTHONUNBUFFERED", "1");
        if self.log.console.colour && !self.env.has("ANSIBLE_NOCOLOR") {
            self.env.set("ANSIBLE_FORCE_COLOR", "1");
        }
        self.env.set("ANSIBLE_SSH_CONTROL_PATH_DIR", private.join("c"));
        self.cache = project.root.join(self.job.get("PLAYGATE_CACHE_DIR").unwrap_or(".playgate"));
        Ok(())
    }

    /// Loads the key, if there is one, and sets the rules for host keys.
    pub async fn connect_with(&mut self, project: &Project, key: Option<&Key>) -> Result<()> {
        let mut options = Vec::new();
        if let Some(key) = key {
            let private = secrets::key::load(key, &project.root, &self.job)?;
            [&private.pem]
                .into_iter()
                .chain(&private.passphrase)
                .for_each(|text| self.log.redactor.learn(text.expose_secret()));
            let socket = secrets::agent::start(&mut self.supervisor, &private, &self.job).await?;
            options.extend(["IdentitiesOnly=no".into(), format!("IdentityAgent={}", socket.display())]);
            self.env.set("SSH_AUTH_SOCK", socket);
            self.has_agent = true;
        } else if let Some(own) = self.job.get("SSH_AUTH_SOCK") {
            self.env.set("SSH_AUTH_SOCK", own);
        }
        if let Some(ssh) = project.ssh() {
            let plan_user = ssh.plan_user.as_ref().filter(|_| key.is_some_and(|key| key.for_plans));
            self.user = plan_user.or(ssh.user.as_ref()).cloned();
            if ssh.insecure_ignore_host_key == Some(true) {
                options.extend(
                    ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"]
                        .map(Into::into),
                );
                self.log.warn("host keys are not checked, because `ssh.insecure_ignore_host_key` is set.");
            } else {
                options.extend(
                    ["StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"].map(Into::into),
                );
                if let Some(file) = self.known_hosts(project)? {
                    options.extend([
                        format!("UserKnownHostsFile={}", file.display()),
                        "GlobalKnownHostsFile=/dev/null".into(),
                    ]);
                }
            }
        }
        shim::impose(&mut self.env, self.supervisor.dir(), &options);
        Ok(())
    }

    /// A private copy, which ssh can neither change nor misread for its path or line ends.
    pub fn known_hosts(&self, project: &Project) -> Result<Option<PathBuf>> {
        let Some(file) = project.ssh().and_then(|ssh| ssh.known_hosts.as_ref()) else { return Ok(None) };
        let text = std::fs::read_to_string(project.resolve(file)).map_err(|cause| {
            let place = project.place(file.line);
            Error::usage(format!(
                "{place}: could not read `{}`: {cause}. Create it with `ssh-keyscan`, and verify the keys.",
                file.value
            ))
        })?;
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        self.supervisor.write_private("known_hosts", lines.join("\n") + "\n").map(Some)
    }

    pub fn unlock_vault(&mut self, project: &Project) -> Result<()> {
        for (n, secret) in project.settings.vault_password.iter().flat_map(|list| list.iter()).enumerate() {
            let password = secrets::read(secret, "the vault password", &project.root, &self.job)?;
            self.log.redactor.learn(password.expose_secret());
            let file = self.supervisor.write_private(&format!("vault-{n}"), password.expose_secret())?;
            let id = secret.id.as_ref().map_or("default", |id| &id.0);
            self.vault_arguments.push(format!("--vault-id={id}@{}", file.display()));
        }
        Ok(())
    }

    pub fn in_inventory(&self, host: &str) -> bool {
        host == "localhost" || self.log.redactor.is_public(host)
    }

    /// Adds what only the session knows. A secret that Ansible decrypted late in the run may have
    /// been shown by a host before that, so the report's texts are redacted once more.
    pub fn sign_off(&self, project: &Project, report: &mut Report) {
        report.run.ansible = self.log.ansible.clone();
        self.log
            .warnings
            .iter()
            .map(String::as_str)
            .chain(self.ssh_warnings(project))
            .for_each(|warning| report.warn(warning));
        let redactor = &self.log.redactor;
        let again = |text: &mut String| *text = redactor.known(text);
        [&mut report.reason]
            .into_iter()
            .chain(&mut report.warnings)
            .chain(&mut report.rerun)
            .chain(report.run.inputs.values_mut())
            .for_each(again);
        for playbook in &mut report.playbooks {
            playbook
                .error
                .iter_mut()
                .chain(playbook.failures.iter_mut().map(|failure| &mut failure.message))
                .for_each(again);
            for change in &mut playbook.changes {
                change.path.iter_mut().for_each(again);
                change.diff = change.diff.as_deref().map(|diff| redactor.diff(diff));
            }
        }
    }

    /// What the project's own SSH settings did, as far as it matters to trust.
    fn ssh_warnings(&self, project: &Project) -> Vec<&'static str> {
        let saw = |seen: shim::Seen| seen.file(self.supervisor.dir()).exists();
        let checking_off = match project.ssh().map(|ssh| ssh.insecure_ignore_host_key) {
            None => Some(
                "the project's own settings switch host-key checking off. Add an `ssh` block with `known_hosts` to enforce it.",
            ),
            Some(Some(true)) => None,
            Some(_) => Some(
                "the project's own settings switch host-key checking off; playgate checked host keys all the same. Remove the setting.",
            ),
        };
        let own_key = "the project's own settings name an SSH key file, which ssh may use in place of playgate's key. Remove `private_key_file` or `ansible_ssh_private_key_file`.";
        let own_key = Some(own_key).filter(|_| self.has_agent && saw(shim::Seen::OwnKey));
        checking_off.filter(|_| saw(shim::Seen::CheckingOff)).into_iter().chain(own_key).collect()
    }

    /// Any program, in the project's folder and with Ansible's environment.
    pub fn spec<T: Into<OsString>>(
        &self,
        program: &str,
        args: impl IntoIterator<Item = T>,
        root: &Path,
    ) -> Spec {
        let mut spec = Spec::new(program, args, &self.env);
        // Named outright, because Ansible ignores it in a world-writable folder, as CI checkouts are.
        let config = root.join("ansible.cfg");
        if !spec.env.has("ANSIBLE_CONFIG") && config.is_file() {
            spec.env.set("ANSIBLE_CONFIG", config);
        }
        spec.cwd = Some(root.into());
        spec
    }
}
