//! Runs a case with bare `ansible-playbook` and with playgate, against real sshds.

use std::collections::BTreeMap;
use std::path::Path;

use super::*;

const COUNTERS: [&str; 7] = ["ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored"];
/// A module, a file sent and a file fetched. It notes who ran it, and on which sshd.
pub const WORK: &str = r#"
- shell: echo "$(id -un) $(cat /run/host/name)" >{{ fleet_state }}/{{ inventory_hostname }}.who
- script: mark {{ fleet_state }}/{{ inventory_hostname }}.sent
"#;

pub struct Fleet {
    pub project: Project,
    pub sshds: Vec<Sshd>,
}

impl Fleet {
    /// For a host that already serves the project.
    pub fn of(project: Project, sshd: Sshd) -> Self {
        Self { project, sshds: vec![sshd] }.with_its_key()
    }

    /// The sshds take one key, and the first is the inventory's default.
    pub fn new(names: &[&str], settings: &[&str]) -> Self {
        let project = Project::empty();
        let sshds: Vec<Sshd> = names.iter().map(|name| Sshd::with(project.outside(name), settings)).collect();
        for sshd in &sshds[1..] {
            std::fs::copy(sshds[0].dir.join("authorized"), sshd.dir.join("authorized")).unwrap();
        }
        Self { project, sshds }.with_its_key()
    }

    fn with_its_key(self) -> Self {
        let Self { project, sshds } = &self;
        project.write("known_hosts", sshds.iter().map(Sshd::known_hosts).collect::<String>());
        project.write("../key", &sshds[0].key).script("mark", "#!/bin/sh\nid -un >$1\n").settings("");
        output(project.tool("chmod").args(["600", "../key"]));
        // Under Mitogen it also covers the start of Python, which a busy machine draws out.
        project.write("ansible.cfg", "[defaults]\ntimeout = 120\n");
        self
    }

    /// `{dir}` stands for the project's folder, and `{port1}` for the second sshd's port.
    pub fn fill(&self, text: &str) -> String {
        let text = text.replace("{dir}", self.project.dir.to_str().unwrap());
        let ports = self.sshds.iter().enumerate();
        ports.fold(text, |text, (at, sshd)| text.replace(&format!("{{port{at}}}"), &sshd.port.to_string()))
    }

    pub fn hosts(&self, hosts: &str) -> &Self {
        self.project.write("hosts.ini", self.sshds[0].inventory(&self.fill(hosts)));
        self
    }

    /// Empties the hosts' folder, and returns what was in it.
    pub fn take_files(&self) -> BTreeMap<String, String> {
        let state = self.sshds[0].state("");
        let name = |path: &Path| path.strip_prefix(&state).unwrap().to_str().unwrap().to_owned();
        let files = tree(&state).into_iter().map(|(path, content)| (name(&path), content)).collect();
        output(self.project.tool("sh").args(["-c", "rm -rf $0; mkdir -m 777 $0"]).arg(&state));
        files
    }

    /// As a job of ten lines of shell would: with the key in an agent, and `known_hosts` in ssh's config.
    pub fn bare_log(&self, arguments: &[&str], code: i32) -> String {
        let project = &self.project;
        let script = format!(
            "mount --bind ../ssh_config /etc/ssh/ssh_config; ssh-add -q ../key; timeout {} ansible-playbook \"$@\"",
            *PATIENCE
        );
        project.write("../ssh_config", self.fill("UserKnownHostsFile {dir}/known_hosts\n"));
        // In a process namespace, so that its SSH masters end with it.
        let mut bare = project.tool("unshare");
        bare.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        bare.args(["--mount", "--pid", "--mount-proc", "--fork", "ssh-agent", "sh", "-c", &script, "-"]);
        let ran =
            bare.args(arguments).env("ANSIBLE_SSH_CONTROL_PATH_DIR", project.outside("cp")).output().unwrap();
        let log = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
        assert_eq!(ran.status.code(), Some(code), "the case does not work with bare Ansible:\n{log}");
        log
    }

    /// Each host's recap.
    pub fn bare(&self, arguments: &[&str]) -> BTreeMap<String, String> {
        let log = self.bare_log(arguments, 0);
        let recap = log.lines().filter(|line| line.contains(" : ok=")).map(|line| {
            let (host, counters) = line.split_once(" : ").unwrap();
            (host.trim().to_owned(), counters.split_whitespace().collect::<Vec<_>>().join(" "))
        });
        recap.collect()
    }

    pub fn apply(&self, flags: &str) -> Outcome {
        self.project.playgate(&format!("apply {flags}")).env("K_SSH_KEY", &self.sshds[0].key).exits(0)
    }

    /// Runs `site.yml` with bare Ansible and then with each config. Returns the files, which all must leave alike.
    #[track_caller]
    pub fn alike(&self, configs: &[&str]) -> BTreeMap<String, String> {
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
    pub fn settings(&self, more: &str) -> &Self {
        self.config(&format!("ssh: {{credentials: K, known_hosts: known_hosts}}\n{more}"))
    }
}
