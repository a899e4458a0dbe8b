//! Evaluates attributes, indexes and splats.
//!
//! Taking one member of a collection never looks at the other members. Each of many instances may take a member of
//! an equally large collection, which would otherwise take quadratic time.

use bulkhead_model::{Diagnostic, Fields, Span, Str, Type, Value};

use super::error::{EvalError, EvalResult, describe};
use super::evaluation::{Evaluation, to_primitive};
use super::secrets::refusal;
use crate::syntax::{Expr, TraversalStep};

/// The most keys that are searched for a likely spelling. Under `try` a missing key is routine, and must not cost a
/// look at every key of a large map.
const MAX_KEYS_TO_SUGGEST_FROM: usize = 200;

impl Evaluation<'_> {
    /// Applies `steps` to `value`, one after another. `base` is the expression that the traversal starts from.
    pub(super) fn traverse(&mut self, mut value: Value, base: &Expr, mut steps: &[TraversalStep]) -> EvalResult {
        while let [step, rest @ ..] = steps {
            steps = rest;
            let member = match step {
                TraversalStep::Attribute(name, span) => self.get_attribute(&value, name, span),
                TraversalStep::Index(key_expr) => self.eval(key_expr).and_then(|key| {
                    self.secrets.check_decision(&key, key_expr, "a key")?;
                    self.get_index(&value, &key, &key_expr.span)
                }),
                TraversalStep::Splat(step_count, span) => {
                    let (element_steps, after_splat) = rest.split_at(rest.len().min(*step_count));
                    steps = after_splat;
                    self.redacting_if(value.is_sensitive(), |this| {
                        this.one_level_deeper(span, |this| this.splat(value.peel(), base, element_steps, span))
                    })
                }
            };
            value = self.mark_member(member, &value, base)?;
        }
        Ok(value)
    }

    /// Returns a `member` that was taken from `collection`, with that collection's mark.
    fn mark_member(&self, member: EvalResult, collection: &Value, base: &Expr) -> EvalResult {
        if !self.secrets.is_secret(collection, base) {
            return Ok(member?.sensitive_if(collection.is_sensitive()));
        }
        // The sequence may have been a set, whose order would compare a secret with the strings beside it.
        if collection.elements().is_some_and(|elements| elements.len() > 1) {
            return Err(refusal("be taken from a list that is sensitive as a whole", &base.span));
        }
        member.map(Value::into_sensitive).map_err(|error| EvalError { is_fatal: true, ..error })
    }

    fn get_attribute(&self, value: &Value, name: &Str, span: &Span) -> EvalResult {
        let wrong_type = || EvalError::new(format!("cannot take the attribute `{name}` of {}", describe(value)), span);
        let missing = || Diagnostic::error(format!("there is no attribute `{name}`")).at(span);
        match value.peel() {
            Value::Map(_, fields) | Value::Object(fields) => {
                if let Some(field) = fields.get(name) {
                    return Ok(field.clone());
                }
                let mut error = missing();
                // A resource with `for_each` is an object of objects.
                if self.may_reveal_keys(value) && first_entry_has_attribute(fields, name) {
                    error = error.hint(format!("pick an entry first: `[\"KEY\"].{name}`"));
                }
                Err(self.suggest_key(error, name, value))
            }
            Value::Unknown(Type::Dynamic) => Ok(Value::UNKNOWN),
            Value::Unknown(Type::Map(element_type)) => Ok(Value::Unknown(Type::clone(element_type))),
            Value::Unknown(Type::Object(types)) => match types.get(name) {
                Some(ty) => Ok(Value::Unknown(ty.clone())),
                None => Err(missing().suggest(name, types.keys().map(|name| &**name)).into()),
            },
            Value::List(..) | Value::Tuple(_) | Value::Unknown(Type::List(_) | Type::Tuple(_)) => {
                let hint = format!("take it from one element with `[0].{name}`, or from all with `[*].{name}`");
                Err(wrong_type().hint(hint))
            }
            _ => Err(wrong_type()),
        }
    }

    fn get_index(&self, collection: &Value, key: &Value, span: &Span) -> EvalResult {
        let member = match collection.peel() {
            Value::Unknown(Type::Dynamic) if !key.is_null() => Value::UNKNOWN,
            Value::List(..) | Value::Tuple(_) | Value::Unknown(Type::List(_) | Type::Tuple(_)) => {
                let index = to_primitive(key, &Type::Number, "the index", span)?;
                self.get_element(collection, &index, span)?
            }
            Value::Map(..) | Value::Object(_) | Value::Unknown(Type::Map(_) | Type::Object(_) | Type::Dynamic) => {
                let key = to_primitive(key, &Type::String, "the key", span)?;
                self.get_entry(collection, &key, span)?
            }
            Value::Set(..) | Value::Unknown(Type::Set(_)) => {
                let error = EvalError::new("a set has no order, so it cannot be indexed", span);
                return Err(error.hint("use `for`, or convert it with `tolist(…)`"));
            }
            _ => return Err(EvalError::new(format!("cannot index {}", describe(collection)), span)),
        };
        Ok(member.sensitive_if(key.is_sensitive()))
    }

    /// Returns the element of a list or a tuple at `index`.
    fn get_element(&self, sequence: &Value, index: &Value, span: &Span) -> EvalResult {
        let Some(number) = index.as_number() else { return Ok(unknown_member(sequence)) };
        let Some(Ok(position)) = number.to_i64().map(usize::try_from) else {
            return Err(EvalError::new("the index must be a whole number, zero or more", span));
        };
        let out_of_range = |length: usize| {
            let length = self.quote(&Value::from(length as i64).sensitive_if(sequence.is_sensitive()));
            EvalError::new(format!("index {} is out of range: the length is {length}", self.quote(index)), span)
        };
        if let Some(elements) = sequence.elements() {
            elements.get(position).cloned().ok_or_else(|| out_of_range(elements.len()))
        } else if let Value::Unknown(Type::Tuple(types)) = sequence.peel() {
            let ty = types.get(position).ok_or_else(|| out_of_range(types.len()))?;
            Ok(Value::Unknown(ty.clone()))
        } else {
            Ok(unknown_member(sequence))
        }
    }

    /// Returns the entry of a map or an object with this `key`.
    fn get_entry(&self, map: &Value, key: &Value, span: &Span) -> EvalResult {
        let Some(name) = key.as_str() else { return Ok(unknown_member(map)) };
        let entry = match map.peel() {
            Value::Map(_, fields) | Value::Object(fields) => fields.get(name).cloned(),
            Value::Unknown(Type::Object(types)) => types.get(name).cloned().map(Value::Unknown),
            _ => return Ok(unknown_member(map)),
        };
        entry.ok_or_else(|| {
            let error = Diagnostic::error(format!("there is no key {}", self.quote(key))).at(span);
            if key.is_sensitive() { error.into() } else { self.suggest_key(error, name, map) }
        })
    }

    /// Adds to `error` the key of `map` that `missing_key` is likely a misspelling of, if there is one.
    fn suggest_key(&self, error: Diagnostic, missing_key: &str, map: &Value) -> EvalError {
        match map.fields() {
            Some(fields) if fields.len() <= MAX_KEYS_TO_SUGGEST_FROM && self.may_reveal_keys(map) => {
                error.suggest(missing_key, fields.keys().map(|key| &**key)).into()
            }
            _ => error.into(),
        }
    }

    fn may_reveal_keys(&self, map: &Value) -> bool {
        !self.redacts_values && !map.is_sensitive()
    }

    /// Applies `steps` to each element of `value`. A value that is not a sequence counts as its only element.
    fn splat(&mut self, value: &Value, base: &Expr, steps: &[TraversalStep], span: &Span) -> EvalResult {
        let (elements, element_type) = match value {
            Value::Null(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                return Err(EvalError::new("cannot apply a splat to a null sequence", span));
            }
            Value::Null(_) => return Ok(Value::tuple([])),
            Value::Unknown(Type::List(element_type) | Type::Set(element_type)) => {
                return Ok(Value::Unknown(Type::list(self.type_after_steps(element_type, base, steps)?)));
            }
            // Even a single object might turn out to be null, and then give no elements.
            Value::Unknown(_) => return Ok(Value::UNKNOWN),
            Value::List(ty, elements) | Value::Set(ty, elements) => (elements.as_slice(), Some(ty)),
            Value::Tuple(elements) => (elements.as_slice(), None),
            single => (std::slice::from_ref(single), None),
        };
        let mut results = Vec::with_capacity(elements.len());
        for element in elements {
            results.push(self.traverse(element.clone(), base, steps)?);
        }
        let Some(element_type) = element_type else { return Ok(Value::tuple(results)) };
        let result_type = match results.first() {
            Some(first) => first.ty(),
            None => self.type_after_steps(element_type, base, steps)?,
        };
        Ok(list_or_tuple(result_type, results))
    }

    /// Returns the type that results from applying `steps` to a value of type `ty`.
    fn type_after_steps(&mut self, ty: &Type, base: &Expr, steps: &[TraversalStep]) -> EvalResult<Type> {
        Ok(self.traverse(Value::Unknown(ty.clone()), base, steps)?.ty())
    }
}

/// Returns a list if all `elements` have the type `element_type`, and otherwise a tuple.
fn list_or_tuple(element_type: Type, elements: Vec<Value>) -> Value {
    if elements.iter().all(|element| element.ty() == element_type) {
        Value::list(element_type, elements)
    } else {
        Value::tuple(elements)
    }
}

/// Returns an unknown value that stands for any member of `collection`. It has a type if all members have the same.
fn unknown_member(collection: &Value) -> Value {
    match collection.peel() {
        Value::List(ty, _) | Value::Map(ty, _) => Value::Unknown(ty.clone()),
        Value::Unknown(Type::List(ty) | Type::Map(ty)) => Value::Unknown(Type::clone(ty)),
        _ => Value::UNKNOWN,
    }
}

fn first_entry_has_attribute(fields: &Fields, name: &str) -> bool {
    matches!(fields.values().next(), Some(Value::Object(first)) if first.contains_key(name))
}
