//! The doctor's output: one line for each thing that was checked.

use crate::system::colour::{GREEN, RED, YELLOW};
use crate::system::console::Console;

/// Prints each finding as it is made, since some take a while.
pub struct Checklist {
    pub console: Console,
    /// The text of each `FAIL`.
    pub faults: Vec<String>,
    /// The number of warnings and unknowns.
    pub doubts: usize,
}

impl Checklist {
    pub fn ok(&mut self, topic: &str, text: &str) {
        self.line("ok", topic, text, GREEN);
    }

    /// Here and in `warn` and `unknown`, `text` ends with what to do.
    pub fn fail(&mut self, topic: &str, text: &str) {
        self.faults.push(text.into());
        self.line("FAIL", topic, text, RED);
    }

    pub fn warn(&mut self, topic: &str, text: &str) {
        self.doubts += 1;
        self.line("warn", topic, text, YELLOW);
    }

    pub fn unknown(&mut self, topic: &str, text: &str) {
        self.doubts += 1;
        self.line("?", topic, text, YELLOW);
    }

    fn line(&self, word: &str, topic: &str, text: &str, colour: anstyle::Style) {
        let text = text.trim().replace('\n', &format!("\n{:22}", ""));
        self.console.say(&format!("{word:6}{topic:16}{text}"), Some(colour));
    }
}
