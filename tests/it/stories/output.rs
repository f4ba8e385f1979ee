//! The live log.

use crate::support::*;

#[test]
fn output_is_live_and_silence_gets_a_heartbeat() {
    let project = Project::with(&play(
        "web",
        "",
        "- {name: slow, shell: 'until [ {{ inventory_hostname }} = a -o -e {{ w }}/go ]; do sleep 0.1; done'}",
    ));
    let running =
        project.playgate("apply").env("PLAYGATE_HEARTBEAT", "1s").ci(&Kind::Gitlab.by_hand()).start();
    wait_for("a heartbeat", || {
        running
            .log()
            .lines()
            .any(|line| line.contains("`slow` has run for") && line.contains("waiting for b\x1b"))
    });
    has(&running.log(), "changed: [a]");
    std::fs::write(project.work("go"), "").unwrap();
    let outcome = running.exits(Some(0));
    outcome.says("\x1b[1m\x1b[32mPASSED");
    lacks(&outcome.file("ansible.log"), "\x1b");
    project
        .playgate("apply")
        .env("NO_COLOR", "1")
        .ci(&Kind::Github.by_hand())
        .exits(0)
        .says("PASSED")
        .never_says("\x1b");
}

#[test]
fn huge_output_and_diffs_are_cut_and_say_so() {
    let tasks = "
- lineinfile: {path: '{{ w }}/big', line: at the end}
- {name: rewrite, replace: {path: '{{ w }}/big', regexp: line, replace: row}}
- {name: noisy, shell: 'head -c 3000000 /dev/zero | tr \"\\0\" x; exit 1', check_mode: false}";
    let project = Project::with(&play("a", "", tasks));
    project.write("../work/big", (0..100_000).map(|n| format!("line {n}\n")).collect::<String>());
    let outcome = project.playgate("plan").exits(1);
    let changes = outcome.says("[cut by playgate]").list("changes");
    assert_eq!(
        changes[0]["diff"],
        "@@ -99998,3 +99998,4 @@\n line 99997\n line 99998\n line 99999\n+at the end"
    );
    assert_eq!(changes[1]["note"], "cut at 256 KiB");
    assert!(outcome.log.len() < 600_000 && outcome.file("report.json").len() < 400_000);
}
