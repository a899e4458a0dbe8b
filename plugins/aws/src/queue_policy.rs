//! `aws_sqs_queue_policy`.

use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json, json};

use crate::Aws;
use crate::api::{Api, Attributes};
use crate::document::{self, same_policy};
use crate::location::{self, QueueUrl};

/// SQS promises that a change shows within this time.
const STALE_FOR: Duration = Duration::from_secs(60);
/// How long to wait for that. This type has no `timeouts` block to say more.
const SETTLING: Duration = Duration::from_secs(180);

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
pub(crate) struct Attached {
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

    fn attached(&self) -> Attached {
        Attached { id: self.queue_url.clone() }
    }

    fn missing_queue(&self) -> Error {
        Self::QUEUE_URL.error(format!("there is no queue at {}", self.queue_url))
    }

    /// Says whether there was a queue to set the policy on.
    fn set(&self, api: &Api, policy: &str) -> Result<bool> {
        let input = json!({ "QueueUrl": self.queue_url, "Attributes": { "Policy": policy } });
        let reply = api.with_policy(|| api.insist("SetQueueAttributes", &input))?;
        if reply.is_not_found() {
            return Ok(false);
        }
        let blame =
            |error: Error| reply.blame_write(if reply.mentions("Policy") { error.at(Self::POLICY) } else { error });
        reply.json().map(|_| true).map_err(blame)
    }

    fn wait_for(&self, api: &Api, policy: &str) -> Result<()> {
        api.settle(SETTLING, "SQS to show the change of policy", || {
            let live = api.glimpse(&self.queue_url)?.unwrap_or_default();
            Ok(if same_policy(policy_in(&live), policy) { Poll::Ready(()) } else { Poll::Pending(String::new()) })
        })
    }

    /// The cache key that tells the create in a replacement that a policy on the queue is only a stale answer.
    fn deletion_key(&self) -> String {
        format!("deleted policy of {}", self.queue_url)
    }

    /// Fails if the queue is missing, or has a policy that is not on its way out.
    fn check_free(&self, api: &Api) -> Result<()> {
        let has_policy = || {
            let live = api.attributes(&self.queue_url)?.ok_or_else(|| self.missing_queue())?;
            Ok(!same_policy(policy_in(&live), ""))
        };
        if !has_policy()? {
            return Ok(());
        }
        if api.cx.recall::<()>(&self.deletion_key()).is_some() || !api.lasts(has_policy)? {
            return self.wait_for(api, "");
        }
        let error = Self::QUEUE_URL.error("the queue already has a policy, and can have only one");
        Err(error.hint(format!("to manage it here, import it with the id {:?}", self.queue_url)))
    }

    fn write(&self, api: &Api) -> Result<()> {
        if !self.set(api, &self.policy)? {
            return Err(self.missing_queue().rejected());
        }
        api.cx.checkpoint(Stage::Complete, self, &self.attached());
        Ok(())
    }
}

impl Resource for QueuePolicy {
    type Provider = Aws;
    type Output = Attached;

    fn create(&mut self, cx: &Context<Aws>) -> Result<Attached> {
        let api = self.api(cx)?;
        self.region = Some(api.region.clone());
        let _queue = cx.lock(&format!("policy of {} in {}", self.queue_url, api.region))?;
        self.check_free(&api).map_err(Error::rejected)?;
        cx.checkpoint(Stage::Intended, self, &self.attached());
        self.write(&api)?;
        cx.forget(&self.deletion_key())?;
        // An error would taint the policy, and its replacement would leave the queue without one for a while.
        if let Err(error) = self.wait_for(&api, &self.policy) {
            cx.warn(Error::new("the policy was set, but could not be read back").detail(error.to_string()));
        }
        Ok(self.attached())
    }

    fn read(mut self, cx: &Context<Aws>, _: Attached) -> Result<Option<(Self, Attached)>> {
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
        let attached = self.attached();
        Ok(Some((self, attached)))
    }

    fn delete(&self, cx: &Context<Aws>, _: &Attached) -> Result<()> {
        let api = self.api(cx)?;
        if !self.set(&api, "")? {
            return Ok(());
        }
        cx.remember(&self.deletion_key(), STALE_FOR, &())?;
        self.wait_for(&api, "")
    }
}

impl Update for QueuePolicy {
    fn update(&mut self, cx: &Context<Aws>, _: &Self, _: Attached) -> Result<Attached> {
        let api = self.api(cx)?;
        self.region = Some(api.region.clone());
        self.write(&api)?;
        self.wait_for(&api, &self.policy).map(|()| self.attached())
    }
}

impl Import for QueuePolicy {
    fn import(cx: &Context<Aws>, id: &str) -> Result<Option<(Self, Attached)>> {
        let (url, region) = location::split_id(id);
        Self { queue_url: url.to_owned(), policy: String::new(), region }.read(cx, Attached { id: url.to_owned() })
    }
}

impl Validate for QueuePolicy {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if let Some(Err(error)) = config.get(Self::QUEUE_URL).as_deref().map(QueueUrl::parse) {
            problems.error(error.at(Self::QUEUE_URL));
        }
        let is_void = |policy: String| document::parse(&policy).is_none() || same_policy(&policy, "");
        if config.get(Self::POLICY).is_some_and(is_void) {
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
        match (cx, plan.get(Self::QUEUE_URL), plan.get(Self::REGION)) {
            (Some(cx), Some(url), Some(region)) => {
                location::region_of(cx, &url, &region).map(drop).map_err(|error| error.at(Self::QUEUE_URL))
            }
            _ => Ok(()),
        }
    }
}

impl Upgrade for QueuePolicy {
    /// Version 0 had an id of its own making.
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        attributes.insert("id".to_owned(), attributes.get("queue_url").cloned().unwrap_or_default());
        Ok(())
    }
}
