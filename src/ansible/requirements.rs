//! What a Galaxy file asks for, and whether that is the same code on every day.

use std::path::Path;

use serde_json::Value;

use crate::system::walk;
use crate::text::fingerprint;

/// The files that Galaxy writes itself, with dates or in no fixed order.
const BOOKKEEPING: [&str; 5] = [".galaxy_install_info", "MANIFEST.json", "FILES.json", "__pycache__", ".git"];

#[derive(Debug, PartialEq)]
pub enum Source {
    /// One version, one commit, or a path whose files playgate reads itself.
    Fixed,
    /// A branch or a tag, which the repository can be asked about.
    Git { address: String, reference: String },
    /// The newest version that fits, or whatever an address serves.
    Open,
}

/// The source of each role and collection in a requirements file.
pub fn sources(text: &str, root: &Path) -> Vec<Source> {
    let parsed: Value = serde_saphyr::from_str(text).unwrap_or_default();
    let entries = [&parsed, &parsed["roles"], &parsed["collections"]].into_iter().filter_map(Value::as_array);
    entries
        .flatten()
        .filter(|entry| entry.get("include").is_none())
        .map(|entry| source(entry, root))
        .collect()
}

fn source(entry: &Value, root: &Path) -> Source {
    let is_git = entry["scm"] == "git" || entry["type"] == "git";
    let fields = [entry, &entry["src"], if is_git { &entry["source"] } else { &Value::Null }, &entry["name"]];
    // The short form is `source,version,name`.
    let mut parts = fields.into_iter().find_map(Value::as_str).unwrap_or_default().split(',').map(str::trim);
    let (place, written) = (parts.next().unwrap_or_default(), &entry["version"]);
    let version =
        parts.next().or(written.as_str()).map(String::from).or(written.as_number().map(ToString::to_string));
    let version = version.unwrap_or_default();
    let is_archive = place.ends_with(".tar.gz");
    let is_git = is_git
        || place.starts_with("git+")
        || place.starts_with("git@")
        || (place.contains("github.com") && !is_archive);
    match place.trim_start_matches("git+").split('#').next().unwrap_or_default() {
        _ if version.len() >= 40 && version.chars().all(|digit| digit.is_ascii_hexdigit()) => Source::Fixed,
        address if is_git => Source::Git {
            address: address.into(),
            reference: if version.is_empty() { "HEAD".into() } else { version },
        },
        path if root.join(path.trim_start_matches("file://")).exists() => Source::Fixed,
        _ if version.trim_start_matches(['=', 'v']).starts_with(|c: char| c.is_ascii_digit())
            && !version.contains(['*', ',']) =>
        {
            Source::Fixed
        }
        _ => Source::Open,
    }
}

/// How many roles and collections the folder holds.
pub fn count(installed: &Path) -> usize {
    let inside = |folder: &Path| {
        Vec::from_iter(std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()))
    };
    let namespaces = inside(&installed.join("collections/ansible_collections"));
    let collections = namespaces.iter().flat_map(|namespace| inside(namespace)).filter(|path| path.is_dir());
    inside(&installed.join("roles")).len() + collections.count()
}

/// A digest of the installed code.
pub fn content(installed: &Path) -> String {
    let is_code = |path: &Path| {
        !BOOKKEEPING.iter().any(|name| path.ends_with(name))
            && path.extension().is_none_or(|end| end != "info")
    };
    let files = walk::files(installed, &is_code).unwrap_or_default();
    fingerprint(files.iter().map(|file| digest(installed, file)))
}

/// A digest of a file's content, and of its name below `root`.
pub fn digest(root: &Path, file: &Path) -> String {
    let name = file.strip_prefix(root).unwrap_or(file).as_os_str().as_encoded_bytes();
    fingerprint([name, &std::fs::read(file).unwrap_or_default()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_names_one_version_is_fixed() {
        let git = |reference: &str| Source::Git {
            address: "https://example.test/r".into(),
            reference: reference.into(),
        };
        let cases = [
            ("[{name: a.b, version: 1.2.3}]", Source::Fixed),
            ("collections: [{name: a.b, version: '==1.2.3'}]", Source::Fixed),
            ("['a.b,v2']", Source::Fixed),
            (
                "[{src: 'git+https://example.test/r', version: 0123456789abcdef0123456789abcdef01234567}]",
                Source::Fixed,
            ),
            ("roles: [{src: src}]", Source::Fixed),
            ("collections: [a.b]", Source::Open),
            ("collections: [{name: a.b, version: '>=1.2.3'}]", Source::Open),
            ("[{src: 'https://example.test/r.tar.gz'}]", Source::Open),
            ("[{src: 'https://example.test/r', scm: git, version: main}]", git("main")),
            ("collections: [{name: 'git+https://example.test/r#/sub,1.0'}]", git("1.0")),
            ("collections: [{name: a.b, source: 'https://example.test/r', type: git}]", git("HEAD")),
        ];
        for (text, expected) in cases {
            assert_eq!(sources(text, Path::new(env!("CARGO_MANIFEST_DIR"))), [expected], "{text}");
        }
    }
}
