//! Playbooks of several steps, and runbooks that are discovered.

use crate::support::*;

#[test]
fn a_step_that_lacks_its_hosts_fails_an_apply_and_stops_only_its_own_playbook() {
    let project = Project::with(&play("a", "", HELLO));
    let config = |steps: &str, more: &str| {
        project.config(&format!("playbooks:\n  first: {{converge: true, steps: [{steps}], {more}}}\n  second: {{converge: true, path: site.yml}}"))
    };
    config("{path: site.yml}, {path: site.yml, inventory: never.ini}", "");
    project
        .playgate("apply")
        .exits(1)
        .says("`never.ini` does not exist yet")
        .hosts("a=ok |  | a=not_reached");
    config("{wait_for_ssh: {timeout: 1s}, groups: dead}, {path: site.yml}", "required: false");
    project
        .playgate("apply")
        .exits(0)
        .says("No login within 1 s")
        .hosts("gone=unreachable | a=not_reached | a=ok");

    config("{wait_for_ssh: {}, groups: web}, {path: site.yml}", "");
    project.playgate("apply first --limit b").exits(1).says("no host or task matched");

    config("{path: site.yml, wait_for_ssh: {}}", "path: site.yml");
    project
        .playgate("plan")
        .exits(2)
        .says("has both `path` and `steps`")
        .says("step 1 of `first` needs exactly one of");
}

#[test]
fn what_a_plan_could_not_know_is_no_surprise_in_the_apply() {
    let project = Project::with(&play("all", "", "- copy: {content: x, dest: '{{ inventory_dir }}/made'}"));
    let inventory = "new ansible_connection=local ansible_python_interpreter=/usr/bin/python3";
    project.write(
        "make.yml",
        play(
            "localhost",
            "",
            &format!("- copy: {{content: '{inventory}', dest: '{{{{ playbook_dir }}}}/new.ini'}}"),
        ),
    );
    project.config("gate: {match_plan: true}\nplaybooks:\n  site: {converge: true, steps: [{path: make.yml}, {path: site.yml, inventory: new.ini}]}");
    project.write("plan.json", project.playgate("plan").exits(0).file("report.json"));
    project
        .playgate("apply --reviewed plan.json")
        .exits(0)
        .says("2 hosts changed, as planned")
        .says("Not predictable by the plan");
}

#[test]
fn an_allowance_covers_no_control_node_no_whole_step_and_no_whole_run() {
    let project = Project::with(&play("web", "", HELLO));
    project.write("one.yml", play("c", "", "- fail: {}"));
    project.write("vain.yml", play("localhost", "", HELLO) + &project.read("one.yml"));
    project.write(
        "control.yml",
        play("web,localhost", "", "- {fail: {}, when: inventory_hostname == 'localhost'}"),
    );
    project.config(
        "gate: {max_failed: 1}\nplaybooks:\n  vain: {path: vain.yml}\n  control: {path: control.yml}\n  \
         steps: {steps: [{path: one.yml}, {path: site.yml}]}",
    );
    project.playgate("run vain").exits(1).says("1 host failed");
    project.playgate("run control").exits(1).hosts("a=ok b=ok localhost=failed");
    project.playgate("run steps").exits(1).hosts("c=failed | a=not_reached b=not_reached");
}
