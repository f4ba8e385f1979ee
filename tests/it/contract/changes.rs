//! What the plugin makes of each shape of change.

use crate::support::*;
use serde_json::json;

#[test]
fn every_shape_of_diff_is_shown_or_explained() {
    let tasks = r#"
- {name: attributes, file: {path: "{{ w }}/old", mode: "0600"}}
- {name: binary, copy: {src: binary, dest: "{{ w }}/binary"}}
- {name: oversized, copy: {src: large, dest: "{{ w }}/large"}}
- {name: line ends, copy: {content: "same\r\n", dest: "{{ w }}/old"}}
- {name: packages, reports: {diff: {prepared: "The following NEW packages will be installed:\n  nginx"}}}
- {name: lists, reports: {diff: [{before: {installed: [a]}, after: {installed: [a, b]}}]}}
- {name: no diff, debug: {}, changed_when: true}
- {name: secret, copy: {content: x, dest: "{{ w }}/secret"}, no_log: true}"#;
    let module = "#!/usr/bin/python\nfrom ansible.module_utils.basic import AnsibleModule\n\
                  module = AnsibleModule({'diff': {'type': 'raw'}}, supports_check_mode=True)\nmodule.exit_json(changed=True, diff=module.params['diff'])\n";
    let project = Project::with(&play("a", "", tasks));
    project
        .write("library/reports.py", module)
        .write("binary", b"\0\x01")
        .write("large", "x\n".repeat(60_000))
        .write("../work/old", "same\n");
    std::fs::set_permissions(project.work("old"), std::os::unix::fs::PermissionsExt::from_mode(0o644))
        .unwrap();
    let shown: Vec<_> = project
        .playgate("plan")
        .exits(0)
        .list("changes")
        .iter()
        .map(|change| json!([change["diff"], change["note"]]))
        .collect();
    let expected = json!([
        ["-mode: 0644\n+mode: 0600", null],
        [null, "binary file"],
        [null, "larger than Ansible's max_diff_size (104448 bytes)"],
        ["@@ -1,1 +1,1 @@\n-same\n+same␍", null],
        ["The following NEW packages will be installed:\n  nginx", null],
        [" installed:\n   a\n+  b", null],
        [null, null],
        [null, "hidden by `no_log`"],
    ]);
    assert_eq!(json!(shown), expected);
}

fn denied(outcome: &Outcome) -> Vec<String> {
    let describe = |one: &serde_json::Value| {
        format!("{}: {}", one["task"].as_str().unwrap(), one["certainty"].as_str().unwrap())
    };
    let mut all: Vec<String> = outcome.list("denied").iter().map(describe).collect();
    all.dedup();
    all
}

#[test]
fn a_denied_file_is_found_however_a_task_comes_to_it() {
    let tasks = "
- {name: looped, copy: {content: x, dest: '{{ w }}/etc/{{ item }}'}, loop: [fine, sudoers], diff: false}
- {name: into a folder, copy: {src: tree/sudoers, dest: '{{ w }}/etc'}}
- {name: template into a folder, template: {src: tree/sudoers, dest: '{{ w }}/etc/'}, diff: false}
- {name: whole folder, copy: {src: tree/, dest: '{{ w }}/etc'}}
- {name: other folder, copy: {src: tree/, dest: '{{ w }}/srv'}}
- {name: alias, lineinfile: {name: '{{ w }}/srv/../etc//sudoers', line: x, create: true}, diff: false}
- {name: said to be unchanged, copy: {content: x, dest: '{{ w }}/etc/sudoers'}, changed_when: false}
- {name: hidden, copy: {content: x, dest: '{{ w }}/etc/sudoers'}, no_log: true}
- {name: parent removed, file: {path: '{{ w }}/etc', state: absent}}
- {name: parent removed unseen, file: {path: '{{ w }}/etc', state: absent}, diff: false}
- {name: recursive, file: {path: '{{ w }}/etc', mode: '0700', recurse: true}}
- {name: kept out of plans, file: {path: '{{ w }}/etc/sudoers', state: touch}, when: not ansible_check_mode}
- {name: not yet known, file: {path: '{{ later }}', state: touch}, when: not ansible_check_mode}
- {name: only read, stat: {path: '{{ w }}/etc/sudoers'}, when: not ansible_check_mode}";
    let project = Project::with(&play("a", "", tasks));
    project
        .write("tree/sudoers", "x")
        .write("tree/motd", "x")
        .write("../work/etc/sudoers.d/old", "")
        .write("../work/srv/a", "");
    let work = project.work("").canonicalize().unwrap();
    let outcome = project
        .config(&format!("gate: {{deny: {{paths: '{}/etc/sudoers*'}}}}", work.display()))
        .playgate("plan")
        .exits(1);
    // The oldest `file` module lists what it removes even when no diff is asked for.
    let unseen = if ansible_version() < (2, 17) {
        "parent removed unseen: certain"
    } else {
        "parent removed unseen: possible"
    };
    assert_eq!(
        denied(&outcome),
        [
            "looped: certain",
            "into a folder: certain",
            "template into a folder: certain",
            "whole folder: certain",
            "alias: certain",
            "said to be unchanged: certain",
            "hidden: certain",
            "parent removed: certain",
            unseen,
            "recursive: possible",
            "kept out of plans: certain",
            "not yet known: unchecked",
        ]
    );
    outcome.says("could not be checked for `not yet known`");
}

