//! What works with bare `ansible-playbook` works the same here. Each case runs with both, against
//! real sshds, and must give the same recap and leave the same files.

use crate::support::*;

const TRANSFER: &str = r#"
- copy: {content: "{{ inventory_hostname }}", dest: "{{ fleet_state }}/{{ inventory_hostname }}"}
"#;

#[test]
fn each_way_to_transfer_a_file_with_each_way_to_become() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let becoming = [
        ("sudo", ""),
        ("password", "ansible_user=typist ansible_become_password=pw-typist"),
        ("su", "ansible_become_method=su ansible_become_password=pw-root"),
    ];
    let methods = ["sftp", "scp", "piped"];
    let each = methods.iter().flat_map(|method| {
        becoming.map(|(name, variables)| {
            format!("{method}-{name} ansible_ssh_transfer_method={method} {variables}\n")
        })
    });
    fleet.hosts(&(each.collect::<String>() + "smart\n"));
    // With `become`, Ansible fetches through a module in place of a transfer.
    let fetch = "- {fetch: {src: '{{ fleet_state }}/{{ inventory_hostname }}', dest: '{{ fleet_state }}/back'}, \
                 vars: {ansible_become: false}, when: \"'-su' not in inventory_hostname or 'sudo' in inventory_hostname\"}";
    fleet.project.write("site.yml", play("all", "", &format!("{TRANSFER}{fetch}")));
    let files = fleet.alike(&[""]);
    assert_eq!((files.len(), &*files["scp-password"]), (17, "scp-password"));
}

#[test]
fn every_option_of_sudo_and_su() {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet.project.script("../own-sudo", "#!/bin/sh\nexec sudo \"$@\"");
    fleet.hosts(
        "unprivileged ansible_become_user=app
        exe ansible_become_exe={dir}/../own-sudo
        exe-su ansible_become_exe='sudo su -' ansible_become_method=su
        flags ansible_become_flags='-H -S -n -i'
        chdir ansible_sudo_chdir=/tmp ansible_sudo_user=app ansible_sudo_pass=pw-typist ansible_user=typist
        spare-password ansible_become_password=not-needed
        requiretty ansible_user=strict
        same-user ansible_become_user=deploy
        su-user ansible_become_method=su ansible_su_user=app ansible_su_pass=pw-app ansible_su_flags='-s /bin/sh'
        su-prompt ansible_become_method=su ansible_su_exe=/usr/bin/su ansible_su_pass=pw-root ansible_su_prompt_l10n=Password
        [narrow]
        only-copied-modules ansible_user=narrow
        the-same-with-a-password ansible_user=narrow ansible_become_password=pw-narrow",
    );
    let module = WORK.trim().lines().next().unwrap();
    fleet.project.write("site.yml", play("all:!narrow", "", WORK) + &play("narrow", "", module));
    let files = fleet.alike(&[""]);
    let who = ["unprivileged", "requiretty", "only-copied-modules", "su-user"]
        .map(|host| &*files[&format!("{host}.who")]);
    assert_eq!(who, ["app sshd\n", "root sshd\n", "root sshd\n", "app sshd\n"]);
}

#[test]
fn every_option_of_the_ssh_connection() {
    let fleet = Fleet::new(&["sshd", "gateway"], &[]);
    for program in ["ssh", "sftp", "scp"] {
        fleet.project.script(&format!("own-{program}"), &format!("#!/bin/sh\nexec {program} \"$@\"\n"));
    }
    fleet.project.write("tty.cfg", fleet.fill("RequestTTY force\nUserKnownHostsFile {dir}/known_hosts\n"));
    // Not `pkcs11_provider`, which needs a smart card. `private_key` has a test of its own.
    // On a forced terminal sftp hangs, with bare Ansible too.
    fleet.hosts(
        "host ansible_host=127.0.0.1 ansible_ssh_common_args= ansible_ssh_port={port0} ansible_ssh_user=strict
        password ansible_user=typist ansible_password=pw-typist ansible_become=false ansible_ssh_args='-o PubkeyAuthentication=no'
        sshpass ansible_user=typist ansible_password=pw-typist ansible_become=false ansible_ssh_args='-o PubkeyAuthentication=no' ansible_ssh_password_mechanism=sshpass ansible_sshpass_prompt=assword
        key-file ansible_ssh_private_key_file={dir}/../key ansible_ssh_args='-o IdentitiesOnly=yes -o ControlPath=none'
        unchecked ansible_host_key_checking=false ansible_ssh_retries=2 ansible_ssh_timeout=99 ansible_ssh_verbosity=1
        executables ansible_ssh_executable={dir}/own-ssh ansible_sftp_executable={dir}/own-sftp ansible_sftp_extra_args='-S {dir}/own-ssh' ansible_sftp_batch_mode=false
        old-scp ansible_ssh_transfer_method=scp ansible_scp_executable={dir}/own-scp ansible_scp_extra_args=-O ansible_ssh_executable=/usr/bin/ssh
        extra-only ansible_ssh_common_args= ansible_ssh_extra_args='-o HostName=127.0.0.1'
        sockets ansible_control_path_dir={dir}/../cp ansible_control_path=%(directory)s/%%n
        no-tty ansible_ssh_use_tty=false ansible_pipelining=false
        pipelined ansible_ssh_pipelining=true
        forced-tty ansible_ssh_transfer_method=scp ansible_ssh_common_args='-o HostName=127.0.0.1 -F {dir}/tty.cfg'
        flag-tty ansible_ssh_extra_args=-tt
        jump ansible_ssh_common_args='-o HostName=127.0.0.1 -o ProxyJump=deploy@127.0.0.1:{port1}'",
    );
    fleet.project.write("site.yml", play("all", "", WORK));
    assert_eq!(fleet.alike(&[""]).len(), 28);
}

