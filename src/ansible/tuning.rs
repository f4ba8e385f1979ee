//! Which of Ansible's settings to change for speed. docs/performance.md gives the reasons.

use crate::config::Project;
use crate::config::file::Tuning;
use crate::error::{Error, Result};
use crate::model::event::Settings;
use crate::model::report::{Mode, Tuned};
use crate::process::machine::Size;
use crate::select::{Schedule, Unit};

const ANSIBLES_FORKS: usize = 5;
/// A worker mostly waits for its host.
const FORKS_PER_CORE: usize = 10;
const BYTES_PER_FORK: u64 = 100 << 20;
/// Ansible's own, less the compression. An idle connection that outlived Ansible's 60 s could be one
/// that a NAT or a reboot has ended in silence.
const SSH_ARGS: &str = "-o ControlMaster=auto -o ControlPersist=60s";

pub fn ssh_args(project: &Project) -> Option<&'static str> {
    (project.settings.tuning != Some(Tuning::Off)).then_some(SSH_ARGS)
}

fn forks(hosts: usize, machine: Size) -> usize {
    let by_memory = usize::try_from(machine.memory / BYTES_PER_FORK).unwrap_or(usize::MAX);
    hosts.min(machine.cores * FORKS_PER_CORE).min(by_memory).max(ANSIBLES_FORKS)
}

/// No worker waits for a host.
fn for_a_replay(machine: Size) -> Vec<Tuned> {
    let forks = (machine.cores + 1).to_string();
    [
        ("forks", &*forks),
        ("internal_poll_interval", "0.001"),
        ("warm_workers", "true"),
        ("shortcuts", "true"),
        ("threads", "true"),
    ]
    .map(|(setting, value)| Tuned { setting: setting.into(), value: Some(value.into()) })
    .into()
}

pub fn choose(
    schedule: &Schedule,
    unit: &Unit,
    ansible: &Settings,
    hosts: usize,
    machine: Size,
) -> Result<Vec<Tuned>> {
    if schedule.replay().is_some() {
        return Ok(for_a_replay(machine));
    }
    let tuning = match schedule.project.settings.tuning.unwrap_or_default() {
        // Mitogen has a connection of its own, which does not lead into a view.
        Tuning::Mitogen if schedule.rehearses(unit) => Tuning::Safe,
        chosen => chosen,
    };
    let own = |setting: &str| {
        ansible.own.iter().any(|own| own == setting) || (setting == "forks" && unit.playbook.forks.is_some())
    };
    if tuning == Tuning::Mitogen && !ansible.has_mitogen && !own("strategy") {
        let python = &ansible.python;
        return Err(Error::cannot_run(format!(
            "`tuning: mitogen` needs Mitogen in Ansible's own Python. Run `{python} -m pip install mitogen`."
        )));
    }
    let resides = tuning == Tuning::Safe && schedule.project.settings.resident_python != Some(false);
    let wanted = [
        ("pipelining", Some("true".into())),
        // How many hosts restart at once is the project's to say.
        ("forks", (schedule.mode == Mode::Plan).then(|| forks(hosts, machine).to_string())),
        ("ssh_args", Some(SSH_ARGS.into())),
        ("internal_poll_interval", Some("0.005".into())),
        ("warm_workers", Some("true".into())),
        ("shortcuts", (tuning == Tuning::Safe).then(|| "true".into())),
        ("threads", (tuning == Tuning::Safe).then(|| "true".into())),
        ("resident_python", resides.then(|| "true".into())),
        ("strategy", (tuning == Tuning::Mitogen).then(|| "mitogen_linear".into())),
    ];
    let tuned = |(setting, value): (&str, Option<String>)| {
        Some(Tuned { setting: setting.into(), value: Some(value?).filter(|_| !own(setting)) })
    };
    Ok(wanted.into_iter().filter(|_| tuning != Tuning::Off).filter_map(tuned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forks_follow_the_scarcest_of_hosts_cores_and_memory() {
        let forks = |hosts, cores, mebibytes: u64| forks(hosts, Size { cores, memory: mebibytes << 20 });
        assert_eq!(
            [forks(12, 8, 8000), forks(500, 2, 8000), forks(500, 8, 1000), forks(1, 1, 100)],
            [12, 20, 10, 5]
        );
    }
}
