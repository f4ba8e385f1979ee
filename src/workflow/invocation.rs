//! What every command starts from: the flags, the environment and the CI context.

use std::cell::OnceCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::form;
use crate::ansible::{InspectMode, Log, Passwords, Session, Trust};
use crate::ci::Context;
use crate::ci::remote::{self, Remote};
use crate::cli::Common;
use crate::config::{self, Config, Project, values};
use crate::engine;
use crate::error::{Doing, Error, Result};
use crate::model::report::{Forge, Report};
use crate::policy::decision::{self, Asked, Decision};
use crate::policy::exposure::Exposure;
use crate::policy::keys::Key;
use crate::process::{Signals, Supervisor};
use crate::publish::{ForgeClient, Publisher, Push};
use crate::secrets;
use crate::select::{CliFilter, Schedule, Surveyed};
use crate::system::console::Console;
use crate::system::env::Env;
use crate::text::fingerprint;

pub const CONFIG: &str = "playgate.yml";
/// The time-out for the forge after a cancel, when the job has seconds left to live.
const TIMEOUT_AFTER_CANCEL: Duration = Duration::from_secs(4);

/// The time kept before the job's deadline for the report, the comment and the upload of the artifacts.
const TIME_TO_REPORT: Duration = Duration::from_secs(90);

pub struct Invocation {
    /// The command as it was typed, such as `ci`.
    pub command: String,
    pub flags: Common,
    pub env: Env,
    pub ci: Option<Context>,
    pub console: Console,
    pub cwd: PathBuf,
    pub id: String,
    passwords: Passwords,
    heartbeat: Duration,
    timeout: Duration,
    /// Caught only once they are needed: a command that waits on stdin must die of Ctrl-C as usual.
    signals: OnceCell<Signals>,
    pub push: Push,
    /// Whether the forge says that the repository is public, where the job itself is not told.
    public: OnceCell<bool>,
}

/// Reads a file up to one byte past the limit for YAML, which is enough to refuse it.
pub fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(config::yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The top of the git checkout that holds `dir`, or `dir` itself.
pub fn repository(dir: &Path) -> &Path {
    dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir)
}

