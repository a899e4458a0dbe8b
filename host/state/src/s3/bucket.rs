//! The four S3 operations that the backend uses: get, put, delete and list.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use bulkhead_net::aws::ServiceError;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::Url;

use super::api::{AwsApi, parse_xml};
use super::endpoint::{Endpoint, object_url, uri_encode};
use super::headers::ObjectHeaders;
use super::settings;
use crate::remote::{Request, Response, Retry};
use crate::{BackendSetup, StateError};

/// The limit on the pages of one listing. At a thousand objects to the page, it allows a million objects.
const MAX_PAGES: usize = 1000;

/// A bucket, with the headers that one kind of object is stored with.
pub(super) struct Bucket {
    api: Arc<AwsApi>,
    endpoint: Endpoint,
    name: String,
    is_path_style: bool,
    sends_checksums: bool,
    headers: ObjectHeaders,
}

/// An object that has been read or written.
pub(super) struct Object {
    pub(super) etag: HeaderValue,
    /// The response to the read or the write. After a read, its body is the object's content.
    pub(super) response: Response,
}

/// The condition under which a write may happen.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Precondition {
    Unconditional,
    /// The object must not exist.
    IfAbsent,
    /// The object must have this ETag.
    IfMatch(HeaderValue),
}

/// The result of a write that the server has answered.
pub(super) enum PutOutcome {
    Stored(Object),
    /// The precondition did not hold, or another write is in progress. The other write may be an earlier attempt of
    /// this write, whose response was lost. The error is for a caller that gives up.
    Conflict(StateError),
}

/// The result of a delete that the server has answered.
pub(super) enum DeleteOutcome {
    /// The object is gone, whether or not it existed before.
    Deleted,
    /// The object has a different ETag from the version that was to be deleted.
    Conflict,
}

/// Whether a listing goes on past the first slash after its prefix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    OneLevel,
    AllLevels,
}

/// One page of the response to `ListObjectsV2`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListPage {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    #[serde(default)]
    contents: Vec<ListedObject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedObject {
    key: String,
}

impl Bucket {
    /// Returns the configured bucket, for objects that get the tags in the setting named `tags_setting`.
    pub(super) fn new(api: Arc<AwsApi>, setup: &BackendSetup<'_>, tags_setting: &str) -> Result<Self, Diagnostic> {
        let is_enabled = |name| settings::is_enabled(setup, name);
        Ok(Self {
            api,
            endpoint: Endpoint::new("s3", setup)?,
            name: settings::bucket_name(setup)?.into(),
            is_path_style: is_enabled("use_path_style") || is_enabled("force_path_style"),
            sends_checksums: !is_enabled("skip_s3_checksum"),
            headers: ObjectHeaders::new(setup, tags_setting)?,
        })
    }

    /// Returns the location of the state, for messages.
    pub(super) fn location(&self) -> String {
        self.api.location.clone()
    }

    /// Reads an object. Returns `None` only if the server says that the bucket exists and the object does not.
    pub(super) async fn get(&self, action: &'static str, key: &str) -> Result<Option<Object>, StateError> {
        let build = |server| self.request(server, Method::GET, key, self.headers.for_reads.clone(), Bytes::new());
        let response = self.api.send(action, &self.endpoint, Retry::Idempotent, build).await?;
        if is_no_such_key(&response) {
            return Ok(None);
        }
        // Without the permission to list, S3 answers 403 for an object that does not exist.
        let permission = format!("{}, and s3:ListBucket if that object is missing", self.permission("GetObject", key));
        self.object_from_response(action, response, &permission).map(Some)
    }

