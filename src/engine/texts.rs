//! Reads a project's files for the analysis of what a change can reach.

use std::path::{Path, PathBuf};

use crate::select::affected::{Content, Texts, lexical};
use crate::system::walk;

const MAX_SCANNED: u64 = 4 << 20;
const VAULT: &str = "$ANSIBLE_VAULT;";

/// `paths` are files and folders. `plain_vaults` are the files whose encrypted parts are mere values.
pub fn read(paths: impl Iterator<Item = PathBuf>, plain_vaults: &[PathBuf]) -> Texts {
    let mut texts = Texts::new();
    for path in paths {
        let files = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                walk::files(&path, &|path| !path.ends_with(".git")).unwrap_or(vec![path])
            }
            Ok(_) => vec![path],
            Err(_) => continue,
        };
        for file in files {
            texts.entry(file).or_insert_with_key(|file| content(file, plain_vaults.contains(file)));
        }
    }
    texts
}

fn content(file: &Path, is_plain_vault: bool) -> Content {
    let evaluated =
        file.iter().any(|part| ["templates", "group_vars", "host_vars"].iter().any(|name| part == *name))
            || file
                .extension()
                .is_some_and(|end| ["yml", "yaml", "json", "j2", "ini"].iter().any(|name| end == *name));
    let unless_data = |why| if evaluated { Content::Unreadable(why) } else { Content::Data };
    let bytes = match file.symlink_metadata() {
        Ok(found) if found.is_symlink() => {
            // Its target may be what the change has deleted.
            let written = || Some(lexical(&file.parent()?.join(std::fs::read_link(file).ok()?)));
            return Content::Link(file.canonicalize().ok().or_else(written).unwrap_or_default());
        }
        Ok(found) if found.len() > MAX_SCANNED => return unless_data("too large to analyse"),
        _ => std::fs::read(file),
    };
    let Ok(bytes) = bytes else { return Content::Unreadable("not readable") };
    let text = String::from_utf8_lossy(&bytes);
    let by_sops = text.contains("ENC[AES256_GCM,");
    match text.contains(VAULT) && !is_plain_vault {
        _ if bytes.contains(&0) => Content::Data,
        true if text.starts_with(VAULT) && file.extension().is_some() => unless_data("encrypted"),
        true => Content::Unreadable("encrypted"),
        false if by_sops => unless_data("encrypted"),
        false => Content::Text(text.into()),
    }
}
