//! The settings that `-backend-config` adds to a `backend` block.
//!
//! They are often secrets, so errors name their place in words, and quote nothing.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Source, Type, Value};

use crate::syntax::{self, Argument};
use crate::{Body, Evaluator, Expr, Module, NoScope};

impl Module {
    /// The settings in one `-backend-config` option: `NAME=VALUE`, or else a file under `dir`.
    pub fn backend_config(&self, dir: &Path, option: &str, schema: &Block) -> Result<Fields, Diagnostics> {
        let body = match option.split_once('=') {
            // Other errors would quote it as a name, and it may have a password in it.
            parts if parts.map_or(option, |(name, _)| name).contains("://") => {
                Err(Diagnostic::error(format!("{OPTION} has a URL with no name")).hint("write `NAME=VALUE`"))
            }
            Some((name, text)) => assignment(name.trim(), text, schema),
            None => self.rules.read_argument(dir, option.as_ref()).and_then(|source| syntax::parse_values(&source)),
        };
        let body = body.map_err(unquoted)?;
        let decoded = Evaluator::new(dir).confined(self.rules.confined).decode(&body, schema, &NoScope);
        let decoded = decoded.map_err(|errors| errors.into_iter().map(unquoted).collect::<Diagnostics>())?;
        let names = body.arguments.iter().map(|it| &it.name).chain(body.blocks.iter().map(|it| &it.name));
        Ok(names.map(|name| (name.clone(), decoded.field(name).clone())).collect())
    }
}

const OPTION: &str = "`-backend-config`";

/// As in Terraform, the text is an expression only if the setting is a collection or an object.
fn assignment(name: &str, text: &str, schema: &Block) -> Result<Body, Diagnostic> {
    let source = Arc::new(Source { name: OPTION.into(), text: text.into() });
    let value = match schema.attributes().get(name).map(|attribute| &attribute.ty) {
        None | Some(Type::String | Type::Number | Type::Bool) => literal(&source, Value::String(text.into())),
        Some(_) => syntax::parse_expr(&source)?,
    };
    let mut body = Body::empty(value.span.clone());
    body.arguments.push(Argument { name: name.into(), name_span: value.span.clone(), value });
    Ok(body)
}

fn literal(source: &Arc<Source>, value: Value) -> Expr {
    Expr { kind: syntax::Kind::Literal(value), span: bulkhead_model::Span { source: source.clone(), range: 0..0 } }
}

fn unquoted(mut error: Diagnostic) -> Diagnostic {
    if let Some(span) = error.span.take() {
        let has_line = span.source.name != OPTION && !span.range.is_empty();
        let place = if has_line { span.to_string() } else { span.source.name.clone() };
        error.summary = format!("{place}: {}", error.summary);
    }
    error
}
