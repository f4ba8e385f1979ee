//! Asks Ansible what a schedule would target: one start for each inventory, and no host contacted.

use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Session;
use super::stream::Stream;
use crate::analysis::preflight::Surveyed;
use crate::error::{Error, Result};
use crate::model::event::Survey;
use crate::process::{Child, Exit};
use crate::redact::lines::Line;
use crate::schedule::{Schedule, Unit};
use crate::words::names;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Enquiry {
    /// The process that made the survey waits, to run the first playbook without a second start.
    BeforeRunning,
    /// No secret variable is read.
    Look,
    /// The same, with each host's SSH arguments.
    LookAtEndpoints,
}

/// An Ansible that has made its survey, and is waiting for orders.
pub struct Waiting {
    pub unit: String,
    pub child: Child,
    /// Its warnings so far, which belong in that playbook's part of the log.
    pub said: Vec<Line>,
}

impl Session {
    /// In the order of `schedule.units`.
    pub async fn survey(&mut self, schedule: &Schedule, enquiry: Enquiry) -> Result<Vec<Surveyed>> {
        let mut by_inventory: IndexMap<&[String], Vec<(usize, &Unit)>> = IndexMap::new();
        for (at, unit) in schedule.units.iter().enumerate() {
            by_inventory.entry(schedule.project.inventory(&unit.playbook)).or_default().push((at, unit));
        }
        let mut found = Vec::new();
        // The first playbook's inventory last, since only the last process can wait.
        for (inventory, units) in by_inventory.into_iter().rev() {
            self.dismiss().await;
            let (places, units): (Vec<usize>, Vec<&Unit>) = units.into_iter().unzip();
            let mut survey = self.survey_one(schedule, inventory, &units, enquiry).await?;
            let outlines = std::mem::take(&mut survey.playbooks);
            let inventory = Rc::new(survey);
            found.extend(
                places
                    .into_iter()
                    .zip(outlines)
                    .map(|(at, outline)| (at, Surveyed { inventory: inventory.clone(), outline })),
            );
        }
        if enquiry != Enquiry::BeforeRunning {
            self.dismiss().await;
        }
        found.sort_by_key(|(at, _)| *at);
        Ok(found.into_iter().map(|(_, surveyed)| surveyed).collect())
    }

    /// Lets a waiting Ansible go, without running anything.
    pub async fn dismiss(&mut self) {
        if let Some(mut waiting) = self.waiting.take() {
            let _ = self.give_orders(&Value::Null);
            self.supervisor.watch(&mut waiting.child, Some(Duration::from_secs(10)), &mut Vec::new()).await;
        }
    }

    async fn survey_one(
        &mut self,
        schedule: &Schedule,
        inventory: &[String],
        units: &[&Unit],
        enquiry: Enquiry,
    ) -> Result<Survey> {
        let (project, running) = (&schedule.project, enquiry == Enquiry::BeforeRunning);
        let (mut playbooks, mut own_files) = (Vec::new(), None);
        for unit in units {
            let secrets = project.secret_vars(&unit.playbook).map(|(name, _)| name);
            let inputs = unit.playbook.inputs.keys().map(AsRef::as_ref).filter(|_| !running);
            let files = self.variable_files(project, unit, running && !schedule.leaves_out(unit))?;
            playbooks.push(json!({"path": unit.playbook.path.value, "files": files, "supplied": secrets.chain(inputs).collect::<Vec<_>>()}));
            // Ansible stops at a vaulted file that it cannot open, and a look may lack the password.
            own_files.get_or_insert(files[if running { 0 } else { files.len() - 1 }..].to_vec());
        }
        let endpoints = enquiry == Enquiry::LookAtEndpoints;
        let request = json!({"playbooks": playbooks, "limit": schedule.narrowing.limit, "endpoints": endpoints, "likeness": schedule.focus.sample});
        let spec = self.playbook_spec(schedule, units[0], &own_files.unwrap_or_default(), request)?;

        let mut child = self.supervisor.launch(&spec).await?;
        let mut stream = Stream::new(&mut self.log, None, false);
        let exit = self.supervisor.watch(&mut child, project.timeout(&units[0].playbook), &mut stream).await;
        let words = stream.finish_with_warnings();
        let (survey, said) = (stream.survey, stream.unshown);
        let sources = if inventory.is_empty() {
            "the inventory".into()
        } else {
            format!("the inventory {}", names(inventory))
        };
        match (exit, survey) {
            (None, Some(survey)) => {
                self.waiting = Some(Waiting { unit: units[0].id.clone(), child, said });
                Ok(survey)
            }
            (Some(Exit::Cancelled(signal)), _) => Err(Error::cancelled(signal)),
            (Some(Exit::TimedOut(_)), _) => Err(Error::failed(format!(
                "reading {sources} timed out. Raise `timeout`, or check its source."
            ))),
            (Some(Exit::Code(0)), _) => {
                Err(Error::failed(format!("{sources} holds no file. Add one, or name another inventory.")))
            }
            _ if self.log.ansible.is_none() => Err(Error::cannot_run(format!(
                "Ansible stopped before it read {sources}. playgate needs a working ansible-core, 2.16 or later. It said:\n{words}"
            ))),
            _ => Err(Error::failed(format!(
                "Ansible could not read {sources} or its variables. Correct what it names:\n{words}"
            ))),
        }
    }
}
