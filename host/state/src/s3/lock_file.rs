//! The object `<key>.tflock`: Terraform's lock, with a lease added.

use std::time::{Duration, Instant, SystemTime};

use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bytes::Bytes;
use http::HeaderValue;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::bucket::{Bucket, Expect, Object, Put};
use crate::remote::{Moment, Response, UNLOCK};
use crate::{LockInfo, StateError};

/// How often a step starts again because the object changed under it.
const TRIES: usize = 4;

pub(super) struct LockFile {
    bucket: Bucket,
    key: String,
    /// The length of our own leases.
    pub(super) lease: Duration,
    /// The version of another's lock that was last seen, and since when.
    watched: Mutex<Option<(HeaderValue, Instant)>>,
}

/// The lock, newly won.
pub(super) struct Grant {
    pub(super) asked: Moment,
    pub(super) response: Response,
    /// Whether an earlier holder may still be running.
    pub(super) is_takeover: bool,
}

/// What only Bulkhead puts in a lock. Terraform passes over it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LeaseTerms {
    lease_millis: u64,
    /// New with each renewal, so that the object's version is too.
    heartbeat: String,
}

impl LockFile {
    pub(super) fn beside(key: &str, bucket: Bucket, lease: Duration) -> Self {
        Self { bucket, key: format!("{key}.tflock"), lease, watched: Mutex::default() }
    }

    pub(super) async fn take(&self, info: &LockInfo) -> Result<Grant, StateError> {
        let (mut expect, mut is_takeover, mut holder) = (Expect::Nothing, false, None);
        for _ in 0..TRIES {
            let asked = Moment::now();
            if let Put::Stored(stored) = self.bucket.put("lock", &self.key, self.body(info), &expect).await? {
                return Ok(Grant { asked, response: stored.response, is_takeover });
            }
            // This may be a lock of ours, so failing to look must lead to its withdrawal.
            let found = self.bucket.get("lock", &self.key).await.map_err(doubtful)?;
            holder = found.as_ref().and_then(holder_of);
            match found {
                None => expect = Expect::Nothing,
                Some(found) if is_of(&found, &info.id) => {
                    return Ok(Grant { asked, response: found.response, is_takeover });
                }
                Some(found) if self.has_expired(&found) => (expect, is_takeover) = (Expect::Version(found.etag), true),
                Some(_) => break,
            }
        }
        Err(StateError::Locked { location: self.bucket.api.location.clone(), holder: holder.map(Box::new) })
    }

    /// It looks first, since some servers take `If-Match` for a missing object and would revive a forced lock.
    pub(super) async fn renew(&self, action: &'static str, info: &LockInfo) -> Result<(), StateError> {
        let lost = |cause| StateError::LockLost { location: self.bucket.api.location.clone(), cause };
        let mut tries = 1..TRIES;
        loop {
            let Some(found) = self.bucket.get(action, &self.key).await? else {
                return Err(lost("it was forced, or it expired and another run has come and gone".into()));
            };
            if !is_of(&found, &info.id) {
                let holder = holder_of(&found).map_or("somebody else".into(), |holder| holder.to_string());
                return Err(lost(format!("it is now held by {holder}")));
            }
            match self.bucket.put(action, &self.key, self.body(info), &Expect::Version(found.etag)).await? {
                Put::Stored(_) => return Ok(()),
                Put::Conflict(error) => _ = tries.next().ok_or(error)?,
            }
        }
    }

    /// Deletes the lock if it has this id.
    pub(super) async fn remove(&self, id: &str) -> Result<Removal, StateError> {
        let (mut doubt, mut retries, mut changes) = (None, RetryPolicy::UNLOCK.start(), 0);
        while changes < TRIES {
            let found = match self.bucket.get(UNLOCK, &self.key).await? {
                Some(found) if is_of(&found, id) => found,
                _ if doubt.is_some() => return Ok(Removal::Done),
                Some(found) => return Ok(Removal::Other(holder_of(&found).map(Box::new))),
                None => return Ok(Removal::Absent),
            };
            match self.bucket.delete(UNLOCK, &self.key, Some(&found.etag)).await {
                Ok(true) => return Ok(Removal::Done),
                Ok(false) => changes += 1,
                Err(error @ StateError::Unanswered { .. }) => {
                    let Some(pause) = retries.next_pause(TransientFailure::UNANSWERED) else { return Err(error) };
                    doubt = Some(error);
                    tokio::time::sleep(pause).await;
                }
                Err(error) => return Err(error),
            }
        }
        let location = self.bucket.api.location.clone();
        Err(doubt.unwrap_or(StateError::Refused { action: UNLOCK, location, cause: "its lock keeps changing".into() }))
    }

    /// Whether a lock of Bulkhead's has gone a whole lease without renewal. Only one clock is ever
    /// compared with itself: the server's, or ours while we wait.
    fn has_expired(&self, lock: &Object) -> bool {
        let Ok(terms) = serde_json::from_slice::<LeaseTerms>(&lock.response.body) else { return false };
        let mut watched = self.watched.lock();
        watched.take_if(|(etag, _)| *etag != lock.etag);
        let (_, since) = watched.get_or_insert_with(|| (lock.etag.clone(), Instant::now()));
        since.elapsed().max(lock.least_age().unwrap_or_default()) >= Duration::from_millis(terms.lease_millis)
    }

    fn body(&self, info: &LockInfo) -> Bytes {
        #[derive(Serialize)]
        struct Body {
            #[serde(flatten)]
            info: LockInfo,
            #[serde(flatten)]
            terms: LeaseTerms,
        }
        let expires = Some(humantime::format_rfc3339_seconds(SystemTime::now() + self.lease).to_string());
        let terms =
            LeaseTerms { lease_millis: self.lease.as_millis() as u64, heartbeat: uuid::Uuid::new_v4().to_string() };
        serde_json::to_vec(&Body { info: LockInfo { expires, ..info.clone() }, terms }).expect("plain data").into()
    }
}

/// What came of ending a lock by its id.
pub(super) enum Removal {
    Done,
    Absent,
    /// Another lock is there, with what its holder says if that can be read.
    Other(Option<Box<LockInfo>>),
}

fn holder_of(lock: &Object) -> Option<LockInfo> {
    serde_json::from_slice(&lock.response.body).ok()
}

fn is_of(lock: &Object, id: &str) -> bool {
    holder_of(lock).is_some_and(|holder| holder.id == id)
}

fn doubtful(error: StateError) -> StateError {
    match error {
        StateError::Refused { action, location, cause } => StateError::Unanswered { action, location, cause },
        other => other,
    }
}
