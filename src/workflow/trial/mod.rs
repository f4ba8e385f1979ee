//! `playgate try`: applies an open request to an environment that allows it, and frees that again.

mod admission;
pub mod gate;
mod order;
mod tree;

use std::time::Duration;

use super::invocation::Invocation;
use crate::ansible::Session;
use crate::ci::{Context, Trigger};
use crate::cli::TryOptions;
use crate::config::{Config, Project};
use crate::engine;
use crate::error::{Error, Result};
use crate::forge::hold::{self, Hold, Lapse};
use crate::forge::{Answer, Api};
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Release};
use crate::publish::Reach;
use crate::results::outcome::{Outcomes, Skip};
use crate::select::Schedule;
use crate::text::names;
use admission::refused;
use order::{Order, Wish};

const EXPIRY: Duration = Duration::from_secs(24 * 3600);

/// The environments that the job is about. One that allows no try is refused later, where the request hears of it.
pub fn projects(invocation: &Invocation, config: &Config, options: &TryOptions) -> Result<Vec<Project>> {
    let (order, open) =
        (Order::of(options, invocation.ci.as_ref(), &invocation.env, config), config.open_to_tries());
    Ok(match invocation.flags.env.as_ref().or(order.environment.as_ref()) {
        Some(name) => vec![config.select(Some(name))?],
        None if order.wish == Wish::Sweep && !open.is_empty() => open,
        None => open.into_iter().chain(config.projects()).take(1).collect(),
    })
}

/// A try, or the end of one, that has been admitted.
pub struct Trial<'a> {
    forge: Reach<'a>,
    project: &'a Project,
    environment: &'a str,
    pub kind: RunKind,
    /// The commit to try.
    commit: Option<String>,
    /// The hold to end.
    hold: Option<Hold>,
}

/// `None` if there is nothing to run. `outcomes` then says why.
pub async fn admit<'a>(
    invocation: &'a Invocation,
    config: &Config,
    project: &'a Project,
    options: &TryOptions,
    outcomes: &mut Outcomes,
) -> Result<Option<Trial<'a>>> {
    let forge = invocation.forge(Some(project)).ok_or_else(|| {
        Error::usage("`try` runs in a job of the default branch, where the forge says who asks. On a laptop, use `playgate apply --env NAME`.")
    })?;
    let (ci, environment) = (forge.ci, project.environment.as_deref().unwrap_or_default());
    let order = Order::of(options, Some(ci), &invocation.env, config);
    let open = Vec::from_iter(config.open_to_tries().into_iter().filter_map(|one| one.environment));
    outcomes.intent = None;
    if order.wish == Wish::Nothing {
        return Ok(skip(outcomes, "the comment is no command of playgate's.".into()));
    }
    if let Some(other) = order.environment.as_ref().filter(|name| *name != environment && open.contains(name))
    {
        return Ok(skip(outcomes, format!("this is for the job of `{other}`.")));
    }
    // From here on, a refusal is posted on the request.
    outcomes.intent = order.request.map(|number| RunKind::Try(number).in_mode(Mode::Apply));
    admission::check_job(ci)?;
    admission::check_order(&order, ci, config, project)?;
    // A comment or a variable reaches the job of each environment, so that job's `--env` does not choose.
    let is_typed = (options.free || options.request.is_some()) && invocation.flags.env.is_some();
    if open.len() > 1 && order.environment.is_none() && order.wish != Wish::Sweep && !is_typed {
        return Err(refused(format!("say which environment: {}.", names(open))));
    }
    let mut trial = Trial { forge, project, environment, kind: RunKind::Converge, commit: None, hold: None };
    if order.wish != Wish::Sweep {
        trial.ask(async |api| admission::check_person(api, ci).await).await??;
    }
    if let (Wish::Try, Some(number)) = (order.wish, order.request) {
        if let Some(why) = trial.ask(async |api| admission::outdated(api, ci).await).await? {
            return Err(refused(format!("{why}. Ask again.")));
        }
        admission::check_keys(config, project, &invocation.env)?;
        let commit = trial
            .ask(async |api| admission::commit(api, ci, number, order.commit.as_deref()).await)
            .await??;
        (trial.kind, trial.commit) = (RunKind::Try(number), Some(commit));
        return Ok(Some(trial));
    }
    trial.admit_the_end(&order, outcomes).await
}

