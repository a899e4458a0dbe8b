//! Where an apply starts from, and what has become of each change.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bulkhead_model::Str;
use bulkhead_provider::Object;
use bulkhead_state::{Entry, State};

use super::{ChangeStatus, Schedule};
use crate::walk::{Run, ScopedKey};
use crate::{Action, ChangeCounts, Plan, PlanMode, Reason, stored};

pub(super) struct ApplyProgress {
    /// By change: what has become of it, unless it is done.
    pub(super) statuses: Vec<Option<ChangeStatus>>,
    /// By change: whether the object that it found has been deleted.
    pub(super) deleted: Vec<bool>,
    /// By change: the name under which it has set that object aside, once its replacement is made.
    pub(super) deposed: HashMap<usize, Str>,
    /// The keys of the objects that this apply has created.
    pub(super) created: BTreeSet<ScopedKey>,
    pub(super) counts: ChangeCounts,
}

impl ApplyProgress {
    pub(super) fn new(plan: &Plan) -> Self {
        let statuses = plan.changes.iter().map(|change| {
            (!matches!(change.action, Action::None | Action::Forget)).then_some(ChangeStatus::NotStarted)
        });
        // These need no provider, and are in the opening state.
        let counts =
            ChangeCounts { import: plan.counts().import, forget: plan.counts().forget, ..ChangeCounts::default() };
        let deleted = vec![false; plan.changes.len()];
        Self { statuses: statuses.collect(), deleted, deposed: HashMap::new(), created: BTreeSet::new(), counts }
    }
}

/// Puts in `state` all of a plan against `prior` that needs no provider: the refresh, imports, data that
/// has been read, what is forgotten, new dependencies of unchanged objects, and outputs that go.
pub(super) fn open(run: &Run, prior: &State, plan: &Plan, schedule: &Schedule, state: &mut State) {
    for addr in &plan.forgotten {
        state.remove(addr);
    }
    for (addr, name) in &plan.vanished {
        state.apply(&Entry::Disposed(addr.clone(), name.clone()));
    }
    for output in &plan.outputs {
        match output.action {
            Action::Delete => drop(state.outputs.remove(&output.name)),
            _ if plan.mode == PlanMode::RefreshOnly => state.set_output(output.name.clone(), &output.after),
            _ => {}
        }
    }
    for (node, block) in run.graph().blocks() {
        let mut dependencies = None;
        for change in schedule.changes[node.index()].iter().map(|index| &plan.changes[*index]) {
            match (change.action, &change.deposed) {
                (Action::Forget, Some(name)) => state.apply(&Entry::Disposed(change.addr.clone(), name.clone())),
                (Action::Forget, None) => drop(state.remove(&change.addr)),
                (_, None) if !change.before.is_null() => {
                    let object = Object::new(change.before.clone(), change.private.clone());
                    let earlier = prior.last_known(&change.addr).filter(|_| change.importing.is_none());
                    let mut record = stored::encode(earlier, &change.schema, &object);
                    record.tainted |= change.reason == Some(Reason::Tainted);
                    if block.is_managed() && change.action == Action::None && plan.mode == PlanMode::Normal {
                        record.dependencies =
                            dependencies.get_or_insert_with(|| run.graph().dependencies(node)).clone();
                        record.create_before_destroy = change.create_before_destroy;
                    }
                    state.insert(&change.addr, &change.provider, Arc::new(record));
                }
                _ => {}
            }
        }
    }
}
