//! The two ways in which a host call can go wrong: the guest gets an error, or the host ends the guest.

use bulkhead_model::{Diagnostic, MissingGrant, codes};
use bulkhead_provider::policy::Limit;

/// The error of a host call. The guest gets the code and the message, and only the user sees the hint.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct HostError {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    /// For a denial, what the user should know before they lift it.
    pub(crate) caution: Option<Box<str>>,
    pub(crate) hint: Option<String>,
    /// For a denial, the lines that the policy would need.
    pub(crate) missing_grants: Vec<MissingGrant>,
}

impl HostError {
    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), caution: None, hint: None, missing_grants: Vec::new() }
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self::new(codes::DENIED, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(codes::INVALID, message)
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<Diagnostic> for HostError {
    fn from(error: Diagnostic) -> Self {
        let Diagnostic { code, summary, detail, hint, missing_grants, .. } = error;
        let caution = detail.filter(|_| code == Some(codes::DENIED)).map(String::into_boxed_str);
        Self { code: code.unwrap_or(codes::IO), message: summary, caution, hint, missing_grants }
    }
}

impl From<HostError> for Diagnostic {
    fn from(error: HostError) -> Self {
        let mut diagnostic = Self::error(error.message).code(error.code);
        diagnostic.detail = error.caution.map(String::from);
        diagnostic.hint = error.hint;
        diagnostic.missing_grants = error.missing_grants;
        diagnostic
    }
}

/// A reason for which the host ends a guest.
#[derive(Debug, thiserror::Error)]
#[error("the host ended the guest")]
pub(crate) enum Fault {
    /// The run was interrupted, or the tap ended this operation.
    Cancelled,
    /// The deadline passed. The text says what the operation was doing at the time.
    Deadline(String),
    /// The guest reported a panic with this message.
    Panic(String),
    /// The guest went over a limit. The text names what was too large.
    LimitExceeded(Limit, &'static str),
    /// The guest is ended for another reason, which this diagnostic explains to the user.
    Other(Box<Diagnostic>),
}

impl From<Diagnostic> for Fault {
    fn from(error: Diagnostic) -> Self {
        Self::Other(Box::new(error))
    }
}
