//! Each command wires the other modules together, and returns the exit code.

mod bundle;
mod doctor;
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

use crate::cli::{Cli, Command, SchemaOf, ansible_flags};
use crate::config::file::Settings;
use crate::error::{Doing, Error, Result};
use crate::model::report::Report;
use crate::system::console;
use crate::system::env::Env;
use crate::workflow;
use crate::workflow::invocation::Invocation;

pub async fn dispatch(argv: Vec<std::ffi::OsString>, env: Env) -> Result<u8> {
    let matches = Cli::command()
        .try_get_matches_from(argv)
        .map_err(|error| Error::usage(ansible_flags::advice(&error).unwrap_or_else(|| error.exit())))?;
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let invocation = Invocation::new(matches.subcommand_name().unwrap_or_default(), cli.common, env)?;
    match cli.command {
        Command::Run(command) => workflow::run(&invocation, &command.into()).await,
        Command::Status { ids, json } => status::run(&invocation, &ids, json).await,
        Command::Bundle { output } => bundle::run(&invocation, &output).await,
        Command::Merge { reports } => merge::run(&invocation, &reports).await,
        Command::Report { report } => report::run(&invocation, &report).await,
        Command::Link { url } => report::link(&invocation, &url).await,
        Command::Doctor { forge } => doctor::run(&invocation, forge).await,
        Command::Init(options) => init::run(&invocation, &options).await,
        Command::Validate { lint } => validate::run(&invocation, lint).await,
        Command::List { id, json } => list::run(&invocation, id.as_deref(), json).await,
        Command::Explain => explain::run(&invocation).await,
        Command::Secret(command) => secret::run(command, &invocation.env),
        Command::Schema { of: SchemaOf::Config } => print_json(&schemars::schema_for!(Settings)),
        Command::Schema { of: SchemaOf::Report } => print_json(&schemars::schema_for!(Report)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "playgate", &mut script);
            console::print(&String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<u8> {
    console::print(&(serde_json::to_string_pretty(value).doing("write JSON")? + "\n"));
    Ok(0)
}
