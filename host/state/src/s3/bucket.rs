//! The four things that are asked of S3: get, put, delete and list.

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

use super::api::{Api, xml};
use super::endpoint::{Endpoint, escape, object_url};
use super::settings::{Settings, Storage};
use crate::StateError;
use crate::remote::{Repeat, Request, Response};

/// A million objects, at a thousand to the page.
const MAX_PAGES: usize = 1000;

/// A bucket, and how one sort of object is stored in it.
pub(super) struct Bucket {
    pub(super) api: Arc<Api>,
    endpoint: Endpoint,
    name: String,
    is_path_style: bool,
    has_checksums: bool,
    storage: Storage,
}

/// An object as it was read.
pub(super) struct Object {
    pub(super) etag: HeaderValue,
    pub(super) response: Response,
}

/// What must be there for a write to happen.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Expect {
    Anything,
    Nothing,
    Version(HeaderValue),
}

/// What came of a write.
pub(super) enum Put {
    Stored(Object),
    /// Something else is there, or is being written. It may be ours, from a try whose answer was lost.
    Conflict(StateError),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    #[serde(default)]
    contents: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    key: String,
}

impl Bucket {
    /// For objects that get the tags in the setting `tags`.
    pub(super) fn new(api: Arc<Api>, settings: Settings<'_>, tags: &str) -> Result<Self, Diagnostic> {
        Ok(Self {
            api,
            endpoint: Endpoint::new("s3", settings)?,
            name: settings.bucket()?.into(),
            is_path_style: settings.is_on("use_path_style", None) || settings.is_on("force_path_style", None),
            has_checksums: !settings.is_on("skip_s3_checksum", None),
            storage: settings.storage(tags)?,
        })
    }

    /// `None` only if the server says that the bucket is there and the object is not.
    pub(super) async fn get(&self, action: &'static str, key: &str) -> Result<Option<Object>, StateError> {
        let request = self.request(Method::GET, key, self.storage.reading.clone(), Bytes::new());
        let response = self.api.send(action, &self.endpoint, Repeat::Freely, request).await?;
        if is_absent(&response) {
            return Ok(None);
        }
        // Without the right to list, S3 answers 403 for an object that is not there.
        let permission = format!("{}, and s3:ListBucket if that object is missing", self.permission("GetObject", key));
        self.object(action, response, &permission).map(Some)
    }

    /// Repeating is safe: a conditional write happens at most once, and the others never differ.
    pub(super) async fn put(
        &self,
        action: &'static str,
        key: &str,
        body: Bytes,
        expect: &Expect,
    ) -> Result<Put, StateError> {
        let mut headers = self.storage.writing.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.has_checksums {
            let checksum = BASE64_STANDARD.encode(Sha256::digest(&body));
            headers.insert("x-amz-checksum-sha256", checksum.try_into().expect("base64 is plain text"));
        }
        if *expect == Expect::Nothing {
            headers.insert(IF_NONE_MATCH, HeaderValue::from_static("*"));
        }
        let send = |if_match: Option<HeaderValue>| {
            let mut headers = headers.clone();
            headers.extend(if_match.map(|etag| (IF_MATCH, etag)));
            self.api.send(action, &self.endpoint, Repeat::Freely, self.request(Method::PUT, key, headers, body.clone()))
        };
        let response = match expect {
            Expect::Version(etag) => self.if_match(action, key, etag, send).await?,
            Expect::Anything | Expect::Nothing => send(None).await?,
        };
        let permission = self.permission_to_put(key);
        if is_conflict(&response) || is_absent(&response) {
            return Ok(Put::Conflict(self.api.unexpected(action, &response, &permission)));
        }
        if response.status == StatusCode::NOT_IMPLEMENTED && *expect != Expect::Anything {
            let refusal = Diagnostic::error(format!("the store of {} has no conditional writes", self.api.location))
                .detail(self.api.unexpected(action, &response, &permission).to_string())
                .hint("Bulkhead cannot lock a state without them, so keep it elsewhere; Backblaze B2 is such a store");
            return Err(refusal.into());
        }
        self.object(action, response, &permission).map(Put::Stored)
    }

    /// Sends a request on the condition that the object still has this `etag`.
    ///
    /// Ceph, and DigitalOcean Spaces with it, fails the condition unless the ETag comes without its quotes. Another
    /// store might ignore a condition like that, so it is tried only after the proper one has failed for no reason.
    async fn if_match<F: Future<Output = Result<Response, StateError>>>(
        &self,
        action: &'static str,
        key: &str,
        etag: &HeaderValue,
        send: impl Fn(Option<HeaderValue>) -> F,
    ) -> Result<Response, StateError> {
        let bare = etag.to_str().ok().and_then(|text| text.trim_matches('"').parse::<HeaderValue>().ok());
        let Some(bare) = bare.filter(|bare| bare != etag) else { return send(Some(etag.clone())).await };
        if self.api.wants_bare_etags.load(Ordering::Relaxed) {
            return send(Some(bare)).await;
        }
        let response = send(Some(etag.clone())).await?;
        if response.status != StatusCode::PRECONDITION_FAILED {
            return Ok(response);
        }
        if !matches!(self.get(action, key).await, Ok(Some(found)) if found.etag == etag) {
            return Ok(response);
        }
        let response = send(Some(bare)).await?;
        self.api.wants_bare_etags.fetch_or(response.status.is_success(), Ordering::Relaxed);
        Ok(response)
    }

