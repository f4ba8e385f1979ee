//! What a command that runs playbooks asks for.

use std::path::PathBuf;

use super::{ApplyOptions, Overrides, PlanOptions, RunCommand, TryOptions};
use crate::model::intent::RunKind;
use crate::model::report::Mode;
use crate::policy::decision::Asked;

#[derive(Default)]
pub struct Request {
    pub asked: Asked,
    /// The part of the converge set, or the playbooks to roll back.
    pub ids: Vec<String>,
    pub inputs: Vec<String>,
    pub payload: Option<PathBuf>,
    pub detailed_exitcode: bool,
    /// Where `playgate record` writes.
    pub record_to: Option<PathBuf>,
    pub plan: PlanOptions,
    pub apply: ApplyOptions,
    pub overrides: Overrides,
    pub workflow: Workflow,
}

#[derive(Default)]
pub enum Workflow {
    /// The checkout's own playbooks.
    #[default]
    Playbooks,
    /// With the release that `--to` names.
    Rollback(Mode, Option<String>),
    /// The forge says what is asked.
    Try(TryOptions),
}

impl From<RunCommand> for Request {
    fn from(command: RunCommand) -> Self {
        let mode = |plan| if plan { Mode::Plan } else { Mode::Apply };
        let of = |kind: RunKind, plan: bool| Self {
            asked: Asked::For(kind.in_mode(mode(plan))),
            ..Self::default()
        };
        match command {
            RunCommand::Ci { plan, apply, overrides } => Self { plan, apply, overrides, ..Self::default() },
            RunCommand::Plan { ids, detailed_exitcode, options, overrides } => {
                Self { ids, detailed_exitcode, plan: options, overrides, ..of(RunKind::Converge, true) }
            }
            RunCommand::Apply { ids, record, options, overrides } => {
                let plan = PlanOptions { record, ..PlanOptions::default() };
                Self { ids, plan, apply: options, overrides, ..of(RunKind::Converge, false) }
            }
            RunCommand::Record { ids, output } => {
                Self { ids, record_to: Some(output), ..of(RunKind::Converge, true) }
            }
            RunCommand::Drift { ids } => Self { ids, ..of(RunKind::Drift, true) },
            RunCommand::Run { id, inputs, plan, selection } => {
                let overrides = Overrides { selection, ..Overrides::default() };
                Self { inputs, overrides, ..of(RunKind::Runbook(id), plan) }
            }
            RunCommand::Trigger { event, payload, plan } => {
                Self { payload, ..of(RunKind::Event(event), plan) }
            }
            RunCommand::Try(options) => Self { workflow: Workflow::Try(options), ..Self::default() },
            RunCommand::Rollback { ids, to, plan } => {
                Self { ids, workflow: Workflow::Rollback(mode(plan), to), ..of(RunKind::Rollback, plan) }
            }
        }
    }
}
