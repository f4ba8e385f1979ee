//! Values that playgate hands to Ansible, or takes from it, stay data.

use crate::support::*;
use serde_json::json;

#[test]
fn targets_become_hosts_and_their_labels_groups_and_data() {
    let project = Project::with(&play(
        "region_eu_1",
        "",
        "- debug: {msg: '{{ ansible_user }}:{{ ansible_port }} {{ playgate_labels.note }}'}",
    ));
    let config = |hosts: &str| project.write("playgate.yml", format!("{LOCAL}\n{hosts}"));
    config(
        "targets:\n- {host: 192.0.2.1, user: deploy, port: 2222, labels: {region: eu-1, note: '{{ 6 * 7 }}', n: 1.10}}\n- {host: other.test}",
    );
    project.write("ansible.cfg", "[inventory]\nenable_plugins = ini");
    project.playgate("plan").exits(0).hosts("192.0.2.1=ok").says("deploy:2222 {{ 6 * 7 }}");
    project.playgate("list").exits(0).says("n_1_10");

    for (hosts, refusal) in [
        ("targets: [{host: '-oProxyCommand=x'}]", "playgate.yml:2: `-oProxyCommand=x` is no host name"),
        ("targets: [{host: 'a:22'}]", "Give `user` and `port` their own keys"),
        ("targets: [{host: a, user: '{{ x }}'}]", "not a plain word"),
        ("targets: [{host: a}, {host: a}]", "two targets are called `a`"),
        (
            "targets: [{host: a, labels: {r: x-1}}, {host: b, labels: {r: x_1}}]",
            "would both be the group `r_x_1`",
        ),
        ("targets: []\ninventory: hosts.ini", "Keep one"),
        ("targets_from: {file: out.json}", "it holds outputs. Name one with `key`"),
        ("targets_from: {file: out.json, key: host}", "it has no key `host`. Did you mean `hosts`?"),
        ("targets_from: {file: out.json, key: hosts}", "target 2 has no `host`"),
    ] {
        project.write(
            "out.json",
            json!({"hosts": {"sensitive": false, "type": [], "value": ["a", {"ip": "b"}]}}).to_string(),
        );
        config(hosts).playgate("plan").exits(2).says(refusal);
    }
}

#[test]
fn outputs_are_published_within_limits_and_secret_ones_withheld() {
    let once = "{url: 'https://a.test/?x=1', ports: [80, 443], cert: \"one\\ntwo\", status: mine, db_password: hunter2hunter2, dsn: 'db://{{ s }}/x', login: 'me:hunter2hunter2', \
                run: '{{ [playgate_mode, playgate_environment, playgate_commit, playgate_version] | join(\"|\") }}', id: '{{ playgate_run_id }}'}";
    let plays = [
        stats("web", once, "run_once: true"),
        stats("web", "{dir: /srv}", ""),
        stats("a", "{quiet: ['{{ item }}']}", "no_log: true, loop: [hush-hush, hush-again]"),
        stats("a", "{cloud_credentials: {region: eu-west-1}, region: eu-west-1}", ""),
        play("a", "", "- debug: {msg: 'later hush-hush'}"),
    ];
    let project = Project::with(&plays.concat());
    project.config("secret_vars: {s: {env: S}}\nenvironments: {live: {}}");
    let outcome = project.playgate("plan").env("S", "planted-value").ci(&Kind::Github.request()).exits(0);
    let (report, dotenv, step) =
        (outcome.report(), outcome.file("outputs.env"), project.read("../GITHUB_OUTPUT"));
    assert_eq!(report["outputs"]["ports"], json!([80, 443]));
    assert_eq!(report["outputs"]["run"], "plan|live|aaaaaaa1|aaaaaaa");
    assert_eq!(report["outputs"]["id"], report["run"]["id"]);
    assert_eq!(
        report["withheld_outputs"],
        json!(["quiet", "cloud_credentials", "db_password", "dsn", "login"])
    );
    assert_eq!(report["outputs"]["region"], "eu-west-1");
    has(&dotenv, "PLAYGATE_OUTPUT_PORTS=[80,443]\n");
    has(&dotenv, "PLAYGATE_OUTPUT_URL=https://a.test/?x=1\n");
    outcome
        .says("and so lacks `cert`")
        .says("the output `dir` is one value for each host")
        .never_says("output `url` is one");
    has(&step, "\nurl=https://a.test/?x=1\n");
    has(&step, "\none\ntwo\n");
    lacks(&step, "status=mine");
    for text in tree(&outcome.out).iter().map(|(_, content)| content).chain([&step, &outcome.log]) {
        ["planted", "hunter2", "hush"].iter().for_each(|secret| lacks(text, secret));
    }

    let many: Vec<String> =
        (10..40).map(|n| format!("v{n}: {}", "x".repeat(if n == 10 { 6000 } else { 1 }))).collect();
    project.write("site.yml", stats("a", &format!("{{{}}}", many.join(", ")), "")).config("");
    let dotenv = project.playgate("plan").exits(0).file("outputs.env");
    assert_eq!(
        (dotenv.lines().count(), dotenv.contains("_V10="), dotenv.contains("_V11=")),
        (20, false, true)
    );
}

