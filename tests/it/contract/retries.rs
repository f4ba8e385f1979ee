//! A retry gives what an unbroken run would, or the run is red.

use crate::support::*;

/// The host drops out here in the first attempt, and only then.
const DROP: &str = "
- {raw: 'test -e {{ w }}/again || { touch {{ w }}/again; echo first; }', register: attempt, changed_when: false}
- {ping: {}, delegate_to: gone, when: \"'first' in attempt.stdout\"}";

fn note(what: &str) -> String {
    format!("raw: 'echo {what} >>{{{{ w }}}}/log'")
}

fn retried(site: &str) -> (Project, Outcome) {
    ending(site, 0)
}

fn ending(site: &str, code: i32) -> (Project, Outcome) {
    let project = Project::with(site);
    project.write("once.yml", "- {raw: 'touch {{ w }}/done', notify: reload}");
    let outcome = project.site("retries: 1").playgate("apply").exits(code);
    (project, outcome)
}

#[test]
fn a_retry_has_the_facts_the_added_hosts_and_the_handlers_of_the_first_attempt() {
    let prepare = format!(
        "- {{{}}}\n- set_fact: {{release: v7}}\n- add_host: {{name: new, groups: made}}",
        note("prepare")
    );
    let tasks = format!(
        "- {{copy: {{content: x, dest: '{{{{ w }}}}/f'}}, notify: changes}}{DROP}\n- {{{}}}",
        note("{{ hostvars.localhost.release }} {{ groups.made.0 }}")
    );
    let handlers = format!("handlers: [{{name: reload, listen: changes, {}}}]", note("reload"));
    let local = "vars: {w: '{{ hostvars.a.w }}'}";
    let (project, outcome) = retried(&(play("localhost", local, &prepare) + &play("a", &handlers, &tasks)));
    assert_eq!(project.read("../work/log"), "prepare\nv7 new\nreload\n");
    outcome.hosts("a=changed localhost=changed");
}

#[test]
fn a_host_that_drops_out_between_two_handlers_gets_the_second() {
    let handlers = format!(
        "handlers: [{{name: network, ping: {{}}, delegate_to: gone, when: not it.stat.exists}}, {{name: reload, {}}}]",
        note("reload")
    );
    let task = "- {stat: {path: '{{ w }}/f'}, register: it}\n- {copy: {content: x, dest: '{{ w }}/f'}, notify: [network, reload]}";
    assert_eq!(retried(&play("a", &handlers, task)).0.read("../work/log"), "reload\n");
}

#[test]
fn a_handler_that_the_retry_does_not_come_to_fails_the_run() {
    let tasks = format!("- {{include_tasks: once.yml, when: \"(w ~ '/done') is not exists\"}}{DROP}");
    let (_project, outcome) = ending(&play("a", "handlers: [{name: reload, debug: {}}]", &tasks), 1);
    has(&outcome.comment(), "`a` had notified `reload` before it dropped out");
}

#[test]
fn a_retry_learns_each_fact_in_its_turn() {
    let phase = |name| format!("- set_fact: {{phase: {name}}}");
    let give = "\n- {set_fact: {slot: given}, delegate_to: a, delegate_facts: true}";
    let see = note("{{ slot | default(0) }} {{ hostvars.localhost.phase }} {{ hostvars.b.step }}");
    let only_a = "when: inventory_hostname == 'a'";
    let tasks = format!(
        "- set_fact: {{step: early}}\n- {only_a}\n  block:{}\n  - {{{see}}}\n- set_fact: {{step: late}}",
        DROP.replace('\n', "\n  ")
    );
    let site = play("localhost", "", &(phase("one") + give))
        + &play("a,b", "", &tasks)
        + &play("localhost", "", &phase("two"));
    assert_eq!(retried(&site).0.read("../work/log"), "given one early\n");
}

#[test]
fn a_host_that_drops_out_within_a_loop_gets_the_handler_of_its_earlier_items() {
    let task = "- {file: {path: '{{ w }}/{{ item }}', state: directory}, loop: [new, .], notify: reload,
   delegate_to: \"{{ 'gone' if item == '.' and first == 'it is' else 'a' }}\"}";
    let tasks = format!(
        "- set_fact: {{first: \"{{{{ 'it is' if (w ~ '/new') is not exists else 'not' }}}}\"}}\n{task}"
    );
    let handlers = format!("handlers: [{{name: reload, {}}}]", note("reload"));
    assert_eq!(retried(&play("a", &handlers, &tasks)).0.read("../work/log"), "reload\n");
}

const CHANGE: &str = "- {copy: {content: x, dest: '{{ w }}/f'}, register: it}";

#[test]
fn each_consequence_of_a_change_runs_once_wherever_the_host_drops_out() {
    let tasks = format!(
        "{CHANGE}\n- set_fact: {{due: '{{{{ it.changed | bool }}}}'}}\n- {{{}, when: it is changed}}{DROP}
- {{{}, when: it is changed}}\n- {{{}, when: due}}",
        note("before"),
        note("after"),
        note("derived")
    );
    assert_eq!(retried(&play("a", "", &tasks)).0.read("../work/log"), "before\nafter\nderived\n");
}

#[test]
fn a_consequence_that_the_retry_cannot_come_to_fails_the_run() {
    let project = Project::with(&play(
        "a",
        "",
        &format!("{CHANGE}\n- {{include_tasks: then.yml, when: it is changed}}"),
    ));
    project.write("then.yml", format!("{DROP}\n- {{{}}}", note("after")));
    project
        .site("retries: 1")
        .playgate("apply")
        .exits(1)
        .says("the retry skipped a task that may hinge on that change");
}

#[test]
fn a_task_that_hinges_on_an_answer_that_never_came_fails_the_run() {
    let cut =
        "- {ping: {}, register: it, delegate_to: \"{{ 'gone' if 'first' in attempt.stdout else 'a' }}\"}";
    let tasks = format!(
        "{}\n{cut}\n- set_fact: {{due: \"{{{{ it.get('changed') }}}}\"}}\n- {{debug: {{}}, when: due | bool}}",
        DROP.lines().nth(1).unwrap()
    );
    ending(&play("a", "", &tasks), 1).1.says("may hinge on that change");
}
