//! Holds what a walk has worked out so far: the instances of each module, and the value of each node in each of them.
//!
//! A *module index* is the position of a module instance among all the instances of its module. The root module has one
//! instance, with index 0.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{ModuleId, Repetition};
use bulkhead_model::{InstanceKey, ModuleAddr, Str, Value};
use bulkhead_provider::sensitivity::SensitiveStrings;

use super::Walk;
use crate::Variables;
use crate::graph::{Graph, NodeId, NodeKind};

/// The module instances and the values of one walk. Each is set once, by the visit of its node.
pub(crate) struct Scopes {
    /// The instances of each module.
    modules: Vec<OnceLock<ExpandedModule>>,
    /// The values of each node, by module index.
    values: Vec<OnceLock<Vec<Value>>>,
    /// For each output node, the values of `module.NAME` with only that output, by the module index of the caller.
    single_output_values: Vec<OnceLock<Vec<Value>>>,
    /// The sensitive strings in all of the values, which are hidden wherever a provider's messages repeat them.
    pub(crate) sensitive_strings: Arc<SensitiveStrings>,
}

/// The instances of one module.
#[derive(Default)]
pub(crate) struct ExpandedModule {
    pub(crate) instances: Vec<ModuleInstance>,
    indexes: HashMap<ModuleAddr, usize>,
    /// For each instance of the calling module, the indexes of the instances that it calls, or `None` if
    /// they are unknown.
    pub(super) indexes_by_caller: Vec<Option<Range<usize>>>,
}

/// One instance of a module.
pub(crate) struct ModuleInstance {
    pub(crate) addr: ModuleAddr,
    /// The module index of the instance that calls this one.
    pub(super) caller_index: usize,
    /// The `each.value` of the `module` block for this instance.
    pub(super) each_value: Value,
}

impl Scopes {
    pub(super) fn new(graph: &Graph, variables: &Variables) -> Self {
        let scopes = Self {
            modules: graph.tree.modules().map(|_| OnceLock::new()).collect(),
            values: vec![OnceLock::new(); graph.dag.node_count()],
            single_output_values: vec![OnceLock::new(); graph.dag.node_count()],
            sensitive_strings: Arc::default(),
        };
        let mut root = ExpandedModule::default();
        root.push(ModuleInstance { addr: ModuleAddr::default(), caller_index: 0, each_value: Value::UNKNOWN });
        scopes.publish_module(ModuleId::ROOT, root);
        for value in variables.values() {
            scopes.sensitive_strings.add(value);
        }
        scopes
    }

    /// Gives a node the values that references to it will see, one for each instance of its module.
    pub(crate) fn publish(&self, node: NodeId, values: Vec<Value>) {
        for value in &values {
            self.sensitive_strings.add(value);
        }
        self.values[node.index()].get_or_init(|| values);
    }

    /// Returns the value of `node` in one instance of its module, if it has been published.
    pub(crate) fn value(&self, node: NodeId, module_index: usize) -> Option<&Value> {
        self.values(node).get(module_index)
    }

    /// Returns the values of `node` by module index. There are none until they are published.
    pub(crate) fn values(&self, node: NodeId) -> &[Value] {
        match self.values[node.index()].get() {
            Some(values) => values,
            None => &[],
        }
    }

    pub(super) fn publish_module(&self, module: ModuleId, expanded: ExpandedModule) {
        self.modules[module.index()].get_or_init(|| expanded);
    }

    /// Returns the instances of `module`, if they have been published.
    pub(super) fn module(&self, module: ModuleId) -> Option<&ExpandedModule> {
        self.modules[module.index()].get()
    }

    /// Returns the values of `module.NAME` with only the output `node`. They are computed on first use.
    pub(super) fn single_output_values(&self, node: NodeId, compute: impl FnOnce() -> Vec<Value>) -> &[Value] {
        self.single_output_values[node.index()].get_or_init(compute)
    }
}

impl ExpandedModule {
    pub(super) fn push(&mut self, instance: ModuleInstance) {
        self.indexes.insert(instance.addr.clone(), self.instances.len());
        self.instances.push(instance);
    }

    /// Returns the module index of the instance at `addr`, if there is one.
    pub(crate) fn index_of(&self, addr: &ModuleAddr) -> Option<usize> {
        self.indexes.get(addr).copied()
    }
}

impl ModuleInstance {
    /// Returns the key that the `count` or `for_each` of the `module` block gave this instance.
    pub(super) fn key(&self) -> &InstanceKey {
        self.addr.0.last().map_or(&InstanceKey::Single, |(_, key)| key)
    }
}

impl Walk {
    /// Returns the expansion of the module that declares `node`, if this walk has worked it out.
    pub(crate) fn expanded_module(&self, node: NodeId) -> Option<&ExpandedModule> {
        self.scopes.module(self.graph().module_of(node)?)
    }

    /// Returns the instances of the module that declares `node`. There are none until this walk has worked them out.
    pub(crate) fn module_instances(&self, node: NodeId) -> &[ModuleInstance] {
        match self.expanded_module(node) {
            Some(expanded) => &expanded.instances,
            None => &[],
        }
    }

    /// Returns the module index of `module`, if it is an instance of the module that declares `node`.
    pub(crate) fn module_index(&self, node: NodeId, module: &ModuleAddr) -> Option<usize> {
        self.expanded_module(node)?.index_of(module)
    }

    /// Returns the name and the value of `node`, if it is an output of the root module that has been evaluated.
    pub(crate) fn root_output(&self, node: NodeId) -> Option<(&Str, &Value)> {
        let NodeKind::Output(name) = self.graph().kind(node) else { return None };
        if self.graph().expand_node(node).is_some() {
            return None;
        }
        Some((name, self.scopes.value(node, 0)?))
    }
}

/// Returns the value of a whole block or module call, given the values of its instances. That is the one instance, a
/// tuple for `count`, or an object for `for_each`. The value is unknown if an instance is missing.
pub(crate) fn combine_instances(repetition: &Repetition, mut instances: Vec<(InstanceKey, Value)>) -> Value {
    instances.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
    match repetition {
        Repetition::Single => match instances.into_iter().next() {
            Some((InstanceKey::Single, value)) => value,
            _ => Value::UNKNOWN,
        },
        Repetition::Count(_) => {
            let mut elements = Vec::new();
            for (key, value) in instances {
                let InstanceKey::Index(index) = key else { continue };
                if index != elements.len() as u64 {
                    return Value::UNKNOWN;
                }
                elements.push(value);
            }
            Value::tuple(elements)
        }
        Repetition::ForEach(_) => Value::object(instances.into_iter().filter_map(|(key, value)| match key {
            InstanceKey::Key(key) => Some((key, value)),
            _ => None,
        })),
    }
}
