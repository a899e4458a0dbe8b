//! Records what an operation does, and what it is denied, in the audit log.

use bulkhead_model::codes;
use bulkhead_provider::audit::{Access, Entry, Outcome, PendingOutcome};

use super::Operation;
use crate::error::HostError;

/// Something that the audit log has been told is about to happen, if there is a log.
#[must_use]
pub(crate) struct Audited(Option<PendingOutcome>);

impl Operation {
    /// Records that the host is about to carry out an `access`, whose texts must be sanitized. If this fails, the host
    /// must not go on.
    pub(crate) fn audit(&self, access: impl FnOnce() -> Access) -> Result<Audited, HostError> {
        let Some(log) = self.scope.host().audit_log() else { return Ok(Audited(None)) };
        Ok(Audited(Some(log.begin(&self.audit_entry(access()))?)))
    }

    /// Records that an `access` was denied, if that is what `error` says.
    pub(crate) fn audit_denial(&self, error: &HostError, access: impl FnOnce() -> Access) {
        if error.code != codes::DENIED {
            return;
        }
        let entry = || {
            let needs = self.printable_grants(error).into_iter().map(|grant| grant.line).collect();
            self.audit_entry(access()).denied(self.sanitize(&error.message), needs)
        };
        // The guest is denied whether or not this is written.
        if let Err(error) = self.scope.host().audit(entry) {
            tracing::warn!("{}", error.summary);
        }
    }

    fn audit_entry(&self, access: Access) -> Entry {
        Entry::allowed(&self.grants().name, &self.call.subject, self.kind.as_str(), access)
    }
}

impl Audited {
    /// Records the outcome. `describe` gives that of a success.
    pub(crate) fn finish<T>(self, result: &Result<T, HostError>, describe: impl FnOnce(&T) -> Outcome) {
        let Some(pending) = self.0 else { return };
        pending.finish(match result {
            Ok(value) => describe(value),
            Err(error) => Outcome::Failed { error: error.code },
        });
    }
}
