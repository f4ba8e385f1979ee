//! Turns an SSH key, as people really paste one, into the exact text that `ssh-add` accepts.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::policy::keys::{Key, KeyFrom};
use crate::system::env::Env;

/// The largest key: far above a 16,384-bit RSA key, and below what a pipe takes without a reader.
const MAX_BYTES: usize = 32 * 1024;

/// Serialised only onto the stdin of a container.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Exposed", into = "Exposed")]
pub struct PrivateKey {
    /// Where it came from, for messages.
    pub source: String,
    pub pem: SecretString,
    pub passphrase: Option<SecretString>,
    pub passphrase_variable: Option<String>,
}

type Exposed = (String, String, Option<String>, Option<String>);

impl From<Exposed> for PrivateKey {
    fn from((source, pem, passphrase, passphrase_variable): Exposed) -> Self {
        Self { source, pem: pem.into(), passphrase: passphrase.map(Into::into), passphrase_variable }
    }
}

impl From<PrivateKey> for Exposed {
    fn from(key: PrivateKey) -> Self {
        let passphrase = key.passphrase.map(|text| text.expose_secret().into());
        (key.source, key.pem.expose_secret().into(), passphrase, key.passphrase_variable)
    }
}

pub fn load(key: &Key, root: &Path, env: &Env) -> Result<PrivateKey> {
    let mut found = Vec::new();
    match &key.from {
        KeyFrom::Secret(secret) => {
            let source = if key.for_plans { "ssh.plan_key" } else { "ssh.key" };
            let text = super::read(secret, &format!("`{source}`"), root, env)?;
            found.push((source.to_owned(), normalise(source, text.expose_secret())?));
        }
        KeyFrom::Variables(_) => {
            for name in key.variables().into_iter().filter(|name| env.has(name)) {
                found.push((name.clone(), normalise(&name, env.get(&name).unwrap_or_default())?));
            }
        }
    }
    if let [(one, first), (other, second)] = &found[..]
        && first != second
    {
        return Err(Error::cannot_run(format!(
            "`{one}` and `{other}` hold different keys. Remove the one that is not meant."
        )));
    }
    let (source, pem) =
        found.into_iter().next().ok_or_else(|| Error::cannot_run("the SSH key is not set"))?;
    let passphrase_variable = key.prefix.as_ref().map(|prefix| format!("{prefix}_SSH_KEY_PASSPHRASE"));
    let passphrase = passphrase_variable.as_ref().and_then(|name| env.get(name));
    let passphrase = passphrase.map(|text| text.trim_end_matches(['\r', '\n']).into());
    Ok(PrivateKey { source, pem: pem.into(), passphrase, passphrase_variable })
}

fn normalise(source: &str, value: &str) -> Result<String> {
    let unusable = |why: &str| Error::cannot_run(format!("`{source}` {why}"));
    let unescape = |text: String| text.replace(r"\r", "\r").replace(r"\n", "\n");
    let mut text = unescape(super::pasted(source, value)?);
    if let Some(decoded) = from_base64(&text).and_then(|bytes| String::from_utf8(bytes).ok()) {
        text = unescape(decoded);
    }
    let is_public = |word: &str| {
        ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-"].iter().any(|kind| word.starts_with(kind))
    };
    if text.contains("PuTTY-User-Key-File") {
        return Err(unusable(
            "holds a PuTTY key. Convert it with `puttygen key.ppk -O private-openssh -o key`.",
        ));
    }
    if !text.contains("PRIVATE KEY")
        && (text.contains("PUBLIC KEY") || text.split_whitespace().any(is_public))
    {
        return Err(unusable("holds a public key. It needs the private one: the file without `.pub`."));
    }
    if text.len() > MAX_BYTES {
        return Err(unusable("is too long to be an SSH key. It needs the content of one private key file."));
    }
    let Some((label, rest)) = text.split_once("-----BEGIN ").and_then(|(_, rest)| rest.split_once("-----"))
    else {
        return Err(unusable(
            "holds no private key. It needs the whole file from its `-----BEGIN` line, or that in base64.",
        ));
    };
    let Some((body, _)) = rest.split_once("-----END ") else {
        return Err(unusable(
            "is cut short: the key has no `-----END` line. Paste the whole file, or its base64.",
        ));
    };
    // Rebuilt word by word, since newlines may have become blanks on the way.
    let (mut headers, mut data) = (String::new(), String::new());
    let mut words = body.split_whitespace();
    while let Some(word) = words.next() {
        if word.ends_with(':') {
            headers += &format!("{word} {}\n", words.next().unwrap_or_default());
        } else {
            data += word;
        }
    }
    let damaged =
        || unusable("is damaged: the text between its BEGIN and END lines is not base64. Paste it again.");
    let data = STANDARD.encode(from_base64(&data).ok_or_else(damaged)?);
    let lines: Vec<_> = data.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    let gap = if headers.is_empty() { "" } else { "\n" };
    Ok(format!("-----BEGIN {label}-----\n{headers}{gap}{}\n-----END {label}-----\n", lines.join("\n")))
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD.decode(text.split_whitespace().collect::<String>().trim_end_matches('=')).ok()
}
