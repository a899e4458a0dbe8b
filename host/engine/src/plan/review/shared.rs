//! An object that two resources have is not deleted for one of them while the other keeps it.
//!
//! That comes about when a rename is written as an `import`, or when a replacement lands on the old object.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::{Diagnostic, InstanceAddr};

use super::Review;
use crate::walk::ScopedKey;
use crate::{Action, Reason, Schema};

impl Review<'_> {
    pub(super) fn spare_shared_objects(&mut self) {
        let kept = self.kept_objects();
        for index in 0..self.plan.changes.len() {
            let change = &self.plan.changes[index];
            if !change.action.deletes() {
                continue;
            }
            let key = self.scoped(&change.addr, change.key_of(&change.before));
            let Some(keeper) = key.and_then(|key| kept.get(&key)) else { continue };
            if change.action == Action::Replace {
                let error = Diagnostic::error(format!("replacing it would delete the object that {keeper} has too"));
                self.refuse(index, [error.hint("take one of the two out of the state with `bulkhead state rm`")]);
            } else {
                self.plan.changes[index].action = Action::Forget;
                self.plan.changes[index].reason = Some(Reason::StillInUse);
            }
        }
    }

    /// The objects that outlast the plan, among the kinds that it deletes any of, each with an instance that has it.
    fn kept_objects(&self) -> BTreeMap<ScopedKey, InstanceAddr> {
        let deletes = self.plan.changes.iter().filter(|change| change.action.deletes());
        let spaces: HashSet<_> =
            deletes.map(|change| change.schema.key_space(&change.addr.resource.type_name)).collect();
        let mut kept = BTreeMap::new();
        for change in &self.plan.changes {
            let stays = matches!(change.action, Action::None | Action::Update | Action::Forget);
            let is_managed = self.node_of(&change.addr).is_some_and(|node| self.run.graph().is_managed(node));
            if stays && is_managed && spaces.contains(change.schema.key_space(&change.addr.resource.type_name)) {
                let key = self.scoped(&change.addr, change.key_of(&change.before));
                kept.extend(key.map(|key| (key, change.addr.clone())));
            }
        }
        for (addr, record) in self.uncovered() {
            let provider = self.node_of(&addr).and_then(|node| self.run.provider(node).ok());
            let Some(schema) = provider.and_then(|provider| Schema::new(provider, &addr.resource).ok()) else {
                continue;
            };
            if spaces.contains(schema.key_space(&addr.resource.type_name)) {
                let object = schema.block.salvage(&record.attributes().unwrap_or_default());
                let key = self.scoped(&addr, schema.key_of(&addr.resource.type_name, &object));
                kept.extend(key.map(|key| (key, addr)));
            }
        }
        kept
    }
}
