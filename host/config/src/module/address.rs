//! Addresses and attribute paths, as in a `moved` block or in `ignore_changes`. They are written like references, but
//! are never evaluated as such.

use bulkhead_model::{
    Diagnostic, InstanceAddr, InstanceKey, Mode, ModuleAddr, ResourceAddr, Span, Step, Str, Target, Value,
};

use crate::eval::{Evaluator, Scope};
use crate::syntax::{Expr, ExprKind, TraversalStep};

/// An address as it is written: names with dots between them, any of which may be followed by keys in brackets.
#[derive(Debug, Clone)]
pub struct Address {
    parts: Vec<AddressPart>,
    span: Span,
}

#[derive(Debug, Clone)]
enum AddressPart {
    Name(Str),
    Key(Expr),
}

impl Address {
    /// Reads `expr` as an address. If it is not one, the error's hint shows `example`.
    pub(super) fn read(expr: &Expr, example: &str) -> Result<Self, Diagnostic> {
        let invalid = || {
            Diagnostic::error("an address is required here")
                .hint(format!("write it like `{example}`, with no quotes"))
                .at(expr.span())
        };
        let (base, steps): (&Expr, &[TraversalStep]) = match &expr.kind {
            ExprKind::Traversal(base, steps) => (base, steps),
            _ => (expr, &[]),
        };
        let mut parts: Vec<_> = match &base.kind {
            ExprKind::Name(name) => vec![AddressPart::Name(name.clone())],
            // The parser has taken the first names for a reference, so they are split up again.
            ExprKind::Reference(reference) => {
                reference.to_string().split('.').map(|name| AddressPart::Name(name.into())).collect()
            }
            _ => return Err(invalid()),
        };
        for step in steps {
            match step {
                TraversalStep::Attribute(name, _) => parts.push(AddressPart::Name(name.clone())),
                TraversalStep::Index(key) => parts.push(AddressPart::Key(key.clone())),
                TraversalStep::Splat(..) => return Err(invalid()),
            }
        }
        Ok(Self { parts, span: expr.span().clone() })
    }

    /// Returns the place where the address is written.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Returns the expressions in the address's brackets.
    pub(super) fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().filter_map(|part| match part {
            AddressPart::Key(key) => Some(key),
            AddressPart::Name(_) => None,
        })
    }

    /// Returns the steps of an address whose keys are all constants.
    pub(super) fn constant_steps(&self) -> Result<Vec<Step>, Diagnostic> {
        self.steps(Evaluator::constant)
    }

    /// Returns the module, resource or instance that is named by an address whose keys are all constants.
    pub(super) fn constant_target(&self) -> Result<Target, Diagnostic> {
        match split_target(&self.constant_steps()?) {
            Some((target, [])) => Ok(target),
            _ => Err(Diagnostic::error("this must name a module, a resource or an instance of one").at(&self.span)),
        }
    }

    /// Returns the resource that the address starts with, and the steps into its value. No key is evaluated: each is
    /// taken to be zero.
    pub(super) fn resource_ignoring_keys(&self) -> Result<(InstanceAddr, Vec<Step>), Diagnostic> {
        self.resource(|_| Ok(0.into()))
    }

    /// Returns the resource or instance that the address starts with, and the steps into its value.
    fn resource(
        &self,
        evaluate_key: impl Fn(&Expr) -> Result<Value, Diagnostic>,
    ) -> Result<(InstanceAddr, Vec<Step>), Diagnostic> {
        match split_target(&self.steps(evaluate_key)?) {
            Some((Target::Resource(instance), rest)) => Ok((instance, rest.to_vec())),
            _ => Err(Diagnostic::error("this must name a resource").at(&self.span)),
        }
    }

    fn steps(&self, evaluate_key: impl Fn(&Expr) -> Result<Value, Diagnostic>) -> Result<Vec<Step>, Diagnostic> {
        let mut steps = Vec::with_capacity(self.parts.len());
        for part in &self.parts {
            match part {
                AddressPart::Name(name) => steps.push(Step::Attribute(name.clone())),
                AddressPart::Key(expr) => steps.push(key_to_step(&evaluate_key(expr)?, expr.span())?),
            }
        }
        Ok(steps)
    }
}

impl Evaluator {
    /// Evaluates the keys of `address`. Returns the resource or instance that it starts with, and the steps into that
    /// one's value.
    pub fn address(&self, address: &Address, scope: &dyn Scope) -> Result<(InstanceAddr, Vec<Step>), Diagnostic> {
        address.resource(|key| self.evaluate(key, scope))
    }
}

fn key_to_step(key: &Value, span: &Span) -> Result<Step, Diagnostic> {
    match key {
        Value::String(text) => Ok(Step::Key(text.clone())),
        Value::Number(number) if let Some(Ok(index)) = number.to_i64().map(usize::try_from) => Ok(Step::Index(index)),
        _ => Err(Diagnostic::error("a key must be a string or an index, known and not sensitive").at(span)),
    }
}

/// Splits `steps` into the module or resource that they start with, and the steps that follow it.
fn split_target(mut steps: &[Step]) -> Option<(Target, &[Step])> {
    let mut module = ModuleAddr::default();
    while !steps.is_empty() {
        let first_name = take_name(&mut steps)?;
        let (mode, type_name) = match &*first_name {
            "module" => {
                let name = take_name(&mut steps)?;
                let key = take_key(&mut steps);
                module.0.push((name, key));
                continue;
            }
            "data" => (Mode::Data, take_name(&mut steps)?),
            "resource" => (Mode::Managed, take_name(&mut steps)?),
            _ => (Mode::Managed, first_name),
        };
        let name = take_name(&mut steps)?;
        let key = take_key(&mut steps);
        let instance = InstanceAddr { module, resource: ResourceAddr { mode, type_name, name }, key };
        return Some((Target::Resource(instance), steps));
    }
    Some((Target::Module(module), steps))
}

/// Removes the first step, and returns it if it is a name.
fn take_name(steps: &mut &[Step]) -> Option<Str> {
    match steps.split_off_first()? {
        Step::Attribute(name) => Some(name.clone()),
        _ => None,
    }
}

/// Removes and returns the first step if it is a key. Otherwise, returns the key of a block's only instance.
fn take_key(steps: &mut &[Step]) -> InstanceKey {
    let key = match steps.first() {
        Some(Step::Index(index)) => InstanceKey::Index(*index as u64),
        Some(Step::Key(key)) => InstanceKey::Key(key.clone()),
        _ => return InstanceKey::Single,
    };
    *steps = &steps[1..];
    key
}
