//! The small programs that playgate becomes when it is started under another name.
//!
//! As `ssh` it puts its own options before the project's, since ssh keeps the first value of
//! each: no inventory variable can displace them, and a jump host is checked like any other.
//! As `playgate-shell` it is the shell in which ssh runs a `ProxyCommand`.
//! As `playgate-askpass` it gives `ssh-add` the passphrase, once.

mod arguments;
mod proxy;
mod seen;
mod sockets;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Result};
use crate::process;
use crate::system::console;
use crate::system::env::Env;
use arguments::Arguments;
pub use seen::{Seen, users};
use sockets::Socket;
pub use sockets::identity;

pub const PASSPHRASE_ASKED: &str = "playgate: no passphrase fits";
pub const RELAY: &str = "playgate-container";
/// Key files add up, so with this option the wrapper also takes away those that the project names.
pub const NO_KEY_FILES: &str = "IdentityFile=none";
const FOLDER: &str = "bin";
const OPTIONS: &str = "PLAYGATE_SSH_OPTIONS";
/// The variable that names the user whom a plan logs in as.
pub const USER: &str = "PLAYGATE_SSH_USER";
/// The plugin sets this variable where a task or a lookup may start ssh by itself.
const OF_A_TASK: &str = "PLAYGATE_SSH_OF_A_TASK";
const PRIVATE: &str = "PLAYGATE_SSH_DIR";
const SHELL: &str = "playgate-shell";
const OWN_SHELL: &str = "PLAYGATE_SSH_SHELL";
const PROGRAM: &str = "PLAYGATE_SSH_PROGRAM";
const PASSPHRASE: &str = "PLAYGATE_PASSPHRASE";

pub fn folder(private: &Path) -> PathBuf {
    private.join(FOLDER)
}

/// The folder of the files that ssh and the wrapper read and write, wherever they run.
pub fn records(private: &Path) -> PathBuf {
    private.join("ssh")
}

pub fn install(private: &Path) -> Result<()> {
    let link = || {
        let ourselves = std::env::current_exe()?;
        std::fs::create_dir(folder(private))?;
        let names = ["ssh", "scp", "sftp", "playgate-askpass", SHELL, RELAY];
        names.iter().try_for_each(|name| std::os::unix::fs::symlink(&ourselves, folder(private).join(name)))
    };
    link().doing("link the ssh wrapper")
}

pub fn impose(env: &mut Env, private: &Path, options: &[String]) {
    env.set(PRIVATE, private);
    env.set(OPTIONS, options.join("\n"));
}

pub fn answer_with(env: &mut Env, private: &Path, passphrase: Option<&str>) {
    env.set("SSH_ASKPASS", folder(private).join("playgate-askpass"));
    env.set("SSH_ASKPASS_REQUIRE", "force");
    // What OpenSSH before 8.4 wants instead.
    env.set("DISPLAY", "none");
    env.set(PASSPHRASE, passphrase.unwrap_or_default());
}

/// The exit code, if this process was started as one of the wrappers.
pub fn dispatch(argv: &[OsString], env: &Env) -> Option<u8> {
    let (name, args) = argv.split_first()?;
    match Path::new(name).file_name()?.to_str()? {
        "ssh" => Some(ssh(env.get(PROGRAM).unwrap_or("ssh"), args, env)),
        name @ ("scp" | "sftp") => Some(transfer(name, args, env)),
        SHELL => Some(shell(args, env)),
        // For a project's own `ssh_executable`, which the link beside this one names.
        own if own.starts_with("ssh-") => {
            let program = std::fs::read_link(Path::new(name).with_extension("program")).ok()?;
            Some(ssh(&program.to_string_lossy(), args, env))
        }
        "playgate-askpass" => Some(askpass(args, env)),
        _ => None,
    }
}

fn askpass(args: &[OsString], env: &Env) -> u8 {
    let again = args.first().is_some_and(|prompt| prompt.to_string_lossy().starts_with("Bad passphrase"));
    match env.get(PASSPHRASE).filter(|_| !again) {
        Some(passphrase) => console::print(&format!("{passphrase}\n")),
        None => console::eprint(PASSPHRASE_ASKED),
    }
    u8::from(again || !env.has(PASSPHRASE))
}

