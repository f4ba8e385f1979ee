//! ansible-lint, from the runtime that the playbooks run in.

use super::Session;
use super::stream::Stream;
use crate::config::Project;
use crate::container::FileSync;
use crate::error::{Error, Result};
use crate::process::Exit;
use crate::select::Workspace;

impl Session {
    /// Runs ansible-lint, whose findings go to the log. Returns whether there were none.
    pub async fn lint(
        &mut self,
        project: &Project,
        workspace: &Workspace,
        playbooks: &[&str],
    ) -> Result<bool> {
        // Offline, because the requirements are installed already.
        let args = ["--offline", "--nocolor", "--"].iter().chain(playbooks);
        let mut spec = self.spec_at(project, workspace, "ansible-lint", args);
        spec.env.retain(|name| name != "ANSIBLE_FORCE_COLOR");
        spec.env.set("NO_COLOR", "1");
        for (variable, folder) in
            [("ANSIBLE_ROLES_PATH", "roles"), ("ANSIBLE_COLLECTIONS_PATH", "collections")]
        {
            let folders =
                [&workspace.root].into_iter().chain(&workspace.libraries).map(|library| library.join(folder));
            let path =
                folders.map(|folder| folder.to_string_lossy().into_owned()).chain(spec.env.owned(variable));
            let path = path.collect::<Vec<_>>().join(":");
            if !workspace.libraries.is_empty() {
                spec.env.set(variable, path);
            }
        }
        let spec = self.place(spec, workspace, FileSync::default())?;
        let quiet = std::mem::replace(&mut self.log.quiet, false);
        let mut stream = Stream::new(&mut self.log, None, true);
        let exit = self.supervisor.run(spec, &mut stream).await;
        let words = stream.finish();
        self.log.quiet = quiet;
        match exit? {
            Exit::Code(code @ (0 | 2)) => Ok(code == 0),
            Exit::Cancelled(signal) => Err(Error::cancelled(signal)),
            _ => Err(Error::cannot_run(format!("ansible-lint did not finish. It said:\n{words}"))),
        }
    }
}
