use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::{Project, output, source, wait_for};

/// One sshd on loopback that stands for any number of hosts, each with a folder under `state`.
/// `scripts/sshd-host` lists its accounts. As on real fleets, root cannot log in.
pub struct Sshd {
    child: Child,
    pub dir: PathBuf,
    pub port: u16,
    /// A private key that it lets in.
    pub key: String,
}

/// Returns the private key; the public one is beside it.
pub fn keygen(path: &Path, options: &[&str]) -> String {
    output(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-C", "test"])
            .args(options)
            .arg("-f")
            .arg(path),
    );
    fs::read_to_string(path).unwrap()
}

impl Sshd {
    pub fn start(dir: PathBuf) -> Self {
        Self::with(dir, &[])
    }

    /// `settings` are lines of its `sshd_config`.
    pub fn with(dir: PathBuf, settings: &[&str]) -> Self {
        Self::by("scripts/sshd-host", dir, settings)
    }

    /// A host with files of its own, on which anything may be changed. It serves `project` as `a`.
    pub fn throwaway(project: &Project) -> Self {
        let sshd = Self::by("scripts/throwaway-host", project.outside("sshd"), &[]);
        let inventory = sshd.inventory("a") + "ansible_remote_tmp=~/.ansible/tmp\n";
        project.write("hosts.ini", inventory).write("known_hosts", sshd.known_hosts());
        fs::write(sshd.dir.join("known_hosts"), sshd.known_hosts()).unwrap();
        sshd
    }

    /// A guest of qemu's, which serves `project` as `a`. `scripts/booted-host` says what `how` may be.
    pub fn booted(project: &Project, how: &[&str]) -> Self {
        let mut sshd = Self::by("scripts/booted-host", project.outside("sshd"), how);
        sshd.key = fs::read_to_string(sshd.dir.join("id")).unwrap();
        let inventory = sshd.inventory("a") + "ansible_remote_tmp=~/.ansible/tmp\nansible_ssh_timeout=60\n";
        project.write("hosts.ini", inventory).write("known_hosts", sshd.known_hosts()).settings("");
        sshd
    }

    /// Gives qemu a command.
    pub fn monitor(&self, command: &str) {
        let mut monitor = UnixStream::connect(self.dir.join("monitor")).unwrap();
        writeln!(monitor, "{command}").unwrap();
        // It prompts before the command, and after it.
        BufReader::new(monitor).split(b')').nth(1).unwrap().unwrap();
    }

    /// Runs a script on a throwaway or a booted host, as root.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        fs::write(self.dir.join("script"), script).unwrap();
        let mut ssh = Command::new("ssh");
        ssh.args(["-F/dev/null", "-iid", "-oUserKnownHostsFile=known_hosts", &format!("-p{}", self.port)]);
        ssh.current_dir(&self.dir).stdin(fs::File::open(self.dir.join("script")).unwrap());
        output(ssh.args(["deploy@127.0.0.1", "sudo sh -e"]))
    }

    fn by(script: &str, dir: PathBuf, settings: &[&str]) -> Self {
        fs::create_dir_all(dir.join("state")).unwrap();
        fs::copy(source("tests/it/support/sitecustomize.py"), dir.join("sitecustomize.py")).unwrap();
        keygen(&dir.join("host"), &[]);
        let key = keygen(&dir.join("id"), &[]);
        fs::rename(dir.join("id.pub"), dir.join("authorized")).unwrap();
        if script.ends_with("sshd-host") {
            std::os::unix::fs::symlink(
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("on-hosts"),
                dir.join("compiled"),
            )
            .unwrap();
            // Tests look for keys that playgate has left behind.
            fs::remove_file(dir.join("id")).unwrap();
        }
        // The default key exchange takes longer than the rest of a login.
        let quick = script.ends_with("sshd-host").then_some("KexAlgorithms curve25519-sha256");
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut host = Command::new(source(script));
            let child = host.env_clear().arg(&dir).arg(port.to_string()).args(settings).args(quick).spawn();
            let mut sshd = Self { child: child.expect(script), dir: dir.clone(), port, key: key.clone() };
            let listening = |sshd: &Self| sshd.log().contains("Server listening");
            wait_for("sshd", || listening(&sshd) || sshd.child.try_wait().unwrap().is_some());
            // Otherwise another test took the port first.
            if listening(&sshd) {
                return sshd;
            }
        }
        panic!("sshd did not start: {:?}", fs::read_to_string(dir.join("log")));
    }

    /// Serves `project`: writes its `hosts.ini` with these groups, and its `known_hosts`.
    pub fn serving(project: &Project, groups: &str) -> Self {
        let sshd = Self::start(project.outside("sshd"));
        project.write("hosts.ini", sshd.inventory(groups)).write("known_hosts", sshd.known_hosts());
        sshd
    }

    /// A login that is not root, and `become`.
    pub fn inventory(&self, groups: &str) -> String {
        let (port, state) = (self.port, self.dir.join("state"));
        format!(
            "{groups}\n[all:vars]\nansible_port={port}\nansible_user=deploy\nansible_ssh_common_args=-o HostName=127.0.0.1\n\
             ansible_become=true\n\
             ansible_python_interpreter=/usr/bin/python3\nfleet_state={}\n",
            state.display()
        )
    }

    pub fn known_hosts(&self) -> String {
        format!("[127.0.0.1]:{} {}", self.port, fs::read_to_string(self.dir.join("host.pub")).unwrap())
    }

    /// Makes another key, and lets it in.
    pub fn authorise(&self, name: &str, options: &[&str]) -> String {
        let key = keygen(&self.dir.join(name), options);
        let all = [self.dir.join("authorized"), self.dir.join(format!("{name}.pub"))]
            .map(|path| fs::read_to_string(path).unwrap());
        fs::write(self.dir.join("authorized"), all.concat()).unwrap();
        key
    }

    pub fn state(&self, path: &str) -> PathBuf {
        self.dir.join("state").join(path)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
