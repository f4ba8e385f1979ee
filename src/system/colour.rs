//! The terminal colours that playgate uses.

use anstyle::AnsiColor;
pub use anstyle::Style;

pub const RED: Style = REMOVED.bold();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BOLD: Style = Style::new().bold();
