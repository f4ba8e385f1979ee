//! A plan carries on past what an earlier change explains, and past nothing else.

use crate::support::*;

const EARLIER: &str = "
- {name: folder, file: {path: '{{ w }}/app/conf', state: directory}}
- {name: file, copy: {content: x, dest: '{{ w }}/app/conf/a'}}
- {name: user, user: {name: pg-test-shop}, register: account}
- {name: command, command: 'echo [1]', register: said}";

/// Plans `EARLIER`, and then each case on a host of its own.
fn planned(cases: &[&str], code: i32) -> (Project, Outcome) {
    let hosts = Vec::from_iter((0..cases.len()).map(|at| format!("h{at:02}")));
    let own = "- include_tasks: '{{ inventory_hostname }}.yml'\n- {name: end, copy: {content: x, dest: '{{ w }}/end'}}";
    let project = Project::with(&play("cases", "", &format!("{EARLIER}\n{own}")));
    project.edit(
        "hosts.ini",
        "[live:children]",
        &format!("[cases]\n{}\n[live:children]\ncases", hosts.join("\n")),
    );
    hosts.iter().zip(cases).for_each(|(host, tasks)| _ = project.write(&format!("{host}.yml"), tasks));
    let outcome = project.write("reads.j2", "{{ said.stdout | from_json }}").playgate("plan").exits(code);
    (project, outcome)
}

fn unknown(outcome: &Outcome) -> Vec<String> {
    let line = |task: &serde_json::Value| {
        let likely = if task["likely"] == true { "?" } else { "" };
        format!("{} < {}{likely}", task["task"].as_str().unwrap(), task["because"].as_str().unwrap())
    };
    let mut lines = Vec::from_iter(outcome.list("unknown_until_apply").iter().map(line));
    lines.sort();
    lines
}

#[test]
fn each_kind_of_failure_that_an_earlier_task_explains_is_unknown() {
    let cases = [
        "- {name: edit, lineinfile: {path: '{{ w }}/app/conf/a', line: '{{ item }}'}, loop: [1, 2]}
- {name: link, file: {src: '{{ w }}/app', dest: '{{ w }}/live', state: link}}
- {name: hard, file: {src: '{{ w }}/app/conf/a', dest: '{{ w }}/hard', state: hard}}
- {name: read, slurp: {src: '{{ w }}/app/conf/a'}, register: text}
- {name: fact, set_fact: {decoded: '{{ text.content | b64decode }}'}}
- {name: use, debug: {msg: '{{ decoded }}'}}",
        "- {name: archive, copy: {content: x, dest: '{{ w }}/a.tar'}}
- {name: unpack, unarchive: {src: '{{ w }}/a.tar', dest: '{{ w }}', remote_src: true}}
- {name: chdir, command: {cmd: ls, chdir: '{{ w }}/app'}, check_mode: false}
- {name: tool, copy: {content: x, dest: '{{ w }}/bin/lint', mode: '755'}}
- {name: validate, copy: {content: x, dest: '{{ w }}/v', validate: '{{ w }}/bin/lint %s'}, check_mode: false}",
        "- {name: getent, getent: {database: passwd, key: pg-test-shop}}
- {name: group, group: {name: pg-test-team}}
- {name: member, user: {name: root, groups: [pg-test-team], append: true}}
- {name: home, debug: {msg: '{{ account.home }}'}}",
        "- {name: argument, debug: {msg: '{{ said.stdout | from_json }} {{ nowhere | default(1) }}'}}
- {name: condition, debug: {}, when: 'said.stdout_lines[0] == 1'}
- {name: loop, debug: {}, loop: '{{ said.stdout | from_json }}'}
- {name: template, template: {src: reads.j2, dest: '{{ w }}/t'}}
- {name: assert, assert: {that: said.stdout != ''}}
- {name: fail, fail: {}, when: said.stdout == ''}
- {name: include, include_tasks: '{{ (said.stdout | from_json)[0] }}.yml'}
- {name: others, debug: {msg: '{{ hostvars.h00.said.stdout | from_json }}'}}",
        "- {name: until, command: echo up, register: it, until: it.stdout == 'up', retries: 99, delay: 99}
- {name: stat, stat: {path: '{{ w }}/app/conf/a'}, register: it, failed_when: not it.stat.exists}",
    ];
    let (project, outcome) = planned(&cases, 0);
    let wanted = "argument < command, assert < command, chdir < folder, condition < command, edit < file, fact < read, \
        fail < command, getent < user, hard < file, home < user?, include < command, link < folder, loop < command, member < group, \
        others < command, read < file, stat < file, template < command, unpack < archive, until < until, use < fact, \
        validate < tool";
    assert_eq!(unknown(&outcome).join(", "), wanted);
    let end = outcome.list("changes").into_iter().find(|change| change["task"] == "end").unwrap();
    assert_eq!((end["hosts"].as_array().unwrap().len(), tree(&project.work("")).len()), (cases.len(), 0));
}

