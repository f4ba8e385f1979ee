//! The manual's links lead somewhere, and it names every command and every key of the config.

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

#[test]
fn every_command_and_every_key_of_the_config_is_in_it() {
    let manual = String::from_iter(pages().into_iter().map(|(_, text)| text));
    let (project, schema) = (Project::empty(), std::fs::read(source("schemas/config.schema.json")).unwrap());
    let help = project.playgate("--help").exits(0).log;
    let commands =
        help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let schema: serde_json::Value = serde_json::from_slice(&schema).unwrap();
    let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    let keys = types
        .filter_map(|one| one["properties"].as_object())
        .flat_map(|keys| keys.keys().map(String::as_str));
    let is_named = |name: &str| {
        [format!("`{name}"), format!("{name}:"), format!(".{name}`")].iter().any(|form| manual.contains(form))
    };
    let names = Vec::from_iter(commands.chain(keys).filter(|name| *name != "help"));
    assert!(names.len() > 100);
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| !is_named(name))), [""; 0]);
}
