//! Forges as they really behave. Most runs here skip for want of a key, which still comments.

use crate::support::*;
use serde_json::json;

fn project() -> Project {
    let project = Project::with("");
    project.config("ssh: {credentials: K}");
    project
}

fn plan(project: &Project, ci: &Ci) -> Run {
    project.playgate("ci").ci(ci).env("PATH", "/nonexistent").env("PLAYGATE_FORGE_TIMEOUT", "12s")
}

fn on_both(test: impl Fn(Kind, &Forge, &dyn Fn(&str, u64) -> Outcome)) {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        test(kind, &forge, &|sha, pipeline| {
            plan(&project, &kind.request().commit(sha, pipeline).on(&forge)).exits(0)
        });
    }
}

#[track_caller]
fn assert_one_comment_about(forge: &Forge, sha: &str) {
    assert_eq!(forge.comments().len(), 1, "{:?}", forge.state().requests);
    has(&forge.comments()[0], &format!("<sub>`{sha}`"));
}

#[test]
fn our_comment_is_found_on_any_page_and_a_copy_of_its_marker_is_not() {
    on_both(|kind, forge, push| {
        forge.state().app = "our-app[bot]".into();
        push("1111111", 1).says("comment: created");
        let ours = forge.state().posts.remove(0);
        let others = |ids: std::ops::Range<u64>| {
            ids.map(|id| Post {
                id,
                author: 2,
                unreadable: kind == Kind::Gitlab && id > 20_010,
                ..ours.clone()
            })
        };
        let quoting = Post { id: 30_000, body: format!("I quote:\n{}", ours.body), ..ours.clone() };
        forge.state().posts =
            others(0..250).chain([ours.clone()]).chain(others(20_000..20_250)).chain([quoting]).collect();
        push("2222222", 2).says("comment: updated");
        let edited: Vec<u64> = forge
            .state()
            .posts
            .iter()
            .filter(|post| post.body.contains("2222222"))
            .map(|post| post.id)
            .collect();
        assert_eq!(edited, [ours.id]);
    });
}

#[test]
fn the_same_body_is_not_sent_again() {
    on_both(|_, forge, push| {
        push("1111111", 1);
        push("1111111", 1).says("already up to date");
        assert_eq!(forge.writes(), 1);
    });
}

#[test]
fn rate_limits_and_server_errors_are_waited_out() {
    on_both(|kind, forge, push| {
        forge.fail("GET", "/7/", Fault::Status(503), 2);
        forge.fail("POST", "/7/", Fault::RateLimit { status: 429, seconds: 1 }, 1);
        push("1111111", 1);
        forge.fail("P", "/", Fault::RateLimit { status: kind.pick(429, 403), seconds: 1 }, 2);
        push("2222222", 2);
        assert_one_comment_about(forge, "2222222");
        forge.fail("GET", "/7/", Fault::RateLimit { status: 429, seconds: 3600 }, 1);
        push("3333333", 3).says("rate limited for longer than playgate waits").never_says("scope");
    });
}

#[test]
fn a_lost_reply_makes_no_duplicate_and_a_failed_create_is_repeated() {
    for fault in [Fault::LostReply, Fault::Status(500)] {
        on_both(|_, forge, push| {
            forge.fail("POST", "/7/", fault.clone(), 1);
            push("1111111", 1).says("comment: created");
            assert_one_comment_about(forge, "1111111");
        });
    }
}

#[test]
fn a_comment_deleted_under_us_is_made_again() {
    on_both(|kind, forge, push| {
        push("1111111", 1);
        forge.fail(kind.pick("PUT", "PATCH"), "/", Fault::Deleted, 1);
        push("2222222", 2).says("comment: created");
        assert_one_comment_about(forge, "2222222");
    });
}

#[test]
fn a_slow_old_job_leaves_a_newer_comment_alone() {
    on_both(|_, forge, push| {
        push("2222222", 2);
        push("1111111", 1).says("left alone");
        // Run again in a newer pipeline, it is still not the head.
        forge.state().request_head = "2222222".into();
        push("1111111", 3).says("left alone");
        assert_one_comment_about(forge, "2222222");
        // After a force push back to it, it is.
        forge.state().request_head = "1111111".into();
        push("1111111", 1);
        assert_one_comment_about(forge, "1111111");
    });
}

#[test]
fn a_token_that_cannot_write_is_a_warning_that_names_it() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        let (ci, need) = (kind.request().on(&forge), kind.pick("`api` scope", "`pull-requests: write`"));
        let variable = kind.pick("GITLAB_TOKEN", "GITHUB_TOKEN");
        plan(&project, &ci)
            .without(variable)
            .env("CI_JOB_TOKEN", "job")
            .exits(0)
            .says("`PLAYGATE_TOKEN` or")
            .says(need);
        plan(&project, &ci).env("PLAYGATE_TOKEN", "two\nlines").exits(0).says("`PLAYGATE_TOKEN` must be");
        forge.fail("POST", "/7/", Fault::Status(403), 9);
        plan(&project, &ci)
            .exits(0)
            .is("skipped")
            .says("warning: could not post the comment: HTTP 403")
            .says(variable)
            .says(need)
            .never_says(TOKEN);
    }
}

