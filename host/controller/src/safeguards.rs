//! The rules that refuse or hold back a change.
//!
//! No person reviews a controller's plans, and a controller would repeat a mistake in every pass.

use bulkhead_engine::{Action, Change, Reason, Risk, StoredObjects};
use bulkhead_model::Diagnostic;
use jiff::Timestamp;

use crate::claim_table::ClaimTable;
use crate::history::History;
use crate::options::{ControllerOptions, ReconcileMode};

/// How many objects in a row may be created for one instance and then be missing or tainted, before a person must look.
const MAX_LOST_CREATES: usize = 3;

/// Fails if `change` would create one more object for an instance whose earlier objects may all still exist.
pub(crate) fn check_objects_do_not_accumulate(
    claim_table: &ClaimTable,
    change: &Change,
    stored: &StoredObjects,
) -> Result<(), Diagnostic> {
    if change.action == Action::Create {
        let Some(id) = &stored.id else { return Ok(()) };
        let missing = claim_table.record_missing(&change.addr, id);
        if missing >= MAX_LOST_CREATES {
            let summary = format!("the last {missing} objects of this resource were not found, so no more are created");
            return Err(Diagnostic::error(summary)
                .detail("Each had a different ID. If the provider only fails to find them, they all still exist.")
                .hint("look for them on the server; `reconcile` tries again after any change to the configuration"));
        }
        return Ok(());
    }

    claim_table.clear_missing(&change.addr);
    let tainted = 1 + stored.tainted_deposed;
    let keeps_tainted_object = change.reason == Some(Reason::Tainted) && change.create_before_destroy;
    if keeps_tainted_object && tainted >= MAX_LOST_CREATES {
        return Err(Diagnostic::error(format!("this resource has {tainted} tainted objects, so no more are created"))
            .detail("With `create_before_destroy`, none is deleted until a create succeeds.")
            .hint("fix the cause of the failed creates, and then run `bulkhead apply`"));
    }
    Ok(())
}

/// Fails if `change` has been made several times already, and something has undone it each time.
pub(crate) fn check_not_undone(claim_table: &ClaimTable, change: &Change) -> Result<(), Diagnostic> {
    let undone = claim_table.with_history(&change.addr, |history| history.times_undone(change, Timestamp::now()));
    let Some(times) = undone else { return Ok(()) };
    let summary = format!("the same change was made {times} times and undone each time, so it is not repeated");
    Err(Diagnostic::error(summary)
        .detail("The server, or another tool, keeps reverting the object.")
        .hint("make the configuration match the object; `reconcile` tries again after any change to the configuration"))
}

/// Returns why `change` must stay out of the plan, if it must. The reason is empty if there is nothing to explain.
pub(crate) fn reason_to_hold_back(claim_table: &ClaimTable, change: &Change, risk: &Risk) -> Option<String> {
    let ControllerOptions { mode, destroy_delay, .. } = claim_table.options;
    if mode == ReconcileMode::Observe || matches!(change.action, Action::None | Action::Read | Action::Forget) {
        return None;
    }

    if let Some(wait) = risk.file_wait {
        claim_table.with_history(&change.addr, History::record_configuration_change);
        claim_table.requeue_after(wait);
        return Some("a file that it reads has only just changed".into());
    }

    if mode == ReconcileMode::Destroy {
        let now = Timestamp::now();
        let hold = claim_table
            .with_history(&change.addr, |history| history.hold_if_destructive(change, risk, destroy_delay, now))?;
        if let Some(until) = hold.until {
            claim_table.requeue_after(until.duration_since(now).unsigned_abs());
        }
        return Some(hold.reason);
    }

    if matches!(change.action, Action::Delete | Action::Replace) {
        return Some(change.reason.map(|reason| reason.to_string()).unwrap_or_default());
    }
    if let Some(reason) = &risk.discards_data {
        return Some(format!("it discards data: {reason}"));
    }
    // This mode cannot make the replacement that the update triggers, and no later pass could tell that it is due.
    if change.action == Action::Update && risk.is_trigger {
        return Some("a replace_triggered_by names it".into());
    }
    None
}
