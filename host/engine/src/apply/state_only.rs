//! Makes the changes of a plan that need no provider, and so are put in the state before the apply's walk starts.
//!
//! They are the results of the refresh, imports, data sources that have been read, forgotten objects, new dependencies
//! of unchanged objects, and removed outputs.

use std::sync::Arc;

use bulkhead_provider::Object;
use bulkhead_state::{Entry, Record, State};

use super::Schedule;
use crate::graph::Graph;
use crate::{Action, Change, Plan, PlanMode, Reason, stored};

/// Puts in `state` the part of `plan` that needs no provider. The plan was made against `prior`.
pub(super) fn apply(graph: &Graph, plan: &Plan, schedule: &Schedule, prior: &State, state: &mut State) {
    for addr in &plan.dropped {
        state.remove(addr);
    }
    for (addr, deposed_key) in &plan.dropped_deposed {
        state.apply(&Entry::Disposed(addr.clone(), deposed_key.clone()));
    }
    for output in &plan.outputs {
        if output.action == Action::Delete {
            state.outputs.remove(&output.name);
        } else if plan.mode == PlanMode::RefreshOnly {
            state.set_output(output.name.clone(), &output.after);
        }
    }
    for (node, block) in graph.blocks() {
        let mut cached_dependencies = None;
        for index in &schedule.change_indexes[node.index()] {
            let change = &plan.changes[*index];
            if change.action == Action::Forget {
                forget(change, state);
                continue;
            }
            if change.deposed.is_some() || change.before.is_null() {
                continue;
            }
            let mut record = refreshed_record(change, prior);
            // An object that changes gets these when its change is made.
            if block.is_managed() && change.action == Action::None && plan.mode == PlanMode::Normal {
                record.dependencies =
                    cached_dependencies.get_or_insert_with(|| graph.dependencies_to_store(node)).clone();
                record.create_before_destroy = change.create_before_destroy;
            }
            state.insert(&change.addr, &change.provider, Arc::new(record));
        }
    }
}

/// Removes the object of `change` from `state`.
fn forget(change: &Change, state: &mut State) {
    if let Some(deposed_key) = &change.deposed {
        state.apply(&Entry::Disposed(change.addr.clone(), deposed_key.clone()));
    } else {
        state.remove(&change.addr);
    }
}

/// Returns the record of the object that `change` starts from, as the refresh or the import found it.
fn refreshed_record(change: &Change, prior: &State) -> Record {
    let mut object = Object::new(change.before.clone(), change.private.clone());
    // A plan may hide more of an imported object than its configuration calls sensitive.
    if change.importing.is_some() && change.action == Action::None {
        object.value = change.after.clone();
    }
    let previous = if change.importing.is_some() { None } else { prior.last_known(&change.addr) };
    let mut record = stored::encode(previous, &change.schema, &object);
    if change.reason == Some(Reason::Tainted) {
        record.tainted = true;
    }
    record
}
