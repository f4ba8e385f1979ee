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
