//! Projects that come as an archive: fetched by digest, unpacked within limits, and packed.

mod download;
pub mod pack;
mod unpack;

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::config::Project;
use crate::config::bundle::Bundle as Source;
use crate::error::{Doing, Error, Result};
use crate::model::report::Bundle;
use crate::select::Workspace;
use crate::system::env::Env;
use crate::text::{fingerprint, names};

/// The file that `playgate bundle` adds to each bundle.
const MANIFEST: &str = "playgate-bundle.json";
const FORMAT: u64 = 1;
const MAX_ARCHIVE: u64 = 512 << 20;

/// Archives by their digest, which is checked on every use.
pub struct Cache(pub PathBuf);

pub fn digest(file: &mut File) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    file.rewind()?;
    std::io::copy(file, &mut hasher)?;
    file.rewind()?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn sealed(playbook: &str, sha256: &str, seal: &str) -> String {
    fingerprint([seal, "applied", playbook, sha256])
}

impl Cache {
    fn open(&self, sha256: &str) -> Option<File> {
        let mut file = File::open(self.0.join(sha256)).ok()?;
        (digest(&mut file).ok()? == sha256).then_some(file)
    }

    fn note(&self, playbook: &str, sha256: &str) -> PathBuf {
        self.0.join("applied").join(playbook).join(sha256)
    }

    /// A host's marker may only name what an apply of this playbook has had, not what a plan fetched.
    /// With a `seal`, the note must be from a job that knew it.
    pub fn was_applied(&self, playbook: &str, sha256: &str, seal: Option<&str>) -> bool {
        let note = std::fs::read_to_string(self.note(playbook, sha256));
        note.is_ok_and(|text| seal.is_none_or(|seal| text == sealed(playbook, sha256, seal)))
            && self.open(sha256).is_some()
    }

    pub fn note_applied(&self, playbook: &str, sha256: &str, seal: Option<&str>) {
        let (note, text) = (self.note(playbook, sha256), seal.map(|seal| sealed(playbook, sha256, seal)));
        let _ = std::fs::create_dir_all(note.parent().unwrap_or(&self.0))
            .and_then(|()| std::fs::write(&note, text.unwrap_or_default()));
    }

    /// Returns the archive, and its description for the report.
    pub async fn fetch(
        &self,
        bundle: &Source,
        project: &Project,
        env: &Env,
        token: Option<&str>,
    ) -> Result<(File, Bundle)> {
        let url = bundle.url.as_deref().map(reqwest::Url::parse).transpose();
        let url =
            url.map_err(|cause| Error::usage(format!("a bundle's `url` is invalid: {cause}. Correct it.")))?;
        let source = url.as_ref().map(download::shown).or(bundle.path.clone()).unwrap_or_default();
        let pinned = bundle.sha256.as_ref().map(|digits| digits.0.clone());
        if let Some((sha256, file)) = pinned.clone().and_then(|pin| self.open(&pin).map(|file| (pin, file))) {
            return Ok((file, Bundle { source, sha256 }));
        }
        let unwritable =
            format!("write to {}; set PLAYGATE_CACHE_DIR to a folder that can be", self.0.display());
        std::fs::create_dir_all(&self.0).doing(&unwritable)?;
        let mut copy = tempfile::NamedTempFile::with_prefix_in("partial-", &self.0).doing(&unwritable)?;
        let mut room = Bounded(copy.as_file_mut(), MAX_ARCHIVE);
        match url {
            Some(url) => download::get(url, bundle.token_header.as_deref(), token, env, &mut room).await?,
            None => File::open(project.resolve(&source))
                .and_then(|mut file| {
                    room.expect(file.metadata()?.len()).and_then(|()| std::io::copy(&mut file, &mut room))
                })
                .map(drop)
                .map_err(|cause| {
                    Error::usage(format!("could not read the bundle `{source}`: {cause}. Check its `path`."))
                })?,
        }
        let sha256 = digest(copy.as_file_mut()).doing(&unwritable)?;
        if let Some(pinned) = pinned.filter(|pinned| *pinned != sha256) {
            return Err(Error::usage(format!(
                "the bundle `{source}` has the checksum {sha256}, not {pinned}. If it was meant to change, update `sha256`."
            )));
        }
        Ok((copy.persist(self.0.join(&sha256)).doing(&unwritable)?, Bundle { source, sha256 }))
    }
}

/// A file, and how much more may be written to it.
struct Bounded<'a>(&'a mut File, u64);

impl Bounded<'_> {
    fn expect(&self, bytes: u64) -> std::io::Result<()> {
        let refusal = || std::io::Error::other(format!("it is larger than {} MiB", MAX_ARCHIVE >> 20));
        (bytes <= self.1).then_some(()).ok_or_else(refusal)
    }
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.expect(bytes.len() as u64)?;
        self.0.write(bytes).inspect(|written| self.1 -= *written as u64)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// Unpacks the archive once, and returns the folder that `playbook` is in: the top, or the only folder there.
pub fn open(archive: File, bundle: &Bundle, into: &Path, playbook: &str) -> Result<PathBuf> {
    let refused = |why: String| Error::usage(format!("the bundle `{}` is refused: {why}", bundle.source));
    let stamp = into.with_extension("unpacked");
    if !stamp.exists() {
        unpack::all(archive, into).inspect_err(|_| drop(std::fs::remove_dir_all(into))).map_err(refused)?;
        std::fs::write(stamp, "").doing("unpack the bundle")?;
    }
    let entries = std::fs::read_dir(into).doing("read the bundle")?.flatten().map(|entry| entry.path());
    let folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
    let only = folders.first().filter(|_| folders.len() == 1).cloned();
    let root = [into.to_owned()].into_iter().chain(only).find(|root| root.join(playbook).is_file());
    let root = root.ok_or_else(|| {
        refused(format!("it has no `{playbook}`. Correct `path`. It holds {}.", contents(into)))
    })?;
    match manifest(&root).map(|manifest| manifest["format"].as_u64()) {
        None | Some(Some(FORMAT)) => Ok(root),
        Some(_) => Err(refused(format!("its {MANIFEST} is not of format {FORMAT}. Upgrade playgate."))),
    }
}

/// A file that the config names: the project's own, unless it has none or a step has written the bundle's.
pub fn find(project: &Project, workspace: &Workspace, path: &str) -> PathBuf {
    let (own, bundled) = (project.resolve(path), workspace.root.join(path));
    let time = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let unpacked =
        || workspace.root.ancestors().take(2).find_map(|folder| time(&folder.with_extension("unpacked")));
    if workspace.bundle.is_some() && bundled.exists() && (!own.exists() || time(&bundled) > unpacked()) {
        bundled
    } else {
        own
    }
}

fn manifest(root: &Path) -> Option<serde_json::Value> {
    std::fs::read(root.join(MANIFEST)).ok().map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default())
}

/// Whether `playgate bundle` made this tree, so that there is nothing to install.
pub fn has_its_requirements(root: &Path) -> bool {
    manifest(root).is_some()
}

/// Names the bundle's files for a message, those nearest to the top first, since a long list is cut.
pub fn contents(root: &Path) -> String {
    let mut files: Vec<PathBuf> = crate::system::walk::files(root, &|_| true).unwrap_or_default();
    files.sort_by_key(|file| file.components().count());
    names(files.iter().filter_map(|file| file.strip_prefix(root).ok()).map(|file| file.to_string_lossy()))
}
