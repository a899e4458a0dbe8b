//! The `output` block.

use bulkhead_model::{Diagnostic, Span, Str, Value};

use super::meta_arguments::read_depends_on;
use super::reader::{BodyReader, expect_labels};
use super::{Condition, Module};
use crate::errors::ErrorCollector;
use crate::eval::{Evaluator, Scope};
use crate::reference::ReferenceUse;
use crate::syntax::{Block, Expr};

/// An `output` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// The expression that gives the output its value.
    pub value: Expr,
    /// Whether the output is declared sensitive.
    pub sensitive: bool,
    /// The block's `description`.
    pub description: Option<Str>,
    /// The conditions that must hold before the output is evaluated.
    pub preconditions: Vec<Condition>,
    /// The entries of `depends_on`. Each holds one reference, and is not meant to be evaluated.
    pub depends_on: Vec<Expr>,
    /// The location of the block's header.
    pub span: Span,
}

impl Output {
    /// Returns every reference in the block's value, its `depends_on` and its preconditions.
    pub fn references(&self) -> Vec<ReferenceUse<'_>> {
        self.expressions().flat_map(Expr::references).collect()
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let preconditions = self.preconditions.iter().flat_map(Condition::expressions);
        std::iter::once(&self.value).chain(&self.depends_on).chain(preconditions)
    }
}

impl Module {
    pub(super) fn read_output(&mut self, block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        let [name] = expect_labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        let mut reader = BodyReader::new(block.body, errors);
        reader.reject_unsupported(&["ephemeral", "deprecated", "type"]);
        let sensitive = reader.take_bool("sensitive").unwrap_or(false);
        let description = reader.take_string("description");
        let depends_on = read_depends_on(&mut reader)?;
        let preconditions = Condition::read_all(&mut reader, "precondition")?;
        let value = reader.take_required("value");
        reader.finish("in an `output` block");

        let Some(value) = value else { return Ok(()) };
        let output = Output { value, sensitive, description, preconditions, depends_on, span };
        errors.declare(&mut self.outputs, name, output, |output| &output.span, |name| format!("output `{name}`"));
        Ok(())
    }
}

impl Evaluator {
    /// Returns the value of an output of the root module. If any part of the value is sensitive, the output must be
    /// declared sensitive.
    pub fn output(&self, output: &Output, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        let value = self.evaluate(&output.value, scope)?;
        if value.has_sensitive() && !output.sensitive {
            let error = Diagnostic::error("the output holds a sensitive value").at(output.value.span());
            return Err(error.hint("add `sensitive = true` to confirm that the output is meant to export it"));
        }
        Ok(value.sensitive_if(output.sensitive))
    }
}
