//! A request is tried on a real host, holds it, and is closed.

use crate::support::*;

#[test]
fn a_request_is_tried_held_and_taken_back_on_gitlab() {
    let (project, kind) = (Project::empty(), Kind::Gitlab);
    let (sshd, forge) = (Sshd::serving(&project, "stage1"), Forge::start(kind));
    let tasks = "
- {name: greet, copy: {content: old, dest: '{{ fleet_state }}/greeting'}}
- {raw: 'cd {{ fleet_state }}; touch stay; while [ -e stay ]; do sleep 0.1; done', tags: [never, stay]}";
    project.write("site.yml", play("all", "", tasks)).config(
        "environments:\n  staging: {branch: main, allow_try: true, ssh: {credentials: STAGING, known_hosts: known_hosts}}",
    );
    let main = project.commit();
    let greeting = || std::fs::read_to_string(sshd.state("greeting")).unwrap();
    let job =
        |line: &str, ci: Ci| project.playgate(line).ci(&ci.on(&forge)).env("STAGING_SSH_KEY", &sshd.key);
    forge.state().branch_head = main.clone();
    job("apply", kind.by_hand().commit(&main, 1)).exits(0);

    // As on GitLab, the job of the default branch has to fetch the request.
    let origin = Project::empty();
    project.git(&["clone", "-q", ".", origin.dir.to_str().unwrap()]);
    origin.git(&["checkout", "-qb", "topic"]);
    let head = origin.edit("site.yml", "old", "new").commit();
    origin.git(&["update-ref", "refs/merge-requests/7/head", &head]);
    project.git(&["remote", "add", "origin", origin.dir.to_str().unwrap()]);
    forge.state().request_head = head.clone();
    origin
        .playgate("ci")
        .ci(&kind.request().commit(&head, 2).on(&forge))
        .env("STAGING_SSH_KEY", &sshd.key)
        .exits(0);

    let tried = job("try", kind.command(7, "try", "").commit(&main, 3)).exits(0);
    assert_eq!(tried.report()["locks"]["hosts"][0], "stage1");
    assert_eq!(greeting(), "new");
    has(&forge.comments()[1], "Try for `staging`: 1 host changed, settled");
    has(&forge.comments()[1], "-old");
    job("status", kind.by_hand()).exits(0).says("`staging` is held for request 7 by `ada`");
    job("ci", kind.schedule().commit(&main, 4)).exits(0).is("skipped").says("held for request 7");

    // The job that is to put the default branch back waits for a lock, and the hold is renewed meanwhile.
    forge.state().request_end = Some("closed");
    let busy = job("apply --tags stay", kind.by_hand().commit(&main, 5)).apart("busy").start();
    wait_for("the apply to arrive", || sshd.state("stay").exists());
    let mut late = job("try", kind.schedule().commit(&main, 5)).start();
    wait_for("the job to wait", || late.log().contains("Waiting up to") || late.ended());
    for post in &mut forge.state().posts {
        post.body = post.body.replace(r#""until":"2"#, r#""until":"3"#);
    }
    std::fs::remove_file(sshd.state("stay")).unwrap();
    busy.exits(Some(0));
    late.exits(Some(0)).is("skipped").says("tried or freed in the meantime");
    assert_eq!(greeting(), "new");

    job("try", kind.schedule().commit(&main, 5)).exits(0).hosts("stage1=changed");
    assert_eq!(greeting(), "old");
    has(&forge.comments()[2], "`staging` has the default branch again, and is free.");
    job("status", kind.by_hand()).exits(0).says("`staging` is free.");
}
