//! The spellings in which a known secret can turn up.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::printable;

/// Shorter values are never masked.
const SHORTEST: usize = 4;
/// From this length a value is masked wherever it stands; below it, only as a whole word.
pub const ANYWHERE: usize = 8;
/// Long forms are matched in pieces, which also catches them wrapped or cut short.
const PIECE: usize = 32;
const MAX_WRAPPED: usize = 200;
const MAX_ENCODED: usize = 16 * 1024;

const COMMON: &[&str] = &[
    "true",
    "false",
    "none",
    "null",
    "root",
    "admin",
    "user",
    "test",
    "main",
    "master",
    "default",
    "enabled",
    "disabled",
    "present",
    "absent",
    "changed",
    "failed",
    "skipped",
    "localhost",
    "127.0.0.1",
    "0.0.0.0",
    "http",
    "https",
    "ansible",
    "deploy",
    "postgres",
    "mysql",
    "prod",
    "production",
    "staging",
    "password",
];

pub fn is_common(value: &str) -> bool {
    COMMON.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// The armour of a key or certificate is the same in every one.
pub fn is_armour(line: &str) -> bool {
    line.trim().starts_with("-----") && line.trim().ends_with("-----")
}

pub fn of(secret: &str) -> Vec<String> {
    let value = secret.trim();
    if value.chars().count() < SHORTEST || is_common(value) {
        return Vec::new();
    }
    let mut forms = Vec::new();
    let several = value.contains('\n');
    let telling = |line: &&str| !several || (line.len() >= ANYWHERE && line.contains(char::is_alphanumeric));
    let armour = |line: &&str| several && is_armour(line);
    for line in value.lines().map(str::trim).filter(telling).filter(|line| !is_common(line) && !armour(line))
    {
        forms.push(printable(line));
        forms.extend(quoted(line));
    }
    if !several && value.len() <= MAX_WRAPPED {
        // YAML wraps a long value at a blank.
        let halves = value.match_indices(' ').flat_map(|(at, _)| [&value[..at], &value[at + 1..]]);
        forms.extend(halves.filter(|half| half.len() >= ANYWHERE + 2 && !is_common(half)).map(printable));
    }
    let decoded = STANDARD_NO_PAD
        .decode(value.trim_end_matches('='))
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    forms.extend(
        decoded
            .iter()
            .filter(|text| text.len() >= ANYWHERE && !text.contains('\0'))
            .flat_map(|text| of(text)),
    );
    if value.len() <= MAX_ENCODED {
        forms.extend(quoted(value));
        forms.extend([("", "%20"), ("/", "%20"), ("", "+")].map(|(kept, space)| url(value, kept, space)));
        forms.push(STANDARD_NO_PAD.encode(secret));
        // PowerShell wants its commands in UTF-16.
        let wide: Vec<u8> = value.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for form in [value.as_bytes(), &wide].into_iter().flat_map(base64_cores) {
            forms.push(form.replace('+', "-").replace('/', "_"));
            forms.push(form);
        }
    }
    forms.sort();
    forms.dedup();
    forms.iter().filter(|form| form.len() >= SHORTEST).flat_map(|form| pieces(form)).collect()
}

/// The text as JSON, JSON inside JSON, Python, Compose, XML, YAML and a shell print it.
fn quoted(text: &str) -> Vec<String> {
    let json = |text: &str| {
        let literal = serde_json::Value::from(text).to_string();
        literal[1..literal.len() - 1].to_owned()
    };
    let once = json(text);
    let ascii: String = once
        .encode_utf16()
        .map(|unit| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") })
        .collect();
    let python = text.replace('\\', r"\\").replace('\'', r"\'");
    let forms = [
        json(&once),
        json(&ascii),
        json(&python),
        ascii,
        once,
        python,
        text.replace('$', "$$"),
        ['<', '>', '&', '\'']
            .iter()
            .fold(json(text), |text, c| text.replace(*c, &format!("\\u{:04x}", *c as u32))),
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&#34;")
            .replace('\'', "&#39;"),
        text.replace('\'', "''"),
        text.replace('\'', r#"'"'"'"#),
    ];
    forms.into_iter().filter(|form| !form.contains('\n')).map(|form| printable(&form)).collect()
}

fn url(text: &str, kept: &str, space: &str) -> String {
    text.bytes()
        .map(|byte| match char::from(byte) {
            ' ' => space.into(),
            c if c.is_ascii_alphanumeric() || "-._~".contains(c) || kept.contains(c) => c.to_string(),
            _ => format!("%{byte:02X}"),
        })
        .collect()
}

/// Inside a longer text, such as `user:password`, a value has one encoding for each of three
/// alignments. The characters at either end that it shares with its neighbours are left off.
fn base64_cores(value: &[u8]) -> Vec<String> {
    (0..3usize)
        .map(|shift| {
            let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], value].concat());
            encoded[(shift * 8).div_ceil(6)..(shift + value.len()) * 8 / 6].to_owned()
        })
        .filter(|core| core.len() >= ANYWHERE)
        .collect()
}

fn pieces(form: &str) -> Vec<String> {
    let chars: Vec<char> = form.chars().collect();
    if chars.len() <= 2 * PIECE {
        return vec![form.into()];
    }
    let starts = (0..chars.len() - PIECE).step_by(PIECE).chain([chars.len() - PIECE]);
    starts.map(|start| chars[start..start + PIECE].iter().collect()).collect()
}
