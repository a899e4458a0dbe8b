//! From text to a syntax tree, in three steps: [`mask`] hides from hcl-edit what it reads otherwise
//! than Terraform, hcl-edit parses, and [`lower`] builds our own tree with the hidden parts put back.
//! Files in JSON come to the same tree through [`json`].

mod body;
mod expr;
mod json;
mod json_module;
mod lower;
mod mask;
mod template;

use std::ops::Range;
use std::sync::Arc;
use std::thread;

use bulkhead_model::{Diagnostic, Source, Span, Str};
use hcl_edit::parser;

pub use self::body::Body;
pub(crate) use self::body::{Argument, Block};
pub use self::expr::Expr;
pub(crate) use self::expr::{Access, BinaryOperator, Call, For, Kind, UnaryOperator};
use self::lower::Lowering;
use self::mask::Start;
use crate::limits;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Parses a configuration file, in the syntax that its name says.
pub(crate) fn parse_module(source: &Arc<Source>) -> Result<Body> {
    if is_json(source) { on_parser_stack(|| json_module::parse(source)) } else { parse_body(source) }
}

/// Parses a file of values, such as a `.tfvars`. In JSON, its strings are not templates.
pub(crate) fn parse_values(source: &Arc<Source>) -> Result<Body> {
    if !is_json(source) {
        return parse_body(source);
    }
    let body = json::parse(source)?;
    body.check_json_values().map(|()| body)
}

fn parse_body(source: &Arc<Source>) -> Result<Body> {
    on_parser_stack(|| {
        let masked = mask::mask(source, Start::Body)?;
        let mut body = Body::empty(span(source, 0..0));
        // hcl-edit's tree is many times the size of ours, so only a piece of it exists at a time.
        for piece in masked.pieces() {
            let offset = piece.start;
            let parsed = parser::parse_body(&masked.text[piece]).map_err(|error| explain(&error, source, offset))?;
            Lowering::new(source, offset).extend(&mut body, &parsed)?;
        }
        body.check_unique()?;
        Ok(body)
    })
}

/// Parses a lone expression, such as the value of a `-var`.
pub(crate) fn parse_expr(source: &Arc<Source>) -> Result<Expr> {
    on_parser_stack(|| expression(source))
}

/// Parses a template file, in which every name is one of the template's own variables.
pub(crate) fn parse_template(source: &Arc<Source>) -> Result<Expr> {
    on_parser_stack(|| template(source, None))
}

fn expression(source: &Arc<Source>) -> Result<Expr> {
    let masked = mask::mask(source, Start::Expression)?;
    let offset = masked.text.len() - masked.text.trim_start_matches([' ', '\t']).len();
    let text = masked.text.trim_matches([' ', '\t']);
    let parsed = parser::parse_expr(text).map_err(|error| explain(&error, source, offset))?;
    Lowering::new(source, offset).expr(&parsed)
}

/// A template inside a module has references, and the `iterators` of the `dynamic` blocks around it.
fn template(source: &Arc<Source>, iterators: Option<&[Str]>) -> Result<Expr> {
    let masked = mask::mask(source, Start::Template)?;
    let parsed = parser::parse_template(&masked.text).map_err(|error| explain(&error, source, 0))?;
    let mut lowering = Lowering::new(source, 0);
    (lowering.has_references, lowering.bound) = (iterators.is_some(), iterators.unwrap_or_default().into());
    lowering.whole_template(&parsed)
}

/// Reads the quoted references that old versions of Terraform required, as in `["local_file.page"]`.
pub(crate) fn unquote(list: &mut Expr) -> Result<()> {
    match &list.kind {
        Kind::Tuple(entries) if entries.iter().any(|entry| entry.as_text().is_some()) => {
            on_parser_stack(|| json_module::read_expressions(list))
        }
        _ => Ok(()),
    }
}

