//! Each patch takes effect in this Ansible, and one that does not is noticed.

use std::collections::BTreeSet;

use crate::support::*;

/// A command with an Ansible that `change` has altered before it starts.
fn altered(project: &Project, change: &str, command: &str) -> Run {
    let python = ansible_folder().join("python");
    let program =
        format!("#!{}\nfrom ansible.cli.playbook import main\n{change}\nmain()\n", python.display());
    let path = format!("{}/bin:/usr/bin:/bin", project.dir.display());
    project.script("bin/ansible-playbook", &program).playgate(command).env("PATH", path)
}

fn touching() -> Project {
    Project::with(&play("a", "", "- raw: touch {{ w }}/ran"))
}

#[test]
fn ansible_passes_through_every_handler_and_only_the_seams_are_patched() {
    let tasks = "
- {copy: {content: '{{ lookup(\"pipe\", \"echo a\") | hash }} {{ inside }}', dest: '{{ fleet_state }}/f'}, loop: [1]}
- {copy: {src: tree/, dest: '{{ fleet_state }}/tree'}}
- {fetch: {src: /etc/passwd, dest: ../back}, vars: {ansible_become: false}}
- {raw: 'false', ignore_errors: true, check_mode: false}
- {set_stats: {data: {a: 1}, aggregate: '{{ item }}'}, loop: [true, false]}
- {set_fact: {a: 1}, no_log: true}
- {ping: {}, become_user: app, when: inside != ''}
- {debug: {var: hostvars.one.a}, when: inventory_hostname in hostvars}
- {setup: {gather_subset: '!all,!min'}, when: '{{ play_hosts != [] }}'}
- include_role: {name: late}
- meta: reset_connection";
    let fleet = Fleet::new(&["sshd"], &[]);
    let project = fleet.hosts("one").project.write("site.yml", play("all", "", tasks));
    project.vault(&[("group_vars/all.yml", "inside: hush-hush")]).write("tree/file", "");
    project.write("roles/late/filter_plugins/none", "");
    std::fs::create_dir(project.dir.join("tree/empty")).unwrap();
    let site =
        "vault_password: {file: ../pw}\nplaybooks: {site: {path: site.yml, converge: true, retries: 1}}";
    let watch = include_str!("../support/watch_patches.py");
    let runs = [
        ("", "plan --rehearse"),
        ("", "apply"),
        ("tuning: mitogen", "plan"),
        ("", "record --output ../record"),
        ("", "plan --record ../record --base HEAD"),
    ];
    for (tuning, command) in runs {
        project.settings(&format!("{site}\n{tuning}")).commit();
        let run = altered(project, watch, command).env("K_SSH_KEY", &fleet.sshds[0].key);
        run.env("ANSIBLE_LOG_PATH", project.outside("own.log")).exits(0).never_says("did not take effect");
    }
    let watched = project.read("../watched");
    let noted = |wanted: &str| {
        let notes = watched.lines().map(|line| serde_json::from_str::<(String, String)>(line).unwrap());
        BTreeSet::from_iter(notes.filter(|(kind, _)| kind == wanted).map(|(_, name)| name))
    };
    assert!(noted("handler").len() > 60 && noted("wrapped").len() > 30);
    // No module that is rehearsed fetches a file.
    let idle = BTreeSet::from(["rehearsal/routing.py:never_from_the_view".to_owned()]);
    assert_eq!((&noted("handler") - &noted("called"), noted("stray")), (idle, BTreeSet::new()));
}

