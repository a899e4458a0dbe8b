//! The state's blob: its content, its lease, and the lock info in its metadata that says who holds the lease.
//!
//! As in Terraform, the lease's ID is the lock's ID.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method};

use super::container::{Container, RequestBuilder, error_code};
use crate::lock_info::format_timestamp;
use crate::remote::{Response, UNLOCK_ACTION};
use crate::{LockInfo, StateError};

/// The header of the metadata entry that holds the lock info, as JSON in base64.
const LOCK_INFO_HEADER: &str = "x-ms-meta-terraformlockid";
const LEASE_ID_HEADER: &str = "x-ms-lease-id";
const JSON_CONTENT_TYPE: &str = "application/json";
/// The longest duration that the service allows for a lease that expires.
const MAX_LEASE_DURATION: Duration = Duration::from_secs(60);
/// The start of the lock ID that is made up for a lease whose holder has left no lock info. The blob's ETag follows.
const PLACEHOLDER_ID_PREFIX: &str = "lease-";
const HYPHENATED_UUID_LENGTH: usize = 36;

#[derive(Clone)]
pub(super) struct StateBlob {
    pub(super) container: Arc<Container>,
    pub(super) name: String,
}

impl StateBlob {
    /// Returns the blob's content, which is empty if the blob does not exist.
    pub(super) async fn read(&self) -> Result<Bytes, StateError> {
        let content = self.container.get_blob("read", &self.name).await?;
        Ok(content.unwrap_or_default())
    }

    /// Returns the blob's content, or fails with [`StateError::LockLost`] if the lease has ended.
    pub(super) async fn read_with_lease(&self, lease_id: &str) -> Result<Bytes, StateError> {
        let response = self.send_with_lease(self.request("read", Method::GET), lease_id).await?;
        Ok(response.body)
    }

    /// Replaces the blob's content and keeps its metadata. With `takes_snapshot`, it first takes a snapshot of a blob
    /// that is not empty.
    pub(super) async fn write(&self, lease_id: &str, state: Bytes, takes_snapshot: bool) -> Result<(), StateError> {
        let properties = self.send_with_lease(self.request("write", Method::HEAD), lease_id).await?;
        let metadata = metadata_without_lock_info(&properties);
        if takes_snapshot && properties.header("content-length") != Some("0") {
            let request = self.request("snapshot", Method::PUT).query("comp", "snapshot").headers(&metadata);
            self.send_with_lease(request, lease_id).await?;
        }

        // The lease keeps out other runs' writes. The ETag keeps a delayed copy of this write from undoing the next
        // write.
        let etag = properties.header("etag").unwrap_or("*");
        let mut request = self.request("write", Method::PUT).header("if-match", etag).headers(&metadata);
        if let Some(lock_info) = properties.header(LOCK_INFO_HEADER) {
            request = request.header(LOCK_INFO_HEADER, lock_info);
        }
        let request = request.upload(JSON_CONTENT_TYPE, state.clone());
        match self.send_with_lease(request, lease_id).await {
            Ok(_) => Ok(()),
            Err(error @ StateError::Unanswered { .. }) => {
                let has_arrived = self.read_with_lease(lease_id).await.is_ok_and(|stored| stored == state);
                if has_arrived { Ok(()) } else { Err(error) }
            }
            Err(error) => Err(error),
        }
    }

    /// Deletes the blob and its snapshots, which ends its lease too.
    pub(super) async fn delete(&self, lease_id: &str) -> Result<(), StateError> {
        let request = self.request("delete", Method::DELETE).header("x-ms-delete-snapshots", "include");
        self.send_with_lease(request, lease_id).await?;
        Ok(())
    }

    /// Fails with [`StateError::Locked`] if the blob is leased. Creates it if it is missing, so that it can be leased.
    pub(super) async fn prepare_for_lease(&self) -> Result<(), StateError> {
        let Some(properties) = self.get_properties("lock").await? else { return self.create_empty().await };
        if is_leased(&properties) {
            let holder = self.lease_holder(&properties).await?;
            return Err(self.locked_error(Some(holder)));
        }
        Ok(())
    }

    async fn create_empty(&self) -> Result<(), StateError> {
        let request = self.request("lock", Method::PUT).header("if-none-match", "*");
        let response = request.upload(JSON_CONTENT_TYPE, Bytes::new()).send().await?;
        // It does not matter if another run has created the blob first, since the lease decides who holds the lock.
        if !response.is_conflict() {
            self.container.require_success("lock", response)?;
        }
        Ok(())
    }

