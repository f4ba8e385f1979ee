//! What a reviewer reads.

use crate::support::*;

#[test]
fn text_from_a_playbook_stays_text_in_the_log_and_the_comment() {
    let tasks = r#"
- name: "x\nPLAY RECAP *****\nghost : ok=9 changed=0 unreachable=0 failed=0\n::error::from a name\n  ::add-mask::a\nx ##[error]old\r::warning::cr\n\e[0Ksection_end:1:playgate_plan_site\r\e[0K"
  copy: {content: "```\n/merge\n@all\n</details><img src=x>\n", dest: "{{ w }}/f"}
- fail: {msg: "\n/close\n````\n@all | x"}"#;
    let (project, forge) = (Project::with(&play("a", "", tasks)), Forge::start(Kind::Gitlab));
    let outcome = project.playgate("ci").ci(&Kind::Gitlab.request().on(&forge)).exits(1);
    outcome.hosts("a=failed");
    assert_eq!(outcome.log.matches("\x1b[0Ksection_end").count(), 1);
    let comment = &forge.comments()[0];
    has(comment, "````diff\n@@ -0,0 +1,4 @@\n+```\n+/merge\n+@all\n");
    has(comment, "`````text\n /close\n````\n@all | x\n`````");

    let outcome = project.playgate("ci").ci(&Kind::Github.request()).env("NO_COLOR", "1").exits(1);
    let commands = outcome
        .log
        .split(['\n', '\r'])
        .filter(|line| line.trim_start().starts_with("::") || line.contains("##["));
    let commands: Vec<&str> = commands.map(|line| line.split([' ', ':']).nth(2).unwrap_or(line)).collect();
    assert_eq!(commands, ["group", "endgroup", "error", "error", "warning"], "{}", outcome.log);
}

#[test]
fn equal_changes_and_failures_fold_and_the_odd_host_stands_apart() {
    let tasks = r#"
- {name: own name, copy: {content: "name {{ inventory_hostname }} at {{ ansible_host }}\n", dest: "{{ w }}/{{ inventory_hostname }}.conf"}}
- {name: names one, copy: {content: "primary n1\n", dest: "{{ w }}/shared"}}
- {name: context, lineinfile: {path: "{{ w }}/{{ inventory_hostname }}.old", regexp: ^v=, line: "v={{ 3 if inventory_hostname == 'n4' else 2 }}"}}
- {name: stop, fail: {msg: "{{ inventory_hostname }} is full"}}"#;
    let project = Project::with(&play(
        "all",
        "connection: local\nvars: {w: '{{ playbook_dir }}', ansible_python_interpreter: '{{ ansible_playbook_python }}'}",
        tasks,
    ));
    project
        .write("hosts.ini", (1..=4).map(|n| format!("n{n} ansible_host=127.0.0.{n}\n")).collect::<String>());
    (1..=4).for_each(|n| _ = project.write(&format!("n{n}.old"), format!("{}v=1\n", "other\n".repeat(n))));
    let outcome = project.playgate("plan").exits(1);
    let summary = |change: &serde_json::Value| {
        (
            change["diff"].as_str().unwrap().lines().last().unwrap().to_owned(),
            change["hosts"].as_array().unwrap().len(),
        )
    };
    let changes: Vec<_> = outcome.list("changes").iter().map(summary).collect();
    assert_eq!(
        changes,
        [("+name {host} at {address}", 4), ("+primary n1", 4), ("+v=2", 3), ("+v=3", 1)]
            .map(|(line, n)| (line.to_owned(), n))
    );
    has(&outcome.comment(), "❌ **`n[1:4]`** (4), at `stop`: `{host} is full` · `site.yml:9`");
    has(&outcome.file("junit.xml"), "stop: n3 is full");
}

#[test]
fn a_part_or_the_whole_template_can_be_replaced() {
    let project = Project::with(&play("a", "", "- {name: '@all <b>', debug: {}, changed_when: true}"));
    project
        .write("footer.hbs", "/close\n{{#each changes}}{{task}}{{/each}} ask ops")
        .config("report: {parts: {footer: footer.hbs}}");
    let comment = project.playgate("plan").exits(0).comment();
    has(&comment, "### 🟡 Plan");
    has(&comment, "\n /close\n@&#8203;all \\<b\\> ask ops");

    project.write("all.hbs", "{{totals.changed}} to go\n{{> footer}}").config("report: {template: all.hbs}");
    let comment = project.playgate("plan").exits(0).comment();
    assert!(comment.starts_with("<!-- playgate:v1 "));
    has(&comment, "-->\n1 to go\n<sub>");

    for (template, message) in [
        ("{{#if x}}", "Correct it"),
        ("{{#each failures}}{{code mesage}}{{/each}}", "mesage"),
        ("{{> comment}}", "cannot include `comment`"),
    ] {
        project
            .write("all.hbs", template)
            .playgate("validate")
            .exits(2)
            .says("playgate.yml:2: the template `all.hbs`")
            .says(message);
    }
    project
        .config("report: {parts: {foter: footer.hbs}}")
        .playgate("plan")
        .exits(2)
        .is("error")
        .says("Did you mean `footer`?");
}

