//! The DynamoDB table in which older configurations keep their lock, and a digest of the state.
//!
//! When two runs of Bulkhead compete, the lock file in the S3 bucket decides which of them holds the lock. The lock
//! item in this table keeps out the tools that lock only through DynamoDB.

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::ServiceError;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value as Json, json};

use super::api::AwsApi;
use super::endpoint::Endpoint;
use super::lock_file::UnlockOutcome;
use crate::lease::Lease;
use crate::remote::{Request, Retry, UNLOCK_ACTION};
use crate::{BackendSetup, LockInfo, StateError};

/// The number of attempts to lock when the lock item keeps changing between the read and the write.
const MAX_LOCK_ATTEMPTS: usize = 4;
const WRITE_DIGEST_ACTION: &str = "write the digest of";

/// The two items of one state in a DynamoDB table.
pub(super) struct DynamoDbTable {
    api: Arc<AwsApi>,
    endpoint: Endpoint,
    name: String,
    /// The primary key, `LockID`, of the item that is the lock.
    lock_key: String,
    /// The primary key of the item that has the digest.
    digest_key: String,
}

/// A lock item that has been read from the table.
struct LockItem {
    /// The item's attribute `Info`, exactly as it is stored.
    info_json: String,
    /// The parsed form of `info_json`, if it is valid lock info.
    holder: Option<Box<LockInfo>>,
}

impl DynamoDbTable {
    /// Returns the table called `name`, for the state at `path`, which is `<bucket>/<key>`.
    pub(super) fn new(api: Arc<AwsApi>, setup: &BackendSetup<'_>, name: &str, path: &str) -> Result<Self, Diagnostic> {
        let endpoint = Endpoint::new("dynamodb", setup)?;
        Ok(Self { api, endpoint, name: name.into(), lock_key: path.into(), digest_key: format!("{path}-md5") })
    }

    /// Writes the lock item, or fails with [`StateError::Locked`].
    ///
    /// While this run holds the `lease` on the lock file, another Bulkhead's item can only be stale, so it is replaced.
    pub(super) async fn lock(&self, info: &LockInfo, lease: &Lease) -> Result<(), StateError> {
        let info_json = serde_json::to_string(info).expect("lock info is all strings");
        let item = json!({ "LockID": { "S": self.lock_key }, "Info": { "S": info_json } });
        let mut request = condition_if_absent();
        let mut holder = None;
        for _ in 0..MAX_LOCK_ATTEMPTS {
            lease.ensure_held().await?;
            request["Item"] = item.clone();
            let is_written = self.call("lock", "PutItem", request).await?.is_some();
            if is_written {
                return Ok(());
            }
            let Some(existing) = self.get_lock_item("lock").await? else {
                holder = None;
                request = condition_if_absent();
                continue;
            };
            holder = existing.holder;
            match &holder {
                Some(holder) if holder.id == info.id => return Ok(()),
                // Bulkhead puts its own name in the field `info`.
                Some(holder) if holder.info == info.info => request = condition_if_unchanged(&existing.info_json),
                _ => break,
            }
        }
        Err(StateError::Locked { location: self.api.location.clone(), holder })
    }

    /// Deletes the lock item if it has this ID.
    pub(super) async fn unlock(&self, id: &str) -> Result<UnlockOutcome, StateError> {
        let Some(existing) = self.get_lock_item(UNLOCK_ACTION).await? else { return Ok(UnlockOutcome::NotLocked) };
        let has_id = existing.holder.as_ref().is_some_and(|holder| holder.id == id);
        if !has_id {
            return Ok(UnlockOutcome::OtherLock(existing.holder));
        }
        let mut request = condition_if_unchanged(&existing.info_json);
        request["Key"] = primary_key(&self.lock_key);
        // A lock's item never changes, so a failed condition means that this lock is already gone.
        self.call(UNLOCK_ACTION, "DeleteItem", request).await?;
        Ok(UnlockOutcome::Removed)
    }

    /// Returns the MD5 digest that the state should have, in hex, if the table has one.
    pub(super) async fn get_digest(&self) -> Result<Option<String>, StateError> {
        let digest = self.get_attribute("read the digest of", &self.digest_key, "Digest").await?;
        Ok(digest.filter(|digest| !digest.is_empty()))
    }

    pub(super) async fn put_digest(&self, md5_hex: &str) -> Result<(), StateError> {
        let request = json!({ "Item": { "LockID": { "S": self.digest_key }, "Digest": { "S": md5_hex } } });
        self.call(WRITE_DIGEST_ACTION, "PutItem", request).await?;
        Ok(())
    }

    pub(super) async fn delete_digest(&self) -> Result<(), StateError> {
        let request = json!({ "Key": primary_key(&self.digest_key) });
        self.call(WRITE_DIGEST_ACTION, "DeleteItem", request).await?;
        Ok(())
    }

    async fn get_lock_item(&self, action: &'static str) -> Result<Option<LockItem>, StateError> {
        let Some(info_json) = self.get_attribute(action, &self.lock_key, "Info").await? else { return Ok(None) };
        let holder = serde_json::from_str(&info_json).ok();
        Ok(Some(LockItem { info_json, holder }))
    }

    /// Returns a string attribute of an item, which is empty if the item lacks it. Returns `None` if there is no item.
    async fn get_attribute(
        &self,
        action: &'static str,
        key: &str,
        attribute: &str,
    ) -> Result<Option<String>, StateError> {
        let request = json!({ "Key": primary_key(key), "ConsistentRead": true });
        let Some(response) = self.call(action, "GetItem", request).await? else { return Ok(None) };
        let Some(item) = response.get("Item") else { return Ok(None) };
        let value = item[attribute]["S"].as_str().unwrap_or_default();
        Ok(Some(value.into()))
    }

    /// Calls an operation on the table. Returns the response, or `None` if the request's condition did not hold.
    async fn call(&self, action: &'static str, operation: &str, mut request: Json) -> Result<Option<Json>, StateError> {
        request["TableName"] = self.name.as_str().into();
        let target = format!("DynamoDB_20120810.{operation}");
        let mut headers = HeaderMap::new();
        headers.insert("content-type", HeaderValue::from_static("application/x-amz-json-1.0"));
        headers.insert("x-amz-target", target.try_into().expect("an operation's name is valid in a header"));
        let build = |url| Request { method: Method::POST, url, headers, body: request.to_string().into() };
        let response = self.api.send(action, &self.endpoint, Retry::Idempotent, build).await?;

        if response.status.is_success()
            && let Ok(body) = serde_json::from_slice(&response.body)
        {
            return Ok(Some(body));
        }
        if ServiceError::parse(&response.body).code == "ConditionalCheckFailedException" {
            return Ok(None);
        }
        let permission = format!("dynamodb:{operation} on the table {}", self.name);
        Err(self.api.unexpected_response("use the DynamoDB table of", &response, &permission))
    }
}

fn primary_key(key: &str) -> Json {
    json!({ "LockID": { "S": key } })
}

/// Starts a request that has an effect only if the item does not exist.
fn condition_if_absent() -> Json {
    json!({ "ConditionExpression": "attribute_not_exists(LockID)" })
}

/// Starts a request that has an effect only if the lock item still has this `Info`.
fn condition_if_unchanged(info_json: &str) -> Json {
    json!({ "ConditionExpression": "Info = :info", "ExpressionAttributeValues": { ":info": { "S": info_json } } })
}
