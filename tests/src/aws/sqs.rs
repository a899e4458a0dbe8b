//! One test's own SQS: an account on the shared moto, behind a proxy that can add the faults that moto lacks.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value as Json, json};

use super::Moto;
use crate::{Request, Response, Server};

const CONTENT_TYPE: (&str, &str) = ("content-type", "application/x-amz-json-1.0");

/// An account with no queues. The test's own calls go straight to moto, and a provider's through the proxy.
pub struct Sqs {
    proxy: Server,
    account: String,
}

/// A request that has reached the proxy.
pub struct SqsCall<'a> {
    /// Such as `CreateQueue`.
    pub action: &'a str,
    /// Its body.
    pub input: Json,
    request: &'a Request,
    account: &'a str,
}

impl SqsCall<'_> {
    /// Passes it on, and returns moto's status and body.
    pub fn forward(&self) -> (u16, Json) {
        let (status, body) = forward(self.request, self.account);
        (status, serde_json::from_str(&body).unwrap_or_else(|_| json!({})))
    }
}

impl Sqs {
    /// The region that this handle's own calls are about, unless they name another.
    pub const REGION: &str = "eu-west-1";

    /// Opens a new account.
    pub fn start() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(100_000_000_000);
        let sqs = Self { proxy: Server::start(), account: NEXT.fetch_add(1, Ordering::Relaxed).to_string() };
        Moto::shared();
        sqs.behave();
        sqs
    }

    /// A `provider` block with fake keys, this endpoint and these further `settings`.
    pub fn provider(endpoint: &str, settings: &str) -> String {
        let region = Self::REGION;
        format!(
            r#"provider "aws" {{
              region                  = "{region}"
              access_key              = "fake-key-id"
              secret_key              = "fake-secret-canary"
              skip_metadata_api_check = true
              endpoints {{ sqs = "{endpoint}" }}
              {settings}
            }}
            "#
        )
    }

    /// The proxy, whose URL is the endpoint for a provider.
    pub fn proxy(&self) -> &Server {
        &self.proxy
    }

    /// The account's id.
    pub fn account(&self) -> &str {
        &self.account
    }

    /// The URL that a provider gets for the queue with this name.
    pub fn url_of(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.proxy.url(), self.account)
    }

    /// Lets `fault` answer first from now on. When it gives nothing, moto answers.
    pub fn intercept(&self, mut fault: impl FnMut(&SqsCall) -> Option<Response> + Send + 'static) {
        let account = self.account.clone();
        self.proxy.intercept(move |request| {
            if request.body.starts_with("Action=GetCallerIdentity") {
                let (status, body) = forward(request, &account);
                return Some(Response::new(status, body));
            }
            let input = serde_json::from_str(&request.body).unwrap_or_default();
            let call = SqsCall { action: action_of(request), input, request, account: &account };
            fault(&call).or_else(|| Some(call.forward()).map(|(status, body)| Response::json(status, &body)))
        });
    }

    /// Ends every fault.
    pub fn behave(&self) {
        self.proxy.behave();
        self.intercept(|_| None);
    }

    /// The SQS actions that reached the proxy since the last look.
    pub fn take_actions(&self) -> Vec<String> {
        let requests = self.proxy.take_requests();
        requests.iter().map(action_of).filter(|action| !action.is_empty()).map(str::to_owned).collect()
    }

    /// Those of them that could change something.
    pub fn take_writes(&self) -> Vec<String> {
        self.take_actions()
            .into_iter()
            .filter(|action| !action.starts_with("Get") && !action.starts_with("List"))
            .collect()
    }

    /// Sends an action that must succeed.
    #[track_caller]
    pub fn call(&self, action: &str, input: &Json) -> Json {
        self.call_in(Self::REGION, action, input)
    }

    /// The same, in another region.
    #[track_caller]
    pub fn call_in(&self, region: &str, action: &str, input: &Json) -> Json {
        let target = format!("AmazonSQS.{action}");
        let headers = [CONTENT_TYPE, ("x-amz-target", &target), ("x-moto-account-id", &self.account)];
        let (status, body) = Moto::shared().send("sqs", region, "POST /", &headers, &input.to_string());
        assert_eq!(status, 200, "{action} {input}: {body}");
        serde_json::from_str(&body).unwrap_or_default()
    }

    /// The names of the queues in a region, sorted.
    pub fn names_in(&self, region: &str) -> Vec<String> {
        let listed = self.call_in(region, "ListQueues", &json!({}));
        let urls = listed["QueueUrls"].as_array().into_iter().flatten();
        let mut names: Vec<_> = urls.filter_map(|url| Some(url.as_str()?.rsplit('/').next()?.to_owned())).collect();
        names.sort();
        names
    }

    /// The same, in [`Self::REGION`].
    pub fn names(&self) -> Vec<String> {
        self.names_in(Self::REGION)
    }

    /// The attributes of a queue that must exist.
    #[track_caller]
    pub fn attributes(&self, name: &str) -> Json {
        self.call("GetQueueAttributes", &json!({ "QueueUrl": name, "AttributeNames": ["All"] }))["Attributes"].take()
    }

    /// Its tags.
    #[track_caller]
    pub fn tags(&self, name: &str) -> Json {
        self.call("ListQueueTags", &json!({ "QueueUrl": name })).get("Tags").cloned().unwrap_or_else(|| json!({}))
    }
}

fn action_of(request: &Request) -> &str {
    request.header("x-amz-target").unwrap_or_default().trim_start_matches("AmazonSQS.")
}

/// Sends `request` to moto as one of `account`.
fn forward(request: &Request, account: &str) -> (u16, String) {
    let kept = ["host", "authorization", "x-amz-target", "content-type"];
    let mut headers: Vec<_> = kept.iter().filter_map(|name| Some((*name, request.header(name)?))).collect();
    headers.push(("x-moto-account-id", account));
    Moto::shared().exchange(&request.line(), &headers, &request.body)
}
