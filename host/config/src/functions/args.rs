//! The arguments that a function's implementation receives, with an accessor for each type.

use bulkhead_model::{Fields, Number, Value};

use super::{FileAccess, FunctionError, FunctionResult};
use crate::phase::Phase;

/// The arguments of a call, already counted and converted to the kinds of their parameters.
pub(super) struct Args<'a> {
    pub(super) values: &'a [Value],
    pub(super) files: &'a FileAccess,
    pub(super) phase: Phase,
}

impl Args<'_> {
    /// Returns an argument, or null for an optional one that was not given.
    pub(super) fn get(&self, index: usize) -> &Value {
        static ABSENT: Value = Value::NULL;
        self.values.get(index).unwrap_or(&ABSENT)
    }

    /// Returns the argument for a parameter that is declared as a string.
    pub(super) fn string(&self, index: usize) -> &str {
        self.get(index).as_str().unwrap_or_default()
    }

    pub(super) fn number(&self, index: usize) -> FunctionResult<&Number> {
        self.get(index).as_number().ok_or_else(|| self.type_error(index, "a number"))
    }

    pub(super) fn integer(&self, index: usize) -> FunctionResult<i64> {
        self.number(index)?.to_i64().ok_or_else(|| FunctionError::new("a whole number is required").at_argument(index))
    }

    pub(super) fn unsigned_integer(&self, index: usize) -> FunctionResult<usize> {
        let integer = self.integer(index)?;
        usize::try_from(integer).map_err(|_| FunctionError::new("the number must not be negative").at_argument(index))
    }

    /// Returns the elements of a list, a set or a tuple.
    pub(super) fn elements(&self, index: usize) -> FunctionResult<&[Value]> {
        self.get(index).elements().ok_or_else(|| self.type_error(index, "a list, set or tuple"))
    }

    /// Returns the elements of a list or a tuple, and refuses a set.
    pub(super) fn ordered_elements(&self, index: usize) -> FunctionResult<&[Value]> {
        match self.get(index).peel() {
            Value::List(_, elements) | Value::Tuple(elements) => Ok(elements),
            _ => Err(self.type_error(index, "a list or tuple")),
        }
    }

    /// Returns the elements of a list of strings, none of which may be null.
    pub(super) fn strings(&self, index: usize) -> FunctionResult<Vec<&str>> {
        let strings: Option<Vec<&str>> = self.elements(index)?.iter().map(Value::as_str).collect();
        strings.ok_or_else(|| FunctionError::new("the list must not hold null").at_argument(index))
    }

    /// Returns the entries of a map, or the attributes of an object.
    pub(super) fn fields(&self, index: usize) -> FunctionResult<&Fields> {
        self.get(index).fields().ok_or_else(|| self.type_error(index, "a map or object"))
    }

    /// Returns the error for an argument that is not of the `expected` type.
    pub(super) fn type_error(&self, index: usize, expected: &str) -> FunctionError {
        let argument = self.get(index);
        let found = if argument.is_null() { "null".to_owned() } else { argument.ty().to_string() };
        FunctionError::new(format!("{expected} is required, but have {found}")).at_argument(index)
    }

    /// Returns an error that points at an argument, and quotes its value.
    pub(super) fn invalid_value(&self, index: usize, problem: &str) -> FunctionError {
        FunctionError::new(problem).quoting(self.get(index)).at_argument(index)
    }
}
