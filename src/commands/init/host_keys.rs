//! The first `known_hosts` of a project.

use indexmap::IndexSet;

use super::Writer;
use crate::commands::known_hosts;
use crate::config::{Config, Project};
use crate::error::Result;
use crate::select::Schedule;
use crate::workflow::invocation::Invocation;

/// Returns what is left for the user to do.
pub async fn arrange(
    invocation: &Invocation,
    writer: &Writer<'_>,
    config: &Config,
    scans: bool,
) -> Result<IndexSet<String>> {
    let (projects, mut steps) = (config.projects(), IndexSet::new());
    for project in &projects {
        let file = project.ssh().and_then(|ssh| ssh.known_hosts.as_ref());
        let Some(file) = file.filter(|file| !project.resolve(file).exists()) else { continue };
        steps.insert(if scans {
            let keys = scan(invocation, config, &projects).await?;
            if keys.is_empty() {
                steps.insert(format!(
                    "The scan found no key, so {} was not written. Run `playgate init --scan-host-keys` again when it can.",
                    file.value
                ));
                continue;
            }
            writer.create(&project.resolve(file), keys.as_bytes())?;
            format!("Verify the keys in {} against the hosts: a scan trusts whoever answers.", file.value)
        } else {
            format!(
                "Put the hosts' keys in {}: copy their lines from your own known_hosts, or run `playgate init --scan-host-keys`.",
                file.value
            )
        });
    }
    Ok(steps)
}

async fn scan(invocation: &Invocation, config: &Config, projects: &[Project]) -> Result<String> {
    let mut lines = std::collections::BTreeSet::new();
    for project in projects {
        let mut session = invocation.session(config, project)?;
        let scanned = async {
            let (_, surveyed) = invocation.look(&mut session, &Schedule::everything(project), true).await?;
            known_hosts::left_out(&surveyed)
                .iter()
                .for_each(|why| invocation.console.warn(&format!("not all hosts were scanned: {why}")));
            for (address, _) in known_hosts::addresses(&mut session, &surveyed, &project.root).await? {
                let mut spec = session.spec("ssh-keyscan", address.scan_arguments(), &project.root);
                spec.drop_stderr = true;
                let (_, output) = session.supervisor.capture(spec).await?;
                let keys: Vec<_> = output
                    .lines()
                    .filter(|line| !line.starts_with('#'))
                    .filter_map(|line| line.split_once(' '))
                    .collect();
                if keys.is_empty() {
                    invocation
                        .console
                        .warn(&format!("{} did not answer; add its key yourself.", address.entry));
                }
                lines.extend(keys.iter().map(|(_, key)| format!("{} {key}\n", address.entry)));
            }
            Ok(())
        };
        let scanned: Result<()> = scanned.await;
        session.supervisor.finish().await;
        scanned?;
    }
    Ok(lines.into_iter().collect())
}
