use serde_json::Value;

use super::{Comment, Context, Request, Trigger, number};
use crate::model::report::Forge;
use crate::system::env::Env;

pub fn context(env: &Env, payload: &Value) -> Context {
    let event = env.owned("GITHUB_EVENT_NAME").unwrap_or_default();
    let reference = env.get("GITHUB_REF").unwrap_or_default();
    let trigger = match event.as_str() {
        "pull_request" if payload["action"] == "closed" => Trigger::Other,
        "pull_request" => Trigger::Request(pull_request(env, payload, reference)),
        "merge_group" => Trigger::Request(merge_group(payload, reference)),
        "pull_request_target" | "issue_comment" => Trigger::Untrusted,
        _ if event.starts_with("pull_request_review") => Trigger::Untrusted,
        "workflow_run" if from_fork(&payload["workflow_run"]["head_repository"], env) => Trigger::Untrusted,
        "schedule" => Trigger::Schedule,
        "push" if payload["deleted"] == true => Trigger::Other,
        "push" | "workflow_dispatch" => Trigger::Push,
        "repository_dispatch" => Trigger::Dispatch(text(&payload["action"])),
        _ => Trigger::Other,
    };
    let branch = reference.strip_prefix("refs/heads/").filter(|_| !matches!(trigger, Trigger::Request(_)));
    // A schedule has no payload, but only ever runs on the default branch.
    let default_branch = text(&payload["repository"]["default_branch"])
        .or(branch.filter(|_| event == "schedule").map(Into::into));
    let server = env.get("GITHUB_SERVER_URL").unwrap_or("https://github.com");
    let home = env.get("GITHUB_REPOSITORY").map(|repository| format!("{server}/{repository}"));
    let job_url =
        home.as_ref().zip(env.get("GITHUB_RUN_ID")).map(|(home, run)| format!("{home}/actions/runs/{run}"));
    let is_new_comment = event == "issue_comment"
        && payload["action"] == "created"
        && payload["issue"]["pull_request"].is_object();
    let comment = &payload["comment"];
    let actor = env.owned("GITHUB_TRIGGERING_ACTOR").or_else(|| env.owned("GITHUB_ACTOR"));
    // Whoever runs the job again, it is the comment's author who asked.
    let actor = if event == "issue_comment" { text(&comment["user"]["login"]) } else { actor };
    Context {
        forge: Forge::Github,
        manual: event == "workflow_dispatch",
        branch: branch.map(Into::into),
        default_branch,
        commit: (text(&payload["pull_request"]["head"]["sha"]).filter(|_| event != "pull_request_target"))
            .or_else(|| env.owned("GITHUB_SHA")),
        before: text(&payload["before"]).filter(|id| event == "push" && super::real_commit(id)),
        public: payload["repository"]["private"].as_bool().map(|private| !private),
        repeated: number(env, "GITHUB_RUN_ATTEMPT") > Some(1),
        deadline: None,
        // It reads `OWNER/REPO/PATH@REF`.
        counterpart: (env.get("GITHUB_WORKFLOW_REF"))
            .and_then(|name| name.split('@').next()?.splitn(3, '/').nth(2))
            .unwrap_or_default()
            .into(),
        frozen: false,
        actor_id: actor.clone(),
        actor,
        asked_at: comment["created_at"].as_str().and_then(|time| time.parse().ok()),
        comment: (payload["issue"]["number"].as_u64().zip(text(&comment["body"])))
            .filter(|_| is_new_comment)
            .map(|(request, text)| Comment { request, text }),
        job: ["GITHUB_WORKFLOW", "GITHUB_JOB"].map(|name| env.get(name).unwrap_or_default()).join("/"),
        order: number(env, "GITHUB_RUN_ID").unwrap_or(0),
        shard: None,
        api_url: env.owned("GITHUB_API_URL"),
        project: env.owned("GITHUB_REPOSITORY"),
        artifacts_root: None,
        artifacts_url: job_url.as_ref().map(|url| format!("{url}#artifacts")),
        source_url: home.zip(env.get("GITHUB_SHA")).map(|(home, sha)| format!("{home}/blob/{sha}")),
        job_url,
        trigger,
        event,
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

fn from_fork(repository: &Value, env: &Env) -> bool {
    match (repository["full_name"].as_str(), env.get("GITHUB_REPOSITORY")) {
        (Some(head), Some(base)) => !head.eq_ignore_ascii_case(base),
        _ => repository["fork"] == true,
    }
}

fn pull_request(env: &Env, payload: &Value, reference: &str) -> Request {
    let pull = &payload["pull_request"];
    let in_reference = || reference.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok();
    Request {
        number: pull["number"].as_u64().or(payload["number"].as_u64()).or_else(in_reference),
        target: env.owned("GITHUB_BASE_REF").or_else(|| text(&pull["base"]["ref"])),
        base: text(&pull["base"]["sha"]),
        merged_head: text(&pull["head"]["sha"]),
        // The head repository is null once a fork has been deleted.
        fork: pull["head"].get("repo").is_some_and(|head| head.is_null() || from_fork(head, env)),
        queued: false,
    }
}

/// The reference is `refs/heads/gh-readonly-queue/<base>/pr-<number>-<sha>`.
fn merge_group(payload: &Value, reference: &str) -> Request {
    let group = &payload["merge_group"];
    let queue =
        reference.strip_prefix("refs/heads/gh-readonly-queue/").and_then(|rest| rest.rsplit_once("/pr-"));
    let base = group["base_ref"].as_str().map(|name| name.trim_start_matches("refs/heads/"));
    Request {
        number: queue.and_then(|(_, rest)| rest.split('-').next()?.parse().ok()),
        target: base.or(queue.map(|(base, _)| base)).map(Into::into),
        base: text(&group["base_sha"]),
        merged_head: None,
        fork: false,
        queued: true,
    }
}
