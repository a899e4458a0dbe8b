//! Applying one instance's change, and recording whatever came of it.

use std::sync::Arc;
use std::time::Instant;

use bulkhead_config::Expansion;
use bulkhead_model::check::keeps_plan;
use bulkhead_model::{Diagnostic, Str, Value};
use bulkhead_sandbox::{self as sandbox, Call, Object, Outcome, Written};
use bulkhead_state::Entry;

use super::recorder::Recorder;
use super::{Applier, Fate};
use crate::graph::{Block, NodeId};
use crate::plan::{Reach, has_key, ignoring, unchanged};
use crate::run::{Attempt, Halt};
use crate::site::Site;
use crate::views::keeping_marks;
use crate::{Action, Change, Work};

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
    site: Site<'a>,
}

impl Shared {
    /// Deletes the object of the change at `index`.
    pub(super) async fn delete(self: Arc<Self>, index: usize) -> Attempt {
        let (instance, started) = (self.instance(index)?, Instant::now());
        let result = instance.observe(Work::Delete, instance.delete()).await;
        let result = self.settle(index, Work::Delete, result).map(drop);
        instance.tell_round(result.map(|()| None), started);
        result
    }

    /// Creates, updates or reads the instance of the change at `index`, and returns its value.
    pub(super) async fn produce(self: Arc<Self>, index: usize) -> Attempt<(usize, Value)> {
        let (instance, started) = (self.instance(index)?, Instant::now());
        let work = match instance.change.action {
            Action::Read => Work::Read,
            Action::Update => Work::Update,
            _ => Work::Create,
        };
        let result = instance.observe(work, instance.produce(work)).await;
        if let (Work::Create, Ok(object)) = (work, &result) {
            let key = self.applier.run.scoped(instance.block, instance.change.key_of(object));
            self.applier.ledger.lock().created.extend(key);
        }
        let result = self.settle(index, work, result).and_then(|it| instance.site.postconditions(&it).map(|()| it));
        instance.tell_round(result.as_ref().map(Some).map_err(|halt| *halt), started);
        Ok((index, result?))
    }

    /// Checks the conditions of an instance that stays as it is, since what they refer to may not have.
    pub(super) fn confirm(self: &Arc<Self>, index: usize) -> Attempt {
        let Instance { site, change, .. } = self.instance(index)?;
        // Nothing is to be said of an instance that `-target` leaves out, or that `reconcile` leaves unknown.
        let is_targeted = self.applier.schedule.reach[self.node.index()] == Reach::Targeted;
        if change.after.is_unknown() || (is_targeted && change.is_left_alone()) {
            return Ok(());
        }
        site.preconditions().and_then(|()| site.postconditions(&change.after))
    }

    fn instance(self: &Arc<Self>, index: usize) -> Attempt<Instance<'_>> {
        let Applier { run, plan, .. } = &*self.applier;
        let (block, change) = (run.graph().block(self.node).ok_or(Halt::Failed)?, &plan.changes[index]);
        let site = Site::instance(run, self.node, &change.addr.module, &change.addr.key, self.expansion.as_ref());
        Ok(Instance { shared: self, index, block, change, site })
    }

    /// Notes how far the change at `index` has now got.
    fn settle(&self, index: usize, work: Work, result: Attempt<Value>) -> Attempt<Value> {
        let Change { addr, action, create_before_destroy, .. } = &self.applier.plan.changes[index];
        let is_unsettled =
            || self.applier.books.with_state(|state| state.get(addr).is_none() && state.last_known(addr).is_some());
        let ledger = &mut *self.applier.ledger.lock();
        ledger.fates[index] = match result {
            Err(_) if work == Work::Create && is_unsettled() => Some(Fate::Pending),
            Err(Halt::Failed) => Some(Fate::Failed),
            Err(Halt::Cancelled) => Some(Fate::Interrupted),
            Ok(_) => match (action, work, create_before_destroy) {
                (Action::Replace, Work::Delete, false) => Some(Fate::OnlyDeleted),
                (Action::Replace, Work::Create, true) => Some(Fate::OnlyCreated),
                _ => None,
            },
        };
        match work {
            _ if result.is_err() => {}
            Work::Create => ledger.tally.add += 1,
            Work::Update => ledger.tally.change += 1,
            Work::Delete => {
                ledger.tally.destroy += 1;
                ledger.deleted[index] = true;
            }
            Work::Plan | Work::Read | Work::Import => {}
        }
        result
    }
}

