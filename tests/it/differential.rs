//! What works with bare `ansible-playbook` works the same here. Each case runs with both, against
//! real sshds, and must give the same recap and leave the same files.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::support::*;

const COUNTERS: [&str; 7] = ["ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored"];
/// A module, a file sent and a file fetched. It notes who ran it, and on which sshd.
const WORK: &str = r#"
- shell: echo "$(id -un) $(cat /run/host/name)" >{{ fleet_state }}/{{ inventory_hostname }}.who
- script: mark {{ fleet_state }}/{{ inventory_hostname }}.sent
"#;
const TRANSFER: &str = r#"
- copy: {content: "{{ inventory_hostname }}", dest: "{{ fleet_state }}/{{ inventory_hostname }}"}
"#;

struct Fleet {
    project: Project,
    sshds: Vec<Sshd>,
}

impl Fleet {
    /// The sshds take one key, and the first is the inventory's default.
    fn new(names: &[&str], settings: &[&str]) -> Self {
        let project = Project::empty();
        let sshds: Vec<Sshd> = names.iter().map(|name| Sshd::with(project.outside(name), settings)).collect();
        for sshd in &sshds[1..] {
            std::fs::copy(sshds[0].dir.join("authorized"), sshd.dir.join("authorized")).unwrap();
        }
        project.write("known_hosts", sshds.iter().map(Sshd::known_hosts).collect::<String>());
        project.write("../key", &sshds[0].key).script("mark", "#!/bin/sh\nid -un >$1\n").settings("");
        output(project.tool("chmod").args(["600", "../key"]));
        // Under Mitogen it also covers the start of Python, which a busy machine draws out.
        project.write("ansible.cfg", "[defaults]\ntimeout = 120\n");
        Self { project, sshds }
    }

    /// `{dir}` stands for the project's folder, and `{port1}` for the second sshd's port.
    fn fill(&self, text: &str) -> String {
        let text = text.replace("{dir}", self.project.dir.to_str().unwrap());
        let ports = self.sshds.iter().enumerate();
        ports.fold(text, |text, (at, sshd)| text.replace(&format!("{{port{at}}}"), &sshd.port.to_string()))
    }

    fn hosts(&self, hosts: &str) -> &Self {
        self.project.write("hosts.ini", self.sshds[0].inventory(&self.fill(hosts)));
        self
    }

    /// Empties the hosts' folder, and returns what was in it.
    fn take_files(&self) -> BTreeMap<String, String> {
        let state = self.sshds[0].state("");
        let name = |path: &Path| path.strip_prefix(&state).unwrap().to_str().unwrap().to_owned();
        let files = tree(&state).into_iter().map(|(path, content)| (name(&path), content)).collect();
        output(self.project.tool("sh").args(["-c", "rm -rf $0; mkdir -m 777 $0"]).arg(&state));
        files
    }

    /// As a job of ten lines of shell would: with the key in an agent, and `known_hosts` in ssh's config.
    fn bare(&self, arguments: &[&str]) -> BTreeMap<String, String> {
        let project = &self.project;
        let script = "mount --bind ../ssh_config /etc/ssh/ssh_config; ssh-add -q ../key; timeout 200 ansible-playbook \"$@\"";
        project.write("../ssh_config", self.fill("UserKnownHostsFile {dir}/known_hosts\n"));
        // In a process namespace, so that its SSH masters end with it.
        let mut bare = project.tool("unshare");
        bare.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        bare.args(["--mount", "--pid", "--mount-proc", "--fork", "ssh-agent", "sh", "-c", script, "-"]);
        let ran =
            bare.args(arguments).env("ANSIBLE_SSH_CONTROL_PATH_DIR", project.outside("cp")).output().unwrap();
        let log = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
        assert!(ran.status.success(), "the case does not work with bare Ansible:\n{log}");
        let recap = log.lines().filter(|line| line.contains(" : ok=")).map(|line| {
            let (host, counters) = line.split_once(" : ").unwrap();
            (host.trim().to_owned(), counters.split_whitespace().collect::<Vec<_>>().join(" "))
        });
        recap.collect()
    }

    fn apply(&self, flags: &str) -> Outcome {
        self.project.playgate(&format!("apply {flags}")).env("K_SSH_KEY", &self.sshds[0].key).exits(0)
    }