#[test]
fn tasks_in_one_process_give_the_results_and_the_masking_of_tasks_in_forks() {
    let tasks = "
- {name: reads, copy: {content: 'pin {{ pin }} of {{ inventory_hostname }}', dest: '{{ w }}/pin'}}
- {name: reads again, copy: {content: 'pin {{ pin }}', dest: '{{ w }}/again'}}
- {name: same digits, copy: {content: 'port 17', dest: '{{ w }}/port'}}
- {name: makes, copy: {content: '', dest: '{{ w }}/f'}, when: inventory_hostname == 'a'}
- {name: unknown on one host, lineinfile: {path: '{{ w }}/{{ item }}', line: x}, loop: '{{ files[inventory_hostname] }}'}
- {name: hidden, command: echo a-secret, no_log: true, register: it, check_mode: false}
- {name: later, debug: {msg: '{{ it.stdout }}'}, changed_when: true}";
    let project = Project::with(&play("web", "vars: {pin: 17, files: {a: [f], b: [there]}}", tasks));
    project.write("../work/there", "");
    let content = |outcome: Outcome| {
        outcome.never_says("pin 17").never_says("a-secret").says("port 17");
        ["hosts", "changes", "not_previewed", "unknown_until_apply"].map(|list| outcome.list(list))
    };
    let in_one = content(project.playgate("plan").exits(0));
    let in_forks = content(project.config("tuning: 'off'").playgate("plan").exits(0));
    assert_eq!(in_forks[3].len(), 1);
    assert_eq!(in_one, in_forks);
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
            "prompts",
            "from ansible.executor.process import worker as w\nE = w.TaskExecutor\nw.TaskExecutor = type('E', (E,), {'run': E.run})",
        ),
        (
            "inventory_sources",
            "from ansible.inventory import manager as m\nimport copy\nm.inventory_loader = copy.copy(m.inventory_loader)",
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
        altered(&project, change, "apply").exits(3).is("error").says(&message);
        assert!(!project.work("ran").exists(), "{guard}");
    }
}

#[test]
fn a_newer_ansible_runs_with_a_warning_and_with_no_rehearsal_or_tuning_that_it_has_no_place_for() {
    let change = "import ansible.release\nansible.release.__version__ = '2.99.0'\n\
                  from ansible.vars import manager\nimport builtins\nbuiltins.clean_facts = vars(manager).pop('clean_facts')";
    let fleet = Fleet::new(&["sshd"], &[]);
    let project = fleet.hosts("one").project.write("site.yml", play("all", "", "- raw: 'true'"));
    let outcome = altered(project, change, "plan --rehearse").env("K_SSH_KEY", &fleet.sshds[0].key).exits(0);
    outcome.says("only checked on `one`: playgate was not tested with ansible-core 2.99.0");
    has(&outcome.comment(), "`shortcuts` did not take effect in ansible-core 2.99.0, and was dropped");
    let tuned = tuning(&outcome);
    assert!(tuned.get("shortcuts").is_none() && tuned["pipelining"] == "true");
}

#[test]
fn ansible_finds_a_hosts_python_by_itself() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let project = fleet
        .hosts("one")
        .project
        .write("site.yml", play("all", "", "- {ping: {}, register: it}\n- debug: {var: it}"));
    project.edit("hosts.ini", "ansible_python_interpreter=/usr/bin/python3\n", "");
    fleet
        .apply("")
        .says("\"discovered_interpreter_python\": \"/usr/bin/python3")
        .never_says("Unhandled error");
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

#[test]
fn a_lookup_takes_any_keyword_and_a_proof_evaluates_no_default_of_the_projects() {
    let tasks = "- assert: {that: \"lookup('mine', name='a', run='b', plugin='c', own='d') == 'abcd'\"}";
    let project = Project::with(&play("a", "vars: {login: deploy}", tasks));
    let lookup = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n \
                  def run(self, terms, variables, **given): return [''.join(given.values())]\n";
    project.write("lookup_plugins/mine.py", lookup).write(
        "ansible.cfg",
        "[defaults]\nremote_user = {{ login }}\nprivate_key_file = /{{ login }}\n\
         [privilege_escalation]\nbecome_flags = {{ login }}\nbecome_user = {{ login }}",
    );
    project.playgate("plan").exits(0).hosts("a=ok");
}
