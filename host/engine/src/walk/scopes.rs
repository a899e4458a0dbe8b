//! What a walk has worked out so far: the instances of each module, and the values in each of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{Expansion, ModuleId, Reference, Repetition};
use bulkhead_model::{Diagnostic, InstanceKey, ModuleAddr, Str, Value};
use bulkhead_provider::sensitivity::SensitiveStrings;

use crate::Variables;
use crate::graph::{Graph, Kind, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::walk::{EvalContext, Run};

pub(crate) struct Scopes {
    /// By module.
    expanded: Vec<OnceLock<Expanded>>,
    /// By node, and then by instance of its module.
    values: Vec<OnceLock<Vec<Value>>>,
    /// By output, and then by instance of its module's caller: `module.NAME` with that output alone.
    alone: Vec<OnceLock<Vec<Value>>>,
    /// The sensitive strings in all of those values, which nothing that a provider says may repeat.
    pub(crate) sensitive: Arc<SensitiveStrings>,
}

/// The instances of one module.
#[derive(Default)]
pub(crate) struct Expanded {
    pub(crate) instances: Vec<Instance>,
    positions: HashMap<ModuleAddr, usize>,
    /// By instance of its caller: those that it calls, unless they are unknown.
    called_by: Vec<Option<Range<usize>>>,
}

pub(crate) struct Instance {
    pub(crate) addr: ModuleAddr,
    caller: usize,
    each_value: Value,
}

/// What a walk does about a module whose instances are not known.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unknowns {
    /// It fails.
    Refuse,
    /// It has none, and its value is unknown.
    Skip,
    /// Known or not, one instance stands for all.
    Represent,
}

impl Scopes {
    pub(crate) fn new(graph: &Graph, variables: &Variables) -> Self {
        let (mut root, expanded) =
            (Expanded::default(), graph.tree.modules().map(|_| OnceLock::new()).collect::<Vec<_>>());
        root.push(Instance { addr: ModuleAddr::default(), caller: 0, each_value: Value::UNKNOWN });
        expanded[ModuleId::ROOT.index()].get_or_init(|| root);
        let values = vec![OnceLock::new(); graph.dag.node_count()];
        let sensitive = Arc::new(SensitiveStrings::default());
        variables.values().for_each(|value| sensitive.add(value));
        Self { expanded, alone: values.clone(), values, sensitive }
    }

    /// Gives a node the values that references to it will see, one for each instance of its module.
    pub(crate) fn publish(&self, node: NodeId, values: Vec<Value>) {
        values.iter().for_each(|value| self.sensitive.add(value));
        self.values[node.index()].get_or_init(|| values);
    }

    pub(crate) fn value(&self, node: NodeId, at: usize) -> Option<&Value> {
        self.values[node.index()].get()?.get(at)
    }
}

impl Expanded {
    fn push(&mut self, instance: Instance) {
        self.positions.insert(instance.addr.clone(), self.instances.len());
        self.instances.push(instance);
    }

    pub(crate) fn position(&self, addr: &ModuleAddr) -> Option<usize> {
        self.positions.get(addr).copied()
    }
}

impl Instance {
    fn key(&self) -> &InstanceKey {
        self.addr.0.last().map_or(&InstanceKey::Single, |(_, key)| key)
    }
}

impl Run {
    /// The instances of the module that declares `node`, if this walk has worked them out.
    pub(crate) fn expanded(&self, node: NodeId) -> Option<&Expanded> {
        self.scopes.expanded[self.graph().dag[node].module?.index()].get()
    }

    pub(crate) fn instance_count(&self, node: NodeId) -> usize {
        self.expanded(node).map_or(0, |expanded| expanded.instances.len())
    }

