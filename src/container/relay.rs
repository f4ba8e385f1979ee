//! The job's end of a container: it feeds it, and passes on its output, events and exit code.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::process::getpid;

use super::{ContainerSpec, EVENTS, EXIT, ExecRequest, GREETING, INSIDE};
use crate::error::{Doing, Error, Result};
use crate::process::{self, Signals, Spec};
use crate::system::env::Env;

/// `dd` because `head` may read past the binary. `$0` is where it goes, and `$1` its size.
const BOOTSTRAP: &str =
    r#"dd of="$0" bs="$1" count=1 iflag=fullblock 2>/dev/null && chmod 700 "$0" && exec "$0""#;

const POLL: Duration = Duration::from_millis(2);

/// A signal stops the container. We stay, for the files that it sends back.
pub async fn run(env: Env) -> Result<u8> {
    let (signals, (stop, stopped)) = (Signals::listen()?, mpsc::channel());
    tokio::spawn(async move { stop.send(signals.nth(0).await) });
    tokio::task::spawn_blocking(move || follow(&env, stopped)).await.doing("follow the container")?
}

fn follow(env: &Env, stopped: Receiver<i32>) -> Result<u8> {
    let container: ContainerSpec = serde_json::from_reader(io::stdin().lock()).doing("read what to run")?;
    let mut binary = File::open("/proc/self/exe").doing("read this binary")?;
    let private = container.request.private.clone();
    let name = process::container_name(&private, getpid());
    let arguments = arguments(&container, &name, binary.metadata().doing("read this binary")?.len(), env)?;

    let note = process::container_note(&private, getpid());
    std::fs::write(&note, &container.engine).doing("note the container")?;
    let (child, stdin, stdout) = Spec::new(&container.engine, arguments, env).piped()?;
    let request = std::sync::Arc::new(container.request);
    let feeding = request.clone();
    std::thread::spawn(move || {
        match feed(&mut binary, &feeding, BufWriter::with_capacity(1 << 16, stdin), &stopped) {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
            Err(cause) => {
                crate::system::console::eprint(&format!("could not copy into the container: {cause}\n"))
            }
        }
    });
    let mut stdout = BufReader::new(stdout);
    let outcome = match greeted(&mut stdout) {
        true => listen(&mut stdout, &private).doing("follow the container to its end").and_then(|code| {
            request.sync.take_back(&mut stdout).doing("copy files back from the container").map(|()| code)
        }),
        false => Err(Error::cannot_run(
            "playgate did not start in the image, which needs `sh` and `dd`, and the static build of playgate unless it has the same C library.",
        )),
    };
    drop(stdout);
    if process::outlast(&child) && outcome.is_ok() {
        let _ = std::fs::remove_file(note);
    }
    outcome
}

fn arguments(container: &ContainerSpec, name: &str, size: u64, env: &Env) -> Result<Vec<String>> {
    let own = shlex::split(env.get("PLAYGATE_CONTAINER_ARGS").unwrap_or_default())
        .ok_or_else(|| Error::usage("`PLAYGATE_CONTAINER_ARGS` has a quote that never ends. Close it."))?;
    let own = own.iter().map(String::as_str);
    // The engine's log would keep Ansible's output before it is redacted.
    let fixed = ["run", "--rm", "--interactive", "--log-driver=none", "--stop-timeout=1", "--name", name];
    // Ansible reaches what it would reach without an image.
    let network = Some("--network=host").filter(|_| !own.clone().any(|word| word.starts_with("--net")));
    let entrypoint = Some("--entrypoint=").filter(|_| !container.keeps_entrypoint);
    let mut arguments: Vec<String> =
        fixed.into_iter().chain(network).chain(entrypoint).chain(own).map(Into::into).collect();
    for folder in container.request.sync.mounts(&container.request.private) {
        let folder = folder.to_string_lossy();
        if folder.contains(':') || folder == "/" {
            return Err(Error::cannot_run(format!("no container can have a folder at `{folder}`. Move it.")));
        }
        arguments.push(format!("--tmpfs={folder}:rw,exec,mode=777"));
    }
    let inside = container.request.private.join(INSIDE);
    arguments.extend(
        [&container.image, "sh", "-c", BOOTSTRAP, &inside.to_string_lossy(), &size.to_string()]
            .map(Into::into),
    );
    Ok(arguments)
}

/// Holds the input open until a signal comes, since its end stops the container.
fn feed(
    binary: &mut File,
    request: &ExecRequest,
    mut to: impl Write,
    stopped: &Receiver<i32>,
) -> io::Result<()> {
    io::copy(binary, &mut to)?;
    writeln!(to, "{}", serde_json::to_string(request)?)?;
    request.sync.send(&request.private, &mut to)?;
    if let Some(orders) = &request.sync.orders {
        while !orders.exists() {
            if stopped.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
        }
        writeln!(to, "{}", std::fs::read_to_string(orders)?)?;
        let answers = process::answers(&request.private);
        while to.flush().is_ok() && stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            for entry in std::fs::read_dir(&answers).into_iter().flatten().flatten() {
                // A draft's name begins with a dot.
                if let Some(name) = entry.file_name().to_str().filter(|name| !name.starts_with('.')) {
                    writeln!(to, "{name} {}", std::fs::read_to_string(entry.path())?)?;
                    std::fs::remove_file(entry.path())?;
                }
            }
        }
        return Ok(());
    }
    let _ = stopped.recv();
    Ok(())
}

fn greeted(from: &mut impl BufRead) -> bool {
    let mut line = Vec::new();
    while from.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if line.ends_with(GREETING) {
            return true;
        }
        let _ = io::stdout().write_all(&line);
        line.clear();
    }
    false
}

/// Returns the command's exit code. After a time-out nobody reads what we pass on.
fn listen(from: &mut impl Read, private: &Path) -> io::Result<u8> {
    let (channel, mut events) = (File::options().write(true).open(process::channel(private))?, Vec::new());
    loop {
        let mut head = [0; 5];
        from.read_exact(&mut head)?;
        let ([kind, length @ ..], mut bytes) = (head, Vec::new());
        from.take(u32::from_be_bytes(length).into()).read_to_end(&mut bytes)?;
        match kind {
            EXIT => return Ok(bytes.first().copied().unwrap_or(1)),
            // In whole lines and under the plugin's lock, since other surveys may be writing too.
            EVENTS => {
                let end = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| events.len() + at + 1);
                events.extend(bytes);
                channel.lock()?;
                let _ = (&channel).write_all(events.drain(..end).as_slice());
                channel.unlock()?;
            }
            _ => drop(io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())),
        }
    }
}
