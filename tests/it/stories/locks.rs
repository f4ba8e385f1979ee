//! Real runs that race for the hosts of real sshds.

use crate::support::*;
use rustix::process::Signal;

/// Each run notes when it enters and leaves a host, and stays while `stay-WHO` exists.
const VISIT: &str = "
- raw: |
    cd {{ fleet_state }}; echo in {{ who }} >>{{ inventory_hostname }}
    while [ -e stay-{{ who }} ]; do sleep 0.1; done; echo out {{ who }} >>{{ inventory_hostname }}";

fn fleet() -> Fleet {
    let fleet = Fleet::new(&["one", "two"], &[]);
    fleet.hosts("a\nb ansible_port={port1}").project.write("site.yml", play("all", "", VISIT));
    fleet
}

fn start(fleet: &Fleet, who: &str, line: &str) -> Running {
    let job = Kind::Gitlab.by_hand().by(who).set("CI_JOB_URL", &format!("https://forge.test/jobs/{who}"));
    let run = fleet.project.playgate(&format!("{line} -e who={who}")).apart(who).ci(&job);
    run.env("K_SSH_KEY", &fleet.sshds[0].key).start()
}

/// Returns once it is on `host`, where it stays.
fn occupy(fleet: &Fleet, who: &str, line: &str, host: &str) -> Running {
    std::fs::write(fleet.sshds[0].state(&format!("stay-{who}")), "").unwrap();
    let mut running = start(fleet, who, line);
    wait_for("the run to arrive", || visits(fleet, host).contains(&format!("in {who}")) || running.ended());
    assert!(!running.ended(), "{}", running.log());
    running
}

fn dismiss(fleet: &Fleet, who: &str) {
    std::fs::remove_file(fleet.sshds[0].state(&format!("stay-{who}"))).unwrap();
}

fn visits(fleet: &Fleet, host: &str) -> String {
    std::fs::read_to_string(fleet.sshds[0].state(host)).unwrap_or_default().trim().replace('\n', ", ")
}

fn waiting(mut running: Running) -> Running {
    wait_for("the run to wait", || running.log().contains("Waiting up to") || running.ended());
    assert!(!running.ended(), "{}", running.log());
    running
}

/// The processes that hold or watch the lock of the first host.
fn holders(fleet: &Fleet) -> Vec<i32> {
    let own = format!(":{}\n", fleet.sshds[0].port);
    let is_there = |pid: &i32| {
        std::fs::read_to_string(format!("/proc/{pid}/root/run/host/sshd_config"))
            .is_ok_and(|text| text.contains(&own))
    };
    let all = processes("main(*given) playgate-lock")
        .into_iter()
        .filter(|(_, line)| line.starts_with("/usr/bin/python3"));
    all.map(|(pid, _)| pid).filter(is_there).collect()
}

#[test]
fn a_second_run_waits_gives_up_or_takes_over_from_one_that_was_killed() {
    let fleet = fleet();
    let first = occupy(&fleet, "ada", "apply --limit b", "b");

    fleet.project.settings("lock_wait: 2s");
    let impatient = start(&fleet, "bob", "apply").exits(Some(3));
    impatient.is("error").says("Waiting up to 2 s: `b` is held by an apply by `ada`, since 20");
    has(&impatient.comment(), "https://forge.test/jobs/ada");
    assert_eq!([visits(&fleet, "a"), visits(&fleet, "b")], ["", "in ada"]);

    let plan = start(&fleet, "cat", "plan").exits(Some(0));
    has(&plan.never_says("Waiting").comment(), "this plan ran during a change");
    assert_eq!(plan.report()["locks"]["met"][0]["hosts"], serde_json::json!(["b"]));

    // Whoever waits holds nothing meanwhile.
    fleet.project.settings("");
    let patient = waiting(start(&fleet, "dan", "apply"));
    start(&fleet, "eve", "apply --limit a").exits(Some(0)).never_says("Waiting");

    first.signal(Signal::KILL);
    first.exits(None);
    let report = patient.exits(Some(0)).hosts("a=changed b=changed").report();
    assert_eq!(report["locks"]["hosts"], serde_json::json!(["a", "b"]));
    assert_eq!(report["locks"]["met"][0]["actor"], "ada");
    assert_eq!(visits(&fleet, "a"), "in eve, out eve, in dan, out dan");
    assert_eq!(visits(&fleet, "b"), "in ada, in dan, out dan");
    dismiss(&fleet, "ada");
}

#[test]
fn runs_that_want_the_same_hosts_in_another_order_take_turns() {
    let fleet = fleet();
    fleet.project.write("site.yml", play("all", "", &format!("{VISIT}\n- raw: sleep 1\n{VISIT}")));
    // To the second run, each name is the other machine.
    fleet.project.write("swapped.ini", fleet.sshds[0].inventory(&fleet.fill("a ansible_port={port1}\nb")));
    let first = occupy(&fleet, "ada", "apply", "a");
    let rivals = [start(&fleet, "bob", "apply"), start(&fleet, "cat", "apply -i swapped.ini")].map(waiting);
    dismiss(&fleet, "ada");
    for run in [first].into_iter().chain(rivals) {
        run.exits(Some(0));
    }
    let visits = visits(&fleet, "a");
    let mut order = Vec::from_iter(visits.split(", ").map(|visit| visit.split_once(' ').unwrap().1));
    assert_eq!(order.len(), 12);
    order.dedup();
    assert_eq!(order.len(), 3, "{visits}");
}

