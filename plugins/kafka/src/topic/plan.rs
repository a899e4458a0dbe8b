//! Validates a topic's configuration, and adjusts the plan that the host derives from the schema.

use bulkhead_sdk::prelude::*;

use super::{CLUSTER_DEFAULT_FACTOR, Topic, retention, settings};
use crate::Kafka;
use crate::cluster::Cluster;

impl Validate for Topic {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::REPLICATION_FACTOR) == Some(0) {
            let error = Self::REPLICATION_FACTOR.error("a topic needs at least 1 replica");
            problems.error(error.hint("-1 leaves the number to the cluster"));
        }
        if matches!(config.get(Self::NAME).as_deref(), Some("." | "..")) {
            problems.error(Self::NAME.error("a topic cannot be called `.` or `..`"));
        }
    }
}

impl Refine for Topic {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Kafka>>) -> Result<()> {
        let Some((prior, _)) = plan.prior() else { return Ok(()) };
        let prior_partitions = prior.partitions;
        let removes_partitions = plan.get(Self::PARTITIONS).is_some_and(|partitions| partitions < prior_partitions);
        let keeps_name = plan.get(Self::NAME).is_some_and(|name| name == prior.name);

        let ignored_keys = cx.map(|cx| cx.ignore_topic_config.clone()).unwrap_or_default();
        if let Some(config) = plan.get(Self::CONFIG) {
            let changes = settings::changes(&prior.config, &config, &ignored_keys);
            if changes.is_empty() {
                plan.keep(Self::CONFIG);
            } else if let Some(reason) = retention::data_loss_reason(&prior.config, &changes) {
                plan.discards_data(&reason);
            }
        }
        if plan.get(Self::REPLICATION_FACTOR) == Some(CLUSTER_DEFAULT_FACTOR) {
            plan.keep(Self::REPLICATION_FACTOR);
        }
        if removes_partitions {
            plan.replace(Self::PARTITIONS);
        }

        // The remaining checks need a configured provider.
        let Some(cx) = cx else { return Ok(()) };
        if removes_partitions || !keeps_name {
            check_enough_brokers(plan, cx)?;
        }
        // This also happens with no edit to the configuration, when someone has added partitions by hand.
        if removes_partitions && keeps_name {
            let warning = "Kafka cannot remove partitions, so the topic will be replaced and its messages lost";
            cx.warn(Self::PARTITIONS.error(warning).hint(format!("to keep it, set `partitions = {prior_partitions}`")));
        }
        Ok(())
    }
}

/// Fails if the cluster has too few brokers for the topic that is to replace the existing one.
fn check_enough_brokers(plan: &Plan<Topic>, cx: &Context<Kafka>) -> Result<()> {
    let Some((prior, _)) = plan.prior() else { return Ok(()) };
    let Some(factor) = plan.get(Topic::REPLICATION_FACTOR) else { return Ok(()) };
    let broker_count = Cluster::new(cx).query(&prior.metadata_request())??.brokers.len();
    if usize::try_from(factor).is_ok_and(|factor| factor > broker_count) {
        let problem = format!("the new topic needs {factor} brokers, and the cluster has {broker_count}");
        return Err(Topic::REPLICATION_FACTOR.error(problem));
    }
    Ok(())
}
