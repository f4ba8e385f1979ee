//! The words that everyone who can push knows already, because the repository or its roles have them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

const MAX_FILE: u64 = 1 << 20;
const MAX_WORD: usize = 100;

#[derive(Default)]
pub struct Vocabulary(HashSet<Box<str>>);

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !(c.is_alphanumeric() || "_.@+-".contains(c)));
    pieces.map(|piece| piece.trim_matches(['.', '-'])).filter(|word| !word.is_empty())
}

impl Vocabulary {
    /// Of these files' names and, where they are text, their content.
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut all = Self::default();
        for file in files {
            all.add(&file.file_name().unwrap_or_default().to_string_lossy());
            all.add(&text(&file).unwrap_or_default());
        }
        all
    }

    pub fn add(&mut self, text: &str) {
        // `db.replicas` names the key `replicas`.
        let all = words(text).flat_map(|word| word.split('.').chain([word]));
        for word in all.filter(|word| word.len() <= MAX_WORD) {
            if !self.0.contains(word) {
                self.0.insert(word.into());
            }
        }
    }

    /// A known word with a known ending counts too, as in `shop.conf`.
    pub fn has(&self, word: &str) -> bool {
        let ends_well =
            |(stem, end): (&str, &str)| end.len() <= 7 && self.0.contains(stem) && ENDINGS.contains(&end);
        self.0.contains(word) || word.rsplit_once('.').is_some_and(ends_well)
    }
}

const ENDINGS: &[&str] = &[
    "cfg", "conf", "crt", "d", "fact", "ini", "json", "key", "list", "log", "pem", "pid", "repo", "service",
    "sh", "sock", "socket", "timer", "yaml", "yml",
];

fn text(file: &Path) -> Option<String> {
    // A link may lead out of the repository.
    file.symlink_metadata().ok().filter(|about| about.is_file() && about.len() <= MAX_FILE)?;
    std::fs::read_to_string(file).ok()
}
