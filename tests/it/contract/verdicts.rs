//! Green means reached: runs that bare Ansible's exit code or recap misreports.

use crate::support::*;

#[test]
fn an_inventory_source_that_does_not_parse_fails_the_run() {
    let project = Project::with(&play("localhost,a", "", HELLO));
    project.write("broken.yml", "all: [unclosed").write("playgate.yml", "inventory: [hosts.ini, broken.yml]");
    project.playgate("apply").exits(1).is("failed").says("broken.yml").never_says("PLAY [");
    project
        .write("playgate.yml", "inventory: typo.ini")
        .playgate("apply")
        .exits(1)
        .says("playgate.yml:1: the inventory `typo.ini` does not exist");
}

#[test]
fn batches_that_never_ran_are_not_reached_and_the_rerun_command_works() {
    let site = play("live", "serial: 2\nmax_fail_percentage: 0", FAIL_ON_A);
    let (project, outcome) = applied(&site, 1, "a=failed b=not_reached c=not_reached d=not_reached");
    let rerun = "playgate apply site --limit a,b,c,d";
    assert!(outcome.log.trim_end().ends_with(rerun), "{}", outcome.log);
    project
        .edit("site.yml", "== 'a'", "== 'z'")
        .playgate(&rerun["playgate".len()..])
        .exits(0)
        .hosts("a=ok b=ok c=ok d=ok");
    applied(&play("live", "serial: 1", FAIL_ON_A), 1, "a=failed b=not_reached c=not_reached d=not_reached");
}

#[test]
fn hosts_cut_short_by_another_are_not_reached() {
    applied(&play("web", "any_errors_fatal: true", FAIL_ON_A), 1, "a=failed b=not_reached");
    applied(
        &play("web", "", &format!("- {{fail: {{}}, run_once: true}}\n{HELLO}")),
        1,
        "a=failed b=not_reached",
    );
    applied(&(play("a", "", FAIL_ON_A) + &play("db", "", HELLO)), 1, "a=failed c=not_reached d=not_reached");
}

#[test]
fn a_host_with_no_result_of_its_own_can_still_be_ok() {
    applied(&play("web", "", "- {debug: {}, run_once: true}"), 0, "a=ok b=ok");
    let ended = format!(
        "- {{meta: end_host, when: inventory_hostname == 'a'}}\n{HELLO}\n- meta: end_play\n- fail: {{}}"
    );
    applied(&play("live", "serial: 2", &ended), 0, "a=ok b=ok c=ok d=ok")
        .1
        .says("before it had got to `c, d`");
}

#[test]
fn a_failed_host_is_not_hidden_behind_an_unreachable_one() {
    let site = play("web,gone", "", &format!("- ping:\n{FAIL_ON_A}")) + &play("c", "", HELLO);
    let (_project, outcome) = applied(&site, 1, "a=failed b=ok c=ok gone=unreachable");
    assert_eq!(outcome.report()["playbooks"][0]["exit_code"], 4);
    assert_eq!(outcome.report()["reason"], "1 host failed, 1 host is unreachable");
    outcome.says("Nothing listens on that port");
}

#[test]
fn handled_errors_pass_and_an_ignored_dead_host_is_noted() {
    let tasks = "
- block: [{fail: {}, when: inventory_hostname == 'a'}]
  rescue: [{debug: {}}]
- {fail: {}, ignore_errors: true}
- {name: probe, ping: {}, ignore_unreachable: '{{ 1 == 1 }}'}";
    let (_project, outcome) = applied(&play("a,gone", "", tasks), 0, "a=ok gone=ok");
    assert_eq!(outcome.junit(), ["site/a=ok", "site/gone=ok"]);
    assert!(outcome.list("failures").is_empty());
    assert_eq!(
        (&outcome.list("hosts")[0]["rescued"], &outcome.list("hosts")[0]["ignored"]),
        (&1.into(), &1.into())
    );
    outcome
        .says("1 unreachable and ignored")
        .says("`gone` was unreachable, and the playbook ignores that, at `probe`");
    applied(
        &play(
            "web",
            "any_errors_fatal: true",
            "- {block: [{fail: {}, when: inventory_hostname == 'a'}], rescue: [{debug: {}}]}",
        ),
        0,
        "a=ok b=ok",
    );
}

