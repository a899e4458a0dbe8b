//! Where an apply starts from, and what has become of each change.

use std::sync::Arc;

use bulkhead_sandbox::Object;
use bulkhead_state::State;

use super::{Fate, Schedule};
use crate::run::Run;
use crate::{Action, Plan, Tally, stored};

pub(super) struct Ledger {
    /// By change: what has become of it, unless it is done.
    pub(super) fates: Vec<Option<Fate>>,
    /// By change: whether the object that it found has been deleted.
    pub(super) deleted: Vec<bool>,
    pub(super) tally: Tally,
}

impl Ledger {
    pub(super) fn new(plan: &Plan) -> Self {
        let fates = plan.changes.iter().map(|change| (change.action != Action::None).then_some(Fate::NotStarted));
        Self { fates: fates.collect(), deleted: vec![false; plan.changes.len()], tally: Tally::default() }
    }
}

/// `saved` with all of the plan that needs no provider: the refresh, moves, data that has been
/// read, new dependencies of unchanged objects, and outputs that go.
pub(super) fn opening_state(run: &Run, saved: &State, plan: &Plan, schedule: &Schedule) -> State {
    let mut state = saved.clone();
    for addr in &plan.forgotten {
        state.remove(addr);
    }
    for output in plan.outputs.iter().filter(|output| output.action == Action::Delete) {
        state.outputs.remove(&output.name);
    }
    for (node, block) in run.graph().blocks() {
        let mut dependencies = None;
        let changes = &plan.changes[schedule.changes[node.index()].clone()];
        for change in changes.iter().filter(|change| !change.before.is_null()) {
            let object = Object { value: change.before.clone(), private: change.private.clone() };
            let mut record = stored::encode(saved.last_known(change.stored_at()), &change.schema, &object);
            if block.is_managed() && change.action == Action::None {
                record.dependencies = dependencies.get_or_insert_with(|| run.graph().dependencies(node)).clone();
                record.create_before_destroy = false;
            }
            state.insert(&change.addr, &block.provider_addr, Arc::new(record));
            if let Some(addr) = &change.moved_from {
                state.remove(addr);
            }
        }
    }
    state
}
