//! A client for the SQS API of one region.
//!
//! SQS is eventually consistent: for a while after a write, a read may give a *stale* answer, which does not show the
//! write. The methods here repeat requests to get past that, except for `send` and those that end in `_once`. Bulkhead
//! itself retries after throttling and server errors.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json, json};

use crate::partition::amazon_endpoint;
use crate::reply::Reply;
use crate::tags::Tags;
use crate::{Aws, account, non_empty};

/// A queue's attributes, by SQS's names.
pub(crate) type Attributes = BTreeMap<String, String>;

/// How many reads in a row must show a change. SQS's servers learn of it one by one, and any of them may answer.
const CONSISTENT_READS: usize = 3;
/// How many reads in a row must show a change once one has been stale. The Go provider uses the same count.
const CONSISTENT_READS_AFTER_STALE: usize = 6;
/// The pause between reads once one has been stale.
const PAUSE_AFTER_STALE: Duration = Duration::from_millis(200);
/// How long IAM may take to make a new role known to SQS.
const IAM_PROPAGATION: Duration = Duration::from_secs(60);
/// The pauses before asking again after an answer that may be stale. They add up to the second
/// that SQS may need to show a new queue.
const STALE_RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(300), Duration::from_millis(600)];

pub(crate) struct Api<'a> {
    pub(crate) cx: &'a Context<Aws>,
    pub(crate) region: String,
    client: http::Client,
}

impl Aws {
    /// Returns the configured URL of SQS, or `None` if Amazon's usual one is to be used.
    pub(crate) fn custom_sqs_endpoint(&self) -> Option<&str> {
        self.endpoints.iter().find_map(|endpoints| non_empty(&endpoints.sqs)).or(non_empty(&self.sqs_endpoint))
    }

    pub(crate) fn tls_options(&self) -> tls::Options {
        let mut tls = tls::Options::default();
        if non_empty(&self.custom_ca_bundle).is_some() {
            tls.authorities = Some(tls::Pem::file(Self::CUSTOM_CA_BUNDLE));
        }
        tls.skip_verification = self.insecure;
        tls
    }
}

impl<'a> Api<'a> {
    pub(crate) fn new(cx: &'a Context<Aws>, region: String) -> Self {
        let endpoint = match cx.custom_sqs_endpoint() {
            Some(url) => url.to_owned(),
            None => amazon_endpoint("sqs", &region),
        };
        let client = cx.http(&endpoint).tls(cx.tls_options()).header("content-type", "application/x-amz-json-1.0");
        Self { cx, client: client.sigv4("sqs", &region), region }
    }

    /// Sends one action. Every action that this provider uses is idempotent, so Bulkhead may retry it.
    pub(crate) fn send(&self, action: &'static str, input: &Json) -> Result<Reply> {
        let request = self.client.post([]).header("x-amz-target", &format!("AmazonSQS.{action}"));
        let response = request.body(input.to_string()).idempotent().send()?;
        #[cfg(feature = "test-panic")]
        assert!(self.cx.random(1)[0] >= 4, "this build panics after one request in 64");
        Ok(Reply::new(action, response))
    }

    /// Sends an action, and repeats it for about a second while its reply may be stale. Returns the last reply.
    fn repeat_while(&self, may_be_stale: fn(&Reply) -> bool, action: &'static str, input: &Json) -> Result<Reply> {
        for pause in STALE_RETRY_PAUSES {
            let reply = self.send(action, input)?;
            if !may_be_stale(&reply) {
                return Ok(reply);
            }
            self.cx.sleep(pause);
        }
        self.send(action, input)
    }

    /// Sends an action on a queue that should exist. A "not found" is returned only if it persists, and only if the
    /// keys belong to the queue's account.
    pub(crate) fn send_confirmed(&self, action: &'static str, input: &Json) -> Result<Reply> {
        self.send_confirmed_while(Reply::is_not_found, action, input)
    }

    fn send_confirmed_while(
        &self,
        may_be_stale: fn(&Reply) -> bool,
        action: &'static str,
        input: &Json,
    ) -> Result<Reply> {
        let reply = self.repeat_while(may_be_stale, action, input)?;
        if reply.is_not_found()
            && let Some(url) = input["QueueUrl"].as_str()
        {
            account::check_owns(self, url)?;
        }
        Ok(reply)
    }

    /// Calls `send`, which may set a policy, and repeats it while SQS calls the policy invalid. SQS does so until IAM
    /// has told it of a new role in the policy. If the wait runs out, this returns the last refusal.
    pub(crate) fn retry_invalid_policy(&self, send: impl Fn() -> Result<Reply>) -> Result<Reply> {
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
        match accepted {
            Ok(reply) => Ok(reply),
            Err(error) => last_refusal.ok_or(error),
        }
    }

