//! Secrets that are missing, withheld or encrypted.

use crate::support::*;

#[test]
fn age_files_go_both_ways_with_the_age_command() {
    let project = Project::empty();
    project
        .write("plain", "two\nlines é\n")
        .playgate("secret keygen -o identity")
        .exits(0)
        .says("Public key: age1");
    project.playgate("secret keygen -o identity").exits(2).says("exists");
    let recipient = output(project.tool("age-keygen").args(["-y", "identity"]));
    for armour in [&["-a"][..], &[]] {
        project
            .playgate(&format!("secret encrypt plain -o ours -r {recipient} {}", armour.join("")))
            .exits(0);
        assert_eq!(output(project.tool("age").args(["-d", "-i", "identity", "ours"])), "two\nlines é\n");
        output(project.tool("age").args(armour).args(["-r", recipient.trim(), "-o", "theirs", "plain"]));
        assert_eq!(project.playgate("secret decrypt theirs -i identity").exits(0).log, "two\nlines é\n");
    }
    project.playgate("secret decrypt plain -i identity").exits(3).says("is damaged or is no age file");
    project
        .playgate("secret decrypt theirs")
        .env("PLAYGATE_AGE_KEY", recipient)
        .exits(3)
        .says("not the `age1…` recipient");
}

#[test]
fn a_missing_secret_stops_the_run_before_its_first_playbook() {
    let project = Project::with(&play("a", "", HELLO));
    project.config("playbooks:\n  one: {path: site.yml, converge: true}\n  two: {path: site.yml, converge: true, secret_vars: {x: {env: DB}}}");
    project
        .playgate("apply")
        .exits(3)
        .says("the secret variable `x` needs the variable `DB`")
        .never_says("PLAY [");
}

#[test]
fn diffs_are_withheld_in_a_public_repository_unless_asked_for() {
    let project = Project::with(&play("a", "", "- copy: {content: internal detail, dest: '{{ w }}/f'}"));
    let plan = || project.playgate("ci").ci(&Kind::Gitlab.request().public()).exits(0);
    let outcome = plan();
    lacks(&format!("{}{:?}", outcome.log, tree(&outcome.out)), "internal detail");
    has(&outcome.comment(), "because the repository is public");
    project.config("report: {diffs: true}");
    has(&plan().comment(), "+internal detail");
}

#[test]
fn a_repository_that_is_not_known_to_be_private_gets_no_diffs() {
    let (project, forge) = (Project::with(&play("a", "", WRITE)), Forge::start(Kind::Github));
    let mut schedule = Kind::Github.schedule().on(&forge);
    schedule.payload = serde_json::json!({});
    for (answer, is_shown) in [(None, false), (Some(false), false), (Some(true), true)] {
        answer.iter().for_each(|private| _ = forge.set("repos/o/r", serde_json::json!({"private": private})));
        project.playgate("ci").ci(&schedule).exits(4);
        assert_eq!(forge.issues()[0].body.contains("+one"), is_shown);
    }
}

#[test]
fn a_post_quantum_age_key_works_like_any_other() {
    use age::secrecy::ExposeSecret;
    let (project, identity) = (Project::empty(), age::pq::Identity::generate());
    project
        .write("plain", "kept")
        .playgate(&format!("secret encrypt plain -o sealed -r {}", identity.to_public()))
        .exits(0);
    project
        .playgate("secret decrypt sealed")
        .env("PLAYGATE_AGE_KEY", identity.to_string().expose_secret())
        .exits(0)
        .says("kept");
}
