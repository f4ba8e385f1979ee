use serde_json::Value;

use super::{Requirement, Token, Variable, segment};
use crate::forge::{Answer, Api};

/// GitHub says nothing of a workflow's own token but whether it can read.
pub async fn token(api: &dyn Api) -> Answer<Token> {
    api.read("").await.map(|_| Token { can_comment: None, excess: Vec::new(), expires: None })
}

pub async fn variables(api: &dyn Api) -> Answer<Vec<Variable>> {
    let secrets = async |path: &str| api.read_all(path, Some("secrets")).await;
    let variables = |listed: Vec<Value>, open_to_branches, environment: Option<&str>| {
        let names = listed.iter().filter_map(|one| one["name"].as_str());
        Vec::from_iter(names.map(|name| Variable {
            name: name.into(),
            open_to_branches,
            masked: true,
            environment: environment.map(Into::into),
        }))
    };
    let mut all = variables(secrets("actions/secrets").await?, true, None);
    // A repository of a user has no organisation, and one on the Free plan may have no environments.
    all.extend(variables(secrets("actions/organization-secrets").await.unwrap_or_default(), true, None));
    for environment in api.read_all("environments", Some("environments")).await.unwrap_or_default() {
        let name = environment["name"].as_str().unwrap_or_default();
        let listed = secrets(&format!("environments/{}/secrets", segment(name))).await?;
        all.extend(variables(listed, admits_any_branch(api, &environment).await?, Some(name)));
    }
    Ok(all)
}

/// Whether whoever can push could name a branch whose jobs get the environment.
async fn admits_any_branch(api: &dyn Api, environment: &Value) -> Answer<bool> {
    let policy = &environment["deployment_branch_policy"];
    if policy.is_null() {
        return Ok(true);
    }
    if policy["protected_branches"] == true {
        // Without a branch protection rule, every branch counts as protected. A ruleset is not known to be one.
        let protected = api.read("branches?protected=true&per_page=100").await?;
        let has_rule = |branch: &Value| branch["protection"]["enabled"] == true;
        return Ok(!protected.as_array().into_iter().flatten().any(has_rule));
    }
    let name = segment(environment["name"].as_str().unwrap_or_default());
    let path = format!("environments/{name}/deployment-branch-policies");
    let patterns = api.read_all(&path, Some("branch_policies")).await?;
    Ok(patterns.iter().any(|one| one["name"].as_str().is_some_and(|name| name.contains(['*', '?', '[']))))
}

/// A check is required by a ruleset, or by the older kind of branch protection.
pub async fn requirement(api: &dyn Api, branch: &str) -> Answer<Requirement> {
    let protection = &api.read(&format!("branches/{branch}")).await?["protection"];
    let rules = api.read_all(&format!("rules/branches/{branch}"), None).await.unwrap_or_default();
    let of_rules =
        rules.iter().filter_map(|rule| rule["parameters"]["required_status_checks"].as_array()).flatten();
    let classic = protection["required_status_checks"]["contexts"].as_array().into_iter().flatten();
    let checks = of_rules.map(|check| &check["context"]).chain(classic).filter_map(Value::as_str);
    let checks = Vec::from_iter(checks.map(String::from));
    let is_plan = |check: &String| {
        check.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case("plan"))
    };
    Ok(match &checks[..] {
        [] => Requirement::Nothing,
        _ if checks.iter().any(is_plan) => Requirement::Plan,
        _ => Requirement::Others(checks),
    })
}
