//! `gate.deny` goes by what a task really does, whatever the report may show of it.

use crate::support::*;

#[test]
fn a_vaulted_name_is_denied_and_stays_masked_in_shards_too() {
    let tasks =
        "- {name: 'Drop {{ db_user }} data', file: {path: '{{ w }}/{{ db_user }}/data', state: absent}}";
    let project = Project::with(&play("a", "", tasks));
    project.vault(&[("group_vars/all.yml", "db_user: wordpress")]).write("../work/wordpress/data", "");
    for rule in ["paths: ['*/wordpress/*']", "tasks: ['Drop wordpress*']"] {
        project.config(&format!("vault_password: {{file: ../pw}}\ngate: {{deny: {{{rule}}}}}"));
        let outcome = project.playgate("apply").exits(1);
        lacks(&format!("{}{:?}", outcome.says("is denied").log, tree(&outcome.out)), "wordpress");
        assert!(project.work("wordpress/data").exists());
    }
    project.playgate("plan --shard 1/1 --out shard").exits(1);
    project.playgate("merge shard").exits(1).says("`Drop *** data` runs on `a`");
    // A report from a run without the rule has only the masked text to go by.
    let with_rule = project.read("playgate.yml");
    project.config("vault_password: {file: ../pw}").playgate("plan --shard 1/1 --out shard").exits(0);
    project.write("playgate.yml", with_rule).playgate("merge shard").exits(1).says("may deny one");
}
