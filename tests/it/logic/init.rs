//! What `init` writes.

use crate::support::*;

#[test]
fn nothing_is_overwritten() {
    let project = repository("https://git.example.test/ops/fleet");
    project.playgate("init").exits(2).says("--forge gitlab");
    project.write(".gitlab-ci.yml", "mine: {script: x}").write("playgate.yml", "# mine");
    project
        .playgate("init")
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
        .write("group_vars/web/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n00\n");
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
    has(plan, "- uses: acme/playgate@v1\n        with:\n          command: ci\n");
    has(plan, "VAULT_PASSWORD: ${{ secrets.VAULT_PASSWORD }}");
    lacks(plan, "DEPLOY_SSH_KEY");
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