    /// Deletes an object, or only this `version` of it. False means that another version is there.
    pub(super) async fn delete(
        &self,
        action: &'static str,
        key: &str,
        version: Option<&HeaderValue>,
    ) -> Result<bool, StateError> {
        // Some servers ignore the condition, and a second try might then hit a newer version.
        let repeat = if version.is_some() { Repeat::IfUnheard } else { Repeat::Freely };
        let send = |if_match: Option<HeaderValue>| {
            let headers = if_match.map(|etag| (IF_MATCH, etag)).into_iter().collect();
            self.api.send(action, &self.endpoint, repeat, self.request(Method::DELETE, key, headers, Bytes::new()))
        };
        let mut response = match version {
            Some(etag) => self.if_match(action, key, etag, send).await?,
            None => send(None).await?,
        };
        if response.status == StatusCode::NOT_IMPLEMENTED {
            response = send(None).await?;
        }
        match () {
            () if response.status.is_success() || is_absent(&response) => Ok(true),
            () if is_conflict(&response) => Ok(false),
            () => Err(self.api.unexpected(action, &response, &self.permission("DeleteObject", key))),
        }
    }

    /// The names of the objects directly in `folder`, which ends in a slash.
    pub(super) async fn list(&self, action: &'static str, folder: &str) -> Result<Vec<String>, StateError> {
        let (mut names, mut from) = (Vec::new(), String::new());
        let permission = format!("s3:ListBucket on {} for the prefix {folder}", self.name);
        for _ in 0..MAX_PAGES {
            let request = |server| {
                let mut request = self.request(Method::GET, "", HeaderMap::new(), Bytes::new())(server);
                request.url.set_query(Some(&format!("{from}delimiter=%2F&list-type=2&prefix={}", escape(folder))));
                request
            };
            let response = self.api.send(action, &self.endpoint, Repeat::Freely, request).await?;
            let page = xml(&response).filter(|_| response.status == StatusCode::OK);
            let page: Page = page.ok_or_else(|| self.api.unexpected(action, &response, &permission))?;
            names.extend(page.contents.iter().filter_map(|listed| Some(listed.key.rsplit_once('/')?.1.to_owned())));
            match (page.is_truncated, page.next_continuation_token) {
                (false, _) => return Ok(names),
                (true, Some(token)) => from = format!("continuation-token={}&", escape(&token)),
                (true, None) => break,
            }
        }
        Err(StateError::Refused { action, location: self.api.location.clone(), cause: "the listing has no end".into() })
    }

    fn permission(&self, operation: &str, key: &str) -> String {
        format!("s3:{operation} on {}/{key}", self.name)
    }

    /// An ACL and tags each take a permission of their own.
    fn permission_to_put(&self, key: &str) -> String {
        let extras = [("x-amz-acl", " and s3:PutObjectAcl"), ("x-amz-tagging", " and s3:PutObjectTagging")];
        let needed = extras.into_iter().filter(|(header, _)| self.storage.writing.contains_key(*header));
        self.permission(&format!("PutObject{}", needed.map(|(_, words)| words).collect::<String>()), key)
    }

    fn request(&self, method: Method, key: &str, headers: HeaderMap, body: Bytes) -> impl FnOnce(url::Url) -> Request {
        move |server| Request { method, url: object_url(server, &self.name, key, self.is_path_style), headers, body }
    }

    fn object(&self, action: &'static str, response: Response, permission: &str) -> Result<Object, StateError> {
        match response.headers.get(ETAG) {
            Some(etag) if response.status == StatusCode::OK => Ok(Object { etag: etag.clone(), response }),
            _ => Err(self.api.unexpected(action, &response, permission)),
        }
    }
}

impl Object {
    /// How long it has at least been unchanged, by the server's clock alone.
    pub(super) fn least_age(&self) -> Option<Duration> {
        let time = |name| httpdate::parse_http_date(self.response.header(name)?).ok();
        // Both times are cut to whole seconds.
        time("date")?.duration_since(time("last-modified")?).ok()?.checked_sub(Duration::from_secs(1))
    }
}

fn is_absent(response: &Response) -> bool {
    response.status == StatusCode::NOT_FOUND && ServiceError::parse(&response.body).code == "NoSuchKey"
}

fn is_conflict(response: &Response) -> bool {
    matches!(response.status, StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT)
}
