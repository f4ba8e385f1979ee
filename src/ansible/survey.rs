//! Asks Ansible what a schedule would target: one start for each inventory, and no host contacted.

use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::json;

use super::Session;
use super::stream::Stream;
use crate::analysis::preflight::Surveyed;
use crate::error::{Error, Result};
use crate::model::event::Survey;
use crate::process::Exit;
use crate::schedule::{Schedule, Unit};
use crate::words::names;

impl Session {
    /// In the order of `schedule.units`. Without `for_a_run`, no secret variable is read.
    pub async fn survey(
        &mut self,
        schedule: &Schedule,
        for_a_run: bool,
        endpoints: bool,
    ) -> Result<Vec<Surveyed>> {
        let mut by_inventory: IndexMap<&[String], Vec<(usize, &Unit)>> = IndexMap::new();
        for (at, unit) in schedule.units.iter().enumerate() {
            by_inventory.entry(schedule.project.inventory(&unit.playbook)).or_default().push((at, unit));
        }
        let mut found = Vec::new();
        for (inventory, units) in by_inventory {
            let (places, units): (Vec<usize>, Vec<&Unit>) = units.into_iter().unzip();
            let mut survey = self.survey_one(schedule, inventory, &units, for_a_run, endpoints).await?;
            let outlines = std::mem::take(&mut survey.playbooks);
            let inventory = Rc::new(survey);
            found.extend(
                places
                    .into_iter()
                    .zip(outlines)
                    .map(|(at, outline)| (at, Surveyed { inventory: inventory.clone(), outline })),
            );
        }
        found.sort_by_key(|(at, _)| *at);
        Ok(found.into_iter().map(|(_, surveyed)| surveyed).collect())
    }

    async fn survey_one(
        &mut self,
        schedule: &Schedule,
        inventory: &[String],
        units: &[&Unit],
        for_a_run: bool,
        endpoints: bool,
    ) -> Result<Survey> {
        let project = &schedule.project;
        let mut playbooks = Vec::new();
        for unit in units {
            let secrets = project.secret_vars(&unit.playbook).map(|(name, _)| name);
            let inputs = unit.playbook.inputs.keys().map(AsRef::as_ref).filter(|_| !for_a_run);
            playbooks.push(json!({
                "path": unit.playbook.path.value,
                "files": self.variable_files(project, unit, for_a_run && !schedule.leaves_out(unit))?,
                "supplied": secrets.chain(inputs).collect::<Vec<_>>(),
            }));
        }
        let request =
            json!({"playbooks": playbooks, "limit": schedule.narrowing.limit, "endpoints": endpoints});
        let mut spec = self.playbook_spec(project, inventory, request)?;
        // Even if the plugin failed to load, this flag would keep anything from running.
        spec.args.extend(["--list-hosts", "--"].map(Into::into));
        spec.args.extend(units.iter().map(|unit| unit.playbook.path.value.clone().into()));
        spec.timeout = project.settings.timeout.map(|limit| limit.0);

        let mut stream = Stream::new(&mut self.log, None, false);
        let exit = self.supervisor.run(spec, &mut stream).await?;
        let words = stream.finish_with_warnings();
        let sources = if inventory.is_empty() {
            "the inventory".into()
        } else {
            format!("the inventory {}", names(inventory))
        };
        match (exit, stream.survey) {
            (Exit::Cancelled(signal), _) => Err(Error::cancelled(signal)),
            (Exit::TimedOut(_), _) => Err(Error::failed(format!(
                "reading {sources} timed out. Raise `timeout`, or check its source."
            ))),
            (_, Some(survey)) => Ok(survey),
            _ if self.log.ansible.is_none() => Err(Error::cannot_run(format!(
                "Ansible stopped before it read {sources}. playgate needs a working ansible-core, 2.16 or later. It said:\n{words}"
            ))),
            _ => Err(Error::failed(format!(
                "Ansible could not read {sources}. Correct or remove the source that it names:\n{words}"
            ))),
        }
    }
}
