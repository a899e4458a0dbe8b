//! Finds the object of one managed instance as it is now: by reading it, by importing it, or by looking for the result
//! of an *unsettled* create, which is one that an earlier run sent without recording the outcome.

use bulkhead_model::check::{differing_argument, missing_secret};
use bulkhead_model::{InstanceAddr, Value};
use bulkhead_provider::Object;
use bulkhead_state::{Record, RecoveryKey};

use super::instance::{InstancePlanner, PriorInstance};
use super::unsettled;
use crate::hooks::WalkResult;
use crate::{Change, Drift, Reason, stored};

/// The result of refreshing one instance.
pub(super) struct Refreshed {
    /// A change that does nothing yet, and whose `before` is the object as it is now, or null.
    pub(super) change: Change,
    /// The object as it is now or, if it is gone, as the state has it.
    pub(super) last_seen: Value,
    /// The object as the state has it, or null.
    pub(super) stored: Value,
}

impl Refreshed {
    fn new(mut change: Change, stored: Value, current: Option<Object>) -> Self {
        let Some(current) = current else {
            return Self { change, last_seen: stored.clone(), stored };
        };
        let last_seen = current.value.clone();
        change.before = current.value;
        change.private = current.private;
        Self { change, last_seen, stored }
    }
}

impl InstancePlanner<'_> {
    /// Finds the instance's object as it is now.
    pub(super) async fn refresh(&self, prior: &PriorInstance, is_in_configuration: bool) -> WalkResult<Refreshed> {
        let mut change = self.empty_change();
        if is_in_configuration {
            // An `import` block has no effect on an instance that already has an object.
            let import = self.planner.pending_imports.lock().remove(&self.addr);
            if let Some(import) = import
                && (prior.record.is_none() || prior.is_unsettled())
            {
                let answer = self.provider()?.import(&self.context.provider_call(), self.type_name(), &import.id).await;
                let object = self.context.check_answer(answer)?;
                change.importing = Some(import.id);
                return Ok(Refreshed::new(change, Value::NULL, Some(object)));
            }
            if let Some(RecoveryKey::Token(token)) = &prior.recovery_key
                && self.schema.idempotent_create
            {
                self.context.report([unsettled::will_repeat_create()])?;
                change.idempotency_token = Some(token.clone());
                return Ok(Refreshed::new(change, Value::NULL, None));
            }
        }

        let Some(record) = &prior.record else { return Ok(Refreshed::new(change, Value::NULL, None)) };
        let stored = self.decode(record).await?;
        let stored_value = stored.value.clone();
        let current = match &prior.recovery_key {
            Some(recovery_key) => self.find_unsettled(recovery_key, record, stored).await?,
            None => self.read_and_note_drift(stored).await?,
        };
        let Some(current) = current else {
            self.planner.plan.lock().dropped.push(self.addr.clone());
            return Ok(Refreshed::new(change, stored_value, None));
        };
        if prior.is_unsettled()
            && let Some(secret) = missing_secret(&self.schema.block, &current.value)
        {
            self.context.report([unsettled::secret_lost(secret)])?;
            change.reason = Some(Reason::Tainted);
        }
        change.moved_from = self.previous_address().cloned();
        Ok(Refreshed::new(change, stored_value, Some(current)))
    }

    /// Returns the address under which the backend still has the instance, if the instance has moved.
    fn previous_address(&self) -> Option<&InstanceAddr> {
        self.planner.prior.previous_addresses.get(&self.addr)
    }

    /// Reads a record as an object of the current schema, with its sensitive marks.
    pub(super) async fn decode(&self, record: &Record) -> WalkResult<Object> {
        let schema = self.schema;
        let configured = self.provider().ok();
        let answer =
            stored::decode(&self.context.provider_call(), &self.block.addr, schema, record, configured.as_deref())
                .await;
        let mut object = self.context.check_answer(answer)?;
        let shared_attributes = &self.planner.shared_attributes;
        object.value = shared_attributes.mark(schema.provider.name(), &schema.type_name, &schema.block, &object.value);
        Ok(object)
    }

    /// Returns the object as it is now, or `None` if it is gone. Where it cannot or need not be read, returns `stored`.
    pub(super) async fn read(&self, stored: &Object) -> WalkResult<Option<Object>> {
        if self.planner.options.skip_refresh || self.block.is_forgotten {
            return Ok(Some(stored.clone()));
        }
        let provider = self.provider()?;
        if !provider.is_known() {
            return Ok(Some(stored.clone()));
        }
        let answer = provider.read(&self.context.provider_call(), self.type_name(), stored).await;
        self.context.check_answer(answer)
    }

    /// Reads the object, and adds any difference from `stored` to the plan's drift.
    async fn read_and_note_drift(&self, stored: Object) -> WalkResult<Option<Object>> {
        let current = self.read(&stored).await?;
        let after = current.as_ref().map_or(&Value::NULL, |object| &object.value);
        if !after.same(&stored.value) {
            let drift = Drift {
                addr: self.addr.clone(),
                before: stored.value,
                after: after.clone(),
                schema: self.schema.clone(),
            };
            self.planner.plan.lock().drift.push(drift);
        }
        Ok(current)
    }

    /// Returns the object that an unsettled create made, or `None` if it made none. Only the object's name can tell, so
    /// this fails for any other kind of `recovery_key`.
    async fn find_unsettled(
        &self,
        recovery_key: &RecoveryKey,
        record: &Record,
        intended: Object,
    ) -> WalkResult<Option<Object>> {
        let provider = self.provider()?;
        // The commands in the hints need the address that the backend has.
        let stored_addr = self.previous_address().unwrap_or(&self.addr);
        if *recovery_key != RecoveryKey::Name || !provider.is_known() {
            return Err(self.context.fail(unsettled::needs_manual_check(stored_addr, recovery_key, record)));
        }
        let answer = provider.read(&self.context.provider_call(), self.type_name(), &intended).await;
        let Some(object) = self.context.check_answer(answer)? else { return Ok(None) };
        if let Some(argument) = differing_argument(&self.schema.block, &intended.value, &object.value) {
            return Err(self.context.fail(unsettled::object_differs(stored_addr, argument)));
        }
        self.context.report([unsettled::object_found()])?;
        Ok(Some(object))
    }
}
