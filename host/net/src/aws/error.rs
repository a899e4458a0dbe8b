//! The diagnostics for a search for AWS credentials that has failed.

use bulkhead_model::{Diagnostic, codes};

use crate::credential_context::describe_error;

/// Returns the diagnostic for a credential source that failed with an error from reqsign.
pub(super) fn source_error(error: &reqsign_core::Error) -> Diagnostic {
    credentials_error(describe_error(error))
}

/// Returns the diagnostic for a credential source that failed because of `cause`.
///
/// The cause may quote a command's output, so it goes in the hint, which the user sees and a provider does not.
pub(super) fn credentials_error(cause: String) -> Diagnostic {
    Diagnostic::error("cannot get AWS credentials").hint(cause).code(codes::DENIED)
}
