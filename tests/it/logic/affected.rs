//! `plan --affected` must find every change that the full plan finds.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeSet;

/// Each task shows a text as its diff, so that a plan says what each host would get.
fn layered() -> Project {
    let show = |what: &str| {
        format!(
            "- {{name: show, debug: {{msg: \"{what}\"}}, failed_when: false, changed_when: \"'edited' in '{what}'\"}}\n"
        )
    };
    let project = Project::with(&format!(
        "{}{}{}",
        play("localhost", "", "- set_fact: {release: one}"),
        play("web", "roles: [web]", "- import_tasks: tasks/extra.yml"),
        play("db", "roles: [db]", "[]"),
    ));
    let template = |name: &str| {
        format!(
            "- {{name: {name}, debug: {{}}, changed_when: \"'edited' in lookup('template', '{name}.j2')\"}}\n"
        )
    };
    let files = [
        ("roles/web/meta/main.yml", "dependencies: [common]".into()),
        ("roles/web/tasks/main.yml", template("web") + "- include_tasks: late.yml\n"),
        ("roles/web/tasks/late.yml", show("plain")),
        ("roles/web/templates/web.j2", "plain {{ tier }} {{ own | default('') }} {{ everyone }}".into()),
        ("roles/common/tasks/main.yml", template("common")),
        ("roles/common/templates/common.j2", "plain {{ fallback }}".into()),
        ("roles/common/defaults/main.yml", "fallback: plain".into()),
        ("roles/db/tasks/main.yml", template("db")),
        (
            "roles/db/templates/db.j2",
            "plain {{ tier }} {{ own | default('') }} {{ everyone }} {{ lookup('file', 'data.txt') }}".into(),
        ),
        ("tasks/extra.yml", show("plain")),
        ("data.txt", "plain".into()),
        ("group_vars/all.yml", "everyone: plain".into()),
        ("group_vars/web.yml", "tier: plain".into()),
        ("group_vars/db/main.yml", "tier: plain".into()),
        ("host_vars/a.yml", "own: plain".into()),
        ("host_vars/d.yml", "own: plain".into()),
        ("README.md", "plain".into()),
    ];
    files.iter().for_each(|(name, content): &(&str, String)| _ = project.write(name, content));
    project
}

