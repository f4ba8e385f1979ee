//! What `doctor` makes of a forge's settings and of the CI files.

use serde_json::json;

use crate::support::*;

/// With no Ansible, which is one problem that every run here has.
fn doctor(project: &Project, forge: &Forge) -> Run {
    let run = project.playgate("doctor").env("PATH", "/nonexistent").env("PLAYGATE_TOKEN", TOKEN);
    run.env("CI_API_V4_URL", format!("{}/api/v4", forge.url))
        .env("GITHUB_API_URL", format!("{}/api/v3", forge.url))
}

fn with_a_plan_key(project: &Project) -> &Project {
    project.edit("playgate.yml", "\nssh:\n", "\nssh:\n  plan_credentials: DEPLOY_PLAN\n");
    project.playgate("init --update").exits(0);
    project
}

#[test]
fn gitlabs_settings_are_held_against_the_config() {
    let (project, forge) = (repository("git@gitlab.example.test:o/r.git"), Forge::start(Kind::Gitlab));
    project.playgate("init --wheel https://example.test/playgate-1-py3-none-any.whl").exits(0);
    with_a_plan_key(&project).write("known_hosts", "");
    let settings = |level: u8, required: bool| json!({"id": 42, "permissions": {"project_access": {"access_level": level}}, "only_allow_merge_if_pipeline_succeeds": required});
    forge
        .set("o%2Fr", settings(20, false))
        .set("tokens/self", json!({"scopes": ["api"], "expires_at": "2020-01-01"}));
    doctor(&project, &forge)
        .exits(1)
        .says("ok    Token           It may comment.")
        .says("It expires on 2020-01-01")
        .says("?     Variables       The token may not list them")
        .says("`main` is not protected, so its jobs get no protected variable")
        .says("FAIL  Required check  A failed plan does not block a merge into `main`. Turn on");

    let variable = |key: &str, protected: bool, scope: &str| json!({"key": key, "value": "planted-value", "protected": protected, "masked": true, "environment_scope": scope});
    forge.set("o%2Fr", settings(40, true)).set("branches/main", json!({"protected": true}));
    forge.set(
        "o%2Fr/variables",
        json!([variable("DEPLOY_SSH_KEY_B64", false, "*"), variable("DEPLOY_PLAN_SSH_KEY", true, "*")]),
    );
    doctor(&project, &forge)
        .exits(1)
        .says("If this is the jobs' token: the token has the Maintainer role")
        .says("Whoever can push a branch can read `DEPLOY_SSH_KEY_B64`")
        .says("A request's job does not get `DEPLOY_PLAN_SSH_KEY`. Make it masked, and untick")
        .says("`PLAYGATE_TOKEN` is not set")
        .never_says("planted-value");

    let rest = [variable("DEPLOY_PLAN_SSH_KEY", false, "*"), variable("GITLAB_TOKEN", false, "*")];
    forge.set("o%2Fr/variables", json!([variable("DEPLOY_SSH_KEY", true, "staging"), rest[0], rest[1]]));
    doctor(&project, &forge)
        .exits(1)
        .says("The jobs of the environment `production` do not get `DEPLOY_SSH_KEY`");
    forge.set("o%2Fr/variables", json!([variable("DEPLOY_SSH_KEY", true, "prod*"), rest[0], rest[1]]));
    doctor(&project, &forge).exits(1).says("pip install ansible-core").says("\n1 problem to fix.");

    project.edit(".gitlab/playgate.yml", "  cache: []\n", "");
    doctor(&project, &forge).exits(1).says("out of date, and lack fixes: `.gitlab/playgate.yml`");

    let mut lax = settings(20, true);
    lax["allow_merge_on_skipped_pipeline"] = true.into();
    forge.set("o%2Fr", lax).set("tokens/self", json!({"scopes": ["granular"]}));
    doctor(&project, &forge)
        .exits(1)
        .says("`[skip ci]` merges into `main` with no plan")
        .never_says("It may not comment");
    assert_eq!(forge.writes(), 0);
}

#[test]
fn githubs_settings_are_held_against_the_config() {
    let (project, forge) = (repository("https://github.com/o/r"), Forge::start(Kind::Github));
    doctor(&project, &forge)
        .exits(1)
        .says("No pipeline runs playgate")
        .says("FAIL  Token           It is refused");
    project.playgate("init").exits(0);
    with_a_plan_key(&project)
        .write("known_hosts", "")
        .write("playgate.yml", project.read("playgate.yml") + "vault_password: {env: VAULT}");
    let secrets = |names: &[&str]| json!({"total_count": names.len(), "secrets": Vec::from_iter(names.iter().map(|name| json!({"name": name})))});
    let rule = |check: &str| json!([{"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": check}]}}]);
    let environment = |policy| json!({"total_count": 1, "environments": [{"name": "production", "deployment_branch_policy": policy}]});
    forge.set("repos/o/r", json!({})).set("actions/secrets", secrets(&["DEPLOY_PLAN_SSH_KEY"]));
    forge
        .set("environments", environment(json!(null)))
        .set("production/secrets", secrets(&["DEPLOY_SSH_KEY"]));
    forge.set("rules/branches/main", rule("explanation"));
    doctor(&project, &forge)
        .exits(1)
        .says("No workflow passes `VAULT`")
        .says("playgate is on no public index")
        .says("Whoever can push a branch can read `DEPLOY_SSH_KEY`")
        .says("ok    Variables       `DEPLOY_PLAN_SSH_KEY` is set")
        .says("`VAULT` is not set")
        .says("`main` requires `explanation`, and no check called `plan`");

    forge
        .set("environments", environment(json!({"protected_branches": true})))
        .set("rules/branches/main", rule("plan"));
    let (open, closed) = (
        "Whoever can push a branch can read `DEPLOY_SSH_KEY`",
        "ok    Variables       `DEPLOY_SSH_KEY` is set",
    );
    // A ruleset alone is no branch protection rule, without which every branch may deploy.
    for (has_rule, finding) in [(false, open), (true, closed)] {
        forge.set("r/branches", json!([{"name": "main", "protection": {"enabled": has_rule}}]));
        doctor(&project, &forge).exits(1).says(finding).says("A failed plan blocks a merge");
    }
    forge.set(
        "environments",
        environment(json!({"protected_branches": false, "custom_branch_policies": true})),
    );
    for (pattern, finding) in [("*", open), ("release/*", open), ("main", closed)] {
        forge.set(
            "deployment-branch-policies",
            json!({"total_count": 1, "branch_policies": [{"name": pattern}]}),
        );
        doctor(&project, &forge).exits(1).says(finding);
    }
}

#[test]
fn a_token_for_the_public_forge_goes_to_no_other_host() {
    let forge = Forge::start(Kind::Github);
    let project = repository(&format!("{}/o/r.git", forge.url));
    let run =
        project.playgate("doctor --forge github").env("PATH", "/nonexistent").env("GITHUB_TOKEN", TOKEN);
    run.exits(1).says("There is none here, so the forge was not asked");
    assert_eq!(forge.state().requests, []);
}
