//! The diagnostics about an *unsettled* create, which is one that an earlier run sent without recording the outcome.

use bulkhead_model::{Diagnostic, InstanceAddr, codes, shell_word};
use bulkhead_state::{Record, RecoveryKey};

/// Returns the warning for a create whose object has been found by its name.
pub(super) fn object_found() -> Diagnostic {
    Diagnostic::warning("an earlier run created it but did not record that; it has been found, and will be recorded")
}

/// Returns the warning for an object that has been found, but without the secret in `attribute`.
pub(super) fn secret_lost(attribute: &str) -> Diagnostic {
    Diagnostic::warning(format!("its server shows `{attribute}` only when it is created, so it must be replaced"))
}

/// Returns the error for an object that has the name of an unsettled create, but differs from it in `argument`.
pub(super) fn object_differs(addr: &InstanceAddr, argument: &str) -> Diagnostic {
    let addr = shell_word(&addr.to_string()).into_owned();
    Diagnostic::error("an earlier run may have created it, but the object with its name is not what was being created")
        .detail(format!("Its `{argument}` differs, so it may be someone else's. It is left alone."))
        .hint(format!(
            "if it is yours: bulkhead import {addr} ID\nif not: bulkhead state rm {addr}, and choose another name"
        ))
        .code(codes::UNSETTLED)
}

/// Returns the warning for a create that is safe to send again.
pub(super) fn will_repeat_create() -> Diagnostic {
    Diagnostic::warning(
        "an earlier run may have created it; the same idempotency token will be sent, so that it is created only once",
    )
}

/// Returns the error for a create whose outcome only a person can find out.
pub(super) fn needs_manual_check(addr: &InstanceAddr, recovery_key: &RecoveryKey, record: &Record) -> Diagnostic {
    let reason = match recovery_key {
        RecoveryKey::Overtaken => "Another tool has written the state since, without it.",
        RecoveryKey::Name => "It cannot be looked for until its provider's configuration is known.",
        RecoveryKey::Token(_) => "The request was sent, and no answer was recorded.",
    };
    // The id does not go in the command, since many types are imported by more than their `id`.
    let id = match record.id() {
        Some(id) => format!(", under the id {id:?}"),
        None => String::new(),
    };
    let addr = shell_word(&addr.to_string()).into_owned();
    Diagnostic::error("an earlier run may have created it, but it is not in the state")
        .detail(format!(
            "{reason}\nIt is skipped, with everything that depends on it, so that it is not created twice."
        ))
        .hint(format!(
            "look for it on its server{id}\nif it is there: bulkhead import {addr} ID\nif not: bulkhead state rm {addr}"
        ))
        .code(codes::UNSETTLED)
}
