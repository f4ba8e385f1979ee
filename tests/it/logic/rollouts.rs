//! Waves, release markers and the way back.

use crate::support::*;
use serde_json::{Value, json};

#[test]
fn batches_halt_at_a_failure_are_undone_and_resume() {
    let note = |what: &str| {
        format!(
            "- {{shell: 'echo {what} {{{{ playgate_batch | join }}}} >>{{{{ w }}}}/log', run_once: true}}"
        )
    };
    let work = format!("{}\n- {{fail: {{}}, when: inventory_hostname in broken}}", note("deploy"));
    let project = Project::with(&(play("localhost", "", HELLO) + &play("live", "", &work)));
    project.write("undo.yml", play("all", "", &note("undo")));
    let rollout = "rollback_playbook: undo.yml, rollout: {waves: [db], max_unavailable: 1}";
    project.site(&format!("{rollout}, vars: {{broken: [d]}}"));
    let outcome = project.playgate("apply").exits(1);
    outcome.hosts("a=not_reached b=not_reached c=changed d=failed localhost=ok | c=changed d=ok");
    outcome.says("playgate apply site --limit a,b,c,d,localhost\n").says("1. c, d, in 2 batches: halted");
    assert_eq!(project.read("../work/log"), "deploy c\ndeploy d\nundo cd\n");

    // The gate tolerates a failure, but not a batch that fails whole.
    project.config("gate: {max_failed: 2}\nplaybooks:\n  site: {path: site.yml, converge: true, rollout: {waves: [2, 3]}, vars: {broken: [b, c]}}");
    let outcome = project.playgate("apply").exits(1);
    outcome
        .hosts("a=changed b=failed c=failed d=not_reached localhost=ok")
        .says("no host of the batch `c` came through");
    let rerun = "apply --limit @playgate-out/unfinished-hosts.txt";
    project.edit("playgate.yml", "[b, c]", "[]").playgate(rerun).exits(0).says("Wave 2 of 2: d");

    // A check from the control node fails its whole batch, which the rerun must not pass over.
    project
        .write("site.yml", play("web", "", HELLO))
        .write("check.yml", play("localhost", "", "- {fail: {}, when: \"'b' in playgate_batch\"}"));
    project
        .site("rollout: {waves: [1], check: check.yml}")
        .playgate("apply")
        .exits(1)
        .says("--limit b,localhost\n");
    project.write("check.yml", play("b", "", HELLO)).playgate("apply").exits(0).says("has no play for `a`");
    project
        .write("check.yml", play("localhost", "", HELLO) + &play("wbe", "", HELLO))
        .playgate("plan")
        .exits(2)
        .says("no host matches `wbe`");

    // Waves must not hide that there is nothing to roll out to.
    project
        .site("rollout: {waves: [1]}")
        .write("site.yml", play("localhost", "", HELLO) + &play("nobody", "", HELLO));
    project.playgate("apply").exits(1).says("no host matched `nobody`");
    project.write("site.yml", "- hosts: [").playgate("apply").exits(1).says("it does not load");
    project
        .write("add.yml", "- add_host: {name: new}")
        .write("site.yml", play("a", "", "- include_tasks: add.yml"));
    project.playgate("apply").exits(1).says("whose hosts are in no wave");

    project.write("site.yml", play("live", "", HELLO));
    project.playgate("apply --shard 1/2").exits(2).says("rolls out in waves");
    project.write("check.yml", play("dead", "", HELLO)).site("rollout: {waves: [wbe], check: check.yml}");
    project.playgate("plan").exits(2).says("no group `wbe` for a wave").says("checks none of the hosts");
    project.site("rollout: {waves: [0]}").playgate("plan").exits(2).says("`0` is no share of the hosts");
}

