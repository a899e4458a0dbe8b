//! Choosing what to do to the object of an instance that the configuration wants.

use bulkhead_config::{Reference, Scope, Trigger};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, Step, Target, Value};
use bulkhead_provider::sensitivity::keeping_marks;
use bulkhead_provider::{Object, Planned};

use super::Planner;
use super::ignore::{ignoring, names};
use super::instance::Instance;
use crate::hooks::{Risk, WalkResult};
use crate::{Action, Change, Reason};

impl Instance<'_> {
    /// Completes `change`, which has the object as it is now. `stored` is the object before the refresh.
    pub(super) async fn converge(&self, mut change: Change, stored: &Value) -> WalkResult<(Change, Risk)> {
        let planner = &self.shared.planner;
        let block = &self.shared.schema.block;
        let config = self.config().await?;
        if change.importing.is_some() {
            change.before = block.mark_like(&change.before, &config);
        }
        let is_triggered = self.is_triggered()?;
        if change.before.is_null() {
            let new = self.ask_provider(None, &config, &mut change).await?.object;
            return Ok((self.with_new_object(change, &config, new).await?, Risk::default()));
        }
        if change.reason.is_none() && planner.options.replace.contains(&self.addr) {
            change.reason = Some(Reason::Requested);
        }
        if change.reason.is_none() && is_triggered {
            change.reason = Some(Reason::Triggered);
        }

        let mut risk = Risk::default();
        let mut new = None;
        if change.reason.is_none() {
            let current = Object::new(change.before.clone(), change.private.clone());
            let planned =
                self.ask_provider(Some(&current), &self.keeping(&current.value, &config), &mut change).await?;
            match planned.action {
                bulkhead_provider::Action::None => {
                    change.after = unchanged(&change.before, &planned.object.value);
                    if change.after != change.before && has_other_marks(block, &change) {
                        change.action = Action::Update;
                    }
                    return Ok((change, risk));
                }
                bulkhead_provider::Action::Replace => {}
                bulkhead_provider::Action::Create | bulkhead_provider::Action::Update => {
                    risk.discards_data = planned.discards_data;
                    return Ok((Change { action: Action::Update, after: planned.object.value, ..change }, risk));
                }
            }
            change.reason = Some(Reason::CannotUpdate);
            change.replace = planned.replace;
            risk.is_from_drift = self.is_from_drift(&change, stored, &config).await;
            // A new object has nothing to keep, so it is planned again if anything was ignored.
            if self.lifecycle.is_none_or(|lifecycle| lifecycle.ignore_changes.is_empty()) {
                new = Some(planned.object);
            }
        }
        let new = match new {
            Some(new) => new,
            None => self.ask_provider(None, &config, &mut change).await?.object,
        };
        Ok((self.with_new_object(change, &config, new).await?, risk))
    }

    /// `config` with what the object `prior` is to keep: its ignored parts, and its marks on what is left to the server.
    fn keeping(&self, prior: &Value, config: &Value) -> Value {
        let block = &self.shared.schema.block;
        let ignored = self.lifecycle.map_or(&[][..], |lifecycle| &lifecycle.ignore_changes);
        keeping_marks(block, prior, &ignoring(block, ignored, prior, config))
    }

    /// The provider's plan. Its warnings are reported, and kept with `change`.
    async fn ask_provider(&self, prior: Option<&Object>, config: &Value, change: &mut Change) -> WalkResult<Planned> {
        let connection = self.shared.planner.run.connection(self.block)?;
        let answer = connection.plan(&self.context.call(), &self.block.addr.type_name, prior, config).await;
        change.keep_warnings(&answer.diagnostics);
        self.context.take(answer)
    }

    /// Whether the object would need no replacement if it were still as it is `stored`. Only hooks want to know.
    async fn is_from_drift(&self, change: &Change, stored: &Value, config: &Value) -> bool {
        let run = &self.shared.planner.run;
        if run.partial().is_none() || stored.is_null() || stored.same(&change.before) {
            return false;
        }
        let Ok(connection) = run.connection(self.block) else { return true };
        let prior = Object::new(stored.clone(), change.private.clone());
        let config = self.keeping(stored, config);
        let answer = connection.plan(&self.context.call(), &self.block.addr.type_name, Some(&prior), &config).await;
        answer.value.is_none_or(|planned| planned.action != bulkhead_provider::Action::Replace)
    }

    /// Makes `change` the create of `new`, or the replacement by it.
    async fn with_new_object(&self, change: Change, config: &Value, new: Object) -> WalkResult<Change> {
        let action = if change.before.is_null() { Action::Create } else { Action::Replace };
        let change = Change { action, after: new.value.clone(), ..change };
        self.rehearse(&change, config, &new).await?;
        Ok(change)
    }

    /// Whether anything in `replace_triggered_by` is to be updated or replaced.
    fn is_triggered(&self) -> WalkResult<bool> {
        let Planner { run, altered, plan, .. } = &*self.shared.planner;
        let fires = |trigger: &Trigger| {
            let (named, steps) =
                self.context.check(run.setup.engine.project.evaluator.address(&trigger.address, &self.context))?;
            let first = InstanceAddr { module: self.addr.module.clone(), ..named };
            self.check_exists(&first, trigger)?;
            let (plan, altered) = (plan.lock(), altered.lock());
            // The address with no key sorts before those of all the instances.
            let whole = Target::Resource(first.clone());
            let named = altered.range(&first..).take_while(|(addr, _)| whole.contains(addr));
            let mut changes = named.map(|(_, index)| &plan.changes[*index]);
            Ok(changes.any(|it| steps.is_empty() || !part(&it.before, &steps).same(part(&it.after, &steps))))
        };
        let triggers = self.lifecycle.into_iter().flat_map(|lifecycle| &lifecycle.replace_triggered_by);
        triggers.map(fires).find(|fired| *fired != Ok(false)).unwrap_or(Ok(false))
    }

    /// A trigger with a key that is neither configured nor stored could never fire.
    fn check_exists(&self, named: &InstanceAddr, trigger: &Trigger) -> WalkResult {
        let step = match &named.key {
            InstanceKey::Single => return Ok(()),
            InstanceKey::Index(index) => Step::Index(usize::try_from(*index).unwrap_or(usize::MAX)),
            InstanceKey::Key(key) => Step::Key(key.clone()),
        };
        let block = self.context.check(self.context.resolve(&Reference::Resource(named.resource.clone())))?;
        if block.is_unknown() || block.child(&step).is_some() || self.shared.planner.prior.state.get(named).is_some() {
            return Ok(());
        }
        let error = Diagnostic::error(format!("`replace_triggered_by` names {named}, which does not exist"));
        Err(self.context.fail(error.at(trigger.expr.span())))
    }
}

/// Whether the marks of an object must be stored anew.
///
/// The bridge hides every attribute that can repeat an input. Marks that it has left in the state call for no update.
fn has_other_marks(block: &Block, change: &Change) -> bool {
    let stored = change.before.sensitive_paths();
    change.after.sensitive_paths() != stored && block.mark_echoes(&change.after).sensitive_paths() != stored
}

/// The part of `value` at `steps`. All parts of an unknown value are unknown.
fn part<'a>(value: &'a Value, steps: &[Step]) -> &'a Value {
    steps.iter().fold(value, |value, step| match value.children().find(|(own, _)| names(step, own)) {
        Some((_, child)) => child,
        None if value.is_unknown() => value,
        None => &Value::NULL,
    })
}

/// An object that its provider need not touch, with the marks that it should have from now on.
pub(crate) fn unchanged(object: &Value, planned: &Value) -> Value {
    if object == planned { object.clone() } else { object.without_sensitivity().with_sensitivity_of(planned) }
}
