//! Keeps a replacement from deleting its object if the create that follows is bound to fail, and warns of a create that
//! would overwrite a file.
//!
//! A *rehearsal* runs a create during the plan, only as far as its first change. It sees the world as it is before the
//! apply, so its error counts only if the plan's own changes will not remove the cause.

use std::collections::BTreeSet;

use bulkhead_model::schema::Key;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Value, codes};
use bulkhead_provider::{Object, PlannedWrite};

use super::Review;
use crate::graph::dag;
use crate::hooks::{ApplyScope, WalkError, WalkResult};
use crate::plan::instance::InstancePlanner;
use crate::walk::ScopedKey;
use crate::{Action, Change};

/// Returns whether the provider asked for something that the policy does not grant, which no apply can change.
fn is_denial(diagnostic: &Diagnostic) -> bool {
    diagnostic.code == Some(codes::DENIED)
}

/// Returns whether the object is like a file: a path names it, and its create does not check whether
/// that path is taken.
fn may_overwrite(change: &Change) -> bool {
    change.schema.key.as_ref().is_some_and(Key::names_files) && !change.schema.announces_create
}

impl InstancePlanner<'_> {
    /// Rehearses the create of `new_object`, if that can show anything, and keeps the diagnostics for the review.
    /// Otherwise, checks only that the policy grants the create.
    pub(in crate::plan) async fn rehearse(&self, change: &Change, config: &Value, new_object: &Object) -> WalkResult {
        let provider = self.provider()?;
        let new_key = change.key_of(&change.after);
        let is_known_enough = provider.is_known() && (config.is_wholly_known() || new_key.is_some());
        let is_held_back = change.action == Action::Replace
            && self.walk().partial().is_some_and(|partial| partial.hooks.scope() != ApplyScope::Everything);
        // With the same key, the create would only find the old object in its way.
        let replaces_under_other_key =
            change.deletes_first() && (new_key.is_none() || new_key != change.key_of(&change.before));
        let is_useful = replaces_under_other_key || may_overwrite(change);
        if is_held_back {
            return Ok(());
        }
        self.check_grants_to_delete(change).await?;
        let create = PlannedWrite::Create { config, planned: new_object };
        if !is_known_enough || !is_useful {
            return self.check_grants(change, create).await;
        }

        let diagnostics =
            provider.rehearse_create(&self.context.provider_call(), self.type_name(), config, new_object).await;
        if diagnostics.iter().any(Diagnostic::is_interrupt) {
            return Err(WalkError::Cancelled);
        }
        // A create that fails for another reason, such as the old object being in its way, has not reached its change.
        if diagnostics.has_errors() && !diagnostics.iter().any(is_denial) {
            self.check_grants(change, create).await?;
        }
        if !diagnostics.is_empty() {
            // An unknown value in the configuration may be the cause of any error other than a denial.
            let is_reliable =
                |diagnostic: &Diagnostic| config.is_wholly_known() || !diagnostic.is_error() || is_denial(diagnostic);
            let reliable = diagnostics.into_iter().filter(is_reliable).collect();
            self.planner.rehearsals.lock().push((self.addr.clone(), reliable));
        }
        Ok(())
    }
}

/// What the apply will have changed by the time of a create, which a rehearsal cannot see.
struct PlanEffects {
    /// The keys of the objects that the plan deletes.
    freed_keys: BTreeSet<ScopedKey>,
    /// For each node, whether it depends on a block that gets a new object, which may be what its own create needs.
    depends_on_create: Vec<bool>,
}

impl Review<'_> {
    pub(super) fn check_rehearsals(&mut self) {
        let rehearsals = std::mem::take(&mut *self.planner.rehearsals.lock());
        if rehearsals.is_empty() {
            return;
        }
        let deletes = self.plan.changes.iter().filter(|change| change.action.deletes());
        let effects = PlanEffects {
            freed_keys: deletes.filter_map(|change| self.key_before(change)).collect(),
            depends_on_create: self.nodes_that_depend_on_creates(),
        };
        for (addr, diagnostics) in rehearsals {
            self.check_rehearsal(&addr, diagnostics, &effects);
        }
    }

    /// Refuses the change of `addr` if its create is bound to fail, and otherwise reports the rehearsal's warnings.
    fn check_rehearsal(&mut self, addr: &InstanceAddr, diagnostics: Diagnostics, effects: &PlanEffects) {
        let Some(index) = self.change_index(addr) else { return };
        let Some(node) = self.graph.find_block_of(addr) else { return };
        let change = &self.plan.changes[index];
        if !change.action.creates() {
            return;
        }
        let key = self.key_after(change);
        let is_key_freed = key.as_ref().is_some_and(|key| effects.freed_keys.contains(key));
        let may_be_resolved_by_apply = |error: &Diagnostic| {
            // A file is written whether or not its name is taken, so its errors have other causes.
            if is_key_freed && !may_overwrite(change) {
                return true;
            }
            if effects.depends_on_create[node.index()] && error.code != Some(codes::ALREADY_EXISTS) {
                return true;
            }
            // With no key to go by, any delete may be the one that makes room.
            let Some((_, key)) = &key else { return true };
            effects.freed_keys.iter().any(|(_, freed_key)| key.is_below(freed_key))
        };

        let (mut errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
        errors.retain(|error| is_denial(error) || (change.deletes_first() && !may_be_resolved_by_apply(error)));
        if !errors.is_empty() {
            if change.deletes_first() {
                errors = errors.into_iter().map(note_old_object_is_kept).collect();
            }
            self.refuse(index, errors);
        } else if !is_key_freed {
            self.plan.changes[index].keep_warnings(&warnings);
            self.report(addr, warnings);
        }
    }

    /// Returns, for each node, whether it depends on a block that gets a new object, directly or not.
    fn nodes_that_depend_on_creates(&self) -> Vec<bool> {
        let graph = self.graph;
        let mut has_create = vec![false; graph.dag.node_count()];
        for change in self.plan.changes.iter().filter(|change| change.action.creates()) {
            if let Some(node) = graph.find_block_of(&change.addr) {
                has_create[node.index()] = true;
            }
        }
        let mut depends_on_create = vec![false; has_create.len()];
        for node in dag::topological_order(&graph.dag) {
            let mut dependencies = graph.dag.neighbors(node).map(|dependency| dependency.index());
            depends_on_create[node.index()] = dependencies.any(|index| has_create[index] || depends_on_create[index]);
        }
        depends_on_create
    }
}

fn note_old_object_is_kept(error: Diagnostic) -> Diagnostic {
    let note = "The new object could not be created, so the old one is kept.";
    let detail = match &error.detail {
        Some(detail) => format!("{detail}\n{note}"),
        None => note.to_owned(),
    };
    error.detail(detail)
}
