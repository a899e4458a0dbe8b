//! Algorithms on any directed graph: ordering it, finding its cycles, and walking it concurrently. None of them
//! recurses, so a chain may be of any length.
//!
//! An edge leads from a node to a node that it waits for. A *component* is a strongly connected component: a largest
//! set of nodes that all wait for each other.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use tokio::task::JoinSet;

/// The outcome of a walk for one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum VisitStatus {
    Done,
    Failed,
    /// The node was never visited, because something that it waits for is not done.
    Blocked,
}

/// Returns whether the visit of every node has succeeded.
pub(crate) fn all_done(statuses: &[VisitStatus]) -> bool {
    statuses.iter().all(|status| *status == VisitStatus::Done)
}

/// Returns the nodes of an acyclic graph, each after all the nodes that it waits for.
pub(crate) fn topological_order<N, E>(dag: &DiGraph<N, E>) -> impl Iterator<Item = NodeIndex> {
    kosaraju_scc(dag).into_iter().flatten()
}

/// Returns, for each node, the number of its component.
fn components<N, E>(graph: &DiGraph<N, E>) -> Vec<usize> {
    let mut component_of = vec![0; graph.node_count()];
    for (component, nodes) in kosaraju_scc(graph).into_iter().enumerate() {
        for node in nodes {
            component_of[node.index()] = component;
        }
    }
    component_of
}

/// Returns one short cycle from each component that has any, as its edges in the order in which they are followed.
pub(crate) fn cycles<N, E>(graph: &DiGraph<N, E>) -> Vec<Vec<EdgeIndex>> {
    let component_of = components(graph);
    let mut is_searched = vec![false; graph.node_count()];
    let mut cycles = Vec::new();
    for node in graph.node_indices() {
        let component = component_of[node.index()];
        if is_searched[component] {
            continue;
        }
        is_searched[component] = true;
        if let Some(cycle) = shortest_cycle(graph, node, &component_of) {
            cycles.push(cycle);
        }
    }
    cycles
}

/// Returns the shortest path from `start` back to itself, by a breadth-first search of its component.
fn shortest_cycle<N, E>(graph: &DiGraph<N, E>, start: NodeIndex, component_of: &[usize]) -> Option<Vec<EdgeIndex>> {
    let mut queue = VecDeque::from([start]);
    let mut reached_by = HashMap::new();
    while !reached_by.contains_key(&start) {
        let node = queue.pop_front()?;
        for edge in graph.edges(node) {
            if component_of[edge.target().index()] == component_of[start.index()]
                && let Entry::Vacant(entry) = reached_by.entry(edge.target())
            {
                entry.insert(edge);
                queue.push_back(edge.target());
            }
        }
    }

    let mut edge = reached_by[&start];
    let mut cycle = vec![edge.id()];
    while edge.source() != start {
        edge = reached_by[&edge.source()];
        cycle.push(edge.id());
    }
    cycle.reverse();
    Some(cycle)
}

/// Returns `graph` without the edges that both lie on a cycle and are removable.
pub(crate) fn break_cycles<N: Clone, E: Clone>(
    graph: &DiGraph<N, E>,
    is_removable: impl Fn(&E) -> bool,
) -> DiGraph<N, E> {
    let component_of = components(graph);
    let is_on_cycle = |edge: EdgeIndex| {
        let endpoints = graph.edge_endpoints(edge);
        endpoints.is_some_and(|(source, target)| component_of[source.index()] == component_of[target.index()])
    };
    graph.filter_map(
        |_, node| Some(node.clone()),
        |edge, weight| if is_removable(weight) && is_on_cycle(edge) { None } else { Some(weight.clone()) },
    )
}

/// Runs `visit` for each node, concurrently, as soon as all the nodes that it waits for are done. A visit returns
/// whether it succeeded. The result has the status of each node.
pub(crate) async fn walk<N, E, Visit>(dag: &DiGraph<N, E>, visit: impl Fn(NodeIndex) -> Visit) -> Vec<VisitStatus>
where
    Visit: Future<Output = bool> + Send + 'static,
{
    let mut statuses = vec![VisitStatus::Blocked; dag.node_count()];
    // For each node, the number of its edges that lead to a node which is not done yet.
    let mut remaining: Vec<usize> = dag.node_indices().map(|node| dag.edges(node).count()).collect();
    let mut ready: Vec<_> = dag.node_indices().filter(|node| remaining[node.index()] == 0).collect();
    let mut running = JoinSet::new();
    loop {
        let (node, has_succeeded) = if ready.len() == 1 && running.is_empty() {
            // Along a chain, a task for each node would cost more in waking threads than the visit itself.
            let node = ready.remove(0);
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
        if !has_succeeded {
            statuses[node.index()] = VisitStatus::Failed;
            continue;
        }
        statuses[node.index()] = VisitStatus::Done;
        for dependent in dag.neighbors_directed(node, Incoming) {
            remaining[dependent.index()] -= 1;
            if remaining[dependent.index()] == 0 {
                ready.push(dependent);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tokio::sync::Barrier;

    use super::VisitStatus::{Blocked, Done, Failed};
    use super::*;

    fn graph(edges: impl IntoIterator<Item = (u32, u32)>) -> DiGraph<(), ()> {
        DiGraph::from_edges(edges)
    }

    fn cycles_of<E>(graph: &DiGraph<(), E>) -> Vec<Vec<usize>> {
        let source = |edge| graph.edge_endpoints(edge).unwrap().0.index();
        cycles(graph).into_iter().map(|cycle| cycle.into_iter().map(source).collect()).collect()
    }

    #[test]
    fn each_component_gives_its_shortest_cycle() {
        let cyclic = graph([(0, 1), (1, 2), (2, 3), (3, 1), (2, 4), (4, 5), (5, 1), (6, 6), (7, 0)]);
        assert_eq!(cycles_of(&cyclic), [vec![1, 2, 3], vec![6]]);
        assert!(cycles_of(&graph([(0, 1), (0, 2), (1, 3), (2, 3), (2, 3)])).is_empty());
    }

    #[test]
    fn breaking_cycles_drops_only_removable_edges_on_cycles() {
        let cyclic: DiGraph<(), bool> = DiGraph::from_edges([(0, 1, false), (1, 0, true), (1, 2, true)]);
        let acyclic = break_cycles(&cyclic, |is_removable| *is_removable);
        let edges = acyclic.edge_references().map(|edge| (edge.source().index(), edge.target().index()));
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
        let dag = graph([(1, 0), (2, 0), (3, 0)]);
        let all_three = Arc::new(Barrier::new(3));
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
        let mut chain = graph((1..LENGTH).map(|node| (node - 1, node)));
        let visited = Mutex::new(Vec::new());
        walk(&chain, |node| {
            visited.lock().unwrap().push(node);
            async { true }
        })
        .await;
        let backwards: Vec<_> = chain.node_indices().rev().collect();
        assert!(*visited.lock().unwrap() == backwards);
        assert!(topological_order(&chain).eq(backwards));

        chain.add_edge((LENGTH - 1).into(), 0.into(), ());
        assert_eq!(cycles_of(&chain)[0].len(), LENGTH as usize);
    }
}