    /// Runs `site.yml` with bare Ansible and then with each config. Returns the files, which all must leave alike.
    #[track_caller]
    fn alike(&self, configs: &[&str]) -> BTreeMap<String, String> {
        self.take_files();
        let (recap, files) = (self.bare(&["-i", "hosts.ini", "site.yml"]), self.take_files());
        for config in configs {
            self.project.settings(config);
            let outcome = self.apply("");
            let counters =
                |host: &serde_json::Value| COUNTERS.map(|name| format!("{name}={}", host[name])).join(" ");
            let hosts = outcome.list("hosts");
            let ours = hosts.iter().map(|host| (host["name"].as_str().unwrap().to_owned(), counters(host)));
            assert_eq!(BTreeMap::from_iter(ours), recap, "with `{config}`:\n{}", outcome.log);
            assert_eq!(self.take_files(), files, "with `{config}`:\n{}", outcome.log);
            outcome.never_says("transfer mechanism failed");
        }
        files
    }
}

impl Project {
    fn settings(&self, more: &str) -> &Self {
        self.config(&format!("ssh: {{credentials: K, known_hosts: known_hosts}}\n{more}"))
    }
}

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
        only-copied-modules ansible_user=narrow",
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

/// Two machines with one address, each behind a gateway of its own.
fn twins() -> Fleet {
    let fleet = Fleet::new(&["staging", "production"], &[]);
    let known = fleet
        .sshds
        .iter()
        .map(|sshd| sshd.known_hosts().replace(&format!("[127.0.0.1]:{}", sshd.port), "10.0.0.5"));
    fleet.project.write("known_hosts", fleet.project.read("known_hosts") + &known.collect::<String>());
    fleet.project.write("site.yml", play("all", "serial: 1", WORK.trim().lines().next().unwrap()));
    fleet
}

const GATEWAY: &str = "ssh -p {port} -W 127.0.0.1:{port} deploy@127.0.0.1";

fn behind(at: usize) -> String {
    let command = GATEWAY.replace("{port}", &format!("{{port{at}}}"));
    format!("ansible_port=22 ansible_ssh_common_args=\"-o HostName=10.0.0.5 -o ProxyCommand='{command}'\"")
}

#[test]
fn hosts_with_one_address_behind_two_gateways_stay_apart() {
    let fleet = twins();
    let path = "ansible_control_path=%(directory)s/%%n";
    fleet.hosts(&format!("a {} {path}\nb {} {path}", behind(0), behind(1)));
    assert_eq!(Vec::from_iter(fleet.alike(&[""]).into_values()), ["root staging\n", "root production\n"]);

    let entry = |(at, name)| {
        format!("Host {name}\nProxyCommand {}\n", GATEWAY.replace("{port}", &format!("{{port{at}}}")))
    };
    let all = "Host a b\nHostName 10.0.0.5\nControlMaster auto\nControlPersist 60\nControlPath {dir}/../%n\nUserKnownHostsFile {dir}/known_hosts\n";
    fleet.project.write(
        "ssh.cfg",
        fleet.fill(&(["a", "b"].into_iter().enumerate().map(entry).collect::<String>() + all)),
    );
    let own = "ansible_port=22 ansible_ssh_common_args= ansible_ssh_args='-F ssh.cfg'";
    fleet.hosts(&format!("a {own}\nb {own}"));
    assert_eq!(Vec::from_iter(fleet.alike(&[""]).into_values()), ["root staging\n", "root production\n"]);
}

#[test]
fn two_playbooks_with_inventories_of_their_own_stay_apart() {
    let fleet = twins();
    for (at, name) in ["staging", "production"].into_iter().enumerate() {
        let inventory =
            fleet.hosts(&format!("{name} ansible_host=10.0.0.5 {}", behind(at))).project.read("hosts.ini");
        fleet.project.write(&format!("{name}.ini"), inventory);
    }
    fleet.project.settings(
        "playbooks:
  one: {path: site.yml, converge: true, inventory: staging.ini}
  two: {path: site.yml, converge: true, inventory: production.ini}",
    );
    fleet.apply("");
    assert_eq!(Vec::from_iter(fleet.take_files().into_values()), ["root production\n", "root staging\n"]);
}