#[test]
fn cleared_errors_still_fail() {
    let site = play("web,gone", "", &format!("- ping:\n{FAIL_ON_A}\n- meta: clear_host_errors"))
        + &play("b", "", HELLO);
    let (_project, outcome) = applied(&site, 1, "a=failed b=ok gone=unreachable");
    assert_eq!(outcome.report()["playbooks"][0]["exit_code"], 0);
}

#[test]
fn errors_outside_any_task_are_quoted() {
    let broken = [
        (play("web", "", &format!("{HELLO}\n- include_role: {{name: absent_role}}")), "absent_role"),
        (play("web", "", "- {debug: {}, changed_when: true, notify: absent handler}"), "absent handler"),
        (play("web", "", "- absent_module: {}"), "absent_module"),
        (play("web", "", HELLO) + &play("'{{ absent_variable }}'", "", HELLO), "absent_variable"),
    ];
    for (site, cause) in broken {
        let project = Project::with(&site);
        let outcome = project.playgate("apply").exits(1);
        has(&outcome.is("failed").comment(), cause);
        has(&outcome.file("junit.xml"), cause);
    }
}

#[test]
fn exit_0_without_the_final_event_is_a_failure() {
    let project = Project::with(&play("a", "", HELLO));
    let quitter = "import os
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, 'aggregate', 'quitter'
    def v2_playbook_on_task_start(self, task, is_conditional):
        os._exit(0)
";
    project.write("callback_plugins/quitter.py", quitter);
    project
        .playgate("apply")
        .exits(1)
        .hosts("a=not_reached")
        .says("stopped before its recap, with exit code 0");
}

#[test]
fn what_really_ran_in_a_plan_is_listed() {
    let tasks = "
- {name: normal, debug: {}}
- {name: task, command: 'touch {{ w }}/task', check_mode: false}
- {name: templated, command: 'true', check_mode: '{{ 1 == 2 }}'}
- {block: [{name: block, command: 'true'}], check_mode: false}
- {name: hidden, command: 'true', check_mode: false, no_log: true}
- {name: item, command: 'true', check_mode: '{{ item == 1 }}', loop: [1, 2]}
- {name: not run, command: 'true', check_mode: false, when: false}
- {name: dry, copy: {content: x, dest: '{{ w }}/dry'}, check_mode: true}";
    let project = Project::with(
        &(play("a", "", tasks) + &play("a", "check_mode: false", "- {name: play, command: 'true'}")),
    );
    assert_eq!(
        project.playgate("plan").exits(0).tasks("ran_for_real"),
        ["task", "templated", "block", "hidden", "item", "play"]
    );
    assert!(project.work("task").exists());
    project
        .playgate("apply")
        .exits(0)
        .says("`a` was not really changed, because of `check_mode: true` at `dry`");
}

#[test]
fn no_changes_is_never_said_without_what_was_not_previewed() {
    let tasks = "
- {name: command, command: 'true'}
- {name: raw, raw: 'true'}
- {name: loop, command: 'true', loop: [1, 2]}
- {name: only for real, debug: {}, when: not ansible_check_mode}
- {name: hidden, command: 'true', no_log: true}
- {name: never, command: 'true', when: false}
- {name: empty loop, command: 'true', loop: []}
- {name: loop of nevers, command: 'true', loop: [1], when: false}
- {name: has run, command: {cmd: 'true', creates: /}}";
    let project = Project::with(&play("a", "", tasks));
    let outcome = project.playgate("plan").exits(0);
    assert_eq!(outcome.tasks("not_previewed"), ["command", "raw", "loop", "only for real", "hidden"]);
    has(
        &outcome.says("Not previewed:\n    `command` on a").comment(),
        "no changes on 1 host, 5 tasks not previewed",
    );
}

#[test]
fn a_prompt_that_nobody_can_answer_fails_before_any_task() {
    let prompts = "vars_prompt: [{name: x, prompt: X}, {name: z, prompt: Z, default: fine}]";
    let project = Project::with(&play("a", prompts, "- {name: sure, pause: {prompt: 'Really?'}}"));
    project.playgate("apply").exits(1).says("prompts for `x`, which has no value").never_says("TASK [");
    project
        .site("vars: {x: 1}")
        .playgate("apply")
        .exits(1)
        .says("`site` waits for an answer at `sure`")
        .never_says("TASK [");
}

