//! Planning one instance: refreshing its object, and choosing what to do to it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_config::{Expansion, Lifecycle};
use bulkhead_model::check::{differing_argument, missing_secret};
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, Str, Value};
use bulkhead_provider::Object;
use bulkhead_state::{Record, RecoveryKey};

use super::block::{has_key, why_surplus};
use super::{Planner, Reach, unsettled};
use crate::graph::{Block, NodeId};
use crate::hooks::{Risk, WalkError, WalkResult};
use crate::walk::EvalContext;
use crate::{Action, Change, Drift, OperationKind, PlanMode, Reason, Schema, stored};

/// What the instances of one block have in common, in one instance of its module.
pub(super) struct Shared {
    pub(super) planner: Arc<Planner>,
    pub(super) node: NodeId,
    pub(super) module: ModuleAddr,
    pub(super) schema: Schema,
    /// The instances that the configuration wants, unless it has no say.
    pub(super) expansion: Option<Expansion>,
    /// Whether this is a data source that depends on changes yet to be made.
    pub(super) waits: bool,
}

/// What the state has for one instance.
#[derive(Default)]
pub(super) struct Prior {
    pub(super) record: Option<Arc<Record>>,
    /// Set if that is only of a create whose outcome is unknown.
    pub(super) clue: Option<RecoveryKey>,
    pub(super) deposed: Vec<(Str, Arc<Record>)>,
}

pub(super) struct Instance<'a> {
    pub(super) shared: &'a Shared,
    pub(super) block: &'a Block,
    pub(super) lifecycle: Option<&'a Lifecycle>,
    pub(super) addr: InstanceAddr,
    pub(super) context: EvalContext<'a>,
}

/// What the refresh of one instance gave.
struct Found {
    /// A change that starts from the object as it is now.
    change: Change,
    /// The object as it is now or, if it is gone, as it was.
    last_seen: Value,
    /// The object as the state has it, or null.
    stored: Value,
}

impl Shared {
    /// Adds the instance to the plan. Returns what references to it see, unless they see nothing.
    pub(super) async fn plan(
        self: Arc<Self>,
        key: InstanceKey,
        prior: Prior,
    ) -> WalkResult<Option<(InstanceKey, Value)>> {
        let run = &self.planner.run;
        let (block, lifecycle) = (
            run.graph().block(self.node).ok_or(WalkError::Failed)?,
            run.declaration(self.node).map(|it| &it.lifecycle),
        );
        let context = EvalContext::instance(run, self.node, &self.module, &key, self.expansion.as_ref());
        let addr = InstanceAddr { module: self.module.clone(), resource: block.addr.clone(), key };
        let instance = Instance { shared: &self, block, lifecycle, addr, context };
        if run.partial().is_some() {
            instance.note_if_unwanted(&prior).await;
        }
        let task = async {
            match () {
                () if !self.planner.covers(self.node, &instance.addr) => instance.untargeted(prior).await,
                () if block.is_managed() => instance.managed(prior).await,
                () => instance.data().await,
            }
        };
        let value = match run.partial() {
            Some(partial) => instance.plan_if_admitted(partial, task).await?,
            None => run.observe(&instance.addr, OperationKind::Plan, &Value::NULL, task).await?,
        };
        Ok((!value.is_null()).then_some((instance.addr.key, value)))
    }
}

