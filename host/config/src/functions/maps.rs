//! Functions on maps and objects.

use std::collections::BTreeMap;

use bulkhead_model::{Fields, Str, Type, Value};

use super::Sort::{Any, Open, Text, Texts};
use super::{Answer, Args, Fault, Function, function};

pub(super) const FUNCTIONS: &[Function] = &[
    function("keys", &[Any], Any, keys).structural(),
    function("lookup", &[Any, Text, Open], Any, lookup).arity(2, 3).own_marks(),
    function("merge", &[Open], Any, merge).at_least(0).structural(),
    function("transpose", &[Any], Any, transpose),
    function("values", &[Any], Any, values).structural(),
    function("zipmap", &[Texts, Any], Any, zipmap).structural(),
];

fn keys(args: &Args) -> Answer {
    let keys = args.fields(0)?.keys().cloned().map(Value::String);
    Ok(if let Value::Map(..) = args.get(0) { Value::list(Type::String, keys) } else { Value::tuple(keys) })
}

fn values(args: &Args) -> Answer {
    let values = args.fields(0)?.values().cloned();
    Ok(if let Value::Map(ty, _) = args.get(0) { Value::list(ty.clone(), values) } else { Value::tuple(values) })
}

/// A sensitive default marks the result only when it is the result.
fn lookup(args: &Args) -> Answer {
    let default = match (args.values.get(2), args.get(0).peel()) {
        (Some(default), Value::Map(ty, _)) => {
            Some(default.convert(ty).map_err(|mismatch| Fault::from(mismatch).of(2))?)
        }
        (default, _) => default.cloned(),
    };
    let found = args.fields(0)?.get(args.text(1)).cloned().or(default);
    found.ok_or_else(|| Fault::new("there is no such key, and no default").quoting(args.get(1)).of(1))
}

fn merge(args: &Args) -> Answer {
    let mut merged = Fields::new();
    for (index, value) in args.values.iter().enumerate() {
        match value {
            Value::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_)) => return Ok(Value::UNKNOWN),
            Value::Null(Type::Dynamic | Type::Map(_) | Type::Object(_)) => {}
            _ => merged.extend(args.fields(index)?.iter().map(|(key, value)| (key.clone(), value.clone()))),
        }
    }
    let mut element_types = args.values.iter().map(|value| match value {
        Value::Map(ty, _) => Some(ty),
        Value::Null(Type::Map(ty)) => Some(&**ty),
        _ => None,
    });
    Ok(match element_types.next().flatten() {
        Some(first) if element_types.all(|other| other == Some(first)) => Value::Map(first.clone(), merged.into()),
        _ => Value::Object(merged.into()),
    })
}

fn transpose(args: &Args) -> Answer {
    let texts = Type::list(Type::String);
    let map = args.get(0).convert(&Type::map(texts.clone()))?;
    let has_null = || Fault::new("the map must not hold null").of(0);
    let mut transposed: BTreeMap<Str, Vec<Value>> = BTreeMap::new();
    for (key, list) in map.fields().into_iter().flatten() {
        for element in list.elements().ok_or_else(has_null)? {
            let Value::String(element) = element else { return Err(has_null()) };
            transposed.entry(element.clone()).or_default().push(Value::String(key.clone()));
        }
    }
    Ok(Value::map(texts, transposed.into_iter().map(|(key, keys)| (key, Value::list(Type::String, keys)))))
}

fn zipmap(args: &Args) -> Answer {
    let (keys, values) = (args.get(0), args.ordered(1)?);
    if args.elements(0)?.len() != values.len() {
        return Err(Fault::new("there must be as many keys as values"));
    }
    let zipped = match args.get(1) {
        _ if !keys.is_wholly_known() => Value::UNKNOWN,
        Value::List(ty, _) => Value::map(ty.clone(), args.texts(0)?.into_iter().zip(values.iter().cloned())),
        _ => Value::object(args.texts(0)?.into_iter().zip(values.iter().cloned())),
    };
    Ok(zipped.sensitive_if(keys.has_sensitive()))
}
