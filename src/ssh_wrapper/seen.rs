//! What the project's own settings asked of ssh. The wrapper leaves a file for each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::{records, sockets};

const USER: &str = "seen-user-";

#[derive(Clone, Copy)]
pub enum Seen {
    CheckingOff,
    OwnKey,
    /// A key file in ssh's config, which no option can take away.
    ConfiguredKey,
}

impl Seen {
    pub fn file(self, private: &Path) -> PathBuf {
        records(private).join(match self {
            Self::CheckingOff => "seen-checking-off",
            Self::OwnKey => "seen-own-key",
            Self::ConfiguredKey => "seen-configured-key",
        })
    }
}

pub fn note(arguments: &Arguments, private: &Path) {
    let checking = arguments.options("StrictHostKeyChecking").next().unwrap_or_default().to_lowercase();
    let seen = [
        (Seen::CheckingOff, ["no", "off", "false"].contains(&&*checking)),
        (Seen::OwnKey, arguments.options("IdentityFile").next().is_some()),
    ];
    let user = arguments.options("User").chain(arguments.values('l')).next();
    // `-W` is on the way to a host, through a jump host.
    let user = user.filter(|_| arguments.values('W').next().is_none());
    let files = seen.iter().filter(|seen| seen.1).map(|seen| seen.0.file(private));
    files
        .chain(user.map(|user| records(private).join(format!("{USER}{user}"))))
        .for_each(|file| _ = std::fs::write(file, ""));
}

pub fn note_configured_keys(ssh: &Path, arguments: &Arguments, private: &Path) {
    let settings = sockets::settings(ssh, arguments).unwrap_or_default();
    if settings.lines().filter_map(|line| line.strip_prefix("identityfile ")).any(|file| file != "none") {
        _ = std::fs::write(Seen::ConfiguredKey.file(private), "");
    }
}

pub fn users(private: &Path) -> BTreeSet<String> {
    let files = std::fs::read_dir(records(private)).into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.file_name().to_str()?.strip_prefix(USER)?.into())).collect()
}
