//! Functions on lists and tuples.

use std::collections::HashSet;

use bulkhead_model::{Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::{Args, Function, FunctionError, FunctionResult, Kind, equals, string_list};
use crate::limits;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("alltrue", &[Kind::BoolList], Kind::Bool, |args| reduce_bools(args, false)).allow_unknown(),
    Function::new("anytrue", &[Kind::BoolList], Kind::Bool, |args| reduce_bools(args, true)).allow_unknown(),
    Function::new("chunklist", &[Kind::List, Kind::Number], Kind::List, chunklist).structural(),
    Function::new("coalesce", &[Kind::AnyOrNull], Kind::Any, coalesce).variadic(1).allow_unknown(),
    Function::new("coalescelist", &[Kind::AnyOrNull], Kind::Any, coalescelist).variadic(1).allow_unknown(),
    Function::new("compact", &[Kind::StringList], Kind::StringList, compact),
    Function::new("concat", &[Kind::Any], Kind::Any, concat).variadic(1).structural(),
    Function::new("contains", &[Kind::Any, Kind::Any], Kind::Bool, contains).allow_unknown(),
    Function::new("distinct", &[Kind::List], Kind::List, distinct),
    Function::new("element", &[Kind::Any, Kind::Number], Kind::Any, element).structural(),
    Function::new("flatten", &[Kind::Any], Kind::Any, flatten).structural(),
    Function::new("index", &[Kind::Any, Kind::Any], Kind::Number, index).allow_unknown(),
    Function::new("length", &[Kind::AnyOrNull], Kind::Number, length).structural(),
    Function::new("matchkeys", &[Kind::List, Kind::List, Kind::List], Kind::List, matchkeys),
    Function::new("one", &[Kind::Any], Kind::Any, one).allow_unknown(),
    Function::new("reverse", &[Kind::Any], Kind::Any, reverse).structural(),
    Function::new("slice", &[Kind::Any, Kind::Number, Kind::Number], Kind::Any, slice).structural(),
    Function::new("sort", &[Kind::StringList], Kind::StringList, sort).allow_unknown(),
];

/// Returns `elements` as a list if `original` is a list or a set, and otherwise as a tuple.
fn sequence_like(original: &Value, elements: impl IntoIterator<Item = Value>) -> Value {
    match original {
        Value::List(ty, _) | Value::Set(ty, _) => Value::list(ty.clone(), elements),
        _ => Value::tuple(elements),
    }
}

/// Returns whether `value` is a set whose unknown elements may yet turn out to be equal.
pub(super) fn has_unknown_length(value: &Value) -> bool {
    matches!(value.peel(), Value::Set(_, elements) if elements.len() > 1 && !value.is_wholly_known())
}

fn number_value(number: usize) -> Value {
    (number as i64).into()
}

/// Returns `deciding_value` if any element has that value, and otherwise its opposite. Null counts as false.
fn reduce_bools(args: &Args, deciding_value: bool) -> FunctionResult {
    let elements = args.elements(0)?;
    let is_deciding = |element: &Value| !element.is_unknown() && element.as_bool().unwrap_or(false) == deciding_value;
    if elements.iter().any(is_deciding) {
        Ok(deciding_value.into())
    } else if elements.iter().any(Value::is_unknown) {
        Ok(Value::Unknown(Type::Bool))
    } else {
        Ok((!deciding_value).into())
    }
}

fn chunklist(args: &Args) -> FunctionResult {
    let list = args.get(0);
    // A size of zero puts all elements into one chunk.
    let chunk_size = match args.unsigned_integer(1)? {
        0 => usize::MAX,
        size => size,
    };
    let chunks = args.elements(0)?.chunks(chunk_size).map(|chunk| sequence_like(list, chunk.iter().cloned()));
    Ok(Value::list(list.ty(), chunks))
}

