//! Targets, outputs, and playbooks that feed one another.

use serde_json::json;

use crate::support::*;

const LOCAL: &str =
    "vars: {ansible_connection: local, ansible_python_interpreter: '{{ ansible_playbook_python }}'}";

fn stats(hosts: &str, data: &str, keywords: &str) -> String {
    play(hosts, "", &format!("- {{set_stats: {{data: {data}}}, {keywords}}}"))
}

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
fn infrastructure_configuration_and_application_chain() {
    let project = Project::with(&play(
        "all",
        "",
        "- debug: {msg: 'got {{ address }} {{ db_password }} {{ fixed | default(0) }}'}",
    ));
    let outputs = "- set_stats: {data: {address: !unsafe '{{ 6 * 7 }}', db_password: planted-value}}";
    project.write(
        "infra.yml",
        play(
            "localhost",
            "",
            &format!("- copy: {{content: '[\"new\", \"newer\"] ', dest: made.json}}\n{outputs}"),
        ),
    );
    let playbooks = "playbooks:\n  infra: {path: infra.yml, converge: true}\n  \
                     site: {path: site.yml, converge: true, vars_from: infra, targets_from: {file: made.json}}\n  \
                     later: {path: site.yml, groups: web, vars_from: [{report: stored.json}, {file: tofu.json}]}";
    project.config(&format!("{LOCAL}\n{playbooks}"));
    let plan = project
        .playgate("plan")
        .exits(0)
        .says("unknown until apply, because `made.json` does not exist yet")
        .file("report.json");
    let apply = project.playgate("apply").exits(0);
    apply.hosts("localhost=changed | new=ok newer=ok").says("got {{ 6 * 7 }} *** 0").never_says("planted");
    let applied = apply.file("report.json");
    project.playgate("apply site").exits(2).says("`infra`, which is not part of this run");
    project.playgate("apply --limit new").exits(1).says("`infra`, which did not run");

    let entry = |value, sensitive| json!({"sensitive": sensitive, "type": "string", "value": value});
    project.write(
        "tofu.json",
        json!({"db_password": entry("x", false), "fixed": {"sensitive": true, "type": "number", "value": 8412739912u64}}).to_string(),
    );
    project.playgate("run later").exits(2).says("`stored.json` does not exist yet");
    project.write("stored.json", plan).playgate("run later").exits(1).says("is that of a plan");
    project.write("stored.json", applied).playgate("run later").exits(0).says("got {{ 6 * 7 }} x ***");
    project
        .write("tofu.json", r#"{"ansible_host": "elsewhere"}"#)
        .playgate("run later")
        .exits(2)
        .says("`ansible_host` is refused");

    project.write("site.yml", play("all", "", "- {fail: {}, when: inventory_hostname == 'new'}"));
    project.playgate("apply").exits(1).says("playgate apply infra site --limit localhost,new\n");
    project.site("vars_from: out.json").playgate("plan").exits(2).says("A file is `{file: PATH}`");
}

#[test]
fn the_report_that_an_earlier_job_left_in_the_output_folder_can_be_read() {
    let project = Project::with(&stats("a", "{x: handed-on}", ""));
    project.write("app.yml", play("a", "", "- debug: {var: x}"));
    let app = "app: {path: app.yml, vars_from: {report: playgate-out/report.json}}";
    project.config(&format!("playbooks:\n  site: {{path: site.yml, converge: true}}\n  {app}"));
    project.playgate("plan").exits(0);
    project.playgate("apply --reviewed playgate-out/report.json").exits(0);
    project.playgate("run app").exits(0).says("handed-on");
    project.playgate("run app").exits(1).says("is that of `app` itself");
}

#[test]
fn a_rerun_keeps_a_playbook_whose_hosts_were_never_known() {
    let project = Project::with(&play("'{{ target }}'", "", HELLO));
    project.write("infra.yml", play("localhost", "", "- fail: {}"));
    let site = "site: {path: site.yml, converge: true, vars_from: infra}";
    project.config(&format!("playbooks:\n  infra: {{path: infra.yml, converge: true}}\n  {site}"));
    project.playgate("apply").exits(1).says("playgate apply infra site\n");
}