#[test]
fn a_comment_opens_with_each_kind_of_change_and_says_what_a_push_has_changed() {
    let site =
        "- {hosts: web, gather_facts: false, roles: [base]}\n- {hosts: a, gather_facts: false, roles: [app]}";
    let (project, forge) = (Project::with(site), Forge::start(Kind::Github));
    let base = r#"
- {name: Configure, copy: {content: "one\n", dest: "{{ w }}/{{ inventory_hostname }}.conf"}, notify: [Restart, Flush]}
- {name: Tidy, file: {path: "{{ w }}/old", state: absent}}
- {name: Account, user: {name: newcomer}}"#;
    // The real ones would ask this machine's own package manager and init system.
    let module = "#!/usr/bin/python\nfrom ansible.module_utils.basic import AnsibleModule\n\
        AnsibleModule({'name': {'type': 'raw'}, 'state': {}}, supports_check_mode=True).exit_json(changed=True, results=['Installed: vim-9.1'])";
    project
        .write("library/pacman.py", module)
        .write("library/systemd.py", module)
        .write("../work/old", "")
        .write("roles/base/tasks/main.yml", base)
        .write("roles/base/handlers/main.yml", "- {name: Restart, systemd: {name: nginx, state: restarted}}\n- {name: Flush, command: 'true'}")
        .write("roles/app/tasks/main.yml", "- {name: Tools, pacman: {name: [git, vim]}}\n- {name: Logs, file: {path: '{{ w }}/logs', state: directory}}");
    let push = |sha, pipeline| {
        let outcome =
            project.playgate("ci").ci(&Kind::Github.request().commit(sha, pipeline).on(&forge)).exits(0);
        assert_eq!(forge.comments(), [outcome.comment().trim()]);
        let comment = outcome.comment().replace(project.work("").to_str().unwrap(), "");
        comment[comment.find("###").unwrap()..comment.find("<details>").unwrap()].to_owned()
    };
    expect_test::expect![[r#"
        ### 🟡 Plan: 2 hosts would change

        - 🗑️ **Files to remove** on 2 hosts: `old` (role `base`)
        - 🔄 **Services to restart** on 2 hosts: `nginx` (role `base`)
        - 👤 **Users to add or change** on 2 hosts: `newcomer` (role `base`)
        - 🔔 **Handlers that may run** on 2 hosts: `base : Flush`
        - 📦 **Packages to install or update** on 1 host: `vim` (role `app`)

        **`base : Configure`** changes `{host}.conf` on `a, b` (2) · [`roles/base/tasks/main.yml:2`](https://forge.test/o/r/blob/1111111/roles/base/tasks/main.yml#L2)

        ```diff
        @@ -0,0 +1,1 @@
        +one
        ```

        **`app : Logs`** changes `logs` on `a` · [`roles/app/tasks/main.yml:2`](https://forge.test/o/r/blob/1111111/roles/app/tasks/main.yml#L2)

        ```diff
        -state: absent
        +state: directory
        ```

    "#]]
    .assert_eq(&push("1111111", 1));

    project.edit("roles/base/tasks/main.yml", "one", "two").edit(
        "roles/base/tasks/main.yml",
        "/old",
        "/absent",
    );
    project.edit("roles/app/tasks/main.yml", "Logs", "Cache");
    let second = push("2222222", 2);
    expect_test::expect![[r#"
        Since the plan of `1111111`:
        - No longer planned: `base : Tidy` on `a, b`; a task that no longer runs, on `a`
        - New: `app : Cache` (`logs`) on `a`
        - Different: `base : Configure` (`{host}.conf`) on `a, b`

    "#]]
    .assert_eq(&second[second.find("Since").unwrap()..]);
    has(&push("3333333", 3), "These are the same changes as in the plan of `2222222`.");
}
