//! The diagnostics for Azure settings and credentials.

use bulkhead_model::{Diagnostic, codes, printable};

/// Returns the diagnostic for a setting that is wrong.
pub(super) fn invalid(summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary).code(codes::INVALID)
}

/// Returns the diagnostic for a request or a command that failed. It reads "cannot `purpose`", followed by the first
/// line of `cause`.
pub(super) fn request_failed(purpose: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(format!("cannot {purpose}: {}", printable(first_line(cause)))).code(codes::DENIED)
}

/// Returns the first line of `text` that is not blank.
pub(super) fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}
