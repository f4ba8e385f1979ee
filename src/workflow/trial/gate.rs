//! What tries mean for other runs: `gate.require_try`, and an environment that is held.

use crate::config::Project;
use crate::forge::hold::{self, Hold};
use crate::forge::{Answer, Api, Place, sticky};
use crate::model::report::{Forge, Violation};
use crate::policy::gate::REQUIRE_TRY;
use crate::report::marker;
use crate::text::short_commit;
use crate::workflow::invocation::Invocation;

/// For a request's plan, and for the apply after its merge, since a failed plan need not stop a merge.
pub async fn untried(invocation: &Invocation, project: &Project) -> Option<Violation> {
    let (environment, forge) = (&project.gate.require_try.as_ref()?.0, invocation.forge(Some(project))?);
    let (ci, request) = (forge.ci, forge.ci.request());
    if request.is_none() && (ci.manual || project.environment.as_ref() == Some(environment)) {
        return None;
    }
    let lack = async |api: &dyn Api| -> Answer<Option<String>> {
        let (number, head) = match request {
            Some(request) => (request.number, ci.commit.clone().filter(|_| !request.queued)),
            None => forge
                .merged_request(api)
                .await?
                .map_or((None, None), |merged| (Some(merged.number), merged.head)),
        };
        let Some(number) = number else { return Ok(Some("this commit came from no request".into())) };
        let head = match head {
            Some(head) => head,
            None => api.request(number).await?.head,
        };
        let posts = sticky::ours(api, Place::Request(number), &api.me().await?).await?;
        let tries = posts.iter().filter(|(_, one)| {
            one.kind == marker::TRY && one.environment == *environment && one.commit == head
        });
        Ok(match tries.max_by_key(|(_, one)| one.order) {
            Some((_, last)) if last.passed => None,
            Some(_) => {
                Some(format!("the try of `{}` in `{environment}` did not pass whole", short_commit(&head)))
            }
            None => Some(format!("`{}` has not been tried in `{environment}`", short_commit(&head))),
        })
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

/// Nothing if the forge cannot be asked. The request that this job is about holds nothing against it.
pub async fn held(invocation: &Invocation, project: &Project) -> Option<Hold> {
    let (name, forge) =
        (project.environment.as_ref().filter(|_| project.allows_tries())?, invocation.forge(Some(project))?);
    let find = async |api: &dyn Api| match hold::find(api, name).await? {
        Some(hold) if hold.lapse(api).await? != Some(hold::Lapse::Merged) => Ok(Some(hold)),
        _ => Ok(None),
    };
    let own = forge.ci.request().and_then(|request| request.number);
    forge.ask(find).await.ok()?.filter(|hold| Some(hold.request) != own)
}
