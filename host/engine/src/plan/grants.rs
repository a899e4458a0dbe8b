//! Checks that the policy grants each planned change, so that a plan which passes can be applied.
//!
//! A denial does not end the walk. The review refuses the change afterwards, so one plan finds all the denials.

use bulkhead_model::Diagnostic;
use bulkhead_provider::{Object, PlannedWrite};

use super::instance::InstancePlanner;
use crate::hooks::{WalkError, WalkResult};
use crate::{Action, Change};

impl InstancePlanner<'_> {
    /// Checks one `write` of `change`, and keeps its denials for the review.
    pub(super) async fn check_grants(&self, change: &Change, write: PlannedWrite<'_>) -> WalkResult {
        // A partial walk is applied at once, where a denial does no harm unless a delete comes before it.
        if self.walk().partial().is_some() && change.action != Action::Replace {
            return Ok(());
        }
        let denials = self.provider()?.check_grants(&self.context.provider_call(), self.type_name(), write).await;
        if denials.iter().any(Diagnostic::is_interrupt) {
            return Err(WalkError::Cancelled);
        }
        if !denials.has_errors() {
            return self.context.report(denials);
        }
        self.planner.denials.lock().push((self.addr.clone(), change.deposed.clone(), denials));
        Ok(())
    }

    /// Checks the delete of the object that `change` starts from, if the change has one.
    pub(super) async fn check_grants_to_delete(&self, change: &Change) -> WalkResult {
        if !change.action.deletes() {
            return Ok(());
        }
        let prior = Object::new(change.before.clone(), change.private.clone());
        self.check_grants(change, PlannedWrite::Delete { prior: &prior }).await
    }
}
