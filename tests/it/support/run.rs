use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use super::{Ci, has, lacks, recording, wait_for};

pub struct Run {
    pub command: Command,
    out: PathBuf,
    log: PathBuf,
}

pub struct Running {
    child: Child,
    out: PathBuf,
    log: PathBuf,
}

pub struct Outcome {
    pub code: Option<i32>,
    /// Standard output and standard error together.
    pub log: String,
    pub out: PathBuf,
}

impl Run {
    pub fn new(mut command: Command, out: PathBuf, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Self { command, out, log }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn stdout(mut self, stdout: impl Into<Stdio>) -> Self {
        self.command.stdout(stdout);
        self
    }

    pub fn ci(mut self, ci: &Ci) -> Self {
        self.command.envs(ci.variables(self.log.parent().unwrap()));
        self
    }

    /// For a run beside another of the same project.
    pub fn apart(mut self, name: &str) -> Self {
        let out = self.out.with_file_name(format!("out-{name}"));
        self.command.arg("--out").arg(&out);
        Self::new(self.command, out, self.log.with_file_name(format!("log-{name}")))
    }

    pub fn start(mut self) -> Running {
        Running { child: self.command.spawn().unwrap(), out: self.out, log: self.log }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        self.start().exits(Some(code))
    }
}

impl Running {
    pub fn log(&self) -> String {
        String::from_utf8(fs::read(&self.log).unwrap()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// `None` for a death by signal.
    #[track_caller]
    pub fn exits(self, code: Option<i32>) -> Outcome {
        let outcome = self.finish();
        assert_eq!(outcome.code, code, "{}", outcome.log);
        outcome
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        wait_for("playgate to end", || self.ended());
        let outcome =
            Outcome { code: self.child.wait().unwrap().code(), log: self.log(), out: self.out.clone() };
        recording::assert_complete(self.log.parent().unwrap());
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Outcome {
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        has(&self.log, text);
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        lacks(&self.log, text);
        self
    }

    #[track_caller]
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name))
            .unwrap_or_else(|cause| panic!("{name}: {cause}\n{}", self.log))
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.file("report.json")).unwrap()
    }

    pub fn comment(&self) -> String {
        self.file("comment.md")
    }

    /// The comment up to its first fold, without its hidden lines.
    pub fn opening(&self) -> String {
        let comment = self.comment();
        comment[comment.find("### ").unwrap()..].split("<details").next().unwrap().into()
    }

    /// Asserts the status, and that every file is there and whole.
    #[track_caller]
    pub fn is(&self, status: &str) -> &Self {
        assert_eq!(self.report()["status"], status, "{}", self.log);
        has(&self.file("outputs.env"), &format!("PLAYGATE_STATUS={status}\n"));
        has(&self.file("report.html"), "</html>");
        has(&self.comment(), "### ");
        self.file("ansible.log");
        assert!(!self.junit().is_empty(), "JUnit has no case");
        self
    }

    /// Asserts `name=status` for each host of each playbook, with ` | ` between playbooks.
    #[track_caller]
    pub fn hosts(&self, wanted: &str) -> &Self {
        let host =
            |host: &Value| format!("{}={}", host["name"].as_str().unwrap(), host["status"].as_str().unwrap());
        let playbook = |playbook: &Value| {
            playbook["hosts"].as_array().unwrap().iter().map(host).collect::<Vec<_>>().join(" ")
        };
        let found: Vec<String> =
            self.report()["playbooks"].as_array().unwrap().iter().map(playbook).collect();
        assert_eq!(found.join(" | ").trim(), wanted, "{}", self.log);
        self
    }

    /// The items of one of the first playbook's lists.
    pub fn list(&self, list: &str) -> Vec<Value> {
        self.report()["playbooks"][0][list].as_array().unwrap().clone()
    }

    pub fn tasks(&self, list: &str) -> Vec<String> {
        self.list(list).iter().map(|item| item["task"].as_str().unwrap().into()).collect()
    }

    /// `suite/case=result` for each case.
    pub fn junit(&self) -> Vec<String> {
        let xml = self.file("junit.xml");
        let document = roxmltree::Document::parse(&xml).unwrap();
        let case = |case: roxmltree::Node| {
            let result = case
                .children()
                .map(|child| child.tag_name().name())
                .find(|name| ["failure", "error", "skipped"].contains(name));
            format!(
                "{}/{}={}",
                case.attribute("classname").unwrap(),
                case.attribute("name").unwrap(),
                result.unwrap_or("ok")
            )
        };
        document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
    }
}
