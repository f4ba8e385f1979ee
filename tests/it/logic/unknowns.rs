//! What the gate, the digest and the formats make of tasks that are unknown until apply.

use serde_json::json;

use crate::support::*;

fn project() -> Project {
    let tasks = "- {name: make, copy: {content: \"x\\n\", dest: '{{ w }}/{{ inventory_hostname }}'}}
- {name: edit, lineinfile: {path: '{{ w }}/{{ inventory_hostname }}', line: y}}";
    Project::with(&play("web", "", tasks))
}

#[test]
fn each_format_names_the_task_and_its_cause() {
    let project = project();
    let outcome = project.playgate("plan").exits(0);
    outcome.says("Plan: 2 hosts would change, 1 task unknown until apply");
    let task = json!({"task": "edit", "hosts": ["a", "b"], "because": "make", "likely": false});
    let mut found = outcome.list("unknown_until_apply");
    found[0].as_object_mut().unwrap().retain(|key, _| task.get(key).is_some());
    assert_eq!(found, [task]);
    has(&outcome.comment(), "- `edit` on `a, b` needs `make`");
    assert_eq!(outcome.junit(), ["site/a=ok", "site/b=ok", "site/edit (unknown until apply)=skipped"]);
    assert_eq!(project.playgate("apply").exits(0).report()["playbooks"][0]["unknown_until_apply"], false);
}

#[test]
fn the_gate_can_refuse_them_in_a_plan_and_in_its_shards_but_not_in_a_drift_check() {
    let project = project();
    project.config("gate: {fail_on_unknown: true}");
    project.playgate("plan").exits(1).says("blocked by `gate.fail_on_unknown`").says("what `edit` will do");
    project.playgate("drift").exits(4);
    (1..=2).for_each(|at| _ = project.playgate(&format!("plan --shard {at}/2 --out ../shard{at}")).exits(1));
    std::fs::remove_file(project.dir.join("playgate.yml")).unwrap();
    let merged = project.playgate("merge ../shard1 ../shard2").exits(1);
    assert_eq!(merged.list("unknown_until_apply")[0]["hosts"], json!(["a", "b"]));
}

#[test]
fn deny_holds_for_their_names_and_paths() {
    let project = project();
    project.config("gate: {deny: {tasks: [edit]}}").playgate("plan").exits(1).says("`edit` runs on `a, b`");
    project.config("gate: {deny: {paths: [work/a]}}").playgate("plan").exits(1).says("`edit` changes `");
}

#[test]
fn what_they_change_in_the_apply_was_reviewed_as_unpredictable() {
    let (project, forge) = (project(), Forge::start(Kind::Gitlab));
    project.config("gate: {match_plan: true}");
    project.playgate("ci").ci(&Kind::Gitlab.request().commit("aaaaaaa1", 1).on(&forge)).exits(0);
    forge.merge("aaaaaaa1", "bbbbbbb2");
    let applied =
        project.playgate("ci").ci(&Kind::Gitlab.push("main").commit("bbbbbbb2", 2).on(&forge)).exits(0);
    let review = &applied.report()["review"];
    assert_eq!((&review["unplanned"], &review["unpredictable"][0]["task"]), (&json!([]), &json!("edit")));
}
