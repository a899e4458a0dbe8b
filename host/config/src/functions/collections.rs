//! Functions on lists and tuples.

use std::collections::HashSet;

use bulkhead_model::{Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::Sort::{Any, Bool, Bools, List, Num, Open, Texts};
use super::{Answer, Args, Fault, Function, count, equals, function, strings};
use crate::limits;

pub(super) const FUNCTIONS: &[Function] = &[
    function("alltrue", &[Bools], Bool, |args| decide(args, false)).partial(),
    function("anytrue", &[Bools], Bool, |args| decide(args, true)).partial(),
    function("chunklist", &[List, Num], List, chunklist).structural(),
    function("coalesce", &[Open], Any, coalesce).at_least(1).partial(),
    function("coalescelist", &[Open], Any, coalescelist).at_least(1).partial(),
    function("compact", &[Texts], Texts, compact),
    function("concat", &[Any], Any, concat).at_least(1).structural(),
    function("contains", &[Any, Any], Bool, contains).partial(),
    function("distinct", &[List], List, distinct),
    function("element", &[Any, Num], Any, element).structural(),
    function("flatten", &[Any], Any, flatten).structural(),
    function("index", &[Any, Any], Num, index).partial(),
    function("length", &[Open], Num, length).structural(),
    function("matchkeys", &[List, List, List], List, matchkeys),
    function("one", &[Any], Any, one).partial(),
    function("reverse", &[Any], Any, reverse).structural(),
    function("slice", &[Any, Num, Num], Any, slice).structural(),
    function("sort", &[Texts], Texts, sort).partial(),
];

/// A list if `model` is a list or a set, and otherwise a tuple.
fn like(model: &Value, values: impl IntoIterator<Item = Value>) -> Value {
    match model {
        Value::List(ty, _) | Value::Set(ty, _) => Value::list(ty.clone(), values),
        _ => Value::tuple(values),
    }
}

/// Whether this is a set whose unknown elements may yet turn out to be equal.
pub(super) fn has_unknown_length(value: &Value) -> bool {
    matches!(value.peel(), Value::Set(_, values) if values.len() > 1 && !value.is_wholly_known())
}

/// `decisive` if any element is. Null counts as false.
fn decide(args: &Args, decisive: bool) -> Answer {
    let flags = args.elements(0)?;
    Ok(if flags.iter().any(|flag| !flag.is_unknown() && flag.as_bool().unwrap_or(false) == decisive) {
        decisive.into()
    } else if flags.iter().any(Value::is_unknown) {
        Value::Unknown(Type::Bool)
    } else {
        (!decisive).into()
    })
}

fn chunklist(args: &Args) -> Answer {
    let (list, size) = (args.get(0), args.natural(1)?);
    let chunks = args.elements(0)?.chunks(if size == 0 { usize::MAX } else { size });
    Ok(Value::list(list.ty(), chunks.map(|chunk| like(list, chunk.iter().cloned()))))
}

fn coalesce(args: &Args) -> Answer {
    let types: Vec<Type> = args.values.iter().map(Value::ty).collect();
    let ty = Type::unify(&types).ok_or_else(|| Fault::new("all arguments must have the same type"))?;
    // Beside an untyped null, Terraform leaves collections as they are.
    let ty = if types.contains(&Type::Dynamic) && !ty.is_primitive() { Type::Dynamic } else { ty };
    let first = args.values.iter().find(|value| !value.is_null() && value.as_str() != Some(""));
    Ok(first.ok_or_else(|| Fault::new("every argument is null or an empty string"))?.convert(&ty)?)
}

fn coalescelist(args: &Args) -> Answer {
    if args.values.iter().any(Value::is_unknown) {
        return Ok(Value::UNKNOWN);
    }
    let mut first = None;
    for (index, value) in args.values.iter().enumerate() {
        if !matches!(value, Value::Null(Type::List(_) | Type::Tuple(_))) && !args.ordered(index)?.is_empty() {
            first = first.or(Some(value));
        }
    }
    first.cloned().ok_or_else(|| Fault::new("every argument is empty"))
}

fn compact(args: &Args) -> Answer {
    strings(args.elements(0)?.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()))
}

fn concat(args: &Args) -> Answer {
    let parts = (0..args.values.len()).map(|index| args.ordered(index)).collect::<Answer<Vec<_>>>()?;
    limits::elements(parts.iter().map(|part| part.len()).sum())?;
    let joined = Value::tuple(parts.concat());
    let lists = args.values.iter().map(|value| matches!(value, Value::List(..)).then(|| value.ty()));
    match lists.collect::<Option<Vec<_>>>().and_then(|types| Type::unify(&types)) {
        Some(ty) => Ok(joined.convert(&ty)?),
        None => Ok(joined),
    }
}

