//! Which environments a job is about, and how they add up.

use crate::support::*;

fn project() -> Project {
    let project =
        Project::with(&play("all", "", "- {name: check, assert: {that: stage != broken | default('')}}"));
    for name in ["stage", "eu", "us"] {
        project.write(&format!("{name}.ini"), format!("{name}1"));
    }
    project.write(
        "playgate.yml",
        "vars: {stage: none}
environments:
  staging: {inventory: stage.ini, branch: develop, ssh: {credentials: STAGING}}
  eu: {inventory: eu.ini, branch: main, vars: {stage: eu}}
  us: {inventory: us.ini, branch: main}
  lab: {inventory: stage.ini}",
    );
    // The top level's inventory is then only a default.
    project.write("playgate.yml", format!("inventory: us.ini\n{}", project.read("playgate.yml")));
    project
}

#[test]
fn a_request_plans_what_its_target_applies_each_in_its_own_comment() {
    let (project, forge) = (project(), Forge::start(Kind::Gitlab));
    let request = |target: &str, line: &str| {
        project.playgate(line).ci(&Kind::Gitlab.request_into(target).on(&forge)).exits(0)
    };
    let both = request("main", "ci");
    assert_eq!(both.is("passed").junit(), ["eu/site/eu1=ok", "us/site/us1=ok"]);
    has(&both.file("us/comment.md"), "Plan for `us`");
    request("main", "ci --env us").hosts("us1=ok");
    request("main", "ci --env staging").is("skipped").says("`staging` is applied from `develop`");
    request("feature", "ci").is("skipped").says("no environment is applied from");
    assert_eq!(forge.comments().len(), 2);
    has(&forge.comments()[0], "Plan for `eu`");
    request("develop", "ci").says("STAGING_SSH_KEY");
    has(&forge.comments()[2], "Not planned for `staging`");
}

#[test]
fn a_failed_apply_stops_the_environments_after_it() {
    let project = project();
    project.edit("playgate.yml", "{stage: none}", "{stage: none, broken: eu}");
    let outcome = project.playgate("ci").ci(&Kind::Github.by_hand()).exits(1);
    outcome
        .is("failed")
        .hosts("eu1=failed")
        .says("not started, because `eu` failed")
        .says("playgate apply site --env eu --limit eu1");
    has(&project.read("../GITHUB_OUTPUT"), "status=failed");
}

#[test]
fn by_hand_the_environment_must_be_named() {
    let project = project();
    project
        .playgate("apply")
        .exits(2)
        .says("say which environment with `--env`")
        .says("`staging`, `eu`, `us`, `lab`");
    project.playgate("apply --env stagin").exits(2).says("Did you mean `staging`?");
    assert_eq!(
        project.playgate("apply --env lab").exits(0).hosts("stage1=ok").report()["environment"],
        "lab"
    );
}

#[test]
fn a_top_level_with_its_own_inventory_is_applied_from_the_default_branch() {
    let project = project();
    project.config("ssh: {credentials: PROD, plan_credentials: PROD_PLAN}\nenvironments:\n  staging: {inventory: stage.ini, branch: develop, ssh: {credentials: STAGING}}");
    let explain = |ci: Ci| project.playgate("explain").ci(&ci).exits(0);
    explain(Kind::Gitlab.push("main"))
        .says("skip the apply: no SSH key in `PROD_SSH_KEY`")
        .never_says("staging");
    explain(Kind::Gitlab.request_into("develop")).says("`STAGING_SSH_KEY`").never_says("PROD");
}

#[test]
fn the_default_branch_is_never_skipped_in_silence() {
    let project = project();
    let main = Kind::Github.push("main");
    project.config("environments: {prod: {}, staging: {inventory: stage.ini, branch: develop}}");
    project.playgate("explain").ci(&main).exits(0).says("Environment  prod").says("apply, because");
    project.config("environments: {prod: {branch: mian}}");
    project
        .playgate("ci")
        .ci(&main)
        .exits(0)
        .says("::warning title=Not applied::")
        .says("`prod` from `mian`");
}

#[test]
fn hosts_of_two_environments_are_counted_apart_whatever_their_names() {
    let project = project();
    project.write("eu.ini", "web1").write("us.ini", "web1").edit(
        "playgate.yml",
        "{stage: none}",
        "{stage: none, broken: eu}",
    );
    let totals = &project.playgate("ci").ci(&Kind::Github.request()).exits(1).report()["totals"];
    assert_eq!([&totals["total"], &totals["converged"], &totals["failed"]], [2, 1, 1]);
}
