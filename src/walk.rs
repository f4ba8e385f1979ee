//! What a folder holds. Links are listed and never followed.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

/// In the order of their names, each folder before its content. `keep` can leave out a whole folder.
pub fn entries(folder: &Path, keep: &dyn Fn(&Path) -> bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let inside = std::fs::read_dir(folder).map_err(about(folder))?.map(|entry| Ok(entry?.path()));
    let mut paths = inside.collect::<io::Result<Vec<PathBuf>>>()?;
    paths.sort();
    let mut found = Vec::new();
    for path in paths.into_iter().filter(|path| keep(path)) {
        let metadata = path.symlink_metadata().map_err(about(&path))?;
        let below = if metadata.is_dir() { entries(&path, keep)? } else { Vec::new() };
        // Not sockets, pipes or devices.
        found.extend(
            (metadata.is_dir() || metadata.is_file() || metadata.is_symlink()).then_some((path, metadata)),
        );
        found.extend(below);
    }
    Ok(found)
}

pub fn files(folder: &Path, keep: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    Ok(entries(folder, keep)?
        .into_iter()
        .filter(|(_, metadata)| !metadata.is_dir())
        .map(|(path, _)| path)
        .collect())
}

/// Puts the path in an error's text.
pub fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
