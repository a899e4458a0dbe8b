//! The trait through which the evaluator asks its caller for the values of references.

use bulkhead_model::{Diagnostic, Value};

use crate::phase::Phase;
use crate::reference::Reference;

/// Gives the values of whatever expressions refer to.
pub trait Scope {
    /// Returns the value of `reference`.
    ///
    /// This is called for every occurrence of the reference, so it should return a clone of a value that is already
    /// built. The evaluator adds the reference's span to an error, and `try` does not catch that error.
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic>;

    /// Returns the phase that the run has reached. A scope that wraps another must forward this.
    fn phase(&self) -> Phase {
        Phase::Validating
    }

    /// Returns whether a slow expression should be abandoned, because the run is ending.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Calls `work` once, in a way that lets it take a long time without holding up other tasks.
    fn run_blocking(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Notifies the scope that a function has looked at the file system. It is given the function's name, its
    /// arguments, and its result unless it failed.
    fn read_file(&self, _name: &str, _arguments: &[Value], _result: Option<&Value>) {}

    /// Returns what the scope knows about the operator's secrets, if any value in it could hold one.
    fn secrets(&self) -> Option<&dyn SecretScope> {
        None
    }
}

/// The part of a [`Scope`] that keeps track of the operator's secrets, which an expression may pass on but not look at.
pub trait SecretScope {
    /// Returns whether the sensitive parts of the value of `reference` have to be treated as secrets.
    fn may_hold_secret(&self, reference: &Reference) -> bool;

    /// Notifies the scope that `result` was computed from `arguments` that may hold a secret. An error gives the reason
    /// why the result is not allowed.
    fn note_derived(&self, arguments: &[Value], result: &Value) -> Result<(), &'static str>;
}

impl<F: Fn(&Reference) -> Result<Value, Diagnostic>> Scope for F {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        self(reference)
    }
}

/// A scope in which every reference is an error. It is for values that must be known before anything else, such as a
/// backend's settings.
#[derive(Debug, Clone, Copy)]
pub struct NoScope;

impl Scope for NoScope {
    fn resolve(&self, _: &Reference) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error("a reference cannot be used here: the value must be a constant"))
    }
}