fn contains(args: &Args) -> Answer {
    let mut result = false.into();
    for element in args.elements(0)? {
        match equals(element, args.get(1)) {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => result = Value::Unknown(Type::Bool),
        }
    }
    Ok(result)
}

fn distinct(args: &Args) -> Answer {
    let mut seen = HashSet::new();
    Ok(like(args.get(0), args.elements(0)?.iter().filter(|value| seen.insert(*value)).cloned()))
}

fn element(args: &Args) -> Answer {
    let elements = args.ordered(0)?;
    let position = args.whole(1)?.checked_rem_euclid(elements.len() as i64);
    position.map(|position| elements[position as usize].clone()).ok_or_else(|| Fault::new("the list is empty").of(0))
}

fn flatten(args: &Args) -> Answer {
    /// Returns whether it is known how many elements there are.
    fn collect(value: &Value, flat: &mut Vec<Value>, sensitive: &mut bool) -> Answer<bool> {
        let Some(elements) = value.elements() else {
            limits::elements(flat.len() + 1)?;
            flat.push(value.clone());
            let maybe_more =
                matches!(value.peel(), Value::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)));
            return Ok(!maybe_more);
        };
        *sensitive |= value.is_sensitive();
        elements
            .iter()
            .try_fold(!has_unknown_length(value), |known, element| Ok(collect(element, flat, sensitive)? && known))
    }
    args.elements(0)?;
    let (mut flat, mut sensitive) = (Vec::new(), false);
    let known = collect(args.get(0), &mut flat, &mut sensitive)?;
    Ok(if known { Value::tuple(flat) } else { Value::UNKNOWN }.sensitive_if(sensitive))
}

fn index(args: &Args) -> Answer {
    for (position, element) in args.ordered(0)?.iter().enumerate() {
        match equals(element, args.get(1)) {
            Some(true) => return Ok(count(position)),
            Some(false) => {}
            None => return Ok(Value::Unknown(Type::Number)),
        }
    }
    Err(Fault::new("the list does not hold the value").quoting(args.get(1)).of(1))
}

fn length(args: &Args) -> Answer {
    Ok(match args.get(0) {
        set if has_unknown_length(set) => Value::Unknown(Type::Number),
        Value::String(text) => count(text.graphemes(true).count()),
        Value::List(_, values) | Value::Set(_, values) | Value::Tuple(values) => count(values.len()),
        Value::Map(_, fields) | Value::Object(fields) => count(fields.len()),
        Value::Unknown(ty @ (Type::Tuple(_) | Type::Object(_))) => count(ty.members().count()),
        Value::Unknown(ty) if !matches!(ty, Type::Bool | Type::Number) => Value::Unknown(Type::Number),
        _ => return Err(args.wrong(0, "a string or a collection")),
    })
}

fn matchkeys(args: &Args) -> Answer {
    let ty = Type::unify(&[args.get(1).ty(), args.get(2).ty()]);
    let ty = ty.ok_or_else(|| Fault::new("the keys and the keys to search for must have the same type"))?;
    let (values, keys, wanted) = (args.elements(0)?, args.get(1).convert(&ty)?, args.get(2).convert(&ty)?);
    if values.len() != args.elements(1)?.len() {
        return Err(Fault::new("there must be as many keys as values"));
    }
    let wanted: HashSet<&Value> = wanted.elements().into_iter().flatten().collect();
    let pairs = values.iter().zip(keys.elements().into_iter().flatten());
    Ok(like(args.get(0), pairs.filter(|(_, key)| wanted.contains(key)).map(|(value, _)| value.clone())))
}

fn one(args: &Args) -> Answer {
    match (args.elements(0)?, args.get(0)) {
        ([], Value::List(ty, _) | Value::Set(ty, _)) => Ok(Value::Null(ty.clone())),
        ([], _) => Ok(Value::NULL),
        ([only], _) => Ok(only.clone()),
        (_, set) if has_unknown_length(set) => Ok(Value::UNKNOWN),
        _ => Err(Fault::new("there must be no more than one element").of(0)),
    }
}

fn reverse(args: &Args) -> Answer {
    if has_unknown_length(args.get(0)) {
        return Ok(Value::UNKNOWN);
    }
    Ok(like(args.get(0), args.elements(0)?.iter().rev().cloned()))
}

fn slice(args: &Args) -> Answer {
    let part = args.ordered(0)?.get(args.natural(1)?..args.natural(2)?);
    let part = part.ok_or_else(|| Fault::new("the start must not be past the end, nor the end past the length"))?;
    Ok(like(args.get(0), part.iter().cloned()))
}

fn sort(args: &Args) -> Answer {
    if !args.get(0).is_wholly_known() {
        return Ok(like(args.get(0), args.elements(0)?.iter().map(|_| Value::Unknown(Type::String))));
    }
    let mut texts = args.texts(0)?;
    texts.sort_unstable();
    strings(texts)
}