    /// Evaluates a node that needs no provider, in every instance of its module.
    pub(crate) fn evaluate(&self, node: NodeId, unknowns: Unknowns) -> WalkResult {
        let (kind, evaluator) = (&self.graph().dag[node].kind, &self.setup.engine.project.evaluator);
        let (module, sites) = (self.module(node).ok_or(WalkError::Failed)?, || {
            (0..self.instance_count(node)).map(|at| EvalContext::within(self, node, at))
        });
        let values = sites().enumerate().map(|(at, context)| match kind {
            Kind::Variable(name) => self.variable(node, at, name),
            Kind::Local(name) => context.check(evaluator.evaluate(&module.locals[name].value, &context)),
            Kind::Output(name) => {
                let output = &module.outputs[name];
                context.report(evaluator.conditions(
                    &output.preconditions,
                    "the output's precondition does not hold",
                    &context,
                ))?;
                // Only what is stored must own up to being sensitive. Between modules, the mark travels.
                context.check(match self.graph().entrance(node) {
                    None => evaluator.output(output, &context),
                    Some(_) => {
                        evaluator.evaluate(&output.value, &context).map(|value| value.sensitive_if(output.sensitive))
                    }
                })
            }
            Kind::Close(child) => Ok(self.outputs(*child, at, self.graph().dag.neighbors(node))),
            _ => Ok(Value::NULL),
        });
        self.scopes.publish(node, values.collect::<WalkResult<_>>()?);
        match kind {
            Kind::Variable(name) => sites()
                .try_for_each(|context| context.check(evaluator.validate_variable(&module.variables[name], &context))),
            Kind::Expand(child) => self.expand(node, *child, unknowns),
            _ => Ok(()),
        }
    }

    fn variable(&self, node: NodeId, at: usize, name: &Str) -> WalkResult<Value> {
        let (graph, context) = (self.graph(), EvalContext::within(self, node, at));
        let Some(((entrance, module), expanded)) =
            graph.entrance(node).zip(graph.dag[node].module).zip(self.expanded(node))
        else {
            let missing = || context.fail(Diagnostic::error(format!("the variable `{name}` has no value")));
            return self.setup.variables.get(name).cloned().ok_or_else(missing);
        };
        let instance = &expanded.instances[at];
        let caller = EvalContext::within(self, entrance, instance.caller).keyed(instance.key(), &instance.each_value);
        let argument = graph.tree.call(module).and_then(|call| call.arguments.get(name));
        let value = argument
            .map(|argument| context.check(self.setup.engine.project.evaluator.evaluate(argument, &caller)))
            .transpose()?;
        let (variable, call) = (&graph.tree[module].module.variables[name], graph.tree.call(module));
        // An error quotes the line that it points at, and that of the argument may spell the value out.
        let place = if variable.sensitive { call.map(|call| &call.span) } else { argument.map(|it| it.span()) };
        context.check(variable.accept(value.as_ref().zip(place)))
    }

    fn expand(&self, node: NodeId, child: ModuleId, unknowns: Unknowns) -> WalkResult {
        let tree = &self.graph().tree;
        let (call, (name, _)) = tree.call(child).zip(tree[child].path.0.last()).ok_or(WalkError::Failed)?;
        let (mut expanded, mut verdict) = (Expanded::default(), Ok(()));
        for (caller, outer) in self.expanded(node).into_iter().flat_map(|it| &it.instances).enumerate() {
            let context = EvalContext::within(self, node, caller);
            let expansion = match (unknowns, context.try_expand(&call.repetition)) {
                (Unknowns::Represent, expansion) => {
                    verdict = expansion.map(drop);
                    Expansion::Single
                }
                (Unknowns::Refuse, Ok(Expansion::Unknown(error))) => return Err(context.refuse_unknown(error)),
                (_, expansion) => expansion?,
            };
            let (keys, first) = (expansion.keys(), expanded.instances.len());
            context.check(self.spend(keys.len().saturating_mul(tree[child].module.size())))?;
            for key in keys {
                let each_value = expansion.each_value(&key).cloned().unwrap_or(Value::UNKNOWN);
                let addr = ModuleAddr(outer.addr.0.iter().cloned().chain([(name.clone(), key)]).collect());
                expanded.push(Instance { addr, caller, each_value });
            }
            let is_represented = unknowns == Unknowns::Represent && call.repetition.expr().is_some();
            let is_known = !is_represented && !matches!(expansion, Expansion::Unknown(_));
            expanded.called_by.push(is_known.then_some(first..expanded.instances.len()));
        }
        self.scopes.expanded[child.index()].get_or_init(|| expanded);
        verdict
    }

