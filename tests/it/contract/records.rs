//! A plan from the record, with none of the secrets and none of the hosts.

use serde_json::{Value, json};

use crate::support::*;

const TASKS: &str = r#"
- {name: folder, file: {path: '{{ d }}', state: directory}}
- {name: configure, template: {src: shop.j2, dest: '{{ d }}/shop', mode: '0644'}, notify: restart}
- {name: inline, copy: {content: '{{ inline }}', dest: '{{ d }}/inline', mode: '0600'}}
- {name: admins, copy: {content: "{{ item }} ALL\n", dest: '{{ d }}/sudo-{{ item }}'}, loop: '{{ admins }}'}
- {name: motd, copy: {content: "hello\n", dest: '{{ d }}/motd', mode: '0600'}}
- {name: read, command: 'cat {{ w }}/{{ item }}', loop: [version, token, trap], register: read, changed_when: false, check_mode: false}
- {name: fetch, slurp: {src: '{{ w }}/token'}, register: fetched}
- {name: look, stat: {path: '{{ d }}/inline'}, register: seen}
- {name: quiet, command: echo 4.5.6, no_log: true, register: quiet, changed_when: false, check_mode: false}
- name: by the answers
  copy: {content: "{{ read.results[0].stdout }} {{ read.results[2].stdout }} {{ fetched.content | b64decode }}", dest: '{{ d }}/answers', mode: '0600'}
  when: [seen.stat.exists, "read.results[1].stdout != 'none'"]
- {name: joined, copy: {src: '{{ d }}/shop', dest: '{{ d }}/joined', remote_src: true}}
- {name: hidden, copy: {content: "one\n", dest: '{{ d }}/release'}, when: not ansible_check_mode}
- {name: once, copy: {content: "{{ workers }} workers\n", dest: '{{ w }}/once'}, run_once: true, delegate_to: localhost}
"#;
const TEMPLATE: &str = "workers = {{ workers }}
tier = {{ tier }} on {{ ansible_facts.system }}
db = {{ vault_db.password }}@{{ vault_db.replicas | join(',') }}
api = {{ api_key | b64encode }}
made = {{ lookup('password', playbook_dir + '/../made') | hash }} {{ lookup('pipe', 'echo >>../piped; echo 7') }}
";
const CLOUD: &str = r#"#!/bin/sh
echo "{\"web\": [\"b\"], \"_meta\": {\"hostvars\": {\"b\": {\"tier\": \"edge\", \"joins_with\": \"${CLOUD:?}\"}}}}"
"#;
const VARIABLES: &str =
    "admins: [ada, grace]\nworkers: 2\ntier: core\nd: '{{ w }}/{{ inventory_hostname }}'\n";
const SECRETS: [(&str, &str); 3] = [("VAULT", "vault-pw"), ("API", "plantedapi"), ("CLOUD", "plantedcloud")];

fn inline(project: &Project, value: &str) {
    let arguments = ["encrypt_string", "--vault-password-file=../pw", "--name=inline", value];
    project.write("group_vars/all/inline.yml", output(project.tool("ansible-vault").args(arguments)));
}

/// Applied and recorded, with drift on `b`.
fn recorded() -> Project {
    let keywords = "handlers: [{name: restart, shell: 'date >{{ d }}/restarted'}]";
    let project = Project::with(&play("web", keywords, TASKS).replace("  gather_facts: false\n", ""));
    let hosts = INVENTORY.replace("a\nb\n", "a\n");
    project.write("hosts.ini", hosts).script("cloud", CLOUD).write("shop.j2", TEMPLATE);
    project.vault(&[(
        "group_vars/all/vault.yml",
        "vault_db: {password: hunter2, replicas: [plantedone, plantedtwo]}",
    )]);
    inline(&project, "plantedinline");
    let config =
        "inventory: [hosts.ini, cloud]\nvault_password: {env: VAULT}\nsecret_vars: {api_key: {env: API}}";
    project.write("group_vars/all/main.yml", VARIABLES).write("playgate.yml", config).commit();
    for (name, content) in [("version", "1.2.3"), ("token", "swordfish"), ("trap", "{{ 1 / 0 }}")] {
        project.write(&format!("../work/{name}"), content);
    }
    let trusted =
        |line| SECRETS.iter().fold(project.playgate(line), |run, (name, value)| run.env(name, value));
    trusted("apply").exits(0);
    project.write("../work/b/sudo-ada", "by hand\n");
    trusted("record --output ../record").exits(0).says("Recorded 2 hosts");
    ["made", "piped"].iter().for_each(|name| std::fs::remove_file(project.outside(name)).unwrap());
    project
}

/// Plans the edits, and takes them back.
fn plan(project: &Project, code: i32) -> Outcome {
    let before = tree(&project.work(""));
    let outcome = project.playgate("plan --record ../record --base HEAD").exits(code);
    assert_eq!(tree(&project.work("")), before);
    assert!(!project.outside("made").exists() && !project.outside("piped").exists());
    lacks(&outcome.file("report.json"), "standin");
    project.git(&["checkout", "."]);
    outcome
}

