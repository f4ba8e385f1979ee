//! A runbook as people use it from a forge's form.

use crate::support::*;

const TASKS: &str = "
- {name: version, debug: {msg: \"{{ 'old' if inventory_hostname == 'b' else 'new' }} on {{ inventory_hostname }}\"}, tags: look}
- {name: login, debug: {var: db_password}, tags: look}
- {name: each, debug: {msg: 'disk {{ item }}'}, loop: [1, 2], tags: disks}
- {name: quiet, debug: {msg: hush}, no_log: true, tags: look}
- {name: wipe, debug: {msg: wiped}, tags: [never, wipe, look]}";

fn form(settings: &str, hosts: &str, tags: &str) -> (Project, Run) {
    let project = Project::with(&play("live", "vars: {db_password: correct-horse}", TASKS));
    project.config(&format!("playbooks: {{book: {{path: site.yml, {settings}}}}}"));
    let run = project
        .playgate("run book")
        .ci(&Kind::Github.by_hand())
        .env("PLAYGATE_HOSTS", hosts)
        .env("PLAYGATE_TAGS", tags);
    (project, run)
}

#[test]
fn what_it_says_is_in_its_summary_masked_and_grouped() {
    let (project, run) = form("", "", "");
    run.exits(0).says("no changes on 4 hosts, 4 answers").never_says("correct-horse");
    let summary = project.read("../GITHUB_STEP_SUMMARY");
    has(
        &summary,
        "💬 **`a, c, d`** (3), at `version`: `new on {host}`\n\n💬 **`b`**, at `version`: `old on b`",
    );
    has(&summary, "at `login`: `***`");
    has(&summary, "disk 1\ndisk 2");
    lacks(&summary, "hush");
}

#[test]
fn the_forms_hosts_and_tags_can_only_narrow_it() {
    let (_project, run) = form("groups: web", "b c", "look");
    run.exits(0).hosts("b=ok").never_says("disk 1").never_says("wiped");
    let refused = [
        ("tags: disks", "", "look", "runs only the tags `disks`"),
        ("", "@/etc/passwd", "", "cannot name a file"),
    ];
    for (settings, hosts, tags, message) in refused {
        let (_project, run) = form(settings, hosts, tags);
        run.exits(2).says(message);
    }
}
