//! The object `<key>.tflock`, which is Terraform's lock file.
//!
//! Bulkhead adds a lease to it: the holder keeps rewriting the file, and another Bulkhead may take over a file that has
//! not been rewritten for the lease's whole duration.

use std::time::{Duration, Instant, SystemTime};

use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bytes::Bytes;
use http::HeaderValue;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::bucket::{Bucket, DeleteOutcome, Object, Precondition, PutOutcome};
use crate::lease::Timestamp;
use crate::lock_info::format_timestamp;
use crate::remote::{Response, UNLOCK_ACTION};
use crate::{LockInfo, StateError};

/// The number of attempts at an operation when the lock file keeps changing between the read and the write.
const MAX_ATTEMPTS: usize = 4;

pub(super) struct LockFile {
    bucket: Bucket,
    key: String,
    /// The duration of the leases that this process takes.
    pub(super) lease_duration: Duration,
    /// The version of another run's lock file that was seen last.
    last_seen: Mutex<Option<SeenVersion>>,
}

struct SeenVersion {
    etag: HeaderValue,
    first_seen_at: Instant,
}

/// A lock file that this process has just taken.
pub(super) struct AcquiredLock {
    /// A time just before the successful request was sent, from which the lease is counted.
    pub(super) requested_at: Timestamp,
    /// The response that showed the lock to be taken.
    pub(super) response: Response,
    /// Whether the lock replaced an expired one, whose holder may still be running.
    pub(super) is_takeover: bool,
}

/// The result of ending a lock by its ID.
pub(super) enum UnlockOutcome {
    Removed,
    NotLocked,
    /// A lock with another ID is there. The value is its lock info, if that can be read.
    OtherLock(Option<Box<LockInfo>>),
}

/// The content of a lock file that Bulkhead writes.
#[derive(Serialize)]
struct LockFileJson {
    #[serde(flatten)]
    info: LockInfo,
    #[serde(flatten)]
    lease: LeaseFields,
}

/// The fields that only Bulkhead puts in a lock file. Terraform ignores them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LeaseFields {
    lease_millis: u64,
    /// A random value that is new with each renewal, so that the object's ETag is new too.
    heartbeat: String,
}

impl LockFile {
    pub(super) fn new(state_key: &str, bucket: Bucket, lease_duration: Duration) -> Self {
        Self { bucket, key: format!("{state_key}.tflock"), lease_duration, last_seen: Mutex::default() }
    }

    /// Creates the lock file or takes over an expired one, or else fails with [`StateError::Locked`].
    pub(super) async fn acquire(&self, info: &LockInfo) -> Result<AcquiredLock, StateError> {
        let mut precondition = Precondition::IfAbsent;
        let mut is_takeover = false;
        let mut holder = None;
        for _ in 0..MAX_ATTEMPTS {
            let requested_at = Timestamp::now();
            let outcome = self.bucket.put("lock", &self.key, self.new_content(info), &precondition).await?;
            if let PutOutcome::Stored(stored) = outcome {
                return Ok(AcquiredLock { requested_at, response: stored.response, is_takeover });
            }
            // Our own earlier attempt may have created the file, so we may hold the lock. A failed read therefore gives
            // `Unanswered`, which makes the caller release any lock that has our ID.
            let existing = self.bucket.get("lock", &self.key).await.map_err(refused_to_unanswered)?;
            holder = existing.as_ref().and_then(parse_holder);
            match existing {
                None => precondition = Precondition::IfAbsent,
                Some(existing) if has_lock_id(&existing, &info.id) => {
                    return Ok(AcquiredLock { requested_at, response: existing.response, is_takeover });
                }
                Some(existing) if self.has_expired(&existing) => {
                    precondition = Precondition::IfMatch(existing.etag);
                    is_takeover = true;
                }
                Some(_) => break,
            }
        }
        Err(StateError::Locked { location: self.bucket.location(), holder: holder.map(Box::new) })
    }

