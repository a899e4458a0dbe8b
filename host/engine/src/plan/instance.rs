//! Plans one instance of a resource or a data source, and adds its change to the plan.
//!
//! An *orphan* is an instance that has an object in the state, and is not in the configuration.

use std::sync::Arc;

use bulkhead_config::{Expansion, Lifecycle};
use bulkhead_model::lifecycle::expected_data;
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, Str, Value};
use bulkhead_provider::Configured;
use bulkhead_state::{Record, RecoveryKey};

use super::block::{has_key, why_key_is_missing};
use super::refresh::Refreshed;
use super::{Coverage, Planner};
use crate::graph::{NodeId, ResourceBlock};
use crate::hooks::{Risk, WalkError, WalkResult};
use crate::walk::{EvalContext, Walk};
use crate::{Action, Change, OperationKind, PlanMode, Reason, Schema};

/// What the instances of one block have in common, in one instance of its module. Their tasks share it.
pub(super) struct BlockPlanner {
    pub(super) planner: Arc<Planner>,
    pub(super) node: NodeId,
    pub(super) module: ModuleAddr,
    pub(super) schema: Schema,
    /// The instances that the configuration declares, or `None` if it does not decide which instances there are.
    pub(super) expansion: Option<Expansion>,
    /// Whether the block is a data source that depends on changes which are yet to be made.
    pub(super) awaits_changes: bool,
}

/// What the state has for one instance.
#[derive(Default)]
pub(super) struct PriorInstance {
    /// The current object, or what is known of the object that an unsettled create may have made.
    pub(super) record: Option<Arc<Record>>,
    /// The recovery key, if `record` is of an unsettled create, which is a create whose outcome is unknown.
    pub(super) recovery_key: Option<RecoveryKey>,
    /// The deposed objects, each with its deposed key.
    pub(super) deposed: Vec<(Str, Arc<Record>)>,
}

/// Plans one instance. The modules `refresh`, `action`, `grants`, `partial` and `review::rehearsal` have more of its
/// methods.
pub(super) struct InstancePlanner<'a> {
    pub(super) planner: &'a Planner,
    pub(super) node: NodeId,
    pub(super) block: &'a ResourceBlock,
    pub(super) schema: &'a Schema,
    /// The block's `lifecycle`, or `None` if the block is not in the configuration.
    pub(super) lifecycle: Option<&'a Lifecycle>,
    expansion: Option<&'a Expansion>,
    awaits_changes: bool,
    pub(super) addr: InstanceAddr,
    pub(super) context: EvalContext<'a>,
}

impl PriorInstance {
    pub(super) fn is_unsettled(&self) -> bool {
        self.recovery_key.is_some()
    }
}

impl BlockPlanner {
    /// Plans the instance with this `key`. Returns the key, and the value that references to the instance see, which is
    /// null if they do not see the instance at all.
    pub(super) async fn plan_instance(
        &self,
        key: InstanceKey,
        prior: PriorInstance,
    ) -> WalkResult<(InstanceKey, Value)> {
        let walk = &self.planner.walk;
        let block = walk.graph().block(self.node).ok_or(WalkError::Failed)?;
        let context = EvalContext::for_instance(walk, self.node, &self.module, &key, self.expansion.as_ref());
        let instance = InstancePlanner {
            planner: &self.planner,
            node: self.node,
            block,
            schema: &self.schema,
            lifecycle: walk.declaration(self.node).map(|declaration| &declaration.lifecycle),
            expansion: self.expansion.as_ref(),
            awaits_changes: self.awaits_changes,
            addr: InstanceAddr { module: self.module.clone(), resource: block.addr.clone(), key },
            context,
        };
        let value = match walk.partial() {
            Some(partial) => {
                instance.note_if_orphan(&prior).await;
                instance.plan_if_admitted(partial, instance.plan(&prior)).await?
            }
            None => {
                walk.with_progress_events(&instance.addr, OperationKind::Plan, &Value::NULL, instance.plan(&prior))
                    .await?
            }
        };
        Ok((instance.addr.key, value))
    }
}

