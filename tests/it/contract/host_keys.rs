//! Host keys stay strict, whatever the project sets.

use crate::support::*;

#[test]
fn the_project_cannot_switch_host_key_checking_off() {
    let (project, sshd) = served(Project::empty());
    project.write("known_hosts", "").write("ansible.cfg", "[defaults]\nhost_key_checking = False\nprivate_key_file = /no/such/key").write(
        "group_vars/all.yml",
        "ansible_ssh_executable: /usr/bin/ssh\nansible_ssh_args: -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o IdentitiesOnly=yes",
    );
    let apply = || project.playgate("apply").env("K_SSH_KEY", &sshd.key);
    apply()
        .exits(1)
        .says("The host key is unknown")
        .says("switch host-key checking off; playgate checked")
        .says("name an SSH key file");
    project.config("ssh: {credentials: K, insecure_ignore_host_key: true}");
    apply().exits(0).hosts("one=changed").says("host keys are not checked");
}

#[test]
fn a_jump_host_keeps_working_and_is_checked_too() {
    let (project, sshd) = served(Project::empty());
    let bastion = Sshd::start(project.outside("bastion"));
    std::fs::copy(sshd.dir.join("authorized"), bastion.dir.join("authorized")).unwrap();
    project.write(
        "ansible.cfg",
        format!("[ssh_connection]\nssh_args = -o ProxyJump=deploy@127.0.0.1:{}", bastion.port),
    );
    let apply = || project.playgate("apply").env("K_SSH_KEY", &sshd.key);
    apply().exits(1).says("The host key is unknown");
    project.write(
        "known_hosts",
        format!("\u{feff}{}{}", sshd.known_hosts(), bastion.known_hosts()).replace('\n', "\r\n"),
    );
    apply().exits(0).hosts("one=changed").never_says("transfer mechanism failed");
    has(&bastion.log(), "Accepted publickey");
}

#[test]
fn a_task_that_starts_ssh_is_held_to_the_same_host_keys_and_login() {
    let (project, sshd) = served(Project::empty());
    let lax = format!("-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o Port={}", sshd.port);
    let tasks = format!(
        "
- {{command: 'ssh {lax} deploy@127.0.0.1 id -un', register: own, environment: {{PATH: '/usr/bin:/bin'}}, ignore_errors: true}}
- {{command: 'scp {lax} deploy@127.0.0.1:/etc/passwd ../work/copy', register: copied, ignore_errors: true}}
- debug: {{msg: \"as {{{{ own.stdout }}}}, {{{{ copied.rc > 0 }}}}, {{{{ lookup('pipe', 'ssh {lax} deploy@127.0.0.1 id -un || echo none') }}}}\"}}"
    );
    project.write("site.yml", play("localhost", "check_mode: false", &tasks));
    project.config("ssh: {credentials: K, plan_credentials: P, plan_user: app, known_hosts: known_hosts}");
    project.playgate("plan").env("P_SSH_KEY", &sshd.key).exits(0).says("as app, False, app");
    project
        .write("known_hosts", "")
        .playgate("apply")
        .env("K_SSH_KEY", &sshd.key)
        .exits(0)
        .says("as , True, none");
}

#[test]
fn a_plan_logs_in_as_its_own_user_whatever_the_project_names() {
    let (project, sshd) = served(Project::empty());
    let tasks = "
- {command: id -un, register: login, become: false, vars: {ansible_become: false}}
- {command: id -un, register: escalated}
- debug: {msg: '{{ login.stdout }} as {{ escalated.stdout }}, for {{ ansible_user }}'}";
    project.write("site.yml", play("one", "remote_user: root\ncheck_mode: false", tasks));
    project.write("host_vars/one.yml", "ansible_user: root\nansible_ssh_extra_args: -l root");
    project.config("ssh: {credentials: K, plan_credentials: P, plan_user: deploy, known_hosts: known_hosts}");
    project.playgate("plan").env("P_SSH_KEY", &sshd.key).exits(0).says("deploy as root, for root");
    lacks(&sshd.log(), "root");
}
