//! How often Ansible is started, and what it says when it cannot be tuned.

use crate::support::*;

#[test]
fn missing_mitogen_and_requiretty_name_their_remedies() {
    let project = Project::with(&play(
        "a",
        "vars: {ansible_become: true, ansible_become_user: nobody, ansible_become_exe: '{{ playbook_dir }}/sudo'}",
        "- ping:",
    ));
    project.script("sudo", "#!/bin/sh\necho 'sudo: sorry, you must have a tty to run sudo' >&2; exit 1");
    project.playgate("plan").exits(1).says("Remove `requiretty` from sudoers");
    project
        .write("hide/sitecustomize.py", "import sys\nsys.modules['ansible_mitogen'] = None")
        .config("tuning: mitogen");
    project
        .playgate("plan")
        .env("PYTHONPATH", project.dir.join("hide"))
        .exits(3)
        .says("-m pip install mitogen")
        .never_says("PLAY [");
}

#[test]
fn ansible_is_started_once_for_each_playbook() {
    let project = Project::with(&play("all", "", HELLO));
    project.script(
        "hosts.ini",
        "#!/bin/sh\necho read >>../work/count\necho '{\"all\": [\"a\"], \"_meta\": {\"hostvars\": {}}}'",
    );
    project.config("playbooks:\n  one: {path: site.yml, converge: true, groups: all}\n  two: {path: site.yml, converge: true}");
    project.playgate("plan").exits(0).hosts("a=ok | a=ok");
    assert_eq!(project.read("../work/count"), "read\nread\n");
}

#[test]
fn inventories_are_read_side_by_side() {
    let project = Project::with(&play("all", "", HELLO));
    // Each answers only once the other has been started.
    for (own, other) in [("one", "two"), ("two", "one")] {
        let answer = format!(r#"{{"all": ["{own}"], "_meta": {{"hostvars": {{}}}}}}"#);
        project.script(own, &format!("#!/bin/sh\ntouch {own}.began\nuntil [ -e {other}.began ]; do sleep 0.1; done\necho '{answer}'\n"));
    }
    project.config("timeout: 2m\nplaybooks:\n  a: {path: site.yml, converge: true, inventory: one}\n  b: {path: site.yml, converge: true, inventory: two}");
    project.playgate("plan").exits(0).hosts("one=ok | two=ok");
}
