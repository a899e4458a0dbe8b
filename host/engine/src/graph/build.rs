//! Building the graph from a configuration and a state.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{Display, Write};
use std::sync::Arc;

use bulkhead_config::{Mention, ModuleId, ModuleNode, Reference, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, Mode, ModuleAddr, ProviderAddr, ProviderSource, ResourceAddr, Str};
use bulkhead_state::State;
use petgraph::graph::EdgeIndex;

use super::{Block, Graph, Kind, Node, NodeId, ProviderConfig, dag};

/// The registry that a new state names when the configuration names none. OpenTofu reads this one
/// as its own, whereas Terraform would go looking for OpenTofu's.
const IMPLIED_HOST: &str = "registry.terraform.io";

/// How many lines of a long list an error shows.
const MAX_LISTED: usize = 20;

impl Graph {
    pub(crate) fn new(tree: &Arc<Tree>, state: &State) -> Result<Self, Diagnostics> {
        let (dag, named, by_name, ancestry, providers, mentions, exits, forgotten, errors) = Default::default();
        let graph =
            Self { dag, tree: tree.clone(), named, by_name, entrances: vec![None; tree.modules().len()], ancestry };
        let stored_sources = state.resources.values().map(|stored| &stored.provider.source).collect();
        let mut builder = Builder { graph, tree, state, stored_sources, providers, mentions, exits, forgotten, errors };
        tree.modules().for_each(|(id, placed)| builder.add_module(id, placed));
        builder.add_imports();
        builder.add_edges();
        builder.add_stored();
        let Builder { mut graph, mut errors, .. } = builder;
        errors.extend(dag::cycles(&graph.dag).iter().map(|cycle| graph.cycle_error(cycle)));
        graph.spread_create_before_destroy();
        if errors.is_empty() { Ok(graph) } else { Err(errors.into_iter().collect()) }
    }

    /// An object that is deleted after its replacement is made would otherwise outlive what it depends on.
    fn spread_create_before_destroy(&mut self) {
        let mut rest: Vec<_> =
            self.blocks().filter(|(_, block)| block.create_before_destroy).map(|(node, _)| node).collect();
        let mut seen = vec![false; self.dag.node_count()];
        while let Some(node) = rest.pop() {
            if let Kind::Block(block) = &mut self.dag[node].kind {
                block.create_before_destroy = block.is_managed();
            }
            rest.extend(self.dag.neighbors(node).filter(|next| !std::mem::replace(&mut seen[next.index()], true)));
        }
    }

    fn cycle_error(&self, cycle: &[EdgeIndex]) -> Diagnostic {
        let edges = cycle.iter().filter_map(|edge| Some((self.dag.edge_endpoints(*edge)?, &self.dag[*edge])));
        let lines = edges.map(|((from, to), span)| {
            let place = span.as_ref().map(|span| format!(", at {span}")).unwrap_or_default();
            format!("{} depends on {}{place}", self.dag[from], self.dag[to])
        });
        let first = self.dag.edge_endpoints(cycle[0]).map(|(from, _)| self.dag[from].to_string()).unwrap_or_default();
        let mut error = Diagnostic::error(format!("there is a dependency cycle: {first} depends on itself"))
            .detail(listing(lines, cycle.len()))
            .hint("remove one of these references");
        error.span = cycle.iter().find_map(|edge| self.dag[*edge].clone());
        error
    }
}

/// The first of `count` lines, and how many more there are.
pub(crate) fn listing(lines: impl Iterator<Item = String>, count: usize) -> String {
    let mut text = lines.take(MAX_LISTED).collect::<Vec<_>>().join("\n");
    if count > MAX_LISTED {
        write!(text, "\nand {} more", count - MAX_LISTED).ok();
    }
    text
}

struct Builder<'a> {
    graph: Graph,
    tree: &'a Tree,
    state: &'a State,
    stored_sources: BTreeSet<&'a Str>,
    /// Provider configurations by module, full source address and alias.
    providers: HashMap<(ModuleId, String, Option<Str>), NodeId>,
    /// What each node refers to, and in which module that is written.
    mentions: Vec<(NodeId, ModuleId, Vec<Mention<'a>>)>,
    /// The [`Kind::Close`] node of each [`Kind::Expand`] node.
    exits: HashMap<NodeId, NodeId>,
    /// The blocks and modules that `removed` blocks say to forget.
    forgotten: HashSet<String>,
    errors: Vec<Diagnostic>,
}

