//! Checking a configuration by itself. Variables and resources are unknown, and each block is
//! checked once, whatever its `count`.

use std::sync::Arc;

use bulkhead_model::schema::Attribute;
use bulkhead_model::{Diagnostics, Value};
use bulkhead_state::State;

use crate::Engine;
use crate::graph::{Block, Graph, Node, NodeId};
use crate::providers::Providers;
use crate::run::{Attempt, Run, Setup};
use crate::site::Site;

pub(crate) async fn validate(engine: &Engine, providers: Providers) -> Diagnostics {
    let module = &engine.project.module;
    let graph = match Graph::new(module, &State::default()) {
        Ok(graph) => Arc::new(graph),
        Err(errors) => return errors,
    };
    let variables = module.variables.iter().map(|(name, variable)| (name.clone(), variable.unknown())).collect();
    let run = Arc::new(Run::new(Setup { engine: engine.clone(), graph, providers, variables: Arc::new(variables) }));
    let visit = |node| {
        let run = run.clone();
        async move {
            // What fails counts as unknown, so that one run finds the mistakes in its dependents too.
            if check(&run, node).await.is_err() {
                run.publish(node, Value::UNKNOWN);
            }
            Ok(())
        }
    };
    run.walk(&run.graph().dag, visit).await;
    run.diagnostics()
}

async fn check(run: &Run, node: NodeId) -> Attempt {
    match &run.graph().dag[node] {
        Node::Variable(_) | Node::Local(_) => run.evaluate(node).await,
        Node::Output(name) => run.output(node, name).map(drop),
        Node::Provider(config) if config.block.is_some() => check_provider(run, node).await,
        Node::Provider(_) => Ok(()),
        Node::Block(block) => check_block(run, node, block).await,
    }
}

async fn check_provider(run: &Run, node: NodeId) -> Attempt {
    let site = Site::new(run, node);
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
    let Some(declaration) = run.declaration(block) else { return Ok(()) };
    let (site, schema) = (Site::new(run, node), run.schema(node, block)?);
    let is_single = declaration.repetition.expr().is_none();
    run.publish(node, if is_single { Value::Unknown(schema.block.ty().clone()) } else { Value::UNKNOWN });

    let _permit = run.permit(&run.reads).await?;
    let expanded = site.try_expand(&declaration.repetition).map(drop);
    let config = site.decode(&schema.block)?;
    let (call, addr) = (site.call(), &block.addr);
    site.report(Box::pin(schema.provider.validate(&call, addr.mode, &addr.type_name, &config)).await).and(expanded)
}
