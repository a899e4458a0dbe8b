//! A replacement does not delete first if its create is bound to fail, and no create overwrites a file unannounced.
//!
//! A rehearsal sees the world before the apply. So an error counts only if the plan itself will not cure it.

use std::collections::BTreeSet;

use bulkhead_model::schema::Key;
use bulkhead_model::{Diagnostic, Value, codes};
use bulkhead_provider::Object;

use super::Review;
use crate::graph::dag;
use crate::hooks::{ApplyScope, WalkError, WalkResult};
use crate::plan::instance::Instance;
use crate::walk::ScopedKey;
use crate::{Action, Change};

fn is_denial(diagnostic: &Diagnostic) -> bool {
    diagnostic.code == Some(codes::DENIED)
}

/// Whether the object is like a file: a path names it, and its create does not look whether that path is taken.
fn may_overwrite(change: &Change) -> bool {
    change.schema.key.as_ref().is_some_and(Key::names_files) && !change.schema.announces_create
}

impl Instance<'_> {
    /// Rehearses the create of `new`, if that can show anything, and leaves the result for the review.
    pub(in crate::plan) async fn rehearse(&self, change: &Change, config: &Value, new: &Object) -> WalkResult {
        let planner = &self.shared.planner;
        let connection = planner.run.connection(self.block)?;
        let new_key = change.key_of(&change.after);
        // With the same key, the create would only find the old object in its way.
        let takes_other_name =
            change.deletes_first() && (new_key.is_none() || new_key != change.key_of(&change.before));
        let is_concrete = connection.is_known() && (config.is_wholly_known() || new_key.is_some());
        let is_held_back = change.action == Action::Replace
            && planner.run.partial().is_some_and(|it| it.hooks.scope() != ApplyScope::Everything);
        if !is_concrete || is_held_back || !(takes_other_name || may_overwrite(change)) {
            return Ok(());
        }
        let said = connection.rehearse_create(&self.context.call(), &self.block.addr.type_name, config, new).await;
        if said.iter().any(Diagnostic::is_interrupt) {
            return Err(WalkError::Cancelled);
        }
        if !said.is_empty() {
            let is_reliable = |it: &Diagnostic| config.is_wholly_known() || !it.is_error() || is_denial(it);
            planner.rehearsals.lock().push((self.addr.clone(), said.into_iter().filter(is_reliable).collect()));
        }
        Ok(())
    }
}

impl Review<'_> {
    pub(super) fn judge_rehearsals(&mut self) {
        let rehearsals = std::mem::take(&mut *self.planner.rehearsals.lock());
        if rehearsals.is_empty() {
            return;
        }
        let deletes = self.plan.changes.iter().filter(|change| change.action.deletes());
        let freed: BTreeSet<_> = deletes.filter_map(|it| self.scoped(&it.addr, it.key_of(&it.before))).collect();
        let awaits_creates = self.nodes_that_await_creates();

        for (addr, said) in rehearsals {
            let Some((index, node)) = self.position(&addr).zip(self.node_of(&addr)) else { continue };
            let change = &self.plan.changes[index];
            if !matches!(change.action, Action::Create | Action::Replace) {
                continue;
            }
            let key = self.scoped(&addr, change.key_of(&change.after));
            let is_freed = key.as_ref().is_some_and(|key| freed.contains(key));
            // A file is written whether or not its name is taken, so its errors have other causes.
            let is_in_own_way = is_freed && !may_overwrite(change);
            let is_below_freed = |(_, key): &ScopedKey| freed.iter().any(|(_, freed)| key.is_below(freed));
            let may_be_cured = |error: &Diagnostic| {
                let awaits_what_is_missing = awaits_creates[node.index()] && error.code != Some(codes::ALREADY_EXISTS);
                is_in_own_way || awaits_what_is_missing || key.as_ref().is_none_or(is_below_freed)
            };

            let (mut errors, warnings): (Vec<_>, Vec<_>) = said.into_iter().partition(Diagnostic::is_error);
            errors.retain(|error| is_denial(error) || (change.deletes_first() && !may_be_cured(error)));
            if !errors.is_empty() {
                let why =
                    change.deletes_first().then_some("The new object could not be created, so the old one is kept.");
                self.refuse(index, errors.into_iter().map(|error| with_reason(error, why)));
            } else if !is_freed {
                self.plan.changes[index].keep_warnings(&warnings);
                self.report(&addr, warnings);
            }
        }
    }

    /// By node: whether it depends on a block that gets a new object, which may be what its own create needs.
    fn nodes_that_await_creates(&self) -> Vec<bool> {
        let graph = self.run.graph();
        let mut creates = vec![false; graph.dag.node_count()];
        for change in self.plan.changes.iter().filter(|it| matches!(it.action, Action::Create | Action::Replace)) {
            if let Some(node) = self.node_of(&change.addr) {
                creates[node.index()] = true;
            }
        }
        let mut awaits = vec![false; creates.len()];
        for node in dag::order(&graph.dag) {
            awaits[node.index()] =
                graph.dag.neighbors(node).any(|needed| creates[needed.index()] || awaits[needed.index()]);
        }
        awaits
    }
}

fn with_reason(error: Diagnostic, why: Option<&str>) -> Diagnostic {
    let lines: Vec<&str> = [error.detail.as_deref(), why].into_iter().flatten().collect();
    if lines.is_empty() {
        return error;
    }
    let detail = lines.join("\n");
    error.detail(detail)
}
