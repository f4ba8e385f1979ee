//! Stories on a host that has really booted. `scripts/test booted` runs them.

mod locks;
mod rehearsals;
mod speed;

use crate::support::*;

fn guest(site: &str) -> (Project, Sshd) {
    let project = Project::with(site);
    let host = Sshd::booted(&project, &[]);
    (project, host)
}

fn job(project: &Project, host: &Sshd, line: &str) -> Run {
    project.playgate(line).env("K_SSH_KEY", &host.key)
}
