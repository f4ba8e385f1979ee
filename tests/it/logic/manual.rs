//! The manual's links lead somewhere, and it names every command, long flag and key of the config.

use std::collections::BTreeSet;

use crate::support::*;

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let readme = (source("README.md"), std::fs::read_to_string(source("README.md")).unwrap());
    tree(&source("docs"))
        .into_iter()
        .filter(|(path, _)| path.extension().unwrap() == "md")
        .chain([readme])
        .collect()
}

fn anchor(heading: &str) -> String {
    let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
    heading.trim_start_matches('#').trim().to_lowercase().replace(|c| !kept(c), "").replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut dead = Vec::new();
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let page = std::fs::read_to_string(&target).unwrap_or_default();
            let has_heading = page.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || !(wanted.is_empty() || has_heading) {
                dead.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(dead, [""; 0]);
}

/// The code spans and code blocks of the pages for users.
fn code() -> Vec<String> {
    let for_users = pages().into_iter().filter(|(path, _)| !path.ends_with("development.md"));
    for_users
        .flat_map(|(_, text)| Vec::from_iter(text.split('`').skip(1).step_by(2).map(String::from)))
        .collect()
}

/// `command` and every command below it, each with its long flags. `command` is empty for playgate itself.
fn commands(project: &Project, command: &str) -> Vec<(String, Vec<String>)> {
    let help = project.playgate(&format!("{command} --help")).exits(0).log;
    let flags = help
        .lines()
        .filter_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')).last())
        .map(|flag| flag.trim_end_matches('.').to_string())
        .filter(|flag| flag.starts_with("--") && flag != "--help");
    let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest);
    let names = listed.lines().map_while(|line| line.split_whitespace().next());
    let below = names
        .filter(|name| *name != "help")
        .flat_map(|name| commands(project, format!("{command} {name}").trim()));
    [(command.to_string(), flags.collect())].into_iter().chain(below).collect()
}

fn config_keys() -> Vec<String> {
    let schema = std::fs::read(source("schemas/config.schema.json")).unwrap();
    let schema: serde_json::Value = serde_json::from_slice(&schema).unwrap();
    let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    types.filter_map(|one| one["properties"].as_object()).flat_map(|keys| keys.keys().cloned()).collect()
}

fn names_command(code: &str, command: &str) -> bool {
    format!("{} ", code.trim_start_matches("playgate ")).starts_with(&format!("{command} "))
}

fn names_flag(code: &str, flag: &str) -> bool {
    code.split([' ', '\n', '[', ']']).any(|word| word == flag)
}

/// A key stands alone, in a path such as `ssh.user`, or before its colon in YAML.
fn names_key(code: &str, key: &str) -> bool {
    code.split('.').any(|part| part == key)
        || code.split([' ', '\n', '{']).any(|word| word.strip_suffix(':') == Some(key))
}

#[test]
fn every_command_and_every_key_of_the_config_is_in_it() {
    let (code, keys) = (code(), config_keys());
    let (commands, flags): (Vec<_>, Vec<_>) = commands(&Project::empty(), "").into_iter().unzip();
    let flags = Vec::from_iter(BTreeSet::from_iter(flags.concat()));
    // Too few would mean that the help or the schema was misread.
    assert!(commands.len() > 20 && flags.len() > 40 && keys.len() > 100);

    let missing = |names: &[String], is_named: fn(&str, &str) -> bool| {
        Vec::from_iter(names.iter().filter(|name| !code.iter().any(|code| is_named(code, name))).cloned())
    };
    let missing =
        [missing(&commands[1..], names_command), missing(&flags, names_flag), missing(&keys, names_key)];
    assert_eq!(missing.concat(), [""; 0]);
}

#[test]
fn a_longer_name_does_not_pass_for_a_shorter_one() {
    assert!(names_command("playgate run ID", "run") && !names_command("run_once", "run"));
    assert!(names_flag("bundle [--out DIR]", "--out") && !names_flag("bundle --output FILE", "--out"));
    assert!(names_key("ssh.user", "user") && names_key("ssh: {user: deploy}", "user"));
    assert!(!names_key("max_failed", "max") && !names_key("plan_user: deploy", "user"));
}
