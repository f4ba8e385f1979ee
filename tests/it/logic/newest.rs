//! The hosts end at the newest merged commit, and each request of a push is checked.

use serde_json::json;

use crate::support::*;

const OLD: &str = "2222222";

fn project() -> Project {
    Project::with(&play("a", "", HELLO))
}

fn job(ci: Ci, forge: &Forge) -> Ci {
    ci.commit(OLD, 2).job("apply").on(forge)
}

fn pipelines(forge: &Forge, newer: &[(&str, &'static str)]) {
    let all = [(OLD, "running")].into_iter().chain(newer.iter().copied());
    forge.state().pipelines = Some(all.map(|(commit, status)| (commit.into(), status)).collect());
}

#[test]
fn an_old_job_never_applies_however_it_was_started() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        forge.merge("1111111", OLD);
        forge.history(kind, OLD, &[("3333333", "Newer")]);
        pipelines(&forge, &[("3333333", "success")]);
        let (push, manual) = (job(kind.push("main"), &forge), job(kind.by_hand(), &forge));
        for (line, ci) in [("ci", &push), ("apply", &push), ("ci", &manual), ("apply --limit a", &manual)] {
            let outcome = project.playgate(line).ci(ci).exits(0);
            outcome.is("skipped").says("The pipeline of `3333333` applies it").never_says("PLAY [");
        }
        has(&forge.comments()[0], "Not applied");
        // Whoever asks for this very run must not get a green job.
        project.playgate("run site").ci(&manual).exits(3).says("no longer the head");
        let tag = push.clone().set("CI_COMMIT_BRANCH", "").set("GITHUB_REF", "refs/tags/v1");
        project.playgate("apply").ci(&tag).exits(3).says("is not known to hold all of `main`");
        project.playgate("plan").ci(&push).exits(0).is("passed");

        // The comment's token has expired, and the job's own still reads the branch.
        let own = kind.pick(("CI_JOB_TOKEN", "job"), ("GITHUB_TOKEN", TOKEN));
        let expired =
            || project.playgate("ci").ci(&push).without("GITLAB_TOKEN").env("PLAYGATE_TOKEN", "expired");
        expired().env(own.0, own.1).exits(0).is("skipped");
        expired().without("GITHUB_TOKEN").exits(3).says("might undo a newer one").never_says("PLAY [");
    }
}

#[test]
fn it_skips_only_for_a_newer_pipeline_that_applies() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        let push = job(kind.push("main"), &forge);
        let run =
            |ci: &Ci, code| project.playgate("ci").ci(ci).env("PLAYGATE_FORGE_TIMEOUT", "6s").exits(code);
        forge.history(kind, OLD, &[("3333333", "Docs"), ("4444444", "Bump the version [skip ci]")]);

        pipelines(&forge, &[("4444444", "skipped")]);
        run(&push, 0).is("passed");
        pipelines(&forge, &[("3333333", "running"), ("4444444", "skipped")]);
        run(&push, 0).is("skipped").says("The pipeline of `3333333`");
        pipelines(&forge, &[("4444444", "failed")]);
        run(&push, 3).says("the pipeline of `4444444` has not applied it");

        // Where the forge will not list pipelines, the commits must say it themselves.
        forge.state().pipelines = None;
        run(&push, 3).says("no later pipeline is known to apply it");
        forge.history(kind, OLD, &[("4444444", "Bump the version [skip ci]")]);
        run(&push, 0).is("passed");
        run(&job(kind.by_hand(), &forge), 3).never_says("PLAY [");
        // A forced push has taken the job's commit off the branch.
        forge.history(kind, "1111111", &[("4444444", "Bump the version [skip ci]")]);
        run(&push, 3).never_says("PLAY [");
    }
}

#[test]
fn without_a_forge_git_says_whether_the_branch_has_moved() {
    let project = project();
    let old = project.commit();
    project.git(&["clone", "-q", "--bare", ".", "../origin"]);
    project.git(&["remote", "add", "origin", "../origin"]);
    let ci = Kind::Gitlab.push("main").commit(&old, 1);
    project.playgate("ci").ci(&ci).exits(0).is("passed");
    project.commit();
    project.git(&["push", "-q", "origin", "main"]);
    project.git(&["reset", "-q", "--hard", &old]);
    project.playgate("ci").ci(&ci).exits(0).is("skipped").says("no longer the head");
}

#[test]
fn each_request_of_one_push_is_checked_and_told() {
    for kind in Kind::BOTH {
        let (project, forge) = (Project::with(&play("a", "", WRITE)), Forge::start(kind));
        let gate = "gate: {approvals: 1, match_plan: true}";
        let plan = |number| project.playgate("ci").ci(&kind.request().number(number).on(&forge)).exits(0);
        forge.merge("aaaaaaa1", "7777777");
        forge.history(kind, "0000001", &[("8888888", "Merge 8"), ("7777777", "Merge 7")]);
        forge.state().merge_of_8 = "8888888".into();
        forge.state().reviews = vec![("one", "APPROVED")];
        forge.set("playgate.yml", json!({"content": ""}));
        let approve = |people: &[&str]| {
            let approvals = Vec::from_iter(people.iter().map(|who| json!({"user": {"username": who}})));
            let reviews = people.iter().map(|who| json!({"user": {"login": who}, "state": "APPROVED"}));
            forge.set("8/approvals", json!({"approved_by": approvals})).set("8/reviews", reviews.collect());
        };
        let push = kind.push("main").commit("7777777", 2).after("0000001").on(&forge);
        let apply = |code| project.playgate("ci").ci(&push).exits(code);

        project.config(gate);
        plan(7);
        approve(&[]);
        apply(1).says("the last commit of request 8 had 0 approvals").says("there is no reviewed plan");
        approve(&["two"]);
        project.write(
            "site.yml",
            play("a", "", &format!("{WRITE}\n{}", WRITE.replace("write", "more").replace(".conf", ".more"))),
        );
        plan(8);
        assert_eq!(apply(0).says("as planned").report()["run"]["approved_by"], json!(["one", "two"]));
        let state = forge.state();
        let told =
            state.posts.iter().filter(|post| post.body.contains("as planned")).map(|post| post.is_on_8);
        assert_eq!(Vec::from_iter(told), [false, true]);
    }
}

#[test]
fn a_job_stops_in_time_to_keep_its_report() {
    let project = project();
    let started = (jiff::Timestamp::now() - std::time::Duration::from_secs(3599)).to_string();
    let forge = Forge::start(Kind::Gitlab);
    forge.fail("GET", "/branches", Fault::Silence, 9);
    let ci = job(Kind::Gitlab.push("main"), &forge)
        .set("CI_JOB_STARTED_AT", &started)
        .set("CI_JOB_TIMEOUT", "3602");
    project.playgate("ci").ci(&ci).exits(143).is("cancelled").says("about to reach its time limit");
}
