//! The collections and roles that this machine has, and that a job will not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::checklist::Checklist;
use super::environment::Environment;
use crate::ansible::requirement_files;
use crate::select::Workspace;
use crate::text::names;
use crate::workflow::invocation;

/// `used` has the folder of each role and collection. Only jobs that pip sets up are checked, and no image.
pub fn check(environment: &Environment, used: &BTreeMap<String, PathBuf>, checks: &mut Checklist) {
    let Environment { invocation, project, cache, .. } = environment;
    let read = |name: &str| std::fs::read_to_string(project.root.join(name)).unwrap_or_default();
    let pip = read("requirements.txt");
    if invocation.ci.is_some() || !pip.contains("playgate") {
        return;
    }
    let workspace = Workspace { root: project.root.clone(), ..Workspace::default() };
    let galaxy = String::from_iter(requirement_files(project, &workspace).iter().map(|name| read(name)));
    let packages = pip.lines().filter_map(|line| line.trim().split(|c| "=<>~![;@# ".contains(c)).next());
    let packages = Vec::from_iter(packages.filter(|name| !name.is_empty()).map(str::to_lowercase));
    let repository = invocation::repository(&invocation.cwd);
    let comes_along = |folder: &Path| match folder.to_string_lossy().split_once("-packages/") {
        Some((_, inside)) => packages.iter().any(|package| inside.starts_with(package)),
        None => folder.starts_with(repository) || folder.starts_with(cache),
    };
    let lacked = used.iter().filter(|(name, folder)| !comes_along(folder) && !galaxy.contains(*name));
    if let lacked @ [_, ..] = &Vec::from_iter(lacked.map(|(name, _)| name))[..] {
        checks.warn("Project", &format!(
            "The playbooks use {} from this machine, and the jobs will not install that. List it in requirements.yml, or add the package that holds it, such as `ansible`, to requirements.txt.",
            names(lacked)
        ));
    }
}
