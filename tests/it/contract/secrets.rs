//! No secret leaves.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

fn vault(project: &Project, id: &str, file: &str, plain: &str) {
    project
        .write(file, plain)
        .write("../pw-default", "vault-pw-Aa1-first")
        .write("../pw-prod", "vault-pw-Bb2-second\r\n");
    output(project.tool("ansible-vault").args(["encrypt", "--vault-id", &format!("{id}@../pw-{id}"), file]));
}

fn inline(project: &Project, name: &str, plain: &str) -> String {
    vault(project, "default", "../inline", plain);
    format!("{name}: !vault |\n  {}\n", project.read("../inline").trim().replace('\n', "\n  "))
}

/// Each value is `planted-` and its route, so that one search finds any and names the culprit.
#[test]
fn a_secret_planted_through_each_route_is_nowhere_to_be_found() {
    let (project, forge) = (Project::empty(), Forge::start(Kind::Github));
    let sshd = Sshd::serving(&project, "one");
    let key = sshd.authorise("locked", &["-N", "planted-passphrase"]);
    let identity = output(&mut project.tool("age-keygen"));
    project.write("../plain", "planted-age\n").write("../secret-file", "planted-file\n");
    project.playgate("secret encrypt ../plain -a -o db.age").env("PLAYGATE_AGE_KEY", &identity).exits(0);

    vault(
        &project,
        "default",
        "group_vars/all.yml",
        "in_group: planted-group-vars\nnested: {list: ['planted \"quoted\" é/&']}",
    );
    vault(&project, "prod", "vars/prod.yml", "in_vars_file: |\n  planted-line-one\n  planted-line-two\n");
    vault(&project, "default", "vars/late.yml", "included: planted-include-vars");
    vault(&project, "default", "extra.yml", "in_extra: planted-extra-file");
    vault(
        &project,
        "default",
        "templates/t.j2",
        "x\nplanted-template-{{ inventory_hostname }}-planted-tail\n",
    );
    vault(&project, "default", "files/c", "planted-copy\n");
    project.write(
        "host_vars/one.yml",
        inline(&project, "in_line", "planted-inline") + &inline(&project, "unused", "planted-never-used"),
    );
    let unknown_key = keygen(&project.outside("unknown"), &[]);
    for (name, old) in [
        ("t", "planted-old-template\n"),
        ("app.env", "planted-registered\n"),
        ("c", "planted-old-copy\nplanted-copy\n"),
        ("rotated", "planted-never-used\nplanted-include-vars\nvalue planted-old-value\n"),
    ] {
        std::fs::write(sshd.state(name), old).unwrap();
    }
    std::fs::write(sshd.state("identity"), &unknown_key).unwrap();

    let tasks = r#"
- lineinfile: {path: '{{ fleet_state }}/rotated', regexp: ^value, line: 'value {{ from_env }}'}
- include_vars: vars/late.yml
- set_fact:
    all: ['{{ from_env }}', '{{ from_file }}', '{{ from_age }}', '{{ given }}', '{{ in_group }}', '{{ nested.list[0] }}', '{{ in_vars_file }}',
          '{{ included }}', '{{ in_extra }}', '{{ in_line }}', "{{ lookup('env', 'CLOUD_API_TOKEN') }}"]
- debug: {msg: '{{ all }} {{ all | to_json }} {{ all | map("urlencode") | list }} {{ all | map("b64encode") | list }} {{ ("u:" ~ in_group) | b64encode }}'}
- {name: 'named {{ in_group }}', copy: {content: "{{ all | join('\n') }}", dest: '{{ fleet_state }}/{{ from_file }}'}}
- template: {src: t.j2, dest: '{{ fleet_state }}/t'}
- copy: {src: c, dest: '{{ fleet_state }}/c'}
- copy: {content: "db_password = {{ 'PLANTED-SHAPE' | lower }}\nurl: pg://u:{{ 'PLANTED-URL' | lower }}@db\n", dest: '{{ fleet_state }}/shape'}
- copy: {content: "{{ 'PLANTED-BY-PATH' | lower }}", dest: '{{ fleet_state }}/{{ item }}'}
  loop: [tls.key, private.conf]
- {lineinfile: {path: '{{ fleet_state }}/app.env', line: a=b}, register: edited}
- debug: {var: edited}
- lineinfile: {path: '{{ fleet_state }}/identity', insertafter: '^[A-Za-z0-9+/]{70}$', line: note}
- {fail: {msg: "{{ 'PLANTED-NO-LOG' | lower }}"}, no_log: true, ignore_errors: true}
- {lineinfile: {path: "/{{ 'PLANTED-NO-LOG' | lower }}/x", line: x}, no_log: true, ignore_errors: true}
- debug: {msg: "{{ lookup('pipe', 'env') }}"}
- {shell: 'touch {{ fleet_state }}/waiting; until [ -e {{ fleet_state }}/go ]; do sleep 0.1; done', check_mode: false}
- {fail: {msg: '{{ item }}'}, loop: '{{ all }}'}"#;
    project.write("site.yml", play("one", "vars_files: [vars/prod.yml]", tasks)).config(
        "ssh: {credentials: K, known_hosts: known_hosts}
vault_password: [{env: FIRST}, {id: prod, file: ../pw-prod}]
report: {hide: private.conf}
secret_vars: {from_env: {env: FROM_ENV}}
playbooks:
  book:
    path: site.yml
    inputs: {given: {secret: true}}
    secret_vars: {from_file: {file: $FILE_VARIABLE}, from_age: {age: db.age}}",
    );
    let mut run = project
        .playgate("run book --plan -e @extra.yml")
        .ci(&Kind::Github.request().on(&forge))
        .env("FILE_VARIABLE", project.outside("secret-file"));
    let variables = [
        ("K_SSH_KEY", &*key),
        ("K_SSH_KEY_PASSPHRASE", "planted-passphrase"),
        ("FIRST", "vault-pw-Aa1-first"),
        ("FROM_ENV", "planted-env"),
        ("PLAYGATE_AGE_KEY", &identity),
        ("PLAYGATE_INPUT_GIVEN", "planted-input"),
        ("CLOUD_API_TOKEN", "planted-ambient"),
    ];
    run.command.envs(variables);
    let mut running = run.start();

    let (mut everything, mut private_files) = (String::new(), Vec::new());
    wait_for("playgate to end", || {
        everything.extend(
            processes("planted").into_iter().map(|(_, line)| line).filter(|line| line.contains("planted-")),
        );
        if sshd.state("waiting").exists() && private_files.is_empty() {
            let log = running.log();
            private_files =
                tree(log.split_once("SSH_AUTH_SOCK=").unwrap().1.split_once("/agent").unwrap().0.as_ref());
            for (path, content) in private_files
                .iter()
                .filter(|(_, content)| content.contains("planted") || content.contains("vault-pw"))
            {
                assert_eq!(
                    std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777,
                    0o600,
                    "{path:?}"
                );
                lacks(content, key.lines().nth(3).unwrap());
            }
            std::fs::write(sshd.state("go"), "").unwrap();
        }
        running.ended()
    });
    let outcome = running.exits(Some(1));
    assert!(private_files.len() > 3 && private_files.iter().all(|(path, _)| !path.exists()));
    // The run got to its last task, and showed what is not secret.
    outcome
        .says("named ***")
        .says("+db_password = ***")
        .says("-***\x1b")
        .says("comes from an encrypted file")
        .says("because of its path");
    assert_eq!(outcome.tasks("failures"), ["fail"]);
    assert_eq!(forge.comments().len(), 1);

    everything += &outcome.log;
    everything.extend(tree(&outcome.out).into_iter().map(|(_, content)| content));
    everything.extend(forge.state().requests.iter().map(|(line, body)| format!("{line}{body}")));
    everything += &project.read("../GITHUB_STEP_SUMMARY");
    let encoded = [STANDARD.encode("planted"), STANDARD.encode("u:planted-g")]
        .map(|text| text[..text.len() - 4].to_owned());
    let others = [
        "planted",
        "vault-pw",
        TOKEN,
        "AGE-SECRET-KEY",
        &encoded[0],
        &encoded[1],
        key.lines().nth(3).unwrap(),
    ];
    for secret in others.into_iter().chain(unknown_key.lines().filter(|line| !line.starts_with('-'))) {
        let leaks: Vec<&str> = everything.lines().filter(|line| line.contains(secret)).collect();
        assert!(leaks.is_empty(), "{secret} leaked:\n{}", leaks.join("\n"));
    }
}

