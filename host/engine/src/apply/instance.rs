//! Applying one instance's change, and recording whatever came of it.

use std::sync::Arc;
use std::time::Instant;

use bulkhead_config::Expansion;
use bulkhead_model::check::keeps_plan;
use bulkhead_model::{Diagnostic, Str, Value, codes};
use bulkhead_provider::sensitivity::keeping_marks;
use bulkhead_provider::{Call, Object, Outcome, Written};
use bulkhead_state::Entry;

use super::change_journal::ChangeJournal;
use super::{Applier, ChangeStatus};
use crate::graph::{Block, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::{Reach, has_key, ignoring, unchanged};
use crate::walk::EvalContext;
use crate::{Action, Change, OperationKind};

/// What the instances of one block have in common, in one instance of its module.
pub(super) struct Shared {
    pub(super) applier: Arc<Applier>,
    pub(super) node: NodeId,
    pub(super) expansion: Option<Expansion>,
    /// What to store with the objects that are written.
    pub(super) dependencies: Arc<[Str]>,
}

struct Instance<'a> {
    shared: &'a Arc<Shared>,
    index: usize,
    block: &'a Block,
    change: &'a Change,
    context: EvalContext<'a>,
}

impl Shared {
    /// Deletes the object of the change at `index`.
    pub(super) async fn delete(self: Arc<Self>, index: usize) -> WalkResult {
        let (instance, started) = (self.instance(index)?, Instant::now());
        let result = instance.observe(OperationKind::Delete, instance.delete()).await;
        let result = self.settle(index, OperationKind::Delete, result).map(drop);
        instance.tell_hooks(result.map(|()| None), started);
        result
    }

    /// Creates, updates or reads the instance of the change at `index`, and returns its value.
    pub(super) async fn produce(self: Arc<Self>, index: usize) -> WalkResult<(usize, Value)> {
        let (instance, started) = (self.instance(index)?, Instant::now());
        let work = match instance.change.action {
            Action::Read => OperationKind::Read,
            Action::Update => OperationKind::Update,
            _ => OperationKind::Create,
        };
        let result = instance.observe(work, instance.produce(work)).await;
        if let (OperationKind::Create, Ok(object)) = (work, &result) {
            let key = self.applier.run.scoped(instance.block, instance.change.key_of(object));
            self.applier.progress.lock().created.extend(key);
        }
        let result = self.settle(index, work, result).and_then(|it| instance.context.postconditions(&it).map(|()| it));
        instance.tell_hooks(result.as_ref().map(Some).map_err(|halt| *halt), started);
        Ok((index, result?))
    }

    /// Checks the conditions of an instance that stays as it is, since what they refer to may not have.
    pub(super) fn confirm(self: &Arc<Self>, index: usize) -> WalkResult {
        let Instance { context, change, .. } = self.instance(index)?;
        // Nothing is to be said of an instance that `-target` leaves out, or that a partial walk leaves unknown.
        let is_targeted = self.applier.schedule.reach[self.node.index()] == Reach::Targeted;
        if change.after.is_unknown() || (is_targeted && change.is_left_alone()) {
            return Ok(());
        }
        context.preconditions().and_then(|()| context.postconditions(&change.after))
    }

    fn instance(self: &Arc<Self>, index: usize) -> WalkResult<Instance<'_>> {
        let Applier { run, plan, .. } = &*self.applier;
        let (block, change) = (run.graph().block(self.node).ok_or(WalkError::Failed)?, &plan.changes[index]);
        let context =
            EvalContext::instance(run, self.node, &change.addr.module, &change.addr.key, self.expansion.as_ref());
        Ok(Instance { shared: self, index, block, change, context })
    }

    /// Notes how far the change at `index` has now got.
    fn settle(&self, index: usize, work: OperationKind, result: WalkResult<Value>) -> WalkResult<Value> {
        let Change { addr, action, create_before_destroy, .. } = &self.applier.plan.changes[index];
        let is_unsettled = || {
            self.applier.state_writer.with_state(|state| state.get(addr).is_none() && state.last_known(addr).is_some())
        };
        let progress = &mut *self.applier.progress.lock();
        progress.statuses[index] = match result {
            Err(_) if work == OperationKind::Create && is_unsettled() => Some(ChangeStatus::Pending),
            Err(WalkError::Failed) => Some(ChangeStatus::Failed),
            Err(WalkError::Cancelled) => Some(ChangeStatus::Interrupted),
            Ok(_) => match (action, work, create_before_destroy) {
                (Action::Replace, OperationKind::Delete, false) => Some(ChangeStatus::OnlyDeleted),
                (Action::Replace, OperationKind::Create, true) => Some(ChangeStatus::OnlyCreated),
                _ => None,
            },
        };
        match work {
            _ if result.is_err() => {}
            OperationKind::Create => progress.counts.add += 1,
            OperationKind::Update => progress.counts.change += 1,
            OperationKind::Delete => {
                progress.counts.destroy += 1;
                progress.deleted[index] = true;
            }
            OperationKind::Plan | OperationKind::Read | OperationKind::Import => {}
        }
        result
    }
}