fn coalesce(args: &Args) -> FunctionResult {
    let types: Vec<Type> = args.values.iter().map(Value::ty).collect();
    let mut ty = Type::unify(&types).ok_or_else(|| FunctionError::new("all arguments must have the same type"))?;
    // If one argument is an untyped null, Terraform leaves collections as they are.
    if types.contains(&Type::Dynamic) && !ty.is_primitive() {
        ty = Type::Dynamic;
    }
    match args.values.iter().find(|value| !value.is_null() && value.as_str() != Some("")) {
        Some(first) => Ok(first.convert(&ty)?),
        None => Err(FunctionError::new("every argument is null or an empty string")),
    }
}

fn coalescelist(args: &Args) -> FunctionResult {
    if args.values.iter().any(Value::is_unknown) {
        return Ok(Value::UNKNOWN);
    }
    // The loop goes on after a match, so that the type of every argument is checked.
    let mut first_non_empty = None;
    for (index, value) in args.values.iter().enumerate() {
        if let Value::Null(Type::List(_) | Type::Tuple(_)) = value {
            continue;
        }
        let elements = args.ordered_elements(index)?;
        if !elements.is_empty() && first_non_empty.is_none() {
            first_non_empty = Some(value);
        }
    }
    first_non_empty.cloned().ok_or_else(|| FunctionError::new("every argument is empty"))
}

fn compact(args: &Args) -> FunctionResult {
    string_list(args.elements(0)?.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()))
}

fn concat(args: &Args) -> FunctionResult {
    let mut sequences = Vec::with_capacity(args.values.len());
    for index in 0..args.values.len() {
        sequences.push(args.ordered_elements(index)?);
    }
    limits::check_element_count(sequences.iter().map(|sequence| sequence.len()).sum())?;
    let tuple = Value::tuple(sequences.concat());

    // The result is a list only if all arguments are lists, and have a type in common.
    if !args.values.iter().all(|value| matches!(value, Value::List(..))) {
        return Ok(tuple);
    }
    let types: Vec<Type> = args.values.iter().map(Value::ty).collect();
    match Type::unify(&types) {
        Some(list_type) => Ok(tuple.convert(&list_type)?),
        None => Ok(tuple),
    }
}

fn contains(args: &Args) -> FunctionResult {
    let mut result = Value::from(false);
    for element in args.elements(0)? {
        match equals(element, args.get(1)) {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => result = Value::Unknown(Type::Bool),
        }
    }
    Ok(result)
}

fn distinct(args: &Args) -> FunctionResult {
    let mut seen = HashSet::new();
    let first_occurrences = args.elements(0)?.iter().filter(|element| seen.insert(*element));
    Ok(sequence_like(args.get(0), first_occurrences.cloned()))
}

fn element(args: &Args) -> FunctionResult {
    let elements = args.ordered_elements(0)?;
    let index = args.integer(1)?;
    if elements.is_empty() {
        return Err(FunctionError::new("the list is empty").at_argument(0));
    }
    let wrapped_index = index.rem_euclid(elements.len() as i64);
    Ok(elements[wrapped_index as usize].clone())
}

fn flatten(args: &Args) -> FunctionResult {
    // This call only checks that the argument is a sequence.
    args.elements(0)?;
    let mut flattened = Flattened::default();
    flattened.add(args.get(0))?;
    let result = if flattened.has_unknown_length { Value::UNKNOWN } else { Value::tuple(flattened.elements) };
    Ok(result.sensitive_if(flattened.is_sensitive))
}

/// The result of `flatten`, as far as it has been collected.
#[derive(Default)]
struct Flattened {
    elements: Vec<Value>,
    has_unknown_length: bool,
    /// Whether a sequence that was flattened away was sensitive as a whole.
    is_sensitive: bool,
}

impl Flattened {
    fn add(&mut self, value: &Value) -> FunctionResult<()> {
        if let Some(elements) = value.elements() {
            self.is_sensitive |= value.is_sensitive();
            self.has_unknown_length |= has_unknown_length(value);
            for element in elements {
                self.add(element)?;
            }
            return Ok(());
        }
        limits::check_element_count(self.elements.len() + 1)?;
        self.elements.push(value.clone());
        let may_be_sequence =
            matches!(value.peel(), Value::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)));
        self.has_unknown_length |= may_be_sequence;
        Ok(())
    }
}

