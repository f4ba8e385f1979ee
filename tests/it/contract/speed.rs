//! Speed never changes a result.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::leaks::Leaks;
use crate::support::*;

fn leaks() -> Leaks {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet.take_files();
    Leaks::on(fleet)
}

fn last<'a>(results: &'a [Value], task: &str) -> &'a Value {
    &results.iter().rfind(|result| result[1] == task).unwrap()[3]
}

#[test]
fn a_plan_gives_every_key_of_every_result_as_bare_ansible_does() {
    let results = leaks().alike("plan");
    assert_eq!(last(&results, "it starts anew")["msg"], "1 aa");
    assert_eq!(last(&results, "clean up")["stdout_lines"], json!(["a=1"]));
}

#[test]
fn so_does_an_apply_and_one_that_is_cancelled_up_to_there() {
    let leaks = leaks();
    let (whole, host) = (leaks.alike("apply"), &leaks.0.sshds[0]);
    assert_eq!(last(&whole, "clean up")["stdout_lines"][1], "b=2");

    std::fs::write(host.state("work.stay"), "").unwrap();
    let mut run = leaks.playgate("apply").start();
    wait_for("the task", || host.state("work.here").exists() || run.ended());
    run.signal(Signal::TERM);
    run.exits(Some(143));
    std::fs::remove_file(host.state("work.stay")).unwrap();
    let before = Vec::from_iter(whole.into_iter().filter(|result| result[1] == "Gathering Facts"));
    assert_eq!(leaks.results(), before);
}

#[test]
fn slow_facts_are_gathered_once_something_could_read_or_change_them() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let (project, state) = (&fleet.hosts("one\ntwo").project, fleet.sshds[0].state(""));
    fleet.take_files();
    let spy =
        "#!/bin/sh\ncd $(dirname $0); echo >>asked; [ $2 != route ] || echo $4 dev lo src $(cat address)";
    project.script("../sshd/state/ip", spy).write("../sshd/state/address", "127.0.0.2");
    let keywords = "environment: {PATH: '{{ fleet_state }}:/usr/bin:/bin'}";
    // No scan of the play's files comes upon this one.
    let site = play("all", keywords, "- include_tasks: ../unseen.yml");
    project.write("site.yml", site.replace("gather_facts: false", "gather_facts: true"));
    let plan = |tasks: &str| {
        project.write("../unseen.yml", tasks).write("../sshd/state/asked", "");
        project.playgate("plan").env("K_SSH_KEY", &fleet.sshds[0].key).exits(0)
    };
    let asked = || std::fs::read_to_string(state.join("asked")).unwrap() != "";

    plan("- debug: {msg: '{{ ansible_facts.system }}'}").says("Linux");
    assert_eq!(asked(), ansible_version() < (2, 19));
    let tasks = "
- debug: {msg: 'virtual={{ ansible_virtualization_role is defined }}'}
- debug: {msg: \"cores={{ hostvars.two['ansible_' ~ 'processor_count'] > 0 }} lo={{ ansible_lo.mtu > 0 }}\"}";
    plan(tasks).says("virtual=True").says("cores=True lo=True").never_says("=False\"").never_says("=False ");
    project.write("../odd.j2", "at [% ansible_facts.default_ipv4.address %]");
    let odd = "variable_start_string: '[%', variable_end_string: '%]'";
    plan(&format!("- template: {{src: ../odd.j2, dest: '{{{{ fleet_state }}}}/f', {odd}}}"))
        .says("+at 127.0.0.2");
    project.write("roles/late/defaults/main.yml", "ansible_lo: {mtu: default}");
    project.write("roles/late/tasks/main.yml", "- debug: {msg: 'mtu={{ ansible_lo.mtu }}'}");
    plan("- include_role: {name: late}").says("mtu=").never_says("mtu=default");
    let tasks = "
- {raw: 'echo 127.0.0.3 >{{ fleet_state }}/address', check_mode: false}
- debug: {msg: 'at {{ ansible_default_ipv4.address }}'}";
    plan(tasks).says("at 127.0.0.2").never_says("at 127.0.0.3");
    assert!(asked());
}

#[test]
fn a_live_plan_asks_ahead_what_the_record_foresees_and_is_the_same_plan() {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet.hosts("one").take_files();
    let tasks = "
- {template: {src: t.j2, dest: '{{ fleet_state }}/{{ item }}', mode: '644'}, loop: [same, drifted]}
- {lineinfile: {path: '{{ fleet_state }}/lines', line: one, create: true}}
- {file: {path: '{{ fleet_state }}/late', state: absent}}
- {raw: 'touch {{ fleet_state }}/late', check_mode: \"{{ ansible_facts.x is defined }}\", changed_when: false}
- {file: {path: '{{ fleet_state }}/late', state: absent}}";
    let Fleet { project, sshds } = fleet;
    project.write("t.j2", "text\n").write("site.yml", play("all", "", tasks));
    let (kind, key, main) = (Kind::Gitlab, sshds[0].key.clone(), project.commit());
    let repository = Repository { project, forge: Forge::start(kind), kind, key, main };
    repository.apply(0);
    repository.project.write("../sshd/state/drifted", "other\n").edit("site.yml", "line: one", "line: two");
    let plan = |mut run: Run| {
        let _ = std::fs::remove_file(sshds[0].state("late"));
        run = run.env("K_SSH_KEY", &repository.key).env("ANSIBLE_VERBOSITY", "3");
        let outcome = run.exits(0);
        let changes = outcome.list("changes").into_iter().map(|one| json!([one["task"], one["diff"]]));
        (Vec::from_iter(changes), outcome.log.matches("ASKED AHEAD").count())
    };
    let (with, without) =
        (plan(repository.request(kind.request())), plan(repository.project.playgate("plan")));
    assert_eq!((&with.0, with.0.len(), without.1), (&without.0, 3, 0));
    // All before the task that acts, but for the first and for the drifted file's `file`.
    assert_eq!(with.1, if ansible_version() < (2, 19) { 0 } else { 4 });
}

#[test]
fn a_task_sees_neither_its_own_failure_on_another_host_nor_a_file_as_an_earlier_one_read_it() {
    let rewrite = "
- debug: {var: hostvars.d.word}
- {copy: {content: 'word: new', dest: '{{ playbook_dir }}/host_vars/d.yml'}, run_once: true}
- {fail: {}, when: 'inventory_hostname == ansible_play_hosts[0]'}";
    let project =
        Project::with(&(play("web", "", rewrite) + &play("d", "", "- debug: {msg: 'it is {{ word }}'}")));
    let outcome = project.write("host_vars/d.yml", "word: old").playgate("apply").exits(1);
    outcome.hosts("a=failed b=ok d=ok").says("it is new");
}
