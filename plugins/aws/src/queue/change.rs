//! Writing to a queue, and waiting until the write shows.

use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::json;

use super::{Queue, attributes};
use crate::api::{Api, Attributes};
use crate::tags::Tags;

/// What one create or update writes.
pub(super) struct Change {
    pub(super) attributes: Attributes,
    pub(super) tagged: Tags,
    pub(super) untagged: Vec<String>,
}

impl Change {
    pub(super) fn send(&self, api: &Api, url: &str) -> Result<()> {
        if !self.attributes.is_empty() {
            let input = json!({ "QueueUrl": url, "Attributes": self.attributes });
            let reply = api.with_policy(|| api.insist("SetQueueAttributes", &input))?;
            reply.json().map_err(|error| attributes::blame(error, &reply))?;
        }
        // Removals go first, to make room under the limit on tags.
        if !self.untagged.is_empty() {
            api.insist("UntagQueue", &json!({ "QueueUrl": url, "TagKeys": self.untagged }))?.json()?;
        }
        if !self.tagged.is_empty() {
            let reply = api.insist("TagQueue", &json!({ "QueueUrl": url, "Tags": self.tagged }))?;
            reply.json().map_err(|error| error.at(Queue::TAGS))?;
        }
        Ok(())
    }

    /// Waits until the queue reads back as it was written, and returns its attributes.
    pub(super) fn settle(&self, api: &Api, url: &str) -> Result<Attributes> {
        let look = || {
            let Some(live) = api.glimpse(url)? else { return Ok(Poll::Pending("it is not visible yet".to_owned())) };
            let mut stale = attributes::differing(&self.attributes, &live);
            if stale.is_empty() && !self.shows_in_tags(api, url)? {
                stale.push(Queue::TAGS.name());
            }
            Ok(if stale.is_empty() {
                Poll::Ready(live)
            } else {
                Poll::Pending(format!("not yet: {}", stale.join(", ")))
            })
        };
        api.settle(Duration::MAX, "the queue to read back as written", || match look() {
            // The write has been accepted, so a broken connection is no reason to give up.
            Err::<_, Error>(error) if matches!(error.code(), Some("connect" | "io")) => Ok(Poll::Retry(error)),
            result => result,
        })
    }

    fn shows_in_tags(&self, api: &Api, url: &str) -> Result<bool> {
        if self.tagged.is_empty() && self.untagged.is_empty() {
            return Ok(true);
        }
        Ok(api.tags(url)?.is_some_and(|live| {
            self.tagged.iter().all(|(key, value)| live.get(key) == Some(value))
                && !self.untagged.iter().any(|key| live.contains_key(key))
        }))
    }
}
