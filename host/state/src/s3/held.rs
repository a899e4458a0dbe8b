//! The lock while it is ours, and the writes that it fences.

use std::sync::Arc;

use bytes::Bytes;
use md5::{Digest, Md5};
use tokio::sync::Mutex;

use super::bucket::{Expect, Object, Put};
use super::{Objects, stamp};
use crate::remote::{Lease, Segments, UNLOCK};
use crate::store::{Contents, Held, Pending};
use crate::{LockInfo, StateError};

/// How often a write starts again because the state changed under it.
const TRIES: usize = 3;

pub(super) struct Holding {
    objects: Arc<Objects>,
    info: LockInfo,
    lease: Lease,
    segments: Segments,
    state: Mutex<Known>,
}

/// What we take the state object to be.
struct Known {
    version: Expect,
    /// The digests of our writes that failed, and may have arrived or may yet.
    doubted: Vec<String>,
}

impl Holding {
    pub(super) async fn take(objects: Arc<Objects>, info: LockInfo) -> Result<Self, StateError> {
        let grant = objects.lock.take(&info).await?;
        let renewing = (objects.clone(), info.clone());
        let lease = Lease::keep(objects.location(), objects.lock.lease, grant.asked, move || {
            let (objects, info) = renewing.clone();
            Box::pin(async move { objects.lock.renew("renew the lock on", &info).await })
        });
        let state = Mutex::new(Known { version: Expect::Nothing, doubted: Vec::new() });
        let holding = Self { objects, info, lease, segments: Segments::new(&grant.response), state };
        let secured = async {
            if let Some(table) = &holding.objects.table {
                table.lock(&holding.info, &holding.lease).await?;
            }
            if grant.is_takeover { holding.fence().await } else { Ok(()) }
        };
        if let Err(error) = secured.await {
            // The first error says more, and a lock that stays behind expires.
            holding.release().await.ok();
            return Err(error);
        }
        Ok(holding)
    }

    /// Gives the state a new version, so that no write of the last holder's can still arrive.
    async fn fence(&self) -> Result<(), StateError> {
        let mut tries = 1..TRIES;
        loop {
            let Some(found) = self.objects.get_state().await? else { return Ok(()) };
            // A damaged state is left as it is, for `read` to report.
            let Some(stamped) = stamp::renewed(&found.response.body) else { return Ok(()) };
            if self.missed_digest(Some(&found)).await?.is_some() {
                return Ok(());
            }
            match self.put(stamped.clone(), &Expect::Version(found.etag)).await? {
                Put::Stored(_) => return self.publish_digest(&stamped).await,
                Put::Conflict(error) => _ = tries.next().ok_or(error)?,
            }
        }
    }

    async fn load(&self) -> Result<Contents, StateError> {
        let journal = self.segments.read(&self.objects.journal).await;
        let found = self.objects.get_state().await?;
        // Noted before any damage is reported, since a forced push then overwrites it.
        self.state.lock().await.version = version(found.as_ref());
        let journal = journal?;
        if let Some(digest) = self.missed_digest(found.as_ref()).await? {
            let what = if found.is_some() { "it does not have" } else { "it is missing, and should have" };
            return Err(self.objects.damaged(format!("{what} the MD5 digest that is in the DynamoDB table, {digest}")));
        }
        self.objects.contents(found, journal)
    }

    async fn save(&self, state: Bytes) -> Result<(), StateError> {
        let mut known = self.state.lock().await;
        // A forced lock leaves the state's version as it was, so only the lock itself can tell.
        match self.lease.renew().await {
            // Renewals are given up early, and one that hangs or is throttled is no reason to fail a save.
            Err(StateError::Unanswered { .. }) => self.lease.renew_patiently().await?,
            renewed => renewed?,
        }
        known.doubted.push(md5(&state));
        let mut tries = 1..TRIES;
        known.version = loop {
            let error = match self.put(state.clone(), &known.version).await {
                Ok(Put::Stored(stored)) => break Expect::Version(stored.etag),
                Ok(Put::Conflict(error)) | Err(error @ StateError::Unanswered { .. }) => error,
                Err(error) => return Err(error),
            };
            let Ok(found) = self.objects.get_state().await else { return Err(error) };
            match found {
                Some(found) if found.response.body == state => break Expect::Version(found.etag),
                found if version(found.as_ref()) == known.version => return Err(error),
                Some(found) if known.doubted.contains(&md5(&found.response.body)) => {
                    known.version = Expect::Version(found.etag);
                }
                _ => return Err(self.lease.lose("somebody else has changed the state")),
            }
            tries.next().ok_or(error)?;
        };
        known.doubted.clear();
        self.publish_digest(&state).await
    }

    /// The digest goes first: other tools accept a state with none, but not with a stale one, as a crash would leave.
    async fn put(&self, state: Bytes, expect: &Expect) -> Result<Put, StateError> {
        if let Some(table) = &self.objects.table {
            table.set_digest(None).await?;
        }
        self.lease.ensure().await?;
        self.objects.bucket.put("write", &self.objects.key, state, expect).await
    }

    async fn publish_digest(&self, stored: &[u8]) -> Result<(), StateError> {
        let Some(table) = &self.objects.table else { return Ok(()) };
        self.lease.ensure().await?;
        table.set_digest(Some(md5(stored))).await
    }

    /// The table's digest, if there is one and the state does not match it.
    async fn missed_digest(&self, state: Option<&Object>) -> Result<Option<String>, StateError> {
        let Some(table) = &self.objects.table else { return Ok(None) };
        Ok(table.digest().await?.filter(|digest| state.is_none_or(|state| *digest != md5(&state.response.body))))
    }

    async fn give_up(&self) -> Result<(), StateError> {
        let item = match &self.objects.table {
            Some(table) => table.unlock(&self.info.id).await.map(drop),
            None => Ok(()),
        };
        let is_in_doubt = self.lease.check().is_err();
        self.lease.stop().await;
        // Not every server makes a delete conditional, so nobody may be free to take the lock over meanwhile.
        if is_in_doubt {
            match self.objects.lock.renew(UNLOCK, &self.info).await {
                Err(StateError::LockLost { .. }) => return item,
                renewed => renewed?,
            }
        }
        self.objects.lock.remove(&self.info.id).await.and(item)
    }
}

impl Held for Holding {
    fn check(&self) -> Result<(), StateError> {
        self.lease.check()
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(self.load())
    }

    fn write(&self, state: Bytes) -> Pending<'_, ()> {
        Box::pin(self.save(state))
    }

    fn append(&self, line: Bytes) -> Pending<'_, ()> {
        Box::pin(self.segments.append(&self.objects.journal, &self.lease, line))
    }

    fn trim(&self, last: Option<Bytes>) -> Pending<'_, ()> {
        Box::pin(self.segments.trim(&self.objects.journal, &self.lease, last.is_some()))
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(self.give_up())
    }
}

fn version(state: Option<&Object>) -> Expect {
    state.map_or(Expect::Nothing, |state| Expect::Version(state.etag.clone()))
}

fn md5(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}
