//! Converts between a queue's Terraform attributes and SQS's attributes, which have other names and are all text.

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
    /// The attribute's name in SQS.
    sqs_name: &'static str,
    /// Returns the attribute's name in the configuration.
    name: fn() -> &'static str,
    /// Points an error at the attribute in the configuration.
    point_at_attribute: fn(Error) -> Error,
    /// Returns the field as SQS's text, or `None` if its value is left to SQS.
    get: fn(&Queue) -> Option<String>,
    /// Sets the field from SQS's text. Returns `None` if the text cannot be parsed.
    set: fn(&mut Queue, &str) -> Option<()>,
}

/// Builds a [`Mapping`] from each line of the form `SQS name => field ATTRIBUTE_CONSTANT`.
macro_rules! mappings {
    ($($sqs_name:expr => $field:ident $attribute:ident,)*) => {
        &[$(Mapping {
            sqs_name: $sqs_name,
            name: || Queue::$attribute.name(),
            point_at_attribute: |error| error.at(Queue::$attribute),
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

/// Converts a field to and from SQS's text. What SQS leaves out reads as empty, zero or false, as in the Go provider.
trait Field: Sized {
    /// Returns `None` if the value is left to SQS.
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
        attributes.get(self.sqs_name).map_or("", String::as_str)
    }

    /// Returns whether this attribute's value in `live` means the same as `wanted`.
    fn matches(&self, wanted: &str, live: &Attributes) -> bool {
        match (self.sqs_name, self.text(live)) {
            ("Policy", live) => same_policy(wanted, live),
            ("RedrivePolicy" | "RedriveAllowPolicy", live) => same_redrive(wanted, live),
            // Without a KMS key, SQS does not report the period.
            (KMS_REUSE, "") => true,
            (_, "") => matches!(wanted, "" | "false"),
            (_, live) => wanted == live,
        }
    }

    /// Copies this attribute from `live` into `queue`.
    fn copy_into(&self, queue: &mut Queue, live: &Attributes) -> Result<()> {
        let text = self.text(live);
        if self.sqs_name == KMS_REUSE && text.is_empty() {
            queue.kms_data_key_reuse_period_seconds = Some(DEFAULT_KMS_REUSE);
            return Ok(());
        }
        (self.set)(queue, text)
            .ok_or_else(|| Error::new(format!("SQS gives the queue's {} as {text:?}", self.sqs_name)))
    }
}

impl Queue {
    fn attributes(&self) -> Attributes {
        let mut attributes = Attributes::new();
        for mapping in MAPPINGS {
            if let Some(text) = (mapping.get)(self) {
                attributes.insert(mapping.sqs_name.to_owned(), text);
            }
        }
        attributes
    }

    /// Returns the attributes for `CreateQueue`. SQS refuses empty values there, and even a `false` for an attribute
    /// that only FIFO queues have.
    pub(super) fn initial_attributes(&self) -> Attributes {
        let mut attributes = self.attributes();
        attributes.retain(|sqs_name, text| match &**sqs_name {
            "FifoQueue" | "ContentBasedDeduplication" => text == "true",
            _ => !text.is_empty(),
        });
        attributes
    }

    /// Returns the attributes that differ from `prior`. No others are sent, since another resource may manage the
    /// queue's policy.
    pub(super) fn changes_from(&self, prior: &Self) -> Attributes {
        let before = prior.attributes();
        let mut after = self.attributes();
        let gains_key = prior.kms_master_key_id.is_empty() && !self.kms_master_key_id.is_empty();
        after.retain(|sqs_name, text| before.get(sqs_name) != Some(text) || (gains_key && sqs_name == KMS_REUSE));
        after
    }

    /// Copies each attribute that differs in `live`. A value that means the same keeps its configured spelling.
    pub(super) fn refresh_from(&mut self, live: &Attributes) -> Result<()> {
        for mapping in MAPPINGS {
            let is_current = (mapping.get)(self).is_some_and(|known| mapping.matches(&known, live));
            if !is_current {
                mapping.copy_into(self, live)?;
            }
        }
        Ok(())
    }

    /// Copies from `live` each attribute whose value was left to SQS.
    pub(super) fn fill_computed(&mut self, live: &Attributes) -> Result<()> {
        for mapping in MAPPINGS {
            if (mapping.get)(self).is_none() {
                mapping.copy_into(self, live)?;
            }
        }
        Ok(())
    }
}

/// Returns the configuration's names for the `wanted` attributes that `live` does not have yet.
pub(super) fn differing(wanted: &Attributes, live: &Attributes) -> Vec<&'static str> {
    let mut names = Vec::new();
    for mapping in MAPPINGS {
        if let Some(text) = wanted.get(mapping.sqs_name)
            && !mapping.matches(text, live)
        {
            names.push((mapping.name)());
        }
    }
    names
}

/// Points `error` at the attribute that SQS's message names, if there is one.
pub(super) fn point_at_attribute(error: Error, reply: &Reply) -> Error {
    match MAPPINGS.iter().find(|mapping| reply.mentions(mapping.sqs_name)) {
        Some(mapping) => (mapping.point_at_attribute)(error),
        None => error,
    }
}