    /// Writes an object if `precondition` holds.
    ///
    /// The request is safe to retry: a conditional write succeeds at most once, and an unconditional write stores the
    /// same content each time.
    pub(super) async fn put(
        &self,
        action: &'static str,
        key: &str,
        body: Bytes,
        precondition: &Precondition,
    ) -> Result<PutOutcome, StateError> {
        let mut headers = self.headers.for_writes.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.sends_checksums {
            let checksum = BASE64_STANDARD.encode(Sha256::digest(&body));
            headers.insert("x-amz-checksum-sha256", checksum.try_into().expect("base64 is valid in a header"));
        }
        if *precondition == Precondition::IfAbsent {
            headers.insert(IF_NONE_MATCH, HeaderValue::from_static("*"));
        }
        let send = |if_match: Option<HeaderValue>| {
            let headers = with_if_match(headers.clone(), if_match);
            let body = body.clone();
            let build = move |server| self.request(server, Method::PUT, key, headers, body);
            self.api.send(action, &self.endpoint, Retry::Idempotent, build)
        };
        let response = match precondition {
            Precondition::IfMatch(etag) => self.send_if_match(action, key, etag, send).await?,
            Precondition::Unconditional | Precondition::IfAbsent => send(None).await?,
        };

        let permission = self.permission_to_put(key);
        if response.is_conflict() || is_no_such_key(&response) {
            return Ok(PutOutcome::Conflict(self.api.unexpected_response(action, &response, &permission)));
        }
        if response.status == StatusCode::NOT_IMPLEMENTED && *precondition != Precondition::Unconditional {
            let error = Diagnostic::error(format!("the store of {} has no conditional writes", self.api.location))
                .detail(self.api.unexpected_response(action, &response, &permission).to_string())
                .hint("Bulkhead cannot lock a state without them, so keep it elsewhere; Backblaze B2 is such a store");
            return Err(error.into());
        }
        self.object_from_response(action, response, &permission).map(PutOutcome::Stored)
    }

    /// Writes an object, whatever is there. A conflict with another write is an error.
    pub(super) async fn overwrite(&self, action: &'static str, key: &str, body: Bytes) -> Result<(), StateError> {
        match self.put(action, key, body, &Precondition::Unconditional).await? {
            PutOutcome::Stored(_) => Ok(()),
            PutOutcome::Conflict(error) => Err(error),
        }
    }

    /// Calls `send` with the `If-Match` header that requires the object to still have this `etag`.
    ///
    /// Ceph, and so DigitalOcean Spaces, fails the condition unless the ETag comes without its quotes. Another store
    /// might ignore an unquoted ETag, so that form is tried only after the quoted form has failed although the ETag
    /// matches.
    async fn send_if_match<F: Future<Output = Result<Response, StateError>>>(
        &self,
        action: &'static str,
        key: &str,
        etag: &HeaderValue,
        send: impl Fn(Option<HeaderValue>) -> F,
    ) -> Result<Response, StateError> {
        let Some(unquoted_etag) = without_quotes(etag) else { return send(Some(etag.clone())).await };
        if self.api.needs_unquoted_etags.load(Ordering::Relaxed) {
            return send(Some(unquoted_etag)).await;
        }
        let response = send(Some(etag.clone())).await?;
        if response.status != StatusCode::PRECONDITION_FAILED {
            return Ok(response);
        }
        let still_has_etag = matches!(self.get(action, key).await, Ok(Some(object)) if object.etag == etag);
        if !still_has_etag {
            return Ok(response);
        }
        let response = send(Some(unquoted_etag)).await?;
        if response.status.is_success() {
            self.api.needs_unquoted_etags.store(true, Ordering::Relaxed);
        }
        Ok(response)
    }

    /// Deletes an object. If `etag` is given, the object is deleted only if it still has that ETag.
    pub(super) async fn delete(
        &self,
        action: &'static str,
        key: &str,
        etag: Option<&HeaderValue>,
    ) -> Result<DeleteOutcome, StateError> {
        // Some servers ignore the condition, so a retry might delete a newer version.
        let retry = if etag.is_some() { Retry::IfNotApplied } else { Retry::Idempotent };
        let send = |if_match: Option<HeaderValue>| {
            let headers = with_if_match(HeaderMap::new(), if_match);
            let build = move |server| self.request(server, Method::DELETE, key, headers, Bytes::new());
            self.api.send(action, &self.endpoint, retry, build)
        };
        let mut response = match etag {
            Some(etag) => self.send_if_match(action, key, etag, send).await?,
            None => send(None).await?,
        };
        if response.status == StatusCode::NOT_IMPLEMENTED {
            response = send(None).await?;
        }

        if response.status.is_success() || is_no_such_key(&response) {
            Ok(DeleteOutcome::Deleted)
        } else if response.is_conflict() {
            Ok(DeleteOutcome::Conflict)
        } else {
            Err(self.api.unexpected_response(action, &response, &self.permission("DeleteObject", key)))
        }
    }

    /// Returns the names of the objects that are directly in `folder`, which must end in a slash.
    pub(super) async fn list(&self, action: &'static str, folder: &str) -> Result<Vec<String>, StateError> {
        let keys = self.list_keys(action, folder, Depth::OneLevel).await?;
        Ok(keys.iter().filter_map(|key| Some(key.rsplit_once('/')?.1.to_owned())).collect())
    }

