//! Keeps text from hosts and playbooks as text, on both forges.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::redact::printable;

const BREAKS_A_LINK: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'"').add(b'`').add(b'\\').add(b'|');
const BREAKS_A_PATH: &AsciiSet = &BREAKS_A_LINK.add(b'%').add(b'#').add(b'?').add(b'&');

fn ticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// Nothing is a mention, reference or markup inside a code span.
pub fn code(text: &str) -> String {
    let text = printable(text);
    let text = if text.trim().is_empty() { "∅" } else { text.trim() };
    let (ticks, pad) = (ticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A bar ends a table's cell even inside a code span, and parsers disagree on how to escape it.
pub fn cell(text: &str) -> String {
    code(&text.replace('|', "¦"))
}

pub fn fence(text: &str, language: &str) -> String {
    let lines: Vec<String> = text.split('\n').map(printable).collect();
    let (text, ticks) = (lines.join("\n"), ticks(&lines.join("\n"), 3));
    format!("{ticks}{language}\n{text}\n{ticks}")
}

/// A sentence of ours, in which pairs of backticks hold other people's text. That text can hold
/// backticks too, so what lies outside the pairs is not trusted either.
pub fn prose(text: &str) -> String {
    let text = printable(text);
    let parts: Vec<&str> = text.split('`').collect();
    let mut out = String::new();
    for (at, part) in parts.iter().enumerate() {
        if at % 2 == 1 && at + 1 < parts.len() {
            // Two spans that touch would be read as one longer run of backticks.
            out += if out.ends_with('`') { " " } else { "" };
            out += &cell(part);
            continue;
        }
        let mut chars = part.chars().peekable();
        while let Some(c) = chars.next() {
            if "\\*_[]<>&|~#$!".contains(c) || (out.trim().is_empty() && "-+=".contains(c)) {
                out.push('\\');
            }
            out.push(c);
            // Mentions, references and addresses are found after escapes are undone; a
            // zero-width space is what stops them.
            let next = chars.peek().copied().unwrap_or(' ');
            if ("@#!~%$&:".contains(c) && !next.is_whitespace())
                || (c == 'w' && next == '.' && out.ends_with("www"))
            {
                out += "&#8203;";
            }
        }
    }
    out
}

pub fn url(address: &str) -> Option<String> {
    let web = address.starts_with("https://") || address.starts_with("http://");
    web.then(|| utf8_percent_encode(address, BREAKS_A_LINK).to_string())
}

pub fn url_path(path: &str) -> String {
    utf8_percent_encode(path, BREAKS_A_PATH).to_string()
}

/// GitLab runs a line that starts with `/close` or the like, with the token's rights. This is the
/// last step for every body, so that it covers users' templates too.
pub fn without_quick_actions(body: &str) -> String {
    let body = body.replace('\r', "");
    let lines: Vec<String> = body
        .split('\n')
        .map(|line| if line.starts_with('/') { format!(" {line}") } else { line.into() })
        .collect();
    lines.join("\n")
}
