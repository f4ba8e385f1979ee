//! The one redactor. Text from Ansible passes through it on entry, before it is escaped or cut.
//!
//! Secrets are matched a line at a time, and a secret of several lines is known by each of them,
//! so a caller that hands over whole lines need not care how they arrived.

mod forms;
pub mod lines;
mod parts;
mod patterns;
mod runs;
mod shape;

use std::collections::HashSet;
use std::ops::Range;

use parts::Parts;
use patterns::Patterns;
pub use shape::{is_secret_name, names_a_secret};

pub const MASK: &str = "***";
/// How far to look inside a secret: a vault may hold JSON, which holds a URL, which holds a password.
const MAX_DEPTH: usize = 4;
/// The same length as the plugin's `MAX_READ`.
const MAX_SHORT: usize = 64;

#[derive(Default)]
pub struct Redactor {
    forms: Patterns,
    runs: Patterns,
    pieces: HashSet<[u8; runs::PIECE]>,
    public: HashSet<String>,
    /// The secrets, and lines of them, that are short enough to be a common word or a host's name.
    short: HashSet<String>,
}

impl Redactor {
    pub fn learn(&mut self, secret: &str) {
        // Stand-ins are masked by their look, and the pieces of one would match others.
        if !shape::has_a_stand_in(secret) {
            self.learn_at(secret, 0);
        }
    }

    fn learn_at(&mut self, secret: &str, depth: usize) {
        self.forms.extend(forms::of(secret));
        let value = secret.trim();
        let lines =
            value.lines().map(str::trim).filter(|line| line.len() <= MAX_SHORT && !shape::is_setting(line));
        self.short.extend(
            lines.filter(|line| line.contains(char::is_alphanumeric) || *line == value).map(Into::into),
        );
        let (parts, is_value) = match parts::of(value) {
            Parts::OfData(parts) => (parts, false),
            Parts::OfText(parts) => (parts, !value.contains('\n')),
        };
        if is_value {
            self.pieces.extend(runs::pieces(value));
        }
        self.runs.extend(match is_value {
            true => runs::of_value(value),
            false => value.lines().filter(|line| !forms::is_armour(line)).flat_map(runs::of_line).collect(),
        });
        for part in
            HashSet::<String>::from_iter(parts).iter().filter(|part| *part != value && depth < MAX_DEPTH)
        {
            self.learn_at(part, depth + 1);
        }
    }