/// `task origin hosts`, and the diff.
fn changes(outcome: &Outcome) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let one = |change: &Value| {
        let hosts = String::from_iter(change["hosts"].as_array().unwrap().iter().map(text));
        (format!("{} {} {hosts}", text(&change["task"]), text(&change["origin"])), text(&change["diff"]))
    };
    outcome.list("changes").iter().map(one).collect()
}

#[test]
fn the_record_holds_no_secret_and_plans_each_kind_of_edit_without_one() {
    let project = recorded();
    let text = unpacked(&std::fs::read(project.outside("record")).unwrap());
    let checksum = output(project.tool("sha1sum").arg(project.work("a/inline")));
    for secret in
        ["planted", "hunter2", "swordfish", "c3dvcmRmaXNo", "vault-pw", "4.5.6", "hello", &checksum[..40]]
    {
        lacks(&text, secret);
    }
    has(&text, "1.2.3");

    // The record is now from another commit than the base.
    project.write("site.yml", format!("# Moves each line.\n{}", project.read("site.yml"))).commit();
    project.edit("group_vars/all/main.yml", "workers: 2", "workers: 4").edit(
        "group_vars/all/main.yml",
        "grace",
        "lin",
    );
    project.edit("site.yml", "\"one", "\"two").edit("site.yml", "motd', mode: '0600'", "motd', mode: '0644'");
    let edited = plan(&project, 0);
    let found = changes(&edited);
    let wanted = [
        ("configure request ab", "-workers = 2\n+workers = 4\n"),
        ("admins request ab", "+lin ALL"),
        ("admins existing b", ""),
        ("motd request ab", "mode: 0600 → 0644"),
        ("hidden request ab", "-one\n+two"),
        ("once request a", "+4 workers"),
        ("restart request ab", ""),
    ];
    assert_eq!(found.len(), wanted.len(), "{found:#?}");
    for (what, diff) in wanted {
        has(
            &found.iter().find(|(own, _)| own == what).unwrap_or_else(|| panic!("{what}: {found:#?}")).1,
            diff,
        );
    }
    assert_eq!(edited.tasks("unknown_until_apply"), ["joined"]);
    let unmanaged = &edited.report()["no_longer_managed"];
    assert!(unmanaged[0]["name"].as_str().unwrap().ends_with("/{host}/sudo-grace") && unmanaged[1].is_null());

    project.vault(&[("group_vars/all/vault.yml", "vault_db: {password: other, replicas: []}")]);
    inline(&project, "another");
    let sealed = plan(&project, 0);
    let unread = |file: &str, task| json!({"file": format!("group_vars/all/{file}.yml"), "hosts": ["a", "b"], "tasks": [task]});
    assert_eq!(
        sealed.report()["record"]["unread"],
        json!([unread("inline", "inline"), unread("vault", "configure")])
    );
    assert_eq!(sealed.tasks("unknown_until_apply"), ["configure", "inline", "joined", "restart"]);

    project.write("host_vars/a.yml", "workers: '{{ wrokers }}'").edit(
        "site.yml",
        "motd', mode:",
        "motd', moed:",
    );
    plan(&project, 1).hosts("a=failed b=failed").says("'wrokers' is undefined").says("moed");
}

