//! Values that come from outside the repository: payloads, outputs and labels. They stay data.

use serde_json::{Map, Value, json};

use super::values::is_identifier;

pub type Variables = Map<String, Value>;

/// Prefixes of the variables that steer Ansible, Mitogen or playgate, which no stranger or host may set.
const RESERVED: [&str; 3] = ["ansible_", "mitogen_", "playgate_"];
/// Ansible's own variables that lack its prefix. `inventory_hostname` would even choose where ssh goes.
const MAGIC: &str = "group_names groups hostvars inventory_dir inventory_file inventory_hostname inventory_hostname_short \
                     lookup omit play_hosts playbook_dir q query role_name role_names role_path vars";

/// A string as it is, and anything else as compact JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Every string and number in the value, with the keys that lead there.
pub fn leaves(value: &Value) -> Vec<(Vec<&str>, String)> {
    fn under<'a>((key, item): (&'a String, &'a Value)) -> impl Iterator<Item = (Vec<&'a str>, String)> {
        leaves(item).into_iter().map(move |(keys, text)| ([vec![key.as_str()], keys].concat(), text))
    }
    match value {
        Value::String(_) | Value::Number(_) => vec![(Vec::new(), text(value))],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.iter().flat_map(under).collect(),
        _ => Vec::new(),
    }
}

/// The value with every string marked so that Ansible never reads it as Jinja. A key cannot be marked.
pub fn literal(value: &Value) -> Result<Value, String> {
    let field = |(key, item): (&String, &Value)| {
        if ["{{", "{%", "{#", "#jinja2", "__ansible"].iter().any(|mark| key.contains(mark)) {
            return Err(format!("Ansible would evaluate the key `{key}`. Rename it."));
        }
        Ok((key.clone(), literal(item)?))
    };
    Ok(match value {
        Value::String(_) => json!({"__ansible_unsafe": value}),
        Value::Array(items) => items.iter().map(literal).collect::<Result<_, _>>()?,
        Value::Object(fields) => fields.iter().map(field).collect::<Result<Variables, _>>()?.into(),
        other => other.clone(),
    })
}

/// The keys that can be variables, and the names of those that cannot.
pub fn variables(all: Variables) -> Result<(Variables, Vec<String>), String> {
    let reserved = |name: &&String| RESERVED.iter().any(|start| name.to_lowercase().starts_with(start));
    if let Some(name) = all.keys().find(reserved) {
        return Err(format!(
            "the key `{name}` is refused, like all that begin with `ansible_`, `mitogen_` or `playgate_`. Rename it."
        ));
    }
    let (usable, others): (Variables, Variables) = all
        .into_iter()
        .partition(|(name, _)| is_identifier(name) && !MAGIC.split(' ').any(|own| own == name));
    literal(&usable.clone().into())?;
    Ok((usable, others.into_iter().map(|(name, _)| name).collect()))
}

/// Of one entry of `tofu output -json` or `terraform output -json`: its value, and whether it is sensitive.
pub fn tofu_output(entry: &Value) -> Option<(&Value, bool)> {
    entry.get("type")?;
    entry.get("value").zip(entry["sensitive"].as_bool())
}
