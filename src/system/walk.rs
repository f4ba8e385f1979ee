//! What a folder holds. Links are listed and never followed.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// All that is below a folder, by name, each folder before its content. `keep` can leave out a whole folder.
pub fn entries(folder: &Path, keep: &dyn Fn(&Path) -> bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let all = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for entry in all.filter_entry(|entry| keep(entry.path())) {
        let entry = entry?;
        let metadata = entry.metadata()?;
        // Not sockets, pipes or devices.
        if metadata.is_dir() || metadata.is_file() || metadata.is_symlink() {
            found.push((entry.into_path(), metadata));
        }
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