#[test]
fn the_items_that_change_are_named_with_what_changes() {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "one\ntwo");
    let tasks = "
- name: team
  user: {name: '{{ item.name }}', shell: '{{ item.shell | default(omit) }}', state: '{{ item.state | default(omit) }}'}
  loop: [{name: deploy}, {name: app, shell: /bin/bash}, {name: '{{ hire }}', note: not for the comment}, {name: narrow, state: absent}]
- {name: labelled, copy: {content: '{{ item }}', dest: '{{ fleet_state }}/f'}, loop: [text], loop_control: {label: the file}}
- {name: quiet, lineinfile: {path: '{{ fleet_state }}/.env', line: '{{ item }}', create: true}, loop: [not for the comment]}";
    project.write("site.yml", play("all", "", tasks));
    project.config("ssh: {credentials: K, known_hosts: known_hosts}\nsecret_vars: {hire: {env: HIRE}}");
    let run = |line: &str, hire| project.playgate(line).env("K_SSH_KEY", &sshd.key).env("HIRE", hire);
    let comment = run("plan", "newcomer").exits(0).comment();
    has(
        &comment,
        "**`team`** changes `one, two` (2) · `site.yml:4`\n\n- `app`: `shell: /bin/sh → /bin/bash`\n- `***`: `new user`\n- `narrow`: `state: absent`\n\n**",
    );
    has(&comment, "/f` for `the file` on `one, two`");
    lacks(&comment, "not for the comment");

    // An item that nobody reviewed is a change that nobody reviewed.
    std::fs::rename(project.dir.join("playgate-out"), project.dir.join("reviewed")).unwrap();
    project.edit("site.yml", "{name: deploy}", "{name: strict, state: absent}");
    project.write("playgate.yml", project.read("playgate.yml") + "gate: {match_plan: true}");
    run("apply --reviewed reviewed/report.json", "newcomer")
        .exits(1)
        .says("plan:\n    `team` (`strict`) on `one, two`");
}

#[test]
fn a_skip_that_an_apply_makes_too_is_no_blind_spot_and_a_message_is_no_diff() {
    let tasks = "
- {name: done, script: {cmd: run, creates: '{{ w }}'}}
- {name: gone, script: {cmd: run, removes: '{{ w }}/absent'}}
- {name: unpacked, unarchive: {src: a.tar, dest: '{{ w }}', creates: '{{ item }}'}, loop: ['{{ w }}']}
- {name: unguarded, script: run}
- debug: {msg: {before: old text, after: new text}}";
    let project = Project::with(&play("a", "", tasks));
    let outcome = project.write("run", "").playgate("plan").exits(0);
    assert_eq!(outcome.says("old text").tasks("not_previewed"), ["unguarded"]);
}

#[test]
fn this_ansible_gives_the_snapshots_that_the_recording_gives() {
    assert_snapshots_of_varied(&varied());
}
