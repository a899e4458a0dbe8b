//! Builds the graph from a configuration and a state.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{ModuleId, ModuleNode, Reference, ReferenceUse, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, ModuleAddr, ProviderAddr, ProviderSource, ResourceAddr, Str};
use bulkhead_state::State;
use petgraph::graph::{DiGraph, EdgeIndex};

use super::{Graph, Node, NodeId, NodeKind, ProviderConfig, ResourceBlock, dag};
use crate::listing::truncated_list;

/// The registry that a new state names when the configuration names none. OpenTofu reads this one as its own, whereas
/// Terraform would go looking for OpenTofu's.
const DEFAULT_REGISTRY_HOST: &str = "registry.terraform.io";

impl Graph {
    /// Builds the graph of the configuration in `tree`, and of the resources that only `state` has.
    pub(crate) fn new(tree: &Arc<Tree>, state: &State) -> Result<Self, Diagnostics> {
        let mut builder = GraphBuilder::new(tree, state);
        for (module, _) in tree.modules() {
            builder.add_module(module);
        }
        builder.add_imports();
        builder.add_reference_edges();
        builder.add_module_edges();
        builder.add_stored_resources();

        let GraphBuilder { mut graph, mut errors, .. } = builder;
        for cycle in dag::cycles(&graph.dag) {
            errors.push(graph.cycle_error(&cycle));
        }
        graph.propagate_create_before_destroy();
        if errors.is_empty() { Ok(graph) } else { Err(errors) }
    }

    /// Sets `create_before_destroy` on every managed block that a block with that setting depends on. An object that is
    /// deleted after its replacement is created would otherwise outlive what it depends on.
    fn propagate_create_before_destroy(&mut self) {
        let mut stack: Vec<NodeId> =
            self.blocks().filter(|(_, block)| block.create_before_destroy).map(|(node, _)| node).collect();
        let mut is_seen = vec![false; self.dag.node_count()];
        while let Some(node) = stack.pop() {
            if let NodeKind::Resource(block) = &mut self.dag[node].kind {
                block.create_before_destroy = block.is_managed();
            }
            for dependency in self.dag.neighbors(node) {
                if !is_seen[dependency.index()] {
                    is_seen[dependency.index()] = true;
                    stack.push(dependency);
                }
            }
        }
    }

    fn cycle_error(&self, cycle: &[EdgeIndex]) -> Diagnostic {
        let edges = self.dag.raw_edges();
        let describe = |index: &EdgeIndex| {
            let edge = &edges[index.index()];
            let dependency = format!("{} depends on {}", self.name(edge.source()), self.name(edge.target()));
            match &edge.weight {
                Some(span) => format!("{dependency}, at {span}"),
                None => dependency,
            }
        };
        let first = self.name(edges[cycle[0].index()].source());
        let mut error = Diagnostic::error(format!("there is a dependency cycle: {first} depends on itself"))
            .detail(truncated_list(cycle.iter().map(describe)))
            .hint("remove one of these references");
        error.span = cycle.iter().find_map(|edge| self.dag[*edge].clone());
        error
    }
}

/// A graph under construction. All the declared nodes are added first, and then the edges for their references.
struct GraphBuilder<'a> {
    graph: Graph,
    tree: &'a Tree,
    state: &'a State,
    /// The source addresses of the providers in the state.
    stored_sources: BTreeSet<&'a Str>,
    /// The nodes of provider configurations, by module, full source address and alias.
    provider_nodes: HashMap<(ModuleId, String, Option<Str>), NodeId>,
    /// The references that are still to be turned into edges.
    references: Vec<NodeReferences<'a>>,
    /// The [`NodeKind::CloseModule`] node that belongs to each [`NodeKind::ExpandModule`] node.
    close_nodes: HashMap<NodeId, NodeId>,
    /// The names of the blocks and modules that `removed` blocks say to forget.
    forgotten: HashSet<String>,
    errors: Diagnostics,
}

/// Some of the references that one node makes.
struct NodeReferences<'a> {
    node: NodeId,
    /// The module in which the references are written. For a variable's argument, that is the calling module.
    module: ModuleId,
    mentions: Vec<ReferenceUse<'a>>,
}

