//! `aws_sqs_queue`.

mod attributes;
mod change;
mod create;
mod name;
mod plan;

use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::json;

use self::change::Change;
use crate::api::{Api, Attributes};
use crate::location::{self, QueueUrl};
use crate::tags::Tags;
use crate::{Aws, given};

/// A standard or FIFO queue.
#[derive(Schema, Default)]
#[schema(announces_create, name = "aws_sqs_queue", identity(url), identity_version = 1, key(name, region))]
#[schema(timeouts(create = "3m", update = "3m", delete = "3m"))]
pub(crate) struct Queue {
    /// Its name. That of a FIFO queue ends in `.fifo`. By default, one is made up.
    #[schema(computed, stable, replace, max = 80, pattern = r"^[A-Za-z0-9_-]+(\.fifo)?$")]
    name: Option<String>,
    /// The beginning of a name that is made up. Beside `name`, it must be the beginning of that.
    #[schema(computed, stable, replace, max = 54, pattern = "^[A-Za-z0-9_-]*$")]
    name_prefix: Option<String>,
    /// Its region, if not the provider's.
    #[schema(computed, stable, replace, pattern = "^[a-z0-9-]+$")]
    region: Option<String>,
    /// Its own tags, which win over the provider's `default_tags`.
    #[schema(default = Tags::new())]
    tags: Tags,

    /// Seconds before a new message can be received.
    #[schema(default = 0, max = 900)]
    delay_seconds: u32,
    /// The largest message, in bytes.
    #[schema(default = 262_144, min = 1024, max = 1_048_576)]
    max_message_size: u32,
    /// Seconds for which a message is kept.
    #[schema(default = 345_600, min = 60, max = 1_209_600)]
    message_retention_seconds: u32,
    /// Seconds for which a receive waits for a message.
    #[schema(default = 0, max = 20)]
    receive_wait_time_seconds: u32,
    /// Seconds for which a received message is hidden from others.
    #[schema(default = 30, max = 43_200)]
    visibility_timeout_seconds: u32,

    /// Delivers messages once, and in order.
    #[schema(default = false, replace)]
    fifo_queue: bool,
    /// Takes two messages with the same body for duplicates. FIFO only.
    #[schema(default = false)]
    content_based_deduplication: bool,
    /// Where duplicates are looked for: `queue` or `messageGroup`. FIFO only.
    #[schema(computed, stable, pattern = "^(queue|messageGroup)?$")]
    deduplication_scope: Option<String>,
    /// What the throughput quota applies to: `perQueue` or `perMessageGroupId`. FIFO only.
    #[schema(computed, stable, pattern = "^(perQueue|perMessageGroupId)?$")]
    fifo_throughput_limit: Option<String>,

    /// Encrypts messages with a key that SQS owns. It cannot be `true` beside a `kms_master_key_id`.
    #[schema(computed, stable)]
    sqs_managed_sse_enabled: Option<bool>,
    /// Encrypts messages with this KMS key.
    #[schema(default = "")]
    kms_master_key_id: String,
    /// Seconds for which SQS reuses a data key before it calls KMS again.
    #[schema(computed, stable, min = 60, max = 86_400)]
    kms_data_key_reuse_period_seconds: Option<u32>,

    /// Who may use it, in JSON. If left out, it is not managed; `""` removes it.
    #[schema(computed, stable, json)]
    policy: Option<String>,
    /// Where messages go that keep failing, in JSON. If left out, it is not managed; `""` removes it.
    #[schema(computed, stable, json)]
    redrive_policy: Option<String>,
    /// Which queues may send their failed messages here, in JSON. If left out, it is not managed; `""` removes it.
    #[schema(computed, stable, json)]
    redrive_allow_policy: Option<String>,
}

#[derive(Schema, Default)]
pub(crate) struct Assigned {
    /// Its URL.
    #[schema(stable)]
    id: Option<String>,
    /// Its URL.
    #[schema(stable)]
    url: Option<String>,
    /// Its ARN.
    #[schema(stable)]
    arn: Option<String>,
    /// Its tags and the provider's defaults, less those that the provider ignores.
    #[schema(stable, echoes = "tags")]
    tags_all: Tags,
}

