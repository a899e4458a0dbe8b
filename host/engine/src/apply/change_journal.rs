//! Puts one create, update or delete on record: its intention, its checkpoints and its outcome.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::Str;
use bulkhead_model::check::missing_secret;
use bulkhead_provider::{Journal, Object, Stage};
use bulkhead_state::{Entry, RecoveryKey, Unsettled};
use futures::future::BoxFuture;

use super::instance::Shared;
use super::state_writer::StateWriter;
use crate::{Change, OperationKind, stored};

pub(super) struct ChangeJournal {
    shared: Arc<Shared>,
    index: usize,
    work: OperationKind,
    /// For a create: its idempotency token, and the object that is planned.
    create: Option<(String, Object)>,
    /// For a create that repeats one of unknown outcome: what was on record about that.
    repeats: Option<Unsettled>,
    /// For a delete: the name of the object, if it is not the current one.
    deposed: Option<Str>,
    has_entry: AtomicBool,
}

impl ChangeJournal {
    pub(super) fn new(shared: &Arc<Shared>, index: usize, work: OperationKind) -> Self {
        let (create, repeats, deposed, has_entry) = Default::default();
        Self { shared: shared.clone(), index, work, create, repeats, deposed, has_entry }
    }

    /// The same, for the delete of an object that may have been set aside.
    pub(super) fn deleting(self, deposed: Option<Str>) -> Self {
        Self { deposed, ..self }
    }

    /// The same, for the create of `planned`.
    pub(super) fn creating(self, planned: &Object) -> Self {
        let Change { addr, token, .. } = self.change();
        let token = token.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let repeats = self
            .state_writer()
            .with_state(|state| state.resource(&addr.module, &addr.resource)?.unsettled.get(&addr.key).cloned());
        Self { create: Some((token, planned.clone())), repeats, ..self }
    }

    pub(super) fn token(&self) -> Option<&String> {
        self.create.as_ref().map(|(token, _)| token)
    }

    fn change(&self) -> &Change {
        &self.shared.applier.plan.changes[self.index]
    }

    fn state_writer(&self) -> &StateWriter {
        &self.shared.applier.state_writer
    }

    pub(super) async fn commit(&self, entry: Entry) -> Result<(), String> {
        self.has_entry.store(true, Relaxed);
        self.state_writer().commit(vec![entry]).await
    }

    /// The entry for an object that exists.
    pub(super) fn object(&self, object: &Object, complete: bool) -> Entry {
        let Change { addr, schema, .. } = self.change();
        // How far the delete of an object that was set aside has got must not pass for news of the current one.
        if self.deposed.is_some() {
            return Entry::Changing(addr.clone());
        }
        let earlier = self.state_writer().with_state(|state| state.get(addr).cloned());
        let mut record = stored::encode(earlier.as_ref(), schema, object);
        if self.work == OperationKind::Create {
            // The answer to a repeated create may lack a secret that only the first one had.
            let lacks_secret = self.repeats.is_some() && missing_secret(&schema.block, &object.value).is_some();
            record.tainted = !complete || lacks_secret;
        }
        // An update that failed part of the way may still use what the object used before.
        if self.work == OperationKind::Create || (self.work == OperationKind::Update && complete) {
            record.dependencies = self.shared.dependencies.clone();
            record.create_before_destroy = self.change().create_before_destroy;
        }
        Entry::Object(addr.clone(), self.change().provider.clone(), Arc::new(record))
    }

    /// The entry for a delete that is done, or a create that made nothing, if that is news.
    pub(super) fn nothing(&self) -> Option<Entry> {
        let addr = self.change().addr.clone();
        let entry = match &self.repeats {
            // That this attempt failed says nothing of the first.
            Some(first) => Entry::Unsettled(addr, self.change().provider.clone(), first.clone()),
            None => self
                .deposed
                .clone()
                .map_or_else(|| Entry::Gone(addr.clone()), |name| Entry::Disposed(addr.clone(), name)),
        };
        Some(entry).filter(|_| self.work == OperationKind::Delete || self.has_entry.load(Relaxed))
    }

    fn unsettled(&self, clue: RecoveryKey, object: &Object) -> Entry {
        let Change { addr, schema, .. } = self.change();
        let object = Object::new(object.value.unknown_as_null(), object.private.clone());
        let mut record = stored::encode(None, schema, &object);
        record.dependencies = self.shared.dependencies.clone();
        Entry::Unsettled(addr.clone(), self.change().provider.clone(), Unsettled { clue, record: Arc::new(record) })
    }
}

impl Journal for ChangeJournal {
    fn record<'a>(&'a self, stage: Stage, object: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.commit(match (stage, self.work) {
            (Stage::Intended, OperationKind::Create) => self.unsettled(RecoveryKey::Name, object),
            (Stage::Intended, _) => Entry::Changing(self.change().addr.clone()),
            _ => self.object(object, stage == Stage::Complete),
        }))
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            self.state_writer().check()?;
            let intention = match &self.create {
                _ if self.has_entry.load(Relaxed) => return Ok(()),
                Some(_) if self.change().schema.announces_create => return Ok(()),
                Some((token, planned)) => self.unsettled(RecoveryKey::Token(token.clone()), planned),
                None => Entry::Changing(self.change().addr.clone()),
            };
            self.commit(intention).await?;
            self.state_writer().check()
        })
    }
}
