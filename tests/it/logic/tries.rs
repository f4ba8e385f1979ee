//! Who may try which commit where, and what a try holds.

use crate::support::*;

const CONFIG: &str = "
environments:
  staging: {inventory: stage.ini, allow_try: true, vars: {from: main}}
  live: {inventory: live.ini, branch: main}
  vault: {inventory: live.ini, ssh: {credentials: VAULT}}
  filed: {inventory: live.ini, ssh: {key: {file: runner.key}}}
";

/// The default branch is checked out, and request 7 has a commit.
struct Stage {
    kind: Kind,
    project: Project,
    forge: Forge,
    main: String,
    head: String,
}

fn task(name: &str, verdict: &str) -> String {
    play("all", "", &format!("- {{name: {name}, debug: {{msg: '{{{{ from | default(0) }}}}'}}, {verdict}}}"))
}

impl Stage {
    fn new(kind: Kind, settings: &str) -> Self {
        let project = Project::empty();
        project
            .write("stage.ini", "s1\ns2")
            .write("live.ini", "l1")
            .write("playgate.yml", format!("{settings}{CONFIG}"));
        let main = project.write("site.yml", task("released", "changed_when: false")).commit();
        project.git(&["branch", "topic"]);
        let mut stage = Self { kind, project, forge: Forge::start(kind), head: String::new(), main };
        stage.forge.state().branch_head = stage.main.clone();
        stage.push(|project| {
            _ = project.write("site.yml", task("proposed", "changed_when: not ansible_check_mode"))
        });
        stage
    }

    fn push(&mut self, change: impl FnOnce(&Project)) {
        self.project.git(&["checkout", "-q", "topic"]);
        change(&self.project);
        self.head = self.project.commit();
        self.project.git(&["checkout", "-q", "main"]);
        self.forge.state().request_head = self.head.clone();
    }

    #[track_caller]
    fn plan(&self, number: u64, code: i32) -> Outcome {
        self.project.git(&["checkout", "-q", "topic"]);
        let ci = self.kind.request().number(number).commit(&self.head, 1).on(&self.forge);
        let outcome = self.project.playgate("ci").ci(&ci).exits(code);
        self.project.git(&["checkout", "-q", "main"]);
        outcome
    }

    fn job(&self, line: &str, ci: Ci) -> Run {
        let order = 10 + self.forge.state().requests.len() as u64;
        self.project.playgate(line).ci(&ci.commit(&self.main, order).on(&self.forge))
    }

    fn ask(&self, number: u64, verb: &str, words: &str) -> Run {
        self.job("try", self.kind.command(number, verb, words))
    }

    fn comment(&self, kind: &str) -> String {
        self.forge.comments().into_iter().rfind(|body| body.contains(&format!(" kind={kind} "))).unwrap()
    }

    fn holds(&self) -> Vec<String> {
        self.forge
            .issues()
            .into_iter()
            .filter(|issue| !issue.closed)
            .filter_map(|issue| issue.title)
            .collect()
    }
}

