//! Asks the cluster for a topic's partitions, replicas and settings.

use bulkhead_sdk::prelude::*;

use super::{CLUSTER_DEFAULT_FACTOR, Topic, replicas};
use crate::Kafka;
use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::protocol::configs::{DescribeConfigs, Overrides};
use crate::protocol::error::{
    BROKER_NOT_AVAILABLE, CLUSTER_AUTHORIZATION_FAILED, TOPIC_ALREADY_EXISTS, UNKNOWN_TOPIC_OR_PARTITION,
};
use crate::protocol::metadata::{ClusterMetadata, Metadata, Partition};
use crate::protocol::topics::{ListReassignments, ProbeTopicName, TargetReplicas};
use crate::protocol::{BrokerError, BrokerResult, Request};

/// A topic as a broker reports it.
pub(super) struct TopicDescription {
    pub(super) partitions: Vec<Partition>,
    pub(super) overrides: Overrides,
}

impl Topic {
    pub(super) fn metadata_request(&self) -> Metadata<'_> {
        Metadata { topic: Some(&self.name) }
    }

    pub(super) fn exists(&self, cx: &Context<Kafka>) -> Result<bool> {
        let metadata = Cluster::new(cx).query(&self.metadata_request())??;
        Ok(metadata.partitions.is_some())
    }

    /// Returns whether the controller says that the topic's name is taken. It says so only to a user who may create it.
    pub(super) fn is_known_to_controller(&self, cx: &Context<Kafka>) -> Result<bool> {
        let result =
            Cluster::new(cx).query_controller_with(|broker| broker.call(&ProbeTopicName { name: &self.name }))?;
        Ok(result.is_err_and(|error| error.code == TOPIC_ALREADY_EXISTS))
    }

    /// Describes the topic as any bootstrap server has it, or returns `None` if that server does not know it.
    pub(super) fn describe(&self, cx: &Context<Kafka>) -> Result<Option<TopicDescription>> {
        Ok(Cluster::new(cx).query_with(|broker| self.describe_on(broker))??)
    }

    /// Describes the topic as `broker` has it. Both requests go out together, so that a read costs one round trip.
    pub(super) fn describe_on(&self, broker: &mut Broker) -> Result<BrokerResult<Option<TopicDescription>>> {
        let metadata_request = self.metadata_request();
        let configs_request = DescribeConfigs { topic: &self.name };
        broker.send(&metadata_request)?;
        broker.send(&configs_request)?;
        let partitions = broker.receive(&metadata_request)?.map(|metadata| metadata.partitions);
        let overrides = broker.receive(&configs_request)?;
        Ok(match (partitions, overrides) {
            (Ok(None), _) => Ok(None),
            (Ok(Some(partitions)), Ok(overrides)) => Ok(Some(TopicDescription { partitions, overrides })),
            (Ok(Some(_)), Err(BrokerError { code: UNKNOWN_TOPIC_OR_PARTITION, .. })) => {
                Err(BrokerError::new(BROKER_NOT_AVAILABLE, "It lists the topic, but has no settings for it."))
            }
            (Err(error), _) | (_, Err(error)) => Err(error),
        })
    }

    /// Returns the replication factor to store in the state, given the `partitions` that a read found.
    pub(super) fn refreshed_replication_factor(&self, cx: &Context<Kafka>, partitions: &[Partition]) -> Result<i16> {
        let prior_factor = self.replication_factor;
        if prior_factor == CLUSTER_DEFAULT_FACTOR {
            return Ok(prior_factor);
        }
        let listed_factor = replicas::replication_factor(partitions, prior_factor);
        // During an import, the prior factor is 0.
        let may_be_reassigning = prior_factor > 0 && listed_factor > prior_factor;
        if may_be_reassigning
            && let Some(final_partitions) = self.metadata_after_reassignments(cx, partitions)?.partitions
        {
            return Ok(replicas::replication_factor(&final_partitions, prior_factor));
        }
        Ok(listed_factor)
    }

    /// Returns the topic's metadata as it will be once the reassignments in progress have ended. Until then, a
    /// partition lists both its old and its new replicas, and to drop the surplus would undo someone's rebalancing.
    pub(super) fn metadata_after_reassignments(
        &self,
        cx: &Context<Kafka>,
        partitions: &[Partition],
    ) -> Result<ClusterMetadata> {
        let indexes: Vec<_> = partitions.iter().map(|partition| partition.index).collect();
        let result = Cluster::new(cx).query_controller_with(|broker| {
            let targets = match self.list_reassignments(broker, &indexes)? {
                Ok(targets) => targets,
                Err(error) => return Ok(Err(error)),
            };
            // The metadata is requested second, so that it shows any reassignment that ended too early to be listed.
            let metadata = broker.call(&self.metadata_request())?;
            Ok(metadata.map(|metadata| with_target_replicas(metadata, targets)))
        })?;
        Ok(result?)
    }

    /// Lists the reassignments in progress. The list is empty if the broker cannot list them, or the user may not.
    fn list_reassignments(&self, broker: &mut Broker, indexes: &[i32]) -> Result<BrokerResult<TargetReplicas>> {
        if broker.negotiated_version(&ListReassignments::API).is_err() {
            return Ok(Ok(TargetReplicas::new()));
        }
        match broker.call(&ListReassignments { topic: &self.name, partitions: indexes })? {
            // A user who may not see the reassignments cannot disturb them either.
            Err(BrokerError { code: CLUSTER_AUTHORIZATION_FAILED, .. }) => Ok(Ok(TargetReplicas::new())),
            result => Ok(result),
        }
    }
}

/// Replaces the replicas of each partition that is being reassigned with those that it will end up with.
fn with_target_replicas(mut metadata: ClusterMetadata, mut targets: TargetReplicas) -> ClusterMetadata {
    if let Some(partitions) = &mut metadata.partitions {
        for partition in partitions {
            if let Some(replicas) = targets.remove(&partition.index) {
                partition.replicas = replicas;
            }
        }
    }
    metadata
}
