//! The error type of evaluation, and helpers for the wording of its messages.

use bulkhead_model::{Diagnostic, Span, Type, Value};

use crate::limits::LimitExceeded;
use crate::reference::Reference;

pub(super) type EvalResult<T = Value> = Result<T, EvalError>;

/// The reason why an expression has no value. It is kept small, because every level of recursion holds several.
pub(super) struct EvalError {
    pub(super) diagnostic: Box<Diagnostic>,
    /// Whether `try` and `can` must pass the error on. An error is fatal when Bulkhead refuses to evaluate an
    /// expression that is not itself wrong, because a fallback would then quietly give a different value from
    /// Terraform's.
    pub(super) is_fatal: bool,
}

impl EvalError {
    /// Returns an error that `try` and `can` catch.
    pub(super) fn new(summary: impl Into<String>, span: &Span) -> Self {
        Diagnostic::error(summary).at(span).into()
    }

    /// Returns an error that `try` and `can` do not catch.
    pub(super) fn fatal(diagnostic: Diagnostic) -> Self {
        Self { diagnostic: Box::new(diagnostic), is_fatal: true }
    }

    pub(super) fn limit_exceeded(LimitExceeded(summary): LimitExceeded, span: &Span) -> Self {
        Self::fatal(Diagnostic::error(summary).at(span))
    }

    pub(super) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.diagnostic.hint = Some(hint.into());
        self
    }
}

impl From<Diagnostic> for EvalError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic: Box::new(diagnostic), is_fatal: false }
    }
}

/// Describes a value by its type, as in "a list of string", "an object" or "null".
pub(super) fn describe(value: &Value) -> String {
    if value.is_null() {
        return "null".to_owned();
    }
    match value.ty() {
        Type::Object(_) => "an object".to_owned(),
        ty => format!("a {ty}"),
    }
}

/// Returns the error for a name that is neither a reference nor a variable of a `for`.
pub(crate) fn invalid_name(name: &str, span: &Span) -> Diagnostic {
    if let Some(summary) = Reference::reserved_word_error(name) {
        return Diagnostic::error(summary).at(span);
    }
    if name.contains('.') {
        return Diagnostic::error("this key could be a reference, or a name with dots in it")
            .hint("put a reference in parentheses, and a name in quotes")
            .at(span);
    }
    Diagnostic::error("this name refers to nothing")
        .hint("put text in double quotes; a reference looks like `var.NAME`, `local.NAME` or `TYPE.NAME`")
        .at(span)
}
