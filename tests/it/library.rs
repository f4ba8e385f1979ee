//! The playbook library, runbook inputs, and the project's own Ansible settings.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const FAIL_ON_A: &str = "- {name: boom, fail: {msg: broke}, when: inventory_hostname == 'a'}";

fn library(first: &str) -> Project {
    let project = Project::with(&play("web", "", FAIL_ON_A));
    project.write("later.yml", play("db", "", HELLO)).write("runbook.yml", play("db", "", "- fail: {}"));
    project.config(&format!(
        "playbooks:\n  zeta: {{path: site.yml, converge: true, {first}}}\n  manual: {{path: runbook.yml}}\n  alpha: {{path: later.yml, converge: true}}"
    ));
    project
}

#[test]
fn a_required_failure_stops_an_apply_but_not_a_plan() {
    let project = library("");
    project.playgate("plan alpha zeta").exits(1).hosts("a=failed b=ok | c=ok d=ok");
    let apply = project.playgate("apply").exits(1);
    apply
        .hosts("a=failed b=ok | c=not_reached d=not_reached")
        .says("playgate apply zeta alpha --limit a,c,d");
    assert_eq!(
        apply.junit(),
        ["zeta/a=failure", "zeta/b=ok", "alpha/c=skipped", "alpha/d=skipped", "alpha/(playbook)=skipped"]
    );
    has(&apply.file("junit.xml"), ">boom: broke</failure>");
    assert_eq!(apply.report()["totals"]["not_reached"], 2);
}

#[test]
fn an_optional_failure_only_warns() {
    let project = library("required: false");
    let outcome = project.playgate("apply").exits(0);
    outcome.hosts("a=failed b=ok | c=ok d=ok").says("`zeta` failed, which `required: false` allows");
    has(&outcome.comment(), "### ⚠️ Apply: 1 host failed");
}

#[test]
fn plan_skip_leaves_a_playbook_out_and_says_so() {
    let project = library("plan: skip");
    has(
        &project.playgate("plan").exits(0).hosts("| c=ok d=ok").comment(),
        "no changes on 2 hosts, 1 playbook not planned",
    );
    project.playgate("plan zeta").exits(0).is("skipped");
}

#[test]
fn plan_warn_does_not_excuse_a_dead_host() {
    let project = Project::with(&play("a,gone", "", "- ping:"));
    project.site("plan: warn").playgate("plan").exits(1).hosts("a=ok gone=unreachable");
}

#[test]
fn wrong_names_are_usage_errors() {
    let project = library("groups: [wbe]");
    project.playgate("plan manual").exits(2).is("error").says("playgate run manual");
    project.playgate("run manaul").exits(2).says("Did you mean `manual`?");
    project
        .playgate("apply")
        .exits(2)
        .says("playgate.yml:3: the inventory has no group `wbe`")
        .says("`web`")
        .never_says("PLAY [");
    project.config("playbooks:\n  only: {path: site.yml}").playgate("plan").exits(2).says("converge: true");
    project
        .config("playbooks:\n  x: {path: stie.yml, converge: true}")
        .playgate("plan")
        .exits(2)
        .says("playgate.yml:3: the playbook `stie.yml`");
}

#[test]
fn a_playbooks_settings_reach_ansible() {
    let project = Project::with(&play(
        "all",
        "",
        "- {debug: {msg: 'x={{ x }} shared={{ shared }} file={{ from_file }} forks={{ ansible_forks }}'}, tags: show}
- {fail: {}, tags: [show, risky]}
- fail: {}",
    ));
    project.write("extra.yml", "from_file: yes").config(
        "vars: {shared: top, x: top}
playbooks:
  site: {path: site.yml, converge: true, groups: 'web, db', vars: {x: '{{ 1 + 1 }}'}, vars_files: extra.yml, tags: show, skip_tags: [risky], forks: 3}",
    );
    project.playgate("apply").exits(0).hosts("a=ok b=ok c=ok d=ok").says("x=2 shared=top file=True forks=3");
    project.playgate("apply --limit b,c,gone").exits(0).hosts("b=ok c=ok");
}

