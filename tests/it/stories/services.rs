//! A service is created, awaited, set up and stopped.

use crate::support::*;
use rustix::process::{Pid, Signal, kill_process};
use std::net::TcpListener;

/// Stops the example's sshd if the test does not get that far.
struct Machines<'a>(&'a Project);

impl Drop for Machines<'_> {
    fn drop(&mut self) {
        let pid = std::fs::read_to_string(self.0.dir.join("machines/n8n/sshd.pid")).unwrap_or_default();
        pid.trim().parse().ok().and_then(Pid::from_raw).map(|pid| kill_process(pid, Signal::TERM));
    }
}

#[test]
fn the_example_service_is_created_awaited_set_up_and_stopped() {
    let project = Project::copy_of("examples/services");
    let (_machines, key) = (Machines(&project), keygen(&project.outside("key"), &[]));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    project.edit("services/n8n/instance.yaml", "2201", &port.to_string());
    project
        .write("services/half/main.yaml", "")
        .write("services/{{ odd }}/main.yaml", "")
        .write("services/{{ odd }}/instance.yaml", "");
    let job = |line| project.playgate(line).env("DEPLOY_SSH_KEY", &key);

    let all = job("list").exits(0);
    all.says("deploy-wiki (4 steps)  Create the machines of wiki")
        .says("stop-n8n (1 step)")
        .never_says("deploy-half");
    all.says("`services/half` has no runbooks: it has no `instance.yaml`")
        .says("`{{ odd }}` cannot be a name");
    let one = job("list deploy-n8n").exits(0);
    one.says("step   4. services/n8n/main.yaml on hosts not known yet")
        .says("machines: [n8n-1, n8n-2]")
        .never_says("wiki");
    job("validate").exits(0).says("`machines/n8n/inventory.yml` does not exist yet");

    let plan = job("run deploy-n8n --plan").exits(0);
    has(&plan.comment(), "3 steps unknown until apply");
    assert_eq!(
        plan.junit()[1..],
        ["wait", "base", "service"].map(|step| format!("deploy-n8n/{step}/(playbook)=skipped"))
    );
    assert!(!project.dir.join("machines").exists());
    let planned = plan.report()["run"]["id"].clone();

    let deploy = job("run deploy-n8n").exits(0);
    deploy.hosts(
        "localhost=changed | n8n-1=ok n8n-2=ok | n8n-1=changed n8n-2=changed | n8n-1=changed n8n-2=changed",
    );
    assert_eq!(project.read("machines/n8n/n8n-2/n8n.conf"), "url = https://n8n.example.com\n");
    assert_ne!(deploy.report()["run"]["id"], planned);
    has(
        &deploy.file("accepted-host-keys.txt"),
        project.read("machines/n8n/host_key.pub").split(' ').nth(1).unwrap(),
    );
    lacks(&project.read("known_hosts"), "ssh-");

    std::fs::remove_file(project.dir.join("machines/n8n/inventory.yml")).unwrap();
    job("run refresh-inventory").exits(0);
    // Only the step that says so accepts a key, and never one that has changed.
    project.edit("playgate.yml", "accept_new_host_keys: true", "accept_new_host_keys: false");
    let strict = job("run deploy-n8n").exits(1);
    strict.says("The host key is unknown").says("\n  playgate run deploy-n8n\n");
    strict.hosts("localhost=ok | n8n-1=unreachable n8n-2=unreachable | n8n-1=not_reached n8n-2=not_reached | n8n-1=not_reached n8n-2=not_reached");
    project.edit("playgate.yml", "accept_new_host_keys: false", "accept_new_host_keys: true");
    project.write("known_hosts", format!("[127.0.0.1]:{port} {}", project.read("../key.pub")));
    job("run deploy-n8n").exits(1).says("The host key has changed");

    job("run stop-n8n").exits(0);
    assert!(!project.dir.join("machines/n8n").exists());
    wait_for("the sshd to stop", || std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
}
