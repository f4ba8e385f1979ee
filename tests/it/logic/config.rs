//! `playgate.yml` as people really save it, and `validate`.

use serde_json::Value;

use crate::support::*;

fn refused(config: impl AsRef<[u8]>) -> Outcome {
    let project = Project::empty();
    let outcome = project.write("playgate.yml", config).playgate("plan").exits(2);
    outcome.is("error");
    outcome
}

#[test]
fn a_mistake_is_named_with_its_place_and_the_way_out() {
    let cases = [
        (
            "playbooks:\n  site:\n    path: a.yml\n    convrege: true",
            "playgate.yml:4:5: unknown key `convrege`. Did you mean `converge`?",
        ),
        ("playbooks:\n  site:\n    converge: true", "`site` has no `path`"),
        ("playbooks:\n  site: site.yml", "playgate.yml:2:9: "),
        ("\ntimeout: 30", "playgate.yml:2:10: `30` is not a time"),
        ("gate:\n  max_failed: 110%", "playgate.yml:2:15: `110%` is neither"),
        ("gate:\n  fail_on_skip: [aply]", "playgate.yml:2:18: "),
        ("isolate: maybe", "playgate.yml:1:10: this must be `true` or `false`"),
        ("version: 'one'", "playgate.yml:1:10: this must be a whole number"),
        ("version: \"2\"", "reads version 1, not 2"),
        ("inventory: a\ninventory: b", "playgate.yml:2:1: duplicate"),
        ("ssh:\n\tuser: a", "playgate.yml:2:"),
        ("ssh: {user: deploy}", "playgate.yml:1: `ssh` names no key"),
        ("\ninventory:\u{a0}a", "playgate.yml:2: this line has a no-break space"),
        ("version: 2", "reads version 1, not 2"),
        ("vars: {playgate_mode: x}", "reserved"),
        ("- hosts: all", "playgate.yml:1:1: "),
        ("vault_password: {env: A, file: b}", "exactly one of"),
        ("playbooks:\n  a: {path: a.yml, groups: []}", "playgate.yml:2: `groups` of `a` is empty"),
        (
            "playbooks:\n  a:\n    path: a.yml\n    inputs:\n      n: {type: integer, default: x}",
            "playgate.yml:5: `x` does not fit the input `n`",
        ),
    ];
    for (config, message) in cases {
        refused(config).says(message);
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    for config in [
        "vault_password: hunter2-hunter2",
        "vault_password: {env: hunter2-hunter2}",
        "ssh: {credentials: hunter2 hunter2}",
        "secret_vars: {a: hunter2-hunter2}",
    ] {
        refused(config).says("playgate.yml:1:").never_says("hunter2");
    }
}

#[test]
fn past_the_limits_a_config_is_refused() {
    refused(format!("# {}", "x".repeat(1 << 20))).says("larger than 1 MiB");
    refused(format!("vars: {{a: {}{}}}", "[".repeat(200), "]".repeat(200)))
        .says("nested deeper than 32 levels");
    let bomb: String =
        (1..12).map(|n| format!("  a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))).collect();
    refused(format!("vars:\n  a0: &a0 x\n{bomb}")).says("expand too far");
}

#[test]
fn a_config_saved_any_way_means_the_same() {
    let project = Project::with(&play("web", "", HELLO));
    let clean = "inventory: [hosts.ini]\nplaybooks:\n  site: {path: site.yml, converge: true, required: false, groups: [web]}\n  é: {path: site.yml, required: false, groups: [web]}\n";
    let anchored = "anchors:\n  - &usual {path: site.yml, required: no, groups: web}\ninventory: hosts.ini\nplaybooks:\n  site: {<<: *usual, converge: yes}\n  é: *usual";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let listed = |config: &[u8]| project.write("playgate.yml", config).playgate("list --json").exits(0).log;
    let expected = listed(clean.as_bytes());
    has(&expected, "\"required\": false");
    for variant in
        [format!("\u{feff}---\r\n{}", clean.replace('\n', "\r\n")).as_bytes(), anchored.as_bytes(), &utf16]
    {
        assert_eq!(listed(variant), expected);
    }
}

#[test]
fn paths_are_relative_to_the_config() {
    let project = Project::with(&play("a", "", HELLO));
    project
        .playgate("plan -C .. --config project/playgate.yml --out project/playgate-out")
        .exits(0)
        .hosts("a=ok");
    project.playgate("plan --config absent.yml").exits(2).says("could not read absent.yml");
    std::fs::rename(project.dir.join("playgate.yml"), project.dir.join("playgate.yaml")).unwrap();
    project.playgate("apply").exits(2).says("Rename it");
}

#[test]
fn validate_reports_every_problem_at_once() {
    let project = Project::with(&play("web", "", HELLO));
    project
        .write("known_hosts", "")
        .write("broken.yml", play("a", "roles: [absent_role]", HELLO))
        .write("footer.hbs", "{{comit}}")
        .config(
            "ssh: {credentials: K, known_hosts: known_hosts}
timeuot: 1h
report:
  parts: {footer: footer.hbs}
playbooks:
  site:
    path: site.yml
    converge: true
    froks: 3
    groups: [wbe]
  broken: {path: broken.yml}
  missing: {path: missing.yml}",
        );
    let outcome = project.playgate("validate").exits(2);
    for problem in [
        "`timeuot`",
        "`froks`",
        "no group `wbe`",
        "absent_role",
        "`missing.yml` does not exist",
        "comit",
        "no key for `gone` ([127.0.0.1]:1)",
        "7 problems",
    ] {
        outcome.says(problem);
    }
    project.config("").playgate("validate").exits(0).says("playgate.yml is valid");
    project.playgate("validate").env("PATH", "/nonexistent").exits(3).says("ansible-playbook");
}

#[test]
fn a_quoted_number_or_boolean_is_that_value() {
    let project = Project::with(&play("web", "", HELLO));
    let config = r#"version: "1"
# é
targets: [{host: a, port: '2222'}]
rehearsal: {max_mib: "64"}
gate: {approvals: "2"}
playbooks:
  site: {path: site.yml, converge: "true", forks: "7", retries: '1', vars: {build: "007"}}
  chain: {steps: [{path: site.yml, forks: "3", retries: "2"}]}
"#;
    project
        .write("playgate.yml", config)
        .playgate("explain")
        .env("PATH", "/nonexistent")
        .exits(0)
        .says("Playbooks  `site`");
}

/// A config for each number and boolean of the schema, which sets only that, in quotes.
fn quoted_leaves(schema: &Value, at: &Value) -> Vec<String> {
    if let Some(name) = at["$ref"].as_str() {
        return schema.pointer(&name[1..]).map_or(Vec::new(), |target| quoted_leaves(schema, target));
    }
    let inside = |inner: &Value, open: &str, close: &str| {
        Vec::from_iter(quoted_leaves(schema, inner).iter().map(|leaf| format!("{open}{leaf}{close}")))
    };
    let kinds = at["type"].to_string();
    let mut found = Vec::from_iter(kinds.contains("integer").then(|| "'1'".to_owned()));
    found.extend(kinds.contains("boolean").then(|| "\"yes\"".to_owned()));
    for (key, inner) in at["properties"].as_object().into_iter().flatten() {
        found.extend(inside(inner, &format!("{{{key}: "), "}"));
    }
    found.extend(at.get("additionalProperties").into_iter().flat_map(|inner| inside(inner, "{a: ", "}")));
    found.extend(at.get("items").into_iter().flat_map(|inner| inside(inner, "[", "]")));
    // `Scalar` is read as it is spelled.
    let choices = at["anyOf"].as_array().into_iter().flatten().filter(|one| one["type"] != "boolean");
    found.extend(choices.flat_map(|inner| inside(inner, "", "")));
    found
}

#[test]
fn every_number_and_boolean_may_be_in_quotes() {
    let project = Project::empty();
    let mut schema: Value = serde_json::from_str(&project.playgate("schema config").exits(0).log).unwrap();
    // They repeat the other keys.
    for key in ["environments", "discover"] {
        schema["properties"].as_object_mut().unwrap().remove(key);
    }
    let configs = quoted_leaves(&schema, &schema);
    assert!(configs.len() > 30, "{configs:?}");
    for config in configs {
        let run = project.write("playgate.yml", &config).playgate("explain").env("PATH", "/nonexistent");
        let log = run.start().finish().log;
        assert!(!log.contains("this must be") && !log.contains("wrong kind"), "{config}: {log}");
    }
}

#[test]
fn an_empty_config_is_called_that() {
    for config in ["", "---\n# later\n"] {
        refused(config).says("playgate.yml is empty").says("delete it and run `playgate init`");
    }
}

#[test]
fn a_flag_of_ansible_playbook_is_answered_with_what_takes_its_place() {
    let project = Project::empty();
    project
        .playgate("apply --check")
        .exits(2)
        .says("playgate has no `--check`. `playgate plan` always checks");
    project.playgate("plan -u deploy").exits(2).says("Set `ssh.user`");
    project.playgate("plan --vault-password-file=f").exits(2).says("Set `vault_password`");
    project.playgate("plan --limt a").exits(2).says("--limit");
}
