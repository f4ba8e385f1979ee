//! From `init` to the first comment.

use crate::support::*;

#[test]
fn from_nothing_to_a_plan_comment() {
    let (project, forge) = (repository("git@gitlab.example.test:ops/fleet.git"), Forge::start(Kind::Gitlab));
    let sshd = Sshd::start(project.outside("sshd"));
    project
        .write("inventory/hosts", sshd.inventory("[web]\nweb1"))
        .write("playbooks/web.yml", play("web", "", "- ping:"));
    let outcome = project.playgate("init --scan-host-keys --image registry.example.test/playgate:1").exits(0);
    outcome
        .says("DEPLOY_SSH_KEY_B64")
        .says("masked and protected")
        .says("PLAYGATE_TOKEN")
        .says("Verify the keys");
    has(&project.read("playgate.yml"), "inventory: inventory\n");
    has(
        &project.read("playgate.yml"),
        "  site:\n    path: site.yml\n    converge: true\n  wipe-disks:\n    path: \"playbooks/wipe disks.yml\"\n  # web: {path: playbooks/web.yml} # left out: another playbook imports it\n\ngate:\n  fail_on_skip: [apply]",
    );
    has(&project.read(".gitlab-ci.yml"), "runbook: wipe-disks");
    project.playgate("validate").exits(0);
    project.playgate("ci").ci(&Kind::Gitlab.request().on(&forge)).env("DEPLOY_SSH_KEY", &sshd.key).exits(0);
    has(&forge.comments()[0], "no changes on 1 host");
}

#[test]
fn each_example_is_what_init_writes_and_it_runs() {
    let examples = [
        (
            Kind::Gitlab,
            "examples/gitlab",
            "--forge gitlab --image $PLAYGATE_IMAGE",
            &[".gitlab", ".gitlab-ci.yml"][..],
        ),
        (Kind::Github, "examples/github", "--forge github --action YOUR-ORG/playgate@v0.1.0", &[".github"]),
    ];
    for (kind, folder, flags, generated) in examples {
        let (project, forge) = (Project::copy_of(folder), Forge::start(kind));
        let committed = tree(&project.dir);
        output(project.tool("rm").arg("-r").args(generated));
        project.playgate(&format!("init {flags}")).exits(0);
        assert_eq!(
            tree(&project.dir),
            committed,
            "{folder} is stale: remove {generated:?} and run `playgate init {flags}` there"
        );

        let sshd = Sshd::start(project.outside("sshd"));
        let inventory =
            sshd.inventory("[web]\nweb1") + &format!("motd_path={}\n", sshd.state("motd").display());
        project
            .write("inventory.ini", inventory)
            .write("known_hosts", sshd.known_hosts())
            .playgate("validate")
            .exits(0);
        let job = |line: &str, ci: Ci| {
            project.playgate(line).ci(&ci.on(&forge)).env("DEPLOY_SSH_KEY", &sshd.key).exits(0)
        };
        job("ci", kind.request()).hosts("web1=changed");
        forge.merge("aaaaaaa1", "aaaaaaa1");
        job("ci", kind.push("main")).says("as planned");
        job("run disk-usage -e path=/", kind.by_hand()).hosts("web1=ok");
    }
}

#[test]
fn a_scan_that_lacks_the_vault_password_says_so_and_can_be_run_again() {
    let project = repository("git@gitlab.example.test:ops/fleet.git");
    let sshd = Sshd::start(project.outside("sshd"));
    project.write("inventory/hosts", sshd.inventory("[web]\nweb1"));
    project.vault(&[("inventory/group_vars/web.yml", "hidden: planted")]);
    let init = || project.playgate("init --scan-host-keys --image registry.example.test/playgate:1");
    init()
        .exits(0)
        .says("the address of `web1` needs the vault password")
        .says("known_hosts was not written");
    init().env("VAULT_PASSWORD", "vault-pw").exits(0).says("wrote  known_hosts");
    has(&project.read("known_hosts"), "ssh-ed25519");
}