#[test]
fn a_runbook_waits_too_and_a_signal_ends_the_wait_and_one_key_turns_it_off() {
    let fleet = fleet();
    let playbooks =
        "playbooks:\n  site: {path: site.yml, converge: true}\n  visit: {path: site.yml, inputs: {who: {}}}";
    fleet.project.settings(playbooks);
    let first = occupy(&fleet, "ada", "run visit", "a");
    let second = waiting(start(&fleet, "bob", "run visit"));
    second.signal(Signal::TERM);
    second.exits(Some(143)).is("cancelled").says("held by the runbook `visit` by `ada`");

    fleet.project.settings(&format!("{playbooks}\nlock: false"));
    assert!(start(&fleet, "cat", "apply").exits(Some(0)).report()["locks"].is_null());
    dismiss(&fleet, "ada");
    first.exits(Some(0));
    assert_eq!(visits(&fleet, "a"), "in ada, in cat, out cat, out ada");
}

#[test]
fn a_lock_that_a_reboot_has_cost_is_taken_again() {
    let fleet = fleet();
    let pause = "- raw: echo in ada >>{{ fleet_state }}/a\n- {shell: 'while [ -e {{ fleet_state }}/stay-ada ]; do sleep 0.1; done', delegate_to: localhost, become: false, vars: {ansible_become: false}}";
    fleet.project.write("site.yml", play("a", "", pause));
    let first = occupy(&fleet, "ada", "apply", "a");
    let second = waiting(start(&fleet, "bob", "apply"));
    let before = holders(&fleet);
    assert_eq!(before.len(), 2);
    let back = || holders(&fleet).iter().filter(|pid| !before.contains(pid)).count();

    // The run that waits is the first to see the host again.
    first.signal(Signal::STOP);
    for pid in &before {
        rustix::process::kill_process(rustix::process::Pid::from_raw(*pid).unwrap(), Signal::KILL).unwrap();
    }
    wait_for("the second run to be back", || back() == 1);
    first.signal(Signal::CONT);
    wait_for("the first run to be back", || back() == 2);
    dismiss(&fleet, "ada");
    first.exits(Some(0));
    second.exits(Some(0));
}

#[test]
fn a_lock_outlasts_a_playbook_that_times_out() {
    let fleet = fleet();
    fleet.project.write("slow.yml", play("a", "", "- raw: sleep 60")).settings(
        "playbooks:\n  slow: {path: slow.yml, converge: true, required: false, timeout: 3s}\n  site: {path: site.yml, converge: true}",
    );
    std::fs::write(fleet.sshds[0].state("stay-ada"), "").unwrap();
    let mut run = start(&fleet, "ada", "apply");
    wait_for("the lock", || !holders(&fleet).is_empty() || run.ended());
    let before = holders(&fleet);
    wait_for("the next playbook", || !visits(&fleet, "a").is_empty() || run.ended());
    assert_eq!((before.len(), holders(&fleet)), (1, before));
    dismiss(&fleet, "ada");
    run.exits(Some(0)).says("timed out");
    wait_for("the lock to end", || holders(&fleet).is_empty());
}

#[test]
fn a_run_that_is_locked_out_fires_on_failure_only_if_it_had_begun() {
    let fleet = fleet();
    let first = occupy(&fleet, "ada", "apply --limit b", "b");
    let configure = |hosts: &str| {
        fleet.project.write("main.yml", play(hosts, "", VISIT)).write("alarm.yml", play("localhost", "", HELLO)).settings(
            "lock_wait: 1s\nplaybooks:\n  main: {path: main.yml, converge: true}\n  after: {path: site.yml, on: [after_apply]}\n  alarm: {path: alarm.yml, on: [on_failure]}",
        );
    };
    configure("all");
    start(&fleet, "bob", "apply").exits(Some(3)).never_says("Run the hook alarm");
    configure("a");
    let outcome = start(&fleet, "bob", "apply").finish();
    outcome.says("gave up after 1 s").says("Run the hook alarm").never_says("had no lock");
    assert_ne!(outcome.code, Some(0));
    dismiss(&fleet, "ada");
    first.exits(Some(0));
}

#[test]
fn an_old_job_that_waited_for_the_locks_does_not_undo_the_new_one() {
    let (fleet, forge) = (fleet(), Forge::start(Kind::Gitlab));
    let new = occupy(&fleet, "new", "apply --limit a", "a");
    forge.state().branch_head = "2222222".into();
    let job = Kind::Gitlab.push("main").commit("2222222", 1).on(&forge);
    let old = fleet.project.playgate("apply -e who=old").apart("old").ci(&job);
    let old = waiting(old.env("K_SSH_KEY", &fleet.sshds[0].key).start());
    forge.state().branch_head = "3333333".into();
    dismiss(&fleet, "new");
    new.exits(Some(0));
    old.exits(Some(0)).is("skipped").says("no longer the head");
    assert_eq!(visits(&fleet, "a"), "in new, out new");
}