impl<'a> GraphBuilder<'a> {
    fn new(tree: &'a Arc<Tree>, state: &'a State) -> Self {
        let graph = Graph {
            dag: DiGraph::default(),
            tree: tree.clone(),
            nodes_by_reference: HashMap::new(),
            blocks_by_name: HashMap::new(),
            expand_nodes: vec![None; tree.modules().len()],
            block_dependencies: OnceLock::new(),
        };
        Self {
            graph,
            tree,
            state,
            stored_sources: state.resources.values().map(|stored| &stored.provider.source).collect(),
            provider_nodes: HashMap::new(),
            references: Vec::new(),
            close_nodes: HashMap::new(),
            forgotten: HashSet::new(),
            errors: Diagnostics::default(),
        }
    }

    /// Adds a node for each declaration of a module. The module's caller must have been added already.
    fn add_module(&mut self, id: ModuleId) {
        let ModuleNode { module, path, .. } = &self.tree[id];
        for removed in module.removed.iter().filter(|removed| !removed.destroy) {
            self.forgotten.insert(path.qualify(&removed.from));
        }
        self.add_variables(id);
        self.add_locals(id);
        self.add_provider_blocks(id);
        self.add_resources(id);
        self.add_outputs(id);
        self.add_module_calls(id);
    }

    fn add_variables(&mut self, id: ModuleId) {
        let ModuleNode { module, parent, .. } = &self.tree[id];
        let call = self.tree.call(id);
        for (name, variable) in &module.variables {
            let reference = Reference::Variable(name.clone());
            let node = self.add_referable_node(id, reference, NodeKind::Variable(name.clone()), variable.references());
            if let Some(parent) = *parent
                && let Some(call) = call
                && let Some(argument) = call.arguments.get(name)
            {
                self.references.push(NodeReferences { node, module: parent, mentions: argument.references() });
            }
        }
    }

    fn add_locals(&mut self, id: ModuleId) {
        for (name, local) in &self.tree[id].module.locals {
            let reference = Reference::Local(name.clone());
            self.add_referable_node(id, reference, NodeKind::Local(name.clone()), local.value.references());
        }
    }

    fn add_provider_blocks(&mut self, id: ModuleId) {
        let ModuleNode { module, path, .. } = &self.tree[id];
        for (name, block) in &module.providers {
            let Ok(provider) = self.tree.provider(id, name) else { continue };
            if provider.module != id {
                // The block only stands for a configuration that the module's caller passes in.
                continue;
            }
            let node = self.provider_node(id, provider.source, provider.alias);
            let NodeKind::Provider(config) = &mut self.graph.dag[node].kind else { continue };
            if let Some(earlier) = config.block.replace(name.clone()) {
                let error = Diagnostic::error(format!("`{earlier}` and `{name}` configure the same provider"));
                self.errors.push(error.hint("give one of them an `alias`").at(&block.span));
            }
            self.graph.dag[node].name = path.qualify(format_args!("provider.{name}")).into();
            self.references.push(NodeReferences { node, module: id, mentions: block.body.references() });
        }
    }

    fn add_resources(&mut self, id: ModuleId) {
        let ModuleNode { module, path, .. } = &self.tree[id];
        for (addr, resource) in &module.resources {
            let provider = match self.tree.provider(id, &resource.provider) {
                Ok(provider) => provider,
                Err(error) => {
                    self.errors.push(error);
                    continue;
                }
            };
            let provider_addr = ProviderAddr {
                module: self.tree[provider.module].path.clone(),
                source: self.source_to_store(&provider.source, path, addr),
                alias: provider.alias.clone(),
            };
            let provider_node = self.provider_node(provider.module, provider.source, provider.alias);
            let mut block = ResourceBlock::new(path.clone(), addr, provider_node, provider_addr);
            block.create_before_destroy = resource.lifecycle.create_before_destroy;

            let reference = Reference::Resource(addr.clone());
            let node = self.add_referable_node(id, reference, NodeKind::Resource(block), resource.references());
            self.graph.blocks_by_name.insert(self.graph.name(node).clone(), node);
            self.graph.dag.add_edge(node, provider_node, Some(resource.span.clone()));
        }
    }

