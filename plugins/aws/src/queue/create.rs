//! Creates a queue without ever taking over another's, although SQS answers a `CreateQueue` for one
//! that exists with its URL, as if it were new.

use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::json;

use super::change::Change;
use super::{Assigned, Queue, attributes, name};
use crate::api::{Api, Attributes, found, url_in};
use crate::location::{self, QueueUrl};
use crate::{Aws, given};

/// How long a deleted queue may still show, and its name cannot be used.
const COOLDOWN: Duration = Duration::from_secs(60);
/// How far two of SQS's clocks are taken to disagree.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

pub(super) fn create(queue: &mut Queue, cx: &Context<Aws>) -> Result<Assigned> {
    let api = Api::new(cx, location::region(cx, &queue.region)?);
    let prefix = given(&queue.name_prefix).unwrap_or(name::DEFAULT_PREFIX);
    let name = queue.name.get_or_insert_with(|| name::generate(cx, prefix, queue.fifo_queue)).clone();
    queue.name_prefix.get_or_insert_with(|| name::prefix_of(&name).to_owned());
    queue.region = Some(api.region.clone());

    // Held until the queue shows, so that a second resource of this name finds it taken.
    let _name = cx.lock(&format!("queue {name} in {}", api.region))?;
    let change =
        Change { attributes: queue.initial_attributes(), tagged: cx.with_defaults(&queue.tags), untagged: Vec::new() };
    let (url, free_at) = cx.poll("the name to become free", || claim(&api, queue, &name, &change))?;
    let assigned = Assigned::at(&url, cx.managed(change.tagged.clone()));
    cx.forget(&deletion_key(&api, &name))?;

    // The name may only have seemed free. That must come out before the checkpoint, which is for good.
    let created = api.glimpse(&url).ok().flatten().as_ref().and_then(created_at);
    if created.zip(free_at).is_some_and(|(created, free)| created + CLOCK_SLACK < free) {
        return Err(taken(&name, Some(&url)));
    }
    cx.checkpoint(Stage::Complete, queue, &assigned);

    match change.settle(&api, &url) {
        Ok(live) => {
            queue.complete(&live)?;
            Ok(assigned.with_arn(&live))
        }
        // An error would taint the queue, and the next apply would replace it with its messages.
        Err(error) => {
            let warning = Error::new("the queue was created, but could not be read back");
            cx.warn(warning.detail(error.to_string()).hint("the next plan shows whether it differs"));
            Ok(Assigned { arn: Some(QueueUrl::parse(&url)?.arn_in(&api.region)), ..assigned })
        }
    }
}

/// One try at creating the queue. Gives its URL, and SQS's time when the name was last seen to be free.
fn claim(api: &Api, queue: &Queue, name: &str, change: &Change) -> Result<Poll<(String, Option<SystemTime>)>> {
    let check = api.send("GetQueueUrl", &json!({ "QueueName": name })).map_err(Error::rejected)?;
    if let Some(url) = found(&check, url_in).map_err(Error::rejected)? {
        let still_shows = || Ok(api.glimpse_url(name)?.is_some());
        if was_just_deleted(api, name) || !api.lasts(still_shows).map_err(Error::rejected)? {
            return Ok(Poll::Pending("the old queue still shows".to_owned()));
        }
        return Err(taken(name, Some(&url)));
    }
    api.cx.checkpoint(Stage::Intended, queue, &Assigned::default());

    let mut input = json!({ "QueueName": name, "Attributes": change.attributes });
    if !change.tagged.is_empty() {
        input["tags"] = json!(change.tagged);
    }
    let reply = api.with_policy(|| api.send("CreateQueue", &input))?;
    if reply.is(&["QueueDeletedRecently"]) {
        return Ok(Poll::Pending("SQS holds a deleted queue's name for 60 s".to_owned()));
    }
    if reply.is(&["QueueNameExists", "QueueAlreadyExists"]) {
        return Err(taken(name, None));
    }
    let url = url_in(reply.json().map_err(|error| reply.blame_write(attributes::blame(error, &reply)))?)?;
    Ok(Poll::Ready((url, check.date())))
}

fn created_at(live: &Attributes) -> Option<SystemTime> {
    let seconds: u32 = live.get("CreatedTimestamp")?.split('.').next()?.parse().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.into()))
}

fn taken(name: &str, url: Option<&str>) -> Error {
    let id = url.map_or_else(|| "its URL".to_owned(), |url| format!("the id {url:?}"));
    let hint = format!("to manage it here, import it with {id}; if another resource here has this name, rename one");
    let error = Queue::NAME.error(format!("the queue {name:?} already exists"));
    error.detail("SQS also goes on showing a deleted queue for up to a minute.").hint(hint).rejected()
}

/// Tells the create that follows in a replacement that a queue of this name is only a stale answer.
pub(super) fn note_deletion(api: &Api, name: &str) -> Result<()> {
    api.cx.remember(&deletion_key(api, name), COOLDOWN, &())
}

fn was_just_deleted(api: &Api, name: &str) -> bool {
    api.cx.recall::<()>(&deletion_key(api, name)).is_some()
}

fn deletion_key(api: &Api, name: &str) -> String {
    format!("deleted {name} in {}", api.region)
}
