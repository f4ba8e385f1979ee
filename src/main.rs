//! playgate: plan and apply for Ansible inside CI. docs/development.md has the map of the modules.

mod ansible;
mod bundle;
mod ci;
mod cli;
mod commands;
mod config;
mod container;
mod engine;
mod error;
mod forge;
mod git;
mod lock;
mod model;
mod policy;
mod process;
mod publish;
mod redact;
mod report;
mod results;
mod secrets;
mod select;
mod ssh_wrapper;
mod system;
mod text;
mod workflow;

use std::process::ExitCode;

use error::Doing;
use system::{console, env};

fn main() -> ExitCode {
    let (argv, env): (Vec<_>, env::Env) = (std::env::args_os().collect(), std::env::vars_os().collect());
    if let Some(code) = ssh_wrapper::dispatch(&argv, &env) {
        return code.into();
    }
    let env = system::venv::activated(env);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start");
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(async {
            match container::dispatch(&argv, &env).await {
                Some(code) => Ok(code),
                None => commands::dispatch(argv, env).await,
            }
        });
        // A name lookup that hangs must not keep the job alive.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        let lines: Vec<String> = error.message.split('\n').map(console::inert).collect();
        console::eprint(&format!("error: {}\n", lines.join("\n")));
        error.code
    }))
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_240_229);
    proptest::test_runner::Config { rng_seed, cases: 200, failure_persistence: None, ..Default::default() }
}
