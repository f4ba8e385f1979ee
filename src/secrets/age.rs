//! age files, as the `age` command reads and writes them.

#![expect(deprecated, reason = "X25519 is the only kind of key that Debian's age and sops can use")]

use std::io::{Read, Write};

use age::armor::{ArmoredReader, ArmoredWriter, Format};
use age::secrecy::ExposeSecret;
use age::x25519::Identity;

use crate::error::{Doing, Error, Result};

pub struct Identities {
    variable: String,
    keys: Vec<Identity>,
    quantum_safe: Vec<age::pq::Identity>,
}

/// A new identity in the form of `age-keygen`'s file, and its recipient.
pub fn generate() -> (String, String) {
    let identity = Identity::generate();
    let recipient = identity.to_public().to_string();
    (format!("# public key: {recipient}\n{}\n", identity.to_string().expose_secret()), recipient)
}

pub type Recipient = Box<dyn age::Recipient>;

pub fn recipient(text: &str) -> Result<Recipient> {
    let classic = text.trim().parse::<age::x25519::Recipient>().map(|key| Box::new(key) as Recipient);
    // The text is not repeated: it may be the identity, given by mistake.
    classic.or_else(|_| text.trim().parse::<age::pq::Recipient>().map(|key| Box::new(key) as _)).map_err(|_| {
        Error::usage("a recipient must be a whole public key from `age-keygen`, with or without `-pq`. Keys of age's plugins and SSH keys do not work here.")
    })
}

pub fn encrypt(recipients: &[Recipient], plain: &[u8], armour: bool) -> Result<Vec<u8>> {
    let encryptor = age::Encryptor::with_recipients(recipients.iter().map(|key| &**key)).doing("encrypt")?;
    let write = || {
        let format = if armour { Format::AsciiArmor } else { Format::Binary };
        let mut writer = encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), format)?)?;
        writer.write_all(plain)?;
        writer.finish()?.finish()
    };
    write().doing("encrypt")
}

impl Identities {
    /// `value` is one identity, a whole identity file, or the path of one.
    pub fn parse(variable: &str, value: &str) -> Result<Self> {
        let text = super::pasted(variable, value)?.replace(r"\n", "\n");
        let keys: Vec<Identity> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let quantum_safe = Vec::from_iter(text.split_whitespace().filter_map(|word| word.parse().ok()));
        if keys.is_empty() && quantum_safe.is_empty() {
            return Err(Error::cannot_run(format!(
                "`{variable}` holds no age identity. It needs the whole line that begins with `AGE-SECRET-KEY-`, not the `age1…` recipient."
            )));
        }
        Ok(Self { variable: variable.into(), keys, quantum_safe })
    }

    pub fn recipients(&self) -> Vec<Recipient> {
        // age refuses to mix the two kinds, since the weaker would undo the other.
        match &self.quantum_safe[..] {
            [] => self.keys.iter().map(|key| Box::new(key.to_public()) as _).collect(),
            keys => keys.iter().map(|key| Box::new(key.to_public()) as _).collect(),
        }
    }

    pub fn decrypt(&self, name: &str, file: &[u8]) -> Result<Vec<u8>> {
        let read = || -> std::result::Result<Vec<u8>, age::DecryptError> {
            let decryptor = age::Decryptor::new_buffered(ArmoredReader::new(file))?;
            let mut plain = Vec::new();
            decryptor
                .decrypt(
                    self.keys.iter().map(|key| key as _).chain(self.quantum_safe.iter().map(|key| key as _)),
                )?
                .read_to_end(&mut plain)?;
            Ok(plain)
        };
        read().map_err(|cause| {
            Error::cannot_run(match cause {
                age::DecryptError::NoMatchingKeys => format!(
                    "`{name}` was not encrypted for the identity in `{}`. Encrypt it again with `playgate secret encrypt`.",
                    self.variable
                ),
                cause => format!("`{name}` is damaged or is no age file ({cause}). Encrypt it again with `playgate secret encrypt`."),
            })
        })
    }
}