    /// Takes a lease with this ID. The service grants it again to the same ID, so a lost response does no harm.
    pub(super) async fn acquire_lease(&self, lease_id: &str, duration: Duration) -> Result<Response, StateError> {
        let request = self
            .lease_request("lock", "acquire")
            .header("x-ms-proposed-lease-id", lease_id)
            .header("x-ms-lease-duration", &duration.as_secs().to_string());
        let response = request.send().await?;
        if matches!(error_code(&response), "LeaseAlreadyPresent" | "LeaseIsBreakingAndCannotBeAcquired") {
            // This fails with an error that names the holder, unless the lease has ended in the meantime.
            self.prepare_for_lease().await?;
            return Err(self.locked_error(None));
        }
        self.container.require_success("lock", response)
    }

    /// Renews the lease. The service renews even an expired lease, if nobody has leased or written the blob since.
    pub(super) async fn renew_lease(&self, lease_id: &str) -> Result<(), StateError> {
        let response = self.send_with_lease(self.lease_request("renew the lock on", "renew"), lease_id).await?;
        // Azurite, the service's emulator, renews an expired lease for any caller, but says whose lease it was.
        if response.header(LEASE_ID_HEADER).is_some_and(|renewed_id| renewed_id != lease_id) {
            return Err(self.lost_error());
        }
        Ok(())
    }

    /// Writes the lock info to the blob's metadata or, if `info` is `None`, removes it.
    pub(super) async fn set_lock_info(
        &self,
        action: &'static str,
        lease_id: &str,
        info: Option<&LockInfo>,
    ) -> Result<(), StateError> {
        let properties = self.send_with_lease(self.request(action, Method::HEAD), lease_id).await?;
        let metadata = metadata_without_lock_info(&properties);
        let mut request = self.request(action, Method::PUT).query("comp", "metadata").headers(&metadata);
        if let Some(info) = info {
            let json = serde_json::to_vec(info).expect("lock info is all strings");
            request = request.header(LOCK_INFO_HEADER, &BASE64_STANDARD.encode(json));
        }
        self.send_with_lease(request, lease_id).await?;
        Ok(())
    }

    /// Ends the lease with this ID. Fails with [`StateError::LockLost`] if there is no such lease.
    pub(super) async fn release_lease(&self, lease_id: &str) -> Result<(), StateError> {
        // Lock info that stays behind locks nothing, so any other failure is no reason to keep the lease.
        let removal = self.set_lock_info("remove the lock info from", lease_id, None).await;
        if let Err(error @ StateError::LockLost { .. }) = removal {
            return Err(error);
        }
        let response = self.lease_request(UNLOCK_ACTION, "release").header(LEASE_ID_HEADER, lease_id).send().await?;
        if !response.is_conflict() {
            self.container.require_success(UNLOCK_ACTION, response)?;
        }
        Ok(())
    }

    /// Ends the lock that [`prepare_for_lease`](Self::prepare_for_lease) reports under this ID.
    pub(super) async fn force_unlock(&self, id: &str) -> Result<(), StateError> {
        let not_forced = |cause| StateError::ForceUnlockFailed { location: self.container.location.clone(), cause };
        let may_be_lease_id = id.len() == HYPHENATED_UUID_LENGTH && uuid::Uuid::try_parse(id).is_ok();
        if may_be_lease_id {
            match self.release_lease(id).await {
                Err(StateError::LockLost { .. }) => {}
                result => return result,
            }
        }
        let properties = match self.get_properties(UNLOCK_ACTION).await? {
            Some(properties) if is_leased(&properties) => properties,
            _ => return Err(not_forced("it is not locked".into())),
        };
        let holder = self.lease_holder(&properties).await?;
        if holder.id != id || !id.starts_with(PLACEHOLDER_ID_PREFIX) {
            return Err(not_forced(format!("its lock has the ID {}, and is held by {holder}", holder.id)));
        }
        // The lease's own ID is not known, so the lease is broken. The condition protects a holder that is still
        // running, since that changes the ETag at once by writing its lock info.
        let request = self
            .lease_request(UNLOCK_ACTION, "break")
            .header("if-match", properties.header("etag").unwrap_or("*"))
            .header("x-ms-lease-break-period", "0");
        self.container.require_success(UNLOCK_ACTION, request.send().await?)?;
        Ok(())
    }

