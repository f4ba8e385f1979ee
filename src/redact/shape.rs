//! Secrets that nobody told us of, known by how they look.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::forms::is_common;
use crate::text::regex;

const NAME: &str = r"(?:password|passwd|passphrase|secret|token|(?:\b|_|pg|db)pass|[_.-]pwd|psk|credentials?|(?:api|private|access|secret|auth|master|encryption|signing|preshared)[_-]?key)(?:[_-]?(?:key|hash|base))?";

/// What a replay puts in place of a value that it may not know. `python/controller/record/stand_ins.py` has the same.
pub const STAND_IN: &str = "(?i-u:standin[0-9a-f]{16})";

/// In each, the first group that took part is what to hide.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let quoted = r#"\\"(.*?)\\"|"((?:[^"\\]|\\.)*)"|'((?:[^']|'')*)'"#;
    [
        // `name: value` and `name = value` run to the end of the line, `name=value` to a blank.
        format!(r#"(?i-u:{NAME})\\?["']?(?:(?::|[ \t]+=>?|=>|=[ \t])[ \t]*(?:{quoted}|((?:[^\\]|\\[^n])+))|=(?:{quoted}|((?:[^\s\\]|\\[^n])+)))"#),
        r"(?i-u:^\s*(?:requirepass|masterauth|auth_pass|password|rootpw|bindpw))[ \t]+(\S+)$".into(),
        format!(r"<[\w:.-]*?(?i-u:{NAME})>([^<]+)</"),
        format!(r#"\(\s*["'][\w.-]*?(?i-u:{NAME})["'],\s*(?:{quoted})"#),
        r"://[^/\s:@]*:([^/\s]+)@".into(),
        r"(?i-u:authorization[[:punct:] ]{1,6}(?:bearer|basic|token)) ([A-Za-z0-9._~+/=-]+)".into(),
        r"(\$(?:[156y]|2[aby]|apr1|argon2id?)\$[A-Za-z0-9./$=,+]{16,})".into(),
        format!("({STAND_IN})"),
        r"((?:glpat-|gh[pousr]_|github_pat_|xox[abpr]-|AGE-SECRET-KEY-)[A-Za-z0-9_.-]{16,})".into(),
    ]
    .iter()
    .map(|pattern| regex(pattern))
    .collect()
});

static KEY_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.*?)(-----END |$)"));
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^[ \t"'+-]*(?:[A-Za-z0-9+/=]*|(?:Proc-Type|DEK-Info|Version|Comment): .*)[ \t"',␍]*$"#)
});

pub fn has_a_stand_in(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(STAND_IN));
    PATTERN.is_match(text)
}

/// `in_key` carries an open private-key block from one line to the next.
pub fn spans(line: &str, in_key: &mut bool) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    *in_key = *in_key && KEY_BODY.is_match(line);
    if *in_key {
        spans.push(0..line.len());
    }
    for block in KEY_BLOCK.captures_iter(line) {
        spans.extend(block.get(1).map(|body| body.range()));
        *in_key = block[2].is_empty();
    }
    for found in SHAPES.iter().flat_map(|shape| shape.captures_iter(line)) {
        let value = found.iter().skip(1).flatten().next();
        spans.extend(value.filter(|value| !is_setting(value.as_str())).map(|value| value.range()));
    }
    spans.retain(|span| !span.is_empty());
    spans
}

/// `use_password: yes` is a switch, and `password: {{ name }}` only names a secret.
pub fn is_setting(value: &str) -> bool {
    let first = value.split([',', '}', ';']).next().unwrap_or(value).trim();
    let switch = ["yes", "no", "on", "off", "true", "false", "null", "none"];
    switch.iter().any(|word| word.eq_ignore_ascii_case(first))
        || value.trim().is_empty()
        || (value.starts_with("{{") && value.ends_with("}}"))
        || (is_common(value) && value.ends_with("abled"))
}

/// The same for a key in data, where `ssh_key` or `cache_key` is as likely to be public.
/// `below` are the keys that lead from the variable `name` to a value. Any one of them is enough.
pub fn names_a_secret(name: &str, below: &[&str]) -> bool {
    below
        .iter()
        .chain([&name])
        .flat_map(|&key| [key, key.strip_suffix(['s', 'S']).unwrap_or(key)])
        .any(|key| !spans(&format!("{key}: value"), &mut false).is_empty())
}

/// Whether an environment variable's name says that it holds a secret, and not the path to one.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "KEY", "CREDENTIAL"];
    // These are the end of other words too, as in `SSH_ASKPASS`, `BYPASS` and `OLDPWD`.
    let is_short_for_one = name != "PWD"
        && name.split('_').any(|part| ["PASS", "PWD", "PW", "PGPASS", "DBPASS", "SSHPASS"].contains(&part));
    let secret =
        |part: &str| words.iter().any(|word| part.trim_end_matches(['S', '0', '1', '2']).ends_with(word));
    (is_short_for_one || name.split('_').any(secret))
        && !["_FILE", "_PATH", "_DIR", "APPLICATION_CREDENTIALS"].iter().any(|end| name.ends_with(end))
}
