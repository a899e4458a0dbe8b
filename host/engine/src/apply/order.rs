//! Puts the steps of an apply in order.
//!
//! Creates and updates follow the configuration's graph. Deletes run against it, and against the dependencies that the
//! state has stored. Where the two meet, the delete comes first, as in Terraform: a block is written only after the
//! deletes among its dependents and its dependencies.
//!
//! Objects with `create_before_destroy` are the exception: they are deleted last, once their replacements and
//! everything that depends on them have been written.
//!
//! Unlike in Terraform, new objects also wait for the deletes of others of their type. A block that was renamed is such
//! a pair of a delete and a create, and both are about one real object.

use std::collections::{HashMap, HashSet};

use bulkhead_model::{Diagnostic, Diagnostics, Str};
use petgraph::graph::{DiGraph, EdgeIndex};
use petgraph::visit::EdgeRef;

use crate::graph::{Graph, NodeId, dag};
use crate::listing::truncated_list;

/// One step of an apply. Each step holds the node of the configuration's graph that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Evaluates the node. For a block, that is to create, update or read its instances.
    Evaluate(NodeId),
    /// Does nothing, and is reached once the objects that depend on the block, and are to be deleted, have been.
    DependentsDeleted(NodeId),
    /// Deletes the block's objects that do not have `create_before_destroy`. This step succeeds even if some of them
    /// cannot be deleted, so that the replacements of the others are still created.
    DeleteFirst(NodeId),
    /// Succeeds if the block's [`Step::DeleteFirst`] has deleted all of its objects.
    CheckDeleted(NodeId),
    /// Deletes the block's objects that have `create_before_destroy`, once nothing needs them.
    DeleteLast(NodeId),
    /// Does nothing, and is reached once every delete that frees a key in the block's key space has been tried.
    KeysFreed(NodeId),
}

/// How much it matters that one step waits for another. When edges form a cycle, the weakest are removed.
/// The variants are in order from weakest to strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EdgeStrength {
    /// The edge matters only if two blocks happen to name one real object.
    Precaution,
    /// The edge is not among the stored dependencies of an object to be deleted, so it may be too old or
    /// too new for it.
    Inferred,
    /// The edge waits for a delete by another provider, whose configuration may wait for the first step in turn.
    AcrossProviders,
    /// The edge is never removed.
    Required,
}

/// What the plan does to one block, as far as the order of the steps depends on it.
#[derive(Default)]
pub(super) struct BlockSummary {
    /// Whether the block has an object to delete before anything is created in its place.
    pub(super) deletes_first: bool,
    /// Whether the block has an object to delete once nothing needs it, because of `create_before_destroy`.
    pub(super) deletes_last: bool,
    /// Whether the block has an instance to create, update or read.
    pub(super) produces: bool,
    /// Whether the block gets a new object.
    pub(super) creates: bool,
    /// Whether an object that is deleted first frees its key, which a new object may want.
    pub(super) frees_key: bool,
    /// The block's *key space*: a name that all the resource types share whose objects can have the same keys.
    pub(super) key_space: Option<Str>,
    /// The blocks that will create an object with the same key as an object that this block deletes last.
    pub(super) successors: HashSet<NodeId>,
    /// The block's provider, if that cannot be configured until part of the apply is done.
    pub(super) unconfigured_provider: Option<NodeId>,
    /// The stored dependencies of the block's objects that are to be deleted.
    pub(super) dependencies_of_deleted: HashSet<NodeId>,
    /// The stored dependencies of the block's objects that are to be written.
    pub(super) dependencies_of_written: HashSet<NodeId>,
    /// The stored dependencies of all the block's objects.
    pub(super) dependencies_of_all: HashSet<NodeId>,
}

/// Returns the graph of steps, in which an edge leads from a step to a step that it waits for.
///
/// `summaries` has an entry for each node, or is empty if nothing is deleted.
pub(super) fn order_steps(graph: &Graph, summaries: &[BlockSummary]) -> Result<DiGraph<Step, ()>, Diagnostics> {
    if summaries.is_empty() {
        return Ok(graph.dag.map(|node, _| Step::Evaluate(node), |_, _| ()));
    }
    let mut steps = StepGraphBuilder::new(graph, summaries).build();
    for removable in [EdgeStrength::Precaution, EdgeStrength::Inferred, EdgeStrength::AcrossProviders] {
        steps = dag::break_cycles(&steps, |strength| *strength <= removable);
    }
    let errors: Diagnostics = dag::cycles(&steps).iter().map(|cycle| cycle_error(graph, &steps, cycle)).collect();
    if errors.is_empty() { Ok(steps.map(|_, step| *step, |_, _| ())) } else { Err(errors) }
}

