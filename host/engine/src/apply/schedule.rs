//! The order of an apply.
//!
//! Creates and updates follow the configuration's graph. Deletes run against it, and against the
//! dependencies that the state remembers. Where the two meet, the delete comes first, as in
//! Terraform: a block is written only after the deletes among its dependents and its dependencies.
//!
//! Objects with `create_before_destroy` are the exception: they are deleted last, once their
//! replacements and all that depends on them have been written.
//!
//! Unlike in Terraform, new objects also wait for the removal of others of their type. A block that
//! was renamed is such a pair, and both halves are about one real object.

use std::collections::{BTreeMap, HashMap, HashSet};

use bulkhead_model::{Diagnostic, Diagnostics, Str};
use bulkhead_state::{Record, State};
use petgraph::graph::{DiGraph, EdgeIndex};
use petgraph::visit::EdgeRef;

use crate::graph::dag::{self, Status};
use crate::graph::{Graph, NodeId, listing};
use crate::plan::Reach;
use crate::walk::{ConfiguredProviders, Run};
use crate::{Action, Change, Plan};

/// One node of the schedule, about the node of the configuration's graph that it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Evaluate it. For a block, that is to create, update or read its instances.
    Evaluate(NodeId),
    /// Passes once all that depends on the block, and is to be deleted, has been.
    Cleared(NodeId),
    /// Delete the block's doomed objects. This passes even if some cannot be deleted, so that the
    /// replacements of the others are still created.
    Delete(NodeId),
    /// Passes if all of them were.
    Deleted(NodeId),
    /// Delete the block's objects that had to wait until nothing needs them.
    Dispose(NodeId),
    /// Passes once the removal of all objects of this block's type has been tried.
    Vacated(NodeId),
}

/// How much an edge matters. When edges form a cycle, the weakest give way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bond {
    /// It matters only if two blocks happen to name one real object.
    Precaution,
    /// It is not what the doomed object itself has on record, and may be out of date or ahead of it.
    Inferred,
    /// It waits for a delete by another provider, whose configuration may wait for it in turn.
    AcrossProviders,
    Firm,
}

pub(crate) struct Schedule {
    /// The first nodes are the `Evaluate` steps, with the same indexes as in the configuration's graph.
    pub(super) steps: DiGraph<Step, ()>,
    /// By node: where its changes are in the plan, in order.
    pub(super) changes: Vec<Vec<usize>>,
    /// By node: how much of it was planned.
    pub(super) reach: Vec<Reach>,
    /// By node: how it fared in the plan.
    pub(super) planned: Vec<Status>,
    /// Blocks whose objects must stay, because something that could not be planned may need them.
    pub(super) spared: HashSet<NodeId>,
}

/// What the order of one block's work depends on.
#[derive(Default)]
struct Facts {
    deletes: bool,
    produces: bool,
    /// The name that its type shares with those whose objects can have the same keys.
    key_space: Option<Str>,
    /// The blocks that will create an object in the place of one that it deletes last.
    successors: HashSet<NodeId>,
    /// Whether an object gives up its name, and whether a new one comes.
    removes: bool,
    adds: bool,
    /// Whether it has objects to delete last. `deletes` is about the others.
    disposes: bool,
    /// Its provider, if that is not configured until some way into the apply.
    late_provider: Option<NodeId>,
    /// The stored dependencies of its objects: of those to be deleted, those to be written, and all.
    doomed_need: HashSet<NodeId>,
    written_need: HashSet<NodeId>,
    any_need: HashSet<NodeId>,
}

impl Schedule {
    pub(crate) fn new(
        run: &Run,
        state: &State,
        plan: &Plan,
        planned: Vec<Status>,
        reach: Vec<Reach>,
        connections: &ConfiguredProviders,
    ) -> Result<Self, Diagnostics> {
        let graph = run.graph();
        let (mut changes, mut start) = (vec![Vec::new(); graph.dag.node_count()], 0);
        for of_block in
            plan.changes.chunk_by(|a, b| (&a.addr.resource, &a.addr.module) == (&b.addr.resource, &b.addr.module))
        {
            if let Some(node) = graph.find_block(&of_block[0].addr.module, &of_block[0].addr.resource) {
                changes[node.index()].extend(start..start + of_block.len());
            }
            start += of_block.len();
        }
        let mut facts = Vec::new();
        if plan.changes.iter().any(|change| change.action.deletes()) {
            let gather = |node: NodeId| {
                let changes: Vec<_> = changes[node.index()].iter().map(|index| &plan.changes[*index]).collect();
                Facts::gather(graph, node, state, &changes, connections)
            };
            facts.extend(graph.dag.node_indices().map(gather));
            find_successors(graph, plan, &mut facts);
        }
        let is_stalled = |node| run.partial().is_some_and(|partial| partial.is_stalled(node));
        let unplanned = facts.iter().zip(graph.dag.node_indices());
        let unplanned = unplanned.filter(|(_, node)| planned[node.index()] != Status::Done || is_stalled(*node));
        let spared = unplanned.flat_map(|(facts, _)| facts.any_need.iter().copied()).collect();
        Ok(Self { steps: order(graph, &facts)?, changes, reach, planned, spared })
    }
}

