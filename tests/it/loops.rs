//! The comment says what each item of a loop changes, and calls nothing a blind spot that is none.

use crate::support::*;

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
