//! Unpacks a zip or tar.gz that anyone may have made. Nothing lands, or points, outside its folder.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

const MAX_BYTES: u64 = 2 << 30;
const MAX_ENTRIES: usize = 100_000;
/// The limit for one tar entry's name and attributes, which are read whole.
const MAX_HEADER: u64 = 1 << 20;
/// What macOS adds.
const NOISE: [&str; 2] = ["__MACOSX", ".DS_Store"];

enum Kind {
    Folder,
    File {
        executable: bool,
    },
    Link(PathBuf),
    /// A hard link to an earlier entry.
    Same(PathBuf),
    Special,
}

struct Folder<'a> {
    root: &'a Path,
    bytes: u64,
    entries: usize,
    /// Links are made last, so that nothing is ever written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

enum Fault {
    Refused(String),
    Broken(io::Error),
}

impl<E: Into<io::Error>> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self::Broken(cause.into())
    }
}

/// Reads only as much as its owner has made room for.
struct LimitedReader<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(read as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("an entry's header is larger than 1 MiB"))?);
        Ok(read)
    }
}

/// Unpacks the whole archive. The error says why it could not, and what to do.
pub fn all(archive: File, into: &Path) -> Result<(), String> {
    let mut folder = Folder { root: into, bytes: 0, entries: 0, links: Vec::new() };
    folder.fill(archive).map_err(|fault| match fault {
        Fault::Refused(why) => why,
        Fault::Broken(cause) => format!("it cannot be unpacked ({cause}). Pack it again."),
    })
}

impl Folder<'_> {
    fn fill(&mut self, mut archive: File) -> Result<(), Fault> {
        std::fs::create_dir_all(self.root)?;
        let mut magic = Vec::new();
        (&archive).take(2).read_to_end(&mut magic)?;
        archive.rewind()?;
        match &magic[..] {
            b"PK" => self.zip(archive)?,
            b"\x1f\x8b" => self.tar(archive)?,
            _ => {
                return Err(Fault::Refused(
                    "it is neither a zip nor a tar.gz. Check what its source serves.".into(),
                ));
            }
        }
        for (path, target) in &self.links {
            // A link's own folders are real, so counting them says how far up it may go.
            if self.links_above(path) {
                return Err(escapes(path));
            }
            symlink(target, self.place(path)?)?;
        }
        Ok(())
    }

    fn links_above(&self, path: &Path) -> bool {
        path.ancestors()
            .skip(1)
            .any(|above| !above.as_os_str().is_empty() && self.root.join(above).is_symlink())
    }

    fn zip(&mut self, archive: File) -> Result<(), Fault> {
        let mut zip = zip::ZipArchive::new(BufReader::new(archive))?;
        let claimed = zip.decompressed_size().map_or(0, |bytes| u64::try_from(bytes).unwrap_or(u64::MAX));
        within_limits(zip.len(), claimed)?;
        for at in 0..zip.len() {
            let mut entry = zip.by_index(at)?;
            // Some Windows tools separate with backslashes.
            let (name, size) = (entry.name()?.replace('\\', "/"), entry.size());
            let kind = match entry.unix_mode().unwrap_or(0) {
                _ if name.ends_with('/') => Kind::Folder,
                _ if entry.is_symlink() => Kind::Link(io::read_to_string((&mut entry).take(4096))?.into()),
                mode => Kind::File { executable: mode & 0o111 != 0 },
            };
            self.add(name.as_ref(), kind, size, entry)?;
        }
        Ok(())
    }

    fn tar(&mut self, archive: File) -> Result<(), Fault> {
        // Headers take room too.
        let stream = flate2::read::MultiGzDecoder::new(BufReader::new(archive)).take(MAX_BYTES + (256 << 20));
        let room = Cell::new(MAX_HEADER);
        let mut tar = tar::Archive::new(LimitedReader(stream, &room));
        for entry in tar.entries()? {
            let entry = entry?;
            room.set(entry.size().saturating_add(MAX_HEADER));
            let (name, target) =
                (entry.path()?.into_owned(), entry.link_name()?.unwrap_or_default().into_owned());
            let kind = match entry.header().entry_type() {
                EntryType::XGlobalHeader => continue,
                EntryType::Directory => Kind::Folder,
                EntryType::Regular | EntryType::GNUSparse => {
                    Kind::File { executable: entry.header().mode()? & 0o111 != 0 }
                }
                EntryType::Symlink => Kind::Link(target),
                EntryType::Link => Kind::Same(target),
                _ => Kind::Special,
            };
            self.add(&name, kind, entry.size(), entry)?;
        }
        // The checksum is at the very end.
        io::copy(&mut tar.into_inner().0, &mut io::sink())?;
        Ok(())
    }

    fn add(&mut self, name: &Path, kind: Kind, size: u64, content: impl Read) -> Result<(), Fault> {
        let path = inside(name).ok_or_else(|| escapes(name))?;
        self.count(1, size)?;
        let noise = |part: &OsStr| {
            NOISE.iter().any(|name| part == *name) || part.as_encoded_bytes().starts_with(b"._")
        };
        if path.iter().any(noise) {
            return Ok(());
        }
        match kind {
            Kind::Folder => std::fs::create_dir_all(self.root.join(path))?,
            Kind::File { executable } => {
                let mode = if executable { 0o755 } else { 0o644 };
                let mut file = File::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .mode(mode)
                    .open(self.place(&path)?)?;
                // A zip may hold more than it says.
                if io::copy(&mut content.take(size + 1), &mut file)? != size {
                    return Err(
                        io::Error::other(format!("`{}` is not of its stated size", name.display())).into()
                    );
                }
            }
            Kind::Link(target) => {
                let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
                let rest: PathBuf = target.components().skip(ups).collect();
                if ups >= path.components().count() || inside(&rest).is_none() {
                    return Err(escapes(name));
                }
                self.links.push((path, target));
            }
            Kind::Same(target) => {
                let original = self.root.join(inside(&target).ok_or_else(|| escapes(name))?);
                self.count(0, original.metadata()?.len())?;
                std::fs::copy(original, self.place(&path)?)?;
            }
            Kind::Special => {
                return Err(Fault::Refused(format!(
                    "`{}` is a device or a pipe. Pack it without that.",
                    name.display()
                )));
            }
        }
        Ok(())
    }

    fn count(&mut self, entries: usize, bytes: u64) -> Result<(), Fault> {
        (self.entries, self.bytes) = (self.entries + entries, self.bytes.saturating_add(bytes));
        within_limits(self.entries, self.bytes)
    }

    fn place(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.root.join(path);
        std::fs::create_dir_all(place.parent().unwrap_or(self.root)).map(|()| place)
    }
}

pub(super) fn past_limits(entries: usize, bytes: u64) -> Option<String> {
    let excess = if entries > MAX_ENTRIES { "100,000 files" } else { "2 GiB" };
    (entries > MAX_ENTRIES || bytes > MAX_BYTES)
        .then(|| format!("it holds more than {excess}. Leave out what Ansible does not need."))
}

fn within_limits(entries: usize, bytes: u64) -> Result<(), Fault> {
    past_limits(entries, bytes).map_or(Ok(()), |why| Err(Fault::Refused(why)))
}

/// The path without any `.`, or `None` if it has a root or a `..`.
fn inside(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

fn escapes(name: &Path) -> Fault {
    Fault::Refused(format!("`{}` leads out of the archive. Pack it without that.", name.display()))
}
