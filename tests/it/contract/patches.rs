//! Each patch takes effect in this Ansible, and one that does not is noticed.

use crate::support::*;

/// An apply with an Ansible that `change` has altered before it starts.
fn altered(project: &Project, change: &str) -> Run {
    let python = ansible_folder().join("python");
    let program =
        format!("#!{}\nfrom ansible.cli.playbook import main\n{change}\nmain()\n", python.display());
    let path = format!("{}/bin:/usr/bin:/bin", project.dir.display());
    project.script("bin/ansible-playbook", &program).playgate("apply").env("PATH", path)
}

fn touching() -> Project {
    Project::with(&play("a", "", "- raw: touch {{ w }}/ran"))
}

#[test]
fn every_patch_takes_effect() {
    let project = Project::with(&play("a", "", HELLO));
    for tuning in ["safe", "mitogen"] {
        project.config(&format!(
            "tuning: {tuning}\nplaybooks: {{site: {{path: site.yml, converge: true, retries: 1}}}}"
        ));
        let outcome = project.playgate("apply").exits(0);
        assert_eq!(
            (outcome.list("tuning").len(), &outcome.report()["warnings"]),
            (if tuning == "safe" { 7 } else { 5 }, &serde_json::json!([]))
        );
    }
}

#[test]
fn a_guard_that_ansible_goes_around_stops_the_run_before_any_task() {
    let changes = [
        (
            "vault",
            "from ansible.parsing.vault import VaultLib as V\nold = V.decrypt_and_get_vault_id\n\
             V.decrypt = lambda self, text, **_: self.decrypt_and_get_vault_id and old(self, text)[0]",
        ),
        ("stdout", "from ansible.plugins.callback import CallbackBase as C\ndel C._get_diff"),
        (
            "ssh_wrapper",
            "from ansible.plugins.connection import ssh\nssh.Connection.get_option = ssh.ConnectionBase.get_option",
        ),
        (
            "orders",
            "from ansible.cli import playbook as p\nE = p.PlaybookExecutor\np.PlaybookExecutor = type('E', (E,), {'run': E.run})",
        ),
        (
            "batches",
            "from ansible.executor import playbook_executor as p\nQ = p.TaskQueueManager\np.TaskQueueManager = type('Q', (Q,), {'run': Q.run})",
        ),
    ];
    let (project, (major, minor)) = (touching(), ansible_version());
    for (guard, change) in changes {
        let message = format!("guard `{guard}` did not take effect in ansible-core {major}.{minor}.");
        altered(&project, change).exits(3).is("error").says(&message);
        assert!(!project.work("ran").exists(), "{guard}");
    }
}

#[test]
fn a_newer_ansible_runs_with_a_warning_and_without_the_tuning_that_it_has_no_place_for() {
    let change = "import ansible.release\nansible.release.__version__ = '2.99.0'\n\
                  from ansible.plugins.action import ActionBase\ndel ActionBase._configure_module";
    let project = touching();
    let outcome = altered(&project, change).exits(0);
    has(&outcome.comment(), "not tested with ansible-core 2.99.0");
    has(&outcome.comment(), "`bytecode` did not take effect in ansible-core 2.99.0, and was dropped");
    let tuned = tuning(&outcome);
    assert!(tuned.get("bytecode").is_none() && tuned["pipelining"] == "true" && project.work("ran").exists());
}

#[test]
fn only_a_vault_that_will_not_open_excuses_a_playbook_that_does_not_load() {
    let project = Project::named("sysops vault password");
    project.write("hosts.ini", "a").write("site.yml", play("a", "", "- cpoy: {}"));
    project
        .config("ssh: {credentials: K}\ngate: {keyless_syntax: true}")
        .playgate("validate")
        .exits(2)
        .says("cpoy");
    project.playgate("ci").ci(&Kind::Github.request()).exits(1).says("`site` has a syntax error");
    project.vault(&[("tasks.yml", HELLO)]).write("site.yml", play("a", "", "- import_tasks: tasks.yml"));
    project.playgate("validate").exits(0).says("it needs the vault password");
}

#[test]
fn a_projects_own_plugins_replace_the_stock_ones_of_their_names() {
    let project = Project::with(&play("gone", "", "- {copy: {}, register: it}\n- raw: echo"));
    let own = |base: &str, body: &str| format!("from ansible.plugins.{base}\nclass {body}\n");
    let (action, connection) = (
        own(
            "action import ActionBase",
            "ActionModule(ActionBase):\n def run(self, **_): return {'changed': True}",
        ),
        own(
            "connection.local import Connection as Local, DOCUMENTATION",
            "Connection(Local):\n def get_option(self, option, **_): return None",
        ),
    );
    let callback = own(
        "callback import CallbackBase",
        "CallbackModule(CallbackBase):\n CALLBACK_VERSION, CALLBACK_TYPE = 2.0, 'stdout'\n \
         def v2_playbook_on_stats(self, stats): self._display.display('our own recap')",
    );
    project.write("action_plugins/copy.py", action).write("connection_plugins/ssh.py", connection);
    let outcome = project.write("callback_plugins/default.py", callback).playgate("apply").exits(0);
    outcome.hosts("gone=changed").says("our own recap");
}

#[test]
fn of_several_hosts_with_the_control_nodes_names_each_is_a_host_of_its_own() {
    let project = Project::with(&play("web", "", HELLO));
    project.write("hosts.ini", "[web]\nlocalhost\n127.0.0.1\n[web:vars]\nansible_connection=local");
    project.site("groups: web").playgate("apply --limit localhost").exits(0).hosts("localhost=ok");
    project.playgate("apply --limit 127.0.0.1").exits(0).hosts("127.0.0.1=ok");
}
