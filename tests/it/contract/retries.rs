//! A retry gives what an unbroken run would, or the report says what it could not.

use crate::support::*;

/// The host drops out here in the first attempt, and only then.
const DROP: &str = "
- {raw: 'test -e {{ w }}/again || { touch {{ w }}/again; echo first; }', register: attempt, changed_when: false}
- {ping: {}, delegate_to: gone, when: \"'first' in attempt.stdout\"}";

fn note(what: &str) -> String {
    format!("raw: 'echo {what} >>{{{{ w }}}}/log'")
}

fn retried(site: &str) -> (Project, Outcome) {
    let project = Project::with(site);
    project.write("once.yml", "- {raw: 'touch {{ w }}/done', notify: reload}");
    let outcome = project.site("retries: 1").playgate("apply").exits(0);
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
    outcome.hosts("a=changed localhost=changed").says("such as `result is changed` did not see them");
}

#[test]
fn a_host_that_drops_out_between_two_handlers_gets_the_second() {
    let handlers = format!(
        "handlers: [{{name: network, ping: {{}}, delegate_to: gone, when: it is changed}}, {{name: reload, {}}}]",
        note("reload")
    );
    let task = "- {copy: {content: x, dest: '{{ w }}/f'}, register: it, notify: [network, reload]}";
    assert_eq!(retried(&play("a", &handlers, task)).0.read("../work/log"), "reload\n");
}

#[test]
fn a_handler_that_the_retry_does_not_come_to_is_named() {
    let tasks = format!("- {{include_tasks: once.yml, when: \"(w ~ '/done') is not exists\"}}{DROP}");
    let (_project, outcome) = retried(&play("a", "handlers: [{name: reload, debug: {}}]", &tasks));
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
   delegate_to: \"{{ 'gone' if item == '.' and first else 'a' }}\"}";
    let tasks = format!("- set_fact: {{first: \"{{{{ (w ~ '/new') is not exists }}}}\"}}\n{task}");
    let handlers = format!("handlers: [{{name: reload, {}}}]", note("reload"));
    assert_eq!(retried(&play("a", &handlers, &tasks)).0.read("../work/log"), "reload\n");
}
