//! Compares every key of every result of `tests/projects/leaks` with bare Ansible's.

use serde_json::Value;

use super::*;

/// Of files. playgate has its own way to show a mode or a state, as `name: value`.
fn changed_lines(log: &str) -> Vec<&str> {
    let is_other = |line: &str| line.starts_with("+++ ") || line.starts_with("--- ") || line.contains(": ");
    log.lines().filter(|line| line.starts_with(['+', '-']) && !is_other(line)).collect()
}

pub struct Leaks(pub Fleet);

impl Leaks {
    /// `one` and `two` are the fleet's first sshd, and `gone` is unreachable.
    pub fn on(fleet: Fleet) -> Self {
        let project = &fleet.project;
        output(project.tool("cp").arg("-a").arg(source("tests/projects/leaks/.")).arg("."));
        fleet.hosts("one\ntwo\ngone ansible_port=1");
        if let Ok(python) = std::env::var("PLAYGATE_TEST_HOST_PYTHON") {
            project.write("host_vars/two.yml", format!("ansible_python_interpreter: {python}"));
        }
        project.vault(&[("group_vars/all/file.yml", "inside: hush-hush"), ("../inline", "4711")]);
        let inline = project.read("../inline").replace('\n', "\n  ");
        project.write("group_vars/all/inline.yml", format!("pin: !vault |\n  {inline}"));
        project.settings("vault_password: {file: ../pw}");
        Self(fleet)
    }

    /// Takes those that have been written down, host after host.
    pub fn results(&self) -> Vec<Value> {
        let written = self.0.project.read("../results");
        self.0.project.write("../results", "");
        let mut results: Vec<Value> =
            written.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        results.sort_by_key(|result| result[0].to_string());
        results
    }

    pub fn playgate(&self, command: &str) -> Run {
        self.0.project.playgate(command).env("K_SSH_KEY", &self.0.sshds[0].key)
    }

    /// `command` is `plan` or `apply`. Returns the results.
    #[track_caller]
    pub fn alike(&self, command: &str) -> Vec<Value> {
        let mut flags = vec!["-ihosts.ini", "site.yml", "--diff", "--vault-password-file=../pw"];
        // As playgate does once it has logged in. A module's terminal would show in its result.
        flags.push(r#"-e{"ansible_pipelining": "{{ inventory_hostname != 'gone' }}"}"#);
        flags.extend((command == "plan").then_some("--check"));
        let (log, bare) = (self.0.bare_log(&flags, 4), self.results());
        let outcome = self.playgate(command).exits(1);
        outcome
            .hosts("gone=unreachable localhost=ok one=changed two=changed")
            .never_says("did not take effect");
        assert_eq!(changed_lines(&outcome.log), changed_lines(&log));
        let ours = self.results();
        let differing = ours.iter().zip(&bare).filter(|(ours, bare)| ours != bare);
        let differing =
            String::from_iter(differing.map(|(ours, bare)| format!("ours {ours}\nbare {bare}\n")));
        assert!(differing.is_empty() && ours.len() == bare.len(), "{differing}");
        ours
    }
}
