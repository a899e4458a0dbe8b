//! The place where something is evaluated: one node, or one instance of a block.
//!
//! An [`EvalContext`] is the scope of the expressions in that place. It also reports diagnostics, and gives each the
//! address and the span of that place.

use bulkhead_config::{Body, Condition, Expansion, Phase, Reference, Repetition, Scope, SecretScope};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, ModuleAddr, Type, Value, schema};
use bulkhead_provider::{Answer, Call};

use super::evaluate::no_value_error;
use super::{DiagnosticOrigin, Walk};
use crate::graph::{NodeId, NodeKind};
use crate::hooks::{WalkError, WalkResult};

/// A place in a walk at which expressions are evaluated and diagnostics are reported.
#[derive(Clone)]
pub(crate) struct EvalContext<'a> {
    walk: &'a Walk,
    node: NodeId,
    /// The index of the module instance, if the configuration has that instance.
    module_index: Option<usize>,
    /// The address of the module instance, unless this context is for the node as a whole.
    module: Option<&'a ModuleAddr>,
    /// The instance key, which gives `count.index` and `each.key`.
    key: InstanceKey,
    /// The value of `each.value`.
    each_value: Value,
    /// The value of `self`, which only a postcondition has.
    self_value: Value,
}

impl<'a> EvalContext<'a> {
    /// Returns the context of a node as a whole. It can report diagnostics, but cannot resolve references.
    pub(crate) fn for_node(walk: &'a Walk, node: NodeId) -> Self {
        Self {
            walk,
            node,
            module_index: None,
            module: None,
            key: InstanceKey::Single,
            each_value: Value::UNKNOWN,
            self_value: Value::UNKNOWN,
        }
    }

    /// Returns the context of a node in one instance of its module. The values of `count` and `each` are unknown in it.
    pub(crate) fn in_module(walk: &'a Walk, node: NodeId, module_index: usize) -> Self {
        let context = Self::for_node(walk, node);
        match walk.module_instances(node).get(module_index) {
            Some(instance) => Self { module_index: Some(module_index), module: Some(&instance.addr), ..context },
            None => context,
        }
    }

    /// Returns the context of one instance of a block. The block's `expansion` gives `each.value`.
    pub(crate) fn for_instance(
        walk: &'a Walk,
        node: NodeId,
        module: &'a ModuleAddr,
        key: &InstanceKey,
        expansion: Option<&Expansion>,
    ) -> Self {
        let module_index = walk.module_index(node, module);
        let each_value = expansion.and_then(|expansion| expansion.each_value(key)).unwrap_or(&Value::UNKNOWN);
        Self { module_index, module: Some(module), ..Self::for_node(walk, node) }.with_key(key, each_value)
    }

    /// Returns this context with values for `count` and `each`.
    pub(crate) fn with_key(self, key: &InstanceKey, each_value: &Value) -> Self {
        Self { key: key.clone(), each_value: each_value.clone(), ..self }
    }

    /// Returns the [`Call`] for a provider operation that is about this place.
    pub(crate) fn provider_call(&self) -> Call {
        Call::new(self.address())
            .with_sensitive_strings(self.walk.scopes.sensitive_strings.clone())
            .with_operator_secrets(self.walk.secrets.as_ref().map(|secrets| secrets.known.clone()))
    }

    /// Returns the address of the instance, or else of the node.
    fn address(&self) -> String {
        let graph = self.walk.graph();
        match (graph.block(self.node), self.module) {
            (Some(block), Some(module)) => {
                InstanceAddr { module: module.clone(), resource: block.addr.clone(), key: self.key.clone() }.to_string()
            }
            _ => graph.name(self.node).to_string(),
        }
    }