fn ssh(program: &str, args: &[OsString], env: &Env) -> u8 {
    let private = Path::new(env.get(PRIVATE).unwrap_or_default());
    let (own, masters) = (folder(private), process::sockets(private));
    let others = other_folders(env);
    let Some(real) = find(program, &others) else { return not_started(program, "not on the PATH") };
    let mut arguments = Arguments::parse(args);
    if arguments.is_of_git() && env.has(OF_A_TASK) {
        // A repository's server is no host of the fleet, and its task has its own rules for it.
        return not_started(program, &process::replace_with(&real, "ssh", args, env).to_string());
    }
    let options = imposed(&arguments, env);
    if !env.has(OF_A_TASK) {
        seen::note(&arguments.after(&Vec::from_iter(login(&arguments, env))), private);
    }
    // A project's own script may not know `-G`.
    let openssh = if real.ends_with("ssh") { Some(real.clone()) } else { find("ssh", &others) };
    if options.iter().any(|option| option == NO_KEY_FILES) {
        arguments = arguments.without_key_files();
        openssh.iter().for_each(|ssh| seen::note_configured_keys(ssh, &arguments.after(&options), private));
    }
    let socket = Socket::of(&arguments, &masters, openssh.as_deref());
    if !socket.path(&masters).exists() {
        arguments = with_keep_alive(arguments, openssh.as_deref());
    }
    let words = |path: &Path| {
        let socket = format!("ControlPath={}", path.display());
        arguments.without("S").after(&[&options[..], &[socket]].concat()).words()
    };
    if arguments.values('O').next().is_some()
        && let relatives @ [_, ..] = &socket.relatives(&masters)[..]
    {
        let answered = relatives.iter().filter(|path| process::output_of(&real, &words(path)).is_some());
        return if answered.count() > 0 { 0 } else { 255 };
    }

    let mut inner = env.clone();
    // A jump host keeps the login that the project gives it.
    inner.retain(|name| name != PROGRAM && name != USER);
    // ProxyJump starts whatever ssh was called, and ProxyCommand what is on the PATH: us again.
    inner.set("PATH", std::env::join_paths([&own].into_iter().chain(&others)).unwrap_or_default());
    if !options.is_empty() {
        inner.set(OWN_SHELL, env.get(OWN_SHELL).or(env.get("SHELL")).unwrap_or("/bin/sh"));
        inner.set("SHELL", own.join(SHELL));
    }
    not_started(
        program,
        &process::replace_with(&real, "ssh", &words(&socket.path(&masters)), &inner).to_string(),
    )
}

/// Adds a keep-alive unless the project has its own, so that a silent host is unreachable before its lock lapses.
fn with_keep_alive(arguments: Arguments, ssh: Option<&Path>) -> Arguments {
    // Under `BatchMode`, Debian's ssh reports a default of 300, which would pass for the project's own.
    let query = arguments.after(&["BatchMode=no".into()]);
    let settings = ssh.and_then(|ssh| sockets::settings(ssh, &query)).unwrap_or_default();
    let is_unset = settings.lines().any(|line| line == "serveraliveinterval 0");
    match is_unset && arguments.options("ServerAliveInterval").next().is_none() {
        true => arguments.after(&["ServerAliveInterval=15".into(), "ServerAliveCountMax=4".into()]),
        false => arguments,
    }
}

/// The options that playgate puts before the project's.
fn imposed(arguments: &Arguments, env: &Env) -> Vec<String> {
    // Ansible's `private_key` is in an agent of Ansible's own, and named by its public half.
    let in_own_agent = arguments.options("IdentityFile").next().is_some_and(|file| file.ends_with(".pub"));
    let options = env.get(OPTIONS).unwrap_or_default().lines();
    let is_for_our_key = |option: &str| option.starts_with("IdentityAgent=") || option == NO_KEY_FILES;
    options
        .filter(|option| !(in_own_agent && is_for_our_key(option)))
        .map(Into::into)
        .chain(login(arguments, env))
        .collect()
}

fn login(arguments: &Arguments, env: &Env) -> Option<String> {
    env.get(USER).filter(|_| !arguments.is_of_git()).map(|user| format!("User={user}"))
}

/// The PATH, less the folder of the wrappers.
fn other_folders(env: &Env) -> Vec<PathBuf> {
    let own = folder(Path::new(env.get(PRIVATE).unwrap_or_default()));
    std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|dir| *dir != own).collect()
}

/// scp and sftp start ssh by its full path, unless they are told otherwise.
fn transfer(program: &str, args: &[OsString], env: &Env) -> u8 {
    let Some(real) = find(program, &other_folders(env)) else {
        return not_started(program, "not on the PATH");
    };
    let wrapper = folder(Path::new(env.get(PRIVATE).unwrap_or_default())).join("ssh");
    let args = [&["-S".into(), wrapper.into()], args].concat();
    not_started(program, &process::replace_with(&real, program, &args, env).to_string())
}

fn shell(args: &[OsString], env: &Env) -> u8 {
    let (program, mut args, mut inner) =
        (env.get(OWN_SHELL).unwrap_or("/bin/sh"), args.to_vec(), env.clone());
    inner.set("SHELL", program);
    let wrapper = folder(Path::new(env.get(PRIVATE).unwrap_or_default())).join("ssh");
    if let [_, command] = &mut args[..]
        && let Some((held, ssh)) = proxy::through(&command.to_string_lossy(), &wrapper)
        && Path::new(ssh) != wrapper
        && find(ssh, &[]).is_some()
    {
        inner.set(PROGRAM, ssh);
        *command = held.into();
    }
    not_started(program, &process::replace_with(Path::new(program), program, &args, &inner).to_string())
}

fn find(program: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let runnable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    match program.contains('/') {
        true => Some(PathBuf::from(program)).filter(runnable),
        false => folders.iter().map(|dir| dir.join(program)).find(runnable),
    }
}

fn not_started(program: &str, cause: &str) -> u8 {
    console::eprint(&format!(
        "could not start {program}: {cause}. Install the OpenSSH client in this job.\n"
    ));
    255
}
