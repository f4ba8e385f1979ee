//! The two small programs that playgate becomes when it is started under another name.
//!
//! As `ssh` it puts its own options before the project's, since ssh keeps the first value of
//! each: no inventory variable can displace them, and a jump host is checked like any other.
//! As `playgate-askpass` it gives `ssh-add` the passphrase, once.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::console;
use crate::env::Env;
use crate::error::{Doing, Result};
use crate::words::fingerprint;

pub const PASSPHRASE_ASKED: &str = "playgate: no passphrase fits";
pub const RELAY: &str = "playgate-container";
const FOLDER: &str = "bin";
const OPTIONS: &str = "PLAYGATE_SSH_OPTIONS";
const PRIVATE: &str = "PLAYGATE_SSH_DIR";
const PASSPHRASE: &str = "PLAYGATE_PASSPHRASE";

/// What the project's own settings asked of ssh. The shim leaves a file of this name.
#[derive(Clone, Copy)]
pub enum Seen {
    CheckingOff,
    OwnKey,
}

impl Seen {
    pub fn file(self, private: &Path) -> PathBuf {
        records(private).join(match self {
            Self::CheckingOff => "seen-checking-off",
            Self::OwnKey => "seen-own-key",
        })
    }
}

pub fn folder(private: &Path) -> PathBuf {
    private.join(FOLDER)
}

/// What ssh and the shim read and write, wherever they run.
pub fn records(private: &Path) -> PathBuf {
    private.join("ssh")
}

pub fn install(private: &Path) -> Result<()> {
    let link = || {
        let ourselves = std::env::current_exe()?;
        std::fs::create_dir(folder(private))?;
        let names = ["ssh", "playgate-askpass", RELAY];
        names.iter().try_for_each(|name| std::os::unix::fs::symlink(&ourselves, folder(private).join(name)))
    };
    link().doing("link the ssh shim")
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

/// The exit code, if this process was started as one of the shims.
pub fn dispatch(argv: &[OsString], env: &Env) -> Option<u8> {
    let (name, args) = argv.split_first()?;
    match Path::new(name).file_name()?.to_str()? {
        "ssh" => Some(ssh("ssh", args, env)),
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
    let given = |name| option(args, name);
    let checking_off = given("StrictHostKeyChecking")
        .is_some_and(|value| ["no", "off", "false"].contains(&&*value.to_lowercase()));
    for (seen, happened) in
        [(Seen::CheckingOff, checking_off), (Seen::OwnKey, given("IdentityFile").is_some())]
    {
        if happened {
            let _ = std::fs::write(seen.file(private), "");
        }
    }
    let mut options: Vec<String> = env.get(OPTIONS).unwrap_or_default().lines().map(Into::into).collect();
    // A master left by another run would let us in with no key and no host check.
    let mut args = args.to_vec();
    let by_flag = args
        .iter()
        .position(|arg| arg == "-S")
        .filter(|at| at + 2 < args.len())
        .and_then(|at| args.drain(at..at + 2).next_back());
    let socket =
        by_flag.map(|path| path.to_string_lossy().into()).or(given("ControlPath")).unwrap_or_default();
    if socket != "none" {
        options.push(format!("ControlPath={}/c/{}%C", private.display(), &fingerprint([socket])[..8]));
    }
    let args: Vec<OsString> =
        options.iter().flat_map(|option| ["-o".into(), option.into()]).chain(args).collect();

    let own = folder(private);
    let others: Vec<PathBuf> =
        std::env::split_paths(env.get("PATH").unwrap_or_default()).filter(|dir| *dir != own).collect();
    let runnable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let real = match program.contains('/') {
        true => Some(PathBuf::from(program)),
        false => others.iter().map(|dir| dir.join(program)).find(runnable),
    };
    // ProxyJump starts whatever ssh was called, and ProxyCommand what is on the PATH: us again.
    let path = std::env::join_paths([&own].into_iter().chain(&others)).unwrap_or_default();
    let cause = real.map_or("not on the PATH".into(), |real| {
        crate::process::replace_with(&real, "ssh", &args, path).to_string()
    });
    console::eprint(&format!(
        "could not start {program}: {cause}. Install the OpenSSH client in this job.\n"
    ));
    255
}

/// The first value of `-o Name=value`, in any of its spellings.
fn option(args: &[OsString], name: &str) -> Option<String> {
    let texts: Vec<_> = args.iter().map(|arg| OsStr::to_string_lossy(arg)).collect();
    texts.iter().enumerate().find_map(|(at, arg)| {
        let setting = if arg == "-o" { texts.get(at + 1)? } else { arg.strip_prefix("-o")? };
        let (key, value) = setting.trim().split_once(['=', ' '])?;
        key.eq_ignore_ascii_case(name).then(|| value.trim_matches([' ', '=', '"']).to_owned())
    })
}
