//! Putting an object that exists already on record.

use std::sync::Arc;

use bulkhead_config::{Expansion, Repetition, Resource};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode};
use bulkhead_state::State;

use crate::engine::Session;
use crate::graph::{Block, NodeId};
use crate::plan::{has_key, implied_move, recall};
use crate::run::{Attempt, Halt, Run};
use crate::site::Site;
use crate::{Work, stored};

/// Says whether the object is now in the state, and what went wrong.
pub(crate) async fn import(session: &mut Session, addr: &InstanceAddr, id: &str) -> (bool, Diagnostics) {
    let (run, state) = (Arc::new(Run::new(session.setup.clone())), session.lock.state().clone());
    let imported = match target(&run, &state, addr) {
        Ok(target) => target.import(&state, id).await,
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
    let node = run.graph().find_block(&addr.resource).filter(|_| addr.module.is_root());
    let found = node.and_then(|node| {
        let block = run.graph().block(node)?;
        Some(Target { run, addr, node, block, declaration: run.declaration(block)? })
    });
    let Some(target) = found else {
        let (type_name, name) = (&addr.resource.type_name, &addr.resource.name);
        return Err(Diagnostic::error(format!("{addr} is not in the configuration"))
            .hint(format!("first add a block `resource \"{type_name}\" \"{name}\"`"))
            .suggest(&addr.resource.to_string(), run.graph().blocks().map(|(_, block)| &*block.name)));
    };
    let (repetition, span) = (&target.declaration.repetition, &target.declaration.span);
    let (fits, has, example) = match repetition {
        Repetition::Single => (addr.key == InstanceKey::Single, "neither `count` nor `for_each`", ""),
        Repetition::Count(_) => (matches!(addr.key, InstanceKey::Index(_)), "`count`", "[0]"),
        Repetition::ForEach(_) => (matches!(addr.key, InstanceKey::Key(_)), "`for_each`", r#"["key"]"#),
    };
    if !fits {
        let error = Diagnostic::error(format!("{addr} cannot exist, because the block has {has}"));
        return Err(error.hint(format!("write the address like '{}{example}'", addr.resource)).at(span));
    }
    let moving =
        implied_move(repetition).filter(|(_, to)| *to == addr.key).map(|(from, _)| target.block.instance(from));
    if [addr].into_iter().chain(&moving).any(|addr| state.get(addr).is_some()) {
        let error = Diagnostic::error(format!("{addr} already has an object in the state"));
        return Err(error
            .hint("import under another address, or first forget that object with `bulkhead state rm`")
            .at(span));
    }
    Ok(target)
}

impl Target<'_> {
    async fn import(self, state: &Arc<State>, id: &str) -> Attempt<State> {
        let Self { run, addr, node, block, declaration } = self;
        let mentions = declaration.repetition.expr().map(|expr| expr.references()).unwrap_or_default();
        let inputs = mentions.iter().filter_map(|mention| run.graph().find(mention.reference));
        let inputs = inputs.chain([block.provider]).collect();
        recall(run, state, inputs).await?;

        let site = Site::instance(run, node, &addr.key, None);
        let expansion = site.try_expand(&declaration.repetition)?;
        if !matches!(expansion, Expansion::Unknown(_)) && !has_key(&expansion, &addr.key) {
            return Err(site.fail(Diagnostic::error("the configuration has no such instance")));
        }
        let (schema, connection) = (run.schema(node, block)?, run.connection(block)?);
        let mut record = None;
        let fetch = async {
            let object = site.take(connection.import(&site.call(), &addr.resource.type_name, id).await)?;
            record = Some(stored::encode(None, &schema, &object));
            Ok(object.value)
        };
        run.observe(addr, Work::Import, fetch).await?;
        let mut record = record.ok_or(Halt::Failed)?;
        record.dependencies = run.graph().dependencies(node);
        let mut state = State::clone(state);
        state.insert(addr, &block.provider_addr, Arc::new(record));
        Ok(state)
    }
}