#[test]
fn each_refusal_says_why_on_the_request_and_runs_nothing() {
    for kind in Kind::BOTH {
        let mut stage = Stage::new(kind, "");
        let refused = |stage: &Stage, run: Run, code, why: &str| {
            let outcome = run.exits(code);
            assert_eq!(outcome.says(why).report()["playbooks"], serde_json::json!([]));
            assert!(stage.forge.comments().iter().any(|body| body.contains(why)), "{why} was not posted");
            assert_eq!(stage.holds(), [""; 0]);
        };
        let asked = || kind.command(7, "try", "");
        refused(&stage, stage.ask(7, "try", ""), 3, "has no plan");
        stage.plan(7, 0);
        refused(
            &stage,
            stage.job("try", asked().by("stranger")),
            3,
            "`stranger` may not write to this repository",
        );
        refused(&stage, stage.ask(7, "try", "live"), 3, "`live` has no `allow_try: true`");
        refused(&stage, stage.job("try --env live", asked()), 3, "`live` has no `allow_try: true`");
        refused(&stage, stage.ask(7, "try", "0123abc"), 3, "not the one that was named");
        refused(&stage, stage.ask(7, "try", "$(touch x)"), 2, "[ENVIRONMENT] [COMMIT]");
        let early = asked().asked_at("2030-01-01T09:59:59Z");
        refused(
            &stage,
            stage.job("try", early),
            3,
            "is not known to have been there when this was asked for",
        );
        let queued = asked().asked_at("2030-01-01T09:59:59Z").set("CI_JOB_MANUAL", "true");
        stage
            .job("try", queued.set("CI_JOB_STARTED_AT", "2030-01-01T11:00:00Z"))
            .exits(3)
            .says("name the commit");
        stage.forge.state().branch_head = "newer".into();
        refused(&stage, stage.ask(7, "try", ""), 3, "is no longer the head of `main`");
        stage.forge.state().branch_head = stage.main.clone();
        let branch = asked().set("CI_COMMIT_BRANCH", "topic").set("GITHUB_REF", "refs/heads/topic");
        refused(&stage, stage.job("try", branch), 3, "only in a job of the default branch");
        refused(&stage, stage.job("try 7", kind.schedule()), 3, "a person must ask for this");
        let greedy = stage.ask(7, "try", "").env("VAULT_SSH_KEY", "a key of another environment");
        refused(&stage, greedy, 3, "this job can read `VAULT_SSH_KEY`");

        stage.project.write("runner.key", "a key of another environment");
        refused(&stage, stage.ask(7, "try", ""), 3, "this job can read `runner.key`");
        std::fs::remove_file(stage.project.dir.join("runner.key")).unwrap();

        stage.forge.state().is_from_fork = true;
        refused(&stage, stage.ask(7, "try", ""), 3, "comes from a fork");
        stage.forge.state().is_from_fork = false;
        for end in ["closed", "merged"] {
            stage.forge.state().request_end = Some(end);
            refused(&stage, stage.ask(7, "try", ""), 3, "request 7 is not open");
        }
        stage.forge.state().request_end = None;
        stage.forge.fail("GET", kind.pick("members/all", "permission"), Fault::Status(403), 1);
        refused(&stage, stage.ask(7, "try", ""), 3, "the forge could not be asked");

        // Anyone can write a comment that looks like a plan.
        stage
            .forge
            .state()
            .posts
            .iter_mut()
            .filter(|post| post.body.contains("kind=plan"))
            .for_each(|post| post.author = 2);
        refused(&stage, stage.ask(7, "try", ""), 3, "has no plan");
        stage.plan(7, 0);
        stage.push(|project| _ = project.write("pushed after the plan", ""));
        stage.ask(7, "try", "").exits(3).says("has no plan");
    }
    Stage::new(Kind::Github, "").project.playgate("try 7").exits(2).says("use `playgate apply --env NAME`");
}

