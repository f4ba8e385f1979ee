//! The job's log. A closed stdout is ignored: losing the log must not abort an apply.

use std::io::IsTerminal;

use super::colour::{BOLD, Style, YELLOW};
use super::env::Env;
use super::outlet::{self, Stream};
use crate::model::report::Forge;
use crate::redact::printable;

#[derive(Clone, Copy)]
pub struct Console {
    forge: Option<Forge>,
    pub colour: bool,
}

pub fn print(text: &str) {
    outlet::write(Stream::Out, text);
}

pub fn eprint(text: &str) {
    outlet::write(Stream::Err, text);
}

/// Text that no runner reads as a command. GitHub obeys `::name::` at the start of a line and
/// `##[name]` anywhere; GitLab's section markers need the control characters that are removed.
pub fn inert(line: &str) -> String {
    let line = printable(line).replace("##[", "## [");
    let command = line.trim_start().strip_prefix("::").is_some_and(|rest| rest.contains("::"));
    if command { format!("> {line}") } else { line }
}

impl Console {
    pub fn new(env: &Env, forge: Option<Forge>) -> Self {
        let shows_colour =
            forge.is_some() || (std::io::stdout().is_terminal() && env.get("TERM") != Some("dumb"));
        Self { forge, colour: shows_colour && !env.has("NO_COLOR") }
    }

    pub fn say(&self, text: &str, colour: Option<Style>) {
        for line in text.split('\n').map(inert) {
            match colour.filter(|_| self.colour) {
                Some(style) => print(&format!("{style}{line}{style:#}\n")),
                None => print(&format!("{line}\n")),
            }
        }
    }

    pub fn warn(&self, text: &str) {
        self.say(&format!("warning: {text}"), Some(YELLOW));
        self.annotate("warning", &[], text);
    }

    pub fn open_section(&self, name: &str, title: &str) {
        let title = inert(title);
        match self.forge {
            Some(Forge::Gitlab) => {
                print(&format!("{}[collapsed=true]\r\x1b[0K{title}\n", section_marker("start", name)))
            }
            Some(Forge::Github) => print(&format!("::group::{}\n", escape(&title))),
            None => self.say(&format!("── {title}"), Some(BOLD)),
        }
    }

    pub fn close_section(&self, name: &str) {
        match self.forge {
            Some(Forge::Gitlab) => print(&format!("{}\r\x1b[0K\n", section_marker("end", name))),
            Some(Forge::Github) => print("::endgroup::\n"),
            None => {}
        }
    }

    /// Only GitHub has annotations.
    pub fn annotate(&self, level: &str, properties: &[(&str, String)], message: &str) {
        if self.forge == Some(Forge::Github) {
            let pair = |(name, value): &(&str, String)| {
                format!("{name}={}", escape(value).replace(':', "%3A").replace(',', "%2C"))
            };
            let properties: Vec<String> = properties.iter().map(pair).collect();
            let head = format!("{level} {}", properties.join(","));
            print(&format!("::{}::{}\n", head.trim_end(), escape(message)));
        }
    }
}

fn section_marker(edge: &str, name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
    format!("\x1b[0Ksection_{edge}:{}:playgate_{name}", jiff::Timestamp::now().as_second())
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").split('\n').map(printable).collect::<Vec<_>>().join("%0A")
}
