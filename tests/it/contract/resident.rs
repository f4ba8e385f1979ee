//! A resident Python gives what a new one for each module gives.

use serde_json::Value;

use crate::support::*;

/// The results and changes of a plan and then an apply of the broad project, the files, and the apply's report.
fn broad(config: &str) -> (Vec<String>, Value) {
    let fleet = Fleet::new(&["sshd", "gateway"], &[]);
    let (project, sshd) = (&fleet.project, &fleet.sshds[0]);
    let python = std::env::var("PLAYGATE_TEST_HOST_PYTHON").unwrap_or("/usr/bin/python3".into());
    output(project.tool("cp").arg("-a").arg(source("tests/projects/broad/.")).arg("."));
    output(project.tool("cp").args(["/bin/cat", "library/cat"]));
    project.script("../sshd/python", &format!("#!/bin/sh\nOWN=wrapped exec {python} \"$@\""));
    fleet.hosts("one\nbehind ansible_ssh_extra_args='-J deploy@127.0.0.1:{port1}'").take_files();
    project.edit("hosts.ini", "/usr/bin/python3", &python).settings(config);
    std::fs::write(sshd.state("greeting"), "Hello\n").unwrap();

    let plan = project.playgate("plan").env("K_SSH_KEY", &sshd.key).exits(0).list("changes");
    let apply = fleet.apply("");
    let changes = plan.into_iter().chain(apply.list("changes")).map(|change| change.to_string());
    let files =
        fleet.take_files().into_iter().map(|(name, text)| format!("{name} {} {text:.99}", text.len()));
    let all =
        project.read("../results").lines().map(String::from).chain(changes).chain(files).collect::<Vec<_>>();
    let scratch = project.outside("");
    let lines = all.iter().map(|line| line.replace(scratch.to_str().unwrap(), "/")).collect();
    (lines, apply.report()["playbooks"][0]["resident_python"].clone())
}

#[test]
fn a_broad_play_is_planned_and_applied_alike_with_and_without_it() {
    let stock = std::thread::spawn(|| broad("tuning: 'off'"));
    let ((ours, residents), (stock, none)) = (broad(""), stock.join().unwrap());
    let differing = Vec::from_iter(ours.iter().zip(&stock).filter(|(ours, stock)| ours != stock));
    assert!(differing.is_empty() && ours.len() == stock.len(), "{differing:#?}");

    let last = |task: &str| ours.iter().rfind(|line| line.starts_with(&format!("[\"{task}\""))).unwrap();
    has(last("root has them at once"), r#""ids": [0, [0, 2005]]"#);
    has(
        last("the login has its old groups"),
        r#""ids": [2001, [2001]], "in_its_zip": [true, "USES = 0\n"], "library": 22"#,
    );
    has(last("the login has its new groups"), r#""ids": [2001, [2001, 2005]]"#);

    assert_eq!((&residents["hosts"], none), (&serde_json::json!(["one"]), Value::Null));
    let reasons =
        residents["fallbacks"].as_array().unwrap().iter().map(|one| one["reason"].as_str().unwrap());
    let wanted = [
        "an apply keeps no",
        "its Python is missing",
        "its Python is started through",
        "its modules are not",
    ];
    assert!(
        reasons.clone().count() == 4 && reasons.zip(wanted).all(|(reason, start)| reason.starts_with(start)),
        "{residents}"
    );
}