#[test]
fn added_hosts_are_reported_and_a_limit_that_drops_a_play_warns() {
    let site = play("web", "", "- add_host: {name: new, groups: dyn}") + &play("dyn", "", HELLO);
    let (project, _) = applied(&site, 0, "a=changed b=ok new=ok");
    project.playgate("apply --limit a").exits(0).says("the play for `dyn` matched no host within the limit");
}

#[test]
fn results_belong_to_the_inventory_host() {
    applied(&play("gone", "", "- {ping: {}, delegate_to: localhost}"), 0, "gone=ok");
    applied(&play("a", "", "- {ping: {}, delegate_to: gone}"), 1, "a=unreachable")
        .1
        .says("delegated to `gone`");
}

#[test]
fn the_free_strategy_loops_and_handlers_add_up_to_ansibles_recap() {
    let tasks = "
- {name: write, copy: {content: '{{ item }}', dest: '{{ w }}/{{ inventory_hostname }}{{ item }}'}, loop: [x, z], notify: reload}
- {name: check, assert: {that: item != inventory_hostname, quiet: true}, loop: [a, z]}";
    let site = play("web", "strategy: free\nhandlers: [{name: reload, debug: {}}]", tasks);
    let (_project, outcome) = applied(&site, 1, "a=failed b=changed");
    for host in outcome.list("hosts") {
        let counters = ["ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored"]
            .map(|name| format!("{name}={}", host[name]));
        let line = format!("{} : {}", host["name"].as_str().unwrap(), counters.join(" "));
        has(&outcome.file("ansible.log").split_whitespace().collect::<Vec<_>>().join(" "), &line);
    }
    assert_eq!(outcome.list("handlers")[0]["hosts"], serde_json::json!(["b"]));
    assert_eq!(outcome.tasks("changes"), ["write"; 4]);
    has(outcome.list("failures")[0]["message"].as_str().unwrap(), "item != inventory_hostname");
}

#[test]
fn odd_bytes_and_names_give_valid_files_in_a_job_with_no_locale() {
    let tasks = r#"
- {name: bytes, shell: 'printf "caf\351 \377"', ignore_errors: true}
- {name: raw, raw: 'printf "caf\351 \377"; exit 1', ignore_errors: true}
- {name: Grüße 日本, fail: {msg: "\e[31mred\x01 ]]> \uFFFF"}}"#;
    let project = Project::named("проект é");
    project
        .write("hosts.ini", INVENTORY.replace("\na\n", "\nhôte\n"))
        .write("site.yml", play("hôte", "", tasks))
        .config("");
    for locale in ["C", "xx_XX.UTF-8"] {
        let outcome = project.playgate("apply").without("LANG").env("LC_ALL", locale).exits(1);
        assert_eq!(outcome.is("failed").junit(), ["site/hôte=failure"]);
        has(&outcome.comment(), "at `Grüße 日本`: `red ]]>");
    }
}

#[test]
fn only_unreachable_hosts_are_tried_again() {
    let (project, _) = applied(&play("web", "", FAIL_ON_A), 1, "a=failed b=ok");
    assert_eq!(project.site("retries: 2").playgate("apply").exits(1).report()["playbooks"][0]["attempts"], 1);
    project
        .write("site.yml", play("a", "roles: [absent]", HELLO))
        .playgate("apply")
        .exits(1)
        .never_says("again in");

    // The port is wrong until the first attempt has written a file.
    let sshd = Sshd::serving(&project, "steady\nflaky\nlater");
    let port = format!("\"{{{{ {} if (playbook_dir ~ '/up') is exists else 1 }}}}\"", sshd.port);
    let tasks = "- ping:\n- {copy: {content: x, dest: '{{ playbook_dir }}/up'}, when: inventory_hostname == 'steady'}";
    project
        .write("host_vars/flaky.yml", format!("ansible_port: {port}"))
        .write("site.yml", play("steady,flaky", "", tasks));
    project.config("ssh: {credentials: K, known_hosts: known_hosts}\nplaybooks:\n  site: {path: site.yml, converge: true, retries: 2}");
    let outcome = project.playgate("apply").env("K_SSH_KEY", &sshd.key).exits(0);
    outcome.hosts("flaky=ok steady=changed").says("Trying flaky again in 2 s");
    assert_eq!(
        outcome.list("hosts").iter().map(|host| host["attempts"].as_u64().unwrap()).collect::<Vec<_>>(),
        [2, 1]
    );
    has(&outcome.comment(), "(attempt 2)");
}