    /// Host and group names are on every line of a log; a vault that repeats one hides nothing.
    pub fn allow<'a>(&mut self, names: impl IntoIterator<Item = &'a String>) {
        self.public.extend(names.into_iter().cloned());
    }

    pub fn is_public(&self, name: &str) -> bool {
        self.public.contains(name)
    }

    /// Those of the values that are secrets, and that masking does not find wherever they stand.
    pub fn unmaskable(&self, values: Vec<String>) -> Vec<String> {
        let is_missed = |value: &String| value.len() < forms::ANYWHERE || self.known_spans(value).is_empty();
        values.into_iter().filter(|value| self.short.contains(value) && is_missed(value)).collect()
    }

    /// Whether a secret that is known by its value is in the text.
    pub fn is_in(&self, text: &str) -> bool {
        text.lines().any(|line| self.short.contains(line.trim()) || !self.known_spans(line).is_empty())
    }

    pub fn is_full(&self) -> bool {
        self.forms.is_full() || self.runs.is_full()
    }

    /// Free text, without control characters or secrets, and cut to about `limit` bytes.
    pub fn text(&self, text: &str, limit: usize) -> String {
        let mut in_key = false;
        let mut out = String::new();
        for (n, line) in text.lines().enumerate() {
            if n > 0 {
                out.push('\n');
            }
            let line = printable(line);
            let room = limit.saturating_sub(out.len());
            out += &self.line(&line, room, &mut in_key);
            if line.len() > room {
                break;
            }
        }
        out
    }

    /// Unified hunks. An old line that a masked line replaces is the previous secret, which
    /// nothing can recognise, so it is hidden whole.
    pub fn diff(&self, hunks: &str) -> String {
        let mut in_key = false;
        let mut lines: Vec<String> = (hunks.split('\n'))
            .map(|line| {
                let line = printable(line);
                let (sign, rest) = line.split_at(usize::from(line.starts_with(['+', '-', ' '])));
                format!("{sign}{}", self.line(rest, usize::MAX, &mut in_key))
            })
            .collect();
        let changed = |line: &String| line.starts_with(['+', '-', '\\']);
        for block in lines.chunk_by_mut(|a, b| changed(a) && changed(b)) {
            let masked: HashSet<String> = (block.iter())
                .filter_map(|line| line.strip_prefix('+').filter(|new| new.contains(MASK)).map(Into::into))
                .collect();
            for line in block.iter_mut().filter(|line| !masked.is_empty() && line.starts_with('-')) {
                if !masked.contains(&line[1..]) {
                    *line = format!("-{MASK}");
                }
            }
        }
        // The line may also have moved; then it still starts as the new one does.
        let starts = lines
            .iter()
            .filter_map(|line| Some(line.strip_prefix('+')?.split_once(MASK)?.0.trim().to_owned()));
        let starts: HashSet<String> = starts.filter(|start| !start.is_empty()).collect();
        for line in lines.iter_mut().filter(|line| line.starts_with('-') && !line.contains(MASK)) {
            if starts.iter().any(|start| line[1..].trim_start().starts_with(start)) {
                *line = format!("-{MASK}");
            }
        }
        lines.join("\n")
    }

    /// Secrets are found in all of `line` and only then is it cut, so none is left half shown.
    fn line(&self, line: &str, limit: usize, in_key: &mut bool) -> String {
        mask(line, [shape::spans(line, in_key), self.known_spans(line)].concat(), limit)
    }

    /// Whether masking would hide any of the text.
    pub fn finds_secret(&self, text: &str) -> bool {
        let mut in_key = false;
        text.lines().any(|line| {
            !shape::spans(line, &mut in_key).is_empty() || in_key || !self.known_spans(line).is_empty()
        })
    }

    /// Masks known secrets only, for text that is ours or has been through `text` already.
    pub fn known(&self, text: &str) -> String {
        mask(text, self.known_spans(text), usize::MAX)
    }

    fn known_spans(&self, line: &str) -> Vec<Range<usize>> {
        let whole_word = |span: &Range<usize>| {
            let before = &line[..span.start];
            let after_escape = [r"\n", r"\t", r"\r"].iter().any(|escape| before.ends_with(escape));
            (after_escape || !before.ends_with(char::is_alphanumeric))
                && !line[span.end..].starts_with(char::is_alphanumeric)
        };
        let mut spans = self.forms.find(line);
        spans.retain(|span| span.len() >= forms::ANYWHERE || whole_word(span));
        let is_public = |span: &Range<usize>| {
            self.is_public(line[span.clone()].trim_matches(|c: char| !c.is_alphanumeric()))
                || self.is_public(&line[span.clone()])
        };
        let mut found = runs::find(&self.runs, line, &spans);
        found.retain(|span| !is_public(span));
        if !found.is_empty() {
            spans.extend(runs::beside(&self.pieces, line));
        }
        spans.extend(found);
        spans.retain(|span| !is_public(span));
        spans
    }
}

/// Hides each line that holds one of `unmaskable`. Masking the word alone would give it away by its place.
pub fn withhold(text: &str, unmaskable: &[String]) -> String {
    let holds = |line: &str, secret: &String| {
        let is_a_word = |at: usize| {
            !line[..at].ends_with(char::is_alphanumeric)
                && !line[at + secret.len()..].starts_with(char::is_alphanumeric)
        };
        line.match_indices(secret.as_str()).any(|(at, _)| secret.len() > 2 || is_a_word(at))
    };
    let each = text.split('\n').map(|line| {
        let sign = &line[..usize::from(line.starts_with(['+', '-', ' ']))];
        match !line.starts_with("@@ -") && unmaskable.iter().any(|secret| holds(line, secret)) {
            true => format!("{sign}{MASK}"),
            false => line.into(),
        }
    });
    Vec::from_iter(each).join("\n")
}

pub fn without_old_lines(hunks: &str) -> String {
    Vec::from_iter(hunks.split('\n').map(|line| if line.starts_with('-') { "-***" } else { line })).join("\n")
}

fn mask(line: &str, mut spans: Vec<Range<usize>>, limit: usize) -> String {
    spans.sort_by_key(|span| span.start);
    let end = (0..=limit.min(line.len())).rev().find(|&i| line.is_char_boundary(i)).unwrap_or(0);
    let mut out = String::new();
    let mut done = None;
    for span in spans.into_iter().filter(|span| span.start < end) {
        if done.is_none_or(|done| span.start > done) {
            out += &line[done.unwrap_or(0)..span.start];
            out += MASK;
        }
        done = done.max(Some(span.end));
    }
    out += &line[done.unwrap_or(0).min(end)..end];
    if end < line.len() {
        out += " … [cut by playgate]";
    }
    out
}

/// One line without what could steer a terminal, a log viewer or an XML parser.
pub fn printable(line: &str) -> String {
    let mut out = String::with_capacity(line.len());
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
                chars.next_if(|c| ('@'..='~').contains(c));
            }
            '\t' => out.push(c),
            '\r' => out.push('␍'),
            '\n' | '\u{2028}' | '\u{2029}' => out.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                out.push('\u{fffd}')
            }
            _ if c.is_control() => {}
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests;
