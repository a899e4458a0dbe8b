//! Signed requests to AWS, as the account that the settings allow.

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
use super::settings::Settings;
use crate::StateError;
use crate::remote::{Client, Repeat, Request, Response};

pub(super) struct Api {
    /// Where the state is, for messages.
    pub(super) location: String,
    client: Client,
    identity: Identity,
    sts: Endpoint,
    allowed_accounts: Vec<String>,
    forbidden_accounts: Vec<String>,
    /// Set once the account has been found acceptable.
    region: OnceCell<String>,
    /// Set once the store has shown that it wants the ETag in a condition without its quotes, as Ceph does.
    pub(super) wants_bare_etags: AtomicBool,
}

impl Api {
    pub(super) fn new(settings: Settings<'_>, location: String) -> Result<Self, Diagnostic> {
        settings.0.text("region").map(check_region).transpose()?;
        Ok(Self {
            client: settings.client(&location)?,
            sts: Endpoint::new("sts", settings)?,
            identity: Identity::new(settings.0.settings, &settings.environment())?,
            allowed_accounts: settings.strings("allowed_account_ids"),
            forbidden_accounts: settings.strings("forbidden_account_ids"),
            region: OnceCell::new(),
            wants_bare_etags: AtomicBool::new(false),
            location,
        })
    }

    /// Signs and sends the request that `build` makes from the service's address.
    pub(super) async fn send(
        &self,
        action: &'static str,
        endpoint: &Endpoint,
        repeat: Repeat,
        build: impl FnOnce(Url) -> Request,
    ) -> Result<Response, StateError> {
        let region = self.region.get_or_try_init(|| self.begin()).await?;
        let request = self.sign(endpoint, region, build(endpoint.url(region)?)).await?;
        self.client.send(action, &request, repeat).await
    }

    async fn sign(&self, endpoint: &Endpoint, region: &str, request: Request) -> Result<Request, Diagnostic> {
        let Request { method, url, headers, body } = request;
        let headers = self.identity.keys().await?.sign(endpoint.service, region, &method, &url, headers, &body).await?;
        Ok(Request { method, url, headers, body })
    }

    async fn begin(&self) -> Result<String, StateError> {
        let region = self.identity.region().await?.ok_or_else(|| {
            Diagnostic::error("the s3 backend has no region").hint("set `region` in its block, or AWS_REGION")
        })?;
        check_region(&region)?;
        if self.allowed_accounts.is_empty() && self.forbidden_accounts.is_empty() {
            return Ok(region);
        }
        let account = self.account(&region).await?;
        let is_allowed = self.allowed_accounts.is_empty() || self.allowed_accounts.contains(&account);
        if is_allowed && !self.forbidden_accounts.contains(&account) {
            return Ok(region);
        }
        let setting = if is_allowed { "forbidden_account_ids" } else { "allowed_account_ids" };
        let refusal = Diagnostic::error(format!("the backend's `{setting}` rules out the AWS account {account:?}"));
        Err(refusal.hint("check which credentials are in use").into())
    }

    async fn account(&self, region: &str) -> Result<String, StateError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            get_caller_identity_result: Caller,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Caller {
            account: String,
        }
        const ACTION: &str = "check the AWS account for";
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        let request = Request {
            method: Method::POST,
            url: self.sts.url(region)?,
            headers: HeaderMap::from_iter([(http::header::CONTENT_TYPE, form)]),
            body: Bytes::from_static(b"Action=GetCallerIdentity&Version=2011-06-15"),
        };
        let response = self.client.send(ACTION, &self.sign(&self.sts, region, request).await?, Repeat::Freely).await?;
        let answer: Answer =
            xml(&response).ok_or_else(|| self.unexpected(ACTION, &response, "sts:GetCallerIdentity"))?;
        Ok(answer.get_caller_identity_result.account)
    }

    /// The error for an answer that is not the one hoped for. `permission` is what IAM must allow, and on what.
    ///
    /// It quotes only the code and the message: the rest of the body may repeat a session token.
    pub(super) fn unexpected(&self, action: &'static str, response: &Response, permission: &str) -> StateError {
        let ServiceError { code, message } = ServiceError::parse(&response.body);
        let is_denied =
            code.starts_with("AccessDenied") || (response.status == StatusCode::FORBIDDEN && code.is_empty());
        let said = if message.is_empty() { code.clone() } else { format!("{code} ({message})") };
        let words = match response.header("x-amz-bucket-region") {
            Some(theirs) if self.region.get().is_some_and(|ours| ours != theirs) => {
                format!("{code} (the bucket is in {theirs}: set `region` to that)")
            }
            _ if response.status.is_success() => "its answer is not one that AWS gives".into(),
            _ if is_denied => format!("this needs {permission}; {said}"),
            _ if response.status == StatusCode::FORBIDDEN => format!("{said}, for {permission}"),
            _ => said,
        };
        self.client.unexpected(action, response, &words)
    }
}

pub(super) fn xml<T: DeserializeOwned>(response: &Response) -> Option<T> {
    quick_xml::de::from_reader(&response.body[..]).ok()
}
