//! Signed requests to AWS, as the account that the settings allow.

use bulkhead_model::Diagnostic;
use bulkhead_net::aws::{Identity, check_region};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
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
}

/// Why a service said no.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Complaint {
    #[serde(alias = "__type")]
    pub(super) code: String,
    #[serde(alias = "message")]
    message: String,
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
        let answer: Answer = xml(&response).ok_or_else(|| self.unexpected(ACTION, &response))?;
        Ok(answer.get_caller_identity_result.account)
    }

    /// Quotes only the code and the message: the rest of a complaint may repeat a session token.
    pub(super) fn unexpected(&self, action: &'static str, response: &Response) -> StateError {
        let Complaint { code, message } = Complaint::of(response);
        let words = match response.header("x-amz-bucket-region") {
            Some(theirs) if self.region.get().is_some_and(|ours| ours != theirs) => {
                format!("{code} (the bucket is in {theirs}: set `region` to that)")
            }
            _ if response.status.is_success() => "its answer is not one that AWS gives".into(),
            _ if message.is_empty() => code,
            _ => format!("{code} ({message})"),
        };
        self.client.unexpected(action, response, &words)
    }
}

impl Complaint {
    pub(super) fn of(response: &Response) -> Self {
        /// STS wraps it once more.
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Wrapped {
            error: Complaint,
        }
        let in_xml = || xml(response).map(|Wrapped { error }| error).or_else(|| xml(response));
        let Self { code, message } = serde_json::from_slice(&response.body).ok().or_else(in_xml).unwrap_or_default();
        // DynamoDB puts a namespace first.
        Self { code: code.rsplit('#').next().unwrap_or_default().into(), message }
    }
}

pub(super) fn xml<T: DeserializeOwned>(response: &Response) -> Option<T> {
    quick_xml::de::from_reader(&response.body[..]).ok()
}
