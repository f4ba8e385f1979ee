//! Each command wires the other modules together, and returns the exit code.

mod bundle;
mod explain;
mod init;
mod known_hosts;
mod list;
mod merge;
mod report;
mod secret;
mod status;
mod validate;

use clap::{CommandFactory, FromArgMatches};

use crate::cli::{Cli, Command, Request, SchemaOf};
use crate::error::{Doing, Result};
use crate::model::report::{Mode, Report};
use crate::policy::decision::{Action, Asked};
use crate::system::console;
use crate::system::env::Env;
use crate::workflow::{self, invocation::Invocation};

pub async fn dispatch(argv: Vec<std::ffi::OsString>, env: Env) -> Result<u8> {
    let matches = Cli::command().get_matches_from(argv);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let invocation = Invocation::new(matches.subcommand_name().unwrap_or_default(), cli.common, env)?;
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
        Command::Status { ids, json } => return status::run(&invocation, &ids, json).await,
        Command::Bundle { output } => return bundle::run(&invocation, &output).await,
        Command::Merge { reports } => return merge::run(&invocation, &reports).await,
        Command::Report { report } => return report::run(&invocation, &report).await,
        Command::Init(options) => return init::run(&invocation, &options).await,
        Command::Validate { lint } => return validate::run(&invocation, lint).await,
        Command::List { id, json } => return list::run(&invocation, id.as_deref(), json).await,
        Command::Explain => return explain::run(&invocation).await,
        Command::Secret(command) => return secret::run(command, &invocation.env),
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
    workflow::run::run(&invocation, &request).await
}

fn print_json(value: &impl serde::Serialize) -> Result<u8> {
    console::print(&(serde_json::to_string_pretty(value).doing("write JSON")? + "\n"));
    Ok(0)
}
