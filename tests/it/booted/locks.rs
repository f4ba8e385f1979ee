//! Locks and owed handlers, through reboots, power cuts and a network that drops.

use std::time::Duration;

use super::{guest, job};
use crate::support::*;

/// Holds the play on the controller while `work/stay` exists.
const STAY: &str = "{shell: 'touch ../work/here; while [ -e ../work/stay ]; do sleep 0.2; done', delegate_to: localhost, vars: {ansible_become: false, ansible_remote_tmp: ../work/tmp}}";

fn visit(what: &str) -> String {
    format!("raw: 'echo {what} {{{{ who }}}} >>/root/visits; sync'")
}

fn arrives(project: &Project, mut run: Running) -> Running {
    wait_for("the run to arrive", || project.work("here").exists() || run.ended());
    assert!(!run.ended(), "{}", run.log());
    run
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_reboot_under_a_lock_lets_no_other_run_in() {
    let tasks =
        format!("- {}\n- {STAY}\n- {{reboot: {{}}, when: who == 'first'}}\n- {}", visit("in"), visit("out"));
    let (project, host) = guest(&play("a", "", &tasks));
    project.write("../work/stay", "");
    let first = arrives(&project, job(&project, &host, "apply -e who=first").apart("first").start());
    let mut second = job(&project, &host, "apply -e who=second").apart("second").start();
    wait_for("the second run to wait", || second.log().contains("Waiting up to") || second.ended());
    let boot = host.sh("cat /proc/sys/kernel/random/boot_id");
    std::fs::remove_file(project.work("stay")).unwrap();
    first.exits(Some(0));
    second.exits(Some(0));
    assert_ne!(host.sh("cat /proc/sys/kernel/random/boot_id"), boot);
    assert_eq!(
        host.sh("xargs </root/visits; ls /var/tmp | grep playgate || true"),
        "in first out first in second out second\n"
    );
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_host_that_goes_silent_in_a_task_is_unreachable() {
    let (project, host) = guest(&play("a", "", "- command: sleep 900"));
    let mut run = job(&project, &host, "apply").start();
    wait_for("the task", || !host.sh("pgrep -fx 'sleep 900' || true").is_empty() || run.ended());
    host.monitor("set_link net off");
    run.exits(Some(1)).hosts("a=unreachable");
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_run_that_was_away_for_longer_than_its_lock_lasts_finds_out_who_came() {
    let tasks = format!(
        "- {}\n- {}\n- {}",
        visit("in"),
        STAY.replacen('{', "{when: who == 'first', ", 1),
        visit("out")
    );
    let (project, host) = guest(&play("a", "", &tasks));
    project.write("../work/stay", "");
    let first = arrives(&project, job(&project, &host, "apply -e who=first").apart("first").start());
    // To the host, that is a network which has dropped in silence.
    first.signal(rustix::process::Signal::STOP);
    job(&project, &host, "apply -e who=second").apart("second").exits(0).says("Waiting up to");
    std::fs::remove_file(project.work("stay")).unwrap();
    first.signal(rustix::process::Signal::CONT);
    first.exits(Some(1)).says("another run got in");
    assert_eq!(host.sh("xargs </root/visits"), "in first in second out second\n");
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn a_restart_that_a_power_cut_has_cost_is_planned_and_made_by_the_next_apply() {
    let tasks = format!(
        "- {{copy: {{content: x, dest: /etc/cron.allow}}, notify: Restart}}\n- {{raw: sync, changed_when: false}}\n- {STAY}\n- ping:"
    );
    let (project, host) =
        guest(&play("a", "handlers: [{name: Restart, service: {name: cron, state: restarted}}]", &tasks));
    project.write("../work/stay", "");
    let first = arrives(&project, job(&project, &host, "apply").start());
    host.monitor("system_reset");
    first.signal(rustix::process::Signal::TERM);
    first.exits(Some(143));
    std::fs::remove_file(project.work("stay")).unwrap();
    wait_for("the host to boot", || {
        std::thread::sleep(Duration::from_secs(2));
        project
            .tool("ssh-keyscan")
            .args(["-ted25519", &format!("-p{}", host.port), "127.0.0.1"])
            .output()
            .unwrap()
            .status
            .success()
    });
    let started =
        || host.sh("systemctl is-system-running --wait >/dev/null || true; systemctl show cron -p MainPID");
    let before = started();
    job(&project, &host, "plan").exits(0).says("was owed `Restart`").hosts("a=changed");
    assert_eq!(started(), before);
    job(&project, &host, "apply").exits(0).says("was owed `Restart`");
    assert_ne!(started(), before);
}

#[test]
#[ignore = "needs `scripts/test booted`"]
fn the_images_account_is_removed_and_sshd_hardened_under_logind() {
    let first = "
- user: {name: admin, groups: sudo}
- {copy: {content: \"AllowUsers admin\\n\", dest: /etc/ssh/sshd_config.d/only.conf}, notify: Restart}
- meta: flush_handlers
- meta: reset_connection";
    let then = "- pause: {seconds: 15}\n- user: {name: deploy, state: absent}";
    let handlers = "handlers: [{name: Restart, service: {name: ssh, state: restarted}}]";
    let (project, host) =
        guest(&(play("a", handlers, first) + &play("a", "vars: {ansible_user: admin}", then)));
    let outcome = job(&project, &host, "apply").exits(0);
    assert_eq!(
        (outcome.list("hosts")[0]["changed"].as_u64(), &outcome.report()["locks"]["hosts"][0]),
        (Some(4), &"a".into())
    );
}
