//! The safety checks that need the whole plan. Each keeps the plan from destroying or duplicating an object by
//! accident, and may *withdraw* a change, which is to take it out of the plan.
//!
//! | Module | Catches |
//! |---|---|
//! | `misspelt` | A `moved` or `removed` block that misses its object by a typing error |
//! | `untargeted` | A delete of an object that a resource outside `-target` still depends on |
//! | `shared` | A delete of an object that another resource manages too |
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

use super::Planner;
use crate::changes::find_change;
use crate::graph::dag::VisitStatus;
use crate::graph::{Graph, NodeId};
use crate::hooks::Withdrawal;
use crate::walk::{EvalContext, ScopedKey, Walk};
use crate::{Action, Change, Plan};

/// A finished plan, while it is being checked.
struct Review<'a> {
    planner: &'a Planner,
    walk: &'a Walk,
    graph: &'a Graph,
    plan: &'a mut Plan,
    /// For each node, whether it could be planned.
    statuses: &'a mut [VisitStatus],
    /// The blocks from which a change has been withdrawn.
    withdrawn_blocks: Vec<NodeId>,
}

/// Makes every check on `plan`, whose changes must be in order of address.
pub(super) fn review(planner: &Planner, plan: &mut Plan, statuses: &mut [VisitStatus]) {
    let walk = &planner.walk;
    let mut review = Review { planner, walk, graph: walk.graph(), plan, statuses, withdrawn_blocks: Vec::new() };
    if review.plan.changes.iter().any(|change| change.action.deletes()) {
        review.refuse_misspelt_addresses();
        review.keep_dependencies_of_untargeted_resources();
        review.keep_shared_objects();
    }
    review.check_rehearsals();
    review.refuse_denied_changes();
    review.withdraw_creates_of_renamed_blocks();
    review.withdraw_dependents();
}

impl<'a> Review<'a> {
    /// Fails each change that the policy would deny during the apply.
    fn refuse_denied_changes(&mut self) {
        let denials = std::mem::take(&mut *self.planner.denials.lock());
        for (addr, deposed, errors) in denials {
            let position =
                self.plan.changes.binary_search_by(|change| (&change.addr, &change.deposed).cmp(&(&addr, &deposed)));
            if let Ok(index) = position {
                self.refuse(index, errors);
            }
        }
    }

    /// Returns the index in the plan of the change to the current object of `addr`.
    fn change_index(&self, addr: &InstanceAddr) -> Option<usize> {
        find_change(&self.plan.changes, addr)
    }

    /// Turns the `key` of an object of the instance `addr` into a form that can be compared across blocks.
    fn scoped_key(&self, addr: &InstanceAddr, key: Option<ObjectKey>) -> Option<ScopedKey> {
        let node = self.graph.find_block_of(addr)?;
        self.walk.scoped_key(self.graph.block(node)?, key)
    }

    /// Returns the identity of the object that `change` starts from, if its type has a key.
    fn key_before(&self, change: &Change) -> Option<ScopedKey> {
        self.scoped_key(&change.addr, change.key_of(&change.before))
    }

    /// Returns the identity of the object that `change` leads to, if its type has a key and that is known.
    fn key_after(&self, change: &Change) -> Option<ScopedKey> {
        self.scoped_key(&change.addr, change.key_of(&change.after))
    }

    /// Returns the managed objects in the state that stay as they are because the plan does not cover them.
    fn unplanned_objects(&self) -> Vec<(InstanceAddr, &'a Record)> {
        let state = &self.planner.prior.state;
        let dropped: HashSet<_> = self.plan.dropped.iter().collect();
        let mut objects = Vec::new();
        for addr in state.addresses() {
            if addr.resource.mode != Mode::Managed || dropped.contains(&addr) {
                continue;
            }
            let is_planned = self.change_index(&addr).is_some_and(|index| !self.plan.changes[index].is_left_alone());
            if !is_planned && let Some(record) = state.get(&addr) {
                objects.push((addr, &**record));
            }
        }
        objects
    }

    /// Reports `diagnostics` about the instance `addr`.
    fn report(&self, addr: &InstanceAddr, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        if let Some(node) = self.graph.find_block_of(addr) {
            EvalContext::for_instance(self.walk, node, &addr.module, &addr.key, None).report(diagnostics).ok();
        }
    }

    /// Fails the change at `index`, as if the errors had come up while it was planned.
    fn refuse(&mut self, index: usize, errors: impl IntoIterator<Item = Diagnostic>) {
        let addr = &self.plan.changes[index].addr;
        self.report(addr, errors);
        if let Some(partial) = self.walk.partial() {
            partial.hooks.withdrawn(addr, Withdrawal::Refused);
        }
        self.withdraw(index);
    }

    /// Withdraws the change at `index`. The changes that depend on its block are withdrawn at the end of the review.
    fn withdraw(&mut self, index: usize) {
        if let Some(node) = self.graph.find_block_of(&self.plan.changes[index].addr) {
            self.statuses[node.index()] = VisitStatus::Failed;
            self.withdrawn_blocks.push(node);
        }
        leave_alone(&mut self.plan.changes[index]);
    }

    /// Withdraws the changes that depend on a withdrawn change. A replacement among them would otherwise delete its
    /// object, and then be unable to create the new object.
    fn withdraw_dependents(&mut self) {
        let mut dependents = HashSet::new();
        let mut stack = std::mem::take(&mut self.withdrawn_blocks);
        while let Some(node) = stack.pop() {
            for dependent in self.graph.dependents(node) {
                if dependents.insert(dependent) {
                    self.statuses[dependent.index()] = VisitStatus::Blocked;
                    stack.push(dependent);
                }
            }
        }
        if dependents.is_empty() {
            return;
        }
        for change in &mut self.plan.changes {
            let Some(node) = self.graph.find_block_of(&change.addr) else { continue };
            if change.action == Action::None || !dependents.contains(&node) {
                continue;
            }
            if let Some(partial) = self.walk.partial() {
                partial.hooks.withdrawn(&change.addr, Withdrawal::Blocked);
            }
            self.plan.blocked.push(self.graph.name(node).clone());
            leave_alone(change);
        }
        self.plan.blocked.sort_unstable();
        self.plan.blocked.dedup();
    }
}

/// Turns `change` into a change that does nothing, and says nothing about its object.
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
