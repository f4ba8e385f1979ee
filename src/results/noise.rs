//! Marks the changes that `noise` in the config accepts.

use std::collections::HashMap;

use super::fold::{particular, split};
use crate::config::Project;
use crate::model::report::{Change, Host, Origin, Playbook};

/// Never one that the request causes. In the plan `of_a_request`, that may be any without an origin.
pub fn label(playbooks: &mut [Playbook], project: &Project, of_a_request: bool) {
    let Some(noise) = &project.settings.noise else { return };
    for playbook in playbooks {
        let hosts: HashMap<&String, &Host> = playbook.hosts.iter().map(|host| (&host.name, host)).collect();
        for change in std::mem::take(&mut playbook.changes) {
            let is_old = change.origin.map_or(!of_a_request, |origin| origin == Origin::Existing);
            let by_task = noise.task(&change.source.task).is_some();
            let by_path = |name: &String| {
                let path =
                    change.path.as_ref().zip(hosts.get(name)).map(|(path, host)| particular(path, host));
                path.is_some_and(|path| noise.path(&path).is_some())
            };
            for (noise, hosts) in split(&change.hosts, |name| is_old && (by_task || by_path(name))) {
                playbook.changes.push(Change { noise, hosts, ..change.clone() });
            }
        }
    }
}