    /// Rewrites the lock file, or fails with [`StateError::LockLost`] if it does not have the ID in `info`.
    ///
    /// The file is read first, because some servers accept `If-Match` for a missing object. A write alone would bring
    /// back a lock that `force-unlock` has ended.
    pub(super) async fn renew(&self, action: &'static str, info: &LockInfo) -> Result<(), StateError> {
        let lost = |cause| StateError::LockLost { location: self.bucket.location(), cause };
        let mut attempt = 1;
        loop {
            let Some(existing) = self.bucket.get(action, &self.key).await? else {
                return Err(lost("it was force-unlocked, or it expired and another run took and released it".into()));
            };
            match parse_holder(&existing) {
                Some(holder) if holder.id == info.id => {}
                Some(holder) => return Err(lost(format!("it is now held by {holder}"))),
                None => return Err(lost("it is now held by somebody else".into())),
            }
            let precondition = Precondition::IfMatch(existing.etag);
            match self.bucket.put(action, &self.key, self.new_content(info), &precondition).await? {
                PutOutcome::Stored(_) => return Ok(()),
                PutOutcome::Conflict(error) if attempt == MAX_ATTEMPTS => return Err(error),
                PutOutcome::Conflict(_) => attempt += 1,
            }
        }
    }

    /// Deletes the lock file if it has this ID.
    pub(super) async fn remove(&self, id: &str) -> Result<UnlockOutcome, StateError> {
        let mut retries = RetryPolicy::UNLOCK.start();
        let mut unanswered_delete = None;
        let mut conflicts = 0;
        while conflicts < MAX_ATTEMPTS {
            let existing = match self.bucket.get(UNLOCK_ACTION, &self.key).await? {
                Some(existing) if has_lock_id(&existing, id) => existing,
                // The lock was there before the delete whose response was lost, so that delete has worked.
                _ if unanswered_delete.is_some() => return Ok(UnlockOutcome::Removed),
                Some(existing) => return Ok(UnlockOutcome::OtherLock(parse_holder(&existing).map(Box::new))),
                None => return Ok(UnlockOutcome::NotLocked),
            };
            match self.bucket.delete(UNLOCK_ACTION, &self.key, Some(&existing.etag)).await {
                Ok(DeleteOutcome::Deleted) => return Ok(UnlockOutcome::Removed),
                Ok(DeleteOutcome::Conflict) => conflicts += 1,
                Err(error @ StateError::Unanswered { .. }) => {
                    let Some(pause) = retries.next_pause(TransientFailure::UNANSWERED) else { return Err(error) };
                    unanswered_delete = Some(error);
                    tokio::time::sleep(pause).await;
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(error) = unanswered_delete {
            return Err(error);
        }
        let cause = "its lock keeps changing".into();
        Err(StateError::Refused { action: UNLOCK_ACTION, location: self.bucket.location(), cause })
    }

    /// Returns whether `lock` was written by Bulkhead, and has gone a whole lease without a renewal.
    ///
    /// A clock is only ever compared with itself: the server's, or this machine's while it waits for the lock.
    fn has_expired(&self, lock: &Object) -> bool {
        let Ok(lease) = serde_json::from_slice::<LeaseFields>(lock.body()) else { return false };
        let age_by_our_clock = self.time_seen_unchanged(&lock.etag);
        let age_by_server_clock = lock.min_age().unwrap_or_default();
        age_by_our_clock.max(age_by_server_clock) >= Duration::from_millis(lease.lease_millis)
    }

    /// Records that the lock file has this `etag`, and returns for how long this process has seen it with that ETag.
    fn time_seen_unchanged(&self, etag: &HeaderValue) -> Duration {
        let mut last_seen = self.last_seen.lock();
        if let Some(seen) = &*last_seen
            && seen.etag == etag
        {
            return seen.first_seen_at.elapsed();
        }
        *last_seen = Some(SeenVersion { etag: etag.clone(), first_seen_at: Instant::now() });
        Duration::ZERO
    }

    /// Returns the content of a lock file for `info`, with a lease that starts at this moment.
    fn new_content(&self, info: &LockInfo) -> Bytes {
        let expires = format_timestamp(SystemTime::now() + self.lease_duration);
        let content = LockFileJson {
            info: LockInfo { expires: Some(expires), ..info.clone() },
            lease: LeaseFields {
                lease_millis: self.lease_duration.as_millis() as u64,
                heartbeat: uuid::Uuid::new_v4().to_string(),
            },
        };
        serde_json::to_vec(&content).expect("a lock file is only strings and a number").into()
    }
}

fn parse_holder(lock: &Object) -> Option<LockInfo> {
    serde_json::from_slice(lock.body()).ok()
}

fn has_lock_id(lock: &Object, id: &str) -> bool {
    parse_holder(lock).is_some_and(|holder| holder.id == id)
}

fn refused_to_unanswered(error: StateError) -> StateError {
    match error {
        StateError::Refused { action, location, cause } => StateError::Unanswered { action, location, cause },
        other => other,
    }
}
