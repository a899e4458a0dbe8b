//! Keeps a plan with `-target` from deleting an object that a resource outside its targets still depends on.

use std::collections::{HashMap, HashSet};

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, shell_word};
use bulkhead_state::Record;

use super::Review;
use crate::graph::NodeId;
use crate::{Action, Change};

/// For each block, the stored objects that depend on it and that the plan does not cover.
type UnplannedDependents<'a> = HashMap<NodeId, Vec<(InstanceAddr, &'a Record)>>;

impl<'a> Review<'a> {
    pub(super) fn keep_dependencies_of_untargeted_resources(&mut self) {
        if self.planner.options.targets.is_empty() || !self.planner.is_normal_mode() {
            return;
        }
        // An object that is kept may in turn depend on others.
        while self.keep_needed_objects() {}
    }

    /// Takes out of the plan each change that deletes an object which an unplanned object needs. Returns whether it
    /// found any.
    fn keep_needed_objects(&mut self) -> bool {
        let dependents = self.unplanned_dependents();
        let mut has_found_any = false;
        let mut skipped_deletes = HashSet::new();
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            let Some(dependent) = self.find_dependent(change, &dependents) else { continue };
            has_found_any = true;
            let hint = format!("to go ahead, add {}", shell_word(&format!("-target={dependent}")));
            if change.action == Action::Replace {
                let summary = format!("replacing it would delete the object that {dependent} still refers to");
                self.refuse(index, [Diagnostic::error(summary).hint(hint)]);
            } else {
                let summary = format!("it is not deleted, because {dependent} depends on it and is not targeted");
                self.report(&change.addr, [Diagnostic::warning(summary).hint(hint)]);
                skipped_deletes.insert(index);
            }
        }

        let mut index = 0;
        self.plan.changes.retain(|_| {
            let is_skipped = skipped_deletes.contains(&index);
            index += 1;
            !is_skipped
        });
        has_found_any
    }

    fn unplanned_dependents(&self) -> UnplannedDependents<'a> {
        let mut dependents = UnplannedDependents::new();
        for (addr, record) in self.unplanned_objects() {
            for node in record.dependencies.iter().filter_map(|name| self.graph.find_block_by_name(name)) {
                dependents.entry(node).or_default().push((addr.clone(), record));
            }
        }
        dependents
    }

    /// Returns one of `dependents` that may need the object which `change` deletes, if `change` deletes one.
    fn find_dependent<'d>(&self, change: &Change, dependents: &'d UnplannedDependents<'_>) -> Option<&'d InstanceAddr> {
        if !change.action.deletes() {
            return None;
        }
        let node = self.graph.find_block_of(&change.addr)?;
        let (addr, _) = dependents.get(&node)?.iter().find(|(addr, record)| self.may_need(addr, record, change))?;
        Some(addr)
    }

    /// Returns whether the object at `dependent` may need the object that `change` deletes. This has to guess, because
    /// a dependency in the state names only a block, and not one of its instances.
    fn may_need(&self, dependent: &InstanceAddr, record: &Record, change: &Change) -> bool {
        let id = change.before.field("id");
        let contains_id = || {
            let attributes = record.attributes().unwrap_or_default().to_string();
            id.as_str().is_some_and(|id| !id.is_empty() && attributes.contains(id))
        };
        if change.action == Action::Replace {
            return !id.same(change.after.field("id")) && contains_id();
        }
        if !self.planner.is_targeted(&change.addr) {
            return true;
        }
        // The user asked for this very delete, so it is kept back only for an instance that seems to be paired with it.
        let has_matching_key = change.addr.key == InstanceKey::Single || change.addr.key == dependent.key;
        let is_paired = has_matching_key && !are_in_separate_instances(&change.addr.module, &dependent.module);
        is_paired || contains_id()
    }
}

/// Returns whether two modules lie within different instances of one `module` block.
fn are_in_separate_instances(left: &ModuleAddr, right: &ModuleAddr) -> bool {
    for ((left_name, left_key), (right_name, right_key)) in left.0.iter().zip(&right.0) {
        if left_name != right_name {
            return false;
        }
        if left_key != right_key {
            return true;
        }
    }
    false
}
