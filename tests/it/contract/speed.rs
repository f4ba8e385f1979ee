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
    let tasks = "
- {raw: 'echo 127.0.0.3 >{{ fleet_state }}/address', check_mode: false}
- debug: {msg: 'at {{ ansible_default_ipv4.address }}'}";
    plan(tasks).says("at 127.0.0.2").never_says("at 127.0.0.3");
    assert!(asked());
}