#[test]
fn common_values_and_host_names_in_a_vault_do_not_shred_the_log() {
    let project =
        Project::with(&play("webserver1", "", "- debug: {msg: 'true 54321 port 5432 on {{ peer }}'}"));
    project.write("hosts.ini", "webserver1").config("vault_password: {file: ../pw-default}");
    vault(
        &project,
        "default",
        "group_vars/all.yml",
        "flag: true\nn: 1\nport: 5432\nstate: changed\npeer: webserver1",
    );
    project.playgate("plan").exits(0).says("true 54321 port *** on webserver1").says("changed=0");
}

/// The log and every file of the run.
fn everything(outcome: &Outcome) -> String {
    tree(&outcome.out).into_iter().map(|(_, content)| content).collect::<String>() + &outcome.log
}

#[test]
fn a_secret_is_masked_in_the_spellings_that_ansible_gives_it() {
    let tasks = r#"
- copy: {dest: '{{ w }}/f', content: "{{ [on_line, in_vars, quoted] }}\n{{ amp | tojson }}\n{{ decimal }} {{ octal }}\n{{ (json | from_json | to_nice_yaml) }} {{ pin }}"}
- {shell: 'echo {{ apostrophe | quote }} >&2; false', check_mode: false, ignore_errors: true}
- {command: 'false {{ backslash }}', check_mode: false, ignore_errors: true}
- debug: {msg: '{{ braces }}'}"#;
    let project = Project::with(&play("a", "", tasks));
    let inventory =
        format!("a on_line=Sekret-line-1 quoted=\"Sekret two\"\n{INVENTORY}in_vars = Sekret-vars-2\n");
    let variables = "amp: Ab9&Sekret77x\napostrophe: Ab9'Sekret78x\nbackslash: Ab9\\Sekret79x\nbraces: Xy{{9Sekret#zz\n\
                     decimal: 5519.37210\noctal: 01234567\n";
    project
        .vault(&[("hosts.ini", &format!("[ungrouped]\n{inventory}")), ("group_vars/all.yml", variables)])
        .config(
            "vault_password: {file: ../pw}\nsecret_vars: {json: {env: JSON}}\n\
         playbooks: {book: {path: site.yml, inputs: {pin: {type: integer, secret: true}}}}",
        );
    let run =
        project.playgate("run book --plan").env("JSON", r#"{"client": {"id": "Sekretid", "port": 48213}}"#);
    let outcome = run.env("PLAYGATE_INPUT_PIN", "00839217").exits(1);
    let shown = everything(outcome.says("id: ***"));
    ["Sekret", "5519.372", "342391", "48213", "839217"].iter().for_each(|secret| lacks(&shown, secret));
}

#[test]
fn no_text_filter_of_ansibles_lets_a_run_of_a_secret_through() {
    let filters = "tojson,to_json,to_nice_json,to_json|to_json,to_yaml,to_nice_yaml,quote,quote|quote|to_json,regex_escape,urlencode,\
                   urlencode|urlencode,e,forceescape|e,upper,lower,capitalize,title,pprint,list,list|join('-'),reverse,center(99),comment,\
                   string|to_json|e,replace('&';' and '),regex_replace('[^\\\\w]';'_'),b64encode,b64encode(encoding='utf-16-le'),\
                   truncate(19;true;'';0),urlize,striptags,indent(first=true),split|to_json,wordwrap(60)";
    let (mut seed, marks) = (11u64, Vec::from_iter("&'\"\\<>$#%+/=!*?|; é{".chars()));
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    // No word of a log has these letters in a row, so any four of them are a leak.
    let letters = Vec::from_iter("QZXJqzxj79".chars());
    let secrets: Vec<String> = (0..marks.len())
        .map(|at| {
            let mut word = |length| String::from_iter((0..length).map(|_| letters[below(letters.len())]));
            format!(
                "q{}7{}z{}9{}x{}",
                word(2),
                marks[at],
                word(7),
                marks[(at * 7 + 3) % marks.len()],
                word(4)
            )
        })
        .collect();
    let lines = filters.split(',').map(|filter| {
        format!("{{% for s in all %}}{{{{ s | {} }}}}\n{{% endfor %}}\n", filter.replace(';', ","))
    });
    let tasks =
        "- template: {src: t.j2, dest: '{{ w }}/f'}\n- fail: {msg: \"{{ lookup('template', 't.j2') }}\"}";
    let project = Project::with(&play("a", "", tasks));
    project.write("t.j2", lines.collect::<String>()).config("vault_password: {file: ../pw}");
    project.vault(&[("group_vars/all.json", &serde_json::json!({"all": secrets}).to_string())]);
    let outcome = project.playgate("plan").exits(1);
    let diff = outcome.list("changes")[0]["diff"].as_str().unwrap().to_owned();
    assert!(diff.matches("***").count() >= filters.split(',').count() * secrets.len(), "{diff}");
    for line in diff.lines().chain(outcome.log.lines().filter(|line| !line.contains("pg-test-"))) {
        let bare: String = line.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let leaks = |secret: &String| {
            let own: Vec<u8> = secret.to_lowercase().bytes().filter(u8::is_ascii_alphanumeric).collect();
            own.windows(5).any(|run| bare.contains(std::str::from_utf8(run).unwrap()))
        };
        assert_eq!(secrets.iter().find(|secret| leaks(secret)), None, "{line}");
    }
}

#[test]
fn a_hidden_diff_is_not_in_the_log_by_any_other_way() {
    let project = Project::empty();
    let sshd = Sshd::serving(&project, "one");
    let tasks = "
- {lineinfile: {path: '{{ fleet_state }}/{{ item }}', line: b}, loop: [f], register: edited}
- {debug: {msg: hi}, loop: '{{ edited.results }}'}
- {copy: {content: new, dest: '{{ fleet_state }}/g'}, register: copied}
- debug: {msg: '{{ copied | to_json }}'}";
    let callback = "import json\nfrom ansible.plugins.callback import CallbackBase\nclass CallbackModule(CallbackBase):\n \
                    CALLBACK_TYPE, CALLBACK_VERSION = 'stdout', 2.0\n def v2_runner_on_ok(self, result):\n  \
                    print('as JSON', json.dumps(result._result, default=str))\n";
    project.write("site.yml", play("all", "", tasks)).write("callback_plugins/dump.py", callback);
    project.config("ssh: {credentials: K, known_hosts: known_hosts}\nreport: {diffs: false}");
    for (name, value, sign) in
        [("ANSIBLE_VERBOSITY", "3", "Using module file"), ("ANSIBLE_STDOUT_CALLBACK", "dump", "as JSON")]
    {
        ["f", "g"].iter().for_each(|file| std::fs::write(sshd.state(file), "whole-file-content\n").unwrap());
        let outcome = project.playgate("apply").env("K_SSH_KEY", &sshd.key).env(name, value).exits(0);
        let shown = everything(outcome.says(sign));
        ["whole-file", &STANDARD.encode("whole-file-c")].iter().for_each(|content| lacks(&shown, content));
    }
}

#[test]
fn a_task_that_asks_for_its_diff_can_use_it() {
    let tasks = "- {block: [{copy: {content: new, dest: '{{ w }}/f'}, register: it}], diff: true}\n- assert: {that: it.diff.0.after == 'new'}";
    Project::with(&play("a", "", tasks)).playgate("apply").exits(0);
}

#[test]
fn ansibles_own_masking_neither_defeats_ours_nor_is_lost() {
    let tasks = "- lineinfile: {path: '{{ w }}/f', regexp: ^key, line: 'key {{ rotated }}'}\n- debug: {msg: '{{ rotated }} {{ from_env }}'}";
    let project = Project::with(&play("a", "", tasks));
    project
        .vault(&[("group_vars/all.yml", "rotated: planted-new\nshort: '1'\nstate: changed")])
        .write("../work/f", "key planted-old\n");
    project.config("vault_password: {file: ../pw}\nsecret_vars: {from_env: {env: OWN}}");
    let outcome =
        project.playgate("plan").env("OWN", "plan1ted1env").env("ANSIBLE_LOG_PATH", "../own.log").exits(0);
    assert_eq!(outcome.list("changes")[0]["diff"], "@@ -1,1 +1,1 @@\n-***\n+key ***");
    lacks(&everything(outcome.says("\"*** ***\"")), "planted");
    assert_eq!(project.read("../own.log").contains("planted-new"), ansible_version() < (2, 22));
}
