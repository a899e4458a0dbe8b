//! Functions that change a value's type or its sensitivity.

use bulkhead_model::{Type, Value};

use super::Sort::{Any, Bool, Open};
use super::{Answer, Args, Fault, Function, function};

pub(super) const FUNCTIONS: &[Function] = &[
    // Nothing is ephemeral here: whatever would be is refused.
    function("ephemeralasnull", &[Open], Any, |args| Ok(args.get(0).clone())).own_marks(),
    function("list", &[Open], Any, |_| Err(Fault::new("it was removed in Terraform 0.15; write `tolist([…])`")))
        .at_least(0),
    function("map", &[Open], Any, |_| Err(Fault::new("it was removed in Terraform 0.15; write `tomap({…})`")))
        .at_least(0),
    function("issensitive", &[Open], Bool, issensitive).own_marks(),
    function("nonsensitive", &[Open], Any, |args| Ok(args.get(0).peel().clone())).own_marks(),
    function("sensitive", &[Open], Any, |args| Ok(args.get(0).clone().into_sensitive())).own_marks(),
    function("tobool", &[Open], Any, |args| convert(args, &Type::Bool)).structural(),
    function("tolist", &[Open], Any, |args| convert(args, &Type::list(Type::Dynamic))).structural(),
    function("tomap", &[Open], Any, |args| convert(args, &Type::map(Type::Dynamic))).structural(),
    function("tonumber", &[Open], Any, |args| convert(args, &Type::Number)).structural(),
    function("toset", &[Open], Any, |args| convert(args, &Type::set(Type::Dynamic))).structural(),
    function("tostring", &[Open], Any, |args| convert(args, &Type::String)).structural(),
];

fn convert(args: &Args, ty: &Type) -> Answer {
    args.get(0).convert(ty).map_err(|mismatch| match args.get(0) {
        text @ Value::String(_) => Fault::from(mismatch).quoting(text).of(0),
        _ => Fault::from(mismatch).of(0),
    })
}

fn issensitive(args: &Args) -> Answer {
    Ok(match args.get(0) {
        // It may yet turn out to be.
        Value::Unknown(_) => Value::Unknown(Type::Bool),
        value => value.is_sensitive().into(),
    })
}
