//! Each command wires the other modules together, and returns the exit code.

mod bundle;
mod event;
mod execute;
mod explain;
mod init;
mod inputs;
mod job;
mod known_hosts;
mod list;
mod merge;
mod perform;
mod permits;
mod report;
mod rerun;
mod secret;
mod status;
mod validate;

use clap::{CommandFactory, FromArgMatches};

use crate::cli::{ApplyOptions, Cli, Command, PlanOptions, SchemaOf};
use crate::console;
use crate::decision::{Action, Asked};
use crate::env::Env;
use crate::error::{Doing, Result};
use crate::model::report::{Mode, Report};
use job::Job;

/// A command that runs playbooks, as it was typed.
pub struct Request {
    asked: Asked,
    ids: Vec<String>,
    inputs: Vec<String>,
    payload: Option<std::path::PathBuf>,
    to: Option<String>,
    detailed_exitcode: bool,
    plan: PlanOptions,
    apply: ApplyOptions,
}

impl Request {
    fn new(asked: Asked, ids: Vec<String>) -> Self {
        Self {
            asked,
            ids,
            inputs: Vec::new(),
            payload: None,
            to: None,
            detailed_exitcode: false,
            plan: PlanOptions::default(),
            apply: ApplyOptions::default(),
        }
    }
}

pub async fn dispatch(argv: Vec<std::ffi::OsString>, env: Env) -> Result<u8> {
    let matches = Cli::command().get_matches_from(argv);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let job = Job::new(matches.subcommand_name().unwrap_or_default(), cli.common, env)?;
    let mode = |plan| if plan { Mode::Plan } else { Mode::Apply };
    let request = match cli.command {
        Command::Ci { plan, apply } => Request { plan, apply, ..Request::new(Asked::Ci, Vec::new()) },
        Command::Plan { ids, detailed_exitcode, options } => {
            Request { detailed_exitcode, plan: options, ..Request::new(Asked::Converge(Action::Plan), ids) }
        }
        Command::Apply { ids, options } => {
            Request { apply: options, ..Request::new(Asked::Converge(Action::Apply), ids) }
        }
        Command::Drift { ids } => Request::new(Asked::Converge(Action::Drift), ids),
        Command::Run { id, inputs, plan } => {
            Request { inputs, ..Request::new(Asked::Runbook(mode(plan)), vec![id]) }
        }
        Command::Trigger { event, payload, plan } => {
            Request { payload, ..Request::new(Asked::Event(mode(plan)), vec![event]) }
        }
        Command::Rollback { ids, to, plan } => {
            Request { to, ..Request::new(Asked::Rollback(mode(plan)), ids) }
        }
        Command::Status { ids, json } => return status::run(&job, &ids, json).await,
        Command::Bundle { output } => return bundle::run(&job, &output).await,
        Command::Merge { reports } => return merge::run(&job, &reports).await,
        Command::Report { report } => return report::run(&job, &report).await,
        Command::Init(options) => return init::run(&job, &options).await,
        Command::Validate { lint } => return validate::run(&job, lint).await,
        Command::List { id, json } => return list::run(&job, id.as_deref(), json).await,
        Command::Explain => return explain::run(&job).await,
        Command::Secret(command) => return secret::run(command, &job.env),
        Command::Schema { of } => {
            let schema = match of {
                SchemaOf::Config => schemars::schema_for!(crate::config::file::Settings),
                SchemaOf::Report => schemars::schema_for!(Report),
            };
            return print_json(&schema);
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "playgate", &mut script);
            console::print(&String::from_utf8_lossy(&script));
            return Ok(0);
        }
    };
    execute::run(&job, &request).await
}

fn print_json(value: &impl serde::Serialize) -> Result<u8> {
    console::print(&(serde_json::to_string_pretty(value).doing("write JSON")? + "\n"));
    Ok(0)
}
