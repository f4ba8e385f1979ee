//! What a comment says before its first fold, and what noise it accepts.

use crate::support::*;

const TASKS: &str = r#"
- {name: configure, copy: {content: "workers {{ workers }}\n", dest: '{{ w }}/{{ inventory_hostname }}.conf', mode: '0644'}, notify: restart}
- {name: motd, copy: {content: "hello\n", dest: '{{ w }}/{{ inventory_hostname }}.motd'}, notify: restart}
- {name: chat, debug: {msg: deployed}, changed_when: true}"#;
const HANDLER: &str = "handlers: [{name: restart, debug: {msg: restarted}, changed_when: true}]";

/// Converged, but for the motd of `a`.
fn drifted(settings: &str) -> Repository {
    let project = Project::with(&play("web", HANDLER, TASKS));
    project.write("group_vars/all.yml", "workers: 2");
    let repository = Repository::new(Kind::Gitlab, project, settings);
    repository.apply(0);
    repository.project.write("../work/a.motd", "by hand\n");
    repository
}

fn check_for_drift(repository: &Repository, code: i32) -> Outcome {
    repository.keep(repository.trusted(Kind::Gitlab.schedule()), code)
}

#[test]
fn it_opens_with_the_requests_change_however_the_base_is_known() {
    // Noise never hides what the request itself does to `configure`.
    let repository = drifted("noise: {tasks: [chat, configure]}");
    check_for_drift(&repository, 4);
    let Repository { project, key, .. } = &repository;
    let live = || repository.request(Kind::Gitlab.request()).env("K_SSH_KEY", key);
    let plans = || {
        [
            repository.plan(),
            live().apart("live").exits(0),
            live().arg("--against-base").apart("base").exits(0),
        ]
    };

    project.write("host_vars/a.yml", "wrokers: 4").commit();
    for opening in plans().map(|plan| plan.opening()) {
        assert!(
            opening.starts_with("### 🟡 Plan: this request changes nothing\n\n🕰️ **Old drift** on 1 host"),
            "{opening}"
        );
        lacks(&opening, "chat");
    }
    project.write("host_vars/a.yml", "workers: 4").commit();
    for plan in plans() {
        let (opening, comment) = (plan.opening(), plan.comment());
        let (own, old) = opening.split_once("🕰️").unwrap();
        has(own, "### 🟡 Plan: 1 of 2 hosts would change\n");
        has(own, "-workers 2\n+workers 4");
        has(own, "`restart`");
        assert!(!own.contains("motd") && old.contains("a.motd") && !old.contains("restart"), "{opening}");
        assert_eq!((comment.matches("+workers 4").count(), opening.matches("a.conf").count()), (1, 1));
        has(&comment, "<summary>1 change accepted as noise</summary>");
    }
}

#[test]
fn the_drift_issue_offers_its_noise_and_closes_once_that_is_accepted() {
    let mut repository = drifted("gate: {max_changed: 2}");
    check_for_drift(&repository, 4);
    let issue = repository.forge.issues()[0].body.clone();
    let lines = issue.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(lines, "noise:\n  tasks:\n    - \"chat\"\n");

    repository.project.write("playgate.yml", repository.project.read("playgate.yml") + lines);
    has(&repository.plan().comment(), "🔓 This change loosens the rules: `noise.tasks` gains `chat`.");
    repository.push("playgate.yml", "max_changed: 2", "max_changed: 1");
    // The push that accepts the noise is still held to the rules before it.
    repository.main = repository.project.commit();
    repository.apply(0).says("Apply: 1 of 2 hosts changed");
    check_for_drift(&repository, 0).says("no changes on 2 hosts");
    assert!(repository.forge.issues()[0].closed);

    repository.project.settings("noise: {tasks: chat}\ngate: {deny: {tasks: chat}}");
    repository.project.playgate("plan").env("K_SSH_KEY", &repository.key).exits(1).says("`chat` is denied");
}

#[test]
fn what_is_risky_is_never_folded_away() {
    let many = String::from_iter((0..25).map(|n| format!("- {{name: step {n}, command: 'true'}}\n")));
    let tasks = r#"
- {name: loosen, copy: {content: "new\n", dest: '{{ w }}/conf', mode: 'u=rw,o=rw'}}
- {name: sudo, copy: {content: x, dest: '{{ w }}/sudoers.d/{{ item }}'}, loop: [u1, u2, u3, u4, u5, u6, u7, u8]}
- {name: sneaks, copy: {content: x, dest: '{{ w }}/real'}, check_mode: false}
- when: not ansible_check_mode
  block:
    - {name: configure, copy: {content: x, dest: '{{ w }}/k3s.yaml'}}
    - {name: control plane, service: {name: k3s, state: restarted}}
    - {name: keys, authorized_key: {user: ops, key: 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ada@laptop'}}
- {name: tidy, shell: 'cd /srv && rm -rf old; sudo reboot'}"#;
    let project = Project::with(&play("a", "", &(many + tasks)));
    project.write("library/authorized_key.py", "").write("../work/conf", "old\n");
    output(project.tool("chmod").args(["600", "../work/conf"]));
    let plan = project.playgate("plan").exits(0);
    let opening = plan.opening().replace(project.work("").to_str().unwrap(), "");
    for wanted in [
        "1 really changed by this plan",
        "**Really changed by this plan** on 1 host: `real`",
        "**Access to grant or change** on 1 host: `conf: mode 0600 → 0606`, `sudoers.d/u1`",
        "`sudoers.d/u8`",
        "**Hosts that may be rebooted** on 1 host: `tidy`",
        "**Files that may be removed** on 1 host: `old`",
        "**Services that may be restarted** on 1 host: `k3s`",
        "`key ada@laptop for ops`",
        "may change** on 1 host: `k3s.yaml`",
        "-mode: 0600\n+mode: 0606",
    ] {
        has(&opening, wanted);
    }
    lacks(&opening, "step ");

    project.write("site.yml", play("a", "", "- command: 'true'"));
    has(
        &project.playgate("plan").exits(0).comment(),
        "### ❔ Plan: no changes on 1 host, 1 task not previewed",
    );
}

#[test]
fn a_host_that_changes_and_then_fails_is_one_host() {
    let project = Project::with(&play("a", "", &format!("{WRITE}\n{FAIL_ON_A}")));
    has(&project.playgate("plan").exits(1).comment(), "Plan: 1 host failed\n");
    has(&project.playgate("apply").exits(1).comment(), "Apply: 1 host failed after changes\n");
}