    /// Returns the holder of the lease that `properties` show.
    async fn lease_holder(&self, properties: &Response) -> Result<LockInfo, StateError> {
        // A holder that was killed leaves its lock info for the next holder to overwrite, which may not have happened.
        let mut holder = match parse_lock_info(properties) {
            Some(info) if self.is_current_lease(&info.id).await? => info,
            _ => placeholder_lock_info(properties),
        };
        // Renewals do not update the lock info, since the service may keep each change as a version of the whole state.
        // So the lock info tells only the lease's duration, which is the most time that can be left.
        let is_finite = properties.header("x-ms-lease-duration") == Some("fixed");
        holder.expires = if is_finite {
            let duration = recorded_lease_duration(&holder).unwrap_or(MAX_LEASE_DURATION);
            Some(format_timestamp(SystemTime::now() + duration.min(MAX_LEASE_DURATION)))
        } else {
            None
        };
        Ok(holder)
    }

    /// Asks the service whether the blob's lease has this ID.
    async fn is_current_lease(&self, lease_id: &str) -> Result<bool, StateError> {
        if uuid::Uuid::try_parse(lease_id).is_err() {
            return Ok(false);
        }
        let response = self.request("lock", Method::HEAD).header(LEASE_ID_HEADER, lease_id).send().await?;
        Ok(!response.is_conflict())
    }

    /// Returns a response whose headers are the blob's properties and metadata, or `None` if the blob does not exist.
    pub(super) async fn get_properties(&self, action: &'static str) -> Result<Option<Response>, StateError> {
        let response = self.request(action, Method::HEAD).send().await?;
        self.container.require_success_or_missing(action, response)
    }

    /// Sends a request that the service accepts only from the holder of this lease, and requires it to succeed.
    async fn send_with_lease(&self, request: RequestBuilder<'_>, lease_id: &str) -> Result<Response, StateError> {
        let action = request.action;
        let response = request.header(LEASE_ID_HEADER, lease_id).send().await?;
        let code = error_code(&response);
        if code.starts_with("Lease") || code == "BlobNotFound" {
            return Err(self.lost_error());
        }
        self.container.require_success(action, response)
    }

    /// Starts a request that does `lease_action`, such as `acquire`, to the blob's lease.
    fn lease_request(&self, action: &'static str, lease_action: &str) -> RequestBuilder<'_> {
        self.request(action, Method::PUT).query("comp", "lease").header("x-ms-lease-action", lease_action)
    }

    fn request(&self, action: &'static str, method: Method) -> RequestBuilder<'_> {
        self.container.request(action, method, &self.name)
    }

    fn locked_error(&self, holder: Option<LockInfo>) -> StateError {
        StateError::Locked { location: self.container.location.clone(), holder: holder.map(Box::new) }
    }

    fn lost_error(&self) -> StateError {
        let cause = "its lease ran out or was broken".into();
        StateError::LockLost { location: self.container.location.clone(), cause }
    }
}

fn is_leased(properties: &Response) -> bool {
    properties.header("x-ms-lease-status") == Some("locked")
}

fn parse_lock_info(properties: &Response) -> Option<LockInfo> {
    let json = BASE64_STANDARD.decode(properties.header(LOCK_INFO_HEADER)?).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Returns lock info for a lease whose holder has left none. `force-unlock` accepts its ID.
fn placeholder_lock_info(properties: &Response) -> LockInfo {
    let etag = properties.header("etag").unwrap_or_default().trim_matches('"');
    LockInfo {
        id: format!("{PLACEHOLDER_ID_PREFIX}{etag}"),
        who: "a client that left no lock info".into(),
        created: "an unknown time".into(),
        operation: "an unknown purpose".into(),
        ..LockInfo::default()
    }
}

/// Returns the time from the lock's creation to its first expiry, if `info` has both.
fn recorded_lease_duration(info: &LockInfo) -> Option<Duration> {
    let expires = humantime::parse_rfc3339(info.expires.as_ref()?).ok()?;
    let created = humantime::parse_rfc3339(&info.created).ok()?;
    expires.duration_since(created).ok()
}

/// Returns the headers of all metadata but the lock info. Every write replaces the metadata, and so has to repeat them.
fn metadata_without_lock_info(properties: &Response) -> HeaderMap {
    let mut metadata = HeaderMap::new();
    for (name, value) in &properties.headers {
        if name.as_str().starts_with("x-ms-meta-") && name != LOCK_INFO_HEADER {
            metadata.append(name.clone(), value.clone());
        }
    }
    metadata
}
