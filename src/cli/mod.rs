//! The command line. Scripts are written against it: add, never rename or remove.

pub mod ansible_flags;
mod request;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::model::report::Forge;
pub use request::{Request, Workflow};

const EXIT_CODES: &str = "\
Exit codes:
  0      passed, or skipped
  1      the gate failed
  2      wrong usage or configuration; nothing ran
  3      could not or may not run
  4      changes are pending (drift, plan --detailed-exitcode)
  128+n  ended by signal n";

/// Plan and apply for Ansible inside GitLab CI and GitHub Actions.
#[derive(Parser)]
#[command(name = "playgate", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The config file [default: playgate.yml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Change to this folder first
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// One of the config's environments
    #[arg(long, global = true, value_name = "NAME")]
    pub env: Option<String>,
    /// Where the report files go
    #[arg(long, global = true, value_name = "DIR", default_value = "playgate-out")]
    pub out: PathBuf,
    /// Only these hosts, as an Ansible pattern
    #[arg(short, long, global = true, value_name = "PATTERN")]
    pub limit: Option<String>,
    /// Only tasks with these tags
    #[arg(short, long, global = true)]
    pub tags: Vec<String>,
    /// No tasks with these tags
    #[arg(long, global = true, value_name = "TAGS")]
    pub skip_tags: Vec<String>,
    /// Post nothing to the forge
    #[arg(long, global = true)]
    pub no_comment: bool,
    /// Keep a comment apart from those of jobs that look the same, as in a matrix
    #[arg(long, global = true, value_name = "TEXT")]
    pub comment_key: Option<String>,
    /// Take this share of the hosts, for `merge` to join [default: as GitLab's `parallel:` says]
    #[arg(long, global = true, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    /// Apply during a freeze; the reason goes into the report
    #[arg(long, global = true, value_name = "REASON")]
    pub override_freeze: Option<String>,
    /// Use your own SSH keys and agent, as on a laptop
    #[arg(long, global = true)]
    pub local_ssh: bool,
    /// Show more of Ansible's output, up to -vvvv. It is masked like the rest
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Ask for the become password on the terminal
    #[arg(short = 'K', long, global = true)]
    pub ask_become_pass: bool,
    /// Ask for the vault password on the terminal
    #[arg(short = 'J', long, global = true, alias = "ask-vault-password")]
    pub ask_vault_pass: bool,
}

/// What makes a run differ from the config. A plan with any of them is never a reviewed plan.
#[derive(Args, Default)]
pub struct Overrides {
    /// Extra variables, as for ansible-playbook: NAME=VALUE, YAML, JSON or @FILE
    #[arg(short = 'e', long, value_name = "VARS")]
    pub extra_vars: Vec<String>,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args, Default)]
pub struct Selection {
    /// This inventory, in place of all that the config names
    #[arg(short, long, value_name = "SOURCE")]
    pub inventory: Vec<String>,
    /// Leave out the playbooks and tasks before this task
    #[arg(long, value_name = "NAME")]
    pub start_at_task: Option<String>,
}