#[test]
fn nothing_in_a_request_reaches_a_host_the_network_or_the_controllers_files() {
    let fleet = Fleet::new(&["sshd"], &[]);
    let project = fleet.hosts("one").project.write("site.yml", play("all", "", "- ping:"));
    project.commit();
    project.playgate("record --output ../record").env("K_SSH_KEY", &fleet.sshds[0].key).exits(0);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let tasks = "
- {name: raw, raw: 'touch {{ mark }}', check_mode: false}
- {name: local, shell: 'touch {{ mark }}', delegate_to: localhost, check_mode: false}
- {name: file, copy: {content: x, dest: '{{ mark }}'}, connection: local, check_mode: false}
- {name: fetch, fetch: {src: /etc/hostname, dest: '{{ mark }}', flat: true}, check_mode: false}
- {name: own action, mine: {}, check_mode: false}
- {name: lookups, debug: {msg: \"{{ lookup('pipe', 'touch ' + mark) }} {{ lookup('url', url) }} {{ lookup('mine', url) }}\"}}
- {name: asks, uri: {url: '{{ url }}'}, delegate_to: localhost, register: asked}
- {name: rests on that, copy: {content: '{{ asked.json.version }}', dest: /version}}
- {name: waits, wait_for_connection: {}}
- meta: reset_connection";
    let (mark, address) = (project.work("mark"), listener.local_addr().unwrap());
    project.write(
        "site.yml",
        play("all", &format!("vars: {{mark: {mark:?}, url: 'http://{address}/'}}"), tasks),
    );
    let action = "from ansible.plugins.action import ActionBase\nclass ActionModule(ActionBase):\n \
                  def run(self, task_vars): open(task_vars['mark'], 'w')\n";
    let lookup = "from ansible.plugins.lookup import LookupBase\nimport urllib.request\nclass LookupModule(LookupBase):\n \
                  def run(self, terms, **_): return [urllib.request.urlopen(terms[0], timeout=5)]\n";
    project.write("action_plugins/mine.py", action).write("lookup_plugins/mine.py", lookup);

    let logins = fleet.sshds[0].log();
    let outcome = project
        .playgate("plan --record ../record --base HEAD")
        .env("K_SSH_KEY", &fleet.sshds[0].key)
        .exits(0);
    assert_eq!(outcome.tasks("changes")[..3], ["raw", "local", "file"]);
    assert_eq!(outcome.tasks("unknown_until_apply"), ["asks", "rests on that"]);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !mark.exists());
    assert_eq!(fleet.sshds[0].log(), logins);
}

/// The record names the commit that `Project::commit` makes of the fixture's `project`.
#[test]
fn a_version_1_record_still_answers_each_task() {
    let project = Project::copy_of("tests/fixtures/record-v1/project");
    project.commit();
    project.edit("site.yml", "word: one", "word: two");
    let run =
        project.playgate("plan --base HEAD --record").arg(source("tests/fixtures/record-v1/record.json.gz"));
    let found =
        changes(run.exits(0).says("at the base").never_says("unknown until apply").never_says("lacks"));
    assert_eq!(found[0], ("app : drifted existing a".into(), String::new()));
    has(&found[1].1, "\n+two Linux 1.2.3 *** 7");
    assert_eq!(found.len(), 2);
}

#[test]
fn what_a_replay_cannot_see_is_unknown_and_its_host_is_due() {
    let write = |content: &str| {
        format!("copy: {{content: \"{content}\", dest: '{{{{ w }}}}/{{{{ inventory_hostname }}}}'")
    };
    let cases = [
        (
            "probed",
            format!(
                "- {{command: echo yes, register: it}}\n- {{{}}}, when: it.stdout == 'yes'}}",
                write("{{ v }}")
            ),
        ),
        ("moved", format!("- {{name: moved, {}}}}}", write("same"))),
        ("piped", format!("- {{name: piped, {}}}}}", write("{{ lookup('pipe', 'cat keys/*.pub') }}"))),
        (
            "built",
            format!(
                "- {{command: cat keys/a.pub, delegate_to: localhost, check_mode: false, changed_when: false, register: it}}\n- {{name: built, {}}}}}",
                write("{{ it.stdout }}")
            ),
        ),
        ("timed", format!("- {{name: timed, {}}}}}", write("{{ until }} {{ now() }}"))),
        ("forced", format!("- {{name: forced, {}, force: '{{{{ v == 2 }}}}'}}}}", write("ours"))),
        ("spared", format!("- {{name: spared, {}}}}}", write("{{ now() }}"))),
    ];
    let project = Project::with(&String::from_iter(cases.iter().map(|(host, tasks)| play(host, "", tasks))));
    let tomorrow = output(project.tool("date").args(["-d", "tomorrow", "+%F"]));
    let inventory = |v: u8| {
        let hosts = format!("probed\nmoved ansible_host=box{v}\npiped\nbuilt\ntimed\nforced\nspared");
        let shared = INVENTORY.split_once("[all:vars]").unwrap().1;
        let own = format!("ansible_connection=local\nv={v}\nuntil={} 0{v}:00", tomorrow.trim());
        project
            .write("hosts.ini", format!("{hosts}\n[all:vars]\n{own}{shared}"))
            .write("keys/a.pub", format!("{v}"))
            .commit()
    };
    project.config("scope: affected").write("../work/forced", "theirs");
    inventory(1);
    project.playgate("apply --record ../record").exits(0);
    inventory(2);
    let plan = project.playgate("plan --record ../record --base HEAD~").exits(0);
    let unknown = plan.tasks("unknown_until_apply");
    assert!(
        ["moved", "built", "forced"].iter().all(|task| unknown.contains(&task.to_string())),
        "{unknown:?}"
    );
    let own = Vec::from_iter(
        changes(&plan)
            .into_iter()
            .map(|(what, _)| what)
            .filter(|what| what.contains(" request ") || what.contains(" both ")),
    );
    assert_eq!(own, ["piped request piped", "timed both timed"]);

    std::fs::remove_file(project.work("moved")).unwrap();
    project.playgate("apply --record ../record").exits(0);
    let has_now =
        ["probed", "moved", "piped", "built", "forced"].map(|host| project.read(&format!("../work/{host}")));
    assert_eq!(has_now, ["2", "same", "2", "2", "ours"]);
    has(&project.read("../work/timed"), " 02:00 ");
}
