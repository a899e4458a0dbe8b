//! `-target` leaves resources as they are, so it must also leave them the objects that they depend on.

use std::collections::{HashMap, HashSet};

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, shell_word};
use bulkhead_state::Record;

use super::Review;
use crate::graph::NodeId;
use crate::{Action, Change};

/// By block: the stored objects that stay as they are, and that depend on it.
type Dependents<'a> = HashMap<NodeId, Vec<(InstanceAddr, &'a Record)>>;

impl<'a> Review<'a> {
    pub(super) fn spare_what_untargeted_resources_need(&mut self) {
        if self.planner.options.targets.is_empty() || !self.planner.converges() {
            return;
        }
        // An object that is spared may in turn depend on others.
        while self.spare_once() {}
    }

    /// Says whether it has taken any change out of the plan.
    fn spare_once(&mut self) -> bool {
        let dependents = self.uncovered_dependents();
        let mut has_spared = false;
        let mut spared = HashSet::new();
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            let candidates = self.node_of(&change.addr).and_then(|node| dependents.get(&node));
            let mut candidates = candidates.filter(|_| change.action.deletes()).into_iter().flatten();
            let Some((dependent, _)) = candidates.find(|(addr, record)| self.needs(addr, record, change)) else {
                continue;
            };
            let hint = format!("to go ahead, add {}", shell_word(&format!("-target={dependent}")));
            if change.action == Action::Replace {
                let summary = format!("replacing it would delete the object that {dependent} still refers to");
                self.refuse(index, [Diagnostic::error(summary).hint(hint)]);
            } else {
                let summary = format!("it is not deleted, because {dependent} depends on it and is not targeted");
                self.report(&change.addr, [Diagnostic::warning(summary).hint(hint)]);
                spared.insert(index);
            }
            has_spared = true;
        }
        let mut indexes = 0..;
        self.plan.changes.retain(|_| indexes.next().is_some_and(|index| !spared.contains(&index)));
        has_spared
    }

    fn uncovered_dependents(&self) -> Dependents<'a> {
        let mut dependents = Dependents::new();
        for (addr, record) in self.uncovered() {
            for node in record.dependencies.iter().filter_map(|name| self.run.graph().find_named(name)) {
                dependents.entry(node).or_default().push((addr.clone(), record));
            }
        }
        dependents
    }

    /// Whether the object at `dependent` may need the one that `change` deletes. The state names only its block.
    fn needs(&self, dependent: &InstanceAddr, record: &Record, change: &Change) -> bool {
        let id = change.before.field("id");
        let refers_to_it = || {
            let attributes = record.attributes().unwrap_or_default().to_string();
            id.as_str().is_some_and(|id| !id.is_empty() && attributes.contains(id))
        };
        if change.action == Action::Replace {
            return !id.same(change.after.field("id")) && refers_to_it();
        }
        let is_asked_for = self.planner.options.targets.iter().any(|target| target.contains(&change.addr));
        let is_counterpart = (change.addr.key == InstanceKey::Single || change.addr.key == dependent.key)
            && !are_separate_instances(&change.addr.module, &dependent.module);
        !is_asked_for || is_counterpart || refers_to_it()
    }
}

/// Whether two modules lie within different instances of one `module` block.
fn are_separate_instances(one: &ModuleAddr, other: &ModuleAddr) -> bool {
    let mut shared_calls = one.0.iter().zip(&other.0).take_while(|((name, _), (other_name, _))| name == other_name);
    shared_calls.any(|((_, key), (_, other_key))| key != other_key)
}
