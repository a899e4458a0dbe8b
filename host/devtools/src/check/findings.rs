//! The messages in which the check says what is wrong with a provider, and how to fix it.
//!
//! An *orphan* is an object that exists, but is not in the state. A *perpetual diff* is a change that every plan shows,
//! even straight after an apply.

use bulkhead_engine::{Action, Change};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Value, codes};
use bulkhead_views::render::text::first_few;

use super::fault::{InjectedFault, RecordedCall};
use super::harness::Preview;

const CHECKPOINT_EARLY_HINT: &str = "record the object with an `exists` checkpoint as soon as its id is known";

pub(super) fn has_code(errors: &Diagnostics, code: &str) -> bool {
    errors.iter().any(|error| error.code == Some(code))
}

/// Returns whether a provider crashed or returned something invalid, rather than failing in an orderly way.
pub(super) fn has_crashed(errors: &Diagnostics) -> bool {
    errors.iter().any(|error| matches!(error.code, Some(codes::PANIC | codes::TRAP | codes::CONTRACT)))
}

fn error_about(addr: &InstanceAddr, summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary).subject(addr)
}

/// Returns `introduction`, followed on further lines by the summary and the detail of the first error in `diagnostics`.
fn quote_first_error(introduction: &str, diagnostics: &[Diagnostic]) -> String {
    let mut lines = vec![introduction];
    if let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        lines.push(&error.summary);
        if let Some(detail) = &error.detail {
            lines.push(detail);
        }
    }
    lines.join("\n")
}

/// Returns the names of the attributes that differ between two objects, in backticks, or none if either is null.
///
/// An attribute usually becomes unknown only because another has changed, so unknown attributes are listed only if no
/// known attribute differs.
fn changed_attributes(before: &Value, after: &Value) -> Vec<String> {
    let Some(fields) = after.fields() else { return Vec::new() };
    if before.is_null() {
        return Vec::new();
    }
    let mut known = Vec::new();
    let mut unknown = Vec::new();
    for (name, value) in fields {
        if value.is_unknown() {
            unknown.push(format!("`{name}`"));
        } else if !before.field(name).same(value) {
            known.push(format!("`{name}`"));
        }
    }
    if known.is_empty() { unknown } else { known }
}

/// Returns the finding that `read` does not find an object straight after `write`, which is "create" or "update".
pub(super) fn gone_after_write(addr: &InstanceAddr, write: &str) -> Diagnostic {
    error_about(addr, format!("orphan: read says that the object is gone, straight after its {write}"))
        .detail("The next apply would remove it from the state and create another.")
        .hint(format!("have the {write} return all that read needs to find it, and wait until the server shows it"))
}

/// Returns a finding for each change in a plan that was made straight after `write`, which is "create" or "update".
pub(super) fn perpetual_diffs(preview: &Preview, write: &str) -> Diagnostics {
    // An object that depends on a faulty object changes too, but only because its inputs are unknown. So if some
    // objects have drifted or are gone, only those are reported.
    let is_root_cause =
        |change: &Change| change.before.is_null() || preview.drift.iter().any(|drift| drift.addr == change.addr);
    let has_root_cause = preview.changes.iter().any(is_root_cause);
    let reported = preview.changes.iter().filter(|change| !has_root_cause || is_root_cause(change));
    reported.map(|change| perpetual_diff(change, preview, write)).collect()
}

fn perpetual_diff(change: &Change, preview: &Preview, write: &str) -> Diagnostic {
    if change.before.is_null() {
        return gone_after_write(&change.addr, write);
    }
    let verb = if change.action == Action::Replace { "replace" } else { "update" };
    let finding =
        error_about(&change.addr, format!("perpetual diff: straight after its {write}, a plan would {verb} it"));

    let changed = changed_attributes(&change.before, &change.after);
    let names = first_few(changed.iter());
    let is_caused_by_read = preview.drift.iter().any(|drift| {
        drift.addr == change.addr
            && changed_attributes(&drift.before, &drift.after).iter().any(|name| changed.contains(name))
    });
    if is_caused_by_read {
        finding.detail(format!("For {names}, read returns a different value than the {write} did.")).hint(format!(
            "make sure that the {write} sends the value; if the server only spells it differently, have read keep the \
             stored value when the two mean the same, or give the attribute an `equivalence`"
        ))
    } else {
        finding
            .detail(format!("Read agrees with the {write}, and yet the plan changes {names}."))
            .hint("have plan keep the prior value unless the configuration has changed")
    }
}

