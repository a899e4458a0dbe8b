//! The place where something is evaluated: one node, or one instance of a block.
//!
//! A site is the scope of the expressions there, and gives whatever goes wrong its name and span.

use bulkhead_config::{Body, Expansion, Reference, Repetition, Scope};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, Type, Value, schema};
use bulkhead_sandbox::{Answer, Call};

use crate::graph::{Node, NodeId};
use crate::run::{Attempt, Halt, Run};

pub(crate) struct Site<'a> {
    run: &'a Run,
    node: NodeId,
    key: InstanceKey,
    each_value: Value,
}

impl<'a> Site<'a> {
    /// A node as a whole. For a block that is any of its instances, so `count` and `each` are unknown.
    pub(crate) fn new(run: &'a Run, node: NodeId) -> Self {
        Self { run, node, key: InstanceKey::Single, each_value: Value::UNKNOWN }
    }

    /// One instance of a block.
    pub(crate) fn instance(run: &'a Run, node: NodeId, key: &InstanceKey, expansion: Option<&Expansion>) -> Self {
        let each_value = expansion.and_then(|expansion| expansion.each_value(key)).cloned();
        Self { run, node, key: key.clone(), each_value: each_value.unwrap_or(Value::UNKNOWN) }
    }

    /// A call to a provider about this.
    pub(crate) fn call(&self) -> Call {
        Call::new(self.subject())
    }

    fn subject(&self) -> String {
        format!("{}{}", self.run.graph().dag[self.node], self.key)
    }

    fn body(&self) -> Option<&'a Body> {
        match &self.run.graph().dag[self.node] {
            Node::Provider(config) => Some(&self.run.module().providers.get(config.block.as_ref()?)?.body),
            Node::Block(block) => Some(&self.run.declaration(block)?.body),
            _ => None,
        }
    }

    /// Evaluates the body here. A provider with no block has an empty one.
    pub(crate) fn decode(&self, schema: &schema::Block) -> Attempt<Value> {
        let Some(body) = self.body() else { return Ok(schema.empty()) };
        self.check(self.run.setup.engine.project.evaluator.decode(body, schema, self))
    }

    /// Evaluates `count` or `for_each`, which may turn out unknown.
    pub(crate) fn try_expand(&self, repetition: &Repetition) -> Attempt<Expansion> {
        self.check(self.run.setup.engine.project.evaluator.expand(repetition, self))
    }

    /// Evaluates `count` or `for_each`, which must be known.
    pub(crate) fn expand(&self, repetition: &Repetition) -> Attempt<Expansion> {
        match self.try_expand(repetition)? {
            Expansion::Unknown(error) => Err(self.fail(error)),
            known => Ok(known),
        }
    }

    /// Reports warnings and errors, and fails if there is an error. That a call was interrupted is
    /// not reported here: the run says so once, at its end.
    pub(crate) fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Attempt {
        let mut verdict = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_interrupt() && self.run.halt.is_cancelled() {
                verdict = verdict.and(Err(Halt::Cancelled));
                continue;
            }
            if diagnostic.is_error() {
                verdict = Err(Halt::Failed);
            }
            self.run.record(self.node, self.key.clone(), self.place(diagnostic));
        }
        verdict
    }

    fn place(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let node = &self.run.graph().dag[self.node];
        if matches!(node, Node::Block(_) | Node::Provider(_)) {
            diagnostic.subject.get_or_insert_with(|| self.subject());
        }
        match (self.body(), node) {
            (Some(body), _) if diagnostic.span.is_none() => {
                let span = diagnostic.path.as_ref().map_or(body.span(), |path| body.span_of(path));
                diagnostic.at(span)
            }
            (None, Node::Provider(config)) if diagnostic.hint.is_none() => {
                let source = &config.source;
                diagnostic.hint(format!("there is no `provider \"{}\"` block for {source}", source.type_name))
            }
            _ => diagnostic,
        }
    }

    pub(crate) fn fail(&self, errors: impl Into<Diagnostics>) -> Halt {
        self.report(errors.into()).err().unwrap_or(Halt::Failed)
    }

    pub(crate) fn check<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Attempt<T> {
        result.map_err(|errors| self.fail(errors))
    }

    /// The value of a provider's answer.
    pub(crate) fn take<T>(&self, answer: Answer<T>) -> Attempt<T> {
        self.report(answer.diagnostics)?;
        answer.value.ok_or(Halt::Failed)
    }
}

impl Scope for Site<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Ok(match (reference, &self.key) {
            (Reference::CountIndex, InstanceKey::Index(index)) => {
                i64::try_from(*index).map_or(Value::Unknown(Type::Number), Value::from)
            }
            (Reference::CountIndex, _) => Value::Unknown(Type::Number),
            (Reference::EachKey, InstanceKey::Key(key)) => Value::String(key.clone()),
            (Reference::EachKey, _) => Value::Unknown(Type::String),
            (Reference::EachValue, _) => self.each_value.clone(),
            _ => return self.run.resolve(reference),
        })
    }
}
