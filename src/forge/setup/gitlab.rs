use serde_json::Value;

use super::{Requirement, Token, Variable};
use crate::forge::{Answer, Api, Fault};

const REPORTER: u64 = 20;

pub async fn token(api: &dyn Api) -> Answer<Token> {
    let project = api.read("").await?;
    let level =
        ["project_access", "group_access"].map(|way| project["permissions"][way]["access_level"].as_u64());
    let level = level.into_iter().max().flatten();
    // Only an access token can describe itself.
    let own = api.read("/personal_access_tokens/self").await.unwrap_or_default();
    // A fine-grained token does not say what it was granted.
    let scopes = own["scopes"].as_array().filter(|scopes| !scopes.contains(&"granular".into()));
    let has_scope = scopes.map(|scopes| scopes.contains(&"api".into()));
    let projects = api.read("/projects?membership=true&simple=true&per_page=2").await.unwrap_or_default();
    let role = match level {
        Some(50..) => Some("Owner"),
        Some(40..) => Some("Maintainer"),
        Some(30..) => Some("Developer"),
        _ => None,
    };
    let elsewhere = projects.as_array().into_iter().flatten().any(|other| other["id"] != project["id"]);
    Ok(Token {
        can_comment: if level.is_some_and(|level| level < REPORTER) { Some(false) } else { has_scope },
        excess: (role.map(|role| format!("has the {role} role")).into_iter())
            .chain(elsewhere.then(|| "reaches other projects".into()))
            .collect(),
        expires: own["expires_at"].as_str().and_then(|date| date.parse().ok()),
    })
}

pub async fn variables(api: &dyn Api) -> Answer<Vec<Variable>> {
    let mut all = api.read_all("variables", None).await?;
    let namespace = &api.read("").await?["namespace"];
    let mut group = namespace["id"].as_u64().filter(|_| namespace["kind"] == "group");
    // GitLab nests groups 20 deep. Only an Owner may read a group's variables.
    for _ in 0..20 {
        let Some(id) = group else { break };
        all.extend(api.read_all(&format!("/groups/{id}/variables"), None).await.unwrap_or_default());
        group = api.read(&format!("/groups/{id}?with_projects=false")).await.unwrap_or_default()["parent_id"]
            .as_u64();
    }
    let variable = |one: &Value| {
        Some(Variable {
            name: one["key"].as_str()?.into(),
            open_to_branches: one["protected"] != true,
            // A log shows only the path of a File variable.
            masked: one["masked"] == true || one["variable_type"] == "file",
            environment: one["environment_scope"].as_str().filter(|scope| *scope != "*").map(Into::into),
        })
    };
    Ok(all.iter().filter_map(variable).collect())
}

pub async fn requirement(api: &dyn Api) -> Answer<Requirement> {
    let project = api.read("").await?;
    match project["only_allow_merge_if_pipeline_succeeds"].as_bool() {
        Some(true) if project["allow_merge_on_skipped_pipeline"] == true => Ok(Requirement::Skippable),
        Some(true) => Ok(Requirement::Plan),
        Some(false) => Ok(Requirement::Nothing),
        None => Err(Fault::unauthorised("the answer leaves that setting out")),
    }
}
