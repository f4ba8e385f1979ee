//! The phrases that messages share.

pub mod ranges;

use regex::Regex;
use sha2::{Digest, Sha256};

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A phrase such as "2 hosts failed" for each number, noun and predicate, less those of zero.
pub fn counts(all: &[(usize, &str, &str)]) -> Vec<String> {
    all.iter().filter(|(n, ..)| *n > 0).map(|(n, noun, what)| format!("{} {what}", count(*n, noun))).collect()
}

/// "`a`, `b`, `c`", with the tail of a long list counted instead of named.
pub fn names<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let all: Vec<String> = items.into_iter().map(|item| format!("`{}`", item.as_ref())).collect();
    match all.len() {
        0 => "none".into(),
        n if n <= SHOWN => all.join(", "),
        n => format!("{} and {} more", all[..SHOWN].join(", "), n - SHOWN),
    }
}

/// The likeliest intended name, or failing that the valid ones.
pub fn suggestion<T: AsRef<str>>(typed: &str, valid: impl IntoIterator<Item = T>) -> String {
    let valid: Vec<T> = valid.into_iter().collect();
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let nearest = valid
        .iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.as_ref().to_lowercase()), name.as_ref()))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, name)) if likeness >= 0.75 => format!("Did you mean `{name}`?"),
        _ => format!("Choose from: {}.", names(&valid)),
    }
}

pub fn seconds(seconds: f64) -> String {
    match seconds.round() as u64 {
        whole @ ..120 => format!("{whole} s"),
        whole if whole % 60 == 0 => format!("{} min", whole / 60),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}

pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "_-.,/:=@%+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// Whether the word can be a commit's ID or another digest, whole or shortened.
pub fn is_digest(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit())
}

pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// Sixteen hex digits that stand for a list of texts. Stored in comments, so never change it.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them all")]
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_time_is_in_minutes_and_has_seconds_only_if_some_are_left() {
        assert_eq!([119.4, 600.0, 601.0].map(super::seconds), ["119 s", "10 min", "10 min 1 s"]);
    }
}
