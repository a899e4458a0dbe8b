//! Keeps an object that two resources manage from being deleted for one of them while the other still has it.
//!
//! Two resources come to manage the same object when a rename is written as an `import`, or when a replacement gets the
//! old object's key.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::{Diagnostic, InstanceAddr};

use super::Review;
use crate::walk::ScopedKey;
use crate::{Action, Reason, Schema};

impl Review<'_> {
    pub(super) fn keep_shared_objects(&mut self) {
        let surviving_objects = self.surviving_objects();
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            if !change.action.deletes() {
                continue;
            }
            let Some(key) = self.key_before(change) else { continue };
            let Some(other_owner) = surviving_objects.get(&key) else { continue };
            if change.action == Action::Replace {
                let error =
                    Diagnostic::error(format!("replacing it would delete the object that {other_owner} also manages"))
                        .hint("take one of the two out of the state with `bulkhead state rm`");
                self.refuse(index, [error]);
            } else {
                let change = &mut self.plan.changes[index];
                change.action = Action::Forget;
                change.reason = Some(Reason::StillInUse);
            }
        }
    }

    /// Returns the objects that will still exist after the apply, each with an instance that has it.
    ///
    /// Only the key spaces in which the plan deletes something are searched. A *key space* is a set of resource types
    /// whose objects can have the same keys.
    fn surviving_objects(&self) -> BTreeMap<ScopedKey, InstanceAddr> {
        let deletes = self.plan.changes.iter().filter(|change| change.action.deletes());
        let key_spaces: HashSet<_> =
            deletes.map(|change| change.schema.key_space(&change.addr.resource.type_name)).collect();

        let mut objects = BTreeMap::new();
        for change in &self.plan.changes {
            let survives = matches!(change.action, Action::None | Action::Update | Action::Forget);
            let is_managed = self.graph.find_block_of(&change.addr).is_some_and(|node| self.graph.is_managed(node));
            if survives
                && is_managed
                && key_spaces.contains(change.schema.key_space(&change.addr.resource.type_name))
                && let Some(key) = self.key_before(change)
            {
                objects.insert(key, change.addr.clone());
            }
        }
        for (addr, record) in self.unplanned_objects() {
            let Some(schema) = self.schema_of(&addr) else { continue };
            let type_name = &addr.resource.type_name;
            if !key_spaces.contains(schema.key_space(type_name)) {
                continue;
            }
            let object = schema.block.read_leniently(&record.attributes().unwrap_or_default());
            if let Some(key) = self.scoped_key(&addr, schema.key_of(type_name, &object)) {
                objects.insert(key, addr);
            }
        }
        objects
    }

    fn schema_of(&self, addr: &InstanceAddr) -> Option<Schema> {
        let node = self.graph.find_block_of(addr)?;
        let provider = self.walk.provider(node).ok()?;
        Schema::new(provider, &addr.resource).ok()
    }
}
