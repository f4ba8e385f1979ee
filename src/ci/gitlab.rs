use super::{Context, Request, Trigger, gitlab_yaml, number};
use crate::model::report::Forge;
use crate::system::env::Env;

pub fn context(env: &Env, payload: &serde_json::Value) -> Context {
    let event = env.owned("CI_PIPELINE_SOURCE").unwrap_or_default();
    let branch = env.owned("CI_COMMIT_BRANCH");
    // A child pipeline has its own source, but inherits the request's variables.
    let trigger = match event.as_str() {
        _ if env.has("CI_MERGE_REQUEST_IID") || event == "merge_request_event" => {
            Trigger::Request(request(env))
        }
        "external_pull_request_event" => Trigger::Untrusted,
        "schedule" => Trigger::Schedule,
        "push" | "web" => Trigger::Push,
        "trigger" | "pipeline" => {
            Trigger::Dispatch(env.owned("PLAYGATE_EVENT").or(payload["event"].as_str().map(Into::into)))
        }
        _ => Trigger::Other,
    };
    let commit = env.owned("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or_else(|| env.owned("CI_COMMIT_SHA"));
    let job_url = env.owned("CI_JOB_URL");
    Context {
        forge: Forge::Gitlab,
        manual: event == "web" || (env.get("CI_JOB_MANUAL") == Some("true") && !gitlab_yaml::is_delayed(env)),
        branch: branch.filter(|_| !matches!(trigger, Trigger::Request(_))),
        default_branch: env.owned("CI_DEFAULT_BRANCH"),
        before: env.owned("CI_COMMIT_BEFORE_SHA").filter(|id| event == "push" && super::real_commit(id)),
        public: Some(env.get("CI_PROJECT_VISIBILITY") == Some("public")),
        repeated: false,
        deadline: deadline(env),
        counterpart: env.owned("CI_JOB_NAME").unwrap_or_default(),
        frozen: env.get("CI_DEPLOY_FREEZE").is_some_and(|value| value != "false"),
        actor: env.owned("GITLAB_USER_LOGIN"),
        actor_id: env.owned("GITLAB_USER_ID"),
        // A manual job is not told when it was clicked, and may start long after that.
        asked_at: env.get("CI_PIPELINE_CREATED_AT").and_then(|time| time.parse().ok()),
        comment: None,
        job: env.owned("CI_JOB_NAME").unwrap_or_default(),
        order: number(env, "CI_PIPELINE_ID").unwrap_or(0),
        shard: shard(env),
        api_url: env.owned("CI_API_V4_URL"),
        project: env.owned("CI_MERGE_REQUEST_PROJECT_ID").or_else(|| env.owned("CI_PROJECT_ID")),
        artifacts_root: env.owned("CI_PROJECT_DIR").map(Into::into),
        artifacts_url: job_url.as_ref().map(|url| format!("{url}/artifacts/browse")),
        source_url: env
            .get("CI_PROJECT_URL")
            .zip(env.get("CI_COMMIT_SHA"))
            .map(|(url, sha)| format!("{url}/-/blob/{sha}")),
        job_url,
        commit,
        trigger,
        event,
    }
}

fn deadline(env: &Env) -> Option<jiff::Timestamp> {
    let started: jiff::Timestamp = env.get("CI_JOB_STARTED_AT")?.parse().ok()?;
    started.checked_add(std::time::Duration::from_secs(number(env, "CI_JOB_TIMEOUT")?)).ok()
}

/// `parallel:matrix` sets the same two variables for jobs that are no shards, and must not be
/// taken for them. Only a plain `parallel:` puts the numbers in the job's name too.
fn shard(env: &Env) -> Option<(usize, usize)> {
    let (index, total) = (number(env, "CI_NODE_INDEX")? as usize, number(env, "CI_NODE_TOTAL")? as usize);
    let numbered = env
        .get("CI_JOB_NAME")
        .is_none_or(|name| name.trim_end_matches(']').ends_with(&format!("{index}/{total}")));
    (numbered && total > 1 && (1..=total).contains(&index)).then_some((index, total))
}

fn request(env: &Env) -> Request {
    let projects = env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_ID").zip(env.get("CI_MERGE_REQUEST_PROJECT_ID"));
    Request {
        number: number(env, "CI_MERGE_REQUEST_IID"),
        target: env.owned("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
        // The first is only set when the checkout is already merged with the target.
        base: env
            .owned("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
            .or_else(|| env.owned("CI_MERGE_REQUEST_DIFF_BASE_SHA")),
        merged_head: None,
        fork: projects.is_some_and(|(source, target)| source != target),
        queued: env.get("CI_MERGE_REQUEST_EVENT_TYPE") == Some("merge_train"),
    }
}
