//! Ordering work: finding cycles, and walking a graph concurrently. None of it recurses, so a chain
//! may be any length.
//!
//! An edge leads from a node to one that it waits for.

use std::collections::{HashMap, VecDeque};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use tokio::task::JoinSet;

/// How a node fared in a walk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Done,
    Failed,
    /// It was never visited, because something that it waits for is not done.
    Blocked,
}

/// The nodes of an acyclic graph, each after all that it waits for.
pub(crate) fn order<N, E>(dag: &DiGraph<N, E>) -> impl Iterator<Item = NodeIndex> {
    kosaraju_scc(dag).into_iter().flatten()
}

/// A number for each node, which two nodes share exactly when each waits for the other.
fn tangles<N, E>(graph: &DiGraph<N, E>) -> Vec<usize> {
    let mut tangle_of = vec![0; graph.node_count()];
    for (tangle, nodes) in kosaraju_scc(graph).into_iter().enumerate() {
        nodes.into_iter().for_each(|node| tangle_of[node.index()] = tangle);
    }
    tangle_of
}

/// The edges of one short cycle from each tangle, in the order in which they are followed.
pub(crate) fn cycles<N, E>(graph: &DiGraph<N, E>) -> Vec<Vec<EdgeIndex>> {
    let tangle_of = tangles(graph);
    let mut seen = vec![false; graph.node_count()];
    let firsts = graph.node_indices().filter(|node| !std::mem::replace(&mut seen[tangle_of[node.index()]], true));
    firsts.filter_map(|start| way_back(graph, start, &tangle_of)).collect()
}

/// The shortest way from `start` to itself, found breadth first within its tangle.
fn way_back<N, E>(graph: &DiGraph<N, E>, start: NodeIndex, tangle_of: &[usize]) -> Option<Vec<EdgeIndex>> {
    let (mut queue, mut reached_by) = (VecDeque::from([start]), HashMap::new());
    while !reached_by.contains_key(&start) {
        for edge in graph.edges(queue.pop_front()?) {
            if tangle_of[edge.target().index()] == tangle_of[start.index()] {
                reached_by.entry(edge.target()).or_insert_with(|| {
                    queue.push_back(edge.target());
                    edge
                });
            }
        }
    }
    let backwards = std::iter::successors(reached_by.get(&start), |edge| {
        (edge.source() != start).then(|| &reached_by[&edge.source()])
    });
    let mut cycle: Vec<_> = backwards.map(|edge| edge.id()).collect();
    cycle.reverse();
    Some(cycle)
}

/// `graph` without those `dispensable` edges that lie on a cycle.
pub(crate) fn untangle<N: Clone, E: Clone>(graph: &DiGraph<N, E>, dispensable: impl Fn(&E) -> bool) -> DiGraph<N, E> {
    let tangle_of = tangles(graph);
    let on_cycle = |edge| graph.edge_endpoints(edge).is_some_and(|(a, b)| tangle_of[a.index()] == tangle_of[b.index()]);
    let keep = |edge, weight: &E| (!(dispensable(weight) && on_cycle(edge))).then(|| weight.clone());
    graph.filter_map(|_, node| Some(node.clone()), keep)
}

