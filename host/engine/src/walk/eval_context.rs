//! The place where something is evaluated: one node, or one instance of a block.
//!
//! An `EvalContext` is the scope of the expressions there, and gives whatever goes wrong its name and span.

use bulkhead_config::{Body, Condition, Expansion, Phase, Reference, Repetition, Scope};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, ModuleAddr, Type, Value, schema};
use bulkhead_provider::{Answer, Call};

use crate::graph::{Kind, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::walk::Run;

#[derive(Clone)]
pub(crate) struct EvalContext<'a> {
    run: &'a Run,
    node: NodeId,
    /// Which instance of the node's module this is in, if the configuration has that.
    at: Option<usize>,
    module: Option<&'a ModuleAddr>,
    key: InstanceKey,
    each_value: Value,
    own: Value,
}

impl<'a> EvalContext<'a> {
    /// A node as a whole. Nothing can be evaluated here.
    pub(crate) fn new(run: &'a Run, node: NodeId) -> Self {
        let (key, each_value, own) = (InstanceKey::Single, Value::UNKNOWN, Value::UNKNOWN);
        Self { run, node, at: None, module: None, key, each_value, own }
    }

    /// A node in one instance of its module. For a block, `count` and `each` are unknown here.
    pub(crate) fn within(run: &'a Run, node: NodeId, at: usize) -> Self {
        let instance = run.expanded(node).and_then(|expanded| expanded.instances.get(at));
        Self { at: instance.map(|_| at), module: instance.map(|instance| &instance.addr), ..Self::new(run, node) }
    }

    /// One instance of a block.
    pub(crate) fn instance(
        run: &'a Run,
        node: NodeId,
        module: &'a ModuleAddr,
        key: &InstanceKey,
        expansion: Option<&Expansion>,
    ) -> Self {
        let at = run.expanded(node).and_then(|expanded| expanded.position(module));
        let each_value = expansion.and_then(|expansion| expansion.each_value(key)).unwrap_or(&Value::UNKNOWN);
        Self { at, module: Some(module), ..Self::new(run, node) }.keyed(key, each_value)
    }

    /// The same place, with values for `count` and `each`.
    pub(crate) fn keyed(self, key: &InstanceKey, each_value: &Value) -> Self {
        Self { key: key.clone(), each_value: each_value.clone(), ..self }
    }

    /// A call to a provider about this.
    pub(crate) fn call(&self) -> Call {
        Call::new(self.subject()).hiding(self.run.scopes.sensitive.clone())
    }

    fn subject(&self) -> String {
        match (self.run.graph().block(self.node), self.module) {
            (Some(block), Some(module)) => {
                InstanceAddr { module: module.clone(), resource: block.addr.clone(), key: self.key.clone() }.to_string()
            }
            _ => self.run.graph().dag[self.node].to_string(),
        }
    }

