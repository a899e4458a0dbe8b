//! The checks that need the whole plan. Each keeps it from destroying or duplicating an object by accident.
//!
//! | Module | Catches |
//! |---|---|
//! | `misspelt` | A `moved` or `removed` block that misses its object by a typing error |
//! | `untargeted` | A delete of what a resource outside `-target` still depends on |
//! | `shared` | A delete of an object that another resource has too |
//! | `rehearsal` | A replacement whose create is bound to fail |
//! | `renamed` | In a partial walk, a second object for a block that was only renamed |

mod misspelt;
mod rehearsal;
mod renamed;
mod shared;
mod untargeted;

use std::collections::HashSet;

use bulkhead_model::schema::ObjectKey;
use bulkhead_model::{Diagnostic, InstanceAddr, Mode, Value};
use bulkhead_state::Record;
use petgraph::Direction::Incoming;

use super::Planner;
use crate::graph::NodeId;
use crate::graph::dag::Status;
use crate::hooks::Withdrawal;
use crate::walk::{EvalContext, Run, ScopedKey};
use crate::{Action, Change, Plan};

/// A finished plan, while it is being checked.
struct Review<'a> {
    planner: &'a Planner,
    run: &'a Run,
    plan: &'a mut Plan,
    /// By node: how it fared in the plan.
    statuses: &'a mut [Status],
    /// The blocks from which a change has been taken out.
    withdrawn: Vec<NodeId>,
}

pub(super) fn review(planner: &Planner, plan: &mut Plan, statuses: &mut [Status]) {
    let mut review = Review { planner, run: &planner.run, plan, statuses, withdrawn: Vec::new() };
    if review.plan.changes.iter().any(|change| change.action.deletes()) {
        review.refuse_misspelt_statements();
        review.spare_what_untargeted_resources_need();
        review.spare_shared_objects();
    }
    review.judge_rehearsals();
    review.hold_back_renamed();
    review.withdraw_dependents();
}

impl<'a> Review<'a> {
    fn node_of(&self, addr: &InstanceAddr) -> Option<NodeId> {
        self.run.graph().find_block(&addr.module, &addr.resource)
    }

    /// Where the change of an instance's current object is in the plan.
    fn position(&self, addr: &InstanceAddr) -> Option<usize> {
        self.plan.changes.binary_search_by(|change| (&change.addr, &change.deposed).cmp(&(addr, &None))).ok()
    }

    /// A key of the instance at `addr`, in a form that can be compared with those of other blocks.
    fn scoped(&self, addr: &InstanceAddr, key: Option<ObjectKey>) -> Option<ScopedKey> {
        self.run.scoped(self.run.graph().block(self.node_of(addr)?)?, key)
    }

    /// The stored objects that stay because the plan does not cover them.
    fn uncovered(&self) -> Vec<(InstanceAddr, &'a Record)> {
        let state = &self.planner.prior.state;
        let gone: HashSet<_> = self.plan.forgotten.iter().collect();
        let is_covered = |addr: &InstanceAddr| {
            gone.contains(addr) || self.position(addr).is_some_and(|at| !self.plan.changes[at].is_left_alone())
        };
        let addresses = state.addresses().filter(|addr| addr.resource.mode == Mode::Managed && !is_covered(addr));
        addresses.filter_map(|addr| state.get(&addr).map(|record| (addr, &**record))).collect()
    }

    fn report(&self, addr: &InstanceAddr, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        if let Some(node) = self.node_of(addr) {
            EvalContext::instance(self.run, node, &addr.module, &addr.key, None).report(diagnostics).ok();
        }
    }

    /// Fails the change at `index`, as if the error had come up while it was planned.
    fn refuse(&mut self, index: usize, errors: impl IntoIterator<Item = Diagnostic>) {
        let addr = self.plan.changes[index].addr.clone();
        self.report(&addr, errors);
        if let Some(partial) = self.run.partial() {
            partial.hooks.withdrawn(&addr, Withdrawal::Refused);
        }
        self.withdraw(index);
    }

    /// Takes the change at `index` out of the plan. Whatever depends on its block will follow.
    fn withdraw(&mut self, index: usize) {
        if let Some(node) = self.node_of(&self.plan.changes[index].addr) {
            self.statuses[node.index()] = Status::Failed;
            self.withdrawn.push(node);
        }
        leave_alone(&mut self.plan.changes[index]);
    }

    /// Takes out the changes that were planned on top of a withdrawn one. A replacement among them would delete first.
    fn withdraw_dependents(&mut self) {
        let graph = self.run.graph();
        let mut dependents = HashSet::new();
        while let Some(node) = self.withdrawn.pop() {
            self.withdrawn.extend(graph.dag.neighbors_directed(node, Incoming).filter(|next| dependents.insert(*next)));
        }
        if dependents.is_empty() {
            return;
        }
        for node in &dependents {
            self.statuses[node.index()] = Status::Blocked;
        }
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            let Some(node) = self.node_of(&change.addr).filter(|node| dependents.contains(node)) else { continue };
            if change.action != Action::None {
                if let Some(partial) = self.run.partial() {
                    partial.hooks.withdrawn(&change.addr, Withdrawal::Blocked);
                }
                self.plan.blocked.push(graph.dag[node].name.clone());
                leave_alone(&mut self.plan.changes[index]);
            }
        }
        self.plan.blocked.sort_unstable();
        self.plan.blocked.dedup();
    }
}

/// Turns `change` into one that does nothing, and says nothing of its object.
fn leave_alone(change: &mut Change) {
    change.action = Action::None;
    change.before = Value::NULL;
    change.after = Value::UNKNOWN;
    change.reason = None;
    change.importing = None;
    change.moved_from = None;
    change.replace.clear();
    change.warnings.clear();
}
