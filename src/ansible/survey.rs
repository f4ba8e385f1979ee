//! Asks Ansible what a schedule would target: one start for each inventory, side by side, and no host contacted.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::playbook::PluginConfig;
use super::stream::Stream;
use super::{Session, tuning};
use crate::config::data::Variables;
use crate::error::{Error, Result};
use crate::model::event::Survey;
use crate::process::{Child, Exit, Spec, machine};
use crate::redact::lines::Line;
use crate::select::{Builtin, Schedule, Surveyed, Unit, Workspace};
use crate::text::names;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InspectMode {
    /// The process that made the survey waits, to run the first playbook without a second start.
    BeforeRunning,
    /// No secret variable is read.
    Look,
    /// Like `Look`, with each host's SSH arguments.
    LookAtEndpoints,
}

/// An Ansible that has made its survey, and is waiting for orders.
pub struct Waiting {
    started_for: (String, Option<Builtin>, Variables),
    pub child: Child,
    /// Its warnings so far, which belong in that playbook's part of the log.
    pub said: Vec<Line>,
}

impl Waiting {
    pub fn is_for(&self, unit: &Unit) -> bool {
        let (id, builtin, data) = &self.started_for;
        (id, builtin, data) == (&unit.id, &unit.builtin, &unit.data)
    }
}

/// The units that one process surveys, each with its place in the schedule.
type Group<'a> = Vec<(usize, &'a Unit)>;

impl Session {
    /// Surveys each unit, in order. The survey of a unit that has no workspace is empty.
    pub async fn survey(&mut self, schedule: &Schedule, inspect: InspectMode) -> Result<Vec<Surveyed>> {
        self.dismiss().await;
        // The first playbook's group last, since only the last process can wait.
        let groups: Vec<(usize, Group)> = groups(schedule).enumerate().rev().collect();
        let mut found = vec![Surveyed::default(); schedule.units.len()];
        for together in groups.chunks(machine::size().cores + 1) {
            for ((_, group), mut survey) in
                together.iter().zip(self.side_by_side(schedule, together, inspect).await?)
            {
                let outlines = std::mem::take(&mut survey.playbooks);
                let inventory = Rc::new(survey);
                let surveyed =
                    outlines.into_iter().map(|outline| Surveyed { inventory: inventory.clone(), outline });
                group.iter().zip(surveyed).for_each(|((at, _), one)| found[*at] = one);
            }
        }
        Ok(found)
    }

    /// Starts the Ansible that will run a ready schedule's first playbook. No other may be at work.
    pub async fn start_early(&mut self, schedule: &Schedule) -> Result<()> {
        let Some(first) = groups(schedule).next() else { return Ok(()) };
        let spec = self.survey_spec(schedule, 0, &first, InspectMode::BeforeRunning)?;
        self.launch_early(spec).await
    }

    /// Lets a waiting Ansible go, without running anything.
    pub async fn dismiss(&mut self) {
        if let Some(mut waiting) = self.waiting.take() {
            let _ = self.give_orders(&Value::Null);
            self.supervisor.watch(&mut waiting.child, Some(Duration::from_secs(10)), &mut Vec::new()).await;
        }
    }

