//! Planning one instance in a round of `reconcile`, where it may be left alone.

use bulkhead_model::Value;

use super::block::has_key;
use super::instance::Instance;
use crate::Change;
use crate::reconcile::{Admission, Round};
use crate::run::{Attempt, locked};

impl Instance<'_> {
    /// Plans it through `task` if `round` may, and can without delay. Only an interrupt makes this fail.
    pub(super) async fn tended(&self, round: &Round, task: impl Future<Output = Attempt<Value>>) -> Attempt<Value> {
        let is_wanted = self.shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &self.addr.key));
        if is_wanted && self.check_not_moved().is_err() {
            round.void();
            return Ok(self.leave_alone(round, is_wanted, None));
        }
        // A later round would not see what triggers its replacement.
        let can_be_deferred = self.lifecycle.is_none_or(|lifecycle| lifecycle.replace_triggered_by.is_empty());
        let known = match round.admit(&self.addr, self.must_wait(round, is_wanted)) {
            Admission::Claimed => match round.attempt(&self.addr, can_be_deferred, task).await? {
                Some(value) => return Ok(value),
                None => None,
            },
            Admission::Known(value) => Some(value),
            Admission::Unknown => None,
        };
        Ok(self.leave_alone(round, is_wanted, known))
    }

    /// Whether it needs something that is left alone: for a value, for a condition, or through `depends_on`.
    fn must_wait(&self, round: &Round, is_wanted: bool) -> bool {
        let (planner, node) = (&self.shared.planner, self.shared.node);
        if !round.is_behind(node) {
            return false;
        }
        let has_provider = planner.run.connection(self.block).is_ok_and(|connection| connection.is_known());
        let Some(declaration) = planner.run.declaration(node).filter(|_| is_wanted) else { return !has_provider };
        !has_provider
            || declaration.lifecycle.has_conditions()
            || planner.explicit_dependencies(node, declaration).any(|needed| round.holds_up(needed))
            || self.site.lacks_a_value(&self.shared.schema.block)
    }

    /// Puts a change that does nothing in its place, and returns what references to it see.
    pub(super) fn leave_alone(&self, round: &Round, is_wanted: bool, known: Option<Value>) -> Value {
        let planner = &self.shared.planner;
        if known.is_none() {
            round.stall(self.shared.node);
        }
        if !is_wanted {
            return Value::NULL;
        }
        let after = known.unwrap_or(Value::UNKNOWN);
        locked(&planner.imports).remove(&self.addr);
        locked(&planner.plan).changes.push(Change { after: after.clone(), ..self.blank() });
        after
    }
}
