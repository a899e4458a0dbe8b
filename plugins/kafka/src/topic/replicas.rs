//! Where a topic's replicas go when their number changes.

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;

use crate::protocol::metadata::{Node, Partition};

/// The topic's replication factor. If its partitions disagree, one that differs from the `known`
/// factor speaks for them, so that the plan evens them out.
pub(super) fn factor(partitions: &[Partition], known: i16) -> i16 {
    let mut factors = partitions.iter().map(|partition| partition.replicas.len().try_into().unwrap_or(i16::MAX));
    factors.find(|factor| *factor != known).unwrap_or(known)
}

/// The new replicas of each partition that does not have `factor` of them. As little data moves as
/// can: the present ones stay, or as many as fit, and those that are in sync first.
pub(super) fn moves(partitions: &[Partition], brokers: &[Node], factor: usize) -> Result<Vec<(i32, Vec<i32>)>> {
    let mut load = BTreeMap::<i32, usize>::new();
    partitions.iter().flat_map(|partition| &partition.replicas).for_each(|id| *load.entry(*id).or_default() += 1);
    let rack = |id: i32| brokers.iter().find(|broker| broker.id == id).and_then(|broker| broker.rack.as_deref());

    let mut moves = Vec::new();
    for partition in partitions.iter().filter(|partition| partition.replicas.len() != factor) {
        let mut replicas = partition.replicas.clone();
        let sharing_rack = |replicas: &[i32], id: i32| {
            replicas.iter().filter(|other| **other != id && rack(id).is_some() && rack(**other) == rack(id)).count()
        };
        while replicas.len() > factor {
            let dispensable = |&(position, id): &(usize, i32)| {
                (!partition.in_sync.contains(&id), position > 0, sharing_rack(&replicas, id), load.get(&id).copied())
            };
            let Some((position, id)) = replicas.iter().copied().enumerate().max_by_key(dispensable) else { break };
            replicas.remove(position);
            load.entry(id).and_modify(|load| *load -= 1);
        }
        while replicas.len() < factor {
            let free = brokers.iter().map(|broker| broker.id).filter(|id| !replicas.contains(id));
            let id = free.min_by_key(|id| (sharing_rack(&replicas, *id), load.get(id).copied().unwrap_or(0)));
            let id = id.ok_or_else(|| {
                Error::new(format!("{factor} replicas need as many brokers, and the cluster has {}", brokers.len()))
            })?;
            replicas.push(id);
            *load.entry(id).or_default() += 1;
        }
        moves.push((partition.index, replicas));
    }
    Ok(moves)
}

/// Whether every partition has `factor` replicas, and those that it gained since `before` have caught up.
pub(super) fn arrived(before: &[Partition], now: &[Partition], factor: usize) -> bool {
    let before: BTreeMap<_, _> = before.iter().map(|partition| (partition.index, &partition.replicas)).collect();
    now.iter().all(|Partition { index, replicas, in_sync }| {
        let is_old = |id| before.get(index).is_some_and(|old| old.contains(id));
        replicas.len() == factor && replicas.iter().all(|id| is_old(id) || in_sync.contains(id))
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
        moves(&partitions, &brokers, factor).unwrap().into_iter().map(|(_, replicas)| replicas).collect()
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