#[test]
fn a_host_that_only_a_task_comes_upon_is_locked_then() {
    let fleet = fleet();
    let typist = "c ansible_port={port1} ansible_user=typist ansible_password=pw-typist ansible_become=false \
                  ansible_ssh_extra_args=-oPubkeyAuthentication=no";
    fleet.hosts(&format!("a\nb ansible_port={{port1}}\n{typist}")).take_files();
    let enter = "raw: echo in {{ who }} >>{{ fleet_state }}/b";
    let add = "- add_host: {name: new, ansible_port: '{{ hostvars.b.ansible_port }}'}";
    let ways = [
        ("delegated", play("a", "", &format!("- {enter}\n  delegate_to: b"))),
        ("added", play("localhost", "", add) + &play("new", "", &format!("- {enter}"))),
        ("password", play("c", "", &format!("- {enter}"))),
    ];
    let first = occupy(&fleet, "ada", "apply --limit b", "b");
    std::fs::set_permissions(fleet.sshds[0].state("b"), std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .unwrap();
    let playbooks =
        ways.iter().map(|(name, _)| format!("  {name}: {{path: {name}.yml, inputs: {{who: {{}}}}}}\n"));
    fleet.project.settings(&format!("playbooks:\n{}", String::from_iter(playbooks)));
    let runs = ways.map(|(name, site)| {
        fleet.project.write(&format!("{name}.yml"), site);
        start(&fleet, name, &format!("run {name}"))
    });
    let runs = runs.map(waiting);
    assert_eq!(visits(&fleet, "b"), "in ada");
    dismiss(&fleet, "ada");
    first.exits(Some(0));
    let locked = runs.map(|run| run.exits(Some(0)).report()["locks"]["hosts"].clone());
    assert_eq!(serde_json::json!(locked), serde_json::json!([["b"], ["new"], ["c"]]));
}

#[test]
fn a_run_that_has_lost_a_lock_changes_the_host_no_further_and_is_red() {
    let fleet = fleet();
    let pause = "{shell: 'while [ -e {{ fleet_state }}/stay-{{ who }} ]; do sleep 0.1; done', delegate_to: localhost, vars: {ansible_become: false}}";
    let note = |what: &str| {
        format!("{{raw: 'echo {what} {{{{ who }}}} >>{{{{ fleet_state }}}}/a', ignore_errors: true}}")
    };
    fleet
        .project
        .write("site.yml", play("a", "", &format!("- {}\n- {pause}\n- {}", note("in"), note("out"))));
    let first = occupy(&fleet, "ada", "apply", "a");
    first.signal(Signal::STOP);
    for pid in holders(&fleet) {
        rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    }
    start(&fleet, "bob", "apply").exits(Some(0));
    dismiss(&fleet, "ada");
    first.signal(Signal::CONT);
    has(&first.exits(Some(1)).comment(), "`a` was taken by an apply by `bob`");
    assert_eq!(visits(&fleet, "a"), "in ada, in bob, out bob");
}

#[test]
fn a_log_that_nobody_reads_stops_neither_the_run_nor_its_signals() {
    let fleet = fleet();
    fleet.project.write(
        "site.yml",
        play("a", "", &format!("- debug: {{msg: \"{{{{ range(20000) | list }}}}\"}}{VISIT}")),
    );
    std::fs::write(fleet.sshds[0].state("stay-ada"), "").unwrap();
    let (_unread, writer) = std::io::pipe().unwrap();
    let run = fleet
        .project
        .playgate("apply -e who=ada")
        .env("K_SSH_KEY", &fleet.sshds[0].key)
        .stdout(writer)
        .start();
    // Only a run that answers the task's question for the lock gets there.
    wait_for("the run to arrive", || visits(&fleet, "a") == "in ada");
    run.signal(Signal::TERM);
    run.exits(Some(143)).is("cancelled");
    wait_for("the lock to end", || holders(&fleet).is_empty());
}

#[test]
fn a_lock_outlasts_a_cancelled_command_that_the_projects_own_pipelining_leaves_running() {
    let fleet = fleet();
    fleet.project.write(
        "site.yml",
        play(
            "a",
            "vars: {ansible_pipelining: true}",
            &format!("- ping:\n- meta: reset_connection{}", VISIT.replace("raw:", "shell:")),
        ),
    );
    let first = occupy(&fleet, "ada", "apply", "a");
    first.signal(Signal::TERM);
    first.exits(Some(143));
    let second = waiting(start(&fleet, "bob", "apply"));
    dismiss(&fleet, "ada");
    second.exits(Some(0));
    assert_eq!(visits(&fleet, "a"), "in ada, out ada, in bob, out bob");
}