#[test]
fn markers_keep_a_history_and_name_only_what_the_branch_has_had() {
    let project =
        anchored(&play("a", "", "- copy: {content: '{{ playgate_version }}', dest: '{{ w }}/app'}"));
    project.site("release_marker: true, release_marker_dir: '{{ w }}/{{ inventory_hostname }}'");
    let (marker, app) = ("../work/a/site.json", || project.read("../work/app"));
    let commits = ["v1", "v2", "v3"].map(|tag| {
        let commit = release(&project, tag);
        project.playgate("apply").exits(0);
        commit
    });
    let stored = project.read(marker);
    project.playgate("apply").exits(0);
    assert_eq!(project.read(marker), stored);
    project.git(&["checkout", "-qb", "feature"]);
    let unreviewed = release(&project, "evil");
    project.playgate("plan").exits(0);
    assert_eq!(project.read(marker), stored);

    for (forged, refusal) in [
        (&*unreviewed, "is not in the history of the default branch"),
        ("--output=x", "no host has a release marker"),
    ] {
        project
            .write(marker, stored.replace(&commits[1], forged))
            .playgate("rollback")
            .exits(3)
            .says(refusal);
    }
    project
        .write(marker, &stored)
        .playgate("rollback")
        .exits(3)
        .says("no host has the release of this checkout");
    project.write(marker, stored.replace("\"v2\"", "\"$(reboot)\""));
    project.playgate("rollback --plan --to").arg("$(reboot)").exits(0).says("+v2");
    project
        .write(marker, &stored)
        .playgate("rollback --to nothing")
        .exits(2)
        .says("The hosts know: `v3`, `v2`, `v1`");
    project.playgate("rollback").ci(&Kind::Github.request()).exits(3).says("may only plan");

    // In a shallow clone, as CI has one, with a playbook that no longer loads.
    project.git(&["checkout", "-q", "main"]);
    project.git(&["clone", "-q", "--depth=1", &format!("file://{}", project.dir.display()), "../clone"]);
    project
        .write("../clone/site.yml", "- hosts: [")
        .playgate("rollback -C ../clone --limit a")
        .ci(&Kind::Gitlab.by_hand().commit(&commits[2], 1))
        .exits(0);
    assert_eq!(app(), "v2");
    project.playgate("rollback").exits(0);
    assert_eq!((app(), status(project.playgate("status"), 0)), ("v1".into(), "-,v1".into()));

    project.write(marker, "{").playgate("status").exits(1).says("its marker is damaged");
    project.playgate("rollback --to v3").exits(0);
    assert_eq!((app(), project.read("../work/a/site.json.unreadable")), ("v3".into(), "{".into()));
    project.site("release_marker: true, release_marker_dir: '{{ w }}/app/below'");
    project.playgate("apply").exits(0).says("the release marker of `site` was not written on `a`");
}

#[test]
fn a_bundle_goes_back_to_one_that_was_applied_and_to_no_other() {
    let project = Project::copy_of("examples/bundle");
    project.edit(
        "playgate.yml",
        "    converge: true",
        "    converge: true\n    release_marker: true\n    release_marker_dir: '{{ state }}'",
    );
    let pack = |text: &str| {
        project.write("app/roles/app/files/index.html", text);
        project.playgate("bundle -C app -o ../app.tar.gz").exits(0).log.lines().last().unwrap().to_owned()
    };
    let [first, _] = ["one", "two"].map(|text| (pack(text), project.playgate("apply").exits(0)).0);
    let only_planned = pack("three");
    project.playgate("plan").exits(0);
    pack("two");
    let stored = project.read("state/app.json");
    project.write("state/app.json", stored.replace(&first, &only_planned));
    project.playgate("rollback").exits(3).says("nor the cache of applied bundles");
    project.write("state/app.json", &stored).playgate("rollback").exits(0);
    assert_eq!(project.read("state/index.html"), "one");

    // In CI a request may have written the note, so it counts only with the seal of the key that applies.
    let key = keygen(&project.outside("key"), &[]);
    project.write("playgate.yml", project.read("playgate.yml") + "ssh: {credentials: K}\n");
    let job = |line| {
        project.playgate(line).ci(&Kind::Gitlab.by_hand().set("CI_COMMIT_SHA", "")).env("K_SSH_KEY", &key)
    };
    project.write("state/app.json", &stored);
    job("rollback").exits(3).says("nor the cache of applied bundles");
    pack("one");
    job("apply").exits(0);
    pack("two");
    project.write("state/app.json", &stored);
    job("rollback").exits(0);
}

#[test]
fn waves_take_the_hosts_that_an_earlier_playbook_added() {
    let project = Project::with(&play("all", "", HELLO));
    project
        .write("few.ini", "a")
        .write("grow.yml", play("localhost", "", "- copy: {content: \"a\\nb\", dest: few.ini}"));
    let site = "{path: site.yml, converge: true, rollout: {waves: [1]}}";
    project.write(
        "playgate.yml",
        format!("inventory: few.ini\nplaybooks:\n  grow: {{path: grow.yml, converge: true}}\n  site: {site}"),
    );
    project.playgate("apply").exits(0).hosts("localhost=changed | a=ok b=ok").says("Wave 2 of 2: b");
}

