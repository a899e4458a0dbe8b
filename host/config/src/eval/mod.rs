//! Evaluates expressions, and carries unknown and sensitive values through them as Terraform does.
//!
//! A value is *marked* when it is wrapped in [`Value::Sensitive`]. An error never quotes a value directly, only
//! through [`Evaluation::quote`].
//!
//! Evaluation is recursive, and must reach its depth limit in 1 MiB of stack even in an unoptimised build. So the
//! methods that recurse are kept short, and leave the rest of their work to functions that do not.

mod call;
mod conditional;
mod error;
mod evaluation;
mod for_expr;
mod operators;
mod scope;
mod secrets;
mod template_call;
mod time_limit;
mod traversal;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Str, Value};

pub(crate) use self::call::check_function_exists;
pub(crate) use self::error::invalid_name;
use self::evaluation::Evaluation;
pub use self::scope::{NoScope, Scope, SecretScope};
use self::secrets::SecretGuard;
use self::time_limit::TimeLimit;
use crate::confinement::Confinement;
use crate::functions::FileAccess;
use crate::syntax::Expr;

/// Turns the expressions of one project into values.
#[derive(Debug, Clone)]
pub struct Evaluator {
    files: FileAccess,
    timeout: Duration,
}

impl Evaluator {
    /// Returns an evaluator whose file functions start relative paths at `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { files: FileAccess { root: root.into(), confinement: None }, timeout: Duration::MAX }
    }

    /// Sets how long any one expression may take before it fails.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the files that the file functions may read, as an operator's policy does. With `None`, they may read any.
    pub fn confined(mut self, confinement: Option<Arc<Confinement>>) -> Self {
        self.files.confinement = confinement;
        self
    }

    /// Returns the value of `expr`.
    pub fn evaluate(&self, expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        self.evaluate_with_iterators(expr, scope, &[])
    }

    /// Returns the value of `expr` inside `dynamic` blocks with these `iterators`, innermost last.
    ///
    /// A slow expression is evaluated twice, for the reasons given in [`time_limit`].
    pub(crate) fn evaluate_with_iterators(
        &self,
        expr: &Expr,
        scope: &dyn Scope,
        iterators: &[(Str, Value)],
    ) -> Result<Value, Diagnostic> {
        let start = |time_limit| {
            let mut evaluation = Evaluation::new(scope, Some(&self.files), iterators.to_vec(), time_limit);
            evaluation.secrets = SecretGuard::new(scope, expr, !iterators.is_empty());
            evaluation
        };
        let mut inline_attempt = start(TimeLimit::inline());
        let mut result = inline_attempt.eval_and_check_size(expr);
        if inline_attempt.time_limit.needs_blocking_attempt() {
            scope.run_blocking(&mut || {
                let mut blocking_attempt = start(TimeLimit::blocking(self.timeout));
                result = blocking_attempt.eval_and_check_size(expr);
            });
        }
        result.map_err(|error| *error.diagnostic)
    }

    /// Returns the value of `expr`, which is to decide `what`, such as "a condition". That value must not be a secret.
    pub(crate) fn evaluate_decision(
        &self,
        expr: &Expr,
        scope: &dyn Scope,
        iterators: &[(Str, Value)],
        what: &str,
    ) -> Result<Value, Diagnostic> {
        let value = self.evaluate_with_iterators(expr, scope, iterators)?;
        let guard = SecretGuard::new(scope, expr, !iterators.is_empty());
        guard.check_decision(&value, expr, what).map_err(|error| *error.diagnostic)?;
        Ok(value)
    }

    /// Returns the value of an expression that may neither refer to anything nor call a function. The expression may
    /// be the value of a sensitive variable, so errors quote nothing from it.
    pub(crate) fn constant(expr: &Expr) -> Result<Value, Diagnostic> {
        let mut evaluation = Evaluation::new(&NoScope, None, Vec::new(), TimeLimit::blocking(Duration::MAX));
        evaluation.redacts_values = true;
        evaluation.eval_and_check_size(expr).map_err(|error| *error.diagnostic)
    }
}
