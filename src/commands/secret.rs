//! `playgate secret`: age identities and files.

use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::cli::SecretCommand;
use crate::config::values::AGE_KEY;
use crate::error::{Doing, Error, Result};
use crate::secrets::age::{self, Identities};
use crate::system::console;
use crate::system::env::Env;

pub fn run(command: SecretCommand, env: &Env) -> Result<u8> {
    let own = |flag: &str| {
        let identity = env.get(AGE_KEY).ok_or_else(|| {
            Error::usage(format!("there is no key to use. Pass `{flag}`, or set `{AGE_KEY}`."))
        })?;
        Identities::parse(AGE_KEY, identity)
    };
    match command {
        SecretCommand::Keygen { output } => {
            if let Some(path) = output.as_ref().filter(|path| path.exists()) {
                return Err(Error::usage(format!(
                    "{} exists, and an identity that is overwritten is lost. Name a new file.",
                    path.display()
                )));
            }
            let (identity, recipient) = age::generate();
            write(output.as_deref(), identity.as_bytes())?;
            console::eprint(&format!("Public key: {recipient}\n"));
        }
        SecretCommand::Encrypt { file, recipients, armor, output } => {
            let named = recipients.iter().map(|text| age::recipient(text)).collect::<Result<Vec<_>>>()?;
            let recipients = if named.is_empty() { own("--recipient")?.recipients() } else { named };
            write(output.as_deref(), &age::encrypt(&recipients, &read(file.as_deref())?, armor)?)?;
        }
        SecretCommand::Decrypt { file, identity, output } => {
            let identities = match identity {
                Some(path) => {
                    Identities::parse(&path.to_string_lossy(), &String::from_utf8_lossy(&read(Some(&path))?))?
                }
                None => own("--identity")?,
            };
            let name = file.as_ref().map_or("standard input".into(), |path| path.to_string_lossy());
            write(output.as_deref(), &identities.decrypt(&name, &read(file.as_deref())?)?)?;
        }
    }
    Ok(0)
}

fn read(file: Option<&Path>) -> Result<Vec<u8>> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        let mut bytes = Vec::new();
        return std::io::stdin().read_to_end(&mut bytes).map(|_| bytes).doing("read standard input");
    };
    std::fs::read(path)
        .map_err(|cause| Error::usage(format!("could not read {}: {cause}. Check the path.", path.display())))
}

fn write(file: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match file {
        None => std::io::stdout()
            .write_all(bytes)
            .and_then(|()| std::io::stdout().flush())
            .doing("write to standard output"),
        Some(path) => {
            let created =
                std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
            created.and_then(|mut file| file.write_all(bytes)).doing(format_args!("write {}", path.display()))
        }
    }
}
