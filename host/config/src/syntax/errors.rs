//! Builds syntax errors, and translates those of hcl-edit into them.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Source, Span};
use hcl_edit::parser;

use super::{char_span, span};
use crate::limits;

const SPLIT_HINT: &str = "move a part of it into a local value";

/// Returns the error for nesting that exceeds the limit at `offset`.
pub(super) fn nested_too_deeply(source: &Arc<Source>, offset: usize) -> Diagnostic {
    Diagnostic::error(format!("this is nested deeper than the limit of {} levels", limits::MAX_NESTING))
        .hint(SPLIT_HINT)
        .at(&char_span(source, offset))
}

pub(super) fn duplicate_argument(name: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("`{name}` is set twice")).at(span)
}

/// Returns an error that says what kind of token is at `offset`, where it is not allowed.
pub(super) fn unexpected_token(source: &Arc<Source>, offset: usize) -> Diagnostic {
    let span = char_span(source, offset);
    let unexpected = |found: &str| Diagnostic::error(format!("syntax error: unexpected {found}")).at(&span);
    let rest = &source.text[span.range.start..];
    let Some(character) = rest.chars().next() else { return unexpected("end of file") };
    match character {
        '\r' if !rest.starts_with("\r\n") => unexpected("carriage return").hint("end lines with LF or CRLF"),
        '\r' | '\n' => unexpected("end of line"),
        '"' => unexpected("string"),
        '\'' | '`' | '‘' | '’' | '“' | '”' => {
            unexpected(&format!("`{character}`")).hint("strings take straight double quotes: \"…\"")
        }
        ';' => unexpected("`;`").hint("put each argument on a line of its own"),
        _ if character.is_ascii_digit() => unexpected("number"),
        _ if character.is_alphabetic() || character == '_' => unexpected("name"),
        _ if character.is_ascii_graphic() => unexpected(&format!("`{character}`")),
        _ => unexpected(&format!("character U+{:04X}", u32::from(character))).hint("retype it: it may be invisible"),
    }
}

/// Rewords an error from parsing the text that starts at `text_offset` in `source`. hcl-edit's own messages describe
/// the masked text, and list every character that could have come next.
pub(super) fn from_parser_error(error: &parser::Error, source: &Arc<Source>, text_offset: usize) -> Diagnostic {
    let offset = text_offset + error.location().offset();
    let message = error.message();
    let label = message.split_once(';').map_or(message, |(label, _)| label);
    let expected = match label {
        "invalid nesting depth" => return nested_too_deeply(source, offset),
        "invalid binary operation" => {
            let summary = format!("this has more than the limit of {} operators in a row", limits::MAX_OPERATORS);
            return Diagnostic::error(summary).hint(SPLIT_HINT).at(&char_span(source, offset));
        }
        "invalid attribute" if message.contains("redefined") => {
            let rest = source.text.get(offset..).unwrap_or_default();
            let name = rest.split(|c: char| c.is_whitespace() || c == '=').next().unwrap_or_default();
            return duplicate_argument(name, &span(source, offset..offset + name.len()));
        }
        "invalid expression" => "expected an expression",
        "invalid structure" => "expected `=` and a value, or a block's labels and `{`",
        "invalid block body" => "expected an argument or a block on a line of its own, or `}`",
        "invalid traversal operator" => "expected an attribute name",
        "expected newline or eof" => "expected the end of the line",
        _ if label.starts_with("expected `]`") => "expected a comma or the closing bracket",
        _ if label.starts_with("expected `)`") => "expected a comma or `)`",
        _ if label.starts_with("expected") => label,
        _ => return unexpected_token(source, offset),
    };
    let mut error = unexpected_token(source, offset);
    error.summary = format!("{}; {expected}", error.summary);
    error
}
