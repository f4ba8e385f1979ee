//! The token, the variables and the required check, as far as the token may see them.

use super::checklist::Checklist;
use super::record;
use crate::commands::init::needs::{self, Need, UsedBy};
use crate::config::Project;
use crate::forge::setup::{self, Requirement, Token, Variable};
use crate::forge::{self, Place};
use crate::model::report::Forge;
use crate::publish::ForgeClient;
use crate::text::names;
use crate::workflow::invocation::Invocation;

pub async fn check(invocation: &Invocation, kind: Forge, projects: &[Project], checks: &mut Checklist) {
    let own = invocation.remote(Some(kind));
    let Some(forge) =
        invocation.forge(None).or_else(|| own.as_ref().map(|(ci, env)| invocation.forge_client(ci, env)))
    else {
        return checks.unknown(
            "Token",
            "The repository has no remote, so the forge was not asked. Add one with `git remote add`.",
        );
    };
    let in_job = invocation.ci.is_some();
    let advice = forge::token_advice(kind, forge.env, Place::Request(0));
    match forge.ask(async |api| setup::token(api, kind).await).await {
        Ok(token) => check_token(&token, in_job, &advice, checks),
        Err(_) if !in_job && !forge::token_variables(kind).iter().any(|name| forge.env.has(name)) => {
            let role = if kind == Forge::Gitlab {
                "A Maintainer's with the `read_api` scope"
            } else {
                "An administrator's"
            };
            return checks.unknown("Token", &format!("There is none here, so the forge was not asked. Set `PLAYGATE_TOKEN`. {role} sees the variables too."));
        }
        Err(fault) if fault.is_refusal() => {
            return checks.fail("Token", &format!("It is refused: {}. {advice}", forge.explain(&fault)));
        }
        Err(fault) => {
            return checks.fail(
                "Token",
                &format!(
                    "The forge could not be asked: {}. Check the network and the API's address.",
                    forge.explain(&fault)
                ),
            );
        }
    }
    match forge.ask(async |api| setup::variables(api, kind).await).await {
        Ok(variables) => {
            let tried = Vec::from_iter(
                projects.iter().filter(|one| one.allows_tries()).filter_map(|one| one.environment.as_ref()),
            );
            for need in needs::of(projects, kind) {
                check_variable(&need, &variables, &tried, kind, checks);
            }
        }
        Err(fault) => {
            let role = if kind == Forge::Gitlab { "a Maintainer's" } else { "an administrator's" };
            checks.unknown("Variables", &format!("The token may not list them: {}. Run this once on a laptop, with {role} token in `PLAYGATE_TOKEN`.", forge.explain(&fault)))
        }
    }
    record::check(invocation, &forge, projects, checks).await;
    let branches = projects.iter().filter_map(|project| project.branch(forge.ci.default_branch.as_deref()));
    for branch in indexmap::IndexSet::<_>::from_iter(branches) {
        check_branch(&forge, branch, checks).await;
    }
}

fn check_token(token: &Token, in_job: bool, advice: &str, checks: &mut Checklist) {
    let if_the_jobs = if in_job { "" } else { "If this is the jobs' token: " };
    match token.can_comment {
        Some(true) => checks.ok("Token", "It may comment."),
        Some(false) if in_job => checks
            .fail("Token", &format!("It may not comment. {advice} Its account needs the Reporter role.")),
        Some(false) => checks.warn("Token", &format!("It may not comment. {if_the_jobs}{advice}")),
        None => {
            checks.ok("Token", "It may read the repository. The forge does not say whether it may comment.")
        }
    }
    if !token.excess.is_empty() {
        checks.warn("Token", &format!("{if_the_jobs}{}", setup::too_strong(token)));
    }
    let soon = jiff::Timestamp::now()
        .to_zoned_datetime(jiff::tz::TimeZone::UTC)
        .date()
        .saturating_add(jiff::Span::new().days(14));
    if let Some(day) = token.expires.filter(|day| *day < soon) {
        checks.warn(
            "Token",
            &format!("It expires on {day}. Rotate it, and keep its account, which owns the comments."),
        );
    }
}

