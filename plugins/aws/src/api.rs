//! The SQS API of one region, with its stale answers dealt with. The host retries throttling and server errors.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json, json};

use crate::partition::amazon_endpoint;
use crate::reply::Reply;
use crate::tags::Tags;
use crate::{Aws, account, given};

/// A queue's attributes, by SQS's names.
pub(crate) type Attributes = BTreeMap<String, String>;

/// How many reads in a row must show a change. SQS's servers learn of it one by one, and any of them may answer.
const GOOD_READS: usize = 3;
/// The same once a read has been stale, which is the Go provider's count, and the pause between those reads.
const GOOD_READS_AFTER_STALE: usize = 6;
const PAUSE_AFTER_STALE: Duration = Duration::from_millis(200);
/// How long IAM may take to make a new role known to SQS.
const IAM_PROPAGATION: Duration = Duration::from_secs(60);
/// The pauses before asking again after an answer that may be stale. They add up to the second
/// that SQS may need to show a new queue.
const AFTER_DOUBTFUL_ANSWER: [Duration; 3] =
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

impl<'a> Api<'a> {
    pub(crate) fn new(cx: &'a Context<Aws>, region: String) -> Self {
        let endpoint = cx.chosen_sqs_endpoint().map_or_else(|| amazon_endpoint("sqs", &region), str::to_owned);
        let client = cx.http(&endpoint).tls(cx.tls_options()).header("content-type", "application/x-amz-json-1.0");
        Self { cx, client: client.sigv4("sqs", &region), region }
    }

    /// Every action that this provider uses has the same effect when it is repeated.
    pub(crate) fn send(&self, action: &'static str, input: &Json) -> Result<Reply> {
        let request = self.client.post([]).header("x-amz-target", &format!("AmazonSQS.{action}"));
        let response = request.body(input.to_string()).idempotent().send()?;
        #[cfg(feature = "test-panic")]
        assert!(self.cx.random(1)[0] >= 4, "this build panics after one request in 64");
        Ok(Reply::new(action, response))
    }

    fn repeat_while(&self, is_doubtful: fn(&Reply) -> bool, action: &'static str, input: &Json) -> Result<Reply> {
        for pause in AFTER_DOUBTFUL_ANSWER {
            let reply = self.send(action, input)?;
            if !is_doubtful(&reply) {
                return Ok(reply);
            }
            self.cx.sleep(pause);
        }
        self.send(action, input)
    }

    /// Sends an action on a queue that should exist, and believes a "not found" only if it lasts.
    pub(crate) fn insist(&self, action: &'static str, input: &Json) -> Result<Reply> {
        self.insist_while(Reply::is_not_found, action, input)
    }

    fn insist_while(&self, is_doubtful: fn(&Reply) -> bool, action: &'static str, input: &Json) -> Result<Reply> {
        let reply = self.repeat_while(is_doubtful, action, input)?;
        if let Some(url) = input["QueueUrl"].as_str().filter(|_| reply.is_not_found()) {
            account::check_owns(self, url)?;
        }
        Ok(reply)
    }

    /// Sends an action that may set a policy. SQS calls a policy invalid while it does not know a new role in it.
    pub(crate) fn with_policy(&self, send: impl Fn() -> Result<Reply>) -> Result<Reply> {
        let mut last_refusal = None;
        let accepted = self.cx.poll_within(IAM_PROPAGATION, "IAM to know the policy's principals", || {
            last_refusal = None;
            let reply = send()?;
            if !reply.is_invalid_policy() {
                return Ok(Poll::Ready(reply));
            }
            last_refusal = Some(reply);
            Ok(Poll::Pending(String::new()))
        });
        accepted.or_else(|error| last_refusal.ok_or(error))
    }

    /// Whether `holds` stays true for a second. It is for an answer that would otherwise stop a create.
    pub(crate) fn lasts(&self, holds: impl Fn() -> Result<bool>) -> Result<bool> {
        for pause in AFTER_DOUBTFUL_ANSWER {
            self.cx.sleep(pause);
            if !holds()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits until `look` is ready several times in a row, for at most `limit`.
    pub(crate) fn settle<T>(&self, limit: Duration, what: &str, look: impl Fn() -> Result<Poll<T>>) -> Result<T> {
        let mut was_stale = false;
        self.cx.poll_within(limit, what, || {
            let mut reads_left = if was_stale { GOOD_READS_AFTER_STALE } else { GOOD_READS };
            loop {
                let seen = look()?;
                reads_left -= 1;
                let is_ready = matches!(seen, Poll::Ready(_));
                was_stale |= !is_ready;
                if !is_ready || reads_left == 0 {
                    return Ok(seen);
                }
                if was_stale {
                    self.cx.sleep(PAUSE_AFTER_STALE);
                }
            }
        })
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

    /// One look at which queue has this name.
    pub(crate) fn glimpse_url(&self, name: &str) -> Result<Option<String>> {
        found(&self.send("GetQueueUrl", &json!({ "QueueName": name }))?, url_in)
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
