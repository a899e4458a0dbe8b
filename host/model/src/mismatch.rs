//! The error that says which part of a value is wrong, and why.

use std::fmt;

use crate::{Path, Step};

const TOO_LARGE: &str = "the value has too many parts";

/// An error about a part of a value that does not match its type, its configuration or its plan.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The path to the part that does not match. It is empty if the problem is with the whole value.
    pub path: Path,
    /// A description of the problem, which never quotes a sensitive value.
    pub problem: String,
}

impl Mismatch {
    /// Creates a mismatch about a whole value. Use [`Mismatch::within`] to give it a path.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: Path::default(), problem: problem.into() }
    }

    /// Creates the mismatch for a value that has more parts than a decoder allows.
    #[doc(hidden)]
    pub fn too_large() -> Self {
        Self::new(TOO_LARGE)
    }

    /// Returns whether the value was refused only because of its size.
    #[doc(hidden)]
    pub fn is_too_large(&self) -> bool {
        self.problem == TOO_LARGE
    }

    /// Adds `step` to the start of the path, which turns a mismatch in a child into a mismatch in its parent.
    pub fn within(mut self, step: Step) -> Self {
        self.path.prepend(step);
        self
    }
}

impl From<&str> for Mismatch {
    fn from(problem: &str) -> Self {
        Self::new(problem)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.problem) } else { write!(f, "`{}`: {}", self.path, self.problem) }
    }
}

impl std::error::Error for Mismatch {}
