//! What came of an operation, and the ways to say what should have.

use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_sandbox::Outcome;

#[derive(Debug)]
#[must_use = "say whether it `succeeds` or `fails`"]
pub struct Ran {
    /// The object that came back, if one did.
    pub value: Option<Value>,
    /// Set for create, update and delete.
    pub outcome: Option<Outcome>,
    pub diagnostics: Diagnostics,
    pub elapsed: Duration,
}

impl Ran {
    pub fn of(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self { value: None, outcome: None, diagnostics: diagnostics.into_iter().collect(), elapsed: Duration::ZERO }
    }

    /// What the guest returned, or nothing for validate and delete.
    pub fn output(&self) -> String {
        self.value.as_ref().and_then(|value| value.field("output").as_str()).unwrap_or_default().to_owned()
    }

    /// There is no error and no warning. Gives the output.
    #[track_caller]
    pub fn succeeds(&self) -> String {
        assert!(self.diagnostics.is_empty(), "{}", self.diagnostics);
        self.output()
    }

    /// There is one error, with exactly this code (`""` for none) and summary.
    #[track_caller]
    pub fn fails(&self, code: &str, summary: &str) -> &Diagnostic {
        let error = self.error();
        assert_eq!((error.code.unwrap_or_default(), &*error.summary), (code, summary), "{error}");
        error
    }

    /// There is one error, which names what it is about.
    #[track_caller]
    pub fn error(&self) -> &Diagnostic {
        let errors: Vec<_> = self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
        let [error] = errors[..] else { panic!("not one error, but: {}", self.diagnostics) };
        assert!(error.subject.is_some(), "it has no subject: {error}");
        error
    }

    /// The code and summary of each warning.
    pub fn warnings(&self) -> Vec<(&str, &str)> {
        let warnings = self.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error());
        warnings.map(|warning| (warning.code.unwrap_or_default(), &*warning.summary)).collect()
    }
}

pub fn detail(diagnostic: &Diagnostic) -> &str {
    diagnostic.detail.as_deref().unwrap_or_default()
}
