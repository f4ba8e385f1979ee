//! The values inside a secret, each of which a playbook may take out and show alone.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::regex;

const MAX_PARSED: usize = 256 * 1024;

/// `name=value`, as on a host's line in an INI inventory. The first group that took part is the value.
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^|[\s;&?])[\w.-]+=(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(\S+))"#));
/// `name = the rest of the line`, as in `[group:vars]`, TOML and `.env` files.
static SETTING: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:export )?[\w.-]+\s*=\s*(\S.*)"));
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^/\s:@]*:([^/\s]+)@"));
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[[:alpha:]_][[:word:]]*"));

pub enum Parts {
    /// It is a map or a list, whose keys are no secret.
    OfData(Vec<String>),
    OfText(Vec<String>),
}

pub fn of(secret: &str) -> Parts {
    let structured =
        secret.len() <= MAX_PARSED && (secret.contains(": ") || secret.starts_with(['{', '[', '-']));
    let parsed = || serde_json::from_str(secret).ok().or_else(|| serde_saphyr::from_str(secret).ok());
    match structured.then(parsed).flatten() {
        Some(data @ (Value::Object(_) | Value::Array(_))) => Parts::OfData(leaves(&data)),
        _ => Parts::OfText(secret.lines().flat_map(in_line).chain(alone(secret)).collect()),
    }
}

fn leaves(data: &Value) -> Vec<String> {
    match data {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        _ => Vec::new(),
    }
}

fn in_line(line: &str) -> Vec<String> {
    let groups = [&PAIR, &SETTING, &URL_PASSWORD].into_iter().flat_map(|shape| shape.captures_iter(line));
    let values = groups.filter_map(|found| found.iter().skip(1).flatten().next());
    // Ansible reads a value as a shell and then as Python would, and either drops backslashes.
    let spellings = |value: &str| {
        let bare = value.trim().trim_matches(['"', '\'']);
        [value.to_owned(), bare.to_owned(), bare.replace('\\', "")]
    };
    values.flat_map(|value| spellings(value.as_str())).collect()
}

/// What a secret of one word turns into when Ansible reads it as a number or as a template.
fn alone(secret: &str) -> Vec<String> {
    if secret.contains(char::is_whitespace) {
        return Vec::new();
    }
    let numbers = match secret.parse::<i128>() {
        Ok(whole) => Some(whole.to_string()),
        Err(_) => {
            secret.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number.to_string())
        }
    };
    // Jinja's errors quote the names that it finds after an opening brace.
    let tag = ["{{", "{%"].iter().filter_map(|opening| secret.find(opening)).min();
    let names =
        tag.into_iter().flat_map(|at| NAME.find_iter(&secret[at..])).map(|name| name.as_str().to_owned());
    names.chain(numbers).collect()
}
