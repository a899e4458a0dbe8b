//! The state's blob: its lease, and the note in its metadata that says whose that is.
//!
//! As in Terraform, the lease's id is the lock's.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};

use super::container::{Call, Container, code};
use crate::remote::{Response, UNLOCK};
use crate::{LockInfo, StateError};

const NOTE: &str = "x-ms-meta-terraformlockid";
const LEASE_ID: &str = "x-ms-lease-id";
const JSON: &str = "application/json";
const LONGEST_LEASE: Duration = Duration::from_secs(60);
/// Starts the id that stands in for a lease whose holder left no note.
const UNSIGNED: &str = "lease-";

#[derive(Clone)]
pub(super) struct Blob {
    pub(super) container: Arc<Container>,
    pub(super) name: String,
}

impl Blob {
    /// Its content, or nothing if it is not there. With a `lease`, only while that holds.
    pub(super) async fn read(&self, lease: Option<&str>) -> Result<Bytes, StateError> {
        let call = self.call("read", Method::GET);
        match lease {
            Some(id) => Ok(self.under("read", id, call).await?.body),
            None => Ok(self.container.found("read", call.send().await?)?.map(|found| found.body).unwrap_or_default()),
        }
    }

    /// Replaces its content and keeps its metadata, after taking a `snapshot` if asked to.
    pub(super) async fn write(&self, lease: &str, state: Bytes, snapshot: bool) -> Result<(), StateError> {
        let before = self.under("write", lease, self.call("write", Method::HEAD)).await?;
        if snapshot && before.header("content-length") != Some("0") {
            let call = self.call("snapshot", Method::PUT).query("comp", "snapshot").headers(&others_metadata(&before));
            self.under("snapshot", lease, call).await?;
        }
        // The lease keeps out others' writes. The tag keeps a delayed copy of this one from undoing our next.
        let call = self.call("write", Method::PUT).header("if-match", before.header("etag").unwrap_or("*"));
        let call = call.headers(&others_metadata(&before));
        let call = before.header(NOTE).into_iter().fold(call, |call, note| call.header(NOTE, note));
        match self.under("write", lease, call.upload(JSON, state.clone())).await {
            Err(StateError::Unanswered { .. }) if self.read(Some(lease)).await.is_ok_and(|now| now == state) => Ok(()),
            written => written.map(drop),
        }
    }

    /// Fails with [`StateError::Locked`] if it is leased, and creates it if it is not there.
    pub(super) async fn prepare_for_lease(&self) -> Result<(), StateError> {
        match self.properties("lock").await? {
            Some(properties) if is_leased(&properties) => Err(self.locked(Some(self.holder(&properties).await?))),
            Some(_) => Ok(()),
            None => {
                let call = self.call("lock", Method::PUT).header("if-none-match", "*").upload(JSON, Bytes::new());
                let response = call.send().await?;
                // Whoever created it first, the lease decides.
                if is_conflict(&response) { Ok(()) } else { self.container.success("lock", response).map(drop) }
            }
        }
    }

    /// Takes a lease. The service grants it again to the same id, so a lost answer does no harm.
    pub(super) async fn acquire(&self, id: &str, length: Duration) -> Result<Response, StateError> {
        let call = self.lease("lock", "acquire").header("x-ms-proposed-lease-id", id);
        let response = call.header("x-ms-lease-duration", &length.as_secs().to_string()).send().await?;
        if matches!(code(&response), "LeaseAlreadyPresent" | "LeaseIsBreakingAndCannotBeAcquired") {
            return Err(self.prepare_for_lease().await.err().unwrap_or_else(|| self.locked(None)));
        }
        self.container.success("lock", response)
    }

    /// The service renews even a lapsed lease, if nobody has leased or written the blob since.
    pub(super) async fn renew(&self, id: &str) -> Result<(), StateError> {
        let action = "renew the lock on";
        let renewed = self.under(action, id, self.lease(action, "renew")).await?;
        // Azurite renews a lapsed lease whoever asks, but says whose it was.
        if renewed.header(LEASE_ID).is_some_and(|theirs| theirs != id) { Err(self.lost()) } else { Ok(()) }
    }

    /// Leaves a note of who holds the lease, or removes it.
    pub(super) async fn sign(&self, action: &'static str, id: &str, note: Option<&LockInfo>) -> Result<(), StateError> {
        let before = self.under(action, id, self.call(action, Method::HEAD)).await?;
        let call = self.call(action, Method::PUT).query("comp", "metadata").headers(&others_metadata(&before));
        let note = note.map(|note| BASE64_STANDARD.encode(serde_json::to_vec(note).expect("a note is all strings")));
        self.under(action, id, note.iter().fold(call, |call, note| call.header(NOTE, note))).await.map(drop)
    }

