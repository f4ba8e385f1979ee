//! `playgate bundle`: packs a project and its requirements.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::ansible::Session;
use crate::bundle::pack::{self, Files};
use crate::config::values::Secret;
use crate::config::{Config, Project};
use crate::error::{Doing, Error, Result};
use crate::select::Workspace;
use crate::system::{console, walk};
use crate::text::names;
use crate::workflow::invocation::Invocation;

/// Files that differ between two installs or two runs, and that Ansible does not need.
const VOLATILE: [&str; 5] = [".git", ".playgate", "playgate-out", "__pycache__", ".galaxy_install_info"];

const SECRET_SETTINGS: [&str; 5] = [
    "vault_password_file",
    "vault_identity_list",
    "become_password_file",
    "connection_password_file",
    "private_key_file",
];

fn is_volatile(path: &Path) -> bool {
    VOLATILE.iter().any(|name| path.ends_with(name))
}

pub async fn run(invocation: &Invocation, output: &Path) -> Result<u8> {
    let config = invocation.config()?;
    let project = invocation.projects(&config)?.swap_remove(0);
    let mut session = invocation.session(&config, &project)?;
    session.log.quiet = true;
    let (output, packed) =
        (invocation.cwd.join(output), gather(invocation, &mut session, &config, &project).await);
    session.supervisor.finish().await;
    let mut files = packed?;
    files.retain(|_, path| *path != output && !pack::is_ours(path));
    console::print(&format!("{}\n", pack::write(&files, &output)?));
    Ok(0)
}

async fn gather(
    invocation: &Invocation,
    session: &mut Session,
    config: &Config,
    project: &Project,
) -> Result<Files> {
    session.prepare(project).await?;
    let mut workspace = Workspace { root: project.root.clone(), ..Workspace::default() };
    if let Some(image) = &project.settings.image {
        workspace.image = Some(session.image(&image.0).await?);
    }
    let mut files = Files::new();
    let left_out = [invocation.out(), session.cache.clone()];
    let wanted = |path: &Path| !left_out.iter().any(|other| other == path) && !is_volatile(path);
    add_own(&mut files, session, &project.root, &wanted).await?;
    // A link must not bring in a secret either.
    let secrets = Vec::from_iter(secret_files(config).iter().filter_map(|file| file.canonicalize().ok()));
    leave_out(&mut files, Vec::new(), "the config names them as secrets", |real| {
        secrets.iter().any(|file| file == real)
    });
    if files.is_empty() {
        return Err(Error::usage(
            "there is no file here to pack. Run this in the project's folder, or pass `-C DIR`.",
        ));
    }
    let Some((installed, _)) = session.install_requirements(project, &workspace).await? else {
        return Ok(files);
    };
    // The project's own role or collection wins whole, as it does in a run.
    let own: Vec<PathBuf> = files.keys().cloned().collect();
    let lasting =
        |path: &Path| wanted(path) && !(path.is_dir() && path.extension().is_some_and(|end| end == "info"));
    for path in walk::files(&installed, &lasting).doing("read the requirements")? {
        let name = path.strip_prefix(&installed).unwrap_or(&path);
        let package: PathBuf = name.iter().take(if name.starts_with("roles") { 2 } else { 4 }).collect();
        if !own
            .get(own.partition_point(|file| *file < package))
            .is_some_and(|file| file.starts_with(&package))
        {
            add(&mut files, name, &path, 0)?;
        }
    }
    Ok(files)
}

