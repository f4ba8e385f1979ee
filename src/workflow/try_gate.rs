//! What tries mean for other runs: `gate.require_try`, and an environment that is held.

use super::invocation::Invocation;
use crate::config::Project;
use crate::forge::try_hold::{self, TryHold};
use crate::forge::{Answer, Api, Merged, Place, State, sticky};
use crate::model::intent::RunKind;
use crate::model::report::{Forge, Violation};
use crate::policy::gate::REQUIRE_TRY;
use crate::publish::PushedRequests;
use crate::report::comment_marker;
use crate::report::markdown::code;
use crate::results::outcome::Outcomes;
use crate::select::Schedule;
use crate::text::short_commit;

/// Checks `gate.require_try`: in a request's plan, and again after the merge, which a failed plan need not stop.
pub async fn untried(invocation: &Invocation, project: &Project) -> Option<Violation> {
    let (environment, forge) = (&project.gate.require_try.as_ref()?.0, invocation.forge(Some(project))?);
    let (ci, request) = (forge.ci, forge.ci.request());
    if request.is_none() && (ci.manual || project.environment.as_ref() == Some(environment)) {
        return None;
    }
    let lack = async |api: &dyn Api| -> Answer<Option<String>> {
        let PushedRequests { requests, gap } = match request.map(|request| (request.number, request.queued)) {
            Some((Some(number), queued)) => PushedRequests {
                requests: vec![Merged { number, head: ci.commit.clone().filter(|_| !queued) }],
                gap: None,
            },
            Some((None, _)) => return Ok(Some("this commit came from no request".into())),
            None => forge.pushed_requests(api).await?,
        };
        for one in requests {
            if let Some(lack) =
                lack_of_a_try(api, one.number, &one.last_commit(api).await?, environment).await?
            {
                return Ok(Some(lack));
            }
        }
        Ok(gap)
    };
    let lack = forge.ask(lack).await.unwrap_or_else(|fault| {
        Some(format!("the forge could not be asked for the tries: {}", forge.explain(&fault)))
    })?;
    let next = match (request.and_then(|request| request.number), ci.forge) {
        (None, _) => "Merge a request that was tried, or start the apply by hand.".into(),
        (_, Forge::Github) => format!("Comment `/playgate try {environment}`, and then run this job again."),
        (Some(number), Forge::Gitlab) => format!(
            "Start a pipeline on the default branch with `try` set to `{number} {environment}`, and then run this job again."
        ),
    };
    Some(Violation { rule: REQUIRE_TRY.into(), message: format!("{lack}. {next}") })
}

async fn lack_of_a_try(api: &dyn Api, number: u64, head: &str, environment: &str) -> Answer<Option<String>> {
    let posts = sticky::ours(api, Place::Request(number), &api.me().await?).await?;
    let tries = posts.iter().filter(|(_, one)| {
        one.kind == comment_marker::TRY && one.environment == environment && one.commit == head
    });
    Ok(match tries.max_by_key(|(_, one)| one.order) {
        Some((_, last)) if last.passed => None,
        Some(_) => Some(format!("the try of `{}` in `{environment}` did not pass whole", short_commit(head))),
        None => Some(format!("`{}` has not been tried in `{environment}`", short_commit(head))),
    })
}

/// Frees the environment, if this apply has replaced whatever was tried on every host. Returns a warning.
pub async fn end_try_hold(
    invocation: &Invocation,
    project: &Project,
    schedule: &Schedule,
    outcomes: &Outcomes,
) -> Option<String> {
    // While some of a try may be left on the hosts, its hold stays, so that its end puts the branch back.
    let is_whole =
        matches!(schedule.kind, RunKind::Converge | RunKind::Rollback) && schedule.leaves_nothing_out();
    let hosts = outcomes.runs.main.as_ref()?.totals();
    if !is_whole || hosts.total == 0 || hosts.converged < hosts.total {
        return None;
    }
    let (name, forge) =
        (project.environment.as_ref().filter(|_| project.allows_tries())?, invocation.forge(Some(project))?);
    let end = async |api: &dyn Api| {
        let Some(hold) = try_hold::find(api, name).await? else { return Ok(None) };
        let is_open = api.request(hold.request).await.is_ok_and(|request| request.state == State::Open);
        try_hold::free(api, name, hold.request).await?;
        if !is_open {
            return Ok(None);
        }
        let commit = code(short_commit(forge.ci.commit.as_deref().unwrap_or_default()));
        let text = format!(
            "{} no longer runs this request, and is no longer held for it: the job of {commit} has applied over the try. Ask for another try to have it back.",
            code(name)
        );
        api.create(Place::Request(hold.request), &text).await?;
        Ok(Some(format!(
            "this apply has undone the try of request {} in `{name}`, and ended its hold.",
            hold.request
        )))
    };
    forge.ask(end).await.unwrap_or_else(|fault| {
        Some(format!(
            "any hold of `{name}` is out of date now, and could not be ended: {}. Close its issue, and let the token write issues.",
            forge.explain(&fault)
        ))
    })
}

/// Nothing if the forge cannot be asked. The request that this job is about holds nothing against it.
pub async fn held(invocation: &Invocation, project: &Project) -> Option<TryHold> {
    let (name, forge) =
        (project.environment.as_ref().filter(|_| project.allows_tries())?, invocation.forge(Some(project))?);
    let find = async |api: &dyn Api| match try_hold::find(api, name).await? {
        Some(hold) if hold.lapse(api).await? != Some(try_hold::Lapse::Merged) => Ok(Some(hold)),
        _ => Ok(None),
    };
    let own = forge.ci.request().and_then(|request| request.number);
    forge.ask(find).await.ok()?.filter(|hold| Some(hold.request) != own)
}
