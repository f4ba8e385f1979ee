//! The files that go into a container, and those that come back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, BufRead, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::system::walk::{self, about};

/// All paths are absolute.
#[derive(Default, Serialize, Deserialize)]
pub struct FileSync {
    /// Files and folders that only go in.
    pub sent: Vec<PathBuf>,
    /// Those whose changes come back.
    pub returned: Vec<PathBuf>,
    /// Links on the way to those, which go in as links.
    pub links: BTreeSet<PathBuf>,
    /// Folders within those that go in empty.
    pub left_out: Vec<PathBuf>,
    /// One that goes neither way.
    pub never: PathBuf,
    /// A file that goes in later, once it is there.
    pub orders: Option<PathBuf>,
}

/// By path: enough of its metadata to notice a change.
pub type Snapshot = BTreeMap<PathBuf, (u32, u64, i64, i64)>;

impl FileSync {
    /// The folders that the container must be able to write to.
    pub fn mounts<'a>(&'a self, private: &'a Path) -> Vec<&'a Path> {
        let paths = self.sent.iter().chain(&self.returned).filter(|path| path.exists());
        let folders = paths.filter_map(|path| if path.is_dir() { Some(&**path) } else { path.parent() });
        let folders = folders.chain(self.links.iter().filter_map(|link| link.parent()));
        let mut folders = Vec::from_iter(folders.chain([private]).collect::<BTreeSet<_>>());
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders
    }

    /// A file itself, or what a folder holds.
    fn at(&self, path: &Path, outbound: bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let withheld =
            |path: &Path| outbound && self.left_out.iter().any(|folder| Some(&**folder) == path.parent());
        match path.is_dir() {
            true => walk::entries(path, &|path| path != self.never && !withheld(path)),
            false => Ok(Vec::from_iter(path.symlink_metadata().map(|metadata| (path.into(), metadata)))),
        }
    }

