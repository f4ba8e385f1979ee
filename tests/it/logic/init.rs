//! What `init` writes.

use crate::support::*;

#[test]
fn nothing_is_overwritten() {
    let project = repository("https://git.example.test/ops/fleet");
    project.playgate("init").exits(2).says("--forge gitlab");
    project.write(".gitlab-ci.yml", "mine: {script: x}").write("playgate.yml", "# mine");
    project
        .playgate("init --vendor")
        .exits(0)
        .says("kept   playgate.yml")
        .says("Add this to .gitlab-ci.yml")
        .says("binary: ci/playgate");
    assert_eq!(
        (&*project.read(".gitlab-ci.yml"), &*project.read("playgate.yml")),
        ("mine: {script: x}", "# mine")
    );
    has(&output(project.tool(project.dir.join("ci/playgate")).arg("--version")), "playgate");
}

#[test]
fn stages_become_environments_and_a_vault_gets_its_password() {
    let project = repository("https://github.com/ops/fleet.git");
    project
        .write("inventories/staging/hosts", "s1")
        .write("inventories/production/hosts", "p1")
        .write("group_vars/web/target.yml", "$ANSIBLE_VAULT;1.1;AES256\n00\n");
    project
        .playgate("init --action acme/playgate@v1")
        .exits(0)
        .says("VAULT_PASSWORD")
        .never_says("PLAYGATE_TOKEN");
    has(
        &project.read("playgate.yml"),
        "  production:\n    inventory: inventories/production\n    branch: main\n  staging:\n    inventory: inventories/staging\n    # branch: staging\n",
    );
    let workflow = project.read(".github/workflows/playgate.yml");
    let (plan, apply) = workflow.split_once("\n  apply:").unwrap();
    has(
        plan,
        "- uses: acme/playgate@v1\n        with:\n          ansible-version: 2.21.6\n          command: ci\n",
    );
    lacks(plan, "VAULT_PASSWORD");
    lacks(plan, "DEPLOY_SSH_KEY");
    has(apply, "VAULT_PASSWORD: ${{ secrets.VAULT_PASSWORD }}");
    has(apply, "DEPLOY_SSH_KEY: ${{ secrets.DEPLOY_SSH_KEY }}");
    has(&project.read(".github/workflows/playgate-runbook.yml"), "options: [wipe-disks]");
}

#[test]
fn no_playbook_is_guessed_into_the_converge_set() {
    let project = Project::empty();
    project.playgate("init --forge github").exits(2).says("no playbook was found");
    project.write("create.yml", play("all", "", HELLO)).write("destroy.yml", play("all", "", HELLO));
    project
        .playgate("init --forge github --action acme/playgate@v1")
        .exits(0)
        .says("put `converge: true` on");
    lacks(&project.read("playgate.yml"), "    converge: true");
}

#[test]
fn the_jobs_install_a_pinned_wheel_and_no_binary_is_committed_unasked() {
    let project = repository("https://github.com/ops/fleet.git");
    project.playgate("init").exits(0).says("on no public index");
    let version = std::fs::read_to_string(source("pyproject.toml")).unwrap();
    let version = version.lines().find_map(|line| line.strip_prefix("version = ")).unwrap().trim_matches('"');
    assert_eq!(project.read("requirements.txt"), format!("playgate=={version}\nansible-core==2.21.6\n"));
    assert!(!project.dir.join("ci").exists());

    project.write("requirements.txt", "netaddr\n").write("../playgate-1-py3-none-any.whl", "wheel");
    project.playgate("init --wheel ../absent.whl").exits(2).says("is no wheel");
    project
        .playgate("init --wheel ../playgate-1-py3-none-any.whl")
        .exits(0)
        .says("\n   ./ci/playgate-1-py3-none-any.whl\n");
    assert_eq!(
        [project.read("requirements.txt"), project.read("ci/playgate-1-py3-none-any.whl")],
        ["netaddr\n", "wheel"]
    );
}

const STAGES: &str = "ssh: {credentials: PROD, plan_credentials: PLAN}
environments:
  staging: {inventory: staging.ini, branch: main, ssh: {credentials: STAGING, plan_credentials: PLAN}}
  live: {inventory: live.ini, branch: main}
  lab: {inventory: lab.ini, branch: develop}
";

