//! A handler that an apply owed and did not run is shown by the next plan, and run by the next apply.

use crate::support::*;

const HANDLERS: &str = "handlers:
- {name: check, listen: changes, shell: 'echo check >>{{ fleet_state }}/log; {{ in_handler | default(\"true\") }}'}
- {name: restart, listen: changes, shell: 'echo restart >>{{ fleet_state }}/log'}";
const CHANGE: &str = "- {copy: {content: '{{ text }}', dest: '{{ fleet_state }}/conf'}, notify: changes}";

fn fleet(tasks: &str) -> Fleet {
    let fleet = Fleet::new(&["sshd"], &[]);
    fleet.hosts("a").project.write("site.yml", play("all", HANDLERS, tasks));
    fleet
}

fn run(fleet: &Fleet, line: &str, code: i32) -> Outcome {
    fleet.project.playgate(line).env("K_SSH_KEY", &fleet.sshds[0].key).exits(code)
}

fn log(fleet: &Fleet) -> String {
    std::fs::read_to_string(fleet.sshds[0].state("log")).unwrap_or_default().replace('\n', " ")
}

#[test]
fn it_runs_in_its_turn_and_only_until_it_has_succeeded() {
    let then = "- {fail: {}, when: stop is defined}\n- meta: flush_handlers\n- shell: echo after >>{{ fleet_state }}/log";
    let fleet = fleet(&format!("{CHANGE}\n{then}"));
    run(&fleet, "apply -e text=1 -e stop=1", 1).says("The next apply runs it.");
    let plan = run(&fleet, "plan -e text=1", 0);
    has(&plan.comment(), "`a` was owed `changes` from an apply that stopped before it");
    run(&fleet, "apply -e text=1 -e in_handler=false", 1);
    run(&fleet, "apply -e text=1", 0).says("so this one notified it");
    run(&fleet, "apply -e text=1", 0).never_says("owed");
    assert_eq!(log(&fleet), "check after check restart after ");
}

#[test]
fn it_outlasts_a_task_whose_answer_never_came_and_the_removal_of_that_task() {
    let fleet = fleet("- {shell: 'pkill -KILL -f ^sshd.*@', notify: restart}");
    run(&fleet, "apply", 1).hosts("a=unreachable");
    fleet.project.write("site.yml", play("all", HANDLERS, "- shell: echo task >>{{ fleet_state }}/log"));
    run(&fleet, "apply", 0);
    assert_eq!(log(&fleet), "task restart ");
}

#[test]
fn the_first_format_still_opens() {
    let fleet = fleet("- ping:");
    let plant = format!(
        "- copy: {{src: {}/, dest: /var/tmp, mode: '644'}}",
        source("tests/fixtures/owed-v1").display()
    );
    fleet.project.write("plant.yml", play("all", "", &plant));
    fleet.bare(&["-i", "hosts.ini", "plant.yml"]);
    run(&fleet, "apply", 0);
    assert_eq!(log(&fleet), "restart ");
}

#[test]
fn a_failed_handler_waits_for_its_repair_whatever_it_is_called_and_no_other_tag_runs_it() {
    let fleet = fleet("");
    let tasks = "
- {set_fact: {unit: shop}, tags: web}
- {copy: {content: x, dest: '{{ fleet_state }}/base'}, notify: 'reload {{ app }}', tags: web}
- meta: flush_handlers
- {copy: {content: 'exit {{ code }}', dest: '{{ fleet_state }}/conf'}, notify: ['reload {{ app }}', guarded], register: it, tags: web}
- {ping: {}, tags: other}";
    let handlers = "
- {name: 'reload {{ app }}', shell: 'cd {{ fleet_state }}; echo {{ unit }} >>log; test ! -e conf || sh conf'}
- {name: guarded, ping: {}, when: it is changed}";
    let project =
        fleet.project.write("site.yml", "- {hosts: all, gather_facts: false, vars: {app: a}, roles: [app]}");
    project.write("roles/app/tasks/main.yml", tasks).write("roles/app/handlers/main.yml", handlers);
    run(&fleet, "apply -e code=1", 1);
    run(&fleet, "apply -e code=0 --tags other", 0).never_says("owed");
    std::fs::write(fleet.sshds[0].state("conf"), "exit 0").unwrap();
    run(&fleet, "apply -e code=0", 0).says("skips the owed `app : guarded`");
    assert_eq!(log(&fleet), "shop shop shop ");
    run(&fleet, "apply -e code=1", 1);
    run(&fleet, "apply -e code=0", 0);
    assert_eq!(log(&fleet), "shop shop shop shop shop ");
}
