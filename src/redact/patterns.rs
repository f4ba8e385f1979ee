//! A set of texts to search for, which may grow between searches.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Bounds the matcher's memory. Past it, secrets go unlearned and diffs are withheld.
const MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Patterns {
    texts: HashSet<String>,
    bytes: usize,
    matcher: OnceCell<Option<AhoCorasick>>,
}

impl Patterns {
    pub fn extend(&mut self, texts: Vec<String>) {
        for text in texts {
            if !self.is_full() && !self.texts.contains(&text) {
                self.bytes += text.len();
                self.texts.insert(text);
                self.matcher.take();
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// Every match, overlapping ones too. Should the matcher not build, all of the text counts as one.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&self.texts);
        match self.matcher.get_or_init(|| build().ok()) {
            Some(matcher) => matcher.find_overlapping_iter(text).map(|found| found.range()).collect(),
            None => Vec::from_iter((!text.is_empty()).then_some(0..text.len())),
        }
    }
}
