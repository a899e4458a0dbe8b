//! The resource `aws_sqs_queue`.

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
use crate::{Aws, non_empty};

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
pub(crate) struct QueueOutput {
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

impl QueueOutput {
    fn at(url: &str, tags_all: Tags) -> Self {
        Self { id: Some(url.to_owned()), url: Some(url.to_owned()), arn: None, tags_all }
    }

    fn with_arn(self, live: &Attributes) -> Self {
        Self { arn: live.get("QueueArn").cloned(), ..self }
    }
}

impl Queue {
    /// Returns a client for the queue's region, and the queue's URL. After an interrupted create the state has only a
    /// name, so the URL is looked up, and the result is `None` if no queue has that name.
    fn locate<'a>(&self, cx: &'a Context<Aws>, output: &QueueOutput) -> Result<Option<(Api<'a>, String)>> {
        if let Some(url) = non_empty(&output.id) {
            return Ok(Some((Api::new(cx, location::region_of(cx, url, &self.region)?), url.to_owned())));
        }
        let name =
            non_empty(&self.name).ok_or_else(|| Error::new("the state has neither the queue's URL nor its name"))?;
        let api = Api::new(cx, location::region(cx, &self.region)?);
        Ok(api.url(name)?.map(|url| (api, url)))
    }
}

impl Resource for Queue {
    type Provider = Aws;
    type Output = QueueOutput;

    fn create(&mut self, cx: &Context<Aws>) -> Result<QueueOutput> {
        create::create(self, cx)
    }

    fn read(mut self, cx: &Context<Aws>, output: QueueOutput) -> Result<Option<(Self, QueueOutput)>> {
        let Some((api, url)) = self.locate(cx, &output)? else { return Ok(None) };
        let Some(live) = api.attributes(&url)? else { return Ok(None) };
        let Some(tags) = api.tags(&url)?.map(|tags| cx.without_ignored_tags(tags)) else { return Ok(None) };

        let name = QueueUrl::parse(&url)?.name;
        self.name_prefix.get_or_insert_with(|| name::prefix_of(name).to_owned());
        self.name = Some(name.to_owned());
        self.region = Some(api.region);
        self.tags = cx.own_tags(&tags, &self.tags, &output.tags_all);
        self.refresh_from(&live)?;
        Ok(Some((self, QueueOutput::at(&url, tags).with_arn(&live))))
    }

    fn delete(&self, cx: &Context<Aws>, output: &QueueOutput) -> Result<()> {
        let Some((api, url)) = self.locate(cx, output)? else { return Ok(()) };
        let reply = api.send_confirmed("DeleteQueue", &json!({ "QueueUrl": url }))?;
        if reply.is_not_found() {
            return Ok(());
        }
        reply.json()?;
        let name = QueueUrl::parse(&url)?.name;
        create::record_deletion(&api, name)?;
        // A later create looks the queue up by name, so the name must be gone too.
        api.wait_until_consistent(Duration::MAX, "the queue to go", || {
            let is_visible =
                api.attributes_once(&url)?.is_some() || api.url_once(name)?.is_some_and(|found_url| found_url == url);
            Ok(if is_visible { Poll::Pending(String::new()) } else { Poll::Ready(()) })
        })
    }
}

impl Update for Queue {
    fn update(&mut self, cx: &Context<Aws>, prior: &Self, output: QueueOutput) -> Result<QueueOutput> {
        let (api, url) = prior.locate(cx, &output)?.ok_or_else(|| Error::new("the queue no longer exists"))?;
        self.region = Some(api.region.clone());
        self.name_prefix.get_or_insert_default();

        let prior_tags = cx.without_ignored_tags(output.tags_all);
        let planned_tags = cx.without_ignored_tags(cx.with_default_tags(&self.tags));
        let tags_to_remove = prior_tags.keys().filter(|key| !planned_tags.contains_key(*key)).cloned().collect();
        let mut tags_to_set = planned_tags.clone();
        tags_to_set.retain(|key, value| prior_tags.get(key) != Some(value));
        let change = Change { attributes: self.changes_from(prior), tags_to_set, tags_to_remove };
        change.send(&api, &url)?;
        let updated = QueueOutput { arn: output.arn, ..QueueOutput::at(&url, planned_tags) };
        cx.checkpoint(Stage::Complete, self, &updated);

        let live = change.wait_until_consistent(&api, &url)?;
        self.fill_computed(&live)?;
        Ok(updated.with_arn(&live))
    }
}

impl Import for Queue {
    fn import(cx: &Context<Aws>, id: &str) -> Result<Option<(Self, QueueOutput)>> {
        let (url, region) = location::split_id(id);
        QueueUrl::parse(url)?;
        Self { region, ..Self::default() }.read(cx, QueueOutput::at(url, Tags::new()))
    }
}
