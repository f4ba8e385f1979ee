//! What users stored with a release must open in every later one. Never edit a fixture: add one.

use crate::support::*;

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
fn a_report_that_does_not_fit_is_absent_not_half_written() {
    let project = Project::with("");
    project.config("ssh: {credentials: K}").playgate("plan").exits(0).is("skipped");
    let mut limited = project.tool("sh");
    has(
        &output(limited.args(["-c", "ulimit -f 8; exec \"$0\" plan", env!("CARGO_BIN_EXE_playgate")])),
        "could not write",
    );
    let names: Vec<_> = tree(&project.dir.join("playgate-out"))
        .into_iter()
        .map(|(path, _)| path.file_name().unwrap().to_owned())
        .collect();
    assert_eq!(
        names,
        [
            "accepted-host-keys.txt",
            "ansible.log",
            "comment.md",
            "earlier-report.json",
            "junit.xml",
            "outputs.env",
            "report.json",
            "unfinished-hosts.txt"
        ]
    );
}

#[test]
fn input_past_a_limit_is_refused_unread() {
    let project = Project::empty();
    std::fs::File::create(project.dir.join("huge.json")).unwrap().set_len(1 << 40).unwrap();
    project.playgate("report huge.json").exits(2).says("larger than 256 MiB");
    let environments = String::from_iter((0..1001).map(|n| format!("  e{n}: {{}}\n")));
    project
        .config(&format!("environments:\n{environments}"))
        .playgate("plan")
        .exits(2)
        .says("more than 1000 environments");
}

#[test]
fn below_the_limits_memory_follows_the_input() {
    let project = Project::copy_of("tests/fixtures/v1");
    let within_400_mb = |line: &str, code| {
        let mut shell = project.tool("sh");
        shell.args(["-c", &format!("ulimit -d 400000; exec $0 {line}"), env!("CARGO_BIN_EXE_playgate")]);
        Run::new(shell, project.dir.join("playgate-out"), project.outside("log")).exits(code)
    };
    let mut report: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    let changes = &mut report["playbooks"][0]["changes"];
    *changes = vec![changes[0].clone(); 25_000].into();
    project.write("many.json", report.to_string());
    has(&within_400_mb("report many.json", 1).comment(), "Left out to fit this comment");

    let variables = String::from_iter((0..20_000).map(|n| format!("  v{n}: 1\n")));
    let environments = String::from_iter((0..1000).map(|n| format!("  e{n}: {{vars: {{v1: 2}}}}\n")));
    project.config(&format!("vars:\n{variables}environments:\n{environments}"));
    within_400_mb("plan --env absent", 2).says("has no environment `absent`");
}
