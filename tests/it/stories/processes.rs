//! Never a process left behind. That these end at all is the test; how soon is in `scripts/bench`.

use crate::support::*;
use rustix::process::Signal;

/// One host sleeps over SSH, and one locally, in a session of its own and deaf to SIGTERM.
fn stuck(settings: &str) -> (Project, Sshd) {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "remote\nnear ansible_connection=local ansible_become=false");
    let tasks = "
- copy: {content: \"{{ lookup('env', 'SSH_AUTH_SOCK') | dirname }}\", dest: '{{ fleet_state }}/private'}
- name: hang
  shell: |
    trap '' TERM
    [ {{ inventory_hostname }} = remote ] || setsid sleep 600 &
    touch {{ fleet_state }}/{{ inventory_hostname }}
    while [ -e {{ fleet_state }}/private ]; do sleep 0.2; done";
    project.write("site.yml", play("all", "", tasks)).write("later.yml", play("near", "", HELLO)).config(&format!(
        "ssh: {{credentials: K, known_hosts: known_hosts}}\nplaybooks:\n  site: {{path: site.yml, converge: true, {settings}}}\n  later: {{path: later.yml, converge: true}}"
    ));
    (project, sshd)
}

fn private_folder(sshd: &Sshd) -> String {
    wait_for("both hosts to hang", || sshd.state("remote").exists() && sshd.state("near").exists());
    std::fs::read_to_string(sshd.state("private")).unwrap()
}

#[track_caller]
fn assert_nothing_is_left(private: &str) {
    assert_eq!(processes(private), []);
    assert!(!std::path::Path::new(private).exists());
}

#[test]
fn a_signal_ends_every_descendant_and_is_reported() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let (project, sshd) = stuck("");
        let running = project.playgate("apply").env("K_SSH_KEY", &sshd.key).start();
        let private = private_folder(&sshd);
        for expected in ["ssh-agent", "[mux]", "sleep 600"] {
            assert!(
                processes(&private).iter().any(|(_, line)| line.contains(expected)),
                "no {expected} to begin with"
            );
        }
        running.signal(signal);
        let outcome = running.exits(Some(code));
        outcome.is("cancelled").hosts("near=interrupted remote=interrupted | near=not_reached");
        assert_eq!(outcome.tasks("failures"), ["hang"]);
        assert_nothing_is_left(&private);
    }
}

#[test]
fn the_report_comes_first_and_a_second_signal_does_not_wait_for_the_forge() {
    let (project, sshd) = stuck("");
    let forge = Forge::start(Kind::Gitlab);
    forge.state().branch_head = "aaaaaaa1".into();
    let running =
        project.playgate("apply").ci(&Kind::Gitlab.by_hand().on(&forge)).env("K_SSH_KEY", &sshd.key).start();
    let private = private_folder(&sshd);
    forge.fail("GET", "/", Fault::Silence, 99);
    let asked = forge.state().requests.len();
    running.signal(Signal::TERM);
    wait_for("the report", || project.dir.join("playgate-out/report.html").exists());
    running.signal(Signal::TERM);
    running.exits(Some(143)).is("cancelled");
    assert_eq!(forge.state().requests.len(), asked);
    assert_nothing_is_left(&private);
}

#[test]
fn a_time_out_fails_the_playbook_and_spares_the_key_for_the_next() {
    let (project, sshd) = stuck("timeout: 15s, required: false");
    project.write("later.yml", play("remote", "", "- ping:"));
    let outcome = project.playgate("apply").env("K_SSH_KEY", &sshd.key).exits(0);
    outcome.hosts("near=interrupted remote=interrupted | remote=ok").says("timed out after 15 s");
    assert_nothing_is_left(&private_folder(&sshd));

    let project = Project::with(&play("a", "", "- pause: {seconds: 600}"));
    project.site("timeout: 1s").playgate("apply").exits(1).is("failed").says("timed out");
}

#[test]
fn after_sigkill_no_agent_master_or_secret_file_survives() {
    let (project, sshd) = stuck("");
    let running = project.playgate("apply").env("K_SSH_KEY", &sshd.key).start();
    let private = private_folder(&sshd);
    running.signal(Signal::KILL);
    running.exits(None);
    let holds_access = |(_, line): &(i32, String)| line.contains("ssh-agent") || line.contains("[mux]");
    wait_for("the keeper to clean up", || {
        !processes(&private).iter().any(holds_access) && !std::path::Path::new(&private).exists()
    });
    // What made itself deaf and left its group is ours to end.
    for (pid, _) in processes(&private) {
        let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), Signal::KILL);
    }
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hang_us() {
    let project = Project::with(&play("a", "", HELLO));
    let ansible = ansible_folder().display().to_string();
    let holder = format!(
        "#!/bin/sh\n(while [ -e {} ]; do sleep 0.2; done) &\nexec {ansible}/ansible-playbook \"$@\"\n",
        project.work("").display()
    );
    project.script("bin/ansible-playbook", &holder);
    project
        .playgate("apply")
        .env("PATH", format!("{}/bin:/usr/bin:/bin", project.dir.display()))
        .exits(0)
        .hosts("a=ok");
}

#[test]
fn a_closed_stdout_or_a_full_disk_does_not_abort_an_apply() {
    let project =
        Project::with(&play("a", "", &format!("{HELLO}\n- copy: {{content: x, dest: '{{{{ w }}}}/done'}}")));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    project.playgate("apply").stdout(writer).exits(0).is("passed").hosts("a=changed");

    std::fs::remove_file(project.work("done")).unwrap();
    let log = project.dir.join("playgate-out/ansible.log");
    std::fs::remove_file(&log).unwrap();
    std::os::unix::fs::symlink("/dev/full", &log).unwrap();
    let outcome = project.playgate("apply").stdout(std::fs::File::create("/dev/full").unwrap()).exits(0);
    has(&outcome.hosts("a=changed").comment(), "`ansible.log` is incomplete");
}

#[test]
fn a_hanging_inventory_is_bounded_by_the_time_out_too() {
    let project = Project::with(&play("a", "", HELLO));
    project.script("hosts.ini", "#!/bin/sh\nsleep 600").site("timeout: 2s");
    project.playgate("apply").exits(1).says("reading the inventory `hosts.ini` timed out");
    assert_eq!(processes(project.dir.to_str().unwrap()), []);
}