fn changes(outcome: &Outcome) -> BTreeSet<String> {
    let each = |change: Value| {
        change["hosts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|host| format!("{} {} {host}", change["file"], change["line"]))
            .collect::<Vec<_>>()
    };
    outcome.list("changes").into_iter().flat_map(each).collect()
}

#[test]
fn an_affected_plan_finds_every_change_that_the_full_plan_finds() {
    let project = layered();
    project.commit();
    let editable: Vec<_> = tree(&project.dir)
        .into_iter()
        .filter(|(path, text)| text.contains("plain") && !path.to_str().unwrap().contains(".git"))
        .collect();
    let (mut seed, mut narrowed, mut found) = (7u64, 0, 0);
    for round in 0..editable.len() {
        // Each file in turn, and in every third round another that the seed picks.
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        for (path, text) in [round, (seed >> 33) as usize % editable.len()]
            .iter()
            .take(if round % 3 == 2 { 2 } else { 1 })
            .map(|&at| &editable[at])
        {
            std::fs::write(path, text.replace("plain", "edited")).unwrap();
        }
        let full = changes(&project.playgate("plan").exits(0));
        let affected = project.playgate("plan --affected --base HEAD").exits(0);
        assert_eq!(changes(&affected), full, "after {}", project.git(&["status", "--short"]));
        narrowed += usize::from(affected.report()["totals"]["total"].as_u64() < Some(5));
        found += usize::from(!full.is_empty());
        project.git(&["checkout", "."]);
    }
    assert!(narrowed >= 7 && found >= 11, "{narrowed} narrowed, {found} with changes");
}

#[test]
fn in_doubt_an_affected_plan_widens_and_says_why() {
    let project = layered();
    let plan = || {
        project
            .playgate("ci")
            .ci(&Kind::Gitlab.request().base(&project.git(&["rev-parse", "HEAD~"])))
            .exits(0)
    };
    project.config("scope: affected").commit();
    project.edit("host_vars/d.yml", "plain", "edited").commit();
    has(
        &plan().hosts("d=changed localhost=ok").comment(),
        "Only what 1 changed file can reach: 2 of 5 hosts.",
    );
    project.edit("README.md", "plain", "edited").commit();
    has(&plan().is("skipped").comment(), "<!-- playgate:digest:v1");

    let everything = |why: &str| {
        let outcome = plan();
        has(&outcome.comment(), why);
        assert!(outcome.report()["totals"]["total"].as_u64() >= Some(5));
    };
    project.write("notes.txt", "new").commit();
    everything("`notes.txt` is not known to belong to one role, play or host");
    let doubts = [
        (
            "roles/web/templates/web.j2",
            "{{ hostvars.d.own }}",
            "has `hostvars` in `roles/web/templates/web.j2:1`",
        ),
        ("tasks/extra.yml", "- include_role: {name: db}", "has `include_role` in `tasks/extra.yml:1`"),
        (
            "tasks/extra.yml",
            "- include_tasks: roles/web/tasks/late.yml",
            "includes tasks or roles at run time",
        ),
        ("tasks/extra.yml", "- add_host: {name: new}", "has hosts that only a run can find"),
    ];
    for (at, (file, content, why)) in doubts.into_iter().enumerate() {
        project.write(file, content).commit();
        project.write("host_vars/d.yml", format!("own: edited {at}")).commit();
        everything(why);
    }
    project.playgate("plan --affected --base absent").exits(0).says("everything was planned, because");
}

#[test]
fn an_affected_plan_widens_for_what_only_a_run_can_connect() {
    let cases = [
        ("- group_by: {key: db}", "roles/late/tasks/main.yml"),
        ("- debug: {msg: \"{{ lookup('template', 'notice.j2') }}\"}", "NOTICE.md"),
        (
            "- {include_vars: 'roles/{{ item }}/defaults/main.yml', loop: [late]}",
            "roles/late/defaults/main.yml",
        ),
    ];
    for (task, file) in cases {
        let project =
            Project::with(&(play("a", "", task) + "- {hosts: db, gather_facts: false, roles: [late]}"));
        project.write("roles/late/tasks/main.yml", HELLO).write("roles/late/defaults/main.yml", "x: 1");
        project
            .write("NOTICE.md", "")
            .write("templates/notice.j2", "{{ lookup('file', 'NOTICE.md') }}")
            .commit();
        project.write(file, project.read(file) + "\n# edited\n");
        let outcome = project.playgate("plan --affected --base HEAD").exits(0);
        assert_eq!(outcome.list("hosts")[0]["name"], "a", "{file}");
    }
}

type Files = &'static [(&'static str, &'static str)];

/// Ways in which the hosts of `web` come to read what belongs to `db`: a task, further files, and the file to edit.
const DETOURS: &[(&str, Files, &str)] = &[
    (
        "set_fact: {seen: \"{{ lookup('file', 'own.yml') }}\"}",
        &[("link:roles/web/files", "../db/vars")],
        "roles/db/vars/own.yml",
    ),
    (
        "include_vars: '{{ inventory_hostname }}.yml'",
        &[("link:roles/web/vars/a.yml", "../../db/vars/own.yml"), ("link:roles/web/vars/b.yml", "a.yml")],
        "roles/db/vars/own.yml",
    ),
    (
        "{command: 'cat {{ playbook_dir }}/group_vars/db.yml', connection: local, check_mode: false, changed_when: false, register: out}\n- set_fact: {seen: '{{ out.stdout }}'}",
        &[],
        "group_vars/db.yml",
    ),
    (
        "set_fact: {seen: '{{ peer }}'}",
        &[("vault:group_vars/web.yml", "peer: '{{ hostvars.c.tier }}'")],
        "group_vars/db.yml",
    ),
    (
        "include_vars: '{{ folder }}/vars/own.yml'",
        &[("group_vars/web.yml", "folder: roles/db")],
        "roles/db/vars/own.yml",
    ),
    ("include_vars: {dir: '{{ playbook_dir }}/roles/db/./vars'}", &[], "roles/db/vars/own.yml"),
    (
        "include_vars: {dir: '{{ playbook_dir }}/host_vars'}",
        &[("host_vars/d.yml", "seen: plain")],
        "host_vars/d.yml",
    ),
    ("include_vars: ../../db//vars/own.yml", &[], "roles/db/vars/own.yml"),
    (
        "set_fact: {seen: \"{{ lookup('template', 'a.md') }}\"}",
        &[("roles/web/templates/a.md", "{{ hostvars.c.tier }}")],
        "group_vars/db.yml",
    ),
    (
        "set_fact: {seen: \"{{ lookup('template', 'a.j2') }}\"}",
        &[("roles/web/templates/a.j2", "{% include 'NOTES.md' %}"), ("NOTES.md", "{{ hostvars.c.tier }}")],
        "group_vars/db.yml",
    ),
    (
        "set_fact: {seen: \"{{ lookup('template', 'tests/a') }}\"}",
        &[("roles/web/templates/tests/a", "{{ hostvars.c.tier }}")],
        "group_vars/db.yml",
    ),
    (
        "include_vars: '{{ playbook_dir }}/.hidden/a.yml'",
        &[(".hidden/a.yml", "seen: '{{ hostvars.c.tier }}'")],
        "group_vars/db.yml",
    ),
    (
        "set_fact: {seen: \"{{ lookup('file', name ~ '.md') }}\"}",
        &[("group_vars/web.yml", "name: README"), ("README.md", "plain")],
        "README.md",
    ),
    ("set_fact: {seen: \"{{ lookup('pipe', 'cat */d?/v*/*') }}\"}", &[], "roles/db/vars/own.yml"),
    (
        "set_fact: {seen: \"{{ 'db' | tier }}\"}",
        &[(
            "filter_plugins/a.py",
            "class FilterModule:\n def filters(self): return {'tier': lambda name: open(f'group_vars/{name}.yml').read()}",
        )],
        "group_vars/db.yml",
    ),
    (
        "set_fact: {seen: \"{{ groups | list | string }}\"}",
        &[
            ("inventory/z.yml", "{plugin: constructed, use_vars_plugins: true, keyed_groups: [{key: tier}]}"),
            ("inventory/group_vars/db.yml", "tier: plain"),
        ],
        "inventory/group_vars/db.yml",
    ),
];

#[test]
fn no_detour_to_a_changed_file_is_missed() {
    for (task, files, edited) in DETOURS {
        let project = Project::empty();
        project
            .write("site.yml", play("web", "roles: [web]", "[]") + &play("db", "roles: [db]", "[]"))
            .write(
                "roles/web/tasks/main.yml",
                format!("- {task}\n- {{debug: {{}}, changed_when: \"'edited' in seen\"}}"),
            )
            .write("roles/db/tasks/main.yml", HELLO)
            .write("roles/db/vars/own.yml", "seen: plain")
            .write("group_vars/db.yml", "tier: plain")
            .write("inventory/hosts", INVENTORY)
            .write("../pw", "vault-pw")
            .write("playgate.yml", "inventory: inventory\nvault_password: {file: ../pw}");
        for (name, content) in *files {
            match name.split_once(':') {
                Some(("vault", name)) => project.vault(&[(name, content)]),
                Some((_, name)) => project.link(name, content),
                None => project.write(name, content),
            };
        }
        project.commit();
        // Only the edit makes these hosts change, so this is also what the full plan finds.
        let outcome =
            project.edit(edited, "plain", "edited").playgate("plan --affected --base HEAD").exits(0);
        let changed = outcome.list("changes").into_iter().map(|change| change["hosts"].to_string());
        assert_eq!(Vec::from_iter(changed), [r#"["a","b"]"#], "{task}\n{}", outcome.log);
    }
}

#[test]
fn a_vault_of_mere_values_does_not_widen_a_plan() {
    let project = layered();
    project.vault(&[("group_vars/web.yml", "tier: plain")]).config("vault_password: {file: ../pw}").commit();
    project
        .edit("host_vars/d.yml", "plain", "edited")
        .playgate("plan --affected --base HEAD")
        .exits(0)
        .hosts("d=changed localhost=ok");
}
