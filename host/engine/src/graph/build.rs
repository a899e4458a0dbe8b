//! Building the graph from a module and a state, and refusing what has no place in it.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use bulkhead_config::{Mention, Module, ProviderRef, ProviderSource, Reference};
use bulkhead_model::{
    Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ModuleAddr, ProviderAddr, ResourceAddr, Str,
};
use bulkhead_state::State;
use petgraph::graph::EdgeIndex;

use super::{Block, Graph, Node, NodeId, ProviderConfig, dag};

/// The registry that a new state names when the configuration names none. OpenTofu reads this one
/// as its own, whereas Terraform would go looking for OpenTofu's.
const IMPLIED_HOST: &str = "registry.terraform.io";

/// How many lines of a long list an error shows.
const MOST_LISTED: usize = 20;

impl Graph {
    pub(crate) fn new(module: &Module, state: &State) -> Result<Self, Diagnostics> {
        let graph = Self { dag: Default::default(), named: HashMap::new(), ancestry: Default::default() };
        let stored_sources = state.resources.values().map(|stored| &stored.provider.source).collect();
        let mut builder = Builder { graph, module, state, stored_sources, providers: HashMap::new(), errors: vec![] };
        builder.refuse_unsupported_objects();
        builder.add_declarations();
        builder.add_leftovers();
        let Builder { graph, mut errors, .. } = builder;
        errors.extend(dag::cycles(&graph.dag).iter().map(|cycle| graph.cycle_error(cycle)));
        if errors.is_empty() { Ok(graph) } else { Err(errors.into_iter().collect()) }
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
    let mut text = lines.take(MOST_LISTED).collect::<Vec<_>>().join("\n");
    if count > MOST_LISTED {
        write!(text, "\nand {} more", count - MOST_LISTED).ok();
    }
    text
}

struct Builder<'a> {
    graph: Graph,
    module: &'a Module,
    state: &'a State,
    stored_sources: BTreeSet<&'a Str>,
    /// Provider configurations by full source address and alias.
    providers: HashMap<(String, Option<Str>), NodeId>,
    errors: Vec<Diagnostic>,
}

