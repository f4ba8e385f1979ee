//! A runbook's inputs: declared, typed, and checked before anything starts.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::{At, Scalar, Variable};
use super::yaml::quotable;
use crate::error::{Error, Result};
use crate::text::{names, suggestion};

pub type Inputs = IndexMap<Variable, At<Option<Input>>>;

#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an input's settings, such as `{required: true}`")]
pub struct Input {
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(deserialize_with = "quotable")]
    pub required: bool,
    #[schemars(with = "Option<Scalar>")]
    pub default: Option<String>,
    #[schemars(with = "Vec<Scalar>")]
    pub choices: Vec<String>,
    /// Mask the value everywhere.
    #[serde(deserialize_with = "quotable")]
    pub secret: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    #[serde(alias = "str")]
    String,
    #[serde(alias = "int")]
    Integer,
    #[serde(alias = "float")]
    Number,
    #[serde(alias = "bool")]
    Boolean,
}

/// An input with its value.
#[derive(Debug, Clone)]
pub struct Given {
    pub name: String,
    pub text: String,
    pub value: Value,
    pub secret: bool,
}

impl Input {
    /// On failure, what the text should have been.
    pub fn parse(&self, text: &str) -> std::result::Result<Value, String> {
        let value = self.kind.parse(text)?;
        if self.choices.is_empty()
            || self.choices.iter().any(|choice| self.kind.parse(choice).as_ref() == Ok(&value))
        {
            return Ok(value);
        }
        Err(format!("one of {}", names(&self.choices)))
    }
}

impl Kind {
    fn parse(self, text: &str) -> std::result::Result<Value, &'static str> {
        let word = text.trim().to_lowercase();
        match self {
            Self::String => Ok(text.into()),
            Self::Integer => word.parse::<i64>().ok().map(Into::into).ok_or("a whole number"),
            Self::Number => word.parse().ok().map(Value::Number).ok_or("a number such as `1.5`"),
            Self::Boolean => match word.as_str() {
                "true" | "yes" | "on" | "1" => Ok(true.into()),
                "false" | "no" | "off" | "0" => Ok(false.into()),
                _ => Err("`true` or `false`"),
            },
        }
    }
}

pub fn variable_for(input: &str) -> String {
    format!("PLAYGATE_INPUT_{}", input.to_uppercase())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Person,
    Payload,
}

/// Checks `supplied` against the declarations and reports every problem at once.
pub fn resolve(
    id: &str,
    declared: &Inputs,
    supplied: &IndexMap<String, String>,
    source: Source,
) -> Result<Vec<Given>> {
    let mut problems = Vec::new();
    for name in supplied.keys().filter(|name| !declared.keys().any(|known| known.0 == **name)) {
        let next = match declared.is_empty() {
            true => "Declare it under the playbook's `inputs:`.".into(),
            false => suggestion(name, declared.keys()),
        };
        problems.push(format!("`{id}` has no input `{name}`. {next}"));
    }
    let mut given = Vec::new();
    for (name, input) in declared {
        let (name, input) = (&name.0, input.value.clone().unwrap_or_default());
        // A form's empty field arrives as an empty text.
        let typed = supplied.get(name).filter(|text| !text.trim().is_empty());
        match typed.or(input.default.as_ref()).map(|text| (text, input.parse(text))) {
            Some((text, Ok(value))) => {
                given.push(Given { name: name.clone(), text: text.clone(), value, secret: input.secret });
            }
            Some((text, Err(wanted))) => {
                let got = if input.secret { String::new() } else { format!(", not `{text}`") };
                problems.push(format!("input `{name}` of `{id}` must be {wanted}{got}."));
            }
            None if input.required && source == Source::Payload => {
                problems.push(format!("`{id}` needs the input `{name}`. Put it in the payload."));
            }
            None if input.required => {
                let variable = variable_for(name);
                problems.push(format!(
                    "`{id}` needs the input `{name}`. Pass `-e {name}=…` or set `{variable}`."
                ));
            }
            None => {}
        }
    }
    if problems.is_empty() { Ok(given) } else { Err(Error::usage(problems.join("\n"))) }
}
