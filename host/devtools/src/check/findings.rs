//! What the check says is wrong with a provider, and how to repair it.

use bulkhead_engine::{Action, Change, Drift};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Value, codes};
use bulkhead_views::render::text::first_few;

use super::fault_injector::{Call, InjectedFault};
use super::harness::Preview;

const CHECKPOINT_EARLY: &str = "record the object with an `exists` checkpoint as soon as its id is known";
const ONLY_NOT_FOUND: &str =
    "answer `gone` only when the server says that there is no such object; any doubt is an error";

fn error(addr: &InstanceAddr, summary: impl Into<String>) -> Diagnostic {
    Diagnostic::error(summary).subject(addr)
}

/// `context`, and then what the first of `errors` says.
fn quoting(context: &str, errors: &Diagnostics) -> String {
    let said = errors.iter().find(|error| error.is_error());
    let lines = said.into_iter().flat_map(|error| [Some(&*error.summary), error.detail.as_deref()]).flatten();
    [context].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// The names of the attributes that differ, if both objects are there. What is unknown only follows from those.
fn differing(before: &Value, after: &Value) -> Vec<String> {
    let fields = || after.fields().filter(|_| !before.is_null()).into_iter().flatten();
    let changed = |is_known| {
        let kept = fields().filter(|(name, value)| !before.field(name).same(value) && value.is_unknown() != is_known);
        kept.map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>()
    };
    Some(changed(true)).filter(|names| !names.is_empty()).unwrap_or_else(|| changed(false))
}

pub(super) fn vanished(addr: &InstanceAddr, after: &str) -> Diagnostic {
    error(addr, format!("orphan: read says that the object is gone, straight after its {after}"))
        .detail("The next apply would forget it and make another.")
        .hint(format!("have the {after} return all that read needs to find it, and wait until the server shows it"))
}

/// One finding for each change that a plan has, straight `after` a create or update.
pub(super) fn perpetual_diffs(preview: &Preview, after: &str) -> Diagnostics {
    let explain = |Change { addr, action, before, after: planned, .. }: &Change| {
        if before.is_null() {
            return vanished(addr, after);
        }
        let names = differing(before, planned);
        let drifted = |drift: &Drift| differing(&drift.before, &drift.after).iter().any(|name| names.contains(name));
        let (verb, list) = (if *action == Action::Replace { "replace" } else { "update" }, first_few(names.iter()));
        let finding = error(addr, format!("perpetual diff: straight after its {after}, a plan would {verb} it"));
        match preview.drift.iter().any(|drift| drift.addr == *addr && drifted(drift)) {
            true => {
                finding.detail(format!("For {list}, read gives something else than the {after} did.")).hint(format!(
                    "see that the {after} sends it; if the server only spells it differently, have read keep the \
                 stored value when the two mean the same, or give the attribute an `equivalence`"
                ))
            }
            false => finding
                .detail(format!("Read agrees with the {after}, and yet the plan changes {list}."))
                .hint("have plan keep the prior value unless the configuration has changed"),
        }
    };
    // What depends on a faulty object changes with it, but has values that are not known yet to show for it.
    let is_own = |change: &&Change| change.before.is_null() || preview.drift.iter().any(|it| it.addr == change.addr);
    let has_own = preview.changes.iter().any(|change| is_own(&change));
    preview.changes.iter().filter(|change| is_own(change) || !has_own).map(explain).collect()
}

pub(super) fn not_imported(addr: &InstanceAddr, errors: &Diagnostics) -> Diagnostic {
    error(addr, "import does not find the object that was just made")
        .detail(quoting("It said:", errors))
        .hint(format!("have import accept the object's `id`; or if its ids take another form, {}", naming_id(addr)))
}

pub(super) fn no_import_id(addr: &InstanceAddr) -> Diagnostic {
    error(addr, "the type can be imported, but has no `id` to try that with").hint(naming_id(addr))
}

fn naming_id(addr: &InstanceAddr) -> String {
    format!("give the example this:\noutput \"import_ids\" {{ value = {{ {:?} = \"…\" }} }}", addr.to_string())
}

/// For the change that a plan has straight after an import. A server cannot tell what it never knew.
pub(super) fn import_differs(Change { addr, action, before, after, .. }: &Change) -> Diagnostic {
    let finding = match action {
        Action::Update => Diagnostic::warning("after an import, a plan would update the object").subject(addr),
        _ => error(addr, "after an import, a plan would replace the object"),
    };
    let list = first_few(differing(before, after).iter());
    let finding = if list.is_empty() { finding } else { finding.detail(format!("It would change {list}.")) };
    finding.hint("have import fill in every attribute that the server knows, and the defaults of the others")
}

pub(super) fn survives(addr: &InstanceAddr) -> Diagnostic {
    error(addr, "orphan: delete succeeded, but read still finds the object")
        .hint("have delete wait until the object has gone, and have read ask the server and answer `gone` then")
}

pub(super) fn second_delete(failure: Diagnostic) -> Diagnostic {
    let detail = quoting("A delete is repeated whenever its answer was lost. This one said:", &failure.clone().into());
    let mut finding = Diagnostic::error("deleting an object that is already gone fails")
        .detail(detail)
        .hint("have delete succeed when the server says that there is no such object");
    finding.subject = failure.subject;
    finding
}

pub(super) fn crashes(
    addr: &InstanceAddr,
    operation: &str,
    injected_fault: &InjectedFault,
    errors: &Diagnostics,
) -> Diagnostic {
    error(addr, format!("broken contract: {operation} does not survive a host call that fails"))
        .detail(quoting(&format!("When {injected_fault}:"), errors))
        .hint("any host call can fail: return its error as a diagnostic")
}

pub(super) fn doubt_is_gone(addr: &InstanceAddr, operation: &str, injected_fault: &InjectedFault) -> Diagnostic {
    error(addr, format!("orphan: {operation} takes a failure to mean that the object is gone"))
        .detail(format!("It did so when {injected_fault}."))
        .hint(ONLY_NOT_FOUND)
}

pub(super) fn swallows(addr: &InstanceAddr, operation: &str, injected_fault: &InjectedFault) -> Diagnostic {
    let kind = if operation == "delete" { "orphan" } else { "broken contract" };
    error(addr, format!("{kind}: {operation} reports success although its work was not done"))
        .detail(format!("It did so when {injected_fault}."))
        .hint("return the error of a host call that fails, or try the call again")
}

pub(super) fn stuck(
    addr: &InstanceAddr,
    operation: &str,
    injected_fault: &InjectedFault,
    errors: Option<&Diagnostics>,
) -> Diagnostic {
    let detail = match errors {
        Some(errors) => quoting(&format!("At first, {injected_fault}. The next apply said:"), errors),
        None => format!("At first, {injected_fault}. The next apply succeeded, but left work undone."),
    };
    let hint = match operation {
        "create" if errors.is_some_and(is_unsettled) => {
            "if the requests before the `intended` checkpoint change nothing, declare `announces_create`"
        }
        "create" => "see that read, update and delete can work with the object in each checkpoint",
        _ => "see that read shows how far the work has come, and that each step can be repeated",
    };
    error(addr, format!("applying again does not finish the {operation} that was cut short")).detail(detail).hint(hint)
}

pub(super) fn is_unsettled(errors: &Diagnostics) -> bool {
    errors.iter().any(|error| error.code == Some(codes::UNSETTLED))
}

pub(super) fn dropped(addr: &InstanceAddr, injected_fault: &InjectedFault) -> Diagnostic {
    error(addr, "orphan: create made the object, and left nothing on record")
        .detail(format!("It did so when {injected_fault}."))
        .hint("checkpoint before the first change, and say that nothing was made only if the server has refused")
}

pub(super) fn late_checkpoint(addr: &InstanceAddr, made: &Call, next: &Call) -> Diagnostic {
    error(addr, "orphan on interrupt: create goes on working before it has recorded the object")
        .detail(format!("After {made} it calls {next}. An interrupt or a failure there loses the object."))
        .hint(CHECKPOINT_EARLY)
}

/// For a checkpoint on which read fails with `errors`, or else says that the object is gone.
pub(super) fn useless_checkpoint(addr: &InstanceAddr, errors: Option<&Diagnostics>) -> Diagnostic {
    error(addr, "orphan on interrupt: read does not find the object from its first checkpoint")
        .detail(errors.map_or("It says that the object is gone.".into(), |errors| quoting("It said:", errors)))
        .hint("put the id, and all else that read and delete need, in every checkpoint")
}

pub(super) fn unprotected(addr: &InstanceAddr, made: &Call) -> Diagnostic {
    Diagnostic::warning("if the answer to its create is lost, a person has to look for the object")
        .subject(addr)
        .detail(format!("The check did not lose the answer to {made}, since it could not have cleaned up."))
        .hint(
            "if users name the object, see that the name is free and make an `intended` checkpoint; if the server \
             takes an idempotency token, send it and declare `idempotent_create`",
        )
}

/// For a crash that the next apply did not make good: it failed with `errors`, or else made a second object.
pub(super) fn lost_in_crash(change: &Change, made: &Call, errors: Option<&Diagnostics>) -> Diagnostic {
    let crash = format!("The run was taken to have ended at {made}. The next apply");
    let hint = match change.schema.idempotent_create {
        true => "send the idempotency token with the request, or do not declare `idempotent_create`".to_owned(),
        false => format!(
            "make an `intended` checkpoint, from which read finds the object, before the first change; if only the \
             server can name it, make none, do not declare `announces_create`, and {CHECKPOINT_EARLY}"
        ),
    };
    let detail = errors.map_or(format!("{crash} made a second one."), |it| quoting(&format!("{crash} said:"), it));
    error(&change.addr, "orphan on interrupt: the next apply does not find the object").detail(detail).hint(hint)
}