    /// Returns the body of the node's `provider`, `resource` or `data` block, if the configuration has one.
    fn body(&self) -> Option<&'a Body> {
        match self.walk.graph().kind(self.node) {
            NodeKind::Provider(config) => {
                let module = self.walk.module(self.node)?;
                let block = module.providers.get(config.block.as_ref()?)?;
                Some(&block.body)
            }
            _ => Some(&self.walk.declaration(self.node)?.body),
        }
    }

    /// Checks the block's preconditions.
    pub(crate) fn check_preconditions(&self) -> WalkResult {
        let Some(declaration) = self.walk.declaration(self.node) else { return Ok(()) };
        self.check_conditions(&declaration.lifecycle.preconditions, "a precondition does not hold")
    }

    /// Checks the block's postconditions, for an instance whose value is `self_value`.
    pub(crate) fn check_postconditions(&self, self_value: &Value) -> WalkResult {
        let Some(declaration) = self.walk.declaration(self.node) else { return Ok(()) };
        let context = Self { self_value: self_value.clone(), ..self.clone() };
        context.check_conditions(&declaration.lifecycle.postconditions, "a postcondition does not hold")
    }

    fn check_conditions(&self, conditions: &[Condition], summary: &str) -> WalkResult {
        self.report(self.walk.evaluator().conditions(conditions, summary, self))
    }

    /// Evaluates the node's body against `schema`. A provider with no block has an empty body.
    pub(crate) fn decode(&self, schema: &schema::Block) -> WalkResult<Value> {
        let Some(body) = self.body() else { return Ok(schema.empty()) };
        self.check(self.walk.evaluator().decode(body, schema, self))
    }

    /// Evaluates the node's body against `schema`, and reports nothing if that fails.
    pub(crate) fn try_decode(&self, schema: &schema::Block) -> Option<Value> {
        self.walk.evaluator().decode(self.body()?, schema, self).ok()
    }

    /// Returns whether the node's body evaluates to something that is partly unknown. This reports nothing.
    pub(crate) fn has_unknown_config(&self, schema: &schema::Block) -> bool {
        self.try_decode(schema).is_some_and(|config| !config.is_wholly_known())
    }

    /// Evaluates `count` or `for_each`, which may turn out unknown.
    pub(crate) fn try_expand(&self, repetition: &Repetition) -> WalkResult<Expansion> {
        self.check(self.walk.evaluator().expand(repetition, self))
    }

    /// Evaluates `count` or `for_each`, and fails if it is unknown.
    pub(crate) fn expand(&self, repetition: &Repetition) -> WalkResult<Expansion> {
        let error = match self.try_expand(repetition)? {
            Expansion::Unknown(error) => error,
            known => return Ok(known),
        };
        // An unknown value is to be expected if a partial walk has left its source alone, so that is not reported.
        if self.walk.partial().is_some_and(|partial| partial.depends_on_unknown_instance(self.node)) {
            return Err(WalkError::Failed);
        }
        Err(self.fail(error))
    }

    /// Reports warnings and errors, and fails if there is an error.
    ///
    /// The error of an interrupted call is not reported, because the run reports the interrupt once, at its end.
    pub(crate) fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> WalkResult {
        let mut result = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_interrupt() && self.walk.is_cancelled() {
                if result.is_ok() {
                    result = Err(WalkError::Cancelled);
                }
                continue;
            }
            if diagnostic.is_error() {
                result = Err(WalkError::Failed);
            }
            let module = self.module.cloned().unwrap_or_default();
            let origin = DiagnosticOrigin { node: self.node, module, key: self.key.clone() };
            self.walk.add_diagnostic(origin, self.add_location(diagnostic));
        }
        result
    }

    /// Gives `diagnostic` the subject and the span of this place, unless it has its own.
    fn add_location(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let kind = self.walk.graph().kind(self.node);
        if diagnostic.subject.is_none() {
            diagnostic.subject = match (kind, self.module) {
                (NodeKind::Resource(_) | NodeKind::Provider(_), _) => Some(self.address()),
                (_, Some(module)) if !module.is_root() => Some(module.to_string()),
                _ => None,
            };
        }
        match (self.body(), kind) {
            (Some(body), _) if diagnostic.span.is_none() => {
                let span = match &diagnostic.path {
                    Some(path) => body.span_of(path),
                    None => body.span(),
                };
                diagnostic.at(span)
            }
            (None, NodeKind::Provider(config)) if diagnostic.hint.is_none() => {
                let source = &config.source;
                diagnostic.hint(format!("there is no `provider \"{}\"` block for {source}", source.type_name))
            }
            _ => diagnostic,
        }
    }

    /// Reports `errors`, and returns the [`WalkError`] to fail with.
    pub(crate) fn fail(&self, errors: impl Into<Diagnostics>) -> WalkError {
        self.report(errors.into()).err().unwrap_or(WalkError::Failed)
    }

    /// Returns the value of `result`, or reports its errors and fails.
    pub(crate) fn check<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> WalkResult<T> {
        result.map_err(|errors| self.fail(errors))
    }

    /// Reports the diagnostics of a provider's answer, and returns its value unless there is an error.
    pub(crate) fn check_answer<T>(&self, answer: Answer<T>) -> WalkResult<T> {
        self.report(answer.diagnostics)?;
        answer.value.ok_or(WalkError::Failed)
    }

    fn count_index(&self) -> Value {
        match &self.key {
            InstanceKey::Index(index) => i64::try_from(*index).map_or(Value::Unknown(Type::Number), Value::from),
            _ => Value::Unknown(Type::Number),
        }
    }

    fn each_key(&self) -> Value {
        match &self.key {
            InstanceKey::Key(key) => Value::String(key.clone()),
            // The `for_each` of an `import` block can be a list, whose keys are its indexes.
            InstanceKey::Index(_) => self.count_index(),
            InstanceKey::Single => Value::Unknown(Type::String),
        }
    }
}

