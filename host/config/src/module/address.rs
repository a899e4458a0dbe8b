//! Addresses and attribute paths, which are written like references but never evaluated as such.

use bulkhead_model::{
    Diagnostic, InstanceAddr, InstanceKey, Mode, ModuleAddr, ResourceAddr, Span, Step, Str, Target, Value,
};

use crate::syntax::{Access, Kind};
use crate::{Evaluator, Expr, Scope};

/// Names with dots between them, any of which may be followed by keys in brackets.
#[derive(Debug, Clone)]
pub struct Address {
    parts: Vec<Part>,
    span: Span,
}

#[derive(Debug, Clone)]
enum Part {
    Name(Str),
    Key(Expr),
}

impl Address {
    /// `example` is for the error.
    pub(super) fn read(expr: &Expr, example: &str) -> Result<Self, Diagnostic> {
        let invalid = || {
            Diagnostic::error("an address is required here")
                .hint(format!("write it like `{example}`, with no quotes"))
                .at(expr.span())
        };
        let (base, steps) = match &expr.kind {
            Kind::Traversal(base, steps) => (&**base, &steps[..]),
            _ => (expr, &[][..]),
        };
        let mut parts: Vec<_> = match &base.kind {
            Kind::Name(name) => vec![Part::Name(name.clone())],
            Kind::Reference(reference) => {
                reference.to_string().split('.').map(|name| Part::Name(name.into())).collect()
            }
            _ => return Err(invalid()),
        };
        for step in steps {
            parts.push(match step {
                Access::Attribute(name, _) => Part::Name(name.clone()),
                Access::Index(key) => Part::Key(key.clone()),
                Access::Splat(..) => return Err(invalid()),
            });
        }
        Ok(Self { parts, span: expr.span().clone() })
    }

    /// Where it is written.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The expressions in its brackets.
    pub(super) fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().filter_map(|part| if let Part::Key(key) = part { Some(key) } else { None })
    }

    /// Its steps, with each key given by `evaluate`.
    fn steps(&self, evaluate: impl Fn(&Expr) -> Result<Value, Diagnostic>) -> Result<Vec<Step>, Diagnostic> {
        let step =
            |part: &Part| {
                let expr = match part {
                    Part::Name(name) => return Ok(Step::Attribute(name.clone())),
                    Part::Key(expr) => expr,
                };
                let key = evaluate(expr)?;
                match (&key, key.as_number().and_then(|number| number.to_i64()?.try_into().ok())) {
                    (Value::String(text), _) => Ok(Step::Key(text.clone())),
                    (Value::Number(_), Some(index)) => Ok(Step::Index(index)),
                    _ => Err(Diagnostic::error("a key must be a string or an index, known and not sensitive")
                        .at(expr.span())),
                }
            };
        self.parts.iter().map(step).collect()
    }

    pub(super) fn constant_steps(&self) -> Result<Vec<Step>, Diagnostic> {
        self.steps(Evaluator::constant)
    }

    /// The module or resource that it names with constant keys.
    pub(super) fn constant_target(&self) -> Result<Target, Diagnostic> {
        self.whole(&self.constant_steps()?)
    }

    /// The resource that it starts with, whatever its keys, and how many steps follow that.
    pub(super) fn block(&self) -> Result<(InstanceAddr, usize), Diagnostic> {
        match split(&self.steps(|_| Ok(0.into()))?) {
            Some((Target::Resource(addr), rest)) => Ok((addr, rest.len())),
            _ => Err(Diagnostic::error("this must name a resource").at(&self.span)),
        }
    }

    fn whole(&self, steps: &[Step]) -> Result<Target, Diagnostic> {
        match split(steps) {
            Some((target, [])) => Ok(target),
            _ => Err(Diagnostic::error("this must name a module, a resource or an instance of one").at(&self.span)),
        }
    }
}

impl Evaluator {
    /// The resource or instance that `address` starts with, and the steps into its value.
    pub fn address(&self, address: &Address, scope: &dyn Scope) -> Result<(InstanceAddr, Vec<Step>), Diagnostic> {
        match split(&address.steps(|key| self.evaluate(key, scope))?) {
            Some((Target::Resource(addr), rest)) => Ok((addr, rest.to_vec())),
            _ => Err(Diagnostic::error("this must name a resource").at(&address.span)),
        }
    }
}

fn split(mut steps: &[Step]) -> Option<(Target, &[Step])> {
    fn name<'a>(steps: &mut &'a [Step]) -> Option<&'a Str> {
        if let Step::Attribute(name) = steps.split_off_first()? { Some(name) } else { None }
    }
    fn key(steps: &mut &[Step]) -> InstanceKey {
        let key = match steps.first() {
            Some(Step::Index(index)) => InstanceKey::Index(*index as u64),
            Some(Step::Key(key)) => InstanceKey::Key(key.clone()),
            _ => return InstanceKey::Single,
        };
        *steps = &steps[1..];
        key
    }
    let mut module = ModuleAddr::default();
    while !steps.is_empty() {
        let (mode, type_name) = match name(&mut steps)? {
            word if &**word == "module" => {
                module.0.push((name(&mut steps)?.clone(), key(&mut steps)));
                continue;
            }
            word if &**word == "data" => (Mode::Data, name(&mut steps)?),
            word if &**word == "resource" => (Mode::Managed, name(&mut steps)?),
            type_name => (Mode::Managed, type_name),
        };
        let resource = ResourceAddr { mode, type_name: type_name.clone(), name: name(&mut steps)?.clone() };
        return Some((Target::Resource(InstanceAddr { module, resource, key: key(&mut steps) }), steps));
    }
    Some((Target::Module(module), steps))
}
