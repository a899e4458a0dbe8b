//! The error type of the built-in functions.

use std::fmt::Display;

use bulkhead_model::{Mismatch, NumberError, Value};

use crate::limits::LimitExceeded;

/// The most bytes that an error quotes from an argument.
const MAX_QUOTE_BYTES: usize = 200;

pub(super) type FunctionResult<T = Value> = Result<T, FunctionError>;

/// The reason why a function has no result.
#[derive(Debug)]
pub(crate) struct FunctionError {
    /// The description of what is wrong, which must reveal nothing of any argument.
    pub(crate) problem: String,
    /// The part of the message that is taken from the arguments. It is dropped if one of them is sensitive.
    pub(crate) quote: Option<String>,
    /// The position of the offending argument.
    pub(crate) argument: Option<usize>,
    /// Whether `try` and `can` must pass the error on, because it comes from a limit of Bulkhead or from the policy.
    pub(crate) is_fatal: bool,
}

impl FunctionError {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), quote: None, argument: None, is_fatal: false }
    }

    /// Returns an error that `try` and `can` do not catch.
    pub(super) fn fatal(problem: impl Into<String>) -> Self {
        Self { is_fatal: true, ..Self::new(problem) }
    }

    pub(super) fn at_argument(self, index: usize) -> Self {
        Self { argument: Some(index), ..self }
    }

    /// Adds text that comes from the arguments, and shortens it if it is long.
    pub(super) fn quoting(self, quote: impl Display) -> Self {
        let mut quote = quote.to_string();
        if quote.len() > MAX_QUOTE_BYTES {
            quote.replace_range(quote.floor_char_boundary(MAX_QUOTE_BYTES).., "…");
        }
        Self { quote: Some(quote), ..self }
    }

    pub(super) fn without_quote(self) -> Self {
        Self { quote: None, ..self }
    }
}

impl From<LimitExceeded> for FunctionError {
    fn from(LimitExceeded(problem): LimitExceeded) -> Self {
        Self::fatal(problem)
    }
}

impl From<Mismatch> for FunctionError {
    fn from(Mismatch { path, problem, .. }: Mismatch) -> Self {
        let error = Self::new(problem);
        if path.steps().is_empty() { error } else { error.quoting(format!("at `{path}`")) }
    }
}

impl From<NumberError> for FunctionError {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}
