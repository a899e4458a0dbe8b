//! The `import` command, which adds an existing object to the state. The planner handles `import` blocks.

use std::sync::Arc;

use bulkhead_config::{Expansion, Repetition, Resource};
use bulkhead_model::schema::Presence;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, Path, Value};
use bulkhead_provider::sensitivity::{mark_answer, mark_stored};
use bulkhead_state::{Record, State};

use crate::graph::{Graph, NodeId, ResourceBlock};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::{evaluate_from_state, has_key};
use crate::session::Session;
use crate::walk::{EvalContext, Walk};
use crate::{OperationKind, Schema, stored};

/// Imports the object `id` as `addr`, and writes the state. Returns whether the object was found, and the diagnostics.
pub(crate) async fn import(session: &mut Session, addr: &InstanceAddr, id: &str) -> (bool, Diagnostics) {
    let walk = Arc::new(Walk::new(session.inputs.clone()));
    let moved_state = session.prior.state.clone();
    let target = match ImportTarget::find(&walk, &moved_state, addr) {
        Ok(target) => target,
        Err(error) => return (false, error.into()),
    };
    let imported = target.import(id).await;
    let mut diagnostics = walk.take_diagnostics();
    let Ok(record) = imported else { return (false, diagnostics) };

    // The object is added to the state as it was before `moved` blocks were applied, so the next plan still shows those
    // moves.
    let mut state = State::clone(session.lock.state());
    state.insert(addr, &target.block.provider_addr, Arc::new(record));
    if let Err(error) = walk.engine().write_state(&mut session.lock, state).await {
        diagnostics.push(error);
    }
    (true, diagnostics)
}

/// An instance that the configuration declares, and that has no object yet.
struct ImportTarget<'a> {
    walk: &'a Arc<Walk>,
    /// The state with `moved` blocks applied. References are evaluated against it.
    state: &'a Arc<State>,
    addr: &'a InstanceAddr,
    node: NodeId,
    block: &'a ResourceBlock,
    declaration: &'a Resource,
}

impl<'a> ImportTarget<'a> {
    /// Finds the block of `addr`, and makes the checks that need no evaluation.
    fn find(walk: &'a Arc<Walk>, state: &'a Arc<State>, addr: &'a InstanceAddr) -> Result<Self, Diagnostic> {
        if addr.resource.mode == Mode::Data {
            return Err(Diagnostic::error(format!("{addr} is a data source, and only resources can be imported")));
        }
        let graph = walk.graph();
        let not_declared = || not_declared_error(graph, addr);
        let node = graph.find_block_of(addr).ok_or_else(not_declared)?;
        let block = graph.block(node).ok_or_else(not_declared)?;
        let declaration = walk.declaration(node).ok_or_else(not_declared)?;
        check_key_kind(addr, declaration)?;
        if state.get(addr).is_some() {
            return Err(Diagnostic::error(format!("{addr} already has an object in the state"))
                .hint("import under another address, or first forget that object with `bulkhead state rm`")
                .at(&declaration.span));
        }
        Ok(Self { walk, state, addr, node, block, declaration })
    }

    /// Asks the provider for the object `id`, and returns the record to store.
    async fn import(&self, id: &str) -> WalkResult<Record> {
        let Self { walk, state, addr, node, block, .. } = *self;
        evaluate_from_state(walk, state, self.required_nodes()?).await?;
        let context = EvalContext::for_instance(walk, node, &addr.module, &addr.key, None);
        self.check_instance_exists(&context)?;

        let schema = walk.schema(node, block)?;
        let provider = walk.configured_provider(block)?;
        let mut record = None;
        let fetch = async {
            let answer = provider.import(&context.provider_call(), &addr.resource.type_name, id).await;
            let mut object = context.check_answer(answer)?;
            object.value = self.mark_as_configured(&schema, object.value).await;
            record = Some(stored::encode(None, &schema, &object));
            Ok(object.value)
        };
        walk.with_progress_events(addr, OperationKind::Import, &Value::NULL, fetch).await?;
        let mut record = record.ok_or(WalkError::Failed)?;
        record.dependencies = walk.graph().dependencies_to_store(node);
        Ok(record)
    }

