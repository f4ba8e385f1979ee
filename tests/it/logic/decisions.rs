//! What `ci` decides, and what other commands are refused.

use crate::support::*;

fn project(settings: &str) -> Project {
    let project = Project::with(&play("a", "", HELLO));
    project.config(&format!("ssh: {{credentials: fleet}}\n{settings}"));
    project
}

/// With no Ansible on the PATH, so that whatever is decided, nothing can run.
fn idle(project: &Project, line: &str, ci: &Ci) -> Run {
    project.playgate(line).ci(ci).env("PATH", "/nonexistent")
}

#[test]
fn the_trigger_decides_before_the_branch() {
    let project = project("");
    for kind in Kind::BOTH {
        let tag = kind
            .push("")
            .set("GITHUB_REF", "refs/tags/main")
            .set("CI_COMMIT_TAG", "main")
            .set("CI_COMMIT_REF_NAME", "main");
        let queue = kind.pick(
            kind.request().set("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train"),
            kind.event("", "merge_group", "gh-readonly-queue/main/pr-7-abc"),
        );
        let table = [
            (kind.request(), "plan, because"),
            (queue, "plan, because"),
            (kind.request().set("CI_PIPELINE_SOURCE", "parent_pipeline"), "plan, because"),
            (kind.request().forked(), "skip: the request comes from a fork"),
            (kind.push("main"), "apply, because"),
            (kind.by_hand(), "apply, because"),
            (kind.schedule(), "drift, because"),
            (kind.push("feature"), "skip: this is the branch `feature`"),
            (tag, "skip: this is a tag"),
            (
                kind.event("external_pull_request_event", "pull_request_target", "main"),
                "stranger's playbooks",
            ),
            (kind.event("chat", "issue_comment", "main"), "skip: "),
            (kind.event("trigger", "repository_dispatch", "main"), "skip: the trigger"),
            (kind.event("something_new", "something_new", "main"), "skip: the trigger"),
        ];
        for (ci, decision) in table {
            idle(&project, "explain", &ci).env("FLEET_SSH_KEY", "set").exits(0).says(decision);
            let keyless = idle(&project, "ci", &ci).env("FLEET_SSH_KEY", " \n").exits(0);
            keyless.is("skipped");
            assert!(keyless.junit().iter().all(|case| case.ends_with("=skipped")));
        }
    }
}

#[test]
fn a_missing_key_on_the_apply_branch_is_said_aloud_and_can_fail() {
    let ci = Kind::Github.push("main");
    let (lenient, strict) = (project(""), project("gate: {fail_on_skip: apply}"));
    let skipped = idle(&lenient, "ci", &ci).exits(0);
    skipped.says("::warning title=Not applied::no SSH key in `FLEET_SSH_KEY` or `FLEET_SSH_KEY_B64`");
    assert_eq!(skipped.report()["mode"], "apply");

    assert_eq!(idle(&strict, "ci", &ci).exits(1).is("failed").junit(), ["playgate/apply=failure"]);
    idle(&strict, "ci", &Kind::Github.request()).exits(0).is("skipped");
    assert!(idle(&strict, "ci", &Kind::Github.push("other")).exits(0).report()["mode"].is_null());
}

#[test]
fn by_name_the_converge_commands_skip_and_a_runbook_is_refused() {
    let project = project("");
    for command in ["plan", "apply", "drift"] {
        project.playgate(command).exits(0).is("skipped").says("--local-ssh");
    }
    project.playgate("run site").exits(3).is("error").says("FLEET_SSH_KEY");
    project.playgate("plan --local-ssh").exits(0).hosts("a=ok");
}

#[test]
fn a_request_may_only_plan_and_a_runbook_needs_a_person() {
    let project = Project::with(&play("a", "", HELLO));
    for kind in Kind::BOTH {
        for line in ["apply", "run site"] {
            idle(&project, line, &kind.request()).exits(3).is("error").says("may only plan");
            idle(&project, line, &kind.event("external_pull_request_event", "issue_comment", "main"))
                .exits(3)
                .says("stranger");
        }
        idle(&project, "run site", &kind.push("main")).exits(3).says("a person must start a runbook");
        idle(&project, "run site --plan", &kind.request().forked()).exits(3).says("fork");
        idle(&project, "plan", &kind.request().forked()).exits(0).is("skipped");
    }
    project.playgate("run site --plan").ci(&Kind::Github.request()).exits(0).hosts("a=ok");
    project
        .playgate("run site")
        .ci(&Kind::Gitlab.push("main").set("CI_JOB_MANUAL", "true"))
        .exits(0)
        .hosts("a=ok");
}

#[test]
fn a_closed_request_or_deleted_branch_does_nothing() {
    let project = Project::with(&play("a", "", HELLO));
    let (mut closed, mut deleted) =
        (Kind::Github.request().set("GITHUB_REF", "refs/heads/main"), Kind::Github.push("main"));
    closed.payload["action"] = "closed".into();
    deleted.payload["deleted"] = true.into();
    for ci in [closed, deleted] {
        idle(&project, "ci", &ci).exits(0).is("skipped");
    }
}

#[test]
fn outside_ci_there_is_no_green_skip() {
    let project = project("");
    project.playgate("ci").exits(2).is("error").says("neither GitLab CI nor GitHub Actions");
    project
        .playgate("explain")
        .env("FLEET_SSH_KEY_B64", "set")
        .exits(0)
        .says("from FLEET_SSH_KEY_B64")
        .says("`site`");
}

#[test]
fn missing_ansible_is_named() {
    let project = Project::with(&play("a", "", HELLO));
    project
        .playgate("plan")
        .env("PATH", "/nonexistent")
        .exits(3)
        .is("error")
        .says("pip install ansible-core");
}

#[test]
fn a_delayed_job_is_not_a_person() {
    let project = Project::with(&play("a", "", HELLO));
    project
        .write(".gitlab-ci.yml", "include: [{local: /ci/jobs.yml}]\nlater: {extends: .timer, script: !reference [.run, script]}\nnow: {extends: .timer, when: manual}")
        .write("ci/jobs.yml", "spec: {inputs: {}}\n---\n.timer: {rules: [{if: $CI, when: delayed, start_in: 5 minutes}]}");
    let job = |name| {
        let ci = Kind::Gitlab.push("main").set("CI_JOB_MANUAL", "true").job(name);
        idle(&project, "run site", &ci).env("CI_PROJECT_DIR", &project.dir).exits(3)
    };
    job("later").says("a person must start a runbook");
    job("later 1/2").says("a person must start a runbook");
    job("now").says("is not on the PATH");
}

#[test]
fn a_skip_names_the_forges_own_trap() {
    let project = project("gate: {fail_on_skip: apply}");
    for source in ["api", "parent_pipeline"] {
        let outcome = idle(&project, "ci", &Kind::Gitlab.event(source, "", "main")).exits(0);
        outcome.says("Not applied").says("give it a job that runs `playgate apply`");
    }
    idle(&project, "ci", &Kind::Github.push("main"))
        .exits(1)
        .says("on the Free plan has no environment secrets");
    project.config("ssh: {credentials: K, plan_credentials: P}");
    idle(&project, "ci", &Kind::Gitlab.request()).exits(0).says("ticks \"Protect variable\" by default");
}
