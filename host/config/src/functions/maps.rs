//! Functions on maps and objects.

use std::collections::BTreeMap;

use bulkhead_model::{Fields, Str, Type, Value};

use super::{Args, Function, FunctionError, FunctionResult, Kind};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("keys", &[Kind::Any], Kind::Any, keys).structural(),
    Function::new("lookup", &[Kind::Any, Kind::String, Kind::AnyOrNull], Kind::Any, lookup)
        .arity(2, 3)
        .allow_sensitive_and_unknown(),
    Function::new("merge", &[Kind::AnyOrNull], Kind::Any, merge).variadic(0).structural(),
    Function::new("transpose", &[Kind::Any], Kind::Any, transpose),
    Function::new("values", &[Kind::Any], Kind::Any, values).structural(),
    Function::new("zipmap", &[Kind::StringList, Kind::Any], Kind::Any, zipmap).structural(),
];

fn keys(args: &Args) -> FunctionResult {
    let keys = args.fields(0)?.keys().cloned().map(Value::String);
    match args.get(0) {
        Value::Map(..) => Ok(Value::list(Type::String, keys)),
        _ => Ok(Value::tuple(keys)),
    }
}

fn values(args: &Args) -> FunctionResult {
    let values = args.fields(0)?.values().cloned();
    match args.get(0) {
        Value::Map(element_type, _) => Ok(Value::list(element_type.clone(), values)),
        _ => Ok(Value::tuple(values)),
    }
}

/// Looks up a key. A sensitive default makes the result sensitive only when it is the result.
fn lookup(args: &Args) -> FunctionResult {
    let default = match (args.values.get(2), args.get(0).peel()) {
        (Some(default), Value::Map(element_type, _)) => {
            Some(default.convert(element_type).map_err(|mismatch| FunctionError::from(mismatch).at_argument(2))?)
        }
        (default, _) => default.cloned(),
    };
    match args.fields(0)?.get(args.string(1)) {
        Some(value) => Ok(value.clone()),
        None => default.ok_or_else(|| args.invalid_value(1, "there is no such key, and no default")),
    }
}

fn merge(args: &Args) -> FunctionResult {
    let mut merged = Fields::new();
    for (index, value) in args.values.iter().enumerate() {
        match value {
            Value::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_)) => return Ok(Value::UNKNOWN),
            Value::Null(Type::Dynamic | Type::Map(_) | Type::Object(_)) => {}
            _ => merged.extend(args.fields(index)?.iter().map(|(key, value)| (key.clone(), value.clone()))),
        }
    }
    // The result is a map only if all arguments are maps of the same type.
    if let [first, others @ ..] = args.values
        && let Some(element_type) = map_element_type(first)
        && others.iter().all(|other| map_element_type(other) == Some(element_type))
    {
        return Ok(Value::Map(element_type.clone(), merged.into()));
    }
    Ok(Value::Object(merged.into()))
}

/// Returns the element type of a map, which may be null.
fn map_element_type(value: &Value) -> Option<&Type> {
    match value {
        Value::Map(element_type, _) => Some(element_type),
        Value::Null(Type::Map(element_type)) => Some(element_type),
        _ => None,
    }
}

fn transpose(args: &Args) -> FunctionResult {
    let string_list_type = Type::list(Type::String);
    let map = args.get(0).convert(&Type::map(string_list_type.clone()))?;
    let null_error = || FunctionError::new("the map must not hold null").at_argument(0);
    let mut keys_by_element: BTreeMap<Str, Vec<Value>> = BTreeMap::new();
    for (key, list) in map.fields().ok_or_else(null_error)? {
        for element in list.elements().ok_or_else(null_error)? {
            let Value::String(element) = element else { return Err(null_error()) };
            keys_by_element.entry(element.clone()).or_default().push(Value::String(key.clone()));
        }
    }
    let entries = keys_by_element.into_iter().map(|(element, keys)| (element, Value::list(Type::String, keys)));
    Ok(Value::map(string_list_type, entries))
}

fn zipmap(args: &Args) -> FunctionResult {
    let keys = args.get(0);
    let values = args.ordered_elements(1)?;
    if args.elements(0)?.len() != values.len() {
        return Err(FunctionError::new("there must be as many keys as values"));
    }
    if !keys.is_wholly_known() {
        return Ok(Value::UNKNOWN.sensitive_if(keys.has_sensitive()));
    }
    let entries = args.strings(0)?.into_iter().zip(values.iter().cloned());
    let result = match args.get(1) {
        Value::List(element_type, _) => Value::map(element_type.clone(), entries),
        _ => Value::object(entries),
    };
    Ok(result.sensitive_if(keys.has_sensitive()))
}
