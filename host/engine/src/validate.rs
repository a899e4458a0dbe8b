//! Checks a configuration without the state. The values of variables and resources are unknown, and each block and
//! module is checked once, whatever its `count` or `for_each`.

use std::sync::Arc;

use bulkhead_config::{Phase, Reference, Trigger};
use bulkhead_model::schema::Attribute;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, Value};
use bulkhead_state::State;

use crate::Engine;
use crate::graph::{Graph, NodeId, NodeKind, ResourceBlock};
use crate::hooks::WalkResult;
use crate::plan::check_path;
use crate::providers::{Providers, Schema};
use crate::walk::{EvalContext, UnknownExpansion, Walk, WalkInputs};

/// Validates the engine's configuration, and returns the errors and warnings.
pub(crate) async fn validate(engine: &Engine, providers: Providers) -> Diagnostics {
    let graph = match Graph::new(engine.tree(), &State::default()) {
        Ok(graph) => graph,
        Err(errors) => return errors,
    };
    let declared_variables = &engine.project.module().variables;
    let variables = declared_variables.iter().map(|(name, variable)| (name.clone(), variable.unknown())).collect();
    let walk = Arc::new(Walk::new(WalkInputs {
        engine: engine.clone(),
        graph: Arc::new(graph),
        providers,
        variables: Arc::new(variables),
        phase: Phase::Validating,
        partial: None,
    }));
    walk.visit_all(&walk.graph().dag, |node| visit(walk.clone(), node)).await;
    walk.take_diagnostics()
}

async fn visit(walk: Arc<Walk>, node: NodeId) -> WalkResult {
    // A node that fails gets an unknown value, so that one run finds the mistakes in its dependents too.
    if validate_node(&walk, node).await.is_err() {
        walk.scopes.publish(node, vec![Value::UNKNOWN]);
    }
    Ok(())
}

async fn validate_node(walk: &Walk, node: NodeId) -> WalkResult {
    match walk.graph().kind(node) {
        NodeKind::Provider(config) if config.block.is_some() => validate_provider(walk, node).await,
        NodeKind::Provider(_) if walk.graph().is_used(node) => {
            EvalContext::for_node(walk, node).check(walk.provider(node))?;
            Ok(())
        }
        NodeKind::Provider(_) | NodeKind::Import(_) => Ok(()),
        NodeKind::Resource(block) => validate_block(walk, node, block).await,
        _ => walk.evaluate(node, UnknownExpansion::UsePlaceholder),
    }
}

async fn validate_provider(walk: &Walk, node: NodeId) -> WalkResult {
    let context = EvalContext::in_module(walk, node, 0);
    let provider = context.check(walk.provider(node))?;
    let schema = &provider.schema().provider;
    // Validation often runs without credentials, so what would come from the environment is unknown too.
    let unknown_if_from_environment = |attribute: &Attribute, value: Value| {
        if value.is_null() && !attribute.env.is_empty() { Value::Unknown(attribute.ty.clone()) } else { value }
    };
    let config = schema.map_attributes(&context.decode(schema)?, &unknown_if_from_environment);
    let _permit = walk.acquire_permit(&walk.read_limit).await?;
    context.check_answer(provider.configure(&context.provider_call(), &config).await)?;
    Ok(())
}

async fn validate_block(walk: &Walk, node: NodeId, block: &ResourceBlock) -> WalkResult {
    let Some(declaration) = walk.declaration(node) else { return Ok(()) };
    let context = EvalContext::in_module(walk, node, 0);
    let schema = walk.schema(node, block)?;
    let is_single = declaration.repetition.expr().is_none();
    let value = if is_single { Value::Unknown(schema.block.ty().clone()) } else { Value::UNKNOWN };
    walk.scopes.publish(node, vec![value]);

    let _permit = walk.acquire_permit(&walk.read_limit).await?;
    // An error in a meta-argument does not end the checks, so that one run reports every mistake in the block.
    let repetition_result = context.try_expand(&declaration.repetition).map(drop);
    let ignored_paths = declaration.lifecycle.ignore_changes.iter();
    let ignore_changes_result =
        context.report(ignored_paths.filter_map(|path| check_path("ignore_changes", &schema.block, path)));
    let triggers = declaration.lifecycle.replace_triggered_by.iter();
    let triggers_result = context.report(triggers.filter_map(|trigger| check_trigger(walk, node, trigger)));

    let config = context.decode(&schema.block)?;
    let call = context.provider_call();
    context.report(schema.provider.validate(&call, block.addr.mode, &block.addr.type_name, &config).await)?;
    repetition_result?;
    ignore_changes_result?;
    triggers_result
}

/// Returns an error if a `replace_triggered_by` names an attribute that its resource lacks, and so could never fire.
fn check_trigger(walk: &Walk, node: NodeId, trigger: &Trigger) -> Option<Diagnostic> {
    // All instances have the same attributes, so any key will do.
    let context = EvalContext::in_module(walk, node, 0).with_key(&InstanceKey::Index(0), &Value::from(0));
    let (trigger_addr, steps) = walk.evaluator().address(&trigger.address, &context).ok()?;
    let module = walk.graph().module_of(node)?;
    let trigger_node = walk.graph().find(module, &Reference::Resource(trigger_addr.resource.clone()))?;
    let provider = walk.provider(trigger_node).ok()?;
    let schema = Schema::new(provider, &trigger_addr.resource).ok()?;
    let error = check_path("replace_triggered_by", &schema.block, &steps.into_iter().collect())?;
    Some(error.at(trigger.expr.span()))
}
