//! Applies the change of one instance, and records whatever came of it.

use std::sync::Arc;
use std::time::Instant;

use bulkhead_config::Expansion;
use bulkhead_model::check::result_matches_plan;
use bulkhead_model::{Diagnostic, Str, Value, codes};
use bulkhead_provider::{Action as ProviderAction, Call, Configured, Object, Outcome, Planned, Written};
use bulkhead_state::Entry;

use super::change_journal::ChangeJournal;
use super::{Applier, ChangeStatus};
use crate::graph::{NodeId, ResourceBlock};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::{Coverage, config_for_existing_object, has_key, with_planned_marks};
use crate::walk::{EvalContext, Walk};
use crate::{Action, Change, OperationKind};

/// What the instances of one block have in common, in one instance of its module. Their tasks share it.
pub(super) struct BlockApplier {
    pub(super) applier: Arc<Applier>,
    pub(super) node: NodeId,
    /// The instances that the configuration declares. Deletes do not need this, and leave it unset.
    pub(super) expansion: Option<Expansion>,
    /// The dependencies to store with the objects that are written.
    pub(super) dependencies: Arc<[Str]>,
}

/// Applies the change of one instance.
struct InstanceApplier<'a> {
    applier: &'a Applier,
    block_applier: &'a Arc<BlockApplier>,
    block: &'a ResourceBlock,
    /// The index of `change` in the plan.
    index: usize,
    change: &'a Change,
    context: EvalContext<'a>,
}

impl BlockApplier {
    /// Deletes the old object of the change at `index`.
    pub(super) async fn delete(self: Arc<Self>, index: usize) -> WalkResult {
        let instance = self.instance(index)?;
        let started = Instant::now();
        let result = instance.with_progress_events(OperationKind::Delete, instance.delete()).await;
        instance.update_progress(OperationKind::Delete, &result);
        let result = result.map(drop);
        instance.notify_hooks(result.map(|()| None), started);
        result
    }

    /// Creates, updates or reads the instance of the change at `index`. Returns that index, and the
    /// instance's new value.
    pub(super) async fn produce(self: Arc<Self>, index: usize) -> WalkResult<(usize, Value)> {
        let instance = self.instance(index)?;
        let started = Instant::now();
        let operation = match instance.change.action {
            Action::Read => OperationKind::Read,
            Action::Update => OperationKind::Update,
            _ => OperationKind::Create,
        };
        let mut result = instance.with_progress_events(operation, instance.produce(operation)).await;
        if operation == OperationKind::Create
            && let Ok(object) = &result
        {
            instance.note_created_key(object);
        }
        instance.update_progress(operation, &result);

        // The change counts as made even if a postcondition fails, but nothing that depends on it goes ahead.
        if let Ok(value) = &result
            && let Err(error) = instance.context.check_postconditions(value)
        {
            result = Err(error);
        }
        instance.notify_hooks(result.as_ref().map(Some).map_err(|error| *error), started);
        Ok((index, result?))
    }

    /// Checks the conditions of an instance that does not change, since what they refer to may have changed.
    pub(super) fn check_unchanged(self: &Arc<Self>, index: usize) -> WalkResult {
        let InstanceApplier { context, change, .. } = self.instance(index)?;
        // An instance that `-target` leaves out, or that a partial walk leaves unknown, is not checked.
        let is_untargeted =
            self.applier.schedule.coverage[self.node.index()] == Coverage::Targeted && change.is_left_alone();
        if is_untargeted || change.after.is_unknown() {
            return Ok(());
        }
        context.check_preconditions()?;
        context.check_postconditions(&change.after)
    }

    fn instance(self: &Arc<Self>, index: usize) -> WalkResult<InstanceApplier<'_>> {
        let applier = &*self.applier;
        let block = applier.walk.graph().block(self.node).ok_or(WalkError::Failed)?;
        let change = &applier.plan.changes[index];
        let addr = &change.addr;
        let context =
            EvalContext::for_instance(&applier.walk, self.node, &addr.module, &addr.key, self.expansion.as_ref());
        Ok(InstanceApplier { applier, block_applier: self, block, index, change, context })
    }
}