impl Scope for EvalContext<'_> {
    fn phase(&self) -> Phase {
        self.walk.inputs.phase
    }

    fn is_cancelled(&self) -> bool {
        self.walk.is_cancelled()
    }

    fn run_blocking(&self, work: &mut dyn FnMut()) {
        // The runtime moves its other tasks, such as the lock's heartbeat, to another thread.
        tokio::task::block_in_place(work);
    }

    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) {
        if let Some(partial) = self.walk.partial() {
            partial.note_file_read(self.node, function, arguments, found);
        }
    }

    fn secrets(&self) -> Option<&dyn SecretScope> {
        if self.walk.secrets.is_some() { Some(self) } else { None }
    }

    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        match reference {
            Reference::CountIndex => Ok(self.count_index()),
            Reference::EachKey => Ok(self.each_key()),
            Reference::EachValue => Ok(self.each_value.clone()),
            Reference::SelfObject => Ok(self.self_value.clone()),
            _ => match (self.walk.graph().module_of(self.node), self.module_index) {
                (Some(module), Some(module_index)) => self.walk.resolve(module, module_index, reference),
                _ => Err(no_value_error(reference)),
            },
        }
    }
}

impl SecretScope for EvalContext<'_> {
    fn may_hold_secret(&self, reference: &Reference) -> bool {
        let graph = self.walk.graph();
        let node = match reference {
            Reference::EachValue | Reference::SelfObject => Some(self.node),
            _ => graph.module_of(self.node).and_then(|module| graph.find(module, reference)),
        };
        self.walk.secrets.as_ref().zip(node).is_some_and(|(secrets, node)| secrets.may_be_held_by(node))
    }

    fn note_derived(&self, arguments: &[Value], result: &Value) -> Result<(), &'static str> {
        let (Some(secrets), Some(text)) = (&self.walk.secrets, result.as_str()) else { return Ok(()) };
        self.walk.scopes.sensitive_strings.add(result);
        secrets.known.add_derived(arguments, text)
    }
}