impl Builder<'_> {
    fn refuse_unsupported_objects(&mut self) {
        let (mut in_modules, mut deposed) = (Vec::new(), Vec::new());
        for ((module, resource), stored) in &self.state.resources {
            let addr = |key: &InstanceKey| InstanceAddr {
                module: module.clone(),
                resource: resource.clone(),
                key: key.clone(),
            };
            in_modules.extend(stored.instances.keys().filter(|_| !module.is_root()).map(addr));
            deposed.extend(stored.deposed.keys().map(|(key, _)| addr(key)));
        }
        let refusals = [
            (in_modules, "objects inside modules", "keep using Terraform or OpenTofu for this state"),
            (deposed, "deposed objects", "apply once with Terraform or OpenTofu, which deletes them"),
        ];
        for (addrs, what, hint) in refusals.into_iter().filter(|(addrs, ..)| !addrs.is_empty()) {
            let error = Diagnostic::error(format!("the state has {what}, which are not supported yet"));
            self.errors.push(error.detail(listing(addrs.iter().map(ToString::to_string), addrs.len())).hint(hint));
        }
    }

    fn add_declarations(&mut self) {
        let module = self.module;
        let mut mentions: Vec<(NodeId, Vec<Mention<'_>>)> = Vec::new();
        for (name, variable) in &module.variables {
            let node = self.add_named(Reference::Variable(name.clone()), Node::Variable(name.clone()));
            mentions.push((node, variable.references()));
        }
        for (name, local) in &module.locals {
            let node = self.add_named(Reference::Local(name.clone()), Node::Local(name.clone()));
            mentions.push((node, local.value.references()));
        }
        for (name, block) in &module.providers {
            let node = self.provider(module.provider_source(&name.name), name.alias.clone());
            if let Some(earlier) = self.name_provider(node, name) {
                let error = Diagnostic::error(format!("`{earlier}` and `{name}` configure the same provider"));
                self.errors.push(error.hint("give one of them an `alias`").at(&block.span));
            }
            mentions.push((node, block.body.references()));
        }
        for (addr, resource) in &module.resources {
            let (source, alias) = (module.provider_source(&resource.provider.name), &resource.provider.alias);
            let stored_as = self.address(&source, addr);
            let provider = self.provider(source, alias.clone());
            let provider_addr = ProviderAddr { module: ModuleAddr::default(), source: stored_as, alias: alias.clone() };
            let node = self.add_block(addr, provider, provider_addr);
            self.graph.dag.add_edge(node, provider, Some(resource.span.clone()));
            mentions.push((node, resource.references()));
        }
        for (name, output) in &module.outputs {
            mentions.push((self.graph.dag.add_node(Node::Output(name.clone())), output.references()));
        }
        for (node, mentions) in mentions {
            // A module that has loaded refers to nothing undeclared, so the rest are `count` and the like.
            let mut targets: Vec<_> =
                mentions.iter().filter_map(|m| Some((self.graph.find(m.reference)?, m))).collect();
            targets.sort_by_key(|(target, _)| *target);
            targets.dedup_by_key(|(target, _)| *target);
            for (target, mention) in targets {
                self.graph.dag.add_edge(node, target, Some(mention.span.clone()));
            }
        }
    }

    /// Adds the managed blocks that are in the state but no longer in the configuration.
    fn add_leftovers(&mut self) {
        let mut found: HashMap<&ProviderAddr, Option<NodeId>> = HashMap::new();
        for ((module, addr), stored) in &self.state.resources {
            let is_ours = module.is_root() && addr.mode == Mode::Managed && !stored.is_empty();
            if is_ours
                && !self.module.resources.contains_key(addr)
                && let Some(provider) =
                    *found.entry(&stored.provider).or_insert_with(|| self.last_provider(addr, &stored.provider))
            {
                let node = self.add_block(addr, provider, stored.provider.clone());
                self.graph.dag.add_edge(node, provider, None);
            }
        }
    }

    /// The configuration that the state calls `stored`.
    fn last_provider(&mut self, user: &ResourceAddr, stored: &ProviderAddr) -> Option<NodeId> {
        let matches = |node: &NodeId| match &self.graph.dag[*node] {
            Node::Provider(config) => config.alias == stored.alias && config.source.matches(&stored.source),
            _ => false,
        };
        let configured = self.providers.values().copied().filter(matches).min();
        if configured.is_some() && stored.module.is_root() {
            return configured;
        }
        let parts: Vec<&str> = stored.source.split('/').collect();
        if let ([host, namespace, name], None, true) = (&parts[..], &stored.alias, stored.module.is_root()) {
            let (namespace, type_name) = ((*namespace).into(), (*name).into());
            return Some(self.provider(ProviderSource { host: Some((*host).into()), namespace, type_name }, None));
        }
        let error = Diagnostic::error(format!("deleting it needs {stored}, which is no longer configured"));
        self.errors.push(error.subject(user).hint("put that `provider` block back until its objects are deleted"));
        None
    }

    fn add_named(&mut self, reference: Reference, node: Node) -> NodeId {
        let node = self.graph.dag.add_node(node);
        self.graph.named.insert(reference, node);
        node
    }

    fn add_block(&mut self, addr: &ResourceAddr, provider: NodeId, provider_addr: ProviderAddr) -> NodeId {
        let (module, name) = (ModuleAddr::default(), addr.to_string().into());
        let block = Block { module, addr: addr.clone(), provider, provider_addr, name };
        self.add_named(Reference::Resource(addr.clone()), Node::Block(block))
    }

    /// The node of a provider configuration, which is added on first use.
    fn provider(&mut self, source: ProviderSource, alias: Option<Str>) -> NodeId {
        let entry = self.providers.entry((source.to_string(), alias.clone()));
        *entry.or_insert_with(|| self.graph.dag.add_node(Node::Provider(ProviderConfig { source, alias, block: None })))
    }

    /// Gives a provider configuration its block, and returns any that it had already.
    fn name_provider(&mut self, node: NodeId, name: &ProviderRef) -> Option<ProviderRef> {
        let Node::Provider(config) = &mut self.graph.dag[node] else { return None };
        config.block.replace(name.clone())
    }

    /// The source address to store with `block`: if the state has one for that provider, that one.
    fn address(&self, source: &ProviderSource, block: &ResourceAddr) -> Str {
        let own = self.state.resource(&ModuleAddr::default(), block).map(|stored| &stored.provider.source);
        let stored = own.into_iter().chain(self.stored_sources.iter().copied()).find(|stored| source.matches(stored));
        stored.cloned().unwrap_or_else(|| {
            let host = source.host.as_deref().unwrap_or(IMPLIED_HOST);
            format!("{host}/{}/{}", source.namespace, source.type_name).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build(config: &str, resources: serde_json::Value) -> Result<Graph, Diagnostics> {
        let state = json!({ "version": 4, "resources": resources }).to_string();
        Graph::new(&Module::parse("main.tf", config).unwrap(), &State::from_json(state.as_bytes()).unwrap())
    }

    fn stored(name: &str, provider: &str) -> serde_json::Value {
        json!({ "mode": "managed", "type": "t_x", "name": name, "provider": provider, "instances": [{}] })
    }

    fn block<'a>(graph: &'a Graph, name: &str) -> (NodeId, &'a Block) {
        graph.blocks().find(|(_, block)| &*block.name == name).unwrap()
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
    fn objects_that_cannot_be_handled_are_refused_by_name() {
        let provider = r#"provider["example.com/acme/t"]"#;
        let (mut in_module, mut deposed) = (stored("inner", provider), stored("replaced", provider));
        in_module["module"] = json!("module.m");
        deposed["instances"][0]["deposed"] = json!("00000001");
        let errors = build("", json!([in_module, deposed, stored("west", &format!("{provider}.west"))])).err().unwrap();
        let expected = [["modules", "module.m.t_x.inner"], ["deposed", "t_x.replaced"], ["t_x.west", "no longer"]];
        assert_eq!(errors.len(), expected.len());
        for (error, parts) in errors.iter().zip(expected) {
            assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
        }
    }
}
