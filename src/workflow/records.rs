//! Where a project's record of the hosts is kept: in a file, or among a job's artifacts.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::invocation::{self, Invocation};
use crate::ci::Context;
use crate::config::Project;
use crate::error::{Doing, Error, Result};
use crate::forge::records::{self, Search};
use crate::model::report::Forge;
use crate::publish::{ForgeClient, RECORDS};
use crate::record::{MAX_BYTES, Record};
use crate::secrets::{RECORD_KEY, age};
use crate::text::fingerprint;

const USUAL_OUT: &str = "playgate-out";

/// Its path from a job's `--out`. Later jobs look for this name, so never change what goes into it.
fn name(project: &Project) -> String {
    let config = project.config_file();
    let inside = config.strip_prefix(invocation::repository(&project.root)).unwrap_or(&config);
    let environment = project.environment.as_deref().unwrap_or("hosts");
    format!("{RECORDS}/{environment}-{}.json.gz", fingerprint([inside.to_string_lossy().as_bytes()]))
}

pub fn of_the_job(invocation: &Invocation, project: &Project) -> PathBuf {
    invocation.out().join(name(project))
}

fn key(invocation: &Invocation) -> Result<Option<age::Identities>> {
    invocation.env.get(RECORD_KEY).map(|value| age::Identities::parse(RECORD_KEY, value)).transpose()
}

pub const IN_PUBLIC: &str = "anyone can download the artifacts of a public repository. Put an identity from `playgate secret keygen` in `PLAYGATE_RECORD_KEY`, where every job sees it.";

/// Why a record must not go among this job's artifacts.
pub fn exposure(invocation: &Invocation) -> Option<String> {
    (invocation.may_be_public() && !invocation.env.has(RECORD_KEY)).then(|| IN_PUBLIC.into())
}

fn open(invocation: &Invocation, bytes: &[u8], name: &str) -> Result<Record> {
    if !bytes.starts_with(b"age-encryption.org/") {
        return Record::decode(bytes, name);
    }
    let lack = || Error::cannot_run(format!("{name} is encrypted. Put its identity in `{RECORD_KEY}`."));
    let other =
        |_| Error::cannot_run(format!("{name} is damaged, or is not for the identity in `{RECORD_KEY}`."));
    Record::decode(&key(invocation)?.ok_or_else(lack)?.decrypt(name, bytes).map_err(other)?, name)
}

pub fn read(invocation: &Invocation, path: &Path) -> Result<Record> {
    let (name, mut bytes) = (format!("`{}`", path.display()), Vec::new());
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|cause| {
        Error::usage(format!("could not read {name}: {cause}. `playgate record --output FILE` makes one."))
    })?;
    open(invocation, &bytes, &name)
}

pub fn read_for(invocation: &Invocation, project: &Project, path: &Path) -> Result<Record> {
    let record = read(invocation, path)?;
    if record.environment == project.environment {
        return Ok(record);
    }
    let of = record.environment.map_or("a config without environments".into(), |name| format!("`{name}`"));
    Err(Error::usage(format!(
        "`{}` is the record of {of}. Name another file, or pass `--env`.",
        path.display()
    )))
}

/// The file appears whole or not at all.
pub fn write(invocation: &Invocation, record: &Record, path: &Path) -> Result<()> {
    let packed = record.encode()?;
    let sealed = key(invocation)?.map(|key| age::encrypt(&key.recipients(), &packed, false)).transpose()?;
    let write = || {
        let whole = std::path::absolute(path)?;
        let folder = whole.parent().unwrap_or(&whole);
        std::fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(folder)?;
        file.write_all(sealed.as_ref().unwrap_or(&packed))?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().doing(format_args!("write {}", path.display()))
}

/// The newest that the apply branch's jobs have left, if there is any.
pub async fn fetch(
    invocation: &Invocation,
    project: &Project,
    forge: &ForgeClient<'_>,
) -> Result<Option<Record>> {
    let Context { default_branch, artifacts_root, job, .. } = forge.ci;
    let Some(branch) = project.branch(default_branch.as_deref()) else { return Ok(None) };
    let out = invocation.out();
    let own = artifacts_root.as_ref().and_then(|root| out.strip_prefix(root).ok()?.to_str());
    let folders =
        [USUAL_OUT].into_iter().chain(own.filter(|own| *own != USUAL_OUT)).map(Into::into).collect();
    let search = Search { branch, file: &name(project), folders, job };
    let asked = async { Ok(forge.ask(async |api| records::find(api, forge.ci.forge, &search).await).await) };
    let found = invocation.signals()?.unless_stopped(asked).await?;
    let found = found.map_err(|fault| {
        let advice = match (fault.is_refusal(), forge.ci.forge) {
            (true, Forge::Github) => " The job needs the permission `actions: read`.",
            (true, Forge::Gitlab) => " The token must be allowed to read the project's pipelines.",
            (false, _) => "",
        };
        Error::cannot_run(format!("the forge could not be asked for it: {}.{advice}", forge.explain(&fault)))
    })?;
    // An older one that no longer opens, as after a change of the key, is no loss.
    let mut opened = found.iter().map(|bytes| open(invocation, bytes, "the record"));
    Ok(opened.next().transpose()?.map(|newest| opened.flatten().fold(newest, Record::merge)))
}

/// For `merge`: joins the records that lie beside these reports, into this job's `--out`.
pub fn join<'a>(invocation: &Invocation, reports: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut joined = std::collections::BTreeMap::new();
    for file in
        reports.flat_map(|report| std::fs::read_dir(report.with_file_name(RECORDS))).flatten().flatten()
    {
        let (record, name) = (read(invocation, &file.path())?, file.file_name());
        let all = joined.remove(&name).into_iter().fold(record, Record::merge);
        joined.insert(name, all);
    }
    joined
        .iter()
        .try_for_each(|(name, record)| write(invocation, record, &invocation.out().join(RECORDS).join(name)))
}
