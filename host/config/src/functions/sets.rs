//! Functions on sets.

use std::collections::BTreeSet;

use bulkhead_model::{Type, Value};

use super::Sort::{Any, Set};
use super::collections::has_unknown_length;
use super::{Answer, Args, Fault, Function, function};
use crate::limits;

pub(super) const FUNCTIONS: &[Function] = &[
    function("setintersection", &[Set], Set, |args| combine(args, |all, next| all.retain(|one| next.contains(one))))
        .at_least(1),
    function("setproduct", &[Any], Any, setproduct).at_least(2).structural(),
    function("setsubtract", &[Set, Set], Set, |args| combine(args, |all, next| all.retain(|one| !next.contains(one)))),
    function("setunion", &[Set], Set, |args| combine(args, |all, next| all.extend(next))).at_least(1),
];

/// Converts the sets to one type, and folds each later one into the first.
fn combine(args: &Args, fold: fn(&mut Vec<Value>, BTreeSet<Value>)) -> Answer {
    let types: Vec<Type> = args.values.iter().map(Value::ty).collect();
    let Some(Type::Set(element)) = Type::unify(&types) else {
        return Err(Fault::new("all sets must have elements of the same type"));
    };
    let members = |set: &Value| -> Answer<Vec<Value>> {
        Ok(set.convert(&Type::Set(element.clone()))?.elements().unwrap_or_default().to_vec())
    };
    let mut all = members(args.get(0))?;
    for set in &args.values[1..] {
        fold(&mut all, members(set)?.into_iter().collect());
        limits::elements(all.len())?;
    }
    Ok(Value::set(Type::clone(&element), all))
}

fn setproduct(args: &Args) -> Answer {
    let (mut factors, mut types) = (Vec::new(), Vec::new());
    for (index, value) in args.values.iter().enumerate() {
        args.elements(index)?;
        let list = value.convert(&Type::list(Type::Dynamic)).map_err(|mismatch| Fault::from(mismatch).of(index))?;
        match list {
            Value::List(ty, elements) if !has_unknown_length(value) => (types.push(ty), factors.push(elements)),
            _ => return Ok(Value::UNKNOWN),
        };
    }
    let total = factors.iter().fold(1, |total: usize, factor| total.saturating_mul(factor.len()));
    // Long combinations of few choices take as much room as many short ones.
    limits::elements(total.max(total.saturating_mul(factors.len()) / 4))?;
    let combinations = (0..total).map(|position| {
        let mut stride = total;
        Value::tuple(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[position / stride % factor.len()].clone()
        }))
    });
    let is_set = args.values.iter().any(|value| matches!(value, Value::Set(..)));
    Ok(if is_set {
        Value::set(Type::tuple(types), combinations)
    } else {
        Value::list(Type::tuple(types), combinations)
    })
}
