//! Errors and warnings, as the user will see them.

use std::fmt;

use crate::wit::types::{self, Diagnostic, Severity};

/// The result of anything that a provider does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in which attribute, and what the user can do about it.
///
/// `?` makes one from any standard error. [`Attr::error`](crate::Attr::error) makes one that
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
    pointer: String,
    code: Option<String>,
    rejected: bool,
    outcome_unknown: bool,
}

impl Error {
    /// An error with a one-line summary.
    pub fn new(summary: impl Into<String>) -> Self {
        Self(Box::new(Inner { summary: summary.into(), ..Inner::default() }))
    }

    /// Adds further lines, such as what the server said.
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// Adds what the user can do about it.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Points at an attribute. Repeat it, innermost first, to point inside a nested one.
    pub fn at<S, T>(self, attribute: crate::Attr<S, T>) -> Self {
        self.within(attribute.name())
    }

    /// Says that a failed create certainly made nothing, so that there is nothing to look for.
    /// The host works this out by itself for HTTP, from a 4xx status. Outside `create` it has no effect.
    pub fn rejected(mut self) -> Self {
        self.0.rejected = true;
        self
    }

    /// The kind of failure, if the host reported it: `denied`, `invalid`, `not-found`, `connect`,
    /// `timeout`, `deadlock`, `limit` or `io`. Later hosts may add more.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// Whether this is an HTTP request that got no response, but that the server may have acted on.
    pub fn is_outcome_unknown(&self) -> bool {
        self.0.outcome_unknown
    }

    pub(crate) fn outcome_unknown(mut self) -> Self {
        self.0.outcome_unknown = true;
        self
    }

    /// The end of a wait, with the `last` error that was met on the way.
    pub(crate) fn timeout(summary: String, last: Option<Self>) -> Self {
        let mut error = Inner { summary, code: Some("timeout".to_owned()), ..Inner::default() };
        if let Some(Self(last)) = last {
            let more = last.detail.map(|detail| format!("\n{detail}")).unwrap_or_default();
            (error.detail, error.hint) = (Some(format!("The last error was: {}{more}", last.summary)), last.hint);
        }
        Self(Box::new(error))
    }

    pub(crate) fn is_rejection(&self) -> bool {
        self.0.rejected
    }

    /// The same error, seen from the value that holds `name`.
    pub(crate) fn within(mut self, name: &str) -> Self {
        self.0.pointer.insert_str(0, &format!("/{}", name.replace('~', "~0").replace('/', "~1")));
        self
    }

    pub(crate) fn from_host(error: types::Error) -> Self {
        Self(Box::new(Inner { summary: error.message, code: Some(error.code), ..Inner::default() }))
    }

    pub(crate) fn into_diagnostic(self, severity: Severity) -> Diagnostic {
        let Inner { summary, detail, hint, pointer, .. } = *self.0;
        Diagnostic { severity, summary, detail, hint, path: Some(pointer).filter(|pointer| !pointer.is_empty()) }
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

    /// Adds a problem that does not.
    pub fn warn(&mut self, warning: Error) {
        self.0.push(warning.into_diagnostic(Severity::Warning));
    }
}