impl Facts {
    fn gather(
        graph: &Graph,
        node: NodeId,
        state: &State,
        changes: &[&Change],
        connections: &ConfiguredProviders,
    ) -> Self {
        let Some(block) = graph.block(node) else { return Self::default() };
        let needs = |records: &mut dyn Iterator<Item = &Record>| {
            let names = records.flat_map(|record| record.dependencies.iter());
            names
                .filter_map(|name| graph.find_named(name))
                .filter(|other| *other != node && graph.is_managed(*other))
                .collect()
        };
        let records = |wanted: fn(Action) -> bool| {
            let chosen = changes.iter().filter(move |change| wanted(change.action));
            chosen.filter_map(|change| state.last_known(&change.addr).map(|record| &**record))
        };
        let stored = block.stored_in.iter().filter_map(|module| state.resource(module, &block.addr));
        Self {
            deletes: changes.iter().any(|change| change.deletes_first()),
            disposes: changes.iter().any(|change| change.deletes_last()),
            produces: changes.iter().any(|change| change.produces()),
            key_space: changes.first().map(|change| change.schema.key_space(&block.addr.type_name).clone()),
            successors: HashSet::new(),
            removes: changes.iter().any(|change| change.deletes_first() && change.gives_up_key()),
            adds: changes.iter().any(|change| matches!(change.action, Action::Create | Action::Replace)),
            late_provider: Some(block.provider).filter(|provider| !connections.contains_key(provider)),
            doomed_need: needs(&mut records(Action::deletes)),
            written_need: needs(&mut records(Action::produces)),
            any_need: needs(&mut stored.flat_map(|stored| stored.records()).map(|record| &**record)),
        }
    }
}

/// Notes which blocks create an object with the key of one that is deleted last. That delete must know of them.
fn find_successors(graph: &Graph, plan: &Plan, facts: &mut [Facts]) {
    let node_of = |change: &Change| graph.find_block(&change.addr.module, &change.addr.resource);
    let late = plan.changes.iter().filter(|change| change.deletes_last());
    let late: BTreeMap<_, _> = late.filter_map(|change| change.key_of(&change.before).zip(node_of(change))).collect();
    if late.is_empty() {
        return;
    }
    for change in plan.changes.iter().filter(|change| matches!(change.action, Action::Create | Action::Replace)) {
        if let Some(predecessor) = change.key_of(&change.after).and_then(|key| late.get(&key)) {
            facts[predecessor.index()].successors.extend(node_of(change));
        }
    }
}

