//! `Metadata`: the brokers, and where one topic's replicas are.

use bulkhead_sdk::prelude::*;

use super::refusal::{BROKER_NOT_AVAILABLE, LEADER_NOT_AVAILABLE, UNKNOWN_TOPIC};
use super::{Api, Reader, Refusal, Request, Verdict, Writer};

/// Asks about one topic, or none. There is no way here to ask about all, or to have one created.
pub(crate) struct Metadata<'a>(pub(crate) Option<&'a str>);

pub(crate) struct Layout {
    pub(crate) brokers: Vec<Node>,
    pub(crate) controller: i32,
    /// The topic's partitions, of which there is at least one, unless it does not exist.
    pub(crate) partitions: Option<Vec<Partition>>,
}

pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) rack: Option<String>,
}

pub(crate) struct Partition {
    pub(crate) index: i32,
    /// The preferred leader comes first.
    pub(crate) replicas: Vec<i32>,
    pub(crate) in_sync: Vec<i32>,
}

impl Request for Metadata<'_> {
    // Before version 4, asking about a topic can create it.
    const API: Api = Api { name: "Metadata", key: 3, versions: 4..=9, flexible_since: 9 };
    type Answer = Layout;

    fn write(&self, out: &mut Writer) {
        let (auto_create, list_permissions) = (false, false);
        out.each(self.0.as_slice(), |out, name| _ = out.text(name)).bool(auto_create);
        if out.version >= 8 {
            out.bool(list_permissions).bool(list_permissions);
        }
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Layout>> {
        let brokers = answer.throttle()?.each(node)?;
        let (_cluster, controller) = (answer.optional_text()?, answer.i32()?);
        if brokers.is_empty() {
            // A broker that has yet to hear from its controller knows no topics either.
            return Ok(Err(Refusal::new(BROKER_NOT_AVAILABLE, "It knows of no brokers.")));
        }
        let partitions = self.0.map_or(Ok(Ok(None)), |name| topic(answer.only()?, name))?;
        Ok(partitions.map(|partitions| Layout { brokers, controller, partitions }))
    }
}

fn node(answer: &mut Reader) -> Result<Node> {
    let (id, host, port) = (answer.i32()?, answer.text()?.to_owned(), answer.i32()?.try_into()?);
    Ok(Node { id, host, port, rack: answer.optional_text()?.map(str::to_owned) })
}

fn topic(answer: &mut Reader, name: &str) -> Result<Verdict<Option<Vec<Partition>>>> {
    let (verdict, _internal) = (answer.code()?, answer.about(name)?.i8()?);
    let partitions = answer.each(partition)?;
    Ok(match verdict {
        Ok(()) if partitions.is_empty() => Err(Refusal::new(LEADER_NOT_AVAILABLE, "It has no partitions yet.")),
        Ok(()) => Ok(Some(partitions)),
        Err(Refusal { code: UNKNOWN_TOPIC, .. }) => Ok(None),
        Err(refusal) => Err(refusal),
    })
}

fn partition(answer: &mut Reader) -> Result<Partition> {
    // A partition's own error is about its leader. Its replicas are listed all the same.
    let (_error, index, _leader) = (answer.i16()?, answer.i32()?, answer.i32()?);
    answer.skip_since(7, 4)?;
    let (replicas, in_sync) = (answer.numbers()?, answer.numbers()?);
    let _offline = (answer.version >= 5).then(|| answer.numbers()).transpose()?;
    Ok(Partition { index, replicas, in_sync })
}
