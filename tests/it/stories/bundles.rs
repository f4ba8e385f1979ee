//! Packing a project, and running what was packed.

use crate::support::*;
use serde_json::Value;
use sha2::{Digest, Sha256};

#[test]
fn the_example_is_packed_the_same_each_time_with_its_requirements() {
    let project = Project::copy_of("examples/bundle");
    let collection = "namespace: acme\nname: tools\nversion: 1.0.0\nreadme: README.md\nauthors: [acme]";
    project.write("vendor/galaxy.yml", collection).write("vendor/README.md", "");
    project.write("vendor/roles/extra/tasks/main.yml", "- debug: {msg: the requirement ran}");
    project.write("app/requirements.yml", "collections: [{source: ../vendor, type: dir}]");
    project.edit("app/site.yml", "[app]", "[app, acme.tools.extra]").commit();
    project.write("app/untracked.key", "planted");

    let pack = |name: &str| project.playgate(&format!("bundle -C app -o ../{name}")).exits(0);
    let digest = pack("app.tar.gz")
        .says("git does not track them: `untracked.key`")
        .log
        .lines()
        .last()
        .unwrap()
        .to_owned();
    assert_eq!(
        digest,
        format!("{:x}", Sha256::digest(std::fs::read(project.dir.join("app.tar.gz")).unwrap()))
    );
    let zipped = pack("app.zip").log;
    output(
        project
            .tool("sh")
            .args(["-c", "touch -d 2001-01-01 app/site.yml; chmod 600 app/site.yml; rm -r app/.playgate"]),
    );
    pack("again.tar.gz").says(&digest);
    assert_eq!(pack("again.zip").log, zipped);
    lacks(&output(project.tool("tar").args(["-tzf", "app.tar.gz"])), "untracked");

    project.write("vendor/roles/extra/tasks/main.yml", "- debug: {msg: the edited requirement ran}");
    project
        .write("app/ansible.cfg", "[defaults]\nvault_password_file = ./vault")
        .write("app/vault", "x")
        .write("app/token", "x");
    project
        .write("app/playgate.yml", "environments: {a: {}, b: {vault_password: {file: token}}}")
        .git(&["add", "app"]);
    pack("app.tar.gz");
    let names = output(project.tool("tar").args(["-tzf", "app.tar.gz"]));
    assert!(!names.lines().any(|name| ["vault", "token"].contains(&name)), "{names}");
    project.write("app/ansible.cfg", "");
    let digest = pack("app.tar.gz").log.lines().last().unwrap().to_owned();

    output(project.tool("rm").args(["-r", "app", "vendor"]));
    let outcome = project.playgate("apply").exits(0);
    outcome.hosts("app1=changed").never_says("Install requirements");
    has(&outcome.file("ansible.log"), "the edited requirement ran");
    assert_eq!(outcome.report()["playbooks"][0]["bundle"]["sha256"], digest);
    assert_eq!(project.read("state/index.html"), "<h1>Version 1</h1>\n");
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