/// Adds the steps and edges for deletes to a copy of the configuration's graph.
struct StepGraphBuilder<'a> {
    graph: &'a Graph,
    summaries: &'a [BlockSummary],
    /// Whether any block deletes an object last. If none does, there are no [`Step::DeleteLast`] steps.
    has_delete_last_steps: bool,
    steps: DiGraph<Step, EdgeStrength>,
    /// The index in `steps` of each step that has been added to the copy.
    added_steps: HashMap<Step, NodeId>,
}

impl<'a> StepGraphBuilder<'a> {
    fn new(graph: &'a Graph, summaries: &'a [BlockSummary]) -> Self {
        Self {
            graph,
            summaries,
            has_delete_last_steps: summaries.iter().any(|summary| summary.deletes_last),
            steps: graph.dag.map(|node, _| Step::Evaluate(node), |_, _| EdgeStrength::Required),
            added_steps: HashMap::new(),
        }
    }

    fn build(mut self) -> DiGraph<Step, EdgeStrength> {
        // Each key space has one `KeysFreed` step, which is named after the first block that frees a key in it.
        let mut keys_freed_steps = HashMap::new();
        for (node, _) in self.graph.blocks() {
            let summary = self.summary(node);
            if summary.frees_key {
                let keys_freed = *keys_freed_steps.entry(&summary.key_space).or_insert(Step::KeysFreed(node));
                self.wait(keys_freed, Step::DeleteFirst(node), EdgeStrength::Precaution);
            }
        }
        for (node, block) in self.graph.blocks() {
            let summary = self.summary(node);
            if summary.creates
                && let Some(keys_freed) = keys_freed_steps.get(&summary.key_space)
            {
                self.wait(Step::Evaluate(node), *keys_freed, EdgeStrength::Precaution);
            }
            if block.is_managed() {
                self.order_own_steps(node);
                self.delete_before_dependencies(node);
            }
            if summary.produces {
                self.write_after_deletes_of_dependencies(node);
            }
        }
        self.steps
    }

    /// Orders the steps of one managed block. A block with nothing to delete has these steps too, to
    /// pass the order along.
    fn order_own_steps(&mut self, node: NodeId) {
        let summary = self.summary(node);
        self.wait(Step::DeleteFirst(node), Step::DependentsDeleted(node), EdgeStrength::Required);
        self.wait(Step::CheckDeleted(node), Step::DeleteFirst(node), EdgeStrength::Required);
        if summary.deletes_first
            && let Some(provider) = summary.unconfigured_provider
        {
            self.wait(Step::DeleteFirst(node), Step::Evaluate(provider), EdgeStrength::Required);
        }
        if summary.produces {
            self.wait(Step::Evaluate(node), Step::DeleteFirst(node), EdgeStrength::Required);
        }
        if self.has_delete_last_steps {
            self.wait(Step::DeleteLast(node), Step::CheckDeleted(node), EdgeStrength::Required);
            if summary.deletes_last || summary.produces {
                self.wait(Step::DeleteLast(node), Step::Evaluate(node), EdgeStrength::Required);
            }
        }
        for &successor in &summary.successors {
            self.wait(Step::DeleteLast(node), Step::Evaluate(successor), EdgeStrength::Precaution);
        }
    }

    /// Puts the deletes of a managed block before those of the blocks that it depends on, in the state
    /// or the configuration.
    fn delete_before_dependencies(&mut self, node: NodeId) {
        let summary = self.summary(node);
        for &dependency in summary.dependencies_of_all.iter().chain(self.graph.nearest_managed(node)) {
            let strength = if summary.dependencies_of_deleted.contains(&dependency) {
                self.strength_of_wait_for_deletes(dependency, node)
            } else {
                EdgeStrength::Inferred
            };
            self.wait(Step::DependentsDeleted(dependency), Step::CheckDeleted(node), strength);
            if self.has_delete_last_steps {
                let strength = if summary.deletes_last { strength } else { EdgeStrength::Inferred };
                self.wait(Step::DeleteLast(dependency), Step::DeleteLast(node), strength);
            }
            if summary.deletes_last && self.summary(dependency).deletes_first {
                self.wait(Step::DependentsDeleted(dependency), Step::DeleteLast(node), EdgeStrength::Precaution);
            }
        }
    }