/// Orders the steps. `facts` is by node, or empty if nothing is deleted.
fn order(graph: &Graph, facts: &[Facts]) -> Result<DiGraph<Step, ()>, Diagnostics> {
    let mut steps = graph.dag.map(|node, _| Step::Evaluate(node), |_, _| Bond::Firm);
    if facts.is_empty() {
        return Ok(steps.map(|_, step| *step, |_, _| ()));
    }
    let mut added = HashMap::new();
    let mut wait = |waiter: Step, awaited: Step, bond: Bond| {
        let [waiter, awaited] = [waiter, awaited].map(|step| match step {
            Step::Evaluate(node) => node,
            _ => *added.entry(step).or_insert_with(|| steps.add_node(step)),
        });
        steps.add_edge(waiter, awaited, bond);
    };
    // How firmly something of `node` waits for the deletes of `other`.
    let bond = |node: NodeId, other: NodeId| match facts[other.index()].late_provider {
        late @ Some(_) if late != facts[node.index()].late_provider => Bond::AcrossProviders,
        _ => Bond::Firm,
    };
    let (mut vacated, any_disposes) = (HashMap::new(), facts.iter().any(|facts| facts.disposes));
    for (node, _) in graph.blocks().filter(|(node, _)| facts[node.index()].removes) {
        wait(
            *vacated.entry(&facts[node.index()].key_space).or_insert(Step::Vacated(node)),
            Step::Delete(node),
            Bond::Precaution,
        );
    }
    for (node, block) in graph.blocks() {
        let (own, configured) = (&facts[node.index()], graph.nearest_managed(node));
        if let Some(vacated) = vacated.get(&own.key_space).filter(|_| own.adds) {
            wait(Step::Evaluate(node), *vacated, Bond::Precaution);
        }
        if block.is_managed() {
            // A block with nothing to delete has these steps too, to pass the order along.
            wait(Step::Delete(node), Step::Cleared(node), Bond::Firm);
            wait(Step::Deleted(node), Step::Delete(node), Bond::Firm);
            if let Some(provider) = own.late_provider.filter(|_| own.deletes) {
                wait(Step::Delete(node), Step::Evaluate(provider), Bond::Firm);
            }
            if own.produces {
                wait(Step::Evaluate(node), Step::Delete(node), Bond::Firm);
            }
            if any_disposes {
                wait(Step::Dispose(node), Step::Deleted(node), Bond::Firm);
            }
            if own.disposes || (any_disposes && own.produces) {
                wait(Step::Dispose(node), Step::Evaluate(node), Bond::Firm);
            }
            for &successor in &own.successors {
                wait(Step::Dispose(node), Step::Evaluate(successor), Bond::Precaution);
            }
            for &needed in own.any_need.iter().chain(configured) {
                let bond = if own.doomed_need.contains(&needed) { bond(needed, node) } else { Bond::Inferred };
                wait(Step::Cleared(needed), Step::Deleted(node), bond);
                if any_disposes {
                    wait(Step::Dispose(needed), Step::Dispose(node), if own.disposes { bond } else { Bond::Inferred });
                }
                if own.disposes && facts[needed.index()].deletes {
                    wait(Step::Cleared(needed), Step::Dispose(node), Bond::Precaution);
                }
            }
        }
        for &needed in
            own.written_need.iter().chain(configured).filter(|needed| own.produces && facts[needed.index()].deletes)
        {
            wait(Step::Evaluate(node), Step::Deleted(needed), bond(node, needed));
        }
    }

    for weakest in [Bond::Precaution, Bond::Inferred, Bond::AcrossProviders] {
        steps = dag::untangle(&steps, |bond| *bond <= weakest);
    }
    let errors: Diagnostics = dag::cycles(&steps).iter().map(|cycle| cycle_error(graph, &steps, cycle)).collect();
    if errors.is_empty() { Ok(steps.map(|_, step| *step, |_, _| ())) } else { Err(errors) }
}

fn cycle_error(graph: &Graph, steps: &DiGraph<Step, Bond>, cycle: &[EdgeIndex]) -> Diagnostic {
    let members: HashSet<_> = cycle.iter().collect();
    let edges = steps.edge_references().filter(|edge| members.contains(&edge.id()));
    let lines = edges.filter_map(|edge| match (steps[edge.source()], steps[edge.target()]) {
        (Step::Cleared(needed), Step::Deleted(node)) | (Step::Dispose(needed), Step::Dispose(node)) => {
            Some(format!("{} depends on {}", graph.dag[node], graph.dag[needed]))
        }
        _ => None,
    });
    let lines: Vec<_> = lines.collect();
    Diagnostic::error("the dependencies stored in the state form a cycle, so there is no order to delete in")
        .detail(listing(lines.iter().cloned(), lines.len()))
        .hint("remove the one that is out of date from `dependencies` in the state")
}

#[cfg(test)]
mod tests {
    use bulkhead_config::Tree;
    use petgraph::algo::has_path_connecting;

    use super::Step::{Delete, Evaluate};
    use super::*;

    /// Blocks `t_x.a` to `t_x.d` with the given bodies, and a provider `t` with the last.
    fn graph([a, b, c, d, provider]: [&str; 5]) -> (Graph, [NodeId; 4], Vec<Facts>) {
        let block = |(name, body)| format!("resource \"t_x\" \"{name}\" {{\n{body}\n}}\n");
        let blocks: String = ["a", "b", "c", "d"].into_iter().zip([a, b, c, d]).map(block).collect();
        let config = format!("{blocks}provider \"t\" {{\nalias = \"late\"\n{provider}\n}}\n");
        let graph = Graph::new(&Tree::parse("main.tf", &config).unwrap().into(), &State::default()).unwrap();
        let nodes = graph.blocks().map(|(node, _)| node).collect::<Vec<_>>().try_into().unwrap();
        let facts = graph.dag.node_indices().map(|_| Facts::default()).collect();
        (graph, nodes, facts)
    }

