//! Reads the YAML that users write, within stated limits, and says where it is wrong.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error as YamlError, UserMessageFormatter};

use crate::words::suggestion;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 32;
const MAX_PROBLEMS: usize = 20;

/// What can be read of the file, and every problem met on the way. Serde stops at the first, so
/// the entry at fault is blanked and the rest is read again.
pub fn salvage<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> (Option<T>, Vec<String>) {
    if bytes.len() > MAX_BYTES {
        return (None, vec![format!("{name} is larger than 1 MiB. Move bulky variables into `vars_files`.")]);
    }
    let (mut bytes, mut problems) = (bytes.to_vec(), Vec::new());
    while problems.len() < MAX_PROBLEMS {
        let error = match parse::<T>(&bytes) {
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
        match error.location().filter(|_| local).map(|at| without_entry(&bytes, at.line() as usize)) {
            Some(rest) if rest != bytes => bytes = rest,
            _ => break,
        }
    }
    (None, problems)
}

/// Blanks a line and those indented under it, keeping the numbers of the others.
fn without_entry(bytes: &[u8], line: usize) -> Vec<u8> {
    let indent = |line: &[u8]| line.iter().position(|byte| !byte.is_ascii_whitespace()).unwrap_or(usize::MAX);
    let mut lines: Vec<&[u8]> = bytes.split(|&byte| byte == b'\n').collect();
    if let Some([first, rest @ ..]) = lines.get_mut(line.saturating_sub(1)..) {
        let depth = indent(std::mem::take(first));
        rest.iter_mut().take_while(|line| indent(line) > depth).for_each(|line| *line = b"");
    }
    lines.join(&b'\n')
}

/// `None` for a file with nothing in it but comments.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>, Box<YamlError>> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, enforce_alias_anchor_ratio: false },
        // Variables mean what they would in an Ansible file, which is YAML 1.1.
        legacy_octal_numbers: true,
        // The lines around a mistake may hold a secret input.
        with_snippet: false,
    };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(Box::new)
}

fn explain(error: &YamlError) -> String {
    match error.original_error() {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            format!("unknown key `{field}`. {}", suggestion(field, expected))
        }
        YamlError::SerdeMissingField { field, .. } => format!("`{field}` is missing here. Add it."),
        _ if error.budget_breach().is_some() => {
            format!("nested deeper than {MAX_DEPTH} levels, or its aliases expand too far. Flatten it.")
        }
        other => {
            let text = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, other);
            let text = text.trim_end_matches('.');
            let next = if text.contains(". ") { "" } else { " Correct the YAML there." };
            format!("{text}.{next}")
        }
    }
}
