//! Tuning, samples and shards. A faster plan must be the same plan.

use serde_json::{Value, json};

use crate::support::*;

fn tuning(outcome: &Outcome) -> Value {
    outcome
        .list("tuning")
        .iter()
        .map(|one| (one["setting"].as_str().unwrap().to_owned(), one["value"].clone()))
        .collect()
}

#[test]
fn every_tuning_gives_the_same_plan_and_keeps_host_keys_strict() {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "one\ntwo");
    let tasks =
        "- copy: {content: 'for {{ inventory_hostname }}', dest: '{{ fleet_state }}/f'}\n- command: 'true'";
    project.write("site.yml", play("all", "", tasks));
    let plan = |tuning: &str| {
        project.config(&format!("ssh: {{credentials: K, known_hosts: known_hosts}}\ntuning: {tuning}"));
        project.playgate("plan").env("K_SSH_KEY", &sshd.key).env("ANSIBLE_VERBOSITY", "3")
    };
    let content = |outcome: &Outcome| ["hosts", "changes", "not_previewed"].map(|list| outcome.list(list));
    let stock = plan("off").exits(0);
    let expected = content(stock.says("> PUT "));
    assert_eq!(
        content(plan("safe").exits(0).never_says("> PUT ").says("ControlPersist=60s").says("SSH: EXEC")),
        expected
    );
    assert_eq!(content(plan("mitogen").exits(0).never_says("SSH: EXEC")), expected);
    project.write("known_hosts", "");
    plan("mitogen")
        .env("ANSIBLE_HOST_KEY_CHECKING", "false")
        .exits(1)
        .hosts("one=unreachable two=unreachable");
}

#[test]
fn the_projects_own_settings_win_over_tuning() {
    let project =
        Project::with(&play("all", "", "- {debug: {msg: 'forks={{ ansible_forks }}'}, run_once: true}"));
    project.write("hosts.ini", "h[1:8]");
    let tuned = project.playgate("plan").exits(0);
    assert_eq!(tuning(tuned.says("forks=8"))["pipelining"], "true");
    project
        .write(
            "ansible.cfg",
            "[defaults]\nforks = 5\nstrategy = linear\n[ssh_connection]\npipelining = false",
        )
        .config("tuning: mitogen");
    let own = tuning(project.playgate("plan").exits(0).says("forks=5"));
    assert_eq!(
        json!([own["forks"], own["pipelining"], own["strategy"], own["warm_workers"]]),
        json!([null, null, null, "true"])
    );
    project
        .playgate("explain")
        .exits(0)
        .says("forks = the project's own")
        .says("internal_poll_interval = 0.");
}

#[test]
fn missing_mitogen_and_requiretty_name_their_remedies() {
    let project = Project::with(&play(
        "a",
        "vars: {ansible_become: true, ansible_become_user: nobody, ansible_become_exe: '{{ playbook_dir }}/sudo'}",
        "- ping:",
    ));
    project.script("sudo", "#!/bin/sh\necho 'sudo: sorry, you must have a tty to run sudo' >&2; exit 1");
    project.playgate("plan").exits(1).says("Remove `requiretty` from sudoers");
    project
        .write("hide/sitecustomize.py", "import sys\nsys.modules['ansible_mitogen'] = None")
        .config("tuning: mitogen");
    project
        .playgate("plan")
        .env("PYTHONPATH", project.dir.join("hide"))
        .exits(3)
        .says("-m pip install mitogen")
        .never_says("PLAY [");
}

#[test]
fn ansible_is_started_once_for_each_playbook() {
    let project = Project::with(&play("all", "", HELLO));
    project.script(
        "hosts.ini",
        "#!/bin/sh\necho read >>../work/count\necho '{\"all\": [\"a\"], \"_meta\": {\"hostvars\": {}}}'",
    );
    project.config("playbooks:\n  one: {path: site.yml, converge: true, groups: all}\n  two: {path: site.yml, converge: true}");
    project.playgate("plan").exits(0).hosts("a=ok | a=ok");
    assert_eq!(project.read("../work/count"), "read\nread\n");
}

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
    has(&forge.comments()[0], "### ❌ Plan: 1 host failed, 3 would change");
    project.config("gate: {max_failed: 34%}").playgate("merge shards").exits(0);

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
fn modules_come_with_their_bytecode_where_the_host_has_our_python() {
    let project = Project::with(
        "- hosts: a\n  gather_subset: ['!all', '!min', python]\n  tasks: [{where: {}, register: it}, {debug: {var: it.file}}]",
    );
    let module = "from ansible.module_utils import basic\nbasic.AnsibleModule({}, supports_check_mode=True).exit_json(file=basic.__file__)\n";
    project.write("library/where.py", format!("#!/usr/bin/python\n{module}"));
    project.playgate("plan").exits(0).says("module_utils/basic.pyc\"");
    project.config("tuning: 'off'").playgate("plan").exits(0).says("module_utils/basic.py\"");
}

#[test]
fn inventories_are_read_side_by_side() {
    let project = Project::with(&play("all", "", HELLO));
    // Each answers only once the other has been started.
    for (own, other) in [("one", "two"), ("two", "one")] {
        let answer = format!(r#"{{"all": ["{own}"], "_meta": {{"hostvars": {{}}}}}}"#);
        project.script(own, &format!("#!/bin/sh\ntouch {own}.began\nuntil [ -e {other}.began ]; do sleep 0.1; done\necho '{answer}'\n"));
    }
    project.config("timeout: 2m\nplaybooks:\n  a: {path: site.yml, converge: true, inventory: one}\n  b: {path: site.yml, converge: true, inventory: two}");
    project.playgate("plan").exits(0).hosts("one=ok | two=ok");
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
