//! Writes the journal entries of one create, update or delete.
//!
//! An operation has up to three kinds of entry. Its *intention* is written before the provider changes anything. Its
//! *checkpoints* are what the provider reports along the way. Its *outcome* is written when the provider returns.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::Str;
use bulkhead_model::check::missing_secret;
use bulkhead_provider::{Journal, Object, Stage};
use bulkhead_state::{Entry, RecoveryKey, Unsettled};
use futures::future::BoxFuture;

use super::instance::BlockApplier;
use super::state_writer::StateWriter;
use crate::{Change, OperationKind, stored};

/// The journal, as one operation on one instance sees it.
pub(super) struct ChangeJournal {
    block_applier: Arc<BlockApplier>,
    /// The index of the change in the plan.
    index: usize,
    operation: OperationKind,
    /// This is set for a create that is sent to the provider.
    create: Option<PlannedCreate>,
    /// For a delete, the deposed key of the object, if it is not the instance's current one.
    deposed_key: Option<Str>,
    /// Whether the operation has committed any entry.
    has_entry: AtomicBool,
}

/// What the journal needs to know about a create.
struct PlannedCreate {
    idempotency_token: String,
    object: Object,
    /// What the state has about an earlier create of unknown outcome, if this one repeats it.
    earlier_attempt: Option<Unsettled>,
}

impl ChangeJournal {
    pub(super) fn new(block_applier: &Arc<BlockApplier>, index: usize, operation: OperationKind) -> Self {
        Self {
            block_applier: block_applier.clone(),
            index,
            operation,
            create: None,
            deposed_key: None,
            has_entry: AtomicBool::new(false),
        }
    }

    /// Returns the journal for deleting the deposed object with `deposed_key`, or the current object if there is no
    /// key.
    pub(super) fn for_delete(block_applier: &Arc<BlockApplier>, index: usize, deposed_key: Option<Str>) -> Self {
        Self { deposed_key, ..Self::new(block_applier, index, OperationKind::Delete) }
    }

    /// Returns the journal for the create of the `planned` object, which is sent with `idempotency_token`.
    pub(super) fn for_create(
        block_applier: &Arc<BlockApplier>,
        index: usize,
        planned: &Object,
        idempotency_token: String,
    ) -> Self {
        let journal = Self::new(block_applier, index, OperationKind::Create);
        let addr = &journal.change().addr;
        let earlier_attempt = journal.state_writer().with_state(|state| {
            let resource = state.resource(&addr.module, &addr.resource)?;
            resource.unsettled.get(&addr.key).cloned()
        });
        let create = PlannedCreate { idempotency_token, object: planned.clone(), earlier_attempt };
        Self { create: Some(create), ..journal }
    }

    pub(super) fn operation(&self) -> OperationKind {
        self.operation
    }

    fn change(&self) -> &Change {
        &self.block_applier.applier.plan.changes[self.index]
    }

    fn state_writer(&self) -> &StateWriter {
        &self.block_applier.applier.state_writer
    }

    fn earlier_attempt(&self) -> Option<&Unsettled> {
        self.create.as_ref()?.earlier_attempt.as_ref()
    }

    /// Applies `entry` to the state, and waits until it is durable.
    pub(super) async fn commit(&self, entry: Entry) -> Result<(), String> {
        self.has_entry.store(true, Relaxed);
        self.state_writer().commit(vec![entry]).await
    }

    /// Returns the entry for an `object` that exists. `is_complete` is false if the operation got only part of the way.
    pub(super) fn object_entry(&self, object: &Object, is_complete: bool) -> Entry {
        let change = self.change();
        // The progress of deleting a deposed object must not overwrite the record of the current object.
        if self.deposed_key.is_some() {
            return Entry::Changing(change.addr.clone());
        }
        let previous = self.state_writer().with_state(|state| state.get(&change.addr).cloned());
        let mut record = stored::encode(previous.as_ref(), &change.schema, object);
        if self.operation == OperationKind::Create {
            // The answer to a repeated create may lack a secret that only the first answer had.
            let lacks_secret =
                self.earlier_attempt().is_some() && missing_secret(&change.schema.block, &object.value).is_some();
            record.tainted = !is_complete || lacks_secret;
        }
        // After an update that failed part of the way, the object may still use its old dependencies.
        if self.operation == OperationKind::Create || (self.operation == OperationKind::Update && is_complete) {
            record.dependencies = self.block_applier.dependencies.clone();
            record.create_before_destroy = change.create_before_destroy;
        }
        Entry::Object(change.addr.clone(), change.provider.clone(), Arc::new(record))
    }

    /// Returns the entry for a delete that is done, or for a create that made nothing. Any operation other than a
    /// delete needs one only if it has an earlier entry to take back.
    pub(super) fn no_object_entry(&self) -> Option<Entry> {
        if self.operation != OperationKind::Delete && !self.has_entry.load(Relaxed) {
            return None;
        }
        let change = self.change();
        let addr = change.addr.clone();
        // This attempt created nothing, but the earlier attempt may still have created an object.
        if let Some(earlier_attempt) = self.earlier_attempt() {
            return Some(Entry::Unsettled(addr, change.provider.clone(), earlier_attempt.clone()));
        }
        match &self.deposed_key {
            Some(deposed_key) => Some(Entry::Disposed(addr, deposed_key.clone())),
            None => Some(Entry::Gone(addr)),
        }
    }

    /// Returns the entry for a create that is about to be sent. If its outcome is never recorded, the next run uses
    /// `recovery_key` to find out whether `object` exists.
    fn unsettled_entry(&self, recovery_key: RecoveryKey, object: &Object) -> Entry {
        let change = self.change();
        let object = Object::new(object.value.unknown_as_null(), object.private.clone());
        let mut record = stored::encode(None, &change.schema, &object);
        record.dependencies = self.block_applier.dependencies.clone();
        let unsettled = Unsettled { recovery_key, record: Arc::new(record) };
        Entry::Unsettled(change.addr.clone(), change.provider.clone(), unsettled)
    }

    /// Returns the intention to write before the provider changes something, unless none is needed.
    fn intention_entry(&self) -> Option<Entry> {
        if self.has_entry.load(Relaxed) {
            return None;
        }
        match &self.create {
            // A provider that announces its creates states its intention itself, with a checkpoint.
            Some(_) if self.change().schema.announces_create => None,
            Some(create) => {
                let recovery_key = RecoveryKey::Token(create.idempotency_token.clone());
                Some(self.unsettled_entry(recovery_key, &create.object))
            }
            None => Some(Entry::Changing(self.change().addr.clone())),
        }
    }
}

impl Journal for ChangeJournal {
    fn record<'a>(&'a self, stage: Stage, object: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        let entry = match (stage, self.operation) {
            (Stage::Intended, OperationKind::Create) => self.unsettled_entry(RecoveryKey::Name, object),
            (Stage::Intended, _) => Entry::Changing(self.change().addr.clone()),
            _ => self.object_entry(object, stage == Stage::Complete),
        };
        Box::pin(self.commit(entry))
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            self.state_writer().check_can_record()?;
            let Some(intention) = self.intention_entry() else { return Ok(()) };
            self.commit(intention).await?;
            // The lock may have been lost while the commit was waiting.
            self.state_writer().check_can_record()
        })
    }
}
