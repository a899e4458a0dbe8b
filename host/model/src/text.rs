//! Makes text safe to print in a terminal, or to paste into a shell.

use std::borrow::Cow;

/// Returns `text` without the characters that could control a terminal.
///
/// The affected characters are the control characters other than newline and tab, and the characters that override the
/// writing direction. A carriage return is dropped, and each of the others becomes `�`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(controls_terminal) {
        text.replace('\r', "").replace(controls_terminal, "\u{fffd}").into()
    } else {
        text.into()
    }
}

fn controls_terminal(c: char) -> bool {
    let overrides_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    overrides_direction || (c.is_control() && c != '\n' && c != '\t')
}

/// Quotes `text`, if necessary, so that a shell reads it as one word. Hints use this for commands that the user
/// may paste.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")).into() }
}