/// The operations on the instance. Each returns the instance's new value, which is null after a delete.
impl InstanceApplier<'_> {
    async fn delete(&self) -> WalkResult<Value> {
        let provider = self.walk().configured_provider(self.block)?;
        let journal = Arc::new(ChangeJournal::for_delete(self.block_applier, self.index, self.deposed_key()));
        if self.was_overwritten() {
            // Deleting would hit the new object, so only the record of the old object is dropped.
            if let Some(entry) = journal.no_object_entry() {
                journal.commit(entry).await.map_err(|_| WalkError::Cancelled)?;
            }
            return Ok(Value::NULL);
        }
        let call = self.context.provider_call().journal(journal.clone());
        let written = provider.delete(&call, self.type_name(), &self.prior_object()).await;
        self.record_outcome(&journal, written).await
    }

    /// Evaluates the configuration again, now that everything it refers to is known, and carries out `operation` only
    /// if the result is still what was approved.
    async fn produce(&self, operation: OperationKind) -> WalkResult<Value> {
        let expansion = self.block_applier.expansion.as_ref();
        if !expansion.is_some_and(|expansion| has_key(expansion, &self.change.addr.key)) {
            return Err(self.fail_plan_mismatch("its `count` or `for_each` no longer gives this instance"));
        }
        self.context.check_preconditions()?;
        let provider = self.walk().configured_provider(self.block)?;
        let call = self.context.provider_call();
        let config = self.evaluate_config(&call).await?;
        match operation {
            OperationKind::Read => self.read_data_source(&*provider, &call, &config).await,
            OperationKind::Update => self.update(&*provider, call, config).await,
            _ => self.create(&*provider, call, &config).await,
        }
    }

    async fn read_data_source(&self, provider: &dyn Configured, call: &Call, config: &Value) -> WalkResult<Value> {
        let value = self.context.check_answer(self.applier.walk.read_data(provider, call, self.block, config).await)?;
        Ok(self.store_without_journal(OperationKind::Read, Object::new(value, Vec::new())))
    }

    async fn update(&self, provider: &dyn Configured, call: Call, mut config: Value) -> WalkResult<Value> {
        let prior = self.prior_object();
        if let Some(declaration) = self.walk().declaration(self.block_applier.node) {
            let ignored_paths = &declaration.lifecycle.ignore_changes;
            config = config_for_existing_object(&self.change.schema.block, ignored_paths, &prior.value, &config);
        }
        let planned = self.plan_again(provider, &call, Some(&prior), &config).await?;
        if planned.action == ProviderAction::None {
            let value = with_planned_marks(&prior.value, &planned.object.value);
            return Ok(self.store_without_journal(OperationKind::Update, Object::new(value, prior.private)));
        }
        if self.walk().is_cancelled() {
            return Err(WalkError::Cancelled);
        }
        let journal = Arc::new(ChangeJournal::new(self.block_applier, self.index, OperationKind::Update));
        let call = call.journal(journal.clone());
        let written = provider.update(&call, self.type_name(), &config, &prior, &planned.object).await;
        self.record_outcome(&journal, written).await
    }

    async fn create(&self, provider: &dyn Configured, call: Call, config: &Value) -> WalkResult<Value> {
        let planned = self.plan_again(provider, &call, None, config).await?;
        if self.walk().is_cancelled() {
            return Err(WalkError::Cancelled);
        }
        let token = self.change.idempotency_token.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let journal =
            Arc::new(ChangeJournal::for_create(self.block_applier, self.index, &planned.object, token.clone()));
        let call = call.idempotency_token(token).journal(journal.clone());
        let create = async {
            let written = provider.create(&call, self.type_name(), config, &planned.object).await;
            self.record_outcome(&journal, written).await
        };
        if self.change.deletes_last() { self.with_old_object_deposed(create).await } else { create.await }
    }

    /// Deposes the instance's current object, and then runs `create`. If `create` certainly made nothing, the old
    /// object becomes current again.
    async fn with_old_object_deposed(&self, create: impl Future<Output = WalkResult<Value>>) -> WalkResult<Value> {
        let state_writer = &self.applier.state_writer;
        let Change { addr, provider, .. } = self.change;
        let old_record = state_writer.with_state(|state| state.get(addr).cloned()).ok_or(WalkError::Failed)?;
        // As in Terraform, a deposed key is eight random hexadecimal digits.
        let deposed_key: Str = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0).into();
        let depose = Entry::Deposed(addr.clone(), provider.clone(), deposed_key.clone(), old_record.clone());
        let result = match state_writer.commit(vec![depose]).await {
            Ok(()) => create.await,
            Err(_) => Err(WalkError::Cancelled),
        };
        if result.is_ok() {
            self.applier.progress.lock().deposed_keys.insert(self.index, deposed_key);
        } else if state_writer.with_state(|state| state.last_known(addr).is_none()) {
            let restore = vec![
                Entry::Object(addr.clone(), provider.clone(), old_record),
                Entry::Disposed(addr.clone(), deposed_key),
            ];
            state_writer.commit(restore).await.ok();
        }
        result
    }
}

