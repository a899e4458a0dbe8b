//! Creates a queue without ever taking over an existing one.
//!
//! This needs care, because SQS answers a `CreateQueue` for a queue that exists with its URL, as if it were new.

use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::json;

use super::change::Change;
use super::{Queue, QueueOutput, attributes, name};
use crate::api::{Api, Attributes, parse_if_found, parse_url};
use crate::location::{self, QueueUrl};
use crate::{Aws, non_empty};

/// How long a deleted queue may still show, and its name cannot be used.
const COOLDOWN: Duration = Duration::from_secs(60);
/// How far the clocks of two SQS servers are assumed to disagree, at most.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);

pub(super) fn create(queue: &mut Queue, cx: &Context<Aws>) -> Result<QueueOutput> {
    let api = Api::new(cx, location::region(cx, &queue.region)?);
    let prefix = non_empty(&queue.name_prefix).unwrap_or(name::DEFAULT_PREFIX);
    let name = queue.name.get_or_insert_with(|| name::generate(cx, prefix, queue.fifo_queue)).clone();
    queue.name_prefix.get_or_insert_with(|| name::prefix_of(&name).to_owned());
    queue.region = Some(api.region.clone());

    // The lock is held until the queue is visible, so that a second resource with this name finds the name taken.
    let _name_lock = cx.lock(&format!("queue {name} in {}", api.region))?;
    let change = Change {
        attributes: queue.initial_attributes(),
        tags_to_set: cx.with_default_tags(&queue.tags),
        tags_to_remove: Vec::new(),
    };
    let (url, free_at) = cx.poll("the name to become free", || try_create(&api, queue, &name, &change))?;
    let output = QueueOutput::at(&url, cx.without_ignored_tags(change.tags_to_set.clone()));
    cx.forget(&deletion_key(&api, &name))?;

    // The name may only have seemed free, because of a stale answer. A queue that is older than that answer belongs to
    // someone else. This must be checked before the checkpoint (the record for crash recovery), which makes the queue
    // this resource's for good.
    if let Ok(Some(live)) = api.attributes_once(&url)
        && let Some(created) = created_at(&live)
        && let Some(free_at) = free_at
        && created + MAX_CLOCK_SKEW < free_at
    {
        return Err(already_exists_error(&name, Some(&url)));
    }
    cx.checkpoint(Stage::Complete, queue, &output);

    match change.wait_until_consistent(&api, &url) {
        Ok(live) => {
            queue.fill_computed(&live)?;
            Ok(output.with_arn(&live))
        }
        // An error would taint the queue, and the next apply would replace it with its messages.
        Err(error) => {
            let warning = Error::new("the queue was created, but could not be read back");
            cx.warn(warning.detail(error.to_string()).hint("the next plan shows whether it differs"));
            Ok(QueueOutput { arn: Some(QueueUrl::parse(&url)?.arn_in(&api.region)), ..output })
        }
    }
}

/// Makes one attempt to create the queue. Returns its URL, and SQS's time when the name was last seen to be free.
fn try_create(api: &Api, queue: &Queue, name: &str, change: &Change) -> Result<Poll<(String, Option<SystemTime>)>> {
    let lookup = api.send("GetQueueUrl", &json!({ "QueueName": name })).map_err(Error::rejected)?;
    if let Some(url) = parse_if_found(&lookup, parse_url).map_err(Error::rejected)? {
        let still_shows = || Ok(api.url_once(name)?.is_some());
        if was_just_deleted(api, name) || !api.stays_true(still_shows).map_err(Error::rejected)? {
            return Ok(Poll::Pending("the old queue still shows".to_owned()));
        }
        return Err(already_exists_error(name, Some(&url)));
    }
    api.cx.checkpoint(Stage::Intended, queue, &QueueOutput::default());

    let mut input = json!({ "QueueName": name, "Attributes": change.attributes });
    if !change.tags_to_set.is_empty() {
        input["tags"] = json!(change.tags_to_set);
    }
    let reply = api.retry_invalid_policy(|| api.send("CreateQueue", &input))?;
    if reply.has_error_code(&["QueueDeletedRecently"]) {
        return Ok(Poll::Pending("SQS holds a deleted queue's name for 60 s".to_owned()));
    }
    if reply.has_error_code(&["QueueNameExists", "QueueAlreadyExists"]) {
        return Err(already_exists_error(name, None));
    }
    let body = reply.json().map_err(|error| reply.mark_if_rejected(attributes::point_at_attribute(error, &reply)))?;
    let url = parse_url(body)?;
    Ok(Poll::Ready((url, lookup.date())))
}

fn created_at(live: &Attributes) -> Option<SystemTime> {
    let seconds: u32 = live.get("CreatedTimestamp")?.split('.').next()?.parse().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.into()))
}

fn already_exists_error(name: &str, url: Option<&str>) -> Error {
    let id = match url {
        Some(url) => format!("the id {url:?}"),
        None => "its URL".to_owned(),
    };
    let hint = format!("to manage it here, import it with {id}; if another resource here has this name, rename one");
    let error = Queue::NAME.error(format!("the queue {name:?} already exists"));
    error.detail("SQS also goes on showing a deleted queue for up to a minute.").hint(hint).rejected()
}

/// Records that a queue was deleted. If the create in a replacement still sees the name, it knows that answer is stale.
pub(super) fn record_deletion(api: &Api, name: &str) -> Result<()> {
    api.cx.remember(&deletion_key(api, name), COOLDOWN, &())
}

fn was_just_deleted(api: &Api, name: &str) -> bool {
    api.cx.recall::<()>(&deletion_key(api, name)).is_some()
}

fn deletion_key(api: &Api, name: &str) -> String {
    format!("deleted {name} in {}", api.region)
}