impl InstancePlanner<'_> {
    pub(super) fn walk(&self) -> &Walk {
        &self.planner.walk
    }

    pub(super) fn provider(&self) -> WalkResult<Arc<dyn Configured>> {
        self.walk().configured_provider(self.block)
    }

    pub(super) fn type_name(&self) -> &str {
        &self.block.addr.type_name
    }

    pub(super) fn is_in_configuration(&self) -> bool {
        self.expansion.is_some_and(|expansion| has_key(expansion, &self.addr.key))
    }

    /// Returns why the instance is not in the configuration, or `None` if it is.
    fn orphan_reason(&self) -> Option<Reason> {
        match self.expansion {
            Some(expansion) => why_key_is_missing(expansion, &self.addr.key),
            None if self.lifecycle.is_some() => Some(Reason::NoModule),
            None => Some(Reason::NotInConfiguration),
        }
    }

    /// Plans the instance, and returns the value that references to it see. Each of the `plan_` methods returns that
    /// value too.
    async fn plan(&self, prior: &PriorInstance) -> WalkResult<Value> {
        if !self.planner.covers(self.node, &self.addr) {
            self.plan_untargeted(prior).await
        } else if self.block.is_managed() {
            self.plan_managed(prior).await
        } else {
            self.plan_data_source().await
        }
    }

    /// Handles an instance that `-target` leaves out of its block. References see it as it is stored.
    async fn plan_untargeted(&self, prior: &PriorInstance) -> WalkResult<Value> {
        let is_normal_mode = self.planner.is_normal_mode();
        if is_normal_mode && !self.is_in_configuration() {
            return Ok(Value::NULL);
        }
        let after = match &prior.record {
            Some(record) if !prior.is_unsettled() => self.decode(record).await?.value,
            _ => Value::UNKNOWN,
        };
        if is_normal_mode { Ok(self.add_change(Change { after, ..self.empty_change() })) } else { Ok(after) }
    }

    async fn plan_managed(&self, prior: &PriorInstance) -> WalkResult<Value> {
        let orphan_reason = self.orphan_reason();
        let Refreshed { change, last_seen, stored } = self.refresh(prior, orphan_reason.is_none()).await?;
        if self.planner.coverage_of(self.node) == Coverage::EvaluateOnly {
            return Ok(last_seen);
        }
        if self.planner.options.mode == PlanMode::RefreshOnly {
            if change.before.is_null() {
                return Ok(Value::NULL);
            }
            return Ok(self.add_change(Change { after: change.before.clone(), ..change }));
        }

        self.remove_deposed_objects(prior).await?;
        let Some(orphan_reason) = orphan_reason else {
            return self.plan_configured(change, &stored, prior).await;
        };
        if let Some(record) = &prior.record
            && !change.before.is_null()
        {
            self.remove_current_object(change, record, orphan_reason).await?;
        }
        // In a destroy, a provider's configuration may need even an object that is gone in order to delete the others.
        Ok(if self.planner.is_normal_mode() { Value::NULL } else { last_seen })
    }

    /// Plans an instance that is in the configuration. `change` starts from the refreshed object, and `stored` is the
    /// object before the refresh.
    async fn plan_configured(&self, mut change: Change, stored: &Value, prior: &PriorInstance) -> WalkResult<Value> {
        self.check_not_moved()?;
        // The record says nothing about an object that has just been imported, or that is gone.
        let record = if change.importing.is_none() && !change.before.is_null() { prior.record.as_ref() } else { None };
        if record.is_some_and(|record| record.tainted) {
            change.reason = Some(Reason::Tainted);
        }
        let risk = self.choose_action(&mut change, stored).await?;
        if change.action == Action::Replace && record.is_some_and(|record| record.skips_destroy()) {
            let error = Diagnostic::error("the plan would replace it, and the state says `skip_destroy`")
                .hint("to keep the old object and create a new one, first run `bulkhead state rm` on it");
            return Err(self.context.fail(error));
        }
        self.check_with_hooks(&change, prior)?;
        // What is hidden of an imported object is hidden from the references to it too.
        let imported = if change.importing.is_some() { change.before.clone() } else { Value::NULL };
        self.context.check_postconditions(&change.after.with_sensitivity_of(&imported))?;
        self.check_prevent_destroy(&change)?;
        Ok(self.add_change_with_risk(change, &risk).with_sensitivity_of(&imported))
    }

    /// Adds a change that removes each of the instance's deposed objects.
    async fn remove_deposed_objects(&self, prior: &PriorInstance) -> WalkResult {
        for (deposed_key, record) in &prior.deposed {
            // The object is read first. Its replacement may have taken its place, and a delete would then hit that.
            let stored = self.decode(record).await?;
            let Some(current) = self.read(&stored).await? else {
                self.planner.plan.lock().dropped_deposed.push((self.addr.clone(), deposed_key.clone()));
                continue;
            };
            let (action, reason) = self.removal_action(record, Some(Reason::Deposed));
            let change = Change {
                action,
                reason,
                deposed: Some(deposed_key.clone()),
                before: current.value,
                private: current.private,
                create_before_destroy: true,
                ..self.empty_change()
            };
            self.check_grants_to_delete(&change).await?;
            self.add_change(change);
        }
        Ok(())
    }

    /// Adds the change that removes the object of an orphan, or of any instance in a destroy.
    async fn remove_current_object(&self, mut change: Change, record: &Record, orphan_reason: Reason) -> WalkResult {
        let is_normal_mode = self.planner.is_normal_mode();
        // The setting that an object was created with still holds when its block has left the configuration.
        change.create_before_destroy = is_normal_mode && (change.create_before_destroy || record.create_before_destroy);
        // A destroy needs no further reason.
        let reason = if is_normal_mode { Some(orphan_reason) } else { None };
        let (action, reason) = self.removal_action(record, reason);
        let change = Change { action, reason, ..change };
        self.check_prevent_destroy(&change)?;
        self.check_grants_to_delete(&change).await?;
        self.add_change(change);
        Ok(())
    }

    /// Returns whether the object of `record` is deleted or only forgotten, and the reason to show.
    fn removal_action(&self, record: &Record, reason: Option<Reason>) -> (Action, Option<Reason>) {
        if self.block.is_forgotten {
            (Action::Forget, reason)
        } else if record.skips_destroy() {
            (Action::Forget, Some(Reason::SkipDestroy))
        } else {
            (Action::Delete, reason)
        }
    }

    /// Reads a data source, or plans to read it during the apply.
    async fn plan_data_source(&self) -> WalkResult<Value> {
        let config = self.evaluate_config().await?;
        let provider = self.provider()?;
        let is_known = config.is_wholly_known() && provider.is_known();
        let change = if is_known && !self.awaits_changes {
            let answer =
                self.planner.walk.read_data(&*provider, &self.context.provider_call(), self.block, &config).await;
            let value = self.context.check_answer(answer)?;
            Change { before: value.clone(), after: value, ..self.empty_change() }
        } else {
            let after = expected_data(&self.schema.block, &config);
            let reason = if is_known { Reason::DependencyPending } else { Reason::ConfigUnknown };
            Change { action: Action::Read, reason: Some(reason), after, ..self.empty_change() }
        };
        self.context.check_postconditions(&change.after)?;

        // Only the apply of a normal plan reads data sources. Other plans keep just what they have read already.
        let is_read = change.action == Action::None;
        let is_only_evaluated = self.planner.coverage_of(self.node) == Coverage::EvaluateOnly;
        if self.planner.is_normal_mode() || (is_read && !is_only_evaluated) {
            Ok(self.add_change(change))
        } else {
            Ok(change.after)
        }
    }

    /// Checks the preconditions, evaluates the block's body, and has the provider validate the result.
    pub(super) async fn evaluate_config(&self) -> WalkResult<Value> {
        self.context.check_preconditions()?;
        let config = self.context.decode(&self.schema.block)?;
        let call = self.context.provider_call();
        let diagnostics = self.schema.provider.validate(&call, self.block.addr.mode, self.type_name(), &config).await;
        self.context.report(diagnostics)?;
        Ok(config)
    }

    /// Fails if a `moved` block moves this instance, which the configuration still has, to another address.
    pub(super) fn check_not_moved(&self) -> WalkResult {
        let moves = self.planner.moved_blocks.matching(&self.walk().graph().tree, &self.addr);
        let Some((moved, _)) = moves.first() else { return Ok(()) };
        let summary = format!("a `moved` block moves {}, but it is still in the configuration", moved.from);
        Err(self.context.fail(Diagnostic::error(summary).at(&moved.span)))
    }

    fn check_prevent_destroy(&self, change: &Change) -> WalkResult {
        let is_prevented = self.lifecycle.is_some_and(|lifecycle| lifecycle.prevent_destroy);
        if !is_prevented || !change.action.deletes() {
            return Ok(());
        }
        let verb = if change.action == Action::Replace { "replace" } else { "destroy" };
        let mut error = Diagnostic::error(format!("the plan would {verb} it, and it has `prevent_destroy`"))
            .hint("undo the change, or remove `prevent_destroy` if the object is meant to be deleted");
        if let Some(reason) = change.reason {
            error = error.detail(format!("That is because {reason}."));
        }
        Err(self.context.fail(error))
    }

    /// Returns a change of this instance that does nothing and has no values.
    pub(super) fn empty_change(&self) -> Change {
        Change {
            addr: self.addr.clone(),
            deposed: None,
            provider: self.block.provider_addr.clone(),
            moved_from: None,
            importing: None,
            action: Action::None,
            create_before_destroy: self.block.create_before_destroy,
            reason: None,
            before: Value::NULL,
            after: Value::NULL,
            replace: Vec::new(),
            schema: self.schema.clone(),
            warnings: Vec::new(),
            private: Vec::new(),
            idempotency_token: None,
        }
    }

    /// Adds a change that has no known risk to the plan, and returns the value that references to the instance see.
    fn add_change(&self, change: Change) -> Value {
        self.add_change_with_risk(change, &Risk::default())
    }

    /// Adds a change to the plan, unless the caller's hooks hold it back. Returns the value that references to the
    /// instance see.
    fn add_change_with_risk(&self, change: Change, risk: &Risk) -> Value {
        let after = change.after.clone();
        if let Some(partial) = self.walk().partial()
            && partial.holds_back(self.node, &change, risk)
        {
            return if change.produces() { self.leave_alone(partial, true, None) } else { after };
        }
        if self.block.is_managed() && change.action != Action::None {
            self.planner.note_pending_changes(self.node);
        }
        let mut plan = self.planner.plan.lock();
        if matches!(change.action, Action::Update | Action::Replace) {
            self.planner.update_indexes.lock().insert(change.addr.clone(), plan.changes.len());
        }
        plan.changes.push(change);
        after
    }
}
