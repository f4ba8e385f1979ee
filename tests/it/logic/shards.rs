//! Samples, shards and their merge.

use crate::support::*;

#[test]
fn a_sample_has_one_host_of_each_class_and_is_no_reviewed_plan() {
    let project = Project::with(&(play("all", "", HELLO) + &play("w5", "", HELLO)));
    let web: String = (1..=6).map(|n| format!("w{n} ansible_host=127.0.0.{n}\n")).collect();
    project
        .write("hosts.ini", format!("[web]\n{web}[db]\nd1\nd2\nd3 role=primary"))
        .write("host_vars/w3.yml", "big: true");
    let outcome = project.playgate("plan --sample").exits(0);
    let comment = outcome.hosts("d1=ok d3=ok w1=ok w3=ok w5=ok").comment();
    has(&comment, "### ✅ Sample plan");
    has(&comment, "This is a sample: 5 of 9 hosts");
    lacks(&comment, "playgate:digest");
    std::fs::copy(outcome.out.join("report.json"), project.dir.join("sample.json")).unwrap();
    project.playgate("apply --reviewed sample.json").exits(2);
}

#[test]
fn merged_shards_are_the_plan_that_one_job_would_make() {
    let tasks = "- {name: write, copy: {content: '{{ inventory_hostname }}', dest: '{{ w }}/f'}}\n- command: 'true'\n- {fail: {}, when: inventory_hostname == 'd'}";
    let (project, forge) = (Project::with(&play("a,b,d", "", tasks)), Forge::start(Kind::Gitlab));
    let ci = Kind::Gitlab.request().on(&forge);
    let content = |outcome: &Outcome| {
        (
            ["hosts", "changes", "failures", "not_previewed"].map(|list| outcome.list(list)),
            outcome.junit(),
            outcome.comment().lines().nth(1).map(String::from),
        )
    };
    let whole = content(&project.playgate("plan").exits(1));
    for (index, code) in [(1, 0), (2, 0), (3, 1), (4, 0)] {
        let job = ci
            .clone()
            .job(&format!("plan {index}/4"))
            .set("CI_NODE_INDEX", &index.to_string())
            .set("CI_NODE_TOTAL", "4");
        project.playgate(&format!("ci --out shards/{index}")).ci(&job).exits(code);
    }
    assert_eq!(forge.writes(), 0);
    assert_eq!(content(&project.playgate("merge shards").ci(&ci).exits(1)), whole);
    has(&forge.comments()[0], "### ❌ Plan: 1 host failed, 2 would change");
    // The shards ran under the stricter gate.
    project.config("gate: {max_failed: 34%}").playgate("merge shards").exits(1);

    project.playgate("merge shards/1 shards/2 shards/4").ci(&ci).exits(2).says("shard `3/4` is missing");
    assert_eq!(forge.comments().len(), 1);
    has(&forge.comments()[0], "is missing");
    project.playgate("merge shards shards/2").exits(2).says("are both shard 2/4");
    project.playgate("ci --shard 4/4 --out shards/4").ci(&ci.clone().commit("other", 1)).exits(0);
    project.playgate("merge shards").exits(2).says("differ in their commit");
    project.edit("site.yml", "a,b,d", "a,b").playgate("ci --shard 4/4 --out shards/4").ci(&ci).exits(0);
    project.playgate("merge shards").exits(2).says("differ in their playbooks or inventory");
}

#[test]
fn shards_warn_of_what_changes_meaning_and_a_matrix_is_no_shard() {
    let project = Project::with(&play("web", "", "- {debug: {}, run_once: true}"));
    project.playgate("plan --shard 2/2").exits(0).hosts("b=ok").says("has `run_once` or `serial`");
    let matrix =
        Kind::Gitlab.request().job("plan: [staging]").set("CI_NODE_INDEX", "1").set("CI_NODE_TOTAL", "2");
    project.playgate("ci").ci(&matrix).exits(0).hosts("a=ok b=ok");
    project
        .write("site.yml", play("web", "", "- add_host: {name: new, groups: dyn}") + &play("dyn", "", HELLO));
    project
        .playgate("plan --shard 1/2")
        .exits(0)
        .hosts("a=changed b=ok new=ok")
        .says("the first shard runs all of it");
    project.playgate("plan --shard 3/2").exits(2).says("counting from 1");
    project.config("gate: {max_changed: 1}").playgate("apply --shard 1/2").exits(2).says("cannot be sharded");
}

#[test]
fn a_merge_needs_the_gate_of_the_shards_environment() {
    let project = Project::with(&play("web", "", HELLO));
    project.config("environments: {live: {gate: {max_changed: 0}}}");
    project.playgate("plan --shard 1/1 --out shard").exits(0);
    project.config("").playgate("merge shard").exits(2).says("has no environment `live`");
}

#[test]
fn a_merge_keeps_the_tags_and_the_warnings_of_its_shards() {
    let project = Project::with(&play("web", "", "- {fail: {msg: '{{ hostvars | length }}'}, tags: t}"));
    project.playgate("plan --shard 1/1 --out shard --tags t").exits(1);
    project
        .playgate("merge shard")
        .exits(1)
        .says("plan site --tags t --limit a,b")
        .says("the facts of its own hosts only");
}

#[test]
fn an_allowance_is_a_share_of_the_fleet_however_that_is_divided() {
    let project = Project::with(&play("all", "", "- {fail: {}, when: inventory_hostname == 'h1'}"));
    project.write("hosts.ini", "h[1:6]").write("later.yml", play("all", "", HELLO));
    project.config("gate: {max_failed: 20%}\nplaybooks: {site: {path: site.yml, converge: true}, later: {path: later.yml, converge: true}}");
    let whole = project.playgate("apply").exits(0).report();
    [1, 2]
        .iter()
        .for_each(|n| _ = project.playgate(&format!("apply --shard {n}/2 --out shards/{n}")).exits(0));
    let merged = project.playgate("merge shards").exits(0).report();
    assert_eq!((&merged["totals"], &merged["warnings"]), (&whole["totals"], &whole["warnings"]));
}

#[test]
fn a_merge_in_a_job_with_no_config_holds_to_the_gate_of_its_shards() {
    let project = Project::with(&play(
        "live",
        "",
        "- {name: Reboot, debug: {}, changed_when: true, failed_when: inventory_hostname == broken}",
    ));
    let merged = |settings: &str, code| {
        project.config(settings);
        for n in [1, 2] {
            project.playgate(&format!("plan --shard {n}/2 --out ../shards/{n}")).start().finish();
        }
        project.playgate("merge -C .. shards").exits(code)
    };
    merged("vars: {broken: z}\ngate: {max_changed: 3}", 1)
        .says("4 of 4 hosts would change, and the limit is 3");
    merged("vars: {broken: z}\ngate: {deny: {tasks: Reboot}}", 1).says("`Reboot` is denied");
    merged("vars: {broken: a}\nenvironments: {live: {gate: {max_failed: 25%}}}", 0)
        .says("which the gate allows");
}
