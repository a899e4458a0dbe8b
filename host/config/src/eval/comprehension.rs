//! `for` expressions.

use std::collections::BTreeMap;

use bulkhead_model::{Span, Step, Str, Type, Value};

use super::{Failure, Outcome, Run, describe};
use crate::limits::Meter;
use crate::syntax::For;

/// What the rounds so far have given.
#[derive(Default)]
struct Harvest {
    elements: Vec<Value>,
    entries: BTreeMap<Str, Vec<Value>>,
    /// Whether a key or a condition was unknown, which leaves the result's shape unknown.
    unknown: bool,
    /// Whether a key or a condition was sensitive, which the result's shape would give away.
    sensitive: bool,
    meter: Meter,
}

impl Run<'_> {
    pub(super) fn comprehension(&mut self, each: &For, span: &Span) -> Outcome {
        let collection = self.measured(&each.collection)?;
        let mut harvest = Harvest { sensitive: collection.is_sensitive(), ..Harvest::default() };
        match collection.peel() {
            Value::Unknown(ty) if !ty.is_primitive() => harvest.unknown = true,
            Value::List(..) | Value::Set(..) | Value::Tuple(_) | Value::Map(..) | Value::Object(_) => {}
            _ => return Err(not_a_collection(&collection, each)),
        }
        let outside = self.bindings.len();
        for (step, value) in collection.children() {
            self.spend(1, span)?;
            if let Some(name) = &each.key_name {
                self.bindings.push((name.clone(), key_of(&collection, step, value)));
            }
            self.bindings.push((each.value_name.clone(), value.clone()));
            let outcome = self.discreetly(collection.is_sensitive(), |run| run.round(each, &mut harvest));
            self.bindings.truncate(outside);
            outcome?;
        }
        Ok(harvest.finish(each))
    }

    fn round(&mut self, each: &For, harvest: &mut Harvest) -> Outcome<()> {
        if let Some(condition) = &each.condition {
            let keep = self.primitive(condition, &Type::Bool, "the condition")?;
            if harvest.note(&keep).as_bool() != Some(true) {
                return Ok(());
            }
        }
        let key = each.key.as_ref().map(|key| self.primitive(key, &Type::String, "the key")).transpose()?;
        let value = self.eval(&each.value)?;
        self.collect(each, key, value, harvest)
    }

    fn collect(&self, each: &For, key: Option<Value>, value: Value, harvest: &mut Harvest) -> Outcome<()> {
        let measured = key.iter().chain([&value]).try_for_each(|part| harvest.meter.add(part));
        measured.map_err(|limit| Failure::exceeded(limit, &each.value.span))?;
        let Some((key, expr)) = key.zip(each.key.as_ref()) else {
            harvest.elements.push(value);
            return Ok(());
        };
        let Value::String(name) = harvest.note(&key) else { return Ok(()) };
        let group = harvest.entries.entry(name.clone()).or_default();
        if !group.is_empty() && !each.groups {
            let key = self.show(&key.sensitive_if(harvest.sensitive));
            let error = Failure::new(format!("two elements give the same key, {key}"), &expr.span);
            return Err(error.hint("put `...` after the value to group those with the same key"));
        }
        group.push(value);
        Ok(())
    }
}

impl Harvest {
    /// Takes note of a value that decides the result's shape, and returns it without its mark.
    fn note<'v>(&mut self, value: &'v Value) -> &'v Value {
        self.unknown |= value.is_unknown();
        self.sensitive |= value.is_sensitive();
        value.peel()
    }

    fn finish(self, each: &For) -> Value {
        let entries = self.entries.into_iter();
        let result = match &each.key {
            _ if self.unknown => Value::UNKNOWN,
            None => Value::tuple(self.elements),
            Some(_) if each.groups => Value::object(entries.map(|(key, group)| (key, Value::tuple(group)))),
            Some(_) => Value::object(entries.filter_map(|(key, mut group)| Some((key, group.pop()?)))),
        };
        result.sensitive_if(self.sensitive)
    }
}

fn key_of(collection: &Value, step: Step, value: &Value) -> Value {
    match step {
        _ if matches!(collection.peel(), Value::Set(..)) => value.clone(),
        Step::Index(index) => (index as i64).into(),
        Step::Attribute(name) | Step::Key(name) => Value::String(name),
    }
}

fn not_a_collection(value: &Value, each: &For) -> Failure {
    Failure::new(format!("`for` needs a collection, but this is {}", describe(value)), &each.collection.span)
}
