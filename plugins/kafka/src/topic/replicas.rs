//! Decides which brokers hold a topic's replicas when its replication factor changes.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use crate::protocol::metadata::{Node, Partition};
use crate::protocol::topics::Reassignment;

/// Returns the topic's replication factor. If its partitions disagree, the result is a factor that differs from
/// `prior_factor`, so that the plan evens them out.
pub(super) fn replication_factor(partitions: &[Partition], prior_factor: i16) -> i16 {
    for partition in partitions {
        let factor = i16::try_from(partition.replicas.len()).unwrap_or(i16::MAX);
        if factor != prior_factor {
            return factor;
        }
    }
    prior_factor
}

/// Returns new replicas for each partition that does not have `factor` of them. As little data as possible moves: a
/// partition keeps as many of its replicas as fit, and prefers those that are in sync.
pub(super) fn plan_reassignments(
    partitions: &[Partition],
    brokers: &[Node],
    factor: usize,
) -> Result<Vec<Reassignment>> {
    let mut placement = Placement::new(partitions, brokers);
    let mut reassignments = Vec::new();
    for partition in partitions {
        if partition.replicas.len() == factor {
            continue;
        }
        let mut replicas = partition.replicas.clone();
        placement.remove_replicas(&mut replicas, &partition.in_sync, factor);
        placement.add_replicas(&mut replicas, factor)?;
        reassignments.push((partition.index, replicas));
    }
    Ok(reassignments)
}

/// The brokers of the cluster, and how a topic's replicas are spread over them.
struct Placement<'a> {
    brokers: &'a [Node],
    /// The number of the topic's replicas on each broker, by id, including the reassignments planned so far.
    replica_counts: BTreeMap<i32, usize>,
}

impl<'a> Placement<'a> {
    fn new(partitions: &[Partition], brokers: &'a [Node]) -> Self {
        let mut replica_counts = BTreeMap::new();
        for partition in partitions {
            for broker_id in &partition.replicas {
                *replica_counts.entry(*broker_id).or_default() += 1;
            }
        }
        Self { brokers, replica_counts }
    }

    /// Removes brokers from `replicas` until at most `factor` are left.
    fn remove_replicas(&mut self, replicas: &mut Vec<i32>, in_sync: &[i32], factor: usize) {
        while replicas.len() > factor {
            // The replica with the greatest key goes first. Each part of the key only breaks ties in those before it.
            let removal_priority = |position: &usize| {
                let broker_id = replicas[*position];
                let is_lagging = !in_sync.contains(&broker_id);
                let is_follower = *position > 0;
                (is_lagging, is_follower, self.others_in_rack(replicas, broker_id), self.replica_count(broker_id))
            };
            let Some(position) = (0..replicas.len()).max_by_key(removal_priority) else { break };
            let broker_id = replicas.remove(position);
            self.replica_counts.entry(broker_id).and_modify(|count| *count -= 1);
        }
    }

    /// Adds brokers to `replicas` until there are at least `factor`. It prefers the racks that hold the fewest of
    /// these replicas, and then the brokers that hold the fewest of the topic's.
    fn add_replicas(&mut self, replicas: &mut Vec<i32>, factor: usize) -> Result<()> {
        while replicas.len() < factor {
            let candidates = self.brokers.iter().map(|broker| broker.id).filter(|id| !replicas.contains(id));
            let best = candidates.min_by_key(|id| (self.others_in_rack(replicas, *id), self.replica_count(*id)));
            let Some(broker_id) = best else {
                let broker_count = self.brokers.len();
                return Err(Error::new(format!(
                    "{factor} replicas need as many brokers, and the cluster has {broker_count}"
                )));
            };
            replicas.push(broker_id);
            *self.replica_counts.entry(broker_id).or_default() += 1;
        }
        Ok(())
    }

    fn replica_count(&self, broker_id: i32) -> usize {
        self.replica_counts.get(&broker_id).copied().unwrap_or(0)
    }

    /// Counts the other brokers among `replicas` that are in the same rack as `broker_id`.
    fn others_in_rack(&self, replicas: &[i32], broker_id: i32) -> usize {
        let Some(rack) = self.rack(broker_id) else { return 0 };
        replicas.iter().filter(|&&other_id| other_id != broker_id && self.rack(other_id) == Some(rack)).count()
    }

    fn rack(&self, broker_id: i32) -> Option<&str> {
        let broker = self.brokers.iter().find(|broker| broker.id == broker_id)?;
        broker.rack.as_deref()
    }
}

/// Returns whether every partition has `factor` replicas, and those that it gained since `before` have caught up.
pub(super) fn is_reassignment_complete(before: &[Partition], current: &[Partition], factor: usize) -> bool {
    let old_replicas: BTreeMap<_, _> = before.iter().map(|partition| (partition.index, &partition.replicas)).collect();
    current.iter().all(|Partition { index, replicas, in_sync }| {
        let is_old = |broker_id| old_replicas.get(index).is_some_and(|old| old.contains(broker_id));
        replicas.len() == factor && replicas.iter().all(|broker_id| is_old(broker_id) || in_sync.contains(broker_id))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plans for brokers 1, 2, … in these racks, and partitions with these replicas, of which 9 lags.
    fn plan(racks: &[&str], placement: &[&[i32]], factor: usize) -> Vec<Vec<i32>> {
        let node = |(rack, id): (&&str, i32)| Node { id, host: String::new(), port: 0, rack: Some((*rack).into()) };
        let partition = |(replicas, index): (&&[i32], i32)| {
            let in_sync = replicas.iter().copied().filter(|id| *id != 9).collect();
            Partition { index, replicas: replicas.to_vec(), in_sync }
        };
        let brokers: Vec<_> = racks.iter().zip(1..).map(node).collect();
        let partitions: Vec<_> = placement.iter().zip(0..).map(partition).collect();
        plan_reassignments(&partitions, &brokers, factor).unwrap().into_iter().map(|(_, replicas)| replicas).collect()
    }

    #[test]
    fn new_replicas_go_to_other_racks_and_then_to_the_emptiest_broker() {
        assert_eq!(plan(&["a", "a", "b", "b"], &[&[1], &[1], &[2, 3]], 2), [[1, 4], [1, 3]]);
    }

    #[test]
    fn the_preferred_leader_stays_unless_it_lags() {
        assert_eq!(plan(&["a", "b", "c"], &[&[2, 1, 3], &[9, 3]], 1), [[2], [3]]);
        assert_eq!(plan(&["a", "a", "b"], &[&[1, 2, 3]], 2), [[1, 3]]);
    }
}
