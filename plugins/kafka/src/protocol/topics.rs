//! The requests that create, grow, move and delete a topic.
//!
//! Each stops short of the version in which a broker refuses a client that is over its quota. In
//! these it makes the change, and says how long the client must wait before the next one (KIP-599).

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use super::{Api, BROKER_TIMEOUT_MS, Reader, Request, Verdict, Writer};

const VALIDATE_ONLY: bool = false;

pub(crate) struct CreateTopic<'a> {
    pub(crate) name: &'a str,
    pub(crate) partitions: i32,
    pub(crate) replication_factor: i16,
    pub(crate) config: &'a BTreeMap<String, String>,
}

impl Request for CreateTopic<'_> {
    const API: Api = Api { name: "CreateTopics", key: 19, versions: 2..=5, flexible_since: 5 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        let (assignments, config) = (Some(0), Vec::from_iter(self.config));
        out.one(|out| {
            out.text(self.name).i32(self.partitions).i16(self.replication_factor).count(assignments);
            out.each(&config, |out, (key, value)| _ = out.text(key).text(value));
        });
        out.i32(BROKER_TIMEOUT_MS).bool(VALIDATE_ONLY);
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        answer.throttle()?.only()?.about(self.name)?.verdict()
    }
}

pub(crate) struct DeleteTopic<'a>(pub(crate) &'a str);

impl Request for DeleteTopic<'_> {
    const API: Api = Api { name: "DeleteTopics", key: 20, versions: 1..=4, flexible_since: 4 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        out.count(Some(1)).text(self.0).i32(BROKER_TIMEOUT_MS);
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        answer.throttle()?.only()?.about(self.0)?.code()
    }
}

pub(crate) struct CreatePartitions<'a> {
    pub(crate) topic: &'a str,
    pub(crate) total: i32,
}

impl Request for CreatePartitions<'_> {
    const API: Api = Api { name: "CreatePartitions", key: 37, versions: 0..=2, flexible_since: 2 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        let assignments = None;
        out.one(|out| _ = out.text(self.topic).i32(self.total).count(assignments));
        out.i32(BROKER_TIMEOUT_MS).bool(VALIDATE_ONLY);
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        answer.throttle()?.only()?.about(self.topic)?.verdict()
    }
}

/// Gives partitions, by index, new lists of replicas.
pub(crate) struct Reassign<'a> {
    pub(crate) topic: &'a str,
    pub(crate) moves: &'a [(i32, Vec<i32>)],
}

impl Request for Reassign<'_> {
    const API: Api = Api { name: "AlterPartitionReassignments", key: 45, versions: 0..=0, flexible_since: 0 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        out.i32(BROKER_TIMEOUT_MS).one(|out| {
            out.text(self.topic).each(self.moves, |out, (index, replicas)| {
                out.i32(*index).count(Some(replicas.len()));
                replicas.iter().for_each(|broker| _ = out.i32(*broker));
            });
        });
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        if let refused @ Err(_) = answer.throttle()?.verdict()? {
            return Ok(refused);
        }
        let verdicts = answer.only()?.about(self.topic)?.each(|partition| partition.i32().and(partition.verdict()))?;
        Ok(verdicts.into_iter().collect())
    }
}

/// Asks which of these partitions are being moved.
pub(crate) struct ListReassignments<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partitions: &'a [i32],
}

/// The replicas that each moving partition, by index, will have in the end.
pub(crate) type Destinations = BTreeMap<i32, Vec<i32>>;

impl Request for ListReassignments<'_> {
    const API: Api = Api { name: "ListPartitionReassignments", key: 46, versions: 0..=0, flexible_since: 0 };
    type Answer = Destinations;

    fn write(&self, out: &mut Writer) {
        out.i32(BROKER_TIMEOUT_MS).one(|out| {
            out.text(self.topic).count(Some(self.partitions.len()));
            self.partitions.iter().for_each(|index| _ = out.i32(*index));
        });
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Destinations>> {
        let verdict = answer.throttle()?.verdict()?;
        let topics = answer.each(|topic| {
            topic.about(self.topic)?.each(|partition| {
                let (index, mut replicas) = (partition.i32()?, partition.numbers()?);
                let (_arriving, leaving) = (partition.numbers()?, partition.numbers()?);
                replicas.retain(|broker| !leaving.contains(broker));
                Ok((index, replicas))
            })
        })?;
        Ok(verdict.map(|()| topics.into_iter().flatten().collect()))
    }
}
