//! Hosts given as a list, in the config or in a JSON file, and the inventory that they amount to.

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::data;
use super::values::Scalar;
use super::yaml::quotable;
use crate::text::suggestion;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a target, such as `{host: 10.0.0.5, user: deploy}`")]
pub struct Target {
    /// A DNS name or an address.
    pub host: String,
    /// Its name in the inventory. Default: `host`, with the port where targets share one.
    pub name: Option<String>,
    pub user: Option<String>,
    #[serde(default, deserialize_with = "quotable")]
    #[schemars(!default)]
    pub port: Option<std::num::NonZeroU16>,
    /// Each becomes a group: `region: eu-1` is `region_eu_1`.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Scalar>")]
    pub labels: IndexMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`{file: PATH, key: NAME}`")]
pub struct TargetsFrom {
    /// JSON, such as the output of `tofu output -json`.
    pub file: String,
    /// Where in it the targets are; dots lead further down. Default: the whole file.
    pub key: Option<String>,
}

/// From a list of targets or addresses, or a map of them by name. Unknown fields are ignored,
/// since such a file is written for other readers too.
pub fn from_json(document: &Value, key: Option<&str>) -> Result<Vec<Target>, String> {
    let mut found = document;
    let dotted =
        key.into_iter().flat_map(|key| key.splitn(if document[key].is_null() { 32 } else { 1 }, '.'));
    for part in dotted {
        let known = || found.as_object().into_iter().flat_map(Map::keys);
        found = found
            .get(part)
            .ok_or_else(|| format!("it has no key `{part}`. {}", suggestion(part, known())))?;
        found = data::tofu_output(found).map_or(found, |(value, _)| value);
    }
    let entries: Vec<(Option<&String>, &Value)> = match found {
        Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Value::Object(fields) if fields.values().any(|value| data::tofu_output(value).is_some()) => {
            return Err(format!("it holds outputs. Name one with `key`. {}", suggestion("", fields.keys())));
        }
        Value::Object(fields) if !fields.contains_key("host") => {
            fields.iter().map(|(name, item)| (Some(name), item)).collect()
        }
        one => vec![(None, one)],
    };
    let numbered = entries.into_iter().enumerate();
    numbered
        .map(|(at, (name, item))| target(name, item).map_err(|why| format!("target {} {why}", at + 1)))
        .collect()
}

fn target(name: Option<&String>, item: &Value) -> Result<Target, String> {
    let text = |value: &Value| (!value.is_null()).then(|| data::text(value));
    let host = item.as_str().or(item["host"].as_str()).ok_or("has no `host`. Give each one.")?;
    let port = text(&item["port"]).map(|port| port.parse()).transpose();
    let labels = match &item["labels"] {
        Value::Object(labels) => {
            labels.iter().filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
        }
        Value::Null => IndexMap::new(),
        _ => return Err("has `labels` that are no map. Write them as `{\"role\": \"web\"}`.".into()),
    };
    Ok(Target {
        host: host.into(),
        name: text(&item["name"]).or(name.cloned()),
        user: text(&item["user"]),
        port: port.map_err(|_| "has a `port` that is no number from 1 to 65535. Correct it.")?,
        labels,
    })
}

/// The targets as an inventory, in the form that Ansible's `yaml` plugin reads.
pub fn inventory(targets: &[Target]) -> Result<Value, String> {
    let plain = |text: &str, others: &str| {
        !text.is_empty()
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_alphanumeric() || others.contains(c))
    };
    let mut sharing: HashMap<&str, usize> = HashMap::new();
    targets.iter().for_each(|target| *sharing.entry(&target.host).or_default() += 1);
    let (mut hosts, mut groups, mut origins) = (Map::new(), json!({}), HashMap::new());
    for Target { host, name, user, port, labels } in targets {
        if !plain(host, "-._:") || (host.contains(':') && host.parse::<std::net::Ipv6Addr>().is_err()) {
            return Err(format!(
                "`{host}` is no host name or address. Give `user` and `port` their own keys."
            ));
        }
        let name = name.clone().unwrap_or_else(|| match port.filter(|_| sharing[host.as_str()] > 1) {
            Some(port) => format!("{}_{port}", host.replace(':', "-")),
            None => host.replace(':', "-"),
        });
        if !plain(&name, "-._") || user.as_ref().is_some_and(|user| !plain(user, "-._@")) {
            return Err(format!(
                "the `name` or `user` of `{host}` is not a plain word. Use letters, digits, `-`, `_` and `.`."
            ));
        }
        let mut variables = json!({"ansible_host": host, "playgate_labels": data::literal(&json!(labels))?});
        user.iter().for_each(|user| variables["ansible_user"] = json!(user));
        port.iter().for_each(|port| variables["ansible_port"] = json!(port));
        if hosts.insert(name.clone(), variables).is_some() {
            return Err(format!("two targets are called `{name}`. Remove one, or give each its own `name`."));
        }
        for (label, value) in labels {
            let group = format!("{label}_{value}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let group =
                if group.starts_with(|c: char| c.is_ascii_digit()) { format!("_{group}") } else { group };
            let (other, its) = *origins.entry(group.clone()).or_insert((label, value));
            if (other, its) != (label, value) {
                return Err(format!(
                    "the labels `{other}: {its}` and `{label}: {value}` would both be the group `{group}`. Rename one."
                ));
            }
            groups[&group]["hosts"][&name] = Value::Null;
        }
    }
    Ok(json!({"all": {"hosts": hosts, "children": groups}}))
}