    /// Returns the keys that start with `prefix`.
    pub(super) async fn list_keys(
        &self,
        action: &'static str,
        prefix: &str,
        depth: Depth,
    ) -> Result<Vec<String>, StateError> {
        let mut keys = Vec::new();
        let mut continuation_token = None;
        for _ in 0..MAX_PAGES {
            let page = self.list_page(action, prefix, depth, continuation_token.as_deref()).await?;
            keys.extend(page.contents.into_iter().map(|object| object.key));
            if !page.is_truncated {
                return Ok(keys);
            }
            continuation_token = page.next_continuation_token;
            if continuation_token.is_none() {
                break;
            }
        }
        Err(StateError::Refused { action, location: self.location(), cause: "the listing has no end".into() })
    }

    async fn list_page(
        &self,
        action: &'static str,
        prefix: &str,
        depth: Depth,
        continuation_token: Option<&str>,
    ) -> Result<ListPage, StateError> {
        let delimiter = if depth == Depth::OneLevel { "delimiter=%2F&" } else { "" };
        let mut query = format!("{delimiter}list-type=2&prefix={}", uri_encode(prefix));
        if let Some(token) = continuation_token {
            query = format!("continuation-token={}&{query}", uri_encode(token));
        }
        let build = |server| {
            let mut request = self.request(server, Method::GET, "", HeaderMap::new(), Bytes::new());
            request.url.set_query(Some(&query));
            request
        };
        let response = self.api.send(action, &self.endpoint, Retry::Idempotent, build).await?;
        if response.status == StatusCode::OK
            && let Some(page) = parse_xml(&response)
        {
            return Ok(page);
        }
        let permission = format!("s3:ListBucket on {} for the prefix {prefix}", self.name);
        Err(self.api.unexpected_response(action, &response, &permission))
    }

    /// Describes the IAM permission that `operation` needs on an object, for errors.
    fn permission(&self, operation: &str, key: &str) -> String {
        format!("s3:{operation} on {}/{key}", self.name)
    }

    /// Describes the IAM permissions that a write needs. An ACL and tags each need one of their own.
    fn permission_to_put(&self, key: &str) -> String {
        let mut operations = String::from("PutObject");
        if self.headers.for_writes.contains_key("x-amz-acl") {
            operations += " and s3:PutObjectAcl";
        }
        if self.headers.for_writes.contains_key("x-amz-tagging") {
            operations += " and s3:PutObjectTagging";
        }
        self.permission(&operations, key)
    }

    fn request(&self, server: Url, method: Method, key: &str, headers: HeaderMap, body: Bytes) -> Request {
        Request { method, url: object_url(server, &self.name, key, self.is_path_style), headers, body }
    }

    fn object_from_response(
        &self,
        action: &'static str,
        response: Response,
        permission: &str,
    ) -> Result<Object, StateError> {
        match response.headers.get(ETAG) {
            Some(etag) if response.status == StatusCode::OK => Ok(Object { etag: etag.clone(), response }),
            _ => Err(self.api.unexpected_response(action, &response, permission)),
        }
    }
}

impl Object {
    /// Returns the content of an object that has been read.
    pub(super) fn body(&self) -> &Bytes {
        &self.response.body
    }

    /// Returns the shortest time for which the object has been unchanged, judged only by the server's clock.
    pub(super) fn min_age(&self) -> Option<Duration> {
        let time_in_header = |name| httpdate::parse_http_date(self.response.header(name)?).ok();
        let now = time_in_header("date")?;
        let last_modified = time_in_header("last-modified")?;
        let age = now.duration_since(last_modified).ok()?;
        // Both times are truncated to whole seconds, so their difference can be up to a second too large.
        age.checked_sub(Duration::from_secs(1))
    }
}

impl Precondition {
    /// Returns the condition that an object is still as it was read: with the same ETag, or absent.
    pub(super) fn unchanged(object: Option<&Object>) -> Self {
        match object {
            Some(object) => Self::IfMatch(object.etag.clone()),
            None => Self::IfAbsent,
        }
    }
}

fn with_if_match(mut headers: HeaderMap, etag: Option<HeaderValue>) -> HeaderMap {
    if let Some(etag) = etag {
        headers.insert(IF_MATCH, etag);
    }
    headers
}

/// Returns `etag` without its quotes, or `None` if it has none.
fn without_quotes(etag: &HeaderValue) -> Option<HeaderValue> {
    let unquoted: HeaderValue = etag.to_str().ok()?.trim_matches('"').parse().ok()?;
    if unquoted == etag { None } else { Some(unquoted) }
}

fn is_no_such_key(response: &Response) -> bool {
    response.status == StatusCode::NOT_FOUND && ServiceError::parse(&response.body).code == "NoSuchKey"
}
