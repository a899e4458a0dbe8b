//! Plans one block: matches the instances that the configuration declares with the objects that the state has.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_config::{Expansion, Expr, ModuleId, Resource};
use bulkhead_model::{InstanceAddr, InstanceKey, ModuleAddr, Value};
use bulkhead_provider::policy::Intent;

use super::instance::{BlockPlanner, PriorInstance};
use super::{Coverage, Planner};
use crate::graph::{NodeId, ResourceBlock};
use crate::hooks::WalkResult;
use crate::walk::{EvalContext, combine_instances};
use crate::{Event, Reason};

/// The planning of one instance, before it starts.
struct InstanceJob {
    block_planner: Arc<BlockPlanner>,
    /// The index of the instance's module instance, unless only the state has that.
    module_index: Option<usize>,
    key: InstanceKey,
    prior: PriorInstance,
}

/// The value that references to a planned instance see.
struct InstanceValue {
    module_index: usize,
    key: InstanceKey,
    value: Value,
}

impl InstanceJob {
    /// Plans the instance, and returns its value unless references cannot see it.
    async fn run(self) -> WalkResult<Option<InstanceValue>> {
        let (key, value) = self.block_planner.plan_instance(self.key, self.prior).await?;
        match self.module_index {
            Some(module_index) if !value.is_null() => Ok(Some(InstanceValue { module_index, key, value })),
            _ => Ok(None),
        }
    }
}

impl Planner {
    /// Plans every instance of a block concurrently, and publishes the block's value in each instance of its module.
    pub(super) async fn plan_block(self: &Arc<Self>, node: NodeId, block: &ResourceBlock) -> WalkResult {
        let walk = &self.walk;
        let declaration = walk.declaration(node);
        let awaits_changes = !block.is_managed() && self.awaits_changes(node);
        let schema = walk.schema(node, block)?;

        // For each module index, the values of the block's instances, or `None` if even their keys are unknown.
        let mut values_by_module: Vec<Option<Vec<(InstanceKey, Value)>>> = Vec::new();
        let mut jobs = Vec::new();
        for (module_index, module) in self.module_instances_to_plan(node, block) {
            let expansion = match module_index {
                Some(module_index) => self.expand_block(node, block, module_index)?,
                None => None,
            };
            let is_unknown = matches!(expansion, Some(Expansion::Unknown(_)));
            if module_index.is_some() {
                values_by_module.push(if is_unknown { None } else { Some(Vec::new()) });
            }
            let instances =
                if is_unknown { Vec::new() } else { self.instances_to_plan(node, block, module, expansion.as_ref()) };
            EvalContext::for_node(walk, node).check(walk.count_instances(instances.len()))?;

            let block_planner = Arc::new(BlockPlanner {
                planner: self.clone(),
                node,
                module: module.clone(),
                schema: schema.clone(),
                expansion,
                awaits_changes,
            });
            for (key, prior) in instances {
                jobs.push(InstanceJob { block_planner: block_planner.clone(), module_index, key, prior });
            }
        }

        walk.emit(Event::Queued { count: jobs.len() });
        let tasks = jobs.into_iter().map(|job| Box::pin(job.run()));
        let planned = walk.run_concurrently(node, Intent::Read, tasks).await?;
        for InstanceValue { module_index, key, value } in planned.into_iter().flatten() {
            if let Some(values) = &mut values_by_module[module_index] {
                values.push((key, value));
            }
        }
        if let Some(declaration) = declaration {
            let block_values = values_by_module.into_iter().map(|values| match values {
                Some(values) => combine_instances(&declaration.repetition, values),
                None => Value::UNKNOWN,
            });
            walk.scopes.publish(node, block_values.collect());
        }
        Ok(())
    }

