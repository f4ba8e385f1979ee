//! Plays that change how their own host is reached end as they do with bare Ansible.

use crate::support::*;

/// The files that the play leaves, which are alike with bare Ansible. Each has a host of its own.
fn alike(hosts: &str, site: &str, config: &str) -> Vec<String> {
    let run = |is_bare: bool| {
        let fleet = Fleet::new(&["sshd"], &[]);
        fleet.hosts(hosts).project.write("site.yml", site).write("ansible.cfg", config);
        fleet.take_files();
        if is_bare {
            fleet.bare(&["-i", "hosts.ini", "site.yml"]);
        } else {
            fleet.apply("").never_says("had no lock");
        }
        Vec::from_iter(fleet.take_files().into_iter().map(|(name, text)| format!("{name}: {}", text.trim())))
    };
    let (bare, ours) = std::thread::scope(|scope| {
        let (bare, ours) = (scope.spawn(|| run(true)), run(false));
        (bare.join().unwrap(), ours)
    });
    assert_eq!(ours, bare);
    ours
}

#[test]
fn the_first_account_can_be_removed_once_its_connection_is_reset() {
    let site = play("a", "", "- ping:\n- meta: reset_connection")
        + &play(
            "a",
            "vars: {ansible_user: strict}",
            "- user: {name: deploy, state: absent}\n- shell: grep -c ^deploy /etc/passwd >{{ fleet_state }}/left || true",
        );
    assert_eq!(alike("a", &site, ""), ["left: 0"]);
}

#[test]
fn a_later_plays_login_has_the_groups_that_an_earlier_one_gave_it() {
    let site = play("boot", "", "- user: {name: deploy, groups: app, append: true}")
        + &play("web", "vars: {ansible_become: false}", "- shell: id -Gn >{{ fleet_state }}/groups");
    assert_eq!(alike("boot ansible_user=strict\nweb", &site, ""), ["groups: deploy app"]);
}

#[test]
fn a_connection_in_use_outlasts_a_play_that_shuts_out_new_logins() {
    let tasks = "
- {ping: {}, vars: {ansible_become: false}}
- file: {path: '{{ fleet_state }}/../authorized', state: absent}
- {command: sleep 7, become_user: app}
- shell: echo through >{{ fleet_state }}/end";
    let hosts = "a ansible_ssh_args='-o ControlMaster=auto -o ControlPersist=5s'";
    assert_eq!(alike(hosts, &play("a", "", tasks), ""), ["end: through"]);
}

#[test]
fn the_projects_own_retries_of_ssh_hold() {
    let task = "- shell: cd {{ fleet_state }}; echo try >>tries; [ -e cut ] || { touch cut; pkill -KILL -f '^sshd.*@'; }";
    assert_eq!(
        alike("a", &play("a", "", task), "[ssh_connection]\nretries = 3"),
        ["cut: ", "tries: try\ntry"]
    );
}

#[test]
fn a_program_that_a_task_leaves_behind_ends_or_stays_alike() {
    let tasks = "
- shell: setsid sleep 701 >/dev/null 2>&1 & nohup sleep 702 >/dev/null 2>&1 & sleep 703 >/dev/null 2>&1 & sleep 1
- shell: sleep 1; ps -eo args | grep '^sleep 70' | sort | xargs >{{ fleet_state }}/left";
    let site = play("a", "vars: {ansible_become: false}", tasks)
        + &play("a", "", &tasks.replace("70", "80").replace("left", "sudo"));
    assert_eq!(alike("a", &site, ""), ["left: sleep 701 sleep 702", "sudo: sleep 801 sleep 802 sleep 803"]);
}
