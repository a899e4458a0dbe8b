//! The held lock of the `s3` backend, and the writes of the state that are made under it.
//!
//! S3 does not tie a write to a lock. Instead, each write is conditional on the state's ETag, and a run that takes over
//! an expired lock first changes that ETag. This *fences* the previous holder: its delayed writes fail.

use std::sync::Arc;

use bytes::Bytes;
use md5::{Digest, Md5};
use tokio::sync::Mutex;

use super::bucket::{Object, Precondition, PutOutcome};
use super::{StateObjects, padding};
use crate::lease::{Lease, Timestamp};
use crate::remote::{JournalWriter, UNLOCK_ACTION};
use crate::store::{HeldLock, StoreContents, StoreFuture};
use crate::{LockInfo, StateError};

/// The number of attempts to write a state that keeps changing between the read and the write.
const MAX_WRITE_ATTEMPTS: usize = 3;

pub(super) struct S3Lock {
    objects: Arc<StateObjects>,
    info: LockInfo,
    lease: Lease,
    journal_writer: JournalWriter,
    expected_state: Mutex<ExpectedState>,
}

/// The versions of the state object that this run expects to find.
struct ExpectedState {
    /// The condition for the next write: the version that this run last read or wrote.
    precondition: Precondition,
    /// The MD5 digests of this run's writes that are not known to have succeeded. Each may have arrived, or may still.
    unconfirmed_digests: Vec<String>,
}

impl S3Lock {
    /// Takes the lock, or fails with [`StateError::Locked`].
    pub(super) async fn acquire(objects: Arc<StateObjects>, info: LockInfo) -> Result<Self, StateError> {
        let acquired = objects.lock_file.acquire(&info).await?;
        let lease = start_lease(objects.clone(), info.clone(), acquired.requested_at);
        let expected_state = ExpectedState { precondition: Precondition::IfAbsent, unconfirmed_digests: Vec::new() };
        let lock = Self {
            objects,
            info,
            lease,
            journal_writer: JournalWriter::new(&acquired.response),
            expected_state: Mutex::new(expected_state),
        };
        if let Err(error) = lock.exclude_other_writers(acquired.is_takeover).await {
            // A failure to release is ignored. The first error says more, and a lock that stays behind expires.
            lock.release().await.ok();
            return Err(error);
        }
        Ok(lock)
    }

    /// Keeps out the writers that the lock file does not: tools that lock only in DynamoDB, and a previous holder.
    async fn exclude_other_writers(&self, is_takeover: bool) -> Result<(), StateError> {
        if let Some(table) = &self.objects.dynamodb_table {
            table.lock(&self.info, &self.lease).await?;
        }
        if is_takeover {
            self.fence_previous_holder().await?;
        }
        Ok(())
    }

    /// Gives the state a new ETag, so that no delayed write by the previous holder can succeed.
    async fn fence_previous_holder(&self) -> Result<(), StateError> {
        let mut attempt = 1;
        loop {
            let Some(object) = self.objects.get_state().await? else { return Ok(()) };
            // A damaged state is left as it is, for `read` to report.
            let Some(padded) = padding::with_new_padding(object.body()) else { return Ok(()) };
            if self.mismatched_digest(Some(&object)).await?.is_some() {
                return Ok(());
            }
            match self.put_state(padded.clone(), &Precondition::IfMatch(object.etag)).await? {
                PutOutcome::Stored(_) => return self.publish_digest(&padded).await,
                PutOutcome::Conflict(error) if attempt == MAX_WRITE_ATTEMPTS => return Err(error),
                PutOutcome::Conflict(_) => attempt += 1,
            }
        }
    }

    async fn read_contents(&self) -> Result<StoreContents, StateError> {
        let journal_result = self.journal_writer.read(&self.objects.journal).await;
        let object = self.objects.get_state().await?;
        // The version is recorded before any damage is reported, since `state push -force` then overwrites it.
        self.expected_state.lock().await.precondition = Precondition::unchanged(object.as_ref());
        let journal = journal_result?;
        if let Some(digest) = self.mismatched_digest(object.as_ref()).await? {
            let mismatch = if object.is_some() { "it does not have" } else { "it is missing, and should have" };
            let problem = format!("{mismatch} the MD5 digest that is in the DynamoDB table, {digest}");
            return Err(self.objects.damaged_error(problem));
        }
        self.objects.contents(object, journal)
    }

    async fn write_state(&self, state: Bytes) -> Result<(), StateError> {
        let mut expected = self.expected_state.lock().await;
        // `force-unlock` leaves the state's ETag as it is, so only a renewal can find out that the lock has been ended.
        match self.lease.renew().await {
            // A renewal has a short timeout. A renewal that hangs or is throttled is no reason to fail a write.
            Err(StateError::Unanswered { .. }) => self.lease.renew_with_long_timeout().await?,
            result => result?,
        }
        expected.unconfirmed_digests.push(md5_hex(&state));
        let stored = self.put_state_with_retries(&state, &mut expected).await?;
        expected.precondition = Precondition::IfMatch(stored.etag);
        expected.unconfirmed_digests.clear();
        self.publish_digest(&state).await
    }

