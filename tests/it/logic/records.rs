//! Where the record of the hosts is kept, who may write it, and what happens without one.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

const SITE: &str = "
- {name: write, copy: {content: \"{{ word }}\\n\", dest: '{{ w }}/{{ inventory_hostname }}.conf'}}
- {name: check, fail: {msg: down}, when: inventory_hostname == broken}";

fn repository(kind: Kind) -> Repository {
    let project = Project::with(&play("web", "", SITE));
    project.write("group_vars/all.yml", "word: one\nbroken: nobody");
    Repository::new(kind, project, "")
}

fn packed(text: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packer.write_all(text).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_request_skips_until_an_apply_has_left_a_record_and_trusts_no_other_job() {
    for kind in Kind::BOTH {
        let repository = repository(kind);
        let Repository { project, forge, .. } = &repository;
        repository.plan().is("skipped").says("The next apply or drift check makes one");
        repository.apply(0).says("Recorded 2 hosts");
        if kind == Kind::Github {
            has(&project.read("../GITHUB_OUTPUT"), "playgate-out/records\n");
        }

        let mut forged = forge.state().jobs[0].clone();
        forged.files[0].1 = b"from a request".into();
        let add = |change: &dyn Fn(&mut Job)| {
            let mut job = forged.clone();
            change(&mut job);
            forge.state().jobs.push(job);
        };
        add(&|job| job.branch = "feature".into());
        add(&|job| job.source = kind.pick("merge_request_event", "pull_request").into());
        add(&|job| job.source = kind.pick("trigger", "issue_comment").into());
        match kind {
            Kind::Gitlab => add(&|job| job.name = "playgate-try-staging".into()),
            Kind::Github => add(&|job| job.commit = "unmerged".into()),
        }
        forge.fail("GET", kind.pick("/artifacts/playgate-out", "/zip"), Fault::Status(502), 1);
        project.edit("group_vars/all.yml", "one", "two");
        repository.plan().is("passed").hosts("a=changed b=changed");
        has(&forge.comments()[0], "This plan comes from a record of the hosts, taken ");
        has(&forge.comments()[0], "-one\n+two");
    }
}

#[test]
fn on_gitlab_the_jobs_own_token_is_enough() {
    let repository = repository(Kind::Gitlab);
    repository.apply(0);
    let request = repository.request(Kind::Gitlab.request().set("CI_JOB_TOKEN", "the-jobs-own"));
    request.without("GITLAB_TOKEN").exits(0).is("passed").hosts("a=ok b=ok");
}

#[test]
fn a_host_that_fails_keeps_its_entry_and_a_drift_check_renews_it() {
    let mut repository = repository(Kind::Github);
    repository.apply(0);
    let commits =
        |record: Value| ["a", "b"].map(|host| record["hosts"][host]["playbooks"]["site"]["commit"].clone());
    let first = repository.main.clone();
    repository.push("group_vars/all.yml", "nobody", "b");
    repository.apply(1).hosts("a=ok b=failed");
    assert_eq!(commits(repository.newest()), [&*repository.main, &*first]);

    repository.push("group_vars/all.yml", "broken: b", "broken: no_host");
    repository.project.write("../work/b.conf", "by hand\n");
    let checked = repository.trusted(Kind::Github.schedule()).exits(4);
    repository.forge.keep("drift", "schedule", &repository.main, &checked);
    assert_eq!(commits(repository.newest()), [&*repository.main; 2]);
    assert_eq!(repository.plan().list("changes")[0]["origin"], "existing");
}

#[test]
fn a_record_that_cannot_be_read_or_stored_fails_nothing() {
    let repository = repository(Kind::Github);
    repository.project.write("playgate-out/records", "in the way");
    repository.apply(0).is("passed").says("the record of the hosts was not renewed");
    std::fs::remove_file(repository.project.dir.join("playgate-out/records")).unwrap();
    repository.forge.fail("GET", "/actions/artifacts", Fault::Status(403), 2);
    repository.apply(0).says("the earlier record of the hosts could not be read").says("Recorded 2 hosts");
    repository.plan().is("skipped").says("The job needs the permission `actions: read`");

    repository.project.settings("record: false");
    repository.plan().is("skipped").never_says("record");
    repository.apply(0).never_says("record of").never_says("Recorded");
}

#[test]
fn a_public_repository_keeps_its_record_encrypted_or_not_at_all() {
    let repository = repository(Kind::Gitlab);
    let identity = std::fs::read_to_string(source("tests/fixtures/v1/identity.txt")).unwrap();
    let apply = || repository.trusted(Kind::Gitlab.push("main").public());
    let plan = || repository.request(Kind::Gitlab.request().public());
    assert!(!apply().exits(0).says("no record of the hosts is kept").out.join("records").exists());
    plan().exits(0).is("skipped").says("`PLAYGATE_RECORD_KEY`");

    let applied = apply().env("PLAYGATE_RECORD_KEY", &identity).exits(0);
    repository.forge.keep("apply", "push", &repository.main, &applied);
    assert!(repository.forge.state().jobs[0].files[0].1.starts_with(b"age-encryption.org/"));
    plan().exits(0).is("skipped").says("the record is encrypted");
    plan().env("PLAYGATE_RECORD_KEY", &identity).exits(0).is("passed");
}

#[test]
fn a_live_plan_says_what_is_no_longer_managed() {
    let repository = repository(Kind::Gitlab);
    repository.apply(0);
    repository.project.edit("site.yml", ".conf", ".ini");
    let live = repository.request(Kind::Gitlab.request()).env("K_SSH_KEY", &repository.key).exits(0);
    assert!(live.report()["record"].is_null());
    assert!(live.report()["no_longer_managed"][0]["name"].as_str().unwrap().ends_with("/{host}.conf"));
}

#[test]
fn shards_and_a_limit_plan_their_own_hosts_and_call_no_other_unmanaged() {
    let Repository { project, key, .. } = repository(Kind::Gitlab);
    project.playgate("apply").env("K_SSH_KEY", &key).exits(0);
    for host in ["a", "b"] {
        project.playgate(&format!("record --output ../r --limit {host}")).env("K_SSH_KEY", &key).exits(0);
    }
    project.edit("group_vars/all.yml", "one", "two");
    let plan = |flags: &str| project.playgate(&format!("plan --record ../r --base HEAD {flags}")).exits(0);
    plan("--limit b").hosts("b=changed").never_says("no longer managed");
    (1..=2).for_each(|index| _ = plan(&format!("--shard {index}/2 --out ../shards/{index}")));
    let merged = project.playgate("merge ../shards").exits(0);
    merged.hosts("a=changed b=changed").says("comes from a record").never_says("no longer managed");
}

#[test]
fn the_doctor_says_whether_requests_have_a_record() {
    let repository = repository(Kind::Gitlab);
    repository.forge.set("projects/42", json!({})).set("tokens/self", json!({"scopes": ["api"]}));
    let doctor = || {
        let ci = Kind::Gitlab.request().on(&repository.forge);
        repository.project.playgate("doctor").ci(&ci).start().finish()
    };
    doctor().says("warn  Record          There is none yet");
    repository.apply(0);
    doctor().says("ok    Record          Requests are planned from a record with 2 hosts");
}

#[test]
fn a_file_that_is_no_record_is_refused_and_never_overwritten() {
    let Repository { project, key, .. } = repository(Kind::Gitlab);
    let option = br#"{"record": 1, "vaults": {}, "inventories": {}, "hosts": {"a": {"playbooks":
        {"site": {"taken": "2030-01-01T00:00:00Z", "commit": "--upload-pack=x", "answers": {}}}}}}"#;
    let cases = [
        (b"hello".to_vec(), "is not a record of the hosts"),
        (packed(b"{}")[..12].to_vec(), "is not a record of the hosts"),
        (packed(br#"{"record": 2}"#), "Upgrade playgate"),
        (packed(option), "names no commit"),
        (
            packed(br#"{"record": 1, "environment": "x", "vaults": {}, "inventories": {}, "hosts": {}}"#),
            "is the record of `x`",
        ),
    ];
    for (content, message) in cases {
        project.write("../r", &content).playgate("plan --record ../r --base HEAD").exits(2).says(message);
        project.playgate("record --output ../r").env("K_SSH_KEY", &key).exits(2).says(message);
        assert_eq!(std::fs::read(project.outside("r")).unwrap(), content);
    }
    project.playgate("plan --record ../absent --base HEAD").exits(2).says("`playgate record --output FILE`");
    project.edit("site.yml", "write", "edited");
    project.playgate("record --output ../new").env("K_SSH_KEY", &key).exits(3).says("Commit or stash");
}
