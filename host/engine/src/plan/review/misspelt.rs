//! Refuses a delete that a `moved` or `removed` block was meant to prevent, but missed by a typing error.
//!
//! Such a block may name something that is long gone, so a name that matches nothing is no error by itself. But a name
//! that is one typing error away from an object that is about to be deleted was most likely meant for that object.

use std::collections::BTreeSet;

use bulkhead_model::{Diagnostic, InstanceAddr, ModuleAddr, Target};

use super::Review;
use crate::{Action, Change, Reason};

/// An address without its keys, as a list of steps: `module.NAME` for each module, and then the resource
/// if there is one.
type Name = Vec<String>;

/// The names of the resources in a plan, and of the modules that they are in.
struct PlanNames {
    /// The names under which the state has objects.
    stored: BTreeSet<Name>,
    /// The names under which the plan creates objects.
    created: BTreeSet<Name>,
}

impl Review<'_> {
    pub(super) fn refuse_misspelt_addresses(&mut self) {
        if !self.plan.changes.iter().any(deletes_undeclared_block) {
            return;
        }
        let names = self.plan_names();
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            if !deletes_undeclared_block(change) {
                continue;
            }
            let mut depths = 0..=change.addr.module.0.len();
            if let Some(error) = depths.find_map(|depth| self.find_misspelling(change, depth, &names)) {
                let hint = "correct the address; if the object is meant to be deleted, remove that block";
                self.refuse(index, [error.hint(hint)]);
            }
        }
    }

    fn plan_names(&self) -> PlanNames {
        let changes = &self.plan.changes;
        let with_objects = changes.iter().filter(|change| !change.before.is_null());
        let stored = with_objects.map(|change| change.moved_from.as_ref().unwrap_or(&change.addr));
        let created = changes.iter().filter(|change| change.action == Action::Create).map(|change| &change.addr);
        PlanNames { stored: names_with_modules(stored.chain(&self.plan.dropped)), created: names_with_modules(created) }
    }

    /// Returns an error if a `moved` or `removed` block misspells the address of the object that `change` deletes. The
    /// search covers only the enclosing module that is `depth` calls from the root.
    fn find_misspelling(&self, change: &Change, depth: usize, names: &PlanNames) -> Option<Diagnostic> {
        let tree = &self.graph.tree;
        let module_id = tree.find(&ModuleAddr(change.addr.module.0[..depth].to_vec()))?;
        let module = &tree[module_id].module;
        let deleted = name_of(&change.addr);
        let module_name = &deleted[..depth];
        let error = |block_type: &str, written: &[String], intended: &[String]| {
            let written = written[depth..].join(".");
            let intended = intended[depth..].join(".");
            Diagnostic::error(format!(
                "it would be deleted, because a `{block_type}` block says {written} and not {intended}"
            ))
        };

        for removed in module.removed.iter().filter(|removed| !removed.destroy) {
            let from = absolute_name(module_name, &removed.from);
            if let Some(intended) = intended_source(&from, &deleted, names) {
                return Some(error("removed", &from, intended).at(&removed.span));
            }
        }
        for moved in &module.moved {
            let from = absolute_name(module_name, &moved.from);
            let to = absolute_name(module_name, &moved.to);
            // With a misspelt `from`, the object stays at its old address, and a new one is created at `to`.
            if let Some(intended) = intended_source(&from, &deleted, names)
                && names.created.contains(&to)
            {
                return Some(error("moved", &from, intended).at(&moved.span));
            }
            // With a misspelt `to`, the object has moved to an address that the configuration does not have.
            if deleted.starts_with(&to)
                && change.moved_from.is_some()
                && let Some(intended) = names.created.iter().find(|created| differ_by_typo(&to, created))
            {
                return Some(error("moved", &to, intended).at(&moved.span));
            }
        }
        None
    }
}

fn deletes_undeclared_block(change: &Change) -> bool {
    change.action == Action::Delete && change.reason == Some(Reason::NotInConfiguration)
}

/// Returns the leading part of `deleted` that `from` misspells, if `from` itself names nothing in the state.
fn intended_source<'a>(from: &Name, deleted: &'a [String], names: &PlanNames) -> Option<&'a [String]> {
    let intended = deleted.get(..from.len())?;
    if differ_by_typo(from, intended) && !names.stored.contains(from) { Some(intended) } else { None }
}

/// Returns the full name of a `target` that is written in the module called `module_name`.
fn absolute_name(module_name: &[String], target: &Target) -> Name {
    let relative_name = match target {
        Target::Module(module) => module_steps(module).collect(),
        Target::Resource(addr) => name_of(addr),
    };
    [module_name, &relative_name].concat()
}

fn module_steps(module: &ModuleAddr) -> impl Iterator<Item = String> {
    module.0.iter().map(|(name, _)| format!("module.{name}"))
}

fn name_of(addr: &InstanceAddr) -> Name {
    module_steps(&addr.module).chain([addr.resource.to_string()]).collect()
}

/// Returns the names of `addresses`, and of all the modules that they are in.
fn names_with_modules<'a>(addresses: impl Iterator<Item = &'a InstanceAddr>) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    for name in addresses.map(name_of) {
        names.extend((1..=name.len()).map(|length| name[..length].to_vec()));
    }
    names
}

/// Returns whether two names differ by one typing error. A difference between short labels does not count as one, and
/// nor does a difference in a number or a lone letter, as between `node_a` and `node_b`.
fn differ_by_typo(left: &[String], right: &[String]) -> bool {
    if left.len() != right.len() {
        return false;
    }
    for (left_step, right_step) in left.iter().zip(right) {
        if left_step != right_step && !has_long_label(left_step) && !has_long_label(right_step) {
            return false;
        }
    }
    strsim::osa_distance(&significant_letters(left), &significant_letters(right)) == 1
}

/// Returns whether the label of a step, which is the part after its last dot, is longer than three bytes.
fn has_long_label(step: &str) -> bool {
    step.rsplit('.').next().is_some_and(|label| label.len() > 3)
}

/// Returns the words of `name` joined together, without its digits, punctuation and lone letters.
fn significant_letters(name: &[String]) -> String {
    let text = name.join(".");
    text.split(|character: char| !character.is_alphabetic()).filter(|word| word.len() > 1).collect()
}