    fn facts(action: Action, needs: &[NodeId]) -> Facts {
        let only_if = |applies: bool| needs.iter().copied().filter(|_| applies).collect();
        let (deletes, produces) = (action.deletes(), action.produces());
        let (doomed_need, written_need, any_need) = (only_if(deletes), only_if(produces), only_if(true));
        Facts { deletes, produces, doomed_need, written_need, any_need, ..Facts::default() }
    }

    fn waits(steps: &DiGraph<Step, ()>, waiter: Step, awaited: Step) -> bool {
        let [waiter, awaited] = [waiter, awaited].map(|step| steps.node_indices().find(|n| steps[*n] == step).unwrap());
        has_path_connecting(steps, waiter, awaited, None)
    }

    fn assert_sequence(steps: &DiGraph<Step, ()>, sequence: &[Step]) {
        for pair in sequence.windows(2) {
            assert!(waits(steps, pair[1], pair[0]), "{:?} should wait for {:?}", pair[1], pair[0]);
        }
    }

    #[test]
    fn replacements_unwind_and_rebuild_through_what_stays() {
        let (graph, [a, b, c, d], mut all) = graph(["", "v = t_x.a.id", "v = t_x.b.id", "", ""]);
        all[a.index()] = facts(Action::Replace, &[]);
        all[b.index()] = facts(Action::None, &[a]);
        all[c.index()] = facts(Action::Replace, &[b]);
        all[d.index()] = facts(Action::Create, &[]);
        let steps = order(&graph, &all).unwrap();
        assert_sequence(&steps, &[Delete(c), Delete(a), Evaluate(a), Evaluate(b), Evaluate(c)]);
        assert!(!waits(&steps, Evaluate(d), Delete(c)));
    }

    #[test]
    fn updates_wait_for_deletes_on_both_sides_unless_the_object_says_otherwise() {
        let (graph, [a, b, c, _], mut all) = graph(["", "", "v = t_x.a.id", "", ""]);
        all[a.index()] = facts(Action::Update, &[]);
        all[b.index()] = facts(Action::Delete, &[a]);
        all[c.index()] = facts(Action::Update, &[a, b]);
        assert_sequence(&order(&graph, &all).unwrap(), &[Delete(b), Evaluate(a), Evaluate(c)]);
        (all[b.index()].deletes, all[b.index()].disposes) = (false, true);
        assert_sequence(&order(&graph, &all).unwrap(), &[Evaluate(a), Evaluate(c), Step::Dispose(b)]);
    }

    #[test]
    fn the_stored_order_wins_when_a_dependency_has_been_turned_round() {
        let (graph, [a, b, ..], mut all) = graph(["v = t_x.b.id", "", "", "", ""]);
        all[a.index()] = facts(Action::Replace, &[]);
        all[b.index()] = facts(Action::Replace, &[a]);
        assert_sequence(&order(&graph, &all).unwrap(), &[Delete(b), Delete(a), Evaluate(b), Evaluate(a)]);
    }

    #[test]
    fn deletes_wait_for_a_provider_that_waits_for_a_replacement() {
        let late = "provider = t.late";
        let (graph, [a, b, c, _], mut all) = graph(["", late, late, "", "v = t_x.a.id"]);
        let late_provider = Some(graph.block(b).unwrap().provider);
        all[a.index()] = facts(Action::Replace, &[]);
        all[b.index()] = Facts { late_provider, ..facts(Action::Delete, &[a]) };
        all[c.index()] = Facts { late_provider, ..facts(Action::Delete, &[a, b]) };
        assert_sequence(&order(&graph, &all).unwrap(), &[Delete(a), Evaluate(a), Delete(c), Delete(b)]);
    }

    #[test]
    fn a_cycle_in_the_state_is_listed() {
        let (graph, [a, b, ..], mut all) = graph([""; 5]);
        all[a.index()] = facts(Action::Delete, &[b]);
        all[b.index()] = facts(Action::Delete, &[a]);
        let errors = order(&graph, &all).unwrap_err();
        assert_eq!(errors[0].detail.as_deref(), Some("t_x.a depends on t_x.b\nt_x.b depends on t_x.a"));
    }
}
