//! The small value types of `playgate.yml`. Each checks itself, so that errors have a position.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

use super::shared::Shared;

/// A value and the line that it was written on; 0 for a default.
#[derive(Debug, Clone, Default, JsonSchema)]
#[schemars(transparent, inline, description = "")]
pub struct At<T> {
    pub value: T,
    #[schemars(skip)]
    pub line: u64,
}

impl<T> Deref for At<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line(), value: spanned.value })
    }
}

/// A list, which may be written as its only item.
#[derive(Debug, Clone)]
pub struct List<T = String>(pub Shared<Vec<T>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new().into())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl List {
    /// For tags and groups, which Ansible users also write as `web,db`.
    pub fn words(&self) -> Vec<String> {
        let words = self.iter().flat_map(|item| item.split(',')).map(str::trim);
        words.filter(|word| !word.is_empty()).map(Into::into).collect()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list or one item of it (quote a word such as `yes` or a number)")
            }
            fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(OneOrMany(PhantomData)).map(|items| Self(items.into()))
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn inline_schema() -> bool {
        true
    }
    fn schema_name() -> Cow<'static, str> {
        format!("List of {}", T::schema_name()).into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
    }
}

/// Any YAML scalar, for the schema of values that are read as they are spelled.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub enum Scalar {
    Text(String),
    Number(f64),
    Boolean(bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanPolicy {
    /// A failed task fails the plan.
    Block,
    /// A failed task only warns. An unreachable host or a syntax error still fails the plan.
    Warn,
    /// Leave it out of plans.
    Skip,
}

/// A time such as `90s`, `30m` or `1h30m`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Duration(pub std::time::Duration);

impl TryFrom<String> for Duration {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let span = text.trim().to_lowercase().parse::<jiff::SignedDuration>().ok();
        (span.and_then(|span| std::time::Duration::try_from(span).ok()))
            .filter(|time| !time.is_zero() && time.as_secs() <= 30 * 24 * 3600)
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a time up to 720h. Give it a unit, as in `90s`, `30m` or `1h30m`")
            })
    }
}

/// A number of hosts, or a percentage of those targeted, such as `"10%"`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "Scalar")]
pub enum Allowance {
    Hosts(usize),
    Percent(f64),
    /// Where two gates meet, and the fleet's size decides which is the stricter.
    Both(usize, f64),
}

impl Allowance {
    pub fn allows(self, hosts: usize, total: usize) -> bool {
        match self {
            Self::Hosts(most) => hosts <= most,
            Self::Percent(most) => hosts as f64 * 100.0 <= most * total as f64,
            Self::Both(count, share) => {
                Self::Hosts(count).allows(hosts, total) && Self::Percent(share).allows(hosts, total)
            }
        }
    }

    /// The allowance that keeps within both.
    pub fn and(self, other: Self) -> Self {
        let parts = |one| match one {
            Self::Hosts(count) => (Some(count), None),
            Self::Percent(share) => (None, Some(share)),
            Self::Both(count, share) => (Some(count), Some(share)),
        };
        let ((own_count, own_share), (count, share)) = (parts(self), parts(other));
        match (own_count.into_iter().chain(count).min(), own_share.into_iter().chain(share).reduce(f64::min))
        {
            (Some(count @ 1..), Some(share)) => Self::Both(count, share),
            (None, Some(share)) => Self::Percent(share),
            (count, _) => Self::Hosts(count.unwrap_or(0)),
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hosts(most) => write!(f, "{most}"),
            Self::Percent(most) => write!(f, "{most}%"),
            Self::Both(count, share) => write!(f, "{count} and {share}%"),
        }
    }
}

impl TryFrom<String> for Allowance {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|n| (0.0..=100.0).contains(n)).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Hosts),
        }
        .ok_or_else(|| {
            format!("`{text}` is neither a number of hosts nor a percentage. Write it as `2` or `\"10%\"`")
        })
    }
}

/// A pattern in which `*` stands for any text, `/` included, and `?` for one character.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern(globset::GlobMatcher);

impl Pattern {
    pub fn text(&self) -> &str {
        self.0.glob().glob()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// A pattern that does not start at the root matches at any depth.
    pub fn matches_path(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(at, _)| self.matches(&path[at + 1..]))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let glob = globset::Glob::new(&text)
            .map_err(|cause| format!("{cause}. Put `\\` before a literal bracket"))?;
        Ok(Self(glob.compile_matcher()))
    }
}

/// A name that is safe in a file name, a job name and a comment marker.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Id(pub String);

