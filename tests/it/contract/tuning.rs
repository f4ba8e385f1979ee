//! A faster plan must be the same plan.

use crate::support::*;
use serde_json::json;

#[test]
fn every_tuning_gives_the_same_plan_and_keeps_host_keys_strict() {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "one\ntwo");
    let tasks =
        "- copy: {content: 'for {{ inventory_hostname }}', dest: '{{ fleet_state }}/f'}\n- command: 'true'";
    project.write("site.yml", play("all", "", tasks));
    let plan = |tuning: &str| {
        project.config(&format!("ssh: {{credentials: K, known_hosts: known_hosts}}\ntuning: {tuning}"));
        project
            .playgate("plan")
            .env("K_SSH_KEY", &sshd.key)
            .env("ANSIBLE_VERBOSITY", "3")
            .env("ANSIBLE_TIMEOUT", "120")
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