#[test]
fn variables_mean_what_they_would_in_an_ansible_file() {
    let values = "[yes, No, off, 'yes', y, n, N, 0644, '0644', 0x1f, 1_000, 1e3, 1.10, 1.2.3, 08, ~, '', {deep: [y, on]}]";
    let project = Project::with(&play(
        "a",
        &format!("vars: {{theirs: {values}}}"),
        "- assert: {that: ours | to_json == theirs | to_json, fail_msg: '{{ ours }} is not {{ theirs }}'}",
    ));
    project.config(&format!("vars: {{ours: {values}}}")).playgate("plan").exits(0);
}

#[test]
fn an_event_runs_its_playbooks_in_order_with_its_payload_as_data() {
    let project = Project::copy_of("examples/events");
    let trigger =
        |line: &str| project.playgate(&format!("trigger {line}")).env("MONITORING_TOKEN", "planted-token");
    let payload = json!({
        "server": "{{ 6 * 7 }}", "address": "192.0.2.1", "labels": {"rack": "{{ lookup('pipe', 'id') }}", "api_token": "planted-2"}, "x-id": 1,
        "secrets": {"db": {"new": "planted-3"}}, "pin": {"token": 9988776655u64}, "inventory_hostname": "elsewhere"
    });
    project.write(
        "playbooks/register-dns.yml",
        project.read("playbooks/register-dns.yml")
            + "    - debug: {msg: '{{ secrets.db.new }} {{ pin.token }}'}\n",
    );
    project.write("odd.json", format!("\u{feff}{payload}"));
    let outcome = trigger("serverRegistered --payload odd.json").exits(0);
    outcome
        .hosts("localhost=changed | localhost=changed")
        .says("Event `serverRegistered`")
        .says("`x-id`, `inventory_hostname` cannot be a variable's name");
    assert_eq!(project.read("state/zone"), "{{ 6 * 7 }} A 192.0.2.1\n");
    has(&project.read("state/monitoring"), "rack={{ lookup('pipe', 'id') }} token=planted-token");
    assert_eq!(outcome.report()["run"]["inputs"]["address"], "192.0.2.1");
    tree(&outcome.out)
        .iter()
        .for_each(|(_, content)| ["planted", "998877"].iter().for_each(|secret| lacks(content, secret)));
    assert!(!project.dir.join("state/journal").exists(), "an event fired the hooks of an apply");

    let refusals = [
        (r#"{"ansible_python_interpreter": "x"}"#, "`ansible_python_interpreter` is refused"),
        (r#"{"playgate_mode": "plan"}"#, "`playgate_mode` is refused"),
        (r#"{"a": [{"{{ 1 }}": 1}]}"#, "would evaluate the key"),
        (r#"{"a": {"__ansible_vault": "x"}}"#, "would evaluate the key"),
        (r#"{"server": "a", "address": "b", "monitoring_token": "mine"}"#, "is a secret variable"),
        (r#"{"server": "a"}"#, "needs the input `address`. Put it in the payload"),
        ("[1]", "no JSON object"),
        ("{\n\"a\": 1,}", "is not JSON: trailing comma at line 2"),
    ];
    for (payload, refusal) in refusals {
        project.write("bad.json", payload);
        trigger("serverRegistered --payload bad.json").exits(2).is("error").says(refusal);
    }
    trigger("serverRemoved").exits(2).says("The known events are: `serverRegistered`.");
    trigger("after_apply").exits(2).says("only an apply fires");
    trigger("serverRegistered").ci(&Kind::Gitlab.request()).exits(3).says("may only plan");
}
