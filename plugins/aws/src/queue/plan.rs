//! The checks and plans for a queue that its schema cannot express. None of them asks SQS.

use bulkhead_sdk::prelude::*;

use super::name::{FIFO_SUFFIX, LONGEST_FIFO_PREFIX};
use super::{Assigned, Queue};
use crate::document::{self, same_policy, same_redrive};
use crate::{Aws, location, tags};

impl Validate for Queue {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        let own = config.get(Self::TAGS).unwrap_or_default();
        tags::problems(&own).for_each(|error| problems.error(error.at(Self::TAGS)));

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
        let is =
            |attribute, value| config.get::<Queue, Option<String>>(attribute).flatten().is_some_and(|own| own == value);
        if is(Self::FIFO_THROUGHPUT_LIMIT, "perMessageGroupId") && is(Self::DEDUPLICATION_SCOPE, "queue") {
            let error = Self::FIFO_THROUGHPUT_LIMIT.error("a limit per message group needs deduplication per group");
            problems.error(error.hint(r#"set `deduplication_scope = "messageGroup"`"#));
        }
    }
}

impl Refine for Queue {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Aws>>) -> Result<()> {
        cx.map_or(Ok(()), |cx| check_kind(plan, cx))?;
        location::plan_region(plan, cx, Self::REGION)?;
        keep_respelt_documents(plan);
        plan_tags(plan, cx);

        let retention = plan.get(Self::MESSAGE_RETENTION_SECONDS);
        if plan.prior().zip(retention).is_some_and(|((prior, _), seconds)| seconds < prior.message_retention_seconds) {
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

/// Checks what depends on `fifo_queue`. Validation cannot, as it comes before the defaults.
fn check_kind(plan: &Plan<Queue>, cx: &Context<Aws>) -> Result<()> {
    let Some(is_fifo) = plan.get(Queue::FIFO_QUEUE) else { return Ok(()) };
    let configured =
        |attribute| plan.get::<Queue, Option<String>>(attribute).flatten().filter(|_| cx.is_configured(attribute));
    let only_fifo = |what: &str| Error::new(format!("{what} is only for FIFO queues")).hint("set `fifo_queue = true`");

    match configured(Queue::NAME).map(|name| name.ends_with(FIFO_SUFFIX)) {
        Some(false) if is_fifo => return Err(Queue::NAME.error("the `name` of a FIFO queue must end in `.fifo`")),
        Some(true) if !is_fifo => return Err(only_fifo("a `name` that ends in `.fifo`").at(Queue::NAME)),
        _ => {}
    }
    let fifo_settings = [Queue::DEDUPLICATION_SCOPE, Queue::FIFO_THROUGHPUT_LIMIT];
    if is_fifo {
        if let Some(attribute) =
            fifo_settings.into_iter().find(|it| configured(*it).is_some_and(|text| text.is_empty()))
        {
            return Err(attribute.error(format!("`{}` cannot be empty for a FIFO queue", attribute.name())));
        }
        if configured(Queue::NAME_PREFIX).is_some_and(|prefix| prefix.len() > LONGEST_FIFO_PREFIX) {
            let problem =
                format!("the `name_prefix` of a FIFO queue must have at most {LONGEST_FIFO_PREFIX} characters");
            return Err(Queue::NAME_PREFIX.error(problem));
        }
        return Ok(());
    }
    if plan.get(Queue::CONTENT_BASED_DEDUPLICATION) == Some(true) {
        return Err(only_fifo("`content_based_deduplication`").at(Queue::CONTENT_BASED_DEDUPLICATION));
    }
    let misplaced = fifo_settings.into_iter().find(|it| configured(*it).is_some_and(|text| !text.is_empty()));
    misplaced.map_or(Ok(()), |attribute| Err(only_fifo(&format!("`{}`", attribute.name())).at(attribute)))
}

fn keep_respelt_documents(plan: &mut Plan<Queue>) {
    let Some((prior, _)) = plan.prior() else { return };
    let documents = [
        (Queue::POLICY, &prior.policy, same_policy as fn(&str, &str) -> bool),
        (Queue::REDRIVE_POLICY, &prior.redrive_policy, same_redrive),
        (Queue::REDRIVE_ALLOW_POLICY, &prior.redrive_allow_policy, same_redrive),
    ];
    let respelt = documents
        .map(|(attribute, before, same)| same(before.as_deref()?, &plan.get(attribute)??).then_some(attribute));
    respelt.into_iter().flatten().for_each(|attribute| plan.keep(attribute));
}

fn plan_tags(plan: &mut Plan<Queue>, cx: Option<&Context<Aws>>) {
    let (Some(cx), Some(own)) = (cx, plan.get(Queue::TAGS)) else { return plan.recompute(Assigned::TAGS_ALL) };
    // The Go provider stores "no tags" as null or as `{}`.
    if !cx.is_configured(Queue::TAGS) && plan.prior().is_some_and(|(prior, _)| prior.tags.is_empty()) {
        plan.keep(Queue::TAGS);
    }
    plan.set(Assigned::TAGS_ALL, cx.managed(cx.with_defaults(&own)));
}
