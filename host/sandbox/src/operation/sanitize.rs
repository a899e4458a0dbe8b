//! Makes text from a guest or a server safe to print. All such text has to pass through here.

use bulkhead_model::{MissingGrant, printable};
use bulkhead_provider::sensitivity::Secrets;

use super::Operation;
use crate::error::HostError;

/// The number of characters that are kept of any one text.
const MAX_TEXT_CHARS: usize = 8000;
/// The number of bytes of a text that are looked at, before its control characters are removed.
const MAX_RAW_TEXT_BYTES: usize = 8 * MAX_TEXT_CHARS;

impl Operation {
    /// Returns the first `max_bytes` of `text`, without any secret that this operation could know.
    pub(crate) fn redact(&self, text: &str, max_bytes: usize) -> String {
        let operator_secrets = self.call.operator_secrets.as_deref();
        let input_secrets = self.input_secrets.get_or_init(|| Secrets::from_values(&self.inputs, operator_secrets));
        self.scope.redactor().redact(text, max_bytes, input_secrets, self.call.sensitive.as_deref(), operator_secrets)
    }

    /// Returns `text` redacted, truncated, and without the characters that could control a terminal.
    pub(crate) fn sanitize(&self, text: &str) -> String {
        let text = printable(&self.redact(text, MAX_RAW_TEXT_BYTES)).into_owned();
        let max_bytes = text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.len(), |(offset, _)| offset);
        // The text is redacted a second time, since removing a character could have joined the halves of a secret.
        self.redact(&text, max_bytes)
    }

    /// Returns the lines of policy that a `denial` asks for, or none if any of them would show a secret.
    pub(crate) fn printable_grants(&self, denial: &HostError) -> Vec<MissingGrant> {
        let is_printable = denial.missing_grants.iter().all(|grant| self.sanitize(&grant.line) == grant.line);
        if is_printable { denial.missing_grants.clone() } else { Vec::new() }
    }

    /// Sanitizes `text`, and indents its later lines, so that it cannot pass for more than one entry of the log.
    pub(crate) fn sanitize_for_log(&self, text: &str) -> String {
        self.sanitize(text).trim_end().replace('\n', "\n  | ")
    }
}
