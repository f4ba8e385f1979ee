//! Which of the job's variables reach Ansible.

use crate::support::*;

#[test]
fn needs_env_skips_like_the_key_and_is_passed_and_masked() {
    let project =
        Project::with(&play("a", "", "- debug: {msg: 'got {{ lookup(\"env\", \"CLOUD_LOGIN\") }}'}"));
    project.config("isolate: true\ngate: {fail_on_skip: apply}\nplaybooks:\n  site: {path: site.yml, converge: true, needs_env: CLOUD_LOGIN}");
    project
        .playgate("plan")
        .env("CLOUD_LOGIN", " ")
        .exits(0)
        .is("skipped")
        .says("nothing in `CLOUD_LOGIN`, which `needs_env` names");
    project.playgate("apply").exits(1).says("gate.fail_on_skip");
    project.playgate("run site").exits(3);
    project.playgate("plan").env("CLOUD_LOGIN", "planted-login").exits(0).says("got ***");
}

const SHOW_ENV: &str =
    "- copy: {content: \"{{ lookup('pipe', 'env') }}\", dest: '{{ w }}/env'}\n  no_log: true";

#[test]
fn ansible_inherits_the_environment_less_our_secrets() {
    let project = Project::with(&play("a", "", SHOW_ENV));
    project.config("pass_env: [GH_TOKEN, '*']\nsecret_vars: {x: {env: DB}}\nenvironments:\n  other: {inventory: x, ssh: {credentials: OTHER}}");
    let names = [
        "PLAIN",
        "AWS_SECRET_ACCESS_KEY",
        "GH_TOKEN",
        "DB",
        "OTHER_SSH_KEY",
        "PLAYGATE_AGE_KEY",
        "PLAYGATE_TOKEN",
        "GITLAB_TOKEN",
        "CI_JOB_TOKEN",
    ];
    names.iter().fold(project.playgate("apply"), |run, name| run.env(name, "some value")).exits(0);
    let env = project.read("../work/env");
    assert_eq!(
        names.map(|name| env.lines().any(|line| line == format!("{name}=some value"))),
        [true, true, true, false, false, false, false, false, false]
    );
}

#[test]
fn an_isolated_run_has_only_the_base_and_what_is_passed() {
    let project = Project::with(&play("a", "vars: {ansible_remote_tmp: '{{ w }}/tmp'}", SHOW_ENV));
    project
        .write("ansible.cfg", "[defaults]\nstdout_callback = absent")
        .config("isolate: true\npass_env: 'TF_*'");
    project
        .playgate("apply")
        .env("TF_VAR_a", "kept")
        .env("PLAIN", "dropped")
        .env("ANSIBLE_STDOUT_CALLBACK", "absent")
        .exits(0);
    let env = project.read("../work/env");
    has(&env, "TF_VAR_a=kept");
    has(&env, "HOME=/tmp/playgate-");
    lacks(&env, "PLAIN");
}