#[test]
fn only_the_playbooks_come_from_the_request() {
    let mut stage = Stage::new(Kind::Github, "");
    stage.push(|project| {
        project.edit(
            "playgate.yml",
            "stage.ini, allow_try: true, vars: {from: main}",
            "live.ini, allow_try: true, vars: {from: topic}",
        );
        project.write("stage.ini", "s1\ns2 ansible_host=live.example.test\nl1");
    });
    stage.plan(7, 0);
    let outcome = stage.ask(7, "try", &stage.head[..8]).exits(0);
    outcome.hosts("s1=changed").says("TASK [proposed]").says(r#""msg": "main""#).says("and is left alone");
    assert_eq!(outcome.report()["run"]["commit"], stage.head);
    has(&stage.comment("try"), "1 host changed, settled");

    stage.push(|project| _ = project.write("stage.ini", "l1"));
    stage.plan(7, 0);
    stage.ask(7, "try", "").exits(3).says("Merge the change to the inventory by itself first");
}

#[test]
fn an_environment_is_held_until_a_command_a_merge_a_close_or_the_expiry() {
    for kind in Kind::BOTH {
        let stage = Stage::new(kind, "");
        let (held, sweep) =
            (["staging is held for request 7"], || stage.job("try", kind.schedule()).exits(0));
        let put_back = |outcome: Outcome| {
            outcome.says("TASK [released]").says("has the default branch again, and is free");
            assert_eq!(stage.holds(), [""; 0]);
        };
        let hold = || {
            stage.forge.state().request_end = None;
            stage.ask(7, "try", "staging").exits(0);
            assert_eq!(stage.holds(), held);
        };
        stage.plan(7, 0);
        stage.plan(8, 0);
        sweep().is("skipped").says("`staging` is not held");
        hold();
        hold();
        stage.ask(8, "try", "").exits(3).says("`staging` is held for request 7 by `ada`").never_says("TASK");
        stage.job("ci --env staging", kind.schedule()).exits(0).is("skipped").says("held for request 7");
        stage.job("apply --env staging --limit all", kind.by_hand()).exits(0);
        assert_eq!(stage.holds(), held);
        stage.job("apply --env staging", kind.by_hand()).exits(0).says("has undone the try of request 7");
        has(stage.forge.comments().last().unwrap(), "`staging` no longer runs this request");
        sweep().says("`staging` is not held");
        hold();
        assert_eq!(
            stage.job("try --due --env staging", kind.schedule()).exits(0).report()["mode"],
            serde_json::Value::Null
        );
        sweep().is("skipped");
        stage.job("try", kind.command(7, "free", "").by("stranger")).exits(3);
        assert_eq!(stage.holds(), held);
        put_back(stage.ask(7, "free", "").exits(0));

        hold();
        stage.forge.state().request_end = Some("closed");
        let (writes, due) =
            (stage.forge.writes(), stage.job("try --due --env staging", kind.schedule()).exits(0));
        assert_eq!(
            (&due.never_says("TASK").report()["mode"], stage.forge.writes()),
            (&"apply".into(), writes)
        );
        stage.forge.state().branch_head = "newer".into();
        sweep().is("skipped").says("A later job frees `staging`");
        stage.ask(7, "free", "").exits(3).says("no longer the head").never_says("TASK");
        stage.forge.state().branch_head = stage.main.clone();
        let mut closed = kind.event("push", "pull_request_target", "main").commit(&stage.main, 90);
        closed.payload["pull_request"]["head"]["sha"] = stage.head.clone().into();
        let outcome = stage.project.playgate("try").ci(&closed.on(&stage.forge)).exits(0);
        assert_eq!(outcome.report()["run"]["commit"], stage.main);
        put_back(outcome);

        hold();
        stage.forge.state().request_end = Some("merged");
        sweep().is("skipped").says("request 7 was merged").never_says("TASK");
        assert_eq!(stage.holds(), [""; 0]);

        hold();
        stage
            .forge
            .state()
            .posts
            .iter_mut()
            .for_each(|post| post.body = post.body.replace(r#""until":"2"#, r#""until":"1"#));
        put_back(sweep());
    }
}

#[test]
fn a_stored_hold_is_read_and_one_that_someone_else_wrote_is_not() {
    let stage = Stage::new(Kind::Gitlab, "");
    let body = std::fs::read_to_string(source("tests/fixtures/hold-v1.md")).unwrap();
    stage.forge.state().posts.push(Post {
        id: 1,
        author: 2,
        body,
        title: Some("held".into()),
        ..Post::default()
    });
    stage.job("status", Kind::Gitlab.by_hand()).exits(0).says("`staging` is free.");
    stage.forge.state().posts[0].author = BOT;
    let status = stage.job("status", Kind::Gitlab.by_hand()).exits(0);
    status.says("`staging` is held for request 7 by `ada`, until 2999-01-02 03:04 UTC, at `0123abc`.");
}

#[test]
fn a_required_try_is_of_the_last_commit_and_without_a_failure() {
    for kind in Kind::BOTH {
        let mut stage = Stage::new(kind, "gate: {require_try: staging}");
        has(&stage.plan(7, 1).comment(), "has not been tried in `staging`");
        stage.ask(7, "try", "").exits(0).says("Run the request's plan job again");
        stage.plan(7, 0);

        // It fails in staging alone. A merge that gets past the plan is stopped at the apply.
        stage.push(|project| _ = project.write("site.yml", task("broken", "failed_when: from is defined")));
        stage.plan(7, 1).says("has not been tried");
        stage.ask(7, "try", "").exits(1);
        stage.plan(7, 1).says("did not pass whole");
        stage.forge.merge(&stage.head, &stage.main);
        stage.job("ci", kind.push("main")).exits(1).says("did not pass whole").never_says("TASK");
    }
}

#[test]
fn a_change_that_never_settles_is_said_and_fails_nothing() {
    let mut stage = Stage::new(Kind::Gitlab, "");
    stage.push(|project| _ = project.write("site.yml", task("restless", "changed_when: true")));
    stage.plan(7, 0);
    stage.ask(7, "try", "").exits(0);
    has(&stage.comment("try"), "2 hosts changed, not settled");

    // The manual job of an older pipeline has the last word, since it has the last commit.
    stage.push(|project| _ = project.write("site.yml", task("calm", "changed_when: false")));
    stage.plan(7, 0);
    let older = stage.kind.command(7, "try", "").commit(&stage.main, 2).on(&stage.forge);
    stage.project.playgate("try").ci(&older).exits(0);
    has(&stage.comment("try"), &format!("commit={}", stage.head));
}

#[test]
fn a_config_cannot_lend_a_try_the_key_of_another_environment() {
    let project = Project::with(&play("a", "", HELLO));
    for (config, why) in [
        ("allow_try: true", "Move it under `environments`"),
        (
            "ssh: {credentials: K}\nenvironments: {staging: {allow_try: true}, live: {}}",
            "`staging` has the key of `live`",
        ),
        (
            "ssh: {key: {file: id}}\nenvironments: {staging: {allow_try: true}, live: {}}",
            "`staging` has the key of `live`",
        ),
        (
            "gate: {require_try: live}\nenvironments: {live: {}}",
            "no environment `live` has `allow_try: true`",
        ),
    ] {
        project.config(config).playgate("validate").exits(2).says(why);
    }
}
