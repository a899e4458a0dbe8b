//! Attributes, indexes and splats.
//!
//! Taking one part of a collection never looks at the others: each of many instances may do it to
//! a collection of as many.

use bulkhead_model::{Diagnostic, Fields, Span, Str, Type, Value};

use super::{Failure, Outcome, Run, describe, primitive};
use crate::syntax::Access;

impl Run<'_> {
    pub(super) fn traverse(&mut self, mut value: Value, mut steps: &[Access]) -> Outcome {
        while let [step, rest @ ..] = steps {
            steps = rest;
            let part = match step {
                Access::Attribute(name, span) => self.attribute(&value, name, span),
                Access::Index(key) => self.eval(key).and_then(|index| self.index(&value, &index, &key.span)),
                Access::Splat(length, span) => {
                    let each;
                    (each, steps) = rest.split_at(rest.len().min(*length));
                    self.discreetly(value.is_sensitive(), |run| {
                        run.deeper(span, |run| run.splat(value.peel(), each, span))
                    })
                }
            };
            value = part?.sensitive_if(value.is_sensitive());
        }
        Ok(value)
    }

    fn attribute(&self, value: &Value, name: &Str, span: &Span) -> Outcome {
        let error = || Failure::new(format!("cannot take the attribute `{name}` of {}", describe(value)), span);
        let missing = || Diagnostic::error(format!("there is no attribute `{name}`")).at(span);
        match value.peel() {
            Value::Map(_, fields) | Value::Object(fields) => fields.get(name).cloned().ok_or_else(|| {
                // A resource with `for_each` is an object of objects.
                let is_inside = !self.discreet && !value.is_sensitive() && has_inside(fields, name);
                let missing = if is_inside {
                    missing().hint(format!("pick an entry first: `[\"KEY\"].{name}`"))
                } else {
                    missing()
                };
                self.suggest(missing, name, value)
            }),
            Value::Unknown(Type::Dynamic) => Ok(Value::UNKNOWN),
            Value::Unknown(Type::Map(element)) => Ok(Value::Unknown(Type::clone(element))),
            Value::Unknown(Type::Object(types)) => match types.get(name) {
                Some(ty) => Ok(Value::Unknown(ty.clone())),
                None => Err(missing().suggest(name, types.keys().map(|name| &**name)).into()),
            },
            Value::List(..) | Value::Tuple(_) | Value::Unknown(Type::List(_) | Type::Tuple(_)) => {
                Err(error().hint(format!("take it from one element with `[0].{name}`, or from all with `[*].{name}`")))
            }
            _ => Err(error()),
        }
    }

    fn index(&self, value: &Value, key: &Value, span: &Span) -> Outcome {
        let part = match value.peel() {
            Value::Unknown(Type::Dynamic) if !key.is_null() => Value::UNKNOWN,
            Value::List(..) | Value::Tuple(_) | Value::Unknown(Type::List(_) | Type::Tuple(_)) => {
                self.element(value, &primitive(key, &Type::Number, "the index", span)?, span)?
            }
            Value::Map(..) | Value::Object(_) | Value::Unknown(Type::Map(_) | Type::Object(_) | Type::Dynamic) => {
                self.entry(value, &primitive(key, &Type::String, "the key", span)?, span)?
            }
            Value::Set(..) | Value::Unknown(Type::Set(_)) => {
                let error = Failure::new("a set has no order, so it cannot be indexed", span);
                return Err(error.hint("use `for`, or convert it with `tolist(…)`"));
            }
            _ => return Err(Failure::new(format!("cannot index {}", describe(value)), span)),
        };
        Ok(part.sensitive_if(key.is_sensitive()))
    }

    fn element(&self, value: &Value, index: &Value, span: &Span) -> Outcome {
        let Some(number) = index.as_number() else { return Ok(any_member(value)) };
        let position = number.to_i64().and_then(|position| usize::try_from(position).ok());
        let position = position.ok_or_else(|| Failure::new("the index must be a whole number, zero or more", span))?;
        let (found, length) = match (value.peel(), value.elements()) {
            (_, Some(elements)) => (elements.get(position).cloned(), elements.len()),
            (Value::Unknown(Type::Tuple(types)), _) => (types.get(position).cloned().map(Value::Unknown), types.len()),
            _ => return Ok(any_member(value)),
        };
        found.ok_or_else(|| {
            let length = self.show(&Value::from(length as i64).sensitive_if(value.is_sensitive()));
            Failure::new(format!("index {} is out of range: the length is {length}", self.show(index)), span)
        })
    }

    fn entry(&self, value: &Value, key: &Value, span: &Span) -> Outcome {
        let Some(name) = key.as_str() else { return Ok(any_member(value)) };
        let found = match (value.peel(), value.fields()) {
            (_, Some(fields)) => fields.get(name).cloned(),
            (Value::Unknown(Type::Object(types)), _) => types.get(name).cloned().map(Value::Unknown),
            _ => return Ok(any_member(value)),
        };
        found.ok_or_else(|| {
            let error = Diagnostic::error(format!("there is no key {}", self.show(key))).at(span);
            if key.is_sensitive() { error.into() } else { self.suggest(error, name, value) }
        })
    }

    fn suggest(&self, error: Diagnostic, typed: &str, value: &Value) -> Failure {
        // Under `try`, a miss is routine, and must not cost a look at every key of a large map.
        let fields = value.fields().filter(|fields| fields.len() <= 200 && !self.discreet && !value.is_sensitive());
        error.suggest(typed, fields.into_iter().flat_map(Fields::keys).map(|name| &**name)).into()
    }

    fn splat(&mut self, value: &Value, each: &[Access], span: &Span) -> Outcome {
        let (elements, element_type) = match value {
            Value::Null(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                return Err(Failure::new("cannot apply a splat to a null sequence", span));
            }
            Value::Null(_) => return Ok(Value::tuple([])),
            Value::Unknown(Type::List(element) | Type::Set(element)) => {
                return Ok(Value::Unknown(Type::list(self.type_after(element, each)?)));
            }
            // Even a single object might turn out null, and give no elements.
            Value::Unknown(_) => return Ok(Value::UNKNOWN),
            Value::List(ty, elements) | Value::Set(ty, elements) => (&elements[..], Some(ty)),
            Value::Tuple(elements) => (&elements[..], None),
            single => (std::slice::from_ref(single), None),
        };
        let mut parts = Vec::with_capacity(elements.len());
        for element in elements {
            parts.push(self.traverse(element.clone(), each)?);
        }
        let Some(element_type) = element_type else { return Ok(Value::tuple(parts)) };
        let ty = match parts.first() {
            Some(first) => first.ty(),
            None => self.type_after(element_type, each)?,
        };
        Ok(if parts.iter().all(|part| part.ty() == ty) { Value::list(ty, parts) } else { Value::tuple(parts) })
    }

    fn type_after(&mut self, ty: &Type, steps: &[Access]) -> Outcome<Type> {
        Ok(self.traverse(Value::Unknown(ty.clone()), steps)?.ty())
    }
}

/// What is known of a member when it is not known which: its type, if all have the same.
fn any_member(collection: &Value) -> Value {
    match collection.peel() {
        Value::List(ty, _) | Value::Map(ty, _) => Value::Unknown(ty.clone()),
        Value::Unknown(Type::List(ty) | Type::Map(ty)) => Value::Unknown(Type::clone(ty)),
        _ => Value::UNKNOWN,
    }
}

fn has_inside(fields: &Fields, name: &str) -> bool {
    matches!(fields.values().next(), Some(Value::Object(first)) if first.contains_key(name))
}
