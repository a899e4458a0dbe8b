//! Planning one instance: refreshing its object, and choosing what to do to it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_config::Expansion;
use bulkhead_model::{InstanceAddr, InstanceKey, Value};
use bulkhead_sandbox::{self as sandbox, Object};
use bulkhead_state::{Clue, Record};

use super::block::why_surplus;
use super::{Goal, Planner, unsettled};
use crate::graph::{Block, NodeId};
use crate::run::{Attempt, Halt, locked};
use crate::site::Site;
use crate::{Action, Change, Drift, Reason, Schema, Work, stored};

/// What the instances of one block have in common.
pub(super) struct Shared {
    pub(super) planner: Arc<Planner>,
    pub(super) node: NodeId,
    pub(super) schema: Schema,
    /// The instances that the configuration wants, unless it has no say.
    pub(super) expansion: Option<Expansion>,
    /// Whether this is a data source that depends on changes yet to be made.
    pub(super) waits: bool,
}

/// A record, and the key that the state has it under.
pub(super) struct Prior {
    pub(super) key: InstanceKey,
    pub(super) record: Arc<Record>,
    /// Set if it is only of a create whose outcome is unknown.
    pub(super) clue: Option<Clue>,
}

struct Instance<'a> {
    shared: &'a Shared,
    block: &'a Block,
    addr: InstanceAddr,
    site: Site<'a>,
}

impl Shared {
    /// Adds the instance to the plan. Returns what references to it see, unless they see nothing.
    pub(super) async fn plan(
        self: Arc<Self>,
        key: InstanceKey,
        prior: Option<Prior>,
    ) -> Attempt<Option<(InstanceKey, Value)>> {
        let run = &self.planner.run;
        let block = run.graph().block(self.node).ok_or(Halt::Failed)?;
        let site = Site::instance(run, self.node, &key, self.expansion.as_ref());
        let instance = Instance { shared: &self, block, addr: block.instance(key), site };
        let task = async { if block.is_managed() { instance.managed(prior).await } else { instance.data().await } };
        let value = run.observe(&instance.addr, Work::Plan, task).await?;
        Ok((!value.is_null()).then_some((instance.addr.key, value)))
    }
}