pub(super) fn import_fails(addr: &InstanceAddr, errors: &Diagnostics) -> Diagnostic {
    error_about(addr, "import does not find the object that was just made")
        .detail(quote_first_error("It failed with:", errors))
        .hint(format!(
            "have import accept the object's `id`; or if its ids take another form, {}",
            import_id_hint(addr)
        ))
}

pub(super) fn no_import_id(addr: &InstanceAddr) -> Diagnostic {
    error_about(addr, "the check cannot test import, because the object has no `id`").hint(import_id_hint(addr))
}

fn import_id_hint(addr: &InstanceAddr) -> String {
    format!("add this to the example:\noutput \"import_ids\" {{ value = {{ {:?} = \"…\" }} }}", addr.to_string())
}

/// Returns the finding for a change in the plan straight after an import.
///
/// An update is only a warning, since import cannot fill in an argument that the server does not store.
pub(super) fn change_after_import(change: &Change) -> Diagnostic {
    let mut finding = match change.action {
        Action::Update => Diagnostic::warning("after an import, a plan would update the object").subject(&change.addr),
        _ => error_about(&change.addr, "after an import, a plan would replace the object"),
    };
    let names = first_few(changed_attributes(&change.before, &change.after).iter());
    if !names.is_empty() {
        finding = finding.detail(format!("It would change {names}."));
    }
    finding.hint("have import fill in every attribute that the server knows, and the defaults of the others")
}

pub(super) fn exists_after_delete(addr: &InstanceAddr) -> Diagnostic {
    error_about(addr, "orphan: delete succeeded, but read still finds the object")
        .hint("have delete wait until the object is gone, and have read ask the server and answer `gone` if it is")
}

/// Returns the finding for the `failure` of a delete whose object was already gone.
pub(super) fn second_delete_fails(failure: Diagnostic) -> Diagnostic {
    let introduction = "Bulkhead repeats a delete whenever its answer was lost. The repeated delete failed with:";
    let mut finding = Diagnostic::error("deleting an object that is already gone fails")
        .detail(quote_first_error(introduction, std::slice::from_ref(&failure)))
        .hint("have delete succeed when the server says that there is no such object");
    finding.subject = failure.subject;
    finding
}

/// Returns the finding that a fault made the provider [crash](has_crashed), with these `errors`.
pub(super) fn crashes(addr: &InstanceAddr, operation: &str, fault: &InjectedFault, errors: &Diagnostics) -> Diagnostic {
    error_about(addr, format!("broken contract: {operation} does not survive a host call that fails"))
        .detail(quote_first_error(&format!("When {fault}:"), errors))
        .hint("any host call can fail: return its error as a diagnostic")
}

pub(super) fn failure_taken_for_gone(addr: &InstanceAddr, operation: &str, fault: &InjectedFault) -> Diagnostic {
    error_about(addr, format!("orphan: {operation} takes a failure to mean that the object is gone"))
        .detail(format!("It did so when {fault}."))
        .hint("answer `gone` only when the server says that there is no such object; any doubt is an error")
}

pub(super) fn failure_ignored(addr: &InstanceAddr, operation: &str, fault: &InjectedFault) -> Diagnostic {
    let kind = if operation == "delete" { "orphan" } else { "broken contract" };
    error_about(addr, format!("{kind}: {operation} reports success although its work was not done"))
        .detail(format!("It did so when {fault}."))
        .hint("return the error of a host call that fails, or try the call again")
}

