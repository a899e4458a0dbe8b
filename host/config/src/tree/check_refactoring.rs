//! Checks a module's `moved`, `removed` and `import` blocks against the rest of the configuration.

use std::collections::HashMap;

use bulkhead_model::{Diagnostic, InstanceKey, Span, Target};

use super::{ModuleId, Tree};
use crate::errors::ErrorCollector;
use crate::module::{Import, Moved, has_no_keys};

impl Tree {
    pub(super) fn check_refactoring(&self, id: ModuleId, errors: &mut ErrorCollector) {
        let module = &self[id].module;
        self.check_moved_blocks(id, errors);
        for removed in &module.removed {
            if self.declared(id, &removed.from).is_some() {
                errors.add(|| still_declared("removed", &removed.from, &removed.span));
            }
        }
        // An `import` block in any other module is an error of its own.
        if id == ModuleId::ROOT {
            for import in &module.imports {
                self.check_import(import, errors);
            }
        }
    }

    fn check_moved_blocks(&self, id: ModuleId, errors: &mut ErrorCollector) {
        let moved_blocks = &self[id].module.moved;
        let mut chains = MoveChains::default();
        for moved in moved_blocks {
            if self.is_origin_still_declared(id, moved) {
                errors.add(|| still_declared("moved", &moved.from, &moved.span));
            }
            let is_consistent = chains.add(moved);
            if !is_consistent {
                errors.add(|| Diagnostic::error("another `moved` block has the same `from` or `to`").at(&moved.span));
            }
        }
        if let Some(moved) = chains.find_cycle(moved_blocks) {
            let summary = format!("the `moved` blocks form a cycle, which leads from {} back to it", moved.from);
            errors.add(|| Diagnostic::error(summary).at(&moved.span));
        }
    }

    /// Returns whether the configuration alone shows that the `from` of a `moved` block still exists.
    fn is_origin_still_declared(&self, id: ModuleId, moved: &Moved) -> bool {
        // Only a plan can show whether an instance with a key still exists.
        if !has_no_keys(moved.from.module()) || *moved.from.key() != InstanceKey::Single {
            return false;
        }
        let Some(repetition) = self.declared(id, &moved.from) else { return false };
        // With a key in `to`, `from` names the instance that has no key, which a repeated block does not have.
        let moves_whole_block = *moved.to.key() == InstanceKey::Single;
        moves_whole_block || !repetition.is_repeated()
    }

    fn check_import(&self, import: &Import, errors: &mut ErrorCollector) {
        let module_id = self.find(&import.block.module);
        let Some(resource) = module_id.and_then(|id| self[id].module.resources.get(&import.block.resource)) else {
            errors.add(|| {
                Diagnostic::error("there is no such `resource` block")
                    .hint("write the block first")
                    .at(import.to.span())
            });
            return;
        };
        if import.provider.as_ref().is_some_and(|provider| *provider != resource.provider) {
            errors.add(|| Diagnostic::error("`provider` must be the same as the resource's").at(&import.span));
        }
    }
}

/// The `moved` blocks of one module, as links between addresses in both directions.
#[derive(Default)]
struct MoveChains {
    /// The `to` for each `from`.
    destinations: HashMap<String, String>,
    /// The `from` for each `to`.
    origins: HashMap<String, String>,
}

impl MoveChains {
    /// Adds a move. Returns false if an earlier move has the same `from` and another `to`, or the other way round.
    fn add(&mut self, moved: &Moved) -> bool {
        let from = moved.from.to_string();
        let to = moved.to.to_string();
        let first_destination = self.destinations.entry(from.clone()).or_insert(to.clone());
        if *first_destination != to {
            return false;
        }
        let first_origin = self.origins.entry(to).or_insert(from.clone());
        *first_origin == from
    }

    /// Returns the first of `moved_blocks` that is part of a cycle.
    fn find_cycle(mut self, moved_blocks: &[Moved]) -> Option<&Moved> {
        // Remove every chain that has a start. The links that are left have no start, so they are in cycles.
        let starts = self.origins.values().filter(|from| !self.origins.contains_key(*from));
        for start in starts {
            let mut address = start.clone();
            while let Some(destination) = self.destinations.remove(&address) {
                address = destination;
            }
        }
        // Conflicting moves, which are reported on their own, can also leave links that lead nowhere.
        let has_only_cycles = self.destinations.values().all(|to| self.destinations.contains_key(to));
        if !has_only_cycles {
            return None;
        }
        moved_blocks.iter().find(|moved| self.destinations.contains_key(&moved.from.to_string()))
    }
}

fn still_declared(block_type: &str, from: &Target, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("{from} is the `from` of a `{block_type}` block, but is still in the configuration"))
        .at(span)
}