    fn outbound(&self) -> io::Result<BTreeMap<PathBuf, Metadata>> {
        let each = self.sent.iter().chain(&self.returned).map(|path| self.at(path, true));
        Ok(each.collect::<io::Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Makes `..` and links lead to the same places in there as here.
    pub fn follow_links(&mut self, repository: &Path) {
        let given =
            Vec::from_iter(self.sent.iter().chain(&self.returned).filter(|path| path.exists()).cloned());
        self.add_link_targets(&given, repository);
        given.iter().for_each(|path| links_on_the_way(path, &mut self.links));
        // What lies behind a link that goes in cannot also be unpacked through it.
        let behind_a_link = |path: &Path| {
            let goes_in = |link: &Path| given.iter().any(|folder| link != folder && link.starts_with(folder));
            path.ancestors().any(|part| part.is_symlink() && goes_in(part))
        };
        for paths in [&mut self.sent, &mut self.returned] {
            let real: Vec<PathBuf> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
            paths.retain(|path| {
                path.exists() && !path.iter().any(|part| part == "..") && !behind_a_link(path)
            });
            *paths = Vec::from_iter(paths.drain(..).chain(real).collect::<BTreeSet<_>>());
        }
        self.links.retain(|link| !self.sent.iter().chain(&self.returned).any(|path| path.starts_with(link)));
    }

    /// Those in the repository. Ansible passes over a dangling link among variables without a word,
    /// so those are followed anywhere. Others may lead into this machine's system.
    fn add_link_targets(&mut self, given: &[PathBuf], repository: &Path) {
        let mut due = Vec::from_iter(given.iter().map(|path| (path.clone(), false)));
        let mut seen = BTreeSet::from_iter(due.clone());
        while let Some((path, variables)) = due.pop() {
            let inside = self.at(&path, true).unwrap_or_default();
            for (link, _) in inside.into_iter().filter(|(_, metadata)| metadata.is_symlink()) {
                let variables =
                    variables || link.iter().any(|part| part == "group_vars" || part == "host_vars");
                let wanted = |real: &PathBuf| {
                    (variables || real.starts_with(repository)) && !self.left_out.contains(real)
                };
                let Some(real) = link.canonicalize().ok().filter(wanted) else { continue };
                links_on_the_way(&link, &mut self.links);
                if seen.insert((real.clone(), variables)) {
                    self.sent.push(real.clone());
                    due.push((real, variables));
                }
            }
        }
    }

    pub fn send(&self, private: &Path, to: &mut impl Write) -> io::Result<()> {
        // An empty folder must be there too, unless it is a mount, which the container's user does not own.
        let mounts = self.mounts(private);
        let folders = self.returned.iter().filter(|path| path.is_dir() && !mounts.contains(&path.as_path()));
        pack(BTreeSet::from_iter(self.outbound()?.keys().chain(folders).chain(&self.links)), to)
    }

    /// Readies the container's side, and returns what it starts from.
    pub fn receive(&self, from: &mut impl BufRead) -> io::Result<Snapshot> {
        tar::Archive::new(&mut *from).unpack("/")?;
        finish(from)?;
        self.snapshot()
    }

    fn snapshot(&self) -> io::Result<Snapshot> {
        let mut all = Snapshot::new();
        for path in &self.returned {
            all.extend(self.at(path, false)?.into_iter().map(|(path, it)| match it.is_dir() {
                true => (path, (0, 0, 0, 0)),
                false => (path, (it.mode(), it.len(), it.mtime(), it.mtime_nsec())),
            }));
        }
        Ok(all)
    }

    pub fn send_back(&self, before: &Snapshot, to: &mut impl Write) -> io::Result<()> {
        let after = self.snapshot()?;
        let removed: Vec<&PathBuf> = before.keys().rev().filter(|path| !after.contains_key(*path)).collect();
        writeln!(to, "{}", serde_json::to_string(&removed)?)?;
        pack(after.iter().filter(|(path, now)| before.get(*path) != Some(now)).map(|(path, _)| path), to)
    }

    pub fn take_back(&self, from: &mut impl BufRead) -> io::Result<()> {
        let mut line = String::new();
        from.read_line(&mut line)?;
        for path in serde_json::from_str::<Vec<PathBuf>>(&line)? {
            // A folder stays if it holds what the container never saw.
            let _ = self
                .admit(&path)
                .and_then(|()| std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir(&path)));
        }
        for entry in tar::Archive::new(&mut *from).entries()? {
            let mut entry = entry?;
            let path = Path::new("/").join(entry.path()?);
            self.admit(&path)?;
            if !entry.header().entry_type().is_dir() || !path.is_dir() || path.is_symlink() {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
            if !entry.header().entry_type().is_hard_link() {
                entry.unpack(&path).map_err(about(&path))?;
            }
        }
        finish(from)
    }

    /// The image may write to what it was given, and nowhere else on this machine.
    fn admit(&self, path: &Path) -> io::Result<()> {
        let plain =
            !path.components().any(|part| part == Component::ParentDir) && !path.starts_with(&self.never);
        let parent = path.parent().unwrap_or(path).canonicalize().map_err(about(path))?;
        let given = self
            .returned
            .iter()
            .filter_map(|folder| folder.canonicalize().ok())
            .any(|folder| parent.starts_with(folder));
        (plain && (given || self.returned.iter().any(|file| file == path && !file.is_dir())))
            .then_some(())
            .ok_or_else(|| io::Error::other(format!("{} is outside the project", path.display())))
    }
}

/// Each under its own real folder.
fn links_on_the_way(path: &Path, found: &mut BTreeSet<PathBuf>) {
    for part in path.ancestors() {
        if let (Ok(target), Some(name)) = (part.read_link(), part.file_name())
            && let Some(folder) = part.parent().and_then(|folder| folder.canonicalize().ok())
            && found.insert(folder.join(name))
        {
            links_on_the_way(&folder.join(target), found);
        }
    }
}

const END: &str = "that is all\n";

fn pack<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, to: &mut impl Write) -> io::Result<()> {
    let mut tar = tar::Builder::new(&mut *to);
    tar.follow_symlinks(false);
    for path in paths {
        tar.append_path_with_name(path, path.strip_prefix("/").unwrap_or(path)).map_err(about(path))?;
    }
    let to = tar.into_inner()?;
    to.write_all(END.as_bytes()).and_then(|()| to.flush())
}

/// A tar that was cut between two files looks whole, and half a project must not run.
fn finish(from: &mut impl BufRead) -> io::Result<()> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    line.ends_with(END).then_some(()).ok_or_else(|| io::Error::other("the copy was cut short"))
}
