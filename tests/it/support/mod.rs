mod artifacts;
mod cases;
mod ci;
mod fleet;
mod forge;
pub mod leaks;
mod podman;
mod recording;
mod repository;
mod run;
mod sshd;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use artifacts::Job;
pub use cases::*;
pub use ci::{Ci, Kind};
pub use fleet::{Fleet, WORK};
pub use forge::{BOT, Fault, Forge, Post, STRANGER, TOKEN};
pub use podman::{IMAGE, Podman};
pub use repository::{Repository, unpacked};
pub use run::{Outcome, Run, Running};
pub use sshd::{Sshd, keygen};

/// Four hosts that need no SSH, and one on which nothing listens.
pub const INVENTORY: &str = "
[web]
a
b
[db]
c
d
[live:children]
web
db
[live:vars]
ansible_connection=local
[dead]
gone ansible_host=127.0.0.1 ansible_port=1
[all:vars]
ansible_python_interpreter={{ ansible_playbook_python }}
w={{ inventory_dir }}/../work
";

/// In seconds. An emulated host needs more.
static PATIENCE: LazyLock<u64> =
    LazyLock::new(|| std::env::var("PLAYGATE_TEST_PATIENCE").map_or(300, |seconds| seconds.parse().unwrap()));

pub const HELLO: &str = "- {name: hello, debug: {msg: hi}}";

/// A scratch folder with a project, a HOME, and `work`, which tasks write to as `{{ w }}`.
pub struct Project {
    scratch: tempfile::TempDir,
    pub dir: PathBuf,
    /// Where its `ansible-playbook` is.
    ansible: PathBuf,
}

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn ansible_folder() -> PathBuf {
    let ansible =
        std::env::var_os("PLAYGATE_TEST_ANSIBLE").map_or(source(".cache/ansible-pinned/bin"), PathBuf::from);
    assert!(
        ansible.join("ansible-playbook").exists(),
        "there is no Ansible in {ansible:?}; run scripts/test"
    );
    ansible
}

/// The major and minor version of the ansible-core under test.
pub fn ansible_version() -> (u32, u32) {
    let python = ansible_folder().join("python");
    let version =
        output(Command::new(python).args(["-c", "import ansible.release as r; print(r.__version__)"]));
    let mut parts = version.split('.').map(|part| part.parse().unwrap());
    (parts.next().unwrap(), parts.next().unwrap())
}

pub fn play(hosts: &str, keywords: &str, tasks: &str) -> String {
    let indent = |text: &str, by: &str| {
        text.trim_matches('\n').lines().map(|line| format!("{by}{line}\n")).collect::<String>()
    };
    format!(
        "- hosts: {hosts}\n  gather_facts: false\n{}  tasks:\n{}",
        indent(keywords, "  "),
        indent(tasks, "    ")
    )
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}; run scripts/test"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn wait_for(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(*PATIENCE), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}

/// Every file under `dir`, with its content.
pub fn tree(dir: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        match path.symlink_metadata().map(|file| file.file_type()) {
            Ok(kind) if kind.is_dir() => files.extend(tree(&path)),
            Ok(kind) if kind.is_file() => files
                .push((path.clone(), String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into())),
            _ => {}
        }
    }
    files.sort();
    files
}

/// The processes whose command line or environment holds `mark`, by ID and command line.
pub fn processes(mark: &str) -> Vec<(i32, String)> {
    let describe = |entry: fs::DirEntry| {
        let read = |name| {
            String::from_utf8_lossy(&fs::read(entry.path().join(name)).unwrap_or_default()).replace('\0', " ")
        };
        let line = read("cmdline");
        let found = !line.is_empty() && (line.contains(mark) || read("environ").contains(mark));
        Some((entry.file_name().to_str()?.parse().ok().filter(|_| found)?, line))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

impl Project {
    pub fn empty() -> Self {
        Self::named("project")
    }

    pub fn named(folder: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("pg-test-").tempdir().unwrap();
        let dir = scratch.path().join(folder);
        for path in [&dir, &dir.join("../work"), &scratch.path().join("home")] {
            fs::create_dir_all(path).unwrap();
        }
        // Every login on a test's sshd keeps its temporary files there.
        let remote = scratch.path().join("home/remote");
        fs::create_dir(&remote)
            .and_then(|()| fs::set_permissions(&remote, PermissionsExt::from_mode(0o1777)))
            .unwrap();
        let ansible = recording::stand_in(scratch.path()).unwrap_or_else(ansible_folder);
        Self { scratch, dir, ansible }
    }

    /// `INVENTORY`, and this `site.yml`.
    pub fn with(site: &str) -> Self {
        let project = Self::empty();
        project.write("hosts.ini", INVENTORY).write("site.yml", site).config("");
        project
    }

    pub fn copy_of(folder: &str) -> Self {
        let project = Self::empty();
        output(Command::new("cp").arg("-a").arg(source(folder).join(".")).arg(&project.dir));
        project
    }

    /// Writes files that Ansible Vault has encrypted with the password in `../pw`.
    pub fn vault(&self, files: &[(&str, &str)]) -> &Self {
        files.iter().for_each(|(name, plain)| _ = self.write(name, plain));
        let mut vault = self.write("../pw", "vault-pw").tool("ansible-vault");
        output(
            vault.args(["encrypt", "--vault-password-file", "../pw"]).args(files.iter().map(|file| file.0)),
        );
        self
    }

    pub fn config(&self, settings: &str) -> &Self {
        self.write("playgate.yml", format!("inventory: hosts.ini\n{settings}\n"))
    }

    /// A config whose only playbook, `site`, has these settings.
    pub fn site(&self, settings: &str) -> &Self {
        self.config(&format!("playbooks:\n  site: {{path: site.yml, converge: true, {settings}}}"))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn link(&self, name: &str, target: &str) -> &Self {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, path).unwrap();
        self
    }

    pub fn script(&self, name: &str, content: &str) -> &Self {
        // Written by another process: one that we fork meanwhile would hold it open, and busy.
        self.write("script.tmp", content);
        output(Command::new("install").args(["-D", "-m755", "script.tmp", name]).current_dir(&self.dir));
        fs::remove_file(self.dir.join("script.tmp")).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        has(&self.read(name), old);
        self.write(name, self.read(name).replace(old, new))
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn work(&self, name: &str) -> PathBuf {
        self.dir.join("../work").join(name)
    }

    pub fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.dir).stdin(std::process::Stdio::null());
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin", self.ansible.display());
        command.env("PATH", path).env("HOME", self.outside("home")).env("LANG", "C.UTF-8");
        command.env("ANSIBLE_REMOTE_TMP", self.outside("home/remote")).env("PYTHONWARNINGS", "ignore");
        command
            .env("PYTHONPATH", source("tests/it/support"))
            .env("TEST_COMPILED", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        let identity =
            ["-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "init.defaultBranch=main"];
        // So that the same files make the same commit, which recordings depend on.
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2030-01-01T00:00:00Z"));
        output(self.tool("git").envs(dates).args(identity).args(args)).trim().into()
    }

    /// Commits everything, and returns the commit.
    pub fn commit(&self) -> String {
        self.write(".gitignore", "playgate-out\n.playgate\n");
        for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "work", "--allow-empty"]] {
            self.git(args);
        }
        self.git(&["rev-parse", "HEAD"])
    }

    /// `line` is split at blanks.
    pub fn playgate(&self, line: &str) -> Run {
        let mut command = self.tool(env!("CARGO_BIN_EXE_playgate"));
        command.args(line.split_whitespace());
        Run::new(command, self.dir.join("playgate-out"), self.outside("log"))
    }
}
