//! The `Metadata` request, which lists the brokers and says where one topic's replicas are.

use bulkhead_sdk::prelude::*;

use super::error::{BROKER_NOT_AVAILABLE, LEADER_NOT_AVAILABLE, UNKNOWN_TOPIC_OR_PARTITION};
use super::{Api, BrokerError, BrokerResult, Reader, Request, Writer};

/// Asks about the brokers and at most one topic. This type cannot ask about all topics, or have one created.
pub(crate) struct Metadata<'a> {
    pub(crate) topic: Option<&'a str>,
}

/// The response to [`Metadata`].
pub(crate) struct ClusterMetadata {
    pub(crate) brokers: Vec<Node>,
    pub(crate) controller_id: i32,
    /// The topic's partitions, of which there is at least one. `None` means that the topic does not exist, or that the
    /// request named none.
    pub(crate) partitions: Option<Vec<Partition>>,
}

/// A broker, as the cluster advertises it.
pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) rack: Option<String>,
}

/// One partition of a topic.
pub(crate) struct Partition {
    pub(crate) index: i32,
    /// The ids of the brokers that hold a replica. The preferred leader comes first.
    pub(crate) replicas: Vec<i32>,
    /// The ids of the brokers whose replica has caught up with the leader.
    pub(crate) in_sync: Vec<i32>,
}

impl Request for Metadata<'_> {
    // Before version 4, asking about a topic can create it.
    const API: Api = Api { name: "Metadata", key: 3, versions: 4..=9, flexible_since: 9 };
    type Response = ClusterMetadata;

    fn write(&self, writer: &mut Writer) {
        writer.array(self.topic.as_slice(), |writer, name| {
            writer.string(name);
        });
        let allow_auto_topic_creation = false;
        writer.bool(allow_auto_topic_creation);
        if writer.version >= 8 {
            let include_cluster_authorized_operations = false;
            let include_topic_authorized_operations = false;
            writer.bool(include_cluster_authorized_operations).bool(include_topic_authorized_operations);
        }
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<ClusterMetadata>> {
        reader.read_throttle_time()?;
        let brokers = reader.array(read_node)?;
        let _cluster_id = reader.nullable_string()?;
        let controller_id = reader.i32()?;
        if brokers.is_empty() {
            // A broker that has yet to hear from its controller knows no topics either.
            return Ok(Err(BrokerError::new(BROKER_NOT_AVAILABLE, "It knows of no brokers.")));
        }
        let partitions = match self.topic {
            Some(name) => {
                reader.expect_array_of_one()?;
                read_topic(reader, name)?
            }
            None => Ok(None),
        };
        Ok(partitions.map(|partitions| ClusterMetadata { brokers, controller_id, partitions }))
    }
}

fn read_node(reader: &mut Reader) -> Result<Node> {
    let id = reader.i32()?;
    let host = reader.string()?.to_owned();
    let port = reader.i32()?.try_into()?;
    let rack = reader.nullable_string()?.map(str::to_owned);
    Ok(Node { id, host, port, rack })
}

/// Reads the partitions of the topic `name`, or `None` if the topic does not exist.
fn read_topic(reader: &mut Reader, name: &str) -> Result<BrokerResult<Option<Vec<Partition>>>> {
    let result = reader.error_code()?;
    reader.expect_name(name)?;
    let _is_internal = reader.i8()?;
    let partitions = reader.array(read_partition)?;
    Ok(match result {
        Ok(()) if partitions.is_empty() => Err(BrokerError::new(LEADER_NOT_AVAILABLE, "It has no partitions yet.")),
        Ok(()) => Ok(Some(partitions)),
        Err(BrokerError { code: UNKNOWN_TOPIC_OR_PARTITION, .. }) => Ok(None),
        Err(error) => Err(error),
    })
}

fn read_partition(reader: &mut Reader) -> Result<Partition> {
    // A partition's own error is about its leader. Its replicas are listed all the same.
    let _error_code = reader.i16()?;
    let index = reader.i32()?;
    let _leader_id = reader.i32()?;
    if reader.version >= 7 {
        let _leader_epoch = reader.i32()?;
    }
    let replicas = reader.i32_array()?;
    let in_sync = reader.i32_array()?;
    if reader.version >= 5 {
        let _offline_replicas = reader.i32_array()?;
    }
    Ok(Partition { index, replicas, in_sync })
}