#[test]
fn a_jump_host_named_by_its_full_path_is_held_to_known_hosts() {
    let fleet = Fleet::new(&["sshd", "gateway"], &[]);
    let lax = "/usr/bin/ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p {port1} -W %h:%p deploy@127.0.0.1";
    fleet.hosts(&format!("one ansible_host=127.0.0.1 ansible_ssh_common_args=\"-o ProxyCommand='{lax}'\""));
    fleet.project.write("site.yml", play("all", "", "- raw: 'true'"));
    fleet.apply("").hosts("one=changed");
    fleet.project.write("known_hosts", fleet.sshds[0].known_hosts());
    fleet
        .project
        .playgate("apply")
        .env("K_SSH_KEY", &fleet.sshds[0].key)
        .exits(1)
        .says("The jump host or `ProxyCommand` ended the connection");
    assert_eq!(fleet.sshds[1].log().matches("Accepted publickey").count(), 1);
}

/// Forwards to `port`, and like a NAT drops without a word all that follows `memory` of silence.
fn forgetful(port: u16, memory: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let (began, last) = (Instant::now(), Arc::new(AtomicU64::new(0)));
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to, last) =
                    (from.try_clone().unwrap(), to.try_clone().unwrap(), last.clone());
                std::thread::spawn(move || {
                    let mut buffer = [0; 16384];
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        let now = began.elapsed().as_secs();
                        if now - last.load(Ordering::SeqCst) < memory.as_secs() {
                            last.store(now, Ordering::SeqCst);
                            let _ = to.write_all(&buffer[..length]);
                        }
                    }
                    let _ = to.shutdown(std::net::Shutdown::Write);
                });
            }
        }
    });
    own
}

#[test]
fn a_connection_that_a_nat_has_forgotten_is_not_used() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let port = forgetful(fleet.sshds[0].port, Duration::from_secs(65));
    fleet.hosts(&format!("one ansible_port={port}"));
    fleet.project.edit("known_hosts", &format!(":{} ", fleet.sshds[0].port), &format!(":{port} "));
    fleet
        .project
        .write("ansible.cfg", "")
        .write("site.yml", play("all", "", "- ping:\n- pause: {seconds: 67}\n- ping:"));
    fleet.apply("").hosts("one=ok");
    assert_eq!(fleet.sshds[0].log().matches("Accepted publickey").count(), 2);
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
fn more_forks_do_not_crowd_one_sshd() {
    let fleet = Fleet::new(&["sshd"], &["MaxStartups 6", "MaxSessions 5"]);
    let tasks = "- raw: 'true'\n- {raw: sleep 1, delegate_to: h01}";
    // A slow way there, so that logins overlap.
    let slow = "import socket,sys,time,os\ns=socket.create_connection(('127.0.0.1',int(sys.argv[1])));time.sleep(1)\n\
                import threading\ndef up():\n while d:=os.read(0,9999): s.sendall(d)\n os._exit(0)\n\
                threading.Thread(target=up,daemon=True).start()\nwhile d:=s.recv(9999): os.write(1,d)\n";
    fleet.project.write("slow.py", slow).write("site.yml", play("all", "", tasks));
    fleet.hosts("h[01:12] ansible_become=false ansible_ssh_extra_args=\"-o ProxyCommand='/usr/bin/python3 slow.py %p'\"");
    fleet.alike(&[""]);
}

#[test]
fn a_diff_that_cannot_be_made_fails_no_task() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let module = "#!/usr/bin/python\nimport os\nfrom ansible.module_utils.basic import AnsibleModule\n\
                  module = AnsibleModule({'path': {}}, supports_check_mode=True)\nchanged = not os.path.exists(module.params['path'])\n\
                  if changed and not module.check_mode:\n    open(module.params['path'], 'w').close()\n\
                  if changed and module._diff:\n    raise ValueError('no diff')\nmodule.exit_json(changed=changed)\n";
    // From 2.22 on, `lineinfile` refuses such a file with or without a diff.
    let edit =
        if ansible_version() < (2, 22) { "- lineinfile: {path: '{{ fleet_state }}/f', line: b}" } else { "" };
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
