//! Takes the locks of a schedule's hosts, over the logins that Ansible will use after it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Session;
use crate::error::Result;
use crate::lock::{self, Excuse, Locks, Others};
use crate::model::event::Login;
use crate::select::{self, Schedule, Surveyed};
use crate::ssh_wrapper;
use crate::system::colour::YELLOW;
use crate::text::seconds;

impl Session {
    pub async fn lock(&mut self, schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
        let Some(mut locks) = self.locks.take() else { return Ok(()) };
        let secured = self.secure(&mut locks, schedule, surveyed).await;
        self.locks = Some(locks);
        secured.map_err(|error| crate::error::Error {
            message: self.log.redactor.text(&error.message, 2000),
            ..error
        })
    }

    async fn secure(&mut self, locks: &mut Locks, schedule: &Schedule, surveyed: &[Surveyed]) -> Result<()> {
        let mut names = BTreeSet::new();
        for (unit, one) in schedule.units.iter().zip(surveyed).filter(|(unit, _)| unit.builtin.is_none()) {
            let program = Arc::new(one.inventory.lock_program.clone().unwrap_or_default());
            // An image has its own ssh, but no container outlasts one playbook.
            let has_ssh =
                unit.workspace.image.is_none() || (!program.is_empty() && self.start_own_ssh().await?);
            for host in select::targets(schedule, unit, one).hosts() {
                let excuse = |reason: &str, is_by_design| Excuse { reason: reason.into(), is_by_design };
                let excuse = match one.inventory.logins.get(host) {
                    Some(Login::Ssh { command, python }) if has_ssh => {
                        if let ([ssh, arguments @ ..], true) = (&command[..], names.insert(host.clone())) {
                            let words =
                                arguments.iter().cloned().chain([lock::remote_command(python.as_deref())]);
                            let mut spec = self.spec(ssh, words, &unit.workspace.root);
                            ssh_wrapper::impose(
                                &mut spec.env,
                                self.supervisor.dir(),
                                &self.ssh_options(schedule, false),
                            );
                            locks.add(host, spec, program.clone()).await;
                        }
                        continue;
                    }
                    Some(Login::Ssh { .. }) => {
                        excuse("only the image has an OpenSSH client, and not the job", false)
                    }
                    Some(Login::Other(kind)) => excuse(&format!("its connection is `{kind}`"), true),
                    Some(Login::None(why)) => excuse(why, false),
                    None => excuse("no task runs on the host itself", true),
                };
                locks.excused.insert(host.clone(), excuse);
            }
        }
        // After a playbook's time-out, the run may go on, or undo it.
        if locks.is_taking() {
            self.supervisor.lasting = &lock::PROCESSES;
        }
        let log = &mut self.log;
        let tell = |others: &Others, patience: std::time::Duration| {
            let text =
                format!("Waiting up to {}: {}.", seconds(patience.as_secs_f64()), lock::describe(others));
            log.write(&log.redactor.text(&text, 2000), Some(YELLOW));
        };
        self.supervisor.signals().unless_stopped(locks.secure(&names, tell)).await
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
