//! What people type with `ansible-playbook` every day.

use crate::support::*;

#[test]
fn extra_variables_an_inventory_and_a_start_are_obeyed_and_owned_up_to() {
    let tasks = r#"
- {name: first, copy: {content: x, dest: "{{ w }}/first"}}
- {name: second, copy: {content: "{{ a }} {{ b }} {{ c + 1 }} {{ db_password }} {{ inventory_hostname }}", dest: "{{ w }}/second"}}"#;
    let project = Project::with(&play("all", "", tasks));
    project.write("early.yml", play("all", "", "- fail:")).write("more.yml", "b: from a file\nc: 0");
    project.config("vars: {a: config}\nplaybooks:\n  early: {path: early.yml, converge: true}\n  site: {path: site.yml, converge: true, inventory: hosts.ini}");
    project.write(
        "other.ini",
        format!(
            "[live]\nz\n[live:vars]{}",
            INVENTORY.split("[live:vars]").nth(1).unwrap().replace("gone", "#")
        ),
    );
    let run = |command: &str| {
        let flags = r#"-i other.ini --start-at-task sec* -e @more.yml -e {"c":4} -vvv -e"#;
        project.playgate(&format!("{command} {flags}")).arg("a='two words' db_password=planted-secret")
    };
    let plan = run("plan --out plan").exits(0);
    plan.says("This run differs from the config, by `-e @more.yml`, `-e c=…`, `-e a=… db_password=…`, `-i other.ini`")
        .says("ESTABLISH LOCAL CONNECTION")
        .never_says("planted-secret");
    lacks(&project.read("plan/comment.md"), "playgate:digest");
    project.playgate("apply --reviewed plan/report.json").exits(2).says("as the config has it");

    run("apply").exits(0).hosts("| z=changed").never_says("planted-secret");
    assert_eq!(project.read("../work/second"), "two words from a file 5 planted-secret z");
    assert!(!project.work("first").exists());
    project
        .playgate("apply --start-at-task third")
        .exits(1)
        .says("no task is called `third`")
        .never_says("PLAY [");
    project.playgate("apply -i absent.ini").exits(2).says("no such file");
    project.playgate("plan -e hunter2").exits(2).says("`-e` takes").never_says("hunter2");
}

/// Runs the command on a terminal, and answers each prompt with the next word of `ANSWERS`.
const TYPIST: &str = r#"
import os, pty, sys, termios, time
answers, (child, terminal) = os.environ.pop("ANSWERS").split(), pty.fork()
if not child:
    os.execv(sys.argv[1], sys.argv[1:])
try:
    while said := os.read(terminal, 65536):
        os.write(1, said)
        if answers and said.endswith(b"password: "):
            while termios.tcgetattr(terminal)[3] & termios.ECHO:
                time.sleep(0.01)
            os.write(terminal, answers.pop(0).encode() + b"\n")
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"#;

#[test]
fn the_become_and_vault_passwords_come_from_a_secret_or_a_terminal_and_show_nowhere() {
    let (project, sshd) = served(Project::empty());
    let task = "- copy: {content: '{{ hidden }} {{ round }}', dest: '{{ fleet_state }}/f', owner: root}";
    project.edit("hosts.ini", "deploy", "typist").write("site.yml", play("one", "", task));
    project.vault(&[("group_vars/all.yml", "hidden: planted-vaulted")]);
    project.settings("become_password: {env: SUDO}\nvault_password: {env: VAULT}");
    let apply = |flags: &str| project.playgate(&format!("apply {flags}")).env("K_SSH_KEY", &sshd.key);
    let written = || std::fs::read_to_string(sshd.state("f")).unwrap();

    let outcome = apply("-vvvv -e round=1").env("SUDO", "pw-typist").env("VAULT", "vault-pw").exits(0);
    outcome.says("ESTABLISH SSH CONNECTION").never_says("pw-typist").never_says("planted-vaulted");
    assert_eq!(written(), "planted-vaulted 1");
    apply("").env("VAULT", "vault-pw").exits(3).says("the become password needs the variable `SUDO`");

    let mut typist = project.tool("/usr/bin/python3");
    typist.args(["-c", TYPIST, env!("CARGO_BIN_EXE_playgate"), "apply", "-KJ", "-e", "round=2"]);
    let log = output(typist.env("K_SSH_KEY", &sshd.key).env("ANSWERS", "pw-typist vault-pw"));
    ["pw-typist", "vault-pw"].iter().for_each(|password| lacks(&log, password));
    assert_eq!(written(), "planted-vaulted 2");
    let mut jobless = project.tool("setsid");
    let said = jobless.args([env!("CARGO_BIN_EXE_playgate"), "plan", "-K"]).output().unwrap().stderr;
    has(&String::from_utf8_lossy(&said), "In a job, set `become_password");
}