#[test]
fn become_is_passed_on() {
    let project = Project::with(&play(
        "a",
        "vars: {ansible_become_exe: /nonexistent/sudo, ansible_become_user: nobody}",
        "- raw: id",
    ));
    project.site("become: true").playgate("apply").exits(1).says("/nonexistent/sudo");
}

#[test]
fn with_no_config_site_yml_runs_on_ansibles_own_inventory() {
    let project = Project::empty();
    project.playgate("plan").exits(2).says("playgate init");
    project
        .write("site.yml", play("web", "", HELLO))
        .write("hosts.ini", INVENTORY)
        .write("ansible.cfg", "[defaults]\ninventory = hosts.ini");
    project.playgate("plan").exits(0).hosts("a=ok b=ok");
}

fn runbook() -> Project {
    let project = Project::with(&play(
        "a",
        "",
        "- copy: {dest: '{{ w }}/got', content: '{{ {\"all\": [m, n, on_call, tier, version]} | to_json }}'}",
    ));
    project.config(
        "playbooks:
  book:
    path: site.yml
    inputs:
      m: {required: true}
      n: {type: integer, default: 3}
      on_call: {type: boolean, default: no}
      tier: {choices: [web, db], default: web}
      version: {default: 1.10}",
    );
    project
}

#[test]
fn inputs_are_typed_and_never_evaluated() {
    let project = runbook();
    let hostile = "two words {{ lookup('pipe', 'touch pwned') }} é=\"x\"";
    project
        .playgate("run book -e n=12 -e")
        .arg(format!("m={hostile}"))
        .env("PLAYGATE_INPUT_ON_CALL", "Yes")
        .exits(0);
    let got: serde_json::Value = serde_json::from_str(&project.read("../work/got")).unwrap();
    assert_eq!(got["all"], serde_json::json!([hostile, 12, true, "web", "1.10"]));
    assert!(!project.dir.join("pwned").exists());

    project.write("inputs.yml", "\u{feff}m: 007\r\nversion: 2.50\r\n");
    project.playgate("run book -e @inputs.yml").env("PLAYGATE_INPUTS", r#"{"tier": "db", "n": ""}"#).exits(0);
    assert_eq!(project.read("../work/got"), r#"{"all": ["007", 3, false, "db", "2.50"]}"#);
}

#[test]
fn every_bad_input_is_reported_before_anything_starts() {
    let project = runbook();
    let outcome =
        project.playgate("run book -e n=many -e tier=cache -e tire=db").env("PATH", "/nonexistent").exits(2);
    outcome
        .says("needs the input `m`")
        .says("must be a whole number, not `many`")
        .says("one of `web`, `db`")
        .says("Did you mean `tier`?");
    project.playgate("run book -e hunter2secret").exits(2).says("name=value").never_says("hunter2secret");
}

#[test]
fn the_projects_own_settings_work_in_a_world_writable_checkout() {
    let project = Project::with(&play("all", "", HELLO));
    let callback = "from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME, CALLBACK_NEEDS_ENABLED = 2.0, 'aggregate', 'mine', True
    def v2_playbook_on_start(self, playbook):
        self._display.display('my callback fired')
";
    let inventory = "from ansible.plugins.inventory import BaseInventoryPlugin
class InventoryModule(BaseInventoryPlugin):
    NAME = 'cmdb'
    def parse(self, inventory, loader, path, cache=True):
        inventory.add_host('from-plugin')
";
    project.write("plugins/c/mine.py", callback).write("plugins/i/cmdb.py", inventory).write(
        "ansible.cfg",
        "[defaults]\ncallback_plugins = plugins/c\ncallbacks_enabled = mine\nstdout_callback = minimal\ninventory_plugins = plugins/i\n[inventory]\nenable_plugins = cmdb",
    );
    std::fs::set_permissions(&project.dir, PermissionsExt::from_mode(0o777)).unwrap();
    let outcome = project.playgate("plan").exits(0);
    outcome.hosts("from-plugin=ok").says("from-plugin | SUCCESS").never_says("PLAY RECAP");
    assert_eq!(outcome.log.matches("my callback fired").count(), 1);
}

#[test]
fn an_ansible_started_by_a_task_is_an_ordinary_one() {
    let project = Project::with(&play("a", "", "- command: ansible-playbook -i hosts.ini inner.yml"));
    project.write("inner.yml", play("db", "", HELLO)).playgate("apply").exits(0).hosts("a=changed");
}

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
fn list_shows_the_library_and_the_inventory() {
    let project = runbook();
    project.write("site.yml", play("web", "", "- {debug: {}, tags: [config]}"));
    project
        .playgate("list")
        .exits(0)
        .says("Runbooks\n  book (site.yml)\n      hosts  a, b (2)\n      tags   config")
        .says("input  tier: string, one of web | db, default web")
        .says("db    c, d (2)");
    let listing: serde_json::Value =
        serde_json::from_str(&project.playgate("list --json").exits(0).log).unwrap();
    assert_eq!(listing["groups"]["web"], serde_json::json!(["a", "b"]));
    assert_eq!(listing["playbooks"][0]["inputs"]["n"]["type"], "integer");
    project
        .playgate("list")
        .env("PATH", "/nonexistent")
        .exits(0)
        .says("hosts and tags are not shown")
        .says("book");
}

#[test]
fn requirements_are_installed_once_for_their_content() {
    let project = Project::with(&play(
        "a",
        "",
        "- include_role: {name: shared}\n- debug: {msg: \"{{ 'x' | acme.tools.shout }}\"}",
    ));
    let role = Project::empty();
    role.write("meta/main.yml", "dependencies: []\ngalaxy_info: {}")
        .write("tasks/main.yml", "- debug: {msg: role ran}")
        .commit();
    // A private role: only the key in playgate's agent can fetch it.
    let trusting = "SetEnv GIT_CONFIG_GLOBAL=".to_owned() + role.outside("gitconfig").to_str().unwrap();
    role.write("../gitconfig", "[safe]\ndirectory = *");
    let sshd = Sshd::with(project.outside("sshd"), &[&trusting]);
    let collection = "namespace: acme\nname: tools\nversion: 1.0.0\nreadme: README.md\nauthors: [acme]";
    let filter = "class FilterModule:\n    def filters(self):\n        return {'shout': lambda text: text + ' was shouted'}\n";
    let requirements = format!(
        "roles: [{{name: shared, scm: git, src: 'ssh://deploy@127.0.0.1:{}{}'}}]\ncollections: [{{source: ./vendor, type: dir}}]\n",
        sshd.port,
        role.dir.display()
    );
    project
        .write("vendor/galaxy.yml", collection)
        .write("vendor/README.md", "")
        .write("vendor/plugins/filter/all.py", filter);
    project
        .write("requirements.yml", &requirements)
        .write("known_hosts", sshd.known_hosts())
        .config("ssh: {credentials: K, known_hosts: known_hosts}");
    let plan = || project.playgate("plan").env("K_SSH_KEY", &sshd.key);

    plan().exits(0).says("Install requirements").says("role ran").says("x was shouted");
    plan().exits(0).says("role ran").never_says("Install requirements");
    project
        .write("vendored/shared/tasks/main.yml", "- debug: {msg: our copy ran}")
        .write("ansible.cfg", "[defaults]\nroles_path = vendored");
    plan().exits(0).says("our copy ran");
    project.write("requirements.yml", requirements.replace("./vendor", "./missing"));
    plan().exits(3).says("could not install `requirements.yml`");
    assert_eq!(std::fs::read_dir(project.dir.join(".playgate/requirements")).unwrap().count(), 1);
}
