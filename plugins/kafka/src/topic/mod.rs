//! The `kafka_topic` resource: its schema, and how a topic is created, read, imported and deleted.

mod describe;
mod plan;
mod replicas;
mod retention;
mod settings;
mod update;

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use self::describe::TopicDescription;
use crate::cluster::Cluster;
use crate::protocol::error::*;
use crate::protocol::topics::{CreateTopic, DeleteTopic};
use crate::{Identified, Kafka, already_exists_error, pending_create, throttle};

/// The replication factor that leaves the choice to the cluster.
const CLUSTER_DEFAULT_FACTOR: i16 = -1;

/// A topic.
#[derive(Schema, Default)]
#[schema(announces_create, key(name))]
pub(crate) struct Topic {
    /// Its name.
    #[schema(replace, pattern = "^[a-zA-Z0-9._-]{1,249}$")]
    name: String,
    /// How many partitions it has. Lowering this replaces the topic, and loses its messages.
    #[schema(min = 1)]
    partitions: i32,
    /// How many copies each partition has, or -1 to leave that to the cluster.
    #[schema(min = -1)]
    replication_factor: i16,
    /// The settings made on the topic itself, such as `retention.ms`.
    #[schema(default = BTreeMap::new())]
    config: BTreeMap<String, String>,
}

impl Topic {
    /// Returns the computed attributes.
    fn output(&self) -> Identified {
        Identified { id: self.name.clone() }
    }
}

/// Converts a broker's error for a change, and adds the attribute that caused it or a hint.
fn change_error(broker_error: BrokerError) -> Error {
    let code = broker_error.code;
    let error = Error::from(broker_error);
    match code {
        INVALID_TOPIC => error.at(Topic::NAME),
        TOPIC_AUTHORIZATION_FAILED => error.hint(
            "on the topic, creating takes the operation Create, settings AlterConfigs, partitions Alter, \
             and deleting Delete",
        ),
        CLUSTER_AUTHORIZATION_FAILED => error.hint("moving replicas takes the operation Alter on the cluster"),
        INVALID_PARTITIONS => error.at(Topic::PARTITIONS),
        INVALID_REPLICATION_FACTOR | INVALID_REPLICA_ASSIGNMENT => error.at(Topic::REPLICATION_FACTOR),
        INVALID_CONFIG => error.at(Topic::CONFIG),
        _ => error,
    }
}

impl Resource for Topic {
    type Provider = Kafka;
    type Output = Identified;

    fn create(&mut self, cx: &Context<Kafka>) -> Result<Identified> {
        let cluster = Cluster::new(cx);
        let _name_lock = cx.lock(&format!("topic {}", self.name))?;
        let already_exists = already_exists_error("topic", &self.name).at(Self::NAME);
        // Any wait for the quota comes first, so that the check of the name is still fresh when the create is sent.
        throttle::wait_for_next_change(cx)?;
        if self.exists(cx).map_err(Error::rejected)? {
            return Err(already_exists.rejected());
        }

        pending_create::mark_checkpoint(cx, || cx.checkpoint(Stage::Intended, self, &self.output()));
        let request = CreateTopic {
            name: &self.name,
            partitions: self.partitions,
            replication_factor: self.replication_factor,
            config: &self.config,
        };
        let is_confirmed = cluster.send_change(&request)?.check(|broker_error| match broker_error.code {
            TOPIC_ALREADY_EXISTS => already_exists.detail(broker_error.message),
            _ => change_error(broker_error),
        })?;
        let write_checkpoint = || cx.checkpoint(Stage::Complete, self, &self.output());
        pending_create::wait_until_visible(cx, "topic", is_confirmed, write_checkpoint, || self.exists(cx))?;
        Ok(self.output())
    }

    fn read(mut self, cx: &Context<Kafka>, _: Identified) -> Result<Option<(Self, Identified)>> {
        let lookup = || Cluster::new(cx).find(|broker| self.describe_on(broker));
        let found = pending_create::find(cx, lookup, || self.is_known_to_controller(cx))?;
        let Some(TopicDescription { partitions, overrides }) = found else {
            return Ok(None);
        };
        self.partitions = partitions.len().try_into()?;
        self.replication_factor = self.refreshed_replication_factor(cx, &partitions)?;
        self.config = settings::refreshed(overrides, &self.config, &cx.ignore_topic_config);
        let output = self.output();
        Ok(Some((self, output)))
    }

    fn delete(&self, cx: &Context<Kafka>, _: &Identified) -> Result<()> {
        let cluster = Cluster::new(cx);
        let response = cluster.send_change(&DeleteTopic { name: &self.name })?;
        // The controller gives the second code if another delete comes between its looking up the name and deleting.
        let is_already_gone = response.failed_with(&[UNKNOWN_TOPIC_OR_PARTITION, UNKNOWN_TOPIC_ID]);
        if !is_already_gone {
            response.check(change_error)?;
        }
        cluster.wait_for("the topic to go", || Ok(!self.exists(cx)?))
    }
}

impl Import for Topic {
    fn import(cx: &Context<Kafka>, id: &str) -> Result<Option<(Self, Identified)>> {
        let topic = Self { name: id.to_owned(), ..Self::default() };
        topic.read(cx, Identified { id: id.to_owned() })
    }
}