/// Writes the marker of a release that was applied, which is far quicker than applying it.
fn mark(project: &Project, file: &str, releases: &[Value]) {
    let marker = json!({"format": 1, "current": releases[0], "history": releases[1..]});
    project.write(&format!("../work/{file}"), marker.to_string());
}

/// A rollback runs in another folder, so `w` must not depend on it.
fn anchored(site: &str) -> Project {
    let project = Project::with(site);
    project.edit("hosts.ini", "{{ inventory_dir }}", "{{ lookup('env', 'HOME') }}");
    project
}

const MARKED: &str = "converge: true, release_marker: true, release_marker_dir: '{{ w }}'";

#[test]
fn a_rollback_to_a_commit_takes_every_playbook_and_never_todays_bundle() {
    let say = |text: &str| play("a", "", &format!("- debug: {{msg: {text}}}"));
    let project = anchored(&say("base-one"));
    let pack = |text: &str| {
        project.write("../app/site.yml", say(text));
        let log = project.playgate("bundle -C ../app -o ../project/app.tar.gz").exits(0).log;
        log.lines().last().unwrap().to_owned()
    };
    let app = format!("app: {{path: site.yml, bundle: {{path: app.tar.gz}}, {MARKED}}}");
    project.config(&format!("playbooks:\n  base: {{path: site.yml, {MARKED}}}\n  {app}"));
    project.git(&["init", "-q"]);
    project.write(".git/info/exclude", "app.tar.gz\ndist\n");
    let (good, first) = (pack("app-good"), release(&project, "v1"));
    project.playgate("apply app").exits(0);
    let second = release(project.write("site.yml", say("base-two")), "v2");
    let (bad, third) = (pack("app-bad"), release(&project, "v3"));
    let entry = |version, commit: &str, bundle: Option<&str>| json!({"version": version, "commit": commit, "bundle": bundle});
    mark(&project, "base.json", &[entry("v3", &third, None), entry("v2", &second, None)]);
    mark(&project, "app.json", &[entry("v3", &third, Some(&bad)), entry("v1", &first, Some(&good))]);

    // The second release left the bundle as it was, so it has no entry of its own.
    let outcome = project.write("dist/built", "").playgate("rollback --plan --to v2").exits(0);
    outcome.says("base-two").says("app-good").says("git does not track `dist`, so the rollback has today's");
    mark(&project, "app.json", &[entry("v3", &third, Some(&bad))]);
    project.playgate("rollback --plan --to").arg(&first).exits(3).says("`app.tar.gz` is not in git");
}

#[test]
fn a_rollback_uses_neither_an_old_address_nor_todays_config() {
    let project = anchored(&play("a,gone", "", HELLO));
    let playbooks = format!("playbooks: {{site: {{path: site.yml, {MARKED}}}}}");
    release(project.config(&playbooks), "v1");
    release(project.edit("hosts.ini", "127.0.0.1", "127.0.0.2"), "v2");
    project.playgate("rollback --plan --to v1").exits(0).hosts("a=ok").says("`gone` had another address");
    project.edit("hosts.ini", "ansible_port=1", "ansible_port=2");
    project.playgate("rollback --to v2 --limit gone").exits(3).says("have left or moved");
    release(project.config(&format!("environments: {{live: {{}}}}\n{playbooks}")), "v3");
    project.playgate("rollback --to v2 --limit a").exits(3).says("whose playgate.yml does not serve");
}

#[test]
fn hosts_that_only_a_run_finds_are_said_to_have_no_marker() {
    let project = Project::with(&(play("a", "", "- add_host: {name: new}") + &play("new", "", HELLO)));
    project.site("release_marker: true, release_marker_dir: '{{ w }}'");
    project.playgate("apply").exits(0).says("`new` got no release marker");
}

#[test]
fn a_rollback_needs_only_the_credentials_of_what_it_runs() {
    let project = anchored(&play("a", "", HELLO));
    let runbook = "fix: {path: site.yml, release_marker: true, needs_env: CLOUD}";
    release(project.config(&format!("playbooks:\n  site: {{path: site.yml, {MARKED}}}\n  {runbook}")), "v1");
    project.playgate("rollback --to v1").exits(0).hosts("a=ok");
    project.playgate("rollback fix --to v1").exits(3).says("`CLOUD`");
}