    /// Ends the lease with this id. Fails with [`StateError::LockLost`] if there is no such lease.
    pub(super) async fn release(&self, id: &str) -> Result<(), StateError> {
        // A note that stays behind locks nothing, so any other failure is no reason to keep the lease.
        if let Err(lost @ StateError::LockLost { .. }) = self.sign("clear the lock's note on", id, None).await {
            return Err(lost);
        }
        let response = self.lease(UNLOCK, "release").header(LEASE_ID, id).send().await?;
        if is_conflict(&response) { Ok(()) } else { self.container.success(UNLOCK, response).map(drop) }
    }

    /// Ends the lock that [`prepare_for_lease`](Self::prepare_for_lease) reports under this id.
    pub(super) async fn force(&self, id: &str) -> Result<(), StateError> {
        let refuse = |cause: String| Err(StateError::NotForced { location: self.container.location.clone(), cause });
        if id.len() == 36 && uuid::Uuid::try_parse(id).is_ok() {
            match self.release(id).await {
                Err(StateError::LockLost { .. }) => {}
                released => return released,
            }
        }
        let Some(properties) = self.properties(UNLOCK).await?.filter(is_leased) else {
            return refuse("it is not locked".into());
        };
        let holder = self.holder(&properties).await?;
        if holder.id != id || !id.starts_with(UNSIGNED) {
            return refuse(format!("its lock has the ID {}, and is held by {holder}", holder.id));
        }
        // Any holder that is alive changes the tag at once, with its note.
        let call = self.lease(UNLOCK, "break").header("if-match", properties.header("etag").unwrap_or("*"));
        self.container.success(UNLOCK, call.header("x-ms-lease-break-period", "0").send().await?).map(drop)
    }

    /// Who holds the lease that `properties` show.
    async fn holder(&self, properties: &Response) -> Result<LockInfo, StateError> {
        let note = properties.header(NOTE).and_then(|note| BASE64_STANDARD.decode(note).ok());
        let mut note = note.and_then(|json| serde_json::from_slice::<LockInfo>(&json).ok());
        // A holder that was killed leaves its note for the next to overwrite, which may not have happened.
        if let Some(LockInfo { id, .. }) = &note {
            let probe = self.call("lock", Method::HEAD).header(LEASE_ID, id);
            if uuid::Uuid::try_parse(id).is_err() || is_conflict(&probe.send().await?) {
                note = None;
            }
        }
        let mut holder = note.unwrap_or_else(|| LockInfo {
            id: format!("{UNSIGNED}{}", properties.header("etag").unwrap_or_default().trim_matches('"')),
            who: "a client that left no note".into(),
            created: "an unknown time".into(),
            operation: "an unknown purpose".into(),
            ..LockInfo::default()
        });
        // Renewals leave the note alone, since each change of it may be kept as a version of the whole
        // state. So it tells only how long the lease is, which is the most that can be left of it.
        let time = |text: &str| humantime::parse_rfc3339(text).ok();
        let length = || time(holder.expires.as_ref()?)?.duration_since(time(&holder.created)?).ok();
        let end = SystemTime::now() + length().map_or(LONGEST_LEASE, |length| length.min(LONGEST_LEASE));
        let is_finite = properties.header("x-ms-lease-duration") == Some("fixed");
        holder.expires = is_finite.then(|| humantime::format_rfc3339_seconds(end).to_string());
        Ok(holder)
    }

    async fn properties(&self, action: &'static str) -> Result<Option<Response>, StateError> {
        self.container.found(action, self.call(action, Method::HEAD).send().await?)
    }

    /// Sends a request that the service honours only for the holder of this lease.
    async fn under(&self, action: &'static str, lease: &str, call: Call<'_>) -> Result<Response, StateError> {
        let response = call.header(LEASE_ID, lease).send().await?;
        let code = code(&response);
        if code.starts_with("Lease") || code == "BlobNotFound" {
            return Err(self.lost());
        }
        self.container.success(action, response)
    }

    fn lease(&self, action: &'static str, verb: &str) -> Call<'_> {
        self.call(action, Method::PUT).query("comp", "lease").header("x-ms-lease-action", verb)
    }

    fn call(&self, action: &'static str, method: Method) -> Call<'_> {
        self.container.call(action, method, &self.name)
    }

    fn locked(&self, holder: Option<LockInfo>) -> StateError {
        StateError::Locked { location: self.container.location.clone(), holder: holder.map(Box::new) }
    }

    fn lost(&self) -> StateError {
        let cause = "its lease ran out or was broken".into();
        StateError::LockLost { location: self.container.location.clone(), cause }
    }
}

fn is_leased(properties: &Response) -> bool {
    properties.header("x-ms-lease-status") == Some("locked")
}

fn is_conflict(response: &Response) -> bool {
    matches!(response.status, StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED)
}

/// All metadata but the note. Every write replaces the metadata, and so has to repeat this.
fn others_metadata(properties: &Response) -> HeaderMap {
    let others = properties.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-meta-") && *name != NOTE);
    others.map(|(name, value)| (name.clone(), value.clone())).collect()
}
