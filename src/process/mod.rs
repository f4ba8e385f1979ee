//! The only place that starts processes, and so the one that answers for their ending.

pub mod machine;
mod signals;
mod spec;
mod stop;
mod tree;

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::SignalKind;
use tokio::time::Instant;

use crate::error::{Doing, Error, Result};
use crate::system::env::Env;
use crate::system::outlet;
pub use signals::Signals;
pub use spec::{Spec, outlast, output_of, replace_with};

/// Outlives playgate, even its SIGKILL. Each line it reads lists the process groups then running;
/// at the end of its input it ends them, the SSH masters and the containers, and removes the private folder.
/// If a container's monitor was killed, podman's first `rm` only finds out that the container has ended.
const KEEPER: &str = r#"
while read -r line; do groups=$line; done
for group in $groups; do kill -s TERM -- "-$group"; done
for socket in "$1"/c/*; do [ -S "$socket" ] && ssh -F /dev/null -O exit -S "$socket" master; done
remove() { "$(cat "$1")" rm --force "${1##*/}"; }
for note in "$1"/containers/*; do [ -f "$note" ] && { remove "$note" || remove "$note"; }; done
rm -rf -- "$1"
"#;

pub fn channel(private: &Path) -> PathBuf {
    private.join("events")
}

/// Where the plugin finds the answer to each question that it has sent over the channel.
pub fn answers(private: &Path) -> PathBuf {
    private.join("answers")
}

/// Those of the SSH masters.
pub fn sockets(private: &Path) -> PathBuf {
    private.join("c")
}

pub fn container_name(private: &Path, relay: Pid) -> String {
    format!("{}-{}", private.file_name().unwrap_or_default().to_string_lossy(), relay.as_raw_pid())
}

/// While this file names an engine, the container has not ended well, and is the keeper's to remove.
pub fn container_note(private: &Path, relay: Pid) -> PathBuf {
    private.join("containers").join(container_name(private, relay))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Killed(i32),
    TimedOut(Duration),
    Cancelled(i32),
}

pub trait Watcher {
    fn output(&mut self, bytes: &[u8]);
    fn events(&mut self, _bytes: &[u8]) {}
    fn tick(&mut self) {}
    /// It has heard enough for now, and the child is waiting.
    fn wants_pause(&self) -> bool {
        false
    }
}

impl Watcher for Vec<u8> {
    fn output(&mut self, bytes: &[u8]) {
        self.extend(bytes);
    }
}

/// A running process, which must be watched to its end.
pub struct Child {
    pid: Pid,
    output: Receiver,
    exits: tokio::signal::unix::Signal,
    /// Holds the pipe's other end open, so that it never reads as ended: only the exit counts.
    _command: Command,
}

pub struct Supervisor {
    dir: PathBuf,
    signals: Signals,
    channel: Receiver,
    keeper: (Pid, ChildStdin),
    services: Vec<Pid>,
    /// Each child that has not been watched to its end, and how it ended if it has.
    children: HashMap<Pid, Option<WaitStatus>>,
    /// Those of them that stand for a container.
    relays: Vec<Pid>,
    /// A process whose command line has one of these stays until `finish`, with all that is below it.
    pub lasting: &'static [&'static str],
    /// Set once descendants have been told to stop: when those still there get killed.
    kill_at: Option<Instant>,
}

impl Supervisor {
    pub fn start(env: &Env, signals: &Signals) -> Result<Self> {
        // A socket's path may be 107 bytes, of which ssh needs 70, and ssh expands `%` in it.
        let usable =
            |dir: &&str| dir.len() <= 20 && dir.starts_with('/') && !dir.contains(['%', ' ', '$', '"', '\'']);
        let parent = env.get("TMPDIR").filter(usable).unwrap_or("/tmp");
        let mut builder = tempfile::Builder::new();
        builder.prefix("playgate-").permissions(Permissions::from_mode(0o700));
        let dir = builder.tempdir_in(parent).doing(format_args!("create a private folder in {parent}"))?;
        Self::at(dir.path().into(), env, signals).inspect(|_| drop(dir.keep()))
    }

    /// With a private folder that is already there.
    pub fn at(dir: PathBuf, env: &Env, signals: &Signals) -> Result<Self> {
        let fifo = channel(&dir);
        rustix::fs::mknodat(CWD, &fifo, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            .doing("create the event channel")?;
        // Open for writing too, so that it does not read as ended between two writers.
        let channel = File::options().read(true).write(true).open(&fifo).and_then(Receiver::from_file);
        let channel = channel.doing("open the event channel")?;
        for folder in ["c", "containers", "ssh"] {
            std::fs::create_dir_all(dir.join(folder)).doing("fill the private folder")?;
        }
        // Orphans, such as workers in their own sessions and SSH masters, become our children.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).doing("adopt orphans")?;

        // With what a container engine needs to find its containers.
        let mut own = env.clone();
        own.retain(|name| {
            ["HOME", "XDG_", "DOCKER_", "CONTAINER", "STORAGE_"].iter().any(|start| name.starts_with(start))
        });
        own.set("PATH", format!("{}:/usr/bin:/bin", env.get("PATH").unwrap_or("/bin")));
        let args = ["-c".as_ref(), KEEPER.as_ref(), "playgate-keeper".as_ref(), dir.as_os_str()];
        let spec = Spec::new("/bin/sh", args, &own);
        let mut keeper = spec.spawn(spec.command().stdin(Stdio::piped()))?;
        let input = keeper.stdin.take().ok_or("no pipe").doing("start the keeper")?;
        let keeper = (Pid::from_child(&keeper), input);
        Ok(Self {
            dir,
            signals: signals.clone(),
            channel,
            keeper,
            services: Vec::new(),
            children: HashMap::new(),
            relays: Vec::new(),
            lasting: &[],
            kill_at: None,
        })
    }

    /// Only this user can enter it, and it is removed however the run ends.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    pub fn write_private(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        let write = || {
            std::fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
            File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&path)?
                .write_all(content.as_ref())
        };
        write().doing(format_args!("write {}", path.display()))?;
        Ok(path)
    }

    /// Starts a program that stays until `finish`. Its arguments must name the private folder.
    pub fn serve(&mut self, spec: &Spec) -> Result<()> {
        self.services.push(Pid::from_child(&spec.spawn(&mut spec.command())?));
        self.tell_keeper();
        Ok(())
    }

    fn tell_keeper(&mut self) {
        let groups: Vec<String> = self
            .services
            .iter()
            .chain(self.children.keys())
            .map(|pid| pid.as_raw_pid().to_string())
            .collect();
        let _ = writeln!(self.keeper.1, "{}", groups.join(" "));
    }

    pub async fn capture(&mut self, spec: Spec) -> Result<(bool, String)> {
        let mut output = Vec::new();
        match self.run(spec, &mut output).await? {
            Exit::Cancelled(signal) => Err(Error::cancelled(signal)),
            exit => Ok((exit == Exit::Code(0), String::from_utf8_lossy(&output).trim_end().into())),
        }
    }

    pub async fn run(&mut self, spec: Spec, watcher: &mut impl Watcher) -> Result<Exit> {
        let mut child = self.launch(&spec).await?;
        loop {
            if let Some(exit) = self.watch(&mut child, spec.timeout, watcher).await {
                return Ok(exit);
            }
        }
    }

    pub async fn launch(&mut self, spec: &Spec) -> Result<Child> {
        let (child, stdin) = self.launch_with_its_input(spec).await?;
        let _ = stdin.map(|mut stdin| stdin.write_all(&spec.stdin));
        Ok(child)
    }

    /// Whether it has neither ended nor been told to.
    pub fn is_running(&self, child: &Child) -> bool {
        self.kill_at.is_none() && matches!(self.children.get(&child.pid), Some(None))
    }

    pub async fn launch_with_its_input(&mut self, spec: &Spec) -> Result<(Child, Option<ChildStdin>)> {
        self.settle().await;
        if let Some(signal) = self.signals.first() {
            return Err(Error::cancelled(signal));
        }
        let exits = tokio::signal::unix::signal(SignalKind::child()).doing("watch for children")?;
        let (reader, writer) = std::io::pipe().doing("create a pipe")?;
        let output = Receiver::from_owned_fd(reader.into()).doing("watch a pipe")?;
        let mut command = spec.command();
        if !spec.drop_stderr {
            command.stderr(writer.try_clone().doing("share a pipe")?);
        }
        let mut child = spec.spawn(command.stdout(writer).stdin(Stdio::piped()))?;
        let pid = Pid::from_child(&child);
        self.children.insert(pid, None);
        self.relays.extend(spec.is_relay.then_some(pid));
        self.tell_keeper();
        Ok((Child { pid, output, exits, _command: command }, child.stdin.take()))
    }

    /// `None` if the watcher wants a pause. On a time-out or a signal it returns as soon as the
    /// descendants have been told to stop, so that reports get written before any waiting.
    pub async fn watch(
        &mut self,
        child: &mut Child,
        timeout: Option<Duration>,
        watcher: &mut impl Watcher,
    ) -> Option<Exit> {
        let Child { pid, output, exits, .. } = child;
        let deadline = timeout.map(|limit| Instant::now() + limit);
        let mut ticks = tokio::time::interval(Duration::from_millis(250));
        let mut buffer = vec![0; 64 * 1024];
        let exit = loop {
            tokio::select! {
                biased;
                signal = self.signals.nth(0) => break Exit::Cancelled(signal),
                _ = exits.recv() => {
                    reap(&mut self.children);
                    if let Some(Some(status)) = self.children.get(pid) {
                        break exit_of(*status);
                    }
                }
                _ = ticks.tick() => match timeout {
                    Some(limit) if deadline.is_some_and(|at| Instant::now() >= at) => break Exit::TimedOut(limit),
                    _ => watcher.tick(),
                },
                _ = output.readable(), if !outlet::is_backed_up() => while_ready(output, || self.relay(output, &mut buffer, watcher)),
                _ = self.channel.readable() => while_ready(&self.channel, || self.relay_events(watcher)),
            }
            if watcher.wants_pause() {
                self.relay(output, &mut buffer, watcher);
                return None;
            }
            // A child that never pauses must not keep signals and timers from being noticed.
            tokio::task::yield_now().await;
        };
        if !matches!(exit, Exit::Code(_)) {
            self.begin_stop(&tree::descendants());
        }
        // Bounded, because a process left behind may hold the pipe and go on writing.
        for _ in 0..16 {
            if !self.relay(output, &mut buffer, watcher) {
                break;
            }
        }
        if self.kill_at.is_none() {
            self.children.remove(pid);
            self.relays.retain(|relay| relay != pid);
            self.tell_keeper();
        }
        Some(exit)
    }

    /// Events go first: one that names a secret was written before the output that shows it.
    fn relay(&self, output: &Receiver, buffer: &mut [u8], watcher: &mut impl Watcher) -> bool {
        let read = rustix::io::read(output, &mut *buffer).unwrap_or(0);
        self.relay_events(watcher);
        watcher.output(&buffer[..read]);
        read > 0
    }

    /// Takes all that has been written so far, which one read of a pipe's size does.
    fn relay_events(&self, watcher: &mut impl Watcher) -> bool {
        let waiting = rustix::io::ioctl_fionread(&self.channel).unwrap_or(0);
        let mut bytes = vec![0; waiting as usize];
        let read = rustix::io::read(&self.channel, &mut bytes).unwrap_or(0);
        watcher.events(&bytes[..read]);
        read > 0
    }

    /// Waits, unless a signal comes first.
    pub async fn pause(&self, time: Duration) -> Result<()> {
        self.signals
            .unless_stopped(async {
                tokio::time::sleep(time).await;
                Ok(())
            })
            .await
    }
}

/// Tells tokio that the pipe is empty once `read` gets nothing from it.
fn while_ready(pipe: &Receiver, read: impl FnOnce() -> bool) {
    let _ = pipe.try_io(|| read().then_some(()).ok_or(ErrorKind::WouldBlock.into()));
}

/// Collects every child that has ended, adopted ones too, and notes how ours did.
fn reap(ours: &mut HashMap<Pid, Option<WaitStatus>>) {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    ended.for_each(|(pid, status)| _ = ours.entry(pid).and_modify(|ending| *ending = Some(status)));
}

fn exit_of(status: WaitStatus) -> Exit {
    match (status.exit_status(), status.terminating_signal().unwrap_or(0)) {
        (Some(code), _) => Exit::Code(code),
        // GitLab's Docker executor signals our children before us.
        (None, signal) if [Signal::TERM, Signal::INT].map(Signal::as_raw).contains(&signal) => {
            Exit::Cancelled(signal)
        }
        (None, signal) => Exit::Killed(signal),
    }
}