/// The secret files of every environment, and the passwords and key that `ansible.cfg` names.
fn secret_files(config: &Config) -> Vec<PathBuf> {
    let projects = config.projects();
    let settings = std::fs::read_to_string(config.root.join("ansible.cfg")).unwrap_or_default();
    let named = settings
        .lines()
        .filter_map(|line| line.split_once(['=', ':']))
        .filter(|(key, _)| SECRET_SETTINGS.contains(&key.trim().to_lowercase().as_str()))
        .flat_map(|(_, value)| value.split(" ;").take(1).flat_map(|value| value.split(',')))
        .flat_map(|item| [item, item.split_once('@').map_or(item, |(_, file)| file)]);
    let named = named.map(|file| {
        let file = file.trim().trim_matches(['"', '\'']);
        ["{{CWD}}/", "$PWD/", "${PWD}/"].iter().find_map(|here| file.strip_prefix(here)).unwrap_or(file)
    });
    let own = projects.iter().flat_map(Project::secrets).filter_map(Secret::plain_file);
    own.chain(named).map(|file| config.root.join(file)).collect()
}

/// Adds the project's files. In a checkout those are only what git tracks: the rest may be keys or state.
async fn add_own(
    files: &mut Files,
    session: &mut Session,
    root: &Path,
    wanted: &dyn Fn(&Path) -> bool,
) -> Result<()> {
    let mut add_all = |paths: Vec<PathBuf>| {
        paths.iter().try_for_each(|path| add(files, path.strip_prefix(root).unwrap_or(path), path, 0))
    };
    let Ok(mut git) = session.git() else {
        console::eprint(
            "warning: this is no git checkout, so every file is packed, whatever .gitignore says.\n",
        );
        return add_all(walk::files(root, wanted).doing("read the project")?);
    };
    let top = git.dir.clone();
    let here = |names: &[String]| {
        let paths = names
            .iter()
            .map(|name| top.join(name))
            .filter(|path| path.starts_with(root) && path.symlink_metadata().is_ok());
        paths
            .filter(|path| path.ancestors().take_while(|above| *above != root).all(wanted))
            .collect::<Vec<_>>()
    };
    let tracked = git.list(&["ls-files", "-z", "--recurse-submodules"]).await?;
    add_all(here(&tracked))?;
    let others = here(&git.list(&["ls-files", "-z", "--others", "--directory"]).await?);
    let others =
        others.iter().filter(|path| !pack::is_ours(path)).filter_map(|path| path.strip_prefix(root).ok());
    let untracked = Vec::from_iter(others.map(|path| path.to_string_lossy().into_owned()));
    // The same goes for what links lead to.
    let top = top.canonicalize().doing("find the repository")?;
    let tracked: HashSet<PathBuf> = tracked.iter().map(|name| top.join(name)).collect();
    leave_out(files, untracked, "git does not track them", |real| !tracked.contains(real));
    Ok(())
}

/// `unwanted` is asked of each file's real path. `named` are those left out already.
fn leave_out(files: &mut Files, mut named: Vec<String>, why: &str, unwanted: impl Fn(&Path) -> bool) {
    files.retain(|name, path| {
        let kept = path.canonicalize().is_ok_and(|real| !unwanted(&real));
        named.extend((!kept).then(|| name.to_string_lossy().into()));
        kept
    });
    if !named.is_empty() {
        let warning = format!("warning: left out, because {why}: {}", names(named));
        console::eprint(&format!("{}\n", console::inert(&warning)));
    }
}

/// A link is packed as what it leads to, since that may lie outside the project.
fn add(files: &mut Files, name: &Path, path: &Path, depth: usize) -> Result<()> {
    if depth > 8 || !path.exists() {
        return Err(Error::usage(format!(
            "the link `{}` leads nowhere, or in a circle. Remove it.",
            name.display()
        )));
    }
    if !path.is_dir() {
        files.insert(name.into(), path.into());
        return Ok(());
    }
    if path.canonicalize().is_ok_and(|real| {
        path.parent().and_then(|own| own.canonicalize().ok()).is_some_and(|own| own.starts_with(real))
    }) {
        // Roles link to themselves for their own tests.
        return Ok(());
    }
    let inside = walk::files(path, &|path| !is_volatile(path)).doing("read the project")?;
    inside
        .iter()
        .try_for_each(|file| add(files, &name.join(file.strip_prefix(path).unwrap_or(file)), file, depth + 1))
}
