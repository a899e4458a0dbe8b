//! The rules that refuse or hold back a change. Nobody reviews a controller's plans, and it repeats each mistake.

use bulkhead_engine::{Action, Change, Reason, Risk, StoredObjects};
use bulkhead_model::Diagnostic;
use jiff::Timestamp;

use crate::claim_table::ClaimTable;
use crate::evidence::Evidence;
use crate::options::{ControllerOptions, ReconcileMode};

/// How many objects in a row may be created for one instance and then not be found, before a person has to look.
const MAX_LOST_CREATES: usize = 3;

/// Fails if `change` would add to a row of objects that were created and then not found, and that may all still exist.
pub(crate) fn check_not_piling_up(
    claim_table: &ClaimTable,
    change: &Change,
    stored: &StoredObjects,
) -> Result<(), Diagnostic> {
    if change.action == Action::Create {
        let Some(id) = &stored.id else { return Ok(()) };
        let lost = claim_table.record_missing(&change.addr, id);
        if lost >= MAX_LOST_CREATES {
            return Err(Diagnostic::error(format!(
                "{lost} of its objects in a row were not found, so no more are made"
            ))
            .detail("They had different ids. If it is the read that is wrong, they all still exist.")
            .hint("look for them on its server; any change to the files makes it try again"));
        }
        return Ok(());
    }
    claim_table.clear_missing(&change.addr);
    let tainted = 1 + stored.tainted_deposed;
    let adds_one = change.reason == Some(Reason::Tainted) && change.create_before_destroy;
    if adds_one && tainted >= MAX_LOST_CREATES {
        return Err(Diagnostic::error(format!("it has {tainted} tainted objects, so no more are made"))
            .detail("With `create_before_destroy`, none is deleted until a create succeeds.")
            .hint("repair what makes its creates fail, and then run `bulkhead apply`"));
    }
    Ok(())
}

/// Fails if `change` has been made several times already, and something has undone it each time.
pub(crate) fn check_not_undone(claim_table: &ClaimTable, change: &Change) -> Result<(), Diagnostic> {
    let undone = claim_table.with_evidence(&change.addr, |evidence| evidence.times_undone(change, Timestamp::now()));
    let Some(times) = undone else { return Ok(()) };
    let summary = format!("the same change was made {times} times and undone each time, so it is not repeated");
    Err(Diagnostic::error(summary)
        .detail("Its server, or another tool, puts the object back.")
        .hint("make the configuration agree with that; any change to the files makes it try again"))
}

/// Says why `change` has to stay out of the plan, if it does.
pub(crate) fn reason_to_hold(claim_table: &ClaimTable, change: &Change, risk: &Risk) -> Option<String> {
    let ControllerOptions { mode, destroy_delay, .. } = claim_table.options;
    if mode == ReconcileMode::Observe || matches!(change.action, Action::None | Action::Read | Action::Forget) {
        return None;
    }
    if let Some(wait) = risk.unsettled_input {
        claim_table.with_evidence(&change.addr, Evidence::files_changed);
        claim_table.wake_after(wait);
        return Some("a file that it reads has only just changed".into());
    }
    if mode == ReconcileMode::Destroy {
        let now = Timestamp::now();
        let hold = claim_table.with_evidence(&change.addr, |it| it.weigh(change, risk, destroy_delay, now))?;
        if let Some(until) = hold.until {
            claim_table.wake_after(until.duration_since(now).unsigned_abs());
        }
        return Some(hold.reason);
    }
    match (change.action, &risk.discards_data) {
        (Action::Delete | Action::Replace, _) => Some(change.reason.map(|it| it.to_string()).unwrap_or_default()),
        (_, Some(reason)) => Some(format!("it discards data: {reason}")),
        // No later pass could tell that the replacement is still owed.
        (Action::Update, _) if risk.is_trigger => Some("a replace_triggered_by names it".into()),
        _ => None,
    }
}