    /// Writes `state`, and returns the stored object. After a conflict or a lost response, it reads the object back to
    /// find out whose write is there.
    async fn put_state_with_retries(&self, state: &Bytes, expected: &mut ExpectedState) -> Result<Object, StateError> {
        let mut attempt = 1;
        loop {
            let error = match self.put_state(state.clone(), &expected.precondition).await {
                Ok(PutOutcome::Stored(object)) => return Ok(object),
                Ok(PutOutcome::Conflict(error)) | Err(error @ StateError::Unanswered { .. }) => error,
                Err(error) => return Err(error),
            };
            let Ok(current) = self.objects.get_state().await else { return Err(error) };
            let is_unchanged = Precondition::unchanged(current.as_ref()) == expected.precondition;
            match current {
                // The write has arrived after all.
                Some(object) if object.body() == state => return Ok(object),
                _ if is_unchanged => return Err(error),
                // An earlier write by this run has arrived late, so the next attempt replaces that.
                Some(object) if expected.unconfirmed_digests.contains(&md5_hex(object.body())) => {
                    expected.precondition = Precondition::IfMatch(object.etag);
                }
                _ => return Err(self.lease.mark_lost("somebody else has changed the state")),
            }
            if attempt == MAX_WRITE_ATTEMPTS {
                return Err(error);
            }
            attempt += 1;
        }
    }

    /// Sends one write of the state.
    ///
    /// The digest in DynamoDB is removed first. Other tools accept a state with no digest, but not a state with the
    /// stale digest that a crash would otherwise leave.
    async fn put_state(&self, state: Bytes, precondition: &Precondition) -> Result<PutOutcome, StateError> {
        if let Some(table) = &self.objects.dynamodb_table {
            table.delete_digest().await?;
        }
        self.lease.ensure_held().await?;
        self.objects.bucket.put("write", &self.objects.key, state, precondition).await
    }

    /// Stores the digest of `state` in the DynamoDB table, if there is one.
    async fn publish_digest(&self, state: &[u8]) -> Result<(), StateError> {
        let Some(table) = &self.objects.dynamodb_table else { return Ok(()) };
        self.lease.ensure_held().await?;
        table.put_digest(&md5_hex(state)).await
    }

    /// Returns the digest in the DynamoDB table, if there is one and the state object does not match it.
    async fn mismatched_digest(&self, object: Option<&Object>) -> Result<Option<String>, StateError> {
        let Some(table) = &self.objects.dynamodb_table else { return Ok(None) };
        let Some(digest) = table.get_digest().await? else { return Ok(None) };
        match object {
            Some(object) if md5_hex(object.body()) == digest => Ok(None),
            _ => Ok(Some(digest)),
        }
    }

    async fn unlock(&self) -> Result<(), StateError> {
        // The lock file is removed even if the table fails.
        let table_result = match &self.objects.dynamodb_table {
            Some(table) => table.unlock(&self.info.id).await.map(drop),
            None => Ok(()),
        };
        let may_have_expired = self.lease.check().is_err();
        self.lease.stop_renewing().await;
        // Some servers ignore the condition on a delete. So the lease is renewed first, which keeps other runs from
        // taking the lock over just before the delete.
        if may_have_expired {
            match self.objects.lock_file.renew(UNLOCK_ACTION, &self.info).await {
                Err(StateError::LockLost { .. }) => return table_result,
                result => result?,
            }
        }
        self.objects.lock_file.remove(&self.info.id).await?;
        table_result
    }
}

/// Starts to renew the lock file that has `info` in it.
fn start_lease(objects: Arc<StateObjects>, info: LockInfo, requested_at: Timestamp) -> Lease {
    let location = objects.location();
    let duration = objects.lock_file.lease_duration;
    Lease::start(location, duration, requested_at, move || {
        let objects = objects.clone();
        let info = info.clone();
        Box::pin(async move { objects.lock_file.renew("renew the lock on", &info).await })
    })
}

impl HeldLock for S3Lock {
    fn check(&self) -> Result<(), StateError> {
        self.lease.check()
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(self.read_contents())
    }

    fn write(&self, state: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(self.write_state(state))
    }

    fn append_to_journal(&self, line: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(self.journal_writer.append(&self.objects.journal, &self.lease, line))
    }

    fn trim_journal(&self, line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        Box::pin(self.journal_writer.trim(&self.objects.journal, &self.lease, line_to_keep.is_some()))
    }

    fn delete_workspace(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let StateObjects { bucket, key, dynamodb_table, .. } = &*self.objects;
            self.lease.renew().await?;
            // A digest with no state would count as damage, so it goes first.
            if let Some(table) = dynamodb_table {
                table.delete_digest().await?;
            }
            bucket.delete("delete", key, None).await?;
            bucket.delete("delete the report beside", &self.objects.report_key(), None).await.ok();
            Ok(())
        })
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        Box::pin(self.unlock())
    }
}

fn md5_hex(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}
