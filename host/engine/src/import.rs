//! Putting an object that exists already on record.

use std::sync::Arc;

use bulkhead_config::{Expansion, Repetition, Resource};
use bulkhead_model::schema::Presence;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, Path, Value};
use bulkhead_provider::sensitivity::{mark_answer, mark_stored};
use bulkhead_state::State;

use crate::graph::{Block, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::{has_key, recall};
use crate::session::Session;
use crate::walk::{EvalContext, Run};
use crate::{OperationKind, Schema, stored};

/// Says whether the object is now in the state, and what went wrong.
pub(crate) async fn import(session: &mut Session, addr: &InstanceAddr, id: &str) -> (bool, Diagnostics) {
    let (run, state) = (Arc::new(Run::new(session.setup.clone())), session.prior.state.clone());
    let imported = match target(&run, &state, addr) {
        Ok(target) => target.import(&state, session.lock.state(), id).await,
        Err(error) => return (false, error.into()),
    };
    let mut diagnostics = run.diagnostics();
    let Ok(state) = imported else { return (false, diagnostics) };
    diagnostics.extend(run.setup.engine.write(&mut session.lock, state).await.err());
    (true, diagnostics)
}

/// A declared instance that has no object yet.
struct Target<'a> {
    run: &'a Arc<Run>,
    addr: &'a InstanceAddr,
    node: NodeId,
    block: &'a Block,
    declaration: &'a Resource,
}

fn target<'a>(run: &'a Arc<Run>, state: &State, addr: &'a InstanceAddr) -> Result<Target<'a>, Diagnostic> {
    if addr.resource.mode == Mode::Data {
        return Err(Diagnostic::error(format!("{addr} is a data source, and only resources can be imported")));
    }
    let node = run.graph().find_block(&addr.module, &addr.resource);
    let found = node.and_then(|node| {
        let block = run.graph().block(node)?;
        Some(Target { run, addr, node, block, declaration: run.declaration(node)? })
    });
    let Some(target) = found else {
        let (type_name, name) = (&addr.resource.type_name, &addr.resource.name);
        return Err(Diagnostic::error(format!("{addr} is not in the configuration"))
            .hint(format!("first add a block `resource \"{type_name}\" \"{name}\"`"))
            .suggest(
                &addr.module.without_keys().qualify(&addr.resource),
                run.graph().blocks().map(|(node, _)| &*run.graph().dag[node].name),
            ));
    };
    let (repetition, span) = (&target.declaration.repetition, &target.declaration.span);
    let (fits, has, example) = match repetition {
        Repetition::Single => (addr.key == InstanceKey::Single, "neither `count` nor `for_each`", ""),
        Repetition::Count(_) => (matches!(addr.key, InstanceKey::Index(_)), "`count`", "[0]"),
        Repetition::ForEach(_) => (matches!(addr.key, InstanceKey::Key(_)), "`for_each`", r#"["key"]"#),
    };
    if !fits {
        let error = Diagnostic::error(format!("{addr} cannot exist, because the block has {has}"));
        return Err(error
            .hint(format!("write the address like '{}{example}'", addr.module.qualify(&addr.resource)))
            .at(span));
    }
    if state.get(addr).is_some() {
        let error = Diagnostic::error(format!("{addr} already has an object in the state"));
        return Err(error
            .hint("import under another address, or first forget that object with `bulkhead state rm`")
            .at(span));
    }
    Ok(target)
}

impl Target<'_> {
    /// `state` has the moves that the next plan will show, and `stored` does not.
    async fn import(self, state: &Arc<State>, stored: &State, id: &str) -> WalkResult<State> {
        let Self { run, addr, node, block, declaration } = self;
        let mentions = declaration.repetition.expr().map(|expr| expr.references()).unwrap_or_default();
        let (graph, module) = (run.graph(), run.graph().dag[node].module.ok_or(WalkError::Failed)?);
        let inputs = mentions.iter().filter_map(|mention| graph.find(module, mention.reference));
        recall(run, state, inputs.chain([block.provider]).chain(graph.entrance(node)).collect()).await?;

        let context = EvalContext::instance(run, node, &addr.module, &addr.key, None);
        if run.expanded(node).and_then(|expanded| expanded.position(&addr.module)).is_none() {
            return Err(context.fail(Diagnostic::error(format!("the configuration has no {}", addr.module))));
        }
        let expansion = context.try_expand(&declaration.repetition)?;
        if !matches!(expansion, Expansion::Unknown(_)) && !has_key(&expansion, &addr.key) {
            return Err(context.fail(Diagnostic::error("the configuration has no such instance")));
        }
        let (schema, connection) = (run.schema(node, block)?, run.connection(block)?);
        let mut record = None;
        let fetch = async {
            let mut object = context.take(connection.import(&context.call(), &addr.resource.type_name, id).await)?;
            object.value = mark_as_configured(run, state, node, addr, &schema, object.value).await;
            record = Some(stored::encode(None, &schema, &object));
            Ok(object.value)
        };
        run.observe(addr, OperationKind::Import, &Value::NULL, fetch).await?;
        let mut record = record.ok_or(WalkError::Failed)?;
        record.dependencies = run.graph().dependencies(node);
        let mut state = stored.clone();
        state.insert(addr, &block.provider_addr, Arc::new(record));
        Ok(state)
    }
}

/// An imported object with the sensitive marks of its configuration, which would otherwise come only with an apply.
///
/// An import does not need all that the block refers to. So that is evaluated apart, and may fail.
async fn mark_as_configured(
    run: &Run,
    state: &Arc<State>,
    node: NodeId,
    addr: &InstanceAddr,
    schema: &Schema,
    object: Value,
) -> Value {
    let run = Arc::new(Run::new(run.setup.clone()));
    recall(&run, state, run.graph().dag.neighbors(node).collect()).await.ok();
    let context = EvalContext::instance(&run, node, &addr.module, &addr.key, None);
    let expansion = run.declaration(node).and_then(|declaration| context.try_expand(&declaration.repetition).ok());
    let context = EvalContext::instance(&run, node, &addr.module, &addr.key, expansion.as_ref());
    let Some(config) = context.try_decode(&schema.block) else {
        // With no telling which arguments are sensitive, all are hidden until the first apply.
        let arguments =
            schema.block.attributes().iter().filter(|(_, attribute)| attribute.presence != Presence::Computed);
        let paths: Vec<_> = arguments.map(|(name, _)| Path::attribute(name.clone())).collect();
        return mark_stored(&schema.block, &object, &paths);
    };
    mark_answer(&schema.block, &object, &config, Some(&run.scopes.sensitive))
}
