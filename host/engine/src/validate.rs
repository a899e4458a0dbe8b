//! Checking a configuration by itself. Variables and resources are unknown, and each block and
//! module is checked once, whatever its `count`.

use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::schema::Attribute;
use bulkhead_model::{Diagnostics, Value};
use bulkhead_state::State;

use crate::Engine;
use crate::graph::{Block, Graph, Kind, NodeId};
use crate::plan::check_ignored;
use crate::providers::Providers;
use crate::run::{Attempt, Run, Setup};
use crate::scopes::Unknowns;
use crate::site::Site;

pub(crate) async fn validate(engine: &Engine, providers: Providers) -> Diagnostics {
    let module = engine.project.module();
    let graph = match Graph::new(&engine.project.tree, &State::default()) {
        Ok(graph) => Arc::new(graph),
        Err(errors) => return errors,
    };
    let variables = module.variables.iter().map(|(name, variable)| (name.clone(), variable.unknown())).collect();
    let (variables, phase) = (Arc::new(variables), Phase::Validating);
    let run = Arc::new(Run::new(Setup { engine: engine.clone(), graph, providers, variables, phase, round: None }));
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

async fn check(run: &Run, node: NodeId) -> Attempt {
    match &run.graph().dag[node].kind {
        Kind::Provider(config) if config.block.is_some() => check_provider(run, node).await,
        Kind::Provider(_) | Kind::Import(_) => Ok(()),
        Kind::Block(block) => check_block(run, node, block).await,
        _ => run.evaluate(node, Unknowns::Represent),
    }
}

async fn check_provider(run: &Run, node: NodeId) -> Attempt {
    let site = Site::within(run, node, 0);
    let provider = site.check(run.provider(node))?;
    let schema = &provider.schema().provider;
    // Validation often runs where the credentials are not, so the environment is unknown too.
    let open = |attribute: &Attribute, value: Value| {
        if value.is_null() && !attribute.env.is_empty() { Value::Unknown(attribute.ty.clone()) } else { value }
    };
    let config = schema.map_attributes(&site.decode(schema)?, &open);
    let _permit = run.permit(&run.reads).await?;
    site.take(Box::pin(provider.configure(&site.call(), &config)).await).map(drop)
}

async fn check_block(run: &Run, node: NodeId, block: &Block) -> Attempt {
    let Some(declaration) = run.declaration(node) else { return Ok(()) };
    let (site, schema) = (Site::within(run, node, 0), run.schema(node, block)?);
    let is_single = declaration.repetition.expr().is_none();
    let own = Value::Unknown(schema.block.ty().clone());
    run.scopes.publish(node, vec![if is_single { own.clone() } else { Value::UNKNOWN }]);

    let _permit = run.permit(&run.reads).await?;
    let expanded = site.try_expand(&declaration.repetition).map(drop);
    let ignored = declaration.lifecycle.ignore_changes.iter().filter_map(|path| check_ignored(&schema.block, path));
    let expanded = expanded.and(site.report(ignored));
    let config = site.decode(&schema.block)?;
    let (call, addr) = (site.call(), &block.addr);
    site.report(Box::pin(schema.provider.validate(&call, addr.mode, &addr.type_name, &config)).await).and(expanded)
}
