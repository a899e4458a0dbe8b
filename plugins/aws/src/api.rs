//! The SQS API of one region, with its throttling and its stale answers dealt with.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json, json};

use crate::reply::Reply;
use crate::tags::Tags;
use crate::{Aws, account, given};

/// A queue's attributes, by SQS's names.
pub(crate) type Attributes = BTreeMap<String, String>;

/// The pauses before asking again after a 500. The host does the same for 502 to 504.
const AFTER_INTERNAL_ERROR: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// The pauses before asking again about a queue that is said not to exist. They add up to the second
/// that SQS may need to show a new one.
const AFTER_NOT_FOUND: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(300), Duration::from_millis(600)];

pub(crate) struct Api<'a> {
    pub(crate) cx: &'a Context<Aws>,
    pub(crate) region: String,
    client: http::Client,
}

impl Aws {
    /// The URL of SQS, if it is not Amazon's usual one.
    pub(crate) fn chosen_sqs_endpoint(&self) -> Option<&str> {
        self.endpoints.iter().find_map(|endpoints| given(&endpoints.sqs)).or(given(&self.sqs_endpoint))
    }

    pub(crate) fn tls_options(&self) -> tls::Options {
        let mut tls = tls::Options::default();
        tls.authorities = given(&self.custom_ca_bundle).map(|_| tls::Pem::file(Self::CUSTOM_CA_BUNDLE));
        tls.skip_verification = self.insecure;
        tls
    }
}

/// Amazon's own URL for a service in a region.
pub(crate) fn amazon_endpoint(service: &str, region: &str) -> String {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    format!("https://{service}.{region}.{domain}")
}

impl<'a> Api<'a> {
    pub(crate) fn new(cx: &'a Context<Aws>, region: String) -> Self {
        let endpoint = cx.chosen_sqs_endpoint().map_or_else(|| amazon_endpoint("sqs", &region), str::to_owned);
        let client = cx.http(&endpoint).tls(cx.tls_options()).header("content-type", "application/x-amz-json-1.0");
        Self { cx, client: client.sigv4("sqs", &region), region }
    }

    /// Sends an action, and waits out any throttling.
    pub(crate) fn send(&self, action: &'static str, input: &Json) -> Result<Reply> {
        let reply = self.attempt(action, input)?;
        #[cfg(feature = "test-panic")]
        assert!(self.cx.random(1)[0] >= 4, "this build panics after one request in 64");
        if !reply.is_throttled() {
            return Ok(reply);
        }
        // Throttled calls queue up here, so that one of them asks again and not hundreds.
        let _turn = self.cx.lock(&format!("throttled {action} in {}", self.region))?;
        self.cx.poll("SQS to stop throttling", || {
            let reply = self.attempt(action, input)?;
            Ok(if reply.is_throttled() { Poll::Retry(reply.error()) } else { Poll::Ready(reply) })
        })
    }

    /// Every action that this provider uses has the same effect when it is repeated.
    fn attempt(&self, action: &'static str, input: &Json) -> Result<Reply> {
        let request = self.client.post([]).header("x-amz-target", &format!("AmazonSQS.{action}"));
        let request = request.body(input.to_string()).idempotent();
        let send = || Ok(Reply::new(action, request.clone().send()?));
        self.repeat_while(Reply::is_internal_error, &AFTER_INTERNAL_ERROR, send)
    }

    fn repeat_while(
        &self,
        is_doubtful: fn(&Reply) -> bool,
        pauses: &[Duration],
        send: impl Fn() -> Result<Reply>,
    ) -> Result<Reply> {
        for pause in pauses {
            let reply = send()?;
            if !is_doubtful(&reply) {
                return Ok(reply);
            }
            self.cx.sleep(*pause);
        }
        send()
    }

    /// Sends an action on a queue that should exist, and believes a "not found" only if it lasts.
    pub(crate) fn insist(&self, action: &'static str, input: &Json) -> Result<Reply> {
        self.insist_while(Reply::is_not_found, action, input)
    }

    fn insist_while(&self, is_doubtful: fn(&Reply) -> bool, action: &'static str, input: &Json) -> Result<Reply> {
        let reply = self.repeat_while(is_doubtful, &AFTER_NOT_FOUND, || self.send(action, input))?;
        if let Some(url) = input["QueueUrl"].as_str().filter(|_| reply.is_not_found()) {
            account::check_owns(self, url)?;
        }
        Ok(reply)
    }

    /// The URL of the queue with this name, unless there is none.
    pub(crate) fn url(&self, name: &str) -> Result<Option<String>> {
        found(&self.insist("GetQueueUrl", &json!({ "QueueName": name }))?, url_in)
    }

    /// A queue's attributes, unless it is gone.
    pub(crate) fn attributes(&self, url: &str) -> Result<Option<Attributes>> {
        found(&self.insist("GetQueueAttributes", &all_attributes_of(url))?, attributes_in)
    }

    /// The same, for a queue that should have a policy. A new one may be as slow to show as a new queue.
    pub(crate) fn attributes_with_policy(&self, url: &str) -> Result<Option<Attributes>> {
        let lacks_policy = |reply: &Reply| {
            reply.is_not_found() || reply.json().is_ok_and(|body| body["Attributes"]["Policy"].is_null())
        };
        found(&self.insist_while(lacks_policy, "GetQueueAttributes", &all_attributes_of(url))?, attributes_in)
    }

    /// A queue's tags, unless it is gone.
    pub(crate) fn tags(&self, url: &str) -> Result<Option<Tags>> {
        found(&self.insist("ListQueueTags", &json!({ "QueueUrl": url }))?, tags_in)
    }

    /// One look at a queue's attributes, for a caller that is waiting for them to change.
    pub(crate) fn glimpse(&self, url: &str) -> Result<Option<Attributes>> {
        found(&self.send("GetQueueAttributes", &all_attributes_of(url))?, attributes_in)
    }
}

fn all_attributes_of(url: &str) -> Json {
    json!({ "QueueUrl": url, "AttributeNames": ["All"] })
}

pub(crate) fn found<T>(reply: &Reply, read: fn(Json) -> Result<T>) -> Result<Option<T>> {
    if reply.is_not_found() { Ok(None) } else { read(reply.json()?).map(Some) }
}

pub(crate) fn url_in(body: Json) -> Result<String> {
    body["QueueUrl"].as_str().map(str::to_owned).ok_or_else(|| unexpected("a queue's URL"))
}

fn attributes_in(body: Json) -> Result<Attributes> {
    let attributes = serde_json::from_value::<Attributes>(body["Attributes"].clone()).ok();
    attributes.filter(|all| all.contains_key("QueueArn")).ok_or_else(|| unexpected("a queue's attributes"))
}

fn tags_in(body: Json) -> Result<Tags> {
    let tags = serde_json::from_value::<Option<Tags>>(body["Tags"].clone());
    tags.map(Option::unwrap_or_default).map_err(|_| unexpected("a queue's tags"))
}

fn unexpected(what: &str) -> Error {
    Error::new(format!("the endpoint did not answer with {what}")).hint("check that the endpoint is that of SQS")
}