#[derive(Subcommand)]
pub enum RunCommand {
    /// Plan, apply, check for drift or skip, as the CI environment calls for
    Ci {
        #[command(flatten)]
        plan: PlanOptions,
        #[command(flatten)]
        apply: ApplyOptions,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Show what an apply would change
    Plan {
        /// Part of the converge set [default: all of it]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Exit 4 if changes are pending
        #[arg(long)]
        detailed_exitcode: bool,
        #[command(flatten)]
        options: PlanOptions,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Run the converge set for real
    Apply {
        /// Part of the converge set [default: all of it]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Keep this record of the hosts current. With `scope: affected`, it says which hosts are due
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
        #[command(flatten)]
        options: ApplyOptions,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Run one named playbook
    Run {
        id: String,
        /// An input, or @FILE for a YAML or JSON file of them
        #[arg(short = 'e', long = "input", alias = "extra-vars", value_name = "NAME=VALUE")]
        inputs: Vec<String>,
        /// Only show what it would change
        #[arg(long)]
        plan: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Plan, exit 4 if anything would change, and keep an issue about it
    Drift {
        /// Part of the converge set [default: all of it]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Note what the hosts answer in a check run, for plans that need no key
    Record {
        /// Part of the converge set [default: all of it]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// A .json.gz. If it exists, hosts that fail or are left out keep their entries
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Run the playbooks whose `on:` names an event
    Trigger {
        event: String,
        /// A JSON object whose keys become variables; `-` for standard input
        #[arg(long, value_name = "FILE")]
        payload: Option<PathBuf>,
        /// Only show what they would change
        #[arg(long)]
        plan: bool,
    },
    /// Apply an open request to an environment that has `allow_try`, from a job of the default branch
    Try(TryOptions),
    /// Apply the release before this one
    Rollback {
        /// [default: the converge set's playbooks with `release_marker`]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// A version that `status` shows, a tag, a commit or a bundle's digest
        #[arg(long, value_name = "RELEASE")]
        to: Option<String>,
        /// Only show what it would change
        #[arg(long)]
        plan: bool,
    },
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Run(RunCommand),
    /// Show which release is on which host, and exit 1 unless they agree
    Status {
        /// [default: every playbook with `release_marker`]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Pack the project and its requirements, and print the SHA-256
    Bundle {
        /// A .tar.gz or a .zip
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Join the reports of a run's shards, then gate and publish once
    Merge {
        /// report.json files, or folders that hold them
        #[arg(value_name = "REPORT", required = true)]
        reports: Vec<PathBuf>,
    },
    /// Render and publish a stored report
    Report { report: PathBuf },
    /// Point this job's comment at its report, once that has been uploaded
    Link { url: String },
    /// Say why a pipeline will not work, and what to do. It changes nothing
    Doctor {
        /// [default: as the job or the repository's remote says]
        #[arg(long)]
        forge: Option<Forge>,
    },
    /// Write playgate.yml and the CI files for this repository
    Init(InitOptions),
    /// Check the config, paths, groups, host keys, templates and playbook syntax
    Validate {
        /// Run ansible-lint on the playbooks too
        #[arg(long)]
        lint: bool,
    },
    /// Show playbooks, runbooks, groups, hosts and tags
    List {
        /// Only this playbook
        id: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say what `ci` would do here, and why
    Explain,
    /// Make age keys, and encrypt and decrypt values
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Print a JSON Schema
    Schema {
        #[arg(default_value = "config")]
        of: SchemaOf,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
pub struct PlanOptions {
    /// Plan the merge base too, to tell this request's changes from old drift
    #[arg(long)]
    pub against_base: bool,
    /// Run the tasks for real in a view of each host that is thrown away, for true diffs. Needs root there
    #[arg(long)]
    pub rehearse: bool,
    /// Plan only the playbooks and hosts that the changed files can reach
    #[arg(long)]
    pub affected: bool,
    /// Plan one host of each class with the same groups and variables
    #[arg(long)]
    pub sample: bool,
    /// What the request will be merged into [default: as the forge says, else origin/HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Plan the change since the base from this record of the hosts, and contact none
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rehearse", "against_base"])]
    pub record: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct ApplyOptions {
    /// Hold the apply against this plan's report.json, in place of the request's comment
    #[arg(long, value_name = "REPORT")]
    pub reviewed: Option<PathBuf>,
    /// Converge every playbook and host, also with `scope: affected`
    #[arg(long)]
    pub all: bool,
    /// Plan again afterwards, and fail if a task would change again
    #[arg(long)]
    pub verify: bool,
}

#[derive(Args)]
pub struct TryOptions {
    /// [default: as the comment or PLAYGATE_TRY says; a job that nobody started frees what is due]
    #[arg(value_name = "NUMBER")]
    pub request: Option<u64>,
    /// Refuse unless this is the request's last commit
    #[arg(long, value_name = "SHA", requires = "request")]
    pub commit: Option<String>,
    /// End the environment's hold, and put the default branch back
    #[arg(long, conflicts_with = "request")]
    pub free: bool,
    /// Change nothing, and give the output `mode` the value `apply` if a hold has run out
    #[arg(long, conflicts_with_all = ["request", "free"])]
    pub due: bool,
}

#[derive(Default, Args)]
pub struct InitOptions {
    /// [default: as the repository's CI files or its remote suggest]
    #[arg(long)]
    pub forge: Option<Forge>,
    /// GitLab: a job image that has playgate and Ansible
    #[arg(long, value_name = "IMAGE")]
    pub image: Option<String>,
    /// GitHub: where playgate's action is published
    #[arg(long, value_name = "OWNER/REPO@REF")]
    pub action: Option<String>,
    /// The wheel that the jobs install: its address, or a file to copy into the repository
    #[arg(long, value_name = "URL|FILE", conflicts_with_all = ["image", "action", "vendor"])]
    pub wheel: Option<String>,
    /// Copy this binary into the repository, for the jobs to run
    #[arg(long)]
    pub vendor: bool,
    /// A label (GitHub) or tag (GitLab) of the runners that can reach the hosts
    #[arg(long = "runner", value_name = "LABEL", value_delimiter = ',')]
    pub runners: Vec<String>,
    /// Ask the inventory's hosts for their keys, and write them to known_hosts
    #[arg(long)]
    pub scan_host_keys: bool,
    /// Bring the CI files that playgate wrote up to date with this release and the config, and keep your own edits
    #[arg(long, conflicts_with_all = ["image", "action", "wheel", "vendor", "runners", "scan_host_keys"])]
    pub update: bool,
}

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Print a new identity, for PLAYGATE_AGE_KEY
    Keygen {
        /// Write it to this new file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Encrypt a file or standard input
    Encrypt {
        file: Option<PathBuf>,
        /// A public key, age1… [default: that of PLAYGATE_AGE_KEY]
        #[arg(short, long = "recipient", value_name = "KEY")]
        recipients: Vec<String>,
        /// Write text, not binary
        #[arg(short, long)]
        armor: bool,
        /// [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Decrypt a file or standard input
    Decrypt {
        file: Option<PathBuf>,
        /// An identity file [default: the identity in PLAYGATE_AGE_KEY]
        #[arg(short, long, value_name = "FILE")]
        identity: Option<PathBuf>,
        /// [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    /// playgate.yml
    Config,
    /// report.json
    Report,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, total)| index.trim().parse().ok().zip(total.trim().parse().ok()));
    numbers.filter(|&(index, total)| (1..=total).contains(&index)).ok_or("write it as `2/5`, counting from 1")
}
