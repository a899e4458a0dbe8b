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
    /// The error of the latest request, if the guest cannot be relied on to quote it. A `wasi:http` request gives it
    /// only an error code, and Go's libraries often put an error of their own in its place.
    pub(crate) last_request_error: Option<HostError>,
    /// Why a Go provider's latest request shows nothing about its object, if that is so.
    pub(crate) doubt: Option<String>,
    /// The interrupt or the deadline for which a Go provider was told to stop, if it was.
    pub(crate) stop_reason: Option<Diagnostic>,
    /// Whether the provider is built on Go's SDKv2, whose results Terraform lets differ from their plans.
    pub(crate) may_differ_from_plan: bool,
    /// The diagnostics from configuring the worker that this operation was the first to need.
    pub(crate) worker_diagnostics: Diagnostics,
    /// What the guest wrote to stdout and stderr. It has not been sanitized.
    pub(crate) output: String,
}

impl Report {
    /// Creates the report of an operation in which nothing has happened.
    pub(crate) fn new(operation: Operation) -> Self {
        Self {
            operation,
            last_checkpoint: None,
            has_written: false,
            discards_data: None,
            host_errors: Vec::new(),
            last_request_error: None,
            doubt: None,
            stop_reason: None,
            may_differ_from_plan: false,
            worker_diagnostics: Diagnostics::default(),
            output: String::new(),
        }
    }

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
        let mut cause = self.host_errors.iter().rfind(|error| quotes(&summary, detail.as_deref(), &error.message));
        if cause.is_none()
            && severity == types::Severity::Error
            && let Some(error) = &self.last_request_error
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
            let is_reported =
                diagnostics.iter().any(|reported| quotes(&reported.summary, reported.detail.as_deref(), &message));
            if !is_reported {
                let mut warning = Diagnostic::warning(message).code(denial.code);
                warning.hint = denial.hint.as_deref().map(|hint| self.operation.sanitize(hint));
                self.explain_denial(&mut warning, denial);
                diagnostics.push(warning);
            }
        }
        diagnostics.extend(self.worker_diagnostics.clone());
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

/// Returns whether a diagnostic with this `summary` and `detail` quotes the `message` of a host call's error.
fn quotes(summary: &str, detail: Option<&str>, message: &str) -> bool {
    summary.contains(message) || detail.is_some_and(|detail| detail.contains(message))
}
