//! Evaluates `for` expressions.

use std::collections::BTreeMap;

use bulkhead_model::{Span, Step, Str, Type, Value};

use super::error::{EvalError, EvalResult, describe};
use super::evaluation::Evaluation;
use crate::limits::SizeMeter;
use crate::syntax::ForExpr;

/// The result of a `for` expression, as far as its iterations have built it.
#[derive(Default)]
struct ResultBuilder {
    /// The elements, if the result is a tuple.
    elements: Vec<Value>,
    /// The values for each key, if the result is an object.
    groups: BTreeMap<Str, Vec<Value>>,
    /// Whether the collection, a key or a condition was unknown, which leaves the result's shape unknown.
    is_unknown: bool,
    /// Whether the collection, a key or a condition was sensitive, which the result's shape would give away.
    is_sensitive: bool,
    meter: SizeMeter,
}

impl Evaluation<'_> {
    pub(super) fn eval_for(&mut self, for_expr: &ForExpr, span: &Span) -> EvalResult {
        let collection = self.eval_and_check_size(&for_expr.collection)?;
        self.secrets.check_decision(&collection, &for_expr.collection, "what a `for` goes through")?;
        let mut builder = ResultBuilder { is_sensitive: collection.is_sensitive(), ..ResultBuilder::default() };
        match collection.peel() {
            Value::Unknown(ty) if !ty.is_primitive() => builder.is_unknown = true,
            Value::List(..) | Value::Set(..) | Value::Tuple(_) | Value::Map(..) | Value::Object(_) => {}
            _ => return Err(not_a_collection(&collection, for_expr)),
        }
        let outer_binding_count = self.bindings.len();
        for (step, member) in collection.children() {
            self.count_iterations(1, span)?;
            self.bind_for_variables(for_expr, &collection, step, member);
            let result =
                self.redacting_if(collection.is_sensitive(), |this| this.eval_iteration(for_expr, &mut builder));
            self.bindings.truncate(outer_binding_count);
            result?;
        }
        Ok(builder.finish(for_expr))
    }

    /// Binds the variables of a `for` to the `member` of `collection` at `step`.
    fn bind_for_variables(&mut self, for_expr: &ForExpr, collection: &Value, step: Step, member: &Value) {
        if let Some(key_name) = &for_expr.key_name {
            self.bindings.push((key_name.clone(), key_of(collection, step, member)));
        }
        self.bindings.push((for_expr.value_name.clone(), member.clone()));
    }

    fn eval_iteration(&mut self, for_expr: &ForExpr, builder: &mut ResultBuilder) -> EvalResult<()> {
        if let Some(condition) = &for_expr.condition {
            let is_included = self.eval_primitive(condition, &Type::Bool, "the condition")?;
            builder.record_shape_input(&is_included);
            if is_included.as_bool() != Some(true) {
                return Ok(());
            }
        }
        let key = match &for_expr.key {
            Some(key_expr) => Some(self.eval_primitive(key_expr, &Type::String, "the key")?),
            None => None,
        };
        let value = self.eval(&for_expr.value)?;
        self.add_to_result(for_expr, key, value, builder)
    }

    fn add_to_result(
        &self,
        for_expr: &ForExpr,
        key: Option<Value>,
        value: Value,
        builder: &mut ResultBuilder,
    ) -> EvalResult<()> {
        let too_large = |limit| EvalError::limit_exceeded(limit, &for_expr.value.span);
        if let Some(key) = &key {
            builder.meter.add(key).map_err(too_large)?;
        }
        builder.meter.add(&value).map_err(too_large)?;

        let (Some(key), Some(key_expr)) = (key, &for_expr.key) else {
            builder.elements.push(value);
            return Ok(());
        };
        builder.record_shape_input(&key);
        let Value::String(name) = key.peel() else { return Ok(()) };
        let group = builder.groups.entry(name.clone()).or_default();
        if !group.is_empty() && !for_expr.is_grouping {
            let quoted_key = self.quote(&key.sensitive_if(builder.is_sensitive));
            let error = EvalError::new(format!("two elements give the same key, {quoted_key}"), &key_expr.span);
            return Err(error.hint("put `...` after the value to group those with the same key"));
        }
        group.push(value);
        Ok(())
    }
}

impl ResultBuilder {
    /// Records whether a value that decides the result's shape, which is a key or a condition, is unknown or sensitive.
    fn record_shape_input(&mut self, value: &Value) {
        self.is_unknown |= value.is_unknown();
        self.is_sensitive |= value.is_sensitive();
    }

    fn finish(self, for_expr: &ForExpr) -> Value {
        let groups = self.groups.into_iter();
        let result = if self.is_unknown {
            Value::UNKNOWN
        } else if for_expr.key.is_none() {
            Value::tuple(self.elements)
        } else if for_expr.is_grouping {
            Value::object(groups.map(|(key, group)| (key, Value::tuple(group))))
        } else {
            // Without grouping, each group has exactly one value.
            Value::object(groups.filter_map(|(key, mut group)| Some((key, group.pop()?))))
        };
        result.sensitive_if(self.is_sensitive)
    }
}

/// Returns the key of the `member` of `collection` at `step`. An element of a set is its own key.
fn key_of(collection: &Value, step: Step, member: &Value) -> Value {
    if let Value::Set(..) = collection.peel() {
        return member.clone();
    }
    match step {
        Step::Index(index) => (index as i64).into(),
        Step::Attribute(name) | Step::Key(name) => Value::String(name),
    }
}

fn not_a_collection(value: &Value, for_expr: &ForExpr) -> EvalError {
    EvalError::new(format!("`for` needs a collection, but this is {}", describe(value)), &for_expr.collection.span)
}
