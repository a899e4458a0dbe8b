//! Writes to a queue, and waits until reads show the write.

use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::json;

use super::{Queue, attributes};
use crate::api::{Api, Attributes};
use crate::tags::Tags;

/// The attributes and tags that one create or update writes.
pub(super) struct Change {
    pub(super) attributes: Attributes,
    pub(super) tags_to_set: Tags,
    pub(super) tags_to_remove: Vec<String>,
}

impl Change {
    pub(super) fn send(&self, api: &Api, url: &str) -> Result<()> {
        if !self.attributes.is_empty() {
            let input = json!({ "QueueUrl": url, "Attributes": self.attributes });
            let reply = api.retry_invalid_policy(|| api.send_confirmed("SetQueueAttributes", &input))?;
            reply.json().map_err(|error| attributes::point_at_attribute(error, &reply))?;
        }
        // Removals go first, to make room under the limit on tags.
        if !self.tags_to_remove.is_empty() {
            api.send_confirmed("UntagQueue", &json!({ "QueueUrl": url, "TagKeys": self.tags_to_remove }))?.json()?;
        }
        if !self.tags_to_set.is_empty() {
            let reply = api.send_confirmed("TagQueue", &json!({ "QueueUrl": url, "Tags": self.tags_to_set }))?;
            reply.json().map_err(|error| error.at(Queue::TAGS))?;
        }
        Ok(())
    }

    /// Waits until the queue reads back as it was written, and returns its attributes.
    pub(super) fn wait_until_consistent(&self, api: &Api, url: &str) -> Result<Attributes> {
        let check = || {
            let Some(live) = api.attributes_once(url)? else {
                return Ok(Poll::Pending("it is not visible yet".to_owned()));
            };
            let mut stale = attributes::differing(&self.attributes, &live);
            if stale.is_empty() && !self.tags_are_visible(api, url)? {
                stale.push(Queue::TAGS.name());
            }
            Ok(if stale.is_empty() {
                Poll::Ready(live)
            } else {
                Poll::Pending(format!("not yet: {}", stale.join(", ")))
            })
        };
        api.wait_until_consistent(Duration::MAX, "the queue to read back as written", || match check() {
            // The write has been accepted, so a broken connection is no reason to give up.
            Err::<_, Error>(error) if matches!(error.code(), Some("connect" | "io")) => Ok(Poll::Retry(error)),
            result => result,
        })
    }

    fn tags_are_visible(&self, api: &Api, url: &str) -> Result<bool> {
        if self.tags_to_set.is_empty() && self.tags_to_remove.is_empty() {
            return Ok(true);
        }
        let Some(live) = api.tags(url)? else { return Ok(false) };
        let are_set = self.tags_to_set.iter().all(|(key, value)| live.get(key) == Some(value));
        Ok(are_set && !self.tags_to_remove.iter().any(|key| live.contains_key(key)))
    }
}