/// The checks that come before an operation.
impl InstanceApplier<'_> {
    fn walk(&self) -> &Walk {
        &self.applier.walk
    }

    fn type_name(&self) -> &str {
        &self.block.addr.type_name
    }

    fn prior_object(&self) -> Object {
        Object::new(self.change.before.clone(), self.change.private.clone())
    }

    /// Returns the deposed key of the object to delete, if an earlier run or this one has deposed it.
    fn deposed_key(&self) -> Option<Str> {
        match &self.change.deposed {
            Some(deposed_key) => Some(deposed_key.clone()),
            None => self.applier.progress.lock().deposed_keys.get(&self.index).cloned(),
        }
    }

    /// Returns whether this apply has created an object with the same key as the object to delete, and so has
    /// overwritten it.
    fn was_overwritten(&self) -> bool {
        let key = self.walk().scoped_key(self.block, self.change.key_of(&self.change.before));
        key.is_some_and(|key| self.applier.progress.lock().created_keys.contains(&key))
    }

    /// Evaluates the block's body, which must be wholly known, and has the provider validate it.
    async fn evaluate_config(&self, call: &Call) -> WalkResult<Value> {
        let schema = &self.change.schema;
        let config = self.context.decode(&schema.block)?;
        if !config.is_wholly_known() {
            let error = Diagnostic::error("it refers to an instance that has no object, and that was not planned");
            return Err(self.context.fail(error.hint("add that instance with `-target`")));
        }
        let diagnostics = schema.provider.validate(call, self.block.addr.mode, self.type_name(), &config).await;
        self.context.report(diagnostics.into_iter().filter(Diagnostic::is_error))?;
        Ok(config)
    }

    /// Has the provider plan with the final `config`, and fails unless the result agrees with the approved plan.
    async fn plan_again(
        &self,
        provider: &dyn Configured,
        call: &Call,
        prior: Option<&Object>,
        config: &Value,
    ) -> WalkResult<Planned> {
        let answer = provider.plan(call, self.type_name(), prior, config).await;
        // The warnings were shown with the plan.
        self.context.report(answer.diagnostics.into_iter().filter(Diagnostic::is_error))?;
        let planned = answer.value.ok_or(WalkError::Failed)?;
        result_matches_plan(&self.change.after, &planned.object.value)
            .map_err(|mismatch| self.fail_plan_mismatch(mismatch))?;
        if planned.action == ProviderAction::Replace {
            return Err(self.fail_plan_mismatch("it would now have to be replaced"));
        }
        Ok(planned)
    }

    /// Reports that the change is not the one that was approved.
    fn fail_plan_mismatch(&self, difference: impl ToString) -> WalkError {
        let error = Diagnostic::error("the change is no longer the one that was planned")
            .detail(difference.to_string())
            .hint("something that it reads, such as a file, changed after the plan was made: plan again");
        self.context.fail(error)
    }
}