#[test]
fn a_true_error_fails_whatever_came_before_it() {
    let cases = [
        "- debug: {msg: '{{ nowhere }}'}",
        "- debug: {msg: '{{ said.stdout | from_json }} {{ nowhere }}'}",
        "- copy: {content: '{{ said.stdout | from_json }}', dest: '{{ nowhere.path }}'}",
        "- {debug: {msg: '{{ ansible_version.mayor }}'}, when: said.rc == 0}",
        "- debug: {msg: '{{ said.stdot }}'}",
        "- debug: {msg: '{{ said.stdout | }}'}",
        "- debug: {msg: '{{ said.stdout | form_json }}'}",
        "- template: {src: absent.j2, dest: '{{ said.stdout | from_json }}'}",
        "- copy: {src: '{{ w }}/app/conf/a', dest: '{{ w }}/b'}",
        "- lineinfile: {path: '{{ w }}/app/conf/a', lien: '{{ said.stdout }}'}",
        "- lineinfile: {path: '{{ w }}/app/conf/b', line: x}",
        "- file: {path: '{{ w }}/app', state: absent}\n- slurp: {src: '{{ w }}/app/conf/a'}",
        "- assert: {that: 1 == 2, fail_msg: '{{ said.stdout_lines[0] }}'}",
        "- fail: {msg: '{{ said.stdout_lines[0] }}'}",
        "- {debug: {}, when: 'said.stdout_lines[0] == nowhere'}",
        "- lineinfile: {path: '{{ w }}/app/conf/a', lien: '{{ said.stdout | from_json }}'}",
        "- lineinfile: {path: '{{ w }}/other', line: '{{ said.stdout }}'}",
        "- assert: {that: [said.rc == 0, 1 == 2]}",
        "- {fail: {}, when: account is changed}",
        "- {command: echo, when: false, register: said}\n- debug: {msg: '{{ said.stdout }}'}",
    ];
    let (_project, outcome) = planned(&cases, 1);
    let passed = outcome.list("hosts").into_iter().filter(|host| host["status"] != "failed");
    assert_eq!(Vec::from_iter(passed.map(|host| host["name"].clone())), [0; 0], "{}", outcome.log);
    outcome.says("'nowhere' is undefined").says("absent.j2");
}

