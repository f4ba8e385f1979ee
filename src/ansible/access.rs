//! The SSH key, and the rules for host keys.

use std::collections::BTreeSet;
use std::path::PathBuf;

use secrecy::ExposeSecret;

use super::Log;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::policy::keys::Key;
use crate::process::Supervisor;
use crate::redact::Redactor;
use crate::secrets;
use crate::secrets::key::PrivateKey;
use crate::select::Schedule;
use crate::ssh_wrapper;
use crate::system::env::Env;
use crate::text::count;

const ACCEPTED: &str = "accepted";

#[derive(Default)]
pub struct Access {
    /// The run's private folder.
    private: PathBuf,
    pub user: Option<String>,
    pub key: Option<PrivateKey>,
    /// The key is not the one for plans.
    applies: bool,
    /// Set before `load`: ssh is to leave its key files alone.
    pub offers_no_other_key: bool,
    /// The options that the wrapper puts before the project's own.
    options: Vec<String>,
}

impl Access {
    pub fn new(private: PathBuf) -> Self {
        Self { private, ..Self::default() }
    }

    /// Loads the key, if there is one, and sets the rules for host keys. `own` gets the variables that ssh needs.
    pub fn load(
        &mut self,
        project: &Project,
        key: Option<&Key>,
        job: &Env,
        own: &mut Env,
        supervisor: &Supervisor,
        log: &mut Log,
    ) -> Result<()> {
        let mut options = Vec::new();
        if let Some(key) = key {
            let private = secrets::key::load(key, &project.root, job)?;
            [&private.pem]
                .into_iter()
                .chain(&private.passphrase)
                .for_each(|text| log.redactor.learn(text.expose_secret()));
            let socket = secrets::agent::socket(&self.private);
            options.extend(["IdentitiesOnly=no".into(), format!("IdentityAgent={}", socket.display())]);
            options.extend(self.offers_no_other_key.then(|| ssh_wrapper::NO_KEY_FILES.into()));
            own.set("SSH_AUTH_SOCK", socket);
            (self.key, self.applies) = (Some(private), !key.for_plans);
        }
        if let Some(ssh) = project.ssh() {
            let plan_user = ssh.plan_user.as_ref().filter(|_| key.is_some_and(|key| key.for_plans));
            self.user = plan_user.or(ssh.user.as_ref()).cloned();
            plan_user.iter().for_each(|user| own.set(ssh_wrapper::USER, user));
            if ssh.insecure_ignore_host_key == Some(true) {
                options.extend(
                    ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"]
                        .map(Into::into),
                );
                log.warn("host keys are not checked, because `ssh.insecure_ignore_host_key` is set.");
            } else {
                options.extend(
                    ["StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"].map(Into::into),
                );
                if let Some(file) = self.known_hosts(project, supervisor)? {
                    options.extend([
                        format!("UserKnownHostsFile={}", file.display()),
                        "GlobalKnownHostsFile=/dev/null".into(),
                    ]);
                }
            }
        }
        ssh_wrapper::impose(own, &self.private, &options);
        self.options = options;
        Ok(())
    }

    /// A secret that only a job with the apply key knows. It vouches for notes in the cache.
    pub fn seal(&self) -> Option<&str> {
        self.key.as_ref().filter(|_| self.applies).map(|key| key.pem.expose_secret())
    }

    /// Makes a private copy of `ssh.known_hosts`, which ssh can neither change nor misread for its path or line ends.
    pub fn known_hosts(&self, project: &Project, supervisor: &Supervisor) -> Result<Option<PathBuf>> {
        let Some(file) = project.ssh().and_then(|ssh| ssh.known_hosts.as_ref()) else { return Ok(None) };
        let text = std::fs::read_to_string(project.resolve(file)).map_err(|cause| {
            let place = project.place(file.line);
            Error::usage(format!(
                "{place}: could not read `{}`: {cause}. Create it with `ssh-keyscan`, and verify the keys.",
                file.value
            ))
        })?;
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        supervisor.write_private(self.record("known_hosts"), lines.join("\n") + "\n").map(Some)
    }

    fn record(&self, name: &str) -> PathBuf {
        ssh_wrapper::records(&self.private).join(name)
    }

    /// Has the wrapper put the options for ssh before the project's.
    pub(super) fn impose(&self, env: &mut Env, schedule: &Schedule, accepts_new: bool) {
        ssh_wrapper::impose(env, &self.private, &self.ssh_options(schedule, accepts_new));
    }

    /// The options for ssh. Host keys that one step accepts go to a file that the rest of the run trusts.
    fn ssh_options(&self, schedule: &Schedule, accepts_new: bool) -> Vec<String> {
        let ssh = schedule.project.ssh().cloned().unwrap_or_default();
        let in_use = accepts_new || self.record(ACCEPTED).exists();
        if !in_use || ssh.insecure_ignore_host_key == Some(true) {
            return self.options.clone();
        }
        let trusted = ssh.known_hosts.map_or("~/.ssh/known_hosts".into(), |_| self.record("known_hosts"));
        let files = format!("UserKnownHostsFile={} {}", self.record(ACCEPTED).display(), trusted.display());
        let accepting =
            ["StrictHostKeyChecking=accept-new", "HashKnownHosts=no"].into_iter().filter(|_| accepts_new);
        accepting.map(Into::into).chain([files]).chain(self.options.clone()).collect()
    }

    pub fn accepted_host_keys(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.record(ACCEPTED)).unwrap_or_default();
        Vec::from_iter(text.lines().map(Into::into).collect::<BTreeSet<_>>())
    }

    /// The users that ssh logged in as. A vault may hold one, so they are masked.
    pub fn users(&self, redactor: &Redactor) -> BTreeSet<String> {
        let users = ssh_wrapper::users(&self.private).into_iter();
        users.map(|user| redactor.text(&user, 200)).collect()
    }

    /// Whether ssh's config named key files, in spite of `offers_no_other_key`.
    pub fn had_other_keys(&self) -> bool {
        ssh_wrapper::Seen::ConfiguredKey.file(&self.private).exists()
    }

    /// Where the project's own SSH settings, or a host key that was accepted, weaken trust.
    pub fn warnings(&self, project: &Project) -> Vec<String> {
        let saw = |seen: ssh_wrapper::Seen| seen.file(&self.private).exists();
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
        let own_key = Some(own_key).filter(|_| self.key.is_some() && saw(ssh_wrapper::Seen::OwnKey));
        let checking_off = checking_off.filter(|_| saw(ssh_wrapper::Seen::CheckingOff));
        let accepted = self.accepted_host_keys().len();
        let accepted = (accepted > 0).then(|| {
            let keys = count(accepted, "host key");
            format!("{keys} trusted on first use. For later runs, add the lines of `accepted-host-keys.txt` to `known_hosts`.")
        });
        checking_off.into_iter().chain(own_key).map(Into::into).chain(accepted).collect()
    }
}
