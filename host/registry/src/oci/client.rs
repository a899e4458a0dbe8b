//! The OCI distribution protocol, for one repository. Whatever is fetched by a digest is checked against it.

use bulkhead_model::{Diagnostic, codes};
use bulkhead_packages::{Repository, Sha256Digest};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue, LINK, LOCATION};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::login::{answer_challenge, login_hint};
use super::manifest::{Descriptor, Manifest};
use crate::http::{Http, MAX_METADATA_BYTES, Request, Response};

const ACCEPTED_MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json";
/// The most pages in a list of tags or of referrers.
const MAX_PAGES: usize = 1000;

/// What a client asks a token for.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Pull,
    Push,
}

/// A session with one repository.
pub(crate) struct Client<'a> {
    http: &'a Http,
    pub(super) repository: &'a Repository,
    access: Access,
    root: Url,
    authorization: Mutex<Option<HeaderValue>>,
}

#[derive(Deserialize)]
struct TagList {
    tags: Option<Vec<String>>,
}

impl<'a> Client<'a> {
    pub(crate) async fn connect(
        http: &'a Http,
        repository: &'a Repository,
        access: Access,
    ) -> Result<Self, Diagnostic> {
        // Docker Hub's API is not on the host that its images are named after.
        let host = if repository.host() == "docker.io" { "registry-1.docker.io" } else { repository.host() };
        Ok(Self { http, repository, access, root: http.root_url(host).await?, authorization: Mutex::default() })
    }

    /// Returns all tags. Fails if there is no such repository.
    pub(super) async fn tags(&self) -> Result<Vec<String>, Diagnostic> {
        let Some(pages) = self.pages::<TagList>("tags/list").await? else {
            return Err(Diagnostic::error(format!("{} does not exist", self.repository)).code(codes::NOT_FOUND));
        };
        Ok(pages.into_iter().flat_map(|page| page.tags.unwrap_or_default()).collect())
    }

    /// Returns the manifests that have the one with this digest as their subject.
    pub(super) async fn referrers(&self, subject: &Sha256Digest) -> Result<Vec<Descriptor>, Diagnostic> {
        let indexes = match self.pages::<Manifest>(&format!("referrers/{}", subject.to_oci())).await? {
            Some(pages) => pages,
            // On a registry without that endpoint, clients keep the list under a tag.
            None => Vec::from_iter(self.manifest(&format!("sha256-{subject}")).await?),
        };
        Ok(indexes.into_iter().flat_map(|index| index.manifests).collect())
    }

