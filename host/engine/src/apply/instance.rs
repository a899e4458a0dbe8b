//! Applying one instance's change, and recording whatever came of it.

use std::sync::Arc;

use bulkhead_config::Expansion;
use bulkhead_model::check::keeps_plan;
use bulkhead_model::{Diagnostic, InstanceKey, Str, Value};
use bulkhead_sandbox::{self as sandbox, Object, Outcome, Written};

use super::{Applier, Fate};
use crate::graph::{Block, NodeId};
use crate::plan::{has_key, unchanged};
use crate::run::{Attempt, Halt, locked};
use crate::site::Site;
use crate::{Action, Change, Work, stored};

/// What the instances of one block have in common.
pub(super) struct Shared {
    pub(super) applier: Arc<Applier>,
    pub(super) node: NodeId,
    pub(super) expansion: Option<Expansion>,
    /// What to store with the objects that are written.
    pub(super) dependencies: Arc<[Str]>,
}

struct Instance<'a> {
    shared: &'a Shared,
    block: &'a Block,
    change: &'a Change,
    site: Site<'a>,
}

impl Shared {
    /// Deletes the object of the change at `index`.
    pub(super) async fn delete(self: Arc<Self>, index: usize) -> Attempt {
        let instance = self.instance(index)?;
        let result = self.applier.run.observe(&instance.change.addr, Work::Delete, instance.delete()).await;
        self.settle(index, Work::Delete, result).map(drop)
    }

    /// Creates, updates or reads the instance of the change at `index`, and returns its value.
    pub(super) async fn produce(self: Arc<Self>, index: usize) -> Attempt<(InstanceKey, Value)> {
        let instance = self.instance(index)?;
        let work = match instance.change.action {
            Action::Read => Work::Read,
            Action::Update => Work::Update,
            _ => Work::Create,
        };
        let result = self.applier.run.observe(&instance.change.addr, work, instance.produce(work)).await;
        Ok((instance.change.addr.key.clone(), self.settle(index, work, result)?))
    }

    fn instance(&self, index: usize) -> Attempt<Instance<'_>> {
        let Applier { run, plan, .. } = &*self.applier;
        let (block, change) = (run.graph().block(self.node).ok_or(Halt::Failed)?, &plan.changes[index]);
        let site = Site::instance(run, self.node, &change.addr.key, self.expansion.as_ref());
        Ok(Instance { shared: self, block, change, site })
    }

    /// Notes how far the change at `index` has now got.
    fn settle(&self, index: usize, work: Work, result: Attempt<Value>) -> Attempt<Value> {
        let (ledger, action) = (&mut *locked(&self.applier.ledger), self.applier.plan.changes[index].action);
        ledger.fates[index] = match result {
            Err(Halt::Failed) => Some(Fate::Failed),
            Err(Halt::Cancelled) => Some(Fate::Interrupted),
            Ok(_) => (work == Work::Delete && action == Action::Replace).then_some(Fate::OnlyDeleted),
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
    fn prior(&self) -> Object {
        Object { value: self.change.before.clone(), private: self.change.private.clone() }
    }

    async fn delete(&self) -> Attempt<Value> {
        let connection = self.shared.applier.run.connection(self.block)?;
        let written = connection.delete(&self.site.call(), &self.block.addr.type_name, &self.prior()).await;
        self.record(Work::Delete, written)
    }

    /// Evaluates the configuration again, now that all it refers to is known, and acts on that only
    /// if it still comes to what was approved.
    async fn produce(&self, work: Work) -> Attempt<Value> {
        let Self { shared, block, change, site } = self;
        let (run, schema, call, type_name) = (&shared.applier.run, &change.schema, site.call(), &block.addr.type_name);
        if !shared.expansion.as_ref().is_some_and(|expansion| has_key(expansion, &change.addr.key)) {
            return Err(self.departs("its `count` or `for_each` no longer gives this instance"));
        }
        let (connection, config) = (run.connection(block)?, site.decode(&schema.block)?);
        let checked = schema.provider.validate(&call, block.addr.mode, type_name, &config).await;
        site.report(checked.into_iter().filter(Diagnostic::is_error))?;
        if work == Work::Read {
            let value = site.take(connection.read_data(&call, type_name, &config).await)?;
            return Ok(self.store(work, Object { value, private: Vec::new() }, true));
        }

        let prior = (work == Work::Update).then(|| self.prior());
        let replanned = connection.plan(&call, type_name, prior.as_ref(), &config).await;
        // The warnings were shown with the plan.
        site.report(replanned.diagnostics.into_iter().filter(Diagnostic::is_error))?;
        let planned = replanned.value.ok_or(Halt::Failed)?;
        keeps_plan(&change.after, &planned.object.value).map_err(|mismatch| self.departs(mismatch))?;
        let written = match (planned.action, prior) {
            (sandbox::Action::Replace, _) => return Err(self.departs("it would now have to be replaced")),
            (sandbox::Action::None, Some(Object { value, private })) => {
                return Ok(self.store(work, Object { value: unchanged(schema, &value, &config), private }, true));
            }
            _ if run.halt.is_cancelled() => return Err(Halt::Cancelled),
            (_, Some(prior)) => connection.update(&call, type_name, &config, &prior, &planned.object).await,
            (_, None) => connection.create(&call, type_name, &config, &planned.object).await,
        };
        self.record(work, written)
    }

    fn departs(&self, how: impl ToString) -> Halt {
        let error = Diagnostic::error("the change is no longer the one that was planned")
            .detail(how.to_string())
            .hint("something that it reads, such as a file, changed after the plan was made: plan again");
        self.site.fail(error)
    }

    /// Brings the state up to date with a write, whether or not that succeeded.
    fn record(&self, work: Work, Written { outcome, diagnostics }: Written) -> Attempt<Value> {
        let verdict = self.site.report(diagnostics);
        let achieved = match outcome {
            Outcome::Complete(object) => Some(self.store(work, object, true)).filter(|_| work != Work::Delete),
            Outcome::Partial(object) => {
                self.store(work, object, false);
                None
            }
            Outcome::Intended(object) => {
                self.store(work, object, false);
                let warning = Diagnostic::warning("it may have been created, so it is recorded as tainted");
                self.site.report([warning.hint("the next plan will look for it, and replace it if it is there")])?;
                None
            }
            Outcome::Gone => {
                locked(&self.shared.applier.ledger).state.remove(&self.change.addr);
                Some(Value::NULL).filter(|_| work == Work::Delete)
            }
            Outcome::Unknown => None,
        };
        match (achieved, verdict) {
            // An interrupt that only cut short the wait for it to settle leaves nothing undone.
            (Some(value), Ok(()) | Err(Halt::Cancelled)) => Ok(value),
            (None, Ok(())) => Err(self.site.fail(Diagnostic::error("the provider did not complete the change"))),
            (_, Err(halt)) => Err(halt),
        }
    }

    /// Puts `object` in the state, and returns its value.
    fn store(&self, work: Work, object: Object, complete: bool) -> Value {
        let (ledger, addr) = (&self.shared.applier.ledger, &self.change.addr);
        let earlier = locked(ledger).state.get(addr).cloned();
        let mut record = stored::encode(earlier.as_ref(), &self.change.schema, &object);
        if work == Work::Create {
            record.tainted = !complete;
        }
        // An update that failed part of the way may still use what the object used before.
        if work == Work::Create || (work == Work::Update && complete) {
            record.dependencies = self.shared.dependencies.clone();
            record.create_before_destroy = false;
        }
        locked(ledger).state.insert(addr, &self.block.provider_addr, Arc::new(record));
        object.value
    }
}
