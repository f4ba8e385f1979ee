//! A lock is taken over the login that Ansible uses, whatever the inventory says of it.

use crate::support::*;
use serde_json::json;

#[test]
fn a_lock_costs_no_login_and_two_names_for_one_machine_share_it() {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet.hosts("a\nalias ansible_user=\"{{ 'str' + 'ict' }}\" ansible_become=false\nnear ansible_connection=local ansible_become=false");
    fleet.project.write("site.yml", play("all", "", "- ping:"));
    let logins = |settings: &str| {
        let count = || fleet.sshds[0].log().matches("Accepted publickey").count();
        let before = count();
        fleet.project.settings(settings);
        (fleet.apply(""), count() - before)
    };
    for tuning in ["", "tuning: off"] {
        let (outcome, with) = logins(&format!("{tuning}\nlock_wait: 1s"));
        assert_eq!(with, 2, "{tuning}: {}", fleet.sshds[0].log());
        let locks = &outcome.never_says("Waiting").never_says("had no lock").report()["locks"];
        assert_eq!(locks["hosts"], json!(["a", "alias"]));
        assert_eq!(locks["unlocked"], json!([{"hosts": ["near"], "reason": "its connection is `local`"}]));
    }
}

#[test]
fn a_lock_and_a_release_marker_need_no_newer_python_than_ansible_does() {
    let python = std::env::var("PLAYGATE_TEST_HOST_PYTHON").unwrap_or("/usr/bin/python3".into());
    let fleet = Fleet::new(&["sshd"], &[]);
    let project = fleet.hosts("a").project.edit("hosts.ini", "/usr/bin/python3", &python);
    project.write(
        "site.yml",
        play("all", "handlers: [{name: then, ping: {}}]", "- {command: id, notify: then}"),
    );
    project.settings("playbooks:\n  site: {path: site.yml, converge: true, release_marker: true, release_marker_dir: '{{ fleet_state }}/new'}");
    project.commit();
    assert_eq!(fleet.apply("").never_says("warning").report()["locks"]["hosts"], json!(["a"]));
    project.playgate("status").env("K_SSH_KEY", &fleet.sshds[0].key).exits(0).says(&project.git(&[
        "rev-parse",
        "--short",
        "HEAD",
    ]));
}

#[test]
fn a_host_that_cannot_hold_a_lock_is_changed_and_named() {
    let bare = r#"ForceCommand PATH=/nowhere; eval "$SSH_ORIGINAL_COMMAND""#;
    let fleet = Fleet::new(&["sshd"], &[bare]);
    fleet.hosts("bare ansible_become=false ansible_python_interpreter=/nowhere/python");
    fleet.project.write("site.yml", play("all", "", "- raw: 'true'"));
    let outcome = fleet.apply("");
    outcome.hosts("bare=changed");
    has(
        &outcome.comment(),
        "`bare` had no lock, so another run could have changed it at the same time: it has no Python.",
    );
}

#[test]
fn a_login_that_cannot_hold_a_lock_does_not_excuse_the_hosts_other_logins() {
    let bare = r#"ForceCommand [ $USER = typist ] || PATH=/nowhere; eval "$SSH_ORIGINAL_COMMAND""#;
    let fleet = Fleet::new(&["sshd"], &[bare]);
    fleet.hosts("one ansible_become=false ansible_python_interpreter=/nowhere/python");
    let tasks = "- raw: 'true'\n- {raw: 'true', vars: {ansible_user: typist}}";
    fleet.project.write("site.yml", play("all", "", tasks));
    assert_eq!(fleet.apply("").report()["locks"]["hosts"], serde_json::json!(["one"]));
}
