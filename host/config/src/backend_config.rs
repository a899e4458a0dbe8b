//! Reads the settings that `-backend-config` adds to a `backend` block.
//!
//! These settings are often secrets. So an error names its location in words, and does not show the source line.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Source, Span, Type, Value};

use crate::eval::{Evaluator, NoScope};
use crate::module::Module;
use crate::syntax::{self, Argument, Body, Expr, ExprKind};

const OPTION_NAME: &str = "`-backend-config`";

impl Module {
    /// Returns the settings in one `-backend-config` option, which is either `NAME=VALUE` or a file under `dir`.
    pub fn backend_config(&self, dir: &Path, option: &str, schema: &Block) -> Result<Fields, Diagnostics> {
        let body = self.parse_backend_option(dir, option, schema).map_err(hide_source_line)?;
        let evaluator = Evaluator::new(dir).confined(self.rules.confinement.clone());
        let decoded = match evaluator.decode(&body, schema, &NoScope) {
            Ok(decoded) => decoded,
            Err(errors) => return Err(errors.into_iter().map(hide_source_line).collect()),
        };
        let argument_names = body.arguments.iter().map(|argument| &argument.name);
        let block_names = body.blocks.iter().map(|block| &block.name);
        Ok(argument_names.chain(block_names).map(|name| (name.clone(), decoded.field(name).clone())).collect())
    }

    fn parse_backend_option(&self, dir: &Path, option: &str, schema: &Block) -> Result<Body, Diagnostic> {
        let assignment = option.split_once('=');
        let name_or_path = assignment.map_or(option, |(name, _)| name);
        // Any later error would quote the URL as a name or a path, and a URL may have a password in it.
        if name_or_path.contains("://") {
            return Err(Diagnostic::error(format!("{OPTION_NAME} has a URL with no name")).hint("write `NAME=VALUE`"));
        }
        match assignment {
            Some((name, text)) => parse_assignment(name.trim(), text, schema),
            None => {
                let source = self.rules.read_file_or_pipe(dir, option.as_ref())?;
                syntax::parse_values(&source)
            }
        }
    }
}

/// Returns a body with the one argument `name`. As in Terraform, `text` is parsed as an expression only if the
/// setting is a collection or an object.
fn parse_assignment(name: &str, text: &str, schema: &Block) -> Result<Body, Diagnostic> {
    let source = Arc::new(Source { name: OPTION_NAME.into(), text: text.into() });
    let value = match schema.attributes().get(name).map(|attribute| &attribute.ty) {
        None | Some(Type::String | Type::Number | Type::Bool) => {
            Expr { kind: ExprKind::Literal(Value::String(text.into())), span: Span { source, range: 0..0 } }
        }
        Some(_) => syntax::parse_expr(&source)?,
    };
    let mut body = Body::empty(value.span.clone());
    body.arguments.push(Argument { name: name.into(), name_span: value.span.clone(), value });
    Ok(body)
}

/// Moves an error's location from its span into its summary, so that the source line is not shown.
fn hide_source_line(mut error: Diagnostic) -> Diagnostic {
    if let Some(span) = error.span.take() {
        let has_line_number = span.source.name != OPTION_NAME && !span.range.is_empty();
        let location = if has_line_number { span.to_string() } else { span.source.name.clone() };
        error.summary = format!("{location}: {}", error.summary);
    }
    error
}
