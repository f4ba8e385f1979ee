//! Keeps a job of an old commit from undoing a newer one, and a merge from going unapplied behind a green job.

use super::invocation::Invocation;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::forge::{self, Answer, Api, Fault, Pipeline};
use crate::git::Git;
use crate::model::commit::Commit;
use crate::model::intent::RunKind;
use crate::model::report::Mode;
use crate::policy::decision::refused;
use crate::publish::ForgeClient;
use crate::select::Schedule;
use crate::text::short_commit;

/// The most newer commits to ask the forge about. A job that is further behind is refused.
const MAX_NEWER: usize = 20;
const WAY_BACK: &str = "To go back on purpose, use `playgate rollback`.";

/// Passes if the job may apply its commit. `Error::needless` says that a newer pipeline does.
pub async fn check(
    invocation: &Invocation,
    config: &Config,
    schedule: &Schedule,
    git: Option<Git<'_>>,
) -> Result<()> {
    // A rollback goes back on purpose, and a try applies another commit than its job's.
    let guarded = schedule.mode == Mode::Apply
        && !matches!(schedule.kind, RunKind::Rollback | RunKind::Try(_))
        && schedule.units.iter().any(|unit| unit.playbook.converge);
    let Some(forge) = invocation.forge(Some(&schedule.project)).filter(|_| guarded) else { return Ok(()) };
    let (ci, project) = (forge.ci, &schedule.project);
    let Some(commit) = ci.commit.as_deref() else { return Ok(()) };
    let deployed = config.deployed(ci.default_branch.as_deref().unwrap_or_default());
    let is_deployed = deployed.iter().any(|one| one.environment == project.environment);
    let applied = project.branch(ci.default_branch.as_deref()).filter(|_| is_deployed);
    let mut job = Job { forge, git, commit };
    // With neither, this checkout is the only copy there is.
    if ci.api_url.is_none() && !job.has_a_remote().await? {
        return Ok(());
    }
    if let Some(branch) = &ci.branch {
        job.is_the_newest_of(branch).await.map_err(|error| match schedule.kind {
            RunKind::Runbook(_) | RunKind::Event(_) if error.is_needless() => refused(error.message),
            _ => error,
        })?;
    }
    match applied.filter(|applied| ci.branch.as_deref() != Some(applied)) {
        Some(applied) => job.has_all_of(applied).await,
        None => Ok(()),
    }
}

struct Job<'a> {
    forge: ForgeClient<'a>,
    git: Option<Git<'a>>,
    commit: &'a str,
}

/// What becomes of the commits that came after the job's.
enum Newer {
    /// This commit's pipeline has applied the branch, or will.
    Applied(String),
    /// This commit's pipeline may have changed hosts, and will not finish by itself.
    Stalled(String),
    /// None of them has a pipeline, so nobody else applies the job's commit.
    Unattended,
    Unknown,
}

