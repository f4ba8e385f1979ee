//! The command that finishes what a run left unfinished.

use std::path::PathBuf;

use super::artifacts::UNFINISHED;
use super::outputs;
use crate::model::report::{Mode, Report};
use crate::redact::MASK;
use crate::text::command_line;

const MOST_NAMED: usize = 40;

/// The flags that the command must repeat, as they were typed.
#[derive(Clone, Default)]
pub struct Typed {
    pub directory: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub payload: Option<PathBuf>,
    /// The `--output` of `record`.
    pub record_to: Option<PathBuf>,
    /// The report's own folder.
    pub out: PathBuf,
    pub limit: Option<String>,
    pub local_ssh: bool,
}

pub fn command(report: &Report, flags: &Typed, hooks_need_hosts: bool) -> Option<String> {
    let (run, unfinished) = (&report.run, outputs::unfinished(report));
    let hosts: Vec<&str> = unfinished.lines().collect();
    // The values of `-e` are not in the report, and a try is only ever asked for whole.
    let mode =
        report.mode.filter(|_| !hosts.is_empty() && run.overrides.is_empty() && run.trial.is_none())?;
    // With the same files, the record gives the same plan.
    if report.record.is_some() {
        return None;
    }
    let playbooks = outputs::to_run_again(report);
    let ids =
        indexmap::IndexSet::<String>::from_iter(playbooks.iter().map(|playbook| playbook.owner().clone()));

    let mut words = vec!["playgate".to_owned()];
    match (&run.runbook, &run.event, run.release.as_ref().filter(|_| run.rollback)) {
        (Some(id), ..) => words.extend(["run".into(), id.clone()]),
        // A forge's payload is gone with its job.
        (_, Some(_), _) if run.command.as_deref() == Some("ci") => return None,
        (_, Some(event), _) => words.extend(["trigger".into(), event.clone()]),
        (.., Some(release)) => {
            let bundle = playbooks
                .iter()
                .find_map(|playbook| Some(&playbook.bundle.as_ref()?.sha256))
                .filter(|_| ids.len() == 1);
            let to = ["--to".into(), bundle.or(release.commit.as_ref()).unwrap_or(&release.version).clone()];
            words.extend(["rollback".into()].into_iter().chain(ids).chain(to));
        }
        _ if flags.record_to.is_some() => words.extend(["record".into()].into_iter().chain(ids)),
        _ => words.extend([mode.name().into()].into_iter().chain(ids)),
    }
    words.extend((mode == Mode::Plan && !["plan", "record"].contains(&&*words[1])).then(|| "--plan".into()));
    // A secret input has to be given again, through its variable.
    let shown = run.inputs.iter().filter(|(_, value)| run.runbook.is_some() && *value != MASK);
    words.extend(shown.flat_map(|(name, value)| ["-e".into(), format!("{name}={value}")]));
    for (flag, path) in [
        ("--payload", flags.payload.as_deref()),
        ("--output", flags.record_to.as_deref()),
        ("-C", flags.directory.as_deref()),
        ("--config", flags.config.as_deref()),
    ] {
        words.extend(path.iter().flat_map(|path| [flag.into(), path.to_string_lossy().into()]));
    }
    words.extend(report.environment.iter().flat_map(|name| ["--env".into(), name.clone()]));
    words.extend(flags.local_ssh.then(|| "--local-ssh".into()));
    words.extend(run.tag_arguments.clone());
    // A host that the run made exists only if what made it runs again, so the limit cannot be narrowed.
    let limit = match hooks_need_hosts || playbooks.iter().any(|playbook| playbook.makes_hosts) {
        true => flags.limit.clone(),
        false if hosts.len() > MOST_NAMED => Some(format!("@{}", flags.out.join(UNFINISHED).display())),
        false => Some(hosts.join(",")),
    };
    words.extend(limit.into_iter().flat_map(|limit| ["--limit".into(), limit]));
    Some(command_line(&words))
}
