//! What is left of an operation once its instance is gone, and how the guest's diagnostics reach the user.

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Path, Value, codes};
use bulkhead_provider::{Object, Stage};

use super::Operation;
use crate::bindings::types;
use crate::error::HostError;

/// The number of diagnostics that are kept of one answer.
const MAX_DIAGNOSTICS: usize = 50;

/// What the host observed during one operation, apart from the guest's answer.
pub(crate) struct Report {
    pub(crate) operation: Operation,
    pub(crate) last_checkpoint: Option<(Stage, Object)>,
    /// Whether a create, update or delete sent anything that may have made a change.
    pub(crate) has_written: bool,
    /// The reason why the planned update discards data, if it does.
    pub(crate) discards_data: Option<String>,
    /// The errors of the host calls that failed.
    pub(crate) host_errors: Vec<HostError>,
    /// The error of the latest `wasi:http` request. The guest cannot quote it, since it was given only an error code.
    pub(crate) wasi_http_error: Option<HostError>,
    /// What the guest wrote to stdout and stderr. It has not been sanitized.
    pub(crate) output: String,
}

impl Report {
    /// Sanitizes the diagnostics that the guest returned. Their paths point into `value`.
    pub(crate) fn convert_diagnostics(&self, mut from_guest: Vec<types::Diagnostic>, value: &Value) -> Diagnostics {
        // Errors come first, so that no number of warnings can push one out.
        from_guest.sort_by_key(|diagnostic| diagnostic.severity != types::Severity::Error);
        let kept = from_guest.into_iter().take(MAX_DIAGNOSTICS);
        kept.map(|diagnostic| self.convert_diagnostic(diagnostic, value)).collect()
    }

    /// Sanitizes one diagnostic. If a failed host call caused it, it gets the code and the hint of that call's error.
    fn convert_diagnostic(&self, from_guest: types::Diagnostic, value: &Value) -> Diagnostic {
        let types::Diagnostic { severity, mut summary, detail, mut hint, path } = from_guest;
        let mut cause = self.host_errors.iter().rfind(|error| summary.contains(&error.message));
        if cause.is_none()
            && severity == types::Severity::Error
            && let Some(error) = &self.wasi_http_error
        {
            summary += &format!(" (its last request: {error})");
            cause = Some(error);
        }
        if let Some(cause) = cause
            && cause.hint.is_some()
        {
            hint = cause.hint.clone();
        }

        let sanitize = |text: String| self.operation.sanitize(&text);
        let summary = sanitize(summary).replace('\n', " ");
        let mut diagnostic = match severity {
            types::Severity::Error => Diagnostic::error(summary),
            types::Severity::Warning => Diagnostic::warning(summary),
        };
        diagnostic.detail = detail.map(sanitize);
        diagnostic.hint = hint.map(sanitize);
        diagnostic.code = cause.map(|error| error.code);
        if let Some(cause) = cause {
            self.explain_denial(&mut diagnostic, cause);
        }
        let pointer = sanitize(path.unwrap_or_default());
        diagnostic.path(Path::from_pointer(&pointer, value))
    }

    /// Adds a warning for each denial that the guest did not report, and sets the subject on every diagnostic.
    pub(crate) fn finish_diagnostics(&self, mut diagnostics: Diagnostics) -> Diagnostics {
        for denial in self.host_errors.iter().filter(|error| error.code == codes::DENIED) {
            let message = self.operation.sanitize(&denial.message);
            let is_reported = diagnostics.iter().any(|diagnostic| diagnostic.summary.contains(&message));
            if !is_reported {
                let mut warning = Diagnostic::warning(message).code(denial.code);
                warning.hint = denial.hint.as_deref().map(|hint| self.operation.sanitize(hint));
                self.explain_denial(&mut warning, denial);
                diagnostics.push(warning);
            }
        }
        self.operation.call().with_subject(diagnostics)
    }

    /// Adds to `diagnostic` what the user needs in order to lift the denial that is its `cause`, if it is one.
    fn explain_denial(&self, diagnostic: &mut Diagnostic, cause: &HostError) {
        diagnostic.missing_grants = self.operation.printable_grants(cause);
        if let Some(caution) = &cause.caution {
            let lines = diagnostic.detail.take().into_iter().chain([self.operation.sanitize(caution)]);
            diagnostic.detail = Some(lines.collect::<Vec<_>>().join("\n"));
        }
    }

    /// Returns the error for an answer that breaks the provider contract, or that is too large.
    pub(crate) fn invalid_answer(&self, mismatch: impl Into<Mismatch>) -> Diagnostic {
        self.operation.invalid_answer(mismatch)
    }
}
