//! Freezes, approvals, and the record of who ran what.

use crate::support::*;
use jiff::{Timestamp, ToSpan};
use serde_json::json;

#[test]
fn a_freeze_refuses_an_apply_until_it_ends_or_is_overridden() {
    let project = Project::with(&play("a", "", HELLO));
    let [from, until] = [-48, 48].map(|hours| (Timestamp::now() + hours.hours()).strftime("%F").to_string());
    project.config(&format!(
        "freeze: {{from: {from}, until: {until} 07:30, timezone: Asia/Tokyo, reason: the sale}}"
    ));
    for command in ["apply", "run site"] {
        project
            .playgate(command)
            .exits(3)
            .is("error")
            .says("has a freeze (the sale) until")
            .says(&format!("{until} 07:30 Asia/Tokyo"));
    }
    project.playgate("plan").exits(0);
    project.playgate("apply --override-freeze=").exits(2).says("Give the reason");
    let outcome =
        project.playgate("apply --override-freeze").arg("fix for @all").env("USER", "operator").exits(0);
    let run = &outcome.report()["run"];
    assert_eq!(
        [&run["freeze_override"], &run["actor"], &run["command"]],
        ["fix for @all", "operator", "apply"]
    );
    has(&outcome.comment(), "a freeze was overridden, for the reason `fix for @all`");

    project
        .config("freeze: [{from: Fri, until: 2030-01-01, timezone: UTC}]")
        .playgate("plan")
        .exits(2)
        .says("mixes a date");
    project
        .config("freeze: [{from: Fri, until: Mon, timezone: Berlin}]")
        .playgate("plan")
        .exits(2)
        .says("is no time zone");
}

#[test]
fn gitlabs_deploy_freeze_holds_for_deployments() {
    let (project, forge) = (Project::with(&play("a", "", HELLO)), Forge::start(Kind::Gitlab));
    project.config("playbooks: {site: {path: site.yml, converge: true}, restart: {path: site.yml}}");
    let frozen = Kind::Gitlab.by_hand().set("CI_DEPLOY_FREEZE", "true");
    project
        .playgate("ci")
        .ci(&frozen.clone().on(&forge))
        .exits(3)
        .says("-12-31 23:59 Asia/Tokyo. Run it again then");
    project.playgate("run site").ci(&frozen).exits(3).says("Deploy freezes");
    project.playgate("run restart").ci(&frozen).exits(0);
    let run = &project.playgate("ci").ci(&frozen).env("PLAYGATE_OVERRIDE_FREEZE", "outage").exits(0).report()
        ["run"];
    assert_eq!(
        [&run["freeze_override"], &run["branch"], &run["trigger"], &run["commit"]],
        ["outage", "main", "web", "aaaaaaa1"]
    );
}

#[test]
fn an_automatic_apply_needs_its_approvals_and_an_answer() {
    for kind in Kind::BOTH {
        let (project, forge) = (Project::with(&play("a", "", HELLO)), Forge::start(kind));
        project.config("gate: {approvals: 2}");
        forge.merge("aaaaaaa1", "mmmmmmm");
        let push = || {
            project
                .playgate("ci")
                .ci(&kind.push("main").commit("mmmmmmm", 2).on(&forge))
                .env("PLAYGATE_FORGE_TIMEOUT", "12s")
        };
        // Neither the author nor a stranger counts, nor an approval that was taken back.
        let (yes, void) = ("APPROVED", kind.pick("author", "stranger"));
        forge.state().reviews =
            vec![("one", yes), ("one", "COMMENTED"), (void, yes), ("two", yes), ("two", "DISMISSED")];
        push().exits(1).says("had 1 approval, and needs 2").never_says("PLAY [");
        has(&forge.comments()[0], "Not applied: blocked by `gate.approvals`");

        // Nor does one of an older commit.
        forge.state().reviews.push(("two", yes));
        forge.state().early_reviewers.push("two");
        push().exits(1).says("had 1 approval, and needs 2");
        forge.state().early_reviewers.clear();
        forge.fail("GET", kind.pick("approvals", "reviews"), Fault::Status(403), 1);
        push().exits(1).says("could not be asked for the approvals");
        // Just after the merge, GitHub knows of no request.
        forge.state().lag = 2;
        assert_eq!(push().exits(0).report()["run"]["approved_by"], json!(["one", "two"]));

        forge.state().merge_commit = "another".into();
        push().exits(1).says("came from no merged request");
        project.playgate("apply").ci(&kind.push("main")).exits(1).says("could not be asked");
        project.playgate("ci").ci(&kind.by_hand()).exits(0).is("passed");
    }
}
