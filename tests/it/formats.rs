//! What users stored with a release must open in every later one. Never edit a fixture: add one.

use serde_json::Value;

use crate::support::*;

/// Every field of `old` is in `new`, with the same value.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(name, value)| keeps(value, &new[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn the_committed_schemas_are_current() {
    for name in ["config", "report"] {
        let file = format!("schemas/{name}.schema.json");
        let current = Project::empty().playgate(&format!("schema {name}")).exits(0).log;
        assert!(
            std::fs::read_to_string(source(&file)).unwrap() == current,
            "run `cargo run -- schema {name} > {file}`"
        );
    }
}

#[test]
fn completions_know_the_commands() {
    Project::empty().playgate("completions bash").exits(0).says("--detailed-exitcode");
}

#[test]
fn a_version_1_config_and_age_file_open() {
    let project = Project::copy_of("tests/fixtures/v1");
    project.playgate("explain --config every-key.yml").exits(0).says("Environment  staging");
    assert_eq!(
        project.playgate("secret decrypt value.age -i identity.txt").exits(0).log,
        "stored with version 1\n"
    );
}

#[test]
fn a_version_1_report_opens_whole_and_is_published() {
    let (project, forge) = (Project::copy_of("tests/fixtures/v1"), Forge::start(Kind::Github));
    let outcome = project.playgate("report report.json").ci(&Kind::Github.request().on(&forge)).exits(1);
    assert!(keeps(&serde_json::from_str(&project.read("report.json")).unwrap(), &outcome.report()));
    has(&forge.comments()[0], "1 host unreachable, 2 would change");

    project
        .write("future.json", r#"{"schema": 2}"#)
        .playgate("report future.json")
        .exits(2)
        .says("Upgrade playgate");
    project
        .write("cut.json", &project.read("report.json")[..300])
        .playgate("report cut.json")
        .exits(2)
        .says("cut.json is not a playgate report")
        .says("line ");
}

#[test]
fn a_version_1_comment_is_still_ours_and_its_digest_still_matches() {
    let (project, forge) = (Project::copy_of("tests/fixtures/v1"), Forge::start(Kind::Github));
    forge.state().posts.push(Post {
        id: 1,
        author: BOT,
        body: project.read("comment.md"),
        ..Post::default()
    });
    forge.merge("aaaaaaa1", "mmmmmmm");
    project
        .playgate("ci --limit web")
        .ci(&Kind::Github.push("main").commit("mmmmmmm", 2).on(&forge))
        .exits(0)
        .says("2 hosts changed, as planned");
    forge.state().request_head = "bbbbbbb2".into();
    project
        .playgate("ci")
        .ci(&Kind::Github.request().commit("bbbbbbb2", 3).on(&forge))
        .exits(1)
        .says("comment: updated");
}

#[test]
fn a_version_1_bundle_runs_and_its_marker_joins_the_history() {
    let project = Project::copy_of("tests/fixtures/v1");
    project.playgate("explain --config rollout-keys.yml --env staging").exits(0).says("Environment  staging");
    let stored: Value = serde_json::from_str(&project.read("markers/app.json")).unwrap();
    let settings = "groups: web, release_marker: true, release_marker_dir: '{{ inventory_dir }}/markers'";
    project.config(&format!(
        "playbooks:\n  app: {{path: site.yml, converge: true, bundle: {{path: bundle.tar.gz}}, {settings}}}"
    ));
    project
        .playgate("status --limit a")
        .exits(0)
        .says("a (1)  2.0 (bundle 2222222), applied 2026-12-02 10:00 UTC by deployer");
    project.playgate("apply --limit a").exits(0).says("packed with format 1");
    let history = &serde_json::from_str::<Value>(&project.read("markers/app.json")).unwrap()["history"];
    assert_eq!([&history[0], &history[1]], [&stored["current"], &stored["history"][0]]);

    let report =
        project.playgate("report rollout-report.json").exits(1).says("halted at wave 1 of 2").report();
    assert!(keeps(&serde_json::from_str(&project.read("rollout-report.json")).unwrap(), &report));
}
