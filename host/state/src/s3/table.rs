//! The DynamoDB table in which older configurations keep their lock, and a digest of the state.
//!
//! The lock file decides among Bulkhead's runs. The item here is for tools that look nowhere else.

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::ServiceError;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value as Json, json};

use super::api::Api;
use super::endpoint::Endpoint;
use super::lock_file::Removal;
use super::settings::Settings;
use crate::remote::{Lease, Repeat, Request, UNLOCK};
use crate::{LockInfo, StateError};

const TRIES: usize = 4;

pub(super) struct Table {
    api: Arc<Api>,
    endpoint: Endpoint,
    name: String,
    lock_id: String,
    digest_id: String,
}

/// A lock as it is in the table.
struct Item {
    text: String,
    holder: Option<Box<LockInfo>>,
}

impl Table {
    /// For the state at `path`, which is `<bucket>/<key>`.
    pub(super) fn new(api: Arc<Api>, settings: Settings<'_>, name: &str, path: &str) -> Result<Self, Diagnostic> {
        let endpoint = Endpoint::new("dynamodb", settings)?;
        Ok(Self { api, endpoint, name: name.into(), lock_id: path.into(), digest_id: format!("{path}-md5") })
    }

    /// While the `lease` on the lock file is ours, an item of another Bulkhead's can only be a leftover.
    pub(super) async fn lock(&self, info: &LockInfo, lease: &Lease) -> Result<(), StateError> {
        let text = serde_json::to_string(info).expect("plain data");
        let item = json!({ "LockID": { "S": self.lock_id }, "Info": { "S": text } });
        let (mut condition, mut holder) = (if_absent(), None);
        for _ in 0..TRIES {
            lease.ensure().await?;
            condition["Item"] = item.clone();
            if self.call("lock", "PutItem", condition).await?.is_some() {
                return Ok(());
            }
            let found = self.item("lock").await?;
            holder = found.as_ref().and_then(|found| found.holder.clone());
            match (found, &holder) {
                (None, _) => condition = if_absent(),
                (Some(_), Some(holder)) if holder.id == info.id => return Ok(()),
                (Some(found), Some(holder)) if holder.info == info.info => condition = if_unchanged(&found),
                (Some(_), _) => break,
            }
        }
        Err(StateError::Locked { location: self.api.location.clone(), holder })
    }

    /// Deletes the lock if it has this id.
    pub(super) async fn unlock(&self, id: &str) -> Result<Removal, StateError> {
        let Some(found) = self.item(UNLOCK).await? else { return Ok(Removal::Absent) };
        if found.holder.as_ref().is_none_or(|holder| holder.id != id) {
            return Ok(Removal::Other(found.holder));
        }
        let mut request = if_unchanged(&found);
        request["Key"] = key(&self.lock_id);
        // An item never changes, so a failed condition means that it is gone already.
        self.call(UNLOCK, "DeleteItem", request).await.map(|_| Removal::Done)
    }

    /// The MD5 that the state should have, in hex.
    pub(super) async fn digest(&self) -> Result<Option<String>, StateError> {
        Ok(self.get("read the digest of", &self.digest_id, "Digest").await?.filter(|digest| !digest.is_empty()))
    }

    pub(super) async fn set_digest(&self, digest: Option<String>) -> Result<(), StateError> {
        let (operation, request) = match digest {
            Some(md5) => ("PutItem", json!({ "Item": { "LockID": { "S": self.digest_id }, "Digest": { "S": md5 } } })),
            None => ("DeleteItem", json!({ "Key": key(&self.digest_id) })),
        };
        self.call("write the digest of", operation, request).await.map(drop)
    }

    async fn item(&self, action: &'static str) -> Result<Option<Item>, StateError> {
        let text = self.get(action, &self.lock_id, "Info").await?;
        Ok(text.map(|text| Item { holder: serde_json::from_str(&text).ok(), text }))
    }

    async fn get(&self, action: &'static str, id: &str, attribute: &str) -> Result<Option<String>, StateError> {
        let answer = self.call(action, "GetItem", json!({ "Key": key(id), "ConsistentRead": true })).await?;
        Ok(answer.and_then(|answer| Some(answer.get("Item")?[attribute]["S"].as_str().unwrap_or_default().into())))
    }

    /// The answer, or `None` if the request's condition did not hold.
    async fn call(&self, action: &'static str, operation: &str, mut request: Json) -> Result<Option<Json>, StateError> {
        request["TableName"] = self.name.as_str().into();
        let mut headers = HeaderMap::new();
        headers.insert("content-type", HeaderValue::from_static("application/x-amz-json-1.0"));
        headers.insert("x-amz-target", format!("DynamoDB_20120810.{operation}").try_into().expect("plain text"));
        let request = |url| Request { method: Method::POST, url, headers, body: request.to_string().into() };
        let response = self.api.send(action, &self.endpoint, Repeat::Freely, request).await?;
        match serde_json::from_slice(&response.body) {
            Ok(answer) if response.status.is_success() => Ok(Some(answer)),
            _ if ServiceError::parse(&response.body).code == "ConditionalCheckFailedException" => Ok(None),
            _ => {
                let permission = format!("dynamodb:{operation} on the table {}", self.name);
                Err(self.api.unexpected("use the DynamoDB table of", &response, &permission))
            }
        }
    }
}

fn key(id: &str) -> Json {
    json!({ "LockID": { "S": id } })
}

fn if_absent() -> Json {
    json!({ "ConditionExpression": "attribute_not_exists(LockID)" })
}

fn if_unchanged(item: &Item) -> Json {
    json!({ "ConditionExpression": "Info = :info", "ExpressionAttributeValues": { ":info": { "S": item.text } } })
}
