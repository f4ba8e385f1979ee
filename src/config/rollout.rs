//! A playbook's `rollout`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{At, Duration, Scalar};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "rollout settings such as `waves:`")]
pub struct Rollout {
    /// Hosts that they leave over form a last wave.
    pub waves: Vec<Share>,
    /// The most hosts in one batch of a wave: a count, or a percentage of all.
    pub max_unavailable: Option<Share>,
    /// Between two waves.
    pub pause: Option<Duration>,
    /// A playbook that must pass on each batch.
    pub check: Option<At<String>>,
}

/// A count or a percentage of the hosts, counted from the start of the rollout, or a group.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "Scalar")]
pub enum Share {
    Hosts(usize),
    Percent(f64),
    Group(String),
}

impl TryFrom<String> for Share {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let word = text.trim();
        match word.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|n| *n > 0.0 && *n <= 100.0).map(Self::Percent),
            None if word.is_empty() || word.parse::<f64>().is_ok() => {
                word.parse().ok().filter(|n| *n > 0).map(Self::Hosts)
            }
            None => Some(Self::Group(word.into())),
        }
        .ok_or_else(|| format!("`{text}` is no share of the hosts. Write it as `2`, `\"25%\"` or a group"))
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Hosts(n) => write!(f, "{n}"),
            Self::Percent(n) => write!(f, "{n}%"),
            Self::Group(name) => f.write_str(name),
        }
    }
}
