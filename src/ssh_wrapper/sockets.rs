//! Which commands share a connection: those that the project would let share one, if they are also
//! the same command. Every socket is private, since one that another run left would let us in with
//! no key and no host check.

use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use crate::process;
use crate::text::fingerprint;

/// The plugin's name for Ansible's whole `ssh` command, which it also gives to sftp and scp.
const IDENTITY: &str = "PLAYGATE_CONNECTION_";
/// The flags that choose what a connection is used for, and not where it leads.
const OF_A_SESSION: &str = "NOTWfnqstv";

/// The plugin's name for the connection, taken from one of Ansible's `ssh` commands.
pub fn identity(command: &[String]) -> String {
    command.iter().find_map(|word| word.split_once(IDENTITY)).unwrap_or_default().1.into()
}

pub enum Socket {
    /// The project shares nothing for this command.
    None,
    /// An outer call of the wrapper has chosen already.
    Chosen(PathBuf),
    /// `family` stands for the socket that the project would have used.
    Own { family: String, identity: String },
}

impl Socket {
    /// `ssh` is asked where the command line does not settle it.
    pub fn of(arguments: &Arguments, folder: &Path, ssh: Option<&Path>) -> Self {
        let given = arguments.values('S').last().or_else(|| arguments.options("ControlPath").next());
        let theirs = match given {
            Some(path) if Path::new(path).starts_with(folder) => return Self::Chosen(path.into()),
            Some(path) if !path.contains(['%', '$']) => Some(path.to_owned()),
            _ => ssh.and_then(|ssh| configured(ssh, arguments)),
        };
        let Some(theirs) = theirs.filter(|path| !path.eq_ignore_ascii_case("none")) else {
            return Self::None;
        };
        let named = arguments.options("SendEnv").find_map(|name| name.strip_prefix(IDENTITY));
        let identity = named.map(Into::into).unwrap_or_else(|| {
            let cwd = std::env::current_dir().unwrap_or_default();
            fingerprint([format!("{cwd:?} {:?}", arguments.without(OF_A_SESSION).flags)])
        });
        let family = fingerprint([&theirs, arguments.destination.as_deref().unwrap_or_default()]);
        Self::Own { family, identity }
    }

    pub fn path(&self, folder: &Path) -> PathBuf {
        match self {
            Self::None => "none".into(),
            Self::Chosen(path) => path.clone(),
            Self::Own { family, identity } => folder.join(format!("{family}-{identity}")),
        }
    }

    /// The open sockets that would have been one without playgate. `meta: reset_connection` means them all.
    pub fn relatives(&self, folder: &Path) -> Vec<PathBuf> {
        let Self::Own { family, .. } = self else { return Vec::new() };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(family))
            .map(|entry| entry.path())
            .collect()
    }
}

/// The socket that ssh would use. With it go the host, port and user, since older versions leave `%h` as it is.
fn configured(ssh: &Path, arguments: &Arguments) -> Option<String> {
    let settings = settings(ssh, arguments)?;
    let setting = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name));
    let path = setting("controlpath ").filter(|path| *path != "none")?;
    let place = ["hostname ", "port ", "user "].map(setting);
    Some(if path.contains('%') { format!("{path} {place:?}") } else { path.into() })
}

/// What ssh makes of these arguments and its config files.
pub fn settings(ssh: &Path, arguments: &Arguments) -> Option<String> {
    let mut query = arguments.without(OF_A_SESSION);
    query.flags.push(('G', None));
    process::output_of(ssh, &query.words())
}
