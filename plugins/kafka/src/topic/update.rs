//! Updates a topic's settings, replication factor and number of partitions in place.

use bulkhead_sdk::prelude::*;

use super::describe::TopicDescription;
use super::{CLUSTER_DEFAULT_FACTOR, Topic, change_error, replicas, settings};
use crate::cluster::Cluster;
use crate::protocol::BrokerError;
use crate::protocol::configs::AlterConfigs;
use crate::protocol::error::UNKNOWN_TOPIC_OR_PARTITION;
use crate::protocol::topics::{AlterReassignments, CreatePartitions};
use crate::{Identified, Kafka};

impl Update for Topic {
    fn update(&mut self, cx: &Context<Kafka>, prior: &Self, output: Identified) -> Result<Identified> {
        self.update_config(cx, prior)?;
        // New partitions copy the replication factor of the old ones, so the factor changes first.
        if self.replication_factor != prior.replication_factor && self.replication_factor != CLUSTER_DEFAULT_FACTOR {
            self.update_replication_factor(cx, self.replication_factor.try_into()?)?;
        }
        if self.partitions != prior.partitions {
            self.add_partitions(cx)?;
        }
        Ok(output)
    }
}

impl Topic {
    fn update_config(&self, cx: &Context<Kafka>, prior: &Self) -> Result<()> {
        let changes = settings::changes(&prior.config, &self.config, &cx.ignore_topic_config);
        if changes.is_empty() {
            return Ok(());
        }
        let cluster = Cluster::new(cx);
        cluster.send_change(&AlterConfigs { topic: &self.name, changes: &changes })?.check(change_error)?;

        let result = cluster.wait_with_progress("the settings to show", || {
            let overrides = self.describe(cx)?.map(|topic| topic.overrides).unwrap_or_default();
            let pending_keys = settings::pending_keys(&changes, &overrides);
            if pending_keys.is_empty() {
                return Ok(Poll::Ready(()));
            }
            Ok(Poll::Pending(format!("not yet: {}", pending_keys.join(", "))))
        });
        result.map_err(|error| match error.code() {
            Some("timeout") => error.at(Self::CONFIG).hint(
                "remove a setting that the broker accepts and ignores, as Redpanda does with `min.insync.replicas`; \
                 to wait longer, raise the provider's `timeout`",
            ),
            _ => error,
        })
    }

    fn update_replication_factor(&self, cx: &Context<Kafka>, factor: usize) -> Result<()> {
        let cluster = Cluster::new(cx);
        let listed_partitions = cluster.query(&self.metadata_request())??.partitions.unwrap_or_default();
        let metadata = self.metadata_after_reassignments(cx, &listed_partitions)?;
        let Some(partitions) = metadata.partitions else {
            return Err(BrokerError::new(UNKNOWN_TOPIC_OR_PARTITION, "").into());
        };
        let reassignments = replicas::plan_reassignments(&partitions, &metadata.brokers, factor)
            .map_err(|error| error.at(Self::REPLICATION_FACTOR))?;
        if reassignments.is_empty() {
            return Ok(());
        }
        let request = AlterReassignments { topic: &self.name, reassignments: &reassignments };
        cluster.send_change(&request)?.check(change_error)?;
        self.wait_until(cx, "the replicas to move", |topic| {
            replicas::is_reassignment_complete(&partitions, &topic.partitions, factor)
        })
    }

    fn add_partitions(&self, cx: &Context<Kafka>) -> Result<()> {
        let request = CreatePartitions { topic: &self.name, total: self.partitions };
        Cluster::new(cx).send_change(&request)?.check(change_error)?;
        let total = usize::try_from(self.partitions)?;
        self.wait_until(cx, "the new partitions to show", |topic| topic.partitions.len() >= total)
    }

    /// Waits until a bootstrap server has the topic, and `condition` is true of it.
    fn wait_until(
        &self,
        cx: &Context<Kafka>,
        event: &str,
        condition: impl Fn(&TopicDescription) -> bool,
    ) -> Result<()> {
        Cluster::new(cx).wait_for(event, || {
            let description = self.describe(cx)?;
            Ok(description.is_some_and(|topic| condition(&topic)))
        })
    }
}
