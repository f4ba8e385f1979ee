//! A release, a bad one, and the way back.

use crate::support::*;
use serde_json::json;

#[test]
fn six_hosts_take_a_release_survive_a_bad_one_and_go_back() {
    let project = Project::copy_of("examples/rollout");
    let (sshd, forge) = (Sshd::start(project.outside("sshd")), Forge::start(Kind::Gitlab));
    let host = |n| {
        (
            format!("web{n}"),
            json!({"host": "127.0.0.1", "port": sshd.port, "user": "deploy", "labels": {"role": "web"}}),
        )
    };
    let hosts: serde_json::Map<_, _> = (1..=6).map(host).collect();
    project
        .write("hosts.json", json!({"hosts": {"sensitive": false, "type": [], "value": hosts}}).to_string());
    project.write("known_hosts", sshd.known_hosts()).edit(
        "group_vars/all.yml",
        "/srv/app",
        sshd.state("").to_str().unwrap(),
    );
    project.edit("playgate.yml", "    converge: true\n", "    converge: true\n    become: true\n");
    let job = |line: &str| project.playgate(line).env("DEPLOY_SSH_KEY", &sshd.key);
    let merged = |commit: &str, order| {
        forge.merge("aaaaaaa1", commit);
        job("ci").ci(&Kind::Gitlab
            .push("main")
            .commit(commit, order)
            .set("GITLAB_USER_LOGIN", "deployer")
            .on(&forge))
    };
    let conf = |n| std::fs::read_to_string(sshd.state(&format!("web{n}/app.conf"))).unwrap();

    let first = merged(&release(&project, "v1"), 1).exits(0);
    first.says("Apply: 6 hosts changed").says("Wave 3 of 3: web[4:6]").says("Pausing for 1 s");
    assert_eq!(first.list("hosts")[5]["ok"], 1, "the markers are in the recap");
    has(&first.file("outputs.env"), "PLAYGATE_OUTPUT_DEPLOYED=v1\n");
    let posts: Vec<String> = forge
        .state()
        .requests
        .iter()
        .filter(|(_, body)| !body.is_empty())
        .map(|(_, body)| body.clone())
        .collect();
    assert_eq!(posts.iter().map(|body| body.contains("under+way")).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(forge.comments(), [first.comment().trim()]);
    job("status").exits(0).says("web[1:6] (6)  v1 (").says("by deployer https://forge.test/o/r/-/jobs/1");

    project.write("files/app.conf", "status: broken\n");
    let second = merged(&release(&project, "v2"), 2).exits(1);
    second.hosts("web1=changed web2=not_reached web3=not_reached web4=not_reached web5=not_reached web6=not_reached | web1=failed");
    has(&forge.comments()[0], "Apply: 6 hosts changed");
    has(&forge.comments()[1], "halted at wave 1 of 3, 1 host failed after changes, 5 not reached");
    has(&forge.comments()[1], "| 2 (`50%`) | `web2, web3` (2) | 1 | not reached |");
    assert_eq!(
        Vec::from_iter((1..=6).map(|n| conf(n).contains("healthy"))),
        [false, true, true, true, true, true]
    );
    job("status").exits(1).says("was begun and NOT FINISHED, on top of v1").says("do not agree");

    let work_tree = || {
        (
            project.git(&["status", "--porcelain"]),
            project.git(&["rev-parse", "HEAD"]),
            project.read("files/app.conf"),
        )
    };
    let before = work_tree();
    let plan = job("rollback --plan")
        .exits(0)
        .says("Plan of the rollback to `v1`: 1 of 6 hosts would change")
        .comment();
    has(&plan, "| 1 (`1`) | `web1` | 1 |\n| 2 (`50%`) | `web2, web3` (2) | 1 |");
    has(&conf(1), "broken");
    job("rollback").exits(0).says("Rollback to `v1`: 1 of 6 hosts changed").says("Wave 3 of 3");
    has(&conf(1), "healthy");
    assert_eq!(work_tree(), before);
    assert_eq!(status(job("status"), 0), ["-,v1"; 6].join(" "));
}

#[test]
fn a_host_that_hangs_in_its_first_task_is_undone() {
    let project = Project::with(&play("web", "", "- pause: {minutes: 10}"));
    project.write("undo.yml", play("all", "", HELLO));
    let outcome =
        project.site("timeout: 15s, rollout: {waves: [1]}, rollback_playbook: undo.yml").playgate("apply");
    outcome.exits(1).hosts("a=interrupted b=not_reached | a=ok");
}
