//! Functions on sets.

use std::collections::BTreeSet;

use bulkhead_model::{Type, Value};

use super::collections::has_unknown_length;
use super::{Args, Function, FunctionError, FunctionResult, Kind};
use crate::limits;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("setintersection", &[Kind::Set], Kind::Set, setintersection).variadic(1),
    Function::new("setproduct", &[Kind::Any], Kind::Any, setproduct).variadic(2).structural(),
    Function::new("setsubtract", &[Kind::Set, Kind::Set], Kind::Set, setsubtract),
    Function::new("setunion", &[Kind::Set], Kind::Set, setunion).variadic(1),
];

fn setintersection(args: &Args) -> FunctionResult {
    combine_sets(args, |result, other| result.retain(|element| other.contains(element)))
}

fn setsubtract(args: &Args) -> FunctionResult {
    combine_sets(args, |result, other| result.retain(|element| !other.contains(element)))
}

fn setunion(args: &Args) -> FunctionResult {
    combine_sets(args, |result, other| result.extend(other))
}

/// Converts all arguments to sets of one type. Starts with the elements of the first, and applies `combine` with each
/// later set in turn.
fn combine_sets(args: &Args, combine: fn(&mut Vec<Value>, BTreeSet<Value>)) -> FunctionResult {
    let types: Vec<Type> = args.values.iter().map(Value::ty).collect();
    let Some(Type::Set(element_type)) = Type::unify(&types) else {
        return Err(FunctionError::new("all sets must have elements of the same type"));
    };
    let converted_elements = |set: &Value| -> FunctionResult<Vec<Value>> {
        let converted = set.convert(&Type::Set(element_type.clone()))?;
        Ok(converted.elements().unwrap_or_default().to_vec())
    };
    let mut result = converted_elements(args.get(0))?;
    for other in &args.values[1..] {
        combine(&mut result, converted_elements(other)?.into_iter().collect());
        limits::check_element_count(result.len())?;
    }
    Ok(Value::set(Type::clone(&element_type), result))
}

fn setproduct(args: &Args) -> FunctionResult {
    let mut factors = Vec::new();
    let mut element_types = Vec::new();
    for (index, value) in args.values.iter().enumerate() {
        // This call only checks that the argument is a sequence.
        args.elements(index)?;
        let list = value
            .convert(&Type::list(Type::Dynamic))
            .map_err(|mismatch| FunctionError::from(mismatch).at_argument(index))?;
        match list {
            Value::List(element_type, elements) if !has_unknown_length(value) => {
                element_types.push(element_type);
                factors.push(elements);
            }
            _ => return Ok(Value::UNKNOWN),
        }
    }

    let combination_count = factors.iter().map(|factor| factor.len()).fold(1, usize::saturating_mul);
    // A few long combinations take as much memory as many short ones, so their members count too.
    let member_count = combination_count.saturating_mul(factors.len());
    limits::check_element_count(combination_count.max(member_count / 4))?;

    let combinations = (0..combination_count).map(|position| {
        // The stride is the number of consecutive combinations that share one element of the current factor.
        let mut stride = combination_count;
        Value::tuple(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[position / stride % factor.len()].clone()
        }))
    });
    let combination_type = Type::tuple(element_types);
    if args.values.iter().any(|value| matches!(value, Value::Set(..))) {
        Ok(Value::set(combination_type, combinations))
    } else {
        Ok(Value::list(combination_type, combinations))
    }
}
