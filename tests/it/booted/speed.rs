//! Speed changes no result on a host with an init system either.

use super::guest;
use crate::support::leaks::Leaks;
use crate::support::*;

#[test]
#[ignore = "needs `scripts/test booted`"]
fn every_key_of_every_result_is_bare_ansibles() {
    let (project, host) = guest("");
    let leaks = Leaks::on(Fleet::of(project, host));
    leaks.0.sshds[0].sh("mkdir -m 777 /srv/state; useradd --create-home app");
    leaks.0.project.write("group_vars/all/guest.yml", "{fleet_state: /srv/state, ansible_ssh_timeout: 60}");
    for command in ["plan", "apply"] {
        let results = leaks.alike(command);
        let service = results.iter().find(|result| result[1] == "a service").unwrap();
        assert_eq!(service[3]["status"]["ActiveState"], "active");
    }
}
