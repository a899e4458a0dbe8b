//! Planning one instance: refreshing its object, and choosing what to do to it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_config::{Expansion, Lifecycle, Reference, Scope, Trigger};
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, Step, Str, Target, Value};
use bulkhead_sandbox::{self as sandbox, Object};
use bulkhead_state::{Clue, Record};

use super::block::{has_key, why_surplus};
use super::ignore::{ignoring, names};
use super::{PlanMode, Planner, Reach, unsettled};
use crate::graph::{Block, NodeId};
use crate::run::{Attempt, Halt};
use crate::site::Site;
use crate::views::keeping_marks;
use crate::{Action, Change, Drift, Reason, Schema, Work, stored};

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
    pub(super) clue: Option<Clue>,
    pub(super) deposed: Vec<(Str, Arc<Record>)>,
}

pub(super) struct Instance<'a> {
    pub(super) shared: &'a Shared,
    pub(super) block: &'a Block,
    pub(super) lifecycle: Option<&'a Lifecycle>,
    pub(super) addr: InstanceAddr,
    pub(super) site: Site<'a>,
}

impl Shared {
    /// Adds the instance to the plan. Returns what references to it see, unless they see nothing.
    pub(super) async fn plan(self: Arc<Self>, key: InstanceKey, prior: Prior) -> Attempt<Option<(InstanceKey, Value)>> {
        let run = &self.planner.run;
        let (block, lifecycle) =
            (run.graph().block(self.node).ok_or(Halt::Failed)?, run.declaration(self.node).map(|it| &it.lifecycle));
        let site = Site::instance(run, self.node, &self.module, &key, self.expansion.as_ref());
        let addr = InstanceAddr { module: self.module.clone(), resource: block.addr.clone(), key };
        let instance = Instance { shared: &self, block, lifecycle, addr, site };
        let task = async {
            match () {
                () if !self.planner.covers(self.node, &instance.addr) => instance.untargeted(prior).await,
                () if block.is_managed() => instance.managed(prior).await,
                () => instance.data().await,
            }
        };
        let value = match run.round() {
            Some(round) => instance.tended(round, task).await?,
            None => run.observe(&instance.addr, Work::Plan, &Value::NULL, task).await?,
        };
        Ok((!value.is_null()).then_some((instance.addr.key, value)))
    }
}