    /// The value of `module.NAME` in one instance of its caller, with the outputs that are among `nodes`.
    fn outputs(&self, child: ModuleId, caller: usize, nodes: impl Iterator<Item = NodeId>) -> Value {
        let (graph, expanded) = (self.graph(), self.scopes.expanded[child.index()].get());
        let Some((call, expanded)) = graph.tree.call(child).zip(expanded) else { return Value::UNKNOWN };
        let Some(called) = expanded.called_by[caller].clone() else { return Value::UNKNOWN };
        let outputs = nodes.filter_map(|node| match &graph.dag[node].kind {
            Kind::Output(name) => Some((name, node)),
            _ => None,
        });
        let outputs: Vec<_> = outputs.collect();
        let value = |node, at| self.scopes.value(node, at).cloned().unwrap_or(Value::UNKNOWN);
        let object = |at| Value::object(outputs.iter().map(|&(name, node)| (name.clone(), value(node, at))));
        block_value(&call.repetition, called.map(|at| (expanded.instances[at].key().clone(), object(at))).collect())
    }

    /// The value of something that is the same throughout one instance of a module.
    pub(crate) fn resolve(&self, module: ModuleId, at: usize, reference: &Reference) -> Result<Value, Diagnostic> {
        let graph = self.graph();
        let found = match reference {
            Reference::PathModule => Some(Value::String(graph.tree[module].dir.clone())),
            Reference::PathRoot => Some(".".into()),
            Reference::PathCwd => match std::env::current_dir() {
                Ok(dir) => Some(dir.to_string_lossy().into_owned().into()),
                Err(error) => return Err(Diagnostic::error(format!("cannot find the working directory: {error}"))),
            },
            Reference::Workspace => Some(self.setup.engine.project.workspace().into()),
            _ => graph.find(module, reference).and_then(|node| match &graph.dag[node].kind {
                Kind::Output(_) => {
                    let (child, callers) = (graph.dag[node].module?, 0..self.expanded(node)?.called_by.len());
                    let gather = || callers.map(|caller| self.outputs(child, caller, [node].into_iter())).collect();
                    self.scopes.alone[node.index()].get_or_init(gather).get(at).cloned()
                }
                _ => self.scopes.value(node, at).cloned(),
            }),
        };
        found.ok_or_else(|| Diagnostic::error(format!("`{reference}` has no value here")))
    }
}

/// The value of a whole block or module call, from those of its instances. It is unknown if one is missing.
pub(crate) fn block_value(repetition: &Repetition, mut instances: Vec<(InstanceKey, Value)>) -> Value {
    instances.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let instances = instances.into_iter();
    let value = match repetition {
        Repetition::Single => instances.take(1).find(|(key, _)| *key == InstanceKey::Single).map(|(_, value)| value),
        Repetition::Count(_) => {
            let indexed = instances.filter(|(key, _)| matches!(key, InstanceKey::Index(_))).zip(0..);
            let in_place = indexed.map(|((key, value), index)| (key == InstanceKey::Index(index)).then_some(value));
            in_place.collect::<Option<Vec<_>>>().map(Value::tuple)
        }
        Repetition::ForEach(_) => Some(Value::object(instances.filter_map(|(key, value)| match key {
            InstanceKey::Key(key) => Some((key, value)),
            _ => None,
        }))),
    };
    value.unwrap_or(Value::UNKNOWN)
}
