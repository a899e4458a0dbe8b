//! Errors and warnings, as the user will see them.

use std::fmt;

use crate::wit::types::{self, Diagnostic, Severity};

/// The result of anything that a provider does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error or warning: what went wrong, in which attribute, and what the user can do about it.
///
/// `?` converts any standard error to this type. [`Attr::error`](crate::Attr::error) creates an error that
/// points at the attribute's line in the user's file.
///
/// ```
/// # use bulkhead_sdk::prelude::*;
/// # #[derive(Schema)]
/// # struct Queue { region: String }
/// let error = Queue::REGION.error("there is no such region").hint("try `west`");
/// assert_eq!(error.to_string(), "there is no such region");
/// ```
#[derive(Debug, Clone)]
pub struct Error(Box<Inner>);

#[derive(Debug, Clone, Default)]
struct Inner {
    summary: String,
    detail: Option<String>,
    hint: Option<String>,
    /// The JSON Pointer to the attribute that the error is about. It is empty if there is none.
    pointer: String,
    code: Option<String>,
    rejected: bool,
    outcome_unknown: bool,
}

impl Error {
    /// Creates an error with a one-line summary.
    pub fn new(summary: impl Into<String>) -> Self {
        Self(Box::new(Inner { summary: summary.into(), ..Inner::default() }))
    }

    /// Adds further lines, such as the server's response.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// Adds advice on what the user can do about the error.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Points the error at an attribute. To point inside a nested one, call this repeatedly, innermost first.
    pub fn at<S, T>(self, attribute: crate::Attr<S, T>) -> Self {
        self.prefix_path(attribute.name())
    }

    /// Declares that a failed create certainly made no object, so that there is none to look for.
    /// For HTTP, the host infers this from a 4xx status. Outside `create` this has no effect.
    pub fn rejected(mut self) -> Self {
        self.0.rejected = true;
        self
    }

    /// Returns the kind of failure, if the host reported it: `denied`, `invalid`, `not-found`, `connect`,
    /// `timeout`, `deadlock`, `limit` or `io`. Later hosts may add more.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// Returns whether the error is from an HTTP request that got no response, but that the server may have acted on.
    pub fn is_outcome_unknown(&self) -> bool {
        self.0.outcome_unknown
    }

    pub(crate) fn outcome_unknown(mut self) -> Self {
        self.0.outcome_unknown = true;
        self
    }

    /// Creates the error for a wait that timed out. It quotes the last error that was retried, if there was one.
    pub(crate) fn timeout(summary: String, last_error: Option<Self>) -> Self {
        let mut error = Inner { summary, code: Some("timeout".to_owned()), ..Inner::default() };
        if let Some(Self(last)) = last_error {
            let last_detail = last.detail.map(|detail| format!("\n{detail}")).unwrap_or_default();
            error.detail = Some(format!("The last error was: {}{last_detail}", last.summary));
            error.hint = last.hint;
        }
        Self(Box::new(error))
    }

    pub(crate) fn is_rejection(&self) -> bool {
        self.0.rejected
    }

    /// Puts an attribute name, map key or list index at the start of the path that the error points at.
    pub(crate) fn prefix_path(mut self, name: &str) -> Self {
        // These two escapes are those of JSON Pointer (RFC 6901).
        let escaped = name.replace('~', "~0").replace('/', "~1");
        self.0.pointer.insert_str(0, &format!("/{escaped}"));
        self
    }

    pub(crate) fn from_host(error: types::Error) -> Self {
        Self(Box::new(Inner { summary: error.message, code: Some(error.code), ..Inner::default() }))
    }

    pub(crate) fn into_diagnostic(self, severity: Severity) -> Diagnostic {
        let Inner { summary, detail, hint, pointer, .. } = *self.0;
        let path = if pointer.is_empty() { None } else { Some(pointer) };
        Diagnostic { severity, summary, detail, hint, path }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.summary)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

/// Collects every problem with a configuration, so that the user can repair them all at once.
#[derive(Debug, Default)]
pub struct Diagnostics(pub(crate) Vec<Diagnostic>);

impl Diagnostics {
    /// Adds a problem that fails the run.
    pub fn error(&mut self, error: Error) {
        self.0.push(error.into_diagnostic(Severity::Error));
    }

    /// Adds a problem that is shown to the user, but does not fail the run.
    pub fn warn(&mut self, warning: Error) {
        self.0.push(warning.into_diagnostic(Severity::Warning));
    }
}