impl<'a> Builder<'a> {
    /// Its caller has been added already.
    fn add_module(&mut self, id: ModuleId, ModuleNode { module, parent, children, path, .. }: &'a ModuleNode) {
        let call = self.tree.call(id);
        self.forgotten.extend(module.removed.iter().filter(|it| !it.destroy).map(|it| path.qualify(&it.from)));
        for (name, variable) in &module.variables {
            let node = self.add_named(
                id,
                Reference::Variable(name.clone()),
                Kind::Variable(name.clone()),
                variable.references(),
            );
            let argument = call.and_then(|call| call.arguments.get(name)).zip(*parent);
            self.mentions.extend(argument.map(|(argument, parent)| (node, parent, argument.references())));
        }
        for (name, local) in &module.locals {
            self.add_named(id, Reference::Local(name.clone()), Kind::Local(name.clone()), local.value.references());
        }
        for (name, block) in &module.providers {
            // It may only stand for one that the caller passes.
            let Some(found) = self.tree.provider(id, name).ok().filter(|found| found.module == id) else { continue };
            let node = self.provider(id, found.source, found.alias);
            let Kind::Provider(config) = &mut self.graph.dag[node].kind else { continue };
            if let Some(earlier) = config.block.replace(name.clone()) {
                let error = Diagnostic::error(format!("`{earlier}` and `{name}` configure the same provider"));
                self.errors.push(error.hint("give one of them an `alias`").at(&block.span));
            }
            self.graph.dag[node].name = path.qualify(format_args!("provider.{name}")).into();
            self.mentions.push((node, id, block.body.references()));
        }
        for (addr, resource) in &module.resources {
            let Ok(found) = self.tree.provider(id, &resource.provider).map_err(|error| self.errors.push(error)) else {
                continue;
            };
            let (source, alias) = (self.address(&found.source, path, addr), found.alias.clone());
            let provider_addr = ProviderAddr { module: self.tree[found.module].path.clone(), source, alias };
            let provider = self.provider(found.module, found.source, found.alias);
            let mut block = Block::new(path.clone(), addr, provider, provider_addr);
            block.create_before_destroy = resource.lifecycle.create_before_destroy;
            let node = self.add_named(id, Reference::Resource(addr.clone()), Kind::Block(block), resource.references());
            self.graph.by_name.insert(self.graph.dag[node].name.clone(), node);
            self.graph.dag.add_edge(node, provider, Some(resource.span.clone()));
        }
        for (name, output) in &module.outputs {
            let node = self.add(id, format_args!("output.{name}"), Kind::Output(name.clone()), output.references());
            if let (Some(parent), Some((call_name, _)), Some(call)) = (parent, path.0.last(), call) {
                let (output, is_keyed) = (Some(name.clone()), call.repetition.expr().is_some());
                self.graph
                    .named
                    .insert((*parent, Reference::Module { name: call_name.clone(), output, is_keyed }), node);
            }
        }
        for (name, child) in children {
            let whole = Reference::Module { name: name.clone(), output: None, is_keyed: false };
            let entrance = self.add(
                id,
                format_args!("the call of {whole}"),
                Kind::Expand(*child),
                module.calls[name].references(),
            );
            self.graph.entrances[child.index()] = Some(entrance);
            let exit = self.add_named(id, whole, Kind::Close(*child), Vec::new());
            self.graph.dag.add_edge(exit, entrance, None);
            self.exits.insert(entrance, exit);
        }
    }

    fn add_imports(&mut self) {
        for (index, import) in self.tree.root().imports.iter().enumerate() {
            let Some(block) = self.graph.find_block(&import.block.module, &import.block.resource) else { continue };
            let name = format!("the import to {}", self.graph.dag[block]);
            let node = self.add(ModuleId::ROOT, name, Kind::Import(index), import.references());
            self.graph.dag.add_edge(block, node, Some(import.span.clone()));
        }
    }

    fn add_edges(&mut self) {
        for (node, module, mentions) in std::mem::take(&mut self.mentions) {
            // A module that has loaded refers to nothing undeclared, so the rest are `count` and the like.
            let mut targets: Vec<_> =
                mentions.iter().filter_map(|m| Some((self.graph.find(module, m.reference)?, m))).collect();
            targets.sort_by_key(|(target, _)| *target);
            targets.dedup_by_key(|(target, _)| *target);
            for (target, mention) in targets {
                self.graph.dag.add_edge(node, target, Some(mention.span.clone()));
            }
        }
        for node in self.graph.dag.node_indices() {
            let Some(entrance) = self.graph.entrance(node) else { continue };
            self.graph.dag.add_edge(node, entrance, None);
            self.graph.dag.add_edge(self.exits[&entrance], node, None);
        }
    }

