//! Reads the YAML that users write, within stated limits, and says where it is wrong.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::{Error as YamlError, MessageFormatter, UserMessageFormatter};

use super::values::At;
use crate::text::suggestion;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
const MAX_PROBLEMS: usize = 20;

/// What can be read of the file, and every problem met on the way. Serde stops at the first, so
/// the entry at fault is blanked and the rest is read again.
pub fn salvage<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> (Option<T>, Vec<String>) {
    if bytes.len() > MAX_BYTES {
        return (None, vec![format!("{name} is larger than 1 MiB. Move bulky variables into `vars_files`.")]);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\n').position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return (None, vec![format!("{name}:{line}: this is not UTF-8. Save the file as UTF-8.")]);
    }
    // Text copied from a web page has them, and they cannot be seen.
    let misplaced = |line: &str| {
        let start = line.trim_start_matches(' ');
        start.starts_with('\u{a0}')
            || start
                .split_once(':')
                .is_some_and(|(key, rest)| !key.contains([' ', '#']) && rest.starts_with('\u{a0}'))
    };
    if let Some(line) = text.lines().position(misplaced) {
        return (
            None,
            vec![format!(
                "{name}:{}: this line has a no-break space where YAML needs a plain one. Retype it.",
                line + 1
            )],
        );
    }
    let (mut text, mut problems) = (as_ansible_reads_it(&text), Vec::new());
    while problems.len() < MAX_PROBLEMS {
        // A file with nothing but comments is null.
        let error = match parse::<Option<T>>(&text) {
            Ok(value) => return (Some(value.unwrap_or_default()), problems),
            Err(error) => error,
        };
        let local = matches!(
            error.original_error(),
            YamlError::SerdeUnknownField { .. }
                | YamlError::SerdeUnknownVariant { .. }
                | YamlError::InvalidScalar { .. }
                | YamlError::Message { .. }
        );
        // Any other error may come of the blanking itself.
        if local || problems.is_empty() {
            let place =
                error.location().map_or(String::new(), |at| format!(":{}:{}", at.line(), at.column()));
            problems.push(format!("{name}{place}: {}", explain(&error)));
        }
        match error.location().filter(|_| local).map(|at| without_entry(&text, at.line() as usize)) {
            Some(rest) if rest != text => text = rest,
            _ => break,
        }
    }
    (None, problems)
}

/// Quotes the words that are text to Ansible but not to our parser: `n`, or a commit like `12e345`.
fn as_ansible_reads_it(text: &str) -> String {
    let is_text = |word: &str| {
        let exponent = word.split_once(['e', 'E']).filter(|_| word.parse::<f64>().is_ok());
        let no_float =
            exponent.is_some_and(|(digits, power)| !digits.contains('.') || !power.starts_with(['+', '-']));
        no_float
            || ["y", "Y", "n", "N"].contains(&word)
            || (word.starts_with("0o") && word[2..].parse::<u64>().is_ok())
    };
    let (mut out, mut done) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let (Event::Scalar { value: word, style: ScalarStyle::Plain { .. }, tag: None, .. }, Some(at)) =
            (&event, span.byte_range())
            && is_text(word)
        {
            out += &format!("{}'{word}'", &text[done..at.start]);
            done = at.end;
        }
    }
    out + &text[done..]
}

/// For `deserialize_with`: a number or a boolean, which may be in quotes.
pub fn quotable<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let value = Value::deserialize(from)?;
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
    let bare = value.as_str().map(str::trim).filter(is_word).map_or_else(|| value.to_string(), Into::into);
    parse(&bare).map_err(|error| D::Error::custom(explain(&error)))
}

/// Like `quotable`, for a value that keeps its line.
pub fn quotable_at<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<At<T>>, D::Error> {
    let Some(At { value, line }) = Option::<At<Value>>::deserialize(from)? else { return Ok(None) };
    Ok(Some(At { value: quotable(value).map_err(D::Error::custom)?, line }))
}

/// Blanks a line and those indented under it, keeping the numbers of the others.
fn without_entry(text: &str, line: usize) -> String {
    let indent = |line: &str| line.find(|c: char| !c.is_whitespace()).unwrap_or(usize::MAX);
    let mut lines: Vec<&str> = text.split('\n').collect();
    if let Some([first, rest @ ..]) = lines.get_mut(line.saturating_sub(1)..) {
        let depth = indent(std::mem::take(first));
        rest.iter_mut().take_while(|line| indent(line) > depth).for_each(|line| *line = "");
    }
    lines.join("\n")
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Box<YamlError>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, enforce_alias_anchor_ratio: false },
        // As in Ansible, `0644` is octal.
        legacy_octal_numbers: true,
        // The lines around a mistake may hold a secret input.
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}

fn explain(error: &YamlError) -> String {
    match error.original_error() {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            format!("unknown key `{field}`. {}", suggestion(field, expected))
        }
        YamlError::SerdeMissingField { field, .. } => format!("`{field}` is missing here. Add it."),
        // The value is not repeated: it may be a secret, put where its source belongs.
        YamlError::SerdeInvalidType { expected, .. } => {
            format!("this is the wrong kind of value. Write {expected}.")
        }
        YamlError::InvalidScalar { ty, .. } if ty.starts_with('u') => {
            let most = match *ty {
                "u8" => " up to 255",
                "u16" => " up to 65535",
                _ => "",
            };
            format!("this must be a whole number{most}. Write it in digits, as in `2`.")
        }
        YamlError::InvalidScalar { ty: "boolean" | "bool", .. } => "this must be `true` or `false`.".into(),
        // `quotable` has explained it already.
        YamlError::Message { msg, .. } if msg.ends_with('.') => msg.to_string(),
        _ if error.budget_breach().is_some() => {
            format!("nested deeper than {MAX_DEPTH} levels, or its aliases expand too far. Flatten it.")
        }
        other => {
            let text = UserMessageFormatter.format_message(other);
            let text = text.trim_end_matches('.');
            let next = if text.contains(". ") { "" } else { " Correct the YAML there." };
            format!("{text}.{next}")
        }
    }
}