impl Instance<'_> {
    async fn observe(&self, work: OperationKind, task: impl Future<Output = WalkResult<Value>>) -> WalkResult<Value> {
        let Change { addr, before, after, .. } = self.change;
        let before = if work == OperationKind::Create { Value::NULL } else { before.with_sensitivity_of(after) };
        self.shared.applier.run.observe(addr, work, &before, task).await
    }

    fn tell_hooks(&self, step: WalkResult<Option<&Value>>, started: Instant) {
        let Applier { run, progress, .. } = &*self.shared.applier;
        if let Some(partial) = run.partial() {
            let is_last = progress.lock().statuses[self.index].is_none();
            partial.hooks.applied(self.change, step, is_last, started.elapsed());
        }
    }

    fn prior(&self) -> Object {
        Object::new(self.change.before.clone(), self.change.private.clone())
    }

    async fn delete(&self) -> WalkResult<Value> {
        let connection = self.shared.applier.run.connection(self.block)?;
        let deposed = self
            .change
            .deposed
            .clone()
            .or_else(|| self.shared.applier.progress.lock().deposed.get(&self.index).cloned());
        let change_journal = Arc::new(self.change_journal(OperationKind::Delete).deleting(deposed));
        let Applier { run, progress, .. } = &*self.shared.applier;
        let key = run.scoped(self.block, self.change.key_of(&self.change.before));
        if key.is_some_and(|key| progress.lock().created.contains(&key)) {
            // Its successor was written in its place, so only the record of the old object is left to drop.
            if let Some(entry) = change_journal.nothing() {
                change_journal.commit(entry).await.map_err(|_| WalkError::Cancelled)?;
            }
            return Ok(Value::NULL);
        }
        let call = self.context.call().journal(change_journal.clone());
        let written = connection.delete(&call, &self.block.addr.type_name, &self.prior()).await;
        self.record(&change_journal, OperationKind::Delete, written).await
    }

    fn change_journal(&self, work: OperationKind) -> ChangeJournal {
        ChangeJournal::new(self.shared, self.index, work)
    }

    /// Evaluates the configuration again, now that all it refers to is known, and acts on that only
    /// if it still comes to what was approved.
    async fn produce(&self, work: OperationKind) -> WalkResult<Value> {
        let Self { shared, block, change, context, .. } = self;
        let (run, schema, call, type_name) =
            (&shared.applier.run, &change.schema, context.call(), &block.addr.type_name);
        if !shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &change.addr.key)) {
            return Err(self.departs("its `count` or `for_each` no longer gives this instance"));
        }
        context.preconditions()?;
        let (connection, config) = (run.connection(block)?, context.decode(&schema.block)?);
        if !config.is_wholly_known() {
            let error = Diagnostic::error("it refers to an instance that has no object, and that was not planned");
            return Err(context.fail(error.hint("add that instance with `-target`")));
        }
        let checked = schema.provider.validate(&call, block.addr.mode, type_name, &config).await;
        context.report(checked.into_iter().filter(Diagnostic::is_error))?;
        if work == OperationKind::Read {
            let value = context.take(connection.read_data(&call, type_name, &config).await)?;
            return Ok(self.note(work, Object::new(value, Vec::new())));
        }

        let prior = (work == OperationKind::Update).then(|| self.prior());
        let config = match prior.as_ref().zip(run.declaration(shared.node)) {
            Some((prior, declared)) => {
                let config = ignoring(&schema.block, &declared.lifecycle.ignore_changes, &prior.value, &config);
                keeping_marks(&schema.block, &prior.value, &config)
            }
            None => config,
        };
        let replanned = connection.plan(&call, type_name, prior.as_ref(), &config).await;
        // The warnings were shown with the plan.
        context.report(replanned.diagnostics.into_iter().filter(Diagnostic::is_error))?;
        let planned = replanned.value.ok_or(WalkError::Failed)?;
        keeps_plan(&change.after, &planned.object.value).map_err(|mismatch| self.departs(mismatch))?;
        let change_journal = Arc::new(match (planned.action, &prior) {
            (bulkhead_provider::Action::Replace, _) => return Err(self.departs("it would now have to be replaced")),
            (bulkhead_provider::Action::None, Some(Object { value, private, .. })) => {
                let value = unchanged(value, &planned.object.value);
                return Ok(self.note(work, Object::new(value, private.clone())));
            }
            _ if run.halt.is_cancelled() => return Err(WalkError::Cancelled),
            (_, Some(_)) => self.change_journal(work),
            (_, None) => self.change_journal(work).creating(&planned.object),
        });
        let call = change_journal
            .token()
            .cloned()
            .into_iter()
            .fold(call, Call::idempotency_token)
            .journal(change_journal.clone());
        let Some(prior) = prior else {
            let create = async {
                self.record(&change_journal, work, connection.create(&call, type_name, &config, &planned.object).await)
                    .await
            };
            return if change.deletes_last() { self.beside_the_old(create).await } else { create.await };
        };
        self.record(&change_journal, work, connection.update(&call, type_name, &config, &prior, &planned.object).await)
            .await
    }

    /// Sets the old object aside for a `create`, and puts it back if that certainly made nothing.
    async fn beside_the_old(&self, create: impl Future<Output = WalkResult<Value>>) -> WalkResult<Value> {
        let (Applier { state_writer, progress, .. }, Change { addr, provider, .. }) =
            (&*self.shared.applier, self.change);
        let old = state_writer.with_state(|state| state.get(addr).cloned()).ok_or(WalkError::Failed)?;
        let name: Str = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0).into();
        let created = match state_writer
            .commit(vec![Entry::Deposed(addr.clone(), provider.clone(), name.clone(), old.clone())])
            .await
        {
            Ok(()) => create.await,
            Err(_) => Err(WalkError::Cancelled),
        };
        if created.is_ok() {
            progress.lock().deposed.insert(self.index, name);
        } else if state_writer.with_state(|state| state.last_known(addr).is_none()) {
            state_writer
                .commit(vec![Entry::Object(addr.clone(), provider.clone(), old), Entry::Disposed(addr.clone(), name)])
                .await
                .ok();
        }
        created
    }

    fn departs(&self, how: impl ToString) -> WalkError {
        let error = Diagnostic::error("the change is no longer the one that was planned")
            .detail(how.to_string())
            .hint("something that it reads, such as a file, changed after the plan was made: plan again");
        self.context.fail(error)
    }

    /// Brings the state up to date with a write, whether or not that succeeded.
    async fn record(&self, change_journal: &ChangeJournal, work: OperationKind, written: Written) -> WalkResult<Value> {
        // The run says once, at its end, that the state could not be saved.
        let (stopped, said): (Vec<_>, Vec<_>) =
            written.diagnostics.into_iter().partition(|it| it.code == Some(codes::JOURNAL));
        let verdict = self.context.report(said).and(if stopped.iter().any(Diagnostic::is_error) {
            Err(WalkError::Cancelled)
        } else {
            Ok(())
        });
        let (entry, achieved) = match written.outcome {
            Outcome::Complete(object) => (
                Some(change_journal.object(&object, true)),
                Some(object.value).filter(|_| work != OperationKind::Delete),
            ),
            Outcome::Partial(object) => (Some(change_journal.object(&object, false)), None),
            Outcome::Gone => (change_journal.nothing(), Some(Value::NULL).filter(|_| work == OperationKind::Delete)),
            // The intention is on record already, and stays so.
            Outcome::Intended(_) | Outcome::Unknown => (None, None),
        };
        if let Some(entry) = entry {
            // A failure halts the run. The change was made all the same, and the last save has it.
            change_journal.commit(entry).await.ok();
        }
        match (achieved, verdict) {
            // An interrupt that only cut short the wait for it to settle leaves nothing undone.
            (Some(value), Ok(()) | Err(WalkError::Cancelled)) => Ok(value),
            (None, Ok(())) => Err(self.context.fail(Diagnostic::error("the provider did not complete the change"))),
            (_, Err(halt)) => Err(halt),
        }
    }

    /// Puts an object that no provider had to change in the state, and returns its value.
    fn note(&self, work: OperationKind, object: Object) -> Value {
        let entry = self.change_journal(work).object(&object, true);
        self.shared.applier.state_writer.with_state(|state| state.apply(&entry));
        object.value
    }
}
