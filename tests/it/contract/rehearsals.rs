//! On each version of Ansible, a rehearsal runs in its view and nowhere else.

use serde_json::Value;

use crate::support::*;

fn rehearsed(project: &Project, code: i32) -> (Sshd, Outcome) {
    let host = Sshd::throwaway(project);
    project.config("rehearse: true\nssh: {credentials: K, known_hosts: known_hosts}");
    let outcome = project.playgate("plan").env("K_SSH_KEY", &host.key).exits(code);
    (host, outcome)
}

#[test]
fn what_runs_for_real_runs_in_the_view() {
    let tasks = "
- {name: user, user: {name: shop}}
- {name: file, ansible.builtin.template: {src: hosts.ini, dest: /srv/data/f, owner: shop}}
- {name: script, script: make.sh, become_user: shop, when: not ansible_check_mode}
- {name: slow, shell: 'test -s /srv/data/f && echo {{ item }} >>/srv/data/f', loop: [1], async: 60}
- {name: again, raw: 'test -e /opt/once || ! touch /opt/once', register: it, until: it.rc == 0, delay: 0, check_mode: false}
- {name: wall, raw: '{{ item }}', loop: ['true', 'touch /srv/data/wall; mount -t tmpfs x /mnt'], check_mode: false}
- {name: elsewhere, raw: touch /srv/data/delegated, delegate_to: a, check_mode: false}
- {name: unlisted, reboot: {reboot_command: touch /srv/data/rebooted, reboot_timeout: 1}, check_mode: false}
- {name: left, command: touch /srv/data/left, async: 60, poll: 0, check_mode: false}
- {include_tasks: guarded.yml, when: live}
- {name: asks, command: pgrep sshd, register: it, until: it.rc == 0}
- {name: last, ansible.builtin.command: rm /etc/issue}";
    let project = Project::with(&play("a", "vars: {live: '{{ not ansible_check_mode }}'}", tasks));
    let guarded = "- {name: inside, raw: mkdir /opt/new}
- {name: outside, raw: touch ../work/ran, delegate_to: localhost, check_mode: false}";
    project.write("make.sh", "#!/bin/sh\nid -un >~/who").write("guarded.yml", guarded);
    let (host, outcome) = rehearsed(&project, 0);
    let observed = outcome.list("changes").into_iter().filter(|change| change["observed"] == true);
    let line = |change: Value| format!("{} {}", change["task"], change["path"]).replace('"', "");
    let wanted = "user /etc/group, user /etc/passwd, script /home/shop/who, slow /srv/data/f, again /opt/once, \
                  wall /srv/data/wall, inside /opt/new, last /etc/issue";
    assert_eq!(Vec::from_iter(observed.map(line)).join(", "), wanted, "{}", outcome.log);
    has(&outcome.comment(), "@@ -0,0 +1,1 @@\n+shop\n");
    assert_eq!(outcome.tasks("not_previewed"), ["wall", "elsewhere", "left", "outside", "asks"]);
    assert_eq!(
        host.sh("ls /srv/data /etc/issue; id shop || ls /opt/new || true"),
        "/etc/issue\n\n/srv/data:\n"
    );
    assert!(!project.work("ran").exists());
}

#[test]
fn no_later_task_shows_what_an_earlier_one_must_hide_and_a_true_failure_fails() {
    let tasks = "
- raw: cd /opt; umask 077; echo hush-1 | tee closed >/var/cache/closed; ln -s closed link; umask 022; echo hush-2 >a.env
- {lineinfile: {path: '{{ item }}', line: x}, loop: [/opt/link, /var/cache/closed]}
- {lineinfile: {path: /opt/closed, line: y}, check_mode: true}
- {raw: echo hush-3 >/opt/quiet, no_log: true}
- {raw: 'echo hush-4 >/opt/cut; sleep 600', no_log: true, timeout: 5, ignore_errors: true}
- raw: sed -i.bak '$a more' /opt/quiet /opt/a.env
- lineinfile: {path: /opt/quiet, line: z}
- {raw: chown root /home/app, become_user: app}";
    let project = Project::with(&play("a", "", tasks));
    let (_host, outcome) = rehearsed(&project, 1);
    outcome.hosts("a=failed").says("Operation not permitted").says("/opt/a.env.bak").says("/opt/link");
    // The log quotes the playbook's own lines.
    let diff_line = |line: &&str| line.contains("hush-") && !line.contains("echo hush-");
    assert_eq!(tree(&outcome.out).iter().flat_map(|(_, text)| text.lines()).find(diff_line), None);
}

#[test]
fn a_check_of_a_servers_settings_may_bind_its_port_in_the_view() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let bind = r#"- raw: python3 -c "import socket; socket.create_server(('127.0.0.1', 80))""#;
    let project = fleet.hosts("one").project.write("site.yml", play("all", "", bind));
    project
        .playgate("plan --rehearse")
        .env("K_SSH_KEY", &fleet.sshds[0].key)
        .exits(0)
        .says("1 task ran for real");
}

#[test]
fn a_task_is_set_aside_for_what_it_met_and_not_for_what_it_says() {
    let raw = |name: &str, script: &str| {
        format!("- {{name: {name}, raw: \"{script}\", register: it, ignore_errors: true}}\n")
    };
    let tasks = [
        raw("before the wall", "echo if >/opt/broken; sh -n /opt/broken && systemctl reload app"),
        raw("only words", "echo service: Connection refused; false"),
        raw(
            "as on the host",
            "test -d /run/systemd/system && python3 -c 'import socket; socket.create_server((str(), 80))'",
        ),
        raw("port", "bash -c '</dev/tcp/127.0.0.1/9' 2>/dev/null"),
        raw("processes", "cp /bin/ps /dev/shm/own; /dev/shm/own -e >/dev/null"),
        raw("kernel", "{ echo 1 >/proc/sys/vm/swappiness; } 2>/dev/null"),
        raw("wrote first", "echo X >>/etc/login.defs && systemctl restart app"),
        "- {name: waits, shell: until test -e /run/app.pid; do sleep 1; done, async: 1}".into(),
    ];
    let project = Project::with(&play("a", "", &tasks.concat()));
    let host = Sshd::throwaway(&project);
    project.settings("rehearse: true\ngate: {deny: {paths: [/etc/login.defs]}}");
    let outcome = project.playgate("plan").env("K_SSH_KEY", &host.key).exits(1);
    assert_eq!(
        outcome.tasks("not_previewed"),
        ["port", "processes", "kernel", "wrote first", "waits"],
        "{}",
        outcome.log
    );
    assert_eq!(outcome.list("hosts")[0]["ignored"], 2);
    has(&outcome.says("blocked by `gate.deny").comment(), "+X\n");
}

#[test]
fn the_view_runs_on_the_oldest_python_that_it_promises() {
    let python = source(".cache/python3.8/bin/python");
    let keywords = format!("vars: {{ansible_python_interpreter: {}}}", python.display());
    let project = Project::with(&play("a", &keywords, "- raw: echo new >/etc/issue"));
    has(&rehearsed(&project, 0).1.comment(), "+new\n");
}
