//! The resource `aws_sqs_queue_policy`.

use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json, json};

use crate::Aws;
use crate::api::{Api, Attributes};
use crate::document::{self, same_policy};
use crate::location::{self, QueueUrl};

/// The time within which SQS promises that reads show a change.
const STALE_FOR: Duration = Duration::from_secs(60);
/// How long to wait for reads to show a change. This resource has no `timeouts` block to configure it.
const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(180);

/// The access policy of a queue, apart from the queue so that it can name the queue's ARN.
#[derive(Schema)]
#[schema(announces_create, name = "aws_sqs_queue_policy", version = 1, identity(queue_url), identity_version = 1)]
#[schema(key(queue_url), disposable)]
pub(crate) struct QueuePolicy {
    /// The queue's URL.
    #[schema(replace)]
    queue_url: String,
    /// The policy, in JSON.
    #[schema(json)]
    policy: String,
    /// The queue's region, if not the provider's.
    #[schema(computed, stable, replace, pattern = "^[a-z0-9-]+$")]
    region: Option<String>,
}

#[derive(Schema)]
pub(crate) struct QueuePolicyOutput {
    /// The queue's URL.
    #[schema(stable)]
    id: String,
}

fn policy_in(attributes: &Attributes) -> &str {
    attributes.get("Policy").map_or("", String::as_str)
}

impl QueuePolicy {
    fn api<'a>(&self, cx: &'a Context<Aws>) -> Result<Api<'a>> {
        let region = location::region_of(cx, &self.queue_url, &self.region);
        Ok(Api::new(cx, region.map_err(|error| error.at(Self::QUEUE_URL))?))
    }

    fn output(&self) -> QueuePolicyOutput {
        QueuePolicyOutput { id: self.queue_url.clone() }
    }

    fn missing_queue(&self) -> Error {
        Self::QUEUE_URL.error(format!("there is no queue at {}", self.queue_url))
    }

    /// Sets the queue's policy. Returns `false` if the queue does not exist.
    fn set(&self, api: &Api, policy: &str) -> Result<bool> {
        let input = json!({ "QueueUrl": self.queue_url, "Attributes": { "Policy": policy } });
        let reply = api.retry_invalid_policy(|| api.send_confirmed("SetQueueAttributes", &input))?;
        if reply.is_not_found() {
            return Ok(false);
        }
        match reply.json() {
            Ok(_) => Ok(true),
            Err(error) if reply.mentions("Policy") => Err(reply.mark_if_rejected(error.at(Self::POLICY))),
            Err(error) => Err(reply.mark_if_rejected(error)),
        }
    }

    fn wait_for(&self, api: &Api, policy: &str) -> Result<()> {
        api.wait_until_consistent(PROPAGATION_TIMEOUT, "SQS to show the change of policy", || {
            let live = api.attributes_once(&self.queue_url)?.unwrap_or_default();
            Ok(if same_policy(policy_in(&live), policy) { Poll::Ready(()) } else { Poll::Pending(String::new()) })
        })
    }

    /// Returns the cache key that records a deletion. If the create in a replacement still sees a policy on the queue,
    /// this key tells it that the answer is stale.
    fn deletion_key(&self) -> String {
        format!("deleted policy of {}", self.queue_url)
    }

    /// Fails if the queue is missing, or has a policy other than one that was just deleted.
    fn check_free(&self, api: &Api) -> Result<()> {
        let has_policy = || {
            let live = api.attributes(&self.queue_url)?.ok_or_else(|| self.missing_queue())?;
            Ok(!same_policy(policy_in(&live), ""))
        };
        if !has_policy()? {
            return Ok(());
        }
        if api.cx.recall::<()>(&self.deletion_key()).is_some() || !api.stays_true(has_policy)? {
            return self.wait_for(api, "");
        }
        let error = Self::QUEUE_URL.error("the queue already has a policy, and can have only one");
        Err(error.hint(format!("to manage it here, import it with the id {:?}", self.queue_url)))
    }

    fn write(&self, api: &Api) -> Result<()> {
        if !self.set(api, &self.policy)? {
            return Err(self.missing_queue().rejected());
        }
        api.cx.checkpoint(Stage::Complete, self, &self.output());
        Ok(())
    }
}

