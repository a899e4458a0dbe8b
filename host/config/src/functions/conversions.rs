//! Functions that change a value's type or its sensitivity.

use bulkhead_model::{Type, Value};

use super::{Args, Function, FunctionError, FunctionResult, Kind};

/// The parameters of every function in this file.
const ANY_VALUE: &[Kind] = &[Kind::AnyOrNull];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("ephemeralasnull", ANY_VALUE, Kind::Any, ephemeralasnull).allow_sensitive_and_unknown(),
    Function::new("list", ANY_VALUE, Kind::Any, |_| Err(removed_function("tolist([…])"))).variadic(0),
    Function::new("map", ANY_VALUE, Kind::Any, |_| Err(removed_function("tomap({…})"))).variadic(0),
    Function::new("issensitive", ANY_VALUE, Kind::Bool, issensitive).allow_sensitive_and_unknown(),
    Function::new("nonsensitive", ANY_VALUE, Kind::Any, nonsensitive).allow_sensitive_and_unknown(),
    Function::new("sensitive", ANY_VALUE, Kind::Any, sensitive).allow_sensitive_and_unknown(),
    Function::new("tobool", ANY_VALUE, Kind::Any, |args| convert(args, &Type::Bool)).structural(),
    Function::new("tolist", ANY_VALUE, Kind::Any, |args| convert(args, &Type::list(Type::Dynamic))).structural(),
    Function::new("tomap", ANY_VALUE, Kind::Any, |args| convert(args, &Type::map(Type::Dynamic))).structural(),
    Function::new("tonumber", ANY_VALUE, Kind::Any, |args| convert(args, &Type::Number)).structural(),
    Function::new("toset", ANY_VALUE, Kind::Any, |args| convert(args, &Type::set(Type::Dynamic))).structural(),
    Function::new("tostring", ANY_VALUE, Kind::Any, |args| convert(args, &Type::String)).structural(),
];

/// Returns the argument unchanged. No value is ever ephemeral, because Bulkhead refuses whatever would make one.
fn ephemeralasnull(args: &Args) -> FunctionResult {
    Ok(args.get(0).clone())
}

fn removed_function(replacement: &str) -> FunctionError {
    FunctionError::new(format!("it was removed in Terraform 0.15; write `{replacement}`"))
}

fn issensitive(args: &Args) -> FunctionResult {
    match args.get(0) {
        // An unknown value without a mark may yet turn out to be sensitive.
        Value::Unknown(_) => Ok(Value::Unknown(Type::Bool)),
        value => Ok(value.is_sensitive().into()),
    }
}

fn nonsensitive(args: &Args) -> FunctionResult {
    Ok(args.get(0).peel().clone())
}

fn sensitive(args: &Args) -> FunctionResult {
    Ok(args.get(0).clone().into_sensitive())
}

fn convert(args: &Args, ty: &Type) -> FunctionResult {
    let value = args.get(0);
    value.convert(ty).map_err(|mismatch| {
        let error = FunctionError::from(mismatch).at_argument(0);
        if let Value::String(_) = value { error.quoting(value) } else { error }
    })
}
