//! By default, an automatic apply makes no change that nobody reviewed.

use crate::support::*;

const TASKS: &str = r#"
- {name: write, copy: {content: "{{ words[item] }}\n", dest: '{{ w }}/{{ inventory_hostname }}.{{ item }}'}, loop: [x, y]}
- {name: stamp, copy: {content: "{{ playgate_commit }}\n", dest: '{{ w }}/commit'}, run_once: true}
- {name: chat, debug: {msg: deployed}, changed_when: true}"#;
const WORDS: &str = "group_vars/all.yml";

fn converged(kind: Kind) -> Repository {
    let project = Project::with(&play("web", "", TASKS));
    project.write(WORDS, "words: {x: one, y: uno}");
    let repository = Repository::new(kind, project, "noise: {tasks: chat}");
    repository.apply(0).says("no reviewed plan to be held to");
    repository
}

#[test]
fn a_fix_by_hand_stops_it_until_a_person_starts_it() {
    let mut repository = converged(Kind::Github);
    repository.project.edit(WORDS, "one", "two");
    repository.merge(7);
    repository.project.write("../work/b.y", "fixed by hand\n");
    let stopped = repository.apply(1);
    has(&stopped.opening(), "the apply would make 1 change that nobody reviewed");
    has(&stopped.opening(), "/b.y`) on `b`");
    assert_eq!(repository.project.read("../work/a.x"), "one\n");

    repository.keep(repository.trusted(Kind::Github.by_hand()), 0).says("not as planned");
    assert_eq!(repository.project.read("../work/b.y"), "uno\n");
}

#[test]
fn it_is_turned_off_only_by_an_earlier_change() {
    let mut repository = converged(Kind::Gitlab);
    repository.project.edit("playgate.yml", "noise", "gate: {match_plan: false}\nnoise");
    has(&repository.merge(7).comment(), "`gate.match_plan` is turned off");
    repository.project.write("../work/b.y", "fixed by hand\n");
    repository.apply(1).says("nobody reviewed");
    repository.project.edit(WORDS, "one", "two");
    repository.merge(8);
    repository.apply(0).says("not as planned");
}

#[test]
fn requests_that_merge_close_together_are_applied_as_planned() {
    for kind in Kind::BOTH {
        let mut repository = converged(kind);
        repository.project.edit(WORDS, "one", "two");
        repository.merge(7);
        // The second was planned before the first had merged.
        let first = std::mem::replace(&mut repository.main, repository.project.git(&["rev-parse", "HEAD^"]));
        repository.project.edit(WORDS, "two", "one").edit(WORDS, "uno", "dos");
        repository.merge(8);
        let (planned, merged) =
            (repository.main.clone(), repository.project.edit(WORDS, "one", "two").commit());
        repository.forge.history(kind, "start", &[(&first, ""), (&merged, "")]);
        (repository.forge.state().merge_of_8, repository.main) = (merged.clone(), merged);
        assert_eq!(repository.forge.state().heads[&8], planned);
        repository.apply(0).says("2 hosts changed, as planned");
    }
}

#[test]
fn a_request_that_was_applied_excuses_nothing_later() {
    let mut repository = converged(Kind::Gitlab);
    repository.project.edit(WORDS, "one", "two");
    repository.merge(7);
    repository.apply(0).says("as planned");
    repository.project.edit(WORDS, "uno", "dos");
    repository.merge(8);
    repository.project.write("../work/a.x", "fixed by hand\n");
    repository.apply(1).says("/a.x`) on `a`");
}

#[test]
fn what_was_unknown_until_apply_does_not_stop_it() {
    let mut repository = converged(Kind::Gitlab);
    let new = "    - {name: look, stat: {path: /etc}, register: seen}\n    - {include_tasks: more.yml, when: seen.stat.exists}\n";
    let project = &repository.project;
    project
        .write("site.yml", project.read("site.yml") + new)
        .write("more.yml", WRITE.replace("write", "more"));
    has(&repository.merge(7).opening(), "**Unknown until apply** on 2 hosts: `look`");
    repository.apply(0).says("Not predictable by the plan");
}