    /// Returns the nodes that an import has to evaluate: what the block's `count` or `for_each` refers to, its
    /// provider, and the expansion of its module.
    fn required_nodes(&self) -> WalkResult<Vec<NodeId>> {
        let graph = self.walk.graph();
        let module = graph.module_of(self.node).ok_or(WalkError::Failed)?;
        let mut nodes = Vec::new();
        if let Some(expr) = self.declaration.repetition.expr() {
            nodes.extend(expr.references().iter().filter_map(|mention| graph.find(module, mention.reference)));
        }
        nodes.push(self.block.provider);
        if let Some(expand_node) = graph.expand_node(self.node) {
            nodes.push(expand_node);
        }
        Ok(nodes)
    }

    /// Fails unless the configuration has the instance, or may have it once its `count` or `for_each` is known.
    fn check_instance_exists(&self, context: &EvalContext<'_>) -> WalkResult {
        let InstanceAddr { module, key, .. } = self.addr;
        if self.walk.module_index(self.node, module).is_none() {
            return Err(context.fail(Diagnostic::error(format!("the configuration has no {module}"))));
        }
        let expansion = context.try_expand(&self.declaration.repetition)?;
        if !matches!(expansion, Expansion::Unknown(_)) && !has_key(&expansion, key) {
            return Err(context.fail(Diagnostic::error("the configuration has no such instance")));
        }
        Ok(())
    }

    /// Gives an imported object the sensitive marks of its configuration, which would otherwise come
    /// only with an apply.
    ///
    /// An import must succeed even if some of the block's references cannot be evaluated. So the block is evaluated in
    /// a separate walk, whose
    /// errors are ignored.
    async fn mark_as_configured(&self, schema: &Schema, object: Value) -> Value {
        let Self { state, addr, node, declaration, .. } = *self;
        let walk = Arc::new(Walk::new(self.walk.inputs.clone()));
        let dependencies = walk.graph().dag.neighbors(node).collect();
        evaluate_from_state(&walk, state, dependencies).await.ok();

        let context = EvalContext::for_instance(&walk, node, &addr.module, &addr.key, None);
        let expansion = context.try_expand(&declaration.repetition).ok();
        let context = EvalContext::for_instance(&walk, node, &addr.module, &addr.key, expansion.as_ref());
        match context.try_decode(&schema.block) {
            Some(config) => mark_answer(&schema.block, &object, &config, Some(&walk.scopes.sensitive_strings)),
            // Nothing shows which arguments are sensitive, so all are hidden until the first apply.
            None => mark_stored(&schema.block, &object, &argument_paths(schema)),
        }
    }
}

/// Returns the path of each attribute that a configuration can set.
fn argument_paths(schema: &Schema) -> Vec<Path> {
    let attributes = schema.block.attributes().iter();
    let arguments = attributes.filter(|(_, attribute)| attribute.presence != Presence::Computed);
    arguments.map(|(name, _)| Path::attribute(name.clone())).collect()
}

fn not_declared_error(graph: &Graph, addr: &InstanceAddr) -> Diagnostic {
    let block_name = addr.module.without_keys().qualify(&addr.resource);
    let candidates = graph.blocks().map(|(node, _)| &**graph.name(node));
    Diagnostic::error(format!("{addr} is not in the configuration"))
        .hint(format!("first add a block `resource \"{}\" \"{}\"`", addr.resource.type_name, addr.resource.name))
        .suggest(&block_name, candidates)
}

/// Checks that `addr` has the kind of key that the block's `count` or `for_each` gives, or none if it has neither.
fn check_key_kind(addr: &InstanceAddr, declaration: &Resource) -> Result<(), Diagnostic> {
    let (repetition, example_key) = match (&declaration.repetition, &addr.key) {
        (Repetition::Single, InstanceKey::Single)
        | (Repetition::Count(_), InstanceKey::Index(_))
        | (Repetition::ForEach(_), InstanceKey::Key(_)) => return Ok(()),
        (Repetition::Single, _) => ("neither `count` nor `for_each`", ""),
        (Repetition::Count(_), _) => ("`count`", "[0]"),
        (Repetition::ForEach(_), _) => ("`for_each`", r#"["key"]"#),
    };
    Err(Diagnostic::error(format!("{addr} cannot exist, because the block has {repetition}"))
        .hint(format!("write the address like '{}{example_key}'", addr.module.qualify(&addr.resource)))
        .at(&declaration.span))
}