/// A text as long as that of a file in the native syntax, with spaces for its comments and other
/// characters for its strings.
pub(crate) fn without_comments(source: &Arc<Source>) -> Option<String> {
    Some(mask::mask(source, Start::Body).ok().filter(|_| !is_json(source))?.text)
}

pub(crate) fn is_json(source: &Source) -> bool {
    source.name.ends_with(".json")
}

/// hcl-edit bounds its recursion, but unoptimised it needs more stack than a caller may have.
fn on_parser_stack<T: Send>(parse: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| Diagnostic::error(format!("cannot start the parser's thread: {error}")))?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn span(source: &Arc<Source>, range: Range<usize>) -> Span {
    Span { source: source.clone(), range }
}

/// The character at `offset`, or the end of the text.
fn point(source: &Arc<Source>, offset: usize) -> Span {
    let start = source.text.floor_char_boundary(offset);
    span(source, start..source.text.ceil_char_boundary(start + 1))
}

fn too_deep() -> Diagnostic {
    Diagnostic::error(format!("this is nested deeper than the limit of {} levels", limits::NESTING))
        .hint("move a part of it into a local value")
}

/// Says what stands at `offset`, where it should not.
fn unexpected(source: &Arc<Source>, offset: usize) -> Diagnostic {
    let at = point(source, offset);
    let error = |found: &str| Diagnostic::error(format!("syntax error: unexpected {found}")).at(&at);
    let rest = &source.text[at.range.start..];
    match rest.chars().next() {
        None => error("end of file"),
        Some('\r') if !rest.starts_with("\r\n") => error("carriage return").hint("end lines with LF or CRLF"),
        Some('\r' | '\n') => error("end of line"),
        Some('"') => error("string"),
        Some(c @ ('\'' | '`' | '‘' | '’' | '“' | '”')) => {
            error(&format!("`{c}`")).hint("strings take straight double quotes: \"…\"")
        }
        Some(';') => error("`;`").hint("put each argument on a line of its own"),
        Some(c) if c.is_ascii_digit() => error("number"),
        Some(c) if c.is_alphabetic() || c == '_' => error("name"),
        Some(c) if c.is_ascii_graphic() => error(&format!("`{c}`")),
        Some(c) => error(&format!("character U+{:04X}", u32::from(c))).hint("retype it: it may be invisible"),
    }
}

/// Puts hcl-edit's error in our words. Its own speak of the masked text, and list every character
/// that could have come next.
fn explain(error: &parser::Error, source: &Arc<Source>, offset: usize) -> Diagnostic {
    let offset = offset + error.location().offset();
    let message = error.message();
    let expected = match message.split_once(';').map_or(message, |(label, _)| label) {
        "invalid nesting depth" => return too_deep().at(&point(source, offset)),
        "invalid binary operation" => {
            let summary = format!("this has more than the limit of {} operators in a row", limits::OPERATORS);
            return Diagnostic::error(summary).hint("move a part of it into a local value").at(&point(source, offset));
        }
        "invalid attribute" if message.contains("redefined") => {
            let rest = source.text.get(offset..).unwrap_or_default();
            let name = rest.split(|c: char| c.is_whitespace() || c == '=').next().unwrap_or_default();
            return body::set_twice(name, &span(source, offset..offset + name.len()));
        }
        "invalid expression" => "expected an expression",
        "invalid structure" => "expected `=` and a value, or a block's labels and `{`",
        "invalid block body" => "expected an argument or a block on a line of its own, or `}`",
        "invalid traversal operator" => "expected an attribute name",
        "expected newline or eof" => "expected the end of the line",
        other if other.starts_with("expected `]`") => "expected a comma or the closing bracket",
        other if other.starts_with("expected `)`") => "expected a comma or `)`",
        other if other.starts_with("expected") => other,
        _ => return unexpected(source, offset),
    };
    let mut error = unexpected(source, offset);
    error.summary = format!("{}; {expected}", error.summary);
    error
}