/// The recording and reporting of an operation.
impl InstanceApplier<'_> {
    /// Brings the state up to date with the result of a create, update or delete, whether or not it succeeded.
    async fn record_outcome(&self, journal: &ChangeJournal, written: Written) -> WalkResult<Value> {
        // Errors from the journal are not reported here. The run says once, at its end, that the state
        // could not be saved.
        let (journal_diagnostics, provider_diagnostics): (Vec<_>, Vec<_>) =
            written.diagnostics.into_iter().partition(|diagnostic| diagnostic.code == Some(codes::JOURNAL));
        let mut result = self.context.report(provider_diagnostics);
        if result.is_ok() && journal_diagnostics.iter().any(Diagnostic::is_error) {
            result = Err(WalkError::Cancelled);
        }

        let entry = match &written.outcome {
            Outcome::Complete(object) => Some(journal.object_entry(object, true)),
            Outcome::Partial(object) => Some(journal.object_entry(object, false)),
            Outcome::Gone => journal.no_object_entry(),
            // The intention is in the journal already, and stays there.
            Outcome::Intended(_) | Outcome::Unknown => None,
        };
        if let Some(entry) = entry {
            // A failed commit cancels the run. The change was made all the same, and the last write of
            // the state has it.
            journal.commit(entry).await.ok();
        }

        let is_delete = journal.operation() == OperationKind::Delete;
        let new_value = match written.outcome {
            Outcome::Complete(object) if !is_delete => Some(object.value),
            Outcome::Gone if is_delete => Some(Value::NULL),
            _ => None,
        };
        match (new_value, result) {
            // The change is complete even if an interrupt cut short the provider's wait for it to take effect.
            (Some(value), Ok(()) | Err(WalkError::Cancelled)) => Ok(value),
            (None, Ok(())) => Err(self.context.fail(Diagnostic::error("the provider did not complete the change"))),
            (_, Err(error)) => Err(error),
        }
    }

    /// Puts an object that no provider had to change in the state, and returns its value.
    fn store_without_journal(&self, operation: OperationKind, object: Object) -> Value {
        let entry = ChangeJournal::new(self.block_applier, self.index, operation).object_entry(&object, true);
        self.applier.state_writer.with_state(|state| state.apply(&entry));
        object.value
    }

    /// Notes the key of a new `object`, so that no later delete of an old object with that key hits it.
    fn note_created_key(&self, object: &Value) {
        if let Some(key) = self.walk().scoped_key(self.block, self.change.key_of(object)) {
            self.applier.progress.lock().created_keys.insert(key);
        }
    }

    /// Notes how far the change has got, given the `result` of one of its operations.
    fn update_progress(&self, operation: OperationKind, result: &WalkResult<Value>) {
        let mut progress = self.applier.progress.lock();
        let status = match result {
            Ok(_) => return progress.note_success(self.index, self.change, operation),
            Err(_) if operation == OperationKind::Create && self.has_unsettled_create() => ChangeStatus::Pending,
            Err(WalkError::Failed) => ChangeStatus::Failed,
            Err(WalkError::Cancelled) => ChangeStatus::Interrupted,
        };
        progress.statuses[self.index] = Some(status);
    }

    /// Returns whether the state has a create of unknown outcome for the instance.
    fn has_unsettled_create(&self) -> bool {
        let addr = &self.change.addr;
        self.applier.state_writer.with_state(|state| state.get(addr).is_none() && state.last_known(addr).is_some())
    }

    /// Runs `task`, and tells the engine's observer when it starts and ends.
    async fn with_progress_events(
        &self,
        operation: OperationKind,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Value> {
        let Change { addr, before, after, .. } = self.change;
        let before = if operation == OperationKind::Create { Value::NULL } else { before.with_sensitivity_of(after) };
        self.walk().with_progress_events(addr, operation, &before, task).await
    }

    /// Tells the caller's hooks, if it has any, the `result` of one operation.
    fn notify_hooks(&self, result: WalkResult<Option<&Value>>, started: Instant) {
        if let Some(partial) = self.walk().partial() {
            let is_last = self.applier.progress.lock().statuses[self.index].is_none();
            partial.hooks.applied(self.change, result, is_last, started.elapsed());
        }
    }
}
