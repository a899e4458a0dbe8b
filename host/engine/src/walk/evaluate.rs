//! Evaluates the nodes that need no provider, which are variables, locals, outputs and module calls. It also resolves
//! references to the values that a walk has published.

use bulkhead_config::{Expansion, Module, ModuleId, Reference};
use bulkhead_model::{Diagnostic, ModuleAddr, Str, Value};

use super::scopes::{ExpandedModule, ModuleInstance, combine_instances};
use super::{EvalContext, Walk};
use crate::graph::{NodeId, NodeKind};
use crate::hooks::{WalkError, WalkResult};

/// What a walk does about a module whose `count` or `for_each` is not known.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownExpansion {
    /// The module call fails.
    Fail,
    /// The module gets no instances, and its value is unknown.
    Skip,
    /// One placeholder instance stands for all instances, whether or not they are known.
    UsePlaceholder,
}

impl Walk {
    /// Evaluates a node that needs no provider in every instance of its module, and publishes its values.
    pub(crate) fn evaluate(&self, node: NodeId, on_unknown: UnknownExpansion) -> WalkResult {
        let module = self.module(node).ok_or(WalkError::Failed)?;
        let instance_count = self.module_instances(node).len();
        let mut values = Vec::with_capacity(instance_count);
        for module_index in 0..instance_count {
            values.push(self.evaluate_in_instance(node, module, module_index)?);
        }
        self.scopes.publish(node, values);

        match self.graph().kind(node) {
            // A variable's validations refer to its value, so they come after that is published.
            NodeKind::Variable(name) => {
                for module_index in 0..instance_count {
                    let context = EvalContext::in_module(self, node, module_index);
                    context.check(self.evaluator().validate_variable(&module.variables[name], &context))?;
                }
                Ok(())
            }
            NodeKind::ExpandModule(child) => self.expand_module(node, *child, on_unknown),
            _ => Ok(()),
        }
    }

    /// Returns the value of `node` in one instance of its `module`.
    fn evaluate_in_instance(&self, node: NodeId, module: &Module, module_index: usize) -> WalkResult<Value> {
        let graph = self.graph();
        let evaluator = self.evaluator();
        let context = EvalContext::in_module(self, node, module_index);
        match graph.kind(node) {
            NodeKind::Variable(name) => match graph.expand_node(node) {
                Some(expand_node) => self.child_variable(node, expand_node, module_index, name),
                // A saved plan has the marks of the policy that it was made under, which may have listed fewer secrets.
                None => Ok(self.root_variable(&context, name)?.sensitive_if(module.variables[name].sensitive)),
            },
            NodeKind::Local(name) => context.check(evaluator.evaluate(&module.locals[name].value, &context)),
            NodeKind::Output(name) => {
                let output = &module.outputs[name];
                let summary = "the output's precondition does not hold";
                context.report(evaluator.conditions(&output.preconditions, summary, &context))?;
                // Only an output of the root module, which is stored, must declare that it is sensitive. Between
                // modules, a value keeps its sensitive marks.
                if graph.expand_node(node).is_none() {
                    return context.check(evaluator.output(output, &context));
                }
                let value = context.check(evaluator.evaluate(&output.value, &context))?;
                Ok(value.sensitive_if(output.sensitive))
            }
            NodeKind::CloseModule(child) => Ok(self.module_value(*child, module_index, graph.dag.neighbors(node))),
            _ => Ok(Value::NULL),
        }
    }

    fn root_variable(&self, context: &EvalContext<'_>, name: &Str) -> WalkResult<Value> {
        match self.inputs.variables.get(name) {
            Some(value) => Ok(value.clone()),
            None => Err(context.fail(Diagnostic::error(format!("the variable `{name}` has no value")))),
        }
    }

    /// Returns the value of a child module's variable: the argument of the `module` block, or else the default.
    fn child_variable(&self, node: NodeId, expand_node: NodeId, module_index: usize, name: &Str) -> WalkResult<Value> {
        let graph = self.graph();
        let context = EvalContext::in_module(self, node, module_index);
        let module = graph.module_of(node).ok_or(WalkError::Failed)?;
        let variable = &graph.tree[module].module.variables[name];
        let call = graph.tree.call(module).ok_or(WalkError::Failed)?;
        let Some(argument) = call.arguments.get(name) else { return context.check(variable.accept(None)) };

        let instance = &self.module_instances(node)[module_index];
        let caller_context = EvalContext::in_module(self, expand_node, instance.caller_index)
            .with_key(instance.key(), &instance.each_value);
        let value = context.check(self.evaluator().evaluate(argument, &caller_context))?;
        // An error quotes the line that it points to, and the argument's line may spell out a sensitive value.
        let span = if variable.sensitive { &call.span } else { argument.span() };
        context.check(variable.accept(Some((&value, span))))
    }

