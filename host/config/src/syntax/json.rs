//! Parses JSON text into expressions that know their location, which serde_json's values do not.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Number, Source, Span, Value};
use serde_json::value::RawValue;

use super::errors::nested_too_deeply;
use super::{Body, Expr, ExprKind, Result, char_span, span};
use crate::limits;
use crate::unicode::normalize;

/// Parses a file as a body that has only arguments, and whose strings are literal text.
pub(super) fn parse(source: &Arc<Source>) -> Result<Body> {
    check_limits(source)?;
    // serde_json checks the syntax, so the rest of this file can take the text to be valid.
    serde_json::from_str::<&RawValue>(&source.text).map_err(|error| from_serde_error(&error, source))?;
    let root = parse_value(source, &mut Tokens::new(&source.text).peekable())?;
    // A file that holds only `null` comes from an export that failed, and does not mean "destroy everything".
    if let ExprKind::Literal(_) = root.kind {
        return Err(Diagnostic::error("the file must hold a JSON object").at(&root.span));
    }
    Body::from_json(&root, span(source, 0..0))
}

/// An iterator over the byte ranges of the brackets, strings and other values in a JSON text. It skips commas and
/// colons, because they add no information to valid JSON.
struct Tokens<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), position: 0 }
    }

    /// Moves past the closing quote of the current string.
    fn skip_rest_of_string(&mut self) {
        while let Some(&byte) = self.bytes.get(self.position) {
            self.position += if byte == b'\\' { 2 } else { 1 };
            if byte == b'"' {
                break;
            }
        }
    }
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let separators = self.bytes.get(self.position..)?.iter().position(|&byte| !is_separator(byte))?;
        let start = self.position + separators;
        self.position = start + 1;
        if self.bytes[start] == b'"' {
            self.skip_rest_of_string();
        } else if !is_bracket(self.bytes[start]) {
            let rest = &self.bytes[self.position..];
            self.position += rest.iter().take_while(|&&byte| !is_separator(byte) && !is_bracket(byte)).count();
        }
        Some(start..self.position)
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':')
}

fn is_bracket(byte: u8) -> bool {
    matches!(byte, b'[' | b']' | b'{' | b'}')
}

fn check_limits(source: &Arc<Source>) -> Result<()> {
    let mut depth = 0_usize;
    for (index, token) in Tokens::new(&source.text).enumerate() {
        match source.text.as_bytes()[token.start] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::MAX_NESTING {
            return Err(nested_too_deeply(source, token.start));
        }
        if index >= limits::MAX_BLOCK_TOKENS {
            let summary = format!("this file has more than the limit of {} tokens", limits::MAX_BLOCK_TOKENS);
            let error = Diagnostic::error(summary).hint("split it into several files");
            return Err(error.at(&char_span(source, token.start)));
        }
    }
    Ok(())
}

/// Parses the next value of a text that is known to be valid JSON.
fn parse_value(source: &Arc<Source>, tokens: &mut Peekable<Tokens>) -> Result<Expr> {
    let mut span = span(source, tokens.next().unwrap_or_default());
    let text = &source.text[span.range.clone()];
    let kind = match text {
        "[" | "{" => {
            let is_closing_bracket = |token: &Range<usize>| matches!(&source.text[token.clone()], "]" | "}");
            let mut items = Vec::new();
            loop {
                if let Some(closing_bracket) = tokens.next_if(is_closing_bracket) {
                    span.range.end = closing_bracket.end;
                    break;
                }
                items.push(parse_value(source, tokens)?);
            }
            if text == "[" { ExprKind::Tuple(items.into()) } else { ExprKind::Object(into_pairs(items)) }
        }
        _ => ExprKind::Literal(parse_scalar(text, &span)?),
    };
    Ok(Expr { kind, span })
}

/// Groups an object's items, which are keys and values in turn, into pairs.
fn into_pairs(items: Vec<Expr>) -> Box<[(Expr, Expr)]> {
    let mut pairs = Vec::with_capacity(items.len() / 2);
    let mut items = items.into_iter();
    while let Some(key) = items.next()
        && let Some(value) = items.next()
    {
        pairs.push((key, value));
    }
    pairs.into()
}

fn parse_scalar(text: &str, span: &Span) -> Result<Value> {
    match text {
        "null" => Ok(Value::NULL),
        "true" => Ok(true.into()),
        "false" => Ok(false.into()),
        _ if text.starts_with('"') => match serde_json::from_str::<String>(text) {
            Ok(text) => Ok(Value::String(normalize(&text))),
            Err(_) => Err(Diagnostic::error("invalid JSON: a `\\u` escape is half of a surrogate pair").at(span)),
        },
        _ => match text.parse::<Number>() {
            Ok(number) => Ok(number.into()),
            Err(error) => Err(Diagnostic::error(error.to_string()).at(span)),
        },
    }
}

/// Rewords one of serde_json's errors, and adds its location and a hint.
fn from_serde_error(error: &serde_json::Error, source: &Arc<Source>) -> Diagnostic {
    let text = &source.text;
    if text.trim().is_empty() {
        let error = Diagnostic::error("invalid JSON: the file is empty");
        return error.hint("write `{}`, or remove it").at(&char_span(source, 0));
    }
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let line_start: usize = earlier_lines.map(str::len).sum();
    let span = char_span(source, (line_start + error.column()).saturating_sub(1));
    let invalid = |problem: &str| Diagnostic::error(format!("invalid JSON: {problem}")).at(&span);

    let message = error.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    if error.is_eof() {
        return invalid("the file ends too soon").hint("a string or a bracket is never closed");
    }
    if problem.contains("escape") {
        return invalid(problem).hint(r"write `\\` for a backslash");
    }
    if problem.contains("control") {
        return invalid("a string holds a line break or another control character").hint(r"write it like `\n` or `\t`");
    }

    let (before, rest) = text.split_at(span.range.start);
    let character = rest.chars().next().unwrap_or_default();
    let may_be_invisible =
        !character.is_ascii_graphic() && !character.is_ascii_whitespace() && !character.is_alphanumeric();
    match character {
        ']' | '}' if before.trim_end().ends_with(',') => invalid("a comma after the last item").hint("remove it"),
        '/' | '#' => {
            invalid("comments are not allowed").hint("inside a block, use a property named \"//\" as a comment")
        }
        '\'' | '‘' | '’' | '“' | '”' => invalid(problem).hint("strings take straight double quotes: \"…\""),
        _ if may_be_invisible => {
            let problem = format!("unexpected character U+{:04X}", u32::from(character));
            invalid(&problem).hint("retype it: it may be invisible")
        }
        '`' => invalid("unexpected backtick").hint("remove the Markdown fence around it"),
        _ if matches!(problem, "expected value" | "expected ident") => {
            invalid("expected a value").hint("text takes double quotes; the only bare words are true, false and null")
        }
        _ if problem == "trailing characters" => invalid("unexpected text after the top-level value"),
        _ => invalid(problem),
    }
}
