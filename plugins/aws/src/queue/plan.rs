//! The validation and planning of a queue that its schema cannot express. Nothing here sends a request to SQS.

use bulkhead_sdk::prelude::*;

use super::name::{FIFO_SUFFIX, LONGEST_FIFO_PREFIX};
use super::{Queue, QueueOutput};
use crate::document::{self, same_policy, same_redrive};
use crate::{Aws, location, tags};

impl Validate for Queue {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let own_tags = config.get(Self::TAGS).unwrap_or_default();
        for error in tags::problems(&own_tags) {
            problems.error(error.at(Self::TAGS));
        }

        for attribute in [Self::POLICY, Self::REDRIVE_POLICY, Self::REDRIVE_ALLOW_POLICY] {
            if config.get(attribute).flatten().is_some_and(|text| document::parse(&text).is_none()) {
                problems.error(attribute.error(format!("`{}` must be a JSON object", attribute.name())));
            }
        }
        // `-generate-config-out` writes every attribute as it was read, so only a real contradiction is refused.
        if let (Some(Some(name)), Some(Some(prefix))) = (config.get(Self::NAME), config.get(Self::NAME_PREFIX))
            && !name.starts_with(&prefix)
        {
            problems.error(Self::NAME_PREFIX.error("`name` does not start with `name_prefix`").hint("set only one"));
        }
        if config.get(Self::SQS_MANAGED_SSE_ENABLED) == Some(Some(true))
            && config.get(Self::KMS_MASTER_KEY_ID).is_some_and(|key| !key.is_empty())
        {
            let error =
                Self::SQS_MANAGED_SSE_ENABLED.error("a queue is encrypted with SQS's own key or with a KMS key");
            problems.error(error.hint("remove `sqs_managed_sse_enabled` or `kms_master_key_id`"));
        }
        let is_set_to =
            |attribute, value| config.get::<Queue, Option<String>>(attribute).flatten().is_some_and(|own| own == value);
        if is_set_to(Self::FIFO_THROUGHPUT_LIMIT, "perMessageGroupId") && is_set_to(Self::DEDUPLICATION_SCOPE, "queue")
        {
            let error = Self::FIFO_THROUGHPUT_LIMIT.error("a limit per message group needs deduplication per group");
            problems.error(error.hint(r#"set `deduplication_scope = "messageGroup"`"#));
        }
    }
}

impl Refine for Queue {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Aws>>) -> Result<()> {
        if let Some(cx) = cx {
            check_fifo_attributes(plan, cx)?;
        }
        location::plan_region(plan, cx, Self::REGION)?;
        keep_equivalent_documents(plan);
        plan_tags(plan, cx);

        if let Some((prior, _)) = plan.prior()
            && let Some(retention) = plan.get(Self::MESSAGE_RETENTION_SECONDS)
            && retention < prior.message_retention_seconds
        {
            plan.discards_data("`message_retention_seconds` is lowered");
        }

        // A KMS key turns SQS's own encryption off.
        let key = plan.get(Self::KMS_MASTER_KEY_ID);
        if plan.prior().is_some_and(|(prior, _)| key.as_ref() != Some(&prior.kms_master_key_id))
            && cx.is_some_and(|cx| !cx.is_configured(Self::SQS_MANAGED_SSE_ENABLED))
        {
            plan.recompute(Self::SQS_MANAGED_SSE_ENABLED);
        }
        Ok(())
    }
}

/// Checks the attributes that depend on `fifo_queue`. Validation cannot, because it runs before defaults are applied.
fn check_fifo_attributes(plan: &Plan<Queue>, cx: &Context<Aws>) -> Result<()> {
    let Some(is_fifo) = plan.get(Queue::FIFO_QUEUE) else { return Ok(()) };
    let configured = |attribute| match plan.get::<Queue, Option<String>>(attribute) {
        Some(Some(text)) if cx.is_configured(attribute) => Some(text),
        _ => None,
    };
    let fifo_only_error =
        |what: &str| Error::new(format!("{what} is only for FIFO queues")).hint("set `fifo_queue = true`");

    match configured(Queue::NAME).map(|name| name.ends_with(FIFO_SUFFIX)) {
        Some(false) if is_fifo => return Err(Queue::NAME.error("the `name` of a FIFO queue must end in `.fifo`")),
        Some(true) if !is_fifo => return Err(fifo_only_error("a `name` that ends in `.fifo`").at(Queue::NAME)),
        _ => {}
    }
    let fifo_settings = [Queue::DEDUPLICATION_SCOPE, Queue::FIFO_THROUGHPUT_LIMIT];
    if is_fifo {
        for attribute in fifo_settings {
            if configured(attribute).is_some_and(|text| text.is_empty()) {
                return Err(attribute.error(format!("`{}` cannot be empty for a FIFO queue", attribute.name())));
            }
        }
        if configured(Queue::NAME_PREFIX).is_some_and(|prefix| prefix.len() > LONGEST_FIFO_PREFIX) {
            let problem =
                format!("the `name_prefix` of a FIFO queue must have at most {LONGEST_FIFO_PREFIX} characters");
            return Err(Queue::NAME_PREFIX.error(problem));
        }
        return Ok(());
    }
    if plan.get(Queue::CONTENT_BASED_DEDUPLICATION) == Some(true) {
        return Err(fifo_only_error("`content_based_deduplication`").at(Queue::CONTENT_BASED_DEDUPLICATION));
    }
    for attribute in fifo_settings {
        if configured(attribute).is_some_and(|text| !text.is_empty()) {
            return Err(fifo_only_error(&format!("`{}`", attribute.name())).at(attribute));
        }
    }
    Ok(())
}

/// Keeps the prior text of each JSON document whose planned text means the same, so that the plan shows no change.
fn keep_equivalent_documents(plan: &mut Plan<Queue>) {
    let Some((prior, _)) = plan.prior() else { return };
    let documents = [
        (Queue::POLICY, &prior.policy, same_policy as fn(&str, &str) -> bool),
        (Queue::REDRIVE_POLICY, &prior.redrive_policy, same_redrive),
        (Queue::REDRIVE_ALLOW_POLICY, &prior.redrive_allow_policy, same_redrive),
    ];
    let mut unchanged = Vec::new();
    for (attribute, prior_text, is_equivalent) in documents {
        if let Some(prior_text) = prior_text
            && let Some(Some(planned_text)) = plan.get(attribute)
            && is_equivalent(prior_text, &planned_text)
        {
            unchanged.push(attribute);
        }
    }
    for attribute in unchanged {
        plan.keep(attribute);
    }
}

fn plan_tags(plan: &mut Plan<Queue>, cx: Option<&Context<Aws>>) {
    let (Some(cx), Some(own)) = (cx, plan.get(Queue::TAGS)) else { return plan.recompute(QueueOutput::TAGS_ALL) };
    // The Go provider stores "no tags" as null or as `{}`.
    if !cx.is_configured(Queue::TAGS) && plan.prior().is_some_and(|(prior, _)| prior.tags.is_empty()) {
        plan.keep(Queue::TAGS);
    }
    plan.set(QueueOutput::TAGS_ALL, cx.without_ignored_tags(cx.with_default_tags(&own)));
}
