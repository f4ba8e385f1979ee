//! The playbook library, runbook inputs, and the project's own Ansible settings.

use crate::support::*;

fn library(first: &str) -> Project {
    let project = Project::with(&play("web", "", FAIL_ON_A));
    project.write("later.yml", play("db", "", HELLO)).write("runbook.yml", play("db", "", "- fail: {}"));
    project.config(&format!(
        "playbooks:\n  zeta: {{path: site.yml, converge: true, {first}}}\n  manual: {{path: runbook.yml}}\n  alpha: {{path: later.yml, converge: true}}"
    ));
    project
}

#[test]
fn a_required_failure_stops_an_apply_but_not_a_plan() {
    let project = library("");
    project.playgate("plan alpha zeta").exits(1).hosts("a=failed b=ok | c=ok d=ok");
    let apply = project.playgate("apply").exits(1);
    apply
        .hosts("a=failed b=ok | c=not_reached d=not_reached")
        .says("playgate apply zeta alpha --limit a,c,d");
    assert_eq!(
        apply.junit(),
        ["zeta/a=failure", "zeta/b=ok", "alpha/c=skipped", "alpha/d=skipped", "alpha/(playbook)=skipped"]
    );
    has(&apply.file("junit.xml"), ">boom: broke</failure>");
    assert_eq!(apply.report()["totals"]["not_reached"], 2);
}

#[test]
fn an_optional_failure_only_warns() {
    let project = library("required: false");
    let outcome = project.playgate("apply").exits(0);
    outcome.hosts("a=failed b=ok | c=ok d=ok").says("`zeta` failed, which `required: false` allows");
    has(&outcome.comment(), "### ⚠️ Apply: 1 host failed");
}

#[test]
fn plan_skip_leaves_a_playbook_out_and_says_so() {
    let project = library("plan: skip");
    has(
        &project.playgate("plan").exits(0).hosts("| c=ok d=ok").comment(),
        "no changes on 2 hosts, 1 playbook not planned",
    );
    project.playgate("plan zeta").exits(0).is("skipped");
}

#[test]
fn plan_warn_does_not_excuse_a_dead_host() {
    let project = Project::with(&play("a,gone", "", "- ping:"));
    project.site("plan: warn").playgate("plan").exits(1).hosts("a=ok gone=unreachable");
}

#[test]
fn wrong_names_are_usage_errors() {
    let project = library("groups: [wbe]");
    project.playgate("plan manual").exits(2).is("error").says("playgate run manual");
    project.playgate("run manaul").exits(2).says("Did you mean `manual`?");
    project
        .playgate("apply")
        .exits(2)
        .says("playgate.yml:3: the inventory has no group `wbe`")
        .says("`web`")
        .never_says("PLAY [");
    project.config("playbooks:\n  only: {path: site.yml}").playgate("plan").exits(2).says("converge: true");
    project
        .config("playbooks:\n  x: {path: stie.yml, converge: true}")
        .playgate("plan")
        .exits(2)
        .says("playgate.yml:3: the playbook `stie.yml`");
}

#[test]
fn with_no_config_site_yml_runs_on_ansibles_own_inventory() {
    let project = Project::empty();
    project.playgate("plan").exits(2).says("playgate init");
    project
        .write("site.yml", play("web", "", HELLO))
        .write("hosts.ini", INVENTORY)
        .write("ansible.cfg", "[defaults]\ninventory = hosts.ini");
    project.playgate("plan").exits(0).hosts("a=ok b=ok");
}

#[test]
fn every_bad_input_is_reported_before_anything_starts() {
    let project = runbook();
    let outcome =
        project.playgate("run book -e n=many -e tier=cache -e tire=db").env("PATH", "/nonexistent").exits(2);
    outcome
        .says("needs the input `m`")
        .says("must be a whole number, not `many`")
        .says("one of `web`, `db`")
        .says("Did you mean `tier`?");
    project.playgate("run book -e hunter2secret").exits(2).says("name=value").never_says("hunter2secret");
}

#[test]
fn list_shows_the_library_and_the_inventory() {
    let project = runbook();
    project.write("site.yml", play("web", "", "- {debug: {}, tags: [config]}"));
    project
        .playgate("list")
        .exits(0)
        .says("Runbooks\n  book (site.yml)\n      hosts  a, b (2)\n      tags   config")
        .says("input  tier: string, one of web | db, default web")
        .says("db    c, d (2)");
    let listing: serde_json::Value =
        serde_json::from_str(&project.playgate("list --json").exits(0).log).unwrap();
    assert_eq!(listing["groups"]["web"], serde_json::json!(["a", "b"]));
    assert_eq!(listing["playbooks"][0]["inputs"]["n"]["type"], "integer");
    project
        .playgate("list")
        .env("PATH", "/nonexistent")
        .exits(0)
        .says("hosts and tags are not shown")
        .says("book");
}
