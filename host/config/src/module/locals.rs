//! The `locals` block.

use bulkhead_model::{Diagnostic, Span};

use super::Module;
use super::reader::{BodyReader, expect_labels};
use crate::errors::ErrorCollector;
use crate::syntax::{Block, Expr};

/// An entry of a `locals` block.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Local {
    /// The expression that gives the local its value.
    pub value: Expr,
    /// The location of the local's name.
    pub span: Span,
}

impl Module {
    pub(super) fn read_locals(&mut self, mut block: Block, errors: &mut ErrorCollector) -> Result<(), Diagnostic> {
        expect_labels(&block, [])?;
        for argument in block.body.arguments.drain(..) {
            let local = Local { value: argument.value, span: argument.name_span };
            errors.declare(
                &mut self.locals,
                argument.name,
                local,
                |local| &local.span,
                |name| format!("`local.{name}`"),
            );
        }
        BodyReader::new(block.body, errors).finish("in `locals`");
        Ok(())
    }
}