    /// Returns the module instances in which to plan a block. The instances in the configuration come first, each with
    /// its module index. The instances that are only in the state follow, and have no index.
    fn module_instances_to_plan<'a>(
        &'a self,
        node: NodeId,
        block: &'a ResourceBlock,
    ) -> impl Iterator<Item = (Option<usize>, &'a ModuleAddr)> {
        let declared = self.walk.module_instances(node).iter().enumerate();
        let declared = declared.map(|(module_index, instance)| (Some(module_index), &instance.addr));
        let only_stored = block.stored_in.iter().filter(move |module| self.walk.module_index(node, module).is_none());
        declared.chain(only_stored.map(|module| (None, module)))
    }

    /// Evaluates a block's `count` or `for_each` in one instance of its module. Returns `None` if the configuration
    /// does not decide which instances there are, as for a managed block in a destroy or a refresh-only plan.
    fn expand_block(&self, node: NodeId, block: &ResourceBlock, module_index: usize) -> WalkResult<Option<Expansion>> {
        let Some(declaration) = self.walk.declaration(node) else { return Ok(None) };
        let context = EvalContext::in_module(&self.walk, node, module_index);
        if self.is_normal_mode() {
            Ok(Some(context.expand(&declaration.repetition)?))
        } else if block.is_managed() {
            Ok(None)
        } else {
            Ok(Some(context.try_expand(&declaration.repetition)?))
        }
    }

    /// Returns the instances to plan in one instance of a module: those of `expansion`, and those that have objects.
    ///
    /// A data source's stored instances that are not in `expansion` need no planning, and are just dropped.
    fn instances_to_plan(
        &self,
        node: NodeId,
        block: &ResourceBlock,
        module: &ModuleAddr,
        expansion: Option<&Expansion>,
    ) -> Vec<(InstanceKey, PriorInstance)> {
        let mut priors = self.prior_instances(node, block, module);
        let keys = expansion.map(Expansion::keys).unwrap_or_default();
        let mut instances = Vec::with_capacity(keys.len());
        for key in keys {
            let prior = priors.remove(&key).unwrap_or_default();
            instances.push((key, prior));
        }
        if block.is_managed() {
            instances.extend(priors);
        } else if self.coverage_of(node) == Coverage::Whole {
            let address = |key| InstanceAddr { module: module.clone(), resource: block.addr.clone(), key };
            self.plan.lock().dropped.extend(priors.into_keys().map(address));
        }
        instances
    }

    /// Returns what the state has for each instance of a block, in one instance of its module.
    fn prior_instances(
        &self,
        node: NodeId,
        block: &ResourceBlock,
        module: &ModuleAddr,
    ) -> BTreeMap<InstanceKey, PriorInstance> {
        let mut priors: BTreeMap<InstanceKey, PriorInstance> = BTreeMap::new();
        let Some(stored) = self.prior.state.resource(module, &block.addr) else { return priors };
        for (key, record) in &stored.instances {
            priors.entry(key.clone()).or_default().record = Some(record.clone());
        }
        if self.coverage_of(node) != Coverage::EvaluateOnly {
            for (key, unsettled) in &stored.unsettled {
                let prior = priors.entry(key.clone()).or_default();
                prior.record = Some(unsettled.record.clone());
                prior.recovery_key = Some(unsettled.recovery_key.clone());
            }
        }
        for ((key, deposed_key), record) in &stored.deposed {
            priors.entry(key.clone()).or_default().deposed.push((deposed_key.clone(), record.clone()));
        }
        priors
    }

    /// Returns whether a data source must wait for the apply, although its configuration may be known.
    ///
    /// The data source must wait if it refers to a managed block that will change, or if its own `depends_on` or that
    /// of an enclosing module leads to such a block. As in Terraform, a reference through a local is the way to say
    /// that it need not wait.
    fn awaits_changes(&self, node: NodeId) -> bool {
        if !self.is_normal_mode() {
            return false;
        }
        let graph = self.graph();
        let Some(module) = graph.module_of(node) else { return false };
        let Some(declaration) = self.walk.declaration(node) else { return false };
        let mentions = declaration.references();
        let mut referenced = mentions.iter().filter_map(|mention| graph.find(module, mention.reference));
        referenced.any(|dependency| graph.is_managed(dependency) && self.has_pending_changes(dependency))
            || self.any_explicit_dependency(node, declaration, |dependency| self.has_pending_changes(dependency))
    }

    /// Returns whether `predicate` holds for any node that is named in the `depends_on` of a block or of an enclosing
    /// `module` block.
    pub(super) fn any_explicit_dependency(
        &self,
        node: NodeId,
        declaration: &Resource,
        predicate: impl Fn(NodeId) -> bool,
    ) -> bool {
        let graph = self.graph();
        let any_in = |module: ModuleId, depends_on: &[Expr]| {
            let mentions = depends_on.iter().flat_map(Expr::references);
            mentions.filter_map(|mention| graph.find(module, mention.reference)).any(&predicate)
        };
        let Some(module) = graph.module_of(node) else { return false };
        if any_in(module, &declaration.depends_on) {
            return true;
        }
        for enclosing in graph.tree.ancestry(module) {
            if let Some(caller) = graph.tree[enclosing].parent
                && let Some(call) = graph.tree.call(enclosing)
                && any_in(caller, &call.depends_on)
            {
                return true;
            }
        }
        false
    }
}

/// Returns whether `key` is one of the instances of `expansion`.
pub(crate) fn has_key(expansion: &Expansion, key: &InstanceKey) -> bool {
    why_key_is_missing(expansion, key).is_none()
}

/// Returns the reason why `key` is not one of the instances of `expansion`, or `None` if it is one.
pub(super) fn why_key_is_missing(expansion: &Expansion, key: &InstanceKey) -> Option<Reason> {
    match (expansion, key) {
        (Expansion::Single, InstanceKey::Single) => None,
        (Expansion::Count(count), InstanceKey::Index(index)) if index < count => None,
        (Expansion::Count(_), InstanceKey::Index(_)) => Some(Reason::CountIndex),
        (Expansion::ForEach(entries), InstanceKey::Key(key)) if entries.contains_key(key) => None,
        (Expansion::ForEach(_), InstanceKey::Key(_)) => Some(Reason::EachKey),
        _ => Some(Reason::WrongRepetition),
    }
}