/// Runs `visit` for each node, concurrently, as soon as all that it waits for is done. A
/// visit says whether it succeeded. The result is indexed by node.
pub(crate) async fn walk<N, E, Visit>(dag: &DiGraph<N, E>, visit: impl Fn(NodeIndex) -> Visit) -> Vec<Status>
where
    Visit: Future<Output = bool> + Send + 'static,
{
    let mut statuses = vec![Status::Blocked; dag.node_count()];
    let mut waits: Vec<usize> = dag.node_indices().map(|node| dag.edges(node).count()).collect();
    let mut ready: Vec<_> = dag.node_indices().filter(|node| waits[node.index()] == 0).collect();
    let mut running = JoinSet::new();
    loop {
        let (node, succeeded) = if let ([node], true) = (&ready[..], running.is_empty()) {
            // Along a chain, a task for each link would cost more in waking threads than the link itself.
            let node = *node;
            ready.clear();
            (node, visit(node).await)
        } else {
            ready.sort_unstable();
            for node in ready.drain(..) {
                let visit = visit(node);
                running.spawn(async move { (node, visit.await) });
            }
            match running.join_next().await {
                Some(Ok(visited)) => visited,
                Some(Err(_)) => continue,
                None => return statuses,
            }
        };
        statuses[node.index()] = if succeeded { Status::Done } else { Status::Failed };
        for waiter in dag.neighbors_directed(node, Incoming).filter(|_| succeeded) {
            waits[waiter.index()] -= 1;
            ready.extend((waits[waiter.index()] == 0).then_some(waiter));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tokio::sync::Barrier;

    use super::Status::{Blocked, Done, Failed};
    use super::*;

    fn graph(edges: impl IntoIterator<Item = (u32, u32)>) -> DiGraph<(), ()> {
        DiGraph::from_edges(edges)
    }

    fn cycles_of<E>(graph: &DiGraph<(), E>) -> Vec<Vec<usize>> {
        let source = |edge| graph.edge_endpoints(edge).unwrap().0.index();
        cycles(graph).into_iter().map(|cycle| cycle.into_iter().map(source).collect()).collect()
    }

    #[test]
    fn each_tangle_gives_its_shortest_cycle() {
        let tangled = graph([(0, 1), (1, 2), (2, 3), (3, 1), (2, 4), (4, 5), (5, 1), (6, 6), (7, 0)]);
        assert_eq!(cycles_of(&tangled), [vec![1, 2, 3], vec![6]]);
        assert!(cycles_of(&graph([(0, 1), (0, 2), (1, 3), (2, 3), (2, 3)])).is_empty());
    }

    #[test]
    fn untangling_drops_only_dispensable_edges_on_cycles() {
        let tangled: DiGraph<(), bool> = DiGraph::from_edges([(0, 1, false), (1, 0, true), (1, 2, true)]);
        let untangled = untangle(&tangled, |dispensable| *dispensable);
        let edges = untangled.edge_references().map(|edge| (edge.source().index(), edge.target().index()));
        assert_eq!(edges.collect::<Vec<_>>(), [(0, 1), (1, 2)]);
    }

    #[tokio::test]
    async fn a_failure_blocks_only_what_waits_for_it() {
        let dag = graph([(1, 0), (2, 0), (3, 1), (3, 2), (4, 2), (4, 2), (5, 3)]);
        let statuses = walk(&dag, |node| async move { node.index() != 1 }).await;
        assert_eq!(statuses, [Done, Failed, Done, Blocked, Done, Blocked]);
    }

    #[tokio::test]
    async fn nodes_that_are_ready_run_at_once() {
        let (dag, all_three) = (graph([(1, 0), (2, 0), (3, 0)]), Arc::new(Barrier::new(3)));
        let statuses = walk(&dag, |node| {
            let all_three = all_three.clone();
            async move {
                if node.index() > 0 {
                    all_three.wait().await;
                }
                true
            }
        });
        assert_eq!(statuses.await, [Done; 4]);
    }

    #[tokio::test]
    async fn a_long_chain_is_walked_in_order_and_a_long_cycle_found() {
        const LENGTH: u32 = 100_000;
        let (mut chain, visited) = (graph((1..LENGTH).map(|node| (node - 1, node))), Mutex::new(Vec::new()));
        walk(&chain, |node| {
            visited.lock().unwrap().push(node);
            async { true }
        })
        .await;
        let backwards: Vec<_> = chain.node_indices().rev().collect();
        assert!(*visited.lock().unwrap() == backwards && order(&chain).eq(backwards));

        chain.add_edge((LENGTH - 1).into(), 0.into(), ());
        assert_eq!(cycles_of(&chain)[0].len(), LENGTH as usize);
    }
}