#[test]
fn a_dead_forge_is_given_up_on() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        forge.fail("", "/", Fault::Silence, 99);
        for ci in [
            kind.request().on(&forge),
            kind.request().api("http://127.0.0.1:1"),
            kind.request().api("not a url"),
        ] {
            plan(&project, &ci)
                .env("PLAYGATE_FORGE_TIMEOUT", "1s")
                .exits(0)
                .is("skipped")
                .says("could not post the comment");
        }
    }
}

#[test]
fn nothing_is_posted_from_a_fork_or_with_no_comment() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        plan(&project, &kind.request().forked().on(&forge)).exits(0);
        plan(&project, &kind.request().on(&forge)).arg("--no-comment").exits(0);
        assert_eq!(forge.state().requests, []);
    }
}

#[test]
fn jobs_keep_their_comments_apart_and_a_config_error_replaces_the_last_plan() {
    let (project, forge) = (project(), Forge::start(Kind::Github));
    let ci = Kind::Github.request().on(&forge);
    for run in [plan(&project, &ci.clone().job("a")), plan(&project, &ci.clone().job("b"))] {
        run.exits(0);
    }
    for flag in ["--limit=a", "--comment-key=matrix"] {
        plan(&project, &ci.clone().job("a")).arg(flag).exits(0);
    }
    project.config("shh: {}");
    plan(&project, &ci.job("a")).exits(2);
    assert_eq!(forge.comments().len(), 4);
    has(&forge.comments()[0], "unknown key `shh`");
}

#[test]
fn a_proxy_is_used() {
    for kind in Kind::BOTH {
        let (project, forge) = (project(), Forge::start(kind));
        plan(&project, &kind.request().api("http://127.0.0.1:1/sub"))
            .env("HTTP_PROXY", forge.url.trim_end_matches("/sub"))
            .exits(0);
        assert_one_comment_about(&forge, "aaaaaaa");
    }
}

#[test]
fn a_private_ca_is_trusted_once_it_is_named() {
    let project = project();
    let certificate = |args: &str| {
        output(
            project
                .tool("openssl")
                .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(' '))
                .args(args.split(' ')),
        )
    };
    certificate("-subj /CN=ca -keyout ca.key -out ca.pem");
    certificate(
        "-subj /CN=forge -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    for kind in Kind::BOTH {
        let forge = Forge::start(kind);
        let mut front = project.tool("python3");
        front
            .arg(source("tests/it/support/tls_front.py"))
            .arg(&forge.url)
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped());
        let mut front = front.spawn().unwrap();
        let port = std::io::BufRead::lines(std::io::BufReader::new(front.stdout.take().unwrap()))
            .next()
            .unwrap()
            .unwrap();
        let ci = kind.request().api(&format!("https://127.0.0.1:{port}/sub"));
        plan(&project, &ci).exits(0).says("for a private CA, name its file in `SSL_CERT_FILE`");
        plan(&project, &ci)
            .env(kind.pick("CI_SERVER_TLS_CA_FILE", "SSL_CERT_FILE"), project.dir.join("ca.pem"))
            .exits(0);
        assert_one_comment_about(&forge, "aaaaaaa");
        front.wait().unwrap();
    }
}

#[test]
fn a_token_that_can_do_more_than_comment_is_warned_of_once_for_each_request() {
    let (project, forge) = (project(), Forge::start(Kind::Gitlab));
    forge.set(
        "projects/42",
        json!({"id": 42, "permissions": {"project_access": null, "group_access": {"access_level": 40}}}),
    );
    forge.set("v4/projects", json!([{"id": 42}, {"id": 43}]));
    let push =
        |sha, pipeline| plan(&project, &Kind::Gitlab.request().commit(sha, pipeline).on(&forge)).exits(0);
    push("1111111", 1).says("the token has the Maintainer role and reaches other projects");
    push("2222222", 2).never_says("the token has");
}

#[test]
fn the_comment_links_to_the_report_itself() {
    let (project, forge) = (project(), Forge::start(Kind::Gitlab));
    plan(&project, &Kind::Gitlab.request().on(&forge)).env("CI_PROJECT_DIR", &project.dir).exits(0);
    has(&forge.comments()[0], "(https://forge.test/o/r/-/jobs/1/artifacts/file/playgate-out/report.html)");

    let forge = Forge::start(Kind::Github);
    let (ci, url) = (Kind::Github.request().on(&forge), "https://forge.test/o/r/actions/runs/1/artifacts/5");
    let link = || project.playgate("link").arg(url).ci(&ci).exits(0);
    plan(&project, &ci).arg("--no-comment").exits(0);
    link().says("comment: this run has none");
    plan(&project, &ci).exits(0);
    link().says("comment: linked");
    assert_one_comment_about(&forge, "aaaaaaa");
    has(&forge.comments()[0], &format!("[full report]({url})"));
    project.playgate("link javascript:x").ci(&ci).exits(2);
}
