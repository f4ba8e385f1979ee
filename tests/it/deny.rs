//! `gate.deny` goes by what a task really does, whatever the report may show of it.

use crate::support::*;

fn denied(outcome: &Outcome) -> Vec<String> {
    let describe = |one: &serde_json::Value| {
        format!("{}: {}", one["task"].as_str().unwrap(), one["certainty"].as_str().unwrap())
    };
    let mut all: Vec<String> = outcome.list("denied").iter().map(describe).collect();
    all.dedup();
    all
}

#[test]
fn a_vaulted_name_is_denied_and_stays_masked_in_shards_too() {
    let tasks =
        "- {name: 'Drop {{ db_user }} data', file: {path: '{{ w }}/{{ db_user }}/data', state: absent}}";
    let project = Project::with(&play("a", "", tasks));
    project.vault(&[("group_vars/all.yml", "db_user: wordpress")]).write("../work/wordpress/data", "");
    for rule in ["paths: ['*/wordpress/*']", "tasks: ['Drop wordpress*']"] {
        project.config(&format!("vault_password: {{file: ../pw}}\ngate: {{deny: {{{rule}}}}}"));
        let outcome = project.playgate("apply").exits(1);
        lacks(&format!("{}{:?}", outcome.says("is denied").log, tree(&outcome.out)), "wordpress");
        assert!(project.work("wordpress/data").exists());
    }
    project.playgate("plan --shard 1/1 --out shard").exits(1);
    project.playgate("merge shard").exits(1).says("`Drop *** data` runs on `a`");
    // A report from a run without the rule has only the masked text to go by.
    let with_rule = project.read("playgate.yml");
    project.config("vault_password: {file: ../pw}").playgate("plan --shard 1/1 --out shard").exits(0);
    project.write("playgate.yml", with_rule).playgate("merge shard").exits(1).says("may deny one");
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
            "parent removed unseen: possible",
            "recursive: possible",
            "kept out of plans: certain",
            "not yet known: unchecked",
        ]
    );
    outcome.says("could not be checked for `not yet known`");
}
