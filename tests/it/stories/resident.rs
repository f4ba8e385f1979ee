//! The Python that stays on a host: what it leaves there, and what happens when something breaks.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn residents(outcome: &Outcome) -> serde_json::Value {
    outcome.report()["playbooks"][0]["resident_python"].clone()
}

#[test]
fn it_serves_a_whole_run_and_leaves_nothing_however_that_ends() {
    let tasks = "
- shell: ps -o ppid= $PPID >>/srv/data/parents
  loop: [1, 2]
- {copy: {content: x, dest: /srv/data/f, validate: \"sh -c '{{ lookup('env', 'THEN') }}' %s\"}}
- shell: rm /srv/data/f; ps -o ppid= $PPID >>/srv/data/parents";
    let project = Project::with(&play("a", "", tasks));
    let host = Sshd::throwaway(&project);
    let apply =
        |then: &str| project.settings("").playgate("apply").env("K_SSH_KEY", &host.key).env("THEN", then);
    let left = || host.sh("pgrep -a python || true; find /tmp /home/deploy -path '*ansible[-_]*' || true");

    assert_eq!(residents(&apply("true").exits(0)), json!({"hosts": ["a"], "fallbacks": []}));
    assert_eq!((host.sh("uniq /srv/data/parents | wc -l"), left()), ("1\n".into(), String::new()));
    for (signal, code) in [(Signal::TERM, Some(143)), (Signal::KILL, None)] {
        let running = apply("sleep 601").start();
        wait_for("the task", || !host.sh("pgrep -fx 'sleep 601' || true").is_empty());
        has(&left(), "ansible-tmp-");
        running.signal(signal);
        running.exits(code);
        wait_for("the host to be clean", || {
            left().is_empty() && host.sh("pgrep -fx 'sleep 601' || true").is_empty()
        });
    }

    project.playgate("explain").exits(0).says("resident_python = true");
    project.settings("resident_python: false").playgate("explain").exits(0).never_says("resident_python");
    let stock = project.playgate("apply").env("K_SSH_KEY", &host.key).env("THEN", "true").exits(0);
    assert!(residents(&stock).is_null());
    host.sh("rm -f /srv/data/f");
    let running = project.playgate("apply").env("K_SSH_KEY", &host.key).env("THEN", "sleep 602").start();
    wait_for("the task", || !host.sh("pgrep -fx 'sleep 602' || true").is_empty());
    running.signal(Signal::TERM);
    wait_for("the task to end", || host.sh("pgrep -fx 'sleep 602' || true").is_empty());
}

#[test]
fn a_module_whose_connection_breaks_or_whose_time_is_up_is_not_run_again() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let tasks = "
- ping:
- {shell: 'echo slow >>{{ fleet_state }}/ran; sleep 600', timeout: 10, ignore_errors: true}
- {shell: 'echo killer >>{{ fleet_state }}/ran; pkill python3', ignore_errors: true}
- {shell: 'echo cut >>{{ fleet_state }}/ran; pkill -KILL -f ^sshd.*@', ignore_unreachable: true}
- shell: echo last >>{{ fleet_state }}/ran";
    fleet.hosts("one").project.write("site.yml", play("all", "", tasks));
    fleet.apply("").says("the connection closed while a module was running");
    assert_eq!(fleet.take_files()["ran"], "slow\nkiller\ncut\nlast\n");
}

#[test]
fn a_wrong_password_is_tried_once_and_a_projects_own_settings_win() {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet
        .project
        .script("../sudo", &fleet.fill("#!/bin/sh\necho >>{dir}/../sshd/state/tries\nexec sudo \"$@\""));
    let hosts = "wrong ansible_user=typist ansible_become_password=guess ansible_become_exe={dir}/../sudo
        unshared ansible_ssh_args='-o ControlPath=none'
        copied ansible_pipelining=false
        piped ansible_pipelining=true";
    fleet.hosts(hosts).take_files();
    let plan = fleet.project.write("site.yml", play("all", "", "- ping:")).playgate("plan");
    let outcome = plan.env("K_SSH_KEY", &fleet.sshds[0].key).exits(1);
    outcome.hosts("copied=ok piped=ok unshared=ok wrong=failed").says("Incorrect sudo password");
    let told = residents(&outcome);
    let hosts = [&told["hosts"], &told["fallbacks"][0]["hosts"], &told["fallbacks"][1]["hosts"]];
    assert_eq!(
        (json!(hosts), &*fleet.take_files()["tries"]),
        (json!([["piped"], ["copied"], ["unshared"]]), "\n")
    );
}

#[test]
fn an_sshd_that_allows_one_session_gives_the_stock_results() {
    let fleet = Fleet::new(&["sshd"], &["MaxSessions 1"]);
    let tasks = format!("{WORK}- {{raw: 'true', register: it, failed_when: \"'mux' in it.stderr\"}}{WORK}");
    fleet.hosts("one").project.write("site.yml", play("all", "", &tasks));
    has(&residents(&fleet.apply("")).to_string(), "too few sessions");
}

#[test]
fn a_connection_lasts_as_long_as_the_project_says_and_a_longer_task_keeps_its_folder() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let tasks = "
- {ping: {}, become_user: root, environment: {LANG: C}}
- {copy: {src: two/, dest: '{{ fleet_state }}', validate: 'sh -c \"sleep 4\" %s'}}
- {shell: 'echo $SSH_CLIENT >{{ fleet_state }}/before', vars: {ansible_become: false}}
- pause: {seconds: 5}
- {shell: '! grep -qx \"$SSH_CLIENT\" {{ fleet_state }}/before', vars: {ansible_become: false}}";
    let project = &fleet.hosts("one ansible_ssh_args='-o ControlMaster=auto -o ControlPersist=2s'").project;
    project.write("two/a", "a").write("two/b", "b").write("site.yml", play("all", "", tasks));
    fleet.take_files();
    fleet.apply("");
    assert_eq!(Vec::from_iter(fleet.take_files().into_keys()), ["a", "b", "before"]);
}
