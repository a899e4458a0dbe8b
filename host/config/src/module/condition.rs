//! Custom conditions, which are the `validation`, `precondition` and `postcondition` blocks.

use bulkhead_model::{Diagnostic, Type, Value};

use super::reader::{BodyReader, expect_labels};
use crate::errors::ErrorCollector;
use crate::eval::{Evaluator, Scope};
use crate::syntax::{Block, Expr};

/// A `validation`, `precondition` or `postcondition` block.
#[derive(Debug, Clone)]
pub struct Condition {
    /// The block's `condition` argument.
    pub(super) test: Expr,
    error_message: Expr,
}

impl Condition {
    /// Takes and reads all blocks of the type `block_type`.
    pub(super) fn read_all(parent: &mut BodyReader, block_type: &'static str) -> Result<Vec<Self>, Diagnostic> {
        let mut conditions = Vec::new();
        for block in parent.take_blocks(block_type) {
            if let Some(condition) = Self::read(block, parent.errors)? {
                conditions.push(condition);
            }
        }
        Ok(conditions)
    }

    /// Reads one block. Returns `None` if a required argument is missing, for which an error has been recorded.
    fn read(block: Block, errors: &mut ErrorCollector) -> Result<Option<Self>, Diagnostic> {
        expect_labels(&block, [])?;
        let mut reader = BodyReader::new(block.body, errors);
        let test = reader.take_required("condition");
        let error_message = reader.take_required("error_message");
        reader.finish(&format!("in a `{}` block", block.name));

        let (Some(test), Some(error_message)) = (test, error_message) else { return Ok(None) };
        // A `validation` must refer to its own variable, which is checked with a more specific error.
        if test.references().is_empty() && &*block.name != "validation" {
            return Err(Diagnostic::error("the condition refers to nothing, so it checks nothing").at(test.span()));
        }
        Ok(Some(Self { test, error_message }))
    }

    pub(super) fn expressions(&self) -> [&Expr; 2] {
        [&self.test, &self.error_message]
    }
}

impl Evaluator {
    /// Checks `conditions`, and returns an error with this `summary` for each one that is false. A condition whose
    /// result is not known yet passes.
    pub fn conditions(&self, conditions: &[Condition], summary: &str, scope: &dyn Scope) -> Vec<Diagnostic> {
        conditions.iter().filter_map(|condition| self.check_condition(condition, summary, scope).err()).collect()
    }

    fn check_condition(&self, condition: &Condition, summary: &str, scope: &dyn Scope) -> Result<(), Diagnostic> {
        let span = condition.test.span();
        let result = match self.evaluate_decision(&condition.test, scope, &[], "a condition")?.convert(&Type::Bool) {
            Ok(result) if !result.is_null() => result,
            _ => return Err(Diagnostic::error("the condition must be true or false").at(span)),
        };
        if result.is_unknown() || result.as_bool() == Some(true) {
            return Ok(());
        }
        let message = self.evaluate(&condition.error_message, scope)?.convert(&Type::String).unwrap_or(Value::NULL);
        let detail = match message.as_str() {
            Some(_) if message.is_sensitive() => "The error message is not shown, because it holds a sensitive value.",
            Some(text) => text.trim(),
            None => "The error message is not a known string.",
        };
        Err(Diagnostic::error(summary).detail(detail).at(span))
    }
}