impl Resource for QueuePolicy {
    type Provider = Aws;
    type Output = QueuePolicyOutput;

    fn create(&mut self, cx: &Context<Aws>) -> Result<QueuePolicyOutput> {
        let api = self.api(cx)?;
        self.region = Some(api.region.clone());
        let _queue_lock = cx.lock(&format!("policy of {} in {}", self.queue_url, api.region))?;
        self.check_free(&api).map_err(Error::rejected)?;
        cx.checkpoint(Stage::Intended, self, &self.output());
        self.write(&api)?;
        cx.forget(&self.deletion_key())?;
        // An error would taint the policy, and its replacement would leave the queue without one for a while.
        if let Err(error) = self.wait_for(&api, &self.policy) {
            cx.warn(Error::new("the policy was set, but could not be read back").detail(error.to_string()));
        }
        Ok(self.output())
    }

    fn read(mut self, cx: &Context<Aws>, _: QueuePolicyOutput) -> Result<Option<(Self, QueuePolicyOutput)>> {
        let api = self.api(cx)?;
        let Some(live) = api.attributes_with_policy(&self.queue_url)? else { return Ok(None) };
        let live = policy_in(&live);
        if same_policy(live, "") {
            return Ok(None);
        }
        if !same_policy(live, &self.policy) {
            live.clone_into(&mut self.policy);
        }
        self.region = Some(api.region);
        let output = self.output();
        Ok(Some((self, output)))
    }

    fn delete(&self, cx: &Context<Aws>, _: &QueuePolicyOutput) -> Result<()> {
        let api = self.api(cx)?;
        if !self.set(&api, "")? {
            return Ok(());
        }
        cx.remember(&self.deletion_key(), STALE_FOR, &())?;
        self.wait_for(&api, "")
    }
}

impl Update for QueuePolicy {
    fn update(&mut self, cx: &Context<Aws>, _: &Self, _: QueuePolicyOutput) -> Result<QueuePolicyOutput> {
        let api = self.api(cx)?;
        self.region = Some(api.region.clone());
        self.write(&api)?;
        self.wait_for(&api, &self.policy)?;
        Ok(self.output())
    }
}

impl Import for QueuePolicy {
    fn import(cx: &Context<Aws>, id: &str) -> Result<Option<(Self, QueuePolicyOutput)>> {
        let (url, region) = location::split_id(id);
        Self { queue_url: url.to_owned(), policy: String::new(), region }
            .read(cx, QueuePolicyOutput { id: url.to_owned() })
    }
}

impl Validate for QueuePolicy {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if let Some(url) = config.get(Self::QUEUE_URL)
            && let Err(error) = QueueUrl::parse(&url)
        {
            problems.error(error.at(Self::QUEUE_URL));
        }
        let is_invalid_or_empty = |policy: String| document::parse(&policy).is_none() || same_policy(&policy, "");
        if config.get(Self::POLICY).is_some_and(is_invalid_or_empty) {
            let error = Self::POLICY.error("`policy` must be a JSON object with at least one statement");
            problems.error(error.hint("to leave the queue without a policy, remove this resource"));
        }
    }
}

impl Refine for QueuePolicy {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Aws>>) -> Result<()> {
        if let (Some((prior, _)), Some(policy)) = (plan.prior(), plan.get(Self::POLICY))
            && same_policy(&prior.policy, &policy)
        {
            plan.keep(Self::POLICY);
        }
        location::plan_region(plan, cx, Self::REGION)?;
        if let Some(cx) = cx
            && let Some(url) = plan.get(Self::QUEUE_URL)
            && let Some(region) = plan.get(Self::REGION)
        {
            location::region_of(cx, &url, &region).map_err(|error| error.at(Self::QUEUE_URL))?;
        }
        Ok(())
    }
}

impl Upgrade for QueuePolicy {
    /// Sets `id` to the queue's URL. Version 0 of the schema had a generated id.
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        attributes.insert("id".to_owned(), attributes.get("queue_url").cloned().unwrap_or_default());
        Ok(())
    }
}
