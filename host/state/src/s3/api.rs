//! Signs and sends requests to AWS, after checking that the settings allow the account of the credentials.

use std::sync::atomic::AtomicBool;

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::{Identity, ServiceError, check_region};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::endpoint::Endpoint;
use super::settings;
use crate::remote::{Client, Request, Response, Retry};
use crate::{BackendSetup, StateError};

/// The client and the credentials that all requests for one state share.
pub(super) struct AwsApi {
    /// The location of the state, for messages.
    pub(super) location: String,
    client: Client,
    identity: Identity,
    sts_endpoint: Endpoint,
    allowed_account_ids: Vec<String>,
    forbidden_account_ids: Vec<String>,
    /// The region. It is set before the first request, and only once the account has been found to be allowed.
    region: OnceCell<String>,
    /// Whether the store has shown that it needs the ETag in a condition without its quotes, as Ceph does.
    pub(super) needs_unquoted_etags: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetCallerIdentityResponse {
    get_caller_identity_result: CallerIdentity,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CallerIdentity {
    account: String,
}

impl AwsApi {
    pub(super) fn new(setup: &BackendSetup<'_>, location: String) -> Result<Self, Diagnostic> {
        if let Some(region) = setup.string("region") {
            check_region(region)?;
        }
        Ok(Self {
            client: settings::client(setup, &location)?,
            sts_endpoint: Endpoint::new("sts", setup)?,
            identity: Identity::new(setup.settings, &settings::env_with_overrides(setup))?,
            allowed_account_ids: settings::strings(setup, "allowed_account_ids"),
            forbidden_account_ids: settings::strings(setup, "forbidden_account_ids"),
            region: OnceCell::new(),
            needs_unquoted_etags: AtomicBool::new(false),
            location,
        })
    }

    /// Signs and sends the request that `build` makes from the URL of `endpoint`.
    pub(super) async fn send(
        &self,
        action: &'static str,
        endpoint: &Endpoint,
        retry: Retry,
        build: impl FnOnce(Url) -> Request,
    ) -> Result<Response, StateError> {
        let region = self.region.get_or_try_init(|| self.resolve_region_and_check_account()).await?;
        let request = build(endpoint.url(region)?);
        let request = self.sign(endpoint, region, request).await?;
        self.client.send(action, &request, retry).await
    }

    async fn sign(&self, endpoint: &Endpoint, region: &str, request: Request) -> Result<Request, Diagnostic> {
        let Request { method, url, headers, body } = request;
        let keys = self.identity.keys().await?;
        let headers = keys.sign(endpoint.service, region, &method, &url, headers, &body).await?;
        Ok(Request { method, url, headers, body })
    }

    async fn resolve_region_and_check_account(&self) -> Result<String, StateError> {
        let Some(region) = self.identity.region().await? else {
            let error = Diagnostic::error("the s3 backend has no region");
            return Err(error.hint("set `region` in its block, or AWS_REGION").into());
        };
        check_region(&region)?;
        if !self.allowed_account_ids.is_empty() || !self.forbidden_account_ids.is_empty() {
            let account_id = self.get_account_id(&region).await?;
            self.check_account(&account_id)?;
        }
        Ok(region)
    }

    fn check_account(&self, account_id: &str) -> Result<(), Diagnostic> {
        let is_listed_in = |ids: &[String]| ids.iter().any(|id| id == account_id);
        let setting = if !self.allowed_account_ids.is_empty() && !is_listed_in(&self.allowed_account_ids) {
            "allowed_account_ids"
        } else if is_listed_in(&self.forbidden_account_ids) {
            "forbidden_account_ids"
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(format!("the backend's `{setting}` rules out the AWS account {account_id:?}"))
            .hint("check which credentials are in use"))
    }

    /// Asks STS which account the credentials belong to.
    async fn get_account_id(&self, region: &str) -> Result<String, StateError> {
        const ACTION: &str = "check the AWS account for";
        let content_type = HeaderValue::from_static("application/x-www-form-urlencoded");
        let request = Request {
            method: Method::POST,
            url: self.sts_endpoint.url(region)?,
            headers: HeaderMap::from_iter([(http::header::CONTENT_TYPE, content_type)]),
            body: Bytes::from_static(b"Action=GetCallerIdentity&Version=2011-06-15"),
        };
        let request = self.sign(&self.sts_endpoint, region, request).await?;
        let response = self.client.send(ACTION, &request, Retry::Idempotent).await?;
        match parse_xml::<GetCallerIdentityResponse>(&response) {
            Some(body) => Ok(body.get_caller_identity_result.account),
            None => Err(self.unexpected_response(ACTION, &response, "sts:GetCallerIdentity")),
        }
    }

    /// Returns the error for a response that the caller cannot use. `permission` says what IAM must allow, and on what.
    ///
    /// The error quotes only the code and the message, because the rest of the body may repeat a session token.
    pub(super) fn unexpected_response(
        &self,
        action: &'static str,
        response: &Response,
        permission: &str,
    ) -> StateError {
        let ServiceError { code, message } = ServiceError::parse(&response.body);
        let is_forbidden = response.status == StatusCode::FORBIDDEN;
        let is_access_denied = code.starts_with("AccessDenied") || (is_forbidden && code.is_empty());
        let quoted = if message.is_empty() { code.clone() } else { format!("{code} ({message})") };

        let detail = if let Some(bucket_region) = response.header("x-amz-bucket-region")
            && self.region.get().is_some_and(|region| region != bucket_region)
        {
            format!("{code} (the bucket is in {bucket_region}: set `region` to that)")
        } else if response.status.is_success() {
            "its answer is not one that AWS gives".into()
        } else if is_access_denied {
            format!("this needs {permission}; {quoted}")
        } else if is_forbidden {
            format!("{quoted}, for {permission}")
        } else {
            quoted
        };
        self.client.unexpected_response(action, response, &detail)
    }
}

pub(super) fn parse_xml<T: DeserializeOwned>(response: &Response) -> Option<T> {
    quick_xml::de::from_reader(&response.body[..]).ok()
}
