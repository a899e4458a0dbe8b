//! Chooses the action for an instance that is in the configuration: nothing, a create, an update or a replacement.

use bulkhead_config::{Reference, Scope, Trigger};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, Path, Step, Target, Value};
use bulkhead_provider::{Action as ProviderAction, Object, Planned, PlannedWrite};

use super::ignore::{config_for_existing_object, is_same_step};
use super::imported_secrets::mark_possible_secrets;
use super::instance::InstancePlanner;
use crate::hooks::{Risk, WalkResult};
use crate::{Action, Change, Reason};

impl InstancePlanner<'_> {
    /// Completes `change`, whose `before` is the refreshed object, and returns a [`Risk`]: the facts that may make the
    /// caller hold the change back, such as that it discards data. `stored` is the object before
    /// the refresh. If the change already has a reason, as a tainted object does, it becomes a replacement.
    pub(super) async fn choose_action(&self, change: &mut Change, stored: &Value) -> WalkResult<Risk> {
        let config = self.evaluate_config().await?;
        if change.importing.is_none() {
            return self.choose_action_for(change, stored, config).await;
        }

        change.before = self.schema.block.mark_with_sensitivity_of(&change.before, &config);
        let risk = Box::pin(self.choose_action_for(change, stored, config.clone())).await?;
        if self.walk().engine().project.is_untrusted() {
            change.before = mark_possible_secrets(&self.schema.block, &change.before, &config);
        }
        Ok(risk)
    }

    async fn choose_action_for(&self, change: &mut Change, stored: &Value, config: Value) -> WalkResult<Risk> {
        let is_triggered = self.is_triggered()?;
        if !change.before.is_null() && change.reason.is_none() {
            if self.planner.options.replace.contains(&self.addr) {
                change.reason = Some(Reason::Requested);
            } else if is_triggered {
                change.reason = Some(Reason::Triggered);
            } else {
                return self.compare_with_config(change, stored, &config).await;
            }
        }
        let planned = self.plan_with_provider(None, &config, change).await?;
        self.set_new_object(change, &config, planned.object).await?;
        Ok(Risk::default())
    }

    /// Completes `change` for an existing object that nothing forces to be replaced, so that the provider decides.
    async fn compare_with_config(&self, change: &mut Change, stored: &Value, config: &Value) -> WalkResult<Risk> {
        let current = Object::new(change.before.clone(), change.private.clone());
        let effective_config = self.effective_config(&current.value, config);
        let planned = self.plan_with_provider(Some(&current), &effective_config, change).await?;
        match planned.action {
            ProviderAction::None => {
                change.after = with_planned_marks(&change.before, &planned.object.value);
                if change.after != change.before && needs_new_marks(&self.schema.block, change) {
                    change.action = Action::Update;
                }
                Ok(Risk::default())
            }
            ProviderAction::Create | ProviderAction::Update => {
                change.action = Action::Update;
                let write =
                    PlannedWrite::Update { config: &effective_config, prior: &current, planned: &planned.object };
                self.check_grants(change, write).await?;
                change.after = planned.object.value;
                Ok(Risk { discards_data: planned.discards_data, ..Risk::default() })
            }
            ProviderAction::Replace => {
                change.reason = Some(Reason::CannotUpdate);
                change.replace = planned.replace;
                let is_from_drift = self.is_replacement_from_drift(change, stored, config).await;
                // `ignore_changes` does not apply to a new object, so that is planned again if anything was ignored.
                let new_object = if self.ignored_paths().is_empty() {
                    planned.object
                } else {
                    self.plan_with_provider(None, config, change).await?.object
                };
                self.set_new_object(change, config, new_object).await?;
                Ok(Risk { is_from_drift, ..Risk::default() })
            }
        }
    }

    /// Returns the paths in the block's `ignore_changes`.
    fn ignored_paths(&self) -> &[Path] {
        match self.lifecycle {
            Some(lifecycle) => &lifecycle.ignore_changes,
            None => &[],
        }
    }

    /// Returns `config` with the values of `prior` at the `ignore_changes` paths. An optional and computed attribute
    /// that is unset stays sensitive if it is sensitive in `prior`.
    fn effective_config(&self, prior: &Value, config: &Value) -> Value {
        config_for_existing_object(&self.schema.block, self.ignored_paths(), prior, config)
    }

    /// Returns the provider's plan. The provider's warnings are reported, and also kept with `change`.
    async fn plan_with_provider(
        &self,
        prior: Option<&Object>,
        config: &Value,
        change: &mut Change,
    ) -> WalkResult<Planned> {
        let provider = self.provider()?;
        let answer = provider.plan(&self.context.provider_call(), self.type_name(), prior, config).await;
        change.keep_warnings(&answer.diagnostics);
        self.context.check_answer(answer)
    }

    /// Returns whether the object would need no replacement if it were still as it is `stored`. Only a caller that
    /// supplies [`Hooks`](crate::Hooks), such as `reconcile`, uses the answer. For other callers it is false.
    async fn is_replacement_from_drift(&self, change: &Change, stored: &Value, config: &Value) -> bool {
        if self.walk().partial().is_none() || stored.is_null() || stored.same(&change.before) {
            return false;
        }
        let Ok(provider) = self.provider() else { return true };
        let prior = Object::new(stored.clone(), change.private.clone());
        let config = self.effective_config(stored, config);
        let answer = provider.plan(&self.context.provider_call(), self.type_name(), Some(&prior), &config).await;
        answer.value.is_none_or(|planned| planned.action != ProviderAction::Replace)
    }

    /// Makes `change` the create of `new_object`, or the replacement of the old object by it.
    async fn set_new_object(&self, change: &mut Change, config: &Value, new_object: Object) -> WalkResult {
        change.action = if change.before.is_null() { Action::Create } else { Action::Replace };
        change.after = new_object.value.clone();
        self.rehearse(change, config, &new_object).await
    }

    /// Returns whether anything in the block's `replace_triggered_by` is to be updated or replaced.
    fn is_triggered(&self) -> WalkResult<bool> {
        let Some(lifecycle) = self.lifecycle else { return Ok(false) };
        for trigger in &lifecycle.replace_triggered_by {
            if self.trigger_fires(trigger)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the resource, instance or attribute that `trigger` names is to be updated or replaced.
    fn trigger_fires(&self, trigger: &Trigger) -> WalkResult<bool> {
        let (relative_addr, steps) =
            self.context.check(self.walk().evaluator().address(&trigger.address, &self.context))?;
        let addr = InstanceAddr { module: self.addr.module.clone(), ..relative_addr };
        self.check_trigger_exists(&addr, trigger)?;

        let plan = self.planner.plan.lock();
        let update_indexes = self.planner.update_indexes.lock();
        // An address with no key stands for all the instances of its block, and sorts just before them.
        let target = Target::Resource(addr.clone());
        let updates = update_indexes.range(&addr..).take_while(|(updated, _)| target.contains(updated));
        let mut changes = updates.map(|(_, index)| &plan.changes[*index]);
        let changes_named_part = |change: &Change| {
            steps.is_empty() || !value_at(&change.before, &steps).same(value_at(&change.after, &steps))
        };
        Ok(changes.any(changes_named_part))
    }

    /// Fails if the trigger's `addr` has a key that is neither configured nor stored, since it could then never fire.
    fn check_trigger_exists(&self, addr: &InstanceAddr, trigger: &Trigger) -> WalkResult {
        let step = match &addr.key {
            InstanceKey::Single => return Ok(()),
            InstanceKey::Index(index) => Step::Index(usize::try_from(*index).unwrap_or(usize::MAX)),
            InstanceKey::Key(key) => Step::Key(key.clone()),
        };
        let instances = self.context.check(self.context.resolve(&Reference::Resource(addr.resource.clone())))?;
        if instances.is_unknown() || instances.child(&step).is_some() || self.planner.prior.state.get(addr).is_some() {
            return Ok(());
        }
        let error = Diagnostic::error(format!("`replace_triggered_by` names {addr}, which does not exist"));
        Err(self.context.fail(error.at(trigger.expr.span())))
    }
}

/// Returns whether an object's sensitive marks differ from the stored marks, so that they must be stored again.
///
/// A run through the bridge stores every `echoes` attribute as sensitive, even if its input is not. If that explains
/// the whole difference, no update is needed.
fn needs_new_marks(block: &Block, change: &Change) -> bool {
    let stored_paths = change.before.sensitive_paths();
    change.after.sensitive_paths() != stored_paths && block.mark_echoes(&change.after).sensitive_paths() != stored_paths
}

/// Returns the part of `value` at `steps`, or null if there is none. Every part of an unknown value is unknown.
fn value_at<'a>(mut value: &'a Value, steps: &[Step]) -> &'a Value {
    for step in steps {
        value = match value.children().find(|(child_step, _)| is_same_step(step, child_step)) {
            Some((_, child)) => child,
            None if value.is_unknown() => value,
            None => &Value::NULL,
        };
    }
    value
}

/// Returns an `object` that its provider need not change, with the sensitive marks of the `planned` value.
pub(crate) fn with_planned_marks(object: &Value, planned: &Value) -> Value {
    if object == planned { object.clone() } else { object.without_sensitivity().with_sensitivity_of(planned) }
}