    /// Puts the creates, updates and reads of a block after the deletes of the blocks that it depends on.
    fn write_after_deletes_of_dependencies(&mut self, node: NodeId) {
        for &dependency in self.summary(node).dependencies_of_written.iter().chain(self.graph.nearest_managed(node)) {
            if self.summary(dependency).deletes_first {
                let strength = self.strength_of_wait_for_deletes(node, dependency);
                self.wait(Step::Evaluate(node), Step::CheckDeleted(dependency), strength);
            }
        }
    }

    /// Returns the strength of an edge by which a step of the block `waiting` waits for the deletes of
    /// the block `deleting`.
    fn strength_of_wait_for_deletes(&self, waiting: NodeId, deleting: NodeId) -> EdgeStrength {
        let provider = self.summary(deleting).unconfigured_provider;
        if provider.is_some() && provider != self.summary(waiting).unconfigured_provider {
            EdgeStrength::AcrossProviders
        } else {
            EdgeStrength::Required
        }
    }

    fn summary(&self, node: NodeId) -> &'a BlockSummary {
        &self.summaries[node.index()]
    }

    /// Makes the step `waiting` wait for the step `awaited`.
    fn wait(&mut self, waiting: Step, awaited: Step, strength: EdgeStrength) {
        let waiting = self.index_of(waiting);
        let awaited = self.index_of(awaited);
        self.steps.add_edge(waiting, awaited, strength);
    }

    /// Returns the index of `step` in the graph of steps, to which it is added on first use.
    fn index_of(&mut self, step: Step) -> NodeId {
        match step {
            Step::Evaluate(node) => node,
            _ => *self.added_steps.entry(step).or_insert_with(|| self.steps.add_node(step)),
        }
    }
}

fn cycle_error(graph: &Graph, steps: &DiGraph<Step, EdgeStrength>, cycle: &[EdgeIndex]) -> Diagnostic {
    let cycle_edges: HashSet<_> = cycle.iter().collect();
    let mut lines = Vec::new();
    for edge in steps.edge_references().filter(|edge| cycle_edges.contains(&edge.id())) {
        if let (Step::DependentsDeleted(dependency), Step::CheckDeleted(dependent))
        | (Step::DeleteLast(dependency), Step::DeleteLast(dependent)) = (steps[edge.source()], steps[edge.target()])
        {
            lines.push(format!("{} depends on {}", graph.name(dependent), graph.name(dependency)));
        }
    }
    Diagnostic::error("the dependencies stored in the state form a cycle, so there is no order to delete in")
        .detail(truncated_list(lines.into_iter()))
        .hint("remove the one that is out of date from `dependencies` in the state")
}

#[cfg(test)]
mod tests {
    use bulkhead_config::Tree;
    use bulkhead_state::State;
    use petgraph::algo::has_path_connecting;

    use super::Step::{DeleteFirst, DeleteLast, Evaluate};
    use super::*;
    use crate::Action;

    /// Returns a graph with the blocks `t_x.a` to `t_x.d`, their nodes, and an empty summary for each node.
    /// The first four `bodies` are those of the blocks, and the last is that of the provider `t.late`.
    fn graph(bodies: [&str; 5]) -> (Graph, [NodeId; 4], Vec<BlockSummary>) {
        let [a, b, c, d, provider] = bodies;
        let block = |(name, body)| format!("resource \"t_x\" \"{name}\" {{\n{body}\n}}\n");
        let blocks: String = [("a", a), ("b", b), ("c", c), ("d", d)].into_iter().map(block).collect();
        let config = format!("{blocks}provider \"t\" {{\nalias = \"late\"\n{provider}\n}}\n");
        let graph = Graph::new(&Tree::parse("main.tf", &config).unwrap().into(), &State::default()).unwrap();
        let nodes = graph.blocks().map(|(node, _)| node).collect::<Vec<_>>().try_into().unwrap();
        let summaries = graph.dag.node_indices().map(|_| BlockSummary::default()).collect();
        (graph, nodes, summaries)
    }

