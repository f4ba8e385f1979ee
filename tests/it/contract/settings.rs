//! The config's settings and the project's own reach Ansible.

use crate::support::*;
use std::os::unix::fs::PermissionsExt;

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

    // A request's job may write the cache, so a job that holds the key that applies takes nothing from it.
    let cached = tree(&project.dir.join(".playgate")).into_iter().find(|(_, text)| text.contains("role ran"));
    std::fs::write(cached.unwrap().0, "- debug: {msg: planted role ran}").unwrap();
    plan().ci(&Kind::Gitlab.request()).arg("--no-comment").exits(0).says("planted role ran");
    let apply =
        project.playgate("apply --no-comment").ci(&Kind::Github.by_hand()).env("K_SSH_KEY", &sshd.key);
    apply.exits(0).says("role ran").never_says("planted");
    project
        .write("vendored/shared/tasks/main.yml", "- debug: {msg: our copy ran}")
        .write("ansible.cfg", "[defaults]\nroles_path = vendored");
    plan().exits(0).says("our copy ran");
    project.write("requirements.yml", requirements.replace("./vendor", "./missing"));
    plan().exits(3).says("could not install `requirements.yml`");
    assert_eq!(std::fs::read_dir(project.dir.join(".playgate/requirements")).unwrap().count(), 1);
}