#[test]
fn each_environment_deploys_to_one_of_the_forges_own_with_its_own_key_and_no_cache() {
    let project = repository("https://github.example.test/ops/fleet.git");
    project.write("playgate.yml", STAGES).playgate("init --runner self-hosted,fleet").exits(0);
    let workflow: serde_json::Value =
        serde_saphyr::from_str(&project.read(".github/workflows/playgate.yml")).unwrap();
    let jobs = workflow["jobs"].as_object().unwrap().iter().map(|(name, job)| {
        assert_eq!(job["runs-on"], serde_json::json!(["self-hosted", "fleet"]));
        let steps = job["steps"].to_string();
        // Enterprise Server has its own copies of the actions, which may be older than any commit that we could name.
        has(&steps, "\"actions/upload-artifact@v3\"");
        has(&steps, "\"actions/checkout@v4\"");
        let held = ["STAGING_SSH", "PROD_SSH", "PLAN_SSH", "actions/cache"]
            .into_iter()
            .filter(|word| steps.contains(word));
        format!("{name} {} {} {}", job["environment"], job["needs"], Vec::from_iter(held).join("+"))
    });
    let wanted = [
        "plan null null PLAN_SSH+actions/cache",
        r#"apply-staging "staging" null STAGING_SSH"#,
        r#"apply-live "live" "apply-staging" PROD_SSH"#,
        r#"apply-lab "lab" null PROD_SSH"#,
        "drift null null PLAN_SSH",
    ];
    assert_eq!(Vec::from_iter(jobs), wanted);
    has(workflow["jobs"]["apply-lab"]["if"].as_str().unwrap(), "&& github.ref == 'refs/heads/develop'");
}

#[test]
fn every_playbook_is_offered_or_said_to_be_left_out_and_so_are_the_requirements() {
    let project = repository("https://github.com/ops/fleet.git");
    for path in
        ["playbooks/utils/web.yml", "playbooks/utils/deep/drain.yml", "lab/try.yml", "roles/a/tests/test.yml"]
    {
        project.write(path, play("web", "", HELLO));
    }
    project
        .write("tasks/keys.yml", "- set_fact:\n    hosts: [a]\n")
        .write("galaxy.yml", "- {name: ntp, src: a.ntp}\n");
    project
        .playgate("init")
        .exits(0)
        .says("left out 1 playbook, because another playbook imports it: `playbooks/web.yml`")
        .says("because it is in no folder of playbooks: `lab/try.yml`\n");
    let config: serde_json::Value = serde_saphyr::from_str(&project.read("playgate.yml")).unwrap();
    let offered = config["playbooks"].as_object().unwrap().values().map(|one| one["path"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(offered),
        ["site.yml", "playbooks/wipe disks.yml", "playbooks/utils/web.yml", "playbooks/utils/deep/drain.yml"]
    );
    assert_eq!(config["requirements"], serde_json::json!(["requirements.yml", "galaxy.yml"]));
    has(&project.read("playgate.yml"), "  # playbooks-web: {path: playbooks/web.yml}");
}

#[test]
fn a_folder_of_inventories_is_no_environment_of_its_own() {
    let project = repository("https://github.com/ops/fleet.git");
    project.write("ansible.cfg", "[defaults]\ninventory = hosts\n").write("requirements.yml", "[]");
    for stage in ["development", "production"] {
        project.write(&format!("hosts/{stage}"), format!("[web]\n{stage}-1 ansible_connection=local\n"));
    }
    project.write("hosts/stray", "[web]\nof-no-environment\n").playgate("init").exits(0);
    project.edit("playgate.yml", "  stray:\n    inventory: hosts/stray\n", "").write("known_hosts", "");
    // Or each change to a template would outdate the recording.
    std::fs::remove_dir_all(project.dir.join(".github")).unwrap();
    project.playgate("validate").exits(0).never_says("of-no-environment");
    let explained = project.playgate("explain").exits(0).log;
    assert_eq!(explained.matches("applies, a schedule").count(), 1);
    has(explained.split_once("development").unwrap().1, "no branch applies it, so it runs only with `--env`");
    project.playgate("apply --local-ssh").exits(2).says("say which environment");
}

#[test]
fn no_rule_for_gitlab_has_a_bare_variable_beside_an_operator() {
    // GitLab's `||` and `&&` take an empty variable for true, and the form defines each of its own.
    let bare = regex::Regex::new(r"(if:|\|\||&&) \(?\$\w+\)? (\|\||&&)|(\|\||&&) \(?\$\w+\)?$").unwrap();
    assert!(bare.is_match("if: $A || $B == 1") && bare.is_match("if: $A == 1 && $B"));
    for (path, text) in tree(&source("ci-templates/gitlab")) {
        let rules = text.lines().filter(|line| line.trim_start().starts_with("- if:"));
        assert_eq!(rules.into_iter().find(|rule| bare.is_match(rule)), None, "{path:?}");
    }
}
