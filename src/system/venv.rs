//! The Python environment that the wheel was installed into.

use super::env::Env;

/// pipx and `uv tool` put only playgate on the PATH, and not the Ansible that was installed with it.
pub fn activated(mut env: Env) -> Env {
    let folder = std::env::current_exe().ok().and_then(|ourselves| Some(ourselves.parent()?.to_owned()));
    let has_ansible = |folder: &std::path::PathBuf| {
        folder.join("ansible-playbook").exists() && folder.with_file_name("pyvenv.cfg").exists()
    };
    if let Some(folder) = folder.filter(has_ansible) {
        let others = std::env::split_paths(env.get("PATH").unwrap_or("/usr/bin:/bin"));
        let path = std::env::join_paths([folder].into_iter().chain(others));
        path.into_iter().for_each(|path| env.set("PATH", path));
    }
    env
}
