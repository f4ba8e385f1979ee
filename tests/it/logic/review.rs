//! A plan that can be trusted: old drift, the reviewed plan, policy and drift checks.

use crate::support::*;
use serde_json::json;

fn converged() -> Project {
    let project = Project::with(&play("web", "", WRITE));
    project.write("../work/a.conf", "one\n").write("../work/b.conf", "one\n");
    project
}

#[test]
fn on_twenty_hosts_one_diff_old_drift_and_an_edit_after_the_review() {
    let project = Project::copy_of("examples/fleet");
    project.edit("inventory.ini", "web[001:002]", "web[001:018]").edit(
        "inventory.ini",
        "db001",
        "db[001:002]",
    );
    project.edit("inventory.ini", "{{ inventory_dir }}/state", "{{ lookup('env', 'HOME') | dirname }}/work");
    let (kind, forge) = (Kind::Github, Forge::start(Kind::Github));
    // Only the two tasks that matter here, since every task takes seconds on twenty hosts.
    let tags = [
        ("roles/web/tasks/main.yml", "Configure the web server\n"),
        ("roles/db/tasks/main.yml", "Configure the database\n"),
    ];
    tags.iter().for_each(|(file, name)| _ = project.edit(file, name, &format!("{name}  tags: config\n")));
    project.edit("playgate.yml", "    converge: true\n", "    converge: true\n    tags: config\n").edit(
        "playgate.yml",
        "gate:\n",
        "compare_base: true\ngate:\n  match_plan: true\n",
    );
    project.write("ansible.cfg", "[defaults]\ngathering = explicit");
    for host in (1..=18).map(|n| format!("web{n:03}")).chain(["db001".into(), "db002".into()]) {
        std::fs::create_dir_all(project.work(&format!("{host}/etc"))).unwrap();
    }
    let run = |line: &str, ci: Option<&Ci>| ci.into_iter().fold(project.playgate(line), Run::ci);
    run("run site", None).exits(0);
    let base = project.commit();

    std::fs::write(
        project.work("db002/etc/postgresql.conf"),
        "max_connections = 7\nshared_buffers = 128MB\n",
    )
    .unwrap();
    let head = project.edit(NGINX, "keepalive_timeout 65", "keepalive_timeout 30").commit();
    run("ci", Some(&kind.request().commit(&head, 1).base(&base).on(&forge))).exits(0);
    let comment = &forge.comments()[0];
    assert!(comment.len() < 4096, "{} bytes:\n{comment}", comment.len());
    assert_eq!(comment.matches("+  keepalive_timeout 30;").count(), 1);
    let line = |task: &str| comment.lines().find(|line| line.contains(task)).unwrap();
    has(line("Configure the web server"), "on `web[001:018]` (18)");
    has(line("**Old drift** on 1 host"), "postgresql.conf");

    forge.merge(&head, "mmmmmmm");
    std::fs::write(project.work("web007/etc/nginx.conf"), "edited after the review\n").unwrap();
    let before = tree(&project.work(""));
    let refused = run("ci", Some(&kind.push("main").commit("mmmmmmm", 2).on(&forge))).exits(1);
    assert_eq!(tree(&project.work("")), before);
    assert_eq!(refused.junit(), ["playgate/gate.match_plan=failure"]);
    assert_eq!(refused.report()["review"]["unplanned"][0]["hosts"], json!(["web007"]));
    has(&forge.comments()[1], "Not applied: blocked by `gate.match_plan`");
}

#[test]
fn only_our_own_plan_of_the_final_commit_counts_as_reviewed() {
    for kind in Kind::BOTH {
        let (project, forge) = (converged(), Forge::start(kind));
        project.config("gate: {match_plan: true}").edit("site.yml", "one", "two");
        project.playgate("ci").ci(&kind.request().commit("1111111", 1).on(&forge)).exits(0);
        let apply = || project.playgate("ci").ci(&kind.push("main").commit("mmmmmmm", 2).on(&forge));

        forge.merge("2222222", "mmmmmmm");
        apply().exits(1).says("no plan comment of ours for its last commit, `2222222`");
        forge.merge("1111111", "mmmmmmm");
        forge.state().posts[0].author = 2;
        apply().exits(1).says("there is no reviewed plan");
        forge.state().posts[0].author = BOT;
        forge.state().merge_commit = "another".into();
        apply().exits(1).says("came from no merged request");
        assert_eq!(project.read("../work/a.conf"), "one\n");

        forge.merge("1111111", "mmmmmmm");
        apply().exits(0).says("2 hosts changed, as planned");
    }
}

