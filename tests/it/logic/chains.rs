//! Targets, outputs, and playbooks that feed one another.

use crate::support::*;
use serde_json::json;

#[test]
fn infrastructure_configuration_and_application_chain() {
    let project = Project::with(&play(
        "all",
        "",
        "- debug: {msg: 'got {{ address }} {{ db_password }} {{ fixed | default(0) }}'}",
    ));
    let outputs = "- set_stats: {data: {address: !unsafe '{{ 6 * 7 }}', db_password: planted-value}}";
    project.write(
        "infra.yml",
        play(
            "localhost",
            "",
            &format!("- copy: {{content: '[\"new\", \"newer\"] ', dest: made.json}}\n{outputs}"),
        ),
    );
    let playbooks = "playbooks:\n  infra: {path: infra.yml, converge: true}\n  \
                     site: {path: site.yml, converge: true, vars_from: infra, targets_from: {file: made.json}}\n  \
                     later: {path: site.yml, groups: web, vars_from: [{report: stored.json}, {file: tofu.json}]}";
    project.config(&format!("{LOCAL}\n{playbooks}"));
    let plan = project
        .playgate("plan")
        .exits(0)
        .says("unknown until apply, because `made.json` does not exist yet")
        .file("report.json");
    let apply = project.playgate("apply").exits(0);
    apply.hosts("localhost=changed | new=ok newer=ok").says("got {{ 6 * 7 }} *** 0").never_says("planted");
    let applied = apply.file("report.json");
    project.playgate("apply site").exits(2).says("`infra`, which is not part of this run");
    project.playgate("apply --limit new").exits(1).says("`infra`, which did not run");

    let entry = |value, sensitive| json!({"sensitive": sensitive, "type": "string", "value": value});
    project.write(
        "tofu.json",
        json!({"db_password": entry("x", false), "fixed": {"sensitive": true, "type": "number", "value": 8412739912u64}}).to_string(),
    );
    project.playgate("run later").exits(2).says("`stored.json` does not exist yet");
    project.write("stored.json", plan).playgate("run later").exits(1).says("is that of a plan");
    project.write("stored.json", applied).playgate("run later").exits(0).says("got {{ 6 * 7 }} x ***");
    project
        .write("tofu.json", r#"{"ansible_host": "elsewhere"}"#)
        .playgate("run later")
        .exits(2)
        .says("`ansible_host` is refused");

    project.write("site.yml", play("all", "", "- {fail: {}, when: inventory_hostname == 'new'}"));
    project.playgate("apply").exits(1).says("playgate apply infra site --limit localhost,new\n");
    project.site("vars_from: out.json").playgate("plan").exits(2).says("A file is `{file: PATH}`");
}

#[test]
fn the_report_that_an_earlier_job_left_in_the_output_folder_can_be_read() {
    let project = Project::with(&stats("a", "{x: handed-on}", ""));
    project.write("app.yml", play("a", "", "- debug: {var: x}"));
    let app = "app: {path: app.yml, vars_from: {report: playgate-out/report.json}}";
    project.config(&format!("playbooks:\n  site: {{path: site.yml, converge: true}}\n  {app}"));
    project.playgate("plan").exits(0);
    project.playgate("apply --reviewed playgate-out/report.json").exits(0);
    project.playgate("run app").exits(0).says("handed-on");
    project.playgate("run app").exits(1).says("is that of `app` itself");
}

#[test]
fn a_rerun_keeps_a_playbook_whose_hosts_were_never_known() {
    let project = Project::with(&play("'{{ target }}'", "", HELLO));
    project.write("infra.yml", play("localhost", "", "- fail: {}"));
    let site = "site: {path: site.yml, converge: true, vars_from: infra}";
    project.config(&format!("playbooks:\n  infra: {{path: infra.yml, converge: true}}\n  {site}"));
    project.playgate("apply").exits(1).says("playgate apply infra site\n");
}

#[test]
fn an_output_cannot_name_a_variable_of_a_later_gitlab_job() {
    let project = Project::with(&stats("a", "{note: 'costs $DEPLOY_KEY'}", "run_once: true"));
    let dotenv = |ci: &Ci| project.playgate("plan --no-comment").ci(ci).exits(0).file("outputs.env");
    has(&dotenv(&Kind::Gitlab.request()), "PLAYGATE_OUTPUT_NOTE=costs $$DEPLOY_KEY\n");
    has(&dotenv(&Kind::Github.request()), "PLAYGATE_OUTPUT_NOTE=costs $DEPLOY_KEY\n");
}
