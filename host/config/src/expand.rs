//! Evaluates `count` and `for_each`, to find which instances a block has.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Fields, InstanceKey, Type, Value};

use crate::eval::{Evaluator, Scope};
use crate::limits::MAX_ELEMENTS;
use crate::module::Repetition;

/// The instances of a block.
#[derive(Debug, Clone, PartialEq)]
pub enum Expansion {
    /// The block has one instance, with no key.
    Single,
    /// The block has this many instances, numbered by `count.index`.
    Count(u64),
    /// The block has one instance for each entry, which gives its `each.key` and `each.value`.
    ForEach(Arc<Fields>),
    /// The instances are not known until apply. Validation can go on, but a plan must report this error.
    Unknown(Diagnostic),
}

impl Expansion {
    /// Returns the keys of the instances, in order. There are none while the instances are unknown.
    pub fn keys(&self) -> Vec<InstanceKey> {
        match self {
            Self::Single => vec![InstanceKey::Single],
            Self::Count(count) => (0..*count).map(InstanceKey::Index).collect(),
            Self::ForEach(entries) => entries.keys().cloned().map(InstanceKey::Key).collect(),
            Self::Unknown(_) => Vec::new(),
        }
    }

    /// Returns `each.value` for the instance with this `key`.
    pub fn each_value(&self, key: &InstanceKey) -> Option<&Value> {
        match (self, key) {
            (Self::ForEach(entries), InstanceKey::Key(key)) => entries.get(key),
            _ => None,
        }
    }
}

impl Evaluator {
    /// Works out which instances a block has.
    pub fn expand(&self, repetition: &Repetition, scope: &dyn Scope) -> Result<Expansion, Diagnostic> {
        let Some(expr) = repetition.expr() else { return Ok(Expansion::Single) };
        let value = self.evaluate_decision(expr, scope, &[], "which instances there are")?;
        let expansion = match repetition {
            Repetition::Count(_) => expand_count(&value),
            _ => expand_for_each(&value),
        };
        match expansion {
            Ok(Expansion::Unknown(error)) => Ok(Expansion::Unknown(error.at(expr.span()))),
            Ok(known) => Ok(known),
            Err(error) => Err(error.at(expr.span())),
        }
    }
}

/// Expands the value of `count`. As in Terraform, it may be sensitive: it reveals no more than the plan itself does.
fn expand_count(value: &Value) -> Result<Expansion, Diagnostic> {
    let invalid = |problem: &str| Diagnostic::error(format!("invalid `count`: {problem}"));
    let value = value.convert(&Type::Number).map_err(|mismatch| invalid(&mismatch.problem))?;
    if value.is_unknown() {
        return Ok(unknown_until_apply("`count` depends"));
    }
    let count = value.as_number().ok_or_else(|| invalid("it is null"))?;
    if *count > (MAX_ELEMENTS as i64).into() {
        return Err(too_many_instances());
    }
    match count.to_i64().map(u64::try_from) {
        Some(Ok(count)) => Ok(Expansion::Count(count)),
        _ => Err(invalid("it must be a whole number, zero or more")),
    }
}

fn expand_for_each(value: &Value) -> Result<Expansion, Diagnostic> {
    let invalid = |problem: &str| Diagnostic::error(format!("invalid `for_each`: {problem}"));
    let wrong_type = || invalid(&format!("a map or a set of strings is required, but have {}", value.ty()));
    let unknown_keys = || unknown_until_apply("the keys of `for_each` depend");
    let entries = match value {
        Value::Sensitive(_) => {
            let hint = "if the keys are not secret, use `nonsensitive(toset(keys(…)))`";
            return Err(invalid("it is sensitive, and its keys would show in addresses").hint(hint));
        }
        Value::Null(_) => return Err(invalid("it is null")),
        Value::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_)) => return Ok(unknown_keys()),
        Value::Set(..) if !value.is_wholly_known() => return Ok(unknown_keys()),
        Value::Map(_, entries) | Value::Object(entries) => entries.clone(),
        Value::Set(_, elements) => {
            let entries = elements.iter().map(|element| match element {
                Value::String(key) => Ok((key.clone(), element.clone())),
                Value::Null(_) => Err(invalid("the set holds null")),
                _ => Err(wrong_type()),
            });
            Arc::new(entries.collect::<Result<_, _>>()?)
        }
        _ if matches!(value.ty(), Type::List(_) | Type::Tuple(_)) => {
            return Err(wrong_type().hint("wrap it in `toset(…)`"));
        }
        _ => return Err(wrong_type()),
    };
    if entries.len() > MAX_ELEMENTS {
        return Err(too_many_instances());
    }
    Ok(Expansion::ForEach(entries))
}

/// Returns an unknown expansion, whose error message starts with `subject_and_verb`.
fn unknown_until_apply(subject_and_verb: &str) -> Expansion {
    let error = Diagnostic::error(format!("{subject_and_verb} on values that are not known until apply"));
    Expansion::Unknown(error.hint("derive it from the configuration alone, or apply what it depends on first"))
}

fn too_many_instances() -> Diagnostic {
    Diagnostic::error(format!("the block would have more than the limit of {MAX_ELEMENTS} instances"))
}