    /// Returns every page of a list, or `None` if the registry has no such list.
    async fn pages<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<Option<Vec<T>>, Diagnostic> {
        let Some(mut response) = self.find(Request::get(self.url(path))).await? else { return Ok(None) };
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let next = next_page(&response).map(|link| response.resolve(link)).transpose()?;
            pages.push(response.json().await?);
            let Some(next) = next else { return Ok(Some(pages)) };
            response = self.require(Request::get(next)).await?;
        }
        Err(response.invalid(format_args!("the list has more than {MAX_PAGES} pages")))
    }

    /// Returns the manifest with this tag or digest, if there is one.
    pub(super) async fn manifest(&self, reference: &str) -> Result<Option<Manifest>, Diagnostic> {
        let request = Request::get(self.url(&format!("manifests/{reference}"))).header(ACCEPT, ACCEPTED_MANIFEST_TYPES);
        let Some(mut response) = self.find(request).await? else { return Ok(None) };
        let bytes = response.bytes(MAX_METADATA_BYTES).await?;
        if let Some(expected) = Sha256Digest::parse_oci(reference) {
            self.check_digest("manifest", &expected, &bytes)?;
        }
        let text = String::from_utf8(bytes).map_err(|_| response.invalid("it is not a manifest"))?;
        let manifest: Manifest = serde_json::from_str(&text).map_err(|_| response.invalid("it is not a manifest"))?;
        Ok(Some(Manifest { text, ..manifest }))
    }

    /// Downloads a blob. The caller must have checked that its size is acceptable.
    pub(crate) async fn blob(&self, descriptor: &Descriptor) -> Result<Vec<u8>, Diagnostic> {
        let expected = descriptor.sha256()?;
        let mut response = self.require(Request::get(self.url(&format!("blobs/{}", expected.to_oci())))).await?;
        let bytes = match response.bytes(descriptor.size).await {
            Err(error) if error.code == Some(codes::LIMIT) => {
                return Err(self.mismatch_error("blob").detail("It is longer than its manifest says."));
            }
            result => result?,
        };
        self.check_digest("blob", &expected, &bytes)?;
        Ok(bytes)
    }

    fn check_digest(&self, kind: &str, expected: &Sha256Digest, bytes: &[u8]) -> Result<(), Diagnostic> {
        let actual = Sha256Digest::of(bytes);
        if actual == *expected {
            return Ok(());
        }
        Err(self.mismatch_error(kind).detail(format!("wanted:   {expected}\nreceived: {actual}")))
    }

    fn mismatch_error(&self, kind: &str) -> Diagnostic {
        Diagnostic::error(format!("{} sent a {kind} that does not match its digest", self.repository))
            .hint("the registry's copy is damaged or has been swapped, so tell whoever runs it")
            .code(codes::DIGEST)
    }

    /// Uploads a blob, unless the repository has it already.
    pub(super) async fn push_blob(
        &self,
        media_type: &str,
        contents: impl Into<Bytes>,
    ) -> Result<Descriptor, Diagnostic> {
        let contents = contents.into();
        let descriptor = Descriptor::of(media_type, &contents);
        let digest = descriptor.sha256()?.to_oci();
        if self.find(Request::new(Method::HEAD, self.url(&format!("blobs/{digest}")))).await?.is_some() {
            return Ok(descriptor);
        }
        let started = self.require(Request::new(Method::POST, self.url("blobs/uploads/"))).await?;
        let location = started.header(LOCATION).ok_or_else(|| started.invalid("it does not say where to upload"))?;
        let mut url = started.resolve(location)?;
        url.query_pairs_mut().append_pair("digest", &digest);
        self.require(Request::new(Method::PUT, url).header(CONTENT_TYPE, "application/octet-stream").body(contents))
            .await?;
        Ok(descriptor)
    }

    /// Uploads a manifest under `tag`, or else only under its digest.
    pub(super) async fn push_manifest(
        &self,
        tag: Option<&str>,
        media_type: &'static str,
        manifest: &serde_json::Value,
    ) -> Result<Descriptor, Diagnostic> {
        let text = manifest.to_string();
        let descriptor = Descriptor::of(media_type, text.as_bytes());
        let digest = descriptor.sha256()?.to_oci();
        let url = self.url(&format!("manifests/{}", tag.unwrap_or(&digest)));
        self.require(Request::new(Method::PUT, url).header(CONTENT_TYPE, media_type).body(text)).await?;
        Ok(descriptor)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("v2/{}/{path}", self.repository.path()));
        url
    }

    /// Sends a request that must succeed, unless the answer is that there is no such thing.
    async fn find(&self, request: Request) -> Result<Option<Response>, Diagnostic> {
        let response = self.send(request).await?;
        if response.status() == StatusCode::NOT_FOUND { Ok(None) } else { self.check_status(response).await.map(Some) }
    }

    /// Sends a request that must succeed.
    async fn require(&self, request: Request) -> Result<Response, Diagnostic> {
        self.check_status(self.send(request).await?).await
    }

    async fn check_status(&self, response: Response) -> Result<Response, Diagnostic> {
        response.require_success_or_login(login_hint(self.repository.host())).await
    }

    /// Sends a request, and logs in if the registry asks for that. No other server gets the login, or can ask for it.
    async fn send(&self, request: Request) -> Result<Response, Diagnostic> {
        if request.url.origin() != self.root.origin() {
            return self.http.send(request).await;
        }
        let known = self.authorization.lock().clone();
        let response = self.http.send(request.clone().authorization(known)).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.root.origin() {
            return Ok(response);
        }
        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", self.repository.path());
        let Some(authorization) = answer_challenge(self.http, self.repository.host(), &scope, &response).await? else {
            return Ok(response);
        };
        *self.authorization.lock() = Some(authorization.clone());
        self.http.send(request.authorization(Some(authorization))).await
    }
}

/// Returns the target of a header such as `Link: </v2/a/tags/list?last=b>; rel="next"`.
fn next_page(response: &Response) -> Option<&str> {
    let mut links = response.header(LINK)?.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))?;
    Some(target)
}
