//! A run that selects nothing, or less than was asked for, is no success.

use crate::support::*;

#[test]
fn no_host_is_a_failure_unless_allowed() {
    let (project, outcome) = applied(&play("nope", "", HELLO), 1, "");
    outcome.says("no host matched `nope`");
    assert_eq!(outcome.junit(), ["site/(playbook)=error"]);
    project.site("allow_empty: true").playgate("apply").exits(0).is("skipped");
    project.write("hosts.ini", "[spare]\n[web]\na").write("site.yml", play("all", "", HELLO));
    project
        .site("groups: [spare]")
        .playgate("apply")
        .exits(1)
        .says("no host is in its `groups`")
        .never_says("PLAY [");
}

#[test]
fn a_limit_is_never_silently_wider_or_narrower() {
    let project = Project::with(&play("web", "", HELLO));
    for empty in ["", ",", " ", ":"] {
        project.playgate("apply --limit").arg(empty).exits(2).is("error").says("`--limit` is empty");
    }
    project.playgate("apply --limit a,wbe").exits(1).says("no host matched `wbe`").never_says("PLAY [");
    project.playgate("apply --limit c").exits(1).says("no host or task matched");
    project.write("none", "\n").playgate("apply --limit @none").exits(1).never_says("PLAY [");
    project.playgate("apply --limit live:!a").exits(0).hosts("b=ok");
}

#[test]
fn a_mistyped_tag_fails() {
    let project = Project::with(&play("a", "", "- {debug: {}, tags: config}\n- {debug: {}, tags: always}"));
    for line in ["apply --tags confg", "apply --tags config,confg", "apply --skip-tags confg"] {
        project
            .playgate(line)
            .exits(1)
            .says("no task has the tag `confg`. Did you mean `config`?")
            .never_says("PLAY [");
    }
    project
        .write("site.yml", play("a", "", "- {include_tasks: more.yml, tags: always}"))
        .write("more.yml", "- {debug: {}, tags: late}");
    project.playgate("apply --tags late").exits(0).hosts("a=ok");
    project.playgate("apply --tags laet").exits(1).says("no task has the tag `laet`");
    project.site("tags: laet").playgate("apply").exits(1).says("no task ran");
}

#[test]
fn a_failure_that_check_mode_may_have_caused_says_so() {
    // Nothing tells that the probe makes this file.
    let tasks = "- copy: {content: a, dest: '{{ w }}/f'}\n- {name: probe, shell: 'cd {{ w }}; touch g$((6*7))'}\n- lineinfile: {path: '{{ w }}/g42', line: b}";
    let project = Project::with(&play("a", "", tasks));
    assert_eq!(
        project
            .playgate("plan")
            .exits(1)
            .says("only because check mode simulated an earlier task")
            .tasks("not_previewed"),
        ["probe"]
    );
    project.site("plan: warn").playgate("plan").exits(0).says("which `plan: warn` allows");
    project.playgate("apply").exits(0).hosts("a=changed");
}

#[test]
fn a_play_on_localhost_neither_hides_a_mistyped_group_nor_is_dropped_from_a_rerun() {
    let prepare = play("localhost", "", HELLO);
    let (project, outcome) = applied(&(prepare.clone() + &play("cache", "", HELLO)), 1, "localhost=ok");
    outcome.says("no host matched `cache`");
    project.write("hosts.ini", format!("localhost ansible_connection=local\n{INVENTORY}[cache]\n"));
    for chosen in ["plan --sample", "plan --shard 1/2", "apply --limit all", "apply --limit !a"] {
        project.playgate(chosen).exits(1).says("no host matched `cache`");
    }
    project.playgate("apply --limit localhost").exits(0);
    project.write("site.yml", prepare.clone() + &play("web", "", HELLO));
    project.playgate("apply --limit localhost,db").exits(1).says("only the control node had anything to run");
    applied(&(prepare + &play("web", "", FAIL_ON_A)), 1, "a=failed b=ok localhost=ok")
        .1
        .says("--limit a,localhost");
}

#[test]
fn the_control_node_is_the_same_under_each_of_its_names() {
    let prepare = play("127.0.0.1", "", HELLO);
    let (project, outcome) = applied(&(prepare.clone() + &play("cache", "", HELLO)), 1, "127.0.0.1=ok");
    outcome.says("no host matched `cache`");
    project
        .write("site.yml", prepare + &play("web", "", FAIL_ON_A))
        .playgate("apply")
        .exits(1)
        .says("--limit 127.0.0.1,a");
    project.write(
        "site.yml",
        play("web,127.0.0.1", "", "- {fail: {}, when: inventory_hostname not in groups.web}"),
    );
    project.config("gate: {max_failed: 1}").playgate("apply").exits(1);
}

#[test]
fn the_base_is_planned_within_the_limit() {
    let ran = "- {raw: 'touch {{ lookup(\"env\", \"HOME\") }}/../work/{{ inventory_hostname }}', check_mode: false}";
    let project = Project::with(&(play("localhost", "", ran) + &play("live", "", ran)));
    project.write("first.yml", play("live", "", "- {set_stats: {data: {n: 1}}, run_once: true}"));
    for site in ["", ", vars_from: first"] {
        let site = format!("site: {{path: site.yml, converge: true{site}}}");
        project
            .config(&format!("playbooks:\n  first: {{path: first.yml, converge: true}}\n  {site}"))
            .commit();
        project.playgate("plan --against-base --base HEAD --limit a").exits(0).says("merge base of site");
        assert_eq!(tree(&project.work("")), [(project.work("a"), String::new())]);
    }
}

#[test]
fn a_near_miss_of_a_group_fails_and_a_group_of_another_inventory_passes() {
    let site = |hosts: &str| play("a", "", HELLO) + &play(hosts, "", HELLO);
    let project = Project::with("");
    project
        .write("hosts.ini", format!("{INVENTORY}[databases]\nc\n[caches]\n"))
        .write("group_vars/webs.yml", "{}");
    for hosts in ["databses", "'live:!databses'"] {
        project
            .write("site.yml", site(hosts))
            .playgate("apply")
            .exits(1)
            .says("Did you mean `databases`?")
            .never_says("PLAY [");
    }
    project.playgate("validate").exits(2).says("Did you mean `databases`?");
    project.write("site.yml", site("caches:queues:webs")).playgate("apply").exits(0);

    let grouped = |hosts| play("a", "", "- group_by: {key: database}") + &play(hosts, "", HELLO);
    project.write("site.yml", grouped("database")).playgate("apply").exits(0);
    project
        .write("site.yml", grouped("dtabases"))
        .playgate("apply")
        .exits(1)
        .says("Did you mean `databases`?");
}

#[test]
fn a_limit_is_checked_against_an_inventory_that_the_run_writes() {
    let hosts = r#"new1 ansible_connection=local"#;
    let project = Project::with(&play("a", "", &format!("- copy: {{content: '{hosts}', dest: made.ini}}")));
    project.write("next.yml", play("all", "", HELLO));
    project.config("playbooks: {site: {converge: true, steps: [{path: site.yml}, {path: next.yml, inventory: made.ini}]}}");
    project.playgate("apply --limit a,nwe1").exits(1).says("no host matched `nwe1`");
    std::fs::remove_file(project.dir.join("made.ini")).unwrap();
    project.playgate("apply --limit a,new1").exits(0).hosts("a=changed | new1=ok");
}
