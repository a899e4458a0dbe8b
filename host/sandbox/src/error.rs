//! The two ways in which a host call can go wrong: the guest gets an error, or the host ends the guest.

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::policy::Limit;

/// The error of a host call. The guest gets the code and the message, and only the user sees the hint.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct HostError {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
}

impl HostError {
    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None }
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
        Self { code: error.code.unwrap_or(codes::IO), message: error.summary, hint: error.hint }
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
