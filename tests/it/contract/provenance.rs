//! Secrets that only their source, their name or their file gives away.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const PUBLIC_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOm3iZ7pT0vW8yq1xkP2c9XbN4uH6sLd5fRgJ0aKeQwV ops";

/// All that a run has published.
fn published(outcome: &Outcome) -> String {
    String::from_iter(tree(&outcome.out).into_iter().map(|(_, text)| text)) + &outcome.log
}

fn close(path: std::path::PathBuf, mode: u32) {
    std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// Each secret holds `planted`, and stands where no shape gives it away.
#[test]
fn a_value_is_secret_by_where_it_comes_from_and_ordinary_ones_stay_readable() {
    let variables = r#"
generated: "{{ lookup('password', '../generated') }}"
of_env: "{{ lookup('env', 'DB_PASS') }} {{ lookup('env', 'OPAQUE') }}"
of_file: "{{ lookup('file', playbook_dir ~ '/../outside') }} {{ lookup('file', 'closed') }}"
of_pipe: "{{ lookup('pipe', 'echo plant$(echo ed)-pipe') }}"
of_store: "{{ lookup('hashi_vault', 'db').value }}"
a_password: planted by name
accounts: [{name: reporting, passwords: ["{{ 'planted' }}-listed"], api_key: "{{ 'planted' }}-nested"}]
pin: "739"
ordinary: "{{ lookup('file', 'id.pub') }}|{{ lookup('env', 'REGION') }}|{{ lookup('pipe', 'echo 1.24.3') }}"
proxy_pass: http://upstream
"#;
    let template = r#""u" "{{ generated }}"
"u" "{{ of_env }}"
"u" "{{ of_file }}"
"u" "{{ of_pipe }}"
"u" "{{ of_store }}"
"u" "{{ hostvars.b.b_token }}"
"u" "{{ a_password }}"
"u" "md5{{ (a_password ~ 'u') | hash('md5') }}"
"{{ accounts[0].name }}" "{{ accounts[0].passwords | first }}" "{{ accounts | map(attribute='api_key') | first }}"
"u" "{{ hidden }}" "{{ asked.stdout }}" "{{ read.content | b64decode | trim }}" "{{ db_token.stdout }}"
code {{ pin }}x
{{ ordinary }} {{ proxy_pass }}
{{ lookup('file', 'app.conf') }}
"#;
    let tasks = "
- {set_fact: {hidden: \"{{ 'planted' }} fact\"}, no_log: true}
- {shell: echo plant$(echo ed) output, register: asked, no_log: true, check_mode: false}
- {slurp: {src: '{{ w }}/own'}, register: read}
- {command: cat ../answer, register: db_token, check_mode: false}
- template: {src: t.j2, dest: '{{ w }}/t'}
- {copy: {content: \"{{ item }}\\n\", dest: '{{ w }}/loop'}, with_lines: echo plant$(echo ed)-loop, loop_control: {label: one}}
- copy: {content: \"port 739\\n\", dest: '{{ w }}/other'}";
    let project = Project::with(&play("a", "", tasks));
    let store = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n    def run(self, terms, variables=None):\n        return [{'value': 'planted in a store'}]\n";
    project
        .write("group_vars/all.yml", variables)
        .write("host_vars/b.yml", "b_token: planted-of-another-host")
        .write("t.j2", template)
        .write("lookup_plugins/hashi_vault.py", store)
        .write("../generated", "planted-generated\n")
        .write("../answer", "planted in an answer\n")
        .write("../outside", "planted-outside\n")
        .write("closed", "planted and closed\n")
        .write("id.pub", PUBLIC_KEY)
        .write("app.conf", "workers = 4\nlog_level = info\n");
    close(project.dir.join("closed"), 0o600);
    close(project.write("../work/own", "planted on the host\n").work("own"), 0o600);
    for command in ["plan", "apply"] {
        let run = project.playgate(command).env("DB_PASS", "planted-env").env("OPAQUE", "x7Planted9Qz");
        let outcome = run.env("REGION", "eu-west-1").exits(0);
        lacks(&published(&outcome).to_lowercase(), "planted");
        let ordinary =
            format!("+{PUBLIC_KEY}|eu-west-1|1.24.3 http://upstream\n+workers = 4\n+log_level = info");
        for shown in [&*ordinary, "+\"reporting\" \"***", "+\"u\" \"md5***", "+port 739"] {
            has(&outcome.comment(), shown);
        }
        lacks(&outcome.comment(), "739x");
    }
    has(&project.read("../work/t"), "planted-pipe");
}

#[test]
fn no_line_that_only_the_host_has_leaves_a_file_that_others_cannot_read() {
    let tasks = "
- lineinfile: {path: '{{ fleet_state }}/closed', regexp: ^mail, line: mail new}
- replace: {path: '{{ fleet_state }}/replaced', regexp: ^old, replace: new}
- blockinfile: {path: '{{ fleet_state }}/folder/open', block: in a block}
- lineinfile: {path: '{{ fleet_state }}/link', line: through a link}
- copy: {content: \"kept\\nwhole\\n\", dest: '{{ fleet_state }}/copied', mode: '0644'}
- lineinfile: {path: '{{ fleet_state }}/opened', line: opened, mode: '0644'}
- lineinfile: {path: '{{ fleet_state }}/open', regexp: ^port, line: port 81}";
    let (project, sshd) = served(Project::empty());
    project.write("site.yml", play("one", "", tasks));
    std::fs::create_dir(sshd.state("folder")).unwrap();
    std::os::unix::fs::symlink("folder/target", sshd.state("link")).unwrap();
    let files = [
        ("closed", "relay planted\nmail planted\n", 0o600),
        ("replaced", "old planted\n", 0o640),
        ("folder/open", "planted\n", 0o644),
        ("folder/target", "planted\n", 0o644),
        ("copied", "kept\nplanted\n", 0o600),
        ("opened", "planted\n", 0o600),
        ("open", "context\nport 80\n", 0o644),
    ];
    for (name, text, mode) in files {
        std::fs::write(sshd.state(name), text).unwrap();
        close(sshd.state(name), mode);
    }
    close(sshd.state("folder"), 0o700);
    for command in ["plan", "apply --reviewed playgate-out/report.json"] {
        let outcome = project.playgate(command).env("K_SSH_KEY", &sshd.key).exits(0);
        lacks(&published(&outcome), "planted");
        for shown in ["-***\n+mail new", "+in a block", " kept\n-***\n+whole", " context\n-port 80\n+port 81"]
        {
            has(&outcome.comment(), shown);
        }
        assert_eq!(outcome.log.contains("as planned"), command != "plan");
    }
}

#[test]
fn the_secrets_of_earlier_commits_are_secrets_too() {
    let accounts = "{% for name, word in accounts.items() %}\"{{ name }}\" \"{{ word }}\"\n{% endfor %}\nport {{ port }}\n";
    let tasks = "- template: {src: t.j2, dest: '{{ w }}/t'}\n- {command: 'ansible a -i hosts.ini -m ping', check_mode: false}";
    let project = Project::with(&play("a", "", tasks));
    project
        .config("vault_password: {file: ../pw}")
        .write("t.j2", accounts)
        .write("host_vars/a.yml", "port: 81");
    let base = project.vault(&[("group_vars/all.yml", "accounts: {gone: planted-gone}")]).commit();
    project
        .vault(&[("group_vars/all.yml", "accounts: {}")])
        .write("../work/t", "\"gone\" \"planted-gone\"\nport 80\n");
    let is_masked = |run: Run| {
        let outcome = run.exits(0);
        lacks(&published(&outcome), "planted");
        outcome
    };
    has(&is_masked(project.playgate("plan")).comment(), "-\"gone\" \"***\"\n-port 80");

    // Ansible can no longer open the base's vault, so any old line may hold one of its secrets.
    output(project.write("../new", "new-pw").tool("ansible-vault").args([
        "rekey",
        "--vault-password-file=../pw",
        "--new-vault-password-file=../new",
        "group_vars/all.yml",
    ]));
    let head = project.write("../pw", "new-pw").commit();
    let request = Kind::Gitlab.request().commit(&head, 1).base(&base);
    is_masked(project.playgate("ci").ci(&request))
        .says("cannot open an earlier version of `group_vars/all.yml`");
}
