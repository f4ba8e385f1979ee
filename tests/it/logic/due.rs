//! With `scope: affected`, an apply takes only the hosts that the commits since their last good one reach.

use crate::support::*;

const PLAYBOOKS: &str = "scope: affected
playbooks:
  web: {path: web.yml, converge: true}
  db: {path: db.yml, converge: true}";

fn project(keywords: &str) -> Project {
    let project = Project::with("");
    for name in ["web", "db"] {
        let task = format!(
            "- copy: {{content: \"{name} one {{{{ size | default(0) }}}}\\n\", dest: '{{{{ w }}}}/{{{{ inventory_hostname }}}}'}}"
        );
        project.write(&format!("roles/{name}/tasks/main.yml"), task);
        project.write(&format!("{name}.yml"), play(name, &format!("roles: [{name}]\n{keywords}"), "[]"));
    }
    project
}

const WEB: &str = "roles/web/tasks/main.yml";
const DB: &str = "roles/db/tasks/main.yml";

#[test]
fn a_merge_is_applied_where_it_reaches_and_everything_only_on_demand() {
    let mut repository = Repository::new(Kind::Gitlab, project(""), PLAYBOOKS);
    repository.apply(0).hosts("a=changed b=changed | c=changed d=changed");
    repository.project.write("../work/c", "by hand\n").write("host_vars/b.yml", "size: 2");
    repository.merge(7).hosts("b=changed |");
    repository
        .apply(0)
        .hosts("b=changed |")
        .says("as planned")
        .says("Only what is due since the last good apply: 1 of 4 hosts.");
    repository.apply(0).is("skipped").says("Not applied: no host is due");

    // The hosts that were spared have moved on too, and a change that was undone may have been half applied.
    repository.push(WEB, "one", "two");
    repository.push(WEB, "two", "one");
    repository.apply(0).hosts("a=ok b=ok |");
    repository.trusted(Kind::Gitlab.schedule()).exits(4).hosts("a=ok b=ok | c=changed d=ok");
    repository.trusted(Kind::Gitlab.by_hand()).arg("--all").exits(0).hosts("a=ok b=ok | c=changed d=ok");
}

#[test]
fn on_a_laptop_a_host_that_missed_an_apply_stays_due() {
    let project = project("");
    project.config(PLAYBOOKS).commit();
    let apply = |flags: &str| project.playgate(&format!("apply --record ../r {flags}"));
    apply("--limit a,c,d").exits(0);
    apply("").exits(0).hosts("b=changed |").says("knows of no good apply on `b`");

    project.edit(WEB, "one", "two").commit();
    apply("--limit a").exits(0).hosts("a=changed |");
    project.edit(DB, "one", "two").commit();
    apply("").exits(0).hosts("b=changed | c=changed d=changed");

    project.edit(DB, "two", "three");
    apply("").exits(0).hosts("| c=changed d=changed").says("stay due");
    project.edit(DB, "three", "two");
    apply("").exits(0).hosts("| c=changed d=changed");

    std::fs::remove_file(project.work("b")).and_then(|()| std::fs::create_dir(project.work("b"))).unwrap();
    apply("--all").exits(1);
    std::fs::remove_dir(project.work("b")).unwrap();
    apply("").exits(0).hosts("b=changed | c=ok d=ok");
}

#[test]
fn the_record_narrows_where_the_files_cannot_and_a_widening_names_its_line() {
    let project = project("vars_files: ['{{ stage | default(\"live\") }}.yml']");
    project.write("live.yml", "{}");
    let mut repository = Repository::new(Kind::Github, project, PLAYBOOKS);
    repository.project.edit(DB, "one", "two");
    let live = |repository: &Repository| {
        repository.request(Kind::Github.request()).env("K_SSH_KEY", &repository.key).exits(0)
    };
    live(&repository).says("Widened, because `web` has a path that is computed in `web.yml:4`");

    repository.project.edit(DB, "two", "one");
    repository.apply(0);
    repository.project.edit(DB, "one", "two");
    live(&repository).hosts("| c=changed d=changed").says("The record of the hosts narrowed it");
    repository.merge(7).hosts("| c=changed d=changed");
    repository.apply(0).hosts("| c=changed d=changed").says("as planned");
}

#[test]
fn a_role_that_another_uses_by_path_reaches_only_that_other() {
    let project = project("");
    project.write("roles/web/files/x", "one").write("third.yml", play("live", "", HELLO));
    project.write("roles/db/defaults/main.yml", "\nshared: roles/web/files/x");
    project.config(&format!("{PLAYBOOKS}\n  third: {{path: third.yml, converge: true}}")).commit();
    project.edit("roles/web/files/x", "one", "two");
    project.playgate("plan --base HEAD").exits(0).hosts("a=changed b=changed | c=changed d=changed |");
}