impl std::borrow::Borrow<str> for Id {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Id {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Id {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let safe = text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if safe && text.starts_with(char::is_alphanumeric) && text.len() <= 100 {
            return Ok(Self(text));
        }
        Err(format!(
            "`{text}` cannot be a name. Start with a letter or digit, and go on with those, `-`, `_` or `.`"
        ))
    }
}

/// The name of an Ansible variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Variable(pub String);

impl AsRef<str> for Variable {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Variable {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with("playgate_") {
            return Err(format!("`{text}`: names that begin with `playgate_` are reserved. Choose another"));
        }
        if is_identifier(&text) {
            return Ok(Self(text));
        }
        Err(format!(
            "`{text}` cannot be an Ansible variable. Use letters, digits and `_`, and no digit first"
        ))
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The name of an environment variable.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct EnvName(pub String);

impl TryFrom<String> for EnvName {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim_start_matches('$').trim_matches(['{', '}']);
        is_identifier(name)
            .then(|| Self(name.into()))
            .ok_or("this must be the name of a variable, not its value")
    }
}

/// A container image, such as `registry.example.com/ee:2.19`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Image(pub String);

impl TryFrom<String> for Image {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
        if plain && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains("//") {
            return Ok(Self(text));
        }
        Err(format!("`{text}` is no image. Write it out, as in `registry.example.com/ee:2.19`"))
    }
}

/// The prefix of the variables that hold a key: `FLEET` means `FLEET_SSH_KEY`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Prefix(pub String);

impl TryFrom<String> for Prefix {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let prefix = text.trim().to_uppercase().replace('-', "_");
        // The text is not repeated: it may be the key itself, pasted in the wrong place.
        is_identifier(&prefix)
            .then_some(Self(prefix))
            .ok_or("this must be a name such as `FLEET`, for `FLEET_SSH_KEY`")
    }
}

/// Where a secret comes from: exactly one of `env`, `file` and `age`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "SecretFields")]
#[schemars(with = "SecretFields")]
pub struct Secret {
    pub from: SecretFrom,
    pub id: Option<Id>,
}

#[derive(Debug, Clone)]
pub enum SecretFrom {
    Env(String),
    File(String),
    /// `file: $NAME`: the file that a variable names.
    FileIn(String),
    Age {
        file: String,
        identity: String,
    },
}

pub const AGE_KEY: &str = "PLAYGATE_AGE_KEY";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`{env: NAME}`, `{file: PATH}` or `{age: PATH}`")]
struct SecretFields {
    /// The environment variable that holds it.
    env: Option<String>,
    /// The file that holds it, or `$NAME` for the file that a variable names.
    file: Option<String>,
    /// The age file that holds it.
    age: Option<String>,
    /// With `age`: the variable that holds the identity. Default: `PLAYGATE_AGE_KEY`.
    identity: Option<String>,
    /// In `vault_password`: the vault ID.
    id: Option<Id>,
}

impl TryFrom<SecretFields> for Secret {
    type Error = &'static str;
    fn try_from(fields: SecretFields) -> Result<Self, Self::Error> {
        let name = |text: &str| EnvName::try_from(text.to_owned()).map(|name| name.0);
        let from = match (fields.env, fields.file, fields.age, fields.identity) {
            (Some(env), None, None, None) => SecretFrom::Env(name(&env)?),
            (None, Some(file), None, None) if file.starts_with('$') => SecretFrom::FileIn(name(&file)?),
            (None, Some(file), None, None) => SecretFrom::File(file),
            (None, None, Some(file), identity) => {
                SecretFrom::Age { file, identity: name(identity.as_deref().unwrap_or(AGE_KEY))? }
            }
            _ => return Err("give exactly one of `env`, `file` and `age`; `identity` goes with `age`"),
        };
        Ok(Self { from, id: fields.id })
    }
}

impl Secret {
    pub fn file_mut(&mut self) -> Option<&mut String> {
        match &mut self.from {
            SecretFrom::File(file) | SecretFrom::Age { file, .. } => Some(file),
            SecretFrom::Env(_) | SecretFrom::FileIn(_) => None,
        }
    }

    pub fn plain_file(&self) -> Option<&str> {
        if let SecretFrom::File(file) = &self.from { Some(file) } else { None }
    }

    /// The variable without which the secret cannot be read.
    pub fn variable(&self) -> Option<&str> {
        match &self.from {
            SecretFrom::Env(name) | SecretFrom::FileIn(name) | SecretFrom::Age { identity: name, .. } => {
                Some(name)
            }
            SecretFrom::File(_) => None,
        }
    }
}
