//! Takes the locks of a schedule's hosts, over the logins that Ansible will use after it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Session;
use crate::error::{Doing, Result};
use crate::lock::{self, Desk, Excuse, Locks, Others, Route};
use crate::model::event::{LockLogin, Login};
use crate::process;
use crate::select::{self, Schedule, Surveyed, Unit};
use crate::ssh_wrapper;
use crate::system::colour::YELLOW;
use crate::system::env::Env;

impl Session {
    pub async fn lock(&mut self, schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
        let Some(mut locks) = self.locks.take() else { return Ok(()) };
        let secured = self.secure(&mut locks, schedule, surveyed).await;
        self.locks = Some(locks);
        secured.map_err(|error| self.log.redacted(error))
    }

    async fn secure(&mut self, locks: &mut Locks, schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
        let (mut routes, env) = (BTreeMap::new(), self.ssh_env(schedule, false));
        for (unit, one) in schedule.units.iter().zip(surveyed).filter(|(unit, _)| unit.builtin.is_none()) {
            let uses_ssh = one.inventory.logins.values().any(|login| matches!(login, Login::Ssh { .. }));
            // An image has its own ssh, but no container outlasts one playbook.
            let has_ssh = unit.workspace.image.is_none() || (uses_ssh && self.start_own_ssh().await?);
            for host in select::targets(schedule, unit, one).hosts() {
                let excuse = |reason: &str, is_by_design| Excuse { reason: reason.into(), is_by_design };
                let excuse = match one.inventory.logins.get(host) {
                    Some(Login::Ssh { command, python }) if has_ssh => {
                        routes.entry(host.clone()).or_insert_with(|| {
                            let route = Route {
                                command: command.clone(),
                                python: python.clone(),
                                env: env.clone(),
                                root: unit.workspace.root.clone(),
                                has_password: false,
                            };
                            (ssh_wrapper::identity(command), route)
                        });
                        continue;
                    }
                    Some(Login::Ssh { .. }) => {
                        excuse("only the image has an OpenSSH client, and not the job", false)
                    }
                    Some(Login::Other(kind)) => excuse(&format!("its connection is `{kind}`"), true),
                    // A task that goes there has it locked then.
                    Some(Login::None(why)) => excuse(why, true),
                    None => excuse("no task runs on the host itself", true),
                };
                locks.excuse(host, excuse);
            }
        }
        // After a playbook's time-out, the run may go on, or undo it.
        if locks.is_taking() {
            self.supervisor.lasting = &lock::PROCESSES;
        }
        let log = &mut self.log;
        let tell = |others: &Others, patience: std::time::Duration| {
            log.write(&log.redactor.text(&lock::waiting(patience, others), 2000), Some(YELLOW));
        };
        self.supervisor.signals().unless_stopped(locks.secure(routes, tell)).await
    }

    fn ssh_env(&self, schedule: &Schedule, accepts_new_keys: bool) -> Env {
        let mut env = self.spec("ssh", [""; 0], self.supervisor.dir()).env;
        self.access.impose(&mut env, schedule, accepts_new_keys);
        env
    }

    /// For the tasks of one start of a playbook.
    pub(super) async fn desk(&mut self, schedule: &Schedule, unit: &Unit) -> Result<Option<Arc<Desk>>> {
        if self.locks.is_none() || unit.builtin.is_some() {
            return Ok(None);
        }
        let has_ssh = unit.workspace.image.is_none() || self.start_own_ssh().await?;
        let (env, root) = (self.ssh_env(schedule, unit.accepts_new_host_keys), unit.workspace.root.clone());
        let private = self.supervisor.dir().to_owned();
        let answers = process::answers(&private);
        std::fs::create_dir_all(&answers).doing("fill the private folder")?;
        let route = move |LockLogin { command, python, password, .. }| {
            let mut env = env.clone();
            password.iter().for_each(|word| ssh_wrapper::answer_with(&mut env, &private, Some(word)));
            let (root, has_password) = (root.clone(), password.is_some());
            has_ssh.then_some(Route { command, python, env, root, has_password })
        };
        Ok(self.locks.as_ref().map(|locks| locks.desk(&unit.playbook.path.value, answers, Box::new(route))))
    }

    /// Returns whether the job has what it takes.
    async fn start_own_ssh(&mut self) -> Result<bool> {
        let version = self.spec("ssh", ["-V"], self.supervisor.dir());
        match self.supervisor.capture(version).await.and(self.start_agent().await) {
            Err(error) if error.is_cancel() => Err(error),
            started => Ok(started.is_ok()),
        }
    }
}
