//! The container's end: it runs the command under a supervisor of its own.

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

use rustix::process::{Signal, getpid, kill_process};

use super::{EVENTS, EXIT, ExecRequest, GREETING, OUTPUT};
use crate::error::{Doing, Result, exit};
use crate::process::{self, Exit, Signals, Spec, Supervisor, Watcher};
use crate::secrets;
use crate::ssh_wrapper;
use crate::system::env::Env;

struct Frames;

impl Frames {
    fn send(kind: u8, bytes: &[u8]) {
        if !bytes.is_empty() {
            let frame = [&[kind][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat();
            let _ = io::stdout().write_all(&frame).and_then(|()| io::stdout().flush());
        }
    }
}

impl Watcher for Frames {
    fn output(&mut self, bytes: &[u8]) {
        Self::send(OUTPUT, bytes);
    }

    fn events(&mut self, bytes: &[u8]) {
        Self::send(EVENTS, bytes);
    }
}

/// `image` is the image's own environment, which ours is laid over.
pub async fn run(image: &Env) -> Result<u8> {
    let signals = Signals::listen()?;
    io::stdout().write_all(GREETING).doing("greet")?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).doing("read what to run")?;
    let request: ExecRequest = serde_json::from_str(&line).doing("read what to run")?;
    let before =
        request.sync.receive(&mut io::stdin().lock()).doing("copy the project into the container")?;
    let (orders, answers) = (request.sync.orders.clone(), process::answers(&request.private));
    std::thread::spawn(move || await_orders(orders, &answers));

    let own = image.all().map(|(name, value)| (name.clone(), value.clone()));
    let env: Env = own.chain(request.env.clone()).collect();
    // It must outlive the sending back, since the private folder goes with it.
    let mut supervisor = Supervisor::at(request.private.clone(), &env, &signals)?;
    let code = command(&request, &env, &mut supervisor).await.unwrap_or_else(|error| {
        Frames.output(format!("ERROR! In the image: {error}\n").as_bytes());
        error.code
    });
    Frames::send(EXIT, &[code]);
    request.sync.send_back(&before, &mut io::BufWriter::new(io::stdout())).doing("send files back")?;
    Ok(0)
}

async fn command(request: &ExecRequest, env: &Env, supervisor: &mut Supervisor) -> Result<u8> {
    ssh_wrapper::install(&request.private)?;
    keep_out_of_the_layer(env, &request.private);
    if let Some(key) = &request.key {
        secrets::agent::start(supervisor, key, env).await?;
    }
    let (program, args) = request.command.split_first().ok_or("it is empty").doing("read the command")?;
    let spec = Spec { cwd: request.cwd.clone(), ..Spec::new(&program.to_string_lossy(), args, env) };
    let ending = supervisor.run(spec, &mut Frames).await?;
    supervisor.settle().await;
    Ok(match ending {
        Exit::Code(code) => code as u8,
        Exit::Killed(signal) | Exit::Cancelled(signal) => exit::signalled(signal),
        Exit::TimedOut(_) => exit::FAILED,
    })
}

/// A task on the control node puts its arguments in `~/.ansible/tmp`. Where that cannot be made
/// a link, Ansible cannot write to it either, or the image has chosen otherwise.
fn keep_out_of_the_layer(env: &Env, private: &Path) {
    let (own, tmp) = (Path::new(env.get("HOME").unwrap_or("/")).join(".ansible"), private.join("tasks"));
    let _ = std::fs::remove_dir(own.join("tmp"));
    let made = std::fs::create_dir_all(&own).and_then(|()| std::fs::create_dir(&tmp));
    let _ = made.and_then(|()| std::os::unix::fs::symlink(tmp, own.join("tmp")));
}

/// The first line has the orders, and each later one an answer. The end of the input means that the relay was told
/// to stop, or is gone.
fn await_orders(mut orders: Option<PathBuf>, answers: &Path) {
    let _ = std::fs::create_dir(answers);
    for line in io::stdin().lock().lines().map_while(io::Result::ok) {
        let (name, answer) = line.split_once(' ').unwrap_or_default();
        let (file, text) = orders.take().map_or((answers.join(name), answer), |file| (file, &line));
        let draft = file.with_extension("draft");
        let _ = std::fs::write(&draft, text).and_then(|()| std::fs::rename(draft, file));
    }
    let _ = kill_process(getpid(), Signal::TERM);
}
