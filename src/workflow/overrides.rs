//! `-e`, `-i` and `--start-at-task`, read as `ansible-playbook` reads them.

use std::path::Path;

use serde_json::Value;

use super::invocation::read_bounded;
use crate::ansible::ExtraVars;
use crate::cli::Overrides;
use crate::config::data::Variables;
use crate::config::values::{At, List, Variable};
use crate::error::{Error, Result};
use crate::text::command_line;

/// The overrides as the report shows them. A variable's value may be a secret, so only its name is there.
pub fn described(overrides: &Overrides) -> Vec<String> {
    let variables = overrides.extra_vars.iter().map(|typed| match inline(typed) {
        _ if typed.starts_with('@') => typed.clone(),
        Ok(variables) => Vec::from_iter(variables.keys().map(|name| format!("{name}=…"))).join(" "),
        Err(_) => "…".into(),
    });
    let flag = |name: &str, value: &String| command_line(&[name.into(), value.clone()]);
    (variables.map(|names| format!("-e {names}")))
        .chain(overrides.selection.inventory.iter().map(|source| flag("-i", source)))
        .chain(overrides.selection.start_at_task.iter().map(|task| flag("--start-at-task", task)))
        .collect()
}

/// The sources of `-i`, made absolute, since Ansible runs in the config's folder and not in `cwd`.
pub fn inventory(overrides: &Overrides, cwd: &Path) -> Result<Option<At<List>>> {
    let source = |typed: &String| match cwd.join(typed) {
        path if path.exists() && !typed.is_empty() => Ok(path.to_string_lossy().into()),
        _ if typed.contains(',') => Ok(typed.clone()),
        _ => Err(Error::usage(format!(
            "`-i {typed}`: there is no such file or folder. For a list of hosts, end it with a comma."
        ))),
    };
    let sources = overrides.selection.inventory.iter().map(source).collect::<Result<Vec<_>>>()?;
    Ok((!sources.is_empty()).then_some(At { value: List(sources.into()), line: 0 }))
}

pub fn extra_vars(overrides: &Overrides, cwd: &Path) -> Result<Vec<ExtraVars>> {
    let one = |typed: &String| {
        let Some(name) = typed.strip_prefix('@') else {
            return Ok(ExtraVars { file: None, values: inline(typed)? });
        };
        let bytes = read_bounded(&cwd.join(name))
            .map_err(|cause| Error::usage(format!("`-e @{name}`: {cause}. Check the path.")))?;
        // Ansible reads the file itself, and says what is wrong with it. This reading only finds its secrets.
        let values = serde_saphyr::from_slice(&bytes).unwrap_or_default();
        Ok(ExtraVars { file: Some(cwd.join(name)), values })
    };
    overrides.extra_vars.iter().map(one).collect()
}

/// Parses one `-e`. No error repeats the text, which may be a secret.
fn inline(typed: &str) -> Result<Variables> {
    let unreadable = || {
        Error::usage(
            "`-e` takes `name=value`, a YAML or JSON mapping, or `@file`. Quote a value that has blanks, as in `-e \"note='two words'\"`.",
        )
    };
    let variables: Variables = if typed.trim_start().starts_with('{') {
        crate::config::yaml::salvage("-e", typed.as_bytes()).0.ok_or_else(unreadable)?
    } else {
        let pair = |word: &str| {
            let (name, value) = word.split_once('=')?;
            let bare =
                ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            Some((name.to_owned(), Value::from(bare.unwrap_or(value))))
        };
        words(typed).and_then(|words| words.into_iter().map(pair).collect()).ok_or_else(unreadable)?
    };
    if variables.is_empty() || variables.keys().any(|name| !crate::config::values::is_identifier(name)) {
        return Err(unreadable());
    }
    let reserved = variables.keys().find_map(|name| Variable::try_from(name.clone()).err());
    reserved.map_or(Ok(variables), |why| Err(Error::usage(format!("`-e`: {why}."))))
}

/// Splits at the blanks outside quotes and Jinja's braces. `None` if a quote is left open.
fn words(text: &str) -> Option<Vec<&str>> {
    let (mut quote, mut depth) = (None, 0usize);
    let divides = |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        c.is_whitespace() && quote.is_none() && depth == 0
    };
    let words = text.split(divides).filter(|word| !word.is_empty()).collect();
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn extra_variables_are_read_as_ansible_reads_them() {
        let read = |typed| inline(typed).ok().map(Value::from);
        assert_eq!(
            read("a=1 b='two words' c=x=y d="),
            Some(json!({"a": "1", "b": "two words", "c": "x=y", "d": ""}))
        );
        assert_eq!(
            read("a={{ b | default('x y') }} c=2"),
            Some(json!({"a": "{{ b | default('x y') }}", "c": "2"}))
        );
        assert_eq!(read("{a: 1, b: [yes]}"), Some(json!({"a": 1, "b": [true]})));
        for refused in ["", "a", "a=two words", "a='open", "{a", "a-b=1", "playgate_mode=apply"] {
            assert_eq!(read(refused), None, "{refused}");
        }
    }
}
