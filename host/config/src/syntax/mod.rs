//! Parses text into a syntax tree of [`Body`] and [`Expr`].
//!
//! The native syntax is parsed by the hcl-edit crate, in three steps:
//!
//! 1. [`mask`] copies the text, and overwrites the parts that hcl-edit would read differently from Terraform.
//! 2. hcl-edit parses that masked copy.
//! 3. [`lower`] converts hcl-edit's tree into ours, and takes the overwritten parts from the original text.
//!
//! Files in JSON come to the same tree through [`json`], [`json_body`] and [`json_module`].

mod body;
mod errors;
mod expr;
mod json;
mod json_body;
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
use self::errors::from_parser_error;
pub use self::expr::Expr;
pub(crate) use self::expr::{BinaryOperator, ExprKind, ForExpr, FunctionCall, TraversalStep, UnaryOperator};
use self::lower::Lowering;
use self::mask::InputKind;
use crate::limits::MIB;

type Result<T> = std::result::Result<T, Diagnostic>;

const PARSER_STACK_BYTES: usize = 16 * MIB;

/// Parses a configuration file, as JSON or in the native syntax according to its name.
pub(crate) fn parse_module(source: &Arc<Source>) -> Result<Body> {
    if is_json(source) { on_parser_stack(|| json_module::parse(source)) } else { parse_native_body(source) }
}

/// Parses a file of values, such as a `.tfvars` file. In JSON, its strings are not templates.
pub(crate) fn parse_values(source: &Arc<Source>) -> Result<Body> {
    if !is_json(source) {
        return parse_native_body(source);
    }
    let body = json::parse(source)?;
    body.check_json_arguments()?;
    Ok(body)
}

fn parse_native_body(source: &Arc<Source>) -> Result<Body> {
    on_parser_stack(|| {
        let masked = mask::mask(source, InputKind::Body)?;
        let mut body = Body::empty(span(source, 0..0));
        // hcl-edit's tree is many times the size of ours, so only one chunk of it exists at a time.
        for chunk in masked.chunks() {
            let offset = chunk.start;
            let parsed =
                parser::parse_body(&masked.text[chunk]).map_err(|error| from_parser_error(&error, source, offset))?;
            Lowering::new(source, offset).lower_body(&mut body, &parsed)?;
        }
        body.check_unique_arguments()?;
        Ok(body)
    })
}

/// Parses a text that is one expression, such as the value of a `-var`.
pub(crate) fn parse_expr(source: &Arc<Source>) -> Result<Expr> {
    on_parser_stack(|| parse_expr_on_this_thread(source))
}

/// Parses a template file, in which every name is one of the template's own variables.
pub(crate) fn parse_template(source: &Arc<Source>) -> Result<Expr> {
    on_parser_stack(|| parse_template_on_this_thread(source, TemplateContext::File))
}

/// Parses one expression. The caller must be inside [`on_parser_stack`].
fn parse_expr_on_this_thread(source: &Arc<Source>) -> Result<Expr> {
    let masked = mask::mask(source, InputKind::Expression)?;
    let offset = masked.text.len() - masked.text.trim_start_matches([' ', '\t']).len();
    let text = masked.text.trim_matches([' ', '\t']);
    let parsed = parser::parse_expr(text).map_err(|error| from_parser_error(&error, source, offset))?;
    Lowering::new(source, offset).lower_expr(&parsed)
}

/// The place where a template is written, which decides what its names mean.
enum TemplateContext<'a> {
    /// The template is a file of its own, and has no references.
    File,
    /// The template is a string in a module. It has references, and the iterators of the enclosing `dynamic` blocks.
    Module { iterators: &'a [Str] },
}

/// Parses a text that is one template. The caller must be inside [`on_parser_stack`].
fn parse_template_on_this_thread(source: &Arc<Source>, context: TemplateContext) -> Result<Expr> {
    let masked = mask::mask(source, InputKind::Template)?;
    let parsed = parser::parse_template(&masked.text).map_err(|error| from_parser_error(&error, source, 0))?;
    let mut lowering = Lowering::new(source, 0);
    match context {
        TemplateContext::File => lowering.has_references = false,
        TemplateContext::Module { iterators } => lowering.bound_variables = iterators.into(),
    }
    lowering.lower_whole_template(&parsed)
}

/// Parses the quoted references in `list`, which old versions of Terraform required, as in `["local_file.page"]`.
pub(crate) fn unquote_references(list: &mut Expr) -> Result<()> {
    match &list.kind {
        ExprKind::Tuple(entries) if entries.iter().any(|entry| entry.as_text().is_some()) => {
            on_parser_stack(|| json_module::parse_strings_as_expressions(list))
        }
        _ => Ok(()),
    }
}

/// Returns a text of the same length as `source`, with spaces in place of its comments and other characters in place
/// of its strings. Returns `None` if the file is JSON, or cannot be masked.
pub(crate) fn without_comments(source: &Arc<Source>) -> Option<String> {
    if is_json(source) {
        return None;
    }
    let masked = mask::mask(source, InputKind::Body).ok()?;
    Some(masked.text)
}

pub(crate) fn is_json(source: &Source) -> bool {
    source.name.ends_with(".json")
}

pub(crate) fn is_identifier(text: &str) -> bool {
    hcl_edit::Ident::try_new(text).is_ok()
}

/// Runs `parse` on a thread with a large stack. hcl-edit bounds its recursion, but in an unoptimised build it needs
/// more stack than the caller may have.
fn on_parser_stack<T: Send>(parse: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let parser_thread = thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, parse)
            .map_err(|error| Diagnostic::error(format!("cannot start the parser's thread: {error}")))?;
        parser_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn span(source: &Arc<Source>, range: Range<usize>) -> Span {
    Span { source: source.clone(), range }
}

/// Returns the span of the character at `offset`, or an empty span at the end of the text.
fn char_span(source: &Arc<Source>, offset: usize) -> Span {
    let start = source.text.floor_char_boundary(offset);
    span(source, start..source.text.ceil_char_boundary(start + 1))
}
