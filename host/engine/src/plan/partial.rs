//! Planning one instance in a partial walk, where it may be left alone.

use bulkhead_model::Value;

use super::block::has_key;
use super::instance::{Instance, Prior};
use crate::Change;
use crate::hooks::{Admission, StoredObjects, WalkResult};
use crate::walk::PartialWalk;

impl Instance<'_> {
    /// Plans the instance through `task` if the hooks admit it, and if that does not take too long.
    /// Only an interrupt makes this fail.
    pub(super) async fn plan_if_admitted(
        &self,
        partial: &PartialWalk,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        let is_wanted = self.shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &self.addr.key));
        if is_wanted && self.check_not_moved().is_err() {
            partial.note_invalid_move();
            return Ok(self.leave_alone(partial, is_wanted, None));
        }
        // A later walk would not see what triggers its replacement.
        let is_triggered = partial.triggers(self.shared.node).any(|trigger| self.shared.planner.is_pending(trigger));
        let known = match partial.hooks.admit(&self.addr, self.must_wait(partial, is_wanted)) {
            Admission::Admitted => match partial.plan_admitted(&self.addr, !is_triggered, task).await? {
                Some(value) => return Ok(value),
                None => None,
            },
            Admission::Known(value) if !is_triggered => Some(value),
            Admission::Known(_) | Admission::Unknown => None,
        };
        Ok(self.leave_alone(partial, is_wanted, known))
    }

    /// Whether it needs something that is left alone: for a value, a condition or a trigger, or through `depends_on`.
    fn must_wait(&self, partial: &PartialWalk, is_wanted: bool) -> bool {
        let (planner, node) = (&self.shared.planner, self.shared.node);
        if !partial.is_behind(node) {
            return false;
        }
        let has_provider = planner.run.connection(self.block).is_ok_and(|connection| connection.is_known());
        let Some(declaration) = planner.run.declaration(node).filter(|_| is_wanted) else { return !has_provider };
        !has_provider
            || declaration.lifecycle.has_conditions()
            || planner
                .explicit_dependencies(node, declaration)
                .chain(partial.triggers(node))
                .any(|needed| partial.holds_up(needed))
            || self.context.lacks_a_value(&self.shared.schema.block)
    }

    /// Fails if the hooks refuse `change`.
    pub(super) fn ask_hooks(&self, change: &Change, prior: &Prior) -> WalkResult {
        let Some(partial) = self.shared.planner.run.partial() else { return Ok(()) };
        let stored = prior.record.as_ref().map(|record| StoredObjects {
            id: if prior.clue.is_none() { record.id().map(|id| id.to_string()) } else { None },
            tainted_deposed: prior.deposed.iter().filter(|(_, record)| record.tainted).count(),
        });
        partial.hooks.check(change, stored.as_ref()).map_err(|error| self.context.fail(error))
    }

    /// Notes the object of an instance that the configuration has lost, since it may only have been renamed.
    pub(super) async fn note_if_unwanted(&self, prior: &Prior) {
        let is_wanted = self.shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &self.addr.key));
        let Some(record) = prior.record.as_ref().filter(|_| self.block.is_managed() && !is_wanted) else { return };
        if let Ok(object) = self.decode(record).await {
            self.shared.planner.unwanted.lock().push(Change { before: object.value, ..self.blank() });
        }
    }

    /// Puts a change that does nothing in its place, and returns what references to it see.
    pub(super) fn leave_alone(&self, partial: &PartialWalk, is_wanted: bool, known: Option<Value>) -> Value {
        let planner = &self.shared.planner;
        if known.is_none() {
            partial.stall(self.shared.node);
        }
        if !is_wanted {
            return Value::NULL;
        }
        let after = known.unwrap_or(Value::UNKNOWN);
        planner.imports.lock().remove(&self.addr);
        planner.plan.lock().changes.push(Change { after: after.clone(), ..self.blank() });
        after
    }
}