    /// Works out the instances of the module `child` in every instance of its caller, and publishes them.
    fn expand_module(&self, node: NodeId, child: ModuleId, on_unknown: UnknownExpansion) -> WalkResult {
        let tree = &self.graph().tree;
        let call = tree.call(child).ok_or(WalkError::Failed)?;
        let (call_name, _) = tree[child].path.0.last().ok_or(WalkError::Failed)?;
        let is_placeholder = on_unknown == UnknownExpansion::UsePlaceholder && call.repetition.expr().is_some();

        let mut expanded = ExpandedModule::default();
        let mut result = Ok(());
        for (caller_index, caller) in self.module_instances(node).iter().enumerate() {
            let context = EvalContext::in_module(self, node, caller_index);
            let expansion = match on_unknown {
                UnknownExpansion::Fail => context.expand(&call.repetition)?,
                UnknownExpansion::Skip => context.try_expand(&call.repetition)?,
                UnknownExpansion::UsePlaceholder => {
                    // The module gets its placeholder even after an error, so that its contents are still checked.
                    result = context.try_expand(&call.repetition).map(drop);
                    Expansion::Single
                }
            };
            let keys = expansion.keys();
            context.check(self.count_instances(keys.len().saturating_mul(tree[child].module.size())))?;

            let first_index = expanded.instances.len();
            for key in keys {
                let each_value = expansion.each_value(&key).cloned().unwrap_or(Value::UNKNOWN);
                let addr = ModuleAddr(caller.addr.0.iter().cloned().chain([(call_name.clone(), key)]).collect());
                expanded.push(ModuleInstance { addr, caller_index, each_value });
            }
            let is_unknown = is_placeholder || matches!(expansion, Expansion::Unknown(_));
            let indexes = if is_unknown { None } else { Some(first_index..expanded.instances.len()) };
            expanded.indexes_by_caller.push(indexes);
        }
        self.scopes.publish_module(child, expanded);
        result
    }

    /// Returns the value of `module.NAME` in one instance of the calling module, with the outputs that
    /// are among `nodes`.
    fn module_value(&self, child: ModuleId, caller_index: usize, nodes: impl Iterator<Item = NodeId>) -> Value {
        let graph = self.graph();
        let Some(call) = graph.tree.call(child) else { return Value::UNKNOWN };
        let Some(expanded) = self.scopes.module(child) else { return Value::UNKNOWN };
        let Some(module_indexes) = expanded.indexes_by_caller[caller_index].clone() else { return Value::UNKNOWN };

        let mut outputs = Vec::new();
        for node in nodes {
            if let NodeKind::Output(name) = graph.kind(node) {
                outputs.push((name, node));
            }
        }
        let mut instances = Vec::with_capacity(module_indexes.len());
        for module_index in module_indexes {
            let fields = outputs.iter().map(|&(name, node)| {
                let value = self.scopes.value(node, module_index).cloned().unwrap_or(Value::UNKNOWN);
                (name.clone(), value)
            });
            instances.push((expanded.instances[module_index].key().clone(), Value::object(fields)));
        }
        combine_instances(&call.repetition, instances)
    }

    /// Resolves a reference whose value is the same throughout one instance of a module, unlike that of `each.key`.
    pub(super) fn resolve(
        &self,
        module: ModuleId,
        module_index: usize,
        reference: &Reference,
    ) -> Result<Value, Diagnostic> {
        match reference {
            Reference::PathModule => Ok(Value::String(self.graph().tree[module].dir.clone())),
            Reference::PathRoot => Ok(".".into()),
            Reference::PathCwd => match std::env::current_dir() {
                Ok(dir) => Ok(dir.to_string_lossy().into_owned().into()),
                Err(error) => Err(Diagnostic::error(format!("cannot find the working directory: {error}"))),
            },
            Reference::Workspace => Ok(self.engine().project.workspace().into()),
            _ => {
                self.published_value(module, module_index, reference).cloned().ok_or_else(|| no_value_error(reference))
            }
        }
    }

    /// Returns the published value of the node that `reference` names in one instance of `module`.
    fn published_value(&self, module: ModuleId, module_index: usize, reference: &Reference) -> Option<&Value> {
        let graph = self.graph();
        let node = graph.find(module, reference)?;
        if !matches!(graph.kind(node), NodeKind::Output(_)) {
            return self.scopes.value(node, module_index);
        }
        // A reference to one output of a child module sees `module.NAME` with only that output.
        let child = graph.module_of(node)?;
        let caller_count = self.scopes.module(child)?.indexes_by_caller.len();
        let values = self.scopes.single_output_values(node, || {
            (0..caller_count).map(|caller_index| self.module_value(child, caller_index, [node].into_iter())).collect()
        });
        values.get(module_index)
    }
}

pub(super) fn no_value_error(reference: &Reference) -> Diagnostic {
    Diagnostic::error(format!("`{reference}` has no value here"))
}