    fn add_outputs(&mut self, id: ModuleId) {
        let ModuleNode { module, parent, path, .. } = &self.tree[id];
        let call = self.tree.call(id);
        for (name, output) in &module.outputs {
            let kind = NodeKind::Output(name.clone());
            let node = self.add_node(id, format_args!("output.{name}"), kind, output.references());
            // The caller can refer to this output alone, without waiting for the rest of the module.
            if let Some(parent) = *parent
                && let Some((call_name, _)) = path.0.last()
                && let Some(call) = call
            {
                let is_keyed = call.repetition.expr().is_some();
                let reference = Reference::Module { name: call_name.clone(), output: Some(name.clone()), is_keyed };
                self.graph.nodes_by_reference.insert((parent, reference), node);
            }
        }
    }

    fn add_module_calls(&mut self, id: ModuleId) {
        let ModuleNode { module, children, .. } = &self.tree[id];
        for (name, &child) in children {
            let reference = Reference::Module { name: name.clone(), output: None, is_keyed: false };
            let mentions = module.calls[name].references();
            let expand_node =
                self.add_node(id, format_args!("the call of {reference}"), NodeKind::ExpandModule(child), mentions);
            self.graph.expand_nodes[child.index()] = Some(expand_node);
            let close_node = self.add_referable_node(id, reference, NodeKind::CloseModule(child), Vec::new());
            self.graph.dag.add_edge(close_node, expand_node, None);
            self.close_nodes.insert(expand_node, close_node);
        }
    }

    fn add_imports(&mut self) {
        for (index, import) in self.tree.root().imports.iter().enumerate() {
            let Some(block_node) = self.graph.find_block_of(&import.block) else { continue };
            let name = format!("the import to {}", self.graph.name(block_node));
            let node = self.add_node(ModuleId::ROOT, name, NodeKind::Import(index), import.references());
            self.graph.dag.add_edge(block_node, node, Some(import.span.clone()));
        }
    }

    /// Adds one edge from each node to each node that it refers to.
    fn add_reference_edges(&mut self) {
        for NodeReferences { node, module, mentions } in std::mem::take(&mut self.references) {
            let mut targets = Vec::new();
            for mention in &mentions {
                // A module that has loaded refers to nothing undeclared. A reference with no node is to `count.index`
                // or the like.
                if let Some(target) = self.graph.find(module, mention.reference) {
                    targets.push((target, mention.span));
                }
            }
            targets.sort_by_key(|(target, _)| *target);
            targets.dedup_by_key(|(target, _)| *target);
            for (target, span) in targets {
                self.graph.dag.add_edge(node, target, Some(span.clone()));
            }
        }
    }

    /// Puts each node of a child module between the nodes that expand and close that module.
    fn add_module_edges(&mut self) {
        for node in self.graph.dag.node_indices() {
            let Some(expand_node) = self.graph.expand_node(node) else { continue };
            self.graph.dag.add_edge(node, expand_node, None);
            self.graph.dag.add_edge(self.close_nodes[&expand_node], node, None);
        }
    }