impl Instance<'_> {
    async fn observe(&self, work: Work, task: impl Future<Output = Attempt<Value>>) -> Attempt<Value> {
        let Change { addr, before, after, .. } = self.change;
        let before = if work == Work::Create { Value::NULL } else { before.with_sensitivity_of(after) };
        self.shared.applier.run.observe(addr, work, &before, task).await
    }

    fn tell_round(&self, step: Attempt<Option<&Value>>, started: Instant) {
        let Applier { run, ledger, .. } = &*self.shared.applier;
        if let Some(round) = run.round() {
            let is_last = ledger.lock().fates[self.index].is_none();
            round.applied(self.change, step, is_last, started.elapsed());
        }
    }

    fn prior(&self) -> Object {
        Object::new(self.change.before.clone(), self.change.private.clone())
    }

    async fn delete(&self) -> Attempt<Value> {
        let connection = self.shared.applier.run.connection(self.block)?;
        let deposed =
            self.change.deposed.clone().or_else(|| self.shared.applier.ledger.lock().deposed.get(&self.index).cloned());
        let recorder = Arc::new(self.recorder(Work::Delete).deleting(deposed));
        let Applier { run, ledger, .. } = &*self.shared.applier;
        let key = run.scoped(self.block, self.change.key_of(&self.change.before));
        if key.is_some_and(|key| ledger.lock().created.contains(&key)) {
            // Its successor was written in its place, so only the record of the old object is left to drop.
            if let Some(entry) = recorder.nothing() {
                recorder.commit(entry).await.map_err(|_| Halt::Cancelled)?;
            }
            return Ok(Value::NULL);
        }
        let call = self.site.call().journal(recorder.clone());
        let written = connection.delete(&call, &self.block.addr.type_name, &self.prior()).await;
        self.record(&recorder, Work::Delete, written).await
    }

    fn recorder(&self, work: Work) -> Recorder {
        Recorder::new(self.shared, self.index, work)
    }

    /// Evaluates the configuration again, now that all it refers to is known, and acts on that only
    /// if it still comes to what was approved.
    async fn produce(&self, work: Work) -> Attempt<Value> {
        let Self { shared, block, change, site, .. } = self;
        let (run, schema, call, type_name) = (&shared.applier.run, &change.schema, site.call(), &block.addr.type_name);
        if !shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &change.addr.key)) {
            return Err(self.departs("its `count` or `for_each` no longer gives this instance"));
        }
        site.preconditions()?;
        let (connection, config) = (run.connection(block)?, site.decode(&schema.block)?);
        if !config.is_wholly_known() {
            let error = Diagnostic::error("it refers to an instance that has no object, and that was not planned");
            return Err(site.fail(error.hint("add that instance with `-target`")));
        }
        let checked = schema.provider.validate(&call, block.addr.mode, type_name, &config).await;
        site.report(checked.into_iter().filter(Diagnostic::is_error))?;
        if work == Work::Read {
            let value = site.take(connection.read_data(&call, type_name, &config).await)?;
            return Ok(self.note(work, Object::new(value, Vec::new())));
        }

        let prior = (work == Work::Update).then(|| self.prior());
        let config = match prior.as_ref().zip(run.declaration(shared.node)) {
            Some((prior, declared)) => {
                let config = ignoring(&schema.block, &declared.lifecycle.ignore_changes, &prior.value, &config);
                keeping_marks(&schema.block, &prior.value, &config)
            }
            None => config,
        };
        let replanned = connection.plan(&call, type_name, prior.as_ref(), &config).await;
        // The warnings were shown with the plan.
        site.report(replanned.diagnostics.into_iter().filter(Diagnostic::is_error))?;
        let planned = replanned.value.ok_or(Halt::Failed)?;
        keeps_plan(&change.after, &planned.object.value).map_err(|mismatch| self.departs(mismatch))?;
        let recorder = Arc::new(match (planned.action, &prior) {
            (sandbox::Action::Replace, _) => return Err(self.departs("it would now have to be replaced")),
            (sandbox::Action::None, Some(Object { value, private, .. })) => {
                let value = unchanged(value, &planned.object.value);
                return Ok(self.note(work, Object::new(value, private.clone())));
            }
            _ if run.halt.is_cancelled() => return Err(Halt::Cancelled),
            (_, Some(_)) => self.recorder(work),
            (_, None) => self.recorder(work).creating(&planned.object),
        });
        let call = recorder.token().cloned().into_iter().fold(call, Call::idempotency_token).journal(recorder.clone());
        let Some(prior) = prior else {
            let create = async {
                self.record(&recorder, work, connection.create(&call, type_name, &config, &planned.object).await).await
            };
            return if change.deletes_last() { self.beside_the_old(create).await } else { create.await };
        };
        self.record(&recorder, work, connection.update(&call, type_name, &config, &prior, &planned.object).await).await
    }

    /// Sets the old object aside for a `create`, and puts it back if that certainly made nothing.
    async fn beside_the_old(&self, create: impl Future<Output = Attempt<Value>>) -> Attempt<Value> {
        let (Applier { books, ledger, .. }, Change { addr, provider, .. }) = (&*self.shared.applier, self.change);
        let old = books.with_state(|state| state.get(addr).cloned()).ok_or(Halt::Failed)?;
        let name: Str = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0).into();
        let created =
            match books.commit(vec![Entry::Deposed(addr.clone(), provider.clone(), name.clone(), old.clone())]).await {
                Ok(()) => create.await,
                Err(_) => Err(Halt::Cancelled),
            };
        if created.is_ok() {
            ledger.lock().deposed.insert(self.index, name);
        } else if books.with_state(|state| state.last_known(addr).is_none()) {
            books
                .commit(vec![Entry::Object(addr.clone(), provider.clone(), old), Entry::Disposed(addr.clone(), name)])
                .await
                .ok();
        }
        created
    }

    fn departs(&self, how: impl ToString) -> Halt {
        let error = Diagnostic::error("the change is no longer the one that was planned")
            .detail(how.to_string())
            .hint("something that it reads, such as a file, changed after the plan was made: plan again");
        self.site.fail(error)
    }

    /// Brings the state up to date with a write, whether or not that succeeded.
    async fn record(&self, recorder: &Recorder, work: Work, written: Written) -> Attempt<Value> {
        // The run says once, at its end, that the state could not be saved.
        let (stopped, said): (Vec<_>, Vec<_>) =
            written.diagnostics.into_iter().partition(|it| it.code == Some("journal"));
        let verdict = self.site.report(said).and(if stopped.iter().any(Diagnostic::is_error) {
            Err(Halt::Cancelled)
        } else {
            Ok(())
        });
        let (entry, achieved) = match written.outcome {
            Outcome::Complete(object) => {
                (Some(recorder.object(&object, true)), Some(object.value).filter(|_| work != Work::Delete))
            }
            Outcome::Partial(object) => (Some(recorder.object(&object, false)), None),
            Outcome::Gone => (recorder.nothing(), Some(Value::NULL).filter(|_| work == Work::Delete)),
            // The intention is on record already, and stays so.
            Outcome::Intended(_) | Outcome::Unknown => (None, None),
        };
        if let Some(entry) = entry {
            // A failure halts the run. The change was made all the same, and the last save has it.
            recorder.commit(entry).await.ok();
        }
        match (achieved, verdict) {
            // An interrupt that only cut short the wait for it to settle leaves nothing undone.
            (Some(value), Ok(()) | Err(Halt::Cancelled)) => Ok(value),
            (None, Ok(())) => Err(self.site.fail(Diagnostic::error("the provider did not complete the change"))),
            (_, Err(halt)) => Err(halt),
        }
    }

    /// Puts an object that no provider had to change in the state, and returns its value.
    fn note(&self, work: Work, object: Object) -> Value {
        let entry = self.recorder(work).object(&object, true);
        self.shared.applier.books.with_state(|state| state.apply(&entry));
        object.value
    }
}