fn skip<'a>(outcomes: &mut Outcomes, why: String) -> Option<Trial<'a>> {
    outcomes.skip = Some(Skip { why, fails: false });
    None
}

impl<'a> Trial<'a> {
    async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Api) -> Answer<T>) -> Result<T> {
        self.forge.ask(call).await.map_err(|fault| {
            refused(format!(
                "the forge could not be asked: {}. Check the request's number, that issues are on, and that the token may write issues and comments.",
                self.forge.explain(&fault)
            ))
        })
    }

    async fn admit_the_end(mut self, order: &Order, outcomes: &mut Outcomes) -> Result<Option<Self>> {
        let name = self.environment;
        let Some(hold) = self.ask(async |api| hold::find(api, name).await).await? else {
            return Ok(skip(outcomes, format!("`{name}` is not held.")));
        };
        if order.request.is_some_and(|number| number != hold.request) {
            return Err(refused(format!("{hold}. Ask on that request.")));
        }
        let lapse = self.ask(async |api| hold.lapse(api).await).await?;
        if lapse.is_none() && order.wish == Wish::Sweep {
            return Ok(skip(outcomes, format!("{hold}.")));
        }
        if lapse == Some(Lapse::Merged) {
            self.ask(async |api| hold::free(api, name, hold.request).await).await?;
            outcomes.intent = None;
            return Ok(skip(
                outcomes,
                format!("request {} was merged, so `{name}` is free, and stays as it is.", hold.request),
            ));
        }
        (self.kind, self.hold) = (RunKind::Free(hold.request), Some(hold));
        match self.ask(async |api| admission::outdated(api, self.forge.ci).await).await? {
            Some(why) if order.wish == Wish::Sweep => {
                Ok(skip(outcomes, format!("{why}. A later job frees `{name}`.")))
            }
            Some(why) => Err(refused(format!("{why}. Ask again."))),
            None => Ok(Some(self)),
        }
    }

    /// The job as the decision is to see it, now that whoever started it has been checked.
    pub fn vouched(&self) -> Context {
        Context { trigger: Trigger::Push, ..self.forge.ci.clone() }
    }

    /// Puts the request's files in the place of the default branch's, and holds the environment for it.
    /// `outcomes` gets a skip if there is nothing left to run.
    pub async fn begin(
        &self,
        session: &mut Session,
        schedule: &mut Schedule,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let (RunKind::Try(number), Some(commit)) = (&self.kind, &self.commit) else {
            // With the locks taken first, a try either shows in the hold or applies after us.
            engine::check(session, schedule, &()).await?;
            if self.ask(async |api| hold::find(api, self.environment).await).await? != self.hold {
                outcomes.intent = None;
                skip(outcomes, format!("`{}` was tried or freed in the meantime.", self.environment));
            }
            return Ok(());
        };
        outcomes.source.commit = Some(commit.clone());
        *schedule = tree::schedule(session, schedule, *number, commit).await?;
        outcomes.source.release = Some(Release::from(&schedule.release));
        let (ci, expiry) = (self.forge.ci, self.project.settings.try_expiry.map_or(EXPIRY, |time| time.0));
        let until = jiff::Timestamp::now().saturating_add(expiry).unwrap_or(jiff::Timestamp::MAX);
        let wanted =
            Hold::new(self.environment, *number, commit, ci.actor.as_deref().unwrap_or("someone"), until);
        if let Some(other) = self.ask(async |api| hold::take(api, ci.forge, &wanted).await).await? {
            return Err(refused(format!("{other}. Wait for that, or ask its holder to free it.")));
        }
        outcomes.source.held_until = Some(wanted.end());
        Ok(())
    }

    /// Once the default branch is back.
    pub async fn end(&self) -> Result<()> {
        let RunKind::Free(number) = self.kind else { return Ok(()) };
        self.ask(async |api| hold::free(api, self.environment, number).await).await
    }
}
