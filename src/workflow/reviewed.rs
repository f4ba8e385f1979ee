//! Finds the plans that were reviewed for what an apply brings to the hosts.

use std::path::Path;

use super::invocation::Invocation;
use crate::config::Project;
use crate::error::{Error, Result};
use crate::forge::sticky::{self, Digests};
use crate::forge::{Answer, Api};
use crate::model::commit;
use crate::publish::{ForgeClient, PushedRequests};
use crate::report::{artifacts, comment_marker};
use crate::results::digest::{Digest, Likeness};
use crate::text::short_commit;

/// In commits. Each costs up to three calls to the forge.
const LOOK_BACK: usize = 20;

pub struct ReviewedPlan {
    pub digest: Digest,
    pub commit: Option<String>,
    /// What earlier attempts to apply it have changed.
    pub applied: Digest,
    /// Nobody has looked at this apply since: no person started it, or one named the plan.
    pub binds: bool,
    /// How many requests' plans it joins.
    plans: usize,
}

impl ReviewedPlan {
    pub fn likeness(&self) -> Likeness {
        if self.plans > 1 { Likeness::PathsAnywhere } else { Likeness::TasksAndPaths }
    }

    fn add(&mut self, digest: Digest) {
        self.digest.merge(digest);
        self.plans += 1;
    }
}

/// The plan, or why there is none.
type Reviewed = std::result::Result<ReviewedPlan, String>;

/// In the `file` of `--reviewed`, or else in the merged requests' comments.
pub async fn find(invocation: &Invocation, project: &Project, file: Option<&Path>) -> Result<Reviewed> {
    let Some(path) = file else { return Ok(on_the_forge(invocation, project).await) };
    let plan = artifacts::report(&artifacts::as_before_the_run(path, &invocation.out()))?;
    if !comment_marker::is_reviewable(&plan) || plan.environment != project.environment {
        let path = path.display();
        return Err(Error::usage(format!(
            "{path} is not a finished, whole plan of this environment as the config has it. Give the report.json of `playgate plan`."
        )));
    }
    let posted =
        if invocation.flags.no_comment { None } else { on_the_forge(invocation, project).await.ok() };
    let applied = posted.map(|plan| plan.applied).unwrap_or_default();
    let (digest, commit) = (Digest::of(&plan.playbooks), plan.run.commit);
    Ok(Ok(ReviewedPlan { digest, commit, applied, binds: true, plans: 1 }))
}

async fn on_the_forge(invocation: &Invocation, project: &Project) -> Reviewed {
    let (forge, is_strict) = (
        invocation.forge(Some(project)).ok_or("this is not a CI job")?,
        project.gate.match_plan == Some(true),
    );
    if invocation.flags.no_comment && !is_strict {
        return Err("it was not looked for".into());
    }
    let (_, commit) = forge.ci.branch_and_commit().ok_or("this job is not on a branch")?;
    let environment = project.environment.as_deref().unwrap_or_default();
    let call = async |api: &dyn Api| {
        let PushedRequests { requests, gap } = forge.pushed_requests(api).await?;
        let mut all: Option<ReviewedPlan> = None;
        for merged in &requests {
            let head = merged.last_commit(api).await?;
            let Digests { planned, applied, .. } =
                sticky::digests(api, merged.number, (&head, commit), environment).await?;
            let Some(digest) = planned else {
                let head = short_commit(&head);
                return Ok(Err(format!(
                    "the request has no plan comment of ours for its last commit, `{head}`"
                )));
            };
            match &mut all {
                Some(sum) => sum.add(digest),
                None => {
                    all = Some(ReviewedPlan {
                        digest,
                        commit: Some(head),
                        applied,
                        binds: !forge.ci.manual,
                        plans: 1,
                    })
                }
            }
        }
        let Some(mut all) = all.filter(|_| gap.is_none() || !is_strict) else {
            return Ok(Err(gap.unwrap_or_default()));
        };
        let known = Vec::from_iter(requests.iter().map(|merged| merged.number));
        // Without them, the apply only stops where it need not have.
        let _ = add_the_unapplied(api, &forge, environment, known, &mut all).await;
        Ok(Ok(all))
    };
    let found = forge.ask(call).await;
    found.map_err(|fault| format!("the forge could not be asked ({})", forge.explain(&fault)))?
}

/// The requests before this push whose own apply gave way to a later one, or did not get through.
async fn add_the_unapplied(
    api: &dyn Api,
    forge: &ForgeClient<'_>,
    environment: &str,
    mut known: Vec<u64>,
    all: &mut ReviewedPlan,
) -> Answer<()> {
    let Some((branch, tip)) = forge.ci.branch_and_commit() else { return Ok(()) };
    for commit in commit::first_parents(&api.last_commits(tip).await?, tip).into_iter().take(LOOK_BACK) {
        let Some(merged) = api.merged_request(&commit.id, branch, false).await? else { continue };
        if !known.contains(&merged.number) {
            known.push(merged.number);
            let head = merged.last_commit(api).await?;
            let own = sticky::digests(api, merged.number, (&head, &commit.id), environment).await?;
            if own.is_applied {
                break;
            }
            own.planned.into_iter().for_each(|digest| all.add(digest));
            all.applied.merge(own.applied);
        }
    }
    Ok(())
}
