//! What a change is measured against: the commit before it, and the rules that held there.

use std::path::Path;

use super::invocation::{self, Invocation};
use crate::ci::Trigger;
use crate::cli::{Request, Workflow};
use crate::config::{Config, Project};
use crate::error::Result;
use crate::git::Git;
use crate::model::intent::{Intent, RunKind};
use crate::model::report::Mode;
use crate::policy::decision::{Asked, refused};
use crate::policy::stricter;
use crate::process::Supervisor;
use crate::select::Base;
use crate::text::short_commit;

#[derive(Default)]
pub struct Baseline {
    /// The request's base, or the branch's head before the push.
    pub commit: Option<String>,
    /// The commit's config, if it has one that can be understood.
    config: Option<Config>,
    /// Why its config could not be read.
    unread: Option<String>,
}

/// The base of the request, or the one that `--base` names.
pub fn of_request(invocation: &Invocation, asked: &Request) -> Option<Base> {
    let request = invocation.ci.as_ref().and_then(|ci| ci.request());
    let named = request.and_then(|request| match (request.base.clone()?, request.merged_head.clone()) {
        (named, Some(head)) => Some(Base::BeforeMerge { named, head }),
        (named, None) => Some(Base::Commit(named)),
    });
    asked.plan.base.clone().map(Base::Reference).or(named)
}

impl Baseline {
    pub async fn read(invocation: &Invocation, request: &Request, config: &Config) -> Result<Self> {
        let judges_a_change = matches!(request.workflow, Workflow::Playbooks)
            && match &request.asked {
                Asked::Ci => invocation
                    .ci
                    .as_ref()
                    .is_some_and(|ci| ci.trigger == Trigger::Push || ci.request().is_some()),
                Asked::For(Intent { kind, .. }) => *kind == RunKind::Converge,
            };
        if !judges_a_change || (invocation.ci.is_none() && request.plan.base.is_none()) {
            return Ok(Self::default());
        }
        let repository = invocation::repository(&config.root);
        let file = config.root.join(Path::new(&config.name).file_name().unwrap_or_default());
        let path = file.strip_prefix(repository).unwrap_or(&file).to_string_lossy();
        let mut supervisor = Supervisor::start(&invocation.env, invocation.signals()?)?;
        let found = match Git::at(repository.into(), &mut supervisor, &invocation.env) {
            Ok(mut git) => from_git(invocation, request, &mut git, &path).await,
            Err(error) => Err(error),
        };
        supervisor.finish().await;
        let (commit, in_clone) = match found {
            Err(error) if error.is_cancel() => return Err(error),
            Err(_) => (named(invocation), None),
            Ok(found) => found,
        };
        let Some(id) = &commit else { return Ok(Self::default()) };
        let bytes = match (in_clone, invocation.forge(None)) {
            (Some(bytes), _) => Ok(bytes),
            (None, Some(forge)) => {
                forge.ask(async |api| api.file(id, &path).await).await.map_err(|fault| forge.explain(&fault))
            }
            (None, None) => Err("it is not in this clone".into()),
        };
        // A mistake elsewhere in that file must not cost its rules.
        let parse = |bytes: &Vec<u8>| Config::salvage(&config.name, config.root.clone(), bytes).0;
        let earlier = bytes.as_ref().ok().and_then(|bytes| parse(bytes.as_ref()?));
        Ok(Self { commit, config: earlier, unread: bytes.err() })
    }

    /// Makes the project's rules as strict as the base's. Returns those that were not.
    pub fn tighten(&self, invocation: &Invocation, config: &Config, project: &mut Project) -> Vec<String> {
        let default_branch = invocation.ci.as_ref().and_then(|ci| ci.default_branch.as_deref());
        self.config.iter().flat_map(|base| stricter::tighten(project, config, base, default_branch)).collect()
    }

    /// If the base's rules could not be read, refuses an automatic apply, and gives any other run a warning.
    pub fn check(&self, invocation: &Invocation, mode: Mode) -> Result<Option<String>> {
        let (Some(commit), Some(why)) = (&self.commit, &self.unread) else { return Ok(None) };
        let lack = format!(
            "the rules at `{}`, before this change, could not be read from git or the forge ({why})",
            short_commit(commit)
        );
        match mode == Mode::Apply && invocation.ci.as_ref().is_some_and(|ci| !ci.manual) {
            true => Err(refused(format!("{lack}. Check the token, or start the apply by hand."))),
            false => Ok(Some(format!("{lack}, so only its own rules held."))),
        }
    }
}

/// The commit before the change, as the forge names it to the job.
fn named(invocation: &Invocation) -> Option<String> {
    let ci = invocation.ci.as_ref()?;
    ci.request().map_or(ci.before.clone(), |request| request.base.clone())
}

/// The commit and, if the clone has that, its config if it has one.
async fn from_git(
    invocation: &Invocation,
    request: &Request,
    git: &mut Git<'_>,
    path: &str,
) -> Result<(Option<String>, Option<Option<Vec<u8>>>)> {
    let ci = invocation.ci.as_ref();
    let commit = match (of_request(invocation, request), named(invocation)) {
        (Some(base @ Base::Reference(_)), _) => Some(git.resolve(&base).await?),
        (Some(base), _) => Some(git.name_of(&base).await?),
        (None, None) if ci.is_some_and(|ci| ci.request().is_none()) => {
            git.parents().await?.into_iter().next()
        }
        (None, before) => before,
    };
    let Some(id) = &commit else { return Ok((None, None)) };
    if !git.obtain(id).await? {
        return Ok((commit, None));
    }
    if let Some((before, tip)) = ci.and_then(|ci| ci.before.as_ref().zip(ci.commit.as_ref()))
        && let Some(commits) = git.commits_between(before, tip).await?
    {
        invocation.push.commits.get_or_init(|| commits);
    }
    let bytes = git.content(&format!("{id}:{path}")).await?;
    Ok((commit, Some(bytes)))
}
