//! Each command wires the other modules together, and returns the exit code.

mod execute;
mod explain;
mod init;
mod inputs;
mod job;
mod known_hosts;
mod list;
mod merge;
mod perform;
mod report;
mod secret;
mod validate;

use clap::CommandFactory;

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
            detailed_exitcode: false,
            plan: PlanOptions::default(),
            apply: ApplyOptions::default(),
        }
    }
}

pub async fn dispatch(cli: Cli, env: Env) -> Result<u8> {
    let job = Job::new(cli.common, env)?;
    let request = match cli.command {
        Command::Ci { plan, apply } => Request { plan, apply, ..Request::new(Asked::Ci, Vec::new()) },
        Command::Plan { ids, detailed_exitcode, options } => {
            Request { detailed_exitcode, plan: options, ..Request::new(Asked::Converge(Action::Plan), ids) }
        }
        Command::Apply { ids, options } => {
            Request { apply: options, ..Request::new(Asked::Converge(Action::Apply), ids) }
        }
        Command::Drift { ids } => Request::new(Asked::Converge(Action::Drift), ids),
        Command::Run { id, inputs, plan } => Request {
            inputs,
            ..Request::new(Asked::Runbook(if plan { Mode::Plan } else { Mode::Apply }), vec![id])
        },
        Command::Merge { reports } => return merge::run(&job, &reports).await,
        Command::Report { report } => return report::run(&job, &report).await,
        Command::Init(options) => return init::run(&job, &options).await,
        Command::Validate => return validate::run(&job).await,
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