#[test]
fn a_key_in_ansibles_own_agent_is_used() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let own = fleet.sshds[0].authorise("own", &[]);
    fleet.hosts("one").project.write("site.yml", play("all", "", WORK));
    // Before 2.19 the variable means nothing, and the job's key must do.
    let stranger = keygen(&fleet.project.outside("stranger"), &[]);
    let key = if ansible_version() < (2, 19) { &fleet.sshds[0].key } else { &stranger };
    fleet.project.write("group_vars/all.json", serde_json::json!({"ansible_private_key": own}).to_string());
    fleet
        .project
        .playgate("apply")
        .env("K_SSH_KEY", key)
        .env("ANSIBLE_SSH_AGENT", "auto")
        .exits(0)
        .hosts("one=changed");
}

#[test]
fn reset_connection_logs_in_anew() {
    let fleet = Fleet::new(&["sshd"], &[]);
    // The first task has a connection of its own, which the reset must end too.
    let tasks = "
- {user: {name: deploy, groups: app}, vars: &own {ansible_ssh_extra_args: -C}}
- meta: reset_connection
- {shell: 'id -Gn >{{ fleet_state }}/groups', vars: {<<: *own, ansible_become: false}}
- user: {name: deploy, groups: ''}";
    fleet.hosts("one").project.write("site.yml", play("all", "", tasks));
    assert_eq!(fleet.alike(&["", "tuning: mitogen"])["groups"], "deploy app\n");
}

#[test]
fn a_diff_that_cannot_be_made_fails_no_task() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let module = "#!/usr/bin/python\nimport os\nfrom ansible.module_utils.basic import AnsibleModule\n\
                  module = AnsibleModule({'path': {}}, supports_check_mode=True)\nchanged = not os.path.exists(module.params['path'])\n\
                  if changed and not module.check_mode:\n    open(module.params['path'], 'w').close()\n\
                  if changed and module._diff:\n    raise ValueError('no diff')\nmodule.exit_json(changed=changed)\n";
    // In 2.21 and later, `lineinfile` refuses such a file with or without a diff.
    let edit =
        if ansible_version() < (2, 21) { "- lineinfile: {path: '{{ fleet_state }}/f', line: b}" } else { "" };
    let tasks = format!(
        r#"
- raw: cd {{{{ fleet_state }}}}; printf 'caf\351\n' >f; mkdir d; touch d/$(cat f)
{edit}
- file: {{path: '{{{{ fleet_state }}}}/d', state: absent}}
- brittle: {{path: '{{{{ fleet_state }}}}/made'}}"#
    );
    fleet.hosts("one").project.write("library/brittle.py", module).write("site.yml", play("all", "", &tasks));
    assert_eq!(Vec::from_iter(fleet.alike(&["", "tuning: mitogen"]).into_keys()), ["f", "made"]);
    has(&fleet.project.read("playgate-out/comment.md"), "no diff could be made");
}

#[test]
fn ansible_limit_is_what_a_person_gave() {
    let project =
        Project::with(&play("'{{ ansible_limit }}'", "", "- debug: {msg: 'limit {{ ansible_limit }}.'}"));
    project.site("rollout: {waves: [1]}");
    project
        .playgate("apply --limit web")
        .exits(0)
        .hosts("a=ok b=ok")
        .says("limit web.")
        .never_says("limit @");
    project.site("groups: db").playgate("plan --shard 2/2").exits(0).hosts("d=ok").says("limit db.");
    project.write("site.yml", play("web", "", "- assert: {that: ansible_limit is defined}"));
    project.site("rollout: {waves: [1]}").playgate("apply").exits(1).hosts("a=failed b=not_reached");
}

#[test]
fn prompts_that_are_meant_for_laptops_do_not_stop_a_job() {
    let project = Project::with(&play("a", "", "- assert: {that: inside == 1}"));
    project.vault(&[("group_vars/all.yml", "inside: 1")]);
    project.config("vault_password: {file: ../pw}").write(
        "ansible.cfg",
        "[defaults]\nask_vault_pass = True\nask_pass = True\nvault_identity_list = dev@prompt\nvault_password_file = ~/absent\n\
         [privilege_escalation]\nbecome_ask_pass = True",
    );
    project.playgate("apply").exits(0).hosts("a=ok");
}
