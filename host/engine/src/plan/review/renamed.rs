//! A block that is renamed with no `moved` block plans as a delete and a create. While the hooks hold
//! the delete back, the create alone would leave two objects.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::InstanceAddr;

use super::Review;
use crate::Action;
use crate::hooks::{ApplyScope, Withdrawal};

impl Review<'_> {
    pub(super) fn hold_back_renamed(&mut self) {
        let Some(partial) = self.run.partial().filter(|partial| partial.hooks.scope() != ApplyScope::Nothing) else {
            return;
        };
        let mut staying = std::mem::take(&mut *self.planner.unwanted.lock());
        let gone: HashSet<_> = self.plan.forgotten.iter().collect();
        staying.retain(|old| !gone.contains(&old.addr) && self.position(&old.addr).is_none());
        if staying.is_empty() {
            return;
        }
        let mut by_key = BTreeMap::new();
        let mut by_arguments: BTreeMap<_, &InstanceAddr> = BTreeMap::new();
        for old in &staying {
            by_key.extend(self.scoped(&old.addr, old.key_of(&old.before)).map(|key| (key, &old.addr)));
            by_arguments.insert((old.addr.resource.type_name.clone(), old.arguments_of(&old.before)), &old.addr);
        }

        for index in 0..self.plan.changes.len() {
            let new = &self.plan.changes[index];
            if new.action != Action::Create {
                continue;
            }
            // Where the server assigns the id, only the arguments can tell.
            let old = match self.scoped(&new.addr, new.key_of(&new.after)) {
                Some(key) => by_key.get(&key),
                None => by_arguments.get(&(new.addr.resource.type_name.clone(), new.arguments_of(&new.after))),
            };
            if let Some(old) = old {
                partial.hooks.withdrawn(&new.addr, Withdrawal::Duplicates((*old).clone()));
                self.withdraw(index);
            }
        }
    }
}
