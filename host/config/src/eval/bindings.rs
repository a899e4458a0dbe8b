//! Evaluation with names that a block gives, rather than a module.

use bulkhead_model::{Diagnostic, Str, Value};

use super::{Evaluator, Scope};
use crate::Expr;

impl Evaluator {
    /// The value of `expr` inside `dynamic` blocks with these `iterators`, innermost last.
    pub(crate) fn evaluate_inside(
        &self,
        expr: &Expr,
        scope: &dyn Scope,
        iterators: &[(Str, Value)],
    ) -> Result<Value, Diagnostic> {
        self.evaluate_paced(expr, scope, iterators)
    }
}