fn index(args: &Args) -> FunctionResult {
    for (position, element) in args.ordered_elements(0)?.iter().enumerate() {
        match equals(element, args.get(1)) {
            Some(true) => return Ok(number_value(position)),
            Some(false) => {}
            None => return Ok(Value::Unknown(Type::Number)),
        }
    }
    Err(args.invalid_value(1, "the list does not hold the value"))
}

fn length(args: &Args) -> FunctionResult {
    let length = match args.get(0) {
        set if has_unknown_length(set) => return Ok(Value::Unknown(Type::Number)),
        Value::String(text) => text.graphemes(true).count(),
        Value::List(_, elements) | Value::Set(_, elements) | Value::Tuple(elements) => elements.len(),
        Value::Map(_, fields) | Value::Object(fields) => fields.len(),
        Value::Unknown(ty @ (Type::Tuple(_) | Type::Object(_))) => ty.members().count(),
        Value::Unknown(ty) if !matches!(ty, Type::Bool | Type::Number) => return Ok(Value::Unknown(Type::Number)),
        _ => return Err(args.type_error(0, "a string or a collection")),
    };
    Ok(number_value(length))
}

fn matchkeys(args: &Args) -> FunctionResult {
    let Some(keys_type) = Type::unify(&[args.get(1).ty(), args.get(2).ty()]) else {
        return Err(FunctionError::new("the keys and the keys to search for must have the same type"));
    };
    let values = args.elements(0)?;
    let keys = args.get(1).convert(&keys_type)?;
    let search_keys = args.get(2).convert(&keys_type)?;
    if values.len() != args.elements(1)?.len() {
        return Err(FunctionError::new("there must be as many keys as values"));
    }
    let search_keys: HashSet<&Value> = search_keys.elements().unwrap_or_default().iter().collect();
    let mut matching_values = Vec::new();
    for (value, key) in values.iter().zip(keys.elements().unwrap_or_default()) {
        if search_keys.contains(key) {
            matching_values.push(value.clone());
        }
    }
    Ok(sequence_like(args.get(0), matching_values))
}

fn one(args: &Args) -> FunctionResult {
    let collection = args.get(0);
    match args.elements(0)? {
        [] => match collection {
            Value::List(ty, _) | Value::Set(ty, _) => Ok(Value::Null(ty.clone())),
            _ => Ok(Value::NULL),
        },
        [only] => Ok(only.clone()),
        _ if has_unknown_length(collection) => Ok(Value::UNKNOWN),
        _ => Err(FunctionError::new("there must be no more than one element").at_argument(0)),
    }
}

fn reverse(args: &Args) -> FunctionResult {
    if has_unknown_length(args.get(0)) {
        return Ok(Value::UNKNOWN);
    }
    Ok(sequence_like(args.get(0), args.elements(0)?.iter().rev().cloned()))
}

fn slice(args: &Args) -> FunctionResult {
    let elements = args.ordered_elements(0)?;
    let start = args.unsigned_integer(1)?;
    let end = args.unsigned_integer(2)?;
    let Some(slice) = elements.get(start..end) else {
        return Err(FunctionError::new("the start index must not exceed the end index, nor the end index the length"));
    };
    Ok(sequence_like(args.get(0), slice.iter().cloned()))
}

fn sort(args: &Args) -> FunctionResult {
    let list = args.get(0);
    if !list.is_wholly_known() {
        // An unknown element could end up anywhere, so only the length is known.
        return Ok(sequence_like(list, args.elements(0)?.iter().map(|_| Value::Unknown(Type::String))));
    }
    let mut strings = args.strings(0)?;
    strings.sort_unstable();
    string_list(strings)
}