    /// Notes where the state has objects, and adds the managed blocks that only the state has.
    fn add_stored_resources(&mut self) {
        // Each provider configuration is looked up once, so that a missing one is reported once.
        let mut provider_nodes: HashMap<&ProviderAddr, Option<NodeId>> = HashMap::new();
        for ((module, addr), stored) in self.state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
            let node = match self.graph.find_block(module, addr) {
                Some(node) => node,
                None if addr.mode == Mode::Managed => {
                    let name: Str = module.without_keys().qualify(addr).into();
                    let provider_node = provider_nodes
                        .entry(&stored.provider)
                        .or_insert_with(|| self.stored_provider_node(&name, &stored.provider));
                    let Some(provider_node) = *provider_node else { continue };
                    let block = ResourceBlock::new(module.without_keys(), addr, provider_node, stored.provider.clone());
                    self.add_orphan_block(name, block)
                }
                None => continue,
            };
            if let NodeKind::Resource(block) = &mut self.graph.dag[node].kind {
                block.stored_in.push(module.clone());
            }
        }
    }

    /// Adds a block that is in the state and not in the configuration.
    fn add_orphan_block(&mut self, name: Str, mut block: ResourceBlock) -> NodeId {
        block.is_forgotten = self.is_forgotten(&name, &block.module_path);
        let provider_node = block.provider;
        let node = self.graph.dag.add_node(Node { module: None, name: name.clone(), kind: NodeKind::Resource(block) });
        self.graph.dag.add_edge(node, provider_node, None);
        self.graph.blocks_by_name.insert(name, node);
        node
    }

    /// Returns whether a `removed` block says to forget the block `name`, or any of the modules that it is in.
    fn is_forgotten(&self, name: &str, module: &ModuleAddr) -> bool {
        let mut enclosing_modules = (1..=module.0.len()).map(|depth| ModuleAddr(module.0[..depth].to_vec()));
        enclosing_modules.any(|module| self.forgotten.contains(&module.to_string())) || self.forgotten.contains(name)
    }

    /// Returns the node of the provider configuration that the state calls `stored`. If there is none, reports an error
    /// about the block `block_name`, which needs it.
    fn stored_provider_node(&mut self, block_name: &str, stored: &ProviderAddr) -> Option<NodeId> {
        let module = self.tree.find(&stored.module);
        let is_match = |node: &NodeId| {
            let NodeKind::Provider(config) = self.graph.kind(*node) else { return false };
            self.graph.module_of(*node) == module
                && config.alias == stored.alias
                && config.source.matches(&stored.source)
        };
        if let Some(node) = self.provider_nodes.values().copied().filter(is_match).min() {
            return Some(node);
        }

        // A provider's default configuration in the root module needs no block.
        let parts: Vec<&str> = stored.source.split('/').collect();
        if let [host, namespace, type_name] = parts[..]
            && stored.alias.is_none()
            && stored.module.is_root()
        {
            let source =
                ProviderSource { host: Some(host.into()), namespace: namespace.into(), type_name: type_name.into() };
            return Some(self.provider_node(ModuleId::ROOT, source, None));
        }
        let error = Diagnostic::error(format!("deleting it needs {stored}, which is no longer configured"))
            .subject(block_name)
            .hint("put that `provider` block back until its objects are deleted");
        self.errors.push(error);
        None
    }

    fn add_node(
        &mut self,
        module: ModuleId,
        name: impl Display,
        kind: NodeKind,
        mentions: Vec<ReferenceUse<'a>>,
    ) -> NodeId {
        let name = self.tree[module].path.qualify(name).into();
        let node = self.graph.dag.add_node(Node { module: Some(module), name, kind });
        self.references.push(NodeReferences { node, module, mentions });
        node
    }

    /// Adds the node that `reference` resolves to in `module`.
    fn add_referable_node(
        &mut self,
        module: ModuleId,
        reference: Reference,
        kind: NodeKind,
        mentions: Vec<ReferenceUse<'a>>,
    ) -> NodeId {
        let node = self.add_node(module, &reference, kind, mentions);
        self.graph.nodes_by_reference.insert((module, reference), node);
        node
    }

    /// Returns the node of a provider configuration, which is added on first use.
    fn provider_node(&mut self, module: ModuleId, source: ProviderSource, alias: Option<Str>) -> NodeId {
        let key = (module, source.canonical_address(), alias.clone());
        if let Some(node) = self.provider_nodes.get(&key) {
            return *node;
        }
        let name = format!("provider.{}", source.type_name);
        let kind = NodeKind::Provider(ProviderConfig { source, alias, block: None });
        let node = self.add_node(module, name, kind, Vec::new());
        self.provider_nodes.insert(key, node);
        node
    }

    /// Returns the provider's source address to store with a block. An address that the state already has for that
    /// provider is kept, and the block's own comes first.
    fn source_to_store(&self, source: &ProviderSource, module: &ModuleAddr, block: &ResourceAddr) -> Str {
        if let Some(stored) = self.state.resource(module, block)
            && source.matches(&stored.provider.source)
        {
            return stored.provider.source.clone();
        }
        if let Some(stored_source) = self.stored_sources.iter().copied().find(|stored| source.matches(stored)) {
            return stored_source.clone();
        }
        address_for_state(source)
    }
}

/// Returns the full address under which a state is to name a provider that it does not have yet.
pub(crate) fn address_for_state(source: &ProviderSource) -> Str {
    let host = source.host.as_deref().unwrap_or(DEFAULT_REGISTRY_HOST);
    format!("{host}/{}/{}", source.namespace, source.type_name).into()
}

impl ResourceBlock {
    /// Returns whether this is the built-in data source `terraform_remote_state`.
    pub(crate) fn is_remote_state(&self) -> bool {
        &*self.addr.type_name == "terraform_remote_state"
            && &*self.provider_addr.source == "terraform.io/builtin/terraform"
    }