/// `tried` are the environments in which a request's playbooks run.
fn check_variable(need: &Need, all: &[Variable], tried: &[&String], forge: Forge, checks: &mut Checklist) {
    const TOPIC: &str = "Variables";
    let found = Vec::from_iter(all.iter().filter(|one| need.names.contains(&one.name)));
    let Some(name) = found.first().map(|one| &one.name) else {
        let text =
            format!("`{}` is not set, as far as the token can see. {}", need.name(forge), need.advice(forge));
        return if need.used_by == UsedBy::Plans {
            checks.warn(TOPIC, &text)
        } else {
            checks.fail(TOPIC, &text)
        };
    };
    let reaches_requests = found.iter().any(|one| one.open_to_branches && one.environment.is_none());
    // GitLab's scopes may have wildcards.
    let fits = |scope: &String, name: &String| {
        globset::Glob::new(scope).is_ok_and(|glob| glob.compile_matcher().is_match(name))
    };
    let serves = |name: &String| {
        found.iter().any(|one| one.environment.as_ref().is_none_or(|scope| fits(scope, name)))
    };
    let unserved = need.deployments.iter().filter(|name| !serves(name));
    let (unserved, advice) = (Vec::from_iter(unserved), need.advice(forge));
    match need.used_by {
        UsedBy::Applies if found.iter().any(|one| one.open_to_branches) => {
            checks.fail(TOPIC, &format!("Whoever can push a branch can read `{name}`. {advice}"))
        }
        UsedBy::Applies
            if !tried.iter().any(|name| need.deployments.contains(*name))
                && tried.iter().any(|name| serves(name)) =>
        {
            checks.fail(TOPIC, &format!("The job of a try gets `{name}`, and so refuses to run. {advice}"))
        }
        UsedBy::Applies | UsedBy::TrustedJobs if !unserved.is_empty() => checks.fail(
            TOPIC,
            &format!("The jobs of the environment {} do not get `{name}`. {advice}", names(unserved)),
        ),
        UsedBy::TrustedJobs if reaches_requests => checks.warn(
            TOPIC,
            &format!("Whoever can push a branch can read `{name}`, which no plan needs. {advice}"),
        ),
        UsedBy::Plans | UsedBy::Token if !reaches_requests => {
            checks.fail(TOPIC, &format!("A request's job does not get `{name}`. {advice}"))
        }
        UsedBy::Both if !reaches_requests => {
            checks.warn(TOPIC, &format!("A request's job does not get `{name}`. {advice}"))
        }
        _ if found.iter().any(|one| !one.masked) => {
            checks.warn(TOPIC, &format!("`{name}` is not masked. {advice}"))
        }
        _ => checks.ok(TOPIC, &format!("`{name}` is set, where the right jobs can read it.")),
    }
}

async fn check_branch(forge: &ForgeClient<'_>, branch: &str, checks: &mut Checklist) {
    let kind = forge.ci.forge;
    let unseen = |fault| {
        format!(
            "The token may not see that for `{branch}`: {}. Check it in the repository's settings.",
            forge.explain(&fault)
        )
    };
    match forge.ask(async |api| setup::is_protected(api, kind, branch).await).await {
        Ok(true) => checks.ok("Branch", &format!("`{branch}` is protected.")),
        Ok(false) if kind == Forge::Gitlab => checks.fail("Branch", &format!("`{branch}` is not protected, so its jobs get no protected variable. Protect it under Settings > Repository.")),
        Ok(false) => checks.warn("Branch", &format!("`{branch}` is not protected, so a push to it is applied with no review. Add a ruleset under Settings > Rules.")),
        Err(fault) => checks.unknown("Branch", &unseen(fault)),
    }
    let remedy = match kind {
        Forge::Gitlab => "Turn on \"Pipelines must succeed\" under Settings > Merge requests.",
        Forge::Github => "Require the status check `plan` under Settings > Rules.",
    };
    match forge.ask(async |api| setup::requirement(api, kind, branch).await).await {
        Ok(Requirement::Plan) => {
            checks.ok("Required check", &format!("A failed plan blocks a merge into `{branch}`."))
        }
        Ok(Requirement::Skippable) => checks.fail(
            "Required check",
            &format!("A request with `[skip ci]` merges into `{branch}` with no plan. Turn off \"Skipped pipelines are considered successful\" under Settings > Merge requests."),
        ),
        Ok(Requirement::Others(others)) => checks.warn(
            "Required check",
            &format!("`{branch}` requires {}, and no check called `plan`. {remedy}", names(others)),
        ),
        Ok(Requirement::Nothing) => checks.fail(
            "Required check",
            &format!("A failed plan does not block a merge into `{branch}`. {remedy}"),
        ),
        Err(fault) => checks.unknown("Required check", &unseen(fault)),
    }
}
