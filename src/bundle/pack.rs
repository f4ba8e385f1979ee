//! Writes a bundle whose bytes depend on nothing but the files' names, content and executable bits.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{FORMAT, MANIFEST, MAX_ARCHIVE, unpack};
use crate::error::{Doing, Error, Result};
use crate::system::walk::about;

/// Each file's name in the archive, and where it is.
pub type Files = BTreeMap<PathBuf, PathBuf>;

struct Entry<'a> {
    name: &'a Path,
    mode: u32,
    size: u64,
    content: Box<dyn Read>,
}

/// Whether the file is an earlier bundle, which names its manifest in its first bytes.
pub fn is_ours(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(64).read_to_end(&mut start));
    (start.starts_with(b"PK") || start.starts_with(b"\x1f\x8b"))
        && String::from_utf8_lossy(&start).contains(MANIFEST)
}

/// Writes a zip if the name says so, and otherwise a tar.gz. Returns its digest.
pub fn write(files: &Files, output: &Path) -> Result<String> {
    let too_large = |why: String| Error::usage(format!("the bundle would be refused: {why}"));
    let bytes = files.values().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    unpack::past_limits(files.len() + 1, bytes).map_or(Ok(()), |why| Err(too_large(why)))?;

    let manifest = format!("{{\"format\": {FORMAT}}}\n");
    let size = manifest.len() as u64;
    let first =
        Entry { name: MANIFEST.as_ref(), mode: 0o644, size, content: Box::new(io::Cursor::new(manifest)) };
    let entries = files.iter().filter(|(name, _)| *name != Path::new(MANIFEST)).map(|(name, path)| {
        let file = File::open(path).map_err(about(path))?;
        let metadata = file.metadata()?;
        let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        Ok(Entry { name, mode, size: metadata.len(), content: Box::new(file) })
    });
    let entries = [Ok(first)].into_iter().chain(entries);

    let writing = format!("write {}", output.display());
    let mut draft = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o644))
        .tempfile_in(output.parent().unwrap_or(output))
        .doing(&writing)?;
    let file = draft.as_file_mut();
    let is_zip = output.extension().is_some_and(|end| end.eq_ignore_ascii_case("zip"));
    if is_zip { zip(entries, file) } else { tar(entries, file) }.doing(&writing)?;
    if file.metadata().doing(&writing)?.len() > MAX_ARCHIVE {
        return Err(too_large(format!(
            "it is larger than {} MiB. Leave out what Ansible does not need.",
            MAX_ARCHIVE >> 20
        )));
    }
    super::digest(&mut draft.persist(output).doing(&writing)?).doing(&writing)
}

fn tar<'a>(entries: impl Iterator<Item = io::Result<Entry<'a>>>, file: &mut File) -> io::Result<()> {
    let gzip = flate2::GzBuilder::new().comment(MANIFEST).write(file, flate2::Compression::default());
    let mut tar = tar::Builder::new(gzip);
    for entry in entries {
        let (Entry { name, mode, size, content }, mut header) = (entry?, tar::Header::new_gnu());
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, name, content)?;
    }
    tar.into_inner()?.finish()?.flush()
}

fn zip<'a>(entries: impl Iterator<Item = io::Result<Entry<'a>>>, file: &mut File) -> io::Result<()> {
    let mut zip = zip::ZipWriter::new(file);
    for entry in entries {
        let Entry { name, mode, mut content, .. } = entry?;
        let options = zip::write::SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        zip.start_file(name.to_string_lossy(), options.unix_permissions(mode))?;
        io::copy(&mut content, &mut zip)?;
    }
    zip.finish()?.flush()
}
