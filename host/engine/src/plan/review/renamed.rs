//! Keeps a partial walk from creating a second object for a block that was only renamed.
//!
//! A block that is renamed with no `moved` block plans as a delete and a create. While the caller's hooks hold the
//! delete back, the create alone would leave two objects.

use std::collections::{BTreeMap, HashSet};

use super::Review;
use crate::hooks::{ApplyScope, Withdrawal};
use crate::{Action, Change};

impl Review<'_> {
    pub(super) fn withdraw_creates_of_renamed_blocks(&mut self) {
        let Some(partial) = self.walk.partial() else { return };
        if partial.hooks.scope() == ApplyScope::Nothing {
            return;
        }
        let orphans = self.take_surviving_orphans();
        if orphans.is_empty() {
            return;
        }
        let mut orphans_by_key = BTreeMap::new();
        let mut orphans_by_arguments = BTreeMap::new();
        for orphan in &orphans {
            if let Some(key) = self.key_before(orphan) {
                orphans_by_key.insert(key, &orphan.addr);
            }
            let type_and_arguments = (orphan.addr.resource.type_name.clone(), orphan.arguments_of(&orphan.before));
            orphans_by_arguments.insert(type_and_arguments, &orphan.addr);
        }

        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            if change.action != Action::Create {
                continue;
            }
            let duplicated = match self.key_after(change) {
                Some(key) => orphans_by_key.get(&key),
                // Where the server assigns the id, only the arguments can tell that two objects are the same.
                None => {
                    let type_and_arguments =
                        (change.addr.resource.type_name.clone(), change.arguments_of(&change.after));
                    orphans_by_arguments.get(&type_and_arguments)
                }
            };
            if let Some(&orphan_addr) = duplicated {
                partial.hooks.withdrawn(&change.addr, Withdrawal::Duplicates(orphan_addr.clone()));
                self.withdraw(index);
            }
        }
    }

    /// Takes the objects that are not in the configuration, and that the plan neither removes nor has found to be gone.
    fn take_surviving_orphans(&self) -> Vec<Change> {
        let mut orphans = std::mem::take(&mut *self.planner.orphans.lock());
        let dropped: HashSet<_> = self.plan.dropped.iter().collect();
        orphans.retain(|orphan| !dropped.contains(&orphan.addr) && self.change_index(&orphan.addr).is_none());
        orphans
    }
}
