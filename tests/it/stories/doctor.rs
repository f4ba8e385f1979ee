//! `doctor` against hosts.

use crate::support::*;

#[test]
fn each_fault_of_a_login_is_named_and_nothing_is_changed() {
    let project = Project::empty();
    let hosts = "[fine]\ngood\n[ill]\nasks ansible_user=typist\nbare ansible_python_interpreter=/no/python\ndown ansible_port=1\n[other]\nplain";
    let sshd = Sshd::serving(&project, hosts);
    project.edit("hosts.ini", "ansible_become=true\n", "").edit("hosts.ini", "ansible_user=deploy\n", "");
    let touch = "- {copy: {content: x, dest: '{{ fleet_state }}/f'}, become: true}";
    project.write("site.yml", play("fine:ill", "", touch) + &play("other", "remote_user: app", "- ping:"));
    project.vault(&[("group_vars/unused.yml", "hidden: planted")]);
    project.config("ssh: {credentials: K, plan_credentials: P, user: deploy, known_hosts: known_hosts}\nvault_password: {env: VAULT}");
    let (before, stranger) = (tree(&project.dir), keygen(&project.outside("stranger"), &[]));
    let doctor = |flags: &str| project.playgate(&format!("doctor {flags}")).env("K_SSH_KEY", &sshd.key);

    doctor("")
        .env("P_SSH_KEY", stranger)
        .env("VAULT", "wrong-password")
        .exits(1)
        .says("ok    Ansible         ansible-core 2.")
        .says("FAIL  Host keys       known_hosts has no key for `down`")
        .says("The password does not open `group_vars/unused.yml`")
        .says("The host refused the key")
        .says("ok    Apply key       The login and Python work on 2 hosts, and `become` on 1.")
        .says("`become` fails on `asks`")
        .says("Python fails on `bare`")
        .says("Nothing listens on that port");
    assert_eq!((tree(&project.dir), tree(&sshd.state(""))), (before, Vec::new()));
    has(&sshd.log(), "Accepted publickey for app");

    project.edit("hosts.ini", "down ansible_port=1", "").edit(
        "hosts.ini",
        "bare ansible_python_interpreter=/no/python",
        "",
    );
    project.write("playgate.yml", project.read("playgate.yml") + "become_password: {env: SUDO}");
    doctor("")
        .env("VAULT", "vault-pw")
        .env("SUDO", "pw-typist")
        .exits(0)
        .says("The password opens 1 file")
        .says("work on 3 hosts, and `become` on 2.")
        .says("?     Plan key        Nothing is in `P_SSH_KEY`");
}

#[test]
fn what_only_a_laptop_has_does_not_pass_for_what_a_job_has() {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "one");
    let (laptop, stranger) = (project.outside("laptop"), keygen(&project.outside("stranger"), &[]));
    // playgate itself looks into the second, which the project does not use.
    for file in ["acme/tools/plugins/modules/noop.py", "community/sops/README.md"] {
        let file = laptop.join("ansible_collections").join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, "").unwrap();
    }
    let own_key = project.outside("own-key");
    std::fs::write(&own_key, &sshd.key).unwrap();
    output(project.tool("chmod").arg("600").arg(&own_key));
    project
        .write("site.yml", play("all", "", "- acme.tools.noop:"))
        .write("requirements.txt", "./playgate.whl");
    project.edit("hosts.ini", "one", &format!("one ansible_ssh_private_key_file={}", own_key.display()));
    project.config("ssh: {credentials: K, plan_credentials: P, plan_user: deploy, known_hosts: known_hosts}");
    let doctor = |apply_key: &str| {
        let run = project.playgate("doctor").env("ANSIBLE_COLLECTIONS_PATH", &laptop);
        run.env("P_SSH_KEY", &sshd.key).env("K_SSH_KEY", apply_key)
    };

    doctor(&stranger)
        .exits(1)
        .says("The playbooks use `acme.tools` from this machine")
        .says("ok    Plan key        The login and Python work on 1 host, and `become` on 1. It logs in as `deploy`.")
        .says("FAIL  Apply key       The login fails on `one`");

    // No option takes away a key of ssh's config, so that login proves nothing.
    project.write("ssh_config", format!("IdentityFile {}", own_key.display()));
    project.edit("hosts.ini", "one ", "one ansible_ssh_extra_args=-Fssh_config ");
    output(project.tool("mv").arg(&laptop).arg("collections"));
    doctor(&stranger).exits(0).says("?     Apply key").says("has an `IdentityFile`").never_says("acme.tools");

    project.vault(&[("host_vars/one.yml", "ansible_user: typist\nansible_become: false")]);
    project.edit("playgate.yml", "plan_user: deploy, ", "");
    project.write("playgate.yml", project.read("playgate.yml") + "\nvault_password: {env: VAULT}");
    doctor(&sshd.key).env("VAULT", "vault-pw").exits(0).says("It logs in as `***`").never_says("typist");
}