impl Instance<'_> {
    /// An instance that `-target` leaves out of its block. References see it as it is stored.
    async fn untargeted(&self, prior: Prior) -> Attempt<Value> {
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

    async fn managed(&self, prior: Prior) -> Attempt<Value> {
        let Shared { planner, node, expansion, .. } = self.shared;
        let surplus = match expansion {
            Some(expansion) => why_surplus(expansion, &self.addr.key),
            None if self.lifecycle.is_some() => Some(Reason::NoModule),
            None => Some(Reason::NotInConfiguration),
        };
        let (change, last_seen) = self.find(&prior, surplus.is_none()).await?;
        let is_left_alone = planner.reach[node.index()] == Reach::Recalled;
        if is_left_alone || planner.options.mode == PlanMode::RefreshOnly {
            if !is_left_alone && !change.before.is_null() {
                return Ok(self.add(Change { after: change.before.clone(), ..change }));
            }
            return Ok(if is_left_alone { last_seen } else { Value::NULL });
        }

        let action = if self.block.is_forgotten { Action::Forget } else { Action::Delete };
        for (name, record) in &prior.deposed {
            // Its replacement may have taken its place, and a delete would then hit that.
            let Some(Object { value: before, private, .. }) = self.read(&self.decode(record).await?).await? else {
                planner.plan.lock().vanished.push((self.addr.clone(), name.clone()));
                continue;
            };
            let (deposed, reason) = (Some(name.clone()), Some(Reason::Deposed));
            self.add(Change { action, reason, deposed, before, private, create_before_destroy: true, ..self.blank() });
        }
        if surplus.is_none() {
            self.check_not_moved()?;
            let is_tainted = change.importing.is_none() && prior.record.as_ref().is_some_and(|record| record.tainted);
            let change = self.converge(change, is_tainted).await?;
            self.check_not_piling_up(&change, &prior)?;
            self.site.postconditions(&change.after)?;
            return self.add_unless_prevented(change);
        }
        if !change.before.is_null() {
            // What an object was made with still holds when the configuration no longer has it.
            let was_so = prior.record.is_some_and(|record| record.create_before_destroy);
            let create_before_destroy = planner.converges() && (change.create_before_destroy || was_so);
            self.add_unless_prevented(Change {
                action,
                reason: surplus.filter(|_| planner.converges()),
                create_before_destroy,
                ..change
            })?;
        }
        // Providers may need even an object that is gone in order to delete the others.
        Ok(if planner.converges() { Value::NULL } else { last_seen })
    }

    pub(super) fn check_not_moved(&self) -> Attempt {
        let Planner { run, statements, .. } = &*self.shared.planner;
        statements.about(&run.graph().tree, &self.addr).first().map_or(Ok(()), |(moved, _)| {
            let summary = format!("{} is said to be moved, but is still in the configuration", moved.from);
            Err(self.site.fail(Diagnostic::error(summary).at(&moved.span)))
        })
    }

    /// A change that starts from the instance's object as it is now, and that object as it was last seen.
    async fn find(&self, prior: &Prior, is_wanted: bool) -> Attempt<(Change, Value)> {
        let Shared { planner, schema, .. } = self.shared;
        let import = is_wanted.then(|| planner.imports.lock().remove(&self.addr)).flatten();
        let (mut change, mut last_seen) = (self.blank(), Value::NULL);
        let current =
            match (&prior.record, &prior.clue, import) {
                (None, _, Some((id, _))) | (_, Some(_), Some((id, _))) => {
                    let (connection, call) = (planner.run.connection(self.block)?, self.site.call());
                    Some(self.site.take(
                        connection.import(&call, &self.block.addr.type_name, change.importing.insert(id)).await,
                    )?)
                }
                (_, Some(Clue::Token(token)), _) if schema.idempotent_create && is_wanted => {
                    self.site.report([unsettled::repeating()])?;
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
                    if current.is_none() {
                        planner.plan.lock().forgotten.push(self.addr.clone());
                    }
                    change.moved_from = current.as_ref().and(planner.prior.origins.get(&self.addr)).cloned();
                    current
                }
                (None, ..) => None,
            };
        if let Some(Object { value, private, .. }) = current {
            (last_seen, change.before, change.private) = (value.clone(), value, private);
        }
        Ok((change, last_seen))
    }

    async fn decode(&self, record: &Record) -> Attempt<Object> {
        let Shared { planner, schema, .. } = self.shared;
        let mut object = self.site.take(stored::decode(&self.site.call(), &self.block.addr, schema, record).await)?;
        object.value = planner.views.mark(schema, &object.value);
        Ok(object)
    }

    /// The object as it is now, if it still exists.
    async fn read(&self, stored: &Object) -> Attempt<Option<Object>> {
        let planner = &self.shared.planner;
        let is_wanted = !planner.options.skip_refresh && !self.block.is_forgotten;
        let connection = is_wanted.then(|| planner.run.connection(self.block)).transpose()?;
        match connection.filter(|connection| connection.is_known()) {
            Some(it) => self.site.take(it.read(&self.site.call(), &self.block.addr.type_name, stored).await),
            None => Ok(Some(stored.clone())),
        }
    }

    /// The same, with any difference noted as drift.
    async fn refresh(&self, stored: Object) -> Attempt<Option<Object>> {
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
    async fn look_for(&self, clue: &Clue, record: &Record, intended: Object) -> Attempt<Option<Object>> {
        let Planner { run, prior, .. } = &*self.shared.planner;
        let connection = run.connection(self.block)?;
        if *clue != Clue::Name || !connection.is_known() {
            return Err(self.site.fail(unsettled::waiting(
                prior.origins.get(&self.addr).unwrap_or(&self.addr),
                clue,
                record,
            )));
        }
        let found = self.site.take(connection.read(&self.site.call(), &self.block.addr.type_name, &intended).await)?;
        self.site.report(found.as_ref().map(|_| unsettled::found()))?;
        Ok(found)
    }

    /// Completes the change of an instance that the configuration wants.
    async fn converge(&self, change: Change, is_tainted: bool) -> Attempt<Change> {
        let Shared { planner, schema, .. } = self.shared;
        let (config, connection) = (self.config().await?, planner.run.connection(self.block)?);
        let (call, type_name) = (self.site.call(), &self.block.addr.type_name);
        let is_triggered = self.is_triggered()?;
        let mut reason = match () {
            () if change.before.is_null() => None,
            () if is_tainted => Some(Reason::Tainted),
            () if planner.options.replace.contains(&self.addr) => Some(Reason::Requested),
            () => is_triggered.then_some(Reason::Triggered),
        };
        let mut replace = Vec::new();
        if !change.before.is_null() && reason.is_none() {
            let ignored = self.lifecycle.map_or(&[][..], |lifecycle| &lifecycle.ignore_changes);
            let config = ignoring(&schema.block, ignored, &change.before, &config);
            let config = keeping_marks(&schema.block, &change.before, &config);
            let current = Object::new(change.before.clone(), change.private.clone());
            let planned = self.site.take(connection.plan(&call, type_name, Some(&current), &config).await)?;
            match planned.action {
                sandbox::Action::None => {
                    let after = unchanged(&change.before, &planned.object.value);
                    let same_marks =
                        after == change.before || after.sensitive_paths() == change.before.sensitive_paths();
                    return Ok(Change {
                        action: if same_marks { Action::None } else { Action::Update },
                        after,
                        ..change
                    });
                }
                // A new object has nothing to keep, so it is planned again with nothing ignored.
                sandbox::Action::Replace if !ignored.is_empty() => {
                    (reason, replace) = (Some(Reason::CannotUpdate), planned.replace)
                }
                sandbox::Action::Replace => {
                    let (reason, after) = (Some(Reason::CannotUpdate), planned.object.value);
                    return Ok(Change { action: Action::Replace, reason, after, replace: planned.replace, ..change });
                }
                _ => return Ok(Change { action: Action::Update, after: planned.object.value, ..change }),
            }
        }
        let after = self.site.take(connection.plan(&call, type_name, None, &config).await)?.object.value;
        Ok(Change {
            action: if reason.is_some() { Action::Replace } else { Action::Create },
            reason,
            after,
            replace,
            ..change
        })
    }

    /// Whether anything in `replace_triggered_by` is to be updated or replaced.
    fn is_triggered(&self) -> Attempt<bool> {
        let Planner { run, altered, plan, .. } = &*self.shared.planner;
        let fires = |trigger: &Trigger| {
            let (named, steps) =
                self.site.check(run.setup.engine.project.evaluator.address(&trigger.address, &self.site))?;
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
    fn check_exists(&self, named: &InstanceAddr, trigger: &Trigger) -> Attempt {
        let step = match &named.key {
            InstanceKey::Single => return Ok(()),
            InstanceKey::Index(index) => Step::Index(usize::try_from(*index).unwrap_or(usize::MAX)),
            InstanceKey::Key(key) => Step::Key(key.clone()),
        };
        let block = self.site.check(self.site.resolve(&Reference::Resource(named.resource.clone())))?;
        if block.is_unknown() || block.child(&step).is_some() || self.shared.planner.prior.state.get(named).is_some() {
            return Ok(());
        }
        let error = Diagnostic::error(format!("`replace_triggered_by` names {named}, which does not exist"));
        Err(self.site.fail(error.at(trigger.expr.span())))
    }

    async fn data(&self) -> Attempt<Value> {
        let Shared { planner, schema, waits, node, .. } = self.shared;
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
        self.site.postconditions(&change.after)?;
        let is_recorded =
            planner.converges() || (change.action == Action::None && planner.reach[node.index()] != Reach::Recalled);
        Ok(if is_recorded { self.add(change) } else { change.after })
    }

    async fn config(&self) -> Attempt<Value> {
        let (schema, addr) = (&self.shared.schema, &self.block.addr);
        self.site.preconditions()?;
        let config = self.site.decode(&schema.block)?;
        self.site.report(schema.provider.validate(&self.site.call(), addr.mode, &addr.type_name, &config).await)?;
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
            private: Vec::new(),
            token: None,
        }
    }

    fn add_unless_prevented(&self, change: Change) -> Attempt<Value> {
        if change.action.deletes() && self.lifecycle.is_some_and(|lifecycle| lifecycle.prevent_destroy) {
            let verb = if change.action == Action::Replace { "replace" } else { "destroy" };
            let error = Diagnostic::error(format!("the plan would {verb} it, and it has `prevent_destroy`"));
            let error =
                change.reason.iter().fold(error, |error, reason| error.detail(format!("That is because {reason}.")));
            return Err(self
                .site
                .fail(error.hint("undo the change, or remove `prevent_destroy` if the object is meant to go")));
        }
        Ok(self.add(change))
    }

    /// Adds a change to the plan, and returns the value that it leads to.
    fn add(&self, change: Change) -> Value {
        let (Shared { planner, node, .. }, after) = (self.shared, change.after.clone());
        if let Some(round) = planner.run.round().filter(|round| round.holds_back(*node, &change)) {
            return if change.produces() { self.leave_alone(round, true, None) } else { after };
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
