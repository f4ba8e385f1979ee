//! Your change or old drift, from a shallow clone.

use crate::support::*;

#[test]
fn changes_and_failures_are_labelled_even_in_a_shallow_clone() {
    let tasks = format!("{WRITE}\n- {{name: old fault, fail: {{}}, when: inventory_hostname == 'd'}}");
    let origin = Project::with(&play("live", "", &tasks));
    let base = origin.commit();
    origin.write("host_vars/a.yml", "text: two").write("host_vars/b.yml", "text: two").edit(
        "site.yml",
        "one",
        "{{ text | default('one') }}",
    );
    origin
        .write(
            "site.yml",
            origin.read("site.yml") + "    - {name: new fault, fail: {}, when: inventory_hostname == 'c'}\n",
        )
        .commit();

    let clone = Project::empty();
    clone.git(&["clone", "-q", "--depth=1", &format!("file://{}", origin.dir.display()), "."]);
    // The hosts' folder must be the same from both trees.
    clone.write("group_vars/all.yml", format!("w: {}", clone.work("").canonicalize().unwrap().display()));
    for (host, content) in [("a", "one\n"), ("b", "edited\n"), ("c", "edited\n"), ("d", "one\n")] {
        clone.write(&format!("../work/{host}.conf"), content);
    }
    let outcome = clone.playgate("ci --against-base").ci(&Kind::Gitlab.request().base(&base)).exits(1);
    let labels = |list| {
        outcome
            .list(list)
            .iter()
            .map(|item| format!("{}={}", item["hosts"][0].as_str().unwrap(), item["origin"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(Vec::from_iter(labels("changes")), ["a=\"request\"", "b=\"both\"", "c=\"existing\""]);
    assert_eq!(Vec::from_iter(labels("failures")), ["c=\"request\"", "d=\"existing\""]);
    assert_eq!(clone.git(&["status", "--porcelain"]), "?? group_vars/");
    clone
        .playgate("plan --against-base --base absent")
        .exits(1)
        .says("changes are not labelled")
        .says("`GIT_DEPTH: 0`");
}

#[test]
fn on_github_the_base_is_the_test_merges_first_parent_and_not_a_stale_commit() {
    let origin = Project::with(&play("live", "", HELLO));
    let stale = origin.commit();
    origin.git(&["checkout", "-qb", "work"]);
    let head = origin.write("host_vars/a.yml", "text: two").commit();
    origin.git(&["checkout", "-q", "main"]);
    origin.write("host_vars/b.yml", "text: three").commit();
    origin.git(&["merge", "-q", "--no-ff", "work"]);

    let clone = Project::empty();
    clone.git(&["clone", "-q", "--depth=1", &format!("file://{}", origin.dir.display()), "."]);
    let request = Kind::Github.request().commit(&head, 1).base(&stale);
    clone.playgate("ci --affected --no-comment").ci(&request).exits(0).hosts("a=ok");
}
