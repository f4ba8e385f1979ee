//! Events from outside, the events of an apply, and credentials other than the key.

use crate::support::*;
use serde_json::json;

#[test]
fn ci_answers_a_trigger_pipeline_and_a_repository_dispatch() {
    for kind in Kind::BOTH {
        let project = Project::copy_of("examples/events");
        project.edit(
            "playgate.yml",
            "on: [serverRegistered]\n    secret_vars",
            "on: [other]\n    secret_vars",
        );
        let ci = |event: &str, branch| {
            let body =
                json!({"server": "web9", "address": "192.0.2.9", "id": "42", "ref": branch, "variables": {}});
            project.write("../trigger.json", body.to_string());
            let mut ci = kind.event("trigger", "repository_dispatch", branch);
            (ci.payload["action"], ci.payload["client_payload"]) =
                (event.into(), json!({"server": "web9", "address": "192.0.2.9"}));
            let ci = ci.set("TRIGGER_PAYLOAD", project.outside("trigger.json").to_str().unwrap());
            project.playgate("ci").ci(&ci.set(kind.pick("PLAYGATE_EVENT", "UNUSED"), event))
        };
        ci("unknown", "main")
            .exits(0)
            .is("skipped")
            .says("The known events are: `serverRegistered`, `other`");
        ci("after_apply", "main").exits(0).is("skipped");
        ci("serverRegistered", "feature").exits(0).is("skipped").says("only `main` is applied");
        let report = ci("serverRegistered", "main").exits(0).hosts("localhost=changed").report();
        assert_eq!(report["run"]["inputs"], json!({"server": "web9", "address": "192.0.2.9"}));
        assert_eq!(project.read("state/zone"), "web9 A 192.0.2.9\n");
    }
}

#[test]
fn an_apply_fires_its_own_events_and_a_plan_none() {
    let project = Project::copy_of("examples/events");
    let job = |line, release| project.playgate(line).env("PLAYGATE_RELEASE", release);
    job("plan", "v0").exits(0).hosts("web1=changed web2=changed");
    let outcome = job("apply --limit web1", "v1").exits(0);
    outcome.hosts("localhost=changed | web1=changed | localhost=changed").says("Apply: 1 host changed");

    project.write("playbooks/host_vars/web2.yml", "motto: '{{ 1 / 0 }}'");
    job("apply", "v2")
        .exits(1)
        .hosts("localhost=changed | web1=ok web2=failed | localhost=changed")
        .says("playgate apply site --limit web2\n");
    assert_eq!(
        project.read("state/journal"),
        "before_apply v1 \nafter_apply v1 \nbefore_apply v2 \non_failure v2 web2\n"
    );

    project.write(
        "playbooks/announce.yml",
        play("localhost", "", "- {fail: {}, when: playgate_event == 'before_apply'}"),
    );
    job("apply", "v3")
        .exits(1)
        .hosts("localhost=failed | localhost=ok")
        .says("`before_apply` failed, so nothing was applied");
    project.edit("playbooks/announce.yml", "before_apply", "after_apply");
    has(&job("apply --limit web1", "v4").exits(1).comment(), "### ❌ Apply: `announce` failed");
    job("apply --limit typo", "v5").exits(1).hosts("localhost=ok").says("announce on on_failure");
    job("apply --shard 1/2", "v5").exits(2).says("Apply in one job");
    project.edit("playgate.yml", "on_failure]", "on_failure]\n    needs_env: CHAT_URL");
    job("apply", "v6").exits(3).says("`CHAT_URL`, which a hook's `needs_env` names");
    project.edit("playgate.yml", "needs_env: CHAT_URL", "secret_vars: {url: {env: CHAT_URL}}");
    job("apply", "v6").exits(3).never_says("PLAY [");
}

#[test]
fn a_limit_never_keeps_a_hook_from_its_hosts_in_silence() {
    let project = Project::with(&play("web", "", "- {fail: {}, when: inventory_hostname == 'b'}"));
    project.write("balancer.yml", play("c", "", HELLO));
    let hook = "lb: {path: balancer.yml, on: after_apply}";
    project.config(&format!("playbooks:\n  site: {{path: site.yml, converge: true}}\n  {hook}"));
    project.playgate("apply").exits(1).says("playgate apply site\n");
    project.playgate("apply --limit a").exits(0).says("`lb` did not run on `after_apply`");
    project.edit("playgate.yml", "after_apply", "after_apply, vars_from: site");
    project.playgate("validate").exits(2).says("`lb` runs on `after_apply`, and `site` does not");
}
