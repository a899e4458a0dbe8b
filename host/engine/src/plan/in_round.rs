//! Planning one instance in a round of `reconcile`, where it may be left alone.

use bulkhead_model::{Diagnostic, Value};

use super::block::has_key;
use super::instance::{Instance, Prior};
use crate::reconcile::{Admission, Round};
use crate::run::WalkResult;
use crate::{Action, Change, Reason};

/// How many objects in a row may be created for one instance and then not be found, before a person has to look.
const MAX_LOST_CREATES: usize = 3;

impl Instance<'_> {
    /// Plans it through `task` if `round` may, and can without delay. Only an interrupt makes this fail.
    pub(super) async fn plan_in_round(
        &self,
        round: &Round,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        let is_wanted = self.shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &self.addr.key));
        if is_wanted && self.check_not_moved().is_err() {
            round.invalidate();
            return Ok(self.leave_alone(round, is_wanted, None));
        }
        // A later round would not see what triggers its replacement.
        let is_triggered = round.triggers(self.shared.node).any(|trigger| self.shared.planner.is_pending(trigger));
        let known = match round.admit(&self.addr, self.must_wait(round, is_wanted)) {
            Admission::Claimed => match round.attempt(&self.addr, !is_triggered, task).await? {
                Some(value) => return Ok(value),
                None => None,
            },
            Admission::Known(value) if !is_triggered => Some(value),
            Admission::Known(_) | Admission::Unknown => None,
        };
        Ok(self.leave_alone(round, is_wanted, known))
    }

    /// Whether it needs something that is left alone: for a value, a condition or a trigger, or through `depends_on`.
    fn must_wait(&self, round: &Round, is_wanted: bool) -> bool {
        let (planner, node) = (&self.shared.planner, self.shared.node);
        if !round.is_behind(node) {
            return false;
        }
        let has_provider = planner.run.connection(self.block).is_ok_and(|connection| connection.is_known());
        let Some(declaration) = planner.run.declaration(node).filter(|_| is_wanted) else { return !has_provider };
        !has_provider
            || declaration.lifecycle.has_conditions()
            || planner
                .explicit_dependencies(node, declaration)
                .chain(round.triggers(node))
                .any(|needed| round.holds_up(needed))
            || self.context.lacks_a_value(&self.shared.schema.block)
    }

    /// Fails if `change` would add to a row of objects that were created and then not found, and that may all still exist.
    /// Nobody is watching, and every pass would add one more.
    pub(super) fn check_not_piling_up(&self, change: &Change, prior: &Prior) -> WalkResult {
        let Some((round, record)) = self.shared.planner.run.round().zip(prior.record.as_ref()) else { return Ok(()) };
        let error = match change.action {
            Action::Create => {
                let id = record.id().filter(|_| prior.clue.is_none());
                id.map(|id| round.record_missing(&self.addr, &id)).filter(|lost| *lost >= MAX_LOST_CREATES).map(
                    |lost| {
                        Diagnostic::error(format!("{lost} of its objects in a row were not found, so no more are made"))
                            .detail("They had different ids. If it is the read that is wrong, they all still exist.")
                            .hint("look for them on its server; any change to the files makes it try again")
                    },
                )
            }
            _ => {
                round.clear_missing(&self.addr);
                let tainted = 1 + prior.deposed.iter().filter(|(_, record)| record.tainted).count();
                let adds_one = change.reason == Some(Reason::Tainted) && change.create_before_destroy;
                (adds_one && tainted >= MAX_LOST_CREATES).then(|| {
                    Diagnostic::error(format!("it has {tainted} tainted objects, so no more are made"))
                        .detail("With `create_before_destroy`, none is deleted until a create succeeds.")
                        .hint("repair what makes its creates fail, and then run `bulkhead apply`")
                })
            }
        };
        self.context.report(error)
    }

    /// Fails if `change` has been made several times already, and something has undone it each time.
    pub(super) fn check_not_undone(&self, change: &Change) -> WalkResult {
        let Some(times) = self.shared.planner.run.round().and_then(|round| round.times_undone(change)) else {
            return Ok(());
        };
        let error = Diagnostic::error(format!(
            "the same change was made {times} times and undone each time, so it is not repeated"
        ))
        .detail("Its server, or another tool, puts the object back.")
        .hint("make the configuration agree with that; any change to the files makes it try again");
        Err(self.context.fail(error))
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
    pub(super) fn leave_alone(&self, round: &Round, is_wanted: bool, known: Option<Value>) -> Value {
        let planner = &self.shared.planner;
        if known.is_none() {
            round.stall(self.shared.node);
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
