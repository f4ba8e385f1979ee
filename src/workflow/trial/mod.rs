//! `playgate try`: applies an open request to an environment that allows it, and frees that again.

mod admission;
mod command;
mod tree;

use std::time::Duration;

use super::environment::{Environment, LazySession};
use super::invocation::Invocation;
use super::preconditions::Clearance;
use crate::ci::{Context, Trigger};
use crate::cli::TryOptions;
use crate::config::{Config, Project};
use crate::engine;
use crate::error::{Error, Result};
use crate::forge::try_hold::{self, Lapse, TryHold};
use crate::forge::{Answer, Api};
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Release, Status};
use crate::policy::decision::{self, Asked, refused};
use crate::policy::pipeline::{Options, Pipeline};
use crate::policy::verdict::verdict;
use crate::publish::ForgeClient;
use crate::results::outcome::{Outcomes, Skip};
use crate::select::Schedule;
use crate::text::names;
use command::{TryCommand, Verb};

const EXPIRY: Duration = Duration::from_secs(24 * 3600);

/// The environments that the job is about. One that allows no try is refused later, where the request hears of it.
pub fn projects(invocation: &Invocation, config: &Config, options: &TryOptions) -> Result<Vec<Project>> {
    let (command, open) =
        (TryCommand::of(options, invocation.ci.as_ref(), &invocation.env, config), config.open_to_tries());
    Ok(match invocation.flags.env.as_ref().or(command.environment.as_ref()) {
        Some(name) => vec![config.select(Some(name))?],
        None if command.verb == Verb::Sweep && !open.is_empty() => open,
        None => open.into_iter().chain(config.projects()).take(1).collect(),
    })
}

pub async fn run(
    environment: &Environment<'_>,
    options: &TryOptions,
    lazy: &mut LazySession,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let Environment { invocation, project, .. } = *environment;
    let admitted = invocation.signals()?.unless_stopped(admit(environment, options, outcomes)).await?;
    let Some((trial, action)) = admitted else { return Ok(()) };
    let kind = match &action {
        Action::Try { number, .. } => RunKind::Try(*number),
        Action::Free(hold) => RunKind::Free(hold.request),
    };
    let intent = kind.clone().in_mode(Mode::Apply);
    if options.due {
        outcomes.intent = Some(intent);
        return skip(outcomes, "this is due, and `--due` only looks.".into());
    }
    // Whoever started the job has been checked, so it counts as a push.
    let vouched = Context { trigger: Trigger::Push, ..trial.forge.ci.clone() };
    let (asked, local_ssh) = (Asked::For(intent.clone()), invocation.flags.local_ssh);
    let key = decision::decide(&asked, &[], project, Some(&vouched), &invocation.env, local_ssh)?.key()?;
    outcomes.intent = Some(intent);
    let today = Schedule { kind, ..Schedule::converge(Mode::Apply, project, invocation.filter()?)? };
    let mut pipeline = Pipeline::build(today, &Options::default())?;
    invocation
        .refuse_shards("a try is for a whole environment, so it cannot be sharded. Run it in one job.")?;
    let session = environment.open(lazy)?;
    if let Clearance::Stopped = environment.prepare(session, &mut pipeline.schedule, key, outcomes).await? {
        return Ok(());
    }
    let name = trial.environment;
    match action {
        Action::Try { number, commit } => {
            outcomes.source.commit = Some(commit.clone());
            let requested = tree::schedule(session, &pipeline.schedule, number, &commit).await?;
            outcomes.source.release = Some(Release::from(&requested.release));
            let pipeline = Pipeline::with_hooks(
                pipeline.hooks,
                requested,
                &Options { verify: true, ..Options::default() },
            )?;
            outcomes.source.held_until = Some(trial.hold_environment(number, &commit).await?);
            environment.execute(session, &pipeline, None, outcomes).await
        }
        Action::Free(held) => {
            // With the locks taken first, a try either shows in the hold or applies after us.
            engine::check(session, &pipeline.schedule, &()).await?;
            if trial.ask(async |api| try_hold::find(api, name).await).await?.as_ref() != Some(&held) {
                outcomes.intent = None;
                return skip(outcomes, format!("`{name}` was tried or freed in the meantime."));
            }
            environment.execute(session, &pipeline, None, outcomes).await?;
            if verdict(&environment.rules(), outcomes).status == Status::Passed {
                trial.ask(async |api| try_hold::free(api, name, held.request).await).await?;
            }
            Ok(())
        }
    }
}

/// The environment of a try, and the forge that says who may use it.
struct Trial<'a> {
    forge: ForgeClient<'a>,
    project: &'a Project,
    environment: &'a str,
}

enum Action {
    Try {
        number: u64,
        commit: String,
    },
    /// Put the default branch back, and end this hold.
    Free(TryHold),
}

