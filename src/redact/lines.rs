//! Turns a child's output, in whatever pieces it arrives, into redacted lines.

use anstyle::Style;

use super::{Redactor, printable};

/// How much of one line is shown.
const MAX_SHOWN: usize = 64 * 1024;
/// How much is kept to search: more than is shown, so that a secret across the cut is found.
const MAX_KEPT: usize = 2 * MAX_SHOWN;

/// Splits bytes into lines, keeping at most `limit` bytes of each.
pub struct Splitter {
    partial: Vec<u8>,
    limit: usize,
}

impl Splitter {
    pub fn new(limit: usize) -> Self {
        Self { partial: Vec::new(), limit }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            self.partial.extend(&text[..text.len().min(self.limit - self.partial.len())]);
            if text.len() < piece.len() {
                lines.push(std::mem::take(&mut self.partial));
            }
        }
        lines
    }
}

pub struct Line {
    pub text: String,
    /// The first colour that the line had.
    pub colour: Option<Style>,
}

pub struct Lines {
    splitter: Splitter,
    in_key: bool,
}

impl Default for Lines {
    fn default() -> Self {
        Self { splitter: Splitter::new(MAX_KEPT), in_key: false }
    }
}

impl Lines {
    pub fn push(&mut self, bytes: &[u8], redactor: &Redactor) -> Vec<Line> {
        let redact = |raw: Vec<u8>| {
            let raw = String::from_utf8_lossy(&raw);
            let plain = printable(raw.trim_end_matches('\r'));
            // Escape codes can fill what was kept, and leave the cut inside what is shown.
            let shown = if raw.len() >= MAX_KEPT { MAX_SHOWN.min(plain.len() / 2) } else { MAX_SHOWN };
            Line { text: redactor.line(&plain, shown, &mut self.in_key), colour: colour(&raw) }
        };
        self.splitter.push(bytes).into_iter().map(redact).collect()
    }

    pub fn finish(&mut self, redactor: &Redactor) -> Vec<Line> {
        if self.splitter.partial.is_empty() { Vec::new() } else { self.push(b"\n", redactor) }
    }
}

fn colour(raw: &str) -> Option<Style> {
    anstyle_ls::parse(raw.strip_prefix("\x1b[")?.split_once('m')?.0)
}