    /// Returns whether `condition` stays true for a second. This confirms an answer that would otherwise stop a create.
    pub(crate) fn stays_true(&self, condition: impl Fn() -> Result<bool>) -> Result<bool> {
        for pause in STALE_RETRY_PAUSES {
            self.cx.sleep(pause);
            if !condition()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits until `check` is ready several times in a row, for at most `limit`.
    pub(crate) fn wait_until_consistent<T>(
        &self,
        limit: Duration,
        what: &str,
        check: impl Fn() -> Result<Poll<T>>,
    ) -> Result<T> {
        let mut was_stale = false;
        self.cx.poll_within(limit, what, || {
            let mut reads_left = if was_stale { CONSISTENT_READS_AFTER_STALE } else { CONSISTENT_READS };
            loop {
                let poll = check()?;
                reads_left -= 1;
                let is_ready = matches!(poll, Poll::Ready(_));
                was_stale |= !is_ready;
                if !is_ready || reads_left == 0 {
                    return Ok(poll);
                }
                if was_stale {
                    self.cx.sleep(PAUSE_AFTER_STALE);
                }
            }
        })
    }

    /// Returns the URL of the queue with this name, or `None` if there is no such queue.
    pub(crate) fn url(&self, name: &str) -> Result<Option<String>> {
        parse_if_found(&self.send_confirmed("GetQueueUrl", &json!({ "QueueName": name }))?, parse_url)
    }

    /// Returns a queue's attributes, or `None` if the queue is gone.
    pub(crate) fn attributes(&self, url: &str) -> Result<Option<Attributes>> {
        parse_if_found(&self.send_confirmed("GetQueueAttributes", &all_attributes_input(url))?, parse_attributes)
    }

    /// Returns the attributes of a queue that should have a policy, or `None` if the queue is gone. A missing policy
    /// is checked again, since a new one may be as slow to show as a new queue.
    pub(crate) fn attributes_with_policy(&self, url: &str) -> Result<Option<Attributes>> {
        let lacks_policy = |reply: &Reply| {
            reply.is_not_found() || reply.json().is_ok_and(|body| body["Attributes"]["Policy"].is_null())
        };
        parse_if_found(
            &self.send_confirmed_while(lacks_policy, "GetQueueAttributes", &all_attributes_input(url))?,
            parse_attributes,
        )
    }

    /// Returns a queue's tags, or `None` if the queue is gone.
    pub(crate) fn tags(&self, url: &str) -> Result<Option<Tags>> {
        parse_if_found(&self.send_confirmed("ListQueueTags", &json!({ "QueueUrl": url }))?, parse_tags)
    }

    /// Asks once for the URL of the queue with this name. The answer may be stale.
    pub(crate) fn url_once(&self, name: &str) -> Result<Option<String>> {
        parse_if_found(&self.send("GetQueueUrl", &json!({ "QueueName": name }))?, parse_url)
    }

    /// Asks once for a queue's attributes, for a caller that is waiting for them to change. The answer may be stale.
    pub(crate) fn attributes_once(&self, url: &str) -> Result<Option<Attributes>> {
        parse_if_found(&self.send("GetQueueAttributes", &all_attributes_input(url))?, parse_attributes)
    }
}

fn all_attributes_input(url: &str) -> Json {
    json!({ "QueueUrl": url, "AttributeNames": ["All"] })
}

/// Parses the body of `reply`, or returns `None` if SQS says that the queue does not exist.
pub(crate) fn parse_if_found<T>(reply: &Reply, parse: fn(Json) -> Result<T>) -> Result<Option<T>> {
    if reply.is_not_found() { Ok(None) } else { parse(reply.json()?).map(Some) }
}

pub(crate) fn parse_url(body: Json) -> Result<String> {
    body["QueueUrl"].as_str().map(str::to_owned).ok_or_else(|| unexpected_reply_error("a queue's URL"))
}

fn parse_attributes(body: Json) -> Result<Attributes> {
    match serde_json::from_value::<Attributes>(body["Attributes"].clone()) {
        Ok(attributes) if attributes.contains_key("QueueArn") => Ok(attributes),
        _ => Err(unexpected_reply_error("a queue's attributes")),
    }
}

fn parse_tags(body: Json) -> Result<Tags> {
    let tags = serde_json::from_value::<Option<Tags>>(body["Tags"].clone());
    tags.map(Option::unwrap_or_default).map_err(|_| unexpected_reply_error("a queue's tags"))
}

fn unexpected_reply_error(what: &str) -> Error {
    Error::new(format!("the endpoint did not answer with {what}")).hint("check that the endpoint is that of SQS")
}