impl Instance<'_> {
    /// An instance that `-target` leaves out of its block. References see it as it is stored.
    async fn untargeted(&self, prior: Prior) -> WalkResult<Value> {
        let Shared { planner, expansion, .. } = self.shared;
        if planner.converges() && !expansion.as_ref().is_some_and(|expansion| has_key(expansion, &self.addr.key)) {
            return Ok(Value::NULL);
        }
        let after = match prior.record.filter(|_| prior.clue.is_none()) {
            Some(record) => self.decode(&record).await?.value,
            None => Value::UNKNOWN,
        };
        Ok(if planner.converges() { self.add(Change { after, ..self.blank() }) } else { after })
    }

    async fn managed(&self, prior: Prior) -> WalkResult<Value> {
        let Shared { planner, node, expansion, .. } = self.shared;
        let surplus = match expansion {
            Some(expansion) => why_surplus(expansion, &self.addr.key),
            None if self.lifecycle.is_some() => Some(Reason::NoModule),
            None => Some(Reason::NotInConfiguration),
        };
        let Found { mut change, last_seen, stored } = self.find(&prior, surplus.is_none()).await?;
        let is_left_alone = planner.reach[node.index()] == Reach::Recalled;
        if is_left_alone || planner.options.mode == PlanMode::RefreshOnly {
            if !is_left_alone && !change.before.is_null() {
                return Ok(self.add(Change { after: change.before.clone(), ..change }));
            }
            return Ok(if is_left_alone { last_seen } else { Value::NULL });
        }

        let removal = |record: &Record, reason| match () {
            () if self.block.is_forgotten => (Action::Forget, reason),
            () if record.skips_destroy() => (Action::Forget, Some(Reason::SkipDestroy)),
            () => (Action::Delete, reason),
        };
        for (name, record) in &prior.deposed {
            // Its replacement may have taken its place, and a delete would then hit that.
            let Some(Object { value: before, private, .. }) = self.read(&self.decode(record).await?).await? else {
                planner.plan.lock().vanished.push((self.addr.clone(), name.clone()));
                continue;
            };
            let deposed = Some(name.clone());
            let (action, reason) = removal(record, Some(Reason::Deposed));
            self.add(Change { action, reason, deposed, before, private, create_before_destroy: true, ..self.blank() });
        }
        if surplus.is_none() {
            self.check_not_moved()?;
            let record = prior.record.as_ref().filter(|_| change.importing.is_none() && !change.before.is_null());
            if record.is_some_and(|record| record.tainted) {
                change.reason = Some(Reason::Tainted);
            }
            let (change, risk) = self.converge(change, &stored).await?;
            if change.action == Action::Replace && record.is_some_and(|record| record.skips_destroy()) {
                let error = Diagnostic::error("the plan would replace it, and the state says `skip_destroy`");
                let hint = "to keep the old object and create a new one, first run `bulkhead state rm` on it";
                return Err(self.context.fail(error.hint(hint)));
            }
            self.ask_hooks(&change, &prior)?;
            self.context.postconditions(&change.after)?;
            return self.add_unless_prevented(change, &risk);
        }
        if let Some(record) = prior.record.filter(|_| !change.before.is_null()) {
            // What an object was made with still holds when the configuration no longer has it.
            let was_so = record.create_before_destroy;
            let create_before_destroy = planner.converges() && (change.create_before_destroy || was_so);
            let (action, reason) = removal(&record, surplus.filter(|_| planner.converges()));
            self.add_unless_prevented(Change { action, reason, create_before_destroy, ..change }, &Risk::default())?;
        }
        // Providers may need even an object that is gone in order to delete the others.
        Ok(if planner.converges() { Value::NULL } else { last_seen })
    }

    pub(super) fn check_not_moved(&self) -> WalkResult {
        let Planner { run, statements, .. } = &*self.shared.planner;
        statements.about(&run.graph().tree, &self.addr).first().map_or(Ok(()), |(moved, _)| {
            let summary = format!("{} is said to be moved, but is still in the configuration", moved.from);
            Err(self.context.fail(Diagnostic::error(summary).at(&moved.span)))
        })
    }

    async fn find(&self, prior: &Prior, is_wanted: bool) -> WalkResult<Found> {
        let Shared { planner, schema, .. } = self.shared;
        let import = is_wanted.then(|| planner.imports.lock().remove(&self.addr)).flatten();
        let (mut change, mut last_seen) = (self.blank(), Value::NULL);
        let current =
            match (&prior.record, &prior.clue, import) {
                (None, _, Some((id, _))) | (_, Some(_), Some((id, _))) => {
                    let (connection, call) = (planner.run.connection(self.block)?, self.context.call());
                    Some(self.context.take(
                        connection.import(&call, &self.block.addr.type_name, change.importing.insert(id)).await,
                    )?)
                }
                (_, Some(RecoveryKey::Token(token)), _) if schema.idempotent_create && is_wanted => {
                    self.context.report([unsettled::repeating()])?;
                    change.token = Some(token.clone());
                    None
                }
                (Some(record), clue, _) => {
                    let object = self.decode(record).await?;
                    last_seen = object.value.clone();
                    let current = match clue {
                        Some(clue) => self.look_for(clue, record, object).await?,
                        None => self.refresh(object).await?,
                    };
                    if let Some(found) = current.as_ref().filter(|_| clue.is_some())
                        && let Some(secret) = missing_secret(&schema.block, &found.value)
                    {
                        self.context.report([unsettled::secret_lost(secret)])?;
                        change.reason = Some(Reason::Tainted);
                    }
                    if current.is_none() {
                        planner.plan.lock().forgotten.push(self.addr.clone());
                    }
                    change.moved_from = current.as_ref().and(planner.prior.origins.get(&self.addr)).cloned();
                    current
                }
                (None, ..) => None,
            };
        let stored = last_seen.clone();
        if let Some(Object { value, private, .. }) = current {
            (last_seen, change.before, change.private) = (value.clone(), value, private);
        }
        Ok(Found { change, last_seen, stored })
    }

    pub(super) async fn decode(&self, record: &Record) -> WalkResult<Object> {
        let Shared { planner, schema, .. } = self.shared;
        let mut object =
            self.context.take(stored::decode(&self.context.call(), &self.block.addr, schema, record).await)?;
        object.value =
            planner.shared_attributes.mark(schema.provider.name(), &schema.type_name, &schema.block, &object.value);
        Ok(object)
    }

    /// The object as it is now, if it still exists.
    async fn read(&self, stored: &Object) -> WalkResult<Option<Object>> {
        let planner = &self.shared.planner;
        let is_wanted = !planner.options.skip_refresh && !self.block.is_forgotten;
        let connection = is_wanted.then(|| planner.run.connection(self.block)).transpose()?;
        match connection.filter(|connection| connection.is_known()) {
            Some(it) => self.context.take(it.read(&self.context.call(), &self.block.addr.type_name, stored).await),
            None => Ok(Some(stored.clone())),
        }
    }

    /// The same, with any difference noted as drift.
    async fn refresh(&self, stored: Object) -> WalkResult<Option<Object>> {
        let Shared { planner, schema, .. } = self.shared;
        let current = self.read(&stored).await?;
        let after = current.as_ref().map_or(&Value::NULL, |object| &object.value);
        if !after.same(&stored.value) {
            let (addr, after, schema) = (self.addr.clone(), after.clone(), schema.clone());
            planner.plan.lock().drift.push(Drift { addr, before: stored.value, after, schema });
        }
        Ok(current)
    }

    /// The object that an unsettled create made, if it made one. Only its name can tell.
    async fn look_for(&self, clue: &RecoveryKey, record: &Record, intended: Object) -> WalkResult<Option<Object>> {
        let Planner { run, prior, .. } = &*self.shared.planner;
        let connection = run.connection(self.block)?;
        if *clue != RecoveryKey::Name || !connection.is_known() {
            return Err(self.context.fail(unsettled::waiting(
                prior.origins.get(&self.addr).unwrap_or(&self.addr),
                clue,
                record,
            )));
        }
        let found =
            self.context.take(connection.read(&self.context.call(), &self.block.addr.type_name, &intended).await)?;
        let Some(object) = found else { return Ok(None) };
        if let Some(argument) = differing_argument(&self.shared.schema.block, &intended.value, &object.value) {
            let addr = prior.origins.get(&self.addr).unwrap_or(&self.addr);
            return Err(self.context.fail(unsettled::not_ours(addr, argument)));
        }
        self.context.report([unsettled::found()])?;
        Ok(Some(object))
    }

    async fn data(&self) -> WalkResult<Value> {
        let Shared { planner, schema, waits, node, .. } = self.shared;
        let (config, connection) = (self.config().await?, planner.run.connection(self.block)?);
        let is_known = config.is_wholly_known() && connection.is_known();
        let change = if is_known && !waits {
            let call = self.context.call();
            let value = self.context.take(connection.read_data(&call, &self.block.addr.type_name, &config).await)?;
            Change { before: value.clone(), after: value, ..self.blank() }
        } else {
            let after = bulkhead_model::lifecycle::expected_data(&schema.block, &config);
            let reason = Some(if is_known { Reason::DependencyPending } else { Reason::ConfigUnknown });
            Change { action: Action::Read, reason, after, ..self.blank() }
        };
        self.context.postconditions(&change.after)?;
        let is_recorded =
            planner.converges() || (change.action == Action::None && planner.reach[node.index()] != Reach::Recalled);
        Ok(if is_recorded { self.add(change) } else { change.after })
    }

    pub(super) async fn config(&self) -> WalkResult<Value> {
        let (schema, addr) = (&self.shared.schema, &self.block.addr);
        self.context.preconditions()?;
        let config = self.context.decode(&schema.block)?;
        self.context
            .report(schema.provider.validate(&self.context.call(), addr.mode, &addr.type_name, &config).await)?;
        Ok(config)
    }

    pub(super) fn blank(&self) -> Change {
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
            schema: self.shared.schema.clone(),
            warnings: Vec::new(),
            private: Vec::new(),
            token: None,
        }
    }

    fn add_unless_prevented(&self, change: Change, risk: &Risk) -> WalkResult<Value> {
        if change.action.deletes() && self.lifecycle.is_some_and(|lifecycle| lifecycle.prevent_destroy) {
            let verb = if change.action == Action::Replace { "replace" } else { "destroy" };
            let error = Diagnostic::error(format!("the plan would {verb} it, and it has `prevent_destroy`"));
            let error =
                change.reason.iter().fold(error, |error, reason| error.detail(format!("That is because {reason}.")));
            return Err(self
                .context
                .fail(error.hint("undo the change, or remove `prevent_destroy` if the object is meant to go")));
        }
        Ok(self.add_at_risk(change, risk))
    }

    /// Adds a change to the plan, and returns the value that it leads to.
    fn add(&self, change: Change) -> Value {
        self.add_at_risk(change, &Risk::default())
    }

    fn add_at_risk(&self, change: Change, risk: &Risk) -> Value {
        let (Shared { planner, node, .. }, after) = (self.shared, change.after.clone());
        if let Some(partial) = planner.run.partial().filter(|partial| partial.holds_back(*node, &change, risk)) {
            return if change.produces() { self.leave_alone(partial, true, None) } else { after };
        }
        if self.block.is_managed() && change.action != Action::None {
            planner.pending[node.index()].store(true, Relaxed);
        }
        let mut plan = planner.plan.lock();
        if matches!(change.action, Action::Update | Action::Replace) {
            planner.altered.lock().insert(change.addr.clone(), plan.changes.len());
        }
        plan.changes.push(change);
        after
    }
}
