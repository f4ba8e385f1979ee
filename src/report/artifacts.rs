//! Reads the JSON files that other runs and other programs leave for playgate.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::report::{Report, SCHEMA};

pub const MAX_JSON: u64 = 16 << 20;
const MAX_REPORT: u64 = 256 << 20;
pub const REPORT: &str = "report.json";
pub const UNFINISHED: &str = "unfinished-hosts.txt";
/// The name that a run gives to a report that it finds in its `--out`.
pub const EARLIER_REPORT: &str = "earlier-report.json";

/// Where a path leads now, if it named the report that this run has moved aside in `out`.
pub fn as_before_the_run(path: &Path, out: &Path) -> PathBuf {
    let folders = path.parent().and_then(|folder| folder.canonicalize().ok()).zip(out.canonicalize().ok());
    let earlier = path.with_file_name(EARLIER_REPORT);
    let moved = path.ends_with(REPORT) && !path.exists() && earlier.exists();
    if moved && folders.is_some_and(|(folder, out)| folder.starts_with(out)) { earlier } else { path.into() }
}

/// `name` is what messages call it.
pub fn json(path: &Path, name: &str) -> Result<Value> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_JSON + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::usage(format!("could not read `{name}`: {cause}. Check the path.")))?;
    parse(&bytes, name)
}

pub fn parse(bytes: &[u8], name: &str) -> Result<Value> {
    if bytes.len() as u64 > MAX_JSON {
        return Err(Error::usage(format!(
            "`{name}` is larger than 16 MiB. Leave out what Ansible does not need."
        )));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Error::usage(format!("`{name}` is not UTF-8. Save it as UTF-8.")));
    }
    serde_json::from_str(&text)
        .map_err(|cause| Error::usage(format!("`{name}` is not JSON: {cause}. Correct it there.")))
}

pub fn report(path: &Path) -> Result<Report> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let name = path.display();
    let unreadable =
        |cause| Error::usage(format!("could not read {name}: {cause}. Give the path of a report.json."));
    let (file, mut text) = (std::fs::File::open(path).map_err(unreadable)?, String::new());
    // A pipe has no size.
    if file.metadata().is_ok_and(|about| about.len() > MAX_REPORT)
        || file.take(MAX_REPORT + 1).read_to_string(&mut text).map_err(unreadable)? as u64 > MAX_REPORT
    {
        return Err(Error::usage(format!(
            "{name} is larger than {} MiB, which is the most that playgate reads of a report. Give the report.json of a run, or narrow that run with `--limit`.",
            MAX_REPORT >> 20
        )));
    }
    let text = text.trim_start_matches('\u{feff}');
    let invalid = |cause: serde_json::Error| {
        Error::usage(format!(
            "{name} is not a playgate report: {cause}. Give the report.json of a run, unchanged."
        ))
    };
    match serde_json::from_str::<Versioned>(text).map_err(invalid)?.schema {
        SCHEMA => serde_json::from_str(text).map_err(invalid),
        other => Err(Error::usage(format!(
            "{name} has schema {other}, and this playgate reads {SCHEMA}. Upgrade playgate."
        ))),
    }
}

/// The path itself if it is a file. For a folder, its report or those one level down, where artifacts land.
pub fn reports_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return vec![path.into()] };
    let folders = entries.flatten().map(|entry| entry.path()).chain([path.into()]);
    let mut found: Vec<PathBuf> =
        folders.map(|folder| folder.join(REPORT)).filter(|file| file.is_file()).collect();
    found.sort();
    found
}