#[test]
fn an_include_or_gathered_facts_alone_are_no_work() {
    let project = Project::with(&play(
        "a",
        "",
        "- {include_tasks: more.yml, tags: deploy}\n- {debug: {}, tags: always}",
    ));
    project.write("more.yml", HELLO).playgate("apply --tags deploy").exits(1).says("no host or task matched");
    project.playgate("apply").env("ANSIBLE_RUN_TAGS", "deplyo").exits(1).says("no task ran");
}

#[test]
fn an_empty_inventory_folder_runs_nothing() {
    let project =
        Project::with(&play("localhost", "", "- copy: {content: x, dest: '{{ playbook_dir }}/ran'}"));
    std::fs::create_dir(project.dir.join("empty")).unwrap();
    project.write("playgate.yml", "inventory: empty").playgate("apply").exits(1).says("holds no file");
    assert!(!project.dir.join("ran").exists());
}

#[test]
fn a_dynamic_inventory_that_fails_is_not_read_as_a_static_one() {
    let project = Project::with(&play("all", "", HELLO));
    project.write("inventory/static", "a\n").write("playgate.yml", "inventory: inventory");
    for script in ["#!/bin/sh\nfalse\n", "#!/bin/sh\n# only a comment, and no JSON\n"] {
        project
            .script("inventory/cloud", script)
            .playgate("plan")
            .exits(1)
            .says("executable")
            .never_says("PLAY [");
    }
    project.script("inventory/cloud", "b\n").playgate("plan").exits(0).hosts("a=ok b=ok");
}

#[test]
fn a_failed_apply_names_the_handlers_that_it_lost() {
    let tasks = "
- {debug: {}, changed_when: true, notify: early}
- meta: flush_handlers
- {debug: {}, changed_when: true, notify: [topic, last]}
- {fail: {}, when: inventory_hostname in 'ab'}";
    let handlers = "handlers:
- {name: early, debug: {}}
- {name: listener, listen: topic, debug: {}, failed_when: inventory_hostname == 'c'}
- {name: last, debug: {}}";
    let project = Project::with(&play("live", handlers, tasks));
    let comment = project.playgate("apply").exits(1).hosts("a=failed b=failed c=failed d=changed").comment();
    has(&comment, "`a, b` stopped with `last`, `topic` notified and not run");
    has(&comment, "`c` stopped with `last`, `listener` notified and not run");
    assert_eq!(comment.matches("stopped with").count(), 2);
    project.playgate("plan").exits(1).never_says("stopped with");
}

#[test]
fn a_pause_that_waits_for_an_answer_fails_before_what_it_guards() {
    let site = |pause: &str| {
        play("web", "", &format!("- {pause}\n- file: {{path: '{{{{ w }}}}/wiped', state: touch}}"))
    };
    let project = Project::with(&site("pause: {prompt: Really wipe?}"));
    project.playgate("apply").exits(1).says("nobody is there to give one").never_says("PLAY [");
    project.write(
        "site.yml",
        site("{pause: {prompt: Really wipe?}, when: sure is undefined, ignore_errors: true}"),
    );
    project.playgate("apply").exits(1).says("nobody is there to give one");
    assert!(!project.work("wiped").exists());
    project.playgate("apply -e sure=yes").exits(0);
}

#[test]
fn a_mistake_in_a_task_gets_no_hint_about_check_mode() {
    let project = Project::with(&play("a", "", &format!("{WRITE}\n- debug: {{msg: '{{{{ app_prot }}}}'}}")));
    let failure = &project.playgate("plan").exits(1).list("failures")[0];
    has(failure["message"].as_str().unwrap(), "app_prot");
    assert!(failure["hint"].is_null(), "{failure}");
}
