//! From `count` or `for_each` to the instances of a block.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Fields, InstanceKey, Type, Value};

use crate::{Evaluator, Repetition, Scope, limits};

/// The instances of a block.
#[derive(Debug, Clone, PartialEq)]
pub enum Expansion {
    /// One, with no key.
    Single,
    /// This many, by `count.index`.
    Count(u64),
    /// One for each `each.key`, with its `each.value`.
    ForEach(Arc<Fields>),
    /// Not known until apply. Validation can go on; a plan must report this error.
    Unknown(Diagnostic),
}

impl Expansion {
    /// The keys of the instances, in order. There are none while they are unknown.
    pub fn keys(&self) -> Vec<InstanceKey> {
        match self {
            Self::Single => vec![InstanceKey::Single],
            Self::Count(count) => (0..*count).map(InstanceKey::Index).collect(),
            Self::ForEach(entries) => entries.keys().cloned().map(InstanceKey::Key).collect(),
            Self::Unknown(_) => Vec::new(),
        }
    }

    /// `each.value` for one instance.
    pub fn each_value(&self, key: &InstanceKey) -> Option<&Value> {
        if let (Self::ForEach(entries), InstanceKey::Key(key)) = (self, key) { entries.get(key) } else { None }
    }
}

impl Evaluator {
    /// Works out which instances a block has.
    pub fn expand(&self, repetition: &Repetition, scope: &dyn Scope) -> Result<Expansion, Diagnostic> {
        let (expr, expand): (_, fn(&Value) -> _) = match repetition {
            Repetition::Single => return Ok(Expansion::Single),
            Repetition::Count(expr) => (expr, count),
            Repetition::ForEach(expr) => (expr, for_each),
        };
        match expand(&self.evaluate(expr, scope)?) {
            Ok(Expansion::Unknown(error)) => Ok(Expansion::Unknown(error.at(expr.span()))),
            other => other.map_err(|error| error.at(expr.span())),
        }
    }
}

/// A sensitive count is allowed, as in Terraform: it shows no more than the plan itself does.
fn count(value: &Value) -> Result<Expansion, Diagnostic> {
    let invalid = |problem: &str| Diagnostic::error(format!("invalid `count`: {problem}"));
    let value = value.convert(&Type::Number).map_err(|mismatch| invalid(&mismatch.problem))?;
    if value.is_unknown() {
        return Ok(unknown("`count` depends"));
    }
    let count = value.as_number().ok_or_else(|| invalid("it is null"))?;
    if *count > (limits::ELEMENTS as i64).into() {
        return Err(too_many());
    }
    match count.to_i64().map(u64::try_from) {
        Some(Ok(count)) => Ok(Expansion::Count(count)),
        _ => Err(invalid("it must be a whole number, zero or more")),
    }
}

fn for_each(value: &Value) -> Result<Expansion, Diagnostic> {
    let invalid = |problem: &str| Diagnostic::error(format!("invalid `for_each`: {problem}"));
    let entries = match value {
        Value::Sensitive(_) => {
            let hint = "if the keys are not secret, use `nonsensitive(toset(keys(…)))`";
            return Err(invalid("it is sensitive, and its keys would show in addresses").hint(hint));
        }
        Value::Null(_) => return Err(invalid("it is null")),
        Value::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_)) => {
            return Ok(unknown("the keys of `for_each` depend"));
        }
        Value::Set(..) if !value.is_wholly_known() => return Ok(unknown("the keys of `for_each` depend")),
        Value::Map(_, entries) | Value::Object(entries) => entries.clone(),
        Value::Set(_, keys) => {
            let entries = keys.iter().map(|key| match key {
                Value::String(text) => Ok((text.clone(), key.clone())),
                Value::Null(_) => Err(invalid("the set holds null")),
                _ => Err(invalid(&format!("a map or a set of strings is required, but have {}", value.ty()))),
            });
            Arc::new(entries.collect::<Result<_, _>>()?)
        }
        _ => {
            let ty = value.ty();
            let error = invalid(&format!("a map or a set of strings is required, but have {ty}"));
            return Err(if matches!(ty, Type::List(_) | Type::Tuple(_)) {
                error.hint("wrap it in `toset(…)`")
            } else {
                error
            });
        }
    };
    if entries.len() > limits::ELEMENTS { Err(too_many()) } else { Ok(Expansion::ForEach(entries)) }
}

fn unknown(subject: &str) -> Expansion {
    let error = Diagnostic::error(format!("{subject} on values that are not known until apply"));
    Expansion::Unknown(error.hint("derive it from the configuration alone, or apply what it depends on first"))
}

fn too_many() -> Diagnostic {
    Diagnostic::error(format!("the block would have more than the limit of {} instances", limits::ELEMENTS))
}