impl Invocation {
    pub fn new(command: &str, mut flags: Common, env: Env) -> Result<Self> {
        if command == "run" {
            form::fill_in(&mut flags, &env)?;
        }
        if let Some(dir) = &flags.directory {
            std::env::set_current_dir(dir).map_err(|cause| {
                Error::usage(format!("`-C {}`: {cause}. Name a folder that exists.", dir.display()))
            })?;
        }
        // GitHub documents that the payload may be empty.
        let payload = env
            .get(if env.has("GITLAB_CI") { "TRIGGER_PAYLOAD" } else { "GITHUB_EVENT_PATH" })
            .and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        let ci = Context::detect(&env, &payload.unwrap_or_default());
        let time = |name: &str, default| match env.owned(name) {
            Some(text) => values::Duration::try_from(text)
                .map(|time| time.0)
                .map_err(|why| Error::usage(format!("`{name}`: {why}."))),
            None => Ok(Duration::from_secs(default)),
        };
        Ok(Self {
            console: Console::new(&env, ci.as_ref().map(|ci| ci.forge)),
            cwd: std::env::current_dir().doing("find the current folder")?,
            id: fingerprint([format!(
                "{:?}",
                std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), jiff::Timestamp::now())
            )]),
            passwords: Passwords {
                typed_become: secrets::ask(flags.ask_become_pass, "BECOME password", "become_password")?,
                typed_vault: secrets::ask(flags.ask_vault_pass, "Vault password", "vault_password")?,
                ..Passwords::default()
            },
            heartbeat: time("PLAYGATE_HEARTBEAT", 30)?,
            timeout: time("PLAYGATE_FORGE_TIMEOUT", 60)?,
            signals: OnceCell::new(),
            push: Push::default(),
            public: OnceCell::new(),
            command: command.into(),
            flags,
            env,
            ci,
        })
    }

    pub fn signals(&self) -> Result<&Signals> {
        match self.signals.get() {
            Some(signals) => Ok(signals),
            None => Signals::listen().map(|signals| self.signals.get_or_init(|| signals)),
        }
    }

    /// The config's name, folder and content. With no file at the default place, it is empty.
    pub fn config_file(&self) -> Result<(String, PathBuf, Vec<u8>)> {
        let path = self.flags.config.as_deref().unwrap_or(Path::new(CONFIG));
        let name = path.to_string_lossy().into_owned();
        let bytes = match read_bounded(path) {
            Err(cause) if self.flags.config.is_some() || cause.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::usage(format!(
                    "could not read {name}: {cause}. Check the path, or run `playgate init`."
                )));
            }
            // Ignoring it would run site.yml with no key, gate or limits.
            Err(_) if Path::new("playgate.yaml").exists() => {
                return Err(Error::usage(
                    "found playgate.yaml, but the file is called playgate.yml. Rename it, or pass `--config`.",
                ));
            }
            read => read.unwrap_or_default(),
        };
        let root = self.cwd.join(path).parent().unwrap_or(&self.cwd).canonicalize();
        Ok((name, root.doing("find the config's folder")?, bytes))
    }

    pub fn has_config(&self) -> bool {
        self.flags.config.is_some() || Path::new(CONFIG).exists()
    }

    pub fn config(&self) -> Result<Config> {
        let (name, root, bytes) = self.config_file()?;
        Config::parse(&name, root, &bytes).map(|config| self.in_its_repository(config))
    }

    pub fn in_its_repository(&self, mut config: Config) -> Config {
        let named = self.ci.as_ref().and_then(|ci| ci.default_branch.clone());
        config.default_branch = named.or_else(|| Some(remote::default_branch(repository(&self.cwd))));
        config
    }

    /// For commands that only look: the environment that `--env` names, or all of them.
    pub fn projects(&self, config: &Config) -> Result<Vec<Project>> {
        match self.flags.env.as_deref() {
            Some(name) => Ok(vec![config.select(Some(name))?]),
            None => Ok(config.projects()),
        }
    }

    /// `ids` are the playbooks on the command line.
    pub fn decide(&self, asked: &Asked, ids: &[String], project: &Project) -> Result<Decision> {
        decision::decide(asked, ids, project, self.ci.as_ref(), &self.env, self.flags.local_ssh)
    }

    pub fn filter(&self) -> Result<CliFilter> {
        // Ansible runs in the config's folder, which need not be this one.
        let limit = self.flags.limit.as_ref().map(|limit| match limit.strip_prefix('@') {
            Some(file) => format!("@{}", self.cwd.join(file).display()),
            None => limit.clone(),
        });
        CliFilter::new(limit.as_deref(), &self.flags.tags, &self.flags.skip_tags)
    }

    pub fn shard(&self) -> Option<(usize, usize)> {
        self.flags.shard.or(self.ci.as_ref().and_then(|ci| ci.shard))
    }

    /// Fails with `why` if this job is a shard.
    pub fn refuse_shards(&self, why: &str) -> Result<()> {
        self.shard().map_or(Ok(()), |_| Err(Error::usage(why)))
    }

    pub fn out(&self) -> PathBuf {
        self.cwd.join(&self.flags.out)
    }

    /// Asks the forge whether the repository is public, where the job is not told, as in a schedule on GitHub.
    pub async fn ask_who_can_read(&self) {
        if let Some(forge) = self.forge(None).filter(|forge| forge.ci.public.is_none()) {
            let repository = forge.ask(async |api| api.read("").await).await.unwrap_or_default();
            self.public.get_or_init(|| repository["private"] != true);
        }
    }

    pub fn may_be_public(&self) -> bool {
        self.ci.as_ref().is_some_and(|ci| ci.public.or(self.public.get().copied()) != Some(false))
    }

    /// A job that GitLab kills at its time limit keeps no artifact, so the run is cancelled a little before that.
    pub fn stop_before_the_deadline(&self) {
        let left =
            |ci: &Context| Duration::try_from(ci.deadline?.duration_since(jiff::Timestamp::now())).ok();
        let Some((left, console)) = self.ci.as_ref().and_then(left).map(|left| (left, self.console)) else {
            return;
        };
        tokio::spawn(async move {
            tokio::time::sleep(left - TIME_TO_REPORT.min(left / 4)).await;
            console.warn("the job is about to reach its time limit, so playgate stops and writes its report. Raise the job's `timeout`.");
            let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TERM);
        });
    }

    /// Starts a session, which the caller must end with `supervisor.finish()`.
    pub fn session(&self, config: &Config, project: &Project) -> Result<Session> {
        let withheld = config.secret_variables();
        let exposure = Exposure::new(&project.report, self.may_be_public());
        let redactor = secrets::redactor(&self.env, &[withheld.clone(), project.credentials()].concat());
        let mut log = Log::new(self.console, redactor, exposure, &self.id);
        (log.heartbeat, log.repository) = (self.heartbeat, repository(&project.root).into());
        let supervisor = Supervisor::start(&self.env, self.signals()?)?;
        let mut session = Session::new(supervisor, log, &self.env, withheld, self.out());
        if let Some(ci) = &self.ci {
            session.trust = if ci.request().is_some() { Trust::Pinned } else { Trust::Nothing };
        }
        (session.passwords, session.verbosity) = (self.passwords.clone(), self.flags.verbose);
        Ok(session)
    }

    /// Readies a session for commands that contact hosts.
    pub async fn connect(&self, session: &mut Session, schedule: &Schedule, key: Option<&Key>) -> Result<()> {
        let project = &schedule.project;
        let image = schedule.units.iter().find_map(|unit| project.image(&unit.playbook));
        if let Some(image) = image.filter(|_| self.flags.local_ssh && project.ssh().is_some()) {
            return Err(Error::usage(format!(
                "your own SSH keys do not reach into the image `{image}`. Leave out `--local-ssh`, and set the key's variable."
            )));
        }
        session.prepare(project).await?;
        session.load_credentials(project, key)
    }

    /// Readies a session for commands that contact no host, and may lack the secrets.
    pub async fn prepare_keyless(&self, session: &mut Session, project: &Project) -> Result<()> {
        session.prepare(project).await?;
        let _ = session.unlock_vault(project);
        Ok(())
    }

    /// Surveys without running anything, and without a word in the log.
    pub async fn look(
        &self,
        session: &mut Session,
        schedule: &Schedule,
        endpoints: bool,
    ) -> Result<(Schedule, Vec<Surveyed>)> {
        session.log.quiet = true;
        self.prepare_keyless(session, &schedule.project).await?;
        let inspect = if endpoints { InspectMode::LookAtEndpoints } else { InspectMode::Look };
        engine::look(session, schedule, inspect).await
    }

    pub fn forge(&self, project: Option<&Project>) -> Option<ForgeClient<'_>> {
        let author = project.and_then(|project| project.report.author.clone());
        Some(ForgeClient { author, ..self.forge_client(self.ci.as_ref()?, &self.env) })
    }

    /// What stands for a job's context and variables on a laptop. `forge` is for a remote that does not tell.
    pub fn remote(&self, forge: Option<Forge>) -> Option<(Context, Env)> {
        let repository = repository(&self.cwd);
        let forge = forge.or_else(|| remote::forge(repository))?;
        Some(Remote::of(repository)?.context(forge, &remote::default_branch(repository), &self.env))
    }

    pub fn forge_client<'a>(&'a self, ci: &'a Context, env: &'a Env) -> ForgeClient<'a> {
        let cancelled = self.signals.get().is_some_and(|signals| signals.first().is_some());
        let timeout = if cancelled { self.timeout.min(TIMEOUT_AFTER_CANCEL) } else { self.timeout };
        ForgeClient { ci, env, author: None, timeout, push: &self.push }
    }

    /// Posts the report on the forge, unless a further signal comes.
    pub async fn post(
        &self,
        publisher: &Publisher,
        report: &Report,
        project: Option<&Project>,
    ) -> Result<()> {
        let signals = self.signals()?;
        if report.run.shard.is_some() {
            self.console.say("This is one shard. `playgate merge` gates and comments for all.", None);
            return Ok(());
        }
        if let Some(forge) = self.forge(project).filter(|_| !self.flags.no_comment && signals.count() < 2) {
            tokio::select! {
                () = publisher.tell_the_forge(report, &forge) => {}
                _ = signals.nth(signals.count()) => {}
            }
        }
        Ok(())
    }
}