impl Assigned {
    fn at(url: &str, tags_all: Tags) -> Self {
        Self { id: Some(url.to_owned()), url: Some(url.to_owned()), arn: None, tags_all }
    }

    fn with_arn(self, live: &Attributes) -> Self {
        Self { arn: live.get("QueueArn").cloned(), ..self }
    }
}

impl Queue {
    /// The API of the queue's region, and the queue's URL. A create that was cut short left only a name.
    fn locate<'a>(&self, cx: &'a Context<Aws>, assigned: &Assigned) -> Result<Option<(Api<'a>, String)>> {
        if let Some(url) = given(&assigned.id) {
            return Ok(Some((Api::new(cx, location::region_of(cx, url, &self.region)?), url.to_owned())));
        }
        let name = given(&self.name).ok_or_else(|| Error::new("the state has neither the queue's URL nor its name"))?;
        let api = Api::new(cx, location::region(cx, &self.region)?);
        Ok(api.url(name)?.map(|url| (api, url)))
    }
}

impl Resource for Queue {
    type Provider = Aws;
    type Output = Assigned;

    fn create(&mut self, cx: &Context<Aws>) -> Result<Assigned> {
        create::create(self, cx)
    }

    fn read(mut self, cx: &Context<Aws>, assigned: Assigned) -> Result<Option<(Self, Assigned)>> {
        let Some((api, url)) = self.locate(cx, &assigned)? else { return Ok(None) };
        let Some(live) = api.attributes(&url)? else { return Ok(None) };
        let Some(tags) = api.tags(&url)?.map(|tags| cx.managed(tags)) else { return Ok(None) };

        let name = QueueUrl::parse(&url)?.name;
        self.name_prefix.get_or_insert_with(|| name::prefix_of(name).to_owned());
        self.name = Some(name.to_owned());
        self.region = Some(api.region);
        self.tags = cx.own_tags(&tags, &self.tags, &assigned.tags_all);
        self.absorb(&live)?;
        Ok(Some((self, Assigned::at(&url, tags).with_arn(&live))))
    }

    fn delete(&self, cx: &Context<Aws>, assigned: &Assigned) -> Result<()> {
        let Some((api, url)) = self.locate(cx, assigned)? else { return Ok(()) };
        let reply = api.insist("DeleteQueue", &json!({ "QueueUrl": url }))?;
        if reply.is_not_found() {
            return Ok(());
        }
        reply.json()?;
        let name = QueueUrl::parse(&url)?.name;
        create::note_deletion(&api, name)?;
        // A later create goes by the name, so that must be gone too.
        api.settle(Duration::MAX, "the queue to go", || {
            let shows = api.glimpse(&url)?.is_some() || api.glimpse_url(name)?.is_some_and(|named| named == url);
            Ok(if shows { Poll::Pending(String::new()) } else { Poll::Ready(()) })
        })
    }
}

impl Update for Queue {
    fn update(&mut self, cx: &Context<Aws>, prior: &Self, assigned: Assigned) -> Result<Assigned> {
        let (api, url) = prior.locate(cx, &assigned)?.ok_or_else(|| Error::new("the queue no longer exists"))?;
        self.region = Some(api.region.clone());
        self.name_prefix.get_or_insert_default();

        let (before, after) = (cx.managed(assigned.tags_all), cx.managed(cx.with_defaults(&self.tags)));
        let change = Change {
            attributes: self.changes_from(prior),
            untagged: before.keys().filter(|key| !after.contains_key(*key)).cloned().collect(),
            tagged: after.clone().into_iter().filter(|(key, value)| before.get(key) != Some(value)).collect(),
        };
        change.send(&api, &url)?;
        let updated = Assigned { arn: assigned.arn, ..Assigned::at(&url, after) };
        cx.checkpoint(Stage::Complete, self, &updated);

        let live = change.settle(&api, &url)?;
        self.complete(&live)?;
        Ok(updated.with_arn(&live))
    }
}

impl Import for Queue {
    fn import(cx: &Context<Aws>, id: &str) -> Result<Option<(Self, Assigned)>> {
        let (url, region) = location::split_id(id);
        QueueUrl::parse(url)?;
        Self { region, ..Self::default() }.read(cx, Assigned::at(url, Tags::new()))
    }
}
