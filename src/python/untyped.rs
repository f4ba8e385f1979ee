//! Takes the annotations out of Python that ruff has formatted, so that Python 2.7 can read it.

pub fn untyped(source: &str) -> String {
    let (mut kept, mut lines) = (String::new(), source.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        if line.trim_start().starts_with("def ") {
            let mut signature = line.to_owned();
            while !signature.ends_with(":\n") {
                signature += lines.next().unwrap_or(":\n");
            }
            kept += &bare_signature(&signature);
        } else if !is_for_the_type_checker(line) {
            kept += &bare_assignment(line).unwrap_or_else(|| line.into());
        }
    }
    kept
}

/// An import from `typing`, or a type alias, which is an assignment to a name in CamelCase.
fn is_for_the_type_checker(line: &str) -> bool {
    let name = line.split_once(" = ").map_or("", |(name, _)| name);
    let is_alias = name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase)
        && name.chars().all(char::is_alphanumeric);
    is_alias || line.starts_with("from typing import")
}

fn bare_assignment(line: &str) -> Option<String> {
    let (target, rest) = line.split_once(": ")?;
    let is_a_name = target.trim_start().chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    rest.split_once(" = ").filter(|_| is_a_name).map(|(_, value)| format!("{target} = {value}"))
}

fn bare_signature(signature: &str) -> String {
    let (mut bare, mut depth, mut is_annotation, mut is_text) = (String::new(), 0, false, false);
    for c in signature.chars() {
        is_text ^= c == '"';
        let code = if is_text { ' ' } else { c };
        depth += i32::from("([{".contains(code)) - i32::from(")]}".contains(code));
        match (code, depth) {
            (')', 0) => break,
            (':' | ',' | '=', 1) => is_annotation = c == ':',
            _ => {}
        }
        bare.extend((!is_annotation).then_some(c));
    }
    bare + "):\n"
}