/// `None` if there is nothing to run. `outcomes` then says why.
async fn admit<'a>(
    environment: &Environment<'a>,
    options: &TryOptions,
    outcomes: &mut Outcomes,
) -> Result<Option<(Trial<'a>, Action)>> {
    let Environment { invocation, config, project, .. } = *environment;
    let forge = invocation.forge(Some(project)).ok_or_else(|| {
        Error::usage("`try` runs in a job of the default branch, where the forge says who asks. On a laptop, use `playgate apply --env NAME`.")
    })?;
    let (ci, environment) = (forge.ci, project.environment.as_deref().unwrap_or_default());
    let command = TryCommand::of(options, Some(ci), &invocation.env, config);
    let open = Vec::from_iter(config.open_to_tries().into_iter().filter_map(|one| one.environment));
    outcomes.intent = None;
    if command.verb == Verb::Nothing {
        return skip(outcomes, "the comment is no command of playgate's.".into());
    }
    if let Some(other) =
        command.environment.as_ref().filter(|name| *name != environment && open.contains(name))
    {
        return skip(outcomes, format!("this is for the job of `{other}`."));
    }
    // From here on, a refusal is posted on the request.
    outcomes.intent = command.request.map(|number| RunKind::Try(number).in_mode(Mode::Apply));
    admission::check_job(ci)?;
    admission::check_command(&command, ci, config, project)?;
    // A comment or a variable reaches the job of each environment, so that job's `--env` does not choose.
    let is_typed = (options.free || options.request.is_some()) && invocation.flags.env.is_some();
    if open.len() > 1 && command.environment.is_none() && command.verb != Verb::Sweep && !is_typed {
        return Err(refused(format!("say which environment: {}.", names(open))));
    }
    let trial = Trial { forge, project, environment };
    if command.verb != Verb::Sweep {
        trial.ask(async |api| admission::check_person(api, ci).await).await??;
    }
    if let (Verb::Try, Some(number)) = (command.verb, command.request) {
        if let Some(why) = trial.ask(async |api| admission::outdated(api, ci).await).await? {
            return Err(refused(format!("{why}. Ask again.")));
        }
        admission::check_keys(config, project, &invocation.env)?;
        let commit = trial
            .ask(async |api| admission::commit(api, ci, number, command.commit.as_deref()).await)
            .await??;
        return Ok(Some((trial, Action::Try { number, commit })));
    }
    Ok(trial.hold_to_end(&command, outcomes).await?.map(|hold| (trial, Action::Free(hold))))
}

fn skip<T: Default>(outcomes: &mut Outcomes, why: String) -> Result<T> {
    outcomes.skip = Some(Skip { why, fails: false });
    Ok(T::default())
}

impl Trial<'_> {
    async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Api) -> Answer<T>) -> Result<T> {
        self.forge.ask(call).await.map_err(|fault| {
            refused(format!(
                "the forge could not be asked: {}. Check the request's number, that issues are on, and that the token may write issues and comments.",
                self.forge.explain(&fault)
            ))
        })
    }

    async fn hold_to_end(&self, command: &TryCommand, outcomes: &mut Outcomes) -> Result<Option<TryHold>> {
        let name = self.environment;
        let Some(hold) = self.ask(async |api| try_hold::find(api, name).await).await? else {
            return skip(outcomes, format!("`{name}` is not held."));
        };
        if command.request.is_some_and(|number| number != hold.request) {
            return Err(refused(format!("{hold}. Ask on that request.")));
        }
        let lapse = self.ask(async |api| hold.lapse(api).await).await?;
        if lapse.is_none() && command.verb == Verb::Sweep {
            return skip(outcomes, format!("{hold}."));
        }
        if lapse == Some(Lapse::Merged) {
            self.ask(async |api| try_hold::free(api, name, hold.request).await).await?;
            outcomes.intent = None;
            return skip(
                outcomes,
                format!("request {} was merged, so `{name}` is free, and stays as it is.", hold.request),
            );
        }
        match self.ask(async |api| admission::outdated(api, self.forge.ci).await).await? {
            Some(why) if command.verb == Verb::Sweep => {
                skip(outcomes, format!("{why}. A later job frees `{name}`."))
            }
            Some(why) => Err(refused(format!("{why}. Ask again."))),
            None => Ok(Some(hold)),
        }
    }

    /// Holds the environment for the request. Returns until when.
    async fn hold_environment(&self, number: u64, commit: &str) -> Result<String> {
        let (ci, expiry) = (self.forge.ci, self.project.settings.try_expiry.map_or(EXPIRY, |time| time.0));
        let until = jiff::Timestamp::now().saturating_add(expiry).unwrap_or(jiff::Timestamp::MAX);
        let wanted =
            TryHold::new(self.environment, number, commit, ci.actor.as_deref().unwrap_or("someone"), until);
        match self.ask(async |api| try_hold::take(api, ci.forge, &wanted).await).await? {
            Some(other) => Err(refused(format!("{other}. Wait for that, or ask its holder to free it."))),
            None => Ok(wanted.end()),
        }
    }
}
