//! Planning one block: matching the instances that it declares with the objects that it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_config::{Expansion, Expr, Resource};
use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, Type, Value};

use super::instance::{Prior, Shared};
use super::{Planner, Reach};
use crate::graph::{Block, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::walk::{EvalContext, block_value};
use crate::{Event, Reason};

impl Planner {
    pub(super) async fn plan_block(self: &Arc<Self>, node: NodeId, block: &Block) -> WalkResult {
        let (run, declaration, expanded) = (&self.run, self.run.declaration(node), self.run.expanded(node));
        let waits =
            declaration.is_some_and(|declaration| !block.is_managed() && self.awaits_changes(node, declaration));
        let schema = run.schema(node, block)?;
        let declared =
            expanded.into_iter().flat_map(|it| &it.instances).enumerate().map(|(at, it)| (Some(at), &it.addr));
        let left_behind = block.stored_in.iter().filter(|module| expanded.and_then(|it| it.position(module)).is_none());

        // By instance of the module: the values of the block's instances, unless even their keys are unknown.
        let (mut values, mut jobs) = (Vec::new(), Vec::new());
        for (at, module) in declared.chain(left_behind.map(|module| (None, module))) {
            let expansion = match at.map(|at| EvalContext::within(run, node, at)).zip(declaration) {
                Some((context, declaration)) if self.converges() => Some(context.expand(&declaration.repetition)?),
                Some((context, declaration)) if !block.is_managed() => {
                    Some(context.try_expand(&declaration.repetition)?)
                }
                _ => None,
            };
            let is_unknown = matches!(expansion, Some(Expansion::Unknown(_)));
            values.extend(at.map(|_| (!is_unknown).then(Vec::new)));
            let instances =
                if is_unknown { Vec::new() } else { self.instances(node, block, module, expansion.as_ref()) };
            EvalContext::new(run, node).check(run.spend(instances.len()))?;
            let (planner, module, schema) = (self.clone(), module.clone(), schema.clone());
            let shared = Arc::new(Shared { planner, node, module, schema, expansion, waits });
            jobs.extend(instances.into_iter().map(|(key, prior)| (shared.clone(), at, key, prior)));
        }
        run.emit(Event::Queued { count: jobs.len() });
        let jobs = jobs
            .into_iter()
            .map(|(shared, at, key, prior)| Box::pin(async move { Ok(at.zip(shared.plan(key, prior).await?)) }));
        for (at, value) in run.spread(&run.reads, jobs).await?.into_iter().flatten() {
            values[at].iter_mut().for_each(|values: &mut Vec<_>| values.push(value.clone()));
        }
        if let Some(Resource { repetition, .. }) = declaration {
            let whole = |values: Option<_>| values.map_or(Value::UNKNOWN, |values| block_value(repetition, values));
            run.scopes.publish(node, values.into_iter().map(whole).collect());
        }
        Ok(())
    }

    /// The instances to plan in one instance of a module: those that are wanted, and those that have objects.
    fn instances(
        &self,
        node: NodeId,
        block: &Block,
        module: &ModuleAddr,
        expansion: Option<&Expansion>,
    ) -> Vec<(InstanceKey, Prior)> {
        let reach = self.reach[node.index()];
        let mut priors: BTreeMap<InstanceKey, Prior> = BTreeMap::new();
        if let Some(stored) = self.prior.state.resource(module, &block.addr) {
            for (key, record) in &stored.instances {
                priors.entry(key.clone()).or_default().record = Some(record.clone());
            }
            for (key, unsettled) in stored.unsettled.iter().filter(|_| reach != Reach::Recalled) {
                let prior = priors.entry(key.clone()).or_default();
                (prior.record, prior.clue) = (Some(unsettled.record.clone()), Some(unsettled.clue.clone()));
            }
            for ((key, name), record) in &stored.deposed {
                priors.entry(key.clone()).or_default().deposed.push((name.clone(), record.clone()));
            }
        }
        let addr =
            |key: &InstanceKey| InstanceAddr { module: module.clone(), resource: block.addr.clone(), key: key.clone() };
        let keys = expansion.map(Expansion::keys).unwrap_or_default().into_iter();
        let mut instances: Vec<_> =
            keys.map(|key| priors.remove_entry(&key).unwrap_or_else(|| (key, Prior::default()))).collect();
        if block.is_managed() {
            instances.extend(priors);
        } else if reach == Reach::Whole {
            self.plan.lock().forgotten.extend(priors.keys().map(addr));
        }
        instances
    }

    /// Whether a data source must wait for the apply although its configuration may be known: it
    /// names a managed block that will change, or a `depends_on` of its own or of a module around it
    /// leads to one. As in Terraform, a reference through a local is the way to say that it need not wait.
    fn awaits_changes(&self, node: NodeId, declaration: &Resource) -> bool {
        let graph = self.run.graph();
        let Some(module) = graph.dag[node].module.filter(|_| self.converges()) else { return false };
        let named = declaration.references().into_iter().filter_map(|mention| graph.find(module, mention.reference));
        let mut needed =
            named.filter(|node| graph.is_managed(*node)).chain(self.explicit_dependencies(node, declaration));
        needed.any(|node| self.is_pending(node))
    }

    /// What the `depends_on` of a block, and of the modules around it, names.
    pub(super) fn explicit_dependencies<'a>(
        &'a self,
        node: NodeId,
        declaration: &'a Resource,
    ) -> impl Iterator<Item = NodeId> {
        let (graph, module) = (self.run.graph(), self.run.graph().dag[node].module);
        let around = module.into_iter().flat_map(|module| graph.tree.ancestry(module));
        let calls = around.filter_map(|id| graph.tree[id].parent.zip(graph.tree.call(id).map(|it| &it.depends_on)));
        module.zip(Some(&declaration.depends_on)).into_iter().chain(calls).flat_map(move |(module, entries)| {
            entries.iter().flat_map(Expr::references).filter_map(move |it| graph.find(module, it.reference))
        })
    }

    /// Evaluates an `import` block, for its instances to find when they are planned.
    pub(super) fn note_imports(&self, node: NodeId, index: usize) -> WalkResult {
        let (run, context) = (&self.run, EvalContext::within(&self.run, node, 0));
        let (evaluator, import) = (&run.setup.engine.project.evaluator, &run.graph().tree.root().imports[index]);
        let each =
            import.repetition.expr().map(|expr| context.check(evaluator.evaluate(expr, &context))).transpose()?;
        // Unlike a resource, it can be repeated over a list, since its keys name nothing.
        let entries = match each
            .as_ref()
            .filter(|each| matches!(each, Value::List(..) | Value::Tuple(_)))
            .and_then(Value::elements)
        {
            Some(items) => (0..).map(InstanceKey::Index).zip(items.iter().cloned()).collect::<Vec<_>>(),
            None => {
                let expansion = context.expand(&import.repetition)?;
                expansion
                    .keys()
                    .into_iter()
                    .map(|key| (key.clone(), expansion.each_value(&key).cloned().unwrap_or(Value::NULL)))
                    .collect()
            }
        };
        entries.iter().try_for_each(|(key, value)| {
            let context = context.clone().keyed(key, value);
            let (addr, _) = context.check(evaluator.address(&import.to, &context))?;
            let id = match context.check(evaluator.evaluate(&import.id, &context))?.convert(&Type::String) {
                Ok(Value::String(id)) if !id.is_empty() => id.to_string(),
                _ => {
                    return Err(context.fail(
                        Diagnostic::error("`id` must be a string that is known, and not sensitive or empty")
                            .at(import.id.span()),
                    ));
                }
            };
            let earlier = self.imports.lock().insert(addr.clone(), (id, import.span.clone()));
            earlier.map_or(Ok(()), |_| {
                Err::<(), WalkError>(
                    context.fail(Diagnostic::error(format!("{addr} is imported twice")).at(&import.span)),
                )
            })
        })
    }
}

/// Whether `key` is one of the instances of `expansion`.
pub(crate) fn has_key(expansion: &Expansion, key: &InstanceKey) -> bool {
    why_surplus(expansion, key).is_none()
}

/// Why `key` is not one of the instances of `expansion`, if it is not.
pub(super) fn why_surplus(expansion: &Expansion, key: &InstanceKey) -> Option<Reason> {
    match (expansion, key) {
        (Expansion::Single, InstanceKey::Single) => None,
        (Expansion::Count(count), InstanceKey::Index(index)) => (index >= count).then_some(Reason::CountIndex),
        (Expansion::ForEach(entries), InstanceKey::Key(key)) => (!entries.contains_key(key)).then_some(Reason::EachKey),
        _ => Some(Reason::WrongRepetition),
    }
}