    /// Notes where the state has objects, and adds the managed blocks that only it has.
    fn add_stored(&mut self) {
        let mut found: HashMap<&ProviderAddr, Option<NodeId>> = HashMap::new();
        for ((module, addr), stored) in self.state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
            let node = self.graph.find_block(module, addr).or_else(|| {
                let name: Str = module.without_keys().qualify(addr).into();
                (addr.mode == Mode::Managed).then_some(())?;
                let provider =
                    (*found.entry(&stored.provider).or_insert_with(|| self.last_provider(&name, &stored.provider)))?;
                let mut block = Block::new(module.without_keys(), addr, provider, stored.provider.clone());
                block.is_forgotten = self.is_forgotten(&name, &block.path);
                let node = self.graph.dag.add_node(Node { module: None, name: name.clone(), kind: Kind::Block(block) });
                self.graph.dag.add_edge(node, provider, None);
                self.graph.by_name.insert(name, node);
                Some(node)
            });
            if let Some(Kind::Block(block)) = node.map(|node| &mut self.graph.dag[node].kind) {
                block.stored_in.push(module.clone());
            }
        }
    }

    fn is_forgotten(&self, name: &str, module: &ModuleAddr) -> bool {
        let around = (1..=module.0.len()).map(|depth| ModuleAddr(module.0[..depth].to_vec()).to_string());
        around.chain([name.to_owned()]).any(|name| self.forgotten.contains(&name))
    }

    /// The configuration that the state calls `stored`.
    fn last_provider(&mut self, user: &str, stored: &ProviderAddr) -> Option<NodeId> {
        let module = self.tree.find(&stored.module);
        let matches = |node: &NodeId| match &self.graph.dag[*node] {
            Node { module: own, kind: Kind::Provider(config), .. } => {
                *own == module && config.alias == stored.alias && config.source.matches(&stored.source)
            }
            _ => false,
        };
        if let Some(configured) = self.providers.values().copied().filter(matches).min() {
            return Some(configured);
        }
        let parts: Vec<&str> = stored.source.split('/').collect();
        if let ([host, namespace, name], None, true) = (&parts[..], &stored.alias, stored.module.is_root()) {
            let (namespace, type_name) = ((*namespace).into(), (*name).into());
            return Some(self.provider(
                ModuleId::ROOT,
                ProviderSource { host: Some((*host).into()), namespace, type_name },
                None,
            ));
        }
        let error = Diagnostic::error(format!("deleting it needs {stored}, which is no longer configured"));
        self.errors.push(error.subject(user).hint("put that `provider` block back until its objects are deleted"));
        None
    }

    fn add(&mut self, module: ModuleId, name: impl Display, kind: Kind, mentions: Vec<Mention<'a>>) -> NodeId {
        let node = self.graph.dag.add_node(Node {
            module: Some(module),
            name: self.tree[module].path.qualify(name).into(),
            kind,
        });
        self.mentions.push((node, module, mentions));
        node
    }

    fn add_named(&mut self, module: ModuleId, reference: Reference, kind: Kind, mentions: Vec<Mention<'a>>) -> NodeId {
        let node = self.add(module, &reference, kind, mentions);
        self.graph.named.insert((module, reference), node);
        node
    }

    /// The node of a provider configuration, which is added on first use.
    fn provider(&mut self, module: ModuleId, source: ProviderSource, alias: Option<Str>) -> NodeId {
        let key = (module, source.in_full(), alias.clone());
        if let Some(node) = self.providers.get(&key) {
            return *node;
        }
        let name = format!("provider.{}", source.type_name);
        let node = self.add(module, name, Kind::Provider(ProviderConfig { source, alias, block: None }), Vec::new());
        *self.providers.entry(key).or_insert(node)
    }

    /// The source address to store with a block: if the state has one for that provider, that one.
    fn address(&self, source: &ProviderSource, module: &ModuleAddr, block: &ResourceAddr) -> Str {
        let own = self.state.resource(module, block).map(|stored| &stored.provider.source);
        let stored = own.into_iter().chain(self.stored_sources.iter().copied()).find(|stored| source.matches(stored));
        stored.cloned().unwrap_or_else(|| {
            let host = source.host.as_deref().unwrap_or(IMPLIED_HOST);
            format!("{host}/{}/{}", source.namespace, source.type_name).into()
        })
    }
}

impl Block {
    fn new(path: ModuleAddr, addr: &ResourceAddr, provider: NodeId, provider_addr: ProviderAddr) -> Self {
        let (stored_in, create_before_destroy, is_forgotten) = Default::default();
        Self { path, addr: addr.clone(), provider, provider_addr, stored_in, create_before_destroy, is_forgotten }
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

    fn block<'a>(graph: &'a Graph, name: &str) -> (NodeId, &'a Block) {
        graph.find_named(name).map(|node| (node, graph.block(node).unwrap())).unwrap()
    }

    fn dependencies(graph: &Graph, name: &str) -> String {
        graph.dependencies(block(graph, name).0).join(" ")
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
