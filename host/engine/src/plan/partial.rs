//! Plans one instance in a partial walk, in which the caller's hooks may have the instance left alone.

use bulkhead_model::Value;

use super::instance::{InstancePlanner, PriorInstance};
use crate::Change;
use crate::hooks::{Admission, StoredObjects, WalkResult};
use crate::walk::PartialWalk;

impl InstancePlanner<'_> {
    /// Plans the instance by running `task`, if the hooks admit the instance and the task does not take too long.
    /// Returns the value that references to the instance see. This fails only if the walk is cancelled.
    pub(super) async fn plan_if_admitted(
        &self,
        partial: &PartialWalk,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        let is_in_configuration = self.is_in_configuration();
        if is_in_configuration && self.check_not_moved().is_err() {
            partial.note_invalid_move();
            return Ok(self.leave_alone(partial, is_in_configuration, None));
        }
        // An instance whose trigger has pending changes can be neither deferred nor taken to be in sync: a later walk
        // would not see the change that triggers its replacement.
        let is_triggered = partial.triggers(self.node).iter().any(|trigger| self.planner.has_pending_changes(*trigger));
        let must_wait = self.must_wait(partial, is_in_configuration);
        let known_value = match partial.hooks.admit(&self.addr, must_wait) {
            Admission::Admitted => match partial.plan_admitted(&self.addr, !is_triggered, task).await? {
                Some(value) => return Ok(value),
                None => None,
            },
            Admission::Known(value) if !is_triggered => Some(value),
            Admission::Known(_) | Admission::Unknown => None,
        };
        Ok(self.leave_alone(partial, is_in_configuration, known_value))
    }

    /// Returns whether the instance needs another instance that is left alone: for its provider, a condition,
    /// `depends_on`, a trigger or a value.
    fn must_wait(&self, partial: &PartialWalk, is_in_configuration: bool) -> bool {
        if !partial.depends_on_unknown_instance(self.node) {
            return false;
        }
        if !self.provider().is_ok_and(|provider| provider.is_known()) {
            return true;
        }
        if !is_in_configuration {
            return false;
        }
        let Some(declaration) = self.walk().declaration(self.node) else { return false };
        let holds_up = |dependency| partial.holds_up_dependents(dependency);
        declaration.lifecycle.has_conditions()
            || self.planner.any_explicit_dependency(self.node, declaration, holds_up)
            || partial.triggers(self.node).iter().copied().any(holds_up)
            || self.context.has_unknown_config(&self.schema.block)
    }

    /// Fails if the caller has hooks, and they refuse `change`.
    pub(super) fn check_with_hooks(&self, change: &Change, prior: &PriorInstance) -> WalkResult {
        let Some(partial) = self.walk().partial() else { return Ok(()) };
        let stored = prior.record.as_ref().map(|record| StoredObjects {
            id: if prior.is_unsettled() { None } else { record.id() },
            tainted_deposed: prior.deposed.iter().filter(|(_, record)| record.tainted).count(),
        });
        self.context.check(partial.hooks.check(change, stored.as_ref()))
    }

    /// Notes the object of an instance that is not in the configuration, since its block may only have been renamed.
    pub(super) async fn note_if_orphan(&self, prior: &PriorInstance) {
        if !self.block.is_managed() || self.is_in_configuration() {
            return;
        }
        let Some(record) = &prior.record else { return };
        if let Ok(object) = self.decode(record).await {
            self.planner.orphans.lock().push(Change { before: object.value, ..self.empty_change() });
        }
    }

    /// Leaves the instance alone, and returns the value that references to it see. If it is in the configuration, it
    /// gets a change that does nothing.
    pub(super) fn leave_alone(
        &self,
        partial: &PartialWalk,
        is_in_configuration: bool,
        known_value: Option<Value>,
    ) -> Value {
        if known_value.is_none() {
            partial.note_unknown_instance(self.node);
        }
        if !is_in_configuration {
            return Value::NULL;
        }
        let after = known_value.unwrap_or(Value::UNKNOWN);
        self.planner.pending_imports.lock().remove(&self.addr);
        self.planner.plan.lock().changes.push(Change { after: after.clone(), ..self.empty_change() });
        after
    }
}