    async fn side_by_side(
        &mut self,
        schedule: &Schedule,
        groups: &[(usize, Group<'_>)],
        inspect: InspectMode,
    ) -> Result<Vec<Survey>> {
        let specs = groups.iter().map(|(number, group)| self.survey_spec(schedule, *number, group, inspect));
        let mut children = Vec::new();
        for spec in specs.collect::<Result<Vec<_>>>()? {
            children.push(self.launch(&spec).await?);
        }
        let (mut stream, mut endings) = (Stream::new(&mut self.log, None, false), Vec::new());
        for ((number, group), mut child) in groups.iter().zip(children) {
            let unit = group[0].1;
            stream.follow(Some(*number).filter(|_| waits(*number, inspect)));
            let exit = self
                .supervisor
                .watch(&mut child, schedule.project.timeout(&unit.playbook), &mut stream)
                .await;
            endings.push((exit, stream.finish_with_warnings(), stream.surveys.remove(number)));
            if exit.is_none() {
                let (started_for, said) =
                    ((unit.id.clone(), unit.builtin, unit.data.clone()), std::mem::take(&mut stream.unshown));
                self.waiting = Some(Waiting { started_for, child, said });
            }
        }
        self.told.extend(stream.told.drain(..).map(|told| (String::new(), told)));
        stream.unguarded.map_or(Ok(()), Err)?;
        let judged = groups.iter().zip(endings).map(|((_, group), ending)| match ending {
            (None | Some(Exit::Code(0)), _, Some(survey)) => Ok(survey),
            (exit, words, _) => Err(self.unsurveyed(&group[0].1.workspace, exit, &words)),
        });
        judged.collect()
    }

    fn survey_spec(
        &mut self,
        schedule: &Schedule,
        number: usize,
        group: &Group,
        inspect: InspectMode,
    ) -> Result<Spec> {
        let (project, running) = (&schedule.project, inspect == InspectMode::BeforeRunning);
        let (mut playbooks, mut own_files, mut reads) = (Vec::new(), None, Vec::new());
        for (_, unit) in group {
            let secrets = project.secret_vars(&unit.playbook).map(|(name, _)| name);
            let inputs = unit.playbook.inputs.keys().map(AsRef::as_ref).filter(|_| !running);
            let files = self.variable_files(schedule, unit, running && !schedule.leaves_out(unit))?;
            playbooks.push(json!({"path": self.playbook_file(unit), "files": files, "supplied": secrets.chain(inputs).collect::<Vec<_>>(), "stated_limit": unit.stated_limit(&schedule.filter)}));
            // Ansible stops at a vaulted file that it cannot open, and a look may lack the password.
            own_files.get_or_insert(files[if running { 0 } else { files.len() - 1 }..].to_vec());
            reads.extend(files.iter().map(PathBuf::from).chain(unit.playbook_folder()));
        }
        let mut survey = json!({
            "number": number,
            "playbooks": playbooks,
            "limit": schedule.filter.limit,
            "endpoints": inspect == InspectMode::LookAtEndpoints,
            "likeness": schedule.selection.sample,
            "start_at": schedule.filter.start_at,
            "logins": self.locks.as_ref().filter(|locks| running || locks.is_taking()).map(|_| json!({"ssh_args": tuning::ssh_args(project)})),
        });
        if !self.earlier_vaults.is_empty() {
            survey["earlier_vaults"] = json!(self.earlier_vaults);
            reads.extend(self.earlier_vaults.iter().map(|old| old.copy.clone()));
        }
        let plugin = PluginConfig { number, survey, reads, waits: waits(number, inspect) };
        self.playbook_spec(schedule, group[0].1, &own_files.unwrap_or_default(), plugin)
    }

    fn unsurveyed(&self, workspace: &Workspace, exit: Option<Exit>, words: &str) -> Error {
        let sources = match &workspace.inventory[..] {
            [] => "the inventory".into(),
            sources => format!("the inventory {}", names(sources)),
        };
        let place = workspace
            .image
            .as_ref()
            .map_or(String::new(), |image| format!(" in the image `{}`", image.reference));
        match exit {
            Some(Exit::Cancelled(signal)) => Error::cancelled(signal),
            Some(Exit::TimedOut(_)) => {
                Error::failed(format!("reading {sources} timed out. Raise `timeout`, or check its source."))
            }
            Some(Exit::Code(0)) => {
                Error::failed(format!("{sources} holds no file. Add one, or name another inventory."))
            }
            Some(Exit::Code(3)) if workspace.image.is_some() => {
                Error::cannot_run(format!("could not run Ansible{place}:\n{words}"))
            }
            _ if self.log.ansible.is_none() => Error::cannot_run(format!(
                "Ansible stopped before it read {sources}. playgate needs a working ansible-core{place}, 2.16 or later. It said:\n{words}"
            )),
            _ => Error::failed(format!(
                "Ansible could not read {sources} or its variables. Correct what it names:\n{words}"
            )),
        }
    }
}

fn groups(schedule: &Schedule) -> impl DoubleEndedIterator<Item = Group<'_>> + ExactSizeIterator {
    let mut by_workspace: IndexMap<&Workspace, Group> = IndexMap::new();
    let ready = schedule.units.iter().enumerate().filter(|(_, unit)| unit.workspace.is_ready());
    ready.for_each(|(at, unit)| by_workspace.entry(&unit.workspace).or_default().push((at, unit)));
    by_workspace.into_values()
}

fn waits(number: usize, inspect: InspectMode) -> bool {
    number == 0 && inspect == InspectMode::BeforeRunning
}
