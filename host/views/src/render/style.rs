//! The colours and styles of rendered text. Text always has them, and the console strips them where they are unwanted.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

/// The style of headings and addresses.
pub const BOLD: Style = Style::new().bold();
/// The style of details that a reader may skip.
pub const DIM: Style = Style::new().dimmed();
/// The colour of a create, and of success.
pub const GREEN: Style = AnsiColor::Green.on_default();
/// The colour of an update, and of a warning.
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
/// The colour of a delete, and of an error.
pub const RED: Style = AnsiColor::Red.on_default();
/// The colour of a read, and of work in progress.
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Shows `text` in `style`, and resets the style after it.
pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
}
