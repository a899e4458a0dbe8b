//! The four things that are asked of S3: get, put, delete and list.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::api::{Api, Complaint, xml};
use super::endpoint::{Endpoint, escape, object_url};
use super::settings::{Settings, Storage};
use crate::StateError;
use crate::remote::{Repeat, Request, Response};

/// A million objects, at a thousand to the page.
const MOST_PAGES: usize = 1000;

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
        if is_absent(&response) { Ok(None) } else { self.object(action, response).map(Some) }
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
        headers.extend(match expect {
            Expect::Anything => None,
            Expect::Nothing => Some((IF_NONE_MATCH, HeaderValue::from_static("*"))),
            Expect::Version(etag) => Some((IF_MATCH, etag.clone())),
        });
        let request = self.request(Method::PUT, key, headers, body);
        let response = self.api.send(action, &self.endpoint, Repeat::Freely, request).await?;
        if is_conflict(&response) || is_absent(&response) {
            return Ok(Put::Conflict(self.api.unexpected(action, &response)));
        }
        self.object(action, response).map(Put::Stored)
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
        let send = |headers| {
            self.api.send(action, &self.endpoint, repeat, self.request(Method::DELETE, key, headers, Bytes::new()))
        };
        let mut response = send(version.map(|etag| (IF_MATCH, etag.clone())).into_iter().collect()).await?;
        if response.status == StatusCode::NOT_IMPLEMENTED {
            response = send(HeaderMap::new()).await?;
        }
        match () {
            () if response.status.is_success() || is_absent(&response) => Ok(true),
            () if is_conflict(&response) => Ok(false),
            () => Err(self.api.unexpected(action, &response)),
        }
    }

    /// The names of the objects directly in `folder`, which ends in a slash.
    pub(super) async fn list(&self, action: &'static str, folder: &str) -> Result<Vec<String>, StateError> {
        let (mut names, mut from) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            let request = |server| {
                let mut request = self.request(Method::GET, "", HeaderMap::new(), Bytes::new())(server);
                request.url.set_query(Some(&format!("{from}delimiter=%2F&list-type=2&prefix={}", escape(folder))));
                request
            };
            let response = self.api.send(action, &self.endpoint, Repeat::Freely, request).await?;
            let page = xml(&response).filter(|_| response.status == StatusCode::OK);
            let page: Page = page.ok_or_else(|| self.api.unexpected(action, &response))?;
            names.extend(page.contents.iter().filter_map(|listed| Some(listed.key.rsplit_once('/')?.1.to_owned())));
            match (page.is_truncated, page.next_continuation_token) {
                (false, _) => return Ok(names),
                (true, Some(token)) => from = format!("continuation-token={}&", escape(&token)),
                (true, None) => break,
            }
        }
        Err(StateError::Refused { action, location: self.api.location.clone(), cause: "the listing has no end".into() })
    }

    fn request(&self, method: Method, key: &str, headers: HeaderMap, body: Bytes) -> impl FnOnce(url::Url) -> Request {
        move |server| Request { method, url: object_url(server, &self.name, key, self.is_path_style), headers, body }
    }

    fn object(&self, action: &'static str, response: Response) -> Result<Object, StateError> {
        match response.headers.get(ETAG) {
            Some(etag) if response.status == StatusCode::OK => Ok(Object { etag: etag.clone(), response }),
            _ => Err(self.api.unexpected(action, &response)),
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
    response.status == StatusCode::NOT_FOUND && Complaint::of(response).code == "NoSuchKey"
}

fn is_conflict(response: &Response) -> bool {
    matches!(response.status, StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT)
}
