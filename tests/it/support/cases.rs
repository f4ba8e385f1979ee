//! Small projects and steps that tests in several rings start from.

use serde_json::Value;

use super::*;

pub const FAIL_ON_A: &str =
    "- {name: boom, fail: {msg: broke}, when: inventory_hostname == 'a'}\n- {name: after, debug: {msg: hi}}";

pub fn applied(site: &str, code: i32, hosts: &str) -> (Project, Outcome) {
    let project = Project::with(site);
    let outcome = project.playgate("apply").exits(code);
    outcome.is(if code == 0 { "passed" } else { "failed" }).hosts(hosts);
    (project, outcome)
}

pub fn served(project: Project) -> (Project, Sshd) {
    let sshd = Sshd::serving(&project, "one");
    project
        .write("site.yml", play("one", "", "- copy: {content: x, dest: '{{ fleet_state }}/f'}"))
        .config("ssh: {credentials: K, known_hosts: known_hosts}");
    (project, sshd)
}

pub fn status(run: Run, code: i32) -> String {
    let listed: Value = serde_json::from_str(&run.arg("--json").exits(code).log).unwrap();
    let host = |host: &Value| {
        let releases =
            [&host["unfinished"], &host["current"]].into_iter().chain(host["history"].as_array().unwrap());
        releases.map(|entry| entry["version"].as_str().unwrap_or("-")).collect::<Vec<_>>().join(",")
    };
    listed["playbooks"][0]["hosts"].as_array().unwrap().iter().map(host).collect::<Vec<_>>().join(" ")
}

pub fn release(project: &Project, tag: &str) -> String {
    let commit = project.commit();
    project.git(&["tag", tag]);
    commit
}

pub const LOCAL: &str =
    "vars: {ansible_connection: local, ansible_python_interpreter: '{{ ansible_playbook_python }}'}";

pub fn stats(hosts: &str, data: &str, keywords: &str) -> String {
    play(hosts, "", &format!("- {{set_stats: {{data: {data}}}, {keywords}}}"))
}

pub const WRITE: &str =
    "- {name: write, copy: {content: \"one\\n\", dest: '{{ w }}/{{ inventory_hostname }}.conf'}}";

pub const NGINX: &str = "roles/web/templates/nginx.conf.j2";

pub fn runbook() -> Project {
    let project = Project::with(&play(
        "a",
        "",
        "- copy: {dest: '{{ w }}/got', content: '{{ {\"all\": [m, n, on_call, tier, version]} | to_json }}'}",
    ));
    project.config(
        "playbooks:
  book:
    path: site.yml
    inputs:
      m: {required: true}
      n: {type: integer, default: 3}
      on_call: {type: boolean, default: no}
      tier: {choices: [web, db], default: web}
      version: {default: 1.10}",
    );
    project
}

pub fn tuning(outcome: &Outcome) -> Value {
    outcome
        .list("tuning")
        .iter()
        .map(|one| (one["setting"].as_str().unwrap().to_owned(), one["value"].clone()))
        .collect()
}

/// Every field of `old` is in `new`, with the same value.
pub fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(name, value)| keeps(value, &new[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        _ => old == new,
    }
}

/// A plan with a folded diff, a loop, a handler, a blind spot, and a failed host.
pub fn varied() -> Project {
    let tasks = r#"
- {name: Configure, copy: {content: "name {{ inventory_hostname }}\n", dest: "{{ w }}/{{ inventory_hostname }}.conf"}, notify: Reload}
- {name: Add folders, file: {path: "{{ w }}/{{ item }}", state: directory}, loop: [logs, data], diff: false}
- {name: Migrate, command: "true"}
- {name: Check the disk, fail: {msg: The disk is full.}, when: inventory_hostname == 'c'}"#;
    let project = Project::with(&play("web,c", "handlers: [{name: Reload, debug: {msg: reloaded}}]", tasks));
    project.write("../work/a.conf", "old\n").write("../work/b.conf", "old\n");
    project
}

/// The comment, the JUnit file and the terminal's summary, less what differs between two runs.
pub fn assert_snapshots_of_varied(project: &Project) {
    let outcome =
        project.playgate("ci --no-comment").ci(&Kind::Gitlab.request()).env("NO_COLOR", "1").exits(1);
    let scratch = project.dir.parent().unwrap().to_str().unwrap();
    let varying = regex::Regex::new(r#"digest:v1 \S+|time="[\d.]+"|\d+ s\b"#).unwrap();
    let summary = &outcome.log[outcome.log.rfind("\nsite (site.yml)").unwrap()..];
    for (name, text) in [
        ("comment.md", &*outcome.comment()),
        ("junit.xml", &outcome.file("junit.xml")),
        ("summary.txt", summary),
    ] {
        let text = varying.replace_all(text, "…").replace(scratch, "").replace("/project/..", "");
        expect_test::expect_file![source(&format!("tests/snapshots/{name}"))].assert_eq(&text);
    }
}

/// One that has never heard of playgate.
pub fn repository(remote: &str) -> Project {
    let project = Project::empty();
    project
        .write("site.yml", "- import_playbook: playbooks/web.yml\n")
        .write("playbooks/web.yml", play("web", "", HELLO));
    project
        .write("playbooks/wipe disks.yml", play("web", "", HELLO))
        .write("requirements.yml", "---\n")
        .write("mkdocs.yml", "hosts: no\n");
    project.commit();
    project.git(&["remote", "add", "origin", remote]);
    project
}