#[test]
fn an_apply_lists_how_it_differs_from_the_plan() {
    let project = Project::with(&play(
        "live",
        "",
        &format!("{WRITE}\n- {{name: migrate, command: 'true', when: inventory_hostname == 'a'}}"),
    ));
    project.config("gate: {match_plan: false}");
    project.write("../work/c.conf", "one\n").playgate("plan --out reviewed").exits(0);
    project.write("../work/b.conf", "one\n").write("../work/c.conf", "edited\n");
    let outcome = project.playgate("apply --reviewed reviewed/report.json").exits(0);
    let hosts = |list: &str| {
        outcome.report()["review"][list]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| json!([item["task"], item["hosts"]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [hosts("unplanned"), hosts("not_applied"), hosts("unpredictable")].concat(),
        [json!(["write", ["c"]]), json!(["write", ["b"]]), json!(["migrate", ["a"]])]
    );
    has(&outcome.comment(), "not as planned");
    has(&outcome.comment(), "**Planned, but not applied:**\n- `write` on `b`");
    std::fs::copy(outcome.out.join("report.json"), project.dir.join("apply.json")).unwrap();
    project.playgate("apply --reviewed apply.json").exits(2).says("is not a finished, whole plan");
}

#[test]
fn the_digest_does_not_depend_on_a_secret() {
    let project = Project::with(&play(
        "a",
        "",
        "- copy: {content: 'pin {{ pin }}', dest: '{{ w }}/{{ item }}'}\n  loop: [plain, hidden.key]",
    ));
    project.config("secret_vars: {pin: {env: PIN}}");
    let digest =
        |pin| project.playgate("plan").env("PIN", pin).exits(0).comment().lines().nth(1).unwrap().to_owned();
    has(&digest("7391"), "<!-- playgate:digest:v1 ");
    assert_eq!(digest("7391"), digest("8402"));
}

#[test]
fn without_the_key_a_request_still_shows_syntax_and_inventory() {
    let project = converged();
    let config = "ssh: {credentials: K}\nplaybooks:\n  site: {path: site.yml, converge: true}\n  vaulted: {path: vaulted.yml, converge: true}";
    project
        .write("vaulted.yml", play("db", "vars_files: [v.yml]", HELLO))
        .write("v.yml", "a: 1")
        .write("../pw", "pw")
        .config(config);
    output(project.tool("ansible-vault").args(["encrypt", "--vault-password-file", "../pw", "v.yml"]));
    let ci = Kind::Github.request().base(&project.commit());
    project.edit("hosts.ini", "b\n[db]\nc\nd\n", "new\n[db]\nb\nc\n").commit();
    let comment = project.playgate("ci").ci(&ci).exits(0).is("skipped").comment();
    for text in [
        "### ⏭️ Not planned",
        "| `site` | ✅ valid | `a, new` (2) |",
        "| `vaulted` | not checked",
        "- The inventory gains `new` and loses `d`",
        "- The group `web` gains `new` and loses `b`",
    ] {
        has(&comment, text);
    }
    project.edit("site.yml", "copy:", "cpoy:");
    let comment = project.playgate("ci").ci(&ci).exits(0).comment();
    has(&comment, "Not planned: syntax error in `site`");
    has(&comment, "cpoy");
    project.config(&format!("{config}\ngate: {{keyless_syntax: true}}"));
    assert_eq!(project.playgate("ci").ci(&ci).exits(1).junit(), ["playgate/gate.keyless_syntax=failure"]);
}

#[test]
fn the_gate_tolerates_what_it_is_told_to_and_no_more() {
    let project = Project::with(&play("all", "", "- ping:\n- {fail: {}, when: inventory_hostname == 'a'}"));
    project
        .config("gate: {max_failed: 1, max_unreachable: 20%}")
        .playgate("apply")
        .exits(0)
        .says("which the gate allows");
    let outcome = project.config("gate: {max_failed: 1, max_unreachable: 19%}").playgate("apply").exits(1);
    has(
        &outcome.comment(),
        "\n\n🚫 **`gate.max_unreachable`**: 1 of 5 hosts unreachable, and the limit is 19%",
    );
    assert!(outcome.junit().contains(&"playgate/gate.max_unreachable=failure".into()));
}

#[test]
fn rules_about_changes_fail_a_plan_and_stop_an_apply_before_it_begins() {
    let project =
        Project::with(&play("web", "", &format!("{WRITE}\n- {{name: Reboot now, command: 'true'}}")));
    project.config("gate: {max_changed: 1, deny: {tasks: 'Reboot*', paths: [b.conf]}}");
    let plan = project.playgate("plan").exits(1);
    assert_eq!(
        plan.junit()[2..],
        ["playgate/gate.max_changed=failure", "playgate/gate.deny=failure", "playgate/gate.deny (2)=failure"]
    );
    has(&plan.comment(), "### ❌ Plan: blocked by `gate.max_changed`");
    project.playgate("apply").exits(1).says("Not applied");
    assert!(!project.work("a.conf").exists());
    project.playgate("run site").exits(0).hosts("a=changed b=changed");
}

#[test]
fn verify_names_the_tasks_that_are_not_idempotent() {
    let project = Project::with(&play("a", "", WRITE));
    has(&project.playgate("apply --verify").exits(0).comment(), "A second plan found nothing left to change");
    project.write(
        "site.yml",
        play(
            "a",
            "",
            &format!(
                "{WRITE}\n- {{name: stamp, copy: {{content: '{{{{ now() }}}}', dest: '{{{{ w }}}}/t'}}}}"
            ),
        ),
    );
    let report = project.playgate("apply --verify").exits(1).says("Not idempotent").report();
    assert_eq!(
        report["not_idempotent"].as_array().unwrap().iter().map(|task| &task["task"]).collect::<Vec<_>>(),
        ["stamp"]
    );
}

#[test]
fn drift_keeps_one_issue_until_the_fleet_is_known_to_be_clean() {
    for kind in Kind::BOTH {
        let (project, forge) = (converged(), Forge::start(kind));
        let check = |code| project.playgate("ci").ci(&kind.schedule().on(&forge)).exits(code);
        check(0).says("drift issue: none is open");
        project.write("../work/a.conf", "edited\n");
        assert!(check(4).junit().contains(&"playgate/plan=failure".into()));
        project.write("../work/a.conf", "edited again\n");
        check(4);
        let [issue] = &forge.issues()[..] else { panic!("not one issue") };
        assert_eq!(issue.title.as_deref(), Some("Configuration drift"));
        has(&issue.body, "-edited again");

        project.write("../work/a.conf", "one\n").edit("site.yml", "hosts: web", "hosts: web,gone");
        check(1).says("kept open");
        assert!(!forge.issues()[0].closed);
        project.edit("site.yml", "web,gone", "web");
        check(0).says("drift issue: closed");
        assert!(forge.issues()[0].closed && forge.issues().len() == 1);
    }
    converged().edit("site.yml", "one", "two").playgate("plan --detailed-exitcode").exits(4).is("passed");
}

#[test]
fn a_rule_that_cannot_be_checked_stops_the_apply_or_says_so() {
    let tasks = "- copy: {content: a, dest: '{{ w }}/f'}\n- {fail: {}, when: ansible_check_mode}";
    let project = Project::with(&play("a", "", tasks));
    project
        .config("gate: {deny: {paths: sudoers}}")
        .playgate("apply")
        .exits(1)
        .says("the plan before the apply failed");
    assert!(!project.work("f").exists());
    project.write(
        "site.yml",
        play("a", "", "- {name: quiet, copy: {content: a, dest: '{{ w }}/sudoers'}, no_log: true}"),
    );
    project.playgate("plan").exits(1).says("`quiet` runs on `a`, and `sudoers` is denied");
}

#[test]
fn a_task_that_no_plan_can_preview_must_have_been_in_the_reviewed_one() {
    let project = Project::with(&play("a", "", WRITE));
    project
        .config("gate: {match_plan: true}\nreport: {diffs: false}")
        .playgate("plan --out reviewed")
        .exits(0);
    let reviewed = project.read("site.yml");
    let apply = || project.playgate("apply --reviewed reviewed/report.json");
    project.write("site.yml", format!("{reviewed}    - {{name: later, command: 'true'}}"));
    apply().exits(1).says("Not in the reviewed plan:\n    `later` on `a`");
    project.write("site.yml", reviewed);
    apply().exits(0).says("Planned, but with no diff to compare");
}

#[test]
fn a_retried_apply_keeps_the_record_of_what_the_first_attempt_changed() {
    for kind in Kind::BOTH {
        let tasks = format!(
            "{}, notify: reload}}\n- meta: flush_handlers\n- {{name: flaky, fail: {{}}, when: \"not ansible_check_mode and (w ~ '/up') is not exists\"}}",
            WRITE.strip_suffix('}').unwrap()
        );
        let handlers = "handlers: [{name: reload, debug: {}, changed_when: true}]";
        let (project, forge) = (Project::with(&play("a", handlers, &tasks)), Forge::start(kind));
        project.playgate("ci").ci(&kind.request().commit("1111111", 1).on(&forge)).exits(0);
        forge.merge("1111111", "mmmmmmm");
        let apply = || project.playgate("ci").ci(&kind.push("main").commit("mmmmmmm", 2).on(&forge));
        apply().exits(1);
        project.write("../work/up", "");
        apply().exits(0);
        // An attempt that changed nothing is no record, and gives way to the next.
        apply().exits(0);
        let [_, first, last] = &forge.comments()[..] else { panic!("{:#?}", forge.comments()) };
        has(first, "**`write`** changed");
        has(last, "no changes on 1 host, as planned");
        has(last, "**Applied by an earlier attempt:**\n- ");
        lacks(last, "not applied");
    }
}

#[test]
fn a_masked_change_is_not_called_the_same_as_another() {
    let project =
        Project::with(&play("a", "", "- {name: pin, copy: {content: 'pin {{ pin }}', dest: '{{ w }}/f'}}"));
    project
        .config("secret_vars: {pin: {env: PIN}}\ngate: {match_plan: true}")
        .playgate("plan --out reviewed")
        .env("PIN", "7391")
        .exits(0);
    let apply = project.playgate("apply --reviewed reviewed/report.json").env("PIN", "8402").exits(0);
    assert_eq!(apply.report()["review"]["uncompared"][0]["task"], "pin");
}
