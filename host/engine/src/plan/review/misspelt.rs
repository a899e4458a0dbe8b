//! A `moved` or `removed` block may name something that is long gone, so a wrong name is no error by itself.
//! But if it is one slip away from an object that is about to be deleted, it was meant to save that object.

use std::collections::BTreeSet;

use bulkhead_model::{Diagnostic, InstanceAddr, ModuleAddr, Target};

use super::Review;
use crate::{Action, Change, Reason};

/// An address without its keys, as its steps: `module.NAME` for each module, and then the resource if there is one.
type Name = Vec<String>;

/// The names that a plan is about, with those of the modules that they are in.
struct Names {
    stored: BTreeSet<Name>,
    created: BTreeSet<Name>,
}

impl Review<'_> {
    pub(super) fn refuse_misspelt_statements(&mut self) {
        let is_doomed = |it: &Change| it.action == Action::Delete && it.reason == Some(Reason::NotInConfiguration);
        if !self.plan.changes.iter().any(is_doomed) {
            return;
        }
        let changes = self.plan.changes.iter();
        let existing = changes.clone().filter(|change| !change.before.is_null());
        let existing = existing.map(|change| change.moved_from.as_ref().unwrap_or(&change.addr));
        let created = changes.filter(|change| change.action == Action::Create).map(|change| &change.addr);
        let names = Names { stored: names_of(existing.chain(&self.plan.forgotten)), created: names_of(created) };
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            let mut depths = (0..=change.addr.module.0.len()).filter(|_| is_doomed(change));
            if let Some(error) = depths.find_map(|depth| self.misspelling_of(change, depth, &names)) {
                let hint = "correct the address; if the object is meant to go, delete that block";
                self.refuse(index, [error.hint(hint)]);
            }
        }
    }

    /// Looks through the blocks of the module that is `depth` calls from the root, on the way to `change`.
    fn misspelling_of(&self, change: &Change, depth: usize, names: &Names) -> Option<Diagnostic> {
        let (tree, doomed) = (&self.run.graph().tree, name_of(&change.addr));
        let module = &tree[tree.find(&ModuleAddr(change.addr.module.0[..depth].to_vec()))?].module;
        let absolute = |target: &Target| -> Name {
            let steps = match target {
                Target::Module(module) => steps_of(module).collect(),
                Target::Resource(addr) => name_of(addr),
            };
            [&doomed[..depth], &steps].concat()
        };
        let missed_by =
            |from: &Name| doomed.get(..from.len()).filter(|meant| is_slip(from, meant) && !names.stored.contains(from));
        let error = |block: &str, written: &[String], meant: &[String]| {
            let (written, meant) = (written[depth..].join("."), meant[depth..].join("."));
            Diagnostic::error(format!("it would be deleted, because a `{block}` block says {written} and not {meant}"))
        };
        for removed in module.removed.iter().filter(|removed| !removed.destroy) {
            let from = absolute(&removed.from);
            if let Some(meant) = missed_by(&from) {
                return Some(error("removed", &from, meant).at(&removed.span));
            }
        }
        for moved in &module.moved {
            let (from, to) = (absolute(&moved.from), absolute(&moved.to));
            if let Some(meant) = missed_by(&from).filter(|_| names.created.contains(&to)) {
                return Some(error("moved", &from, meant).at(&moved.span));
            }
            if doomed.starts_with(&to)
                && change.moved_from.is_some()
                && let Some(meant) = names.created.iter().find(|new| is_slip(&to, new))
            {
                return Some(error("moved", &to, meant).at(&moved.span));
            }
        }
        None
    }
}

fn steps_of(module: &ModuleAddr) -> impl Iterator<Item = String> {
    module.0.iter().map(|(name, _)| format!("module.{name}"))
}

fn name_of(addr: &InstanceAddr) -> Name {
    steps_of(&addr.module).chain([addr.resource.to_string()]).collect()
}

fn names_of<'a>(addresses: impl Iterator<Item = &'a InstanceAddr>) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    for name in addresses.map(name_of) {
        names.extend((1..=name.len()).map(|length| name[..length].to_vec()));
    }
    names
}

/// Whether two names differ by one typing error. Short labels are told apart, as are those that differ in a
/// number or a lone letter, such as `node_a` and `node_b`.
fn is_slip(one: &[String], other: &[String]) -> bool {
    let letters = |name: &[String]| -> String {
        let text = name.join(".");
        text.split(|character: char| !character.is_alphabetic()).filter(|word| word.len() > 1).collect()
    };
    let has_long_label = |step: &String| step.rsplit('.').next().is_some_and(|label| label.len() > 3);
    let mut differing = one.iter().zip(other).filter(|(one, other)| one != other);
    one.len() == other.len()
        && differing.all(|(one, other)| has_long_label(one) || has_long_label(other))
        && strsim::osa_distance(&letters(one), &letters(other)) == 1
}
