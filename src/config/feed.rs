//! One source of a playbook's `vars_from`.

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

/// An earlier playbook's name, or exactly one of `playbook`, `report` and `file`.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "FeedSchema")]
pub enum Feed {
    Playbook(String),
    Report(String),
    File(String),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum FeedSchema {
    Playbook(String),
    Fields(FeedFields),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FeedFields {
    /// An earlier playbook of the same run, for its outputs.
    playbook: Option<String>,
    /// A stored report.json, for its outputs.
    report: Option<String>,
    /// A JSON object, or the output of `tofu output -json`.
    file: Option<String>,
}

impl<'de> Deserialize<'de> for Feed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrFields;
        impl<'de> Visitor<'de> for NameOrFields {
            type Value = Feed;
            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a playbook's name, `{report: PATH}` or `{file: PATH}`")
            }
            fn visit_str<E: de::Error>(self, name: &str) -> Result<Feed, E> {
                Ok(Feed::Playbook(name.into()))
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Feed, A::Error> {
                let FeedFields { playbook, report, file } =
                    Deserialize::deserialize(MapAccessDeserializer::new(map))?;
                match (playbook, report, file) {
                    (Some(id), None, None) => Ok(Feed::Playbook(id)),
                    (None, Some(path), None) => Ok(Feed::Report(path)),
                    (None, None, Some(path)) => Ok(Feed::File(path)),
                    _ => Err(de::Error::custom("give exactly one of `playbook`, `report` and `file`")),
                }
            }
        }
        deserializer.deserialize_any(NameOrFields)
    }
}