/// Returns the finding that the apply after a fault failed with `errors`, or else succeeded but left work undone.
pub(super) fn not_finished_by_next_apply(
    addr: &InstanceAddr,
    operation: &str,
    fault: &InjectedFault,
    errors: Option<&Diagnostics>,
) -> Diagnostic {
    let first_attempt = format!("In the first {operation}, {fault}.");
    let detail = match errors {
        Some(errors) => quote_first_error(&format!("{first_attempt} The next apply failed with:"), errors),
        None => format!("{first_attempt} The next apply succeeded, but left work undone."),
    };
    let is_result_unknown = errors.is_some_and(|errors| has_code(errors, codes::UNSETTLED));
    let hint = match operation {
        "create" if is_result_unknown => {
            "if the requests before the `intended` checkpoint change nothing, declare `announces_create`"
        }
        "create" => "make sure that read, update and delete can work with the object in each checkpoint",
        _ => "make sure that read shows how far the work has come, and that each step can be repeated",
    };
    error_about(addr, format!("applying again does not finish the {operation} after it failed or was interrupted"))
        .detail(detail)
        .hint(hint)
}

pub(super) fn untracked_object(addr: &InstanceAddr, fault: &InjectedFault) -> Diagnostic {
    error_about(addr, "orphan: create made the object, but left no record of it in the state")
        .detail(format!("It did so when {fault}."))
        .hint(
            "make a checkpoint before the first change, and report that nothing was created \
             only if the server has refused",
        )
}

/// Returns the finding that a create made `next_call` after `change`, when it could have made a checkpoint in between.
pub(super) fn late_checkpoint(addr: &InstanceAddr, change: &RecordedCall, next_call: &RecordedCall) -> Diagnostic {
    error_about(addr, "orphan on interrupt: create goes on working before it has recorded the object")
        .detail(format!("After {change} it calls {next_call}. An interrupt or a failure there loses the object."))
        .hint(CHECKPOINT_EARLY_HINT)
}

/// Returns the finding that a read of the first checkpoint failed with `errors`, or else said that the object is gone.
pub(super) fn useless_checkpoint(addr: &InstanceAddr, errors: Option<&Diagnostics>) -> Diagnostic {
    let detail = match errors {
        Some(errors) => quote_first_error("It failed with:", errors),
        None => "It says that the object is gone.".to_owned(),
    };
    error_about(addr, "orphan on interrupt: read does not find the object from its first checkpoint")
        .detail(detail)
        .hint("put the id, and all else that read and delete need, in every checkpoint")
}

/// Returns the warning that Bulkhead cannot find the object by itself if the answer to `creating_call` is lost.
pub(super) fn unrecoverable_create(addr: &InstanceAddr, creating_call: &RecordedCall) -> Diagnostic {
    Diagnostic::warning("if the answer to its create is lost, a person has to look for the object")
        .subject(addr)
        .detail(format!(
            "The check did not test a lost answer to {creating_call}, since it could not have deleted the object."
        ))
        .hint(
            "if users name the object, check that the name is free and make an `intended` checkpoint; if the server \
             takes an idempotency token, send it and declare `idempotent_create`",
        )
}

/// Returns the finding that the apply after a simulated crash failed with `errors`, or else created a second object.
pub(super) fn lost_in_crash(create: &Change, creating_call: &RecordedCall, errors: Option<&Diagnostics>) -> Diagnostic {
    let crash = format!("The check simulated a crash after {creating_call}.");
    let detail = match errors {
        Some(errors) => quote_first_error(&format!("{crash} The next apply failed with:"), errors),
        None => format!("{crash} The next apply created a second object."),
    };
    let hint = if create.schema.idempotent_create {
        "send the idempotency token with the request, or do not declare `idempotent_create`".to_owned()
    } else {
        format!(
            "before the first change, make an `intended` checkpoint from which read can find the object; if only the \
             server can name it, make none, do not declare `announces_create`, and {CHECKPOINT_EARLY_HINT}"
        )
    };
    error_about(&create.addr, "orphan on interrupt: the next apply does not find the object").detail(detail).hint(hint)
}