#[test]
fn the_rest_of_the_play_goes_on_as_if_nothing_had_failed() {
    let edit = "lineinfile: {path: '{{ w }}/{{ inventory_hostname }}', line: x}";
    let tasks = format!(
        "- {{name: make, copy: {{content: x, dest: '{{{{ w }}}}/{{{{ inventory_hostname }}}}'}}, notify: handler}}
- block: [{{name: in a block, {edit}}}]
  rescue: [{{fail: {{}}}}]
- {{name: once, {edit}, run_once: true, register: it}}
- {{name: after once, debug: {{msg: '{{{{ it.backup }}}}'}}}}
- {{name: hinges on it, debug: {{}}, when: it is changed}}"
    );
    let keywords = format!("serial: 2\nany_errors_fatal: true\nhandlers: [{{name: handler, {edit}}}]");
    let project = Project::with(&play("live", &keywords, &tasks));
    project.write("later.yml", play("a", "", &format!("- {{name: later, {edit}}}")));
    project.config(
        "playbooks: {site: {path: site.yml, converge: true}, later: {path: later.yml, converge: true}}",
    );
    let outcome = project.playgate("plan").exits(0);
    outcome.hosts("a=changed b=changed c=changed d=changed | a=ok").says("`later` on a needs `make`");
    assert_eq!(
        unknown(&outcome),
        ["after once < once", "handler < make", "in a block < make", "once < make"]
    );
    assert_eq!(outcome.tasks("not_previewed"), ["hinges on it"]);
    project.playgate("plan later").exits(1);
}

#[test]
fn the_removal_of_what_an_earlier_task_would_make_is_foreseen() {
    let tasks = "
- {name: upload, copy: {content: x, dest: '{{ w }}/a.tar'}}
- {name: tidy, file: {path: '{{ w }}/a.tar', state: absent}}
- {name: again, file: {path: '{{ w }}/a.tar', state: absent}}
- {name: other, file: {path: '{{ w }}/b.tar', state: absent}}";
    let project = Project::with(&play("a", "", tasks));
    let plan = project.playgate("plan").exits(0);
    assert_eq!(plan.tasks("not_previewed"), ["tidy"]);
    project.write("plan.json", plan.file("report.json"));
    let review = project.playgate("apply --reviewed plan.json").exits(0).report()["review"].clone();
    assert_eq!(
        (&review["unplanned"], &review["unpredictable"][0]["task"]),
        (&serde_json::json!([]), &"tidy".into())
    );
}

#[test]
fn an_apply_never_carries_on() {
    let tasks = "- {copy: {content: x, dest: '{{ w }}/f'}, check_mode: true}\n- slurp: {src: '{{ w }}/f'}";
    Project::with(&play("a", "", tasks)).playgate("apply").exits(1).hosts("a=failed");
}

#[test]
fn a_file_that_an_earlier_task_would_make_on_the_controller_is_unknown() {
    let tasks = "
- {name: render, copy: {content: x, dest: '{{ w }}/made'}, delegate_to: localhost}
- {name: upload, copy: {src: '{{ w }}/made', dest: '{{ w }}/there'}}
- {name: read, debug: {msg: \"{{ lookup('file', w ~ '/made') }}\"}}
- {name: fetch, fetch: {src: /etc/hostname, dest: files/fetched, flat: true}}
- {name: relay, template: {src: files/fetched, dest: '{{ w }}/relayed'}}
- {name: slip, copy: {src: '{{ w }}/mdae', dest: '{{ w }}/there'}}";
    let project = Project::with(&play("a", "", tasks));
    let outcome = project.playgate("plan").exits(1);
    assert_eq!(unknown(&outcome), ["read < render", "relay < fetch", "upload < render"]);
    assert_eq!(outcome.tasks("failures"), ["slip"]);
}

#[test]
fn the_handler_of_an_unknown_task_is_no_surprise_to_the_apply() {
    let tasks = "
- {name: make, copy: {content: x, dest: '{{ w }}/f'}}
- {name: edit, lineinfile: {path: '{{ w }}/f', line: y}, notify: then}";
    let project =
        Project::with(&play("a", "handlers: [{name: then, copy: {content: x, dest: '{{ w }}/g'}}]", tasks));
    project.write("plan.json", project.playgate("plan").exits(0).file("report.json"));
    project
        .playgate("apply --reviewed plan.json")
        .exits(0)
        .never_says("not as planned")
        .says("Not predictable");
}
