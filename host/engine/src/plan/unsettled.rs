//! What a plan says about a create whose outcome an earlier run never learned.

use bulkhead_model::{Diagnostic, InstanceAddr, codes, shell_word};
use bulkhead_state::{Record, RecoveryKey};

pub(super) fn found() -> Diagnostic {
    Diagnostic::warning("an earlier run created it but did not hear so; it has been found, and will be recorded")
}

pub(super) fn secret_lost(attribute: &str) -> Diagnostic {
    Diagnostic::warning(format!("its server shows `{attribute}` only when it is created, so it must be replaced"))
}

/// For an object that has the name of an unsettled create, and differs from it in this argument.
pub(super) fn not_ours(addr: &InstanceAddr, argument: &str) -> Diagnostic {
    let addr = shell_word(&addr.to_string()).into_owned();
    Diagnostic::error("an earlier run may have created it, but the object with its name is not what was being created")
        .detail(format!("Its `{argument}` differs, so it may be someone else's. It is left alone."))
        .hint(format!(
            "if it is yours: bulkhead import {addr} ID\nif not: bulkhead state rm {addr}, and choose another name"
        ))
        .code(codes::UNSETTLED)
}

pub(super) fn repeating() -> Diagnostic {
    Diagnostic::warning("an earlier run may have created it; the same token will be sent, so that it is made only once")
}

/// For one that only a person can settle.
pub(super) fn waiting(addr: &InstanceAddr, clue: &RecoveryKey, record: &Record) -> Diagnostic {
    let why = match clue {
        RecoveryKey::Overtaken => "Another tool has written the state since, without it.",
        RecoveryKey::Name => "It cannot be looked for until its provider's configuration is known.",
        _ => "The request was sent, and no answer was recorded.",
    };
    // It does not go in the command, since many types are imported by more than their `id`.
    let id = record.id().map(|id| format!(", under the id {id:?}")).unwrap_or_default();
    let addr = shell_word(&addr.to_string()).into_owned();
    Diagnostic::error("an earlier run may have created it, and it is not on record")
        .detail(format!("{why}\nIt is left alone, with all that depends on it, so that there will not be two."))
        .hint(format!(
            "look for it on its server{id}\nif it is there: bulkhead import {addr} ID\nif not: bulkhead state rm {addr}"
        ))
        .code(codes::UNSETTLED)
}
