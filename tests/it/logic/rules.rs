//! A change is held to the rules of its base too.

use base64::Engine;
use serde_json::json;

use crate::support::*;

/// Commits the two configs in turn, and returns the project and both commits.
fn changed(before: &str, after: &str) -> (Project, String, String) {
    let project = Project::with(&play("web", "", WRITE));
    let base = project.config(before).commit();
    let head = project.config(after).commit();
    (project, base, head)
}

#[test]
fn a_request_cannot_waive_a_rule_and_its_comment_opens_with_the_attempt() {
    let deny = "gate: {deny: {paths: '*.conf'}}";
    let skipped = format!("{deny}\nplaybooks: {{site: {{path: site.yml, converge: true, plan: skip}}}}");
    let cases = [
        (deny, "", "`gate.deny.paths` loses `*.conf`"),
        (deny, &*skipped, "`plan` excuses more of `site`"),
        ("gate: {max_changed: 1}", "gate: {max_changed: 100%}", "`gate.max_changed` goes from 1 to 100%"),
        (
            "environments: {live: {branch: main, gate: {max_changed: 1}}}",
            "environments: {renamed: {branch: main}}",
            "`gate.max_changed` goes from 1 to no limit",
        ),
    ];
    for (before, after, said) in cases {
        let (project, base, head) = changed(before, after);
        let outcome =
            project.playgate("ci").ci(&Kind::Gitlab.request().commit(&head, 1).base(&base)).exits(1);
        outcome.says("blocked by `gate.");
        let comment = outcome.comment();
        has(comment.lines().find(|line| !line.starts_with("<!--")).unwrap(), said);
        // Once that is merged, it is the rule.
        project
            .playgate("ci")
            .ci(&Kind::Gitlab.request().commit(&head, 1).base(&head))
            .exits(0)
            .never_says("loosens");
    }
}

#[test]
fn a_request_that_only_loosens_a_rule_passes_and_says_so_whatever_its_template() {
    let (project, base, head) = changed(
        "gate: {max_changed: 5, approvals: 2}",
        "gate: {max_changed: 2}\nreport: {template: own.hbs}",
    );
    let ci = Kind::Github.request().commit(&head, 1).base(&base);
    let outcome = project.write("own.hbs", "All is well.").playgate("ci").ci(&ci).exits(0);
    has(&outcome.comment(), "loosens the rules: `gate.approvals` goes from 2 to 0. It is still held");
    assert_eq!(outcome.report()["loosened"], json!(["`gate.approvals` goes from 2 to 0"]));
}

#[test]
fn a_push_cannot_waive_a_rule_either() {
    for kind in Kind::BOTH {
        let ((project, base, head), forge) = (changed("gate: {approvals: 1}", ""), Forge::start(kind));
        forge.state().branch_head = head.clone();
        let push = kind.push("main").commit(&head, 1).on(&forge);
        let run =
            |ci: &Ci, code| project.playgate("ci").ci(ci).env("PLAYGATE_FORGE_TIMEOUT", "6s").exits(code);
        for ci in [&push.clone().after(&base), &push] {
            run(ci, 1).says("came from no merged request").never_says("PLAY [");
        }

        // Where the clone lacks the commit, the forge has its config. Without either, nobody can say.
        let elsewhere = push.after("1234567");
        run(&elsewhere, 3).says("the rules at `1234567`, before this change, could not be read");
        let stored = base64::engine::general_purpose::STANDARD.encode("gate: {approvals: 1}");
        forge.set("playgate.yml", json!({"content": stored}));
        run(&elsewhere, 1).says("`gate.approvals` goes from 1 to 0");
    }
}

#[test]
fn a_freeze_that_is_under_way_outlasts_the_commit_that_removes_it() {
    let (project, base, head) = changed("freeze: {from: 2001-01-01, until: 2999-01-01, timezone: UTC}", "");
    project
        .playgate("ci")
        .ci(&Kind::Gitlab.push("main").commit(&head, 1).after(&base))
        .exits(3)
        .says("has a freeze");
}