    /// Returns the summary of a block with one object, which gets `action` and has these stored `dependencies`.
    fn summary(action: Action, dependencies: &[NodeId]) -> BlockSummary {
        let dependencies: HashSet<NodeId> = dependencies.iter().copied().collect();
        let dependencies_if = |applies: bool| if applies { dependencies.clone() } else { HashSet::new() };
        BlockSummary {
            deletes_first: action.deletes(),
            produces: action.produces(),
            dependencies_of_deleted: dependencies_if(action.deletes()),
            dependencies_of_written: dependencies_if(action.produces()),
            dependencies_of_all: dependencies,
            ..BlockSummary::default()
        }
    }

    fn waits(steps: &DiGraph<Step, ()>, waiting: Step, awaited: Step) -> bool {
        let index_of = |step: Step| steps.node_indices().find(|index| steps[*index] == step).unwrap();
        has_path_connecting(steps, index_of(waiting), index_of(awaited), None)
    }

    fn assert_sequence(steps: &DiGraph<Step, ()>, sequence: &[Step]) {
        for pair in sequence.windows(2) {
            assert!(waits(steps, pair[1], pair[0]), "{:?} should wait for {:?}", pair[1], pair[0]);
        }
    }

    #[test]
    fn replacements_unwind_and_rebuild_through_what_stays() {
        let (graph, [a, b, c, d], mut summaries) = graph(["", "v = t_x.a.id", "v = t_x.b.id", "", ""]);
        summaries[a.index()] = summary(Action::Replace, &[]);
        summaries[b.index()] = summary(Action::None, &[a]);
        summaries[c.index()] = summary(Action::Replace, &[b]);
        summaries[d.index()] = summary(Action::Create, &[]);
        let steps = order_steps(&graph, &summaries).unwrap();
        assert_sequence(&steps, &[DeleteFirst(c), DeleteFirst(a), Evaluate(a), Evaluate(b), Evaluate(c)]);
        assert!(!waits(&steps, Evaluate(d), DeleteFirst(c)));
    }

    #[test]
    fn updates_wait_for_deletes_on_both_sides_unless_the_object_says_otherwise() {
        let (graph, [a, b, c, _], mut summaries) = graph(["", "", "v = t_x.a.id", "", ""]);
        summaries[a.index()] = summary(Action::Update, &[]);
        summaries[b.index()] = summary(Action::Delete, &[a]);
        summaries[c.index()] = summary(Action::Update, &[a, b]);
        assert_sequence(&order_steps(&graph, &summaries).unwrap(), &[DeleteFirst(b), Evaluate(a), Evaluate(c)]);
        summaries[b.index()].deletes_first = false;
        summaries[b.index()].deletes_last = true;
        assert_sequence(&order_steps(&graph, &summaries).unwrap(), &[Evaluate(a), Evaluate(c), DeleteLast(b)]);
    }

    #[test]
    fn the_stored_order_wins_when_a_dependency_has_been_turned_round() {
        let (graph, [a, b, ..], mut summaries) = graph(["v = t_x.b.id", "", "", "", ""]);
        summaries[a.index()] = summary(Action::Replace, &[]);
        summaries[b.index()] = summary(Action::Replace, &[a]);
        assert_sequence(
            &order_steps(&graph, &summaries).unwrap(),
            &[DeleteFirst(b), DeleteFirst(a), Evaluate(b), Evaluate(a)],
        );
    }

    #[test]
    fn deletes_wait_for_a_provider_that_waits_for_a_replacement() {
        let late = "provider = t.late";
        let (graph, [a, b, c, _], mut summaries) = graph(["", late, late, "", "v = t_x.a.id"]);
        let unconfigured_provider = Some(graph.block(b).unwrap().provider);
        summaries[a.index()] = summary(Action::Replace, &[]);
        summaries[b.index()] = BlockSummary { unconfigured_provider, ..summary(Action::Delete, &[a]) };
        summaries[c.index()] = BlockSummary { unconfigured_provider, ..summary(Action::Delete, &[a, b]) };
        assert_sequence(
            &order_steps(&graph, &summaries).unwrap(),
            &[DeleteFirst(a), Evaluate(a), DeleteFirst(c), DeleteFirst(b)],
        );
    }

    #[test]
    fn a_cycle_in_the_state_is_listed() {
        let (graph, [a, b, ..], mut summaries) = graph([""; 5]);
        summaries[a.index()] = summary(Action::Delete, &[b]);
        summaries[b.index()] = summary(Action::Delete, &[a]);
        let errors = order_steps(&graph, &summaries).unwrap_err();
        assert_eq!(errors[0].detail.as_deref(), Some("t_x.a depends on t_x.b\nt_x.b depends on t_x.a"));
    }
}