impl Job<'_> {
    async fn is_the_newest_of(&mut self, branch: &str) -> Result<()> {
        let head = self.head(branch).await?;
        if head.id == self.commit {
            return Ok(());
        }
        let behind = format!("`{}` is no longer the head of `{branch}`", short_commit(self.commit));
        let commits = self.newer(&head).await?;
        match self.fate(branch, &head, commits.as_deref()).await {
            Newer::Unattended => Ok(()),
            Newer::Applied(id) => {
                Err(Error::needless(format!("{behind}. The pipeline of `{}` applies it.", short_commit(&id))))
            }
            Newer::Stalled(id) => Err(refused(format!(
                "{behind}, and the pipeline of `{}` has not applied it. Run that pipeline's job, or start a new pipeline on `{branch}`. {WAY_BACK}",
                short_commit(&id)
            ))),
            Newer::Unknown => Err(refused(format!(
                "{behind}, and no later pipeline is known to apply it. Start a new pipeline on `{branch}`. {WAY_BACK}"
            ))),
        }
    }

    /// Refuses a job of a tag or of another branch, unless its commit has all of the branch that applies.
    async fn has_all_of(&mut self, branch: &str) -> Result<()> {
        let head = self.head(branch).await?;
        let commits = if head.id == self.commit { Some(Vec::new()) } else { self.newer(&head).await? };
        if commits.as_ref().is_some_and(Vec::is_empty)
            || matches!(self.fate(branch, &head, commits.as_deref()).await, Newer::Unattended)
        {
            return Ok(());
        }
        Err(refused(format!(
            "`{}` is not known to hold all of `{branch}`, from which these hosts are applied. Merge `{branch}` into it, or set `branch` in the config. {WAY_BACK}",
            short_commit(self.commit)
        )))
    }

    async fn has_a_remote(&mut self) -> Result<bool> {
        match &mut self.git {
            Some(git) => git.has_a_remote().await,
            None => Ok(false),
        }
    }

    /// Asks the forge with each token that the job has, since the one for comments may have expired.
    async fn ask<T>(&self, call: impl AsyncFn(&dyn Api) -> Answer<T>) -> Answer<T> {
        let (mut env, mut answer) = (self.forge.env.clone(), self.forge.ask(&call).await);
        for variable in forge::token_variables(self.forge.ci.forge) {
            if env.has(variable) && answer.as_ref().is_err_and(Fault::is_refusal) {
                env.retain(|name| name != variable);
                let next = ForgeClient { env: &env, author: None, ..self.forge }.ask(&call).await;
                answer = next.or(answer);
            }
        }
        answer
    }

    async fn head(&mut self, branch: &str) -> Result<Commit> {
        let fault = match self.ask(async |api| api.branch_head(branch).await).await {
            Ok(head) => return Ok(head),
            Err(fault) => self.forge.explain(&fault),
        };
        let fetched = match &mut self.git {
            Some(git) => git.fetch_head(branch).await?,
            None => None,
        };
        fetched.ok_or_else(|| {
            refused(format!(
                "neither the forge nor git would say whether `{}` is still the head of `{branch}`, so this apply might undo a newer one: {fault}. Check the token, and run the job again.",
                short_commit(self.commit)
            ))
        })
    }

    /// The commits that `head` has and the job's commit lacks, oldest first.
    async fn newer(&mut self, head: &Commit) -> Result<Option<Vec<Commit>>> {
        if head.parents == [self.commit] {
            return Ok(Some(vec![head.clone()]));
        }
        match (self.ask(async |api| api.commits_between(self.commit, &head.id).await).await, &mut self.git) {
            (Err(_), Some(git)) => {
                git.fetch_history(&head.id).await?;
                git.commits_between(self.commit, &head.id).await
            }
            (listed, _) => Ok(listed.ok()),
        }
    }

    async fn fate(&self, branch: &str, head: &Commit, commits: Option<&[Commit]>) -> Newer {
        // After a forced push, the job's commit may be no part of the branch at all.
        let follows =
            |all: &&[Commit]| all.iter().any(|one| one.parents.iter().any(|parent| parent == self.commit));
        let known = commits.filter(follows).filter(|all| all.len() <= MAX_NEWER);
        let ci = self.forge.ci;
        let by_the_forge = async |api: &dyn Api| {
            let earlier = known.into_iter().flatten().rev().filter(|one| one.id != head.id);
            for commit in [head].into_iter().chain(earlier) {
                let pipelines = api.pipelines(branch, &commit.id, &ci.counterpart).await?;
                if pipelines.contains(&Pipeline::Applies) {
                    return Ok(Some(Newer::Applied(commit.id.clone())));
                } else if pipelines.contains(&Pipeline::Stalled) {
                    return Ok(Some(Newer::Stalled(commit.id.clone())));
                }
            }
            // A forge that does not list this job's own pipeline says nothing by listing no other.
            let is_telling = !api.pipelines(branch, self.commit, &ci.counterpart).await?.is_empty();
            Ok(is_telling.then(|| if known.is_some() { Newer::Unattended } else { Newer::Unknown }))
        };
        let answer = self.ask(by_the_forge).await;
        // Someone may have applied those by hand, unless this is the first attempt of the push's own job.
        let is_fresh = !ci.manual && !ci.repeated;
        match answer {
            Ok(Some(newer)) => newer,
            _ if !head.asks_for_no_pipeline() => Newer::Applied(head.id.clone()),
            _ if is_fresh && known.is_some_and(|all| all.iter().all(Commit::asks_for_no_pipeline)) => {
                Newer::Unattended
            }
            _ => Newer::Unknown,
        }
    }
}
