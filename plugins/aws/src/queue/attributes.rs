//! Between a queue's attributes and SQS's, which have other names and are all text.

use std::str::FromStr;

use bulkhead_sdk::prelude::*;

use super::Queue;
use crate::api::Attributes;
use crate::document::{same_policy, same_redrive};
use crate::reply::Reply;

const KMS_KEY: &str = "KmsMasterKeyId";
const KMS_REUSE: &str = "KmsDataKeyReusePeriodSeconds";
const DEFAULT_KMS_REUSE: u32 = 300;

/// One of SQS's attributes, and the field that holds it.
struct Mapping {
    api: &'static str,
    name: fn() -> &'static str,
    blame: fn(Error) -> Error,
    get: fn(&Queue) -> Option<String>,
    set: fn(&mut Queue, &str) -> Option<()>,
}

macro_rules! mappings {
    ($($api:expr => $field:ident $attribute:ident,)*) => {
        &[$(Mapping {
            api: $api,
            name: || Queue::$attribute.name(),
            blame: |error| error.at(Queue::$attribute),
            get: |queue| queue.$field.to_api(),
            set: |queue, text| Field::from_api(text).map(|value| queue.$field = value),
        }),*]
    };
}

const MAPPINGS: &[Mapping] = mappings! {
    "ContentBasedDeduplication" => content_based_deduplication CONTENT_BASED_DEDUPLICATION,
    "DeduplicationScope" => deduplication_scope DEDUPLICATION_SCOPE,
    "DelaySeconds" => delay_seconds DELAY_SECONDS,
    "FifoQueue" => fifo_queue FIFO_QUEUE,
    "FifoThroughputLimit" => fifo_throughput_limit FIFO_THROUGHPUT_LIMIT,
    KMS_KEY => kms_master_key_id KMS_MASTER_KEY_ID,
    KMS_REUSE => kms_data_key_reuse_period_seconds KMS_DATA_KEY_REUSE_PERIOD_SECONDS,
    "MaximumMessageSize" => max_message_size MAX_MESSAGE_SIZE,
    "MessageRetentionPeriod" => message_retention_seconds MESSAGE_RETENTION_SECONDS,
    "Policy" => policy POLICY,
    "ReceiveMessageWaitTimeSeconds" => receive_wait_time_seconds RECEIVE_WAIT_TIME_SECONDS,
    "RedriveAllowPolicy" => redrive_allow_policy REDRIVE_ALLOW_POLICY,
    "RedrivePolicy" => redrive_policy REDRIVE_POLICY,
    "SqsManagedSseEnabled" => sqs_managed_sse_enabled SQS_MANAGED_SSE_ENABLED,
    "VisibilityTimeout" => visibility_timeout_seconds VISIBILITY_TIMEOUT_SECONDS,
};

/// A field as SQS's text. What SQS leaves out reads as empty, zero or false, as in the Go provider.
trait Field: Sized {
    /// `None` if the value is left to SQS.
    fn to_api(&self) -> Option<String>;
    fn from_api(text: &str) -> Option<Self>;
}

macro_rules! scalar_fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn to_api(&self) -> Option<String> {
                Some(self.to_string())
            }

            fn from_api(text: &str) -> Option<Self> {
                if text.is_empty() { Some(Self::default()) } else { Self::from_str(text).ok() }
            }
        }
    )*};
}

scalar_fields!(bool, u32, String);

impl<T: Field> Field for Option<T> {
    fn to_api(&self) -> Option<String> {
        self.as_ref()?.to_api()
    }

    fn from_api(text: &str) -> Option<Self> {
        T::from_api(text).map(Some)
    }
}

impl Mapping {
    fn text<'a>(&self, attributes: &'a Attributes) -> &'a str {
        attributes.get(self.api).map_or("", String::as_str)
    }

    /// Whether `live` has what `wanted` means.
    fn holds(&self, wanted: &str, live: &Attributes) -> bool {
        match (self.api, self.text(live)) {
            ("Policy", live) => same_policy(wanted, live),
            ("RedrivePolicy" | "RedriveAllowPolicy", live) => same_redrive(wanted, live),
            // Without a KMS key, SQS does not report the period.
            (KMS_REUSE, "") => true,
            (_, "") => matches!(wanted, "" | "false"),
            (_, live) => wanted == live,
        }
    }

    fn take(&self, queue: &mut Queue, live: &Attributes) -> Result<()> {
        let text = self.text(live);
        if self.api == KMS_REUSE && text.is_empty() {
            queue.kms_data_key_reuse_period_seconds = Some(DEFAULT_KMS_REUSE);
            return Ok(());
        }
        (self.set)(queue, text).ok_or_else(|| Error::new(format!("SQS gives the queue's {} as {text:?}", self.api)))
    }
}

impl Queue {
    fn attributes(&self) -> Attributes {
        MAPPINGS.iter().filter_map(|mapping| Some((mapping.api.to_owned(), (mapping.get)(self)?))).collect()
    }

    /// What to create it with. SQS refuses empty values here, and even a `false` for what only FIFO queues have.
    pub(super) fn initial_attributes(&self) -> Attributes {
        let mut attributes = self.attributes();
        attributes.retain(|api, text| match &**api {
            "FifoQueue" | "ContentBasedDeduplication" => text == "true",
            _ => !text.is_empty(),
        });
        attributes
    }

    /// What to set to get here from `prior`. Nothing else is sent, since a policy may be another resource's.
    pub(super) fn changes_from(&self, prior: &Self) -> Attributes {
        let (before, mut after) = (prior.attributes(), self.attributes());
        let gains_key = prior.kms_master_key_id.is_empty() && !self.kms_master_key_id.is_empty();
        after.retain(|api, text| before.get(api) != Some(text) || (gains_key && api == KMS_REUSE));
        after
    }

    /// Takes over what differs in `live`. What means the same keeps its spelling.
    pub(super) fn absorb(&mut self, live: &Attributes) -> Result<()> {
        MAPPINGS.iter().try_for_each(|mapping| match (mapping.get)(self) {
            Some(known) if mapping.holds(&known, live) => Ok(()),
            _ => mapping.take(self, live),
        })
    }

    /// Fills in what was left to SQS.
    pub(super) fn complete(&mut self, live: &Attributes) -> Result<()> {
        MAPPINGS.iter().try_for_each(|mapping| (mapping.get)(self).map_or_else(|| mapping.take(self, live), |_| Ok(())))
    }
}

/// The names, as in configuration, of the `wanted` attributes that `live` does not have yet.
pub(super) fn differing(wanted: &Attributes, live: &Attributes) -> Vec<&'static str> {
    let differs = |mapping: &&Mapping| wanted.get(mapping.api).is_some_and(|wanted| !mapping.holds(wanted, live));
    MAPPINGS.iter().filter(differs).map(|mapping| (mapping.name)()).collect()
}

/// Points `error` at the attribute that SQS complains of, if it names one.
pub(super) fn blame(error: Error, reply: &Reply) -> Error {
    match MAPPINGS.iter().find(|mapping| reply.mentions(mapping.api)) {
        Some(mapping) => (mapping.blame)(error),
        None => error,
    }
}
