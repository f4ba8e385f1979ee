//! SSH faults and private sockets, against a real sshd.

use crate::support::*;

#[test]
fn each_fault_is_named_with_its_remedy() {
    let (project, sshd) = served(Project::empty());
    let plan = |key: &str| project.playgate("plan").env("K_SSH_KEY", key);
    plan(&sshd.key).exits(0);
    // Had the first run left its connection open, this one would get in without a key.
    plan(&keygen(&project.outside("stranger"), &[]))
        .exits(1)
        .hosts("one=unreachable")
        .says("The host refused the key");
    project.write("known_hosts", "");
    plan(&sshd.key).exits(1).says("The host key is unknown");
    project.write("known_hosts", format!("[127.0.0.1]:{} {}", sshd.port, project.read("../stranger.pub")));
    plan(&sshd.key).exits(1).says("The host key has changed");
    std::fs::remove_file(project.dir.join("known_hosts")).unwrap();
    plan(&sshd.key).exits(2).says("playgate.yml:2: could not read `known_hosts`");
}

#[test]
fn a_silent_port_and_an_unknown_name_are_told_apart() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::with(&play("all", "", "- ping:"));
    // A name with an empty label is refused by the resolver without a query.
    let port = silent.local_addr().unwrap().port();
    project.write("hosts.ini", format!("slow ansible_host=127.0.0.1 ansible_port={port} ansible_ssh_timeout=1\nlost ansible_host=no..name"));
    project.playgate("plan").exits(1).says("The connection timed out").says("The name does not resolve");
}

#[test]
fn connections_are_shared_and_private_under_a_very_long_path() {
    let (project, sshd) = served(Project::named(&format!("{0}/{0} 100%", "long".repeat(30))));
    let elsewhere = project.outside("127.0.0.1");
    project.write(
        "ansible.cfg",
        format!("[ssh_connection]\ncontrol_path = {0}\nssh_extra_args = -S {0}", elsewhere.display()),
    );
    project
        .playgate("apply")
        .env("K_SSH_KEY", &sshd.key)
        .env("TMPDIR", &project.dir)
        .exits(0)
        .hosts("one=changed");
    assert_eq!(sshd.log().matches("Accepted publickey").count(), 1);
    assert!(!elsewhere.exists(), "a socket outlived the run");
}