    fn new(module_path: ModuleAddr, addr: &ResourceAddr, provider: NodeId, provider_addr: ProviderAddr) -> Self {
        Self {
            module_path,
            addr: addr.clone(),
            provider,
            provider_addr,
            stored_in: Vec::new(),
            create_before_destroy: false,
            is_forgotten: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build(config: &str, resources: serde_json::Value) -> Result<Graph, Diagnostics> {
        let state = json!({ "version": 4, "resources": resources }).to_string();
        Graph::new(&Tree::parse("main.tf", config).unwrap().into(), &State::from_json(state.as_bytes()).unwrap())
    }

    fn stored(name: &str, provider: &str) -> serde_json::Value {
        json!({ "mode": "managed", "type": "t_x", "name": name, "provider": provider, "instances": [{}] })
    }

    fn block<'a>(graph: &'a Graph, name: &str) -> (NodeId, &'a ResourceBlock) {
        graph.find_block_by_name(name).map(|node| (node, graph.block(node).unwrap())).unwrap()
    }

    fn dependencies(graph: &Graph, name: &str) -> String {
        graph.dependencies_to_store(block(graph, name).0).join(" ")
    }

    #[test]
    fn a_cycle_is_listed_with_its_places() {
        let config = "locals { l = t_x.a.id }\nprovider \"t\" { v = local.l }\nresource \"t_x\" \"a\" {}\n";
        let errors = build(config, json!([])).err().unwrap();
        let expected = "main.tf:1: there is a dependency cycle: local.l depends on itself\n\
            local.l depends on t_x.a, at main.tf:1\n\
            t_x.a depends on provider.t, at main.tf:3\n\
            provider.t depends on local.l, at main.tf:2\n\
            hint: remove one of these references";
        assert_eq!(errors.to_string(), expected);
    }

    #[test]
    fn dependencies_reach_through_locals_data_sources_and_providers() {
        let config = r#"
            resource "u_x" "first" {}
            resource "u_x" "server" { v = u_x.first.id }
            provider "t" { v = u_x.server.id }
            resource "u_x" "seed" {}
            data "u_x" "d" { depends_on = [u_x.seed] }
            locals { l = data.u_x.d.id }
            resource "t_x" "a" { count = local.l }
        "#;
        let graph = build(config, json!([])).unwrap();
        assert_eq!(dependencies(&graph, "t_x.a"), "data.u_x.d u_x.first u_x.seed u_x.server");
        let nearest = graph.nearest_managed(block(&graph, "t_x.a").0);
        assert_eq!(nearest, [block(&graph, "u_x.seed").0, block(&graph, "u_x.server").0]);
    }

    #[test]
    fn a_long_chain_stores_only_its_links() {
        let link = |n: usize| format!("resource \"t_x\" \"r{}\" {{ v = t_x.r{n}.id }}\n", n + 1);
        let config = format!("resource \"t_x\" \"r0\" {{}}\n{}", (0..600).map(link).collect::<String>());
        let graph = build(&config, json!([])).unwrap();
        assert_eq!(dependencies(&graph, "t_x.r3"), "t_x.r0 t_x.r1 t_x.r2");
        assert_eq!(dependencies(&graph, "t_x.r600"), "t_x.r599");
    }

    #[test]
    fn the_states_registry_is_kept_when_the_configuration_names_none() {
        let config = "resource \"t_x\" \"new\" {}\nresource \"u_x\" \"new\" {}";
        let graph = build(config, json!([stored("old", r#"provider["registry.opentofu.org/hashicorp/t"]"#)])).unwrap();
        let [old, new, other] = ["t_x.old", "t_x.new", "u_x.new"].map(|name| block(&graph, name).1);
        assert_eq!((old.provider, &old.provider_addr), (new.provider, &new.provider_addr));
        assert_eq!(&*other.provider_addr.source, "registry.terraform.io/hashicorp/u");
    }

    #[test]
    fn an_object_whose_provider_block_is_gone_is_refused_by_name() {
        let errors = build("", json!([stored("west", r#"provider["example.com/acme/t"].west"#)])).err().unwrap();
        assert!(["t_x.west", "no longer"].iter().all(|part| errors.to_string().contains(part)), "{errors}");
    }
}
