//! Checking a configuration by itself. Variables and resources are unknown, and each block and
//! module is checked once, whatever its `count`.

use std::sync::Arc;

use bulkhead_config::{Phase, Reference, Trigger};
use bulkhead_model::schema::Attribute;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, Value};
use bulkhead_state::State;

use crate::Engine;
use crate::graph::{Block, Graph, Kind, NodeId};
use crate::hooks::WalkResult;
use crate::plan::check_path;
use crate::providers::{Providers, Schema};
use crate::walk::{EvalContext, Run, Setup, Unknowns};

pub(crate) async fn validate(engine: &Engine, providers: Providers) -> Diagnostics {
    let module = engine.project.module();
    let graph = match Graph::new(&engine.project.tree, &State::default()) {
        Ok(graph) => Arc::new(graph),
        Err(errors) => return errors,
    };
    let variables = module.variables.iter().map(|(name, variable)| (name.clone(), variable.unknown())).collect();
    let (variables, phase) = (Arc::new(variables), Phase::Validating);
    let run = Arc::new(Run::new(Setup { engine: engine.clone(), graph, providers, variables, phase, partial: None }));
    let visit = |node| {
        let run = run.clone();
        async move {
            // What fails counts as unknown, so that one run finds the mistakes in its dependents too.
            if check(&run, node).await.is_err() {
                run.scopes.publish(node, vec![Value::UNKNOWN]);
            }
            Ok(())
        }
    };
    run.walk(&run.graph().dag, visit).await;
    run.diagnostics()
}

async fn check(run: &Run, node: NodeId) -> WalkResult {
    match &run.graph().dag[node].kind {
        Kind::Provider(config) if config.block.is_some() => check_provider(run, node).await,
        Kind::Provider(_) if run.graph().is_used(node) => {
            EvalContext::new(run, node).check(run.provider(node)).map(drop)
        }
        Kind::Provider(_) | Kind::Import(_) => Ok(()),
        Kind::Block(block) => check_block(run, node, block).await,
        _ => run.evaluate(node, Unknowns::Represent),
    }
}

async fn check_provider(run: &Run, node: NodeId) -> WalkResult {
    let context = EvalContext::within(run, node, 0);
    let provider = context.check(run.provider(node))?;
    let schema = &provider.schema().provider;
    // Validation often runs where the credentials are not, so the environment is unknown too.
    let open = |attribute: &Attribute, value: Value| {
        if value.is_null() && !attribute.env.is_empty() { Value::Unknown(attribute.ty.clone()) } else { value }
    };
    let config = schema.map_attributes(&context.decode(schema)?, &open);
    let _permit = run.permit(&run.reads).await?;
    context.take(provider.configure(&context.call(), &config).await).map(drop)
}

async fn check_block(run: &Run, node: NodeId, block: &Block) -> WalkResult {
    let Some(declaration) = run.declaration(node) else { return Ok(()) };
    let (context, schema) = (EvalContext::within(run, node, 0), run.schema(node, block)?);
    let is_single = declaration.repetition.expr().is_none();
    let own = Value::Unknown(schema.block.ty().clone());
    run.scopes.publish(node, vec![if is_single { own.clone() } else { Value::UNKNOWN }]);

    let _permit = run.permit(&run.reads).await?;
    let expanded = context.try_expand(&declaration.repetition).map(drop);
    let ignored = declaration
        .lifecycle
        .ignore_changes
        .iter()
        .filter_map(|path| check_path("ignore_changes", &schema.block, path));
    let expanded = expanded.and(context.report(ignored));
    let triggers = declaration.lifecycle.replace_triggered_by.iter();
    let expanded = expanded.and(context.report(triggers.filter_map(|trigger| check_trigger(run, node, trigger))));
    let config = context.decode(&schema.block)?;
    let (call, addr) = (context.call(), &block.addr);
    context.report(schema.provider.validate(&call, addr.mode, &addr.type_name, &config).await).and(expanded)
}

/// The error for a `replace_triggered_by` that names an attribute which its resource lacks, and so could never fire.
fn check_trigger(run: &Run, node: NodeId, trigger: &Trigger) -> Option<Diagnostic> {
    // Which instance is meant makes no difference to its attributes.
    let context = EvalContext::within(run, node, 0).keyed(&InstanceKey::Index(0), &Value::from(0));
    let (named, steps) = run.setup.engine.project.evaluator.address(&trigger.address, &context).ok()?;
    let other = run.graph().find(run.graph().dag[node].module?, &Reference::Resource(named.resource.clone()))?;
    let schema = Schema::new(run.provider(other).ok()?, &named.resource).ok()?;
    let error = check_path("replace_triggered_by", &schema.block, &steps.into_iter().collect())?;
    Some(error.at(trigger.expr.span()))
}