    fn body(&self) -> Option<&'a Body> {
        match &self.run.graph().dag[self.node].kind {
            Kind::Provider(config) => Some(&self.run.module(self.node)?.providers.get(config.block.as_ref()?)?.body),
            _ => Some(&self.run.declaration(self.node)?.body),
        }
    }

    /// Checks the preconditions of the block here.
    pub(crate) fn preconditions(&self) -> WalkResult {
        let conditions = self.run.declaration(self.node).map(|it| &it.lifecycle.preconditions[..]);
        self.conditions(conditions, "a precondition does not hold")
    }

    /// Checks its postconditions, of an instance with this value.
    pub(crate) fn postconditions(&self, own: &Value) -> WalkResult {
        let conditions = self.run.declaration(self.node).map(|it| &it.lifecycle.postconditions[..]);
        Self { own: own.clone(), ..self.clone() }.conditions(conditions, "a postcondition does not hold")
    }

    fn conditions(&self, conditions: Option<&[Condition]>, summary: &str) -> WalkResult {
        self.report(self.run.setup.engine.project.evaluator.conditions(conditions.unwrap_or_default(), summary, self))
    }

    /// Evaluates the body here. A provider with no block has an empty one.
    pub(crate) fn decode(&self, schema: &schema::Block) -> WalkResult<Value> {
        let Some(body) = self.body() else { return Ok(schema.empty()) };
        self.check(self.run.setup.engine.project.evaluator.decode(body, schema, self))
    }

    /// Evaluates the body here, and reports nothing if that fails.
    pub(crate) fn try_decode(&self, schema: &schema::Block) -> Option<Value> {
        self.run.setup.engine.project.evaluator.decode(self.body()?, schema, self).ok()
    }

    /// Whether the body here comes to something that is partly unknown. This reports nothing.
    pub(crate) fn lacks_a_value(&self, schema: &schema::Block) -> bool {
        self.try_decode(schema).is_some_and(|config| !config.is_wholly_known())
    }

    /// Evaluates `count` or `for_each`, which may turn out unknown.
    pub(crate) fn try_expand(&self, repetition: &Repetition) -> WalkResult<Expansion> {
        self.check(self.run.setup.engine.project.evaluator.expand(repetition, self))
    }

    /// Evaluates `count` or `for_each`, which must be known.
    pub(crate) fn expand(&self, repetition: &Repetition) -> WalkResult<Expansion> {
        match self.try_expand(repetition)? {
            Expansion::Unknown(error) => Err(self.refuse_unknown(error)),
            known => Ok(known),
        }
    }

    /// Fails for want of a value. That is no error if a partial walk has left its source alone.
    pub(crate) fn refuse_unknown(&self, error: Diagnostic) -> WalkError {
        if self.run.partial().is_some_and(|partial| partial.is_behind(self.node)) {
            WalkError::Failed
        } else {
            self.fail(error)
        }
    }

    /// Reports warnings and errors, and fails if there is an error. That a call was interrupted is
    /// not reported here: the run says so once, at its end.
    pub(crate) fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> WalkResult {
        let mut verdict = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_interrupt() && self.run.halt.is_cancelled() {
                verdict = verdict.and(Err(WalkError::Cancelled));
                continue;
            }
            if diagnostic.is_error() {
                verdict = Err(WalkError::Failed);
            }
            self.run.record(
                self.node,
                self.module.cloned().unwrap_or_default(),
                self.key.clone(),
                self.place(diagnostic),
            );
        }
        verdict
    }

    fn place(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let node = &self.run.graph().dag[self.node].kind;
        diagnostic.subject = match (node, self.module) {
            (Kind::Block(_) | Kind::Provider(_), _) => diagnostic.subject.or_else(|| Some(self.subject())),
            (_, module) => diagnostic.subject.or(module.filter(|module| !module.is_root()).map(ToString::to_string)),
        };
        match (self.body(), node) {
            (Some(body), _) if diagnostic.span.is_none() => {
                let span = diagnostic.path.as_ref().map_or(body.span(), |path| body.span_of(path));
                diagnostic.at(span)
            }
            (None, Kind::Provider(config)) if diagnostic.hint.is_none() => {
                let source = &config.source;
                diagnostic.hint(format!("there is no `provider \"{}\"` block for {source}", source.type_name))
            }
            _ => diagnostic,
        }
    }

    pub(crate) fn fail(&self, errors: impl Into<Diagnostics>) -> WalkError {
        self.report(errors.into()).err().unwrap_or(WalkError::Failed)
    }

    pub(crate) fn check<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> WalkResult<T> {
        result.map_err(|errors| self.fail(errors))
    }

    /// The value of a provider's answer.
    pub(crate) fn take<T>(&self, answer: Answer<T>) -> WalkResult<T> {
        self.report(answer.diagnostics)?;
        answer.value.ok_or(WalkError::Failed)
    }
}

impl Scope for EvalContext<'_> {
    fn phase(&self) -> Phase {
        self.run.setup.phase
    }

    fn is_cancelled(&self) -> bool {
        self.run.halt.is_cancelled()
    }

    fn run_blocking(&self, work: &mut dyn FnMut()) {
        // The runtime moves its other tasks, such as the lock's heartbeat, to another thread.
        tokio::task::block_in_place(work);
    }

    fn read_file(&self, function: &str, arguments: &[Value], found: Option<&Value>) {
        if let Some(partial) = self.run.partial() {
            partial.read_file(self.node, function, arguments, found);
        }
    }

    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Ok(match (reference, &self.key) {
            (Reference::CountIndex, InstanceKey::Index(index)) => {
                i64::try_from(*index).map_or(Value::Unknown(Type::Number), Value::from)
            }
            (Reference::CountIndex, _) => Value::Unknown(Type::Number),
            (Reference::EachKey, InstanceKey::Key(key)) => Value::String(key.clone()),
            (Reference::EachKey, InstanceKey::Index(_)) => self.resolve(&Reference::CountIndex)?,
            (Reference::EachKey, _) => Value::Unknown(Type::String),
            (Reference::EachValue, _) => self.each_value.clone(),
            (Reference::Own, _) => self.own.clone(),
            _ => match self.run.graph().dag[self.node].module.zip(self.at) {
                Some((module, at)) => self.run.resolve(module, at, reference)?,
                None => return Err(Diagnostic::error(format!("`{reference}` has no value here"))),
            },
        })
    }
}
