//! The requests that create and delete a topic, add partitions to it, and move its replicas.
//!
//! Each request stops short of the version in which a broker refuses a client that is over its quota. In the versions
//! used here, the broker applies the change, and says how long the client must wait before the next one (KIP-599).

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use super::{Api, BROKER_TIMEOUT_MS, BrokerResult, Reader, Request, Writer};

/// The value of the `validate_only` field, which would make a request a dry run.
const VALIDATE_ONLY: bool = false;

/// Creates one topic, and lets the cluster place its replicas.
pub(crate) struct CreateTopic<'a> {
    pub(crate) name: &'a str,
    pub(crate) partitions: i32,
    pub(crate) replication_factor: i16,
    pub(crate) config: &'a BTreeMap<String, String>,
}

impl CreateTopic<'_> {
    fn write_with(&self, writer: &mut Writer, validate_only: bool) {
        let assignment_count = Some(0);
        let settings = Vec::from_iter(self.config);
        writer.array_of_one(|writer| {
            writer.string(self.name).i32(self.partitions).i16(self.replication_factor).array_length(assignment_count);
            writer.array(&settings, |writer, (key, value)| {
                writer.string(key).string(value);
            });
        });
        writer.i32(BROKER_TIMEOUT_MS).bool(validate_only);
    }
}

impl Request for CreateTopic<'_> {
    const API: Api = Api { name: "CreateTopics", key: 19, versions: 2..=5, flexible_since: 5 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        self.write_with(writer, VALIDATE_ONLY);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        reader.expect_name(self.name)?;
        reader.error_code_and_message()
    }
}

/// Asks the controller whether a topic's name is taken, by a dry run of a create. The controller checks the name first.
///
/// The topic would have no partitions, so even a server that knows no dry runs cannot create it.
pub(crate) struct ProbeTopicName<'a> {
    pub(crate) name: &'a str,
}

impl ProbeTopicName<'_> {
    fn as_create(&self) -> CreateTopic<'_> {
        const NO_SETTINGS: &BTreeMap<String, String> = &BTreeMap::new();
        CreateTopic { name: self.name, partitions: 0, replication_factor: 1, config: NO_SETTINGS }
    }
}

impl Request for ProbeTopicName<'_> {
    const API: Api = CreateTopic::API;
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        self.as_create().write_with(writer, true);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        self.as_create().read(reader)
    }
}

/// Deletes one topic.
pub(crate) struct DeleteTopic<'a> {
    pub(crate) name: &'a str,
}

impl Request for DeleteTopic<'_> {
    const API: Api = Api { name: "DeleteTopics", key: 20, versions: 1..=4, flexible_since: 4 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.array_length(Some(1)).string(self.name).i32(BROKER_TIMEOUT_MS);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        reader.expect_name(self.name)?;
        reader.error_code()
    }
}

/// Adds partitions to a topic until it has `total` of them, and lets the cluster place their replicas.
pub(crate) struct CreatePartitions<'a> {
    pub(crate) topic: &'a str,
    pub(crate) total: i32,
}

impl Request for CreatePartitions<'_> {
    const API: Api = Api { name: "CreatePartitions", key: 37, versions: 0..=2, flexible_since: 2 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        let assignment_count = None;
        writer.array_of_one(|writer| {
            writer.string(self.topic).i32(self.total).array_length(assignment_count);
        });
        writer.i32(BROKER_TIMEOUT_MS).bool(VALIDATE_ONLY);
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        reader.expect_name(self.topic)?;
        reader.error_code_and_message()
    }
}

/// The index of a partition, and the ids of the brokers that are to hold its replicas.
pub(crate) type Reassignment = (i32, Vec<i32>);

/// Gives some of a topic's partitions new lists of replicas.
pub(crate) struct AlterReassignments<'a> {
    pub(crate) topic: &'a str,
    pub(crate) reassignments: &'a [Reassignment],
}

impl Request for AlterReassignments<'_> {
    const API: Api = Api { name: "AlterPartitionReassignments", key: 45, versions: 0..=0, flexible_since: 0 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.i32(BROKER_TIMEOUT_MS);
        writer.array_of_one(|writer| {
            writer.string(self.topic);
            writer.array(self.reassignments, |writer, (index, replicas)| {
                writer.i32(*index).i32_array(replicas);
            });
        });
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        let overall_result = reader.error_code_and_message()?;
        if overall_result.is_err() {
            return Ok(overall_result);
        }
        reader.expect_array_of_one()?;
        reader.expect_name(self.topic)?;
        let partition_results = reader.array(|reader| {
            let _index = reader.i32()?;
            reader.error_code_and_message()
        })?;
        Ok(partition_results.into_iter().collect())
    }
}

/// Asks which of a topic's `partitions` are being reassigned.
pub(crate) struct ListReassignments<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partitions: &'a [i32],
}

/// The replicas that each partition, by index, will have when its reassignment ends.
pub(crate) type TargetReplicas = BTreeMap<i32, Vec<i32>>;

impl Request for ListReassignments<'_> {
    const API: Api = Api { name: "ListPartitionReassignments", key: 46, versions: 0..=0, flexible_since: 0 };
    type Response = TargetReplicas;

    fn write(&self, writer: &mut Writer) {
        writer.i32(BROKER_TIMEOUT_MS);
        writer.array_of_one(|writer| {
            writer.string(self.topic).i32_array(self.partitions);
        });
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<TargetReplicas>> {
        reader.read_throttle_time()?;
        let result = reader.error_code_and_message()?;
        let reassignments_by_topic = reader.array(|reader| {
            reader.expect_name(self.topic)?;
            reader.array(read_reassignment)
        })?;
        Ok(result.map(|()| reassignments_by_topic.into_iter().flatten().collect()))
    }
}

fn read_reassignment(reader: &mut Reader) -> Result<Reassignment> {
    let index = reader.i32()?;
    let mut replicas = reader.i32_array()?;
    let _adding_replicas = reader.i32_array()?;
    let removing_replicas = reader.i32_array()?;
    replicas.retain(|broker_id| !removing_replicas.contains(broker_id));
    Ok((index, replicas))
}
