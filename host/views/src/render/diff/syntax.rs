//! The small pieces of text that a diff is made of: signs, keys, brackets and values that fit on one line.

use bulkhead_model::Value;

use crate::render::style::{CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::render::text::{name, quoted};

/// The most columns that a key claims when keys are aligned, so that one very long key does not push out the rest.
const MAX_KEY_WIDTH: usize = 40;

/// The symbol in the margin of a line, which says what happens to the value on that line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    None,
    Add,
    Remove,
    Update,
    Replace,
    Read,
}

impl Sign {
    /// Returns the coloured symbol, three columns wide.
    pub(super) fn symbol(self) -> String {
        match self {
            Self::None => "   ".to_owned(),
            Self::Add => format!("  {}", paint(GREEN, '+')),
            Self::Remove => format!("  {}", paint(RED, '-')),
            Self::Update => format!("  {}", paint(YELLOW, '~')),
            Self::Replace => format!("{}/{}", paint(RED, '-'), paint(GREEN, '+')),
            Self::Read => format!(" {}", paint(CYAN, "<=")),
        }
    }
}

/// Returns the texts that open and close `value`, or `None` if it fits on one line.
pub(super) fn delimiters(value: &Value) -> Option<(&'static str, &'static str)> {
    match value {
        Value::String(text) if text.trim_end_matches('\n').contains('\n') => Some(("<<-EOT", "EOT")),
        Value::List(_, elements) | Value::Set(_, elements) | Value::Tuple(elements) if !elements.is_empty() => {
            Some(("[", "]"))
        }
        Value::Map(_, fields) | Value::Object(fields) if !fields.is_empty() => Some(("{", "}")),
        _ => None,
    }
}

/// Renders a value that fits on one line.
pub(super) fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Sensitive(_) | Value::Unknown(_) => paint(DIM, value).to_string(),
        _ => value.to_string(),
    }
}

/// Returns `key = `, with the key padded to `width` columns.
pub(super) fn key_prefix(key: &str, width: usize) -> String {
    format!("{:width$} = ", name(key))
}

/// Returns the number of columns that `key` claims when keys are aligned.
pub(super) fn key_width(key: &str) -> usize {
    name(key).chars().count().min(MAX_KEY_WIDTH)
}

/// Returns the comment that ends the line of a value which forces a replacement, or else an empty string.
pub(super) fn replacement_comment(forces_replacement: bool) -> String {
    if forces_replacement { format!(" {}", paint(RED, "# forces replacement")) } else { String::new() }
}
