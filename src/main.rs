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
mod python;
mod record;
mod redact;
mod report;
mod results;
mod secrets;
mod select;
mod ssh_wrapper;
mod system;
mod text;
mod workflow;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use error::Doing;
use system::{console, env, outlet};

const LAST_WORDS: Duration = Duration::from_secs(2);

fn main() -> ExitCode {
    let (argv, env): (Vec<_>, env::Env) = (std::env::args_os().collect(), std::env::vars_os().collect());
    if let Some(code) = ssh_wrapper::dispatch(&argv, &env) {
        return code.into();
    }
    let env = system::venv::activated(env);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start");
    let code = runtime.map(|runtime| {
        let code = runtime.block_on(run(argv, env));
        // A name lookup that hangs must not keep the job alive.
        runtime.shutdown_background();
        code
    });
    code.unwrap_or_else(complain).into()
}

async fn run(argv: Vec<OsString>, env: env::Env) -> u8 {
    if let Some(code) = container::dispatch(&argv, &env).await {
        return code;
    }
    outlet::detach();
    let code = commands::dispatch(argv, env).await.unwrap_or_else(complain);
    // A job that is told to stop does not wait for a reader of its log.
    let stopped = async {
        if let (false, Ok(signals)) = (code > 128, process::Signals::listen()) {
            signals.nth(0).await;
        }
        tokio::time::sleep(LAST_WORDS).await;
    };
    tokio::select! {
        () = outlet::drained() => code,
        () = stopped => code,
    }
}

fn complain(error: error::Error) -> u8 {
    let lines: Vec<String> = error.message.split('\n').map(console::inert).collect();
    console::eprint(&format!("error: {}\n", lines.join("\n")));
    error.code
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_240_229);
    proptest::test_runner::Config { rng_seed, cases: 200, failure_persistence: None, ..Default::default() }
}