impl Instance<'_> {
    async fn managed(&self, prior: Option<Prior>) -> Attempt<Value> {
        let Shared { planner, schema, expansion, .. } = self.shared;
        let surplus = match expansion {
            Some(expansion) => why_surplus(expansion, &self.addr.key),
            None => Some(Reason::NotInConfiguration),
        };
        let (mut change, mut current, mut last_seen) = (self.blank(), None, Value::NULL);
        if let Some(Prior { key, clue: Some(Clue::Token(token)), .. }) = &prior
            && schema.idempotent_create
            && surplus.is_none()
            && *key == self.addr.key
        {
            self.site.report([unsettled::repeating()])?;
            change.token = Some(token.clone());
        } else if let Some(prior @ Prior { key, record, clue }) = &prior {
            let object = self.site.take(stored::decode(&self.site.call(), &self.block.addr, schema, record).await)?;
            last_seen = object.value.clone();
            current = if clue.is_some() { self.look_for(prior, object).await? } else { self.refresh(object).await? };
            let stored_at = self.block.instance(key.clone());
            match &current {
                Some(object) => {
                    last_seen = object.value.clone();
                    (change.before, change.private) = (object.value.clone(), object.private.clone());
                    change.moved_from = Some(stored_at).filter(|stored_at| *stored_at != self.addr);
                }
                None => locked(&planner.plan).forgotten.push(stored_at),
            }
        }

        if surplus.is_none() {
            let tainted = current.is_some() && prior.is_some_and(|prior| prior.record.tainted);
            return Ok(self.add(self.converge(change, current, tainted).await?));
        }
        let converging = planner.goal == Goal::Converge;
        if current.is_some() {
            self.add(Change { action: Action::Delete, reason: surplus.filter(|_| converging), ..change });
        }
        // Providers may need even an object that is gone in order to delete the others.
        Ok(if converging { Value::NULL } else { last_seen })
    }

    /// The object as it is now, if it still exists.
    async fn refresh(&self, stored: Object) -> Attempt<Option<Object>> {
        let Shared { planner, schema, .. } = self.shared;
        let connection = planner.refresh.then(|| planner.run.connection(self.block)).transpose()?;
        let Some(connection) = connection.filter(|connection| connection.is_known()) else { return Ok(Some(stored)) };
        let current = self.site.take(connection.read(&self.site.call(), &self.block.addr.type_name, &stored).await)?;
        let after = current.as_ref().map_or(&Value::NULL, |object| &object.value);
        if !after.same(&stored.value) {
            let (addr, after, schema) = (self.addr.clone(), after.clone(), schema.clone());
            locked(&planner.plan).drift.push(Drift { addr, before: stored.value, after, schema });
        }
        Ok(current)
    }

    /// The object that an unsettled create made, if it made one. Only its name can tell.
    async fn look_for(&self, prior: &Prior, intended: Object) -> Attempt<Option<Object>> {
        let connection = self.shared.planner.run.connection(self.block)?;
        if prior.clue != Some(Clue::Name) || !connection.is_known() {
            return Err(self.site.fail(unsettled::waiting(&self.block.instance(prior.key.clone()), prior)));
        }
        let found = self.site.take(connection.read(&self.site.call(), &self.block.addr.type_name, &intended).await)?;
        self.site.report(found.as_ref().map(|_| unsettled::found()))?;
        Ok(found)
    }

    /// Completes the change of an instance that the configuration wants.
    async fn converge(&self, change: Change, current: Option<Object>, tainted: bool) -> Attempt<Change> {
        let (config, connection) = (self.config().await?, self.shared.planner.run.connection(self.block)?);
        let (call, kept) = (self.site.call(), current.as_ref().filter(|_| !tainted));
        let planned = self.site.take(connection.plan(&call, &self.block.addr.type_name, kept, &config).await)?;
        let mut after = planned.object.value;
        let (action, reason) = match planned.action {
            _ if tainted => (Action::Replace, Some(Reason::Tainted)),
            sandbox::Action::Create => (Action::Create, None),
            sandbox::Action::Update => (Action::Update, None),
            sandbox::Action::Replace => (Action::Replace, Some(Reason::CannotUpdate)),
            sandbox::Action::None => {
                after = unchanged(&self.shared.schema, &change.before, &config);
                let same_marks = after.sensitive_paths() == change.before.sensitive_paths();
                (if same_marks { Action::None } else { Action::Update }, None)
            }
        };
        Ok(Change { action, reason, after, replace: planned.replace, ..change })
    }

    async fn data(&self) -> Attempt<Value> {
        let Shared { planner, schema, waits, .. } = self.shared;
        let (config, connection) = (self.config().await?, planner.run.connection(self.block)?);
        let is_known = config.is_wholly_known() && connection.is_known();
        let change = if is_known && !waits {
            let call = self.site.call();
            let value = self.site.take(connection.read_data(&call, &self.block.addr.type_name, &config).await)?;
            Change { before: value.clone(), after: value, ..self.blank() }
        } else {
            let proposal = bulkhead_model::plan::propose(&schema.block, &Value::NULL, &config.without_sensitivity());
            let after = schema.block.mark_like(&proposal.planned, &config);
            let reason = Some(if is_known { Reason::DependencyPending } else { Reason::ConfigUnknown });
            Change { action: Action::Read, reason, after, ..self.blank() }
        };
        Ok(if planner.goal == Goal::Converge { self.add(change) } else { change.after })
    }

    async fn config(&self) -> Attempt<Value> {
        let (schema, addr) = (&self.shared.schema, &self.block.addr);
        let config = self.site.decode(&schema.block)?;
        self.site.report(schema.provider.validate(&self.site.call(), addr.mode, &addr.type_name, &config).await)?;
        Ok(config)
    }

    fn blank(&self) -> Change {
        Change {
            addr: self.addr.clone(),
            moved_from: None,
            action: Action::None,
            reason: None,
            before: Value::NULL,
            after: Value::NULL,
            replace: Vec::new(),
            schema: self.shared.schema.clone(),
            private: Vec::new(),
            token: None,
        }
    }

    /// Adds a change to the plan, and returns the value that it leads to.
    fn add(&self, change: Change) -> Value {
        let (Shared { planner, node, .. }, after) = (self.shared, change.after.clone());
        if self.block.is_managed() && change.action != Action::None {
            planner.pending[node.index()].store(true, Relaxed);
        }
        locked(&planner.plan).changes.push(change);
        after
    }
}

/// An object that its provider need not touch, with the marks that it should have from now on.
pub(crate) fn unchanged(schema: &Schema, object: &Value, config: &Value) -> Value {
    schema.block.mark_like(&object.without_sensitivity(), config)
}
